//! The checked cursor that reads every field whose place is not fixed.

use crate::{ByteOrder, Error, ErrorKind, Result};

/// Bytes still to read, and where they lie in the file.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    end: u64,
    pub(crate) order: ByteOrder,
    /// What a list tells its items about their shape, such as a version or a length.
    pub(crate) shape: u64,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], offset: u64, order: ByteOrder) -> Self {
        Self { rest: bytes, end: offset.wrapping_add(bytes.len() as u64), order, shape: 0 }
    }

    #[inline]
    pub(crate) fn offset(&self) -> u64 {
        self.end.wrapping_sub(self.rest.len() as u64)
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub(crate) fn error(&self, kind: ErrorKind, what: &'static str, value: u64) -> Error {
        Error::new(kind, self.offset(), what, value)
    }

    #[inline]
    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let split = usize::try_from(len).ok().and_then(|len| self.rest.split_at_checked(len));
        let (taken, rest) = split.ok_or_else(|| self.error(ErrorKind::Truncated, "", len))?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub(crate) fn take_rest(&mut self) -> &'a [u8] {
        core::mem::take(&mut self.rest)
    }

    /// A cursor over the next `len` bytes, which this one skips.
    #[inline]
    pub(crate) fn split(&mut self, len: u64) -> Result<Self> {
        let rest = self.take(len)?;
        Ok(Self { rest, end: self.offset(), ..*self })
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (taken, rest) = self
            .rest
            .split_first_chunk()
            .ok_or_else(|| self.error(ErrorKind::Truncated, "", N as u64))?;
        self.rest = rest;
        Ok(*taken)
    }
}
