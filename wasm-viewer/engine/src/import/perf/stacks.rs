//! Finds the image and the offset of each address in a call chain.
//!
//! A process has few return addresses, so they go through a cache whose two halves lie apart: the
//! keys here, and the frames with [`naming`](super::naming), which may run on another thread. A
//! stack is passed on as the slots of its addresses.

use profcodec::perf::{Context, CpuMode, Words};

use super::code::Code;
use super::history::{Region, StateId};
use super::stack_copies::CUT_MARK;
use crate::import::cache::Cache;
use crate::symbols::ImageId;

/// The marks of contexts lie above this.
const LAST_ADDRESS: u64 = u64::MAX - 4096;

/// The mappings that a sample's addresses are looked up in.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spaces {
    pub(super) user: StateId,
    pub(super) kernel: StateId,
}

impl Spaces {
    /// Guests and hypervisors have no mappings in the file.
    #[inline]
    fn of(self, mode: CpuMode) -> StateId {
        match mode {
            CpuMode::User => self.user,
            CpuMode::Kernel => self.kernel,
            _ => StateId::default(),
        }
    }
}

/// An offset in an image.
pub(super) type Spot = (ImageId, u64);

/// A caller: the slot of its return address, unless these flags say more.
#[derive(Clone, Copy)]
pub(super) struct Caller(pub(super) u32);

impl Caller {
    /// From now on the slot stands for the next of [`Stacks::new_spots`].
    pub(super) const IS_NEW: u32 = 1 << 31;
    /// The CPU was at the address, and entered the kernel from there.
    pub(super) const IS_EXACT: u32 = 1 << 30;
    /// The number is no slot, but counts callers that lie outside every mapping.
    pub(super) const UNMAPPED: u32 = 1 << 29;
    pub(super) const FLAGS: u32 = Self::IS_NEW | Self::IS_EXACT | Self::UNMAPPED;
}

/// Stacks that have no names yet.
#[derive(Default)]
pub(super) struct Stacks {
    /// The sampled address of each, and where its `callers` end.
    pub(super) leaves: Vec<(Spot, u32)>,
    pub(super) callers: Vec<Caller>,
    /// `None` is the mark of a cut stack.
    pub(super) new_spots: Vec<Option<Spot>>,
    frame_count: usize,
}

impl Stacks {
    /// Whether more would no longer stay in the CPU's cache.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.leaves.len() >= 1024 || self.frame_count >= 1 << 15 || self.new_spots.len() >= 2048
    }

    pub(super) fn clear(&mut self) {
        self.leaves.clear();
        self.callers.clear();
        self.new_spots.clear();
        self.frame_count = 0;
    }
}

/// The last stretch without a mapping that a chain led into. Code without frame pointers gives
/// long chains of data addresses, which would push the real ones out of the cache.
#[derive(Clone, Copy, Default)]
struct Gap {
    state: StateId,
    start: u64,
    len: u64,
}

impl Gap {
    /// The part of `region` around `address` that holds no mark.
    fn around(address: u64, state: StateId, Region { start, end, .. }: Region) -> Self {
        let (start, end) = match address < CUT_MARK {
            true => (start, end.min(CUT_MARK)),
            false => (start.max(CUT_MARK + 1), end.min(LAST_ADDRESS)),
        };
        Self { state, start, len: end.saturating_sub(start) }
    }

    #[inline(always)]
    fn contains(self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len
    }
}

pub(super) struct StackBuilder<'a> {
    pub(super) code: Code<'a>,
    pub(super) unknown: ImageId,
    /// By state and the 64 KiB that an address lies in.
    regions: Cache<Region>,
    /// By state, whether the address is exact, and address.
    slots: Cache<()>,
    gap: Gap,
}

impl<'a> StackBuilder<'a> {
    pub(super) fn new(mut code: Code<'a>, samples: u64) -> Self {
        Self {
            unknown: code.symbolizer.unknown(),
            code,
            regions: Cache::new(samples, 12),
            slots: Cache::new(samples.saturating_mul(8), 15),
            gap: Gap::default(),
        }
    }

