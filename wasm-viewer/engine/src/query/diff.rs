//! What changed between two profiles. Functions are matched by name, so the builds may differ.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::tree::Walk;
use super::{Cost, Direction, Filter, Flame, Selection};
use crate::profile::{Event, Function, FunctionId, Id, Table, Thread};
use crate::{Error, Profile, Result};

/// What is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// Weights as they are: right for two runs of the same work.
    #[default]
    Absolute,
    /// Each weight as a share of its own profile: right for runs of different length.
    Share,
}

/// Two profiles side by side.
pub struct Comparison {
    /// The name and module of each function. These handles belong to neither profile.
    pub functions: Table<FunctionId, (String, String)>,
    /// The totals before and after.
    pub totals: [Cost; 2],
    /// The paths of both profiles, those from before first.
    paths: Selection,
    before_count: usize,
}

/// A table of changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    /// What the changes are measured in.
    pub basis: Basis,
    /// The cost of the earlier profile.
    pub before: Cost,
    /// The cost of the later profile.
    pub after: Cost,
    /// The functions, those whose self weight changed most first.
    pub rows: Vec<Change>,
}

/// A row of a [`Diff`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The function's name.
    pub name: String,
    /// Its module, in the later profile if it is in both.
    pub module: String,
    /// Its self weight before.
    pub self_before: u64,
    /// Its self weight after.
    pub self_after: u64,
    /// The growth of its self weight, or of that as a fraction of the profile.
    pub self_change: f64,
    /// Its total weight before.
    pub total_before: u64,
    /// Its total weight after.
    pub total_after: u64,
    /// The growth of its total weight, or of that as a fraction of the profile.
    pub total_change: f64,
}

/// The change in a box of a differential flame graph.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffBox {
    /// The path's weight before and after.
    pub weights: [u64; 2],
    /// Its growth, as in [`Change::total_change`].
    pub change: f64,
    /// From -1, only before, to 1, only after.
    pub lean: f64,
}

impl Comparison {
    /// Compares the samples of `after` that pass `filter` with their like in `before`.
    pub fn new(before: &Profile, after: &Profile, filter: &Filter) -> Result<Self> {
        let mut functions = Table::default();
        let mut ids = HashMap::default();
        let mut rename = |profile: &Profile, function: &Function| {
            let name = stable_name(&function.name);
            *ids.entry(name.to_owned()).or_insert_with(|| {
                functions.push((name.to_owned(), profile.modules[function.module].name.clone()))
            })
        };
        let [after_ids, before_ids]: [Vec<FunctionId>; 2] = [after, before].map(|profile| {
            profile.functions.rows().iter().map(|function| rename(profile, function)).collect()
        });
        let sides = [
            (Selection::new(before, &filter.carried_over(after, before)?), before_ids),
            (Selection::new(after, filter), after_ids),
        ];
        let (mut paths, mut renamed) = (Selection::default(), Vec::new());
        for (selection, ids) in &sides {
            for (path, cost) in selection.paths() {
                renamed.clear();
                renamed.extend(path.iter().map(|function| ids[function.index()]));
                paths.push(&renamed, cost);
            }
        }
        let before_count = sides[0].0.paths().count();
        Ok(Self { functions, totals: sides.map(|side| side.0.total()), paths, before_count })
    }

    /// The table of changes.
    pub fn table(&self, basis: Basis) -> Diff {
        let mut weights = vec![([0; 2], [0; 2]); self.functions.rows().len()];
        let mut occurs = vec![false; weights.len()];
        for (side, paths) in
            [0..self.before_count, self.before_count..usize::MAX].iter().enumerate()
        {
            let tally = self.part(paths, 1.0).tally(weights.len(), FunctionId::index);
            for (index, own, total) in tally {
                (weights[index].0[side], weights[index].1[side]) = (own.weight, total.weight);
                occurs[index] = true;
            }
        }
        let mut rows: Vec<Change> = (self.functions.rows().iter().zip(weights).zip(occurs))
            .filter(|(_, occurs)| *occurs)
            .map(|(((name, module), (own, total)), _)| Change {
                name: name.clone(),
                module: module.clone(),
                self_before: own[0],
                self_after: own[1],
                self_change: self.change(basis, own),
                total_before: total[0],
                total_after: total[1],
                total_change: self.change(basis, total),
            })
            .collect();
        rows.sort_unstable_by(|a, b| {
            (b.self_change.abs().total_cmp(&a.self_change.abs()))
                .then(b.total_change.abs().total_cmp(&a.total_change.abs()))
                .then_with(|| a.name.cmp(&b.name))
        });
        Diff { basis, before: self.totals[0], after: self.totals[1], rows }
    }

