//! Times profcodec beside its peers, in turn in one run, and checks that both give the same answer.

mod codec;
mod command;
mod measure;
mod page;
mod recordings;
mod wide;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use recordings::Recording;

/// Measures the figures in docs/performance.md, and prints them as rows of its tables.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Bench {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Use the medium recording for the large one, run each job once, and leave out `huge` and `wide`
    #[arg(long)]
    quick: bool,
    /// Use this recording, made with `perf record -e cpu-clock -g`, as the large one
    #[arg(long, value_name = "FILE")]
    large: Option<PathBuf>,
    /// Use this one as the medium one
    #[arg(long, value_name = "FILE")]
    medium: Option<PathBuf>,
    /// Use this one, made with `--call-graph dwarf`, for unwinding
    #[arg(long, value_name = "FILE")]
    dwarf: Option<PathBuf>,
    /// Of the wide part, run only this input (repeatable)
    #[arg(long)]
    input: Vec<wide::Input>,
    /// Leave the page out of the wide part
    #[arg(long)]
    no_page: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Codec,
    Report,
    Folded,
    Unwind,
    Page,
    Huge,
    Wide,
}

fn main() -> Result<()> {
    let bench = Bench::parse();
    let given = |path: &Option<PathBuf>, kind: Recording| {
        path.as_ref().map_or_else(|| kind.make(), |path| Ok(path.canonicalize()?))
    };
    let medium = || given(&bench.medium, Recording::Medium);
    let large = || {
        if bench.quick && bench.large.is_none() {
            medium()
        } else {
            given(&bench.large, Recording::Large)
        }
    };
    let runs = if bench.quick { 1 } else { 5 };

    let is_chosen = |part: &Part| match &bench.parts[..] {
        [] => !(bench.quick && matches!(part, Part::Huge | Part::Wide)),
        parts => parts.contains(part),
    };
    if bench.parts != [Part::Codec] {
        command::build()?;
    }
    if is_chosen(&Part::Page) || is_chosen(&Part::Huge) || is_chosen(&Part::Wide) && !bench.no_page
    {
        xtask::site::build()?;
    }

    measure::print_heading();
    for part in Part::value_variants().iter().filter(|part| is_chosen(part)) {
        match part {
            Part::Codec => codec::run(&large()?, runs)?,
            Part::Report => command::report(&large()?, runs)?,
            Part::Folded => command::folded(&large()?, runs)?,
            Part::Unwind => command::unwind(&given(&bench.dwarf, Recording::Dwarf)?, runs)?,
            Part::Page => page::run(&medium()?, &large()?, runs)?,
            Part::Huge => page::huge(&large()?)?,
            Part::Wide => wide::run(&bench.input, &large()?, !bench.no_page)?,
        }
    }
    Ok(())
}
