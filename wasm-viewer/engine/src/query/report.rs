//! Tables of cost by function, module or thread.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cpus::by_cpus;
use super::places::{by_address, by_block};
use super::{Cost, Filter, Selection};
use crate::profile::{CpuGroup, Format, FunctionId, Id, Thread};
use crate::{Profile, Result};

/// What the rows of a [`Report`] are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Key {
    /// A row per function.
    #[default]
    Function,
    /// A row per source line of each function.
    Line,
    /// A row per line and column, which in an FB file is a basic block.
    Block,
    /// A row per sampled address.
    Address,
    /// A row per program or library name.
    Module,
    /// A row per process.
    Process,
    /// A row per thread.
    Thread,
    /// A row per CPU.
    Cpu,
    /// A row per core.
    Core,
    /// A row per die.
    Die,
    /// A row per socket.
    Socket,
    /// A row per NUMA node.
    Node,
}

/// A table of costs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The cost of all samples under the filter.
    pub total: Cost,
    /// The rows, by falling self weight. Groups of CPUs are in perf's order instead.
    pub rows: Vec<Row>,
}

/// A row of a [`Report`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// What the row is.
    pub name: String,
    /// In a table of functions, the function's handle.
    pub function: Option<FunctionId>,
    /// In a table of functions, the name of its module.
    pub module: Option<String>,
    /// In a table of processes, threads or CPUs, the row's pid, tid or number.
    pub id: Option<i32>,
    /// How many samples ended here.
    pub samples: u64,
    /// The weight of the samples that ended here.
    #[serde(rename = "self")]
    pub self_weight: u64,
    /// The weight of the samples that have it anywhere on their stack, each counted once.
    #[serde(rename = "total")]
    pub total_weight: u64,
}

/// The table by `key` of the samples that pass `filter`.
pub fn report(profile: &Profile, filter: &Filter, key: Key) -> Result<Report> {
    first_rows(profile, filter, key, usize::MAX)
}

/// The same with no more than `limit` rows, which saves naming the rest.
pub fn first_rows(profile: &Profile, filter: &Filter, key: Key, limit: usize) -> Result<Report> {
    let mut report = match key {
        Key::Function => Selection::new(profile, filter).functions(profile),
        Key::Line => super::lines::by_line(profile, filter, limit),
        Key::Block => by_block(profile, filter, limit),
        Key::Address => by_address(profile, filter, limit)?,
        Key::Module => Selection::new(profile, filter).modules(profile),
        Key::Process => by_thread(profile, filter).processes,
        Key::Thread => by_thread(profile, filter).threads,
        Key::Cpu => by_cpus(profile, filter, CpuGroup::Cpu)?,
        Key::Core => by_cpus(profile, filter, CpuGroup::Core)?,
        Key::Die => by_cpus(profile, filter, CpuGroup::Die)?,
        Key::Socket => by_cpus(profile, filter, CpuGroup::Socket)?,
        Key::Node => by_cpus(profile, filter, CpuGroup::Node)?,
    };
    report.rows.truncate(limit);
    Ok(report)
}

impl Report {
    /// A table with at least the first `limit` of `entries`, each of which has its own and its
    /// total cost. Of the rest, only those that tie with one of these are labelled.
    pub(super) fn ranked<T>(
        total: Cost,
        mut entries: Vec<T>,
        limit: usize,
        costs: impl Fn(&T) -> (Cost, Cost),
        label: impl Fn(&T) -> Row,
    ) -> Self {
        let rank = |entry: &T| {
            let (own, total) = costs(entry);
            Reverse((own.weight, total.weight))
        };
        if limit < entries.len() {
            let last = rank(entries.select_nth_unstable_by_key(limit, rank).1);
            entries.retain(|entry| rank(entry) <= last);
        }
        entries.sort_unstable_by_key(rank);
        let mut rows = Vec::with_capacity(entries.len());
        for equals in entries.chunk_by(|a, b| rank(a) == rank(b)) {
            let start = rows.len();
            rows.extend(equals.iter().map(|entry| {
                let (own, total) = costs(entry);
                label(entry).costing(own, total)
            }));
            rows[start..].sort_unstable_by(|a, b| (&a.name, &a.module).cmp(&(&b.name, &b.module)));
        }
        Self { total, rows }
    }

    /// A table whose rows share no samples.
    fn of_groups<G: Hash + Eq>(
        costs: impl Iterator<Item = (G, Cost)>,
        label: impl Fn(&G) -> Row,
    ) -> Self {
        let mut total = Cost::default();
        let mut groups: HashMap<G, Cost> = HashMap::default();
        for (group, cost) in costs.filter(|(_, cost)| *cost != Cost::default()) {
            *groups.entry(group).or_default() += cost;
            total += cost;
        }
        let groups = Vec::from_iter(groups);
        Self::ranked(total, groups, usize::MAX, |group| (group.1, group.1), |group| label(&group.0))
    }
}

