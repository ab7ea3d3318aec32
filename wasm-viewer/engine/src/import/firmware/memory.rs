//! The firmware's memory at start-up, as its ELF file loads it.

/// One loadable segment.
pub(super) struct Segment {
    pub(super) address: u32,
    pub(super) file_offset: u64,
    pub(super) bytes: Vec<u8>,
}

/// The segments that have contents.
pub(super) struct Memory {
    pub(super) segments: Vec<Segment>,
}

impl Memory {
    /// Returns the bytes from `address` to the end of its segment; empty if no segment holds it.
    pub(super) fn bytes_from(&self, address: u32) -> &[u8] {
        self.find_segment(address).map_or(&[], |(segment, offset)| &segment.bytes[offset..])
    }

    pub(super) fn read_word(&self, address: u32) -> Option<u32> {
        self.bytes_from(address).first_chunk().copied().map(u32::from_le_bytes)
    }

    pub(super) fn file_offset(&self, address: u32) -> Option<u64> {
        self.find_segment(address).map(|(segment, offset)| segment.file_offset + offset as u64)
    }

    fn find_segment(&self, address: u32) -> Option<(&Segment, usize)> {
        self.segments.iter().find_map(|segment| {
            let offset = address.checked_sub(segment.address)? as usize;
            (offset < segment.bytes.len()).then_some((segment, offset))
        })
    }
}
