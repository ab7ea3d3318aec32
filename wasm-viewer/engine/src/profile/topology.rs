//! Which CPUs of the recording machine belong together.

use std::collections::BTreeMap;

use profcodec::perf::{AggrCpuId, Aggregation, Env};
use serde::{Deserialize, Serialize};

/// The most that Linux can be built for.
const MAX_CPUS: u32 = 8192;

/// A way to group CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CpuGroup {
    /// Each on its own.
    Cpu,
    /// By core.
    Core,
    /// By die.
    Die,
    /// By socket.
    Socket,
    /// By NUMA node.
    Node,
}

/// The groups of each CPU, as far as the file gives them.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    /// By CPU: its core, die, socket and node.
    cpus: Vec<[Option<AggrCpuId>; 4]>,
}

/// The names of one CPU's groups, as rows of a report have them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuPlace {
    /// The CPU's number.
    pub cpu: u32,
    /// Its core, such as `S0-D0-C3`.
    pub core: Option<String>,
    /// Its die, such as `S0-D0`.
    pub die: Option<String>,
    /// Its socket, such as `S0`.
    pub socket: Option<String>,
    /// Its NUMA node, such as `N0`.
    pub node: Option<String>,
}

impl Topology {
    pub(crate) fn new(env: &Env<'_>) -> Self {
        let count = env.nr_cpus.map_or(0, |cpus| cpus.available.max(cpus.online)).min(MAX_CPUS);
        let levels = [Aggregation::Core, Aggregation::Die, Aggregation::Socket, Aggregation::Node];
        Self { cpus: (0..count).map(|cpu| levels.map(|level| env.aggregate(cpu, level))).collect() }
    }

    /// The group that `cpu` is in, if the file says.
    pub fn group(&self, cpu: u32, by: CpuGroup) -> Option<AggrCpuId> {
        let [core, die, socket, node] = self.cpus.get(cpu as usize).copied().unwrap_or_default();
        match by {
            CpuGroup::Cpu => Some(AggrCpuId { cpu: Some(cpu), ..AggrCpuId::default() }),
            CpuGroup::Core => core,
            CpuGroup::Die => die,
            CpuGroup::Socket => socket,
            CpuGroup::Node => node,
        }
    }

    /// The CPUs of each group.
    pub fn members(&self, by: CpuGroup) -> BTreeMap<AggrCpuId, Vec<u32>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for cpu in 0..self.cpus.len() as u32 {
            self.group(cpu, by).into_iter().for_each(|id| groups.entry(id).or_default().push(cpu));
        }
        groups
    }

    /// Each CPU that the file places in any group.
    pub fn places(&self) -> Vec<CpuPlace> {
        let placed = (0..).zip(&self.cpus).filter(|(_, groups)| groups.iter().any(Option::is_some));
        placed
            .map(|(cpu, groups)| {
                let [core, die, socket, node] = groups.map(|id| id.map(|id| id.to_string()));
                CpuPlace { cpu, core, die, socket, node }
            })
            .collect()
    }
}
