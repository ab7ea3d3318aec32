//! Profiles other people's code: JSON, SHA-256, sorting, formatting and trigonometry.
//!
//! The stream was not designed around this workload, so it is the check on the demo's figures.

#![no_std]
#![no_main]

use core::fmt::Write;
use core::hint::black_box;
use defmt_semihosting as _;

use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into};
use heapless::String;
use profcodec_sampler::{Firmware, Profiler};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The smallest useful size, unless the stack is scanned.
const QUEUE: usize = if Board::SCANS_STACK { 384 } else { 36 };

static PROFILER: Profiler<Board, QUEUE, 16> = Profiler::new();
sample_into!(PROFILER);

#[derive(Default, Serialize, Deserialize)]
struct Report<'a> {
    station: &'a str,
    fixes: [Fix; 24],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Fix {
    time: u32,
    position: [f32; 2],
    is_valid: bool,
}

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    PROFILER.start();
    board::start_sampling_timer();
    board::start_ticks(send_profile);
    while board::ticks() < 5 * board::TICK_HZ {
        relay_report(board::ticks());
    }
    board::stop_interrupts();
    let Ok(()) = PROFILER.flush(&mut uart);
    board::exit()
}

#[inline(never)]
fn send_profile() {
    let Ok(()) = PROFILER.drain(&mut Uart);
}

#[inline(never)]
fn relay_report(now: u32) {
    let mut report = Report { station: "north ridge", ..Report::default() };
    for (fix, step) in report.fixes.iter_mut().zip(now..) {
        let angle = step as f32 * 0.37;
        let position = [libm::sinf(angle) * 90.0, libm::atan2f(angle, 7.0) * 57.3];
        *fix = Fix { time: step.wrapping_mul(2_654_435_761), position, is_valid: step % 5 != 0 };
    }

    let mut json = [0; 2048];
    let len = serde_json_core::to_slice(&report, &mut json).unwrap_or(0);
    black_box(Sha256::digest(&json[..len]));
    let Ok((mut report, _)) = serde_json_core::from_slice::<Report>(&json[..len]) else {
        defmt::panic!("the report did not come back");
    };

    report.fixes.sort_unstable_by_key(|fix| fix.time);
    for Fix { time, position: [north, east], .. } in report.fixes {
        let mut line = String::<80>::new();
        let _ = write!(line, "{} {time:#010x} {north:8.3} {east:8.3}", report.station);
        black_box(line);
    }
}
