//! `profcodec calls`

use std::path::PathBuf;

use anyhow::Result;
use profcodec_engine::display::count;
use profcodec_engine::profile::{Format, FunctionId};
use profcodec_engine::query::{CallSite, call_sites};
use profcodec_engine::{LineDetail, Options, Profile};

use crate::filter::Filtering;
use crate::open::{FILE_HELP, Reading, Usage};
use crate::output;
use crate::terminal::table;

/// Print who calls whom, by call site
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  profcodec calls oprofile_data --limit 20
  profcodec calls program.cfb parse_line")]
pub(crate) struct Calls {
    #[arg(help = FILE_HELP)]
    file: PathBuf,
    /// Only the callers and callees of this function
    function: Option<String>,
    /// Print only the N most frequent calls
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    reading: Reading,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filtering: Filtering,
}

#[derive(serde::Serialize)]
struct Row<'a> {
    caller: &'a str,
    caller_module: &'a str,
    callee: &'a str,
    callee_module: &'a str,
    site: Option<String>,
    count: u64,
    weight: u64,
}

impl<'a> Row<'a> {
    fn new(profile: &'a Profile, site: &CallSite) -> Self {
        let [(caller, caller_module), (callee, callee_module)] =
            [site.caller, site.callee].map(|id| {
                let function = &profile.functions[id];
                (function.name.as_str(), profile.modules[function.module].name.as_str())
            });
        let (count, weight) = (site.cost.samples, site.cost.weight);
        Self {
            caller,
            caller_module,
            callee,
            callee_module,
            site: site.place(profile),
            count,
            weight,
        }
    }
}

impl Calls {
    pub(crate) fn run(self) -> Result<()> {
        let options = Options { lines: LineDetail::CallSites, ..self.reading.options(&self.file) };
        let profile = self.reading.profile_with(&self.file, &options)?;
        let is_fb = profile.format == Format::Fb;
        // The events of an FB file all have the same calls.
        let event = match is_fb {
            true => self.reading.chosen_event(&profile)?.unwrap_or_default(),
            false => self.reading.event(&profile)?,
        };
        let mut sites = call_sites(&profile, &self.filtering.filter(&profile, event)?);
        if let Some(wanted) = &self.function {
            let is_wanted = |id: FunctionId| profile.functions[id].name == *wanted;
            if !profile.functions.iter().any(|(id, _)| is_wanted(id)) {
                return Err(Usage(format!("no function is called {wanted}")).into());
            }
            sites.retain(|site| is_wanted(site.caller) || is_wanted(site.callee));
        }
        let sites = sites.iter().take(self.limit.unwrap_or(usize::MAX));
        let rows: Vec<_> = sites.map(|site| Row::new(&profile, site)).collect();
        if self.json {
            return output::json(&serde_json::json!({ "rows": rows }));
        }
        output::to_stdout(|out| {
            if rows.is_empty() {
                return Ok(writeln!(out, "No calls were recorded.")?);
            }
            let heading =
                [if is_fb { "Calls" } else { "Samples" }, "Caller", "Callee", "Call site"];
            let rows = rows.into_iter().map(|row| {
                let cells = [count(row.count), row.caller.into(), row.callee.into()];
                cells.into_iter().chain(row.site).collect()
            });
            let rows: Vec<_> = [heading.map(String::from).into()].into_iter().chain(rows).collect();
            Ok(table(out, 1, rows)?)
        })
    }
}
