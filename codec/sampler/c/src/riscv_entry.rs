//! RISC-V's trap entry, and the machine timer, which the profiler can share with an RTOS's tick.
//!
//! `mtimecmp` holds the earlier of two deadlines: the profiler's and the application's. The
//! application's is whatever value someone else has written there. The trap entry passes each timer
//! interrupt to the owner of the programmed deadline.

use core::arch::{asm, naked_asm};
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use profcodec_sampler::Registers;
use profcodec_sampler::arch::{CURRENT_TRAP, MACHINE_TIMER, Trap, get_sampled_registers};
use profcodec_sampler::timer::{MachineTimer, Timer};

use crate::config::{Config, Status};
use crate::sampler::{start_with, take_sample};
use crate::timer::{Driver, TimerKind, get_arguments};

const IS_INTERRUPT: u32 = 1 << 31;
const MSTATUS_MIE: u32 = 1 << 3;

#[repr(C)]
struct State {
    /// `ra`, `sp` and `s0` at the last trap that went to the application.
    forwarded_registers: [usize; 3],
    owns_deadline: bool,
    /// In `profcodec_run_handler`, the application's timer interrupt must wait.
    is_nested: bool,
    own_deadline: u64,
    application_deadline: u64,
    programmed_deadline: u64,
}

static mut STATE: State = State {
    forwarded_registers: [0; 3],
    owns_deadline: false,
    is_nested: false,
    own_deadline: 0,
    application_deadline: 0,
    programmed_deadline: 0,
};

#[inline(always)]
fn get_timer() -> MachineTimer {
    let [mtime, mtimecmp] = get_arguments();
    // SAFETY: the arguments are those of `profcodec_start_with_machine_timer`.
    unsafe { MachineTimer::new(mtime, mtimecmp) }
}

/// Lets `update` change the state, and programs the earlier deadline, with interrupts disabled.
#[inline(always)]
fn update_state(update: impl FnOnce(&mut State)) {
    let mstatus: u32;
    let state = &raw mut STATE;
    // SAFETY: with interrupts disabled, this is the only reference. `mstatus.MIE` is restored.
    unsafe {
        asm!("csrrci {}, mstatus, {}", out(reg) mstatus, const MSTATUS_MIE, options(nostack));
        update(&mut *state);
        program_deadline(&mut *state);
        asm!("csrs mstatus, {}", in(reg) mstatus & MSTATUS_MIE, options(nostack));
    }
}

#[inline(never)]
fn program_deadline(state: &mut State) {
    if state.own_deadline == 0 {
        return;
    }
    let timer = get_timer();
    let current = timer.read_deadline();
    if current != state.programmed_deadline {
        state.application_deadline = current;
    }
    state.owns_deadline = state.is_nested || state.own_deadline <= state.application_deadline;
    state.programmed_deadline =
        if state.owns_deadline { state.own_deadline } else { state.application_deadline };
    timer.write_deadline(state.programmed_deadline);
}

struct SharedTimer;

impl TimerKind for SharedTimer {
    #[inline(always)]
    fn create() -> impl Timer {
        Self
    }
}

impl Timer for SharedTimer {
    fn start(&self, ticks: u32) {
        let mie: u32;
        // SAFETY: reading this register has no effect.
        unsafe { asm!("csrr {}, mie", out(reg) mie, options(nomem, nostack)) };
        if mie & 1 << MACHINE_TIMER == 0 {
            // The application has no deadline, and the register's reset value is arbitrary.
            get_timer().write_deadline(u64::MAX);
        }
        self.set(ticks, &mut 0);
        // SAFETY: this does not set `mstatus.MIE`, so it breaks no critical section.
        unsafe { asm!("csrs mie, {}", in(reg) 1 << MACHINE_TIMER, options(nostack)) };
    }

    #[inline(always)]
    fn get_ticks(&self, state: &mut u32) -> Option<u32> {
        get_timer().get_ticks(state)
    }

    fn set(&self, ticks: u32, _: &mut u32) {
        update_state(|state| state.own_deadline = get_timer().read_time() + u64::from(ticks));
    }
}

