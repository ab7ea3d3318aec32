//! Arm's dual timer: the SP804, or the CMSDK's version of it.

use super::{Register, Timer};
use crate::arch;

const CLOCK: usize = 0x00;
const ALARM: usize = 0x20;

const LOAD: usize = 0x0;
const VALUE: usize = 0x4;
const CONTROL: usize = 0x8;
const INTERRUPT_CLEAR: usize = 0xc;

const ENABLE_32_BITS: u32 = 1 << 7 | 1 << 1;
const INTERRUPT_ENABLE: u32 = 1 << 5;

/// Arm's dual timer (SP804 or CMSDK), as on the MPS2 boards. Its first counter measures time, and
/// its second raises the interrupt.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct DualTimer {
    base: usize,
    irq: u32,
}

impl DualTimer {
    /// # Safety
    ///
    /// `base` and `irq` must be the address and IRQ number of a dual timer that nothing else uses.
    #[inline(always)]
    pub const unsafe fn new(base: usize, irq: u32) -> Self {
        Self { base, irq }
    }

    #[inline(always)]
    fn register(&self, offset: usize) -> Register {
        // SAFETY: the offset is that of a register of the timer given to `new`.
        unsafe { Register::at(self.base + offset) }
    }
}

impl Timer for DualTimer {
    #[inline]
    fn start(&self, ticks: u32) {
        self.register(CLOCK + CONTROL).write(ENABLE_32_BITS);
        self.register(ALARM + CONTROL).write(ENABLE_32_BITS | INTERRUPT_ENABLE);
        self.set(ticks, &mut 0);
        arch::enable_irq(self.irq);
    }

    #[inline(always)]
    fn get_ticks(&self, _: &mut u32) -> Option<u32> {
        Some(!self.register(CLOCK + VALUE).read())
    }

    #[inline(always)]
    fn set(&self, ticks: u32, _: &mut u32) {
        self.register(ALARM + INTERRUPT_CLEAR).write(1);
        self.register(ALARM + LOAD).write(ticks);
    }
}
