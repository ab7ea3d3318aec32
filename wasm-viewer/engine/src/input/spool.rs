//! Storage for decompressed files, which must be read more than once and out of order.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Source;

/// Takes bytes in order, and serves any range of them. A write goes to the end, also after a read.
pub trait Spool: Write + Source {
    /// The most bytes that the files of one call may expand to.
    fn limit(&self) -> u64;
}

pub(super) type NewSpool = fn() -> io::Result<Box<dyn Spool>>;

/// One spool for all members of all archives, so that each costs neither memory nor a file
/// descriptor of its own. Earlier members are read while later ones are added.
pub(super) struct Shared(Mutex<Box<dyn Spool>>);

impl Shared {
    pub(super) fn new(spool: Box<dyn Spool>) -> Self {
        Self(Mutex::new(spool))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Box<dyn Spool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source for Shared {
    fn size(&self) -> u64 {
        self.lock().size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.lock().read_at(offset, buffer)
    }
}

const BLOCK_LEN: usize = 4 << 20;

/// Blocks, so that growing needs neither a copy nor twice the room.
#[derive(Default)]
pub(super) struct Memory {
    blocks: Vec<Vec<u8>>,
    size: u64,
}

impl Spool for Memory {
    fn limit(&self) -> u64 {
        // WebAssembly has 4 GiB in all.
        3 << 30
    }
}

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let index = (self.size / BLOCK_LEN as u64) as usize;
        self.blocks.resize_with(index + 1, Vec::new);
        let block = &mut self.blocks[index];
        let len = bytes.len().min(BLOCK_LEN - block.len());
        if index == 0 {
            block.try_reserve(len)
        } else {
            block.try_reserve_exact(BLOCK_LEN - block.len())
        }?;
        block.extend_from_slice(&bytes[..len]);
        self.size += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Source for Memory {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let block = usize::try_from(offset / BLOCK_LEN as u64)
            .ok()
            .and_then(|index| self.blocks.get(index));
        block.map_or(Ok(0), |block| block.read_at(offset % BLOCK_LEN as u64, buffer))
    }
}
