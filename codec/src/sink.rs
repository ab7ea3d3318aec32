//! Where encoded bytes go.
//!
//! Each type has one `emit`. Run into different sinks it measures the value, writes it, or
//! lists its fields, so the three cannot disagree.

use core::fmt;
use core::ops::Range;

use embedded_io::{ErrorKind as IoErrorKind, ErrorType, Seek, SeekFrom, Write};

use crate::{ByteOrder, Error, ErrorKind, Result, WriteError};

/// A decoded field, as shown to an [`Inspector`].
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A count, a length or an id.
    Unsigned(u64),
    /// A number that may be negative.
    Signed(i64),
    /// An address or a mask, best read in hexadecimal.
    Hex(u64),
    /// A scale.
    Float(f64),
    /// Text, usually UTF-8.
    Text(&'a [u8]),
    /// Bytes with no further structure.
    Bytes(&'a [u8]),
    /// A number whose value or bits have names.
    Named(&'a dyn fmt::Debug),
}

#[cfg(feature = "defmt")]
impl defmt::Format for Value<'_> {
    fn format(&self, out: defmt::Formatter<'_>) {
        defmt::Debug2Format(self).format(out);
    }
}

/// Is shown every field of a record, with the bytes that hold it.
pub trait Inspector {
    /// A named field begins. Fields nest.
    fn enter(&mut self, name: &'static str);
    /// An item of a list begins.
    fn enter_item(&mut self, index: usize);
    /// The innermost field or item ends.
    fn leave(&mut self);
    /// The value of the innermost field or item, which lies at `bytes` from the record's start.
    fn value(&mut self, bytes: Range<usize>, value: Value<'_>);
}

/// Takes encoded bytes. Failures are kept for the end, so that `emit` reads as a plain list of fields.
pub trait Sink {
    /// Whether values should be passed one by one, with their meaning.
    const INSPECTS: bool = false;

    fn order(&self) -> ByteOrder;
    fn put(&mut self, bytes: &[u8]);

    #[inline(always)]
    fn put_value(&mut self, bytes: &[u8], _value: Value<'_>) {
        self.put(bytes);
    }

    /// Reports a value that cannot be encoded.
    #[inline(always)]
    fn refuse(&mut self, _kind: ErrorKind, _what: &'static str, _value: u64) {}
    #[inline(always)]
    fn enter(&mut self, _name: &'static str) {}
    #[inline(always)]
    fn enter_item(&mut self, _index: usize) {}
    #[inline(always)]
    fn leave(&mut self) {}

    #[inline]
    fn put_zeros(&mut self, count: usize) {
        for _ in 0..count {
            self.put(&[0]);
        }
    }
}

/// Counts bytes and keeps the first refusal. It runs before any sink that writes.
pub(crate) struct Measure {
    pub(crate) len: usize,
    order: ByteOrder,
    error: Option<Error>,
}

impl Measure {
    #[inline(always)]
    pub(crate) fn new(order: ByteOrder) -> Self {
        Self { len: 0, order, error: None }
    }

    #[inline(always)]
    pub(crate) fn finish(self) -> Result<usize> {
        self.error.map_or(Ok(self.len), Err)
    }
}

impl Sink for Measure {
    #[inline(always)]
    fn order(&self) -> ByteOrder {
        self.order
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.put_zeros(bytes.len());
    }

    #[inline(always)]
    fn put_zeros(&mut self, count: usize) {
        self.len = self.len.saturating_add(count);
    }

    #[inline(always)]
    fn refuse(&mut self, kind: ErrorKind, what: &'static str, value: u64) {
        self.error = self.error.or(Some(Error::new(kind, self.len as u64, what, value)));
    }
}

/// Fills a slice that was cut to the measured length.
pub(crate) struct Fill<'a> {
    rest: &'a mut [u8],
    order: ByteOrder,
}

impl<'a> Fill<'a> {
    #[inline(always)]
    pub(crate) fn new(buffer: &'a mut [u8], len: usize, order: ByteOrder) -> Result<Self> {
        let rest = buffer
            .get_mut(..len)
            .ok_or_else(|| Error::new(ErrorKind::NoRoom, 0, "the output", len as u64))?;
        Ok(Self { rest, order })
    }
}

impl Sink for Fill<'_> {
    #[inline(always)]
    fn order(&self) -> ByteOrder {
        self.order
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        if let Some((head, rest)) =
            core::mem::take(&mut self.rest).split_at_mut_checked(bytes.len())
        {
            head.copy_from_slice(bytes);
            self.rest = rest;
        }
    }
}

/// Writes to an [`embedded_io::Write`], and stops at its first error.
pub(crate) struct Stream<'a, W: Write> {
    out: &'a mut W,
    order: ByteOrder,
    result: Result<(), W::Error>,
}

impl<'a, W: Write> Stream<'a, W> {
    #[inline]
    pub(crate) fn new(out: &'a mut W, order: ByteOrder) -> Self {
        Self { out, order, result: Ok(()) }
    }

    #[inline]
    pub(crate) fn finish(self) -> Result<(), WriteError<W::Error>> {
        self.result.map_err(WriteError::Io)
    }
}

impl<W: Write> Sink for Stream<'_, W> {
    #[inline(always)]
    fn order(&self) -> ByteOrder {
        self.order
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        if self.result.is_ok() {
            self.result = self.out.write_all(bytes);
        }
    }
}

/// Shows fields to an [`Inspector`].
pub(crate) struct Inspect<'a> {
    pub(crate) inspector: &'a mut dyn Inspector,
    pub(crate) order: ByteOrder,
    pub(crate) position: usize,
}

