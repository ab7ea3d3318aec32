//! Which samples a query looks at, and how their stacks are reshaped.

use std::ops::{Range, RangeInclusive};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Transform;
use super::transform::Shaper;
use crate::Profile;
use crate::profile::{Detail, EventId, Id, Sample, StackId, Thread, ThreadId};

/// Which samples a query looks at. A part that is empty lets every sample pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// The one event to look at.
    pub event: EventId,
    /// When the samples were taken, on the recording's clock.
    pub time_ns: Option<Range<u64>>,
    /// The processes to keep.
    pub pids: Vec<i32>,
    /// The threads to keep.
    pub tids: Vec<i32>,
    /// The CPUs to keep.
    pub cpus: Vec<u32>,
    /// Keeps the stacks that hold a function which [`matches`](super::matches) this.
    pub search: String,
    /// Applied to each stack in order, after the search.
    pub transforms: Vec<Transform>,
}

impl Filter {
    /// All samples of `event`.
    pub fn event(event: EventId) -> Self {
        Self { event, ..Self::default() }
    }

    /// Visits each sample that passes.
    #[inline]
    pub fn for_each(&self, profile: &Profile, visit: impl FnMut(Sample)) {
        self.for_each_with(profile, Detail::ALL, visit);
    }

    /// The same, with only the fields of `detail`.
    #[inline]
    pub(crate) fn for_each_with(
        &self,
        profile: &Profile,
        detail: Detail,
        mut visit: impl FnMut(Sample),
    ) {
        let stacks = self.kept_stacks(profile);
        self.for_each_of_any_stack(profile, detail, move |sample| {
            if stacks.as_ref().is_none_or(|kept| kept[sample.stack.index()]) {
                visit(sample);
            }
        });
    }

    /// Like [`Self::for_each_with`], for callers that reshape the stacks afterwards anyway.
    #[inline]
    pub(crate) fn for_each_of_any_stack(
        &self,
        profile: &Profile,
        detail: Detail,
        mut visit: impl FnMut(Sample),
    ) {
        let Some(event) = profile.events.get(self.event) else { return };
        if self.takes_every_place() {
            return event.samples.for_each_within(self.time_ns.as_ref(), &|_| true, detail, visit);
        }
        let passes = self.picks_place(profile);
        let picked = profile.threads.iter().filter(|(_, thread)| self.picks_thread(thread));
        let picked = Vec::from_iter(picked.map(|(id, _)| u64::from(id.0)));
        let wanted = |ids: RangeInclusive<u64>| {
            picked
                .get(picked.partition_point(|id| id < ids.start()))
                .is_some_and(|id| ids.contains(id))
        };
        event.samples.for_each_within(self.time_ns.as_ref(), &wanted, detail, move |sample| {
            if passes(sample.thread, sample.cpu) {
                visit(sample);
            }
        });
    }

    /// Whether every thread passes, on every CPU.
    pub(super) fn takes_every_place(&self) -> bool {
        self.pids.is_empty() && self.tids.is_empty() && self.cpus.is_empty()
    }

    pub(super) fn takes_every_stack(&self) -> bool {
        self.search.is_empty() && !self.transforms.iter().any(Transform::drops_samples)
    }

    /// Tells whether a thread on a CPU passes.
    #[inline]
    pub(super) fn picks_place(&self, profile: &Profile) -> impl Fn(ThreadId, u32) -> bool + use<> {
        let threads = Vec::from_iter(profile.threads.rows().iter().map(|it| self.picks_thread(it)));
        let cpus: HashSet<u32> = self.cpus.iter().copied().collect();
        move |thread, cpu| threads[thread.index()] && (cpus.is_empty() || cpus.contains(&cpu))
    }

    fn picks_thread(&self, thread: &Thread) -> bool {
        let passes = |chosen: &[i32], id| chosen.is_empty() || chosen.contains(&id);
        passes(&self.pids, thread.pid) && passes(&self.tids, thread.tid)
    }

    /// Whether each stack passes, or `None` if all do.
    fn kept_stacks(&self, profile: &Profile) -> Option<Vec<bool>> {
        if self.takes_every_stack() {
            return None;
        }
        let mut shaper = Shaper::new(profile, self);
        let stacks = (0..profile.stacks.count()).map(StackId::from_index);
        Some(stacks.map(|stack| shaper.path(stack).is_some()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Selection;
    use crate::query::testing::profile;

    #[test]
    fn a_time_range_holds_its_start_and_not_its_end() {
        let profile = profile(&[("a", 1), ("b", 2), ("c", 4), ("d", 8)]);
        let filter = Filter { time_ns: Some(1..3), ..Filter::default() };
        assert_eq!(Selection::new(&profile, &filter).total().weight, 6);
    }

    #[test]
    fn tables_of_samples_obey_the_search_too() {
        let profile = profile(&[("main parse", 1), ("main run", 2)]);
        let mut weights = Vec::new();
        Filter { search: "RUN".into(), ..Filter::default() }
            .for_each(&profile, |sample| weights.push(sample.weight));
        assert_eq!(weights, [2]);
    }
}
