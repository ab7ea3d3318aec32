//! The BBC micro:bit: an nRF51, with a Cortex-M0 that has no SysTick. TIMER0 samples.

use profcodec_sampler::timer::{CompareRegisters, CompareTimer};

use super::Register;
use super::cortex_m::enable_tick_interrupt;
pub(super) use super::cortex_m::raise_software_interrupt;
pub use super::cortex_m::sleep;

/// The board's name.
pub const NAME: &str = "microbit";
pub(super) const CLOCK_HZ: u32 = 16_000_000;

const TIMER_START: usize = 0x000;
const TIMER_CAPTURE: usize = 0x040;
const TIMER_MATCHED: usize = 0x140;
const TIMER_SHORTCUTS: usize = 0x200;
const TIMER_INTERRUPT_ENABLE: usize = 0x304;
const TIMER_WIDTH: usize = 0x508;
const TIMER_PRESCALER: usize = 0x510;
const TIMER_MATCH: usize = 0x540;

const UART_START: Register = Register::at(0x4000_2008);
const UART_SENT: Register = Register::at(0x4000_211c);
const UART_ENABLE: Register = Register::at(0x4000_2500);
const UART_DATA: Register = Register::at(0x4000_251c);
const UART_RATE: Register = Register::at(0x4000_2524);

/// Makes the board's sampling timer the interrupt of `$profiler`.
#[macro_export]
macro_rules! sample_into {
    ($profiler:expr) => {
        ::profcodec_sampler::sample_on!(TIMER0, $profiler);
    };
}

const fn get_timer_address(timer: u32, offset: usize) -> usize {
    0x4000_8000 + 0x1000 * timer as usize + offset
}

const fn timer_register(timer: u32, offset: usize) -> Register {
    Register::at(get_timer_address(timer, offset))
}

// SAFETY: these are TIMER0's registers for channels 0 and 1, which nothing else uses.
pub(super) const SAMPLING_TIMER: CompareTimer = unsafe {
    CompareTimer::new(&CompareRegisters {
        counter: get_timer_address(0, TIMER_MATCH + 4),
        capture: get_timer_address(0, TIMER_CAPTURE + 4),
        compare: get_timer_address(0, TIMER_MATCH),
        clear: get_timer_address(0, TIMER_MATCHED),
        clear_value: 0,
        counter_max: u32::MAX,
        irq: 8,
    })
};

fn start_timer(timer: u32) {
    const INTERRUPT_ON_MATCH: u32 = 1 << 16;
    // Only TIMER0 can count in 32 bits.
    timer_register(timer, TIMER_WIDTH).write(if timer == 0 { 3 } else { 0 });
    timer_register(timer, TIMER_PRESCALER).write(0);
    timer_register(timer, TIMER_INTERRUPT_ENABLE).write(INTERRUPT_ON_MATCH);
    timer_register(timer, TIMER_START).write(1);
}

/// Starts the sampling timer's counter. Start the profiler first.
pub fn start_sampling_timer() {
    start_timer(0);
}

pub(super) fn start_tick_timer() {
    const CLEAR_ON_MATCH: u32 = 1;
    timer_register(1, TIMER_MATCH).write(CLOCK_HZ / super::TICK_HZ);
    timer_register(1, TIMER_SHORTCUTS).write(CLEAR_ON_MATCH);
    start_timer(1);
    enable_tick_interrupt();
}

pub(super) fn acknowledge_tick() {
    timer_register(1, TIMER_MATCHED).write(0);
}

pub(crate) fn start_uart(baud: u32) {
    const ENABLED: u32 = 4;
    UART_RATE.write(((u64::from(baud) << 32) / u64::from(CLOCK_HZ)) as u32 & !0xfff);
    UART_ENABLE.write(ENABLED);
    UART_START.write(1);
}

pub(crate) fn write_uart(byte: u8) {
    UART_SENT.write(0);
    UART_DATA.write(byte.into());
    while UART_SENT.read() == 0 {}
}
