//! Arm's MPS2 with the AN386 image, a Cortex-M4, or with AN505, a Cortex-M33 in its secure state.
//! Both have an FPU, and the same devices at different addresses. SysTick samples.

use profcodec_sampler::timer::SysTick;

use super::Register;
use super::cortex_m::enable_tick_interrupt;
pub(super) use super::cortex_m::raise_software_interrupt;
pub use super::cortex_m::sleep;

const IS_AN505: bool = cfg!(board = "an505");

/// The board's name.
pub const NAME: &str = if IS_AN505 { "mps2-an505" } else { "mps2-an386" };
pub(super) const CLOCK_HZ: u32 = if IS_AN505 { 20_000_000 } else { 25_000_000 };
const TIMER1: usize = if IS_AN505 { 0x5000_1000 } else { 0x4000_1000 };
const UART: usize = if IS_AN505 { 0x5020_0000 } else { 0x4000_4000 };

const TIMER1_CONTROL: Register = Register::at(TIMER1);
const TIMER1_RELOAD: Register = Register::at(TIMER1 + 0x08);
const TIMER1_CLEAR: Register = Register::at(TIMER1 + 0x0c);

const UART_DATA: Register = Register::at(UART);
const UART_STATE: Register = Register::at(UART + 0x04);
const UART_CONTROL: Register = Register::at(UART + 0x08);
const UART_DIVIDER: Register = Register::at(UART + 0x10);

/// Makes the board's sampling timer the interrupt of `$profiler`.
#[macro_export]
macro_rules! sample_into {
    ($profiler:expr) => {
        ::profcodec_sampler::sample_on!(SysTick, $profiler);
    };
}

pub(super) const SAMPLING_TIMER: SysTick = SysTick;

/// Does what the profiler's `start` leaves to the application, which for SysTick is nothing.
pub fn start_sampling_timer() {}

pub(super) fn start_tick_timer() {
    const COUNT_AND_INTERRUPT: u32 = 0b1001;
    TIMER1_RELOAD.write(CLOCK_HZ / super::TICK_HZ - 1);
    TIMER1_CONTROL.write(COUNT_AND_INTERRUPT);
    enable_tick_interrupt();
}

pub(super) fn acknowledge_tick() {
    TIMER1_CLEAR.write(1);
}

pub(crate) fn start_uart(baud: u32) {
    UART_DIVIDER.write(CLOCK_HZ / baud);
    UART_CONTROL.write(1);
}

pub(crate) fn write_uart(byte: u8) {
    const FULL: u32 = 1;
    while UART_STATE.read() & FULL != 0 {}
    UART_DATA.write(byte.into());
}
