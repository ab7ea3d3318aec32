//! A stand-in for an RTOS: two tasks on their own stacks, which take turns with `main`.

use core::arch::naked_asm;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU16, AtomicUsize};

use critical_section::Mutex;

/// A task's name and body.
pub type Task = (&'static str, extern "C" fn() -> !);

const STACK_WORDS: usize = 640;

#[repr(align(16))]
struct Stack([usize; STACK_WORDS]);

static mut TASK_STACKS: [Stack; 2] = [const { Stack([0; STACK_WORDS]) }; 2];
static SAVED_SP: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];
static CURRENT: AtomicU16 = AtomicU16::new(0);
static TASKS: Mutex<Cell<Option<&[Task; 2]>>> = Mutex::new(Cell::new(None));

/// The running task: 0 is `main`.
#[inline(always)]
pub fn current() -> u16 {
    CURRENT.load(Relaxed)
}

/// The name of task `id`.
pub fn name(id: u16) -> Option<&'static str> {
    match id {
        0 => Some("main"),
        1 | 2 => critical_section::with(|lock| TASKS.borrow(lock).get())
            .map(|tasks| tasks[usize::from(id) - 1].0),
        _ => None,
    }
}

/// Sets up `tasks`, which first run when `main` calls [`pass`].
///
/// # Safety
///
/// Call it once, from `main`, before any interrupt is enabled. Each task must fit its stack.
pub unsafe fn start(tasks: &'static [Task; 2]) {
    critical_section::with(|lock| TASKS.borrow(lock).set(Some(tasks)));
    for (index, (_, body)) in tasks.iter().enumerate() {
        // SAFETY: nothing runs on this stack yet.
        let stack = unsafe { &mut TASK_STACKS[index].0 };
        let saved = &mut stack[STACK_WORDS - SAVED_WORDS..];
        saved[BODY_SLOT] = *body as usize;
        saved[RETURN_SLOT] = enter_task as *const () as usize;
        SAVED_SP[index + 1].store(saved.as_mut_ptr() as usize, Relaxed);
    }
    #[cfg(target_arch = "arm")]
    // SAFETY: no handler is running.
    unsafe {
        leave_main_stack_to_handlers();
    }
}

/// Lets the next task run, and returns when it is this one's turn again.
#[inline(never)]
pub fn pass() {
    let from = usize::from(current());
    let to = if from + 1 < SAVED_SP.len() { from + 1 } else { 0 };
    let next_sp = SAVED_SP[to].load(Relaxed);
    assert!(next_sp != 0, "the tasks have not been started");
    CURRENT.store(to as u16, Relaxed);
    // SAFETY: `next_sp` is from `start`, or from the switch that suspended that task.
    unsafe { switch_task(SAVED_SP[from].as_ptr(), next_sp) };
}

// What `switch_task` saves: 16 FPU registers if there are any, r8 to r11, r4 to r7, and lr.
#[cfg(target_arch = "arm")]
const SAVED_WORDS: usize = 9 + if cfg!(target_abi = "eabihf") { 16 } else { 0 };
#[cfg(target_arch = "arm")]
const BODY_SLOT: usize = SAVED_WORDS - 5;
// s0 to s11, padding, and ra.
#[cfg(target_arch = "riscv32")]
const SAVED_WORDS: usize = 16;
#[cfg(target_arch = "riscv32")]
const BODY_SLOT: usize = 1;
const RETURN_SLOT: usize = SAVED_WORDS - 1;

/// Moves thread mode to the process stack, as an RTOS does, and gives handlers a stack of their own.
#[cfg(target_arch = "arm")]
unsafe fn leave_main_stack_to_handlers() {
    static mut HANDLER_STACK: Stack = Stack([0; STACK_WORDS]);
    const USE_PROCESS_STACK: u32 = 2;
    // SAFETY: the thread keeps its stack pointer, under another name.
    unsafe {
        core::arch::asm!(
            "mov {scratch}, sp",
            "msr psp, {scratch}",
            "mrs {scratch}, control",
            "orrs {scratch}, {flag}",
            "msr control, {scratch}",
            "isb",
            "msr msp, {handler_sp}",
            scratch = out(reg) _,
            flag = in(reg) USE_PROCESS_STACK,
            handler_sp = in(reg) (&raw mut HANDLER_STACK).add(1),
        );
    }
}

#[cfg(target_arch = "arm")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn switch_task(saved_sp: *mut usize, next_sp: usize) {
    naked_asm!(
        "push {{r4-r7, lr}}",
        "mov r2, r8",
        "mov r3, r9",
        "mov r4, r10",
        "mov r5, r11",
        "push {{r2-r5}}",
        ".if {has_fpu}",
        ".fpu fpv4-sp-d16",
        "vpush {{s16-s31}}",
        ".endif",
        "mov r2, sp",
        "str r2, [r0]",
        "mov sp, r1",
        ".if {has_fpu}",
        "vpop {{s16-s31}}",
        ".endif",
        "pop {{r2-r5}}",
        "mov r8, r2",
        "mov r9, r3",
        "mov r10, r4",
        "mov r11, r5",
        "pop {{r4-r7, pc}}",
        has_fpu = const cfg!(target_abi = "eabihf") as u8,
    )
}

#[cfg(target_arch = "riscv32")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn switch_task(saved_sp: *mut usize, next_sp: usize) {
    naked_asm!(
        "addi sp, sp, -64",
        "sw ra, 60(sp)",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
        "sw s\\n, 4*\\n(sp)",
        ".endr",
        "sw sp, 0(a0)",
        "mv sp, a1",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
        "lw s\\n, 4*\\n(sp)",
        ".endr",
        "lw ra, 60(sp)",
        "addi sp, sp, 64",
        "ret",
    )
}

/// Jumps to a task's body with a return address of 0, which marks the root of its stack.
#[unsafe(naked)]
unsafe extern "C" fn enter_task() -> ! {
    #[cfg(target_arch = "arm")]
    naked_asm!("mov lr, r7", "bx r4");
    #[cfg(target_arch = "riscv32")]
    naked_asm!("li ra, 0", "jr s1");
}
