//! `perf_event_attr`: what an event counts, and which fields its records carry.
//!
//! The structure has grown from 64 to 144 bytes, always at its end (the kernel's
//! `include/uapi/linux/perf_event.h`). Fields that a short one lacks are zero.

use super::attr_flags::{AttrFlags, AuxAction, Bitfield, BranchSampleType, ReadFormat, SampleType};
use crate::cursor::Cursor;
use crate::field::{Field, Hex, PutField, ToEnd, constants, fields};
use crate::sink::{Fill, Sink};
use crate::{ByteOrder, ErrorKind, Result, Value};

const SHORTEST: usize = 64;
const LONGEST: usize = 144;
const RELEASED_LENGTHS: [usize; 10] = [SHORTEST, 72, 80, 96, 104, 112, 120, 128, 136, LONGEST];

constants! {
    /// The source of an event. Higher numbers are listed in the file's PMU mappings.
    pub struct EventType(u32) {
        /// A generic hardware counter.
        HARDWARE = 0,
        /// A count kept by the kernel.
        SOFTWARE = 1,
        /// A tracepoint.
        TRACEPOINT = 2,
        /// A generic cache counter.
        HW_CACHE = 3,
        /// A counter given by the CPU's own code.
        RAW = 4,
        /// A hardware breakpoint.
        BREAKPOINT = 5,
    }
}

fields! {
    /// An event's settings. The default is the hardware cycle counter with empty samples.
    pub struct Attr {
        /// The event's source.
        pub kind: EventType,
        /// The length that the structure claims; 0 means 64. [`StoredAttr::shortest`] sets it.
        pub size: u32,
        /// Which of the source's events it is.
        pub config: u64 as Hex,
        /// Events between samples, or samples a second with [`AttrFlags::FREQ`].
        pub sample_period: u64,
        /// The fields of its samples.
        pub sample_type: SampleType,
        /// The fields of its counter values.
        pub read_format: ReadFormat,
        /// Its switches.
        pub flags: AttrFlags as Bitfield,
        /// How many records, or bytes, wake the recorder.
        pub wakeup_events: u32,
        /// Which accesses hit a breakpoint.
        pub bp_type: u32,
        /// More of `config`, or a breakpoint's address.
        pub config1: u64 as Hex,
        /// More of `config`, or a breakpoint's length.
        pub config2: u64 as Hex,
        /// Which branches its samples hold.
        pub branch_sample_type: BranchSampleType,
        /// A bit for each user-mode register in its samples.
        pub sample_regs_user: u64 as Hex,
        /// How many bytes of user stack its samples hold.
        pub sample_stack_user: u32,
        /// The POSIX clock of its times, with [`AttrFlags::USE_CLOCKID`].
        pub clockid: i32,
        /// A bit for each interrupt-time register in its samples.
        pub sample_regs_intr: u64 as Hex,
        /// How many bytes of hardware trace wake the recorder.
        pub aux_watermark: u32,
        /// The most frames in a call chain; 0 means the system's limit.
        pub sample_max_stack: u16,
        /// Unused.
        pub reserved: u16,
        /// How many bytes of hardware trace its samples hold.
        pub aux_sample_size: u32,
        /// What it does to the hardware trace.
        pub aux_action: AuxAction as Bitfield,
        /// Passed along with SIGTRAP.
        pub sig_data: u64 as Hex,
        /// More of `config`.
        pub config3: u64 as Hex,
        /// More of `config`.
        pub config4: u64 as Hex,
    }
}

impl Attr {
    /// The `cpu-clock` event, sampled every `period_ns` nanoseconds with the fields of `sample_type`.
    pub fn cpu_clock(period_ns: u64, sample_type: SampleType) -> Self {
        Self { kind: EventType::SOFTWARE, sample_period: period_ns, sample_type, ..Self::default() }
    }

    /// Whether the event counts nanoseconds: it is `cpu-clock` or `task-clock`.
    pub fn counts_time(&self) -> bool {
        self.kind == EventType::SOFTWARE && self.config <= 1
    }

