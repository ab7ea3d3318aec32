//! What each demo program promises.

use std::fs;
use std::path::Path;
use std::process::Command;

use profcodec::wire::{Decoder, Event};
use profcodec_engine::query::Key;
use xtask::firmware::{BOARDS, CORTEX_M4, Footprint, Output};

use super::{assert_within_two_points, import, share};
use crate::support::{self, folded, in_memory, json, profcodec, stdout};

/// What the profiler may add to a Cortex-M4 program, in bytes.
const FLASH_BUDGET: u64 = 3328;
const RAM_BUDGET: u64 = 512;

fn decode_log(elf: &Path, log: &[u8]) -> Vec<String> {
    let table = defmt_decoder::Table::parse(&fs::read(elf).unwrap()).unwrap().unwrap();
    let mut decoder = table.new_stream_decoder();
    decoder.received(log);
    std::iter::from_fn(|| Some(decoder.decode().ok()?.display_message().to_string())).collect()
}

/// The percentage that stock perf's report gives the row `name`.
pub(super) fn share_in_perf(dir: &Path, options: &[&str], name: &str) -> f64 {
    let mut perf = Command::new("perf");
    perf.args(["report", "--stdio", "-g", "none", "-i", "perf.data"])
        .args(options)
        .current_dir(dir)
        .env("DEBUGINFOD_URLS", "")
        .env("PERF_CONFIG", "/dev/null");
    let report = stdout(&mut perf);
    let row = report.lines().find(|row| row.split_whitespace().any(|word| word == name));
    let row = row.unwrap_or_else(|| panic!("no row {name} in\n{report}"));
    row.split('%').next().unwrap().trim().parse().unwrap()
}

#[test]
fn perf_data_from_the_uart_shows_the_known_split_here_and_in_perf() {
    let elf = CORTEX_M4.build("perf-data").unwrap();
    let Output { capture, log } = CORTEX_M4.run(&elf).unwrap();
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("perf.data"), capture).unwrap();
    fs::copy(&elf, dir.path().join("firmware.elf")).unwrap();

    let report = json(profcodec("report", dir.path()).arg("--no-inline"));
    let rows = report["rows"].as_array().unwrap();
    let all: f64 = rows.iter().map(|row| row["samples"].as_f64().unwrap()).sum();
    for (name, expected) in
        [("firmware_demo::workload::heavy", 70.0), ("firmware_demo::workload::light", 30.0)]
    {
        let row = rows.iter().find(|row| row["name"] == name).unwrap();
        assert_within_two_points(name, 100.0 * row["samples"].as_f64().unwrap() / all, expected);
        let options = ["--no-children", "--sort", "symbol", "--symfs", "."];
        assert_within_two_points(name, share_in_perf(dir.path(), &options, name), expected);
    }
    let log = decode_log(&elf, &log);
    assert!(log[0].starts_with("mapping Mmap { pid: 1, tid: 1, start: "), "{log:?}");
    assert_eq!(log[1], format!("wrote {all} samples"));
}

#[test]
fn the_demo_fits_its_uart_and_logs_with_defmt() {
    for (board, machine) in BOARDS.into_iter().zip(["mps2-an386", "microbit", "mps2-an505", "virt"])
    {
        let elf = board.build("demo").unwrap();
        let Output { capture, log } = board.run(&elf).unwrap();
        let log = decode_log(&elf, &log);
        assert_eq!(log[0], format!("booted on {machine}"));
        let rounds: u32 = log[1].split(' ').next().unwrap().parse().unwrap();
        assert_eq!(log[1], format!("{rounds} rounds, {} requests answered", 20 * rounds));

        let profile = import(&capture, &fs::read(elf).unwrap());
        let (samples, lost) = (profile.sample_records, profile.lost);
        let mut frames = 0;
        profile.events.rows()[0].samples.for_each(|row| frames += profile.stacks[row.stack].len());
        let [depth, bytes] = [frames, capture.len()].map(|sum| sum as f64 / samples as f64);
        println!(
            "{machine}: {samples} samples, {lost} dropped, {bytes:.2} B each, depth {depth:.1}"
        );
        // The last round runs on past the ten seconds.
        let max_count = 10_000 + 4 * 10_000 / u64::from(rounds);
        assert!(
            samples >= 9300 && lost <= 100 && samples + lost <= max_count,
            "{machine}: {max_count}"
        );
        if board.name == CORTEX_M4.name {
            assert!(bytes <= 10.0 && depth >= 8.0);
        }
    }
}

