//! A vibration monitor that profiles itself at 1 kHz, over a UART at 115200 baud.
//!
//! One task filters the sensor's signal, and another answers requests from a host. A timer
//! interrupt reads the sensor and feeds the UART, and `main` sleeps when neither task has work.

#![no_std]
#![no_main]

mod jobs;
mod protocol;
mod sensor;
mod signal;

use defmt_semihosting as _;
use embedded_io::Write;
use firmware_demo::board::{self, Board};
use firmware_demo::uart::{PacedUart, Uart};
use firmware_demo::{entry, sample_into, tasks};
use profcodec_sampler::Profiler;

/// The smallest size that keeps the full rate: 544 bytes of RAM.
static PROFILER: Profiler<Board, 36, 16> = Profiler::new();
sample_into!(PROFILER);

const RUN_TICKS: u32 = 10 * board::TICK_HZ;
const REST_TICKS: u32 = 3;

static TASKS: [tasks::Task; 2] = [("signal", signal::task), ("protocol", protocol::task)];

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    let Ok(()) = uart.write_all(b"vibration monitor 1.0\r\n");
    defmt::info!("booted on {=str}", board::NAME);

    // SAFETY: this is the start of `main`, and neither task needs a kilobyte of stack.
    unsafe { tasks::start(&TASKS) };
    PROFILER.start();
    board::start_sampling_timer();
    board::start_ticks(on_tick);

    let mut rounds = 0;
    while board::ticks() < RUN_TICKS {
        tasks::pass();
        rounds += 1;
        board::sleep_until(board::ticks() + REST_TICKS);
    }

    board::stop_interrupts();
    let Ok(()) = PROFILER.flush(&mut uart);
    defmt::info!("{=u32} rounds, {=u32} requests answered", rounds, protocol::answered());
    board::exit()
}

fn on_tick() {
    sensor::measure();
    send_profile(&mut PacedUart::after_tick());
}

/// A function of its own, so that what profiling costs shows in the profile.
#[inline(never)]
fn send_profile(uart: &mut PacedUart) {
    let Ok(_) = PROFILER.poll(uart);
}
