//! Fixed tables of counters, for instrumented firmware.

use embedded_io::Write;
use heapless::Vec;

use super::{BlockCount, CallCount, Layout, ProcedureCounts, write};
use crate::{Error, ErrorKind, Result, WriteError};

/// Names a procedure of the [`Builder`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ProcedureId(u32);

/// Names a call site of the [`Builder`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CallId {
    index: u32,
    callee: ProcedureId,
}

/// Names a block of the [`Builder`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BlockId(u32);

/// The first and last of a procedure's calls or blocks, which may be declared in any order.
type Ends = Option<(u32, u32)>;

#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct Chains<T, const N: usize> {
    /// Each with the index of the next in its chain, or 0 at the end.
    items: Vec<(T, u32), N>,
}

impl<T: Copy, const N: usize> Chains<T, N> {
    fn push(&mut self, ends: &mut Ends, item: T, what: &'static str) -> Result<u32> {
        let index = self.items.len() as u32;
        self.items.push((item, 0)).map_err(|_| full(what, N))?;
        let (_, last) = ends.get_or_insert((index, index));
        if let Some((_, next)) = self.items.get_mut(*last as usize).filter(|_| *last != index) {
            *next = index;
        }
        *last = index;
        Ok(index)
    }

    fn iter(&self, ends: Ends) -> impl Iterator<Item = T> {
        let first = ends.and_then(|(first, _)| self.items.get(first as usize));
        let after = |&&(_, next): &&(T, u32)| self.items.get(next as usize).filter(|_| next != 0);
        core::iter::successors(first, after).map(|&(item, _)| item)
    }
}

fn full(what: &'static str, capacity: usize) -> Error {
    Error::new(ErrorKind::NoRoom, 0, what, capacity as u64 + 1)
}

/// Counts calls and blocks, with room for `PROCEDURES` procedures, `CALLS` call sites and
/// `BLOCKS` blocks. Declare each once, count as the program runs, and write at any time.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Builder<'a, const PROCEDURES: usize, const CALLS: usize, const BLOCKS: usize> {
    procedures: Vec<ProcedureCounts<'a, Ends, Ends>, PROCEDURES>,
    calls: Chains<CallCount, CALLS>,
    blocks: Chains<BlockCount, BLOCKS>,
}

impl<const P: usize, const C: usize, const B: usize> Default for Builder<'_, P, C, B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, const P: usize, const C: usize, const B: usize> Builder<'a, P, C, B> {
    /// Empty tables.
    pub const fn new() -> Self {
        Self {
            procedures: Vec::new(),
            calls: Chains { items: Vec::new() },
            blocks: Chains { items: Vec::new() },
        }
    }

    /// Declares a procedure that starts on `start_line` of `file`.
    pub fn procedure(
        &mut self,
        name: &'a str,
        file: &'a str,
        start_line: u32,
    ) -> Result<ProcedureId> {
        let (invocations, cycles, callers, blocks) = Default::default();
        self.procedures
            .push(ProcedureCounts { name, file, start_line, invocations, cycles, callers, blocks })
            .map_err(|_| full("the table of procedures", P))?;
        Ok(ProcedureId(self.procedures.len() as u32 - 1))
    }

    /// Declares that `caller` calls `callee` on `line` of its file.
    pub fn call_site(
        &mut self,
        caller: ProcedureId,
        line: u32,
        callee: ProcedureId,
    ) -> Result<CallId> {
        let relative_line = line.wrapping_sub(find(&mut self.procedures, caller)?.start_line);
        let call = CallCount { caller: caller.0, relative_line, count: 0 };
        let ends = &mut find(&mut self.procedures, callee)?.callers;
        Ok(CallId { index: self.calls.push(ends, call, "the table of call sites")?, callee })
    }

    /// Declares a block of `procedure`, at `line` and `column` of its file.
    pub fn block(&mut self, procedure: ProcedureId, line: u32, column: u16) -> Result<BlockId> {
        let procedure = find(&mut self.procedures, procedure)?;
        let relative_line = line.wrapping_sub(procedure.start_line);
        let block = BlockCount { relative_line, column, count: 0 };
        self.blocks.push(&mut procedure.blocks, block, "the table of blocks").map(BlockId)
    }

