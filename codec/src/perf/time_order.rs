//! Records in time order, without sorting or copying them.
//!
//! perf empties one CPU's buffer after another, so a file is a row of *runs* that are each in
//! order already. Merging them needs only a cursor for each.
//!
//! ```text
//! CPU 0   CPU 1       CPU 0   CPU 1
//! 1 5     2 3    |    6 9     4 7    |        | is FINISHED_ROUND
//! ```
//!
//! At a mark, no later record is older than the newest one before the *previous* mark. At the
//! second mark above, all up to 5 can go; at the first, nothing can, as 4 is yet to come.

use heapless::binary_heap::{BinaryHeap, Min, PeekMut};

use super::{Events, File, Layout, RawRecord, RecordType};
use crate::{Error, ErrorKind, Result};

/// So many bytes are fetched at a time: enough for memory to stream, and few enough to stay in the cache.
const FETCH_LEN: usize = 64 << 10;

/// Sorts by the time of its next record, and then by its place in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    time_ns: u64,
    next: u64,
    last: u64,
}

/// Records without a time go at once.
#[inline(always)]
fn sort_time(record: &RawRecord<'_>, layout: &Layout) -> u64 {
    layout.time_ns(record).filter(|&time_ns| time_ns != u64::MAX).unwrap_or_default()
}

impl<'a> File<'a> {
    /// Visits the records in time order, each with its event's layout. After damage, those before
    /// it are still visited. Compressed records are not opened.
    ///
    /// `RUNS` is the room for runs: twice the number of CPUs and a few more, if the file marks
    /// its rounds; otherwise one for each time that a record is older than the one before.
    #[inline]
    pub fn in_time_order<const RUNS: usize, const EVENTS: usize, const IDS: usize>(
        &self,
        events: &mut Events<EVENTS, IDS>,
        mut visit: impl FnMut(&RawRecord<'a>, &Layout),
    ) -> Result<()> {
        let mut runs = BinaryHeap::<Run, Min, RUNS>::new();
        let (mut newest_ns, mut fetched) = (0, 0);
        let mut records = self.records().inspect(|record| {
            if let Ok(record) = record
                && record.offset >= fetched as u64
            {
                fetched = self.fetch(record.offset as usize);
            }
        });
        loop {
            let settled_ns = newest_ns;
            let marked = scan_round(&mut records, events, &mut runs, &mut newest_ns);
            self.merge(
                &mut runs,
                if marked == Ok(true) { settled_ns } else { u64::MAX },
                events,
                &mut visit,
            )?;
            if !marked? {
                return Ok(());
            }
        }
    }

    /// Brings the bytes from `start` on near the CPU, and returns where they end. A scan that hops
    /// from one header to the next would wait for memory at each, while these reads overlap.
    #[inline(never)]
    fn fetch(&self, start: usize) -> usize {
        let lines = self
            .bytes
            .get(start..)
            .unwrap_or_default()
            .as_chunks::<64>()
            .0
            .iter()
            .take(FETCH_LEN / 64);
        core::hint::black_box(lines.fold(0, |all, [byte, ..]| all | byte));
        start.saturating_add(FETCH_LEN)
    }

    #[inline(always)]
    fn merge<const RUNS: usize, const EVENTS: usize, const IDS: usize>(
        &self,
        runs: &mut BinaryHeap<Run, Min, RUNS>,
        until_ns: u64,
        events: &Events<EVENTS, IDS>,
        visit: &mut impl FnMut(&RawRecord<'a>, &Layout),
    ) -> Result<()> {
        while let Some(mut run) = runs.peek_mut().filter(|run| run.time_ns <= until_ns) {
            let record = self.record_at(run.next)?;
            // Choosing the next record waits for memory, so that goes first and overlaps the visit.
            if run.next == run.last {
                PeekMut::pop(run);
            } else {
                run.next += record.size() as u64;
                if !record.kind.is_from_kernel() {
                    run.next += record.payload_len()?;
                }
                let next = self.record_at(run.next)?;
                run.time_ns = sort_time(&next, events.known_layout(&next)?);
                drop(run);
            }
            visit(&record, events.known_layout(&record)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn record_at(&self, offset: u64) -> Result<RawRecord<'a>> {
        RawRecord::again(self.bytes, offset, self.header.order)
            .ok_or_else(|| Error::new(ErrorKind::Truncated, offset, "a record", 0))
    }
}

/// Adds the runs up to the next mark, and tells whether there was one.
#[inline(always)]
fn scan_round<'a, const RUNS: usize, const EVENTS: usize, const IDS: usize>(
    records: &mut impl Iterator<Item = Result<RawRecord<'a>>>,
    events: &mut Events<EVENTS, IDS>,
    runs: &mut BinaryHeap<Run, Min, RUNS>,
    newest_ns: &mut u64,
) -> Result<bool> {
    let mut close = |run: Option<Run>| {
        let full = |run: Run| {
            Error::new(ErrorKind::NoRoom, run.next, "the table of runs", RUNS as u64 + 1)
        };
        run.map_or(Ok(()), |run| runs.push(run).map_err(full))
    };
    let (mut open, mut previous_ns): (Option<Run>, _) = (None, 0);
    let marked = loop {
        let timed = records.next().map(|record| {
            record.and_then(|record| Ok((record, sort_time(&record, events.layout_for(&record)?))))
        });
        let (record, time_ns) = match timed {
            Some(Ok(timed)) => timed,
            Some(Err(error)) => break Err(error),
            None => break Ok(false),
        };
        match &mut open {
            Some(run) if time_ns >= previous_ns => run.last = record.offset,
            _ => close(open.replace(Run { time_ns, next: record.offset, last: record.offset }))?,
        }
        (previous_ns, *newest_ns) = (time_ns, time_ns.max(*newest_ns));
        if record.kind == RecordType::FINISHED_ROUND {
            break Ok(true);
        }
    };
    close(open).and(marked)
}
