//! The descriptors that OProfile's releases write on each kind of machine.

use super::{Abi, AbiKey};
use crate::ByteOrder;

/// What a C compiler decides about a sample file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Platform {
    /// The byte order.
    pub order: ByteOrder,
    /// The size of `long`, and so of the `time_t` of versions before 0x12.
    pub long_size: u8,
    /// The alignment of a 64-bit field in a structure.
    pub u64_align: u8,
}

/// A generation of the header. Version 0x10 names three of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Revision {
    /// OProfile 0.8, which has no anonymous regions. No file of it has been seen.
    V10Early,
    /// 0.9 to 0.9.2.
    V10,
    /// 0.9.3, which adds two fields for the Cell's SPUs.
    V10Spu,
    /// 0.9.4 to 0.9.7.
    V11,
    /// 0.9.8 and 0.9.9, in which `mtime` always has 64 bits.
    V12,
    /// 1.0.0 and later, without the SPU fields.
    V13,
}

impl Revision {
    /// All of them, newest first.
    pub const ALL: [Self; 6] =
        [Self::V13, Self::V12, Self::V11, Self::V10Spu, Self::V10, Self::V10Early];

    /// The number in the header.
    pub const fn version(self) -> u32 {
        match self {
            Self::V10Early | Self::V10 | Self::V10Spu => 0x10,
            Self::V11 => 0x11,
            Self::V12 => 0x12,
            Self::V13 => 0x13,
        }
    }
}

impl Platform {
    /// x86-64, and every other little-endian 64-bit machine.
    pub const X86_64: Self = Self { order: ByteOrder::Little, long_size: 8, u64_align: 8 };
    /// 32-bit x86.
    pub const I386: Self = Self { order: ByteOrder::Little, long_size: 4, u64_align: 4 };
    /// ARM EABI, and likewise 32-bit RISC-V and little-endian MIPS.
    pub const ARM: Self = Self { order: ByteOrder::Little, long_size: 4, u64_align: 8 };
    /// 32-bit PowerPC, and likewise big-endian MIPS.
    pub const PPC: Self = Self { order: ByteOrder::Big, long_size: 4, u64_align: 8 };
    /// Big-endian 64-bit PowerPC, and likewise s390x.
    pub const PPC64: Self = Self { order: ByteOrder::Big, long_size: 8, u64_align: 8 };
    /// The machine that this code runs on.
    pub const NATIVE: Self = Self {
        order: ByteOrder::NATIVE,
        long_size: size_of::<usize>() as u8,
        u64_align: align_of::<u64>() as u8,
    };

    /// The descriptor of `revision` on this platform.
    pub const fn abi(self, revision: Revision) -> Abi {
        use AbiKey::*;
        use Revision::*;

        let mut header = Struct { len: 0, align: self.u64_align as u16, abi: Abi::EMPTY };
        header.fields(&[Magic, Version, CpuType, CtrEvent, CtrUm, CtrCount, IsKernel], 4);
        header.fields(&[CpuSpeed], 8);
        let (time_key, time_size) = match revision {
            V12 | V13 => (SizeofU64, 8),
            _ => (SizeofTimeT, self.long_size as u16),
        };
        header.fields(&[Mtime], time_size);
        header.fields(&[CgToIsKernel], 4);
        if let V10Spu | V11 | V12 = revision {
            header.place(4);
            header.place(8);
        }
        if let V10Early = revision {
            header.len += 20;
        } else {
            header.fields(&[AnonStart, CgToAnonStart], 8);
        }
        if !matches!(revision, V10Early | V13) {
            header.place(4);
        }

        let mut abi = header.abi;
        let mut rest: &[_] = &[
            (SizeofHeader, header.aligned(8)),
            (time_key, time_size),
            (LittleEndian, matches!(self.order, ByteOrder::Little) as u16),
            (SizeofDouble, 8),
            (SizeofU8, 1),
            (SizeofU32, 4),
            (SizeofInt, 4),
            (SizeofUnsignedInt, 4),
            (SizeofKey, 8),
            (SizeofIndex, 4),
            (SizeofValue, 4),
            (SizeofNodeNr, 4),
            (SizeofDescr, 32),
            (SizeofNode, 16),
            (NodeKey, 0),
            (NodeValue, 8),
            (NodeNext, 12),
            (DescrSize, 0),
            (DescrCurrentSize, 4),
        ];
        while let [(key, value), later @ ..] = rest {
            abi.set(*key, Some(*value));
            rest = later;
        }
        abi
    }
}

/// A C structure that is being laid out.
struct Struct {
    len: u16,
    align: u16,
    abi: Abi,
}

impl Struct {
    const fn aligned(&self, size: u16) -> u16 {
        match if size < self.align { size } else { self.align } {
            0 => self.len,
            unit => self.len.next_multiple_of(unit),
        }
    }

    const fn place(&mut self, size: u16) -> u16 {
        self.len = self.aligned(size) + size;
        self.len - size
    }

    const fn fields(&mut self, mut keys: &[AbiKey], size: u16) {
        while let [key, later @ ..] = keys {
            let offset = self.place(size);
            self.abi.set(*key, Some(offset));
            keys = later;
        }
    }
}
