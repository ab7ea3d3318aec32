//! A digest of the features that describe the recording machine.

use super::{
    Cache, CpuTopology, Feature, FeatureSection, NrCpus, NumaNode, PmuMapping, RawFeature,
};
use crate::Result;
use crate::field::{List, Text};

/// The recording machine, as in perf's `perf_session_env`. A field is `None` or empty until a
/// feature fills it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Env<'a> {
    /// The machine's name.
    pub hostname: Option<Text<'a>>,
    /// The kernel's release.
    pub os_release: Option<Text<'a>>,
    /// perf's version.
    pub version: Option<Text<'a>>,
    /// The architecture, as `uname -m` gives it.
    pub arch: Option<Text<'a>>,
    /// How many CPUs there are.
    pub nr_cpus: Option<NrCpus>,
    /// The processor's model name.
    pub cpu_desc: Option<Text<'a>>,
    /// The processor's vendor, family and model numbers.
    pub cpuid: Option<Text<'a>>,
    /// Memory in KiB.
    pub total_mem: Option<u64>,
    /// The recording command's words.
    pub cmdline: List<'a, Text<'a>>,
    /// Which CPUs share a socket, a die and a core.
    pub topology: CpuTopology<'a>,
    /// The NUMA nodes.
    pub numa_nodes: List<'a, NumaNode<'a>>,
    /// The kernel's event sources.
    pub pmu_mappings: List<'a, PmuMapping<'a>>,
    /// The CPU caches.
    pub caches: List<'a, Cache<'a>>,
}

impl<'a> Env<'a> {
    /// Decodes a feature, takes note of it and returns it. Pass features in the file's order.
    pub fn absorb(&mut self, raw: &RawFeature<'a>) -> Result<FeatureSection<'a>> {
        let section = raw.parse(self.nr_cpus.unwrap_or_default().available)?;
        match section.feature {
            Feature::Hostname(text) => self.hostname = Some(text),
            Feature::OsRelease(text) => self.os_release = Some(text),
            Feature::Version(text) => self.version = Some(text),
            Feature::Arch(text) => self.arch = Some(text),
            Feature::NrCpus(counts) => self.nr_cpus = Some(counts),
            Feature::CpuDesc(text) => self.cpu_desc = Some(text),
            Feature::CpuId(text) => self.cpuid = Some(text),
            Feature::TotalMem(kib) => self.total_mem = Some(kib),
            Feature::Cmdline(words) => self.cmdline = words,
            Feature::CpuTopology(topology) => self.topology = topology,
            Feature::NumaTopology(nodes) => self.numa_nodes = nodes,
            Feature::PmuMappings(mappings) => self.pmu_mappings = mappings,
            Feature::Caches(caches) => self.caches = caches.caches,
            _ => {}
        }
        Ok(section)
    }
}
