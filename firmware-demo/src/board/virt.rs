//! QEMU's RISC-V `virt` machine. The machine timer samples, and the real-time clock's alarm ticks.

use profcodec_sampler::timer::MachineTimer;
use riscv::register::{mie, mstatus};

use super::Register;

/// The board's name.
pub const NAME: &str = "virt";
pub(super) const CLOCK_HZ: u32 = 10_000_000;

const SOFTWARE_PENDING: Register = Register::at(0x0200_0000);

// SAFETY: these are the addresses of `mtime` and of hart 0's `mtimecmp`.
pub(super) const SAMPLING_TIMER: MachineTimer =
    unsafe { MachineTimer::new(0x0200_bff8, 0x0200_4000) };

const RTC_NS: Register = Register::at(0x0010_1000);
const RTC_NS_HIGH: Register = Register::at(0x0010_1004);
const RTC_ALARM: Register = Register::at(0x0010_1008);
const RTC_ALARM_HIGH: Register = Register::at(0x0010_100c);
const RTC_INTERRUPT_ENABLE: Register = Register::at(0x0010_1010);
const RTC_INTERRUPT_CLEAR: Register = Register::at(0x0010_101c);

const RTC_SOURCE: usize = 11;
const PLIC_RTC_PRIORITY: Register = Register::at(0x0c00_0000 + 4 * RTC_SOURCE);
const PLIC_ENABLE: Register = Register::at(0x0c00_2000);
const PLIC_CLAIM: Register = Register::at(0x0c20_0004);

const UART_DATA: Register<u8> = Register::at(0x1000_0000);
const UART_STATUS: Register<u8> = Register::at(0x1000_0005);

/// Makes the board's sampling timer the interrupt of `$profiler`.
#[macro_export]
macro_rules! sample_into {
    ($profiler:expr) => {
        ::profcodec_sampler::sample_on!(MachineTimer, $profiler);
    };
}

/// Enables interrupts. Start the profiler first.
pub fn start_sampling_timer() {
    // SAFETY: no critical section is open.
    unsafe { mstatus::set_mie() };
}

/// The tick's handler nests, which needs the trap entry that `sample_into!` installs.
pub(super) fn start_tick_timer() {
    let now = RTC_NS.read();
    set_alarm_after(RTC_NS_HIGH.read(), now);
    RTC_INTERRUPT_ENABLE.write(1);
    PLIC_RTC_PRIORITY.write(1);
    PLIC_ENABLE.write(1 << RTC_SOURCE);
    // SAFETY: no critical section is open.
    unsafe {
        mie::set_mext();
        mstatus::set_mie();
    }
}

#[inline(always)]
fn set_alarm_after(high: u32, low: u32) {
    let (low, carry) = low.overflowing_add(1_000_000_000 / super::TICK_HZ);
    RTC_ALARM_HIGH.write(high + u32::from(carry));
    RTC_ALARM.write(low);
}

#[unsafe(no_mangle)]
extern "C" fn MachineExternal() {
    // Until this claim is completed, the tick cannot interrupt itself.
    let source = PLIC_CLAIM.read();
    // SAFETY: no critical section is open, and the trap entry has saved `mepc`.
    unsafe { mstatus::set_mie() };
    RTC_INTERRUPT_CLEAR.write(1);
    set_alarm_after(RTC_ALARM_HIGH.read(), RTC_ALARM.read());
    super::tick();
    PLIC_CLAIM.write(source);
}

#[unsafe(no_mangle)]
extern "C" fn MachineSoft() {
    SOFTWARE_PENDING.write(0);
    // SAFETY: as in `MachineExternal`.
    unsafe { mstatus::set_mie() };
    super::software_interrupt();
}

pub(super) fn raise_software_interrupt() {
    // SAFETY: no critical section is open.
    unsafe { mie::set_msoft() };
    SOFTWARE_PENDING.write(1);
}

/// Waits for an interrupt.
#[inline(always)]
pub fn sleep() {
    riscv::asm::wfi();
}

pub(crate) fn start_uart(_baud: u32) {}

pub(crate) fn write_uart(byte: u8) {
    const EMPTY: u8 = 1 << 5;
    while UART_STATUS.read() & EMPTY == 0 {}
    UART_DATA.write(byte);
}
