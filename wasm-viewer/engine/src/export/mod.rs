//! Writes a profile in other tools' formats.

mod csv;
mod feedback;
mod folded;
mod llvm_sample;
mod pprof;
mod speedscope;
mod svg;

use foldhash::HashMap;

pub use self::csv::{diff_csv, report_csv};
pub use feedback::fb;
pub use folded::folded;
pub use llvm_sample::llvm_sample;
pub use pprof::pprof;
pub use speedscope::speedscope;
pub use svg::svg;

use crate::Profile;
use crate::display::printable;
use crate::profile::{Detail, FunctionId, Id, StackId, ThreadId};
use crate::query::transform::Shaper;
use crate::query::{Cost, Filter};

/// Visits each stack of each group of threads once, reshaped by `filter`, group after group.
fn for_each_path(
    profile: &Profile,
    filter: &Filter,
    group_of: impl Fn(ThreadId) -> u32,
    mut visit: impl FnMut(u32, &[FunctionId], Cost),
) {
    let mut costs: HashMap<(u32, StackId), Cost> = HashMap::default();
    // A stack mostly recurs in the group that it was last seen in, which needs no hashing.
    let mut latest = vec![None; profile.stacks.count()];
    let mut settle = |stack, latest: Option<(u32, Cost)>| {
        if let Some((group, cost)) = latest {
            *costs.entry((group, stack)).or_default() += cost;
        }
    };
    let groups: Vec<_> = profile.threads.iter().map(|(thread, _)| group_of(thread)).collect();
    filter.for_each_of_any_stack(profile, Detail::NONE, |sample| {
        let (group, latest) = (groups[sample.thread.index()], &mut latest[sample.stack.index()]);
        settle(sample.stack, latest.take_if(|(seen_in, _)| *seen_in != group));
        latest.get_or_insert((group, Cost::default())).1 += sample.into();
    });
    (0..).map(StackId).zip(latest).for_each(|(stack, latest)| settle(stack, latest));
    let mut costs: Vec<_> = costs.into_iter().collect();
    costs.sort_unstable_by_key(|&(key, _)| key);
    let mut shaper = Shaper::new(profile, filter);
    for ((group, stack), cost) in costs {
        if let Some(path) = shaper.path(stack) {
            visit(group, path, cost);
        }
    }
}
