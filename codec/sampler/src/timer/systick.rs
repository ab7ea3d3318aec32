//! Cortex-M's SysTick as both the interrupt source and the clock.
//!
//! Once an interval has been loaded, the reload value is set to the maximum. So after the interrupt
//! is raised, the counter shows how long ago that was, for up to 2²⁴ ticks.

use super::{Register, Timer};

pub(super) const EXCEPTION_NUMBER: u16 = 15;

// SAFETY: the architecture fixes these addresses.
const CONTROL: Register = unsafe { Register::at(0xe000_e010) };
// SAFETY: as above.
const RELOAD: Register = unsafe { Register::at(0xe000_e014) };
// SAFETY: as above.
const CURRENT: Register = unsafe { Register::at(0xe000_e018) };

const COUNT_CORE_CLOCK_AND_INTERRUPT: u32 = 0b111;
const RANGE: u32 = 1 << 24;

/// An interval must outlast the instructions that restore the maximum reload value.
const MIN_TICKS: u32 = 64;

/// Cortex-M's SysTick, counting the core's clock. Use it with `sample_on!(SysTick, ..)`, where
/// SysTick is not the system's tick. It measures a masked section of up to 2²⁴ cycles.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SysTick;

impl Timer for SysTick {
    const IS_SYSTICK: bool = true;

    #[inline(always)]
    fn start(&self, ticks: u32) {
        RELOAD.write(ticks.wrapping_sub(1));
        restart();
        CONTROL.write(COUNT_CORE_CLOCK_AND_INTERRUPT);
    }

    /// `state` is the time at which the counter will next reach 0.
    #[inline(always)]
    fn get_ticks(&self, state: &mut u32) -> Option<u32> {
        Some(state.wrapping_sub(CURRENT.read()))
    }

    #[inline(always)]
    fn set(&self, ticks: u32, state: &mut u32) {
        let ticks = ticks.max(MIN_TICKS);
        RELOAD.write(ticks);
        let remaining = CURRENT.read();
        restart();
        *state = state.wrapping_sub(remaining).wrapping_add(ticks).wrapping_add(RANGE + 1);
        while CURRENT.read() == 0 {}
        RELOAD.write(RANGE - 1);
    }

    #[inline(always)]
    fn max_ticks(&self) -> u32 {
        RANGE - 1
    }
}

/// Makes the counter take its reload value on the next tick.
#[inline(always)]
pub(super) fn restart() {
    CURRENT.write(0);
}
