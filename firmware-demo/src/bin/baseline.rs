//! `footprint` without the profiler.

#![no_std]
#![no_main]

use embedded_io::Write;
use firmware_demo::entry;
use firmware_demo::uart::Uart;

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    loop {
        let Ok(_) = uart.write(core::hint::black_box(b""));
    }
}
