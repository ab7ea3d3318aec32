//! Finds the words of a stack that can be return addresses, for code without frame pointers.
//!
//! A word qualifies if it points just after a call instruction in the firmware's code. No other
//! value is queued, so the application's data stays on the device. Some of these words are stale;
//! the host picks the live ones by each function's frame size.

use core::ops::Range;
use core::slice::{self, IterMut};

use profcodec::wire::{StackWord, WordKind};

use crate::{Firmware, Registers, arch};

/// Leaves depths for the registers that are sent as if they had been pushed.
const MAX_SCAN_WORDS: usize = StackWord::MAX_DEPTH as usize - 7;

/// The longest call instruction, which is read from before each candidate address.
const CALL_LEN: u32 = 4;

/// Cortex-M's exception frame ends with the link register, the program counter and xPSR.
pub(crate) const SAVED_REGISTER_COUNT: usize = 3;

/// Writes the words of the stack of `registers`, and of each stack under it, to `slots` from the
/// last slot down. Returns how many slots are left.
///
/// # Safety
///
/// `registers` must be those of code that stays interrupted during the call.
#[inline(always)]
pub(crate) unsafe fn scan<F: Firmware>(registers: &Registers, slots: &mut [u32]) -> usize {
    let code = F::code();
    let mut scanner = Scanner {
        slots: slots.iter_mut(),
        code: CodeRange {
            start: code.as_ptr() as u32,
            len: code.len().min(StackWord::MAX_CODE_LEN as usize - 2) as u32,
        },
    };
    // SAFETY: as for this function.
    let mut outer = unsafe { arch::get_outer_levels(registers) };
    let mut level = *registers;
    let mut is_innermost = true;
    loop {
        let next = outer.next();
        let end =
            arch::bound_stack_end(level.sp, F::stack_end(level.sp).0, is_innermost, next.as_ref());
        let size = end.checked_sub(level.sp).filter(|_| level.sp.is_multiple_of(4));
        let len = size.map_or(0, |size| (size / 4).min(F::max_scan_words()).min(MAX_SCAN_WORDS));
        // SAFETY: `Firmware::stack_end` vouches that the words are readable.
        let words = unsafe { slice::from_raw_parts(level.sp.max(4) as *const u32, len) };
        scanner.scan_level(&level, words, is_innermost);
        if size != Some(4 * len) {
            scanner.push(
                0,
                if size.is_some() { WordKind::Truncated } else { WordKind::UnknownStackEnd },
            );
        }
        let Some(next) = next else { break };
        level = next;
        is_innermost = false;
    }
    let free_len = scanner.slots.len();
    if let (0, [outermost, _, ..]) = (free_len, slots) {
        *outermost = StackWord::new(StackWord(*outermost).depth(), WordKind::Truncated).0;
    }
    free_len
}

struct Scanner<'a> {
    slots: IterMut<'a, u32>,
    code: CodeRange,
}

