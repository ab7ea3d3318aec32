//! The machine that a profile was recorded on.

use serde::{Deserialize, Serialize};

/// What the file says about its machine and command, under the names of perf's `perf_session_env`.
/// A field is `None` or empty where the file does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    /// The machine's name.
    pub hostname: Option<String>,
    /// The kernel's release.
    pub os_release: Option<String>,
    /// The recording tool's version.
    pub version: Option<String>,
    /// The architecture, as `uname -m` gives it.
    pub arch: Option<String>,
    /// CPUs that were running.
    pub nr_cpus_online: Option<u32>,
    /// CPUs that were present.
    pub nr_cpus_avail: Option<u32>,
    /// The processor's model name.
    pub cpu_desc: Option<String>,
    /// The processor's vendor, family and model numbers.
    pub cpuid: Option<String>,
    /// Memory in KiB.
    pub total_mem: Option<u64>,
    /// The length of `cmdline`.
    pub nr_cmdline: usize,
    /// The recording command's words.
    pub cmdline: Vec<String>,
    /// The length of `sibling_cores`.
    pub nr_sibling_cores: usize,
    /// The CPUs of each socket, such as `0-3,8-11`.
    pub sibling_cores: Vec<String>,
    /// The length of `sibling_threads`.
    pub nr_sibling_threads: usize,
    /// The CPUs of each core.
    pub sibling_threads: Vec<String>,
    /// The length of `numa_nodes`.
    pub nr_numa_nodes: usize,
    /// The memory nodes.
    pub numa_nodes: Vec<NumaNode>,
    /// The length of `pmu_mappings`.
    pub nr_pmu_mappings: usize,
    /// The kernel's event sources.
    pub pmu_mappings: Vec<PmuMapping>,
}

/// A NUMA node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NumaNode {
    /// Its number.
    pub node: u32,
    /// Its memory in KiB.
    pub mem_total: u64,
    /// Its free memory in KiB.
    pub mem_free: u64,
    /// Its CPUs, such as `0-3,8-11`.
    pub cpus: String,
}

/// An event source and the number by which events refer to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PmuMapping {
    /// The `type` of its events.
    #[serde(rename = "type")]
    pub kind: u32,
    /// Its name.
    pub name: String,
}
