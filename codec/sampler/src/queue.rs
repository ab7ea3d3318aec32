//! Carries samples from the interrupt to the application, without a lock. `heapless::spsc` moves
//! one word a call, where this lets the producer and the encoder work in place.
//!
//! Entries differ in length, and are contiguous so that neither side has to wrap an index. They
//! fill the array from the top down, so that the producer, which goes outwards, leaves the words in
//! the order of the stream. The producer goes back to the top whenever it finds the queue empty,
//! and signals that by flipping the wrap bit of its position.
//!
//! ```text
//! sample:  stack entries, outermost first   pc    link     weight    bottom << 17 | context
//! scan:    stack words, outermost first     link  pc       weight    bottom << 17 | context
//! gap:                                      GAP   paused   dropped   bottom << 17
//!          ^ bottom                                                                    top ^
//! ```

use core::hint::assert_unchecked;
use core::slice;
use core::sync::atomic::AtomicU16;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const WRAP_BIT: usize = 1;
const BOTTOM_SHIFT: u32 = 17;

/// Marks an entry as a gap. It is neither a program counter, which is even, nor a scan's link.
pub(crate) const GAP: u32 = u32::MAX;

/// The memory of a queue.
#[derive(Clone, Copy, Debug)]
pub struct QueueMemory {
    start: *mut u32,
    len: usize,
}

impl QueueMemory {
    /// The lengths that a queue can have, in words.
    pub const LEN_RANGE: core::ops::Range<usize> = 5..0x8000;

    /// # Safety
    ///
    /// `len` must be in [`Self::LEN_RANGE`], and the `len` words at `start` must belong to one
    /// profiler, which must always be given the same ones.
    #[inline(always)]
    pub const unsafe fn new(start: *mut u32, len: usize) -> Self {
        Self { start, len }
    }
}

/// How much of the queue was in use before a push.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    Empty,
    Low,
    /// More than half, or too much for the entry.
    High,
}

/// An entry in the queue.
pub(crate) struct Entry<'a> {
    /// The stack entries from the outermost in, the program counter, and the link register.
    pub(crate) words: &'a mut [u32],
    pub(crate) weight: &'a mut u32,
    pub(crate) context_bits: u32,
}

/// The two ends of the queue. Each is `index << 1 | wrap bit`.
pub(crate) struct Positions {
    written: AtomicU16,
    read: AtomicU16,
}

impl Positions {
    pub(crate) const fn new() -> Self {
        Self { written: AtomicU16::new(0), read: AtomicU16::new(0) }
    }
}

/// A queue whose entries have at most `max_stack_len` stack entries each.
#[derive(Clone, Copy)]
pub(crate) struct Queue<'a> {
    pub(crate) positions: &'a Positions,
    pub(crate) memory: QueueMemory,
    pub(crate) max_stack_len: usize,
}

impl Queue<'_> {
    /// Adds an entry, and returns how full the queue was, or `None` if the entry does not fit.
    /// `fill_slots` fills its argument from the last slot down, and returns how many it left unused.
    /// With the `fixed_words` above them, they must be 4 or more.
    ///
    /// # Safety
    ///
    /// No other `push` may be running.
    #[inline(always)]
    pub(crate) unsafe fn push<const FIXED_WORDS: usize>(
        self,
        fixed_words: [u32; FIXED_WORDS],
        fill_slots: impl FnOnce(&mut [u32]) -> usize,
    ) -> Option<Fill> {
        let len = self.memory.len;
        let mut position = usize::from(self.positions.written.load(Relaxed));
        if position == usize::from(self.positions.read.load(Acquire)) {
            position = !position & WRAP_BIT | len << 1;
        }
        let start = (position >> 1).checked_sub(FIXED_WORDS)?;
        let max_len = self.max_stack_len + 4 - FIXED_WORDS;
        let floor = if len > FIXED_WORDS + max_len { start.saturating_sub(max_len) } else { 0 };
        // SAFETY: these words are in the array, and the consumer reads only those above them.
        let (fixed, slots) = unsafe {
            let fixed = &mut *self.memory.start.add(start).cast::<[u32; FIXED_WORDS]>();
            (fixed, slice::from_raw_parts_mut(self.memory.start.add(floor), start - floor))
        };
        *fixed = fixed_words;
        let bottom = floor + fill_slots(slots);
        let fill = match position >> 1 {
            index if index == len => Fill::Empty,
            // A stack is truncated only where an empty queue could not hold it either.
            _ if bottom == 0 => return None,
            index if index < len / 2 => Fill::High,
            _ => Fill::Low,
        };
        fixed[FIXED_WORDS - 1] |= (bottom as u32) << BOTTOM_SHIFT;
        self.positions.written.store((position & WRAP_BIT | bottom << 1) as u16, Release);
        Some(fill)
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.memory.len
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.positions.written.load(Relaxed) == self.positions.read.load(Relaxed)
    }

    /// Passes the oldest entry to `consume`, and removes it if that returns `true`.
    /// Returns whether an entry was removed.
    ///
    /// # Safety
    ///
    /// No other `pop_if` may be running on these positions.
    #[inline(always)]
    pub(crate) unsafe fn pop_if(self, consume: impl FnOnce(Entry<'_>) -> bool) -> bool {
        let written = usize::from(self.positions.written.load(Acquire));
        let mut position = usize::from(self.positions.read.load(Relaxed));
        if position == written {
            return false;
        }
        if (position ^ written) & WRAP_BIT != 0 {
            position = written & WRAP_BIT | self.memory.len << 1;
        }
        let words_end = (position >> 1) - 2;
        // SAFETY: `push` left a whole entry here, and does not write it until `read` has passed it.
        let (bottom, entry) = unsafe {
            let [weight, head] = &mut *self.memory.start.add(words_end).cast::<[u32; 2]>();
            let bottom = (*head >> BOTTOM_SHIFT) as usize;
            let len = words_end - bottom;
            // This spares the encoder its own checks of the length.
            assert_unchecked((2..=2 + self.max_stack_len).contains(&len));
            let words = slice::from_raw_parts_mut(self.memory.start.add(bottom), len);
            (bottom, Entry { words, weight, context_bits: *head })
        };
        let is_consumed = consume(entry);
        if is_consumed {
            self.positions.read.store((position & WRAP_BIT | bottom << 1) as u16, Release);
        }
        is_consumed
    }

    /// Returns a copy of the positions, through which the entries can be read without freeing them.
    #[inline(always)]
    pub(crate) fn copy_positions(self) -> Positions {
        let copy = |position: &AtomicU16| AtomicU16::new(position.load(Acquire));
        Positions { written: copy(&self.positions.written), read: copy(&self.positions.read) }
    }
}
