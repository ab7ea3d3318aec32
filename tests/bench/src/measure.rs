//! Takes medians of two jobs that run in turn, and prints them as a row.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use xtask::setup::system::{self, Program};

use crate::recordings::folder;

/// A job that is slower than this runs only once.
const SLOW_SECONDS: f64 = 20.0;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    /// 0 if not measured.
    pub(crate) peak_bytes: u64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:.3} s", self.seconds)?;
        if self.peak_bytes > 0 {
            write!(out, ", {} MB", self.peak_bytes / 1_000_000)
        } else {
            Ok(())
        }
    }
}

/// Times `job`, and keeps its answer.
pub(crate) fn time<T>(answer: &mut T, job: impl FnOnce() -> Result<T>) -> Result<Cost> {
    let start = Instant::now();
    *answer = std::hint::black_box(job()?);
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: 0 })
}

/// Times `command`, whose output goes to the file `output`.
pub(crate) fn time_command(command: &mut Command, output: &Path) -> Result<Cost> {
    // A child's peak of memory starts at its parent's, so the parent must be a small program.
    system::require(&[Program { name: "time", package: "time" }])?;
    let (mut timed, peak) = (Command::new("time"), folder()?.join("peak.txt"));
    timed.args(["--format", "%M", "--output"]).arg(&peak);
    timed.arg(command.get_program()).args(command.get_args());
    timed.env("DEBUGINFOD_URLS", "").stdout(fs::File::create(output)?).stderr(Stdio::null());
    let start = Instant::now();
    let (status, seconds) = (timed.status()?, start.elapsed().as_secs_f64());
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(Cost { seconds, peak_bytes: 1024 * fs::read_to_string(peak)?.trim().parse::<u64>()? })
}

/// The median cost of each job.
pub(crate) fn in_turn<const N: usize>(
    runs: usize,
    mut jobs: [&mut dyn FnMut() -> Result<Cost>; N],
) -> Result<[Cost; N]> {
    let mut costs: [Vec<Cost>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..runs {
        for (job, costs) in jobs.iter_mut().zip(&mut costs) {
            if costs.first().is_none_or(|cost| cost.seconds < SLOW_SECONDS) {
                costs.push(job()?);
            }
        }
    }
    Ok(costs.map(|mut costs| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[costs.len() / 2]
    }))
}

pub(crate) fn print_heading() {
    println!("| work | input | profcodec | peer | its time | times faster | target |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
}

pub(crate) fn print_row(
    work: &str,
    input: &Path,
    [ours, theirs]: [Cost; 2],
    peer: &str,
    target: f64,
) -> Result<()> {
    let (megabytes, ratio) = (input.metadata()?.len() / 1_000_000, theirs.seconds / ours.seconds);
    let verdict = if ratio >= target { "met" } else { "**missed**" };
    println!(
        "| {work} | {megabytes} MB | {ours} | {peer} | {theirs} | {ratio:.2} | {target}, {verdict} |"
    );
    Ok(())
}
