//! Features that describe the recording machine.

use super::Shape;
use crate::Result;
use crate::cursor::Cursor;
use crate::field::{Counted, Field, Hex, List, PutField, Text, ToEnd, Words, fields};
use crate::sink::Sink;

fields! {
    /// How many CPUs there are.
    pub struct NrCpus {
        /// Those present, which are numbered from 0. hiperf writes 0.
        pub available: u32,
        /// Those running.
        pub online: u32,
    }

    /// Where a CPU lies. An id is negative if the kernel did not know it.
    pub struct CpuIds {
        /// Its core, which is unique only within its socket and die.
        pub core: i32,
        /// Its socket.
        pub socket: i32,
    }

    /// A NUMA node.
    pub struct NumaNode<'a> {
        /// Its number.
        pub node: u32,
        /// Its memory in KiB.
        pub mem_total: u64,
        /// Its free memory in KiB.
        pub mem_free: u64,
        /// Its CPUs, as a [`CpuList`](crate::perf::CpuList).
        pub cpus: Text<'a>,
    }

    /// An event source.
    pub struct PmuMapping<'a> {
        /// The type of its events.
        pub kind: u32,
        /// Its name.
        pub name: Text<'a>,
    }

    /// The CPU caches.
    pub struct Caches<'a> {
        /// Always 1.
        pub version: u32,
        /// The caches.
        pub caches: List<'a, Cache<'a>>,
    }

    /// A CPU cache.
    pub struct Cache<'a> {
        /// 1 for L1, and so on.
        pub level: u32,
        /// The length of a line in bytes.
        pub line_size: u32,
        /// Its sets.
        pub sets: u32,
        /// Its ways.
        pub ways: u32,
        /// `Data`, `Instruction` or `Unified`.
        pub kind: Text<'a>,
        /// Its size, such as `32K`.
        pub size: Text<'a>,
        /// The CPUs that share it, as a [`CpuList`](crate::perf::CpuList).
        pub cpus: Text<'a>,
    }

    /// Which physical memory belongs to which node.
    pub struct MemTopology<'a> {
        /// Always 1.
        pub version: u64,
        /// The bytes that a bit stands for.
        pub block_size: u64,
        /// The nodes.
        pub nodes: List<'a, MemoryNode<'a>> as Counted<u64>,
    }

    /// Something that a PMU can do.
    pub struct Capability<'a> {
        /// Its name.
        pub name: Text<'a>,
        /// Its value.
        pub value: Text<'a>,
    }

    /// What a PMU can do.
    pub struct PmuCaps<'a> {
        /// Its capabilities.
        pub capabilities: List<'a, Capability<'a>>,
        /// Its name.
        pub pmu: Text<'a>,
    }

    /// A kind of core.
    pub struct HybridNode<'a> {
        /// Its PMU.
        pub pmu: Text<'a>,
        /// Its CPUs, as a [`CpuList`](crate::perf::CpuList).
        pub cpus: Text<'a>,
    }

    /// The scheduler's domains.
    pub struct CpuDomains<'a> {
        /// The version of `/proc/schedstat`.
        pub version: u32 as Shape,
        /// The most domains of any CPU.
        pub max_domains: u32,
        /// The CPUs that have domains.
        pub cpus: List<'a, DomainsOfCpu<'a>> as ToEnd,
    }

    /// The scheduler's domains of one CPU.
    pub struct DomainsOfCpu<'a> {
        /// The CPU.
        pub cpu: u32,
        /// Its domains.
        pub domains: List<'a, Domain<'a>>,
    }

    /// The ELF machine of the recorder.
    pub struct ElfMachine {
        /// Its `e_machine`.
        pub machine: u32,
        /// Its `e_flags`.
        pub flags: u32 as Hex,
    }
}

/// Which CPUs share a socket, a die and a core. Each text is a [`CpuList`](crate::perf::CpuList).
///
/// The section has no version: older writers simply stop earlier.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CpuTopology<'a> {
    /// The CPUs of each socket.
    pub sibling_cores: List<'a, Text<'a>>,
    /// The CPUs of each core.
    pub sibling_threads: List<'a, Text<'a>>,
    /// The ids of each available CPU, or nothing.
    pub cpus: List<'a, CpuIds>,
    /// The CPUs of each die, or nothing.
    pub sibling_dies: List<'a, Text<'a>>,
    /// The die of each available CPU, or nothing.
    pub die_ids: List<'a, i32>,
}

/// The shape is the number of available CPUs.
impl<'a> Field<'a> for CpuTopology<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let cpu_count = input.shape;
        let mut topology = Self {
            sibling_cores: List::parse(input)?,
            sibling_threads: List::parse(input)?,
            ..Self::default()
        };
        // Fewer than 8 bytes are the padding of a pipe's record.
        let has_more = |input: &Cursor| cpu_count > 0 && input.rest().len() >= 8;
        if has_more(input) {
            topology.cpus = List::take(input, cpu_count, "the CPUs' core and socket ids")?;
        }
        if has_more(input) {
            topology.sibling_dies = List::parse(input)?;
            topology.die_ids = List::take(input, cpu_count, "the CPUs' die ids")?;
        }
        Ok(topology)
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field("sibling_cores", &self.sibling_cores);
        out.field("sibling_threads", &self.sibling_threads);
        out.field_as::<ToEnd, _>("cpus", &self.cpus);
        if !self.die_ids.is_empty() {
            out.require_len("the number of die ids", self.die_ids.len(), self.cpus.len());
            out.field("sibling_dies", &self.sibling_dies);
            out.field_as::<ToEnd, _>("die_ids", &self.die_ids);
        }
    }
}

/// The physical memory of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MemoryNode<'a> {
    /// Its number.
    pub node: u64,
    /// How many blocks the bitmap covers.
    pub size: u64,
    /// The bitmap's length in bits, which repeats `size`.
    pub bits: u64,
    /// A bit for each block that belongs to it.
    pub bitmap: Words<'a>,
}

impl<'a> Field<'a> for MemoryNode<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (node, size, bits) = (u64::parse(input)?, u64::parse(input)?, u64::parse(input)?);
        Ok(Self {
            node,
            size,
            bits,
            bitmap: Words::take(input, bits.div_ceil(64), "a memory node's bitmap")?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.require_len(
            "the length of a memory node's bitmap",
            self.bitmap.len(),
            self.bits.div_ceil(64) as usize,
        );
        out.field("node", &self.node);
        out.field("size", &self.size);
        out.field("bits", &self.bits);
        out.field_as::<ToEnd, _>("bitmap", &self.bitmap);
    }
}

/// A domain of the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Domain<'a> {
    /// Its number.
    pub domain: u32,
    /// Its name: present from version 17 on, and only then.
    pub name: Option<Text<'a>>,
    /// Its CPUs as a hexadecimal mask.
    pub cpu_mask: Text<'a>,
    /// Its CPUs as a [`CpuList`](crate::perf::CpuList).
    pub cpus: Text<'a>,
}

/// The shape is the version of `/proc/schedstat`.
impl<'a> Field<'a> for Domain<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        Ok(Self {
            domain: u32::parse(input)?,
            name: (input.shape >= 17).then(|| Text::parse(input)).transpose()?,
            cpu_mask: Text::parse(input)?,
            cpus: Text::parse(input)?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field("domain", &self.domain);
        self.name.iter().for_each(|name| out.field("name", name));
        out.field("cpu_mask", &self.cpu_mask);
        out.field("cpus", &self.cpus);
    }
}
