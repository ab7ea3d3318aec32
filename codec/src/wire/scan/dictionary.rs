//! The state that the encoder and the decoder of scans both keep, across packets.
//!
//! An entry is a [`StackWord`] that has its distance from the word before in place of its depth.
//! Most entries of a scan were in a recent one, and most follow the same word as they did there.

#![expect(clippy::indexing_slicing, reason = "every index is reduced to the number of slots")]

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::StackWord;

pub(super) const SLOT_COUNT: u32 = 64;

// A scan's head is `(kept / 4) << 3 | kept % 4`, or one of these.
pub(super) const CONTINUED: u32 = 4;
pub(super) const RESET: u32 = 5;

// The tokens. The first three add the number of a slot.
pub(super) const SLOT: u32 = 0x00;
pub(super) const PREDICTED_AND_SLOT: u32 = 0x40;
pub(super) const LAST_SLOT: u32 = 0x80;
/// Adds the number of predicted entries, less 1.
pub(super) const PREDICTED: u32 = 0xc0;
pub(super) const MAX_PREDICTED: u32 = 8;
pub(super) const END: u32 = 0xc8;
pub(super) const SUSPEND: u32 = 0xc9;
/// Adds `gap << 1 | is_tagged`, unless that is too large and follows [`LONG_LITERAL`].
pub(super) const LITERAL: u32 = 0xca;
pub(super) const LONG_LITERAL: u32 = 0xff;

/// A two-way set-associative cache of entries, and a prediction of the slot after each word.
#[derive(Clone, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub(super) struct Dictionary {
    /// Its low bit picks the way that the next insertion replaces.
    insertion_count: u32,
    successors: [u8; SLOT_COUNT as usize],
    entries: [StackWord; SLOT_COUNT as usize],
}

#[inline(always)]
fn hash(value: u32) -> u32 {
    value.wrapping_mul(0x9e37_79b1) >> (32 - SLOT_COUNT.ilog2())
}

impl Dictionary {
    /// Fills each slot with its own number. Zeros would link `memset`.
    #[inline(always)]
    pub(super) fn reset(&mut self) {
        self.insertion_count = 0;
        for slot in 0..SLOT_COUNT as usize {
            self.successors[slot] = slot as u8;
            self.entries[slot] = StackWord(slot as u32);
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, slot: u32) -> StackWord {
        self.entries[(slot % SLOT_COUNT) as usize]
    }

    #[inline(always)]
    pub(super) fn find(&self, entry: StackWord) -> Option<u32> {
        let slot = hash(entry.0);
        let slot = slot ^ u32::from(self.get(slot) != entry);
        (self.get(slot) == entry).then_some(slot)
    }

    /// Returns the slot that it replaces.
    #[inline(always)]
    pub(super) fn insert(&mut self, entry: StackWord) -> u32 {
        self.insertion_count = self.insertion_count.wrapping_add(1);
        let slot = hash(entry.0) ^ self.insertion_count & 1;
        self.entries[slot as usize] = entry;
        slot
    }

    /// The slot that last followed a word with the value of `previous`.
    #[inline(always)]
    pub(super) fn successor(&mut self, previous: StackWord) -> &mut u8 {
        &mut self.successors[hash(previous.offset()) as usize]
    }
}