    /// The same settings without those that lie beyond the first `len` bytes.
    pub fn truncated(&self, len: usize) -> Self {
        let bytes = self.to_bytes(ByteOrder::NATIVE);
        Self::from_prefix(bytes.get(..len).unwrap_or(&bytes), ByteOrder::NATIVE)
    }

    fn to_bytes(self, order: ByteOrder) -> [u8; LONGEST] {
        let mut bytes = [0; LONGEST];
        if let Ok(mut fill) = Fill::new(&mut bytes, LONGEST, order) {
            self.emit(&mut fill);
        }
        bytes
    }

    fn from_prefix(prefix: &[u8], order: ByteOrder) -> Self {
        let mut bytes = [0; LONGEST];
        bytes.iter_mut().zip(prefix).for_each(|(to, from)| *to = *from);
        Self::parse(&mut Cursor::new(&bytes, 0, order)).unwrap_or_default()
    }
}

/// An [`Attr`] at the length that a file stores it in.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct StoredAttr<'a> {
    /// The known fields.
    pub attr: Attr,
    /// How many bytes of them are stored: 64 to 144.
    pub known_len: usize,
    /// Fields newer than this crate.
    pub tail: &'a [u8],
}

impl<'a> StoredAttr<'a> {
    /// `attr` at the shortest released length that holds it. perf refuses a file whose attr is
    /// longer than its own, so this is the form that most versions read.
    pub fn shortest(attr: Attr) -> Self {
        let used = attr
            .to_bytes(ByteOrder::NATIVE)
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |last| last + 1);
        Self::with_len(
            attr,
            RELEASED_LENGTHS.into_iter().find(|&len| len >= used).unwrap_or(LONGEST),
        )
    }

    pub(crate) fn with_len(attr: Attr, known_len: usize) -> Self {
        Self { attr: Attr { size: known_len as u32, ..attr }, known_len, tail: &[] }
    }

    pub(crate) fn len(&self) -> usize {
        self.known_len + self.tail.len()
    }

    pub(crate) fn take(input: &mut Cursor<'a>, len: u64) -> Result<Self> {
        if len < SHORTEST as u64 {
            return Err(input.error(ErrorKind::Invalid, "the length of an attr", len));
        }
        let bytes = input.take(len).map_err(|error| error.within("an attr"))?;
        let (known, tail) = bytes.split_at_checked(LONGEST).unwrap_or((bytes, &[]));
        Ok(Self { attr: Attr::from_prefix(known, input.order), known_len: known.len(), tail })
    }
}

impl Default for StoredAttr<'_> {
    fn default() -> Self {
        Self::shortest(Attr::default())
    }
}

/// As long as its own size field says.
impl<'a> Field<'a> for StoredAttr<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let mut ahead = *input;
        ahead.read::<u32>("Attr.kind")?;
        let size: u32 = ahead.read("Attr.size")?;
        Self::take(input, if size == 0 { SHORTEST as u64 } else { size.into() })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        if !(SHORTEST..=LONGEST).contains(&self.known_len) {
            out.refuse(ErrorKind::Invalid, "the length of an attr", self.known_len as u64);
        }
        self.attr.emit(&mut Prefix { out, room: self.known_len });
        out.field_as::<ToEnd, _>("tail", &self.tail);
    }
}

/// Passes on only the first `room` bytes.
struct Prefix<'a, S> {
    out: &'a mut S,
    room: usize,
}

impl<S: Sink> Sink for Prefix<'_, S> {
    fn order(&self) -> ByteOrder {
        self.out.order()
    }

    fn put(&mut self, bytes: &[u8]) {
        self.put_value(bytes, Value::Bytes(bytes));
    }

    fn put_value(&mut self, bytes: &[u8], value: Value<'_>) {
        let bytes = bytes.get(..self.room).unwrap_or(bytes);
        self.room -= bytes.len();
        if !bytes.is_empty() {
            self.out.put_value(bytes, value);
        }
    }

    fn enter(&mut self, name: &'static str) {
        self.out.enter(name);
    }

    fn leave(&mut self) {
        self.out.leave();
    }
}
