//! Interns the stacks of each batch of samples, and stores its rows.

use foldhash::HashMap;
use profcodec::perf::AttrFlags;

use super::events::Events;
use super::naming::Named;
use super::stacks::Stacks;
use crate::Profile;
use crate::profile::{
    Event, EventId, FrameId, Id, LinesId, Lists, Location, Sample, Samples, StackId,
};
use crate::symbols::Image;

/// The thread and the cookie that tie a sample to the record with its user frames.
pub(super) type Cookie = (i32, u64);

/// In a batch, a `StackId` is a position in its `stacks`.
#[derive(Default)]
pub(super) struct Batch {
    /// Those declared since the last batch, in the order of their handles.
    pub(super) new_images: Vec<Image>,
    pub(super) stacks: Stacks,
    pub(super) named: Named,
    pub(super) rows: Vec<(EventId, Sample)>,
    pub(super) waiting: Vec<Waiting>,
    pub(super) user_stacks: Vec<(Cookie, StackId)>,
}

/// A row that waits for records that may lie anywhere in the file.
#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub(super) event: usize,
    pub(super) row: Sample,
    pub(super) deferred: Option<Cookie>,
    /// The id and thread of the counter whose running total is in the row's weight.
    pub(super) total_of: Option<(u64, i32)>,
}

#[derive(Default)]
pub(super) struct Tables {
    stacks: Lists<StackId, FrameId>,
    /// The stack that is each frame alone. These are common, and need no hashing.
    lone_stacks: Vec<Option<StackId>>,
    samples: Vec<Samples>,
    waiting: Vec<Waiting>,
    user_stacks: HashMap<Cookie, (StackId, LinesId)>,
}

impl Tables {
    /// Leaves `batch` empty.
    #[inline(never)]
    pub(super) fn add(&mut self, batch: &mut Batch) {
        let Batch { stacks, named, rows, waiting, user_stacks, .. } = batch;
        let ids = self.intern(named);
        let completed = |row: Sample| {
            let at = row.stack.index();
            let ((_, leaf_offset), _) = stacks.leaves[at];
            Sample { stack: ids[at], lines: named.ends[at].1, leaf_offset, ..row }
        };
        rows.iter_mut().for_each(|(_, row)| *row = completed(*row));
        for same in rows.chunk_by(|a, b| a.0 == b.0) {
            let event = same[0].0.index();
            self.samples.resize_with(self.samples.len().max(event + 1), Samples::default);
            self.samples[event].extend(same, |&(_, row)| row);
        }
        self.waiting.extend(waiting.drain(..).map(|it| Waiting { row: completed(it.row), ..it }));
        self.user_stacks.extend(
            user_stacks
                .drain(..)
                .map(|(cookie, stack)| (cookie, (ids[stack.index()], named.ends[stack.index()].1))),
        );
        rows.clear();
        stacks.clear();
    }

    fn intern(&mut self, Named { frames, ends }: &Named) -> Vec<StackId> {
        let mut ids = vec![StackId::default(); ends.len()];
        let (mut others, mut start) = (Vec::with_capacity(ends.len()), 0);
        for (at, &(end, _)) in ends.iter().enumerate() {
            let stack = &frames[start..end as usize];
            match self.lone_stacks.get(stack[0].index()).filter(|_| stack.len() == 1) {
                Some(&Some(id)) => ids[at] = id,
                _ => others.push((at, stack)),
            }
            start = end as usize;
        }
        let found = self.stacks.intern_all(others.iter().map(|&(_, stack)| stack));
        for ((at, stack), id) in others.into_iter().zip(found) {
            ids[at] = id;
            if let [frame] = stack {
                self.lone_stacks.resize(self.lone_stacks.len().max(frame.index() + 1), None);
                self.lone_stacks[frame.index()] = Some(id);
            }
        }
        ids
    }

    /// Gives `profile` its events, stacks and samples.
    pub(super) fn finish(self, profile: &mut Profile, events: &Events) {
        let Self { stacks, samples, waiting, user_stacks, .. } = self;
        let mut samples = samples.into_iter();
        profile.stacks = stacks;
        for event in &events.all {
            profile
                .events
                .push(Event { samples: samples.next().unwrap_or_default(), ..event.describe() });
        }
        for Waiting { event, mut row, deferred, .. } in as_differences(waiting, events) {
            if let Some(&user) = deferred.and_then(|cookie| user_stacks.get(&cookie)) {
                (row.stack, row.lines) = join(profile, (row.stack, row.lines), user);
            }
            profile.events[EventId::from_index(event)].samples.push(row);
        }
    }
}

/// Turns each running total into what was counted since the one before.
fn as_differences(mut all: Vec<Waiting>, events: &Events) -> Vec<Waiting> {
    all.sort_by_key(|waiting| (waiting.event, waiting.total_of, waiting.row.time_ns));
    let mut previous = None;
    all.retain_mut(|Waiting { event, row, total_of, .. }| {
        let Some(counter) = total_of.map(|counter| (*event, counter)) else { return true };
        let before = previous.replace((counter, row.weight)).filter(|before| before.0 == counter);
        // In an overwritten buffer the first total also holds all that was overwritten.
        let overwrites = events.all[*event].attr.flags.contains(AttrFlags::WRITE_BACKWARD);
        let before = before.map_or(if overwrites { row.weight } else { 0 }, |(_, total)| total);
        // A total that falls belongs to a new thread with the same id.
        row.weight = row.weight.checked_sub(before).unwrap_or(row.weight);
        row.weight > 0
    });
    all
}

/// The stack with the frames of `outer` above those of `inner`.
fn join(
    profile: &mut Profile,
    (inner, inner_lines): (StackId, LinesId),
    (outer, outer_lines): (StackId, LinesId),
) -> (StackId, LinesId) {
    // A sample in user code is its own innermost user frame.
    if profile.stacks[outer].starts_with(&profile.stacks[inner]) {
        return (outer, outer_lines);
    }
    let mut lines = inner_lines;
    if profile.lines.has_call_sites {
        let mut locations = profile.lines.list(inner_lines).to_vec();
        locations.resize(profile.functions_of(inner).count(), Location::default());
        locations.extend_from_slice(profile.lines.list(outer_lines));
        lines = profile.lines.intern(&locations);
    }
    let frames = [&profile.stacks[inner], &profile.stacks[outer]].concat();
    (profile.stacks.intern(&frames), lines)
}
