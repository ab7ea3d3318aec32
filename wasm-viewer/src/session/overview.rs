//! Questions about modules, threads, CPUs and time.

use std::ops::Range;

use profcodec_engine::Result;
use profcodec_engine::profile::{CpuGroup, EventId, Id};
use profcodec_engine::query::{
    Filter, Key, Lanes, Report, Row, ThreadReports, Timeline, by_thread, intervals, report,
    timeline,
};
use serde::{Deserialize, Serialize};

use super::{Loaded, Rows, Session};
use crate::protocol::Query;

/// A menu longer than this is no use, and the timeline reaches the rest.
const MOST_CHOICES: usize = 200;

const GROUPS: [(Key, &str, CpuGroup); 4] = [
    (Key::Node, "Node", CpuGroup::Node),
    (Key::Socket, "Socket", CpuGroup::Socket),
    (Key::Die, "Die", CpuGroup::Die),
    (Key::Core, "Core", CpuGroup::Core),
];

/// The first rows of a report, each with its colour if it is a module.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ranking {
    pub(crate) filter: Filter,
    pub(crate) key: Key,
    pub(crate) limit: u64,
}

impl Query for Ranking {
    type Answer = Rows<(Row, Option<u16>)>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let Loaded { profile, labels, selection, threads, .. } = session.current()?;
        let filter = &self.filter;
        let table = match self.key {
            Key::Module => &selection.of(profile, filter).modules(profile),
            Key::Process => &threads.get(filter, || by_thread(profile, filter)).processes,
            Key::Thread => &threads.get(filter, || by_thread(profile, filter)).threads,
            key => &report(profile, filter, key)?,
        };
        Ok(Rows::of(&table.rows, 0..self.limit, |row| {
            let module = profile.modules.iter().find(|(_, module)| module.name == row.name);
            (row.clone(), module.map(|(id, _)| labels.hues[id.index()]))
        }))
    }
}

/// What the filter's menus offer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Choices {
    pub(crate) event: EventId,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Menus {
    pub(crate) processes: Vec<Row>,
    pub(crate) threads: Vec<Row>,
    /// Nodes, sockets, dies, cores and single CPUs, each with its CPUs.
    pub(crate) cpu_groups: Vec<(String, Vec<u32>)>,
}

impl Query for Choices {
    type Answer = Menus;

    async fn answer(self, session: &mut Session) -> Result<Menus> {
        let (Loaded { profile, threads, .. }, filter) =
            (session.current()?, Filter::event(self.event));
        let ThreadReports { processes, threads } =
            threads.get(&filter, || by_thread(profile, &filter));
        let busiest = |table: &Report| table.rows.iter().take(MOST_CHOICES).cloned().collect();
        let mut cpu_groups = Vec::new();
        if let Ok(cpus) = report(profile, &filter, Key::Cpu) {
            for (_, title, by) in GROUPS {
                let groups = profile.topology.members(by);
                if groups.len() > 1 && groups.values().any(|cpus| cpus.len() > 1) {
                    cpu_groups.extend(
                        groups.into_iter().map(|(id, cpus)| (format!("{title} {id}"), cpus)),
                    );
                }
            }
            cpu_groups.extend(cpus.rows.iter().map(|row| (row.name.clone(), lone_cpu(row))));
        }
        Ok(Menus { processes: busiest(processes), threads: busiest(threads), cpu_groups })
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OverTime {
    pub(crate) filter: Filter,
    pub(crate) lanes: Lanes,
    pub(crate) span_ns: Range<u64>,
    pub(crate) buckets: usize,
}

impl Query for OverTime {
    type Answer = Timeline;

    async fn answer(self, session: &mut Session) -> Result<Timeline> {
        let profile = &session.current()?.profile;
        Ok(timeline(profile, &self.filter, self.lanes, self.span_ns, self.buckets))
    }
}

/// The report by a group of CPUs, with the CPUs of each row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) filter: Filter,
    pub(crate) key: Key,
}

impl Query for Load {
    type Answer = Vec<(Row, Vec<u32>)>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let profile = &session.current()?.profile;
        let level = GROUPS.iter().filter(|(key, ..)| *key == self.key);
        let groups = level.flat_map(|&(.., by)| profile.topology.members(by));
        let mut groups: foldhash::HashMap<_, _> =
            groups.map(|(id, cpus)| (id.to_string(), cpus)).collect();
        let rows = report(profile, &self.filter, self.key)?.rows.into_iter();
        Ok(rows
            .map(|row| (row.clone(), groups.remove(&row.name).unwrap_or_else(|| lone_cpu(&row))))
            .collect())
    }
}

fn lone_cpu(row: &Row) -> Vec<u32> {
    row.id.into_iter().map(i32::cast_unsigned).collect()
}

/// The end and the weight of a counter's first intervals.
#[derive(Serialize, Deserialize)]
pub(crate) struct Intervals {
    pub(crate) filter: Filter,
}

impl Query for Intervals {
    type Answer = Rows<(u64, u64)>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let all = intervals(&session.current()?.profile, &self.filter, Key::Process)?;
        Ok(Rows::of(&all, 0..500, |interval| (interval.end_ns, interval.report.total.weight)))
    }
}
