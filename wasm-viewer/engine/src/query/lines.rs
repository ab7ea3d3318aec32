//! Cost by source line, and by address where there are no lines.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::groups::Groups;
use super::{Cost, Filter, Report, Row};
use crate::Profile;
use crate::profile::{CodeAddress, FileId, FunctionId, Id, LinesId, Location, Sample, StackId};

/// The code that an [`Annotation`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// One function.
    Function(FunctionId),
    /// Every function of one source file.
    File(FileId),
}

/// The cost of each line of a function or a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Annotation {
    /// The cost of all samples under the filter.
    pub total: Cost,
    /// Whether a line's total includes the functions that it called. If not, it includes only
    /// what was inlined there.
    pub has_call_sites: bool,
    /// The files that the subject's lines lie in, the costliest first.
    pub files: Vec<AnnotatedFile>,
    /// A function's own cost at addresses that have no line, in ascending order.
    pub addresses: Vec<(CodeAddress, Cost)>,
}

/// One file of an [`Annotation`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AnnotatedFile {
    /// Its handle.
    pub file: FileId,
    /// Its path, as the compiler saw it.
    pub path: String,
    /// The line on which the subject is defined, if that is a function of this file.
    pub start_line: Option<u32>,
    /// The lines that have a cost, in order.
    pub lines: Vec<LineCost>,
}

/// The cost of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCost {
    /// Its number, from 1.
    pub line: u32,
    /// The samples that ended on it.
    pub own: Cost,
    /// The samples that have it anywhere on their stack, each counted once.
    pub total: Cost,
}

/// The cost of each line of `subject`, in the samples that pass `filter`.
pub fn annotate(profile: &Profile, filter: &Filter, subject: Subject) -> Annotation {
    let mut addresses: HashMap<CodeAddress, Cost> = HashMap::default();
    let mut paths = Paths::new(profile, 0);
    let mut total = Cost::default();
    let may_hold_subject = |stack| match subject {
        Subject::Function(function) => profile.functions_of(stack).any(|id| id == function),
        Subject::File(_) => true,
    };
    let stacks: Vec<bool> =
        (0..profile.stacks.count() as u32).map(StackId).map(may_hold_subject).collect();
    filter.for_each(profile, |sample| {
        total += sample.into();
        if !stacks[sample.stack.0 as usize] {
            return;
        }
        paths.add(sample);
        if profile.lines.list(sample.lines).first().is_none_or(|leaf| leaf.known().is_none())
            && let Some(leaf) = profile.functions_of(sample.stack).next()
            && Subject::Function(leaf) == subject
        {
            *addresses.entry(profile.resolve_address(leaf, sample.leaf_offset)).or_default() +=
                sample.into();
        }
    });
    let mut addresses: Vec<_> = addresses.into_iter().collect();
    addresses.sort_unstable_by_key(|&(address, _)| address);

    let tallies = tally(profile, paths.finish(), |function, location| {
        let Location { file, line, .. } = location?;
        [Subject::Function(function), Subject::File(file)]
            .contains(&subject)
            .then_some((file, line))
    });
    let start = match subject {
        Subject::Function(function) => profile.lines.start(function),
        Subject::File(_) => None,
    };
    let mut files = BTreeMap::new();
    for ((file, line), Tally { own, total, .. }) in tallies {
        let annotated = files.entry(file).or_insert_with(|| AnnotatedFile {
            file,
            path: profile.lines.paths()[file].clone(),
            start_line: start.filter(|start| start.file == file).map(|start| start.line),
            lines: Vec::new(),
        });
        annotated.lines.push(LineCost { line, own, total });
    }
    let mut files: Vec<_> = files.into_values().collect();
    files.iter_mut().for_each(|file| file.lines.sort_unstable_by_key(|line| line.line));
    files.sort_by_cached_key(|file| {
        std::cmp::Reverse(file.lines.iter().map(|line| line.total).sum::<Cost>().weight)
    });
    Annotation { total, has_call_sites: profile.lines.has_call_sites, files, addresses }
}

/// The table of lines. What has no line stands under the name of its function.
pub(super) fn by_line(profile: &Profile, filter: &Filter, limit: usize) -> Report {
    let mut paths = Paths::new(profile, profile.lines.count());
    filter.for_each(profile, |sample| paths.add(sample));
    let paths = paths.finish();
    let total = paths.iter().map(|&(_, cost)| cost).sum();
    let tallies = tally(profile, paths, |function, location| {
        let Location { file, line, .. } = location.unwrap_or_default();
        Some((function, file, line))
    });
    let label = |&((function, file, line), _): &((FunctionId, FileId, u32), Tally)| {
        let name = &profile.functions[function].name;
        let name = match line {
            0 => name.clone(),
            _ => format!("{}:{line} ({name})", profile.lines.paths()[file]),
        };
        Row::in_function(profile, function, name)
    };
    Report::ranked(total, tallies, limit, |(_, tally)| (tally.own, tally.total), label)
}

