//! The samples of one event, a column per field.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

use super::column::{BLOCK_ROWS, Buffer, Column, keep_heap_ahead};
use super::{LinesId, StackId, ThreadId};
use crate::query::Sums;

/// One row of [`Samples`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// When it was taken; 0 unless [`Event::has_time`](super::Event::has_time).
    pub time_ns: u64,
    /// The thread that was running.
    pub thread: ThreadId,
    /// The CPU's number; 0 unless [`Event::has_cpu`](super::Event::has_cpu).
    pub cpu: u32,
    /// The call stack, which has at least one frame.
    pub stack: StackId,
    /// The source lines of the stack's functions; by default none. See [`Lines`](super::Lines).
    pub lines: LinesId,
    /// The sampled address, relative to the [`OffsetBase`](super::OffsetBase) of the innermost
    /// frame's module. For display, use [`Profile::resolve_address`](super::Profile::resolve_address).
    pub leaf_offset: u64,
    /// How many samples the row stands for: 1, except in a format that stores histograms.
    pub count: u64,
    /// How much of the event the row stands for, in [`Event::unit`](super::Event::unit).
    pub weight: u64,
}

/// Which of the widest columns a pass reads.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    /// `time_ns`.
    pub(crate) time: bool,
    /// `lines` and `leaf_offset`.
    pub(crate) place: bool,
}

impl Detail {
    pub(crate) const ALL: Self = Self { time: true, place: true };
    pub(crate) const TIME: Self = Self { time: true, place: false };
    pub(crate) const NONE: Self = Self { time: false, place: false };
}

/// Read as signed numbers, the kernel's addresses lie near the offsets in files, so a block is narrow.
const SIGN: u64 = 1 << 63;

/// Rows in no particular order.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Time, leaf offset, count and weight.
    wide: [Column<u64>; 4],
    /// Thread, CPU, stack and lines.
    narrow: [Column<u32>; 4],
    /// Of all rows, once a query has needed them.
    pub(crate) sums: OnceLock<Sums>,
}

type Buffers = ([Buffer<u64>; 4], [Buffer<u32>; 4]);

impl Samples {
    /// Appends a row.
    #[inline(always)]
    pub fn push(&mut self, sample: Sample) {
        self.extend(&[sample], |&sample| sample);
    }

    /// Appends the sample of each of `rows`, a column at a time.
    #[inline(always)]
    pub(crate) fn extend<R>(&mut self, mut rows: &[R], sample: impl Fn(&R) -> Sample) {
        self.sums.take();
        while !rows.is_empty() {
            let ([time_ns, leaf_offset, count, weight], [thread, cpu, stack, lines]) =
                (&mut self.wide, &mut self.narrow);
            let now;
            (now, rows) = rows.split_at(rows.len().min(BLOCK_ROWS - time_ns.open.len()));
            let samples = || now.iter().map(&sample);
            time_ns.open.extend(samples().map(|it| it.time_ns));
            leaf_offset.open.extend(samples().map(|it| it.leaf_offset ^ SIGN));
            count.open.extend(samples().map(|it| it.count));
            weight.open.extend(samples().map(|it| it.weight));
            thread.open.extend(samples().map(|it| it.thread.0));
            cpu.open.extend(samples().map(|it| it.cpu));
            stack.open.extend(samples().map(|it| it.stack.0));
            lines.open.extend(samples().map(|it| it.lines.0));
            if time_ns.open.len() == BLOCK_ROWS {
                self.close_block();
            }
        }
    }

