//! Decides when to sample.
//!
//! Time is divided into equal periods, and each has one deadline at a random offset. So work that
//! repeats in step with the periods is still sampled in proportion to its length.
//!
//! The deadlines never depend on when an interrupt really ran, and a late interrupt stands for
//! every deadline that has passed. Weighting it by the time since the previous sample instead would
//! charge the unmasked time before a masked section to that section.

use core::hint::cold_path;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use profcodec::wire::TimerStatus;

/// A late interrupt draws the deadlines of this many of its last periods. Reusing one offset there
/// would count the period of the unmask as masked more often than it is.
const DRAWN_PERIODS: u32 = 3;

/// What a sampling interrupt stands for, and when the next is due.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Elapsed {
    /// How many deadlines have passed. It is 0 if the interrupt came early.
    pub(crate) periods: u32,
    pub(crate) is_late: bool,
    pub(crate) ticks_to_deadline: u32,
}

pub(crate) struct Clock {
    random: u32,
    /// Wrapping phase accumulator. A triangle wave maps it to an offset uniform in the period.
    phase: u32,
    /// The ticks from the start of the period to its deadline.
    offset: u32,
    deadline: u32,
}

impl Clock {
    pub(crate) const fn new() -> Self {
        Self { random: 0, phase: 0, offset: 0, deadline: 0 }
    }

    /// 8 pseudo-random bits, which change with each deadline.
    #[inline(always)]
    pub(crate) fn random_byte(&self) -> u32 {
        self.random >> 16 & 0xff
    }

    /// Handles an interrupt at the tick count `now`, which is `None` if time is not measured.
    /// `status` holds a [`TimerStatus`].
    #[inline(always)]
    pub(crate) fn advance(&mut self, period: u32, now: Option<u32>, status: &AtomicU8) -> Elapsed {
        let mut elapsed = Elapsed { periods: 1, is_late: false, ticks_to_deadline: 0 };
        let Some(now) = now else {
            return Elapsed { ticks_to_deadline: self.draw_interval(period), ..elapsed };
        };
        // Above the interrupt's own latency, and the rounding of a slow counter.
        let tolerance = period / 32 + 2;
        let lateness = now.wrapping_sub(self.deadline);
        if lateness.wrapping_add(tolerance) > 2 * tolerance || status.load(Relaxed) == 0 {
            cold_path();
            let earliness = lateness.wrapping_neg();
            if status.load(Relaxed) == TimerStatus::UNMEASURED.0 {
                // The first interrupt starts the clock, since the counter may start after `start`.
                status.store(TimerStatus::MEASURED.0, Relaxed);
                self.deadline = now;
                elapsed.periods = 0;
            } else if earliness <= 2 * period {
                return Elapsed { periods: 0, is_late: false, ticks_to_deadline: earliness };
            } else if lateness > i32::MAX as u32 {
                status.store(TimerStatus::INVALID_TICKS.0, Relaxed);
                self.deadline = now;
            } else {
                let missed =
                    lateness.checked_div(period).unwrap_or(0).saturating_sub(DRAWN_PERIODS);
                self.deadline = self.deadline.wrapping_add(missed * period);
                elapsed = Elapsed { periods: 1 + missed, is_late: true, ..elapsed };
            }
        }
        let max_periods = elapsed.periods.wrapping_add(DRAWN_PERIODS + 2);
        loop {
            self.deadline = self.deadline.wrapping_add(self.draw_interval(period));
            let remaining = self.deadline.wrapping_sub(now) as i32;
            if remaining > 0 || elapsed.periods == max_periods {
                let min_ticks = (tolerance / 4 + 2) as i32;
                return Elapsed { ticks_to_deadline: remaining.max(min_ticks) as u32, ..elapsed };
            }
            cold_path();
            elapsed.periods = elapsed.periods.wrapping_add(1);
        }
    }

    /// Picks the next period's offset, and returns the ticks from one deadline to the next.
    #[inline(always)]
    fn draw_interval(&mut self, period: u32) -> u32 {
        // A linear congruential generator, of which only the high bits are used.
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1);
        // A step of up to a quarter of the phase's range moves the offset by up to half a period.
        self.phase = self.phase.wrapping_add(self.random >> 2);
        let fraction = self.phase ^ (self.phase as i32 >> 31) as u32;
        let offset = ((u64::from(fraction) * u64::from(period << 1)) >> 32) as u32;
        period.wrapping_add(offset).wrapping_sub(core::mem::replace(&mut self.offset, offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u32 = 1000;

    #[test]
    fn each_period_has_one_deadline_at_a_uniform_offset() {
        let mut clock = Clock::new();
        let mut now = 0;
        let mut histogram = [0; 10];
        for period in 0..50_000 {
            let ticks = clock.advance(PERIOD, None, &AtomicU8::new(0)).ticks_to_deadline;
            assert_eq!(now / PERIOD, period);
            assert!((500..=1500).contains(&ticks));
            histogram[(now % PERIOD / 100) as usize] += 1;
            now += ticks;
        }
        assert!(histogram.iter().all(|count| (4750..5250).contains(count)), "{histogram:?}");
    }

    #[test]
    fn masked_sections_keep_their_share_across_a_wrap_of_the_counter() {
        const START: u32 = u32::MAX - 5_000_000;
        for masked_len in [600, 1150, 2300, 11_500, 300_000] {
            let cycle_len = masked_len * 4 / 3;
            let (mut clock, status) = (Clock::new(), AtomicU8::new(0));
            let (mut due, mut now, mut masked, mut total) = (0, 0, 0, 0);
            while now < 60_000_000 {
                let is_masked = due > now && due % cycle_len < masked_len;
                now = if is_masked { due - due % cycle_len + masked_len } else { due.max(now + 1) };
                let elapsed = clock.advance(PERIOD, Some(START.wrapping_add(now)), &status);
                due = now + elapsed.ticks_to_deadline;
                total += elapsed.periods;
                masked += if is_masked { elapsed.periods } else { 0 };
            }
            let share = f64::from(masked) / f64::from(total);
            assert!((share - 0.75).abs() < 0.01, "{share} for {masked_len} ticks");
            assert!(total.abs_diff(now / PERIOD) <= 2 + masked_len / PERIOD);
            assert_eq!(status.into_inner(), TimerStatus::MEASURED.0);
        }
    }

    #[test]
    fn a_counter_that_runs_backwards_is_reported() {
        let (mut clock, status, mut now) = (Clock::new(), AtomicU8::new(0), 0_u32);
        for _ in 0..5 {
            now = now.wrapping_sub(clock.advance(PERIOD, Some(now), &status).ticks_to_deadline);
        }
        assert_eq!(status.into_inner(), TimerStatus::INVALID_TICKS.0);
    }
}
