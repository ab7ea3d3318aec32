//! A free-running up-counter with a compare register, as most vendors' timers have.

use super::{Register, Timer};
use crate::arch;

/// Where a [`CompareTimer`]'s registers are. Each is accessed as a 32-bit word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct CompareRegisters {
    /// The address of the counter.
    pub counter: usize,
    /// The address to which a 1 is written to latch the count into `counter`, as on an nRF; or 0.
    pub capture: usize,
    /// The address of the compare register.
    pub compare: usize,
    /// The address of the register that clears the compare interrupt.
    pub clear: usize,
    /// The value that clears it.
    pub clear_value: u32,
    /// The counter's maximum, such as `0xffff` or `0xffff_ffff`.
    pub counter_max: u32,
    /// The timer's IRQ number, which is enabled in the NVIC on Cortex-M.
    pub irq: u32,
}

/// A free-running up-counter with a compare register. The application starts the counter, and
/// enables the compare interrupt in the peripheral. A masked section is measured if it is shorter
/// than the counter's range less one and a half periods.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CompareTimer<'a>(&'a CompareRegisters);

impl<'a> CompareTimer<'a> {
    /// # Safety
    ///
    /// `registers` must describe a timer of this device, whose compare channel nothing else uses.
    #[inline(always)]
    pub const unsafe fn new(registers: &'a CompareRegisters) -> Self {
        Self(registers)
    }

    #[inline(always)]
    fn register(&self, address: usize) -> Register {
        // SAFETY: the address is one of those given to `new`.
        unsafe { Register::at(address) }
    }

    #[inline(always)]
    fn read_counter(&self) -> u32 {
        if self.0.capture != 0 {
            self.register(self.0.capture).write(1);
        }
        self.register(self.0.counter).read()
    }
}

impl Timer for CompareTimer<'_> {
    #[inline]
    fn start(&self, ticks: u32) {
        self.set(ticks, &mut 0);
        arch::enable_irq(self.0.irq);
    }

    /// `state` is the previous result, which extends a narrow counter to 32 bits.
    #[inline(always)]
    fn get_ticks(&self, state: &mut u32) -> Option<u32> {
        *state = state.wrapping_add(self.read_counter().wrapping_sub(*state) & self.0.counter_max);
        Some(*state)
    }

    #[inline(always)]
    fn set(&self, mut ticks: u32, _: &mut u32) {
        self.register(self.0.clear).write(self.0.clear_value);
        let mut now = self.read_counter();
        loop {
            self.register(self.0.compare).write(now.wrapping_add(ticks) & self.0.counter_max);
            let previous = core::mem::replace(&mut now, self.read_counter());
            // A compare value that the counter has already passed would match only after a wrap.
            if now.wrapping_sub(previous) & self.0.counter_max < ticks {
                return;
            }
            ticks = ticks.saturating_add(ticks | 1);
        }
    }

    #[inline(always)]
    fn max_ticks(&self) -> u32 {
        self.0.counter_max / 2
    }
}
