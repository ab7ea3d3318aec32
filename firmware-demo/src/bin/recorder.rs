//! Keeps the latest samples in RAM. After a "fault", it prints that memory as a hex dump.
//!
//! It sleeps about 90% of the time, until it gets stuck in `wait_for_reply`.

#![no_std]
#![no_main]

use core::hint::black_box;

use embedded_io::Write;
use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into};
use profcodec_sampler::{Profiler, Recorder};

static PROFILER: Profiler<Board> = Profiler::new();
static RECORDER: Recorder<4096> = Recorder::new();
sample_into!(PROFILER);

#[entry]
fn main() -> ! {
    PROFILER.start();
    board::start_sampling_timer();
    board::start_ticks(|| PROFILER.record(&RECORDER));
    while board::ticks() < 3 * board::TICK_HZ {
        let start = board::ticks();
        poll_inputs(start + 1);
        board::sleep_until(start + 10);
    }
    wait_for_reply(board::ticks() + 50);

    board::stop_interrupts();
    PROFILER.record_all(&RECORDER);
    let mut uart = Uart::start();
    let _ = write!(uart, "watchdog expired; the recorder follows");
    for (offset, byte) in RECORDER.dump().enumerate() {
        if offset % 16 == 0 {
            let _ = write!(uart, "\r\n{offset:08x}:");
        }
        let _ = write!(uart, " {byte:02x}");
    }
    let _ = write!(uart, "\r\n");
    board::exit()
}

#[inline(never)]
fn poll_inputs(until: u32) {
    while board::ticks() < until {}
}

#[inline(never)]
fn wait_for_reply(until: u32) {
    while black_box(board::ticks()) < until {}
}
