//! Every command and view on inputs unlike the tuned one, at a usual size and at ten times that.

mod formats;
mod made_up;
mod reshaped;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use xtask::shell::root;

use self::reshaped::Form;
pub(crate) use self::reshaped::repeated;
use crate::command::profcodec;
use crate::measure::{Cost, in_turn, time_command};
use crate::page;
use crate::recordings::{folder, once};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Input {
    Tiny,
    Plain,
    Zstd,
    BigEndian,
    Pipe,
    NoRounds,
    Processes,
    Mappings,
    Deep,
    Cpp,
    Oprofile,
    Fb,
    Firmware,
}

/// The arguments of each job. `diff` compares the input with itself.
const JOBS: [&str; 14] = [
    "report",
    "report --by line",
    "report --by thread",
    "info",
    "calls",
    "diff",
    "pack -o",
    "convert --to folded -o",
    "convert --to pprof -o",
    "convert --to speedscope -o",
    "convert --to svg -o",
    "convert --to llvm-sample -o",
    "convert --to fb -o",
    "dump",
];

impl Input {
    fn title(self) -> &'static str {
        match self {
            Self::Tiny => "a 10 KB recording",
            Self::Plain => "300,000 samples of the large recording",
            Self::Zstd => "the same with zstd",
            Self::BigEndian => "the same, big-endian",
            Self::Pipe => "the same as a pipe",
            Self::NoRounds => "the same without rounds",
            Self::Processes => "2,000 processes of 30 mappings",
            Self::Mappings => "one process of 10,000 mappings",
            Self::Deep => "3,000 stacks, 1,000 deep",
            Self::Cpp => "C++ with inline frames",
            Self::Oprofile => "10,000 OProfile files",
            Self::Fb => "an FB file of a million blocks",
            Self::Firmware => "an hour of firmware capture",
        }
    }

    /// The profile at `scale` times its usual size, and then its symbol files.
    fn files(self, scale: u32, large: &Path, symbols: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let name = format!("{self:?}-{scale}").to_lowercase();
        let fixture = |path: &str| root().join("tests/fixtures").join(path);
        let reshaped = |form| {
            let path = once(&name, |path| reshaped::write(large, form, 300_000 * scale, path))?;
            Ok([vec![path], symbols.to_vec()].concat())
        };
        let made_up = |copies, write: fn(&Path, u32, &Path) -> Result<()>| {
            let library = made_up::library(copies)?;
            Ok(vec![once(&name, |path| write(&library, scale, path))?, library])
        };
        match self {
            Self::Tiny if scale == 1 => {
                Ok(vec![fixture("perf/v72-stat-read.data"), fixture("perf/work.elf")])
            }
            Self::Tiny => Ok(vec![fixture("render/before.data"), fixture("render/before.elf")]),
            Self::Plain => reshaped(Form::Plain),
            Self::Zstd => reshaped(Form::Zstd),
            Self::BigEndian => reshaped(Form::BigEndian),
            Self::Pipe => reshaped(Form::Pipe),
            Self::NoRounds => reshaped(Form::NoRounds),
            Self::Processes => made_up(1, made_up::processes),
            Self::Mappings => made_up(1, made_up::mappings),
            Self::Deep => made_up(1, made_up::deep),
            Self::Cpp => made_up(10 * scale, made_up::scattered),
            Self::Oprofile => Ok(vec![once(&name, |path| formats::oprofile(scale, path))?]),
            Self::Fb => Ok(vec![once(&name, |path| formats::fb(scale, path))?]),
            Self::Firmware => Ok(vec![
                once(&name, |path| formats::firmware(scale, path))?,
                fixture("firmware/stream-v1/firmware.elf"),
            ]),
        }
    }

    /// The jobs that its format allows.
    fn jobs(self) -> impl Iterator<Item = &'static str> {
        let (own, lacks_lines) = match self {
            Self::Oprofile => (Some("convert --to oprofile -o"), true),
            Self::Fb => (None, false),
            _ => (Some("convert --to perf -o"), matches!(self, Self::Tiny | Self::Firmware)),
        };
        let needs_lines = |job: &str| job.contains("fb") || job.contains("llvm");
        JOBS.into_iter().filter(move |job| !(lacks_lines && needs_lines(job))).chain(own)
    }
}

fn time_job(job: &str, files: &[PathBuf], runs: usize) -> Result<Cost> {
    let (mut words, output) = (job.split(' '), folder()?.join("output"));
    let mut command = profcodec(words.next().unwrap_or(job), &files[0]);
    command.args(words);
    command.args(job.ends_with("-o").then_some(&output)).args((job == "diff").then_some(&files[0]));
    files[1..].iter().for_each(|path| _ = command.arg("--symbols").arg(path));
    let [cost] = in_turn(
        runs,
        [&mut || {
            _ = fs::remove_file(&output).or_else(|_| fs::remove_dir_all(&output));
            time_command(&mut command, Path::new("/dev/null"))
        }],
    )?;
    Ok(cost)
}

/// Prints a row for each input. The time of every single job goes to standard error.
pub(crate) fn run(chosen: &[Input], large: &Path, with_page: bool) -> Result<()> {
    let symbols = page::symbol_files(large)?;
    let inputs = if chosen.is_empty() { Input::value_variants() } else { chosen };
    println!(
        "\n| input | `report` | at 10x | slowest job at 10x | most growth | page at 10x: open, slowest view |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    for &input in inputs {
        let files = [input.files(1, large, &symbols)?, input.files(10, large, &symbols)?];
        // This brings them into the page cache.
        files.iter().try_for_each(|files| time_job("info", files, 1).map(drop))?;
        let mut rows = Vec::new();
        for job in input.jobs() {
            let runs = if input == Input::Tiny { 9 } else { 1 };
            let [usual, tenfold] =
                [time_job(job, &files[0], runs)?, time_job(job, &files[1], runs)?];
            let job = job.trim_start_matches("convert --to ").trim_end_matches(" -o");
            eprintln!("{input:?}, {job}: {usual}; at 10x {tenfold}");
            rows.push((job, usual, tenfold));
        }
        let most = |figure: fn(Cost, Cost) -> f64| {
            // `dump` prints some hundred bytes for each one that it reads.
            let others = rows.iter().filter(|(job, ..)| *job != "dump");
            let figures = others.map(|&(job, usual, tenfold)| (job, figure(usual, tenfold)));
            figures.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
        };
        let (slowest, seconds) = most(|_, tenfold| tenfold.seconds);
        let (steepest, growth) = most(|usual, tenfold| tenfold.seconds / usual.seconds);
        let (_, usual, tenfold) = rows[0];
        let page = if with_page { page::views(&files[1])? } else { String::new() };
        println!(
            "| {} | {usual} | {tenfold} | `{slowest}` {seconds:.2} s | `{steepest}` {growth:.1}x | {page} |",
            input.title()
        );
    }
    Ok(())
}
