//! Each sample's weight: masked time, a rate that follows the link, pauses and the recorder.

use profcodec_engine::Profile;
use profcodec_engine::query::summary;
use xtask::firmware::BOARDS;
use xtask::firmware::c_program::{C_CORTEX_M0, C_CORTEX_M4, C_RISCV32, CBoard};

use super::{assert_within_two_points, build_c_program, import, import_run, sum_stacks};
use crate::support::fixture;

/// Returns the percentage of the time of the stacks that contain `scope` that also contain `part`.
fn get_percent(profile: &Profile, scope: &str, part: &str) -> f64 {
    100.0 * sum_stacks(profile, &[scope, part]) / sum_stacks(profile, &[scope])
}

#[track_caller]
fn assert_seconds(profile: &Profile, scope: &str, expected: f64) {
    let seconds = sum_stacks(profile, &[scope]) / 1e9;
    assert!(
        (0.98..1.06).contains(&(seconds / expected)),
        "{scope} has {seconds} s, not {expected}"
    );
}

fn run_c(board: CBoard, source: &str, macros: &[&str]) -> Profile {
    let build =
        macros.iter().fold(board.gcc("-Os"), |build, name| build.with_flag(format!("-D{name}")));
    import_run(board.board, &build_c_program(build, source))
}

#[test]
fn masked_time_keeps_its_share_in_rust() {
    for board in BOARDS {
        let profile = import_run(board, &board.build("masked").unwrap());
        assert!(profile.warnings.is_empty(), "{}: {:?}", board.name, profile.warnings);
        for (task, expected) in
            [("short;", 75.0), ("medium;", 75.0), ("long;", 75.0), ("rare;", 4.5)]
        {
            let percent = get_percent(&profile, task, "run_masked;");
            println!("{}, {task} {percent:.1}%", board.name);
            assert_within_two_points(&format!("{task} on {}", board.name), percent, expected);
            assert_within_two_points(
                "[masked]",
                get_percent(&profile, task, ";[masked]"),
                expected,
            );
            assert_seconds(&profile, task, 4.0);
        }
    }
}

#[test]
fn masked_time_keeps_its_share_in_c() {
    let timers = [
        (C_CORTEX_M4, "USES_DUAL_TIMER"),
        (C_CORTEX_M4, "READY_SYSTICK"),
        (C_CORTEX_M4, "CUSTOM_TIMER=2"),
        (C_CORTEX_M0, "USES_COMPARE_TIMER"),
        (C_RISCV32, "USES_MACHINE_TIMER"),
    ];
    for (board, timer) in timers {
        for len in ["MASKED_US=1000", "MASKED_US=2300", "MASKED_US=12000"] {
            let profile = run_c(board, "masked.c", &[timer, len]);
            assert!(profile.warnings.is_empty(), "{timer} {len}: {:?}", profile.warnings);
            let percent = get_percent(&profile, "", "run_masked;[masked]");
            println!("{timer} {len}: {percent:.1}%");
            assert_within_two_points(&format!("{timer} {len}"), percent, 75.0);
            assert_seconds(&profile, "", 4.0);
        }
    }
}

#[test]
fn without_a_tick_count_masked_time_gets_a_warning() {
    for len in ["MASKED_US=1150", "MASKED_US=11500"] {
        let profile = run_c(C_CORTEX_M4, "masked.c", &["CUSTOM_TIMER=1", len]);
        let [warning] = &profile.warnings[..] else { panic!("{:?}", profile.warnings) };
        assert!(warning.message.contains("just after interrupts were unmasked"), "{warning}");
        assert!(warning.to_string().contains("`get_ticks`"));
    }
}