    #[cold]
    fn close_block(&mut self) {
        keep_heap_ahead();
        self.wide.iter_mut().for_each(Column::close_block);
        self.narrow.iter_mut().for_each(Column::close_block);
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.wide[0].len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The times of the earliest and the latest row.
    pub(crate) fn span_ns(&self) -> Option<RangeInclusive<u64>> {
        self.wide[0].spans().reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
    }

    /// Whether clearly most rows lie within `time_ns`.
    pub(crate) fn are_mostly_within(&self, time_ns: &Range<u64>) -> bool {
        let is_within = |span: &RangeInclusive<u64>| {
            time_ns.contains(span.start()) && time_ns.contains(span.end())
        };
        2 * BLOCK_ROWS * self.wide[0].spans().filter(is_within).count() > self.len() + BLOCK_ROWS
    }

    /// Visits every row.
    #[inline]
    pub fn for_each(&self, visit: impl FnMut(Sample)) {
        self.for_each_within(None, &|_| true, Detail::ALL, visit);
    }

    /// Visits every row of `time_ns`, or all, but may pass over those whose threads lie in a
    /// range that is not `wanted`. The fields that `detail` leaves out mean nothing.
    #[inline]
    pub(crate) fn for_each_within(
        &self,
        time_ns: Option<&Range<u64>>,
        wanted: &dyn Fn(RangeInclusive<u64>) -> bool,
        detail: Detail,
        mut visit: impl FnMut(Sample),
    ) {
        let (mut buffers, mut is_first) = (Buffers::default(), true);
        for (index, (span, threads)) in self.wide[0].spans().zip(self.narrow[0].spans()).enumerate()
        {
            if time_ns.is_some_and(|range| range.end <= *span.start() || *span.end() < range.start)
                || !wanted(threads)
            {
                continue;
            }
            let cuts = time_ns.filter(|it| !(it.contains(span.start()) && it.contains(span.end())));
            let read = [detail.time || cuts.is_some(), detail.place, true, true];
            for ((column, buffer), is_read) in self.wide.iter().zip(&mut buffers.0).zip(read) {
                if is_read || is_first {
                    column.read_block(index, buffer);
                }
            }
            let read = [true, true, true, detail.place];
            for ((column, buffer), is_read) in self.narrow.iter().zip(&mut buffers.1).zip(read) {
                if is_read || is_first {
                    column.read_block(index, buffer);
                }
            }
            is_first = false;
            Self::visit_block(&buffers, cuts.cloned(), &mut visit);
        }
    }

    /// A browser optimises a function only between calls, so this loop must not join the outer one.
    #[inline(never)]
    fn visit_block(
        (wide, narrow): &Buffers,
        within_ns: Option<Range<u64>>,
        visit: &mut impl FnMut(Sample),
    ) {
        let rows = narrow[0].values.len();
        let [time_ns, leaf_offset, count, weight] = wide.each_ref().map(|it| &it.values[..rows]);
        let [thread, cpu, stack, lines] = narrow.each_ref().map(|it| &it.values[..rows]);
        for row in 0..rows {
            if within_ns.as_ref().is_none_or(|range| range.contains(&time_ns[row])) {
                visit(Sample {
                    time_ns: time_ns[row],
                    thread: ThreadId(thread[row]),
                    cpu: cpu[row],
                    stack: StackId(stack[row]),
                    lines: LinesId(lines[row]),
                    leaf_offset: leaf_offset[row] ^ SIGN,
                    count: count[row],
                    weight: weight[row],
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_time_gives_its_rows_wherever_it_cuts_the_blocks() {
        let block = BLOCK_ROWS as u64;
        let row = |time_ns| Sample { time_ns, weight: time_ns / (2 * block), ..Sample::default() };
        let mut samples = Samples::default();
        samples.extend(&Vec::from_iter(0..4 * block + 5), |&time_ns| row(time_ns));
        assert_eq!(samples.span_ns(), Some(0..=4 * block + 4));
        for range in [0..0, 1..block, block - 1..3 * block + 1, 4 * block..4 * block + 2] {
            let mut found = Vec::new();
            samples
                .for_each_within(Some(&range), &|_| true, Detail::ALL, |sample| found.push(sample));
            assert_eq!(found, Vec::from_iter(range.map(row)));
        }
    }
}
