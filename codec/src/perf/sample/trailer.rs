//! The trailer that ends every kernel record but a sample, when the attr has `SAMPLE_ID_ALL`.

use crate::cursor::Cursor;
use crate::field::PutField;
use crate::perf::SampleType;
use crate::sink::Sink;
use crate::{ErrorKind, Result};

/// When, where and for which event a record was written. Fields that the attr does not select are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SampleId {
    /// The process that was running.
    pub pid: i32,
    /// The thread that was running.
    pub tid: i32,
    /// The time.
    pub time_ns: u64,
    /// The event's id.
    pub id: u64,
    /// The id of the inherited copy of the event.
    pub stream_id: u64,
    /// The CPU.
    pub cpu: u32,
    /// The unused half of the CPU's word.
    pub cpu_reserved: u32,
}

impl SampleId {
    pub(super) const FIELDS: SampleType = SampleType::TID
        .union(SampleType::TIME)
        .union(SampleType::ID)
        .union(SampleType::STREAM_ID)
        .union(SampleType::CPU)
        .union(SampleType::IDENTIFIER);

    /// Cuts the trailer off the end of `body`. Padding after a name varies, so only the end is sure.
    pub(crate) fn split_off(body: &mut Cursor<'_>, fields: SampleType) -> Result<Self> {
        const WHAT: &str = "a record's id trailer";
        let len = 8 * u64::from(fields.0.count_ones());
        let before = (body.rest().len() as u64)
            .checked_sub(len)
            .ok_or_else(|| body.error(ErrorKind::Truncated, WHAT, len))?;
        let mut input = *body;
        *body = input.split(before)?;
        let has = |field| fields.contains(field);
        let mut trailer = Self {
            pid: input.read_if(has(SampleType::TID), WHAT)?,
            tid: input.read_if(has(SampleType::TID), WHAT)?,
            time_ns: input.read_if(has(SampleType::TIME), WHAT)?,
            id: input.read_if(has(SampleType::ID), WHAT)?,
            stream_id: input.read_if(has(SampleType::STREAM_ID), WHAT)?,
            cpu: input.read_if(has(SampleType::CPU), WHAT)?,
            cpu_reserved: input.read_if(has(SampleType::CPU), WHAT)?,
        };
        if has(SampleType::IDENTIFIER) {
            trailer.id = input.read(WHAT)?;
        }
        Ok(trailer)
    }

    pub(crate) fn emit<S: Sink>(&self, fields: SampleType, out: &mut S) {
        let has = |field| fields.contains(field);
        out.enter("sample_id");
        out.field_if(has(SampleType::TID), "pid", &self.pid);
        out.field_if(has(SampleType::TID), "tid", &self.tid);
        out.field_if(has(SampleType::TIME), "time_ns", &self.time_ns);
        out.field_if(has(SampleType::ID), "id", &self.id);
        out.field_if(has(SampleType::STREAM_ID), "stream_id", &self.stream_id);
        out.field_if(has(SampleType::CPU), "cpu", &self.cpu);
        out.field_if(has(SampleType::CPU), "reserved", &self.cpu_reserved);
        out.field_if(has(SampleType::IDENTIFIER), "identifier", &self.id);
        out.leave();
    }
}
