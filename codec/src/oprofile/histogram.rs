//! Counts samples in a buffer that is a valid sample file at every moment.

use super::{Header, Layout, Node};
use crate::{Error, ErrorKind, Result};

/// OProfile's hash table, in a buffer that the caller owns.
///
/// A full table doubles if the buffer has the room, which takes time in proportion to its size.
/// In an interrupt, give it a buffer of just [`Layout::file_len`] bytes, so that it never does.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Histogram<B> {
    buffer: B,
    layout: Layout,
    capacity: u32,
    current_size: u32,
}

impl<B: AsRef<[u8]> + AsMut<[u8]>> Histogram<B> {
    /// An empty table for `capacity - 1` keys. The capacity is a power of two; OProfile starts
    /// with 128.
    pub fn new(buffer: B, layout: Layout, header: &Header, capacity: u32) -> Result<Self> {
        if !capacity.is_power_of_two() {
            return Err(Error::new(ErrorKind::Invalid, 0, "the capacity", capacity.into()));
        }
        let mut table = Self { buffer, layout, capacity, current_size: 1 };
        table.clear_from(0, capacity)?;
        header.emit(table.buffer.as_mut(), &layout)?;
        table.write_descriptor();
        Ok(table)
    }

    /// Adds `count` samples at `key`. If the key is new and there is no room for it, nothing
    /// changes. A count that would pass 32 bits goes on in a second node.
    pub fn add(&mut self, key: u64, count: u32) -> Result<()> {
        let (layout, bucket) = (&self.layout, self.bucket_offset(key));
        let bytes = self.buffer.as_mut();
        let mut index = layout.bucket.get(bytes, bucket, layout.order) as u32;
        while index != 0 {
            let node = layout.node_offset(index);
            if layout.key.get(bytes, node, layout.order) == key {
                let old = layout.value.get(bytes, node, layout.order) as u32;
                let Some(sum) = old.checked_add(count) else { break };
                layout.value.set(bytes, node, layout.order, sum.into());
                return Ok(());
            }
            index = layout.next.get(bytes, node, layout.order) as u32;
        }
        self.append(Node { key, count })
    }

    /// Adds a node, without looking for another with its key.
    pub fn append(&mut self, Node { key, count }: Node) -> Result<()> {
        if key > self.layout.key.max() {
            return Err(Error::new(ErrorKind::NoRoom, 0, "a key", key));
        }
        if self.current_size == self.capacity {
            self.grow()?;
        }
        let (layout, bytes) = (&self.layout, self.buffer.as_mut());
        let node = layout.node_offset(self.current_size);
        layout.key.set(bytes, node, layout.order, key);
        layout.value.set(bytes, node, layout.order, count.into());
        self.link(self.current_size, key);
        self.current_size += 1;
        self.write_descriptor();
        Ok(())
    }

    /// How many nodes the table has room for, the unused first one included.
    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    /// The file.
    pub fn as_bytes(&self) -> &[u8] {
        self.buffer.as_ref().get(..self.layout.file_len(self.capacity) as usize).unwrap_or_default()
    }

    /// The old buckets stay behind among the unused nodes, as in OProfile's own files.
    #[cold]
    pub(super) fn grow(&mut self) -> Result<()> {
        let too_many = || Error::new(ErrorKind::NoRoom, 0, "the table's size", 1 << 32);
        let doubled = self.capacity.checked_mul(2).ok_or_else(too_many)?;
        self.clear_from(self.as_bytes().len(), doubled)?;
        self.capacity = doubled;
        for index in 1..self.current_size {
            let node = self.layout.node_offset(index);
            self.link(index, self.layout.key.get(self.buffer.as_ref(), node, self.layout.order));
        }
        self.write_descriptor();
        Ok(())
    }

    fn clear_from(&mut self, start: usize, capacity: u32) -> Result<()> {
        let len = self.layout.file_len(capacity);
        let bytes =
            usize::try_from(len).ok().and_then(|end| self.buffer.as_mut().get_mut(start..end));
        bytes.ok_or_else(|| Error::new(ErrorKind::NoRoom, 0, "the table", len))?.fill(0);
        Ok(())
    }

    fn link(&mut self, index: u32, key: u64) {
        let (layout, bucket) = (&self.layout, self.bucket_offset(key));
        let bytes = self.buffer.as_mut();
        let first = layout.bucket.get(bytes, bucket, layout.order);
        layout.next.set(bytes, layout.node_offset(index), layout.order, first);
        layout.bucket.set(bytes, bucket, layout.order, index.into());
    }

    #[inline(always)]
    fn bucket_offset(&self, key: u64) -> usize {
        let folded = (key >> 32) as u32 ^ key as u32;
        let bucket = (folded ^ folded >> 8) & (self.capacity - 1);
        self.layout.node_offset(self.capacity)
            + bucket as usize * usize::from(self.layout.bucket.size)
    }

    fn write_descriptor(&mut self) {
        let (layout, bytes) = (&self.layout, self.buffer.as_mut());
        layout.size.set(bytes, layout.header_len, layout.order, self.capacity.into());
        layout.current_size.set(bytes, layout.header_len, layout.order, self.current_size.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oprofile::{Abi, File};

    fn table<const LEN: usize>(capacity: u32) -> Result<Histogram<[u8; LEN]>> {
        Histogram::new([0xff; LEN], Layout::new(&Abi::NATIVE)?, &Header::default(), capacity)
    }

    fn nodes(bytes: &[u8]) -> std::vec::Vec<(u64, u32)> {
        File::parse(bytes).unwrap().nodes().map(|node| (node.key, node.count)).collect()
    }

    #[test]
    fn a_full_table_refuses_new_keys_and_still_counts_old_ones() {
        let mut table = table::<200>(4).unwrap();
        let added = [0, 4, 8, 12, 4].map(|key| table.add(key, 1).map_err(|error| error.kind));
        assert_eq!(added, [Ok(()), Ok(()), Ok(()), Err(ErrorKind::NoRoom), Ok(())]);
        assert_eq!(nodes(table.as_bytes()), [(0, 1), (4, 2), (8, 1)]);
    }

    #[test]
    fn a_count_past_32_bits_is_not_lost() {
        let mut table = table::<200>(4).unwrap();
        [u32::MAX - 1, 2, 3].into_iter().for_each(|count| table.add(7, count).unwrap());
        assert_eq!(nodes(table.as_bytes()), [(7, u32::MAX - 1), (7, 5)]);
    }

    #[test]
    fn a_short_buffer_or_an_odd_capacity_is_refused() {
        assert_eq!(table::<100>(4).unwrap_err().kind, ErrorKind::NoRoom);
        assert_eq!(table::<200>(3).unwrap_err().kind, ErrorKind::Invalid);
    }
}
