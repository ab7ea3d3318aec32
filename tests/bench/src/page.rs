//! The page in Chromium, beside speedscope and native perf.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use profcodec::perf::{Body, File, Record, RecordType};
use serde::Deserialize;
use serde_json::Value;
use xtask::page_tests::npm_script;
use xtask::shell::{Run, command};

use crate::command::{perf_report, profcodec};
use crate::measure::{Cost, in_turn, print_row, time_command};
use crate::recordings::{folder, once};
use crate::wide;

/// What tests/browser/bench.js prints.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Visit {
    /// The first opens the file, and the second shows the next view.
    steps: Vec<Step>,
    summary: String,
    wasm_bytes: u64,
    kilobytes_before: u32,
    kilobytes: u32,
}

#[derive(Deserialize)]
struct Step {
    name: String,
    view_ms: u32,
    all_ms: u32,
    task_ms: u32,
}

impl Visit {
    fn of(files: &[PathBuf], steps: &str) -> Result<Self> {
        Ok(serde_json::from_str(&npm_script("bench")?.arg(steps).args(files).read()?)?)
    }

    /// From the drop to the flame graph.
    fn cost(&self) -> Cost {
        let milliseconds: u32 = self.steps.iter().take(2).map(|step| step.view_ms).sum();
        Cost { seconds: f64::from(milliseconds) / 1000.0, peak_bytes: self.wasm_bytes }
    }

    /// The page must show the command's count of samples, and its hottest function.
    fn check(&self, file: &Path) -> Result<()> {
        let table = profcodec("report", file).args(["--json", "--limit", "20"]).read()?;
        let table: Value = serde_json::from_str(&table)?;
        // The page is not given the system's debug files.
        let mut rows = table["rows"].as_array().context("no rows")?.iter();
        let hottest =
            rows.find(|row| row["module"] != "libc.so.6" && row["module"] != "[kernel.kallsyms]");
        let hottest = hottest.and_then(|row| row["name"].as_str()).context("no function")?;
        ensure!(self.summary.contains(hottest), "the page does not name {hottest}");
        let samples = table["total"]["samples"].to_string();
        ensure!(
            self.summary.replace(',', "").contains(&samples),
            "the page lacks {samples} samples"
        );
        Ok(())
    }
}

/// The files that name the recording's addresses, which the page cannot look for itself.
pub(crate) fn symbol_files(file: &Path) -> Result<Vec<PathBuf>> {
    let bytes = std::fs::read(file)?;
    let recording = File::parse(&bytes)?;
    let (mut events, mut paths) = (recording.events::<8, 4096>()?, BTreeSet::new());
    for raw in recording.records().flatten().filter(|raw| raw.kind == RecordType::MMAP2) {
        if let Body::Mmap2(map) = Record::parse(&raw, events.layout_for(&raw)?)?.body {
            paths.insert(PathBuf::from(&*String::from_utf8_lossy(map.path.as_bytes())));
        }
    }
    let kallsyms = folder()?.join("kallsyms");
    std::fs::write(&kallsyms, std::fs::read("/proc/kallsyms")?)?;
    Ok(paths.into_iter().filter(|path| path.is_file()).chain([kallsyms]).collect())
}

/// The cost from the drop to the flame graph, in turn with `peer`, and the last visit.
fn race(
    file: &Path,
    runs: usize,
    peer: &mut dyn FnMut() -> Result<Cost>,
) -> Result<([Cost; 2], Visit)> {
    let (files, mut last) = ([vec![file.into()], symbol_files(file)?].concat(), Visit::default());
    let mut ours = || {
        last = Visit::of(&files, "all")?;
        Ok(last.cost())
    };
    let costs = in_turn(runs.min(3), [&mut ours, peer])?;
    last.check(file)?;
    Ok((costs, last))
}

pub(crate) fn run(medium: &Path, large: &Path, runs: usize) -> Result<()> {
    let text = folder()?.join("perf-script.txt");
    let (costs, _) = race(medium, runs, &mut || {
        let mut script = command("perf");
        script.args(["script", "--force", "--no-inline", "-i"]).arg(medium);
        let script = time_command(&mut script, &text)?;
        let viewer_ms: f64 = npm_script("bench-speedscope")?.arg(&text).read()?.trim().parse()?;
        Ok(Cost { seconds: script.seconds + viewer_ms / 1000.0, peak_bytes: 0 })
    })?;
    print_row("page, drop to flame graph", medium, costs, "`perf script`, then speedscope", 10.0)?;
    let (costs, last) = race(large, runs, &mut || time_command(&mut perf_report(large), &text))?;
    print_row("page, drop to flame graph", large, costs, "native `perf report`", 2.0)?;

    println!("\n| step in the page | view drawn, ms | side panels too, ms | task over 50 ms |");
    println!("| --- | --- | --- | --- |");
    for Step { name, view_ms, all_ms, task_ms } in &last.steps {
        let task = if *task_ms == 0 { "none".into() } else { task_ms.to_string() };
        println!("| {name} | {view_ms} | {all_ms} | {task} |");
    }
    let Visit { kilobytes_before, kilobytes, .. } = last;
    println!(
        "\nDownloaded, gzipped: {kilobytes_before} KB before the first drop, {kilobytes} KB in all."
    );
    Ok(())
}

/// A recording that is too long for 32-bit offsets.
pub(crate) fn huge(large: &Path) -> Result<()> {
    let huge = once("huge.data", |path| wide::repeated(large, 5_400_000_000, path))?;
    let visit = Visit::of(&[vec![huge.clone()], symbol_files(large)?].concat(), "views")?;
    visit.check(&huge)?;
    let gigabytes = huge.metadata()?.len() as f64 / 1e9;
    println!("\nThe page opens {gigabytes:.1} GB in {} of WebAssembly memory.", visit.cost());
    Ok(())
}

/// A cell of a table: the cost of opening `files`, and the slowest view.
pub(crate) fn views(files: &[PathBuf]) -> Result<String> {
    let visit = Visit::of(files, "views")?;
    for Step { name, view_ms, task_ms, .. } in &visit.steps {
        eprintln!("page, {name}: {view_ms} ms; longest task {task_ms} ms");
    }
    let slowest = visit.steps[1..].iter().max_by_key(|step| step.view_ms).context("no view")?;
    Ok(format!("{}; {} {:.2} s", visit.cost(), slowest.name, f64::from(slowest.view_ms) / 1000.0))
}
