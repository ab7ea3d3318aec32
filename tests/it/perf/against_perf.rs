//! Our reading of real recordings against that of the installed perf.

use std::collections::BTreeMap;
use std::path::Path;

use profcodec::perf::{Body, Context, Record, SampleType};
use profcodec_engine::Profile;
use profcodec_engine::query::{Filter, Key};

use super::recordings::{check_all, for_each_record, recordings, same};
use super::stock_perf::{self, perf};
use crate::support::{files_at, fixture, import, json, profcodec, stdout};

/// Samples by `key` for each event that has any.
pub(super) fn our_report(profile: &Profile, key: Key) -> Vec<BTreeMap<String, u64>> {
    let tables = profile.events.iter().map(|(id, _)| {
        let rows = profcodec_engine::query::report(profile, &Filter::event(id), key).unwrap().rows;
        rows.into_iter().filter(|row| row.samples > 0).map(|row| (row.name, row.samples)).collect()
    });
    tables.filter(|table: &BTreeMap<_, _>| !table.is_empty()).collect()
}

fn flat(events: Vec<BTreeMap<String, u64>>) -> Vec<String> {
    let rows = events.into_iter().enumerate().flat_map(|(event, rows)| {
        rows.into_iter().map(move |(name, count)| format!("{event} {name} {count}"))
    });
    rows.collect()
}

#[test]
fn counts_per_module_agree_with_perf_report() {
    let all = recordings("modules against perf report");
    // `perf script` reads these two, but `perf report` stops at their features.
    let is_refused =
        |name: &str| name.ends_with("s390x/fp.pipe.data") || name.ends_with("v72-pipe.data");
    let readable = all.iter().filter(|file| file.opens_in_perf_6_1() && !is_refused(file.name()));
    check_all(readable.filter(|file| file.columns["sample_records"] != "0"), |file| {
        let profile = import(files_at(&file.path)).unwrap();
        let mut both = [our_report(&profile, Key::Module), stock_perf::report(&file.path, "dso")?];
        // Where simpleperf has no build id for the kernel, perf takes this machine's kernel for
        // it, and calls the addresses outside that unknown.
        for rows in both.iter_mut().flatten().filter(|_| file.name().contains("simpleperf")) {
            let unknown = rows.remove("[unknown]").unwrap_or_default();
            *rows.entry("[kernel.kallsyms]".into()).or_default() += unknown;
        }
        let [ours, theirs] = both.map(flat);
        same(ours, theirs)
    });
}

#[test]
fn a_fresh_recording_of_a_build_agrees_with_perf_report() {
    let folder = tempfile::tempdir().unwrap();
    let source = fixture("perf/work.c");
    let compile = |level| format!("cc -O{level} -g -pthread '{}' -o work{level}", source.display());
    let build = format!("{} & {} & wait; {} && ./work1", compile(1), compile(2), compile(3));
    let Some(file) =
        stock_perf::record(folder.path(), "-e cpu-clock -F 5000 -g", &["sh", "-c", &build])
    else {
        return;
    };

    let ours = |key| -> BTreeMap<String, u64> {
        let report = json(profcodec("report", &file).args(["--no-inline", "--by", key]));
        let rows = report["rows"].as_array().unwrap().iter().filter(|row| row["samples"] != 0);
        let mut table = BTreeMap::new();
        for row in rows {
            *table.entry(row["name"].as_str().unwrap().into()).or_default() +=
                row["samples"].as_u64().unwrap();
        }
        table
    };
    let theirs = |key| stock_perf::report(&file, key).unwrap().remove(0);
    assert_eq!(ours("module"), theirs("dso"));
    let threads = theirs("pid").into_iter().map(|(name, samples)| {
        let (tid, name) = name.split_once(':').unwrap();
        (format!("{name} ({tid})"), samples)
    });
    assert_eq!(ours("thread"), threads.collect());
    assert!(ours("process").len() >= 10);
    assert_eq!(ours("function")["leaf"], theirs("sym")["[.] leaf"]);
}

/// The event, period and time of each row.
fn weighted_rows(path: &Path) -> Vec<String> {
    let mut rows = Vec::new();
    for event in import(files_at(path)).unwrap().events.rows() {
        event.samples.for_each(|row| {
            rows.push(format!("{} {} {}:", seconds(row.time_ns), row.weight, event.name))
        });
    }
    sorted(rows)
}

fn seconds(time_ns: u64) -> String {
    format!("{}.{:09}:", time_ns / 1_000_000_000, time_ns % 1_000_000_000)
}

