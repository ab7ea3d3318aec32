//! A descriptor that has been checked, as the place of each field.

use core::ops::Range;

use super::{Abi, AbiKey, Revision};
use crate::{ByteOrder, Error, ErrorKind, Result};

/// An unsigned field of a structure. One that the structure lacks has no bytes, and reads as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct Slot {
    pub(super) offset: u16,
    pub(super) size: u8,
}

impl Slot {
    #[inline(always)]
    pub(super) fn range(self, base: usize) -> Range<usize> {
        let start = base + usize::from(self.offset);
        start..start + usize::from(self.size)
    }

    pub(super) fn max(self) -> u64 {
        u64::MAX.unbounded_shr(64 - 8 * u32::from(self.size))
    }

    /// The value in the structure at `base`.
    #[inline(always)]
    pub(super) fn get(self, bytes: &[u8], base: usize, order: ByteOrder) -> u64 {
        let bytes = bytes.get(self.range(base)).unwrap_or_default();
        if let Ok(word) = bytes.try_into() {
            return order.word(word);
        }
        match (bytes.try_into(), order) {
            (Ok(word), ByteOrder::Little) => u32::from_le_bytes(word).into(),
            (Ok(word), ByteOrder::Big) => u32::from_be_bytes(word).into(),
            (Err(_), _) => 0,
        }
    }

    #[inline(always)]
    pub(super) fn set(self, bytes: &mut [u8], base: usize, order: ByteOrder, value: u64) {
        let bytes = bytes.get_mut(self.range(base)).unwrap_or_default();
        match (bytes.len(), order) {
            (4, ByteOrder::Little) => bytes.copy_from_slice(&(value as u32).to_le_bytes()),
            (4, ByteOrder::Big) => bytes.copy_from_slice(&(value as u32).to_be_bytes()),
            (8, ByteOrder::Little) => bytes.copy_from_slice(&value.to_le_bytes()),
            (8, ByteOrder::Big) => bytes.copy_from_slice(&value.to_be_bytes()),
            _ => {}
        }
    }
}

/// Where the fields of a sample file lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Layout {
    pub(super) order: ByteOrder,
    revision: Revision,
    pub(super) header_len: usize,
    pub(super) magic: Slot,
    /// In the order of [`Header::NAMES`](super::Header::NAMES).
    pub(super) header: [Slot; 14],
    descr_len: usize,
    pub(super) size: Slot,
    pub(super) current_size: Slot,
    pub(super) node_len: usize,
    pub(super) key: Slot,
    pub(super) value: Slot,
    pub(super) next: Slot,
    pub(super) bucket: Slot,
}

