//! Groups of CPUs, as `perf stat --per-core` and its kin form them.

use core::fmt;
use core::ops::RangeInclusive;

use super::Env;
use crate::field::{List, Text};

/// A set of CPUs as Linux spells it, such as `0-3,8,10-11`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CpuList<'a>(pub Text<'a>);

impl<'a> CpuList<'a> {
    /// Its ranges. A part that is no range is left out.
    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u32>> + use<'a> {
        self.0.to_str().unwrap_or_default().trim().split(',').filter_map(|part| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.parse().ok()?..=last.parse().ok()?)
        })
    }

    /// Whether it holds `cpu`.
    pub fn contains(&self, cpu: u32) -> bool {
        self.ranges().any(|range| range.contains(&cpu))
    }
}

/// What to group CPUs by. There is no cluster: perf.data does not store which one a CPU is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Aggregation {
    /// One group for all.
    Global,
    /// NUMA nodes.
    Node,
    /// Sockets.
    Socket,
    /// Dies.
    Die,
    /// The caches of this level.
    Cache(u32),
    /// Cores.
    Core,
    /// Single CPUs.
    Cpu,
}

/// Names a group of CPUs, or a thread. `None` means "not aggregated by this".
///
/// Ids sort as in perf, by the fields in the order below. perf does not compare `cpu`; here it
/// comes last, so that ids that differ never sort as equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AggrCpuId {
    /// The NUMA node.
    pub node: Option<u32>,
    /// The socket.
    pub socket: Option<u32>,
    /// The die in that socket.
    pub die: Option<u32>,
    /// The level of `cache`.
    pub cache_level: Option<u32>,
    /// The first CPU that shares the cache.
    pub cache: Option<u32>,
    /// The core in that socket and die.
    pub core: Option<u32>,
    /// An index into the file's [`ThreadMap`](super::ThreadMap).
    pub thread: Option<u32>,
    /// The CPU.
    pub cpu: Option<u32>,
}

/// As perf prints it: `N0`, `S1-D0-C3`, `S0-D0-L3-ID8` or `CPU5`.
impl fmt::Display for AggrCpuId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { node, socket, die, cache_level, cache, core, thread, cpu } = *self;
        let parts = [
            ("N", node),
            ("S", socket),
            ("D", die),
            ("L", cache_level),
            ("ID", cache),
            ("C", core),
            ("T", thread),
            ("CPU", cpu),
        ];
        let mut separator = "";
        for (prefix, id) in parts.into_iter().filter_map(|(prefix, id)| Some((prefix, id?))) {
            write!(out, "{separator}{prefix}{id}")?;
            separator = "-";
        }
        if separator.is_empty() { out.write_str("all") } else { Ok(()) }
    }
}

impl Env<'_> {
    /// The group that `cpu` is in, or `None` if the file does not say.
    ///
    /// Before Linux 4.4 perf stored which CPUs share a socket or core, but not its id. Those are
    /// then numbered in the order that the file lists them.
    pub fn aggregate(&self, cpu: u32, by: Aggregation) -> Option<AggrCpuId> {
        let topology = &self.topology;
        let ids = topology.cpus.get(cpu as usize);
        let socket = || id_or_position(ids.map(|ids| ids.socket), topology.sibling_cores, cpu);
        let die = || id_or_position(topology.die_ids.get(cpu as usize), topology.sibling_dies, cpu);
        let none = AggrCpuId::default();
        Some(match by {
            Aggregation::Global => none,
            Aggregation::Cpu => AggrCpuId { cpu: Some(cpu), ..none },
            Aggregation::Node => AggrCpuId {
                node: Some(
                    self.numa_nodes.iter().find(|node| CpuList(node.cpus).contains(cpu))?.node,
                ),
                ..none
            },
            Aggregation::Socket => AggrCpuId { socket: Some(socket()?), ..none },
            Aggregation::Die => AggrCpuId { socket: Some(socket()?), die: Some(die()?), ..none },
            Aggregation::Core => {
                let core = id_or_position(ids.map(|ids| ids.core), topology.sibling_threads, cpu)?;
                AggrCpuId { socket: Some(socket()?), die: die(), core: Some(core), ..none }
            }
            Aggregation::Cache(level) => {
                let shared = self
                    .caches
                    .iter()
                    .find(|cache| cache.level == level && CpuList(cache.cpus).contains(cpu))?;
                let cache = CpuList(shared.cpus).ranges().map(|range| *range.start()).min();
                AggrCpuId {
                    socket: Some(socket()?),
                    die: die(),
                    cache_level: Some(level),
                    cache,
                    ..none
                }
            }
        })
    }
}

fn id_or_position<'a>(id: Option<i32>, siblings: List<'a, Text<'a>>, cpu: u32) -> Option<u32> {
    let position = || {
        siblings.iter().position(|cpus| CpuList(cpus).contains(cpu)).map(|position| position as u32)
    };
    id.and_then(|id| id.try_into().ok()).or_else(position)
}
