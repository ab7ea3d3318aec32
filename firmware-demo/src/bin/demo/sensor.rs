//! A made-up accelerometer: a triangle wave with noise.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI16, AtomicU32, AtomicUsize};

pub const BLOCK_LEN: usize = 128;

static READINGS: [AtomicI16; BLOCK_LEN] = [const { AtomicI16::new(0) }; BLOCK_LEN];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static NOISE: AtomicU32 = AtomicU32::new(1);

/// Takes one reading, oversampled.
#[inline(never)]
pub fn measure() {
    const OVERSAMPLING: i32 = 32;
    let count = COUNT.load(Relaxed);
    let wave = (count as i32 % 32 - 16).abs() * 300 - 2400;
    let sum: i32 = (0..OVERSAMPLING).map(|_| wave + convert()).sum();
    READINGS[count % BLOCK_LEN].store((sum / OVERSAMPLING) as i16, Relaxed);
    COUNT.store(count + 1, Relaxed);
}

#[inline(never)]
fn convert() -> i32 {
    let mut noise = NOISE.load(Relaxed);
    noise ^= noise << 13;
    noise ^= noise >> 17;
    noise ^= noise << 5;
    NOISE.store(noise, Relaxed);
    noise as i32 >> 20
}

/// Copies the latest readings, oldest first.
#[inline(never)]
pub fn read_block(block: &mut [i16; BLOCK_LEN]) {
    let oldest = COUNT.load(Relaxed);
    for (index, reading) in block.iter_mut().enumerate() {
        *reading = READINGS[(oldest + index) % BLOCK_LEN].load(Relaxed);
    }
}
