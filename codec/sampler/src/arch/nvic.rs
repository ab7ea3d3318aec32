//! Cortex-M's interrupt controller.

use core::arch::asm;

use crate::timer::Register;

const SYSTICK: u32 = 15;
const FIRST_IRQ: u32 = 16;
/// v6-M, which has no atomic swap, has one enable register.
const IRQ_COUNT: u32 = if cfg!(target_has_atomic = "8") { 256 } else { 32 };

const SYSTICK_CURRENT: u32 = 0x018;
const INTERRUPT_SET_ENABLE: u32 = 0x100;
/// Where the priority of exception 0 would be, in the arrays for IRQs and for system handlers.
const IRQ_PRIORITIES: u32 = 0x400 - FIRST_IRQ;
const SYSTEM_PRIORITIES: u32 = 0xd14;
const INTERRUPT_AND_RESET_CONTROL: u32 = 0xd0c;

/// The word that holds the byte at `offset` in the system control space.
#[inline(always)]
fn get_register(offset: u32) -> Register {
    // SAFETY: the architecture fixes these addresses, and this module's reads have no side effects.
    unsafe { Register::at(0xe000_e000 + (offset & !3) as usize) }
}

#[inline(always)]
pub(crate) fn enable_irq(irq: u32) {
    get_register(INTERRUPT_SET_ENABLE + irq % 512 / 8).write(1 << (irq % 32));
}

/// Returns the number of an enabled interrupt that `sampling_interrupt` cannot preempt, or 0.
#[inline(always)]
pub(crate) fn find_blocking_interrupt(sampling_interrupt: u16) -> u16 {
    let sampling_interrupt = u32::from(sampling_interrupt);
    if sampling_interrupt < SYSTICK || !is_privileged() {
        return 0;
    }
    let limit = get_group_priority(sampling_interrupt);
    // A read of SysTick's control register would clear a flag, so this checks whether it counts.
    let counter = get_register(SYSTICK_CURRENT);
    let mut enabled = u32::from(counter.read() != counter.read());
    for number in SYSTICK..FIRST_IRQ + IRQ_COUNT {
        if number % 32 == FIRST_IRQ {
            enabled = get_register(INTERRUPT_SET_ENABLE + (number - FIRST_IRQ) / 8).read();
        }
        if enabled & 1 != 0 && number != sampling_interrupt && get_group_priority(number) <= limit {
            return number as u16;
        }
        enabled >>= 1;
    }
    0
}

/// A lower value preempts a higher one.
#[inline(never)]
fn get_group_priority(exception: u32) -> u32 {
    let offset = exception + if exception < FIRST_IRQ { SYSTEM_PRIORITIES } else { IRQ_PRIORITIES };
    let priority = get_register(offset).read() >> (offset % 4 * 8) & 0xff;
    priority >> (get_register(INTERRUPT_AND_RESET_CONTROL).read() >> 8 & 7) >> 1
}

/// An unprivileged task would fault on reading the NVIC.
#[inline(always)]
fn is_privileged() -> bool {
    let control: u32;
    // SAFETY: reading this register has no effect.
    unsafe { asm!("mrs {}, control", out(reg) control, options(nomem, nostack, preserves_flags)) };
    control & 1 == 0 || super::get_active_interrupt() != 0
}
