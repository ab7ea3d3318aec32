//! Words of a sample that pack several fields.

use crate::field::{constants, packed};

constants! {
    /// A mark in a call chain, which says whose addresses follow it.
    pub struct Context(i64) {
        /// The hypervisor's.
        HV = -32,
        /// The kernel's.
        KERNEL = -128,
        /// The process's.
        USER = -512,
        /// None: the next word is the cookie of a later [`CallchainDeferred`](crate::perf::CallchainDeferred).
        USER_DEFERRED = -640,
        /// A guest's.
        GUEST = -2048,
        /// A guest kernel's.
        GUEST_KERNEL = -2176,
        /// A guest process's.
        GUEST_USER = -2560,
    }
}

impl Context {
    /// The mark that a call chain's `word` is, or `None` if it is an address.
    #[inline(always)]
    pub const fn of(word: u64) -> Option<Self> {
        if word >= -4095_i64 as u64 { Some(Self(word as i64)) } else { None }
    }

    /// The word that stands for this mark.
    pub const fn word(self) -> u64 {
        self.0 as u64
    }
}

packed! {
    /// The costs of a sampled instruction. Their meaning depends on the CPU.
    pub struct Weight(c_bitfield = false) {
        /// Usually the latency of the memory access.
        pub var1_dw: u32 = 0..32,
        /// Usually the latency of the instruction.
        pub var2_w: u16 = 32..48,
        /// A third cost, such as the latency of retirement.
        pub var3_w: u16 = 48..64,
    }

    /// Where a sampled memory access found its data. The values are the kernel's `PERF_MEM_*`.
    pub struct DataSrc(c_bitfield = false) {
        /// A bit each for: unknown, load, store, prefetch, execute.
        pub op: u8 = 0..5,
        /// A bit each for: unknown, hit, miss, L1, fill buffer, L2, L3, then RAM, remote and I/O levels.
        pub level: u16 = 5..19,
        /// A bit each for: unknown, none, hit, miss, hit modified.
        pub snoop: u8 = 19..24,
        /// A bit each for: unknown, locked.
        pub lock: u8 = 24..26,
        /// A bit each for: unknown, hit, miss, L1, L2, hardware walker, fault handler.
        pub dtlb: u8 = 26..33,
        /// The level as a number, which newer kernels prefer to `level`.
        pub level_number: u8 = 33..37,
        /// 1 if the data was remote.
        pub remote: u8 = 37..38,
        /// A bit each for: forwarded, from a peer.
        pub snoopx: u8 = 38..40,
        /// A bit each for: unknown, blocked by data, blocked by address.
        pub blocked: u8 = 40..43,
        /// How far away the data was.
        pub hops: u8 = 43..46,
        /// The memory region.
        pub region: u8 = 46..51,
        /// Unassigned bits.
        pub reserved: u16 = 51..64,
    }

    /// Why a hardware transaction aborted. Each flag is 0 or 1.
    pub struct Transaction(c_bitfield = false) {
        /// It was an elided lock.
        pub elision: u8 = 0..1,
        /// It was an explicit transaction.
        pub transaction: u8 = 1..2,
        /// The sampled instruction caused the abort.
        pub synchronous: u8 = 2..3,
        /// Something else caused it.
        pub asynchronous: u8 = 3..4,
        /// A retry may succeed.
        pub retry: u8 = 4..5,
        /// It conflicted with another thread.
        pub conflict: u8 = 5..6,
        /// It wrote too much.
        pub capacity_write: u8 = 6..7,
        /// It read too much.
        pub capacity_read: u8 = 7..8,
        /// Unassigned bits.
        pub reserved: u32 = 8..32,
        /// The code that the program aborted with.
        pub abort_code: u32 = 32..64,
    }
}
