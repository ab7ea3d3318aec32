//! The table of record types, and the body that each one has.

use super::*;
use crate::cursor::Cursor;
use crate::field::{Field, constants};
use crate::perf::{RawFeature, Sample};

/// The body of a record of one type.
pub trait RecordBody: Copy {
    /// The record's type.
    fn kind(&self) -> RecordType;

    #[doc(hidden)]
    fn emit_body<S: Sink>(&self, layout: &Layout, default_id: u64, out: &mut S);

    /// Sets the flags that tell a reader how to take the body.
    #[doc(hidden)]
    #[inline]
    fn adjust(&self, misc: Misc) -> Misc {
        misc
    }

    #[doc(hidden)]
    #[inline]
    fn includes_trailer(&self) -> bool {
        false
    }

    /// How many bytes must follow the record.
    #[doc(hidden)]
    #[inline]
    fn payload_len(&self) -> u64 {
        0
    }
}

/// `plain` bodies are a list of fields; `special` ones implement [`RecordBody`] themselves.
macro_rules! record_types {
    (
        plain { $($(#[$doc:meta])* $number:literal $constant:ident $variant:ident($ty:ty) $({ $($extra:tt)* })?,)* }
        special { $($(#[$special_doc:meta])* $special_number:literal $special_constant:ident $special:ident($special_ty:ty),)* }
    ) => {
        constants! {
            /// The type of a record. The kernel's are below 64, and simpleperf's above 32768.
            pub struct RecordType(u32) {
                $($(#[$doc])* $constant = $number,)*
                $($(#[$special_doc])* $special_constant = $special_number,)*
            }
        }

        /// The body of a record of any type.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        #[expect(clippy::large_enum_variant, reason = "there is no heap to box a sample on")]
        pub enum Body<'a> {
            $($(#[$doc])* $variant($ty),)*
            $($(#[$special_doc])* $special($special_ty),)*
            /// A type that this crate does not know.
            Unknown(Unknown<'a>),
        }

        $(
            #[allow(single_use_lifetimes, clippy::extra_unused_lifetimes)]
            impl<'a> RecordBody for $ty {
                #[inline]
                fn kind(&self) -> RecordType {
                    RecordType::$constant
                }

                #[inline]
                fn emit_body<S: Sink>(&self, _: &Layout, _: u64, out: &mut S) {
                    self.emit(out);
                }

                $($($extra)*)?
            }
        )*

        impl<'a> Body<'a> {
            fn parse_plain(kind: RecordType, input: &mut Cursor<'a>) -> Result<Self> {
                Ok(match kind {
                    $(RecordType::$constant => Self::$variant(input.read(stringify!($constant))?),)*
                    _ => Self::Unknown(Unknown { kind, bytes: input.take_rest() }),
                })
            }
        }

        record_types!(@dispatch $($variant)* $($special)* Unknown);
    };
    (@dispatch $($variant:ident)*) => {
        impl RecordBody for Body<'_> {
            fn kind(&self) -> RecordType {
                match self { $(Self::$variant(body) => body.kind(),)* }
            }

            fn emit_body<S: Sink>(&self, layout: &Layout, default_id: u64, out: &mut S) {
                match self { $(Self::$variant(body) => body.emit_body(layout, default_id, out),)* }
            }

            fn adjust(&self, misc: Misc) -> Misc {
                match self { $(Self::$variant(body) => body.adjust(misc),)* }
            }

            fn payload_len(&self) -> u64 {
                match self { $(Self::$variant(body) => RecordBody::payload_len(body),)* }
            }
        }
    };
}

record_types! {
    plain {
        /// A file was mapped.
        1 MMAP Mmap(Mmap<'a>),
        /// Records were dropped because the buffer was full.
        2 LOST Lost(Lost),
        /// A thread was named.
        3 COMM Comm(Comm<'a>),
        /// A thread ended.
        4 EXIT Exit(Exit),
        /// The kernel paused sampling.
        5 THROTTLE Throttle(Throttle),
        /// The kernel resumed sampling.
        6 UNTHROTTLE Unthrottle(Unthrottle),
        /// A thread or process began.
        7 FORK Fork(Fork),
        /// Hardware trace data is ready.
        11 AUX Aux(Aux),
        /// A hardware trace began.
        12 ITRACE_START ItraceStart(ItraceStart),
        /// Samples were dropped.
        13 LOST_SAMPLES LostSamples(LostSamples),
        /// A thread came to or left a CPU.
        14 SWITCH Switch(Switch),
        /// A CPU changed threads.
        15 SWITCH_CPU_WIDE SwitchCpuWide(SwitchCpuWide),
        /// A thread's namespaces.
        16 NAMESPACES Namespaces(Namespaces<'a>),
        /// A kernel symbol came or went.
        17 KSYMBOL Ksymbol(Ksymbol<'a>),
        /// A BPF program came or went.
        18 BPF_EVENT BpfEvent(BpfEvent),
        /// A control group was made.
        19 CGROUP Cgroup(Cgroup<'a>),
        /// Kernel code was changed.
        20 TEXT_POKE TextPoke(TextPoke<'a>),
        /// The id of an event in the hardware trace.
        21 AUX_OUTPUT_HW_ID AuxOutputHwId(AuxOutputHwId),
        /// The user frames of earlier samples.
        22 CALLCHAIN_DEFERRED CallchainDeferred(CallchainDeferred<'a>),
        /// An event, in a pipe.
        64 HEADER_ATTR HeaderAttr(HeaderAttr<'a>),
        /// An event's name, in an old pipe.
        65 HEADER_EVENT_TYPE HeaderEventType(HeaderEventType<'a>),
        /// Tracepoint formats, in a pipe.
        66 HEADER_TRACING_DATA HeaderTracingData(HeaderTracingData<'a>) {
            fn payload_len(&self) -> u64 {
                if self.inline_data().is_empty() { self.size.into() } else { 0 }
            }
        },
        /// A file's build id, in a pipe.
        67 HEADER_BUILD_ID HeaderBuildId(HeaderBuildId<'a>),
        /// The recorder emptied every buffer once.
        68 FINISHED_ROUND FinishedRound(FinishedRound),
        /// The CPU and thread of each event id.
        69 ID_INDEX IdIndex(IdIndex<'a>),
        /// The settings of a hardware trace.
        70 AUXTRACE_INFO AuxtraceInfo(AuxtraceInfo<'a>),
        /// Hardware trace data follows.
        71 AUXTRACE Auxtrace(Auxtrace) {
            fn payload_len(&self) -> u64 {
                self.size
            }
        },
        /// A hardware trace could not be decoded.
        72 AUXTRACE_ERROR AuxtraceError(AuxtraceError<'a>),
        /// The threads that were measured.
        73 THREAD_MAP ThreadMap(ThreadMap<'a>),
        /// The CPUs that were measured.
        74 CPU_MAP CpuMap(CpuMap<'a>),
        /// The options of `perf stat`.
        75 STAT_CONFIG StatConfig(StatConfig<'a>),
        /// A counter's value.
        76 STAT Stat(Stat),
        /// An interval of `perf stat` ended.
        77 STAT_ROUND StatRound(StatRound),
        /// An event's unit, scale, name or CPUs.
        78 EVENT_UPDATE EventUpdate(EventUpdate<'a>),
        /// How to turn the CPU's time stamps into sample times.
        79 TIME_CONV TimeConv(TimeConv),
        /// A feature, in a pipe.
        80 HEADER_FEATURE HeaderFeature(RawFeature<'a>),
        /// A piece of the zstd stream.
        81 COMPRESSED Compressed(Compressed<'a>),
        /// The records that describe the state at the start have ended.
        82 FINISHED_INIT FinishedInit(FinishedInit),
        /// A piece of the zstd stream, padded.
        83 COMPRESSED2 Compressed2(Compressed2<'a>),
        /// A BPF program's metadata.
        84 BPF_METADATA BpfMetadata(BpfMetadata<'a>),
        /// The scheduler's counters for a CPU.
        85 SCHEDSTAT_CPU SchedstatCpu(SchedstatCpu),
        /// The scheduler's counters for a domain.
        86 SCHEDSTAT_DOMAIN SchedstatDomain(SchedstatDomain<'a>),
        /// simpleperf: the text of `/proc/kallsyms`.
        32769 SIMPLEPERF_KERNEL_SYMBOL KernelSymbols(KernelSymbols<'a>),
        /// simpleperf: a piece of a record that is too long for one.
        32772 SIMPLEPERF_SPLIT Split(Split<'a>),
        /// simpleperf: the pieces have ended.
        32773 SIMPLEPERF_SPLIT_END SplitEnd(SplitEnd),
        /// simpleperf: more event ids.
        32774 SIMPLEPERF_EVENT_ID EventIds(EventIds<'a>),
        /// simpleperf: the formats of tracepoints.
        32777 SIMPLEPERF_TRACING_DATA SimpleperfTracingData(SimpleperfTracingData<'a>),
    }
    special {
        /// A thread's final counter values.
        8 READ Read(Read<'a>),
        /// A sample.
        9 SAMPLE Sample(Sample<'a>),
        /// A file was mapped; with its inode or build id.
        10 MMAP2 Mmap2(Mmap2<'a>),
    }
}

impl RecordType {
    /// Whether the kernel writes it, and not the recording tool.
    #[inline]
    pub const fn is_from_kernel(self) -> bool {
        self.0 < 64
    }

    /// Whether it ends in a [`SampleId`], when its event asks for those.
    #[inline]
    pub const fn has_trailer(self) -> bool {
        self.is_from_kernel() && self.0 != Self::SAMPLE.0
    }

    /// Whether it is simpleperf's, whose misc field is the top half of a 32-bit size.
    #[inline]
    pub const fn has_wide_size(self) -> bool {
        self.0 > 32768
    }

    /// Whether padding would change its meaning. perf accepts no other type at an unaligned size.
    #[inline]
    pub(crate) const fn forbids_padding(self) -> bool {
        matches!(
            self,
            Self::HEADER_TRACING_DATA
                | Self::HEADER_FEATURE
                | Self::COMPRESSED
                | Self::SIMPLEPERF_SPLIT
        )
    }
}

impl<'a> Body<'a> {
    /// The body in `input`, and what is left after it.
    pub(super) fn parse(
        raw: &RawRecord<'a>,
        layout: &Layout,
        mut input: Cursor<'a>,
    ) -> Result<(Self, &'a [u8])> {
        let body = match raw.kind {
            RecordType::SAMPLE => {
                return layout
                    .sample(raw)?
                    .parse_with_tail()
                    .map(|(sample, tail)| (Self::Sample(sample), tail));
            }
            RecordType::READ => Self::Read(Read::take(&mut input, layout.read_format)?),
            RecordType::MMAP2 => Self::Mmap2(Mmap2::take(&mut input, raw.misc)?),
            kind => Self::parse_plain(kind, &mut input)?,
        };
        Ok((body, input.rest()))
    }
}

/// The body of a record whose type this crate does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Unknown<'a> {
    /// The record's type.
    pub kind: RecordType,
    /// Its bytes, without header and trailer.
    pub bytes: &'a [u8],
}

impl RecordBody for Unknown<'_> {
    fn kind(&self) -> RecordType {
        self.kind
    }

    fn emit_body<S: Sink>(&self, _: &Layout, _: u64, out: &mut S) {
        out.field_as::<ToEnd, _>("bytes", &self.bytes);
    }
}

impl RecordBody for Sample<'_> {
    #[inline(always)]
    fn kind(&self) -> RecordType {
        RecordType::SAMPLE
    }

    #[inline(always)]
    fn emit_body<S: Sink>(&self, layout: &Layout, default_id: u64, out: &mut S) {
        self.emit(layout, if self.id == 0 { default_id } else { self.id }, out);
    }
}

/// Copies the record as it is, trailer included, into a file of the same byte order.
impl RecordBody for RawRecord<'_> {
    #[inline]
    fn kind(&self) -> RecordType {
        self.kind
    }

    #[inline]
    fn emit_body<S: Sink>(&self, _: &Layout, _: u64, out: &mut S) {
        if out.order() != self.order {
            out.refuse(
                ErrorKind::Unsupported,
                "the type of a raw record in the other byte order",
                self.kind.0.into(),
            );
        }
        out.field_as::<ToEnd, _>("bytes", &self.body);
    }

    #[inline]
    fn includes_trailer(&self) -> bool {
        true
    }

    #[inline]
    fn payload_len(&self) -> u64 {
        if self.kind.is_from_kernel() {
            0
        } else {
            RawRecord::payload_len(*self).unwrap_or_default()
        }
    }
}