/// Starts the profiler on the machine timer, whose registers are at the addresses `mtime` and
/// `mtimecmp`, and sets `mie.MTIE`. The application sets `mstatus.MIE`, and points `mtvec` at an
/// entry from `PROFCODEC_DEFINE_TRAP_ENTRY`.
///
/// # Safety
///
/// Call it once. `config` is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_start_with_machine_timer(
    config: &Config,
    mtime: usize,
    mtimecmp: usize,
) -> Status {
    // SAFETY: as for this function.
    unsafe { start_with(config, &const { Driver::of::<SharedTimer>() }, [mtime, mtimecmp]) }
}

/// Call this after writing a deadline of your own to `mtimecmp`. Your trap handler gets the timer
/// interrupt at that deadline, and sampling goes on until then. The FreeRTOS adapter calls it.
#[unsafe(no_mangle)]
pub extern "C" fn profcodec_share_machine_timer() {
    update_state(|_| {});
}

/// A complete trap handler that takes a sample, for a timer that has a vector of its own.
///
/// # Safety
///
/// Only the processor may call it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_timer_handler() {
    profcodec_sampler::trap_entry!(handle_timer)
}

unsafe extern "C" fn handle_timer() {
    // SAFETY: only the entry above calls this.
    unsafe { take_sample(&get_sampled_registers()) }
}

/// Called through `t0` by `PROFCODEC_DEFINE_TRAP_ENTRY`, which has saved `t0` in a frame of 16
/// bytes. It returns only if the trap is the application's.
#[unsafe(naked)]
#[unsafe(export_name = concat!("profcodec_", "route_trap"))]
unsafe extern "C" fn route_trap() {
    naked_asm!(
        "sw t1, 4(sp)",
        "sw t2, 8(sp)",
        "csrr t1, mcause",
        "li t2, {timer_cause}",
        "xor t1, t1, t2",
        "la t2, {state}",
        "bnez t1, 2f",
        "lbu t1, {owns_deadline}(t2)",
        "beqz t1, 2f",
        "lw t0, 0(sp)",
        "lw t1, 4(sp)",
        "lw t2, 8(sp)",
        "addi sp, sp, 16",
        "j {timer_handler}",
        "2:",
        "addi t1, sp, 16",
        "sw ra, 0(t2)",
        "sw t1, 4(t2)",
        "sw s0, 8(t2)",
        "lw t1, 4(sp)",
        "lw t2, 8(sp)",
        "jr t0",
        timer_cause = const (IS_INTERRUPT | MACHINE_TIMER) as i32,
        state = sym STATE,
        owns_deadline = const offset_of!(State, owns_deadline),
        timer_handler = sym profcodec_timer_handler,
    )
}

/// Runs `handler` with only the sampling interrupt enabled, so that it is sampled. RISC-V masks
/// interrupts in a trap handler, whose time otherwise has no stacks.
///
/// # Safety
///
/// Call it from a trap that came through `PROFCODEC_DEFINE_TRAP_ENTRY`, with interrupts disabled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn profcodec_run_handler(handler: extern "C" fn()) {
    let (pc, mcause, mstatus, mie): (u32, u32, u32, u32);
    // SAFETY: interrupts are disabled on entry and on exit. Between the two, only the sampling
    // interrupt can run, and the registers that it overwrites are restored.
    unsafe {
        if STATE.own_deadline == 0 {
            return handler();
        }
        asm!(
            "csrr {}, mepc", "csrr {}, mcause", "csrr {}, mstatus", "csrrw {}, mie, {}",
            out(reg) pc, out(reg) mcause, out(reg) mstatus, out(reg) mie, in(reg) 1 << MACHINE_TIMER,
            options(nostack),
        );
        let [link, sp, fp] = STATE.forwarded_registers;
        let mut trap = Trap::new(Registers { pc, link: link as u32, sp, fp, interrupt: 0 }, mcause);
        let outer = CURRENT_TRAP.load(Relaxed);
        CURRENT_TRAP.store(&raw mut trap, Relaxed);
        update_state(|state| state.is_nested = true);
        asm!("csrsi mstatus, {}", const MSTATUS_MIE, options(nostack));
        handler();
        // Bits that the handler has set in `mie` stay set.
        asm!(
            "csrw mstatus, {}", "csrw mepc, {}", "csrw mcause, {}", "csrs mie, {}",
            in(reg) mstatus, in(reg) pc, in(reg) mcause, in(reg) mie,
            options(nostack),
        );
        update_state(|state| state.is_nested = false);
        CURRENT_TRAP.store(outer, Relaxed);
    }
}
