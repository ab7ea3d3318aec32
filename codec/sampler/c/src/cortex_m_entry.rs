//! Cortex-M's interrupt entry and ready timers.

use core::arch::asm;

use profcodec_sampler::arch::{FrameRecord, get_sampled_registers};
use profcodec_sampler::timer::{CompareRegisters, CompareTimer, DualTimer, SysTick, Timer};

use crate::config::{Config, Status};
use crate::sampler::{start_with, take_sample};
use crate::timer::{Driver, TimerKind, get_arguments};

/// Reads as 0 on a core that lacks the register, whose table is at address 0.
const VECTOR_TABLE_OFFSET: *const usize = 0xe000_ed08_usize as _;

/// An initial stack pointer further away than this belongs to another memory or a bootloader.
const MAX_MAIN_STACK_LEN: usize = 64 << 10;

/// Put this in the vector table as the handler of the sampling timer, or use `PROFCODEC_SAMPLE_ON`.
/// It samples only handlers of a lower priority.
///
/// # Safety
///
/// Only the processor may call it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_timer_handler() {
    profcodec_sampler::interrupt_entry!(handle_timer)
}

/// `PROFCODEC_SAMPLE_ON` jumps here, so the archive of another architecture fails to link.
#[unsafe(naked)]
#[unsafe(export_name = concat!("profcodec_timer_handler_", env!("PROFCODEC_ARCHITECTURE")))]
unsafe extern "C" fn enter_timer_handler() {
    profcodec_sampler::interrupt_entry!(handle_timer)
}

unsafe extern "C" fn handle_timer(record: *const FrameRecord) {
    // SAFETY: only the entries above call this.
    unsafe { take_sample(&get_sampled_registers(record, true)) }
}

/// A `stack_end` hook for the main stack. It returns the initial stack pointer from the vector table
/// if `sp` is on that stack, or else 0.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_get_main_stack_end(sp: usize) -> usize {
    let msp: usize;
    // SAFETY: these reads have no side effects. A volatile read may be of address 0.
    let end = unsafe {
        asm!("mrs {}, msp", out(reg) msp, options(nomem, nostack, preserves_flags));
        (VECTOR_TABLE_OFFSET.read_volatile() as *const usize).read_volatile()
    };
    if (msp..=end).contains(&sp) && end - msp <= MAX_MAIN_STACK_LEN { end } else { 0 }
}

impl TimerKind for SysTick {
    #[inline(always)]
    fn create() -> impl Timer {
        Self
    }
}

/// Starts the profiler and SysTick, where that is not the system's tick. `clock_hz` is the core's.
///
/// # Safety
///
/// Call it once. `config` is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_start_with_systick(config: &Config) -> Status {
    // SAFETY: as for this function.
    unsafe { start_with(config, &const { Driver::of::<SysTick>() }, [0; 2]) }
}

impl TimerKind for CompareTimer<'_> {
    #[inline(always)]
    fn create() -> impl Timer {
        // SAFETY: the argument is that of `profcodec_start_with_compare_timer`.
        unsafe { CompareTimer::new(&*(get_arguments()[0] as *const CompareRegisters)) }
    }
}

/// Starts the profiler on one compare channel of a free-running up-counter, and enables its IRQ.
/// The application starts the counter, and enables the compare interrupt in the peripheral.
///
/// # Safety
///
/// Call it once. `config` is copied, but `registers` must stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_start_with_compare_timer(
    config: &Config,
    registers: *const CompareRegisters,
) -> Status {
    // SAFETY: as for this function.
    unsafe { start_with(config, &const { Driver::of::<CompareTimer>() }, [registers as usize, 0]) }
}

impl TimerKind for DualTimer {
    #[inline(always)]
    fn create() -> impl Timer {
        let [base, irq] = get_arguments();
        // SAFETY: the arguments are those of `profcodec_start_with_dual_timer`.
        unsafe { Self::new(base, irq as u32) }
    }
}

/// Starts the profiler and Arm's dual timer (SP804 or CMSDK) at the address `base`, and enables `irq`.
///
/// # Safety
///
/// Call it once. `config` is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_start_with_dual_timer(
    config: &Config,
    base: usize,
    irq: u32,
) -> Status {
    // SAFETY: as for this function.
    unsafe { start_with(config, &const { Driver::of::<DualTimer>() }, [base, irq as usize]) }
}
