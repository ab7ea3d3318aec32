//! What the demo programs share: the boards, a paced UART, tasks, a workload and a panic handler.
//!
//! The target picks the board:
//!
//! | target | QEMU machine |
//! | --- | --- |
//! | `thumbv7em-none-eabihf` | `mps2-an386`, a Cortex-M4 |
//! | `thumbv8m.main-none-eabihf` | `mps2-an505`, a Cortex-M33 |
//! | `thumbv6m-none-eabi` | `microbit`, a Cortex-M0 |
//! | `riscv32imac-unknown-none-elf` | `virt` |
//!
//! defmt logs go to QEMU's standard output, by semihosting. The UART carries the profile.

#![no_std]

pub mod board;
pub mod tasks;
pub mod uart;
pub mod workload;

#[cfg(target_arch = "arm")]
pub use cortex_m_rt::entry;
#[cfg(target_arch = "riscv32")]
pub use riscv_rt::entry;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(101)
}
