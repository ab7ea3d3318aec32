//! The buffer that a pass reads records through.

use profcodec::perf::{Frame, Framer};

use super::walk::Stop;

/// Only simpleperf's can pass 64 KiB; its longest holds the kernel's symbols, about 10 MiB.
const MAX_RECORD_LEN: usize = 256 << 20;

/// A buffer that is filled at its end and cut into frames from its start.
pub(super) struct Window {
    /// At the start of `bytes`, and after the `drained` ones.
    first: Framer,
    next: Framer,
    bytes: Vec<u8>,
    drained: usize,
    filled: usize,
}

/// Frames that have been visited once, in the buffer that they came in.
pub(super) struct Piece {
    framer: Framer,
    bytes: Vec<u8>,
    len: usize,
}

impl Piece {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn for_each(&self, mut visit: impl FnMut(Frame<'_>)) {
        let (mut framer, mut rest) = (self.framer.clone(), &self.bytes[..self.len]);
        // It has left the CPU's nearest caches, and these reads bring it back faster than hops do.
        let lines = rest.as_chunks::<64>().0.iter();
        std::hint::black_box(lines.fold(0, |all, [byte, ..]| all | byte));
        while let Ok(Some(frame)) = framer.next(&mut rest) {
            visit(frame);
        }
    }

    pub(super) fn into_buffer(self) -> Vec<u8> {
        self.bytes
    }
}

impl Window {
    pub(super) fn new(framer: Framer, len: usize) -> Self {
        Self { first: framer.clone(), next: framer, bytes: vec![0; len], drained: 0, filled: 0 }
    }

    /// Where the next frame starts.
    pub(super) fn offset(&self) -> u64 {
        self.next.offset()
    }

    /// Where the next bytes go. A full buffer is given to `exchange`, for one to go on in.
    ///
    /// It grows only when one record fills it, and so never beyond twice the bytes that really came.
    pub(super) fn room(&mut self, exchange: impl FnOnce(Piece) -> Vec<u8>) -> &mut [u8] {
        let len = self.bytes.len();
        if self.filled == len && self.drained == 0 {
            self.bytes.resize(2 * len + 8, 0);
        } else if self.filled == len {
            let rest = self.bytes[self.drained..].to_vec();
            self.bytes = exchange(self.take_piece());
            self.bytes.resize(len, 0);
            self.bytes[..rest.len()].copy_from_slice(&rest);
            self.filled = rest.len();
        }
        &mut self.bytes[self.filled..]
    }

    /// Gives up its buffer, with the frames that have been visited.
    pub(super) fn take_piece(&mut self) -> Piece {
        self.filled = 0;
        Piece {
            framer: std::mem::replace(&mut self.first, self.next.clone()),
            bytes: std::mem::take(&mut self.bytes),
            len: std::mem::take(&mut self.drained),
        }
    }

    /// Takes note of `added` new bytes, and visits the frames that are now whole.
    /// A browser optimises a function only between calls, so this loop must not join the outer one.
    #[inline(never)]
    pub(super) fn drain(
        &mut self,
        added: usize,
        mut visit: impl FnMut(Frame<'_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.filled += added;
        let (mut framer, mut rest) = (self.next.clone(), &self.bytes[self.drained..self.filled]);
        let outcome = loop {
            match framer.next(&mut rest) {
                Ok(Some(frame)) if let Err(stop) = visit(frame) => break Err(stop),
                Ok(Some(_)) => {}
                Ok(None) => break Ok(()),
                Err(error) => break Err(error.into()),
            }
        };
        let (needs, offset) = (framer.needs(rest), framer.offset());
        (self.next, self.drained) = (framer, self.filled - rest.len());
        if outcome.is_ok() && needs > MAX_RECORD_LEN {
            let cause = format!(
                "at byte {offset}, a record of {needs} bytes is over the limit of {} MiB",
                MAX_RECORD_LEN >> 20
            );
            return Err(Stop::Damage { offset, cause, is_truncation: false });
        }
        outcome
    }

    pub(super) fn finish(&self) -> profcodec::Result<()> {
        self.next.finish(&self.bytes[self.drained..self.filled])
    }
}
