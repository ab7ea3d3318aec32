//! What was mapped where in one process, at every moment of its life.
//!
//! Mappings are only ever appended, so the state at a moment is a *version*: how many of them had
//! been made. In a version, an address belongs to the last of those that covers it.
//!
//! ```text
//! version 1   [------- a -------]
//! version 2   [- a -][- b -][ a ]      b hides the middle of a, but version 1 still sees it
//! ```
//!
//! To find that mapping in logarithmic time, each is filed under the few nodes of a segment tree
//! that tile its range. The nodes above an address then hold every mapping that covers it.
//! Mappings made after a search get a new tree, which takes in those of the last trees unless
//! they are over twice its size. So trees stay few, and each mapping is filed only a few times.

use std::cell::RefCell;
use std::ops::Range;

use crate::symbols::ImageId;

#[derive(Clone, Debug)]
pub(super) struct Mapping {
    pub(super) addresses: Range<u64>,
    /// The offset in the image of the first address.
    pub(super) offset: u64,
    /// `None` unmaps.
    pub(super) image: Option<ImageId>,
}

#[derive(Default)]
pub(super) struct AddressSpace {
    mappings: Vec<Mapping>,
    /// Oldest first. They are built when searched: most processes are never sampled.
    trees: RefCell<Vec<Tree>>,
}

struct Tree {
    /// The positions of its mappings.
    covers: Range<u32>,
    /// Every start and end, sorted. Leaf `i` is the range from `bounds[i]` to the next.
    bounds: Vec<u64>,
    /// Node 1 is the root, and the leaves start at `bounds.len()`. Each lists mappings in rising order.
    nodes: Vec<Vec<u32>>,
    /// The last mapping of each node and those above it. Most searches end here.
    lasts: Vec<Option<u32>>,
}

impl AddressSpace {
    pub(super) fn push(&mut self, mapping: Mapping) {
        self.mappings.push(mapping);
    }

    pub(super) fn latest_version(&self) -> u32 {
        self.mappings.len() as u32
    }

    /// Narrows `alike` to addresses around `address` that have the same answer.
    pub(super) fn find(
        &self,
        address: u64,
        version: u32,
        alike: &mut Range<u64>,
    ) -> Option<&Mapping> {
        let mut trees = self.trees.borrow_mut();
        let mut new = trees.last().map_or(0, |tree| tree.covers.end)..self.latest_version();
        if new.start < version {
            while let Some(old) = trees.pop_if(|tree| tree.covers.len() <= 2 * new.len()) {
                new.start = old.covers.start;
            }
            trees.push(Tree::new(&self.mappings, new));
        }
        let mut made = trees.iter().rev().filter(|tree| tree.covers.start < version);
        let found = made.find_map(|tree| tree.find(address, version, alike));
        found.map(|index| &self.mappings[index as usize])
    }
}

impl Tree {
    fn find(&self, address: u64, version: u32, alike: &mut Range<u64>) -> Option<u32> {
        let Self { bounds, nodes, lasts, .. } = self;
        let next = bounds.partition_point(|&bound| bound <= address);
        alike.end = bounds.get(next).map_or(alike.end, |&bound| bound.min(alike.end));
        let leaf = next.checked_sub(1)?;
        alike.start = alike.start.max(bounds[leaf]);
        let mut node = bounds.len() + leaf;
        if lasts[node].is_none_or(|last| last < version) {
            return lasts[node];
        }
        let mut latest = None;
        while node > 0 {
            let covering = &nodes[node];
            latest =
                latest.max(covering[..covering.partition_point(|&index| index < version)].last());
            node /= 2;
        }
        latest.copied()
    }

    fn new(all: &[Mapping], covers: Range<u32>) -> Self {
        let mappings = &all[covers.start as usize..covers.end as usize];
        let mut bounds: Vec<u64> = mappings
            .iter()
            .flat_map(|mapping| [mapping.addresses.start, mapping.addresses.end])
            .collect();
        bounds.sort_unstable();
        bounds.dedup();
        let mut nodes = vec![Vec::new(); 2 * bounds.len()];
        let leaf = |address| bounds.len() + bounds.partition_point(|&bound| bound < address);
        for (index, mapping) in covers.clone().zip(mappings) {
            let (mut left, mut right) =
                (leaf(mapping.addresses.start), leaf(mapping.addresses.end));
            while left < right {
                if left % 2 == 1 {
                    nodes[left].push(index);
                }
                if right % 2 == 1 {
                    nodes[right - 1].push(index);
                }
                (left, right) = (left.div_ceil(2), right / 2);
            }
        }
        let mut lasts = vec![None; nodes.len()];
        for node in 1..nodes.len() {
            lasts[node] = nodes[node].last().copied().max(lasts[node / 2]);
        }
        Self { covers, bounds, nodes, lasts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_version_agrees_with_a_plain_search() {
        let mut space = AddressSpace::default();
        for index in 0..40 {
            let start = index * 37 % 61;
            space.push(Mapping {
                addresses: start..start + index * 11 % 23,
                offset: index,
                image: None,
            });
            if index % 7 != 3 {
                (0..=space.latest_version()).for_each(|version| check(&space, version));
            }
        }
    }

    fn check(space: &AddressSpace, version: u32) {
        let made = &space.mappings[..version as usize];
        let expected = |at| made.iter().rfind(|m| m.addresses.contains(&at)).map(|m| m.offset);
        for address in 0..90 {
            let mut alike = 0..90;
            let found = space.find(address, version, &mut alike).map(|m| m.offset);
            assert!(alike.contains(&address) && alike.all(|at| expected(at) == found));
        }
    }
}
