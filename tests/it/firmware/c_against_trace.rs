//! Every stack, thread and share of the C programs, against QEMU's trace of the same run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use profcodec::wire::{Decoder, Event, WordKind};
use xtask::firmware::CORTEX_M4;
use xtask::firmware::c_program::{
    C_CORTEX_M0, C_CORTEX_M4, C_CORTEX_M33, C_RISCV32, CBoard, CBuild, build_custom_timer_demo,
};
use xtask::firmware::trace::TrueSample;

use super::comparison::Comparison;
use super::{assert_within_two_points, build_c_program};
use crate::support::{fixture, stdout};

fn build_traced_demo(build: CBuild) -> PathBuf {
    let header = fixture("firmware/programs/trace_tasks.h");
    build.with_flag(format!("-include{}", header.display())).build_freertos_demo().unwrap()
}

fn check_freertos(board: CBoard, interrupt_count: usize, handler: &str) {
    let run = Comparison::run(board.board, &build_traced_demo(board.gcc("-Os")), interrupt_count);
    run.assert_whole(99.0);
    run.check_shares();
    assert!(run.profile.warnings.is_empty(), "{:?}", run.profile.warnings);
    for sample in run.samples.iter().filter(|sample| sample.thread != "unsampled interrupts") {
        let expected = match sample.truth {
            TrueSample { was_asleep: true, .. } => "idle",
            TrueSample { interrupt: Some(14), .. } => "PendSV_Handler",
            TrueSample { interrupt: Some(15), .. } => "SysTick_Handler",
            TrueSample { interrupt: Some(_), .. } => handler,
            // The instruction after a sleep can be reached awake too.
            _ if sample.stack[0] == "vApplicationIdleHook" => continue,
            TrueSample { task, .. } => {
                ["main", "profcodec", "filter", "report", "rules", "IDLE"][task]
            }
        };
        assert_eq!(sample.thread, expected, "{:?}", sample.stack);
    }
}

#[test]
fn freertos_on_cortex_m4() {
    check_freertos(C_CORTEX_M4, 5000, "DeviceTimer_IRQHandler");
}

#[test]
fn freertos_on_cortex_m0() {
    check_freertos(C_CORTEX_M0, 5000, "DeviceTimer_IRQHandler");
}

#[test]
fn freertos_on_cortex_m33() {
    check_freertos(C_CORTEX_M33, 5000, "DeviceTimer_IRQHandler");
}

/// Half of its timer interrupts are the kernel's ticks.
#[test]
fn freertos_on_risc_v() {
    check_freertos(C_RISCV32, 10_000, "MachineExternal");
}

/// clang does not save the return address of a function that never returns, such as a task's.
#[test]
fn freertos_unoptimized_and_with_clang() {
    for board in [C_CORTEX_M4, C_CORTEX_M0, C_RISCV32] {
        for build in [board.gcc("-O0"), board.clang("-O2")] {
            // Samples within a context switch are truncated, and a slow core has more of them.
            Comparison::run(board.board, &build_traced_demo(build), 1000).assert_whole(97.0);
        }
    }
}

fn check_lua(board: CBoard, build: CBuild) {
    println!("{build}");
    let run = Comparison::run(board.board, &build.build_lua().unwrap(), 2000);
    // On RISC-V a sample within `__riscv_save_*` can have several callers.
    run.assert_whole(if board.board.name == C_RISCV32.board.name { 95.0 } else { 99.0 });
    run.check_shares();
}

#[test]
fn lua_at_each_optimization_level() {
    for level in ["-O0", "-O1", "-O2", "-Os"] {
        check_lua(C_CORTEX_M4, C_CORTEX_M4.gcc(level));
    }
}

#[test]
fn lua_with_clang() {
    check_lua(C_CORTEX_M4, C_CORTEX_M4.clang("-O2"));
}

#[test]
fn lua_on_other_processors() {
    for board in [C_RISCV32, C_CORTEX_M0] {
        check_lua(board, board.gcc("-O2"));
    }
}