    /// Counts calls from a call site, which are invocations of its callee too.
    #[inline]
    pub fn count_call(&mut self, call: CallId, count: u32) {
        if let Some((site, _)) = self.calls.items.get_mut(call.index as usize) {
            site.count = site.count.saturating_add(count.into());
            self.count_entry(call.callee, count);
        }
    }

    /// Counts invocations that come from no call site, such as those of an interrupt handler.
    #[inline]
    pub fn count_entry(&mut self, procedure: ProcedureId, count: u32) {
        if let Some(procedure) = self.procedures.get_mut(procedure.0 as usize) {
            procedure.invocations = procedure.invocations.saturating_add(count.into());
        }
    }

    /// Counts runs of a block.
    #[inline]
    pub fn count_block(&mut self, block: BlockId, count: u32) {
        if let Some((block, _)) = self.blocks.items.get_mut(block.0 as usize) {
            block.count = block.count.saturating_add(count.into());
        }
    }

    /// Adds cycles that were spent in a procedure itself, and not in its callees.
    #[inline]
    pub fn add_cycles(&mut self, procedure: ProcedureId, cycles: u64) {
        if let Some(procedure) = self.procedures.get_mut(procedure.0 as usize) {
            procedure.cycles = procedure.cycles.saturating_add(cycles);
        }
    }

    /// Writes the file, and returns the divisor that [`write()`] describes.
    pub fn write<W: Write>(
        &self,
        out: &mut W,
        layout: Layout,
    ) -> Result<u64, WriteError<W::Error>> {
        let procedures = self.procedures.iter().map(|procedure| {
            let ProcedureCounts { name, file, start_line, invocations, cycles, .. } = *procedure;
            let callers = self.calls.iter(procedure.callers);
            let blocks = self.blocks.iter(procedure.blocks);
            ProcedureCounts { name, file, start_line, invocations, cycles, callers, blocks }
        });
        write(out, layout, procedures)
    }
}

fn find<T>(procedures: &mut [T], ProcedureId(index): ProcedureId) -> Result<&mut T> {
    let unknown = || Error::new(ErrorKind::Invalid, 0, "a procedure's id", index.into());
    procedures.get_mut(index as usize).ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SliceFile;
    use crate::fb::File;

    #[test]
    fn a_count_past_32_bits_scales_all_of_them_and_none_to_zero() {
        let mut counts = Builder::<2, 0, 4>::new();
        let [a, b] = ["a", "b"].map(|name| counts.procedure(name, "a.c", 1).unwrap());
        let [hot, other, rare, _never] = [a, b, a, a].map(|p| counts.block(p, 2, 1).unwrap());
        (0..3).for_each(|_| counts.count_block(hot, u32::MAX));
        counts.count_block(other, 300);
        counts.count_block(rare, 1);
        counts.add_cycles(b, 900);

        let mut buffer = [0; 512];
        let mut out = SliceFile::new(&mut buffer);
        assert_eq!(counts.write(&mut out, Layout::I386), Ok(3));
        let file = File::parse(out.into_written()).unwrap();
        file.check().unwrap();
        assert!(file.blocks().iter().map(|block| block.unwrap().freq).eq([u32::MAX, 1, 0, 100]));
        assert_eq!(file.procedures().get(1).unwrap().cycles, 300);
    }

    #[test]
    fn a_full_table_says_so() {
        let mut counts = Builder::<1, 0, 0>::new();
        let only = counts.procedure("a", "a.c", 1).unwrap();
        assert_eq!(counts.procedure("b", "a.c", 9).unwrap_err().kind, ErrorKind::NoRoom);
        assert_eq!(counts.call_site(only, 2, only).unwrap_err().kind, ErrorKind::NoRoom);
        assert_eq!(counts.block(only, 2, 1).unwrap_err().kind, ErrorKind::NoRoom);
    }
}
