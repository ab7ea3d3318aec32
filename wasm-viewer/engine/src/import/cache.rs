//! A cache that forgets by collision, so that a lookup reads one slot.

/// Remembers one result for each hash of an owner and an address.
pub(super) struct Cache<T>(Box<[(u64, u32, T)]>);

impl<T: Copy + Default> Cache<T> {
    /// Room for about `wanted` results, but for no more than 2 to the power `most_bits`.
    pub(super) fn new(wanted: u64, most_bits: u32) -> Self {
        let bits = wanted.max(1).ilog2().clamp(8, most_bits);
        Self(vec![(0, u32::MAX, T::default()); 1 << bits].into())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn slot(&self, owner: u32, address: u64) -> usize {
        let hash = (address ^ u64::from(owner) << 24).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> 40) as usize & (self.0.len() - 1)
    }

    /// The slot of a result that it remembers.
    #[inline(always)]
    pub(super) fn find(&self, owner: u32, address: u64) -> Option<usize> {
        let slot = self.slot(owner, address);
        ((self.0[slot].0, self.0[slot].1) == (address, owner)).then_some(slot)
    }

    #[inline(always)]
    pub(super) fn known(&self, owner: u32, address: u64) -> Option<T> {
        self.find(owner, address).map(|slot| self.0[slot].2)
    }

    /// Returns its slot.
    #[inline(always)]
    pub(super) fn insert(&mut self, owner: u32, address: u64, result: T) -> usize {
        let slot = self.slot(owner, address);
        self.0[slot] = (address, owner, result);
        slot
    }

    #[inline(always)]
    pub(super) fn get(&mut self, owner: u32, address: u64, compute: impl FnOnce() -> T) -> T {
        self.get_if(owner, address, |_| true, compute)
    }

    /// Computes the result again unless the one remembered `fits`.
    #[inline(always)]
    pub(super) fn get_if(
        &mut self,
        owner: u32,
        address: u64,
        fits: impl FnOnce(&T) -> bool,
        compute: impl FnOnce() -> T,
    ) -> T {
        self.known(owner, address).filter(fits).unwrap_or_else(|| {
            let result = compute();
            self.insert(owner, address, result);
            result
        })
    }

    /// Brings the slots of `keys` near the CPU. No branch waits for them, so they come together.
    pub(super) fn prefetch(&self, keys: impl Iterator<Item = (u32, u64)>) {
        let slots = keys.map(|(owner, address)| self.0[self.slot(owner, address)].0);
        std::hint::black_box(slots.fold(0, u64::wrapping_add));
    }
}