#[test]
fn misleading_frames_give_no_false_frame() {
    for (board, build) in [
        (C_RISCV32, C_RISCV32.gcc("-O2")),
        (C_CORTEX_M0, C_CORTEX_M0.gcc("-O2")),
        (C_CORTEX_M4, C_CORTEX_M4.gcc("-O0")),
        (C_CORTEX_M4, C_CORTEX_M4.clang("-Os")),
    ] {
        println!("{build}");
        let run = Comparison::run(board.board, &build_c_program(build, "frames.c"), 1000);
        // Without its frame pointer, such a frame can have a stale caller as well as the live one.
        let variable_frames =
            ["sort_array", "use_stale_array", "recurse_with_array", "allocate_in_loop"];
        let mut truncations = run.count_truncations();
        truncations.retain(|function, _| !variable_frames.contains(function));
        let other_count: usize = truncations.values().sum();
        assert!(other_count * 20 <= run.samples.len(), "stacks end in {truncations:?}");
        assert!(run.samples.iter().any(|it| it.is_whole && it.truth.interrupt.is_some()));
    }
}

/// Flash starts at 0 here, so small integers lie within the code's addresses. One passes the filter
/// where the halves of two other instructions encode a call.
#[test]
fn the_addresses_that_are_sent_follow_calls() {
    let elf = build_c_program(C_CORTEX_M4.gcc("-O2"), "frames.c");
    let listing =
        stdout(Command::new("arm-none-eabi-objdump").args(["-d", "--no-show-raw-insn"]).arg(&elf));
    let instructions = listing.lines().filter_map(|line| {
        let (address, text) = line.split_once(":\t")?;
        Some((u32::from_str_radix(address.trim(), 16).ok()?, text.split('\t').next()?))
    });
    let instructions: Vec<_> = instructions.collect();
    let is_call = |mnemonic: &str| {
        mnemonic.starts_with("bl")
            && !["ble", "bls", "blt"].contains(&mnemonic.trim_end_matches(['.', 'n', 'w']))
    };
    let calls = instructions.windows(2).filter(|pair| is_call(pair[0].1));
    let return_addresses: BTreeSet<_> = calls.map(|pair| pair[1].0).collect();

    let mut code_start = 0;
    let mut count = 0;
    let mut other_addresses = BTreeSet::new();
    Decoder::new().feed(&C_CORTEX_M4.board.run(&elf).unwrap().capture, |_, event| match event {
        Event::Header(header) => code_start = header.code_start,
        Event::Scan(_, scan) => {
            let mut is_pc = false;
            for kind in scan.words.iter().map(|word| word.kind().unwrap()) {
                if let (WordKind::Code { offset }, false) = (kind, is_pc) {
                    let address = code_start + offset;
                    if !return_addresses.contains(&address) {
                        other_addresses.insert(address);
                    }
                    count += 1;
                }
                is_pc = matches!(kind, WordKind::ExceptionFrame { .. });
            }
        }
        _ => {}
    });
    assert!(count > 10_000);
    assert!(other_addresses.len() <= 3, "{other_addresses:x?}");
    assert!(!other_addresses.contains(&(0x5ec2_e7a1 >> 16)));
}

/// The program follows the header of version 0.1.0.
#[test]
fn without_stack_end_a_sample_has_its_function_and_a_certain_caller() {
    let run = Comparison::run(CORTEX_M4, &build_custom_timer_demo().unwrap(), 1500);
    assert_within_two_points("filter_block", run.get_total_percent("filter_block"), 74.0);
    assert_within_two_points("check_block", run.get_total_percent("check_block"), 24.5);
    assert!(run.samples.iter().all(|sample| sample.thread == "superloop"));
    let warning = &run.profile.warnings[0];
    assert!(warning.message.contains("because the firmware did not give the end of the stack"));
    assert!(warning.remedy.as_ref().unwrap().contains("`stack_end`"));
}