type Path = (StackId, LinesId);

/// The cost of each stack with its lines.
struct Paths {
    /// Without call sites only the innermost frame counts, so one stack stands for all that have it.
    stand_ins: Vec<StackId>,
    costs: Groups<Path, Cost>,
}

impl Paths {
    fn new(profile: &Profile, expected: usize) -> Self {
        let mut firsts = vec![None; profile.frames.count()];
        let stacks = (0..profile.stacks.count()).map(StackId::from_index);
        let stand_ins = stacks.map(|stack| match profile.stacks[stack].first() {
            Some(leaf) if !profile.lines.has_call_sites => {
                *firsts[leaf.index()].get_or_insert(stack)
            }
            _ => stack,
        });
        Self { stand_ins: stand_ins.collect(), costs: Groups::with_capacity(expected) }
    }

    #[inline]
    fn add(&mut self, sample: Sample) {
        let path = (self.stand_ins[sample.stack.index()], sample.lines);
        *self.costs.value(sample.lines.index() / 1024, path) += sample.into();
    }

    fn finish(self) -> Vec<(Path, Cost)> {
        self.costs.rows
    }
}

#[derive(Default)]
struct Tally {
    own: Cost,
    total: Cost,
    /// Keeps recursion from counting a path twice. Paths count from 1.
    last_path: u32,
}

/// The costs of the groups that `group_of` puts each level of a stack in. A group lies in one file.
fn tally<G: Eq + std::hash::Hash>(
    profile: &Profile,
    paths: Vec<(Path, Cost)>,
    group_of: impl Fn(FunctionId, Option<Location>) -> Option<G>,
) -> Vec<(G, Tally)> {
    let mut tallies: Groups<G, Tally> = Groups::with_capacity(paths.len());
    for (((stack, lines), cost), number) in paths.into_iter().zip(1..) {
        let depth = match profile.lines.has_call_sites {
            true => usize::MAX,
            false => profile.lines.list(lines).len().max(1),
        };
        for (level, (function, location)) in
            profile.locations_of(stack, lines).take(depth).enumerate()
        {
            let Some(group) = group_of(function, location) else { continue };
            let tally = tallies.value(location.unwrap_or_default().file.index(), group);
            if std::mem::replace(&mut tally.last_path, number) != number {
                tally.total += cost;
            }
            if level == 0 {
                tally.own += cost;
            }
        }
    }
    tallies.rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{EventId, Samples};
    use crate::query::testing::{function, profile};

    /// `fib` calls itself on line 4, and `main` calls it on line 9. The last sample has no lines.
    fn recursive() -> Profile {
        let mut profile = profile(&[("main fib fib fib", 5), ("main fib", 3), ("main fib", 2)]);
        let file = profile.lines.intern_file("fib.c");
        let at = |line| Location { file, line, column: 0 };
        let mut lists = [&[at(4), at(4), at(4), at(9)][..], &[at(2), at(9)], &[]]
            .map(|list| profile.lines.intern(list))
            .into_iter();
        let mut samples = Samples::default();
        profile.events[EventId(0)].samples.for_each(|sample| {
            samples.push(Sample { lines: lists.next().unwrap(), leaf_offset: 0x40, ..sample });
        });
        profile.events[EventId(0)].samples = samples;
        profile.lines.set_start(function(&profile, "fib"), at(1));
        profile.lines.has_call_sites = true;
        profile
    }

    #[test]
    fn a_function_has_its_own_lines_and_addresses_for_the_rest() {
        let profile = recursive();
        let fib = Subject::Function(function(&profile, "fib"));
        let Annotation { files, addresses, .. } = annotate(&profile, &Filter::default(), fib);
        let lines: Vec<_> =
            files[0].lines.iter().map(|at| (at.line, at.own.weight, at.total.weight)).collect();
        assert_eq!((files[0].start_line, lines), (Some(1), vec![(2, 3, 3), (4, 5, 5)]));
        assert_eq!(addresses, [(CodeAddress::Virtual(0x40), Cost { samples: 1, weight: 2 })]);
    }

    #[test]
    fn a_call_site_costs_what_it_called() {
        let rows = by_line(&recursive(), &Filter::default(), usize::MAX).rows;
        let rows: Vec<_> =
            rows.iter().map(|row| (row.name.as_str(), row.self_weight, row.total_weight)).collect();
        let expected = [
            ("fib.c:4 (fib)", 5, 5),
            ("fib.c:2 (fib)", 3, 3),
            ("fib", 2, 2),
            ("fib.c:9 (main)", 0, 8),
            ("main", 0, 2),
        ];
        assert_eq!(rows, expected);
    }
}
