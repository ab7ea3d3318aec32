//! Branch stacks: a count, the hardware's index if asked for, the branches, and their counters if asked for.

use crate::Result;
use crate::cursor::Cursor;
use crate::field::{Hex, List, PutField, ToEnd, Words, fields, packed};
use crate::perf::BranchSampleType;
use crate::sink::Sink;

packed! {
    /// What the CPU knows about a branch. Each flag is 0 or 1.
    pub struct BranchFlags(c_bitfield = true) {
        /// It was mispredicted.
        pub mispredicted: u8 = 0..1,
        /// It was predicted.
        pub predicted: u8 = 1..2,
        /// It was inside a transaction.
        pub in_transaction: u8 = 2..3,
        /// It was a transaction's abort.
        pub abort: u8 = 3..4,
        /// Cycles since the previous branch.
        pub cycles: u16 = 4..20,
        /// The kernel's `PERF_BR_*` type.
        pub kind: u8 = 20..24,
        /// Whether it was speculative, and on the right path.
        pub speculation: u8 = 24..26,
        /// The type, when `kind` is 15.
        pub new_kind: u8 = 26..30,
        /// The privilege level of its target.
        pub privilege: u8 = 30..33,
        /// Unassigned bits.
        pub reserved: u32 = 33..64,
    }
}

fields! {
    /// A taken branch.
    pub struct Branch {
        /// The branch instruction's address.
        pub from: u64 as Hex,
        /// Its target.
        pub to: u64 as Hex,
        /// What the CPU knows about it.
        pub flags: BranchFlags,
    }
}

/// The last branches before a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BranchStack<'a> {
    /// The hardware's index of the newest branch, with [`BranchSampleType::HW_INDEX`].
    pub hw_index: u64,
    /// The branches, newest first.
    pub branches: List<'a, Branch>,
    /// A word of event counts for each branch, with [`BranchSampleType::COUNTERS`].
    pub counters: Words<'a>,
}

impl<'a> BranchStack<'a> {
    pub(super) fn take_if(
        present: bool,
        input: &mut Cursor<'a>,
        kind: BranchSampleType,
    ) -> Result<Self> {
        const WHAT: &str = "a sample's branch stack";
        if !present {
            return Ok(Self::default());
        }
        let count = input.read(WHAT)?;
        Ok(Self {
            hw_index: input.read_if(kind.contains(BranchSampleType::HW_INDEX), WHAT)?,
            branches: List::take(input, count, WHAT)?,
            counters: Words::take(
                input,
                if kind.contains(BranchSampleType::COUNTERS) { count } else { 0 },
                WHAT,
            )?,
        })
    }

    pub(super) fn emit<S: Sink>(&self, kind: BranchSampleType, out: &mut S) {
        out.count::<u64>("nr_branches", self.branches.len());
        out.field_if(kind.contains(BranchSampleType::HW_INDEX), "hw_index", &self.hw_index);
        out.field_as::<ToEnd, _>("branches", &self.branches);
        if kind.contains(BranchSampleType::COUNTERS) {
            out.require_len(
                "the number of branch counters",
                self.counters.len(),
                self.branches.len(),
            );
            out.field_as::<ToEnd, _>("branch_counters", &self.counters);
        }
    }
}
