//! Who calls a function, and whom it calls.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Cost, Selection};
use crate::profile::FunctionId;

/// A function's place in the call graph.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    /// The cost of the samples taken in the function.
    pub own: Cost,
    /// The cost of the samples that have it anywhere on their stack.
    pub total: Cost,
    /// Its callers, heaviest first.
    pub callers: Vec<Call>,
    /// Its callees, heaviest first.
    pub callees: Vec<Call>,
}

/// One caller or callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The function at the other end.
    pub function: FunctionId,
    /// The cost of the samples that hold this call, each counted once. From arcs, their count.
    pub cost: Cost,
}

/// The cost of each neighbour, with the last path that was charged to it.
#[derive(Default)]
struct Neighbours(HashMap<FunctionId, (Cost, Option<usize>)>);

impl Neighbours {
    fn charge(&mut self, function: FunctionId, path: usize, cost: Cost) {
        let (sum, last_path) = self.0.entry(function).or_default();
        if last_path.replace(path) != Some(path) {
            *sum += cost;
        }
    }

    fn heaviest_first(self) -> Vec<Call> {
        let mut calls: Vec<_> =
            self.0.into_iter().map(|(function, (cost, _))| Call { function, cost }).collect();
        calls.sort_unstable_by_key(|call| {
            (Reverse((call.cost.weight, call.cost.samples)), call.function)
        });
        calls
    }
}

impl Selection {
    /// The callers and callees of `function`.
    pub fn calls(&self, function: FunctionId) -> Calls {
        let (mut callers, mut callees) = <(Neighbours, Neighbours)>::default();
        let (mut own, mut total) = <(Cost, Cost)>::default();
        for (index, (path, cost)) in self.paths().enumerate() {
            if !path.iter().fold(false, |found, &other| found | (other == function)) {
                continue;
            }
            total += cost;
            if path.last() == Some(&function) {
                own += cost;
            }
            for &[caller, callee] in path.array_windows() {
                if callee == function {
                    callers.charge(caller, index, cost);
                }
                if caller == function {
                    callees.charge(callee, index, cost);
                }
            }
        }
        for arc in &self.arcs {
            if arc.callee == function {
                callers.0.entry(arc.caller).or_default().0 += arc.cost;
            }
            if arc.caller == function {
                callees.0.entry(arc.callee).or_default().0 += arc.cost;
            }
        }
        Calls { own, total, callers: callers.heaviest_first(), callees: callees.heaviest_first() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Filter;
    use crate::query::testing::{function, profile};

    #[test]
    fn a_call_that_repeats_in_a_stack_counts_once() {
        let profile = profile(&[("main fib fib fib", 5), ("main fib add", 3), ("main", 1)]);
        let calls = Selection::new(&profile, &Filter::default()).calls(function(&profile, "fib"));
        let named = |calls: &[Call]| -> Vec<_> {
            calls.iter().map(|c| (&*profile.functions[c.function].name, c.cost.weight)).collect()
        };
        assert_eq!((calls.own.weight, calls.total.weight), (5, 8));
        assert_eq!(named(&calls.callers), [("main", 8), ("fib", 5)]);
        assert_eq!(named(&calls.callees), [("fib", 5), ("add", 3)]);
    }
}
