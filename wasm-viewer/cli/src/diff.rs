//! `profcodec diff`

use std::path::PathBuf;

use anyhow::Result;
use profcodec_engine::display::printable;
use profcodec_engine::export;
use profcodec_engine::query::{self, Basis, Comparison};

use crate::filter::Filtering;
use crate::open::Reading;
use crate::output;
use crate::terminal::table;

/// Print which functions changed between two profiles
#[derive(clap::Args)]
#[command(after_help = "\
Functions are matched by name, so the profiles may come from different builds. A filter is read
against AFTER, and picks the processes and threads of the same names from BEFORE.

Examples:
  profcodec diff perf.data.old perf.data --limit 10
  profcodec diff short.data long.data --share")]
pub(crate) struct Diff {
    /// The earlier profile
    before: PathBuf,
    /// The later profile
    after: PathBuf,
    /// Compare shares of each profile, for runs of different length
    #[arg(long)]
    share: bool,
    /// Print only the N largest changes
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    reading: Reading,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    filtering: Filtering,
}

impl Diff {
    pub(crate) fn run(self) -> Result<()> {
        let (before, after) =
            (self.reading.profile(&self.before)?, self.reading.profile(&self.after)?);
        let filter = self.filtering.filter(&after, self.reading.event(&after)?)?;
        let basis = if self.share { Basis::Share } else { Basis::Absolute };
        let mut diff = Comparison::new(&before, &after, &filter)?.table(basis);
        diff.rows.truncate(self.limit.unwrap_or(usize::MAX));
        if self.json {
            return output::json(&diff);
        }
        output::to_stdout(|out| {
            if self.csv {
                return Ok(export::diff_csv(&diff, out)?);
            }
            let event = &after.events[filter.event];
            let unit = event.unit;
            let [old, new] = [diff.before, diff.after].map(|total| unit.describe(total));
            let growth = unit.format_growth(diff.before.weight, diff.after.weight);
            writeln!(out, "{}: {old} before, {new} after: {growth}", printable(&event.name))?;
            let heading = ["Self change", "Before", "After", "Total change", "Module", "Function"];
            let row = |change: &query::Change| {
                vec![
                    unit.format_change(basis, change.self_change),
                    unit.format(change.self_before),
                    unit.format(change.self_after),
                    unit.format_change(basis, change.total_change),
                    change.module.clone(),
                    change.name.clone(),
                ]
            };
            let rows =
                [heading.map(String::from).into()].into_iter().chain(diff.rows.iter().map(row));
            Ok(table(out, 4, rows)?)
        })
    }
}
