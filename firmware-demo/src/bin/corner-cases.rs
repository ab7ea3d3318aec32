//! Does what trips up stack walkers, for the tests to compare with QEMU's trace.

#![no_std]
#![no_main]

use core::arch::naked_asm;
use core::hint::black_box;

use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into};
use profcodec_sampler::Profiler;

static PROFILER: Profiler<Board> = Profiler::new();
sample_into!(PROFILER);

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    PROFILER.start();
    board::start_sampling_timer();
    board::start_ticks(on_tick);
    while board::ticks() < 2 * board::TICK_HZ {
        repeat(tiny_calls);
        repeat(early_exits);
        repeat(tail_calls);
        repeat(jump_table);
        repeat(long_division);
        repeat(code_in_ram);
        repeat(foreign_callback);
        repeat(deep_recursion);
        repeat(floats);
        board::run_in_interrupt(|| repeat(floats));
    }
    board::stop_interrupts();
    let Ok(()) = PROFILER.flush(&mut uart);
    board::exit()
}

fn on_tick() {
    black_box(floats(board::ticks()));
    // Long enough for many samples to fall in two interrupts at once.
    black_box((0..16).fold(0, |value, _| tiny_calls(value)));
    let Ok(()) = PROFILER.drain(&mut Uart);
}

/// Gives `case` the time until the next tick.
#[inline(never)]
fn repeat(case: fn(u32) -> u32) {
    let (start, mut value) = (board::ticks(), 0);
    while board::ticks() == start {
        value = black_box(black_box(case)(value)).wrapping_add(1);
    }
}

/// Nearly every instruction is in a prologue or an epilogue.
#[inline(never)]
fn tiny_calls(value: u32) -> u32 {
    (0..black_box(16)).fold(value, |value, _| tiny(value))
}

#[inline(never)]
fn tiny(value: u32) -> u32 {
    black_box(value) + 1
}

/// A compiler sets up the frame only on the path that needs it.
#[inline(never)]
fn early_exits(value: u32) -> u32 {
    (0..16).fold(value, |value, step| exit_early(black_box(step)).wrapping_add(value))
}

#[inline(never)]
fn exit_early(value: u32) -> u32 {
    if value & 3 != 0 { value } else { tiny(value) ^ tiny(value >> 1) }
}

#[inline(never)]
fn tail_calls(value: u32) -> u32 {
    tail_call(tiny(value & 0xffff))
}

#[inline(never)]
fn tail_call(value: u32) -> u32 {
    black_box(after_tail_calls as fn(u32) -> u32)(tiny(value))
}

#[inline(never)]
fn after_tail_calls(value: u32) -> u32 {
    tiny_calls(value) ^ 1
}

#[inline(never)]
fn jump_table(value: u32) -> u32 {
    (0..black_box(14)).fold(value & 0xffff, |value, step| match black_box(step) & 7 {
        0 => value ^ 5,
        1 => tiny(value),
        2 => value >> 1,
        3 => value + 9,
        4 => exit_early(value) & 0xfff,
        5 => value | 64,
        _ => value.count_ones(),
    })
}

/// The runtime's helpers are partly assembly, without frame records.
#[inline(never)]
fn long_division(value: u32) -> u32 {
    (black_box(u64::MAX) / black_box(u64::from(value) | 0x301)) as u32 & 0xffff
}

/// Far from the rest of the code, so the linker may put a veneer in each call.
#[inline(never)]
#[unsafe(link_section = ".data.code_in_ram")]
fn code_in_ram(value: u32) -> u32 {
    let mut value = value & 0xffff;
    for _ in 0..black_box(8) {
        value = tiny(value);
    }
    value
}

#[inline(never)]
fn foreign_callback(value: u32) -> u32 {
    extern "C" fn callback(value: u32) -> u32 {
        tiny_calls(value & 0xffff) ^ 1
    }
    // The first leaves the frame pointer alone. The second aims it at a stray address.
    without_frame_record(value, callback) ^ with_wild_frame_pointer(value, callback)
}

#[unsafe(naked)]
extern "C" fn without_frame_record(value: u32, callback: extern "C" fn(u32) -> u32) -> u32 {
    #[cfg(target_arch = "arm")]
    naked_asm!("push {{r4, lr}}", "blx r1", "pop {{r4, pc}}");
    #[cfg(target_arch = "riscv32")]
    naked_asm!(
        "addi sp, sp, -16",
        "sw ra, 12(sp)",
        "jalr a1",
        "lw ra, 12(sp)",
        "addi sp, sp, 16",
        "ret"
    );
}

#[unsafe(naked)]
extern "C" fn with_wild_frame_pointer(value: u32, callback: extern "C" fn(u32) -> u32) -> u32 {
    #[cfg(target_arch = "arm")]
    naked_asm!("push {{r7, lr}}", "movs r7, #0xf0", "lsls r7, #24", "blx r1", "pop {{r7, pc}}");
    #[cfg(target_arch = "riscv32")]
    naked_asm!(
        "addi sp, sp, -16",
        "sw ra, 12(sp)",
        "sw s0, 8(sp)",
        "li s0, 0xf0000000",
        "jalr a1",
        "lw ra, 12(sp)",
        "lw s0, 8(sp)",
        "addi sp, sp, 16",
        "ret"
    );
}

/// Goes deeper than a sample can hold.
#[inline(never)]
fn deep_recursion(_: u32) -> u32 {
    recurse(black_box(50))
}

#[inline(never)]
fn recurse(depth: u32) -> u32 {
    if depth == 0 { 0 } else { black_box(recurse(depth - 1)) + 1 }
}

/// With an FPU, this makes every exception frame a long one.
#[inline(never)]
fn floats(value: u32) -> u32 {
    (0..black_box(4)).fold(value as f32, |sum, _| halve(sum) + 1.0) as u32
}

#[inline(never)]
fn halve(value: f32) -> f32 {
    black_box(value) * black_box(0.5)
}