    pub(super) fn slot_count(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    fn region(&mut self, state: StateId, address: u64) -> Region {
        let holds = |region: &Region| region.contains(address);
        let find = || self.code.history.region(state, address);
        self.regions.get_if(state.0, address >> 16, holds, find)
    }

    #[inline(always)]
    fn locate(&mut self, state: StateId, address: u64) -> Spot {
        let region = self.region(state, address);
        (region.image.unwrap_or(self.unknown), address.wrapping_add(region.to_offset))
    }

    /// Adds to `stacks` that of a sample taken at `ip` in `mode`, with the words of its call chain.
    /// Returns the cookie of the record that holds its user frames, if they were deferred.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        stacks: &mut Stacks,
        spaces: Spaces,
        mode: CpuMode,
        ip: Option<u64>,
        chain: Words<'_>,
    ) -> Option<u64> {
        stacks.frame_count += chain.len();
        let mut chain = chain.iter();
        let (start, mut state, mut deferred) = (stacks.callers.len(), spaces.of(mode), None);
        let mut leaf = ip.map(|ip| self.locate(state, ip));
        let mut next = chain.next();
        while let Some(word) = next {
            if let Some(context) = Context::of(word) {
                state = spaces.of(mode_of(context));
                if context == Context::USER_DEFERRED {
                    deferred = chain.next();
                }
                next = chain.next();
                continue;
            }
            // Each part of a chain starts where the CPU was. The first part usually repeats `ip`.
            if leaf.is_none() {
                leaf = Some(self.locate(state, word));
            } else if stacks.callers.len() > start || Some(word) != ip {
                self.push_address(stacks, state, word, Caller::IS_EXACT);
            }
            next = self.push_returns(stacks, state, &mut chain);
        }
        stacks.leaves.push((leaf.unwrap_or((self.unknown, 0)), stacks.callers.len() as u32));
        deferred
    }

    /// Adds the return addresses up to the next mark of a context, and returns that.
    #[inline(always)]
    fn push_returns(
        &mut self,
        stacks: &mut Stacks,
        state: StateId,
        chain: &mut impl Iterator<Item = u64>,
    ) -> Option<u64> {
        let mut word = chain.next()?;
        loop {
            let gap = self.gap;
            if gap.contains(word) && gap.state == state {
                let mut count = 1;
                let next = chain.find(|&word| {
                    count += u32::from(gap.contains(word));
                    !gap.contains(word)
                });
                stacks.callers.push(Caller(Caller::UNMAPPED | count));
                word = next?;
            }
            if Context::of(word).is_some() {
                return Some(word);
            }
            self.push_address(stacks, state, word, 0);
            word = chain.next()?;
        }
    }

    #[inline(always)]
    fn push_address(&mut self, stacks: &mut Stacks, state: StateId, address: u64, flags: u32) {
        let owner = 2 * state.0 + u32::from(flags == Caller::IS_EXACT);
        let caller = match self.slots.find(owner, address) {
            Some(slot) => Caller(flags | slot as u32),
            None => self.new_caller(stacks, (state, owner), address, flags),
        };
        stacks.callers.push(caller);
    }

    #[inline(never)]
    fn new_caller(
        &mut self,
        stacks: &mut Stacks,
        (state, owner): (StateId, u32),
        address: u64,
        flags: u32,
    ) -> Caller {
        let (region, is_cut) = (self.region(state, address), address == CUT_MARK);
        if region.image.is_none() && flags == 0 && !is_cut {
            self.gap = Gap::around(address, state, region);
            return Caller(Caller::UNMAPPED | 1);
        }
        stacks.new_spots.push((!is_cut).then(|| self.locate(state, address)));
        Caller(Caller::IS_NEW | flags | self.slots.insert(owner, address, ()) as u32)
    }
}

#[inline]
fn mode_of(context: Context) -> CpuMode {
    match context {
        Context::USER => CpuMode::User,
        Context::KERNEL => CpuMode::Kernel,
        _ => CpuMode::Unknown,
    }
}
