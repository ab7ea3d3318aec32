//! The header of a sample file, `struct opd_header`.

use super::Layout;
use crate::{Error, ErrorKind, Result};

pub(super) const MAGIC: &[u8; 4] = b"DAE\n";

/// What a sample file says about its samples. In a file of arcs, the fields that start with
/// `cg_to` are about the callee, and their counterparts about the caller. In a flat file they
/// can hold anything.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Header {
    /// The format's version, 0x10 to 0x13.
    pub version: u32,
    /// The kind of processor. Releases number them differently, but 4 is always the timer.
    pub cpu_type: u32,
    /// The event's number.
    pub ctr_event: u32,
    /// The event's unit mask.
    pub ctr_um: u32,
    /// How many events lie between two samples.
    pub ctr_count: u32,
    /// 1 for kernel code.
    pub is_kernel: u32,
    /// The clock rate. It is meant to be in MHz, but many files have kHz.
    pub cpu_speed: f64,
    /// When the sampled file was last changed, in seconds since 1970; 0 if unknown.
    pub mtime: u64,
    /// 1 if the callee is kernel code.
    pub cg_to_is_kernel: u32,
    /// 1 for code on a Cell SPU.
    pub spu_profile: u32,
    /// Where the SPU's program lies in the sampled file.
    pub embedded_offset: u64,
    /// The address of an anonymous region, from which its keys count.
    pub anon_start: u64,
    /// The same for the callee.
    pub cg_to_anon_start: u64,
    /// A spare word of the versions before 0x13.
    pub reserved: u32,
}

/// Today's version, sampled by a timer.
impl Default for Header {
    fn default() -> Self {
        Self { version: 0x13, cpu_type: 4, ..Self::from_words([0; 14]) }
    }
}

macro_rules! words {
    ($($field:ident,)*) => {
        impl Header {
            /// The fields after the magic, in wire order.
            pub(super) const NAMES: [&str; 14] = [$(stringify!($field),)*];

            fn from_words([$($field,)*]: [u64; 14]) -> Self {
                Self { $($field: Word::from_word($field),)* }
            }

            pub(super) fn words(&self) -> [u64; 14] {
                [$(self.$field.word(),)*]
            }
        }
    };
}

words! {
    version, cpu_type, ctr_event, ctr_um, ctr_count, is_kernel, cpu_speed, mtime,
    cg_to_is_kernel, spu_profile, embedded_offset, anon_start, cg_to_anon_start, reserved,
}

impl Header {
    /// Whether `bytes` start like a sample file.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC) && bytes.get(5..7).is_none_or(|middle| middle == [0, 0])
    }

    pub(super) fn parse(bytes: &[u8], layout: &Layout) -> Self {
        Self::from_words(layout.header.map(|slot| slot.get(bytes, 0, layout.order)))
    }

    /// Refuses a value that the layout has no room for, so that none is lost.
    pub(super) fn emit(&self, bytes: &mut [u8], layout: &Layout) -> Result<()> {
        for ((name, slot), word) in Self::NAMES.into_iter().zip(layout.header).zip(self.words()) {
            if word > slot.max() {
                return Err(Error::new(ErrorKind::NoRoom, slot.offset.into(), name, word));
            }
            slot.set(bytes, 0, layout.order, word);
        }
        if let Some(magic) = bytes.get_mut(layout.magic.range(0)).and_then(<[u8]>::first_chunk_mut)
        {
            *magic = *MAGIC;
        }
        Ok(())
    }

    /// Layouts of one length differ in where the flags lie. Read by the wrong one, a flag lands
    /// in half of a time or an address, or a time lands in a flag.
    pub(super) fn is_plausible(&self) -> bool {
        let holds_flag = |word| word == 1 || word == 1 << 32;
        self.is_kernel <= 1
            && self.cg_to_is_kernel <= 1
            && self.spu_profile <= 1
            && self.mtime <= u32::MAX.into()
            && (self.mtime != 1 || self.version >= 0x12)
            && !holds_flag(self.anon_start)
    }
}

trait Word {
    fn from_word(word: u64) -> Self;
    fn word(self) -> u64;
}

impl Word for u32 {
    fn from_word(word: u64) -> Self {
        word as Self
    }

    fn word(self) -> u64 {
        self.into()
    }
}

impl Word for u64 {
    fn from_word(word: u64) -> Self {
        word
    }

    fn word(self) -> u64 {
        self
    }
}

impl Word for f64 {
    fn from_word(word: u64) -> Self {
        Self::from_bits(word)
    }

    fn word(self) -> u64 {
        self.to_bits()
    }
}
