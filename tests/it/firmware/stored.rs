//! A capture of each stream version, as it was stored and after corruption.

use std::process::Command;
use std::{assert_matches, fs};

use profcodec::perf::{File, RecordType};
use profcodec::wire::Decoder;
use profcodec_engine::profile::SymbolStatus;
use profcodec_engine::query::Key;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::demos::share_in_perf;
use super::{assert_within_two_points, import, share};
use crate::support::{self, fixture, folded, in_memory, json, profcodec, stdout};

pub(super) const SAMPLES: u64 = 1990;

pub(super) fn capture() -> Vec<u8> {
    fs::read(fixture("firmware/stream-v1/capture.bin")).unwrap()
}

fn elf() -> Vec<u8> {
    fs::read(fixture("firmware/stream-v1/firmware.elf")).unwrap()
}

#[test]
fn version_1_gives_the_stored_stacks() {
    let profile = import(&capture(), &elf());
    assert_eq!(folded(&profile), fs::read_to_string(fixture("firmware/stream-v1.folded")).unwrap());
    assert_eq!((profile.lost, profile.warnings.len()), (1, 1));
    assert_eq!(profile.warnings[0].message, "The firmware's queue was full for 1 sample.");

    let info = json(&mut profcodec("info", fixture("firmware/stream-v1")));
    assert_eq!((&info["format"], &info["samples"]), (&"firmware".into(), &SAMPLES.into()));
    let dump = stdout(&mut profcodec("dump", fixture("firmware/stream-v1/capture.bin")));
    for expected in ["vibration monitor 1.0", "HEADER", "25000000", "\"protocol\"", "INTERRUPTED"] {
        assert!(dump.contains(expected), "{expected}");
    }
}

#[test]
fn version_2_gives_the_stored_stacks() {
    let read = |path: &str| fs::read(fixture(&format!("firmware/stream-v2{path}"))).unwrap();
    let (capture, elf) = (read("/capture.bin"), read("/firmware.elf"));
    let profile = import(&capture, &elf);
    assert_eq!(folded(&profile).as_bytes(), read(".folded"));
    assert_eq!((profile.lost, profile.warnings.len()), (0, 0));
}

#[test]
fn a_corrupt_scan_capture_gives_no_new_stack() {
    let read = |name: &str| fs::read(fixture("firmware/stream-v2").join(name)).unwrap();
    let (mut capture, elf) = (read("capture.bin"), read("firmware.elf"));
    let clean = folded(&import(&capture, &elf));
    capture.iter_mut().skip(3000).step_by(20_000).for_each(|byte| *byte ^= 0x10);
    let profile = import(&capture, &elf);
    assert!(profile.lost > 0);
    for line in folded(&profile).lines() {
        let stack = line.rsplit_once(' ').unwrap().0;
        let (_, frames) = stack.split_once("[truncated];").or(stack.split_once(';')).unwrap();
        assert!(clean.contains(frames), "{stack}");
    }
}

#[test]
fn stock_perf_reads_the_converted_capture() {
    let dir = tempfile::tempdir().unwrap();
    let mut convert = profcodec("convert", fixture("firmware/stream-v1"));
    stdout(convert.args(["--to", "perf", "-o"]).arg(dir.path().join("perf.data")));
    let profile = import(&capture(), &elf());
    let close = |theirs: f64, ours: f64| assert!((theirs - ours).abs() < 0.01, "{theirs} {ours}");
    for name in ["demo::signal::dot_product", "demo::protocol::checksum_byte"] {
        let theirs = share_in_perf(dir.path(), &["--no-children", "--sort", "symbol"], name);
        close(theirs, share(&profile, Key::Function, name));
    }
    let signal = share(&profile, Key::Thread, "signal");
    close(share_in_perf(dir.path(), &["--no-children", "--sort", "comm"], "signal"), signal);
    let with_callees =
        share_in_perf(dir.path(), &["--children", "--sort", "symbol"], "demo::signal::task");
    assert!(with_callees >= signal - 0.1);
}

#[test]
fn a_wrong_elf_names_nothing_and_says_why() {
    let mut rebuilt = elf();
    // A byte of the first instruction: the entry point, in a segment that starts at 64 KiB.
    let entry = u32::from_le_bytes(*rebuilt[24..].first_chunk().unwrap());
    rebuilt[0x1_0000 + entry as usize] ^= 1;
    let host_program = fs::read("/bin/sh").unwrap();
    for (elf, reason) in [(rebuilt, "is another build"), (host_program, "another processor")] {
        let profile = import(&capture(), &elf);
        assert!(profile.warnings[0].message.contains(reason), "{:?}", profile.warnings);
        assert_matches!(profile.modules.rows()[0].symbols, SymbolStatus::Refused(_));
        assert_eq!(support::rows(&profile, Key::Function).len(), 1);
    }
    let alone = support::import(vec![in_memory("capture.bin", capture())]).unwrap();
    assert!(alone.warnings[0].message.contains("no ELF file was given"));
    assert_eq!(alone.sample_records, SAMPLES);
}

