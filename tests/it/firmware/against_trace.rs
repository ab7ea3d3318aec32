//! Every stack, thread and share of the Rust programs, against QEMU's trace of the same run.

use xtask::firmware::trace::TrueSample;
use xtask::firmware::{BOARDS, Board, CORTEX_M0, CORTEX_M4, CORTEX_M33, RISCV32, Variant, guide};

use super::assert_within_two_points;
use super::comparison::Comparison;

fn check_demo(board: Board, tick: &str) {
    let run = Comparison::run(board, &board.build("demo").unwrap(), 3000);
    run.assert_whole(99.0);
    run.check_shares();
    for sample in &run.samples {
        let leaf = &sample.stack[0];
        let expected = match sample.truth {
            TrueSample { was_asleep: true, .. } => "idle",
            TrueSample { interrupt: Some(_), .. } => tick,
            // The instruction after a sleep can be reached awake too.
            _ if leaf.ends_with("sleep_until") => continue,
            // The hook names the next task a few instructions early.
            _ if leaf.ends_with("pass") || leaf == "switch_task" => continue,
            TrueSample { task, .. } => ["main", "signal", "protocol"][task],
        };
        assert_eq!(sample.thread, expected, "{:?}", sample.stack);
    }
}

#[test]
fn the_demo_on_cortex_m4() {
    check_demo(CORTEX_M4, "TIMER1");
}

#[test]
fn the_demo_on_cortex_m0() {
    check_demo(CORTEX_M0, "TIMER1");
}

#[test]
fn the_demo_on_cortex_m33() {
    check_demo(CORTEX_M33, "TIMER1");
}

#[test]
fn the_demo_on_risc_v() {
    check_demo(RISCV32, "MachineExternal");
}

#[test]
fn other_peoples_code() {
    Comparison::run(CORTEX_M4, &CORTEX_M4.build("libraries").unwrap(), 1500).assert_whole(99.0);
}

/// RISC-V gets no frame pointers here, as with a prebuilt `core`.
#[test]
fn a_scan_needs_no_frame_pointers() {
    for board in [CORTEX_M4, RISCV32] {
        let elf = board.build_variant("libraries", Variant::Scan).unwrap();
        let run = Comparison::run(board, &elf, 1000);
        // The JSON parser's stack exceeds the 2,040 words that a scan can read.
        run.assert_whole(50.0);
        let causes = &run.profile.truncated_stacks;
        assert!(causes.iter().all(|it| it.cause.contains("deeper than a sample")), "{causes:?}");
    }
}

#[test]
fn vectored_traps_are_sampled() {
    let elf = RISCV32.build_variant("footprint", Variant::VectoredTraps).unwrap();
    Comparison::run(RISCV32, &elf, 200).assert_whole(99.0);
}

#[test]
fn code_built_for_size_is_truncated_only_inside_outlined_functions() {
    for board in [CORTEX_M4, RISCV32] {
        let run =
            Comparison::run(board, &board.build_variant("demo", Variant::Smallest).unwrap(), 1000);
        let truncations = run.count_truncations().into_iter();
        let outlined = truncations.filter(|(name, _)| name.starts_with("OUTLINED"));
        let outlined = outlined.map(|(_, count)| count).sum::<usize>() as f64;
        run.assert_whole(99.0 - 100.0 * outlined / run.samples.len() as f64);
    }
}

fn has_nested_interrupts(run: &Comparison) -> bool {
    let is_nested =
        |stack: &[String]| stack.iter().filter(|name| *name == "[interrupt]").count() == 2;
    run.samples.iter().any(|sample| sample.is_whole && is_nested(&sample.stack))
}

#[test]
fn corner_cases_are_right_or_truncated() {
    for board in BOARDS {
        let run = Comparison::run(board, &board.build("corner-cases").unwrap(), 700);
        for function in ["early_exits", "after_tail_calls", "jump_table", "floats"] {
            assert!(run.get_whole_percent(function) >= 97.0, "{function} on {}", board.name);
        }
        // A link register that points into RAM is not sent, so the prologues under it are truncated.
        assert!(run.get_whole_percent("code_in_ram") >= 30.0);
        let truncations = run.count_truncations();
        for function in ["without_frame_record", "with_wild_frame_pointer", "recurse"] {
            assert!(
                truncations.keys().any(|name| name.ends_with(function)),
                "{function}: {truncations:?}"
            );
        }
        assert!(has_nested_interrupts(&run));
    }
}

#[test]
fn a_scan_passes_code_that_breaks_the_frame_pointer_chain() {
    for board in [CORTEX_M4, RISCV32] {
        let run = Comparison::run(
            board,
            &board.build_variant("corner-cases", Variant::Scan).unwrap(),
            700,
        );
        for function in [
            "early_exits",
            "after_tail_calls",
            "jump_table",
            "floats",
            "long_division",
            "foreign_callback",
        ] {
            assert!(run.get_whole_percent(function) >= 97.0, "{function} on {}", board.name);
        }
        assert!(has_nested_interrupts(&run));
    }
}

fn assert_filter_has_three_quarters(run: &Comparison) {
    run.assert_whole(99.0);
    let [filter, parse] =
        ["blinky::filter", "blinky::parse"].map(|name| run.get_total_percent(name));
    assert_within_two_points("filter", 100.0 * filter / (filter + parse), 75.0);
}

#[test]
fn the_guides_project_builds_and_shows_the_promised_split() {
    let parent = tempfile::tempdir().unwrap();
    let elf = guide::build(parent.path(), None).unwrap();
    assert_filter_has_three_quarters(&Comparison::run(CORTEX_M4, &elf, 600));

    let released_program = crate::support::fixture("firmware/programs/guide-0.1.0.rs");
    let elf = guide::rebuild_with_main(parent.path(), &released_program).unwrap();
    assert_filter_has_three_quarters(&Comparison::run(CORTEX_M4, &elf, 600));
}
