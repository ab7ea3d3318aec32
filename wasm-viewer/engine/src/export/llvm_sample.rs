//! LLVM's sample profile in text, for `clang -fprofile-sample-use`.
//!
//! ```text
//! main:2003:1          a function, its total, and how often it was entered
//!  4: 1000 work:1000   a line counted from the function's start, its count, and its calls
//!  5: inlined:30       a function that was inlined there, whose lines follow one step further in
//!   1: 30
//! ```

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;

use super::feedback::{left_out, relative_line, with_lines};
use crate::profile::{FrameId, FunctionId, Id, LinesId, Location, Unit, Warning};
use crate::query::Filter;
use crate::{Error, Profile, Result};

/// The line and the name of each inlined call that leads to some code.
type Inlining<'a> = Vec<(u16, &'a str)>;

#[derive(Default)]
struct Function<'a> {
    entries: u64,
    /// In the order that they are written.
    bodies: BTreeMap<Inlining<'a>, Body<'a>>,
}

#[derive(Default)]
struct Body<'a> {
    /// With what is inlined in it.
    total: u64,
    counts: BTreeMap<u16, u64>,
    calls: BTreeMap<u16, BTreeMap<&'a str, u64>>,
}

/// Writes the samples that pass `filter` as input for sample-based optimisation.
///
/// The compiler needs names as the linker has them, so import with
/// [`no_demangle`](crate::Options::no_demangle). Entry and call counts come only from FB, since
/// samples do not tell how often a call was made.
pub fn llvm_sample(
    profile: &Profile,
    filter: &Filter,
    out: &mut dyn Write,
) -> Result<Vec<Warning>> {
    let filter = with_lines(profile, filter)?;
    let invocations = profile.event_in(Unit::Calls).map(|event| Filter { event, ..filter.clone() });
    let names: Vec<_> =
        profile.functions.rows().iter().map(|function| word(&function.name)).collect();
    let name = |function: FunctionId| names[function.index()].as_str();

    let mut places: HashMap<(FrameId, LinesId), u64> = HashMap::default();
    filter.for_each(profile, |sample| {
        let count = places.entry((profile.stacks[sample.stack][0], sample.lines)).or_default();
        *count = count.saturating_add(sample.count);
    });
    let mut places = Vec::from_iter(places);
    places.sort_unstable();
    let mut functions: HashMap<&str, Function<'_>> = HashMap::default();
    let mut unplaced = 0u64;
    for ((frame, list), count) in places {
        let (nest, locations) = (&profile.frames[frame], profile.lines.list(list));
        let offset = |level: usize| offset(profile, nest[level], *locations.get(level)?);
        let calls = (1..nest.len()).rev().map(|at| Some((offset(at)?, name(nest[at - 1]))));
        let sum = match calls.collect::<Option<_>>().zip(offset(0)) {
            Some((inlining, line)) => {
                let function = functions.entry(name(nest[nest.len() - 1])).or_default();
                function.bodies.entry(inlining).or_default().counts.entry(line).or_default()
            }
            None => &mut unplaced,
        };
        // A line ran as often as its busiest block, but it has all the samples of its addresses.
        *sum = if invocations.is_some() { count.max(*sum) } else { sum.saturating_add(count) };
    }
    functions.values_mut().for_each(Function::sum_totals);
    if let Some(filter) = &invocations {
        filter.for_each(profile, |row| {
            let function = profile.functions_of(row.stack).next().unwrap_or_default();
            add(&mut functions.entry(name(function)).or_default().entries, row.count);
        });
        for site in filter.arcs(profile) {
            let at = site.line.map(|(file, line)| Location { file, line, column: 0 });
            let Some(line) = at.and_then(|at| offset(profile, site.caller, at)) else { continue };
            let body =
                functions.entry(name(site.caller)).or_default().bodies.entry(vec![]).or_default();
            add(
                body.calls.entry(line).or_default().entry(name(site.callee)).or_default(),
                site.cost.samples,
            );
        }
    }
    if functions.is_empty() {
        return Err(Error::Unavailable("none of the chosen samples has a source line".into()));
    }

    let mut functions = Vec::from_iter(functions);
    functions.sort_by_cached_key(|&(name, ref function)| (Reverse(function.total()), name));
    functions.iter().try_for_each(|(name, function)| function.write(name, out))?;
    Ok(left_out(unplaced, "are left out").into_iter().collect())
}

fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

/// LLVM keeps the low 16 bits.
fn offset(profile: &Profile, function: FunctionId, at: Location) -> Option<u16> {
    relative_line(profile, function, at.known()?).map(|line| line as u16)
}

/// A name that cannot be read as a number, a comment or two words.
fn word(name: &str) -> String {
    let name = name.replace(|c: char| c.is_whitespace() || c.is_control(), "_");
    let is_safe = name.starts_with(|c: char| !c.is_ascii_digit() && !"[#!:".contains(c));
    if is_safe { name } else { format!("_{name}") }
}

impl Function<'_> {
    fn sum_totals(&mut self) {
        let own = |body: &Body<'_>| body.counts.values().copied().fold(0, u64::saturating_add);
        let own: Vec<_> =
            self.bodies.iter().map(|(path, body)| (path.clone(), own(body))).collect();
        for (inlining, count) in own {
            for depth in 0..=inlining.len() {
                add(&mut self.bodies.entry(inlining[..depth].to_vec()).or_default().total, count);
            }
        }
    }

    fn total(&self) -> u64 {
        self.bodies.values().next().map_or(0, |body| body.total)
    }

    fn write(&self, name: &str, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{name}:{}:{}", self.total(), self.entries)?;
        for (inlining, body) in &self.bodies {
            let indent = " ".repeat(inlining.len());
            if let Some((line, name)) = inlining.last() {
                writeln!(out, "{indent}{line}: {name}:{}", body.total)?;
            }
            // A call on a line where no block starts shows that the line ran.
            let most = |calls: &BTreeMap<_, u64>| calls.values().copied().max().unwrap_or(0);
            let called = body.calls.iter().map(|(&line, calls)| (line, most(calls)));
            for (line, count) in BTreeMap::from_iter(called.chain(body.counts.clone())) {
                write!(out, "{indent} {line}: {count}")?;
                for (callee, count) in body.calls.get(&line).into_iter().flatten() {
                    write!(out, " {callee}:{count}")?;
                }
                writeln!(out)?;
            }
        }
        Ok(())
    }
}
