//! Cuts bytes into records. Each starts with a u32 type, u16 misc and u16 size, and the size
//! counts those 8 bytes. Nothing may be assumed to be aligned.

use zerocopy::byteorder::{BE, LE, U16, U32};
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use super::{Misc, RecordType};
use crate::cursor::Cursor;
use crate::field::{Hex, PutField};
use crate::sink::{Fill, Sink};
use crate::{ByteOrder, Error, ErrorKind, Result};

const HEADER_LEN: usize = 8;

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct RecordHeader<O> {
    kind: U32<O>,
    misc: U16<O>,
    size: U16<O>,
}

#[inline(always)]
fn read_header<O: zerocopy::ByteOrder>(bytes: &[u8]) -> Option<(RecordType, u16, u16)> {
    let (header, _) = RecordHeader::<O>::ref_from_prefix(bytes).ok()?;
    Some((RecordType(header.kind.get()), header.misc.get(), header.size.get()))
}

#[inline(always)]
pub(super) fn emit_header<S: Sink>(kind: RecordType, misc: Misc, len: usize, out: &mut S) {
    out.field("type", &kind);
    out.field_as::<Hex, _>("misc", &if kind.has_wide_size() { (len >> 16) as u16 } else { misc.0 });
    out.field("size", &(len as u16));
}

/// A record, framed but not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RawRecord<'a> {
    /// Its type.
    pub kind: RecordType,
    /// Its CPU mode and flags.
    pub misc: Misc,
    /// Where its header starts in the file.
    pub offset: u64,
    /// What follows its header.
    pub body: &'a [u8],
    /// The file's byte order.
    pub order: ByteOrder,
}

impl<'a> RawRecord<'a> {
    /// The record that the joined pieces of simpleperf's [`Split`](super::Split) records make.
    /// Its own size field may be too narrow for it, and is ignored.
    pub fn from_split(bytes: &'a [u8], offset: u64, order: ByteOrder) -> Option<Self> {
        let (kind, misc, _) = Framer::new(order, offset).header(bytes)?;
        Some(Self { kind, misc, offset, body: bytes.get(HEADER_LEN..)?, order })
    }

    /// The record at `offset` in `file`, where a [`Framer`] has already found one.
    #[inline(always)]
    pub(super) fn again(file: &'a [u8], offset: u64, order: ByteOrder) -> Option<Self> {
        let bytes = file.get(offset as usize..)?;
        let (kind, misc, size) = Framer::new(order, offset).header(bytes)?;
        Some(Self { kind, misc, offset, body: bytes.get(HEADER_LEN..size)?, order })
    }

    /// The bytes that come before `body`.
    pub fn header_bytes(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        if let Ok(mut out) = Fill::new(&mut bytes, HEADER_LEN, self.order) {
            emit_header(self.kind, self.misc, self.size(), &mut out);
        }
        bytes
    }

    /// Its length with the header.
    #[inline]
    pub fn size(&self) -> usize {
        HEADER_LEN + self.body.len()
    }

    #[inline(always)]
    pub(crate) fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.body, self.offset.wrapping_add(HEADER_LEN as u64), self.order)
    }

    /// How many bytes follow the record without being counted in its size.
    #[cold]
    pub fn payload_len(self) -> Result<u64> {
        match self.kind {
            // Old simpleperf counts the tracing data in the record's size.
            RecordType::HEADER_TRACING_DATA if self.body.len() <= 8 => {
                self.cursor().read::<u32>("the length of tracing data").map(u64::from)
            }
            RecordType::AUXTRACE => self.cursor().read("the length of trace data"),
            _ => Ok(0),
        }
    }
}

/// What a [`Framer`] cuts off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Frame<'a> {
    /// A whole record.
    Record(RawRecord<'a>),
    /// A part of the [payload](RawRecord::payload_len) of the last record, which can be gigabytes long.
    Payload(&'a [u8]),
}

/// Cuts whole records off the front of a buffer that the caller refills.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Framer {
    order: ByteOrder,
    offset: u64,
    payload_left: u64,
    failed: bool,
}

impl Framer {
    /// A framer whose first record starts at `offset` in the file.
    pub fn new(order: ByteOrder, offset: u64) -> Self {
        Self { order, offset, payload_left: 0, failed: false }
    }

    /// Where the next frame starts in the file.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How much of the last record's payload is still to come.
    pub fn payload_left(&self) -> u64 {
        self.payload_left
    }

    /// How long `input` must be for [`Framer::next`] to make progress.
    pub fn needs(&self, input: &[u8]) -> usize {
        if self.payload_left > 0 {
            return 1;
        }
        self.header(input).map_or(HEADER_LEN, |(_, _, size)| size)
    }

    #[inline(always)]
    fn header(&self, input: &[u8]) -> Option<(RecordType, Misc, usize)> {
        let (kind, misc, size) = match self.order {
            ByteOrder::Little => read_header::<LE>(input),
            ByteOrder::Big => read_header::<BE>(input),
        }?;
        if kind.has_wide_size() {
            return Some((kind, Misc::empty(), usize::from(misc) << 16 | usize::from(size)));
        }
        Some((kind, Misc(misc), size.into()))
    }

    /// Takes the next frame off `input`. `None` means that more bytes are needed: put them after
    /// what is left of `input`. An error is given once; all later input is dropped.
    #[inline(always)]
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Frame<'a>>> {
        if self.failed {
            *input = &[];
        }
        if self.payload_left > 0 {
            let len = usize::try_from(self.payload_left).unwrap_or(usize::MAX).min(input.len());
            self.payload_left -= len as u64;
            self.offset = self.offset.wrapping_add(len as u64);
            return Ok(input.split_off(..len).filter(|part| !part.is_empty()).map(Frame::Payload));
        }
        let Some((kind, misc, size)) = self.header(input) else { return Ok(None) };
        if size < HEADER_LEN {
            return Err(self.fail(Error::new(
                ErrorKind::Invalid,
                self.offset,
                "a record's size",
                size as u64,
            )));
        }
        // No writer uses such types, so these bytes are not a record, and their size means nothing.
        if kind.0 > 0xffff {
            return Err(self.fail(Error::new(
                ErrorKind::Invalid,
                self.offset,
                "a record's type",
                kind.0.into(),
            )));
        }
        let Some(bytes) = input.split_off(..size) else { return Ok(None) };
        let body = bytes.get(HEADER_LEN..).unwrap_or_default();
        let record = RawRecord { kind, misc, offset: self.offset, body, order: self.order };
        if !kind.is_from_kernel() {
            self.payload_left = record.payload_len().map_err(|error| self.fail(error))?;
        }
        self.offset = self.offset.wrapping_add(size as u64);
        Ok(Some(Frame::Record(record)))
    }

    #[inline(always)]
    fn fail(&mut self, error: Error) -> Error {
        self.failed = true;
        error
    }

    /// Checks that the records ended cleanly, given the input that was `left` over.
    pub fn finish(&self, left: &[u8]) -> Result<()> {
        match (self.failed, self.payload_left, left) {
            (true, _, _) | (_, 0, []) => Ok(()),
            (_, 0, _) => Err(Error::new(
                ErrorKind::Truncated,
                self.offset,
                "a record",
                self.needs(left) as u64,
            )),
            (_, needed, _) => {
                Err(Error::new(ErrorKind::Truncated, self.offset, "a record's payload", needed))
            }
        }
    }
}
