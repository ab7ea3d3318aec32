//! OProfile and FB files that are written and read on the boards.

use std::fs;
use std::process::Command;

use profcodec::oprofile::{Platform, Revision};
use profcodec::perf::{Body, Events, File, Record};
use profcodec_engine::query::{Filter, Key, call_sites};
use xtask::firmware::{BOARDS, Board};

use super::{assert_within_two_points, share};
use crate::support::{self, fixture, import_outlined, in_memory, stdout};

fn run(board: Board, program: &str) -> (Vec<u8>, Vec<u8>) {
    let elf = board.build(program).unwrap();
    (board.run(&elf).unwrap().capture, fs::read(elf).unwrap())
}

#[test]
fn a_histogram_from_the_board_shows_the_known_split() {
    for board in BOARDS {
        let (archive, elf) = run(board, "oprofile");
        let files = vec![in_memory("a", archive.clone()), in_memory("firmware.elf", elf)];
        let profile = import_outlined(files);
        assert!(profile.sample_records >= 3000 && profile.warnings.is_empty(), "{}", board.name);
        for (name, expected) in [("heavy", 70.0), ("light", 30.0)] {
            let name = format!("firmware_demo::workload::{name}");
            assert_within_two_points(&name, share(&profile, Key::Function, &name), expected);
        }

        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, archive).unwrap();
        let abi = stdout(Command::new("tar").arg("-xOf").arg(file.path()).arg("abi"));
        assert_eq!(abi, Platform::ARM.abi(Revision::V13).to_string(), "{}", board.name);
    }
}

#[test]
fn an_fb_file_from_the_board_has_the_true_counts() {
    let step = |&n: &u64| (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    let numbers = (1..=1000).flat_map(|start| std::iter::successors(Some(start), step));
    let (even, odd): (Vec<_>, Vec<_>) = numbers.filter(|&n| n != 1).partition(|n| n % 2 == 0);
    let [even, odd] = [even.len() as u64, odd.len() as u64];
    let source = xtask::shell::root().join("firmware-demo/src/bin/feedback.rs");
    let source = fs::read_to_string(source).unwrap();
    let line_of = |text| 1 + source.lines().position(|line| line.contains(text)).unwrap();

    for board in BOARDS {
        let profile = support::import(vec![in_memory("a", run(board, "feedback").0)]).unwrap();
        let invocations = [("next", even + odd), ("steps_to_one", 1000), ("longest_sequence", 1)];
        assert_eq!(support::rows(&profile, Key::Function), invocations.map(|(a, b)| (a.into(), b)));

        let call = call_sites(&profile, &Filter::default())[0];
        let place = format!("src/bin/feedback.rs:{}", line_of("next(counts.block()"));
        assert_eq!((call.place(&profile), call.cost.samples), (Some(place), even + odd));

        let blocks =
            Filter::event(profile.event_in(profcodec_engine::profile::Unit::Runs).unwrap());
        let blocks = profcodec_engine::query::report(&profile, &blocks, Key::Block).unwrap().rows;
        for (row, (text, runs)) in
            blocks[1..].iter().zip([("number / 2", even), ("3 * number", odd)])
        {
            let name = format!("src/bin/feedback.rs:{}:20 (next)", line_of(text) - 1);
            assert_eq!((&row.name, row.samples), (&name, runs));
        }
    }
}

#[test]
fn each_board_decodes_all_three_formats() {
    let bytes = fs::read(fixture("perf/s390x/fp.data")).unwrap();
    let file = File::parse(&bytes).unwrap();
    let mut events: Events<2, 16> = file.events().unwrap();
    let depths = file.records().map(Result::unwrap).filter_map(|raw| {
        match Record::parse(&raw, events.layout_for(&raw).unwrap()).unwrap().body {
            Body::Sample(sample) => Some(sample.callchain.len()),
            _ => None,
        }
    });
    let depths: Vec<_> = depths.collect();
    // The other figures are the sums of the fixtures' tables.
    let expected = format!(
        "perf: {} samples, {} frames\noprofile: 162 keys, 212 samples\n\
         fb: 12000714322 cycles, 3000144357 runs of blocks\n",
        depths.len(),
        depths.iter().sum::<usize>()
    );
    for board in BOARDS {
        assert_eq!(String::from_utf8(run(board, "decode").0).unwrap(), expected, "{}", board.name);
    }
}
