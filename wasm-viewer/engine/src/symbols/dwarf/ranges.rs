//! Values by ranges of addresses that may overlap.

/// Real ranges overlap only where several units describe one function.
const MAX_OVERLAP: usize = 256;

pub(super) struct Ranges<T> {
    /// By start, each with the furthest end so far.
    entries: Vec<(gimli::Range, u64, T)>,
}

/// A linker that drops a function moves its debug information to address 0, where it would cover
/// the real code of firmware.
pub(super) fn is_live(range: gimli::Range) -> bool {
    0 < range.begin && range.begin < range.end
}

impl<T> Ranges<T> {
    pub(super) fn new(mut ranges: Vec<(gimli::Range, T)>) -> Self {
        ranges.retain(|(range, _)| is_live(*range));
        // A search runs backwards, and should meet the first of equals first.
        ranges.reverse();
        ranges.sort_by_key(|(range, _)| range.begin);
        let mut furthest = 0;
        let entries = ranges.into_iter().map(|(range, value)| {
            furthest = range.end.max(furthest);
            (range, furthest, value)
        });
        Self { entries: entries.collect() }
    }

    /// The values whose range holds `address`, the one that starts last first.
    pub(super) fn at(&self, address: u64) -> impl Iterator<Item = &T> {
        let before = self.entries.partition_point(|(range, ..)| range.begin <= address);
        (self.entries[..before].iter().rev().take(MAX_OVERLAP))
            .take_while(move |(_, furthest, _)| address < *furthest)
            .filter_map(move |(range, _, value)| (address < range.end).then_some(value))
    }
}
