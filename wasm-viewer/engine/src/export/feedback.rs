//! An FB file from any profile that has source lines.

use std::collections::BTreeMap;
use std::io::Write;

use embedded_io_adapters::std::FromStd;
use profcodec::WriteError;
use profcodec::fb::{self, BlockCount, CallCount, Layout, ProcedureCounts};

use crate::display::counted;
use crate::profile::{FunctionId, Location, Unit, Warning};
use crate::query::{Filter, call_sites};
use crate::{Error, Profile, Result};

#[derive(Default)]
struct Procedure {
    invocations: u64,
    cycles: u64,
    /// With the caller and the relative line.
    callers: Vec<(FunctionId, u32, u64)>,
    /// By relative line and column.
    blocks: BTreeMap<(u32, u16), u64>,
}

/// Writes the samples that pass `filter` as an FB file.
///
/// From samples, a block's count is the samples at its line and column, a call's the samples that
/// hold it, and a procedure's cycles its own weight. Call sites need
/// [`LineDetail::CallSites`](crate::LineDetail::CallSites). The warnings tell what was scaled or
/// left out.
pub fn fb(
    profile: &Profile,
    filter: &Filter,
    layout: Layout,
    out: &mut dyn Write,
) -> Result<Vec<Warning>> {
    let filter = &with_lines(profile, filter)?;
    let mut procedures: BTreeMap<FunctionId, Procedure> = BTreeMap::new();
    let mut unplaced = 0u64;
    filter.for_each(profile, |sample| {
        let Some((function, at)) = profile.locations_of(sample.stack, sample.lines).next() else {
            return;
        };
        let procedure = procedures.entry(function).or_default();
        let count = match at.and_then(|at| Some((relative_line(profile, function, at)?, at.column)))
        {
            Some((line, column)) => {
                procedure.blocks.entry((line, column.try_into().unwrap_or(0))).or_default()
            }
            None => &mut unplaced,
        };
        *count = count.saturating_add(sample.count);
    });
    let costs =
        Filter { event: profile.event_in(Unit::Cycles).unwrap_or(filter.event), ..filter.clone() };
    costs.for_each(profile, |sample| {
        let Some(function) = profile.functions_of(sample.stack).next() else { return };
        let procedure = procedures.entry(function).or_default();
        procedure.cycles = procedure.cycles.saturating_add(sample.weight);
        procedure.invocations += if costs.event == filter.event { 0 } else { sample.count };
    });
    for site in call_sites(profile, filter) {
        let callee = procedures.entry(site.callee).or_default();
        if costs.event == filter.event {
            callee.invocations = callee.invocations.saturating_add(site.cost.samples);
        }
        // A line that is not known is stored so that it comes to 0.
        let at = site.line.map(|(file, line)| Location { file, line, column: 0 });
        let unknown = profile.lines.start(site.caller).unwrap_or_default().line.wrapping_neg();
        let line = at.and_then(|at| relative_line(profile, site.caller, at)).unwrap_or(unknown);
        callee.callers.push((site.caller, line, site.cost.samples));
        procedures.entry(site.caller).or_default();
    }

    let order: Vec<_> = procedures.keys().copied().collect();
    let index = &|function| order.partition_point(|&other| other < function) as u32;
    let counts =
        procedures.iter().map(|(&function, procedure)| {
            let start = profile.lines.start(function).unwrap_or_default();
            ProcedureCounts {
                name: &profile.functions[function].name,
                file: &profile.lines.paths()[start.file],
                start_line: start.line,
                invocations: procedure.invocations,
                cycles: procedure.cycles,
                callers: (procedure.callers.iter()).map(|&(caller, relative_line, count)| {
                    CallCount { caller: index(caller), relative_line, count }
                }),
                blocks: (procedure.blocks.iter()).map(|(&(relative_line, column), &count)| {
                    BlockCount { relative_line, column, count }
                }),
            }
        });
    let divisor =
        fb::write(&mut FromStd::new(out), layout, counts).map_err(|error| match error {
            WriteError::Io(error) => Error::Output(error),
            WriteError::Encode(error) => Error::Unavailable(format!("in the output, {error}")),
        })?;
    let scaled = (divisor > 1).then(|| {
        Warning::new(format!(
            "A count passes 32 bits, so all counts and cycles are divided by {divisor}."
        ))
    });
    Ok(scaled.into_iter().chain(left_out(unplaced, "count toward cycles but no block")).collect())
}

/// `filter` on an event that has lines, or an error if the profile has none.
pub(super) fn with_lines(profile: &Profile, filter: &Filter) -> Result<Filter> {
    if profile.lines.is_empty() {
        return Err(Error::Unavailable(
            "the profile has no source lines; give binaries that have debug information".into(),
        ));
    }
    Ok(Filter { event: profile.event_in(Unit::Runs).unwrap_or(filter.event), ..filter.clone() })
}

/// How far `at` is from the start of `function`, if that is in the same file.
pub(super) fn relative_line(profile: &Profile, function: FunctionId, at: Location) -> Option<u32> {
    let start = profile.lines.start(function).filter(|start| start.file == at.file)?;
    Some(at.line.wrapping_sub(start.line))
}

pub(super) fn left_out(samples: u64, fate: &str) -> Option<Warning> {
    let samples = (samples > 0).then(|| counted(samples, "sample"))?;
    Some(Warning::new(format!(
        "Those with no line in their function's source file {fate}: {samples}."
    )))
}
