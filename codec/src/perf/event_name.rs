//! The names that perf gives to generic events, for files that store none.

use core::fmt;

use super::{Attr, EventType};

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// For each operation, its accesses and its misses.
const CACHE_RESULTS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

impl Attr {
    /// The event's generic name, such as `cycles`, or else its type and config.
    pub fn name(&self) -> impl fmt::Display + use<> {
        let Self { kind, config, .. } = *self;
        // On a hybrid CPU the top half of a generic event's config picks the PMU.
        let generic = config as u32 as usize;
        fmt::from_fn(move |out| {
            let name = match kind {
                EventType::HARDWARE => HARDWARE.get(generic).map(|name| out.write_str(name)),
                EventType::SOFTWARE => SOFTWARE.get(generic).map(|name| out.write_str(name)),
                EventType::HW_CACHE => {
                    let result = CACHE_RESULTS
                        .get(generic >> 8 & 0xff)
                        .and_then(|results| results.get(generic >> 16));
                    CACHES
                        .get(generic & 0xff)
                        .zip(result)
                        .map(|(cache, result)| write!(out, "{cache}-{result}"))
                }
                EventType::TRACEPOINT => Some(write!(out, "tracepoint {config}")),
                EventType::RAW => Some(write!(out, "raw {config:#x}")),
                _ => None,
            };
            name.unwrap_or_else(|| write!(out, "type {} config {config:#x}", kind.0))
        })
    }
}
