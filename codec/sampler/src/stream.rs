//! Encodes the queue's entries, with the header and the task names among them.

use core::mem::take;

use profcodec::wire::{Context, Encoder, SampleInfo, Scan, ScanHistory, Weight};
use zerocopy::transmute_ref;

use crate::queue::{Entry, GAP};
use crate::{Firmware, arch};

/// The header, and the names of tasks 0 to 510.
const METADATA_COUNT: u16 = 512;

/// How many of the [`METADATA_COUNT`] items are due with each sample. It is a power of two.
#[derive(Clone, Copy)]
pub(crate) struct MetadataRate(u16);

impl MetadataRate {
    pub(crate) const LINK: Self = Self(1);

    /// Whichever bytes a ring of `capacity` retains, they must include every item.
    #[inline(always)]
    pub(crate) fn for_recorder(capacity: usize, is_scan: bool) -> Self {
        let sample_count =
            (capacity / if is_scan { 128 } else { 64 }).clamp(1, METADATA_COUNT.into());
        Self(METADATA_COUNT >> sample_count.ilog2())
    }
}

/// The consumer's state.
#[repr(C)]
pub(crate) struct Stream<const SHARED: usize> {
    /// The next item, modulo [`METADATA_COUNT`]: 0 is the header, `n` the name of task `n - 1`.
    metadata_index: u16,
    /// How often it was drained before the first sample.
    empty_drain_count: u16,
    pub(crate) encoder: Encoder<SHARED>,
}

impl<const SHARED: usize> Stream<SHARED> {
    pub(crate) const fn new() -> Self {
        Self { metadata_index: 0, empty_drain_count: 0, encoder: Encoder::new() }
    }

    /// Counts a drain before the first sample, and returns whether to send the status. The
    /// intervals double, so a late reader gets it, and a tight loop does not flood the link.
    #[inline(always)]
    pub(crate) fn count_empty_drain(&mut self) -> bool {
        self.empty_drain_count = self.empty_drain_count.wrapping_add(1);
        self.empty_drain_count & self.empty_drain_count.wrapping_sub(1) == 0
    }

    /// Returns `false` if the encoder is full.
    #[inline(always)]
    pub(crate) fn push<F: Firmware>(
        &mut self,
        Entry { words, weight, context_bits }: Entry<'_>,
        history: Option<&mut ScanHistory>,
        rate: MetadataRate,
        push_header: impl Fn(&mut Self) -> bool,
    ) -> bool {
        loop {
            let is_pushed = match self.metadata_index.checked_sub(1) {
                None => push_header(self),
                Some(id) => F::task_name(id)
                    .is_none_or(|name| self.encoder.push_task_name(id, name.as_ref())),
            };
            if !is_pushed {
                return false;
            }
            self.metadata_index = self.metadata_index.wrapping_add(1) % METADATA_COUNT;
            if self.metadata_index & (rate.0 - 1) == 0 {
                break;
            }
        }

        if let [.., GAP, ref mut paused] = *words {
            return self.push_gap(weight, false) && self.push_gap(paused, true);
        }
        let time = self.encoder.next_time();
        let context = Context::from_bits(context_bits);
        let info = SampleInfo { time, weight: Weight(*weight), context };
        let [ref stack @ .., ref mut link] = *words else { return true };
        if F::SCANS_STACK {
            let Some(history) = history else { return true };
            // A reader must be able to start at any header, as in a flight recorder.
            if self.metadata_index == rate.0 {
                history.reset();
            }
            // In a scan, the link register comes before the program counter.
            let scan = Scan { pc_offset: *link, words: transmute_ref!(stack) };
            return self.encoder.push_scan(history, info, &scan);
        }
        // Compilers use the link register for data too, which must not leave the device.
        let code = F::code();
        if link.wrapping_sub(code.as_ptr() as u32) >= code.len() as u32
            || arch::HAS_THUMB_BIT && *link & 1 == 0
        {
            *link = 0;
        }
        self.encoder.push_weighted(info, words)
    }

    /// Clears `periods` once they are pushed, since the entry may be pushed again.
    #[cold]
    #[inline(never)]
    fn push_gap(&mut self, periods: &mut u32, is_paused: bool) -> bool {
        *periods == 0 || self.encoder.push_gap(*periods, is_paused) && take(periods) != 0
    }
}
