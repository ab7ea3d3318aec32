//! The `profcodec` command, beside perf, inferno and samply.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::setup::benchmark_peer;
use xtask::shell::{Run, cargo, command, target_dir};

use crate::measure::{Cost, in_turn, print_row, time_command};
use crate::recordings::folder;

pub(crate) fn build() -> Result<()> {
    cargo("build").args(["--release", "--package", "profcodec-cli"]).run()
}

pub(crate) fn profcodec(subcommand: &str, file: &Path) -> Command {
    let mut profcodec = command(target_dir().join("release/profcodec"));
    profcodec.arg(subcommand).arg(file);
    profcodec
}

pub(crate) fn perf_report(file: &Path) -> Command {
    let mut perf = command("perf");
    perf.args("report --force --stdio --no-children -g none --no-inline -n -t \t -i".split(' '))
        .arg(file);
    perf
}

/// The costs of both commands, and what each printed.
fn race(runs: usize, ours: &mut Command, theirs: &mut Command) -> Result<([Cost; 2], [String; 2])> {
    let outputs = [folder()?.join("ours.txt"), folder()?.join("theirs.txt")];
    let costs = in_turn(
        runs,
        [&mut || time_command(ours, &outputs[0]), &mut || time_command(theirs, &outputs[1])],
    )?;
    let [ours, theirs] = outputs.map(|path| fs::read(path).map(String::from_utf8_lossy_owned));
    Ok((costs, [ours?, theirs?]))
}

fn sums<'a>(rows: impl Iterator<Item = (&'a str, u64)>) -> BTreeMap<&'a str, u64> {
    let mut sums = BTreeMap::new();
    rows.filter(|row| row.1 > 0).for_each(|(name, count)| *sums.entry(name).or_default() += count);
    sums
}

/// We show inlined functions, as by default, and perf does not.
pub(crate) fn report(file: &Path, runs: usize) -> Result<()> {
    let (costs, [ours, theirs]) =
        race(runs, profcodec("report", file).arg("--json"), &mut perf_report(file))?;
    let ours: Value = serde_json::from_str(&ours)?;
    let rows = ours["rows"].as_array().context("no rows")?.iter();
    let ours =
        sums(rows.filter_map(|row| Some((row["module"].as_str()?, row["samples"].as_u64()?))));
    let theirs = sums(theirs.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut cells = line.split('\t').skip(1).map(str::trim);
        let samples = cells.next()?.parse().ok()?;
        Some((cells.nth(1)?, samples))
    }));
    ensure!(ours == theirs, "samples by module differ: ours {ours:?}, perf's {theirs:?}");
    print_row("`report`", file, costs, "`perf report`", 5.0)
}

/// The sum of the numbers that end the lines.
fn weight(text: &str) -> u64 {
    text.lines().filter_map(|line| line.split_whitespace().last()?.parse::<u64>().ok()).sum()
}

pub(crate) fn folded(file: &Path, runs: usize) -> Result<()> {
    let mut peer = command("sh");
    peer.args(["-c", r#"perf script --force --no-inline -i "$0" | "$1" --quiet"#]).arg(file);
    peer.arg(benchmark_peer("inferno", "0.12.8")?.join("inferno-collapse-perf"));
    let (costs, outputs) =
        race(runs, profcodec("convert", file).args(["--to", "folded", "--no-inline"]), &mut peer)?;
    let [ours, theirs] = outputs.map(|folded| weight(&folded));
    let periods =
        command("perf").args(["script", "--force", "-G", "-F", "period", "-i"]).arg(file).read()?;
    // inferno drops some samples, such as those that perf prints without a frame.
    ensure!(
        ours == weight(&periods) && (ours - ours / 20..=ours).contains(&theirs),
        "the weights differ: ours {ours}, perf's {}, inferno's {theirs}",
        weight(&periods)
    );
    print_row("`convert --to folded`", file, costs, "`perf script` into inferno", 20.0)
}

/// samply leaves naming to the viewer, while our time includes it.
pub(crate) fn unwind(file: &Path, runs: usize) -> Result<()> {
    let saved = folder()?.join("samply.json");
    let mut peer = command(benchmark_peer("samply", "0.13.1")?.join("samply"));
    peer.args(["import", "--save-only", "--output"]).arg(&saved).arg(file);
    let (costs, _) =
        race(runs, profcodec("convert", file).args(["--to", "folded", "--no-inline"]), &mut peer)?;
    let ours: Value = serde_json::from_str(&profcodec("info", file).arg("--json").read()?)?;
    let theirs: Value = serde_json::from_slice(&fs::read(saved)?)?;
    let theirs: u64 = theirs["threads"]
        .as_array()
        .context("no threads")?
        .iter()
        .filter_map(|thread| thread["samples"]["length"].as_u64())
        .sum();
    let ours = ours["samples"].as_u64().context("no samples")?;
    ensure!(
        ours.abs_diff(theirs) <= ours / 1000,
        "the samples differ: ours {ours}, samply's {theirs}"
    );
    print_row("unwind and fold", file, costs, "`samply import`", 2.0)
}
