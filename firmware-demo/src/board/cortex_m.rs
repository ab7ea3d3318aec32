//! What the Cortex-M boards share.

use core::arch::asm;

use cortex_m::peripheral::SCB;

use super::Register;

const TIMER0_IRQ: usize = if cfg!(board = "an505") { 3 } else { 8 };
const TIMER1_IRQ: usize = TIMER0_IRQ + 1;

const INTERRUPT_ENABLE: Register = Register::at(0xe000_e100);
const TICK_PRIORITY_WORD: Register = Register::at(0xe000_e400 + TIMER1_IRQ / 4 * 4);
const PRIORITIES_PENDSV_SYSTICK: Register = Register::at(0xe000_ed20);

const TICK_PRIORITY: u32 = 0x40;
const SOFTWARE_PRIORITY: u32 = 0x80;

unsafe extern "C" {
    fn TIMER0();
}

#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [Option<unsafe extern "C" fn()>; 10] = {
    let mut vectors: [Option<unsafe extern "C" fn()>; 10] = [None; 10];
    vectors[TIMER0_IRQ] = Some(TIMER0);
    vectors[TIMER1_IRQ] = Some(TIMER1);
    vectors
};

#[unsafe(no_mangle)]
extern "C" fn TIMER1() {
    super::machine::acknowledge_tick();
    super::tick();
}

#[unsafe(no_mangle)]
extern "C" fn PendSV() {
    super::software_interrupt();
}

/// Enables TIMER1, below the sampling interrupt.
pub(super) fn enable_tick_interrupt() {
    TICK_PRIORITY_WORD.write(TICK_PRIORITY << (TIMER1_IRQ % 4 * 8));
    INTERRUPT_ENABLE.write(1 << TIMER1_IRQ);
}

pub(super) fn raise_software_interrupt() {
    PRIORITIES_PENDSV_SYSTICK.write(SOFTWARE_PRIORITY << 16);
    SCB::set_pendsv();
}

/// Waits for an interrupt.
#[inline(always)]
pub fn sleep() {
    // SAFETY: this only waits.
    unsafe { asm!("wfi", options(nomem, nostack, preserves_flags)) };
}
