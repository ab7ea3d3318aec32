//! Samples whole call stacks on Cortex-M and RISC-V, and streams them over any byte link.
//!
//! A timer interrupt writes the stack's return addresses to a queue, and never blocks. The
//! application drains that queue to an [`embedded_io`] writer. `docs/firmware.md` is the guide.
//!
//! ```
//! use profcodec_sampler::timer::{SysTick, Timer};
//! use profcodec_sampler::{Firmware, Profiler};
//!
//! struct App;
//!
//! impl Firmware for App {
//!     fn clock_hz() -> u32 { 64_000_000 }
//!     fn timer() -> impl Timer { SysTick }
//! }
//!
//! static PROFILER: Profiler<App> = Profiler::new();
//! # #[cfg(target_os = "none")]
//! profcodec_sampler::sample_on!(SysTick, PROFILER);
//!
//! # let mut uart = &mut [0; 64][..];
//! # #[cfg(target_os = "none")]
//! PROFILER.start();
//! // Every few milliseconds:
//! PROFILER.drain(&mut uart)?;
//! # Ok::<(), embedded_io::SliceWriteError>(())
//! ```

#![no_std]
// Reading a stack, and sharing memory with an interrupt, cannot be done without it.
#![allow(unsafe_code)]

#[doc(hidden)]
pub mod arch;
mod clock;
mod drain;
mod profiler;
mod queue;
mod rate;
mod scan;
mod stream;
#[cfg(test)]
mod tests;
pub mod timer;
mod walk;

pub use profcodec::wire::{self, Recorder};
pub use profiler::{Profiler, SCAN_HISTORY_WORDS};
#[doc(hidden)]
pub use queue::QueueMemory;
use timer::{CustomTimer, Timer};
pub use walk::Registers;

/// What the profiler needs to know about the firmware. Implement [`Self::clock_hz`], and either
/// [`Self::timer`] or [`Self::set_timer`].
///
/// The timer's methods, [`Self::task`] and [`Self::stack_end`] run in the sampling interrupt, so
/// they must not block or log.
pub trait Firmware {
    /// Whether to scan the stack for return addresses instead of walking the frame-pointer chain.
    /// A scan needs no frame pointers, but takes more time and bytes, and needs the exact
    /// [`Self::stack_end`] of each task.
    const SCANS_STACK: bool = false;

    /// The sampling timer's ticks in a second.
    fn clock_hz() -> u32;

    /// The sampling timer: one from [`mod@timer`]. The default calls [`Self::set_timer`] and
    /// [`Self::get_ticks`].
    #[inline(always)]
    fn timer() -> impl Timer {
        CustomTimer::new(Self::set_timer, Self::get_ticks)
    }

    /// For a timer of your own: clears its interrupt, and makes its next interval `ticks` long.
    /// Intervals vary between half a period and one and a half, so that work locked to a tick is
    /// sampled fairly.
    ///
    /// With [`Self::get_ticks`], the interval must start at this call, and it can be shorter after
    /// a late interrupt. The profiler restarts SysTick itself.
    fn set_timer(ticks: u32) {
        let _ = ticks;
        const { panic!("implement `Firmware::timer` or `Firmware::set_timer`") }
    }

    /// For a timer of your own: a free-running 32-bit up-counter at [`Self::clock_hz`]. Without it,
    /// time with interrupts masked is undercounted.
    #[inline(always)]
    fn get_ticks() -> Option<u32> {
        None
    }

    /// The timer's ticks in a sampling period: by default, a millisecond.
    #[inline]
    fn period_ticks() -> u32 {
        Self::clock_hz() / 1000
    }

    /// The number of the running task.
    #[inline]
    fn task() -> u16 {
        0
    }

    /// The name of task `id`, in UTF-8. It is asked for each `id` from 0 to 510 in turn.
    #[inline]
    fn task_name(id: u16) -> Option<impl AsRef<[u8]>> {
        let _ = id;
        None::<&str>
    }

    /// Where the stack that `sp` points into ends. The profiler reads nothing beyond it.
    ///
    /// The default knows the main stack of `cortex-m-rt` or `riscv-rt`, and stacks in `static`s.
    /// Give your own if tasks have stacks elsewhere, or have protected memory between them.
    #[inline]
    fn stack_end(sp: usize) -> StackEnd {
        StackEnd(arch::stack_end(sp))
    }

    /// The most words of each stack that a scan reads, up to 2,040. This bounds the interrupt's work.
    #[inline]
    fn max_scan_words() -> usize {
        DEFAULT_MAX_SCAN_WORDS
    }

    /// The number of the core that this profiler samples, from 0 to 3. Each core needs a profiler
    /// of its own.
    #[inline]
    fn core() -> u8 {
        0
    }

    /// Replaces the profiler's own queue, for the C library, whose user chooses the length.
    #[doc(hidden)]
    #[inline(always)]
    fn queue_memory() -> Option<QueueMemory> {
        None
    }

    /// The firmware's code. Its checksum tells the host which ELF file belongs to a capture.
    ///
    /// The default is the `.text` section of `cortex-m-rt` or `riscv-rt`.
    #[inline]
    fn code() -> &'static [u8] {
        arch::code()
    }
}

/// The default of [`Firmware::max_scan_words`].
pub const DEFAULT_MAX_SCAN_WORDS: usize = 1024;

/// How far up a stack may be read. See [`Firmware::stack_end`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct StackEnd(usize);

impl StackEnd {
    /// The stack is not walked: the sample has only the program counter and link register.
    pub const UNKNOWN: Self = Self(0);

    /// The stack ends just before `address`.
    ///
    /// # Safety
    ///
    /// All memory from the stack pointer that was asked about up to `address` must be readable,
    /// without side effects.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }
}
