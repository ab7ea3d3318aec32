//! Writes scans.

#![expect(clippy::indexing_slicing, reason = "each index is compared with the length first")]

use core::mem::{replace, take};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::super::layout::offset_to_code;
use super::super::ring::Ring;
use super::dictionary::{
    CONTINUED, Dictionary, END, LAST_SLOT, LITERAL, LONG_LITERAL, MAX_PREDICTED, PREDICTED,
    PREDICTED_AND_SLOT, RESET, SLOT, SUSPEND,
};
use super::{MAX_STACK_WORDS, Scan, StackWord};

/// How many outer words a scan can share with the one before.
const SHARED_WORDS: usize = 40;

/// The entries between resets, which bounds how many stacks one lost packet costs.
const RESET_INTERVAL: u16 = 1024;

/// The most bytes of one entry and of the tokens around it.
const MAX_STEP_LEN: usize = 10;

/// Waiting for this much keeps a busy link from splitting a scan into many short records.
const MIN_RECORD_CAPACITY: usize = 40;

/// What [`Encoder::push_scan`](crate::wire::Encoder::push_scan) remembers of earlier scans, in
/// about 500 bytes. It starts as all zeros, and belongs to one encoder.
#[derive(Clone, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct ScanHistory {
    entries_until_reset: u16,
    previous_len: u8,
    /// How many words of a suspended scan are sent; 0 between scans.
    resume_index: u8,
    /// How many predicted entries are not yet written.
    predicted_count: u32,
    dictionary: Dictionary,
    previous: [StackWord; SHARED_WORDS],
}

impl Default for ScanHistory {
    fn default() -> Self {
        zerocopy::FromZeros::new_zeroed()
    }
}

impl ScanHistory {
    /// Makes the next scan independent of all earlier ones.
    #[inline]
    pub fn reset(&mut self) {
        self.entries_until_reset = 0;
    }

    /// Writes a record with as much of `scan` as fits. Returns whether the scan is complete, or
    /// `None` if nothing fits.
    #[inline(never)]
    pub(in super::super) fn write(
        &mut self,
        ring: &mut Ring,
        scan: &Scan<'_>,
        previous_pc: &mut u32,
    ) -> Option<bool> {
        if !ring.has_capacity(MIN_RECORD_CAPACITY) {
            return None;
        }
        let words = scan.words.get(..MAX_STACK_WORDS + 1).unwrap_or(scan.words);
        let mut index = usize::from(self.resume_index);
        if index != 0 {
            ring.put(CONTINUED);
            ring.put_byte(index as u32);
        } else if self.entries_until_reset == 0 {
            self.entries_until_reset = RESET_INTERVAL;
            self.dictionary.reset();
            ring.put(RESET);
        } else {
            // The last word is always sent, since it ends the record.
            let limit = usize::from(self.previous_len).min(SHARED_WORDS);
            while index < limit && index + 1 < words.len() && self.previous[index] == words[index] {
                index += 1;
            }
            ring.put((index + (index & !3)) as u32);
        }

        let mut previous = words.get(index.wrapping_sub(1)).copied().unwrap_or_default();
        while let Some(&word) = words.get(index) {
            if !ring.has_capacity(MAX_STEP_LEN) {
                self.put_predicted(ring);
                ring.put_byte(SUSPEND);
                self.resume_index = index as u8;
                return Some(false);
            }
            if let Some(slot) = self.previous.get_mut(index) {
                *slot = word;
            }
            index += 1;
            self.put_word(ring, [previous, word], index == words.len());
            previous = word;
        }
        self.previous_len = index as u8;
        self.resume_index = 0;
        ring.put(offset_to_code(scan.pc_offset & !1, previous_pc));
        Some(true)
    }

    #[inline(always)]
    fn put_word(&mut self, ring: &mut Ring, [previous, word]: [StackWord; 2], is_last: bool) {
        self.entries_until_reset = self.entries_until_reset.saturating_sub(1);
        let entry = word.with_depth(word.0.wrapping_sub(previous.0) & StackWord::MAX_DEPTH);
        let found = self.dictionary.find(entry);
        let slot = found.unwrap_or_else(|| self.dictionary.insert(entry));
        let predicted = replace(self.dictionary.successor(previous), slot as u8);
        if found.is_none() {
            self.put_predicted(ring);
            put_literal(ring, entry, previous);
            if is_last {
                ring.put_byte(END);
            }
            return;
        }
        let mut token = LAST_SLOT;
        if !is_last {
            if slot == predicted.into() && self.predicted_count < MAX_PREDICTED {
                self.predicted_count += 1;
                return;
            }
            token = SLOT;
            if self.predicted_count == 1 {
                self.predicted_count = 0;
                token = PREDICTED_AND_SLOT;
            }
        }
        self.put_predicted(ring);
        ring.put_byte(token + slot);
    }

    #[inline(never)]
    fn put_predicted(&mut self, ring: &mut Ring) {
        if let count @ 1.. = take(&mut self.predicted_count) {
            ring.put_byte(PREDICTED + count - 1);
        }
    }
}

#[inline(always)]
fn put_literal(ring: &mut Ring, entry: StackWord, previous: StackWord) {
    let argument = entry.depth() << 1 | u32::from(entry.is_tagged());
    ring.put_byte((LITERAL + argument).min(LONG_LITERAL));
    if LITERAL + argument >= LONG_LITERAL {
        ring.put(argument);
    }
    ring.put(match entry.is_tagged() {
        true => entry.tag(),
        false => offset_to_code(entry.offset(), &mut previous.base()),
    });
}
