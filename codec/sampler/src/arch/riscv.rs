//! 32-bit RISC-V in machine mode.
//!
//! `s0` points just past a frame record. The hardware stacks nothing on a trap, and `riscv-rt`
//! saves neither `s0` nor `mepc`, so [`sample_on!`](crate::sample_on) replaces its trap entry with
//! one that does, and that leaves a frame record for the walk to find.

use core::arch::asm;
use core::iter::successors;
use core::mem::offset_of;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use profcodec::wire::{Architecture, INTERRUPTED};

use super::FrameRecord;
use crate::Registers;

pub(crate) const ARCHITECTURE: Architecture = Architecture::RISCV32;
pub(crate) const RECORD_BELOW_FP: usize = size_of::<FrameRecord>();
pub(crate) const FIRST_INTERRUPT_RETURN: usize = INTERRUPTED as usize;

/// The machine timer's code in `mcause`, and its bit in `mie`.
pub const MACHINE_TIMER: u32 = 7;

/// The innermost running trap, or null.
pub static CURRENT_TRAP: AtomicPtr<Trap> = AtomicPtr::new(null_mut());

/// The state of the code that a trap interrupted. [`trap_entry!`](crate::trap_entry) saves it just
/// above a `riscv_rt::TrapFrame`.
#[repr(C)]
pub struct Trap {
    mepc: u32,
    mstatus: u32,
    mcause: u32,
    outer: *const Trap,
    ra: u32,
    sp: usize,
    record: FrameRecord,
}

impl Trap {
    /// Describes a trap that came through another entry.
    #[inline(always)]
    pub fn new(registers: Registers, mcause: u32) -> Self {
        let Registers { pc, link, sp, fp, .. } = registers;
        let record = FrameRecord { fp, return_address: INTERRUPTED as usize };
        let outer = CURRENT_TRAP.load(Relaxed);
        Self { mepc: pc, mstatus: 0, mcause, outer, ra: link, sp, record }
    }

    #[inline(always)]
    fn outer(&self) -> Option<&Self> {
        // SAFETY: an outer trap outlasts those that interrupt it.
        unsafe { self.outer.as_ref() }
    }

    #[inline(always)]
    fn registers(&self) -> Registers {
        const IS_INTERRUPT: u32 = 1 << 31;
        let outer = self.outer().filter(|outer| outer.mcause & IS_INTERRUPT != 0);
        let interrupt = outer.map_or(0, |outer| outer.mcause as u16 & 0xfff);
        Registers { pc: self.mepc, link: self.ra, sp: self.sp, fp: self.record.fp, interrupt }
    }
}

#[inline(always)]
pub(crate) fn stack_end(sp: usize) -> usize {
    let (bottom, top) = (linker_symbol!(__estack), linker_symbol!(__sstack));
    if (bottom..top).contains(&sp) {
        return top;
    }
    let (bottom, top) = (linker_symbol!(__sbss), linker_symbol!(__euninit));
    if (bottom..top).contains(&sp) { top } else { 0 }
}

/// Where the registers were saved on entry to the trap whose frame record is at `address`.
#[inline(always)]
pub(crate) fn saved_registers_at(address: usize, _record: FrameRecord) -> Option<usize> {
    address.checked_sub(offset_of!(Trap, record))
}

/// The code that was interrupted by that trap.
///
/// # Safety
///
/// `start` must be from [`saved_registers_at`], and `len` bytes must be readable there.
#[inline(always)]
pub(crate) unsafe fn interrupted(
    start: usize,
    len: usize,
    record: FrameRecord,
) -> Option<Registers> {
    if len < size_of::<Trap>() {
        return None;
    }
    // SAFETY: it is readable, and aligned as the record is.
    let trap = unsafe { &*(start as *const Trap) };
    Some(Registers { pc: trap.mepc, link: trap.ra, sp: start, fp: record.fp, interrupt: 0 })
}

/// Returns the registers of the code that the running trap interrupted.
///
/// # Safety
///
/// The caller must be running in a trap that came through [`trap_entry!`](crate::trap_entry).
#[inline(always)]
pub unsafe fn get_sampled_registers() -> Registers {
    // SAFETY: the entry code wrote the trap, and has not yet returned from it.
    unsafe { &*CURRENT_TRAP.load(Relaxed) }.registers()
}

/// Returns the code that each enclosing trap interrupted, innermost first.
///
/// # Safety
///
/// The caller must be running in the sampling interrupt.
#[inline(always)]
pub(crate) unsafe fn get_outer_levels(_: &Registers) -> impl Iterator<Item = Registers> + use<> {
    // SAFETY: it is null, or the trap that is running.
    let current = unsafe { CURRENT_TRAP.load(Relaxed).as_ref() };
    let traps = successors(current.and_then(Trap::outer), |trap| trap.outer());
    traps.map(Trap::registers)
}

