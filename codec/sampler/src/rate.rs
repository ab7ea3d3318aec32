//! Lowers the sampling rate while the queue fills faster than it is drained.
//!
//! Periods are grouped into windows. One period of each window is sampled, and that sample has the
//! weight of the whole window. The window's length and the sampled period are fixed before the
//! window starts, so every period has the same expected weight whatever the program does.

use crate::queue::Fill;

/// The window's length is kept in fixed point. Its excess over one period decays by one such
/// fraction for each sample that finds the queue empty.
const FRACTION_BITS: u32 = 5;
const ONE_PERIOD: u32 = 1 << FRACTION_BITS;
const MAX_EXCESS: u32 = 255 * ONE_PERIOD;

pub(crate) struct RateControl {
    /// The periods since the start of the window. Negative until the previous window has ended.
    position: i16,
    /// The index in the window of the period to sample.
    sampled_index: i16,
    /// The window's length less one period, in fixed point.
    excess: u16,
}

impl RateControl {
    pub(crate) const fn new() -> Self {
        Self { position: 0, sampled_index: 0, excess: 0 }
    }

    /// Counts `periods`. If a sample is due, ends the window and returns the sample's weight.
    #[inline(always)]
    pub(crate) fn advance(&mut self, periods: u32) -> Option<u32> {
        let position = i32::from(self.position).wrapping_add_unsigned(periods);
        // A late interrupt extends the window over all the periods that it stands for.
        let weight = (position > self.sampled_index.into()).then(|| position.max(self.len()));
        self.position = (position - weight.unwrap_or(0)) as i16;
        weight.map(|weight| weight as u32)
    }

    /// Starts the next window, given how full the last sample found the queue.
    #[inline(always)]
    pub(crate) fn start_window(&mut self, fill: Fill, random_byte: impl FnOnce() -> u32) {
        let excess = u32::from(self.excess);
        let excess = match fill {
            Fill::Empty | Fill::Low if excess == 0 => return,
            Fill::Empty => excess - (excess >> FRACTION_BITS) - 1,
            Fill::Low => excess,
            Fill::High => (2 * excess + ONE_PERIOD).min(MAX_EXCESS),
        };
        self.excess = excess as u16;
        self.sampled_index = ((random_byte() as i32 * self.len()) >> 8) as i16;
    }

    #[inline(always)]
    fn len(&self) -> i32 {
        i32::from(self.excess >> FRACTION_BITS) + 1
    }
}
