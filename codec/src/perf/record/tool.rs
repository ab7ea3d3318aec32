//! Records that perf itself writes, other than those of `perf stat` (`tools/lib/perf/include/perf/event.h`).

use super::CpuMap;
use crate::Result;
use crate::cursor::Cursor;
use crate::field::{
    Counted, Encoding, Field, Hex, IfPresent, List, PutField, Text, ToEnd, Width, Words, fields,
    markers,
};
use crate::perf::StoredAttr;
use crate::sink::Sink;

markers! {
    /// The recorder emptied every buffer once. No later record is older than the newest one
    /// before the previous mark.
    pub struct FinishedRound;
    /// The records that describe the state at the start have ended.
    pub struct FinishedInit;
}

fields! {
    /// An event, in a pipe.
    pub struct HeaderAttr<'a> {
        /// Its settings.
        pub attr: StoredAttr<'a>,
        /// Its ids.
        pub ids: Words<'a> as ToEnd,
    }

    /// An event's name, in an old pipe.
    pub struct HeaderEventType<'a> {
        /// The event's config.
        pub config: u64,
        /// Its name.
        pub name: Text<'a> as ToEnd,
    }

    /// Announces the TRACING_DATA feature of a pipe, which follows as a payload.
    pub struct HeaderTracingData<'a> {
        /// The payload's length in bytes.
        pub size: u32,
        /// Nothing or 4 bytes of padding. Old simpleperf puts the data itself here.
        pub rest: &'a [u8] as ToEnd,
    }

    /// Where each event id was opened.
    pub struct IdIndex<'a> {
        /// The ids.
        pub entries: List<'a, IdIndexEntry> as Counted<u64>,
        /// The guest of each entry, if any has one.
        pub guests: List<'a, IdIndexGuest> as ToEnd,
    }

    /// Where an event id was opened.
    pub struct IdIndexEntry {
        /// The id.
        pub id: u64,
        /// The buffer that it writes to.
        pub idx: u64,
        /// Its CPU, or -1 for any.
        pub cpu: i64,
        /// Its thread, or -1 for any.
        pub tid: i64,
    }

    /// The guest machine of an event id.
    pub struct IdIndexGuest {
        /// The guest's process on the host.
        pub machine_pid: i64,
        /// Its virtual CPU.
        pub vcpu: i64,
    }

    /// The settings of a hardware trace.
    pub struct AuxtraceInfo<'a> {
        /// The tracer: 1 Intel PT, 2 Intel BTS, 3 CoreSight, 4 Arm SPE.
        pub kind: u32,
        /// Unused.
        pub reserved: u32,
        /// The tracer's own settings.
        pub private: Words<'a> as ToEnd,
    }

    /// Announces hardware trace data, which follows as a payload.
    pub struct Auxtrace {
        /// The payload's length in bytes.
        pub size: u64,
        /// Where it lay in the trace buffer.
        pub offset: u64 as Hex,
        /// A value that identifies it.
        pub reference: u64 as Hex,
        /// The buffer.
        pub idx: u32,
        /// Its thread, or -1.
        pub tid: i32,
        /// Its CPU, or -1.
        pub cpu: i32,
        /// Unused.
        pub reserved: u32,
    }

    /// Where the decoding of a hardware trace failed.
    pub struct AuxtraceErrorPlace {
        /// The kind of error.
        pub kind: u32,
        /// The decoder's code for it.
        pub code: u32,
        /// The CPU.
        pub cpu: i32,
        /// The process.
        pub pid: i32,
        /// The thread.
        pub tid: i32,
        /// The record's layout: 1 adds the time, and 2 the guest.
        pub fmt: u32,
        /// The address.
        pub ip: u64 as Hex,
    }

    /// The guest machine of an [`AuxtraceError`].
    pub struct AuxtraceErrorGuest {
        /// The guest's process on the host.
        pub machine_pid: u32,
        /// Its virtual CPU.
        pub vcpu: u32,
    }

    /// Turns the CPU's time stamp into a sample time: `time_zero + (stamp * time_mult >> time_shift)`.
    pub struct TimeConv {
        /// The shift.
        pub time_shift: u64,
        /// The factor.
        pub time_mult: u64,
        /// The time at stamp 0.
        pub time_zero: u64,
        /// Fields of newer versions.
        pub extension: Option<TimeConvExtension> as IfPresent,
    }

    /// The part of [`TimeConv`] for counters narrower than 64 bits.
    pub struct TimeConvExtension {
        /// A recent stamp.
        pub time_cycles: u64,
        /// The counter's bits.
        pub time_mask: u64 as Hex,
        /// 1 if `time_zero` is valid.
        pub cap_user_time_zero: u8,
        /// 1 if the counter is narrow.
        pub cap_user_time_short: u8,
        /// Unused.
        pub reserved: [u8; 6],
    }

    /// A piece of the file's one zstd stream, which holds more records and is never finished.
    pub struct Compressed<'a> {
        /// The piece.
        pub data: &'a [u8] as ToEnd,
    }

    /// As [`Compressed`], with a length so that it can be padded.
    pub struct Compressed2<'a> {
        /// The piece.
        pub data: &'a [u8] as Counted<u64>,
    }

    /// A BPF program's metadata.
    pub struct BpfMetadata<'a> {
        /// The program.
        pub program: Text<'a> as Width<512>,
        /// Its variables.
        pub entries: List<'a, BpfMetadataEntry<'a>> as Counted<u64>,
    }

    /// A variable of [`BpfMetadata`].
    pub struct BpfMetadataEntry<'a> {
        /// Its name.
        pub key: Text<'a> as Width<64>,
        /// Its value.
        pub value: Text<'a> as Width<256>,
    }

    /// The scheduler's counters for a CPU, which are the same in versions 15 to 17.
    pub struct SchedstatCpu {
        /// When they were read, in jiffies.
        pub timestamp: u64,
        /// The CPU.
        pub cpu: u32,
        /// The version of `/proc/schedstat`.
        pub version: u16,
        /// Unused.
        pub reserved: u16,
        /// Calls of `sched_yield`.
        pub yld_count: u32,
        /// Always 0.
        pub array_exp: u32,
        /// Calls of the scheduler.
        pub sched_count: u32,
        /// Those that left the CPU idle.
        pub sched_goidle: u32,
        /// Wake-ups.
        pub ttwu_count: u32,
        /// Wake-ups of a thread on this CPU.
        pub ttwu_local: u32,
        /// Time spent running threads.
        pub rq_cpu_time: u64,
        /// Time that threads spent waiting.
        pub run_delay: u64,
        /// Time slices run.
        pub pcount: u64,
    }

    /// The scheduler's counters for a domain of a CPU.
    pub struct SchedstatDomain<'a> {
        /// When they were read, in jiffies.
        pub timestamp: u64,
        /// The CPU.
        pub cpu: u32,
        /// The version of `/proc/schedstat`.
        pub version: u16,
        /// The domain.
        pub domain: u16,
        /// The counters, in that version's order.
        pub counters: List<'a, u32> as ToEnd,
    }
}

