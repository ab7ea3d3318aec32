//! Recordings from s390x against what the perf that wrote them printed there.

use profcodec::perf::{Body, Context, Record};
use profcodec_engine::query::summary;

use super::recordings::{check_all, for_each_record, recordings, same};
use crate::support::{files_at, import};

/// `comm tid [cpu] time: period event: ...`, then any frames on lines of their own.
struct Printed {
    head: String,
    /// Each frame's place in its page, and its module.
    frames: Vec<(u64, String)>,
}

fn frame(line: &str) -> Option<(u64, String)> {
    let (address, rest) = line.trim().split_once(' ')?;
    let module = rest.rsplit_once('(')?.1.trim_end_matches(')').rsplit('/').next()?;
    Some((u64::from_str_radix(address, 16).ok()? & 0xfff, module.into()))
}

fn parse(script: &str) -> Vec<Printed> {
    let mut samples: Vec<Printed> = Vec::new();
    for line in script.lines().filter(|line| !line.is_empty()) {
        if line.starts_with('\t') {
            samples.last_mut().unwrap().frames.extend(frame(line));
            continue;
        }
        let words: Vec<_> = line.split_whitespace().collect();
        let event =
            words.iter().enumerate().filter(|(_, word)| word.ends_with(':')).nth(1).unwrap().0;
        samples.push(Printed {
            head: words[..=event].join(" "),
            frames: frame(&words[event + 1..].join(" ")).into_iter().collect(),
        });
    }
    samples
}

#[test]
fn samples_agree_with_the_text_stored_beside_them() {
    let all = recordings("big-endian text");
    let script_of = |path: &std::path::Path| {
        std::fs::read_to_string(format!("{}.native-script.txt", path.display())).ok()
    };
    check_all(
        all.iter().filter(|file| {
            file.columns["sample_records"] != "0" && script_of(&file.path).is_some()
        }),
        |file| {
            let (profile, printed) =
                (import(files_at(&file.path)).unwrap(), parse(&script_of(&file.path).unwrap()));
            let mut ours = Vec::new();
            for event in profile.events.rows() {
                event.samples.for_each(|row| {
                    let thread = &profile.threads[row.thread];
                    let cpu =
                        if event.has_cpu { format!(" [{:03}]", row.cpu) } else { String::new() };
                    let period = if event.name.starts_with("sched:") {
                        String::new()
                    } else {
                        format!(" {}", row.weight)
                    };
                    let (seconds, micros) =
                        (row.time_ns / 1_000_000_000, row.time_ns % 1_000_000_000 / 1000);
                    let modules: Vec<_> = profile
                        .functions_of(row.stack)
                        .map(|id| profile.modules[profile.functions[id].module].name.clone())
                        .collect();
                    ours.push((
                        format!(
                            "{} {}{cpu} {seconds}.{micros:06}:{period} {}:",
                            thread.name, thread.tid, event.name
                        ),
                        row.leaf_offset & 0xfff,
                        modules,
                    ));
                });
            }
            ours.sort();
            let mut theirs: Vec<_> = printed.iter().collect();
            theirs.sort_by_key(|sample| &sample.head);
            same(ours.iter().map(|(head, ..)| head), theirs.iter().map(|sample| &sample.head))?;
            // perf prints no frame where it could not walk the stack, and unwinds stack copies that we cannot.
            let with_frames =
                || ours.iter().zip(&theirs).filter(|(_, printed)| !printed.frames.is_empty());
            same(
                with_frames().map(|((_, leaf, modules), _)| (leaf, &modules[0])),
                with_frames().map(|(_, printed)| (&printed.frames[0].0, &printed.frames[0].1)),
            )?;
            if !file.columns["sample_type"].contains("CALLCHAIN")
                || file.columns["sample_type"].contains("STACK_USER")
            {
                return Ok(());
            }
            let mut chains = Vec::new();
            for_each_record(&file.path, |raw, _, layout, _| {
                if let Body::Sample(sample) = Record::parse(raw, layout).unwrap().body {
                    let addresses =
                        sample.callchain.iter().filter(|&word| Context::of(word).is_none());
                    chains.push((
                        sample.time_ns,
                        addresses.map(|address| address & 0xfff).collect::<Vec<_>>(),
                    ));
                }
            });
            chains.sort();
            same(
                chains.into_iter().map(|(_, chain)| chain),
                printed.iter().map(|sample| sample.frames.iter().map(|frame| frame.0).collect()),
            )
        },
    );
}

#[test]
fn counters_and_environment_agree_with_what_perf_printed() {
    let summary =
        summary(&import(files_at(&crate::support::fixture("perf/s390x/stat.data"))).unwrap());
    let weights: Vec<_> =
        summary.events.iter().map(|event| (event.name.as_str(), event.weight)).collect();
    assert_eq!(weights, [("cpu-clock", 2_028_231_926 + 2_028_250_802), ("page-faults", 96 + 54)]);
    let env = summary.env;
    assert_eq!(
        (env.hostname.unwrap(), env.cpuid.unwrap(), env.total_mem),
        ("s390x-vm".into(), "QEMU,8561,QEMU".into(), Some(1_012_556))
    );
    assert_eq!(env.sibling_cores, ["0", "1"]);
}
