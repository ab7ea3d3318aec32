//! Byte order as a value, since it comes from the file and not from the host.

/// The order of an integer's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum ByteOrder {
    /// Least significant byte first.
    #[default]
    Little,
    /// Most significant byte first.
    Big,
}

impl ByteOrder {
    /// The order of the machine that this code runs on.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    #[inline(always)]
    pub(crate) fn word(self, bytes: [u8; 8]) -> u64 {
        match self {
            Self::Little => u64::from_le_bytes(bytes),
            Self::Big => u64::from_be_bytes(bytes),
        }
    }

    /// Splits a word that holds two 32-bit fields into the first and the second.
    #[inline(always)]
    pub(crate) fn halves(self, word: u64) -> (u32, u32) {
        let (low, high) = (word as u32, (word >> 32) as u32);
        match self {
            Self::Little => (low, high),
            Self::Big => (high, low),
        }
    }
}
