//! Whole records: a header, a body that depends on the type, and for the kernel's a trailer.

mod body;
mod kernel;
mod mapping;
mod simpleperf;
mod stat;
mod tool;

pub use body::{Body, RecordBody, RecordType, Unknown};
pub use kernel::*;
pub use mapping::*;
pub use simpleperf::*;
pub use stat::*;
pub use tool::*;

use super::frame::emit_header;
use super::{Layout, RawRecord, SampleId};
use crate::field::{PutField, ToEnd, flags, padding};
use crate::sink::{Fill, Inspect, Measure, Sink};
use crate::{ByteOrder, Error, ErrorKind, Inspector, Result};

flags! {
    /// A record's [CPU mode](Misc::cpu_mode), and flags whose meaning depends on its type.
    pub struct Misc(u16) {
        /// perf gave up reading `/proc/PID/maps`, so mappings are missing.
        PROC_MAP_PARSE_TIMEOUT = 1 << 12,
        /// The mapping is not executable.
        MMAP_DATA = 1 << 13,
        /// The name comes from an exec.
        COMM_EXEC = 1 << 13,
        /// perf made up the fork for a running process, whose mappings follow and are not its parent's.
        FORK_EXEC = 1 << 13,
        /// The thread leaves the CPU.
        SWITCH_OUT = 1 << 13,
        /// The sample's address has no skid.
        EXACT_IP = 1 << 14,
        /// The thread that leaves the CPU could still run.
        SWITCH_OUT_PREEMPT = 1 << 14,
        /// The mapping has a build id instead of an inode.
        MMAP_BUILD_ID = 1 << 14,
        /// The build id's length is valid.
        BUILD_ID_SIZE = 1 << 15,
        /// The samples were dropped on purpose, by a BPF filter.
        LOST_SAMPLES_BPF = 1 << 15,
    }
}

/// Whose code a record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum CpuMode {
    /// The record does not say.
    Unknown,
    /// The kernel's.
    Kernel,
    /// A process's.
    User,
    /// The hypervisor's.
    Hypervisor,
    /// A guest kernel's.
    GuestKernel,
    /// A guest process's.
    GuestUser,
}

impl Misc {
    /// Whose code the record is about.
    #[inline]
    pub fn cpu_mode(self) -> CpuMode {
        match self.0 & 7 {
            1 => CpuMode::Kernel,
            2 => CpuMode::User,
            3 => CpuMode::Hypervisor,
            4 => CpuMode::GuestKernel,
            5 => CpuMode::GuestUser,
            _ => CpuMode::Unknown,
        }
    }
}

impl From<CpuMode> for Misc {
    #[inline]
    fn from(mode: CpuMode) -> Self {
        Self(mode as u16)
    }
}

/// A decoded record. To encode one, give it a body of one type: then only that type's code is linked.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Record<'a, B = Body<'a>> {
    /// Its CPU mode and flags.
    pub misc: Misc,
    /// The fields of its type.
    pub body: B,
    /// Bytes after the known fields: padding, or fields newer than this crate.
    pub tail: &'a [u8],
    /// When and where a kernel record other than a sample was written, if the event records that.
    pub trailer: SampleId,
}

impl<'a> Record<'a> {
    /// Decodes `raw` with the layout of its event. Where that holds the event's id twice, only the
    /// IDENTIFIER is kept, and encoding writes it in both places.
    pub fn parse(raw: &RawRecord<'a>, layout: &Layout) -> Result<Self> {
        let mut input = raw.cursor();
        let trailer = if raw.kind.has_trailer() {
            SampleId::split_off(&mut input, layout.trailer)?
        } else {
            SampleId::default()
        };
        let (body, tail) = Body::parse(raw, layout, input)?;
        Ok(Self { misc: raw.misc, body, tail, trailer })
    }
}

/// How a record is to be encoded, once its length is known.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) len: usize,
    padding: usize,
    /// The event id to write where the record has none.
    default_id: u64,
}

