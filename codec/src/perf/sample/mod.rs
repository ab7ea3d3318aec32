//! SAMPLE records, whose fields the event's attr selects.
//!
//! The wire order is that of the kernel's `perf_output_sample`. It is not the order of the bits,
//! and comments in older kernel headers put AUX in the wrong place.

mod bits;
mod branches;
mod counters;
mod layout;
mod registers;
mod trailer;

pub use bits::{Context, DataSrc, Transaction, Weight};
pub use branches::{Branch, BranchFlags, BranchStack};
pub use counters::{CounterValue, Counters};
pub use layout::{Layout, SampleView};
pub use registers::{Architecture, Registers, RegistersAbi};
pub use trailer::SampleId;

use super::SampleType;
use crate::Result;
use crate::cursor::Cursor;
use crate::field::{Counted, Encoding, Field, Hex, PutField, ToEnd, Words, padding};
use crate::sink::Sink;

/// The fields that follow the call chain.
const RARE: SampleType = SampleType(0x01ff_fc00).difference(SampleType::IDENTIFIER);

/// A sample with all its fields. The common ones come first, and share a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Sample<'a> {
    /// Which fields were in the record; the others are zero or empty. Encoding
    /// writes the fields that the event's attr selects, whatever this says.
    pub fields: SampleType,
    /// The events since the previous sample.
    pub period: u64,
    /// The process.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The time.
    pub time_ns: u64,
    /// The event's id.
    pub id: u64,
    /// The CPU.
    pub cpu: u32,
    /// The unused half of the CPU's word.
    pub cpu_reserved: u32,
    /// The instruction pointer.
    pub ip: u64,
    /// Return addresses, innermost first, with [`Context`] marks among them.
    pub callchain: Words<'a>,
    /// The id of the inherited copy of the event.
    pub stream_id: u64,
    /// The data address.
    pub addr: u64,
    /// Running totals of the event or its group.
    pub counters: Counters<'a>,
    /// A tracepoint's or PMU's own bytes, with their padding. Encoding adds any that is missing,
    /// unless `fields` says that they were decoded.
    pub raw: &'a [u8],
    /// The last branches taken, newest first.
    pub branch_stack: BranchStack<'a>,
    /// User-mode registers.
    pub regs_user: Registers<'a>,
    /// A copy of the user stack.
    pub stack_user: UserStack<'a>,
    /// A cost, such as a latency. With [`SampleType::WEIGHT`] it is one number: [`Weight::to_bits`].
    pub weight: Weight,
    /// Where the data came from.
    pub data_src: DataSrc,
    /// Why a transaction aborted.
    pub transaction: Transaction,
    /// Registers at the interrupt.
    pub regs_intr: Registers<'a>,
    /// The physical data address.
    pub phys_addr: u64,
    /// The control group's id.
    pub cgroup: u64,
    /// The size of the page of `addr`.
    pub data_page_size: u64,
    /// The size of the page of `ip`.
    pub code_page_size: u64,
    /// A piece of hardware trace.
    pub aux: &'a [u8],
}

/// A copy of a thread's stack, from its stack pointer up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct UserStack<'a> {
    /// The room set aside for the copy: a multiple of 8 bytes.
    pub bytes: &'a [u8],
    /// How much of it was filled.
    pub valid_len: u64,
}

impl<'a> UserStack<'a> {
    /// The bytes that were filled.
    pub fn valid(&self) -> &'a [u8] {
        usize::try_from(self.valid_len)
            .ok()
            .and_then(|len| self.bytes.get(..len))
            .unwrap_or(self.bytes)
    }
}

impl<'a> Field<'a> for UserStack<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let bytes: &[u8] = Counted::<u64>::parse(input)?;
        Ok(Self {
            bytes,
            valid_len: input.read_if(!bytes.is_empty(), "a stack copy's valid length")?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        Counted::<u64>::emit(&self.bytes, out);
        out.field_if(!self.bytes.is_empty(), "valid_len", &self.valid_len);
    }
}