impl Layout {
    /// Checks that `abi` has the keys that matter, and that each field lies inside its structure,
    /// clear of the others.
    pub fn new(abi: &Abi) -> Result<Self> {
        use AbiKey::*;

        let error = |kind, key: AbiKey, value: u16| Error::new(kind, 0, key.name(), value.into());
        let get = |key| abi.get(key).ok_or_else(|| error(ErrorKind::Missing, key, 0));
        let size = |key, allowed: &[u16]| match get(key)? {
            size if allowed.contains(&size) => Ok(size as u8),
            size => Err(error(ErrorKind::Unsupported, key, size)),
        };
        let mut taken = heapless::Vec::<(AbiKey, Range<usize>), 20>::new();
        let mut slot = |key, size, within| {
            let slot = Slot { offset: get(key)?, size };
            let bytes = slot.range(0);
            let overlaps = taken.iter().any(|(structure, other)| {
                *structure == within && other.start < bytes.end && bytes.start < other.end
            });
            if overlaps || bytes.end > get(within)?.into() {
                return Err(error(ErrorKind::Invalid, key, slot.offset));
            }
            _ = taken.push((within, bytes));
            Ok::<_, Error>(slot)
        };

        let order = match get(LittleEndian)? {
            0 => ByteOrder::Big,
            1 => ByteOrder::Little,
            other => return Err(error(ErrorKind::Invalid, LittleEndian, other)),
        };
        let has_time_t = abi.get(SizeofTimeT).is_some();
        let time_size = size(if has_time_t { SizeofTimeT } else { SizeofU64 }, &[4, 8])?;
        let (word, index) = (size(SizeofU32, &[4])?, size(SizeofIndex, &[4])?);
        let (header_len, node_nr) = (get(SizeofHeader)?, size(SizeofNodeNr, &[4])?);

        let mut field = |key, size| slot(key, size, SizeofHeader);
        let (magic, cg_to_is_kernel) = (field(Magic, 4)?, field(CgToIsKernel, word)?);
        let [anon_start, cg_to_anon_start] = match abi.get(AnonStart) {
            Some(_) => [field(AnonStart, 8)?, field(CgToAnonStart, 8)?],
            None => Default::default(),
        };
        let mut header = [
            field(Version, word)?,
            field(CpuType, word)?,
            field(CtrEvent, word)?,
            field(CtrUm, word)?,
            field(CtrCount, word)?,
            field(IsKernel, word)?,
            field(CpuSpeed, size(SizeofDouble, &[8])?)?,
            field(Mtime, time_size)?,
            cg_to_is_kernel,
            Slot::default(),
            Slot::default(),
            anon_start,
            cg_to_anon_start,
            Slot::default(),
        ];

        // No descriptor lists the SPU fields or the reserved word: they show as gaps.
        let is_free = |bytes: Range<usize>| {
            let clear =
                |slot: &Slot| slot.range(0).end <= bytes.start || bytes.end <= slot.range(0).start;
            anon_start.size > 0 && header.iter().chain([&magic]).all(clear)
        };
        let (gap, tail) = (cg_to_is_kernel.range(0).end, cg_to_anon_start.range(0).end);
        let anon_offset = usize::from(anon_start.offset);
        let has_spu = gap + 12 <= anon_offset && is_free(gap..anon_offset);
        let has_reserved = tail + 4 <= header_len.into() && is_free(tail..tail + 4);
        let [.., spu_profile, embedded_offset, _, _, reserved] = &mut header;
        if has_spu {
            *spu_profile = Slot { offset: gap as u16, size: 4 };
            *embedded_offset = Slot { offset: anon_start.offset - 8, size: 8 };
        }
        if has_reserved {
            *reserved = Slot { offset: tail as u16, size: 4 };
        }

        Ok(Self {
            order,
            revision: match (has_time_t, has_spu) {
                (true, _) if anon_start.size == 0 => Revision::V10Early,
                (true, false) => Revision::V10,
                (true, true) => Revision::V11,
                (false, true) => Revision::V12,
                (false, false) => Revision::V13,
            },
            header_len: header_len.into(),
            magic,
            header,
            descr_len: get(SizeofDescr)?.into(),
            size: slot(DescrSize, node_nr, SizeofDescr)?,
            current_size: slot(DescrCurrentSize, node_nr, SizeofDescr)?,
            node_len: get(SizeofNode)?.into(),
            key: slot(NodeKey, size(SizeofKey, &[4, 8])?, SizeofNode)?,
            value: slot(NodeValue, size(SizeofValue, &[4])?, SizeofNode)?,
            next: slot(NodeNext, index, SizeofNode)?,
            bucket: Slot { offset: 0, size: index },
        })
    }

    /// The byte order.
    pub fn order(&self) -> ByteOrder {
        self.order
    }

    /// The newest generation that has this layout.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The length of the header in bytes.
    pub fn header_len(&self) -> usize {
        self.header_len
    }

    /// The length in bytes of a file with `capacity` nodes.
    pub fn file_len(&self, capacity: u32) -> u64 {
        self.node_offset(0) as u64 + u64::from(capacity) * self.bytes_per_node()
    }

    /// Where node `index` starts. Node 0 starts where the descriptor ends.
    #[inline(always)]
    pub(super) fn node_offset(&self, index: u32) -> usize {
        self.header_len + self.descr_len + index as usize * self.node_len
    }

    /// A node and its bucket.
    pub(super) fn bytes_per_node(&self) -> u64 {
        self.node_len as u64 + u64::from(self.bucket.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_descriptor_that_cannot_be_true_names_its_key() {
        let cases = [
            (AbiKey::Mtime, None, ErrorKind::Missing),
            (AbiKey::NodeNext, Some(14), ErrorKind::Invalid),
            (AbiKey::CtrUm, Some(8), ErrorKind::Invalid),
            (AbiKey::SizeofKey, Some(3), ErrorKind::Unsupported),
        ];
        for (key, value, kind) in cases {
            let mut abi = Abi::NATIVE;
            abi.set(key, value);
            let error = Layout::new(&abi).unwrap_err();
            assert_eq!((error.kind, error.what), (kind, key.name()));
        }
    }
}
