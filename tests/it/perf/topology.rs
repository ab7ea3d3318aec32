//! Grouping by CPU, core, die, socket and node.

use std::collections::BTreeMap;
use std::path::Path;

use profcodec::ByteOrder;
use profcodec::perf::{
    Attr, CpuIds, CpuMap, CpuRange, CpuTopology, Feature, List, NrCpus, Present, Record, Sample,
    SampleType, Stat, StatConfig, StatRound, ThreadMap, ThreadMapEntry,
};
use profcodec_engine::query::Key;

use super::made::{self, usual_attr};
use super::stock_perf::{self, perf};
use crate::support::{corpus, files_at, fixture, import, json, profcodec, rows};

/// perf's own count per CPU, grouped by the CPU lists on the lines of its header that start with `label`.
fn by_listed_cpus(file: &Path, label: &str, prefix: &str) -> Vec<(String, u64)> {
    let header = perf("report -f --header-only -I", file).unwrap();
    let lists = header
        .lines()
        .filter(|line| line.starts_with(label) && !line.contains("meminfo"))
        .map(|line| line.rsplit(' ').next().unwrap());
    let by_cpu = stock_perf::report(file, "cpu").unwrap().remove(0);
    let groups = lists.enumerate().map(|(index, list)| {
        let ranges: Vec<_> =
            list.split(',').map(|range| range.split_once('-').unwrap_or((range, range))).collect();
        let holds = |cpu: u32| {
            ranges.iter().any(|(first, last)| {
                (first.parse().unwrap()..=last.parse().unwrap()).contains(&cpu)
            })
        };
        (
            format!("{prefix}{index}"),
            by_cpu
                .iter()
                .filter(|(cpu, _)| holds(cpu.parse().unwrap()))
                .map(|(_, samples)| samples)
                .sum(),
        )
    });
    groups.collect()
}

#[test]
fn sockets_and_nodes_of_a_two_socket_machine_agree_with_perf() {
    let Some(folder) = corpus("perf", "two sockets") else { return };
    let file = folder.join("public/quipper/perf.data.numatopology-3.2");
    let profile = import(files_at(&file)).unwrap();
    assert_eq!(rows(&profile, Key::Socket).len(), 2);
    assert_eq!(rows(&profile, Key::Socket), by_listed_cpus(&file, "# sibling sockets", "S"));
    assert_eq!(rows(&profile, Key::Node), by_listed_cpus(&file, "# node", "N"));
}

/// The name and count on each line of `perf stat report`, for its first event.
fn stat_report(file: &Path, option: &str) -> Vec<(String, f64)> {
    let output = std::process::Command::new("perf")
        .args(["stat", "report", option, "-i"])
        .arg(file)
        .env("LC_ALL", "C")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    let lines = text
        .lines()
        .filter(|line| line.contains("page-faults") && !line.contains("Performance"))
        .map(|line| {
            let words: Vec<_> =
                line.split_whitespace().skip_while(|word| !word.starts_with('S')).collect();
            (words[0].to_owned(), words[2].parse().unwrap())
        });
    lines.collect()
}

fn our_counts(report: &serde_json::Value) -> Vec<(String, f64)> {
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["name"].as_str().unwrap().into(), row["self"].as_f64().unwrap()))
        .collect()
}

#[test]
fn dies_of_a_file_that_we_write_agree_with_perf_and_counts_are_scaled() {
    let ids = [0, 0, 1, 1, 0, 0, 1, 1].map(|socket| CpuIds { core: 0, socket });
    let (sockets, groups) =
        (["0-1,4-5", "2-3,6-7"].map(Into::into), ["0,4", "1,5", "2,6", "3,7"].map(Into::into));
    let topology = CpuTopology {
        sibling_cores: sockets[..].into(),
        sibling_threads: groups[..].into(),
        cpus: ids[..].into(),
        sibling_dies: groups[..].into(),
        die_ids: List::new(&[0, 1, 0, 1, 0, 1, 0, 1]),
    };
    let machine = [
        Feature::Arch("x86_64".into()),
        Feature::NrCpus(NrCpus { available: 8, online: 8 }),
        Feature::CpuTopology(topology),
        Feature::Stat(Present),
    ]
    .map(Into::into);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("perf.data");
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let sampled = made::file(order, usual_attr(), &machine[..3], |file| {
            (0..8)
                .flat_map(|cpu| (0..=cpu).map(move |_| cpu))
                .for_each(|cpu| _ = file.write(Record::user(Sample { cpu, ..Sample::default() })));
        });
        std::fs::write(&path, sampled).unwrap();
        let ours = rows(&import(files_at(&path)).unwrap(), Key::Die);
        assert_eq!(
            ours.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            ["S0-D0", "S0-D1", "S1-D0", "S1-D1"]
        );
        let counts = |rows: Vec<(String, u64)>| {
            rows.into_iter().map(|(_, samples)| samples).collect::<Vec<_>>()
        };
        assert_eq!(counts(ours), counts(by_listed_cpus(&path, "# sibling dies", "")));
    }

    let page_faults = Attr { config: 2, ..Attr::cpu_clock(0, SampleType::IDENTIFIER) };
    let counted = made::file(ByteOrder::Little, page_faults, &machine, |file| {
        file.write(Record::user(ThreadMap {
            threads: List::new(&[ThreadMapEntry { pid: -1, name: "".into() }]),
        }));
        file.write(Record::user(CpuMap::Range(CpuRange {
            first: 0,
            last: 7,
            ..CpuRange::default()
        })))
        .write(Record::user(StatConfig::default()));
        for cpu_index in 0..8 {
            file.write(Record::user(Stat {
                cpu_index,
                value: 1 << cpu_index,
                time_enabled_ns: 1000,
                time_running_ns: 500,
                ..Stat::default()
            }));
        }
        file.write(Record::user(StatRound { kind: 1, time_ns: 1000 }));
    });
    std::fs::write(&path, counted).unwrap();
    let ours = our_counts(&json(profcodec("report", &path).args(["--by", "die"])));
    assert_eq!(ours[0], ("S0-D0".into(), 2.0 * (1.0 + 16.0)));
    assert_eq!(ours, stat_report(&path, "--per-die"));
}

#[test]
fn intervals_of_counters_agree_with_perf_stat_report() {
    let file = fixture("perf/v61-stat-percore.data");
    let report = json(profcodec("report", &file).args(["--by", "core", "--event", "page-faults"]));
    let ours: Vec<_> = report["intervals"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|interval| our_counts(&interval["report"]))
        .collect();
    assert_eq!(ours, stat_report(&file, "--per-core"));
    let totals = ours.into_iter().fold(BTreeMap::new(), |mut totals, (core, count)| {
        *totals.entry(core).or_insert(0.0) += count;
        totals
    });
    assert_eq!(our_counts(&report), Vec::from_iter(totals));
}

#[test]
fn a_file_without_the_cpu_or_the_topology_names_what_records_it() {
    for (file, key, advice) in [
        ("v72-fp.data", "core", "--sample-cpu"),
        ("s390x/allfields.data", "die", "perf record -o FILE"),
        ("v72-stat.data", "cpu", "perf stat record -a"),
    ] {
        let output =
            profcodec("report", fixture("perf").join(file)).args(["--by", key]).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(advice), "{output:?}");
    }
}
