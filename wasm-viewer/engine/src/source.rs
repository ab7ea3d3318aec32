//! How the engine reads: the caller supplies byte ranges, so no file is ever held whole.

use std::future::ready;
use std::io::{self, SeekFrom};
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;

/// The bytes of one file.
pub trait Source: Send + Sync {
    /// The file's length in bytes.
    fn size(&self) -> u64;

    /// Reads from `offset` into the start of `buffer`, and returns how many bytes it read:
    /// at least one, unless `offset` is at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Like [`Self::read_at`], for bulk reading: the next call usually starts where this one ends.
    /// A browser serves this from a stream, which is several times faster than its blocking reads.
    fn read_ahead<'a>(
        &'a self,
        offset: u64,
        buffer: &'a mut [u8],
    ) -> Pin<Box<dyn Future<Output = io::Result<usize>> + 'a>> {
        Box::pin(ready(self.read_at(offset, buffer)))
    }
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..));
        io::Read::read(&mut rest.unwrap_or_default(), buffer)
    }
}

impl dyn Source {
    /// The `len` bytes at `offset`, or as many of them as the file has. A false length in a
    /// damaged file therefore cannot ask for more memory than the file's size.
    pub(crate) fn read_up_to(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let len = len.min(self.size().saturating_sub(offset));
        let len = usize::try_from(len).map_err(|_| io::ErrorKind::OutOfMemory)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len)?;
        bytes.resize(len, 0);
        io::Read::read_exact(&mut Reader { source: self, position: offset }, &mut bytes)?;
        Ok(bytes)
    }
}

/// A [`Source`] for libraries that read and seek.
pub(crate) struct Reader<S> {
    source: S,
    position: u64,
}

impl<S> Reader<S> {
    pub(crate) fn new(source: S) -> Self {
        Self { source, position: 0 }
    }
}

impl<S: Deref<Target = dyn Source>> io::Read for Reader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() || self.position >= self.source.size() {
            return Ok(0);
        }
        self.source.read_at(self.position, buffer).inspect(|&len| self.position += len as u64)
    }
}

impl<S: Deref<Target = dyn Source>> io::Seek for Reader<S> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.source.size().checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A range of another source, such as a member of an archive.
pub(crate) struct Part {
    whole: Arc<dyn Source>,
    offset: u64,
    size: u64,
}

impl Part {
    /// The `size` bytes at `offset`, or as many of them as `whole` has.
    pub(crate) fn of(whole: &Arc<dyn Source>, offset: u64, size: u64) -> Arc<dyn Source> {
        let size = size.min(whole.size().saturating_sub(offset));
        Arc::new(Self { whole: Arc::clone(whole), offset, size })
    }

    fn clamp<'a>(&self, offset: u64, buffer: &'a mut [u8]) -> (u64, &'a mut [u8]) {
        let len = self.size.saturating_sub(offset).min(buffer.len() as u64);
        (self.offset.saturating_add(offset), &mut buffer[..len as usize])
    }
}

impl Source for Part {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (offset, buffer) = self.clamp(offset, buffer);
        self.whole.read_at(offset, buffer)
    }

    fn read_ahead<'a>(
        &'a self,
        offset: u64,
        buffer: &'a mut [u8],
    ) -> Pin<Box<dyn Future<Output = io::Result<usize>> + 'a>> {
        let (offset, buffer) = self.clamp(offset, buffer);
        self.whole.read_ahead(offset, buffer)
    }
}
