//! Ready-made sampling timers, for [`Firmware::timer`](crate::Firmware::timer). Each measures the
//! time between samples, so that time with interrupts masked keeps its true weight.

mod compare;
mod dual;
mod machine;
mod systick;

pub use compare::{CompareRegisters, CompareTimer};
pub use dual::DualTimer;
pub use machine::MachineTimer;
pub use systick::SysTick;

use crate::arch;

/// A source of sampling interrupts and of the time.
///
/// `state` is a word that the profiler keeps for the timer. It starts as 0.
pub trait Timer {
    /// Whether the interrupt is SysTick's, which lets `sample_on!` check its vector's name.
    #[doc(hidden)]
    const IS_SYSTICK: bool = false;

    /// Schedules the first interrupt, `ticks` from now.
    fn start(&self, ticks: u32);

    /// Returns a tick count that wraps at 2³², or `None` if time is not measured. It is called only
    /// in the sampling interrupt.
    fn get_ticks(&self, state: &mut u32) -> Option<u32>;

    /// Clears the interrupt, and schedules the next, `ticks` from now.
    fn set(&self, ticks: u32, state: &mut u32);

    /// The longest interval that [`Self::set`] accepts.
    #[inline(always)]
    fn max_ticks(&self) -> u32 {
        i32::MAX as u32
    }
}

/// A timer that consists of the application's `set_timer` and `get_ticks`.
#[doc(hidden)]
pub struct CustomTimer<S, G> {
    set_timer: S,
    get_ticks: G,
}

impl<S: Fn(u32), G: Fn() -> Option<u32>> CustomTimer<S, G> {
    #[inline(always)]
    pub fn new(set_timer: S, get_ticks: G) -> Self {
        Self { set_timer, get_ticks }
    }
}

impl<S: Fn(u32), G: Fn() -> Option<u32>> Timer for CustomTimer<S, G> {
    #[inline(always)]
    fn start(&self, ticks: u32) {
        (self.set_timer)(ticks);
    }

    /// `state` records whether there is a tick counter.
    #[inline(always)]
    fn get_ticks(&self, state: &mut u32) -> Option<u32> {
        (self.get_ticks)().inspect(|_| *state = 1)
    }

    #[inline(always)]
    fn set(&self, ticks: u32, state: &mut u32) {
        (self.set_timer)(ticks);
        // A write to SysTick's reload register alone takes effect one interval later.
        if *state != 0 && arch::get_active_interrupt() == systick::EXCEPTION_NUMBER {
            systick::restart();
        }
    }
}

/// A 32-bit device register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Register(usize);

impl Register {
    /// # Safety
    ///
    /// Any access that this crate makes to `address` must be valid on this device.
    #[inline(always)]
    pub(crate) const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub(crate) fn read(self) -> u32 {
        // SAFETY: as for `at`.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    #[inline(always)]
    pub(crate) fn write(self, value: u32) {
        // SAFETY: as for `at`.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
