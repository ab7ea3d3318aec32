//! A flight recorder: the latest part of the stream, kept in RAM.
//!
//! ```text
//! "PROFCODEC:RING:1"   capacity: u32   position: u32   capacity bytes, the oldest at position
//! ```

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32};

const MAGIC: [u8; 16] = *b"PROFCODEC:RING:1";

/// The start of a recorder's memory. Its ring must follow it directly. All zeros is a valid value.
#[derive(Debug)]
#[repr(C)]
pub struct RecorderHeader {
    magic: [AtomicU8; MAGIC.len()],
    capacity: AtomicU32,
    position: AtomicU32,
}

impl RecorderHeader {
    /// The shortest ring. It holds a few packets, one of which is always partly overwritten.
    pub const MIN_CAPACITY: usize = 1024;

    /// Appends `bytes` to `ring`, over the oldest. For a ring whose length is a constant, use
    /// [`Recorder`].
    #[inline]
    pub fn append(&self, ring: &[AtomicU8], bytes: &[u8]) {
        if self.capacity.load(Relaxed) == 0 {
            self.magic.iter().zip(&MAGIC).for_each(|(slot, &byte)| slot.store(byte, Relaxed));
            self.capacity.store((ring.len() as u32).to_le(), Relaxed);
        }
        let mut position = u32::from_le(self.position.load(Relaxed)) as usize;
        for &byte in bytes {
            if let Some(slot) = ring.get(position) {
                slot.store(byte, Relaxed);
            }
            position = if position.saturating_add(1) < ring.len() { position + 1 } else { 0 };
        }
        self.position.store((position as u32).to_le(), Relaxed);
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for RecorderHeader {
    fn format(&self, out: defmt::Formatter<'_>) {
        defmt::write!(out, "RecorderHeader");
    }
}

/// Keeps the last `N` bytes written to it. A raw copy of its memory, or of all RAM, is a capture.
#[derive(Debug)]
#[repr(C)]
pub struct Recorder<const N: usize> {
    header: RecorderHeader,
    bytes: [AtomicU8; N],
}

impl<const N: usize> Default for Recorder<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Recorder<N> {
    /// An empty recorder. It is all zeros, so a `static` takes no flash.
    pub const fn new() -> Self {
        const { assert!(N >= RecorderHeader::MIN_CAPACITY, "a recorder needs 1024 bytes or more") };
        Self {
            header: RecorderHeader {
                magic: [const { AtomicU8::new(0) }; MAGIC.len()],
                capacity: AtomicU32::new(0),
                position: AtomicU32::new(0),
            },
            bytes: [const { AtomicU8::new(0) }; N],
        }
    }

    /// Appends `bytes`, over the oldest.
    pub fn append(&self, bytes: &[u8]) {
        self.header.append(&self.bytes, bytes);
    }

    /// The recorder's memory, as a debugger would copy it.
    pub fn dump(&self) -> impl Iterator<Item = u8> {
        let load = |byte: &AtomicU8| byte.load(Relaxed);
        let RecorderHeader { magic, capacity, position } = &self.header;
        let words = [capacity, position].map(|word| word.load(Relaxed).to_ne_bytes());
        let head = magic.iter().map(load).chain(words.into_iter().flatten());
        head.chain(self.bytes.iter().map(load))
    }
}

#[cfg(feature = "defmt")]
impl<const N: usize> defmt::Format for Recorder<N> {
    fn format(&self, out: defmt::Formatter<'_>) {
        defmt::write!(out, "Recorder<{}>", N);
    }
}

/// The stream in a copy of a [`Recorder`]'s memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RecorderDump<'a> {
    /// The stream's first part.
    pub older: &'a [u8],
    /// The rest.
    pub newer: &'a [u8],
    /// The memory after the recorder.
    pub rest: &'a [u8],
}

impl<'a> RecorderDump<'a> {
    /// Finds the first recorder in `memory`, which may end before the recorder does.
    pub fn find(memory: &'a [u8]) -> Option<Self> {
        (0..memory.len()).find_map(|start| {
            let (capacity, rest) =
                memory.get(start..)?.strip_prefix(&MAGIC)?.split_first_chunk()?;
            let (position, rest) = rest.split_first_chunk()?;
            let [capacity, position] =
                [capacity, position].map(|word| u32::from_le_bytes(*word) as usize);
            let (ring, rest) = rest.split_at(capacity.min(rest.len()));
            let (newer, older) = ring.split_at(position.min(ring.len()));
            (capacity >= RecorderHeader::MIN_CAPACITY && position < capacity).then_some(Self {
                older,
                newer,
                rest,
            })
        })
    }
}