impl<'a> HeaderTracingData<'a> {
    /// The data, if it lies inside the record; otherwise nothing.
    pub fn inline_data(&self) -> &'a [u8] {
        if self.rest.len() <= 4 {
            &[]
        } else {
            self.rest.get(..self.size as usize).unwrap_or(self.rest)
        }
    }
}

/// A hardware trace could not be decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AuxtraceError<'a> {
    /// Where, and which of the fields below exist.
    pub place: AuxtraceErrorPlace,
    /// When, from layout 1.
    pub time_ns: u64,
    /// Why.
    pub message: Text<'a>,
    /// In which guest, from layout 2.
    pub guest: AuxtraceErrorGuest,
}

impl<'a> Field<'a> for AuxtraceError<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let place = AuxtraceErrorPlace::parse(input)?;
        Ok(Self {
            place,
            time_ns: input.read_if(place.fmt >= 1, "AuxtraceError.time_ns")?,
            message: if place.fmt >= 2 { Width::<64>::parse(input)? } else { ToEnd::parse(input)? },
            guest: input.read_if(place.fmt >= 2, "AuxtraceError.guest")?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        self.place.emit(out);
        out.field_if(self.place.fmt >= 1, "time_ns", &self.time_ns);
        if self.place.fmt >= 2 {
            out.field_as::<Width<64>, _>("message", &self.message);
            out.field("guest", &self.guest);
        } else {
            out.field_as::<ToEnd, _>("message", &self.message);
        }
    }
}

/// Something about an event that its attr does not hold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct EventUpdate<'a> {
    /// One of the event's ids.
    pub id: u64,
    /// What is said about it.
    pub update: Update<'a>,
}

/// What an [`EventUpdate`] says.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Update<'a> {
    /// The unit of its scaled counts.
    Unit(Text<'a>),
    /// The factor from its counts to that unit.
    Scale(f64),
    /// Its name.
    Name(Text<'a>),
    /// The CPUs that it counts on.
    Cpus(CpuMap<'a>),
    /// A newer kind, whose bytes are the record's tail.
    Unknown(u64),
}

impl<'a> Field<'a> for EventUpdate<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (kind, id) = (u64::parse(input)?, u64::parse(input)?);
        let update = match kind {
            0 => Update::Unit(ToEnd::parse(input)?),
            1 => Update::Scale(f64::parse(input)?),
            2 => Update::Name(ToEnd::parse(input)?),
            3 => Update::Cpus(CpuMap::parse(input)?),
            kind => Update::Unknown(kind),
        };
        Ok(Self { id, update })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        let kind = match self.update {
            Update::Unit(_) => 0,
            Update::Scale(_) => 1,
            Update::Name(_) => 2,
            Update::Cpus(_) => 3,
            Update::Unknown(kind) => kind,
        };
        out.field("kind", &kind);
        out.field("id", &self.id);
        match &self.update {
            Update::Unit(unit) => out.field_as::<ToEnd, _>("unit", unit),
            Update::Scale(scale) => out.field("scale", scale),
            Update::Name(name) => out.field_as::<ToEnd, _>("name", name),
            Update::Cpus(cpus) => out.field("cpus", cpus),
            Update::Unknown(_) => {}
        }
    }
}
