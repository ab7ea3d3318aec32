//! Unwinds a stack scan: picks the live return addresses from among the stale ones by frame size.
//!
//! A position is a depth: the distance in words below the end of a stack.
//!
//! Some frames do not determine their caller. One may have a variable size and no known frame
//! pointer, or may not keep its return address on the stack, as a function that never returns and
//! a context switch do not. There every possibility is followed, the true one among them, and the
//! stack is accepted only if exactly one reaches a root.

use profcodec::wire::{Scan, StackWord, WordKind};

use super::super::code::FrameRule;
use super::calls::{CodeIndex, Frame};
use super::{Marker, StackEntry, Truncation};

/// No caller fits in this many words, so a frame this close to the end of a stack is its root.
const MAX_ROOT_DEPTH: i32 = 1;

/// The words of a Cortex-M exception frame below its xPSR, and those of its optional parts.
const EXCEPTION_FRAME_LEN: i32 = 7;
const FPU_FRAME_LEN: i32 = 18;
const ADDITIONAL_CONTEXT_LEN: i32 = 10;

/// Limits on the search in one sample: the frames that it visits, and its nested choices.
const MAX_STEPS: u32 = 20_000;
const MAX_NESTING: u32 = 24;

/// Appends the scan's stack to `entries`, innermost first. After an error they are the part of it
/// that is certain.
pub(in super::super) fn unwind_scan(
    index: &mut CodeIndex<'_>,
    code_start: u32,
    scan: &Scan<'_>,
    entries: &mut Vec<StackEntry>,
) -> Result<(), Truncation> {
    let mut unwinder = Unwinder { index, code_start, step_count: 0, nesting: 0 };
    let (link, words) = scan.words.split_last().unwrap_or((&StackWord(0), &[]));
    let stack = Stack::split_innermost(words);
    let depth = link.depth() as i32;
    let cursor = Cursor {
        frame: Frame::default(),
        stack,
        sp: depth - 1,
        fp: stack.find_frame_pointer(depth),
        link: link.kind(),
        is_interrupted: false,
    };
    let cursor = unwinder.enter_level(cursor, scan.pc_offset, entries)?;
    unwinder.unwind(cursor, entries)
}

/// The words of one stack by rising depth, and those of the stacks under it with their marker.
#[derive(Clone, Copy)]
struct Stack<'a> {
    words: &'a [StackWord],
    outer: Option<&'a [StackWord]>,
}

impl<'a> Stack<'a> {
    fn split_innermost(all: &'a [StackWord]) -> Self {
        match all.iter().rposition(|word| word.kind() == Some(WordKind::NextStack)) {
            Some(index) => Self { words: &all[index + 1..], outer: Some(&all[..=index]) },
            None => Self { words: all, outer: None },
        }
    }

    fn find_word(&self, depth: i32) -> Option<WordKind> {
        let index = self.words.binary_search_by_key(&depth, |word| word.depth() as i32).ok()?;
        self.words[index].kind()
    }

    /// Returns the depth that the frame pointer at `depth` points to.
    fn find_frame_pointer(&self, depth: i32) -> Option<i32> {
        match self.find_word(depth)? {
            WordKind::FramePointer { target } => Some(target as i32),
            _ => None,
        }
    }

    /// Returns why the words do not reach the end of the stack, if they do not.
    fn find_truncation(&self) -> Option<Truncation> {
        match self.words.first()?.kind()? {
            WordKind::Truncated => Some(Truncation::ScanLimit),
            WordKind::Unresolved => Some(Truncation::MissingPacket),
            WordKind::UnknownStackEnd => Some(Truncation::UnknownStackEnd),
            _ => None,
        }
    }

    fn has_word_above(&self, depth: i32) -> bool {
        self.words.first().is_some_and(|word| word.depth() as i32 <= depth)
    }
}

/// A frame, and what is known of the registers in it.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    frame: Frame,
    stack: Stack<'a>,
    sp: i32,
    fp: Option<i32>,
    link: Option<WordKind>,
    /// Whether it is under a handler.
    is_interrupted: bool,
}

