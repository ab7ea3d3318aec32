//! `profcodec dump`

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use profcodec_engine::display::printable;
use profcodec_engine::records::{Entry, Records};
use serde_json::json;

use crate::open::{FILE_HELP, Reading, Usage};
use crate::output;
use crate::terminal;

/// Print each record with its offset and decoded fields
#[derive(clap::Args)]
#[command(after_help = "Example:\n  profcodec dump perf.data --type MMAP2")]
pub(crate) struct Dump {
    #[arg(help = FILE_HELP)]
    file: PathBuf,
    /// Only records of this type, as `info` names them
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    #[command(flatten)]
    reading: Reading,
    /// Print a line of JSON for each record
    #[arg(long)]
    json: bool,
}

impl Dump {
    pub(crate) fn run(self) -> Result<()> {
        let inputs = self.reading.inputs(&self.file)?;
        let records = terminal::with_progress(|progress| {
            pollster::block_on(Records::open(&inputs, progress))
        })?;
        let kinds = || records.overview.counts.keys().map(String::as_str);
        if let Some(kind) =
            self.kind.as_ref().filter(|kind| !kinds().any(|known| known.eq_ignore_ascii_case(kind)))
        {
            return Err(Usage(format!(
                "no record is of type {kind}; the types are: {}",
                kinds().collect::<Vec<_>>().join(", ")
            ))
            .into());
        }
        let print = if self.json { print_json } else { print_text };
        output::to_stdout(|out| {
            let mut written = Ok(());
            pollster::block_on(records.list(self.kind.as_deref(), 0..u64::MAX, &mut |entry| {
                written = print(&entry, out);
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            }))?;
            Ok(written?)
        })?;
        records.overview.warnings.iter().for_each(terminal::warn);
        Ok(())
    }
}

fn print_text(entry: &Entry, out: &mut dyn Write) -> io::Result<()> {
    entry.file.iter().try_for_each(|file| write!(out, "{}:", printable(file)))?;
    match entry.compressed_at {
        Some(outer) => write!(out, "{outer:#010x} zstd:{:#x} {}", entry.offset, entry.kind)?,
        None => write!(out, "{:#010x} {}", entry.offset, entry.kind)?,
    }
    for field in entry.fields.iter().filter(|field| field.name != "type") {
        [" ", &field.name, "=", &printable(&field.value)]
            .iter()
            .try_for_each(|part| out.write_all(part.as_bytes()))?;
    }
    entry.error.iter().try_for_each(|error| write!(out, " cannot be decoded: {error}"))?;
    writeln!(out)
}

fn print_json(entry: &Entry, out: &mut dyn Write) -> io::Result<()> {
    let Entry { file, offset, compressed_at, kind, fields, error, .. } = entry;
    let line = json!({ "file": file, "offset": offset, "compressed_at": compressed_at, "type": kind, "fields": fields, "error": error });
    writeln!(out, "{line}")
}
