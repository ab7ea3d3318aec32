//! Features that describe the events and how they were recorded.

use crate::cursor::Cursor;
use crate::field::{
    Counted, Encoding, Field, Hex, List, PutField, Text, ToEnd, Words, fields, markers,
};
use crate::perf::{Section, StoredAttr};
use crate::sink::Sink;
use crate::{ErrorKind, Result};

markers! {
    /// A feature that says all by being there.
    pub struct Present;
}

fields! {
    /// The formats of tracepoints, in the file format of trace-cmd.
    pub struct TracingData<'a> {
        /// The bytes 23, 8, 68 and `tracing`.
        pub magic: [u8; 10],
        /// The format's version.
        pub version: Text<'a> as Terminated,
        /// 1 if `formats` is big-endian, whatever the file is.
        pub big_endian: u8,
        /// The bytes in the kernel's `long`.
        pub long_size: u8,
        /// The page size, then the text of the kernel's format files.
        pub formats: &'a [u8] as ToEnd,
    }

    /// A group of events that were scheduled together.
    pub struct GroupDesc<'a> {
        /// Its name.
        pub name: Text<'a>,
        /// The position of its first event.
        pub leader_index: u32,
        /// How many events it has.
        pub members: u32,
    }

    /// The times of the first and last sample.
    pub struct SampleTime {
        /// The first.
        pub first_ns: u64,
        /// The last.
        pub last_ns: u64,
    }

    /// The type information of BPF programs.
    pub struct BpfTypes<'a> {
        /// Its id.
        pub id: u32,
        /// The BTF data.
        pub data: &'a [u8] as Counted<u32>,
    }

    /// How records are compressed.
    pub struct Compression {
        /// Always 0.
        pub version: u32,
        /// 1 for zstd.
        pub kind: u32,
        /// The compression level.
        pub level: u32,
        /// How many times smaller the records became.
        pub ratio: u32,
        /// The length of a buffer, which bounds what one record expands to.
        pub mmap_len: u32,
    }

    /// One moment on the wall clock and on the samples' clock.
    pub struct ClockData {
        /// Always 1.
        pub version: u32,
        /// The samples' POSIX clock.
        pub clockid: u32,
        /// The time since 1970.
        pub wall_clock_ns: u64,
        /// The samples' time.
        pub clockid_time_ns: u64,
    }
}

/// Text that ends at its NUL.
struct Terminated;

impl<'a> Encoding<'a, Text<'a>> for Terminated {
    fn parse(input: &mut Cursor<'a>) -> Result<Text<'a>> {
        let len = Text::stored(input.rest()).as_bytes().len();
        input.take(len as u64 + 1).map(Text::stored)
    }

    fn emit<S: Sink>(text: &Text<'a>, out: &mut S) {
        text.emit_padded(text.padded_len(1), out);
    }
}

/// Where the AUXTRACE records lie.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AuxtraceIndex<'a> {
    /// The place of each.
    pub records: List<'a, Section>,
    /// Whether no count comes before them, as from simpleperf.
    pub lacks_count: bool,
}

impl<'a> Field<'a> for AuxtraceIndex<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let lacks_count = (input.rest().len() as u64).is_multiple_of(Section::LEN);
        let records = if lacks_count { ToEnd::parse(input) } else { Counted::<u64>::parse(input) }?;
        Ok(Self { records, lacks_count })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        if self.lacks_count {
            ToEnd::emit(&self.records, out)
        } else {
            Counted::<u64>::emit(&self.records, out)
        }
    }
}

/// The events with their names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct EventDescs<'a> {
    /// The length of every attr.
    pub attr_len: u32,
    /// The events, in the file's order.
    pub events: List<'a, EventDesc<'a>>,
}

/// An event with its name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct EventDesc<'a> {
    /// Its settings.
    pub attr: StoredAttr<'a>,
    /// Its name.
    pub name: Text<'a>,
    /// Its ids.
    pub ids: Words<'a>,
}

impl<'a> EventDescs<'a> {
    pub(crate) fn emit_all<S: Sink>(
        attr_len: usize,
        events: impl Iterator<Item = EventDesc<'a>> + Clone,
        out: &mut S,
    ) {
        out.count::<u32>("nr", events.clone().count());
        out.count::<u32>("attr_len", attr_len);
        for (index, event) in events.enumerate() {
            if event.attr.len() != attr_len {
                out.refuse(ErrorKind::Invalid, "the length of an attr", event.attr.len() as u64);
            }
            out.enter_item(index);
            event.emit(out);
            out.leave();
        }
    }
}

impl<'a> Field<'a> for EventDescs<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (count, attr_len) = (u32::parse(input)?, u32::parse(input)?);
        input.shape = attr_len.into();
        Ok(Self { attr_len, events: List::take(input, count.into(), "")? })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        Self::emit_all(self.attr_len as usize, self.events.iter(), out);
    }
}

/// The shape is the length of the attr.
impl<'a> Field<'a> for EventDesc<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (attr, id_count) = (StoredAttr::take(input, input.shape)?, u32::parse(input)?);
        Ok(Self {
            attr,
            name: input.read("an event's name")?,
            ids: Words::take(input, id_count.into(), "an event's ids")?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field("attr", &self.attr);
        out.count::<u32>("nr_ids", self.ids.len());
        out.field("name", &self.name);
        out.field_as::<ToEnd, _>("ids", &self.ids);
    }
}

/// A loaded BPF program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BpfProgram<'a> {
    /// A bit for each array that `data` holds.
    pub arrays: u64,
    /// The kernel's `bpf_prog_info`.
    pub info: &'a [u8],
    /// The arrays that it points into.
    pub data: &'a [u8],
}

impl<'a> Field<'a> for BpfProgram<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (info_len, data_len, arrays) =
            (u32::parse(input)?, u32::parse(input)?, u64::parse(input)?);
        Ok(Self { arrays, info: input.take(info_len.into())?, data: input.take(data_len.into())? })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.count::<u32>("info_len", self.info.len());
        out.count::<u32>("data_len", self.data.len());
        out.field_as::<Hex, _>("arrays", &self.arrays);
        out.field_as::<ToEnd, _>("info", &self.info);
        out.field_as::<ToEnd, _>("data", &self.data);
    }
}