    /// The differential flame graph, with the change of its root and of each of its boxes. A width
    /// stands for both profiles together, so that code which went away shows.
    pub fn flame(
        &self,
        basis: Basis,
        direction: Direction,
        zoom: &[FunctionId],
        resolution: u32,
    ) -> (Flame, DiffBox, Vec<DiffBox>) {
        // By share, both profiles take half of the width. Large halves keep rounding out of sight.
        let scale = |total: Cost| match basis {
            Basis::Absolute => 1.0,
            Basis::Share => (1u64 << 50) as f64 / total.weight.max(1) as f64,
        };
        let mut layout = self.part(&(0..self.before_count), scale(self.totals[0]));
        for (path, cost) in self.paths.paths().skip(self.before_count) {
            layout.push(path, scaled(cost, scale(self.totals[1])));
        }
        let costs: Vec<Cost> = self.paths.paths().map(|(_, cost)| cost).collect();
        let describe = |paths: &mut dyn Iterator<Item = usize>| {
            let mut sums = [Cost::default(); 2];
            paths.for_each(|path| sums[usize::from(path >= self.before_count)] += costs[path]);
            let weights = sums.map(|sum| sum.weight);
            let [before, after] = self.measures(basis, weights);
            let lean = (after - before) / after.max(before).max(f64::MIN_POSITIVE);
            DiffBox { weights, change: after - before, lean }
        };
        let (mut boxes, mut changes) = (Vec::new(), Vec::new());
        let total = layout.walk(&Walk::flame(direction, zoom, resolution), &mut |node, tails| {
            boxes.push(node);
            changes.push(describe(&mut tails.iter().map(|tail| tail.index as usize)));
            true
        });
        let mut below_zoom = (self.paths.paths().enumerate())
            .filter_map(|(index, (path, _))| direction.starts_with(path, zoom).then_some(index));
        (layout.with_crowds(direction, zoom, total, boxes), describe(&mut below_zoom), changes)
    }

    fn part(&self, range: &Range<usize>, scale: f64) -> Selection {
        let mut part = Selection::default();
        for (path, cost) in self.paths.paths().take(range.end).skip(range.start) {
            part.push(path, scaled(cost, scale));
        }
        part
    }

    fn measures(&self, basis: Basis, weights: [u64; 2]) -> [f64; 2] {
        [0, 1].map(|side| match basis {
            Basis::Absolute => weights[side] as f64,
            Basis::Share => weights[side] as f64 / self.totals[side].weight.max(1) as f64,
        })
    }

    fn change(&self, basis: Basis, weights: [u64; 2]) -> f64 {
        let [before, after] = self.measures(basis, weights);
        after - before
    }
}

fn scaled(cost: Cost, scale: f64) -> Cost {
    if scale == 1.0 { cost } else { Cost { weight: (cost.weight as f64 * scale) as u64, ..cost } }
}

/// A name without the suffixes that a compiler gives to its copies of a function.
pub fn stable_name(name: &str) -> &str {
    let suffixes = [" [clone ", ".llvm.", ".constprop.", ".isra.", ".part.", ".lto_priv."];
    &name[..suffixes.iter().filter_map(|suffix| name.find(suffix)).min().unwrap_or(name.len())]
}

