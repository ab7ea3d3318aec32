//! How cost is spread over time.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Cost, Filter, Key, Row, by_thread, report};
use crate::Profile;
use crate::profile::{Detail, Id, Mark, MarkKind};

/// The busiest threads or CPUs get a lane each, and the rest share one.
const MOST_LANES: usize = 128;

/// What the lanes of a [`Timeline`] are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lanes {
    /// One lane for everything.
    Single,
    /// A lane per thread, busiest first.
    #[default]
    Threads,
    /// A lane per CPU, by number.
    Cpus,
}

/// What one [`Lane`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum LaneId {
    /// The thread with this id.
    Thread(i32),
    /// The CPU with this number.
    Cpu(u32),
    /// Whatever has no lane of its own.
    Rest,
}

/// Cost over time, in buckets of equal length.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// The time that the buckets cover.
    pub span_ns: Range<u64>,
    /// The lanes that have samples.
    pub lanes: Vec<Lane>,
    /// The reboots and losses in that time, in order. A bucket has at most one of each, and
    /// its losses are added up.
    pub marks: Vec<Mark>,
}

/// One row of a [`Timeline`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lane {
    /// What it holds.
    pub id: LaneId,
    /// Its name.
    pub name: String,
    /// The cost of its samples.
    pub total: Cost,
    /// The weight in each bucket.
    pub buckets: Vec<u64>,
}

/// The samples that pass `filter`, spread over `span_ns`, which replaces the filter's own range.
pub fn timeline(
    profile: &Profile,
    filter: &Filter,
    lanes: Lanes,
    span_ns: Range<u64>,
    bucket_count: usize,
) -> Timeline {
    // Without a range, the lanes come from sums that are kept.
    let recorded = profile.events.get(filter.event).and_then(|event| event.samples.span_ns());
    let is_whole =
        recorded.is_some_and(|it| span_ns.contains(it.start()) && span_ns.contains(it.end()));
    let filter = &Filter { time_ns: (!is_whole).then(|| span_ns.clone()), ..filter.clone() };
    let bucket_count = bucket_count.max(1);
    let mut rows = own_lanes(profile, filter, lanes);
    let places: HashMap<LaneId, usize> = rows.iter().map(|lane| lane.id).zip(0..).collect();
    let rest = rows.len();
    let place = |id| places.get(&id).copied().unwrap_or(rest);
    let thread_places: Vec<usize> =
        profile.threads.rows().iter().map(|thread| place(LaneId::Thread(thread.tid))).collect();
    let name = if rows.is_empty() { "All" } else { "Others" };
    rows.push(Lane::new(LaneId::Rest, name.into()));
    rows.iter_mut().for_each(|lane| lane.buckets.resize(bucket_count, 0));

    let buckets_per_ns = bucket_count as f64 / span_ns.end.saturating_sub(span_ns.start) as f64;
    let bucket_of = |time_ns: u64| {
        // CPUs convert signed numbers faster, and 292 years are enough.
        let since_ns = (time_ns - span_ns.start).min(i64::MAX as u64).cast_signed();
        ((since_ns as f64 * buckets_per_ns) as usize).min(bucket_count - 1)
    };
    filter.for_each_with(profile, Detail::TIME, |sample| {
        let lane = &mut rows[match lanes {
            Lanes::Cpus => place(LaneId::Cpu(sample.cpu)),
            Lanes::Single | Lanes::Threads => thread_places[sample.thread.index()],
        }];
        let weight = &mut lane.buckets[bucket_of(sample.time_ns)];
        *weight = weight.saturating_add(sample.weight);
        lane.total += sample.into();
    });
    rows.retain(|lane| lane.total != Cost::default());

    let mut marks = profile.marks.clone();
    marks.retain(|mark| span_ns.contains(&mark.time_ns));
    marks.sort_unstable_by_key(|mark| (mark.kind == MarkKind::Reboot, mark.time_ns));
    marks.dedup_by(|next, kept| match (next.kind, &mut kept.kind) {
        _ if bucket_of(next.time_ns) != bucket_of(kept.time_ns) => false,
        (MarkKind::Lost(more), MarkKind::Lost(lost)) => {
            *lost = lost.saturating_add(more);
            true
        }
        (next, kept) => next == *kept,
    });
    marks.sort_by_key(|mark| mark.time_ns);
    Timeline { span_ns, lanes: rows, marks }
}

impl Lane {
    fn new(id: LaneId, name: String) -> Self {
        Self { id, name, total: Cost::default(), buckets: Vec::new() }
    }
}

/// The empty lanes of the threads or CPUs that get their own.
fn own_lanes(profile: &Profile, filter: &Filter, lanes: Lanes) -> Vec<Lane> {
    let mut busiest = match lanes {
        Lanes::Single => Vec::new(),
        Lanes::Threads => by_thread(profile, filter).threads.rows,
        Lanes::Cpus => report(profile, filter, Key::Cpu).unwrap_or_default().rows,
    };
    busiest.sort_by_key(|row| Reverse(row.self_weight));
    let lane = |row: Row| match lanes {
        Lanes::Cpus => Some(Lane::new(LaneId::Cpu(row.id?.cast_unsigned()), row.name)),
        _ => Some(Lane::new(LaneId::Thread(row.id?), row.name)),
    };
    let mut rows: Vec<Lane> = busiest.into_iter().take(MOST_LANES).filter_map(lane).collect();
    if lanes == Lanes::Cpus {
        rows.sort_by_key(|lane| lane.id);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::testing::profile;

    #[test]
    fn samples_fall_in_the_bucket_of_their_time() {
        let profile = profile(&[("a", 1), ("a", 2), ("a", 4), ("a", 8), ("a", 16), ("a", 32)]);
        for (lanes, name) in
            [(Lanes::Single, "All"), (Lanes::Cpus, "CPU0"), (Lanes::Threads, " (0)")]
        {
            let [lane] = &timeline(&profile, &Filter::default(), lanes, 1..5, 2).lanes[..] else {
                panic!("expected one lane")
            };
            assert_eq!((&*lane.name, &lane.buckets[..]), (name, &[6, 24][..]));
        }
    }

    #[test]
    fn a_board_that_keeps_rebooting_has_two_marks_a_bucket() {
        let mark = |time_ns, kind| Mark { time_ns, kind };
        let kinds = [MarkKind::Reboot, MarkKind::Lost(3)].into_iter().cycle();
        let marks = (0..200).zip(kinds).map(|(time_ns, kind)| mark(time_ns, kind)).collect();
        let profile = Profile { marks, ..Profile::default() };
        let merged = timeline(&profile, &Filter::default(), Lanes::Single, 0..200, 2).marks;
        let bucket = |start| [mark(start, MarkKind::Reboot), mark(start + 1, MarkKind::Lost(150))];
        assert_eq!(merged, [bucket(0), bucket(100)].concat());
    }
}
