//! The call tree. It is never built whole: a walk groups paths only where it is told to descend.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::{Cost, Selection};
use crate::Profile;
use crate::profile::{FunctionId, Id};

/// Which end of the stacks is the tree's root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    /// Outermost functions first, each followed by its callees.
    #[default]
    TopDown,
    /// Sampled functions first, each followed by its callers.
    Inverted,
}

/// The column that rows are sorted by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SortBy {
    /// Self weight, heaviest first.
    #[default]
    SelfWeight,
    /// Total weight, heaviest first.
    TotalWeight,
    /// The function's name.
    Name,
    /// The module's name.
    Module,
}

/// The order of a table's rows, or of siblings in a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// The column.
    pub by: SortBy,
    /// Whether to turn the column's order around.
    pub reversed: bool,
}

impl Order {
    /// Compares two functions, each given with its self and total weight.
    fn compare(
        self,
        profile: &Profile,
        (a, a_self, a_total): (FunctionId, u64, u64),
        (b, b_self, b_total): (FunctionId, u64, u64),
    ) -> Ordering {
        let (a, b) = (&profile.functions[a], &profile.functions[b]);
        let order = match self.by {
            SortBy::SelfWeight => b_self.cmp(&a_self),
            SortBy::TotalWeight => b_total.cmp(&a_total),
            SortBy::Name => a.name.cmp(&b.name),
            SortBy::Module => profile.modules[a.module].name.cmp(&profile.modules[b.module].name),
        };
        let order = order.then(b_total.cmp(&a_total)).then_with(|| a.name.cmp(&b.name));
        if self.reversed { order.reverse() } else { order }
    }
}

/// A function, the cost of the samples taken in it, and its total weight.
pub type FunctionCost = (FunctionId, Cost, u64);

/// One call path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// A hash of the path, which names it under any filter and order.
    pub path_id: u64,
    /// The path's last function.
    pub function: FunctionId,
    /// Its level: 0 for the first that the walk reaches.
    pub depth: u32,
    /// The weight to its left in a flame graph.
    pub start: u64,
    /// The cost of the path and all below it.
    pub total: Cost,
    /// The weight of the samples that were taken in this function, on this path.
    pub self_weight: u64,
    /// The weight of the paths that go on from here.
    pub below: u64,
    /// Whether any path goes on from here.
    pub has_children: bool,
}

/// Stands for the next function of a path that has none.
const ENDED: FunctionId = FunctionId(u32::MAX);

/// A path on its way through a walk.
pub(super) struct Tail<'a> {
    /// Its function at the depth being grouped, copied here so that sorting stays in the cache.
    next: FunctionId,
    path: &'a [FunctionId],
    /// Its place in [`Selection::paths`].
    pub(super) index: u32,
    pub(super) cost: Cost,
}

/// What a walk should look at.
pub(super) struct Walk<'a> {
    pub(super) direction: Direction,
    /// The path to start below.
    pub(super) root: &'a [FunctionId],
    /// Leaves out what is narrower than one part in this many of the root.
    pub(super) resolution: Option<u32>,
    pub(super) order: &'a dyn Fn(&Node, &Node) -> Ordering,
}

impl Direction {
    #[inline]
    fn function_at(self, path: &[FunctionId], depth: usize) -> Option<FunctionId> {
        match self {
            Self::TopDown => path.get(depth).copied(),
            Self::Inverted => path.iter().nth_back(depth).copied(),
        }
    }

    pub(super) fn starts_with(self, path: &[FunctionId], root: &[FunctionId]) -> bool {
        root.iter().enumerate().all(|(depth, &id)| self.function_at(path, depth) == Some(id))
    }
}

impl Selection {
    /// Each function that occurs. Unlike
    /// [`Self::functions`] it copies no names, for callers that show a few rows of many.
    pub fn sorted_functions(&self, profile: &Profile, order: Order) -> Vec<FunctionCost> {
        let mut rows: Vec<_> = (self.tally(profile.functions.rows().len(), FunctionId::index))
            .map(|(index, own, total)| (FunctionId::from_index(index), own, total.weight))
            .collect();
        let key = |&(function, own, total): &(_, Cost, _)| (function, own.weight, total);
        rows.sort_unstable_by(|a, b| order.compare(profile, key(a), key(b)));
        rows
    }

    /// The rows of the call tree, with the children of each node that `is_open`.
    pub fn tree(
        &self,
        profile: &Profile,
        direction: Direction,
        order: Order,
        is_open: impl Fn(&Node) -> bool,
    ) -> Vec<Node> {
        let key = |node: &Node| (node.function, node.self_weight, node.total.weight);
        let order = &|a: &Node, b: &Node| order.compare(profile, key(a), key(b));
        let mut rows = Vec::new();
        self.walk(&Walk { direction, root: &[], resolution: None, order }, &mut |node, _| {
            rows.push(node);
            is_open(&node)
        });
        rows
    }

