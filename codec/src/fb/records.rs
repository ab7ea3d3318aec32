//! Procedures, call sites and basic blocks, and checked runs of them.

use core::marker::PhantomData;
use core::ops::Range;

use super::{Layout, SectionHeader};
use crate::field::{Field, fields};
use crate::sink::Inspect;
use crate::{Error, ErrorKind, Inspector, Result};

fields! {
    /// `FB_per_proc`.
    pub struct Procedure {
        /// The line that it starts on.
        pub start_line: u32,
        /// How often it was called.
        pub invocations: u32,
        /// The cycles spent in it, without its callees (inferred).
        pub cycles: u64,
        /// Where the name of its source file starts in the string section.
        pub filename_off: u64,
        /// Where its own name starts there.
        pub procname_off: u64,
        /// The first of the calls that are made to it.
        pub call_index: u32,
        /// How many of them there are.
        pub call_num: u32,
        /// The first of its blocks.
        pub bb_index: u32,
        /// How many of them there are.
        pub bb_num: u32,
        /// Unused.
        pub reserved: [u32; 2],
    }

    /// `FB_per_call`: one place from which a procedure is called.
    pub struct Call {
        /// The line of the call, less the start line of the caller (inferred).
        pub relative_line: u32,
        /// How often the call was made.
        pub invocations: u32,
        /// The caller's index among the procedures, from 0 (inferred).
        pub caller_index: u32,
    }

    /// `FB_per_bb`: one basic block.
    pub struct Block {
        /// Its line, less the start line of its procedure.
        pub relative_line: u32,
        /// How often it ran.
        pub freq: u32,
        /// Its column.
        pub column: u16,
        /// Unused.
        pub unused: u16,
    }
}

/// What [`Records`] can hold. It cannot be implemented outside this crate.
pub trait Record: for<'a> Field<'a> {}

impl Record for Procedure {}
impl Record for Call {}
impl Record for Block {}
impl Record for SectionHeader {}

/// A run of records. In a file that was cut short, those before the cut can still be read.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Records<'a, T> {
    file: &'a [u8],
    layout: Layout,
    start: u64,
    stride: u32,
    len: u32,
    record: PhantomData<T>,
}

impl<'a, T: Record> Records<'a, T> {
    pub(super) fn new(file: &'a [u8], layout: Layout, start: u64, stride: u32, len: u32) -> Self {
        Self { file, layout, start, stride, len, record: PhantomData }
    }

    /// How many records the file claims to have.
    pub fn len(&self) -> u32 {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many of them lie wholly inside the file.
    pub fn present(&self) -> u32 {
        let room = (self.file.len() as u64).saturating_sub(self.start);
        room.checked_div(self.stride.into()).unwrap_or(0).min(self.len.into()) as u32
    }

    /// Where record `index` starts in the file.
    #[inline]
    pub fn offset(&self, index: u32) -> u64 {
        self.start.saturating_add(u64::from(index) * u64::from(self.stride))
    }

    /// Record `index`.
    #[inline]
    pub fn get(&self, index: u32) -> Result<T> {
        if index >= self.len {
            return Err(Error::new(ErrorKind::Invalid, self.start, "an index", index.into()));
        }
        T::parse(&mut self.layout.cursor(self.file, self.offset(index)))
    }

    /// The records in order. An error ends them.
    pub fn iter(&self) -> impl Iterator<Item = Result<T>> + Clone + use<'a, T> {
        let records = *self;
        (0..self.len).scan(false, move |failed, index| {
            (!*failed).then(|| records.get(index)).inspect(|record| *failed = record.is_err())
        })
    }

    /// Shows the fields of record `index`, and returns where it lies.
    pub fn inspect(&self, index: u32, inspector: &mut dyn Inspector) -> Result<Range<usize>> {
        let start = self.offset(index) as usize;
        Ok(start..start + show(&self.get(index)?, self.layout, inspector))
    }

    /// The `len` records from `index` on.
    pub(super) fn run(&self, index: u32, len: u32, what: &'static str) -> Result<Self> {
        let end = u64::from(index) + u64::from(len);
        if len > 0 && end > self.len.into() {
            return Err(Error::new(ErrorKind::Invalid, self.start, what, end));
        }
        Ok(Self { start: self.offset(index), len, ..*self })
    }
}

/// Returns the length of the fields.
pub(super) fn show<'a>(
    value: &impl Field<'a>,
    layout: Layout,
    inspector: &mut dyn Inspector,
) -> usize {
    let mut out = Inspect { inspector, order: layout.order, position: 0 };
    value.emit(&mut out);
    out.position
}
