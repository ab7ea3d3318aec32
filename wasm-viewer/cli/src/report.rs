//! `profcodec report`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use profcodec_engine::display::{count, duration, percent, printable};
use profcodec_engine::profile::{Counter, EventId, Unit};
use profcodec_engine::query::{self, Interval, Key};
use profcodec_engine::{LineDetail, Options, Profile, export};

use crate::filter::Filtering;
use crate::open::{FILE_HELP, Reading, events_with_rows};
use crate::output;
use crate::terminal::{self, table};

/// Print a table of cost by function, line, module, thread or CPU
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  profcodec report perf.data --limit 20
  profcodec report perf.data --by socket --event cycles --json")]
pub(crate) struct Report {
    #[arg(help = FILE_HELP)]
    file: PathBuf,
    /// What a row is
    #[arg(long, value_name = "KEY", default_value = "function", ignore_case = true)]
    by: By,
    /// Print only the first N rows of each table
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    reading: Reading,
    /// Print JSON, for one event
    #[arg(long)]
    json: bool,
    /// Print CSV, for one event
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    filtering: Filtering,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Function,
    Line,
    Block,
    Address,
    Module,
    Process,
    Thread,
    Cpu,
    Core,
    Die,
    Socket,
    Node,
}

impl By {
    fn key(self) -> Key {
        match self {
            Self::Function => Key::Function,
            Self::Line => Key::Line,
            Self::Block => Key::Block,
            Self::Address => Key::Address,
            Self::Module => Key::Module,
            Self::Process => Key::Process,
            Self::Thread => Key::Thread,
            Self::Cpu => Key::Cpu,
            Self::Core => Key::Core,
            Self::Die => Key::Die,
            Self::Socket => Key::Socket,
            Self::Node => Key::Node,
        }
    }

    fn is_code(self) -> bool {
        matches!(self, Self::Function | Self::Line | Self::Block | Self::Address)
    }

    fn heading(self) -> String {
        if let Self::Cpu = self { "CPU".into() } else { format!("{:?}", self.key()) }
    }
}

#[derive(serde::Serialize)]
struct EventReport<'a> {
    event: &'a str,
    unit: Unit,
    counter: &'a Option<Counter>,
    #[serde(flatten)]
    report: query::Report,
    intervals: Vec<Interval>,
}

impl Report {
    pub(crate) fn run(self) -> Result<()> {
        let lines = match self.by {
            By::Line => LineDetail::CallSites,
            By::Block => LineDetail::Sampled,
            _ => LineDetail::None,
        };
        let options = Options { lines, ..self.reading.options(&self.file) };
        let profile = self.reading.profile_with(&self.file, &options)?;
        // Of an FB file's events, only the blocks have lines.
        let blocks = profile.event_in(Unit::Runs).filter(|_| lines != LineDetail::None);
        let chosen = self.reading.chosen_event(&profile)?.or(blocks);
        let one_event = || chosen.map_or_else(|| self.reading.event(&profile), Ok);
        if self.json {
            return output::json(&self.of_event(&profile, one_event()?)?);
        }
        if self.csv {
            let report = self.of_event(&profile, one_event()?)?.report;
            return output::to_stdout(|out| Ok(export::report_csv(&report, out)?));
        }
        let events = chosen.map_or_else(|| events_with_rows(&profile), |event| vec![event]);
        let reports: Vec<_> = events
            .into_iter()
            .map(|event| self.of_event(&profile, event))
            .collect::<Result<_>>()?;
        output::to_stdout(|out| {
            if reports.is_empty() {
                writeln!(out, "The profile has no samples.")?;
            }
            for (index, report) in reports.iter().enumerate() {
                write!(out, "{}{}: ", if index == 0 { "" } else { "\n" }, printable(report.event))?;
                match report.counter {
                    Some(counter) => self.print_counts(report, counter, out)?,
                    None => self.print_samples(report, out)?,
                }
            }
            Ok(())
        })?;
        if self.by.is_code() {
            warn_of_missing_symbols(&profile);
        }
        Ok(())
    }

    fn of_event<'a>(&self, profile: &'a Profile, id: EventId) -> Result<EventReport<'a>> {
        let (filter, event) = (self.filtering.filter(profile, id)?, &profile.events[id]);
        let limit = self.limit.unwrap_or(usize::MAX);
        let report = query::first_rows(profile, &filter, self.by.key(), limit)?;
        let intervals = query::intervals(profile, &filter, self.by.key())?;
        Ok(EventReport {
            event: &event.name,
            unit: event.unit,
            counter: &event.counter,
            report,
            intervals,
        })
    }

    fn print_samples(
        &self,
        EventReport { unit, report, .. }: &EventReport<'_>,
        out: &mut dyn Write,
    ) -> Result<()> {
        writeln!(out, "{}", unit.describe(report.total))?;
        let module_heading = self.by.is_code().then(|| "Module".to_owned());
        let heading = ["Self", "Total", unit.count_title()]
            .map(String::from)
            .into_iter()
            .chain(module_heading)
            .chain([self.by.heading()]);
        let rows = report.rows.iter().map(|row| {
            let share = |weight| percent(weight, report.total.weight);
            let figures = [share(row.self_weight), share(row.total_weight), count(row.samples)];
            figures.into_iter().chain(row.module.clone()).chain([row.name.clone()]).collect()
        });
        Ok(table(out, 3, std::iter::once(heading.collect()).chain(rows))?)
    }

    fn print_counts(
        &self,
        EventReport { report, intervals, .. }: &EventReport<'_>,
        counter: &Counter,
        out: &mut dyn Write,
    ) -> Result<()> {
        write!(out, "{}", printable(&counter.format(report.total.weight)))?;
        if counter.running_share < 0.9995 {
            write!(out, ", scaled up from {:.1}% of the time", 100.0 * counter.running_share)?;
        }
        writeln!(out)?;
        let several = intervals
            .iter()
            .filter(|_| intervals.len() > 1)
            .map(|interval| (duration(interval.end_ns), &interval.report));
        let mut rows = vec![vec!["Until".into(), "Count".into(), self.by.heading()]];
        for (until, report) in several.chain([("in all".into(), report)]) {
            rows.extend(
                report.rows.iter().map(|row| {
                    vec![until.clone(), counter.format(row.self_weight), row.name.clone()]
                }),
            );
        }
        Ok(table(out, 2, rows)?)
    }
}

pub(crate) fn warn_of_missing_symbols(profile: &Profile) {
    const MOST_NAMED: usize = 5;
    let summary = query::summary(profile);
    let is_told = |reason: &String| profile.warnings.iter().any(|it| it.message.contains(reason));
    let sampled = (summary.missing_symbols.iter())
        .filter(|module| module.samples > 0 && !module.refused.as_ref().is_some_and(is_told));
    for module in sampled.clone().take(MOST_NAMED) {
        let reason = module.refused.as_deref().unwrap_or("its file was not found");
        let share = percent(module.samples, summary.samples);
        terminal::warn(format_args!(
            "{share} of the samples are in {} and have no names: {reason}. Give it with --symbols.",
            module.name
        ));
    }
    if sampled.count() > MOST_NAMED {
        terminal::warn("More modules have no names; `profcodec info` lists them.");
    }
}