    /// Visits nodes, each before its children and with the paths through it, and descends where
    /// `visit` says so. Returns the cost of the root.
    pub(super) fn walk(&self, walk: &Walk, visit: &mut dyn FnMut(Node, &[Tail]) -> bool) -> Cost {
        let below = (self.paths().zip(0..))
            .filter(|((path, _), _)| walk.direction.starts_with(path, walk.root));
        let mut tails = Vec::with_capacity(self.paths().size_hint().0);
        tails.extend(below.map(|((path, cost), index)| Tail { next: ENDED, path, index, cost }));
        let total: Cost = tails.iter().map(|tail| tail.cost).sum();
        let least_weight =
            walk.resolution.map_or(0, |parts| total.weight / u64::from(parts.max(1)));

        let mut pending = Vec::new();
        walk.push_children(&mut pending, &mut tails, None, least_weight);
        while let Some((node, tails)) = pending.pop() {
            if visit(node, tails) && node.has_children {
                walk.push_children(&mut pending, tails, Some(node), least_weight);
            }
        }
        total
    }
}

impl Walk<'_> {
    /// Groups `tails` by their function below `parent`, and pushes the groups with the first last.
    fn push_children<'t, 'a>(
        &self,
        pending: &mut Vec<(Node, &'t mut [Tail<'a>])>,
        tails: &'t mut [Tail<'a>],
        parent: Option<Node>,
        least_weight: u64,
    ) {
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        let level = self.root.len() + depth as usize;
        let Node { path_id, mut start, .. } = parent.unwrap_or_default();
        for tail in &mut *tails {
            tail.next = self.direction.function_at(tail.path, level).unwrap_or(ENDED);
        }
        tails.sort_unstable_by_key(|tail| tail.next);

        let first = pending.len();
        for group in tails.chunk_by_mut(|a, b| a.next == b.next) {
            let (function, mut total, mut ending) =
                (group[0].next, Cost::default(), Cost::default());
            let mut has_children = false;
            for tail in &*group {
                let ends_here = tail.path.len() == level + 1;
                total += tail.cost;
                ending += if ends_here { tail.cost } else { Cost::default() };
                has_children |= !ends_here;
            }
            if function == ENDED || total.weight < least_weight {
                continue;
            }
            let own = match self.direction {
                Direction::TopDown => ending,
                Direction::Inverted if level == 0 => total,
                Direction::Inverted => Cost::default(),
            };
            let node = Node {
                path_id: FixedState::default().hash_one((path_id, function)),
                function,
                depth,
                start,
                total,
                self_weight: own.weight,
                below: total.weight - ending.weight,
                has_children,
            };
            pending.push((node, group));
        }
        pending[first..].sort_unstable_by(|(a, _), (b, _)| (self.order)(b, a));
        for (node, _) in pending[first..].iter_mut().rev() {
            node.start = start;
            start = start.saturating_add(node.total.weight);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Filter;
    use crate::query::testing::profile;

    fn rows(direction: Direction, by: SortBy, open_levels: u32) -> Vec<String> {
        let profile = profile(&[("main run add", 6), ("main parse add", 2), ("main parse", 1)]);
        let order = Order { by, reversed: false };
        let rows =
            Selection::new(&profile, &Filter::default())
                .tree(&profile, direction, order, |node| node.depth < open_levels);
        let describe = |node: &Node| {
            let (indent, name) = (node.depth as usize, &profile.functions[node.function].name);
            format!("{:indent$}{name} {}/{}", "", node.self_weight, node.total.weight)
        };
        rows.iter().map(describe).collect()
    }

    #[test]
    fn only_open_nodes_show_their_children_in_the_order_asked_for() {
        let by_total = ["main 0/9", " run 0/6", " parse 1/3"];
        assert_eq!(rows(Direction::TopDown, SortBy::TotalWeight, 1), by_total);
        let by_name = ["main 0/9", " parse 1/3", "  add 2/2", " run 0/6", "  add 6/6"];
        assert_eq!(rows(Direction::TopDown, SortBy::Name, 2), by_name);
    }

    #[test]
    fn an_inverted_tree_leads_from_sampled_functions_to_their_callers() {
        let expected = ["add 8/8", " run 0/6", " parse 0/2", "parse 1/1", " main 0/1"];
        assert_eq!(rows(Direction::Inverted, SortBy::TotalWeight, 1), expected);
    }
}
