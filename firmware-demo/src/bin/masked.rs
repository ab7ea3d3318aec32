//! Spends 75% of its time with interrupts masked, in sections of three lengths. Each length runs as
//! a task of its own. A fourth task masks interrupts for 0.9 ms in every 20.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::sync::atomic::AtomicU16;
use core::sync::atomic::Ordering::Relaxed;

use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into};
use profcodec_sampler::timer::Timer;
use profcodec_sampler::{Firmware, Profiler};

/// Each task's name, and its microseconds with and without the mask.
const TASKS: [(&str, u32, u32); 4] =
    [("short", 1152, 384), ("medium", 2304, 768), ("long", 11_520, 3840), ("rare", 900, 19_100)];
const TASK_MICROSECONDS: u32 = 4_000_000;

static TASK: AtomicU16 = AtomicU16::new(0);

struct App;

impl Firmware for App {
    fn clock_hz() -> u32 {
        Board::clock_hz()
    }

    fn timer() -> impl Timer {
        Board::timer()
    }

    fn task() -> u16 {
        TASK.load(Relaxed)
    }

    fn task_name(id: u16) -> Option<impl AsRef<[u8]>> {
        TASKS.get(usize::from(id)).map(|(name, ..)| name)
    }
}

static PROFILER: Profiler<App> = Profiler::new();
sample_into!(PROFILER);

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    PROFILER.start();
    board::start_sampling_timer();
    for (id, (_, masked, unmasked)) in (0..).zip(TASKS) {
        TASK.store(id, Relaxed);
        for _ in 0..TASK_MICROSECONDS / (masked + unmasked) {
            run_masked(masked);
            run_unmasked(unmasked, &mut uart);
        }
    }
    PROFILER.stop();
    let Ok(()) = PROFILER.flush(&mut uart);
    board::exit()
}

#[inline(never)]
fn run_masked(microseconds: u32) {
    critical_section::with(|_| spin(microseconds));
}

/// The drain takes about 25 µs, which is part of the time.
#[inline(never)]
fn run_unmasked(microseconds: u32, uart: &mut Uart) {
    let Ok(()) = PROFILER.drain(uart);
    spin(microseconds - 25);
}

/// QEMU runs an instruction in 32 ns, and this loop has two.
#[inline(never)]
fn spin(microseconds: u32) {
    let rounds = black_box(microseconds) * 1000 / 64;
    // SAFETY: the loop only counts a register down.
    unsafe {
        #[cfg(target_arch = "arm")]
        core::arch::asm!("2: subs {0}, #1", "bne 2b", inout(reg) rounds => _, options(nomem, nostack));
        #[cfg(target_arch = "riscv32")]
        core::arch::asm!("2: addi {0}, {0}, -1", "bnez {0}, 2b", inout(reg) rounds => _, options(nomem, nostack));
    }
}