impl Sink for Inspect<'_> {
    const INSPECTS: bool = true;

    fn order(&self) -> ByteOrder {
        self.order
    }

    fn put(&mut self, bytes: &[u8]) {
        self.position += bytes.len();
    }

    fn put_value(&mut self, bytes: &[u8], value: Value<'_>) {
        self.inspector.value(self.position..self.position + bytes.len(), value);
        self.put(bytes);
    }

    fn enter(&mut self, name: &'static str) {
        self.inspector.enter(name);
    }

    fn enter_item(&mut self, index: usize) {
        self.inspector.enter_item(index);
    }

    fn leave(&mut self) {
        self.inspector.leave();
    }
}

/// A slice as a seekable file, for writing a whole file into RAM.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SliceFile<'a> {
    buffer: &'a mut [u8],
    position: usize,
    len: usize,
}

impl<'a> SliceFile<'a> {
    /// An empty file that may grow to fill `buffer`.
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, position: 0, len: 0 }
    }

    /// The bytes written.
    pub fn into_written(self) -> &'a [u8] {
        self.buffer.get(..self.len).unwrap_or_default()
    }
}

impl ErrorType for SliceFile<'_> {
    type Error = IoErrorKind;
}

impl Write for SliceFile<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<usize, IoErrorKind> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), IoErrorKind> {
        let room =
            self.buffer.get_mut(self.position..).and_then(|rest| rest.get_mut(..bytes.len()));
        room.ok_or(IoErrorKind::OutOfMemory)?.copy_from_slice(bytes);
        self.position += bytes.len();
        self.len = self.len.max(self.position);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), IoErrorKind> {
        Ok(())
    }
}

impl Seek for SliceFile<'_> {
    fn seek(&mut self, to: SeekFrom) -> Result<u64, IoErrorKind> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => (self.len as u64).checked_add_signed(step),
            SeekFrom::Current(step) => (self.position as u64).checked_add_signed(step),
        };
        self.position = position
            .and_then(|position| position.try_into().ok())
            .ok_or(IoErrorKind::InvalidInput)?;
        Ok(self.position as u64)
    }
}
