//! What the engine makes of records: mappings in time, weights, losses and stacks.

use profcodec::ByteOrder;
use profcodec::perf::{
    Attr, AttrFlags, Branch, BranchSampleType, BranchStack, EventType, FinishedRound, Lost,
    LostSamples, Mmap, Record, Sample, SampleType,
};
use profcodec_engine::Profile;
use profcodec_engine::profile::Unit;
use profcodec_engine::query::{Key, summary};

use super::made::{self, Recorder, usual_attr};
use super::recordings::for_each_record;
use super::stock_perf::perf;
use crate::support::{files_at, fixture, folded, import, in_memory, profcodec, rows, stdout};

fn profile(attr: Attr, record: impl FnOnce(&mut Recorder<'_>)) -> Profile {
    import(vec![in_memory("perf.data", made::file(ByteOrder::Little, attr, &[], record))]).unwrap()
}

fn with_program(name: &str) -> Profile {
    import(
        [name, "work.elf"]
            .iter()
            .flat_map(|name| files_at(&fixture(&format!("perf/{name}"))))
            .collect(),
    )
    .unwrap()
}

#[test]
fn a_sample_sees_the_mappings_of_its_own_time_wherever_they_lie_in_the_file() {
    let profile = profile(usual_attr(), |file| {
        file.sample(25, 1, &[0x1000])
            .write(Record::user(FinishedRound))
            .write(Record::user(FinishedRound));
        file.map(20, 1, 0x1000, "/new").sample(15, 1, &[0x1000]).sample(5, 1, &[0x1000]);
        file.map(10, 1, 0x1000, "/old").exec(0, 1, "app");
    });
    assert_eq!(folded(&profile), "app;[new] 1\napp;[old] 1\napp;[unknown] 1\n");
}

#[test]
fn a_child_has_what_its_parent_had_at_the_fork_until_it_execs() {
    let profile = profile(usual_attr(), |file| {
        file.exec(1, 1, "sh")
            .map(2, 1, 0x1000, "/sh")
            .fork(3, 1, 2)
            .map(4, 1, 0x2000, "/later")
            .map(4, 2, 0x3000, "/own");
        file.sample(5, 2, &[0x1000, 0x2001, 0x3001]).sample(5, 1, &[0x1000, 0x2001, 0x3001]);
        file.exec(6, 2, "cc").map(7, 2, 0x2000, "/cc").sample(8, 2, &[0x2000, 0x1001]);
        // The id is used again.
        file.fork(9, 1, 2).sample(10, 2, &[0x2000]);
    });
    assert_eq!(
        folded(&profile),
        "cc;[unknown];[cc] 1\nsh;[later] 1\nsh;[own];[unknown];[sh] 1\nsh;[unknown];[later];[sh] 1\n"
    );
}

#[test]
fn without_times_on_mappings_their_place_in_the_file_orders_them() {
    let profile = profile(Attr { flags: AttrFlags::empty(), ..usual_attr() }, |file| {
        file.exec(0, 1, "app")
            .map(0, 1, 0x1000, "/old")
            .sample(9, 1, &[0x1000])
            .map(0, 1, 0x1000, "/new")
            .sample(9, 1, &[0x1000]);
    });
    assert_eq!(folded(&profile), "app;[new] 1\napp;[old] 1\n");
}

#[test]
fn a_frequency_is_not_a_weight() {
    let weight = |kind, flags| {
        let attr = Attr { kind, flags, sample_period: 4000, ..usual_attr() };
        let event = summary(&profile(attr, |file| _ = file.sample(1, 1, &[1]))).events.remove(0);
        (event.weight, event.unit)
    };
    assert_eq!(weight(EventType::HARDWARE, AttrFlags::empty()), (4000, Unit::Events));
    assert_eq!(weight(EventType::HARDWARE, AttrFlags::FREQ), (1, Unit::Samples));
    assert_eq!(weight(EventType::SOFTWARE, AttrFlags::FREQ), (250_000, Unit::Nanoseconds));
}

#[test]
fn the_kernel_is_placed_by_the_symbol_in_its_mappings_name() {
    let recording = made::file(ByteOrder::Big, usual_attr(), &[], |file| {
        let (start, path) = (0xffff_ffff_9000_0000, "[kernel.kallsyms]_stext".into());
        file.write(Record::kernel(Mmap {
            pid: -1,
            tid: 0,
            start,
            len: 0x300,
            pgoff: start + 0x100,
            path,
        }));
        file.write(Record::kernel(Sample { ip: start + 0x210, ..Sample::default() }));
    });
    let kallsyms = "ffffffff81000000 T _text\nffffffff81000100 T _stext\nffffffff81000200 T schedule\nffffffff81000300 T _etext\n";
    let profile =
        import(vec![in_memory("perf.data", recording), in_memory("symbols.txt", kallsyms)])
            .unwrap();
    assert_eq!(folded(&profile), "swapper;schedule 1\n");
}

#[test]
fn a_branch_call_stack_supplies_the_callers() {
    let attr = Attr {
        sample_type: usual_attr().sample_type | SampleType::BRANCH_STACK,
        branch_sample_type: BranchSampleType::CALL_STACK,
        ..usual_attr()
    };
    let profile = profile(attr, |file| {
        let calls = [(0x2010, 0x1000), (0x3010, 0x2000)].map(|(from, to)| Branch {
            from,
            to,
            ..Branch::default()
        });
        let branch_stack = BranchStack { branches: calls[..].into(), ..BranchStack::default() };
        file.exec(0, 1, "app")
            .map(0, 1, 0x1000, "/a")
            .map(0, 1, 0x2000, "/b")
            .map(0, 1, 0x3000, "/c");
        file.write(Record::user(Sample {
            pid: 1,
            tid: 1,
            ip: 0x1008,
            branch_stack,
            ..Sample::default()
        }));
    });
    assert_eq!(folded(&profile), "app;[c];[b];[a] 1\n");
}

#[test]
fn the_totals_of_lost_samples_are_not_added_to_the_losses_that_they_repeat() {
    let made = profile(usual_attr(), |file| {
        file.write(Record::user(Lost { id: 0, lost: 10 }).at(1))
            .write(Record::user(LostSamples { lost: 100 }).at(2));
        file.write(Record::user(LostSamples { lost: 12 }));
    });
    assert_eq!(made.lost, 112);

    let path = fixture("perf/v72-lost.data");
    let mut totals = 0;
    for_each_record(&path, |raw, _, layout, _| {
        if let profcodec::perf::Body::LostSamples(lost) = Record::parse(raw, layout).unwrap().body {
            totals += lost.lost;
        }
    });
    assert_eq!(import(files_at(&path)).unwrap().lost, totals);
}

#[test]
fn a_group_read_gives_each_event_its_own_samples() {
    let summary = summary(&with_program("v72-group-read.data"));
    // perf 7.2 prints 500 lines for this file.
    let samples: Vec<_> = summary.events.iter().map(|event| event.samples).collect();
    assert_eq!((summary.samples, samples), (495, vec![495, 5]));
}

#[test]
fn deferred_user_frames_join_their_samples_here_and_in_the_converted_file() {
    let is_whole =
        |line: &&str| line.contains(";mid;leaf") || line.contains(";[libc.so.6];[kernel.kallsyms]");
    let weight = |lines: Vec<&str>| {
        lines
            .iter()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum::<u64>()
    };
    let stacks = folded(&with_program("v72-defer.data"));
    assert!(!stacks.contains("leaf;leaf") && !stacks.contains("[unknown];[kernel"), "{stacks}");
    assert!(
        stacks
            .lines()
            .filter(|line| line.contains("[kernel.kallsyms]"))
            .any(|line| is_whole(&line)),
        "{stacks}"
    );
    assert!(
        weight(
            stacks
                .lines()
                .filter(|line| line.contains(";main;") || line.contains(";th;"))
                .collect()
        ) > weight(stacks.lines().collect()) / 2
    );

    let folder = tempfile::tempdir().unwrap();
    let converted = folder.path().join("older.data");
    stdout(
        profcodec("convert", fixture("perf/v72-defer.data"))
            .args(["--to", "perf", "-o"])
            .arg(&converted),
    );
    assert_eq!(
        folded(
            &import(
                [converted.clone(), fixture("perf/work.elf")]
                    .iter()
                    .flat_map(|path| files_at(path))
                    .collect()
            )
            .unwrap()
        ),
        stacks
    );
    assert_eq!(perf("script -f -G -F tid", &converted).unwrap().lines().count(), 618);
}

#[test]
fn an_overwritten_buffer_gives_its_samples_and_says_that_their_mappings_are_gone() {
    let profile = with_program("v72-overwrite.data");
    assert_eq!(rows(&profile, Key::Process), [("work.elf (19083)".into(), 406)]);
    assert_eq!(rows(&profile, Key::Module)[0].0, "[unknown]");
    assert!(profile.warnings[0].message.contains("overwritten"));
}

#[test]
fn every_way_of_recording_one_program_finds_its_hot_function() {
    for name in [
        "fp.data",
        "pipe.data",
        "injected.data",
        "threads.dir",
        "zstd-dwarf.data",
        "allfields.data",
    ] {
        let profile = with_program(&format!("v72-{name}"));

        let in_program =
            rows(&profile, Key::Function).into_iter().find(|(name, _)| !name.starts_with('['));
        let (hottest, _) = in_program.unwrap();
        assert!(["leaf", "inl"].contains(&hottest.as_str()), "{name}: {hottest}");
    }
}
