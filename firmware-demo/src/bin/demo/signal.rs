//! Filters blocks of readings, and boils each down to a level.
//!
//! Here and in the rest of the demo, `#[inline(never)]` stands in for the size and the many
//! callers that keep a real program's functions apart.

use core::hint::black_box;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::Relaxed;

use crate::jobs::{self, Job};
use crate::sensor::{self, BLOCK_LEN};

const AXES: usize = 6;
const LOW_PASS: [i16; 32] = [
    -21, -46, -76, -104, -109, -61, 70, 305, 648, 1086, 1583, 2088, 2547, 2903, 3113, 3184, 3184,
    3113, 2903, 2547, 2088, 1583, 1086, 648, 305, 70, -61, -109, -104, -76, -46, -21,
];

type Block = [i16; BLOCK_LEN];

static LEVELS: [AtomicI32; AXES] = [const { AtomicI32::new(0) }; AXES];

/// The latest level of each axis.
pub fn levels() -> [i32; AXES] {
    LEVELS.each_ref().map(|level| level.load(Relaxed))
}

pub extern "C" fn task() -> ! {
    jobs::run_each_turn(&mut Monitor::default())
}

#[derive(Default)]
struct Monitor {
    axes: [Axis; AXES],
}

impl Job for Monitor {
    #[inline(never)]
    fn run(&mut self) {
        let mut block = [0; BLOCK_LEN];
        for (axis, level) in self.axes.iter_mut().zip(&LEVELS) {
            sensor::read_block(&mut block);
            level.store(axis.analyse(&mut block), Relaxed);
        }
    }
}

#[derive(Default)]
struct Axis {
    filters: Filters,
}

impl Axis {
    #[inline(never)]
    fn analyse(&mut self, block: &mut Block) -> i32 {
        self.filters.apply(block);
        spread(block) * 3 / 4
    }
}

#[derive(Default)]
struct Filters {
    notch: Biquad,
    blocks: u32,
}

impl Filters {
    #[inline(never)]
    fn apply(&mut self, block: &mut Block) {
        low_pass(block);
        self.notch.run(&mut block[..BLOCK_LEN / 4]);
        self.blocks += 1;
    }
}

#[inline(never)]
fn low_pass(block: &mut Block) {
    for index in 0..=BLOCK_LEN - LOW_PASS.len() {
        block[index] = convolve(&block[index..], black_box(&LOW_PASS));
    }
}

#[inline(never)]
fn convolve(readings: &[i16], taps: &[i16]) -> i16 {
    saturate(dot_product(readings, taps) >> 15).max(-i16::MAX)
}

#[inline(never)]
fn dot_product(left: &[i16], right: &[i16]) -> i32 {
    left.iter().zip(right).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[inline(never)]
fn saturate(value: i32) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// A notch at the mains frequency, in floating point.
#[derive(Default)]
struct Biquad {
    state: [f32; 2],
}

impl Biquad {
    #[inline(never)]
    fn run(&mut self, readings: &mut [i16]) {
        for reading in readings {
            *reading = self.step(f32::from(*reading)) as i16;
        }
    }

    #[inline(never)]
    fn step(&mut self, input: f32) -> f32 {
        let output = 0.97 * input + self.state[0];
        self.state = [1.845 * (output - input) + self.state[1], 0.97 * input - 0.94 * output];
        output
    }
}

/// The distance between the quartiles.
#[inline(never)]
fn spread(block: &mut Block) -> i32 {
    quicksort(block);
    i32::from(block[BLOCK_LEN * 3 / 4]) - i32::from(block[BLOCK_LEN / 4])
}

#[inline(never)]
fn quicksort(mut values: &mut [i16]) {
    while values.len() > 1 {
        let pivot = partition(values);
        let (low, high) = values.split_at_mut(pivot);
        let high = &mut high[1..];
        // Recursing into the smaller part bounds the depth.
        let (smaller, larger) = if low.len() < high.len() { (low, high) } else { (high, low) };
        quicksort(smaller);
        values = larger;
    }
}

#[inline(never)]
fn partition(values: &mut [i16]) -> usize {
    let last = values.len() - 1;
    values.swap(last / 2, last);
    let mut boundary = 0;
    for index in 0..last {
        if values[index] < values[last] {
            values.swap(index, boundary);
            boundary += 1;
        }
    }
    values.swap(boundary, last);
    boundary
}