impl Row {
    pub(super) fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// A row for all or a part of `function`.
    pub(super) fn in_function(profile: &Profile, function: FunctionId, name: String) -> Self {
        let module = profile.modules[profile.functions[function].module].name.clone();
        Self { function: Some(function), module: Some(module), ..Self::named(name) }
    }

    pub(super) fn costing(self, own: Cost, total: Cost) -> Self {
        Self { samples: own.samples, self_weight: own.weight, total_weight: total.weight, ..self }
    }
}

impl Selection {
    /// The table of functions.
    pub fn functions(&self, profile: &Profile) -> Report {
        self.table(profile.functions.rows().len(), FunctionId::index, |index| {
            let function = FunctionId::from_index(index);
            Row::in_function(profile, function, profile.functions[function].name.clone())
        })
    }

    /// The table of modules. Files of one name share a row, as they do in `perf report`.
    pub fn modules(&self, profile: &Profile) -> Report {
        let modules = profile.modules.rows();
        let mut first_by_name = HashMap::default();
        let groups: Vec<usize> = modules
            .iter()
            .enumerate()
            .map(|(index, module)| *first_by_name.entry(&module.name).or_insert(index))
            .collect();
        let groups =
            Vec::from_iter(profile.functions.rows().iter().map(|it| groups[it.module.index()]));
        let label = |index: usize| Row::named(modules[index].name.clone());
        self.table(modules.len(), |function| groups[function.index()], label)
    }

    fn table(
        &self,
        group_count: usize,
        group_of: impl Fn(FunctionId) -> usize,
        label: impl Fn(usize) -> Row,
    ) -> Report {
        let groups = self.tally(group_count, group_of).collect();
        Report::ranked(self.total(), groups, usize::MAX, |it| (it.1, it.2), |it| label(it.0))
    }

    /// The self and total cost of each group of functions that occurs.
    pub(super) fn tally<G: Fn(FunctionId) -> usize>(
        &self,
        group_count: usize,
        group_of: G,
    ) -> impl Iterator<Item = (usize, Cost, Cost)> + use<G> {
        #[derive(Clone, Default)]
        struct Tally {
            own: Cost,
            total: Cost,
            /// Keeps recursion from counting a path twice.
            last_path: Option<usize>,
        }
        let mut tallies = vec![Tally::default(); group_count];
        for (index, (path, cost)) in self.paths().enumerate() {
            for &function in path {
                let tally = &mut tallies[group_of(function)];
                if tally.last_path.replace(index) != Some(index) {
                    tally.total += cost;
                }
            }
            if let Some(&leaf) = path.last() {
                tallies[group_of(leaf)].own += cost;
            }
        }
        tallies
            .into_iter()
            .enumerate()
            .filter_map(|(index, tally)| tally.last_path.map(|_| (index, tally.own, tally.total)))
    }
}

/// Two tables that come from one pass over the samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadReports {
    /// The table by [`Key::Process`].
    pub processes: Report,
    /// The table by [`Key::Thread`].
    pub threads: Report,
}

/// The tables of processes and threads, of the samples that pass `filter`.
pub fn by_thread(profile: &Profile, filter: &Filter) -> ThreadReports {
    let costs = filter.thread_costs(profile);
    // These formats stand a negative id for all threads of a program.
    let is_merged = matches!(profile.format, Format::Oprofile | Format::Fb);
    let table = |group_of: fn(&Thread) -> (&String, i32)| {
        let groups = profile.threads.rows().iter().map(group_of).zip(costs.iter().copied());
        Report::of_groups(groups, |&(name, id)| Row {
            id: Some(id),
            ..Row::named(if id < 0 && is_merged { name.clone() } else { format!("{name} ({id})") })
        })
    };
    ThreadReports {
        processes: table(|thread| (&thread.process_name, thread.pid)),
        threads: table(|thread| (&thread.final_name, thread.tid)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::testing::profile;

    #[test]
    fn recursion_counts_once_in_a_total() {
        let profile = profile(&[("main fib fib fib", 5), ("main fib add", 3), ("main", 1)]);
        let report = report(&profile, &Filter::default(), Key::Function).unwrap();
        let rows: Vec<_> = report
            .rows
            .iter()
            .map(|row| (row.name.as_str(), row.self_weight, row.total_weight))
            .collect();
        assert_eq!(rows, [("fib", 5, 8), ("add", 3, 3), ("main", 1, 9)]);
    }
}
