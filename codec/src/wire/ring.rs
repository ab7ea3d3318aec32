//! The ring buffer in which the encoder builds packets and keeps them until they are sent.
//!
//! ```text
//! free | finished packets | open packet | free
//!      ^ sent             ^ finished    ^ end
//! ```
//!
//! A record is written at `position`, and becomes part of the packet only in
//! [`Ring::commit`]. So `end` is always a record boundary, even if a fault interrupts the writer.

#![expect(clippy::indexing_slicing, reason = "a `u8` cannot index past 256 bytes")]

use super::Crc32;
use super::layout::FIRST_SIZED;

const MAX_VARINT_LEN: usize = 5;

/// The checksum and the closing zero.
const TRAILER_LEN: usize = 5;

/// The ring is full once it holds more than this. The rest is for what is written after the last
/// check: a varint, and the packet's trailer.
const FULL_LEN: usize = u8::MAX as usize - MAX_VARINT_LEN - TRAILER_LEN;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)] // The indices come first, within the reach of 16-bit instructions.
pub(super) struct Ring {
    sent: u8,
    finished: u8,
    end: u8,
    position: u8,
    bytes: [u8; 256],
}

impl Ring {
    pub(super) const fn new() -> Self {
        Self { sent: 0, finished: 0, end: 0, position: 0, bytes: [0; 256] }
    }

    #[inline(always)]
    pub(super) fn open_packet_len(&self) -> u8 {
        self.end.wrapping_sub(self.finished)
    }

    #[inline(always)]
    pub(super) fn has_pending(&self) -> bool {
        self.sent != self.finished
    }

    /// Discards what was written since the last commit.
    #[inline(always)]
    pub(super) fn begin_record(&mut self) {
        self.position = self.end;
    }

    #[inline(always)]
    pub(super) fn commit(&mut self) {
        self.end = self.position;
    }

    /// Whether `len` bytes and then one varint may be written. With 0, it tells whether every write
    /// so far has succeeded, since a write to a full ring does not advance.
    #[inline(always)]
    pub(super) fn has_capacity(&self, len: usize) -> bool {
        usize::from(self.position.wrapping_sub(self.sent)) + len <= FULL_LEN
    }

    /// Writes a varint.
    #[inline(never)]
    pub(super) fn put(&mut self, value: u32) {
        self.write(|cursor| cursor.has_capacity(0).then(|| cursor.put(value)));
    }

    /// Writes the low byte of `value`.
    #[inline(never)]
    pub(super) fn put_byte(&mut self, value: u32) {
        self.write(|cursor| cursor.has_capacity(0).then(|| cursor.put_byte(value as u8)));
    }

    /// Writes a control record of at most 25 `fields`, with its length if `head` requires one.
    #[inline(never)]
    pub(super) fn put_record(&mut self, head: u32, fields: &[u32]) {
        self.put(head);
        let len_index = self.position;
        if head >= FIRST_SIZED {
            self.put(0);
        }
        for &field in fields {
            self.put(field);
        }
        if head >= FIRST_SIZED {
            self.bytes[usize::from(len_index)] =
                self.position.wrapping_sub(len_index).wrapping_sub(1);
        }
    }

    /// Lets `write` add bytes with the position in a register.
    #[inline(always)]
    pub(super) fn write<T>(&mut self, write: impl FnOnce(&mut Cursor<'_>) -> T) -> T {
        let sent = usize::from(self.sent);
        let position = sent + usize::from(self.position.wrapping_sub(self.sent));
        let mut cursor = Cursor { bytes: &mut self.bytes, position, limit: sent + FULL_LEN };
        let result = write(&mut cursor);
        self.position = cursor.position as u8;
        result
    }

    /// Adds the checksum to the open packet, and applies COBS to it in place.
    #[inline(never)]
    pub(super) fn end_packet(&mut self) {
        if self.end == self.finished {
            return;
        }
        // Each zero becomes the distance to the next.
        let mut last_zero = self.finished.wrapping_add(1);
        let mut stuff = |bytes: &mut [u8; 256], index: u8, byte: u8| {
            if byte == 0 {
                bytes[usize::from(last_zero)] = index.wrapping_sub(last_zero);
                last_zero = index;
            }
        };
        let mut crc = Crc32::EMPTY;
        let start = usize::from(self.finished);
        for index in start + 2..start + usize::from(self.open_packet_len()) {
            let byte = self.bytes[usize::from(index as u8)];
            crc = crc.push(byte);
            stuff(&mut self.bytes, index as u8, byte);
        }
        // The checksum's four bytes; the fifth is the closing zero.
        let mut rest = crc.value();
        let mut index = self.end;
        for _ in 0..TRAILER_LEN {
            self.bytes[usize::from(index)] = rest as u8;
            stuff(&mut self.bytes, index, rest as u8);
            rest >>= 8;
            index = index.wrapping_add(1);
        }
        self.finished = index;
        self.end = index;
    }

    /// Undoes the part of an interrupted [`Self::end_packet`] that has run.
    pub(super) fn undo_stuffing(&mut self) {
        if self.finished.wrapping_sub(self.end) == TRAILER_LEN as u8 && self.has_pending() {
            // Only its last store was left.
            self.end = self.finished;
        }
        let mut offset = 1;
        while offset < usize::from(self.open_packet_len()) {
            let index = self.finished.wrapping_add(offset as u8);
            match core::mem::take(&mut self.bytes[usize::from(index)]) {
                0 => break,
                distance => offset += usize::from(distance),
            }
        }
    }

    #[inline(always)]
    pub(super) fn pending(&self) -> &[u8] {
        let end = if self.finished < self.sent { self.bytes.len() } else { self.finished.into() };
        self.bytes.get(self.sent.into()..end).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn consume(&mut self, count: usize) {
        let unsent = self.finished.wrapping_sub(self.sent);
        self.sent = self.sent.wrapping_add(count.min(unsent.into()) as u8);
    }
}

/// Writes to the ring. Its position does not wrap, so that one comparison checks the capacity.
pub(super) struct Cursor<'a> {
    bytes: &'a mut [u8; 256],
    position: usize,
    limit: usize,
}

impl Cursor<'_> {
    /// Whether `len` bytes and then one varint may be written.
    #[inline(always)]
    pub(super) fn has_capacity(&self, len: usize) -> bool {
        self.position + len <= self.limit
    }

    #[inline(always)]
    fn put_byte(&mut self, byte: u8) {
        self.bytes[usize::from(self.position as u8)] = byte;
        self.position += 1;
    }

    /// Writes a postcard varint directly: postcard would copy it through a buffer.
    #[inline(always)]
    pub(super) fn put(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.put_byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_byte(value as u8);
    }
}
