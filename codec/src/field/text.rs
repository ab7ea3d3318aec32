//! NUL-terminated text.

use core::fmt;

use super::{Counted, Encoding, Field, PutField, ToEnd, Width, padding};
use crate::cursor::Cursor;
use crate::sink::Sink;
use crate::{ErrorKind, Result, Value};

/// A name or a path. Decoded text keeps the padding that it came with; new text is padded as perf pads it.
#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    bytes: &'a [u8],
    has_padding: bool,
}

impl<'a> Text<'a> {
    /// Text to encode, without a NUL.
    pub const fn new(text: &'a [u8]) -> Self {
        Self { bytes: text, has_padding: false }
    }

    pub(crate) const fn stored(bytes: &'a [u8]) -> Self {
        Self { bytes, has_padding: true }
    }

    /// The bytes before the first NUL. Linux does not promise that they are UTF-8.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// The text, if it is UTF-8.
    pub fn to_str(&self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()).ok()
    }

    /// The length with the NUL, in a field that grows by `unit` bytes at a time.
    pub(crate) fn padded_len(&self, unit: usize) -> usize {
        let len = self.bytes.len();
        if self.has_padding { len } else { len + 1 + padding(len + 1, unit) }
    }

    pub(crate) fn emit_padded<S: Sink>(&self, len: usize, out: &mut S) {
        out.put_value(self.bytes, Value::Text(if S::INSPECTS { self.as_bytes() } else { &[] }));
        out.put_zeros(len.saturating_sub(self.bytes.len()));
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text.as_bytes())
    }
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", self.as_bytes().escape_ascii())
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Text<'_> {
    fn format(&self, out: defmt::Formatter<'_>) {
        defmt::write!(out, "{=[u8]:a}", self.as_bytes());
    }
}

/// The string of feature sections: a u32 length, which perf rounds up to 64, then the bytes.
impl<'a> Field<'a> for Text<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        Counted::<u32>::parse(input).map(Self::stored)
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        let len = self.padded_len(64);
        out.count::<u32>("size", len);
        self.emit_padded(len, out);
    }
}

impl<'a> Encoding<'a, Text<'a>> for ToEnd {
    fn parse(input: &mut Cursor<'a>) -> Result<Text<'a>> {
        Ok(Text::stored(input.take_rest()))
    }

    fn emit<S: Sink>(text: &Text<'a>, out: &mut S) {
        text.emit_padded(text.padded_len(8), out);
    }
}

impl<'a, const N: usize> Encoding<'a, Text<'a>> for Width<N> {
    const SIZE: Option<usize> = Some(N);

    fn parse(input: &mut Cursor<'a>) -> Result<Text<'a>> {
        input.take(N as u64).map(Text::stored)
    }

    fn emit<S: Sink>(text: &Text<'a>, out: &mut S) {
        if text.padded_len(1) > N {
            out.refuse(ErrorKind::NoRoom, "a name", text.padded_len(1) as u64);
        }
        text.emit_padded(N, out);
    }
}