#[test]
fn an_interrupt_that_the_sampler_cannot_preempt_is_named_and_counted() {
    let profile = run_c(C_CORTEX_M4, "control.c", &["TOP_PRIORITY_INTERRUPT"]);
    assert!(profile.warnings[0].message.contains("cannot preempt DeviceTimer_IRQHandler"));
    // A sample that waits for under 31 µs does not count as late.
    let expected = 20.0 * (400.0 - 31.0) / 400.0;
    assert_within_two_points(
        "its time",
        get_percent(&profile, "", "unsampled interrupts;"),
        expected,
    );
}

#[test]
fn a_slow_link_or_a_rare_drain_lowers_the_rate_and_keeps_the_shares() {
    for scenario in ["SLOW_LINK", "RARE_DRAIN"] {
        let profile = run_c(C_CORTEX_M4, "control.c", &[scenario]);
        let [heavy, light] = ["run_heavy", "run_light"].map(|name| sum_stacks(&profile, &[name]));
        let percent = 100.0 * heavy / (heavy + light);
        println!(
            "{scenario}: {percent:.1}% in {} samples, {} lost",
            profile.sample_records, profile.lost
        );
        assert_within_two_points(scenario, percent, 75.0);
        assert_seconds(&profile, "", 48.0);
        assert!(profile.sample_records < 24_000 && profile.lost < 480, "{scenario}");
    }
}

#[test]
fn the_device_and_the_host_agree_on_what_was_dropped() {
    let elf = build_c_program(C_CORTEX_M4.gcc("-Os").with_flag("-DNO_DRAIN"), "control.c");
    let capture = C_CORTEX_M4.board.run(&elf).unwrap().capture;
    let on_device: u64 = str::from_utf8(&capture[..4]).unwrap().parse().unwrap();
    let profile = import(&capture, &std::fs::read(elf).unwrap());
    assert_eq!(profile.lost, on_device);
    assert!(on_device > 1700 && profile.warnings[0].message.contains("queue was full"));
}

#[test]
fn a_pause_is_neither_sampled_nor_lost() {
    let profile = run_c(C_CORTEX_M4, "control.c", &["STOP_AND_RESUME"]);
    assert_eq!((sum_stacks(&profile, &["run_light"]), profile.lost), (0.0, 0));
    assert_seconds(&profile, "", 0.62);
    let span = summary(&profile).events[0].time_ns.clone().unwrap();
    assert!((1_100..1_180).contains(&(span.end() / 1_000_000)), "{span:?}");
}

#[test]
fn the_recorder_in_c_holds_the_last_samples() {
    let profile = run_c(C_CORTEX_M4, "control.c", &["RECORDER"]);
    assert!(profile.sample_records > 400);
    assert!((7e6..=9e6).contains(&sum_stacks(&profile, &["main;", "run_light"])));
    // Only the samples before the first header that the ring retains lack their callers.
    assert!(get_percent(&profile, "", "[truncated]") < 8.0);
    assert!(get_percent(&profile, "", "run_heavy") > 90.0);
}

/// The root of a task's stack is found whatever its return address is.
#[test]
fn freertos_tasks_keep_their_time_and_names_after_they_are_deleted() {
    let declaration = "-DconfigTASK_RETURN_ADDRESS=({extern void handle_task_return(void); (char *)handle_task_return + 2;})";
    for flag in ["-DDEFAULT_RETURN_ADDRESS", "-DconfigTASK_RETURN_ADDRESS=0", declaration] {
        let build = C_CORTEX_M4.gcc("-Os").with_flag(flag);
        let elf =
            build.build_with_freertos(&[fixture("firmware/programs/task_lifetimes.c")]).unwrap();
        let profile = import_run(C_CORTEX_M4.board, &elf);
        assert!(profile.warnings.is_empty(), "{flag}: {:?}", profile.warnings);
        for (task, seconds) in [("first", 1.0), ("second", 0.25), ("brief", 0.3)] {
            let measured = sum_stacks(&profile, &[&format!("{task};run_job;work")]) / 1e9;
            assert!(
                (0.88..1.15).contains(&(measured / seconds)),
                "{flag}: {task} has {measured} s"
            );
        }
    }
}