impl<'a, B: RecordBody> Record<'a, B> {
    /// A record with these flags.
    #[inline]
    pub fn new(misc: impl Into<Misc>, body: B) -> Self {
        Self { misc: misc.into(), body, tail: &[], trailer: SampleId::default() }
    }

    /// A record about a process's code.
    #[inline]
    pub fn user(body: B) -> Self {
        Self::new(CpuMode::User, body)
    }

    /// A record about the kernel's code.
    #[inline]
    pub fn kernel(body: B) -> Self {
        Self::new(CpuMode::Kernel, body)
    }

    /// Sets the time in the trailer, which orders the record among the samples.
    #[inline]
    pub fn at(self, time_ns: u64) -> Self {
        Self { trailer: SampleId { time_ns, ..self.trailer }, ..self }
    }

    /// How many bytes [`Record::emit`] writes.
    #[inline]
    pub fn encoded_len(&self, layout: &Layout, order: ByteOrder) -> Result<usize> {
        self.plan(layout, order, false, 0).map(|plan| plan.len)
    }

    /// Encodes the record into the start of `buffer`, and returns its length.
    #[inline(always)]
    pub fn emit(&self, layout: &Layout, order: ByteOrder, buffer: &mut [u8]) -> Result<usize> {
        // Knowing the order, and that no rare field is written, the compiler keeps a sample in
        // registers. Only the other branch then needs the whole of it in memory.
        match layout.if_common() {
            Some(common) if order == ByteOrder::NATIVE => {
                self.emit_now(&common, ByteOrder::NATIVE, buffer)
            }
            _ => { *self }.emit_apart(layout, order, buffer),
        }
    }

    #[inline(never)]
    fn emit_apart(&self, layout: &Layout, order: ByteOrder, buffer: &mut [u8]) -> Result<usize> {
        self.emit_now(layout, order, buffer)
    }

    #[inline(always)]
    fn emit_now(&self, layout: &Layout, order: ByteOrder, buffer: &mut [u8]) -> Result<usize> {
        let plan = self.plan(layout, order, false, 0)?;
        self.emit_to(layout, plan, &mut Fill::new(buffer, plan.len, order)?);
        Ok(plan.len)
    }

    /// Shows every field to `inspector`, with the bytes that hold it.
    pub fn inspect(
        &self,
        layout: &Layout,
        order: ByteOrder,
        inspector: &mut dyn Inspector,
    ) -> Result<()> {
        let plan = self.plan(layout, order, false, 0)?;
        self.emit_to(layout, plan, &mut Inspect { inspector, order, position: 0 });
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn plan(
        &self,
        layout: &Layout,
        order: ByteOrder,
        align: bool,
        default_id: u64,
    ) -> Result<Plan> {
        let mut measure = Measure::new(order);
        self.emit_to(layout, Plan { len: 0, padding: 0, default_id }, &mut measure);
        let (kind, len) = (self.body.kind(), measure.finish()?);
        let padding = if align && !kind.forbids_padding() { padding(len, 8) } else { 0 };
        let len = len.saturating_add(padding);
        if len as u64 > if kind.has_wide_size() { u32::MAX.into() } else { u16::MAX.into() } {
            return Err(Error::new(ErrorKind::NoRoom, 0, "a record", len as u64));
        }
        Ok(Plan { len, padding, default_id })
    }

    #[inline(always)]
    pub(crate) fn emit_to<S: Sink>(&self, layout: &Layout, plan: Plan, out: &mut S) {
        let kind = self.body.kind();
        emit_header(kind, self.body.adjust(self.misc), plan.len, out);
        self.body.emit_body(layout, plan.default_id, out);
        out.field_as::<ToEnd, _>("tail", &self.tail);
        out.put_zeros(plan.padding);
        if kind.has_trailer() && !self.body.includes_trailer() {
            let id = if self.trailer.id == 0 { plan.default_id } else { self.trailer.id };
            SampleId { id, ..self.trailer }.emit(layout.trailer, out);
        }
    }
}
