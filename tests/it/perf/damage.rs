//! Files that are cut, corrupted or no profile at all.

use std::io::Cursor;
use std::ops::ControlFlow;

use profcodec::perf::{File, RecordType};
use profcodec_engine::query::{Key, summary};
use profcodec_engine::records::Records;

use super::stock_perf;
use crate::support::{Damage, fixture, folded, import, in_memory, inputs, profcodec, rows, stdout};

fn read(name: &str) -> Vec<u8> {
    std::fs::read(fixture("perf").join(name)).unwrap()
}

fn samples_ending_by(bytes: &[u8], end: usize) -> u64 {
    let records = File::parse(bytes).unwrap().records().flatten();
    records
        .filter(|record| {
            record.kind == RecordType::SAMPLE && record.offset as usize + record.size() <= end
        })
        .count() as u64
}

#[test]
fn a_cut_file_gives_every_whole_sample_and_says_what_is_missing() {
    for name in ["v72-fp.data", "v72-pipe.data", "s390x/fp.data"] {
        let bytes = read(name);
        for len in (4000..bytes.len()).step_by(997) {
            let profile = import(vec![in_memory(name, &bytes[..len])]).unwrap();
            assert_eq!(
                rows(&profile, Key::Thread).iter().map(|row| row.1).sum::<u64>(),
                samples_ending_by(&bytes, len)
            );
            let ends_between_records =
                File::parse(&bytes[..len]).unwrap().records().all(|record| record.is_ok());
            assert!(
                !profile.warnings.is_empty() || (name.contains("pipe") && ends_between_records),
                "{name} cut at {len}"
            );
        }
    }
}

#[test]
fn a_killed_recording_opens_and_is_repaired_for_perf() {
    let mut bytes = read("v72-fp.data");
    let (len, samples) = (30_001, samples_ending_by(&bytes, 30_001));
    bytes.truncate(len);
    // The recorder writes the data's size last.
    bytes[48..56].fill(0);
    let folder = tempfile::tempdir().unwrap();
    let (killed, repaired) =
        (folder.path().join("killed.data"), folder.path().join("repaired.data"));
    std::fs::write(&killed, &bytes).unwrap();
    let profile = import(vec![in_memory("killed.data", bytes)]).unwrap();
    assert_eq!(profile.sample_records, samples);
    assert!(profile.warnings[0].message.contains("stopped before it could finish"));
    stdout(profcodec("convert", &killed).args(["--to", "perf", "-o"]).arg(&repaired));
    assert_eq!(stock_perf::report(&repaired, "dso").unwrap()[0].values().sum::<u64>(), samples);
}

#[test]
fn damage_in_the_middle_is_named_by_its_offset_and_what_came_before_is_kept() {
    let mut bytes = read("v72-fp.data");
    let offset = File::parse(&bytes).unwrap().records().nth(300).unwrap().unwrap().offset as usize;
    let samples = samples_ending_by(&bytes, offset);
    bytes[offset..offset + 8].fill(0);
    let profile = import(vec![in_memory("perf.data", bytes.clone())]).unwrap();
    assert_eq!(profile.sample_records, samples);
    assert!(
        profile.warnings[0]
            .message
            .contains(&format!("at byte {offset}, a record's size cannot be 0")),
        "{:?}",
        profile.warnings
    );
    let records = pollster::block_on(Records::open(
        &inputs(vec![in_memory("perf.data", bytes)]).unwrap(),
        &mut |_| {},
    ))
    .unwrap();
    assert_eq!(
        (records.overview.damage[0].offset, records.overview.damage[0].records_before),
        (offset as u64, 300)
    );
}

#[test]
fn text_after_a_pipe_costs_no_sample() {
    let bytes =
        [read("v72-pipe.data"), b"[ perf record: Woken up 1 times to write data ]\n".into()]
            .concat();
    let profile = import(vec![in_memory("pipe", bytes)]).unwrap();
    assert_eq!((profile.sample_records, profile.warnings.len()), (498, 1));
}

#[test]
fn corrupted_files_cause_no_panic_in_any_job() {
    let mut damage = Damage::default();
    let mut opened = 0;
    for name in [
        "v61-stat-percore.data",
        "v72-stat-read.data",
        "s390x/zstd.data",
        "s390x/tracepoint.data",
        "v72-threads.dir/data",
    ] {
        for _ in 0..60 {
            let files = vec![in_memory(name, damage.corrupt(read(name)))];
            let Ok(profile) = import(files.clone()) else { continue };
            opened += 1;
            _ = (summary(&profile), folded(&profile));
            let inputs = inputs(files).unwrap();
            _ = pollster::block_on(profcodec_engine::to_perf(
                &inputs,
                &Default::default(),
                Cursor::new(Vec::new()),
                &mut |_| {},
            ));
            let records = pollster::block_on(Records::open(&inputs, &mut |_| {})).unwrap();
            pollster::block_on(records.list(None, 0..40, &mut |_| ControlFlow::Continue(())))
                .unwrap();
        }
    }
    assert!(opened > 200, "only {opened} of 300 opened");
}

#[test]
fn a_file_that_is_no_profile_is_told_by_what_it_looks_like() {
    let cases: [(&[u8], &str); 5] = [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "looks like a .png file"),
        (b"main;run;step 12\n", "looks like folded stacks"),
        (
            b"sh 90 24.28: 5 cpu-clock: \n\t 12761e do_exception ([kernel.kallsyms])\n",
            "`perf script`",
        ),
        (&read("work.elf"), "is an ELF program"),
    ];
    for (bytes, expected) in cases {
        let message = import(vec![in_memory("perf.data", bytes)]).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("profcodec opens"), "{message}");
    }
}
