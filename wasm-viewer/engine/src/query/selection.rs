//! The distinct call paths under a filter, each with its cost.

use std::iter::Sum;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};

use super::transform::Shaper;
use super::{CallSite, Filter, Transform};
use crate::Profile;
use crate::profile::{FunctionId, Id, Sample, StackId};

/// A browser optimises a function only between calls, so a long loop is cut into many.
const CHUNK_LEN: usize = 4096;

/// What some samples add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// How many samples.
    pub samples: u64,
    /// Their weight, in the event's unit.
    pub weight: u64,
}

impl From<Sample> for Cost {
    #[inline]
    fn from(sample: Sample) -> Self {
        Self { samples: sample.count, weight: sample.weight }
    }
}

impl AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.weight = self.weight.saturating_add(other.weight);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut sum = Self::default();
        costs.for_each(|cost| sum += cost);
        sum
    }
}

/// The call paths under a filter. It is far smaller than the samples, so keep it while the
/// filter stays the same.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    functions: Vec<FunctionId>,
    paths: Vec<(Range<u32>, Cost)>,
    total: Cost,
    pub(super) arcs: Vec<CallSite>,
    /// The search and the transforms that shaped the paths.
    shape: (String, Vec<Transform>),
    /// What became of each stack that has been shaped: where its path lies, unless it is left out.
    shaped: Vec<Option<Option<Range<u32>>>>,
}

impl Selection {
    /// Sums the samples that pass `filter` by stack.
    pub fn new(profile: &Profile, filter: &Filter) -> Self {
        Self::default().refilter(profile, filter)
    }

    /// The selection of the same `profile` under another filter. This is quicker than a new one
    /// if only times, threads or CPUs have changed.
    #[must_use]
    pub fn refilter(mut self, profile: &Profile, filter: &Filter) -> Self {
        let shape = (filter.search.clone(), filter.transforms.clone());
        if self.shape != shape {
            self.functions.clear();
            self.shaped.clear();
        }
        self.shaped.resize(profile.stacks.count(), None);
        self.paths.clear();
        let mut new =
            Self { shape, arcs: filter.arcs(profile).collect(), total: Cost::default(), ..self };
        let (mut shaper, costs) = (Shaper::new(profile, filter), filter.stack_costs(profile));
        new.paths.reserve(costs.len());
        costs.chunks(CHUNK_LEN).for_each(|stacks| new.add(stacks, &mut shaper));
        new
    }

    #[inline(never)]
    fn add(&mut self, stacks: &[(StackId, Cost)], shaper: &mut Shaper<'_>) {
        for &(stack, cost) in stacks {
            let shaped = self.shaped[stack.index()].get_or_insert_with(|| {
                shaper.path(stack).map(|path| append(&mut self.functions, path))
            });
            if let Some(range) = shaped {
                self.paths.push((range.clone(), cost));
                self.total += cost;
            }
        }
    }

    pub(super) fn push(&mut self, path: &[FunctionId], cost: Cost) {
        self.paths.push((append(&mut self.functions, path), cost));
        self.total += cost;
    }

    /// Each path, outermost function first.
    pub fn paths(&self) -> impl Iterator<Item = (&[FunctionId], Cost)> {
        self.paths
            .iter()
            .map(|(range, cost)| (&self.functions[range.start as usize..range.end as usize], *cost))
    }

    /// The cost of all paths.
    pub fn total(&self) -> Cost {
        self.total
    }
}

/// Where `path` then lies among the `functions`.
fn append(functions: &mut Vec<FunctionId>, path: &[FunctionId]) -> Range<u32> {
    let start = functions.len() as u32;
    functions.extend_from_slice(path);
    start..functions.len() as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::testing::profile;

    #[test]
    fn refiltering_gives_what_a_new_selection_has() {
        let profile = profile(&[("main a", 1), ("main b", 2), ("main a c", 4)]);
        let filters = [
            Filter { time_ns: Some(1..2), ..Filter::default() },
            Filter::default(),
            Filter { search: "c".into(), ..Filter::default() },
            Filter { transforms: vec![Transform::Merge("a".into())], ..Filter::default() },
            Filter { time_ns: Some(2..3), ..Filter::default() },
        ];
        filters.iter().fold(Selection::default(), |before, filter| {
            let (after, new) =
                (before.refilter(&profile, filter), Selection::new(&profile, filter));
            assert!(after.paths().eq(new.paths()) && after.total() == new.total(), "{filter:?}");
            after
        });
    }
}
