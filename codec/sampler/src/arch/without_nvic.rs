//! What processors other than Cortex-M have in common: the hardware stacks no exception frames,
//! and there is no NVIC.

use profcodec::wire::WordKind;

use crate::Registers;

pub(crate) const HAS_THUMB_BIT: bool = false;
pub(crate) const HAS_EXCEPTION_FRAMES: bool = false;

/// Returns the end of the part of the stack at `sp` that belongs to one level. The next level out
/// may be on the same stack.
#[inline(always)]
pub(crate) fn bound_stack_end(
    sp: usize,
    end: usize,
    _is_innermost: bool,
    outer: Option<&Registers>,
) -> usize {
    outer.map(|outer| outer.sp).filter(|&outer_sp| sp <= outer_sp).map_or(end, |it| it.min(end))
}

/// Returns a cheap test that every return address in the code passes.
#[inline(always)]
pub(crate) fn create_candidate_filter(code_start: u32, code_len: u32) -> impl Fn(u32) -> bool {
    move |word| word.wrapping_sub(code_start) <= code_len
}

pub(crate) fn is_handler_candidate(_word: u32, _code_end: u32) -> bool {
    false
}

#[inline(always)]
pub(crate) fn parse_exception_return(_word: u32) -> Option<WordKind> {
    None
}

pub(crate) fn parse_status_word(_word: u32) -> Option<bool> {
    None
}

#[inline(always)]
pub(crate) fn find_blocking_interrupt(_sampling_interrupt: u16) -> u16 {
    0
}

#[inline(always)]
pub(crate) fn enable_irq(_irq: u32) {}
