//! Finds the last of many sorted addresses that is not above a given one.

/// A binary search of a large program's functions misses the CPU's cache at nearly every step.
/// So the addresses are first cut into equal stretches, each with a few functions.
#[derive(Default)]
pub(crate) struct Starts {
    starts: Vec<u64>,
    /// How many starts lie before each stretch, and then how many there are.
    before: Vec<u32>,
    /// A stretch is 2 to this power long.
    shift: u32,
}

impl Starts {
    pub(crate) fn new(starts: Vec<u64>) -> Self {
        let (Some(&first), Some(&last)) = (starts.first(), starts.last()) else {
            return Self::default();
        };
        let shift = ((last - first) / starts.len() as u64).max(1).ilog2() + 1;
        let mut before = Vec::new();
        for (position, start) in (0..).zip(&starts) {
            before.resize(((start - first) >> shift) as usize + 1, position);
        }
        before.push(starts.len() as u32);
        Self { starts, before, shift }
    }

    pub(super) fn get(&self, position: usize) -> Option<u64> {
        self.starts.get(position).copied()
    }

    /// The position of the last start at or below `address`.
    pub(crate) fn find(&self, address: u64) -> Option<usize> {
        let stretch = address.checked_sub(self.get(0)?)? >> self.shift;
        let stretch = stretch.min(self.before.len() as u64 - 2) as usize;
        let (from, to) = (self.before[stretch] as usize, self.before[stretch + 1] as usize);
        Some(from + self.starts[from..to].partition_point(|&start| start <= address) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::Starts;

    #[test]
    fn it_agrees_with_a_plain_search() {
        for all in [&[][..], &[7], &[3, 4, 4, 9, 60, 61, 200], &[0, u64::MAX]] {
            let starts = Starts::new(all.to_vec());
            for address in (0..300).chain([u64::MAX]) {
                assert_eq!(starts.find(address), all.iter().rposition(|&start| start <= address));
            }
        }
    }
}
