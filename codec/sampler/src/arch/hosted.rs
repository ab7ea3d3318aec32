//! Lets the crate build, and its tests run, under an operating system. There are no interrupts
//! to cross and no linker symbols to read.

use profcodec::wire::Architecture;

use super::FrameRecord;
use crate::Registers;

pub(crate) const ARCHITECTURE: Architecture = Architecture(0);
pub(crate) const RECORD_BELOW_FP: usize = 0;
pub(crate) const FIRST_INTERRUPT_RETURN: usize = usize::MAX - 1;

pub(crate) fn stack_end(_sp: usize) -> usize {
    0
}

pub(crate) fn code() -> &'static [u8] {
    &[]
}

pub(crate) fn saved_registers_at(_address: usize, _record: FrameRecord) -> Option<usize> {
    None
}

pub(crate) unsafe fn interrupted(_: usize, _len: usize, _: FrameRecord) -> Option<Registers> {
    None
}

pub(crate) unsafe fn get_outer_levels(_: &Registers) -> impl Iterator<Item = Registers> + use<> {
    core::iter::empty()
}

/// Every address in the code counts as following a call.
pub(crate) unsafe fn ends_with_call(_address: u32) -> bool {
    true
}

pub(crate) fn get_active_interrupt() -> u16 {
    1
}

pub(crate) fn enable_machine_timer() {}
