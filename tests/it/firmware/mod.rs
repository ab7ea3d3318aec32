//! Firmware, from the sampling interrupt in QEMU to the command's output.

mod against_trace;
mod c_against_trace;
mod c_library;
mod capture;
mod comparison;
mod demos;
mod formats;
mod inputs;
mod stored;
mod weights;

use std::path::{Path, PathBuf};

use profcodec_engine::Profile;
use profcodec_engine::query::Key;
use xtask::firmware::Board;
use xtask::firmware::c_program::CBuild;

use crate::support::{self, in_memory};

fn import(capture: &[u8], elf: &[u8]) -> Profile {
    support::import(vec![in_memory("capture.bin", capture), in_memory("firmware.elf", elf)])
        .unwrap()
}

/// Runs `elf` to its end, and imports what it sends.
fn import_run(board: Board, elf: &Path) -> Profile {
    import(&board.run(elf).unwrap().capture, &std::fs::read(elf).unwrap())
}

fn build_c_program(build: CBuild, name: &str) -> PathBuf {
    build.build(&support::fixture(&format!("firmware/programs/{name}"))).unwrap()
}

/// Returns the weight of the folded stacks that contain all of `parts`.
fn sum_stacks(profile: &Profile, parts: &[&str]) -> f64 {
    let folded = support::folded(profile);
    let lines = folded.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
}

/// The percentage of the samples that the row `name` has.
fn share(profile: &Profile, key: Key, name: &str) -> f64 {
    let rows = support::rows(profile, key);
    // A thread's row has its number in brackets after the name.
    let is_named = |row: &&(String, u64)| row.0.split(" (").next() == Some(name);
    let samples: u64 = rows.iter().filter(is_named).map(|row| row.1).sum();
    100.0 * samples as f64 / profile.sample_records as f64
}

#[track_caller]
fn assert_within_two_points(what: &str, measured: f64, expected: f64) {
    assert!((measured - expected).abs() <= 2.0, "{what} has {measured:.1}%, not {expected:.1}%");
}