/// Whether the four bytes at `address` end with a `jal` or `jalr` that links through `ra`.
///
/// # Safety
///
/// They must be readable, and `address` must be even.
#[inline(always)]
pub(crate) unsafe fn ends_with_call(address: u32) -> bool {
    // SAFETY: as for this function.
    let [first, second] = unsafe { &*(address as *const [u16; 2]) };
    first & 0xff7 == 0x0e7 || second & 0xe003 == 0x2001 || second & 0xf07f == 0x9002
}

/// The host needs only to know that the interrupt has run, so this spares a read of `mcause`.
#[inline(always)]
pub(crate) fn get_active_interrupt() -> u16 {
    MACHINE_TIMER as u16
}

#[inline(always)]
pub(crate) fn enable_machine_timer() {
    // SAFETY: this does not set `mstatus.MIE`, so it breaks no critical section.
    unsafe { asm!("csrs mie, {}", in(reg) 1 << MACHINE_TIMER, options(nostack)) };
}

/// The body of a naked trap handler that saves a [`Trap`] and calls the symbol `$function` with
/// the address of a `riscv_rt::TrapFrame`.
#[doc(hidden)]
#[macro_export]
macro_rules! trap_entry {
    ($function:path) => {
        ::core::arch::naked_asm!(
            ".balign 4",
            "addi sp, sp, -96",
            ".set .Lslot, 0",
            ".irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7",
            "sw \\register, .Lslot(sp)",
            ".set .Lslot, .Lslot + 4",
            ".endr",
            // The fields of `Trap` start at offset 64.
            "csrr t0, mepc",
            "csrr t1, mstatus",
            "csrr t2, mcause",
            "la t3, {current_trap}",
            "lw t4, 0(t3)",
            "sw t0, 64(sp)",
            "sw t1, 68(sp)",
            "sw t2, 72(sp)",
            "sw t4, 76(sp)",
            "sw ra, 80(sp)",
            "addi t0, sp, 64",
            "sw t0, 0(t3)",
            "li ra, {interrupted}",
            "sw s0, 88(sp)",
            "sw ra, 92(sp)",
            "addi s0, sp, 96",
            "sw s0, 84(sp)",
            "mv a0, sp",
            "call {function}",
            // An exception's handler may move `mepc` on purpose, so only an interrupt's is
            // restored. `mstatus` goes first, as that disables interrupts.
            "lw t2, 72(sp)",
            "bgez t2, 2f",
            "lw t0, 64(sp)",
            "lw t1, 68(sp)",
            "csrw mstatus, t1",
            "csrw mepc, t0",
            "2:",
            "lw t0, 76(sp)",
            "la t1, {current_trap}",
            "sw t0, 0(t1)",
            "lw s0, 88(sp)",
            ".set .Lslot, 0",
            ".irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7",
            "lw \\register, .Lslot(sp)",
            ".set .Lslot, .Lslot + 4",
            ".endr",
            "addi sp, sp, 96",
            "mret",
            current_trap = sym $crate::arch::CURRENT_TRAP,
            interrupted = const $crate::wire::INTERRUPTED as i32,
            function = sym $function,
        )
    };
}

/// Makes `$handler` the sampling interrupt of `$profiler`, as in
/// `sample_on!(MachineTimer, PROFILER)`.
///
/// `$handler` is the name of a `riscv-rt` core interrupt. Another interrupt is sampled only while
/// it has enabled interrupts again; in direct mode, the trap entry saves `mepc` and `mstatus` for
/// that.
#[macro_export]
macro_rules! sample_on {
    ($handler:ident, $profiler:expr) => {
        const _: () = {
            const _: bool = $crate::arch::is_vector(stringify!($handler), "MachineTimer");

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $handler() {
                let profiler = &$profiler;
                profiler.check_vector::<false>();
                // SAFETY: only the entries below call this, and interrupts stay disabled.
                unsafe { profiler.sample(&$crate::arch::get_sampled_registers()) }
            }

            unsafe extern "C" {
                fn _start_trap_rust();
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            #[unsafe(link_section = ".trap.start")]
            unsafe extern "C" fn _start_trap() {
                $crate::trap_entry!(_start_trap_rust)
            }

            // The entry in vectored mode, which is `riscv-rt`'s feature `v-trap`.
            #[unsafe(naked)]
            #[unsafe(export_name = concat!("_start_", stringify!($handler), "_trap"))]
            unsafe extern "C" fn enter_vectored_trap() {
                $crate::trap_entry!($handler)
            }
        };
    };
}
