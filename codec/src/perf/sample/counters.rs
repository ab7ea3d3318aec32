//! Counter values, as in a sample or a READ record. Each `?` is a bit of the attr's read format.
//!
//! ```text
//! one counter:  value enabled? running? id? lost?
//! a group:      count enabled? running? count x (value id? lost?)
//! ```

use crate::Result;
use crate::cursor::Cursor;
use crate::field::{Field, List, PutField};
use crate::perf::ReadFormat;
use crate::sink::Sink;

const WHAT: &str = "a counter value";

/// The running totals of one event or of its group.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Counters<'a> {
    /// How long the event was enabled.
    pub time_enabled_ns: u64,
    /// How long it was counting.
    pub time_running_ns: u64,
    /// The value, without [`ReadFormat::GROUP`].
    pub single: Option<CounterValue>,
    /// The values, with [`ReadFormat::GROUP`].
    pub group: List<'a, CounterValue>,
}

impl Default for Counters<'_> {
    /// A constant. Built field by field, it would stall the CPU in each encoding of a sample.
    #[inline(always)]
    fn default() -> Self {
        const { Self { time_enabled_ns: 0, time_running_ns: 0, single: None, group: List::new(&[]) } }
    }
}

/// One counter's running total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CounterValue {
    /// The total.
    pub value: u64,
    /// The event's id, with [`ReadFormat::ID`].
    pub id: u64,
    /// Its lost samples, with [`ReadFormat::LOST`].
    pub lost: u64,
}

impl CounterValue {
    fn after_value(value: u64, input: &mut Cursor<'_>, format: ReadFormat) -> Result<Self> {
        let id = input.read_if(format.contains(ReadFormat::ID), WHAT)?;
        Ok(Self { value, id, lost: input.read_if(format.contains(ReadFormat::LOST), WHAT)? })
    }

    fn emit_after_value<S: Sink>(&self, format: ReadFormat, out: &mut S) {
        out.field_if(format.contains(ReadFormat::ID), "id", &self.id);
        out.field_if(format.contains(ReadFormat::LOST), "lost", &self.lost);
    }
}

/// A member of a group, whose list passes the read format as its shape.
impl Field<'_> for CounterValue {
    fn parse(input: &mut Cursor<'_>) -> Result<Self> {
        Self::after_value(input.read(WHAT)?, input, ReadFormat(input.shape))
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field("value", &self.value);
    }
}

impl<'a> Counters<'a> {
    /// Every value, in either format.
    pub fn values(&self) -> impl Iterator<Item = CounterValue> + use<'a> {
        self.single.into_iter().chain(self.group.iter())
    }

    pub(crate) fn take(input: &mut Cursor<'a>, format: ReadFormat) -> Result<Self> {
        let first = input.read(WHAT)?;
        let mut counters = Self {
            time_enabled_ns: input
                .read_if(format.contains(ReadFormat::TOTAL_TIME_ENABLED), WHAT)?,
            time_running_ns: input
                .read_if(format.contains(ReadFormat::TOTAL_TIME_RUNNING), WHAT)?,
            ..Self::default()
        };
        if format.contains(ReadFormat::GROUP) {
            input.shape = format.0;
            counters.group = List::take(input, first, WHAT)?;
        } else {
            counters.single = Some(CounterValue::after_value(first, input, format)?);
        }
        Ok(counters)
    }

    #[inline(never)]
    pub(crate) fn emit<S: Sink>(&self, format: ReadFormat, out: &mut S) {
        let single = (!format.contains(ReadFormat::GROUP)).then(|| self.single.unwrap_or_default());
        out.enter("counters");
        match single {
            Some(single) => single.emit(out),
            None => out.count::<u64>("nr", self.group.len()),
        }
        out.field_if(
            format.contains(ReadFormat::TOTAL_TIME_ENABLED),
            "time_enabled_ns",
            &self.time_enabled_ns,
        );
        out.field_if(
            format.contains(ReadFormat::TOTAL_TIME_RUNNING),
            "time_running_ns",
            &self.time_running_ns,
        );
        match single {
            Some(single) => single.emit_after_value(format, out),
            None => self.group.emit_each(out, |member, out| {
                member.emit(out);
                member.emit_after_value(format, out);
            }),
        }
        out.leave();
    }
}
