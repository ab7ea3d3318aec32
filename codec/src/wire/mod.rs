//! The compact stream that firmware sends: sampled call stacks in checksummed packets.
//!
//! `docs/stream.md` is the specification. In short:
//!
//! ```text
//! stream:  00 COBS(packet crc32) 00   any other bytes   00 COBS(packet crc32) 00 ...
//! packet:  C2 source time record...
//! record:  a sample, its task or weight, a gap, the header, the sampler's status, or a task's name
//! ```
//!
//! Every number is a postcard varint.
//!
//! ```
//! use profcodec::wire::{Context, Decoder, Encoder, Event, Sample};
//!
//! let mut encoder = <Encoder>::new();
//! let callers = [0x0800_0240, 0x0800_0104];
//! let sample =
//!     Sample { time: 0, context: Context::Task(0), pc: 0x0800_0412, link: 0, callers: &callers };
//! assert!(encoder.push_sample(&sample));
//! encoder.end_packet();
//!
//! let mut seen = 0;
//! Decoder::new().feed(encoder.pending(), |_offset, event| {
//!     if let Event::Sample(decoded) = event {
//!         assert_eq!(decoded, sample);
//!         seen += 1;
//!     }
//! });
//! assert_eq!(seen, 1);
//! ```

mod crc;
mod decoder;
mod encoder;
mod layout;
mod packet;
mod recorder;
mod ring;
mod scan;
#[cfg(test)]
mod tests;

pub use crc::Crc32;
pub use decoder::{Counts, Decoder, Event};
pub use encoder::Encoder;
pub use recorder::{Recorder, RecorderDump, RecorderHeader};
pub use scan::{MAX_STACK_WORDS, Scan, ScanHistory, StackWord, WordKind};

/// The version of the stream that [`Encoder`] writes. [`Decoder`] also reads earlier ones.
pub const VERSION: u8 = 2;

/// How many cores can send packets on one link.
pub const MAX_CORES: usize = 4;

/// The most entries that [`Sample::callers`] can carry. Further ones are left out.
pub const MAX_CALLERS: usize = 40;

/// The most bytes of a task's name that are sent.
pub const MAX_NAME_LEN: usize = 32;

/// In [`Sample::callers`]: the frames so far belong to an interrupt handler. The next two entries
/// are the program counter and link register of the code that it interrupted.
pub const INTERRUPTED: u32 = 0xffff_fffe;

/// One call-stack sample, from a walk of the frame-pointer chain.
///
/// The lowest bit of an address is not sent. Whether `link` or the first of `callers` is the real
/// caller depends on the code at `pc`, so the host decides that from the ELF file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Sample<'a> {
    /// The sampling period that it fell in, counted from 0 at start-up. It wraps.
    pub time: u32,
    /// The task or interrupt that was running.
    pub context: Context,
    /// The program counter.
    pub pc: u32,
    /// The link register, or 0 if that held no code address.
    pub link: u32,
    /// The return addresses along the frame-pointer chain, innermost first. See [`INTERRUPTED`].
    pub callers: &'a [u32],
}

/// The time, weight and context of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SampleInfo {
    /// The first sampling period that it stands for, counted from 0 at start-up. It wraps.
    pub time: u32,
    /// How many periods it stands for.
    pub weight: Weight,
    /// The task or interrupt that was running.
    pub context: Context,
}

/// How many periods a sample stands for, and whether its interrupt was late. The default is one
/// period, on time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Weight(pub u32);

impl Weight {
    /// `periods` must be from 1 to 2³¹.
    #[inline(always)]
    pub const fn new(periods: u32, is_late: bool) -> Self {
        Self(periods.wrapping_sub(1) << 1 | is_late as u32)
    }

    /// How many periods the sample stands for.
    #[inline(always)]
    pub const fn periods(self) -> u32 {
        (self.0 >> 1) + 1
    }

    /// Whether the sampling interrupt was delayed, by a mask or by a handler that it cannot preempt.
    #[inline(always)]
    pub const fn is_late(self) -> bool {
        self.0 & 1 != 0
    }
}

/// What the sampler knows about its own set-up. It follows each [`Header`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Status {
    /// Whether it measures the time between samples.
    pub timer: TimerStatus,
    /// The number of the sampling interrupt, as in [`Context::Interrupt`]; 0 until that has run.
    pub sampling_interrupt: u16,
    /// The number of an enabled interrupt that the sampling interrupt cannot preempt, or 0.
    pub blocking_interrupt: u16,
}

/// The state of the sampling timer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TimerStatus(pub u8);

impl TimerStatus {
    /// Each interrupt counts as one period, however late it is.
    pub const UNMEASURED: Self = Self(0);
    /// A tick counter measures the time between interrupts.
    pub const MEASURED: Self = Self(1);
    /// The tick counter has run backwards, or has wrapped before 2³².
    pub const INVALID_TICKS: Self = Self(2);
    /// The period exceeds the timer's range, so the timer was not started.
    pub const PERIOD_TOO_LONG: Self = Self(3);
}

/// The task or interrupt that a sample belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Context {
    /// A task, by the firmware's own numbering. Firmware without tasks runs in task 0.
    Task(u16),
    /// An interrupt: the exception number on Cortex-M, the code in `mcause` on RISC-V.
    Interrupt(u16),
}

impl Context {
    /// The context as one number of 17 bits.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        match self {
            Self::Task(id) => (id as u32) << 1,
            Self::Interrupt(number) => (number as u32) << 1 | 1,
        }
    }

    /// Undoes [`Self::to_bits`].
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        let number = (bits >> 1) as u16;
        if bits & 1 == 0 { Self::Task(number) } else { Self::Interrupt(number) }
    }
}

/// Which firmware is running, and how it samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Header {
    /// The instruction set.
    pub architecture: Architecture,
    /// Where the firmware's code starts.
    pub code_start: u32,
    /// The code's length in bytes.
    pub code_len: u32,
    /// The [`Crc32`] of the code, by which the host knows the right ELF file.
    pub code_crc: u32,
    /// The sampling timer's ticks in a second.
    pub clock_hz: u32,
    /// The sampling timer's ticks in a period.
    pub period_ticks: u32,
}

impl Header {
    /// The short name by which each packet refers to the firmware whose code has this checksum.
    #[inline]
    pub const fn image_tag(code_crc: u32) -> u16 {
        code_crc as u16 & 0x3fff
    }

    /// The length of a sampling period, unless the header gives a clock or a period of 0.
    pub fn period_ns(&self) -> Option<u64> {
        let ns = (u64::from(self.period_ticks) * 1_000_000_000).checked_div(self.clock_hz.into());
        ns.filter(|&ns| ns != 0)
    }
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Architecture(pub u32);

impl Architecture {
    /// Arm's M profile, from v6-M to v8-M.
    pub const CORTEX_M: Self = Self(1);
    /// 32-bit RISC-V.
    pub const RISCV32: Self = Self(2);
}
