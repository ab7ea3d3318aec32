//! Where an event's fields lie in its records, worked out once per attr.
//!
//! A sample opens with up to nine words whose places depend on the attr alone:
//!
//! ```text
//! IDENTIFIER IP TID TIME ADDR ID STREAM_ID CPU PERIOD | READ CALLCHAIN RAW ...
//! ```

use super::{Counters, SampleId};
use crate::Result;
use crate::cursor::Cursor;
use crate::field::Words;
use crate::perf::{
    Attr, AttrFlags, BranchSampleType, RawRecord, ReadFormat, RecordType, SampleType,
};

/// A word index that no sample has.
const ABSENT: u8 = u8::MAX;

/// All that is needed from an [`Attr`] to decode and encode its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Layout {
    pub(crate) sample_type: SampleType,
    pub(crate) read_format: ReadFormat,
    pub(crate) branch_sample_type: BranchSampleType,
    pub(crate) regs_user: u64,
    pub(crate) regs_intr: u64,
    pub(crate) trailer: SampleType,
    head_words: u8,
    ip: u8,
    tid: u8,
    time: u8,
    addr: u8,
    id: u8,
    stream_id: u8,
    cpu: u8,
    period: u8,
}

impl Layout {
    /// Works out the layout of `attr`'s records.
    pub fn new(attr: &Attr) -> Self {
        let mut head_words = 0;
        let mut place = |field| {
            if !attr.sample_type.contains(field) {
                return ABSENT;
            }
            head_words += 1;
            head_words - 1
        };
        let identifier = place(SampleType::IDENTIFIER);
        let has_trailer = attr.flags.contains(AttrFlags::SAMPLE_ID_ALL);
        Self {
            sample_type: attr.sample_type,
            read_format: attr.read_format,
            branch_sample_type: attr.branch_sample_type,
            regs_user: attr.sample_regs_user,
            regs_intr: attr.sample_regs_intr,
            trailer: if has_trailer {
                attr.sample_type & SampleId::FIELDS
            } else {
                SampleType::empty()
            },
            ip: place(SampleType::IP),
            tid: place(SampleType::TID),
            time: place(SampleType::TIME),
            addr: place(SampleType::ADDR),
            id: place(SampleType::ID).min(identifier),
            stream_id: place(SampleType::STREAM_ID),
            cpu: place(SampleType::CPU),
            period: place(SampleType::PERIOD),
            head_words,
        }
    }

    /// The fields of the event's samples.
    pub fn sample_type(&self) -> SampleType {
        self.sample_type
    }

    /// This layout, in a form that shows the compiler so, if samples end with their call chain and read no counters.
    #[inline(always)]
    pub(crate) fn if_common(&self) -> Option<Self> {
        let sample_type = self.sample_type - super::RARE - SampleType::READ;
        (sample_type == self.sample_type).then_some(Self { sample_type, ..*self })
    }

    /// The id of the event that wrote `record`, in a file whose first event has this layout.
    /// `None` stands for that first event: the record has no id, or perf made it up.
    #[inline]
    pub fn event_id(&self, record: &RawRecord<'_>) -> Option<u64> {
        let words = Words::from_bytes(record.body, record.order);
        let id = if record.kind == RecordType::SAMPLE {
            self.word(words, self.id)
        } else if record.kind.has_trailer() {
            word_from_end(record, self.trailer_id_from_end()?)
        } else {
            None
        };
        id.filter(|&id| id != 0)
    }

    /// When one of the event's records was written, if it says.
    #[inline(always)]
    pub fn time_ns(&self, record: &RawRecord<'_>) -> Option<u64> {
        if record.kind == RecordType::SAMPLE {
            return self.word(Words::from_bytes(record.body, record.order), self.time);
        }
        let has_time = record.kind.has_trailer() && self.trailer.contains(SampleType::TIME);
        let from_time_on = (self.trailer - SampleType::TID).0.count_ones() as usize;
        has_time.then(|| word_from_end(record, from_time_on))?
    }

    /// Whether a reader could tell this event's records from `other`'s in one file.
    pub fn can_share_file_with(&self, other: &Self) -> bool {
        self.id != ABSENT
            && self.id == other.id
            && self.trailer_id_from_end() == other.trailer_id_from_end()
    }

    fn trailer_id_from_end(&self) -> Option<usize> {
        if self.trailer.contains(SampleType::IDENTIFIER) {
            return Some(1);
        }
        let after = (self.trailer & (SampleType::STREAM_ID | SampleType::CPU)).0.count_ones();
        self.trailer.contains(SampleType::ID).then_some(1 + after as usize)
    }