/// One way to leave a frame. The cursor has the caller's `sp` and `fp`.
#[derive(Clone, Copy)]
enum Exit<'a> {
    /// To the address in this word, or to the code under an exception frame.
    Word(Cursor<'a>, WordKind),
    /// To this return address, whose frame is in the cursor.
    Call(Cursor<'a>, u32),
    Root,
}

struct Unwinder<'a, 'b> {
    index: &'a mut CodeIndex<'b>,
    code_start: u32,
    step_count: u32,
    /// How many unconfirmed choices lead to the current frame.
    nesting: u32,
}

impl Unwinder<'_, '_> {
    fn enter_level<'a>(
        &mut self,
        cursor: Cursor<'a>,
        pc_offset: u32,
        entries: &mut Vec<StackEntry>,
    ) -> Result<Cursor<'a>, Truncation> {
        let pc = self.code_start.wrapping_add(pc_offset);
        entries.push(StackEntry::At(pc));
        let frame = self.index.get_pc_info(pc).frame.ok_or(Truncation::UnknownCode)?;
        Ok(Cursor { frame, ..cursor })
    }

    fn unwind(
        &mut self,
        mut cursor: Cursor<'_>,
        entries: &mut Vec<StackEntry>,
    ) -> Result<(), Truncation> {
        loop {
            self.step_count += 1;
            if self.step_count > MAX_STEPS {
                return Err(Truncation::AmbiguousCaller);
            }
            let Cursor { frame, stack, sp, fp, link, .. } = cursor;
            if frame.is_trap_entry {
                cursor = self.enter_outer_stack(stack, 0, entries)?;
                continue;
            }
            let truncation = stack.find_truncation();
            let fail = |reason| Err(truncation.unwrap_or(reason));
            let cfa = frame.rule.and_then(|rule| {
                let add = |depth: Option<i32>, offset: Option<i32>| Some(depth? + (offset? >> 2));
                add(Some(sp), rule.sp_offset).or(add(fp, rule.fp_offset))
            });
            if self.index.program.start_up.start == frame.function {
                let is_confirmed = self.nesting == 0 || self.is_root(stack, cfa.unwrap_or(sp));
                return if is_confirmed { Ok(()) } else { fail(Truncation::AmbiguousCaller) };
            }
            let Some(rule) = frame.rule else { return fail(Truncation::UnknownFrame) };
            let Some(cfa) = cfa else {
                let exits = self.list_variable_frame_exits(cursor, &rule)?;
                return self.follow_only_exit(&exits, entries).or_else(fail);
            };

            let caller = leave_frame(cursor, &rule, cfa);
            let word = match rule.return_slot {
                _ if rule.has_link => link,
                Some(slot) => stack.find_word(cfa - (slot >> 2)),
                None if truncation.is_some() => return fail(Truncation::AmbiguousCaller),
                None if cfa <= MAX_ROOT_DEPTH
                    && self.is_task_root(cursor, cfa)
                    && !self.index.list_callers(frame.function).has_direct_call =>
                {
                    return Ok(());
                }
                None => {
                    let exits = self.list_possible_callers(cursor, caller);
                    return self.follow_only_exit(&exits, entries);
                }
            };
            let len = entries.len();
            match word.map_or(Err(Truncation::NoReturnAddress), |word| {
                self.follow_word(caller, word, entries)
            }) {
                Ok(next) => cursor = next,
                Err(reason) if entries.len() > len => return Err(reason),
                // A root's return address is whatever its RTOS chose.
                Err(_) if self.is_task_root(cursor, cfa) => return Ok(()),
                Err(reason) => return fail(reason),
            }
        }
    }

    /// Whether no frame can lie above `cfa`.
    fn is_root(&self, stack: Stack<'_>, cfa: i32) -> bool {
        stack.find_truncation().is_none()
            && cfa >= 0
            && (cfa <= MAX_ROOT_DEPTH || !stack.has_word_above(cfa))
    }

    /// Like [`Self::is_root`], for a function that is not the start-up code.
    fn is_task_root(&mut self, cursor: Cursor<'_>, cfa: i32) -> bool {
        // A handler's stack goes on in the code that it interrupted.
        (cursor.is_interrupted || cursor.stack.outer.is_none())
            && self.is_root(cursor.stack, cfa)
            && (cfa <= MAX_ROOT_DEPTH && self.nesting == 0
                || !self.index.list_callers(cursor.frame.function).has_direct_call)
    }

    /// Returns from `caller.frame`, which is still the callee's, to where `word` says.
    fn follow_word<'a>(
        &mut self,
        caller: Cursor<'a>,
        word: WordKind,
        entries: &mut Vec<StackEntry>,
    ) -> Result<Cursor<'a>, Truncation> {
        match word {
            WordKind::Code { offset } => {
                let address = self.code_start.wrapping_add(offset);
                let frame = self.index.find_caller(address, caller.frame.function);
                let frame = frame.ok_or(Truncation::NoReturnAddress)?;
                entries.push(StackEntry::ReturnTo(address));
                Ok(Cursor { frame, ..caller })
            }
            WordKind::ExceptionReturn {
                is_on_process_stack,
                has_fpu_frame,
                has_additional_context,
            } => {
                let fpu_len = if has_fpu_frame { FPU_FRAME_LEN } else { 0 };
                if is_on_process_stack {
                    return self.enter_outer_stack(caller.stack, fpu_len, entries);
                }
                let skipped = if has_additional_context { ADDITIONAL_CONTEXT_LEN } else { 0 };
                let depth = caller.sp - skipped - EXCEPTION_FRAME_LEN;
                let fp = caller.fp.filter(|_| !has_additional_context);
                self.enter_exception_frame(Cursor { fp, ..caller }, depth, fpu_len, entries)
            }
            _ => Err(Truncation::NoReturnAddress),
        }
    }

    /// Continues in the code whose registers the firmware sent at the bottom of the next stack.
    fn enter_outer_stack<'a>(
        &mut self,
        inner: Stack<'a>,
        fpu_len: i32,
        entries: &mut Vec<StackEntry>,
    ) -> Result<Cursor<'a>, Truncation> {
        let Some((marker, outer)) = inner.outer.and_then(<[_]>::split_last) else {
            return Err(inner.find_truncation().unwrap_or(Truncation::UnknownStackEnd));
        };
        let stack = Stack::split_innermost(outer);
        let depth = marker.depth() as i32;
        let fp = stack.find_frame_pointer(depth);
        let cursor =
            Cursor { frame: Frame::default(), stack, sp: 0, fp, link: None, is_interrupted: true };
        self.enter_exception_frame(cursor, depth - 3, fpu_len, entries)
    }

    fn enter_exception_frame<'a>(
        &mut self,
        cursor: Cursor<'a>,
        depth: i32,
        fpu_len: i32,
        entries: &mut Vec<StackEntry>,
    ) -> Result<Cursor<'a>, Truncation> {
        entries.push(StackEntry::Marker(Marker::Interrupt));
        let [status, pc, link] = [0, 1, 2].map(|index| cursor.stack.find_word(depth + index));
        let (Some(WordKind::ExceptionFrame { is_padded }), Some(WordKind::Code { offset })) =
            (status, pc)
        else {
            return Err(cursor.stack.find_truncation().unwrap_or(Truncation::UnknownCode));
        };
        let sp = depth - 1 - fpu_len - i32::from(is_padded);
        self.enter_level(Cursor { sp, link, is_interrupted: true, ..cursor }, offset, entries)
    }

    /// For a frame of unknown size, any word above its fixed part may be its return address.
    fn list_variable_frame_exits<'a>(
        &mut self,
        cursor: Cursor<'a>,
        rule: &FrameRule,
    ) -> Result<Vec<Exit<'a>>, Truncation> {
        let slot = rule.return_slot.ok_or(Truncation::UnknownFrame)? >> 2;
        let max_cfa = cursor.sp + (rule.max_sp_offset >> 2);
        let words = cursor.stack.words.iter().filter_map(|word| {
            let cfa = word.depth() as i32 + slot;
            Some(Exit::Word(
                leave_frame(cursor, rule, cfa),
                word.kind().filter(|_| cfa <= max_cfa)?,
            ))
        });
        let mut exits: Vec<_> = words.collect();
        let callers = self.index.list_callers(cursor.frame.function);
        if !callers.has_direct_call && !callers.is_handler && self.is_task_root(cursor, 0) {
            exits.push(Exit::Root);
        }
        Ok(exits)
    }

    /// For a frame without its return address, any call that can lead to it may have done so.
    fn list_possible_callers<'a>(
        &mut self,
        cursor: Cursor<'a>,
        caller: Cursor<'a>,
    ) -> Vec<Exit<'a>> {
        let callers = self.index.list_callers(cursor.frame.function);
        let is_millicode = callers.sites.iter().any(|site| site.call.is_millicode);
        let sites = callers.sites.iter().filter(|site| site.call.is_millicode == is_millicode);
        let link = cursor.link.filter(|_| is_millicode);
        let mut exits: Vec<_> = sites
            .map(|site| {
                Exit::Call(Cursor { frame: site.frame, link, ..caller }, site.return_address)
            })
            .collect();
        if callers.is_handler {
            // A handler that does not stack EXC_RETURN switches tasks, if there are any.
            let is_on_process_stack = cursor.stack.outer.is_some();
            for has_fpu_frame in [false, true] {
                let has_additional_context = false;
                let word = WordKind::ExceptionReturn {
                    is_on_process_stack,
                    has_fpu_frame,
                    has_additional_context,
                };
                exits.push(Exit::Word(caller, word));
            }
        } else if !callers.has_direct_call && self.is_task_root(cursor, caller.sp) {
            exits.push(Exit::Root);
        }
        exits
    }

    /// Appends the rest of the stack if the `exits` that reach a root agree on its functions.
    fn follow_only_exit(
        &mut self,
        exits: &[Exit<'_>],
        entries: &mut Vec<StackEntry>,
    ) -> Result<(), Truncation> {
        if self.nesting == MAX_NESTING {
            self.step_count = MAX_STEPS;
        }
        self.nesting += 1;
        let mut accepted: Option<Vec<StackEntry>> = None;
        let mut rest = Vec::new();
        for &exit in exits {
            rest.clear();
            let outcome = match exit {
                Exit::Root => Ok(()),
                Exit::Call(cursor, return_address) => {
                    rest.push(StackEntry::ReturnTo(return_address));
                    self.unwind(cursor, &mut rest)
                }
                Exit::Word(caller, word) => (self.follow_word(caller, word, &mut rest))
                    .and_then(|cursor| self.unwind(cursor, &mut rest)),
            };
            if outcome.is_ok()
                && !self.merge_stacks(accepted.get_or_insert_with(|| rest.clone()), &rest)
            {
                // An enclosing choice must not take this for a dead end, so the whole search stops.
                self.step_count = MAX_STEPS;
            }
            if self.step_count >= MAX_STEPS {
                accepted = None;
                break;
            }
        }
        self.nesting -= 1;
        entries.extend(accepted.ok_or(Truncation::AmbiguousCaller)?);
        Ok(())
    }

    /// Returns whether both have the same functions. Where they differ in the call within a
    /// function, `merged` gets the function's start, which claims no line of a call.
    fn merge_stacks(&self, merged: &mut [StackEntry], other: &[StackEntry]) -> bool {
        let find_function = |entry: &StackEntry| {
            Some(self.index.program.find_function(entry.code_address().ok()?)?.0)
        };
        merged.len() == other.len()
            && merged.iter_mut().zip(other).filter(|(entry, other)| *entry != *other).all(
                |(entry, other)| {
                    let function =
                        find_function(entry).filter(|&it| Some(it) == find_function(other));
                    function.inspect(|&function| *entry = StackEntry::At(function)).is_some()
                },
            )
    }
}

/// Returns `cursor` with the caller's registers, given the depth of its frame's CFA.
fn leave_frame<'a>(cursor: Cursor<'a>, rule: &FrameRule, cfa: i32) -> Cursor<'a> {
    let saved_fp = || cursor.stack.find_frame_pointer(cfa - (rule.fp_slot? >> 2));
    let fp = if rule.has_caller_fp { cursor.fp } else { saved_fp() };
    Cursor { sp: cfa, fp, link: None, ..cursor }
}
