//! `profcodec pack`

use std::path::PathBuf;

use anyhow::Result;

use crate::open::{FILE_HELP, Reading};
use crate::output::Output;
use crate::{report, terminal};

/// Write one zip with a profile and the names in it, to open on another machine
#[derive(clap::Args)]
#[command(after_help = "\
A pack holds the recording, and the name and source line of each sampled address.
Copies of the stack are unwound and left out, since they can hold secrets.

Examples:
  profcodec pack perf.data -o profile.zip
  profcodec pack perf.data --symbols ./build -o profile.zip")]
pub(crate) struct Pack {
    #[arg(help = FILE_HELP)]
    file: PathBuf,
    /// The zip to write, or - for standard output
    #[arg(long, short, value_name = "OUT.zip")]
    output: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Pack {
    pub(crate) fn run(self) -> Result<()> {
        let Self { file, output, reading } = self;
        let (inputs, options) = (reading.inputs(&file)?, reading.options(&file));
        Output::new(&output, &file, &inputs)?.write(|out| {
            let profile = terminal::with_progress(|progress| {
                pollster::block_on(profcodec_engine::pack(&inputs, &options, out, progress))
            })?;
            profile.warnings.iter().for_each(terminal::warn);
            report::warn_of_missing_symbols(&profile);
            Ok(())
        })
    }
}
