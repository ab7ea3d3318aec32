//! Follows the chain of frame records up a stack, and on through the code that was interrupted.
//!
//! The walk only promises to read safely and to end. It cannot know whether the chain is whole:
//! the host checks every link against the ELF file.

use core::hint::cold_path;
use core::slice::IterMut;

use profcodec::wire::INTERRUPTED;

use crate::{Firmware, arch};

/// The registers of interrupted code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Registers {
    /// The program counter.
    pub pc: u32,
    /// `lr` on Cortex-M, `ra` on RISC-V.
    pub link: u32,
    /// The stack pointer. Without [`Firmware::SCANS_STACK`], an address just below it will do.
    pub sp: usize,
    /// `r7` on Cortex-M, `s0` on RISC-V.
    pub fp: usize,
    /// The number of the interrupt that this code was itself handling, or 0 in a task.
    pub interrupt: u16,
}

/// What a function with a frame pointer saves on entry.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FrameRecord {
    pub(crate) fp: usize,
    pub(crate) return_address: usize,
}

/// Writes return addresses to `slots`, from the last slot down, and returns how many are left.
///
/// # Safety
///
/// `sp` must point into a stack that holds still during the call.
#[inline(always)]
pub(crate) unsafe fn walk<F: Firmware>(sp: usize, fp: usize, slots: &mut [u32]) -> usize {
    let mut slots = slots.iter_mut();
    // SAFETY: as for this function.
    unsafe { walk_levels::<F>(sp, fp, &mut slots) };
    slots.len()
}

/// Walks the running code's chain, then that of the code that it interrupted, and so on, until
/// a step fails.
#[inline(always)]
unsafe fn walk_levels<F: Firmware>(
    mut sp: usize,
    fp: usize,
    slots: &mut IterMut<'_, u32>,
) -> Option<!> {
    // The outermost record of the level before. At first there is none, which 0 stands for.
    let mut record = FrameRecord { fp, return_address: 0 };
    loop {
        let end = F::stack_end(sp).0;
        if record.return_address != 0 {
            cold_path();
            // SAFETY: the stack is readable up to `end`.
            let outer = unsafe { arch::interrupted(sp, end.checked_sub(sp)?, record) }?;
            *slots.next_back()? = outer.pc;
            *slots.next_back()? = outer.link;
            record.fp = outer.fp;
        }
        // SAFETY: as above. The code under an interrupted handler holds still too.
        let address = unsafe { walk_to_handler(sp, end, &mut record, slots) }?;
        cold_path();
        // A return address of all ones is how Cortex-M and some RTOSes start a task.
        let is_root = record.return_address == usize::MAX;
        *slots.next_back()? = if is_root { 0 } else { INTERRUPTED };
        sp = arch::saved_registers_at(address, record).filter(|_| !is_root)?;
    }
}

/// Walks the chain that goes on from `record`. If that ends in an interrupt handler's outermost
/// record, leaves it in `record` and returns its address.
#[inline(always)]
unsafe fn walk_to_handler(
    sp: usize,
    end: usize,
    record: &mut FrameRecord,
    slots: &mut IterMut<'_, u32>,
) -> Option<usize> {
    const ALIGN_BITS: u32 = align_of::<FrameRecord>().trailing_zeros();
    let end = end >> ALIGN_BITS << ALIGN_BITS;
    if end < sp.wrapping_add(size_of::<FrameRecord>()) || slots.len() == 0 {
        return None;
    }
    let last = end.wrapping_sub(size_of::<FrameRecord>());
    // Each record must be aligned, and nearer to the end than the one before. One comparison checks
    // it all: a distance past the end is huge, and so is an odd one once it is rotated.
    let mut limit = (last.wrapping_sub(sp) >> ALIGN_BITS) + 1;
    loop {
        let address = record.fp.wrapping_sub(arch::RECORD_BELOW_FP);
        let distance = last.wrapping_sub(address);
        // With the operands in this order, the rotation is part of Thumb's comparison.
        if limit <= distance.rotate_right(ALIGN_BITS) {
            return None;
        }
        limit = distance >> ALIGN_BITS;
        // SAFETY: the record is aligned and between `sp` and `end`, which is readable.
        *record = unsafe { (address as *const FrameRecord).read() };
        if record.return_address >= arch::FIRST_INTERRUPT_RETURN {
            // This is `address`, which would otherwise cost each step a register.
            return Some(last - (limit << ALIGN_BITS));
        }
        *slots.next_back()? = record.return_address as u32;
        // Checking here, and not only on the next turn, makes the loop an instruction shorter.
        if slots.len() == 0 {
            return None;
        }
    }
}
