//! Cortex-M, from v6-M to v8-M.
//!
//! `r7` points at a frame record. A handler's return address is an EXC_RETURN value, which says
//! where the hardware stacked the interrupted registers: on the process stack, or just above the
//! record.

use core::arch::asm;

use profcodec::wire::{Architecture, WordKind};

use super::FrameRecord;
use super::exc_return::Stacking;
pub(crate) use super::nvic::{enable_irq, find_blocking_interrupt};
use crate::Registers;
use crate::scan::SAVED_REGISTER_COUNT;

pub(crate) const ARCHITECTURE: Architecture = Architecture::CORTEX_M;
pub(crate) const RECORD_BELOW_FP: usize = 0;
pub(crate) const FIRST_INTERRUPT_RETURN: usize = 0xffff_ff00;
pub(crate) const HAS_THUMB_BIT: bool = true;
pub(crate) const HAS_EXCEPTION_FRAMES: bool = true;

const FPU_FRAME_LEN: usize = 72;
const EXCEPTION_NUMBER_MASK: u32 = 0x1ff;

/// An unused process stack pointer holds an unknown value, which `Firmware::stack_end` may accept.
/// So it is followed only if it is this close to the end of a stack.
const MAX_PROCESS_STACK_LEN: usize = 64 << 10;

/// What v8-M may stack below the exception frame, before it clears these registers.
#[repr(C)]
struct AdditionalContext {
    signature_and_reserved: [u32; 2],
    r4_to_r6: [u32; 3],
    r7: usize,
    r8_to_r11: [u32; 4],
}

/// What the hardware stacks. Any FPU registers and padding lie above it, where the walk skips them.
#[repr(C)]
struct ExceptionFrame {
    r0_to_r3_and_r12: [u32; 5],
    lr: u32,
    pc: u32,
    xpsr: u32,
}

#[inline(always)]
pub(crate) fn stack_end(sp: usize) -> usize {
    let ram = linker_symbol!(_ram_start)..linker_symbol!(_ram_end);
    if ram.contains(&sp) { ram.end } else { moved_stack_end(sp) }
}

/// The main stack may have been moved to another memory.
#[cold]
#[inline(never)]
fn moved_stack_end(sp: usize) -> usize {
    let main_stack = linker_symbol!(_stack_end)..linker_symbol!(_stack_start);
    if main_stack.contains(&sp) { main_stack.end } else { 0 }
}

/// Where the registers were saved on entry to the handler whose outermost record is at `address`.
#[inline(always)]
pub(crate) fn saved_registers_at(address: usize, record: FrameRecord) -> Option<usize> {
    let mut start = address + size_of::<FrameRecord>();
    if Stacking::of(record.return_address, cfg!(armv8m))?.is_on_process_stack {
        start = get_process_stack_pointer();
    }
    Some(start)
}

/// The code that was interrupted by that handler.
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
    let has_more = Stacking::of(record.return_address, cfg!(armv8m))?.has_additional_context;
    let offset = if has_more { size_of::<AdditionalContext>() } else { 0 };
    if len < offset + size_of::<ExceptionFrame>() {
        return None;
    }
    // SAFETY: both are readable, and stack pointers and frame records are aligned.
    let (frame, fp) = unsafe {
        let fp = if has_more { (*(start as *const AdditionalContext)).r7 } else { record.fp };
        (&*((start + offset) as *const ExceptionFrame), fp)
    };
    let interrupt = (frame.xpsr & EXCEPTION_NUMBER_MASK) as u16;
    Some(Registers { pc: frame.pc, link: frame.lr, sp: start, fp, interrupt })
}

/// Returns the registers of the code that the sampling interrupt interrupted. Unless `is_exact`,
/// `sp` is the address of its exception frame.
///
/// # Safety
///
/// `record` must be what [`interrupt_entry!`](crate::interrupt_entry) passed to the running handler.
#[inline(always)]
pub unsafe fn get_sampled_registers(record: *const FrameRecord, is_exact: bool) -> Registers {
    // SAFETY: the entry code and the hardware have just written the record and the frame.
    let get = || unsafe {
        let mut registers =
            interrupted(saved_registers_at(record as usize, *record)?, usize::MAX, *record)?;
        if is_exact {
            let stacking = Stacking::of((*record).return_address, cfg!(armv8m))?;
            let frame = registers.sp
                + usize::from(stacking.has_additional_context) * size_of::<AdditionalContext>();
            let is_padded = is_frame_padded((*(frame as *const ExceptionFrame)).xpsr);
            registers.sp = frame
                + size_of::<ExceptionFrame>()
                + usize::from(stacking.has_fpu_frame) * FPU_FRAME_LEN
                + usize::from(is_padded) * 4;
        }
        Some(registers)
    };
    get().unwrap_or_default()
}

/// Returns the task under a sampled handler, if that has a stack of its own. Only its `sp` is set,
/// to the address of the link register in its exception frame.
///
/// # Safety
///
/// The caller must be running in the sampling interrupt.
#[inline(always)]
pub(crate) unsafe fn get_outer_levels(
    registers: &Registers,
) -> impl Iterator<Item = Registers> + use<> {
    let psp = get_process_stack_pointer();
    let sp = psp.wrapping_add(size_of::<ExceptionFrame>() - 4 * SAVED_REGISTER_COUNT);
    (registers.interrupt != 0 && psp != 0).then_some(Registers { sp, ..*registers }).into_iter()
}

