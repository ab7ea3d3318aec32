//! The C library as its users link and set it up.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use xtask::c_library::{self, TARGETS, list_global_symbols};
use xtask::firmware::c_program::{C_CORTEX_M0, C_CORTEX_M4, C_RISCV32, measure_library};

use super::{build_c_program, import_run};
use crate::support::{self, in_memory};

/// What the library may add to the FreeRTOS demo, in bytes. docs/performance.md has the targets.
const FLASH_BUDGET: u64 = 5888;
const RAM_BUDGET: u64 = 1536;

#[test]
fn every_archive_has_only_its_own_global_symbols() {
    for (target, _) in TARGETS {
        let symbols = list_global_symbols(&c_library::build(target).unwrap()).unwrap();
        assert!(symbols.iter().any(|name| name == "profcodec_start"), "{target}");
        assert!(symbols.iter().all(|name| name.starts_with("profcodec_")), "{target}: {symbols:?}");
    }
}

/// Returns the members of archives that the linker's map lists as included.
fn list_linked_members(elf: &Path) -> BTreeSet<String> {
    let map = fs::read_to_string(elf.with_extension("map")).unwrap();
    let (members, _) = map.split_once("Discarded input sections").unwrap();
    let members = members.lines().filter(|line| line.starts_with('/'));
    members.filter_map(|line| line.split_whitespace().next()).map(Into::into).collect()
}

#[test]
fn libc_libm_and_libgcc_come_from_the_same_objects_as_without_the_profiler() {
    for board in [C_CORTEX_M4, C_CORTEX_M0, C_RISCV32] {
        let elf = board.gcc("-Os").build_freertos_demo().unwrap();
        let mut with = list_linked_members(&elf);
        let without = board.gcc("-Os").without_profiler().build_freertos_demo().unwrap();
        with.retain(|member| !member.ends_with("libprofcodec.a(profcodec.o)"));
        assert_eq!(with, list_linked_members(&without));
        for object in ["memcpy", "sf_sin", "div"] {
            assert!(with.iter().any(|member| member.contains(object)), "{object}: {with:?}");
        }
        if board.board.name == C_CORTEX_M4.board.name {
            let [flash, ram] = measure_library(&elf).unwrap();
            assert!(
                (1..=FLASH_BUDGET).contains(&flash) && (1..=RAM_BUDGET).contains(&ram),
                "{flash} B of flash, {ram} B of RAM"
            );
        }
    }
}

#[test]
fn one_archive_links_with_every_float_abi() {
    for abi in ["soft", "softfp", "hard"] {
        let build = C_CORTEX_M4.gcc("-Os").with_flag(format!("-mfloat-abi={abi}"));
        let elf = build_c_program(build.with_flag("-Wl,--fatal-warnings"), "control.c");
        assert!(import_run(C_CORTEX_M4.board, &elf).sample_records >= 45, "{abi}");
    }
}

#[test]
fn the_archive_of_another_processor_fails_to_link() {
    let build = C_CORTEX_M4.gcc("-Os").with_flag("-mcpu=cortex-m33");
    assert!(build.build(&support::fixture("firmware/programs/control.c")).is_err());
}

/// Each program also checks the status that its `profcodec_start` returns.
#[test]
fn a_mistake_in_set_up_is_named() {
    for (mistake, cause) in [
        ("NO_START", "has not called `start`"),
        ("NO_INTERRUPT", "its sampling interrupt has not run"),
        ("NO_CODE_RANGE", "check `code_start` and `code_end`"),
        ("NO_CLOCK", "`clock_hz` is 0"),
        ("LONG_PERIOD", "periods of 25,000,000 ticks exceed the timer's range"),
    ] {
        let elf =
            build_c_program(C_CORTEX_M4.gcc("-Os").with_flag(format!("-D{mistake}")), "control.c");
        let capture = C_CORTEX_M4.board.run(&elf).unwrap().capture;
        let error = support::import(vec![in_memory("capture.bin", capture)]).unwrap_err();
        assert!(error.to_string().contains(cause), "{mistake}: {error}");
    }
}
