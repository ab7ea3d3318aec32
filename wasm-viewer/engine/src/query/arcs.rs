//! Every call of a profile, by caller, callee and call site.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Cost, Filter};
use crate::Profile;
use crate::profile::{CallArc, FileId, FunctionId, LinesId, Location, StackId};

/// The calls from one line of a function to another function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    /// The function that calls.
    pub caller: FunctionId,
    /// The file and line of the call, if they are known.
    pub line: Option<(FileId, u32)>,
    /// The function that is called.
    pub callee: FunctionId,
    /// The [`CallArc::count`] and weight, or from stacks the samples that hold the call.
    pub cost: Cost,
}

impl CallSite {
    /// Its place, such as `main.c:24`.
    pub fn place(&self, profile: &Profile) -> Option<String> {
        self.line.map(|(file, line)| format!("{}:{line}", profile.lines.paths()[file]))
    }
}

/// The call sites in the arcs and the stacks that pass `filter`, the most frequent first.
pub fn call_sites(profile: &Profile, filter: &Filter) -> Vec<CallSite> {
    let mut paths: HashMap<(StackId, LinesId), Cost> = HashMap::default();
    filter.for_each(profile, |sample| {
        if profile.functions_of(sample.stack).nth(1).is_some() {
            *paths.entry((sample.stack, sample.lines)).or_default() += sample.into();
        }
    });
    let mut sites = HashMap::default();
    for (path, ((stack, lines), cost)) in paths.into_iter().enumerate() {
        let levels = || profile.locations_of(stack, lines);
        for ((callee, _), (caller, at)) in levels().zip(levels().skip(1)) {
            let (sum, last_path): &mut (Cost, _) =
                sites.entry((caller, line_of(at), callee)).or_default();
            // Recursion counts once.
            if Option::replace(last_path, path) != Some(path) {
                *sum += cost;
            }
        }
    }
    for site in filter.arcs(profile) {
        sites.entry((site.caller, site.line, site.callee)).or_default().0 += site.cost;
    }
    let site = |((caller, line, callee), (cost, _))| CallSite { caller, line, callee, cost };
    let mut sites: Vec<_> = sites.into_iter().map(site).collect();
    sites.sort_unstable_by_key(|site| {
        (Reverse(site.cost.samples), site.caller, site.line, site.callee)
    });
    sites
}

fn line_of(location: Option<Location>) -> Option<(FileId, u32)> {
    location.and_then(Location::known).map(|at| (at.file, at.line))
}

impl Filter {
    /// The arcs of the chosen threads and CPUs, one by one. Searches and transforms are about
    /// stacks, and leave them alone.
    pub(crate) fn arcs(&self, profile: &Profile) -> impl Iterator<Item = CallSite> {
        let arcs = profile.events.get(self.event).into_iter().flat_map(|event| &event.arcs);
        let passes = self.picks_place(profile);
        arcs.filter(move |arc| passes(arc.thread, arc.cpu)).filter_map(|arc: &CallArc| {
            Some(CallSite {
                caller: *profile.frames[arc.caller].first()?,
                line: line_of(profile.lines.list(arc.lines).first().copied()),
                callee: *profile.frames[arc.callee].last()?,
                cost: Cost { samples: arc.count, weight: arc.weight },
            })
        })
    }
}
