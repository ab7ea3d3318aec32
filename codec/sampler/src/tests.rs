extern crate std;

use core::cell::Cell;
use core::convert::Infallible;
use std::vec::Vec;
use std::{thread_local, vec};

use crate::wire::{Counts, Decoder, Event, MAX_CALLERS, RecorderDump};
use crate::*;

mod drain;

thread_local!(static STACK_END: Cell<usize> = const { Cell::new(0) });

struct App;

impl Firmware for App {
    fn clock_hz() -> u32 {
        1_000_000
    }

    fn set_timer(_: u32) {}

    fn stack_end(_: usize) -> StackEnd {
        StackEnd(STACK_END.get())
    }
}

/// Takes `room` bytes, one at a time, and is then not ready.
#[derive(Default)]
struct Link {
    bytes: Vec<u8>,
    room: usize,
}

impl embedded_io::ErrorType for Link {
    type Error = Infallible;
}

impl embedded_io::Write for Link {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        self.bytes.push(bytes[0]);
        self.room = self.room.saturating_sub(1);
        Ok(1)
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl embedded_io::WriteReady for Link {
    fn write_ready(&mut self) -> Result<bool, Infallible> {
        Ok(self.room > 0)
    }
}

/// Samples a stack of `depth` records that return to 100, 102 and so on, after `spoil` has had it.
/// The stack ends two words before its memory does, and those two look like a record.
fn sample<F: Firmware, const N: usize>(
    profiler: &Profiler<F, N>,
    depth: usize,
    spoil: impl Fn(&mut [usize]),
) {
    let mut stack = vec![0; 2 * depth + 2];
    let address = |index: usize, stack: &[usize]| stack.as_ptr().wrapping_add(index) as usize;
    for frame in 0..=depth {
        stack[2 * frame] = address(2 * frame + 2, &stack);
        stack[2 * frame + 1] = 100 + 2 * frame;
    }
    spoil(&mut stack);
    STACK_END.set(address(2 * depth, &stack));
    let sp = address(0, &stack);
    // SAFETY: the stack is a vector that nothing else uses.
    unsafe { profiler.sample(&Registers { pc: 2, link: 100, sp, fp: sp, interrupt: 0 }) };
}

fn callers(depth: usize, spoil: impl Fn(&mut [usize])) -> Vec<u32> {
    let profiler = Profiler::<App>::new();
    sample(&profiler, depth, spoil);
    profiler.take_sample(|sample| sample.callers.to_vec()).unwrap()
}

/// Each sample's time and depth, the number of headers, and the totals.
fn decode(bytes: &[u8]) -> (Vec<(u32, usize)>, usize, Counts) {
    let (mut decoder, mut samples, mut headers) = (Decoder::new(), Vec::new(), 0);
    decoder.feed(bytes, |_, event| match event {
        Event::Sample(sample) => samples.push((sample.time, sample.callers.len())),
        Event::Header(_) => headers += 1,
        _ => {}
    });
    (samples, headers, *decoder.counts())
}

#[test]
fn the_walk_stops_at_the_end_of_the_stack_and_at_a_bad_frame_pointer() {
    assert_eq!(callers(3, |_| {}), [100, 102, 104]);
    assert_eq!(callers(0, |_| {}), []);
    assert_eq!(callers(100, |_| {}).len(), MAX_CALLERS);
    let word = size_of::<usize>();
    for change in [1, 3 * word, 1 << 30, (2 * word).wrapping_neg(), (4 * word).wrapping_neg()] {
        let spoil = |stack: &mut [usize]| stack[2] = stack[2].wrapping_add(change);
        assert_eq!(callers(4, spoil), [100, 102], "changed by {change:#x}");
    }
    assert_eq!(callers(4, |stack| stack[2] = 0), [100, 102]);
    assert_eq!(callers(4, |stack| stack[3] = usize::MAX), [100, 0]);
}

/// Returns the time and the weight in periods of each sample.
fn decode_weights(bytes: &[u8]) -> Vec<(u32, u32)> {
    let (mut samples, mut periods) = (Vec::new(), None);
    Decoder::new().feed(bytes, |_, event| match event {
        Event::Weight(weight) => periods = Some(weight.periods()),
        Event::Sample(sample) => samples.push((sample.time, periods.take().unwrap_or(1))),
        _ => {}
    });
    samples
}

/// Takes samples of `depth` frames until one is queued, and returns how many periods that took.
fn sample_until_queued<const N: usize>(profiler: &Profiler<App, N>, depth: usize) -> u32 {
    assert!(profiler.queue().is_empty());
    let is_queued = |_: &u32| {
        sample(profiler, depth, |_| {});
        !profiler.queue().is_empty()
    };
    (1..=512).find(is_queued).expect("no sample was queued in 512 periods")
}

#[test]
fn a_full_queue_drops_whole_samples_and_counts_them() {
    let (profiler, mut link) = (Profiler::<App, 37>::new(), Link::default());
    (0..10).for_each(|_| sample(&profiler, 10, |_| {}));
    profiler.flush(&mut link).unwrap();
    let dropped_count = profiler.dropped_count();
    // The windows of the lowered rate have 1, 2, 4 and 8 periods. The last may not have ended.
    assert!([7, 15].contains(&dropped_count), "dropped_count {dropped_count}");
    sample_until_queued(&profiler, 50);
    profiler.flush(&mut link).unwrap();
    let (samples, _, counts) = decode(&link.bytes);
    assert_eq!(samples, [(0, 10), (1, 10), (2 + dropped_count, 33)]);
    assert_eq!(counts.dropped, dropped_count.into());
}

#[test]
fn a_queue_more_than_half_full_lowers_the_rate_until_it_is_drained() {
    let (profiler, mut link) = (Profiler::<App, 100>::new(), Link::default());
    // Each sample takes 10 words, so the seventh is the first to find more than 50 in use.
    (0..13).for_each(|_| sample(&profiler, 6, |_| {}));
    profiler.flush(&mut link).unwrap();
    let expected: Vec<_> = (0..7).map(|time| (time, 1)).chain([(7, 2), (9, 4)]).collect();
    assert_eq!((decode_weights(&link.bytes), profiler.dropped_count()), (expected, 0));

    for _ in 13..1000 {
        sample(&profiler, 6, |_| {});
        profiler.flush(&mut link).unwrap();
    }
    assert!(decode_weights(&link.bytes).ends_with(&[(998, 1), (999, 1)]));
}

#[test]
fn a_slow_link_lowers_the_rate_and_every_period_is_accounted_for() {
    for (bytes_per_period, is_full_rate) in [(11, true), (2, false)] {
        let (profiler, mut link) = (Profiler::<App, 37>::new(), Link::default());
        for period in 0..2000 {
            sample(&profiler, 6 + period / 4 % 3, |_| {});
            link.room = bytes_per_period;
            let is_between_packets = profiler.poll(&mut link).unwrap();
            let zeros = link.bytes.iter().filter(|&&byte| byte == 0).count();
            assert!(!is_between_packets || zeros % 2 == 0);
        }
        // A sample has the weight of its whole window, so the totals are exact only at full rate.
        for _ in 2000..4000 {
            profiler.drain(&mut link).unwrap();
            sample(&profiler, 1, |_| {});
        }
        profiler.flush(&mut link).unwrap();
        let (samples, headers, counts) = decode(&link.bytes);
        let weights = decode_weights(&link.bytes);
        let sampled_periods: u64 = weights.iter().map(|&(_, periods)| u64::from(periods)).sum();
        assert_eq!((sampled_periods + counts.dropped, counts.lost), (4000, 0));
        assert_eq!(counts.dropped, profiler.dropped_count().into());
        assert_eq!(samples.len() == 4000, is_full_rate);
        assert_eq!(sampled_periods == counts.samples, is_full_rate);
        assert!(headers >= samples.len().div_ceil(512).max(3));
    }
}

#[test]
fn a_small_recorder_always_holds_a_header() {
    let (profiler, recorder) = (Profiler::<App>::new(), Recorder::<1024>::new());
    for period in 0..1500 {
        sample(&profiler, period % 9, |_| {});
        profiler.record(&recorder);
        if period % 100 == 99 {
            profiler.record_all(&recorder);
            let memory: Vec<u8> = recorder.dump().collect();
            let dump = RecorderDump::find(&memory).unwrap();
            let (samples, headers, _) = decode(&[dump.older, dump.newer].concat());
            assert_eq!((samples.last().unwrap().0, headers > 0), (period as u32, true));
        }
    }
}

#[test]
fn the_small_configuration_fits_in_512_bytes() {
    assert!(size_of::<Profiler<App, 30, 14>>() <= 512);
    assert_eq!(size_of::<Profiler<App>>(), 4 * (256 + 41) + 336);
}