impl Scanner<'_> {
    #[inline(always)]
    fn scan_level(&mut self, level: &Registers, words: &[u32], is_innermost: bool) {
        let depth = words.len() as u32 + 1;
        // The index of the first word that cannot be part of an exception frame.
        let mut thread_index = 0;
        if is_innermost {
            if !self.push_link(level.link, depth) {
                self.push(depth, WordKind::NextStack);
            }
            self.push_frame_pointer(level.fp, words, depth);
            if arch::HAS_EXCEPTION_FRAMES && level.interrupt != 0 {
                thread_index = words.len();
            }
        } else if arch::HAS_EXCEPTION_FRAMES {
            self.push(depth, WordKind::NextStack);
            thread_index = SAVED_REGISTER_COUNT.min(words.len());
        } else {
            // The registers are sent in the layout of Cortex-M's exception frame.
            let depth = depth + SAVED_REGISTER_COUNT as u32;
            self.push(depth, WordKind::NextStack);
            self.push_frame_pointer(level.fp, words, depth);
            self.push_link(level.link, depth - 1);
            self.push_exception_frame(level.pc, depth - 2, false);
        }

        let (handler_words, thread_words) =
            words.split_at_checked(thread_index).unwrap_or_default();
        for (index, &word) in handler_words.iter().enumerate() {
            if !arch::is_handler_candidate(word, self.code.start.wrapping_add(self.code.len)) {
                continue;
            }
            let depth = (words.len() - index) as u32;
            match words.get(index + 1).and_then(|&next| arch::parse_status_word(next)) {
                Some(is_padded) if word & 1 == 0 => {
                    self.push_exception_frame(word, depth, is_padded);
                }
                _ => _ = self.push_link(word, depth),
            }
        }
        self.scan_thread_words(thread_words);
    }

    /// The hot loop. It is unrolled by hand, since firmware is built for size.
    #[inline(never)]
    fn scan_thread_words(&mut self, words: &[u32]) {
        const UNROLLED: usize = 8;
        // Local copies stay in registers.
        let code = self.code;
        let mut slots = core::mem::take(&mut self.slots);
        let is_candidate = arch::create_candidate_filter(code.start, code.len);
        let Range { start, end } = words.as_ptr_range();
        let last_chunk = (end as usize).saturating_sub(4 * UNROLLED);
        let mut cursor = start;
        while cursor < end {
            // SAFETY: each read is of `words`: the loops keep `cursor` before `end`, and a whole
            // chunk before it in the first branch.
            let word = unsafe {
                'found: loop {
                    macro_rules! check {
                        ($($index:literal)*) => {$(
                            let word = *cursor.add($index);
                            if is_candidate(word) {
                                cursor = cursor.add($index + 1);
                                break 'found word;
                            }
                        )*};
                    }
                    if cursor as usize >= last_chunk {
                        cursor = cursor.add(1);
                        break *cursor.sub(1);
                    }
                    check!(0 1 2 3 4 5 6 7);
                    cursor = cursor.add(UNROLLED);
                }
            };
            let Some(offset) = code.find_return_offset(word) else { continue };
            let above_len = (end as usize - cursor as usize) as u32 / 4;
            // A saved frame pointer usually lies just below the return address.
            if cursor.wrapping_sub(1) != start
                // SAFETY: the return address is not the first word.
                && let Some(kind) = find_frame_pointer(unsafe { *cursor.sub(2) }, cursor, above_len)
                && let Some(slot) = slots.next_back()
            {
                *slot = StackWord::new(above_len + 2, kind).0;
            }
            let Some(slot) = slots.next_back() else { break };
            *slot = StackWord::new(above_len + 1, WordKind::Code { offset }).0;
        }
        self.slots = slots;
    }

    /// Queues `word` if it is a return address or an EXC_RETURN value, and returns whether it is.
    #[inline(never)]
    fn push_link(&mut self, word: u32, depth: u32) -> bool {
        let kind = self.code.find_return_offset(word).map(|offset| WordKind::Code { offset });
        kind.or_else(|| arch::parse_exception_return(word))
            .map(|kind| self.push(depth, kind))
            .is_some()
    }

    /// `depth` is that of `pc`.
    #[inline(always)]
    fn push_exception_frame(&mut self, pc: u32, depth: u32, is_padded: bool) {
        let offset = pc.wrapping_sub(self.code.start);
        if offset < self.code.len {
            self.push(depth, WordKind::Code { offset });
            self.push(depth - 1, WordKind::ExceptionFrame { is_padded });
        }
    }

    #[inline(always)]
    fn push_frame_pointer(&mut self, fp: usize, words: &[u32], depth: u32) {
        if let Some(kind) = find_frame_pointer(fp as u32, words.as_ptr(), words.len() as u32) {
            self.push(depth, kind);
        }
    }

    #[inline(always)]
    fn push(&mut self, depth: u32, kind: WordKind) {
        if let Some(slot) = self.slots.next_back() {
            *slot = StackWord::new(depth, kind).0;
        }
    }
}

/// Returns `fp` if it points into the `len` words from `frames` to the end of the stack. Only a
/// frame of variable size needs it, and there it does not point at the first of them.
#[inline(always)]
fn find_frame_pointer(fp: u32, frames: *const u32, len: u32) -> Option<WordKind> {
    let index = fp.wrapping_sub(frames as u32).wrapping_sub(4).rotate_right(2);
    (len > index).then(|| WordKind::FramePointer { target: len - index - 1 })
}

/// The range of the firmware's code.
#[derive(Clone, Copy)]
struct CodeRange {
    start: u32,
    len: u32,
}

impl CodeRange {
    /// Returns the offset of `word` if it is the address after a call in this code.
    #[inline(always)]
    fn find_return_offset(self, word: u32) -> Option<u32> {
        let call = word.wrapping_sub(CALL_LEN + u32::from(arch::HAS_THUMB_BIT));
        let offset = call.wrapping_sub(self.start);
        // The rotation makes an odd offset too large.
        let is_in_range = (self.len / 2).saturating_sub(1) > offset.rotate_right(1);
        // SAFETY: the two halfwords are in the firmware's code, which is readable.
        (is_in_range && unsafe { arch::ends_with_call(call) }).then(|| offset + CALL_LEN)
    }
}
