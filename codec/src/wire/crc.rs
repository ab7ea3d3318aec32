//! The checksum of packets and of firmware images.

#![expect(clippy::indexing_slicing, reason = "a step has just enough bits to index the table")]

const POLYNOMIAL: u32 = 0xedb8_8320;

/// On bare metal the usual table of 256 entries would be half of the sampler's flash, and no table
/// would take five times as long.
const STEP_BITS: u32 = if cfg!(target_os = "none") { 4 } else { 8 };

static TABLE: [u32; 1 << STEP_BITS] = {
    let mut table = [0; 1 << STEP_BITS];
    let mut index = 0;
    while index < table.len() {
        let mut remainder = index as u32;
        let mut bit = 0;
        while bit < STEP_BITS {
            remainder = (remainder >> 1) ^ ((remainder & 1) * POLYNOMIAL);
            bit += 1;
        }
        table[index] = remainder;
        index += 1;
    }
    table
};

/// A running CRC-32, as in zlib and Ethernet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Crc32(u32);

impl Crc32 {
    /// The checksum before any byte.
    pub const EMPTY: Self = Self(!0);

    /// The checksum of `bytes`.
    pub fn of(bytes: &[u8]) -> u32 {
        bytes.iter().copied().fold(Self::EMPTY, Self::push).value()
    }

    /// Adds a byte.
    #[inline(always)]
    #[must_use]
    pub fn push(self, byte: u8) -> Self {
        let step = |crc: u32| (crc >> STEP_BITS) ^ TABLE[crc as usize % TABLE.len()];
        let crc = step(self.0 ^ u32::from(byte));
        Self(if STEP_BITS == 4 { step(crc) } else { crc })
    }

    /// The checksum of the bytes so far.
    #[inline]
    pub const fn value(self) -> u32 {
        !self.0
    }
}