/// Returns the end of the part of the stack at `sp` that belongs to one level, or 0.
#[inline(always)]
pub(crate) fn bound_stack_end(
    sp: usize,
    end: usize,
    is_innermost: bool,
    _outer: Option<&Registers>,
) -> usize {
    if is_innermost || end.wrapping_sub(sp) < MAX_PROCESS_STACK_LEN { end } else { 0 }
}

/// Returns a cheap test that every return address in the code passes: a word is odd and not above
/// the code. The rotation makes the two conditions one signed comparison.
#[inline(always)]
pub(crate) fn create_candidate_filter(code_start: u32, code_len: u32) -> impl Fn(u32) -> bool {
    let limit = (code_start.wrapping_add(code_len) | 1).rotate_right(1) as i32;
    // With the operands in this order, the rotation is part of Thumb's comparison.
    move |word| limit >= word.rotate_right(1) as i32
}

/// Passes every code address, and the EXC_RETURN values.
#[inline(always)]
pub(crate) fn is_handler_candidate(word: u32, code_end: u32) -> bool {
    word.wrapping_add(0x100) <= code_end.wrapping_add(0x101)
}

/// Whether the four bytes at `address` end with a BL or a BLX.
///
/// # Safety
///
/// They must be readable, and `address` must be even.
#[inline(always)]
pub(crate) unsafe fn ends_with_call(address: u32) -> bool {
    // SAFETY: as for this function.
    let [first, second] = unsafe { &*(address as *const [u16; 2]) };
    second >> 7 == 0x8f || second & 0xd000 == 0xd000 && first >> 11 == 0x1e
}

#[inline(always)]
pub(crate) fn parse_exception_return(word: u32) -> Option<WordKind> {
    let variable_bits = if cfg!(armv8m) { 0x7d } else { 0x1c };
    let stacking = Stacking::of(word as usize, cfg!(armv8m))?;
    let Stacking { is_on_process_stack, has_fpu_frame, has_additional_context } = stacking;
    (word | variable_bits == 0xffff_fffd).then_some(WordKind::ExceptionReturn {
        is_on_process_stack,
        has_fpu_frame,
        has_additional_context,
    })
}

/// If `word` can be a stacked xPSR, returns whether its frame is padded.
#[inline(always)]
pub(crate) fn parse_status_word(word: u32) -> Option<bool> {
    // The Thumb bit, and the reserved bits below it. v8-M uses bit 20.
    (word >> 21 & 0xf == 0x8).then_some(is_frame_padded(word))
}

#[inline(always)]
fn is_frame_padded(xpsr: u32) -> bool {
    xpsr & 1 << 9 != 0
}

#[inline(always)]
fn get_process_stack_pointer() -> usize {
    let psp;
    // SAFETY: reading this register has no effect.
    unsafe { asm!("mrs {}, psp", out(reg) psp, options(nomem, nostack, preserves_flags)) };
    psp
}

/// Returns the number of the running exception, or 0 in thread mode.
#[inline(always)]
pub(crate) fn get_active_interrupt() -> u16 {
    let ipsr: u32;
    // SAFETY: reading this register has no effect.
    unsafe { asm!("mrs {}, ipsr", out(reg) ipsr, options(pure, nomem, nostack, preserves_flags)) };
    ipsr as u16
}

pub(crate) fn enable_machine_timer() {}

/// The body of a naked interrupt handler that calls `$handler(*const FrameRecord)`. It has to be
/// assembly because the hardware does not stack `r7`.
#[doc(hidden)]
#[macro_export]
macro_rules! interrupt_entry {
    ($handler:path) => {
        ::core::arch::naked_asm!(
            "push {{r7, lr}}",
            "mov r0, sp",
            "bl {}",
            "pop {{r7, pc}}",
            sym $handler,
        )
    };
}

/// Makes `$vector` the sampling interrupt of `$profiler`, as in `sample_on!(SysTick, PROFILER)`.
///
/// `$vector` is the name of the timer's entry in the vector table. The interrupt samples only
/// handlers of a lower priority.
#[macro_export]
macro_rules! sample_on {
    ($vector:ident, $profiler:expr) => {
        const _: () = {
            const IS_SYSTICK: bool = $crate::arch::is_vector(stringify!($vector), "SysTick");

            // The fixed name makes a second use of the macro an error.
            #[unsafe(no_mangle)]
            unsafe extern "C" fn profcodec_sample(record: *const $crate::arch::FrameRecord) {
                let profiler = &$profiler;
                profiler.check_vector::<IS_SYSTICK>();
                // SAFETY: only the entry below calls this.
                unsafe {
                    profiler.sample(&$crate::arch::get_sampled_registers(
                        record,
                        profiler.scans_stack(),
                    ))
                }
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $vector() {
                $crate::interrupt_entry!(profcodec_sample)
            }
        };
    };
}
