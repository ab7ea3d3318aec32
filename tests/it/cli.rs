//! The command's contract: exit status, JSON keys and help.

use std::fs;
use std::process::Command;

use crate::support::{fixture, json, profcodec, stdout};

fn status_and_errors(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn info_has_the_fixed_keys() {
    let info = json(&mut profcodec("info", fixture("perf/v72-fp.data")));
    assert_eq!(
        (&info["format"], &info["samples"], &info["lost"]),
        (&"perf".into(), &658.into(), &0.into())
    );
    assert!(info["warnings"].is_array());
    let keys = "hostname os_release version arch nr_cpus_online nr_cpus_avail cpu_desc cpuid total_mem nr_cmdline cmdline \
                nr_sibling_cores sibling_cores nr_sibling_threads sibling_threads nr_numa_nodes numa_nodes nr_pmu_mappings pmu_mappings";
    for key in keys.split(' ') {
        let value = &info["env"][key];
        assert!(
            !value.is_null() && value != 0 && value.as_array().is_none_or(|list| !list.is_empty()),
            "{key}"
        );
    }
}

#[test]
fn standard_input_and_a_directorys_head_give_the_same_as_their_file() {
    let pipe = fixture("perf/v72-pipe.data");
    assert_eq!(json(profcodec("info", "-").stdin(fs::File::open(&pipe).unwrap()))["samples"], 498);
    assert_eq!(json(&mut profcodec("info", fixture("perf/v72-threads.dir/data")))["samples"], 253);
}

#[test]
fn events_are_chosen_by_name_or_position_and_never_summed() {
    let file = fixture("perf/v72-allfields.data");
    let samples = |event| {
        json(profcodec("report", &file).args(["--event", event]))["total"]["samples"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(samples("CPU-clock") + samples("page-faults"), 139);
    assert_eq!(samples("1"), samples("page-faults"));
    assert_eq!(json(&mut profcodec("report", &file))["total"]["samples"], samples("0"));
    assert_eq!(stdout(&mut profcodec("report", &file)).matches("Self").count(), 2);
}

#[test]
fn the_exit_status_tells_a_bad_file_from_wrong_usage() {
    let file = fixture("perf/v72-fp.data");
    assert_eq!(status_and_errors(&mut profcodec("report", fixture("perf/work.c"))).0, Some(1));
    assert_eq!(status_and_errors(&mut profcodec("report", fixture("absent"))).0, Some(1));
    assert_eq!(status_and_errors(profcodec("report", &file).args(["--by", "colour"])).0, Some(2));
    let (status, errors) =
        status_and_errors(profcodec("report", &file).args(["--event", "cycles"]));
    assert_eq!(
        (status, errors.as_str()),
        (Some(2), "error: no event is called cycles; the events are: 0 cpu-clock\n")
    );
}

#[test]
fn dump_gives_offsets_and_fields() {
    let file = fixture("perf/v72-fp.data");
    let names = stdout(profcodec("dump", &file).args(["--type", "comm"]));
    assert_eq!(
        names.lines().filter(|line| line.starts_with("0x") && line.contains(" COMM ")).count(),
        2
    );
    assert!(names.contains("name=\"work.elf\""));
}

#[test]
fn convert_names_what_an_older_perf_cannot_read() {
    let (status, errors) =
        status_and_errors(profcodec("convert", fixture("perf/v72-fp.data")).args(["--to", "perf"]));
    assert_eq!(status, Some(0));
    assert!(errors.contains("feature E_MACHINE; feature CLN_SIZE"), "{errors}");
}

#[test]
fn each_subcommand_has_an_example_in_its_help() {
    let listed = stdout(&mut profcodec("--help", ""));
    let names = listed.split("Commands:\n").last().unwrap().lines().take_while(|it| !it.is_empty());
    let names = Vec::from_iter(names.filter_map(|line| line.split_whitespace().next()));
    assert!(names.contains(&"report"), "{listed}");
    for name in names.into_iter().filter(|&name| name != "help") {
        assert!(stdout(&mut profcodec(name, "--help")).contains(&format!("\n  profcodec {name} ")));
    }
}
