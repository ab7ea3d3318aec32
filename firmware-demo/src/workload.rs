//! Work whose profile is known: 70% of its time is in `heavy`, and 30% in `light`.

use core::hint::black_box;

/// Goes round a loop ten times `rounds`.
#[inline(never)]
pub fn run(rounds: u32) {
    black_box(heavy(rounds) ^ light(rounds));
}

#[inline(never)]
fn heavy(rounds: u32) -> u32 {
    stir(7 * rounds)
}

#[inline(never)]
fn light(rounds: u32) -> u32 {
    stir(3 * rounds)
}

#[inline(always)]
fn stir(rounds: u32) -> u32 {
    (0..black_box(rounds)).fold(1, |state, round| black_box(state ^ round))
}