#[test]
fn a_cut_or_damaged_elf_never_panics() {
    let (capture, elf) = (&capture()[..2000], elf());
    for at in (0..52).chain((0x1_0000..elf.len()).step_by(211)) {
        let mut damaged = elf.clone();
        damaged[at] ^= 0xa5;
        for elf in [&damaged[..], &elf[..at]] {
            assert!(import(capture, elf).sample_records > 100);
        }
    }
}

/// Cuts `clean` at places drawn from a fixed seed, and overwrites it there with noise.
/// `samples_before` says how many samples lie wholly before a place.
fn assert_damage_keeps_earlier_samples(clean: &[u8], samples_before: impl Fn(usize) -> u64) {
    let mut runner = TestRunner::deterministic();
    let damage = (0..clean.len(), prop::collection::vec(any::<u8>(), 1..40));
    for _ in 0..100 {
        let (at, noise) = damage.new_tree(&mut runner).unwrap().current();
        let rest = clean.get(at + noise.len()..).unwrap_or_default();
        for damaged in [clean[..at].to_vec(), [&clean[..at], &noise, rest].concat()] {
            let profile = support::import(vec![in_memory("capture", damaged)]);
            let kept = profile.map_or(0, |profile| profile.sample_records);
            assert!(kept >= samples_before(at), "{kept} samples are left by {noise:x?} at {at}");
        }
    }
}

#[test]
fn a_cut_or_damaged_capture_keeps_the_samples_before() {
    let capture = &capture()[..6000];
    assert_damage_keeps_earlier_samples(capture, |at| {
        let mut decoder = Decoder::new();
        decoder.feed(&capture[..at], |_, _| {});
        decoder.counts().samples
    });
}

#[test]
fn cut_or_damaged_perf_data_from_the_uart_keeps_the_samples_before() {
    let bytes = fs::read(fixture("firmware/perf-data/uart.data")).unwrap();
    let records = File::parse(&bytes).unwrap().records().map(Result::unwrap);
    let samples = records.filter(|record| record.kind == RecordType::SAMPLE);
    let ends: Vec<_> = samples.map(|it| it.offset as usize + 8 + it.body.len()).collect();
    let (bytes, samples_before) =
        (&bytes[..ends[300]], |at| ends.partition_point(|&end| end <= at));
    assert_damage_keeps_earlier_samples(bytes, |at| samples_before(at) as u64);
}

#[test]
fn nine_samples_in_ten_survive_one_bad_byte_in_5000() {
    let (clean, elf) = (capture(), elf());
    let stacks = folded(&import(&clean, &elf));
    let (mut survivors, trials) = (0, 10);
    for trial in 0..trials {
        let mut damaged = clean.clone();
        for at in (trial * 487..clean.len()).step_by(5000).rev() {
            match trial % 3 {
                0 => damaged[at] ^= 1 << (at % 8),
                1 => _ = damaged.remove(at),
                _ => damaged.splice(at..at, *b"WARN: low battery\r\n").for_each(drop),
            }
        }
        let profile = import(&damaged, &elf);
        assert!(profile.sample_records * 10 >= SAMPLES * 9);
        assert!(profile.lost > 1 && profile.warnings[1].message.starts_with("The link lost"));
        let named = folded(&profile).replace("task 1;", "signal;").replace("task 2;", "protocol;");
        assert!(named.lines().all(|line| stacks.contains(line.rsplit_once(' ').unwrap().0)));
        survivors += profile.sample_records;
    }
    println!("{:.1}% survive", 100.0 * survivors as f64 / (trials as u64 * SAMPLES) as f64);
}

#[test]
fn a_late_reader_loses_only_the_first_packet() {
    let profile = import(&capture()[100..], &elf());
    assert!(profile.sample_records > SAMPLES - 40 && profile.warnings.len() == 1);
    let whole = share(&import(&capture(), &elf()), Key::Thread, "protocol");
    assert_within_two_points("protocol", share(&profile, Key::Thread, "protocol"), whole);

    let too_short = import(&capture()[300..1500], &elf());
    assert!(too_short.warnings[0].message.starts_with("No header says which firmware"));
}

#[test]
fn a_long_boot_log_and_hex_dumps_change_nothing() {
    let (capture, elf) = (capture(), elf());
    let expected = import(&capture, &elf);
    let boot_log = "[0.001] probing the bus\r\n".repeat(4000);
    let mut forms = vec![[boot_log.as_bytes(), &capture].concat()];
    for format in ["-tx1z", "-tx2", "-tx4"] {
        let dump = stdout(
            Command::new("od")
                .args(["-Ax", "-v", format])
                .arg(fixture("firmware/stream-v1/capture.bin")),
        );
        forms.push((boot_log.clone() + &dump.to_uppercase().replace('\n', "\r\n")).into());
        forms.push(dump.into());
    }
    for form in forms {
        let profile = import(&form, &elf);
        assert_eq!(
            (folded(&profile), profile.warnings),
            (folded(&expected), expected.warnings.clone())
        );
    }
}
