//! Turns the addresses of stacks into frames.
//!
//! That comes before stacks are interned. Raw call chains are nearly all distinct, while chains
//! of functions repeat, so this keeps the tables small.

use super::sampled::Sampled;
use super::stacks::{Caller, Spot};
use super::store::Batch;
use crate::profile::{FrameId, LinesId};
use crate::symbols::{Address, Finder, ImageId, Origin, Place, Symbolizer, TRUNCATED};
use crate::{Inputs, LineDetail, Options, Profile};

/// What a [`Naming`] is made from, on whichever thread it runs.
pub(super) struct Setting {
    pub(super) origin: Origin,
    /// Roughly how many the file has.
    pub(super) samples: u64,
    pub(super) slot_count: usize,
    pub(super) unknown: ImageId,
}

/// Stacks that are not yet interned, end to end.
#[derive(Default)]
pub(super) struct Named {
    pub(super) frames: Vec<FrameId>,
    /// Where the frames of each end, and its lines.
    pub(super) ends: Vec<(u32, LinesId)>,
}

pub(super) struct Naming<'a> {
    pub(super) profile: Profile,
    symbolizer: Symbolizer<'a>,
    unknown: (ImageId, Option<Place>),
    sampled: Sampled,
    /// By the slot of a [`Caller`]. Lines are kept apart, and only if those of calls are wanted.
    frames: Vec<FrameId>,
    lines: Option<Vec<LinesId>>,
    /// The stack being named, if they are.
    places: Vec<Place>,
}

impl<'a> Naming<'a> {
    pub(super) fn new(setting: Setting, inputs: &'a Inputs, options: &'a Options) -> Self {
        let Setting { origin, samples, slot_count, unknown } = setting;
        let has_call_sites = options.lines == LineDetail::CallSites;
        Self {
            profile: Profile::default(),
            symbolizer: Symbolizer::new(Finder::new(inputs, options, origin)),
            unknown: (unknown, None),
            sampled: Sampled::new(samples),
            frames: vec![FrameId::default(); slot_count],
            lines: has_call_sites.then(|| vec![LinesId::default(); slot_count]),
            places: Vec::new(),
        }
    }

    #[inline(never)]
    pub(super) fn name(&mut self, Batch { new_images, stacks, named, .. }: &mut Batch) {
        for image in new_images.drain(..) {
            self.symbolizer.declare(image);
            self.sampled.add_image();
        }
        let Named { frames, ends } = named;
        frames.clear();
        ends.clear();
        self.sampled.prefetch(stacks.leaves.iter().map(|&(spot, _)| spot));
        let (mut new_spots, mut start) = (stacks.new_spots.iter(), 0);
        for &(spot, end) in &stacks.leaves {
            let leaf = self.sampled.place(spot, &mut self.symbolizer, &mut self.profile);
            let first = frames.len();
            self.push(frames, leaf);
            for &Caller(caller) in &stacks.callers[start..end as usize] {
                if caller & Caller::FLAGS == 0 {
                    self.push(frames, self.place_in(caller as usize));
                } else {
                    self.push_flagged(frames, first, caller, &mut new_spots);
                }
            }
            let mut lines = leaf.lines;
            if self.lines.is_some() {
                lines = Place::call_sites(&mut self.profile, &self.places);
                self.places.clear();
            }
            ends.push((frames.len() as u32, lines));
            start = end as usize;
        }
    }

    #[inline(always)]
    fn place_in(&self, slot: usize) -> Place {
        let lines = self.lines.as_ref().map(|lines| lines[slot]).unwrap_or_default();
        Place { frame: self.frames[slot], lines }
    }

    #[inline(always)]
    fn push(&mut self, frames: &mut Vec<FrameId>, place: Place) {
        frames.push(place.frame);
        if self.lines.is_some() {
            self.places.push(place);
        }
    }

    /// The stack starts at `first` among the `frames`.
    #[inline(always)]
    fn push_flagged(
        &mut self,
        frames: &mut Vec<FrameId>,
        first: usize,
        caller: u32,
        new_spots: &mut std::slice::Iter<'_, Option<Spot>>,
    ) {
        let (has, number) = (|flag| caller & flag != 0, (caller & !Caller::FLAGS) as usize);
        let Self { symbolizer, profile, unknown: (unknown, unmapped), .. } = self;
        if has(Caller::UNMAPPED) {
            let place = *unmapped
                .get_or_insert_with(|| symbolizer.place(profile, *unknown, 0, Address::Exact));
            frames.resize(frames.len() + number, place.frame);
            if self.lines.is_some() {
                self.places.resize(self.places.len() + number, place);
            }
            return;
        }
        if has(Caller::IS_NEW) {
            let kind = if has(Caller::IS_EXACT) { Address::Exact } else { Address::Return };
            let place = match new_spots.next().copied().flatten() {
                Some((image, offset)) => symbolizer.place(profile, image, offset, kind),
                None => symbolizer.marker(profile, TRUNCATED).into(),
            };
            self.frames[number] = place.frame;
            self.lines.iter_mut().for_each(|lines| lines[number] = place.lines);
        }
        let (place, function) = (self.place_in(number), |frame| self.profile.frames[frame].last());
        // The sampled address and the first of the chain differ if the CPU ran on a little.
        let repeats_leaf = has(Caller::IS_EXACT)
            && frames.len() == first + 1
            && function(frames[first]) == function(place.frame);
        if !repeats_leaf {
            self.push(frames, place);
        }
    }
}
