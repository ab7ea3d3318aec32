//! `profcodec info`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use profcodec_engine::display::{bytes, count, counted, duration, percent};
use profcodec_engine::profile::CpuPlace;
use profcodec_engine::query::{Cost, EventSummary, Summary, summary};

use crate::open::{FILE_HELP, Reading};
use crate::output;
use crate::terminal::table;

/// Describe a profile: its format, machine, events, record counts and missing symbols
#[derive(clap::Args)]
#[command(after_help = "Example:\n  profcodec info perf.data --json")]
pub(crate) struct Info {
    #[arg(help = FILE_HELP)]
    file: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub(crate) fn run(self) -> Result<()> {
        let profile = self.reading.profile(&self.file)?;
        self.reading.chosen_event(&profile)?;
        let summary = summary(&profile);
        if self.json {
            output::json(&summary)
        } else {
            output::to_stdout(|out| Ok(print(&summary, out)?))
        }
    }
}

fn print(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let env = &summary.env;
    let facts = [
        ("format", Some(summary.format.title().to_owned())),
        ("session", summary.session.clone()),
        ("sessions", (summary.sessions.len() > 1).then(|| summary.sessions.join(", "))),
        ("samples", Some(count(summary.samples))),
        ("lost", Some(count(summary.lost))),
        ("host", env.hostname.clone()),
        ("kernel", env.os_release.clone()),
        ("architecture", env.arch.clone()),
        ("processor", env.cpu_desc.clone()),
        ("processor id", env.cpuid.clone()),
        (
            "CPUs",
            env.nr_cpus_online
                .zip(env.nr_cpus_avail)
                .map(|(online, all)| format!("{online} online of {all}")),
        ),
        ("topology", topology(&summary.topology)),
        ("memory", env.total_mem.map(|kib| bytes(kib.saturating_mul(1024)))),
        ("recorder version", env.version.clone()),
        ("command", (!env.cmdline.is_empty()).then(|| env.cmdline.join(" "))),
    ];
    table(out, 0, facts.into_iter().filter_map(|(name, value)| Some(vec![name.into(), value?])))?;

    let mut section = |title: &str, numeric, rows: Vec<Vec<String>>| {
        if rows.is_empty() {
            Ok(())
        } else {
            writeln!(out, "\n{title}").and_then(|()| table(out, numeric, rows))
        }
    };
    let events = summary
        .events
        .iter()
        .enumerate()
        .map(|(index, event)| vec![format!("  {index}"), event.name.clone(), describe(event)]);
    section("Events", 1, events.collect())?;
    section(
        "Records",
        1,
        summary
            .records
            .iter()
            .map(|(kind, number)| vec![format!("  {}", count(*number)), kind.clone()])
            .collect(),
    )?;
    let truncated = (summary.truncated_stacks.iter()).map(|stacks| {
        vec![format!("  {}", count(stacks.samples)), format!("because {}", stacks.cause)]
    });
    section("Truncated stacks", 1, truncated.collect())?;
    let missing = summary.missing_symbols.iter().map(|module| {
        let detail =
            module.refused.clone().or(module.build_id.as_ref().map(|id| format!("build id {id}")));
        [format!("  {}", percent(module.samples, summary.samples)), module.path.clone()]
            .into_iter()
            .chain(detail)
            .collect()
    });
    section("Modules without symbols (give their files with --symbols)", 1, missing.collect())
}

fn describe(event: &EventSummary) -> String {
    let amount = match &event.counter {
        Some(counter) => counter.format(event.weight),
        None => event.unit.describe(Cost { samples: event.samples, weight: event.weight }),
    };
    let span = event
        .time_ns
        .as_ref()
        .filter(|_| event.counter.is_none())
        .map(|time| format!(", over {}", duration(time.end() - time.start())));
    format!(
        "{amount}{}{}",
        span.unwrap_or_default(),
        if event.has_stacks {
            ", with call stacks"
        } else if event.has_arcs {
            ", with call arcs"
        } else {
            ""
        }
    )
}

fn topology(cpus: &[CpuPlace]) -> Option<String> {
    let distinct = |noun, group: fn(&CpuPlace) -> &Option<String>| {
        let groups: BTreeSet<_> = cpus.iter().filter_map(|cpu| group(cpu).as_ref()).collect();
        (!groups.is_empty()).then(|| counted(groups.len() as u64, noun))
    };
    let levels = [
        distinct("node", |cpu| &cpu.node),
        distinct("socket", |cpu| &cpu.socket),
        distinct("die", |cpu| &cpu.die),
        distinct("core", |cpu| &cpu.core),
    ];
    Some(levels.into_iter().flatten().collect::<Vec<_>>().join(", "))
        .filter(|text| !text.is_empty())
}
