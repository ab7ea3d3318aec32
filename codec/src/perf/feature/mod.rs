//! Features: sections that describe the recording. A seekable file lists them in a table after
//! its data; a pipe sends each in a record. Nothing in them is aligned (`tools/perf/util/header.c`).

mod build_ids;
mod machine;
mod recording;
mod simpleperf;

pub use build_ids::*;
pub use machine::*;
pub use recording::*;
pub use simpleperf::*;

use crate::cursor::Cursor;
use crate::field::{
    Encoding, Field, List, Plain, PutField, Text, ToEnd, constants, encoding_or_plain,
};
use crate::sink::{Fill, Inspect, Measure, Sink};
use crate::{ByteOrder, ErrorKind, Inspector, Result};

macro_rules! features {
    ($($(#[$doc:meta])* $number:literal $constant:ident $variant:ident($ty:ty $(as $encoding:ty)?),)*) => {
        constants! {
            /// The number of a feature. simpleperf's start at 128, and hiperf's at 192.
            pub struct FeatureId(u64) {
                $($(#[$doc])* $constant = $number,)*
            }
        }

        /// A decoded feature.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum Feature<'a> {
            $($(#[$doc])* $variant($ty),)*
            /// A feature that this crate does not know, whose bytes are its section's tail; or an
            /// empty one, such as that which ends the features of a pipe.
            Other(FeatureId),
        }

        impl<'a> Feature<'a> {
            /// Its number.
            pub fn id(&self) -> FeatureId {
                match self {
                    $(Self::$variant(_) => FeatureId::$constant,)*
                    Self::Other(id) => *id,
                }
            }

            fn take(id: FeatureId, input: &mut Cursor<'a>) -> Result<Self> {
                if input.rest().is_empty() && !matches!(id, FeatureId::BRANCH_STACK | FeatureId::STAT) {
                    return Ok(Self::Other(id));
                }
                Ok(match id {
                    $(FeatureId::$constant => Self::$variant(
                        input.read_as::<encoding_or_plain!($($encoding)?), _>(concat!("the ", stringify!($constant), " feature"))?
                    ),)*
                    _ => Self::Other(id),
                })
            }

            fn emit<S: Sink>(&self, out: &mut S) {
                match self {
                    $(Self::$variant(value) => out.field_as::<encoding_or_plain!($($encoding)?), _>(stringify!($constant), value),)*
                    Self::Other(_) => {}
                }
            }
        }
    };
}

features! {
    /// The formats of tracepoints.
    1 TRACING_DATA TracingData(TracingData<'a>),
    /// The build ids of the sampled files.
    2 BUILD_ID BuildIds(BuildIds<'a>),
    /// The machine's name.
    3 HOSTNAME Hostname(Text<'a>),
    /// The kernel's release.
    4 OSRELEASE OsRelease(Text<'a>),
    /// perf's version.
    5 VERSION Version(Text<'a>),
    /// The architecture, as `uname -m` gives it.
    6 ARCH Arch(Text<'a>),
    /// How many CPUs there are.
    7 NRCPUS NrCpus(NrCpus),
    /// The processor's model name.
    8 CPUDESC CpuDesc(Text<'a>),
    /// The processor's vendor, family and model numbers.
    9 CPUID CpuId(Text<'a>),
    /// Memory in KiB.
    10 TOTAL_MEM TotalMem(u64),
    /// The recording command's words.
    11 CMDLINE Cmdline(List<'a, Text<'a>>),
    /// The events with their names.
    12 EVENT_DESC EventDescs(EventDescs<'a>),
    /// Which CPUs share a socket, a die and a core.
    13 CPU_TOPOLOGY CpuTopology(CpuTopology<'a>),
    /// The NUMA nodes.
    14 NUMA_TOPOLOGY NumaTopology(List<'a, NumaNode<'a>>),
    /// Samples have branch stacks.
    15 BRANCH_STACK BranchStack(Present),
    /// The kernel's event sources.
    16 PMU_MAPPINGS PmuMappings(List<'a, PmuMapping<'a>>),
    /// The groups of events.
    17 GROUP_DESC Groups(List<'a, GroupDesc<'a>>),
    /// Where the AUXTRACE records lie.
    18 AUXTRACE AuxtraceIndex(AuxtraceIndex<'a>),
    /// The file is from `perf stat record`.
    19 STAT Stat(Present),
    /// The CPU caches.
    20 CACHE Caches(Caches<'a>),
    /// The times of the first and last sample.
    21 SAMPLE_TIME SampleTime(SampleTime),
    /// Which physical memory belongs to which node.
    22 MEM_TOPOLOGY MemTopology(MemTopology<'a>),
    /// The clock's resolution in nanoseconds.
    23 CLOCKID ClockResolution(u64),
    /// The file heads a directory: version 1 has more records in `data.N` files.
    24 DIR_FORMAT DirFormat(u64),
    /// The loaded BPF programs.
    25 BPF_PROG_INFO BpfPrograms(List<'a, BpfProgram<'a>>),
    /// Their type information.
    26 BPF_BTF BpfTypes(List<'a, BpfTypes<'a>>),
    /// How records are compressed. `perf stat record` writes it full of zeros.
    27 COMPRESSED Compression(Compression),
    /// What the CPU's PMU can do.
    28 CPU_PMU_CAPS CpuPmuCaps(List<'a, Capability<'a>>),
    /// The wall-clock time of a sample time.
    29 CLOCK_DATA ClockData(ClockData),
    /// The CPUs of each kind of core.
    30 HYBRID_TOPOLOGY HybridTopology(List<'a, HybridNode<'a>>),
    /// What the other PMUs can do.
    31 PMU_CAPS PmuCaps(List<'a, PmuCaps<'a>>),
    /// The scheduler's domains.
    32 CPU_DOMAIN_INFO CpuDomains(CpuDomains<'a>),
    /// The ELF machine of the recorder.
    33 E_MACHINE ElfMachine(ElfMachine),
    /// The length of a cache line in bytes.
    34 CLN_SIZE CacheLineSize(u32),
}

/// A feature, located but not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RawFeature<'a> {
    /// Its number.
    pub id: FeatureId,
    /// Its bytes.
    pub bytes: &'a [u8],
    /// Where they lie in the file.
    pub offset: u64,
    /// The file's byte order.
    pub order: ByteOrder,
}

impl<'a> RawFeature<'a> {
    /// Decodes it. CPU_TOPOLOGY needs `cpu_count`, which is [`NrCpus::available`]:
    /// [`Env::absorb`](super::Env::absorb) keeps track of that.
    pub fn parse(&self, cpu_count: u32) -> Result<FeatureSection<'a>> {
        let mut input = Cursor::new(self.bytes, self.offset, self.order);
        input.shape = cpu_count.into();
        Ok(FeatureSection { feature: Feature::take(self.id, &mut input)?, tail: input.rest() })
    }
}

/// The body of a HEADER_FEATURE record.
impl<'a> Field<'a> for RawFeature<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        Ok(Self {
            id: input.read("a feature's number")?,
            offset: input.offset(),
            order: input.order,
            bytes: input.take_rest(),
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field("feature", &self.id);
        if S::INSPECTS
            && let Ok(section) = RawFeature::parse(self, 0)
        {
            return section.emit_to(out);
        }
        if out.order() != self.order {
            out.refuse(
                ErrorKind::Unsupported,
                "the number of a raw feature in the other byte order",
                self.id.0,
            );
        }
        out.field_as::<ToEnd, _>("bytes", &self.bytes);
    }
}

/// A feature with whatever follows its known fields.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct FeatureSection<'a> {
    /// The known fields.
    pub feature: Feature<'a>,
    /// Padding, or fields newer than this crate.
    pub tail: &'a [u8],
}

impl<'a> From<Feature<'a>> for FeatureSection<'a> {
    fn from(feature: Feature<'a>) -> Self {
        Self { feature, tail: &[] }
    }
}

impl FeatureSection<'_> {
    /// How many bytes [`FeatureSection::emit`] writes.
    pub fn encoded_len(&self) -> Result<usize> {
        let mut measure = Measure::new(ByteOrder::NATIVE);
        self.emit_to(&mut measure);
        measure.finish()
    }

    /// Encodes the feature into the start of `buffer`, and returns its length.
    pub fn emit(&self, order: ByteOrder, buffer: &mut [u8]) -> Result<usize> {
        let len = self.encoded_len()?;
        self.emit_to(&mut Fill::new(buffer, len, order)?);
        Ok(len)
    }

    /// Shows every field to `inspector`, with the bytes that hold it.
    pub fn inspect(&self, order: ByteOrder, inspector: &mut dyn Inspector) {
        self.emit_to(&mut Inspect { inspector, order, position: 0 });
    }

    pub(crate) fn emit_to<S: Sink>(&self, out: &mut S) {
        self.feature.emit(out);
        out.field_as::<ToEnd, _>("tail", &self.tail);
    }
}

/// Reads a u32 version that is also the shape of the items that follow.
struct Shape;

impl Encoding<'_, u32> for Shape {
    fn parse(input: &mut Cursor<'_>) -> Result<u32> {
        u32::parse(input).inspect(|&version| input.shape = version.into())
    }

    fn emit<S: Sink>(version: &u32, out: &mut S) {
        Plain::emit(version, out);
    }
}
