//! `cargo xtask`: each task installs what it needs, then does its job.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;
use xtask::shell::{Run, cargo};
use xtask::test;

/// Builds, tests and measures profcodec. Each task installs what it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the page and serve it on localhost
    Serve {
        /// The port to listen on [default: 8080, or any free one]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Build the page into www/pkg
    Site,
    /// Run the firmware demos in QEMU, and leave their captures in target/demo
    Firmware,
    /// Build the C library into target/c
    CLibrary {
        /// Build only this target's archive (repeatable)
        #[arg(long = "target", value_parser = xtask::c_library::TARGETS.map(|(name, _)| name))]
        targets: Vec<String>,
    },
    /// Run the lints and every test
    Test {
        /// Run only these steps
        #[arg(value_parser = PossibleValuesParser::new(test::step_names()))]
        steps: Vec<String>,
    },
    /// Build the packages of a release into target/dist
    Dist,
    /// Fuzz the parsers, starting from the fixtures
    Fuzz {
        /// Run only these targets
        #[arg(value_parser = xtask::fuzz::TARGETS)]
        targets: Vec<String>,
        /// How long to run each
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Measure every figure in docs/performance.md
    #[command(disable_help_flag = true)]
    Bench {
        /// `firmware` for that part alone; anything else is passed on to the benchmark program
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

impl Task {
    fn run(self) -> Result<()> {
        match self {
            Self::Serve { port } => xtask::site::serve(port),
            Self::Site => xtask::site::build(),
            Self::Firmware => xtask::firmware::run_demos(),
            Self::CLibrary { targets } => xtask::c_library::build_all(&targets)
                .map(|directory| println!("{}", directory.display())),
            Self::Test { steps } => test::run(&steps),
            Self::Dist => xtask::dist::build().map(|dist| println!("{}", dist.display())),
            Self::Fuzz { targets, seconds } => xtask::fuzz::run(&targets, seconds),
            Self::Bench { arguments } if arguments == ["firmware"] => xtask::firmware::bench(),
            Self::Bench { arguments } => {
                if arguments.is_empty() {
                    xtask::firmware::bench()?;
                }
                cargo("run")
                    .args(["--profile", "timing", "--package", "profcodec-bench", "--"])
                    .args(arguments)
                    .run()
            }
        }
    }
}

fn main() -> ExitCode {
    match Task::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
