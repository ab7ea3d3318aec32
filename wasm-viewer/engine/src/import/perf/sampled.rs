//! Remembers what sampled addresses stand for.
//!
//! They lie all over a program's code, and looking one up waits for memory. So they are kept by
//! their place in a file, which processes share. Where only functions are told apart, one entry
//! serves a stretch of code, and far fewer are needed.

use super::stacks::Spot;
use crate::Profile;
use crate::import::cache::Cache;
use crate::symbols::{Address, Place, Symbolizer};

/// A stretch is 2 to this power long.
const STRETCH_BITS: u8 = 6;

/// The place of the offsets `first..=last` into a stretch.
#[derive(Clone, Copy, Default)]
struct Entry {
    place: Place,
    first: u8,
    last: u8,
}

pub(super) struct Sampled {
    entries: Cache<Entry>,
    /// For each image: [`STRETCH_BITS`], or 0 while its addresses are kept one by one.
    bits: Vec<u8>,
}

impl Sampled {
    pub(super) fn new(samples: u64) -> Self {
        Self { entries: Cache::new(samples, 17), bits: Vec::new() }
    }

    pub(super) fn add_image(&mut self) {
        self.bits.push(0);
    }

    /// The owner and the address in the cache, and the offset into the stretch.
    #[inline(always)]
    fn key(&self, (image, offset): Spot) -> (u32, u64, u8) {
        let bits = self.bits[image.0 as usize];
        (2 * image.0 + u32::from(bits > 0), offset >> bits, offset as u8 & !(u8::MAX << bits))
    }

    /// Lets the waits for all of `spots` overlap.
    pub(super) fn prefetch(&self, spots: impl Iterator<Item = Spot>) {
        self.entries.prefetch(spots.map(|spot| self.key(spot)).map(|key| (key.0, key.1)));
    }

    #[inline(always)]
    pub(super) fn place(
        &mut self,
        spot: Spot,
        symbolizer: &mut Symbolizer<'_>,
        profile: &mut Profile,
    ) -> Place {
        let (owner, address, within) = self.key(spot);
        match self.entries.known(owner, address) {
            Some(entry) if (entry.first <= within) & (within <= entry.last) => entry.place,
            _ => self.look_up(spot, symbolizer, profile),
        }
    }

    #[inline(never)]
    fn look_up(
        &mut self,
        (image, offset): Spot,
        symbolizer: &mut Symbolizer<'_>,
        profile: &mut Profile,
    ) -> Place {
        let place = symbolizer.place(profile, image, offset, Address::Exact);
        let alike = symbolizer.alike(image, offset).filter(|alike| alike.contains(&offset));
        if alike.is_some() {
            self.bits[image.0 as usize] = STRETCH_BITS;
        }
        let (owner, address, within) = self.key((image, offset));
        let (before, after) = alike.map_or((0, 0), |it| (offset - it.start, it.end - 1 - offset));
        let [before, after] = [before, after].map(|len| len.try_into().unwrap_or(u8::MAX));
        let (first, last) = (within.saturating_sub(before), within.saturating_add(after));
        self.entries.insert(owner, address, Entry { place, first, last });
        place
    }
}
