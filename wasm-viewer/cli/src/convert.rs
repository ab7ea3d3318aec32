//! `profcodec convert`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use profcodec_engine::profile::{Unit, Warning};
use profcodec_engine::query::{Direction, Filter, Selection};
use profcodec_engine::{LineDetail, Options, Profile, export, fb_layout, rewrite_fb, to_perf};

use crate::filter::Filtering;
use crate::open::{FILE_HELP, Reading, Usage};
use crate::output::Output;
use crate::{open, oprofile, terminal};

/// Write a profile in another format
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  profcodec convert perf.data --to folded -o stacks.txt
  profcodec convert perf.data --to svg --process rustc --time 2..5 -o flame.svg
  profcodec convert board_data --to oprofile --abi x86_64 -o oprofile_data
  profcodec convert newer.data --to perf -o older.data")]
pub(crate) struct Convert {
    #[arg(help = FILE_HELP)]
    file: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Target,
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// For oprofile and fb, the machine to write for, such as x86_64, i386, arm, ppc or ppc64.
    /// OProfile also takes an older format, as in v11-arm, or an abi file [default: native]
    #[arg(long, value_name = "NAME|FILE")]
    abi: Option<String>,
    /// For perf, keep the copies of the stack, which can hold secrets, instead of unwinding them
    #[arg(long)]
    keep_stack_memory: bool,
    #[command(flatten)]
    reading: Reading,
    /// Draw the flame graph from the sampled functions to their callers
    #[arg(long)]
    invert: bool,
    #[command(flatten)]
    filtering: Filtering,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// A plain seekable perf.data file, with all events, that perf 6.1 and later read
    Perf,
    /// OProfile samples, rewritten for another machine or release
    Oprofile,
    /// An SGI/Open64 feedback file, from any profile with source lines
    Fb,
    /// Text for `clang -fprofile-sample-use`, from any profile with source lines
    LlvmSample,
    /// A line for each stack, for flamegraph.pl and its kin
    Folded,
    /// A gzipped protocol buffer, for `go tool pprof`
    Pprof,
    /// JSON for speedscope
    Speedscope,
    /// A flame graph
    Svg,
    /// The table of functions, for a spreadsheet
    Csv,
}

/// An export that can have something to report.
type Feedback<'a> =
    dyn Fn(&Profile, &Filter, &mut dyn Write) -> profcodec_engine::Result<Vec<Warning>> + 'a;

impl Convert {
    fn check_usage(&self) -> Result<(), Usage> {
        let is_filtered = self.filtering != Filtering::default();
        let problem = match self.to {
            Target::Perf if is_filtered => {
                "--to perf writes the whole recording, and takes no filter"
            }
            Target::Oprofile if is_filtered => {
                "--to oprofile writes whole sessions, and takes no filter"
            }
            to if self.abi.is_some() && !matches!(to, Target::Oprofile | Target::Fb) => {
                "--abi is only for --to oprofile and --to fb"
            }
            to if self.keep_stack_memory && !matches!(to, Target::Perf) => {
                "--keep-stack-memory is only for --to perf"
            }
            to if self.invert && !matches!(to, Target::Svg) => "--invert is only for --to svg",
            _ => return Ok(()),
        };
        Err(Usage(problem.into()))
    }

    pub(crate) fn run(self) -> Result<()> {
        self.check_usage()?;
        let Self { file, to, output, abi, keep_stack_memory, reading, invert, filtering } = self;
        let (inputs, options) = (reading.inputs(&file)?, reading.options(&file));
        let output = Output::new(&output, &file, &inputs)?;
        let export = |write: &dyn Fn(&Profile, &Filter, &mut dyn Write) -> io::Result<()>| {
            let profile = open::profile_of(&inputs, &options)?;
            let filter = filtering.filter(&profile, reading.event(&profile)?)?;
            output.write(|out| Ok(write(&profile, &filter, out)?))
        };
        let for_compilers = |lines, write: &Feedback<'_>| {
            let options = Options { lines, no_demangle: true, ..options.clone() };
            let profile = open::profile_of(&inputs, &options)?;
            let event = profile.event_in(Unit::Runs).map_or_else(|| reading.event(&profile), Ok)?;
            let filter = filtering.filter(&profile, event)?;
            output.write(|out| {
                write(&profile, &filter, out)?.iter().for_each(terminal::warn);
                Ok(())
            })
        };
        match to {
            Target::Oprofile => oprofile::convert(&inputs, &file, abi.as_deref(), &output),
            Target::Fb => {
                let layout = abi.as_deref().map(fb_layout).transpose()?;
                if inputs.is_fb() && filtering == Filtering::default() {
                    return output.write(|out| Ok(rewrite_fb(&inputs, layout, out)?));
                }
                let layout = layout.map_or_else(|| fb_layout("native"), Ok)?;
                for_compilers(LineDetail::CallSites, &|profile, filter, out| {
                    export::fb(profile, filter, layout, out)
                })
            }
            Target::LlvmSample => for_compilers(LineDetail::Sampled, &export::llvm_sample),
            Target::Perf => output.write(|out| {
                let options = Options { keep_stack_memory, ..options.clone() };
                let warnings = terminal::with_progress(|progress| {
                    pollster::block_on(to_perf(&inputs, &options, out, progress))
                })?;
                warnings.iter().for_each(terminal::warn);
                Ok(())
            }),
            Target::Folded => export(&export::folded),
            Target::Pprof => export(&export::pprof),
            Target::Speedscope => export(&export::speedscope),
            Target::Svg => export(&|profile, filter, out| {
                let direction = if invert { Direction::Inverted } else { Direction::TopDown };
                export::svg(profile, filter, direction, &[], out)
            }),
            Target::Csv => export(&|profile, filter, out| {
                export::report_csv(&Selection::new(profile, filter).functions(profile), out)
            }),
        }
    }
}
