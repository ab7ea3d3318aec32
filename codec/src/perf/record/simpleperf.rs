//! The records of Android's simpleperf that bear on a profile. Its others pass through as unknown.

use crate::field::{Counted, List, ToEnd, fields, markers};

markers! {
    /// The [`Split`] records since the last of these make one whole record, header included.
    pub struct SplitEnd;
}

fields! {
    /// The kernel's symbols.
    pub struct KernelSymbols<'a> {
        /// The text of `/proc/kallsyms`.
        pub kallsyms: &'a [u8] as Counted<u32>,
    }

    /// A piece of a record that is too long for perf's 16-bit size.
    pub struct Split<'a> {
        /// The piece.
        pub bytes: &'a [u8] as ToEnd,
    }

    /// The formats of tracepoints.
    pub struct SimpleperfTracingData<'a> {
        /// What the TRACING_DATA feature would hold.
        pub data: &'a [u8] as Counted<u32>,
    }

    /// Ids of events that were opened during the recording.
    pub struct EventIds<'a> {
        /// The ids.
        pub ids: List<'a, EventIdEntry> as Counted<u64>,
    }

    /// An id and its event.
    pub struct EventIdEntry {
        /// The event's position in the file.
        pub event_index: u64,
        /// The id.
        pub id: u64,
    }
}
