//! Reads scans.

use heapless::Vec;
use zerocopy::FromZeros;

use super::super::layout::code_to_offset;
use super::dictionary::{
    CONTINUED, Dictionary, END, LAST_SLOT, LITERAL, LONG_LITERAL, PREDICTED, PREDICTED_AND_SLOT,
    RESET, SLOT_COUNT, SUSPEND,
};
use super::{MAX_STACK_WORDS, StackWord, TAG_COUNT, WordKind};

/// Stands for the words of a scan that refers to a packet that was not read.
const UNRESOLVED: &[StackWord] =
    &[StackWord::new(0, WordKind::Unresolved), StackWord::new(1, WordKind::NextStack)];

/// The decoder's counterpart of [`ScanHistory`](super::ScanHistory).
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(in super::super) struct ScanDecoder {
    /// Whether every record since a reset has been read.
    is_synchronized: bool,
    is_suspended: bool,
    dictionary: Dictionary,
    words: Vec<StackWord, { MAX_STACK_WORDS + 1 }>,
}

impl Default for ScanDecoder {
    fn default() -> Self {
        Self {
            is_synchronized: false,
            is_suspended: false,
            dictionary: Dictionary::new_zeroed(),
            words: Vec::new(),
        }
    }
}

impl ScanDecoder {
    /// Reports that records were lost.
    pub(in super::super) fn desynchronize(&mut self) {
        self.is_synchronized = false;
    }

    /// The words of the last complete scan.
    pub(in super::super) fn words(&self) -> &[StackWord] {
        if self.is_synchronized { &self.words } else { UNRESOLVED }
    }

    /// Reads the tokens after `head` from `bytes`, and returns whether they complete a scan.
    /// Returns `None` if they are malformed.
    pub(in super::super) fn read(&mut self, head: u32, bytes: &mut &[u8]) -> Option<bool> {
        let was_suspended = core::mem::take(&mut self.is_suspended);
        match head {
            CONTINUED => {
                // A lost packet that completes no sample leaves no gap in the time.
                let sent_len = usize::from(*bytes.split_off_first()?);
                self.is_synchronized &= was_suspended && sent_len == self.words.len();
            }
            RESET => {
                self.is_synchronized = true;
                self.dictionary.reset();
                self.words.clear();
            }
            _ => {
                let kept = (head >> 3 << 2 | head & 3) as usize;
                if head & 4 != 0 || self.is_synchronized && kept > self.words.len() {
                    return None;
                }
                self.words.truncate(kept);
            }
        }
        loop {
            match u32::from(*bytes.split_off_first()?) {
                token @ ..PREDICTED => {
                    if token & PREDICTED_AND_SLOT != 0 {
                        self.push_predicted()?;
                    }
                    self.push_slot(token % SLOT_COUNT)?;
                    if token >= LAST_SLOT {
                        return Some(true);
                    }
                }
                token @ PREDICTED..END => {
                    (PREDICTED..=token).try_for_each(|_| self.push_predicted())?
                }
                END => return (!self.words().is_empty()).then_some(true),
                SUSPEND => {
                    self.is_suspended = true;
                    return Some(false);
                }
                token => {
                    let argument =
                        if token == LONG_LITERAL { take_varint(bytes)? } else { token - LITERAL };
                    self.push_literal(argument, take_varint(bytes)?)?;
                }
            }
        }
    }

    fn previous(&self) -> StackWord {
        self.words.last().copied().unwrap_or_default()
    }

    fn push_predicted(&mut self) -> Option<()> {
        let slot = *self.dictionary.successor(self.previous());
        self.push_slot(slot.into())
    }

    fn push_literal(&mut self, argument: u32, code: u32) -> Option<()> {
        if !self.is_synchronized {
            return Some(());
        }
        let gap = Some(argument >> 1).filter(|&gap| gap <= StackWord::MAX_DEPTH)?;
        let entry = if argument & 1 != 0 {
            (code < TAG_COUNT).then(|| StackWord::from_tag(gap, code))?
        } else {
            let offset = code_to_offset(code, &mut self.previous().base());
            (offset < StackWord::MAX_CODE_LEN)
                .then(|| StackWord::new(gap, WordKind::Code { offset }))?
        };
        let slot = self.dictionary.insert(entry);
        self.push_slot(slot)
    }

    fn push_slot(&mut self, slot: u32) -> Option<()> {
        if !self.is_synchronized {
            return Some(());
        }
        let previous = self.previous();
        *self.dictionary.successor(previous) = slot as u8;
        let entry = self.dictionary.get(slot);
        let depth = (previous.depth() + entry.depth()) & StackWord::MAX_DEPTH;
        self.words.push(entry.with_depth(depth)).ok()
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<u32> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}