impl Filter {
    /// The filter that picks from `to` the like of what this one picks from `from`: the event,
    /// processes and threads of the same names, and the same time since the first sample.
    pub fn carried_over(&self, from: &Profile, to: &Profile) -> Result<Self> {
        let missing = || Error::Unavailable("The profile has no samples to compare.".into());
        let event = from.events.get(self.event).ok_or_else(missing)?;
        // Modifiers such as `:u` depend on the rights of whoever recorded.
        let alike =
            |other: &Event| without_modifiers(&other.name) == without_modifiers(&event.name);
        let candidates = || to.events.iter().filter(|(_, other)| other.unit == event.unit);
        let found = (candidates().find(|(_, other)| other.name == event.name))
            .or_else(|| candidates().find(|(_, other)| alike(other)));
        let Some((id, other)) = found else {
            let names: Vec<_> = to.events.rows().iter().map(|event| event.name.as_str()).collect();
            return Err(Error::Unavailable(format!(
                "The profiles measure different things: one has {}, the other {}. \
                 Record both with the same event.",
                event.name,
                names.join(", ")
            )));
        };
        let namesakes = |chosen: &[i32], identity: fn(&Thread) -> (i32, &String)| {
            let names: HashSet<_> = (from.threads.rows().iter().map(identity))
                .filter_map(|(id, name)| chosen.contains(&id).then_some(name))
                .collect();
            let ids = (to.threads.rows().iter().map(identity))
                .filter_map(|(id, name)| names.contains(name).then_some(id));
            // The chosen list must not come out empty, which would let everything pass.
            ids.chain(chosen.first().map(|_| i32::MIN)).collect()
        };
        let time_ns = self.time_ns.as_ref().map(|range| {
            let (old, new) = (first_time_ns(event), first_time_ns(other));
            let shift = |time_ns: u64| time_ns.saturating_sub(old).saturating_add(new);
            shift(range.start)..shift(range.end)
        });
        Ok(Self {
            event: id,
            time_ns,
            pids: namesakes(&self.pids, |thread| (thread.pid, &thread.process_name)),
            tids: namesakes(&self.tids, |thread| (thread.tid, &thread.final_name)),
            ..self.clone()
        })
    }
}

fn without_modifiers(event: &str) -> &str {
    let is_modifier = |letter| "ukhHGIpP".contains(letter);
    event.rsplit_once(':').filter(|(_, end)| end.chars().all(is_modifier)).map_or(event, |s| s.0)
}

/// The time of an event's first sample, from which users count.
pub fn first_time_ns(event: &Event) -> u64 {
    let mut first = u64::MAX;
    event.samples.for_each(|sample| first = first.min(sample.time_ns));
    first
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::testing::profile;

    fn comparison() -> Comparison {
        let before = profile(&[("main old", 10), ("main sort.llvm.1", 30), ("main read", 60)]);
        let after = profile(&[("main read", 60), ("main sort.llvm.2", 140)]);
        Comparison::new(&before, &after, &Filter::default()).unwrap()
    }

    #[test]
    fn functions_match_by_name_and_the_largest_change_comes_first() {
        let changes = |basis| -> Vec<String> {
            let rows = comparison().table(basis).rows;
            rows.iter().map(|row| format!("{} {:+.1}", row.name, row.self_change)).collect()
        };
        assert_eq!(
            changes(Basis::Absolute),
            ["sort +110.0", "old -10.0", "main +0.0", "read +0.0"]
        );
        assert_eq!(changes(Basis::Share), ["sort +0.4", "read -0.3", "old -0.1", "main +0.0"]);
    }

    #[test]
    fn the_flame_graph_also_shows_what_went_away() {
        let comparison = comparison();
        let (flame, root, changes) =
            comparison.flame(Basis::Absolute, Direction::TopDown, &[], 1000);
        let names = flame.boxes.iter().map(|node| comparison.functions[node.function].0.as_str());
        let boxes: Vec<_> = names.zip(changes.iter().map(|change| change.weights)).collect();
        assert_eq!(root.weights, [100, 200]);
        assert_eq!(
            boxes,
            [("main", [100, 200]), ("sort", [30, 140]), ("read", [60, 60]), ("old", [10, 0])]
        );
    }

    #[test]
    fn different_events_are_not_compared() {
        let (mut before, after) = (profile(&[("main", 1)]), profile(&[("main", 1)]));
        before.events[Default::default()].name = "page-faults".into();
        let error = Comparison::new(&before, &after, &Filter::default()).err().unwrap();
        assert!(error.to_string().contains("page-faults"));
    }
}