    #[inline(always)]
    fn word(&self, words: Words<'_>, index: u8) -> Option<u64> {
        if index == ABSENT { None } else { words.get(index.into()) }
    }

    /// A cheap view of a SAMPLE record's common fields. [`SampleView::parse`] gives all of them.
    #[inline(always)]
    pub fn sample<'l, 'a>(&'l self, record: &RawRecord<'a>) -> Result<SampleView<'l, 'a>> {
        let mut rest = record.cursor();
        let head = Words::take(&mut rest, self.head_words.into(), "a sample")?;
        Ok(SampleView { layout: self, head, rest })
    }
}

/// The last word is 1.
#[inline]
fn word_from_end(record: &RawRecord<'_>, position: usize) -> Option<u64> {
    let start = record.body.len().checked_sub(8 * position)?;
    Words::from_bytes(record.body.get(start..)?, record.order).get(0)
}

impl Default for Layout {
    fn default() -> Self {
        Self::new(&Attr::default())
    }
}

/// A sample whose fields are read when asked for. Each is `None` if the event does not record it.
#[derive(Clone, Copy, Debug)]
pub struct SampleView<'l, 'a> {
    pub(super) layout: &'l Layout,
    head: Words<'a>,
    pub(super) rest: Cursor<'a>,
}

impl<'a> SampleView<'_, 'a> {
    /// The instruction pointer.
    #[inline(always)]
    pub fn ip(&self) -> Option<u64> {
        self.head.get(self.layout.ip.into())
    }

    /// The process and the thread.
    #[inline(always)]
    pub fn pid_tid(&self) -> Option<(i32, i32)> {
        self.halves(self.layout.tid).map(|(pid, tid)| (pid as i32, tid as i32))
    }

    /// The time in nanoseconds.
    #[inline(always)]
    pub fn time_ns(&self) -> Option<u64> {
        self.head.get(self.layout.time.into())
    }

    /// The data address.
    #[inline(always)]
    pub fn addr(&self) -> Option<u64> {
        self.head.get(self.layout.addr.into())
    }

    /// The event's id.
    #[inline(always)]
    pub fn id(&self) -> Option<u64> {
        self.head.get(self.layout.id.into())
    }

    /// The id of the inherited copy of the event.
    #[inline(always)]
    pub fn stream_id(&self) -> Option<u64> {
        self.head.get(self.layout.stream_id.into())
    }

    /// The CPU.
    #[inline(always)]
    pub fn cpu(&self) -> Option<u32> {
        self.cpu_and_reserved().map(|(cpu, _)| cpu)
    }

    /// The events since the previous sample.
    #[inline(always)]
    pub fn period(&self) -> Option<u64> {
        self.head.get(self.layout.period.into())
    }

    /// The counter values; empty if the event records none.
    #[inline]
    pub fn counters(&self) -> Result<Counters<'a>> {
        self.take_counters(&mut { self.rest })
    }

    /// The call chain, innermost first and with its [`Context`](super::Context) marks; empty if
    /// the event records none.
    #[inline(always)]
    pub fn callchain(&self) -> Result<Words<'a>> {
        let mut rest = self.rest;
        if self.layout.sample_type.contains(SampleType::READ) {
            rest = self.after_counters()?;
        }
        rest.read_if(
            self.layout.sample_type.contains(SampleType::CALLCHAIN),
            "a sample's call chain",
        )
    }

    #[cold]
    fn after_counters(self) -> Result<Cursor<'a>> {
        let mut rest = self.rest;
        self.take_counters(&mut rest).map(|_| rest)
    }

    #[inline]
    pub(super) fn take_counters(&self, rest: &mut Cursor<'a>) -> Result<Counters<'a>> {
        if !self.layout.sample_type.contains(SampleType::READ) {
            return Ok(Counters::default());
        }
        Counters::take(rest, self.layout.read_format)
    }

    #[inline(always)]
    pub(super) fn cpu_and_reserved(&self) -> Option<(u32, u32)> {
        self.halves(self.layout.cpu)
    }

    #[inline(always)]
    fn halves(&self, index: u8) -> Option<(u32, u32)> {
        self.head.get(index.into()).map(|word| self.rest.order.halves(word))
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for SampleView<'_, '_> {
    fn format(&self, out: defmt::Formatter<'_>) {
        self.parse().format(out);
    }
}