fn words(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn group_reads_agree_with_perf_script() {
    let all = recordings("group reads against perf script");
    check_all(
        all.iter().filter(|file| {
            file.opens_in_perf_6_1() && file.columns["sample_type"].contains("READ")
        }),
        |file| {
            let script = perf("script -f --ns -F time,period,event", &file.path)?;
            // To an event that the file does not name, perf adds "host and guest".
            same(weighted_rows(&file.path), sorted(script.replace(":HG:", ":").lines().map(words)))
        },
    );
}

/// A line for each sample, with those of `fields` that every sampled event has.
fn our_samples(path: &Path) -> (SampleType, Vec<(String, Vec<u64>)>) {
    let (mut common, mut samples) = (SampleType::all(), Vec::new());
    for_each_record(path, |raw, _, layout, attr| {
        common &= attr.map_or(common, |attr| attr.sample_type);
        if let Body::Sample(sample) = Record::parse(raw, layout).unwrap().body {
            let chain: Vec<_> =
                sample.callchain.iter().filter(|&word| Context::of(word).is_none()).collect();
            samples.push((sample.tid, sample.cpu, sample.time_ns, sample.period, sample.ip, chain));
        }
    });
    let lines = samples.into_iter().map(|(tid, cpu, time_ns, period, ip, chain)| {
        let fields = [
            (SampleType::TID, tid.to_string()),
            (SampleType::CPU, format!("[{cpu:03}]")),
            (SampleType::TIME, seconds(time_ns)),
            (SampleType::PERIOD, period.to_string()),
            (SampleType::IP, format!("{ip:x}")),
        ];
        let present: Vec<_> = fields
            .into_iter()
            .filter(|(field, _)| common.contains(*field))
            .map(|(_, text)| text)
            .collect();
        (present.join(" "), chain)
    });
    (common, lines.collect())
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

#[test]
fn every_sample_agrees_with_perf_script() {
    let all = recordings("samples against perf script");
    // perf turns a group read into a line for each counter; `group_reads_agree_with_perf_script` has those.
    let plain = all
        .iter()
        .filter(|file| file.opens_in_perf_6_1() && !file.columns["sample_type"].contains("READ"));
    check_all(plain.filter(|file| file.columns["sample_records"] != "0"), |file| {
        let (common, ours) = our_samples(&file.path);
        let names = [
            (SampleType::TID, "tid"),
            (SampleType::CPU, "cpu"),
            (SampleType::TIME, "time"),
            (SampleType::PERIOD, "period"),
            (SampleType::IP, "ip"),
        ];
        let fields: Vec<_> = names
            .into_iter()
            .filter(|(field, _)| common.contains(*field))
            .map(|(_, name)| name)
            .collect();
        let script = format!(
            "script -f --ns --no-itrace --no-inline --max-stack 8192 -F {}",
            fields.join(",")
        );
        let lines = perf(&format!("{script} -G"), &file.path)?;
        let theirs = lines.lines().map(words);
        same(sorted(ours.iter().map(|(line, _)| line.clone())), sorted(theirs))?;

        // perf replaces the chain of a sample that has a stack copy with what it can unwind.
        if !common.contains(SampleType::CALLCHAIN) || common.contains(SampleType::STACK_USER) {
            return Ok(());
        }
        // It prints a frame as its offset in its file, which has the same place in its page.
        let in_page = |address: u64| address & 0xfff;
        let text = perf(&script, &file.path)?;
        let theirs = text.split("\n\n").filter(|sample| !sample.trim().is_empty()).map(|sample| {
            let mut lines = sample.lines();
            let head: Vec<_> = lines.next().unwrap().split_whitespace().collect();
            (
                head.join(" "),
                lines
                    .map(|frame| {
                        in_page(
                            u64::from_str_radix(frame.split_whitespace().next().unwrap(), 16)
                                .unwrap(),
                        )
                    })
                    .collect::<Vec<_>>(),
            )
        });
        let ours = ours.into_iter().map(|(line, chain)| {
            (line.rsplit_once(' ').unwrap().0.to_owned(), chain.into_iter().map(in_page).collect())
        });
        same(sorted(ours), sorted(theirs))
    });
}

#[test]
fn every_recording_converts_to_a_file_that_perf_reads() {
    let folder = tempfile::tempdir().unwrap();
    check_all(&recordings("convert --to perf"), |file| {
        let converted = folder.path().join("perf.data");
        stdout(profcodec("convert", &file.path).args(["--to", "perf", "-o"]).arg(&converted));
        let stats = perf("report -f --stats", &converted)?;
        let samples = stats
            .lines()
            .find_map(|line| line.trim().strip_prefix("SAMPLE events:"))
            .map_or("0", |rest| rest.split_whitespace().next().unwrap());
        same([samples], [file.columns["sample_records"].as_str()])?;
        let (before, after) =
            (import(files_at(&file.path)).unwrap(), import(files_at(&converted)).unwrap());
        same(flat(our_report(&after, Key::Module)), flat(our_report(&before, Key::Module)))?;
        same(flat(our_report(&after, Key::Thread)), flat(our_report(&before, Key::Thread)))?;
        same([&after.env.cmdline], [&before.env.cmdline])?;
        same(
            after.events.rows().iter().map(|event| &event.name),
            before.events.rows().iter().map(|event| &event.name),
        )?;
        if samples != "0" {
            let total = |events: Vec<BTreeMap<String, u64>>| {
                events.into_iter().map(|rows| rows.into_values().sum::<u64>()).collect::<Vec<_>>()
            };
            same(
                total(our_report(&before, Key::Module)),
                total(stock_perf::report(&converted, "dso")?),
            )?;
        }
        Ok(())
    });
}