impl<'a> SampleView<'_, 'a> {
    /// Decodes every field.
    pub fn parse(&self) -> Result<Sample<'a>> {
        self.parse_with_tail().map(|(sample, _)| sample)
    }

    pub(crate) fn parse_with_tail(&self) -> Result<(Sample<'a>, &'a [u8])> {
        let (layout, mut input) = (self.layout, self.rest);
        let input = &mut input;
        let has = |field| layout.sample_type.intersects(field);
        let (pid, tid) = self.pid_tid().unwrap_or_default();
        let (cpu, cpu_reserved) = self.cpu_and_reserved().unwrap_or_default();
        let sample = Sample {
            fields: layout.sample_type,
            ip: self.ip().unwrap_or_default(),
            pid,
            tid,
            time_ns: self.time_ns().unwrap_or_default(),
            addr: self.addr().unwrap_or_default(),
            id: self.id().unwrap_or_default(),
            stream_id: self.stream_id().unwrap_or_default(),
            cpu,
            cpu_reserved,
            period: self.period().unwrap_or_default(),
            counters: self.take_counters(input)?,
            callchain: input.read_if(has(SampleType::CALLCHAIN), "a sample's call chain")?,
            raw: if has(SampleType::RAW) {
                input.read_as::<Counted<u32>, _>("a sample's raw data")?
            } else {
                &[]
            },
            branch_stack: BranchStack::take_if(
                has(SampleType::BRANCH_STACK),
                input,
                layout.branch_sample_type,
            )?,
            regs_user: Registers::take_if(has(SampleType::REGS_USER), input, layout.regs_user)?,
            stack_user: input.read_if(has(SampleType::STACK_USER), "a sample's stack copy")?,
            weight: input.read_if(
                has(SampleType::WEIGHT | SampleType::WEIGHT_STRUCT),
                "a sample's weight",
            )?,
            data_src: input.read_if(has(SampleType::DATA_SRC), "a sample's data source")?,
            transaction: input.read_if(has(SampleType::TRANSACTION), "a sample's transaction")?,
            regs_intr: Registers::take_if(has(SampleType::REGS_INTR), input, layout.regs_intr)?,
            phys_addr: input.read_if(has(SampleType::PHYS_ADDR), "a sample's physical address")?,
            cgroup: input.read_if(has(SampleType::CGROUP), "a sample's control group")?,
            data_page_size: input
                .read_if(has(SampleType::DATA_PAGE_SIZE), "a sample's data page size")?,
            code_page_size: input
                .read_if(has(SampleType::CODE_PAGE_SIZE), "a sample's code page size")?,
            aux: if has(SampleType::AUX) {
                input.read_as::<Counted<u64>, _>("a sample's trace data")?
            } else {
                &[]
            },
        };
        Ok((sample, input.rest()))
    }
}

impl Sample<'_> {
    #[inline(always)]
    pub(crate) fn emit<S: Sink>(&self, layout: &Layout, id: u64, out: &mut S) {
        let has = |field| layout.sample_type.intersects(field);
        out.field_if(has(SampleType::IDENTIFIER), "identifier", &id);
        if has(SampleType::IP) {
            out.field_as::<Hex, _>("ip", &self.ip);
        }
        out.field_if(has(SampleType::TID), "pid", &self.pid);
        out.field_if(has(SampleType::TID), "tid", &self.tid);
        out.field_if(has(SampleType::TIME), "time_ns", &self.time_ns);
        if has(SampleType::ADDR) {
            out.field_as::<Hex, _>("addr", &self.addr);
        }
        out.field_if(has(SampleType::ID), "id", &id);
        out.field_if(has(SampleType::STREAM_ID), "stream_id", &self.stream_id);
        out.field_if(has(SampleType::CPU), "cpu", &self.cpu);
        out.field_if(has(SampleType::CPU), "reserved", &self.cpu_reserved);
        out.field_if(has(SampleType::PERIOD), "period", &self.period);
        if has(SampleType::READ) {
            self.counters.emit(layout.read_format, out);
        }
        out.field_if(has(SampleType::CALLCHAIN), "callchain", &self.callchain);
        if has(RARE) {
            self.emit_rare(layout, out);
        }
    }

    #[inline(never)]
    fn emit_rare<S: Sink>(&self, layout: &Layout, out: &mut S) {
        let has = |field| layout.sample_type.intersects(field);
        if has(SampleType::RAW) {
            let was_decoded = self.fields.contains(SampleType::RAW);
            let padding = if was_decoded { 0 } else { padding(4 + self.raw.len(), 8) };
            out.count::<u32>("raw_size", self.raw.len() + padding);
            out.field_as::<ToEnd, _>("raw", &self.raw);
            out.put_zeros(padding);
        }
        if has(SampleType::BRANCH_STACK) {
            self.branch_stack.emit(layout.branch_sample_type, out);
        }
        if has(SampleType::REGS_USER) {
            self.regs_user.emit("regs_user", layout.regs_user, out);
        }
        out.field_if(has(SampleType::STACK_USER), "stack_user", &self.stack_user);
        if has(SampleType::WEIGHT_STRUCT) {
            out.field("weight", &self.weight);
        } else {
            out.field_if(has(SampleType::WEIGHT), "weight", &self.weight.to_bits());
        }
        out.field_if(has(SampleType::DATA_SRC), "data_src", &self.data_src);
        out.field_if(has(SampleType::TRANSACTION), "transaction", &self.transaction);
        if has(SampleType::REGS_INTR) {
            self.regs_intr.emit("regs_intr", layout.regs_intr, out);
        }
        if has(SampleType::PHYS_ADDR) {
            out.field_as::<Hex, _>("phys_addr", &self.phys_addr);
        }
        out.field_if(has(SampleType::CGROUP), "cgroup", &self.cgroup);
        out.field_if(has(SampleType::DATA_PAGE_SIZE), "data_page_size", &self.data_page_size);
        out.field_if(has(SampleType::CODE_PAGE_SIZE), "code_page_size", &self.code_page_size);
        if has(SampleType::AUX) {
            out.field_as::<Counted<u64>, _>("aux", &self.aux);
        }
    }
}
