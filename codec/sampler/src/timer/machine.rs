//! RISC-V's machine timer: the 64-bit registers `mtime` and `mtimecmp`.

use super::{Register, Timer};
use crate::arch;

/// RISC-V's machine timer. Use it with `sample_on!(MachineTimer, ..)`. Starting it sets `mie.MTIE`;
/// the application sets `mstatus.MIE`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MachineTimer {
    mtime: usize,
    mtimecmp: usize,
}

impl MachineTimer {
    /// # Safety
    ///
    /// `mtime` and `mtimecmp` must be the addresses of those registers for this hart.
    #[inline(always)]
    pub const unsafe fn new(mtime: usize, mtimecmp: usize) -> Self {
        Self { mtime, mtimecmp }
    }

    /// Returns `mtime`.
    #[inline(always)]
    pub fn read_time(&self) -> u64 {
        let [low, high] = self.halves(self.mtime);
        loop {
            let [before, count, after] = [high.read(), low.read(), high.read()];
            if before == after {
                return u64::from(before) << 32 | u64::from(count);
            }
        }
    }

    /// Returns `mtimecmp`.
    #[inline(always)]
    pub fn read_deadline(&self) -> u64 {
        let [low, high] = self.halves(self.mtimecmp);
        u64::from(high.read()) << 32 | u64::from(low.read())
    }

    /// Sets `mtimecmp`, without passing through an earlier value.
    #[inline(always)]
    pub fn write_deadline(&self, deadline: u64) {
        let [low, high] = self.halves(self.mtimecmp);
        low.write(u32::MAX);
        high.write((deadline >> 32) as u32);
        low.write(deadline as u32);
    }

    #[inline(always)]
    fn halves(&self, address: usize) -> [Register; 2] {
        // SAFETY: the address is one of those given to `new`.
        unsafe { [Register::at(address), Register::at(address + 4)] }
    }
}

impl Timer for MachineTimer {
    #[inline]
    fn start(&self, ticks: u32) {
        self.set(ticks, &mut 0);
        arch::enable_machine_timer();
    }

    #[inline(always)]
    fn get_ticks(&self, _: &mut u32) -> Option<u32> {
        Some(self.halves(self.mtime)[0].read())
    }

    #[inline(always)]
    fn set(&self, ticks: u32, _: &mut u32) {
        self.write_deadline(self.read_time() + u64::from(ticks));
    }
}
