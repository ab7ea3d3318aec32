//! The kernel's records, other than samples and mappings (`include/uapi/linux/perf_event.h`).

use super::{RecordBody, RecordType};
use crate::Result;
use crate::cursor::Cursor;
use crate::field::{Counted, Field, Hex, List, PutField, Text, ToEnd, Words, fields, markers};
use crate::perf::{Counters, Layout, ReadFormat};
use crate::sink::Sink;

/// Declares two types of record with the same fields.
macro_rules! twins {
    ($(#[$doc:meta])* $name:ident, $(#[$twin_doc:meta])* $twin:ident $fields:tt) => {
        fields! { $(#[$doc])* pub struct $name $fields $(#[$twin_doc])* pub struct $twin $fields }
    };
}

twins! {
    /// A thread or process began.
    Fork,
    /// A thread ended.
    Exit {
        /// Its process.
        pub pid: i32,
        /// Its parent's process: the same as `pid` for a new thread.
        pub ppid: i32,
        /// The thread.
        pub tid: i32,
        /// Its parent.
        pub ptid: i32,
        /// When.
        pub time_ns: u64,
    }
}

twins! {
    /// The kernel paused an event that fired too often.
    Throttle,
    /// The kernel resumed an event.
    Unthrottle {
        /// When.
        pub time_ns: u64,
        /// The event's id.
        pub id: u64,
        /// The id of its inherited copy.
        pub stream_id: u64,
    }
}

markers! {
    /// The thread in the trailer came to its CPU, or with `Misc::SWITCH_OUT` left it.
    pub struct Switch;
}

fields! {
    /// Records were dropped because the buffer was full.
    pub struct Lost {
        /// The event's id.
        pub id: u64,
        /// How many.
        pub lost: u64,
    }

    /// A thread was named.
    pub struct Comm<'a> {
        /// Its process.
        pub pid: i32,
        /// The thread.
        pub tid: i32,
        /// Its name.
        pub name: Text<'a> as ToEnd,
    }

    /// Hardware trace data is ready.
    pub struct Aux {
        /// Where it lies in the trace buffer.
        pub offset: u64 as Hex,
        /// Its length in bytes.
        pub size: u64,
        /// A bit each for: truncated, overwritten, partial, collided.
        pub flags: u64 as Hex,
    }

    /// A hardware trace began.
    pub struct ItraceStart {
        /// The process that is traced.
        pub pid: i32,
        /// The thread.
        pub tid: i32,
    }

    /// Samples were dropped. At its end `perf record` adds totals that repeat the [`Lost`] records.
    pub struct LostSamples {
        /// How many.
        pub lost: u64,
    }

    /// A CPU changed threads.
    pub struct SwitchCpuWide {
        /// The process that it goes to or comes from.
        pub next_prev_pid: i32,
        /// The thread.
        pub next_prev_tid: i32,
    }

    /// A thread's namespaces.
    pub struct Namespaces<'a> {
        /// Its process.
        pub pid: i32,
        /// The thread.
        pub tid: i32,
        /// In order: network, UTS, IPC, PID, user, mount, control group.
        pub namespaces: List<'a, Namespace> as Counted<u64>,
    }

    /// The identity of a namespace.
    pub struct Namespace {
        /// Its device.
        pub dev: u64,
        /// Its inode.
        pub inode: u64,
    }

    /// A kernel symbol came or went, as for a BPF program.
    pub struct Ksymbol<'a> {
        /// Its address.
        pub addr: u64 as Hex,
        /// Its length in bytes.
        pub len: u32,
        /// 1 for BPF, 2 for other generated code.
        pub kind: u16,
        /// 1 if it went.
        pub flags: u16,
        /// Its name.
        pub name: Text<'a> as ToEnd,
    }

    /// A BPF program came or went.
    pub struct BpfEvent {
        /// 1 for loaded, 2 for unloaded.
        pub kind: u16,
        /// Unused.
        pub flags: u16,
        /// The program's id.
        pub id: u32,
        /// A hash of its instructions.
        pub tag: [u8; 8],
    }

    /// A control group was made.
    pub struct Cgroup<'a> {
        /// Its id, as in samples.
        pub id: u64,
        /// Its path.
        pub path: Text<'a> as ToEnd,
    }

    /// The id that the event in the trailer has in the hardware trace.
    pub struct AuxOutputHwId {
        /// The id.
        pub hw_id: u64,
    }

    /// The user frames of the samples of this thread that end in this cookie.
    pub struct CallchainDeferred<'a> {
        /// The word after `Context::USER_DEFERRED` in those samples.
        pub cookie: u64 as Hex,
        /// The addresses, innermost first.
        pub callchain: Words<'a>,
    }
}

/// Kernel code was changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TextPoke<'a> {
    /// Where.
    pub addr: u64,
    /// The bytes before.
    pub old: &'a [u8],
    /// The bytes after.
    pub new: &'a [u8],
}

impl<'a> Field<'a> for TextPoke<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (addr, old_len, new_len) = (u64::parse(input)?, u16::parse(input)?, u16::parse(input)?);
        Ok(Self { addr, old: input.take(old_len.into())?, new: input.take(new_len.into())? })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field_as::<Hex, _>("addr", &self.addr);
        out.count::<u16>("old_len", self.old.len());
        out.count::<u16>("new_len", self.new.len());
        out.field_as::<ToEnd, _>("old", &self.old);
        out.field_as::<ToEnd, _>("new", &self.new);
    }
}

/// A thread's final counter values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Read<'a> {
    /// Its process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The values.
    pub counters: Counters<'a>,
}

impl<'a> Read<'a> {
    pub(super) fn take(input: &mut Cursor<'a>, format: ReadFormat) -> Result<Self> {
        Ok(Self {
            pid: input.read("Read.pid")?,
            tid: input.read("Read.tid")?,
            counters: Counters::take(input, format)?,
        })
    }
}

impl RecordBody for Read<'_> {
    fn kind(&self) -> RecordType {
        RecordType::READ
    }

    fn emit_body<S: Sink>(&self, layout: &Layout, _: u64, out: &mut S) {
        out.field("pid", &self.pid);
        out.field("tid", &self.tid);
        self.counters.emit(layout.read_format, out);
    }
}
