//! Costs by stack and by thread. Most views start from those of a whole event, so they are kept.

use std::borrow::Cow;

use super::{Cost, Filter};
use crate::Profile;
use crate::profile::{Detail, Id, Sample, StackId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Sums {
    stacks: Vec<(StackId, Cost)>,
    threads: Vec<Cost>,
}

impl Filter {
    /// The cost of each stack that has one, in order, whether or not the stack itself passes.
    pub(super) fn stack_costs<'p>(&self, profile: &'p Profile) -> Cow<'p, [(StackId, Cost)]> {
        match self.kept_sums(profile) {
            Some(kept) => (&kept.stacks).into(),
            None => (self.by_subtraction(profile))
                .unwrap_or_else(|| self.add_up::<true, false>(profile).stacks)
                .into(),
        }
    }

    /// If a range of time holds most samples, the rest are quicker to take from the kept sums.
    fn by_subtraction(&self, profile: &Profile) -> Option<Vec<(StackId, Cost)>> {
        let (samples, range) = (&profile.events.get(self.event)?.samples, self.time_ns.as_ref()?);
        let is_apt = self.takes_every_place() && samples.are_mostly_within(range);
        let whole = samples.sums.get().filter(|_| is_apt)?;
        let total: Cost = whole.threads.iter().copied().sum();
        // A sum that has saturated cannot be taken apart, and no range holds the last moment.
        if [total.samples, total.weight, *samples.span_ns()?.end()].contains(&u64::MAX) {
            return None;
        }
        let mut outside = vec![Cost::default(); profile.stacks.count()];
        for rest in [0..range.start, range.end..u64::MAX] {
            let add = |sample: Sample| outside[sample.stack.index()] += sample.into();
            samples.for_each_within(Some(&rest), &|_| true, Detail::NONE, add);
        }
        let mut stacks = whole.stacks.clone();
        stacks.retain_mut(|(stack, cost)| {
            let Cost { samples, weight } = outside[stack.index()];
            *cost = Cost { samples: cost.samples - samples, weight: cost.weight - weight };
            *cost != Cost::default()
        });
        Some(stacks)
    }

    /// The cost of each thread, in the samples that pass.
    pub(super) fn thread_costs<'p>(&self, profile: &'p Profile) -> Cow<'p, [Cost]> {
        let kept = self.takes_every_stack().then(|| self.kept_sums(profile)).flatten();
        kept.map_or_else(
            || self.add_up::<false, true>(profile).threads.into(),
            |it| (&it.threads).into(),
        )
    }

    /// Those of the whole event, if every time, thread and CPU passes.
    fn kept_sums<'p>(&self, profile: &'p Profile) -> Option<&'p Sums> {
        let samples = &profile.events.get(self.event)?.samples;
        let add_up = || {
            if samples.is_empty() { Sums::default() } else { self.add_up::<true, true>(profile) }
        };
        (self.time_ns.is_none() && self.takes_every_place())
            .then(|| samples.sums.get_or_init(add_up))
    }

    fn add_up<const STACKS: bool, const THREADS: bool>(&self, profile: &Profile) -> Sums {
        let mut stacks = vec![Cost::default(); if STACKS { profile.stacks.count() } else { 0 }];
        let mut threads = vec![Cost::default(); profile.threads.rows().len()];
        let (by_stack, by_thread) = (&mut stacks[..], &mut threads[..]);
        let add = move |sample: Sample| {
            if STACKS {
                by_stack[sample.stack.index()] += sample.into();
            }
            if THREADS {
                by_thread[sample.thread.index()] += sample.into();
            }
        };
        match STACKS {
            true => self.for_each_of_any_stack(profile, Detail::NONE, add),
            false => self.for_each_with(profile, Detail::NONE, add),
        }
        let has_cost = |(_, cost): &(StackId, Cost)| *cost != Cost::default();
        let costly = (0..).map(StackId).zip(stacks.iter().copied()).filter(has_cost);
        let mut stacks = Vec::with_capacity(costly.clone().count());
        stacks.extend(costly);
        Sums { stacks, threads }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::profile::{EventId, Sample, StackId, Thread, ThreadId};
    use crate::query::testing::profile;
    use crate::query::{Cost, Filter, Selection};

    #[test]
    fn a_sample_added_after_a_query_counts_in_the_next() {
        let mut profile = profile(&[("main", 1)]);
        assert_eq!(Selection::new(&profile, &Filter::default()).total().weight, 1);
        profile.events[EventId(0)].samples.push(Sample { weight: 2, ..Sample::default() });
        assert_eq!(Selection::new(&profile, &Filter::default()).total().weight, 3);
    }

    #[test]
    fn shortcuts_give_the_costs_of_the_samples_that_pass() {
        let mut profile = profile(&[("a", 1), ("b", 1), ("c", 1)]);
        profile.threads.push(Thread { tid: 7, ..Thread::default() });
        let mut rows = Vec::new();
        let samples = &mut profile.events[EventId(0)].samples;
        for time_ns in 3..40_000 {
            let (stack, thread) = (StackId(time_ns as u32 % 2), (9000..9100).contains(&time_ns));
            let thread = ThreadId(thread.into());
            samples.push(Sample {
                time_ns,
                stack,
                thread,
                count: 1,
                weight: time_ns,
                ..Sample::default()
            });
        }
        samples.for_each(|sample| rows.push(sample));
        for (time_ns, tids) in [(None, vec![]), (Some(3..39_000), vec![]), (None, vec![7])] {
            let mut expected = BTreeMap::<_, Cost>::new();
            let is_in_time =
                |row: &&Sample| time_ns.as_ref().is_none_or(|it| it.contains(&row.time_ns));
            for &row in
                rows.iter().filter(is_in_time).filter(|row| tids.is_empty() || row.thread.0 == 1)
            {
                *expected.entry(row.stack).or_default() += row.into();
            }
            let filter = Filter { time_ns, tids, ..Filter::default() };
            assert_eq!(filter.by_subtraction(&profile).is_some(), filter.time_ns.is_some());
            assert_eq!(*filter.stack_costs(&profile), Vec::from_iter(expected));
        }
    }
}
