//! The `profcodec` command.

mod calls;
mod capture;
mod convert;
mod diff;
mod disk;
mod dump;
mod filter;
mod info;
mod machine;
mod open;
mod oprofile;
mod output;
mod pack;
mod report;
mod spool;
mod terminal;
mod unfinished;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

const EXAMPLES: &str = "\
Examples:
  profcodec report perf.data                         the hottest functions
  profcodec report perf.data --symbols ./build       with binaries from another machine
  profcodec convert perf.data --to svg -o flame.svg  a flame graph
  profcodec convert killed.data --to perf -o ok.data a file that perf opens";

/// Reads, reports on and converts profiler data.
#[derive(Parser)]
#[command(name = "profcodec", version, after_help = EXAMPLES)]
enum Command {
    Info(info::Info),
    Report(report::Report),
    Calls(calls::Calls),
    Dump(dump::Dump),
    Convert(convert::Convert),
    Diff(diff::Diff),
    Pack(pack::Pack),
    Capture(capture::Capture),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  profcodec completions bash > ~/.local/share/bash-completion/completions/profcodec"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Info(info) => info.run(),
            Self::Report(report) => report.run(),
            Self::Calls(calls) => calls.run(),
            Self::Dump(dump) => dump.run(),
            Self::Convert(convert) => convert.run(),
            Self::Diff(diff) => diff.run(),
            Self::Pack(pack) => pack.run(),
            Self::Capture(capture) => capture.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "profcodec", &mut script);
                output::to_stdout(|out| Ok(out.write_all(&script)?))
            }
        }
    }
}

/// Runs the command with this process's arguments.
pub fn main() -> ExitCode {
    let Err(error) = Command::parse().run() else { return ExitCode::SUCCESS };
    // The reader has seen enough, as `head` does.
    if output::io_error(&error).is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    terminal::say("error", format_args!("{error:#}"));
    let is_bad_choice = matches!(error.downcast_ref(), Some(profcodec_engine::Error::Choice(_)));
    if is_bad_choice || error.is::<open::Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
}
