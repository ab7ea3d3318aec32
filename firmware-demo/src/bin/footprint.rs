//! The least firmware that streams a profile. What it has beyond `baseline` is the profiler's size.

#![no_std]
#![no_main]

use embedded_io::Write;
use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into};
use profcodec_sampler::timer::Timer;
use profcodec_sampler::{Firmware, Profiler};

struct WithoutTasks;

impl Firmware for WithoutTasks {
    fn clock_hz() -> u32 {
        Board::clock_hz()
    }

    fn timer() -> impl Timer {
        Board::timer()
    }
}

static PROFILER: Profiler<WithoutTasks, 30, 14> = Profiler::new();
sample_into!(PROFILER);

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    PROFILER.start();
    board::start_sampling_timer();
    loop {
        let Ok(_) = uart.write(core::hint::black_box(b""));
        let Ok(()) = PROFILER.drain(&mut uart);
    }
}
