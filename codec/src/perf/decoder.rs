//! Decodes a file or a pipe from chunks that are cut anywhere.

use super::{Frame, Framer, Header, RawRecord};
use crate::{Error, ErrorKind, Result};

/// What a [`Decoder`] finds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Piece<'a> {
    /// The file's header, which comes first.
    Header(Header),
    /// A whole record.
    Record(RawRecord<'a>),
    /// A part of the [payload](RawRecord::payload_len) of the last record.
    Payload(&'a [u8]),
    /// Bytes of a seekable file that lie outside its records: attrs, ids or features.
    Other {
        /// Where they lie in the file.
        offset: u64,
        /// The bytes.
        bytes: &'a [u8],
    },
}

/// Decodes a file or a pipe from chunks that are cut anywhere.
///
/// A record is borrowed from its chunk. Only one that straddles two chunks is copied, into the
/// caller's buffer: 65,535 bytes hold any record of perf's.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Decoder<'b> {
    buffer: &'b mut [u8],
    held: usize,
    /// How many bytes have been taken from the chunks.
    position: u64,
    state: State,
}

#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum State {
    Header,
    Body { framer: Framer, start: u64, end: u64 },
    Failed,
}

impl<'b> Decoder<'b> {
    /// A decoder at the start of a file.
    pub fn new(buffer: &'b mut [u8]) -> Self {
        Self { buffer, held: 0, position: 0, state: State::Header }
    }

    /// Passes each piece that `chunk` completes to `visit`. An error is given once; all later
    /// input is dropped.
    pub fn feed(&mut self, mut chunk: &[u8], mut visit: impl FnMut(Piece<'_>)) -> Result<()> {
        while !chunk.is_empty() && !matches!(self.state, State::Failed) {
            let before = chunk.len();
            self.step(&mut chunk, &mut visit).inspect_err(|_| self.state = State::Failed)?;
            self.position += (before - chunk.len()) as u64;
        }
        Ok(())
    }

    /// Checks that the input ended where a file may end.
    pub fn finish(self) -> Result<()> {
        let cut = |what, needed| Err(Error::new(ErrorKind::Truncated, self.position, what, needed));
        match &self.state {
            State::Header => cut("the header", Header::MAX_LEN as u64),
            State::Body { framer, end, .. } => {
                framer.finish(self.buffer.get(..self.held).unwrap_or_default())?;
                if *end != u64::MAX && self.position < *end {
                    cut("the data section", end - self.position)
                } else {
                    Ok(())
                }
            }
            State::Failed => Ok(()),
        }
    }

    fn step(&mut self, chunk: &mut &[u8], visit: &mut impl FnMut(Piece<'_>)) -> Result<()> {
        let Self { buffer, held, position, state } = self;
        match state {
            State::Header => {
                // Every header's length is a multiple of 8, so this takes no byte beyond it.
                let wanted = *held / 8 * 8 + 8;
                if let Some(header) = Header::parse(hold(buffer, held, chunk, wanted, 0)?)? {
                    let (start, end) = header.records();
                    if start < *held as u64 {
                        return Err(Error::new(
                            ErrorKind::Invalid,
                            40,
                            "the offset of the data",
                            start,
                        ));
                    }
                    *held = 0;
                    *state = State::Body {
                        framer: Framer::new(header.order, start),
                        start,
                        end: end.unwrap_or(u64::MAX),
                    };
                    visit(Piece::Header(header));
                }
            }
            State::Body { start, end, .. } if !(*start..*end).contains(position) => {
                let len = if position < start { *start - *position } else { u64::MAX };
                visit(Piece::Other { offset: *position, bytes: take(chunk, len) });
            }
            State::Body { framer, end, .. } => {
                let mut input = take(chunk, *end - *position);
                let mut visit = |frame: Frame<'_>| match frame {
                    Frame::Record(record) => visit(Piece::Record(record)),
                    Frame::Payload(bytes) => visit(Piece::Payload(bytes)),
                };
                while !input.is_empty() {
                    if *held == 0
                        && let Some(frame) = framer.next(&mut input)?
                    {
                        visit(frame);
                        continue;
                    }
                    let needs = framer.needs(buffer.get(..*held).unwrap_or_default());
                    if let Some(frame) =
                        framer.next(&mut hold(buffer, held, &mut input, needs, framer.offset())?)?
                    {
                        visit(frame);
                        *held = 0;
                    }
                }
            }
            State::Failed => {}
        }
        Ok(())
    }
}

fn take<'a>(chunk: &mut &'a [u8], most: u64) -> &'a [u8] {
    chunk
        .split_off(..usize::try_from(most).unwrap_or(usize::MAX).min(chunk.len()))
        .unwrap_or_default()
}

/// Moves bytes from `chunk` until `wanted` are held or it is empty, and returns all that are held.
fn hold<'a>(
    buffer: &'a mut [u8],
    held: &mut usize,
    chunk: &mut &[u8],
    wanted: usize,
    offset: u64,
) -> Result<&'a [u8]> {
    let more = take(chunk, wanted.saturating_sub(*held) as u64);
    let room = buffer.get_mut(*held..*held + more.len());
    room.ok_or(Error::new(ErrorKind::NoRoom, offset, "a record", wanted as u64))?
        .copy_from_slice(more);
    *held += more.len();
    Ok(buffer.get(..*held).unwrap_or_default())
}
