//! The records of `perf stat record`, and the maps that its indexes refer to.

use crate::cursor::Cursor;
use crate::field::{
    Counted, Encoding, Field, List, PutField, Text, ToEnd, Width, Words, constants, fields,
};
use crate::sink::Sink;
use crate::{ErrorKind, Result};

constants! {
    /// An option of `perf stat`.
    pub struct StatOption(u64) {
        /// How it grouped CPUs. The numbers differ between versions of perf.
        AGGR_MODE = 0,
        /// The milliseconds between rounds, or 0.
        INTERVAL = 1,
        /// Whether it scaled counts.
        SCALE = 2,
        /// The cache level that it grouped by.
        AGGR_LEVEL = 3,
    }
}

fields! {
    /// The threads that were measured.
    pub struct ThreadMap<'a> {
        /// The threads.
        pub threads: List<'a, ThreadMapEntry<'a>> as Counted<u64>,
    }

    /// A thread that was measured.
    pub struct ThreadMapEntry<'a> {
        /// Its id, or -1 for all.
        pub pid: i64,
        /// Its name.
        pub name: Text<'a> as Width<16>,
    }

    /// The options of `perf stat`.
    pub struct StatConfig<'a> {
        /// The options.
        pub options: List<'a, StatConfigEntry> as Counted<u64>,
    }

    /// An option and its value.
    pub struct StatConfigEntry {
        /// The option.
        pub option: StatOption,
        /// Its value.
        pub value: u64,
    }

    /// A counter's running totals on one CPU and thread.
    pub struct Stat {
        /// One of the event's ids.
        pub id: u64,
        /// An index into the event's [`CpuMap`], not a CPU's number.
        pub cpu_index: u32,
        /// An index into the [`ThreadMap`].
        pub thread_index: u32,
        /// The count.
        pub value: u64,
        /// How long the event was enabled.
        pub time_enabled_ns: u64,
        /// How long it was counting.
        pub time_running_ns: u64,
    }

    /// Ends the [`Stat`] records of one interval.
    pub struct StatRound {
        /// 0 for an interval, 1 for the end of the run.
        pub kind: u64,
        /// The time since the start.
        pub time_ns: u64,
    }

    /// Consecutive CPUs.
    pub struct CpuRange {
        /// 1 if "any CPU" comes before them.
        pub any_cpu: u8,
        /// Unused.
        pub reserved: u8,
        /// The first.
        pub first: u16,
        /// The last.
        pub last: u16,
    }
}

/// The CPUs that were measured, in whichever encoding was shortest.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum CpuMap<'a> {
    /// Their numbers; 65535 is "any CPU".
    List(List<'a, u16>),
    /// A bitmap in 32-bit words.
    Mask32(List<'a, u32>),
    /// A bitmap in 64-bit words.
    Mask64 {
        /// Unused.
        padding: [u8; 4],
        /// The words.
        words: Words<'a>,
    },
    /// A range.
    Range(CpuRange),
}

impl CpuMap<'_> {
    /// Passes each CPU to `visit` in the order of their indexes. `None` is "any CPU".
    pub fn for_each(&self, mut visit: impl FnMut(Option<u32>)) {
        let mut visit_bits = |base: usize, word: u64| {
            (0..64)
                .filter(|bit| word >> bit & 1 != 0)
                .for_each(|bit| visit(Some(base as u32 + bit)));
        };
        match self {
            Self::Mask32(words) => words
                .iter()
                .enumerate()
                .for_each(|(index, word)| visit_bits(index * 32, word.into())),
            Self::Mask64 { words, .. } => {
                words.iter().enumerate().for_each(|(index, word)| visit_bits(index * 64, word))
            }
            Self::List(cpus) => {
                cpus.iter().for_each(|cpu| visit((cpu != u16::MAX).then_some(cpu.into())))
            }
            Self::Range(range) => {
                let any = (range.any_cpu != 0).then_some(None);
                any.into_iter()
                    .chain((range.first..=range.last).map(|cpu| Some(cpu.into())))
                    .for_each(visit);
            }
        }
    }
}

impl<'a> Field<'a> for CpuMap<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        match u16::parse(input)? {
            0 => Counted::<u16>::parse(input).map(Self::List),
            1 => match (u16::parse(input)?.into(), u16::parse(input)?) {
                (count, 4) => List::take(input, count, "").map(Self::Mask32),
                (count, 8) => Ok(Self::Mask64 {
                    padding: input.array()?,
                    words: Words::take(input, count, "")?,
                }),
                (_, size) => {
                    Err(input.error(ErrorKind::Invalid, "the word size of a CPU map", size.into()))
                }
            },
            2 => CpuRange::parse(input).map(Self::Range),
            encoding => Err(input.error(
                ErrorKind::Unsupported,
                "the encoding of a CPU map",
                encoding.into(),
            )),
        }
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        let mask_header = |out: &mut S, count, word_size: u16| {
            out.field("encoding", &1_u16);
            out.count::<u16>("nr", count);
            out.field("word_size", &word_size);
        };
        match self {
            Self::List(cpus) => {
                out.field("encoding", &0_u16);
                out.field_as::<Counted<u16>, _>("cpus", cpus);
            }
            Self::Mask32(words) => {
                mask_header(out, words.len(), 4);
                out.field_as::<ToEnd, _>("mask", words);
            }
            Self::Mask64 { padding, words } => {
                mask_header(out, words.len(), 8);
                out.put(padding);
                out.field_as::<ToEnd, _>("mask", words);
            }
            Self::Range(range) => {
                out.field("encoding", &2_u16);
                range.emit(out);
            }
        }
    }
}
