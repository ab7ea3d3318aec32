//! The boxes of a flame graph. Only those wide enough to see are worked out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::tree::Walk;
use super::{Cost, Direction, Node, Selection};
use crate::profile::FunctionId;

/// The part of a flame graph below one call path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flame {
    /// The cost of the path that the graph is zoomed to, which is its full width.
    pub total: Cost,
    /// The boxes, each before its children. Siblings run from heaviest to lightest.
    pub boxes: Vec<Node>,
    /// The stretches that are filled by boxes too narrow to list, as a depth and a range of weight.
    pub crowds: Vec<(u32, Range<u64>)>,
}

impl Selection {
    /// The graph zoomed to the path `zoom` (from the root; empty for the whole graph), without
    /// boxes narrower than one part in `resolution` of its width.
    pub fn flame(&self, direction: Direction, zoom: &[FunctionId], resolution: u32) -> Flame {
        let mut boxes = Vec::new();
        let total = self.walk(&Walk::flame(direction, zoom, resolution), &mut |node, _| {
            boxes.push(node);
            true
        });
        self.with_crowds(direction, zoom, total, boxes)
    }

    /// Without its crowds, a graph would show a caller's narrow callees as its own cost.
    pub(super) fn with_crowds(
        &self,
        direction: Direction,
        zoom: &[FunctionId],
        total: Cost,
        boxes: Vec<Node>,
    ) -> Flame {
        let goes_on = |path: &[_]| path.len() > zoom.len() && direction.starts_with(path, zoom);
        let below_root: Cost =
            self.paths().filter(|(path, _)| goes_on(path)).map(|(_, cost)| cost).sum();
        // For each depth, what is left of the stretch below the last box above it.
        let mut open = vec![(0, 0..below_root.weight)];
        let mut crowds = Vec::new();
        for node in &boxes {
            let depth = node.depth as usize;
            crowds.extend(open.drain(depth + 1..));
            open[depth].1.start = node.start.saturating_add(node.total.weight);
            open.push((node.depth + 1, node.start..node.start.saturating_add(node.below)));
        }
        crowds.append(&mut open);
        crowds.retain(|(_, stretch)| !stretch.is_empty());
        Flame { total, boxes, crowds }
    }
}

impl<'a> Walk<'a> {
    pub(super) fn flame(direction: Direction, root: &'a [FunctionId], resolution: u32) -> Self {
        let order = &|a: &Node, b: &Node| {
            b.total.weight.cmp(&a.total.weight).then(a.function.cmp(&b.function))
        };
        Self { direction, root, resolution: Some(resolution), order }
    }
}

#[cfg(test)]
mod tests {
    use crate::query::testing::{function, profile};
    use crate::query::{Direction, Filter, Selection};

    fn draw(zoom: &[&str], resolution: u32) -> Vec<String> {
        let profile = profile(&[
            ("main parse", 20),
            ("main run step", 60),
            ("main run", 10),
            ("main tiny", 1),
            ("idle", 9),
        ]);
        let zoom: Vec<_> = zoom.iter().map(|name| function(&profile, name)).collect();
        let flame = Selection::new(&profile, &Filter::default()).flame(
            Direction::TopDown,
            &zoom,
            resolution,
        );
        let describe = |b: &super::Node| {
            format!(
                "{} {} at {}: {}/{}",
                b.depth, profile.functions[b.function].name, b.start, b.self_weight, b.total.weight
            )
        };
        flame.boxes.iter().map(describe).collect()
    }

    #[test]
    fn callees_follow_their_caller_heaviest_first_and_narrow_ones_are_left_out() {
        let expected = [
            "0 main at 0: 0/91",
            "1 run at 0: 10/70",
            "2 step at 0: 60/60",
            "1 parse at 70: 20/20",
            "0 idle at 91: 9/9",
        ];
        assert_eq!(draw(&[], 50), expected);
    }

    #[test]
    fn narrow_callees_are_told_from_own_cost() {
        let profile =
            profile(&[("main", 30), ("main run", 67), ("main a", 1), ("main b", 1), ("c", 1)]);
        let flame = Selection::new(&profile, &Filter::default()).flame(Direction::TopDown, &[], 10);
        assert_eq!(flame.crowds, [(0, 99..100), (1, 67..69)]);
    }

    #[test]
    fn zooming_shows_what_lies_below_a_path() {
        assert_eq!(draw(&["main", "run"], 50), ["0 step at 0: 60/60"]);
    }
}