#[test]
fn the_profiler_stays_within_its_budget_and_cannot_panic() {
    let Footprint { flash, ram, unwanted } = xtask::firmware::footprint().unwrap();
    assert_eq!(unwanted, [""; 0]);
    assert!(flash <= FLASH_BUDGET && ram <= RAM_BUDGET, "{flash} B of flash, {ram} B of RAM");
}

#[test]
fn a_flight_recorder_opens_as_text_and_as_memory() {
    let elf = CORTEX_M4.build("recorder").unwrap();
    let (text, elf) = (CORTEX_M4.run(&elf).unwrap().capture, fs::read(elf).unwrap());
    let profile = import(&text, &elf);
    assert!(profile.sample_records > 400 && profile.warnings.is_empty(), "{:?}", profile.warnings);

    let mut leaves = Vec::new();
    profile.events.rows()[0].samples.for_each(|row| {
        let leaf = *profile.frames[profile.stacks[row.stack][0]].last().unwrap();
        leaves.push((profile.threads[row.thread].name.clone(), &profile.functions[leaf].name));
    });
    let (before, stuck) = leaves.split_at(leaves.len() - 50);
    assert!(stuck.iter().filter(|leaf| leaf.1 == "recorder::wait_for_reply").count() >= 45);
    let idle = before.iter().filter(|leaf| leaf.0 == "idle").count();
    assert_within_two_points("idle", 100.0 * idle as f64 / before.len() as f64, 88.5);

    let bytes = str::from_utf8(&text).unwrap().split_whitespace().filter(|word| word.len() == 2);
    let recorder = bytes.map(|byte| u8::from_str_radix(byte, 16).unwrap());
    let ram: Vec<u8> = [0x55; 9000].into_iter().chain(recorder).chain([0; 9000]).collect();
    assert_eq!(folded(&import(&ram, &elf)), folded(&profile));
}

#[test]
fn a_capture_of_two_images_takes_each_name_from_its_own_elf() {
    let elves = ["libraries", "corner-cases"].map(|program| CORTEX_M4.build(program).unwrap());
    let captures = elves.each_ref().map(|elf| CORTEX_M4.run(elf).unwrap().capture);
    let elves = elves.map(|elf| fs::read(elf).unwrap());
    let both = support::import(vec![
        in_memory("capture.bin", captures.concat()),
        in_memory("boot/firmware.elf", elves[0].clone()),
        in_memory("app/firmware.elf", elves[1].clone()),
    ]);
    let both = both.unwrap();
    assert_eq!(both.record_counts["RESTART"], 1);
    for (capture, elf, name) in [
        (&captures[0], &elves[0], "libraries::relay_report"),
        (&captures[1], &elves[1], "corner_cases::tiny"),
    ] {
        let samples = |profile: &profcodec_engine::Profile| {
            support::rows(profile, Key::Function).into_iter().find(|row| row.0 == name).unwrap().1
        };
        let alone = import(capture, elf);
        assert_eq!(samples(&both), samples(&alone));
    }

    let half = import(&captures.concat(), &elves[0]);
    assert!(half.warnings[0].message.contains("firmware.elf is another build"));
    assert_within_two_points("the known image", share(&half, Key::Module, "firmware.elf"), 71.0);
}

#[test]
fn c_can_use_the_encoder_alone() {
    let elf = xtask::firmware::c_program::build_custom_timer_demo().unwrap();
    let capture = CORTEX_M4.run(&elf).unwrap().capture;
    let stacks = folded(&import(&capture, &fs::read(elf).unwrap()));
    assert!(stacks.contains("by hand;reset;send_one_sample 1000000\n"), "{stacks}");
    let mut headers = Vec::new();
    Decoder::new().feed(&capture, |_, event| {
        if let Event::Header(header) = event {
            headers.push(header);
        }
    });
    assert!(headers.len() > 2 && headers.iter().all(|header| *header == headers[0]));
}

#[test]
fn the_c_header_is_what_cbindgen_generates() {
    let library = xtask::shell::root().join("codec/sampler/c");
    let config = cbindgen::Config::from_file(library.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(library.join("src/lib.rs"));
    let builder = builder.with_src(library.join("../src/timer/compare.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    let header = library.join("include/profcodec.h");
    if std::env::var_os("PROFCODEC_UPDATE").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(fs::read(header).unwrap() == generated, "run this test with PROFCODEC_UPDATE=1");
}
