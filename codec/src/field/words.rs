//! Runs of 64-bit words, such as call chains, borrowed in either byte order.

use core::fmt;

use zerocopy::IntoBytes;

use super::{Encoding, Field, Hex, PutField, ToEnd};
use crate::cursor::Cursor;
use crate::sink::Sink;
use crate::{ByteOrder, Result};

/// 64-bit words, borrowed from a file or from a `&[u64]`.
#[derive(Clone, Copy, Default)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    order: ByteOrder,
}

impl<'a> Words<'a> {
    /// Borrows words of this machine.
    #[inline]
    pub fn new(words: &'a [u64]) -> Self {
        Self::from_bytes(words.as_bytes(), ByteOrder::NATIVE)
    }

    /// Borrows the whole words in `bytes`.
    #[inline]
    pub fn from_bytes(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { words: bytes.as_chunks().0, order }
    }

    /// How many words there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The word at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|&word| self.order.word(word))
    }

    /// The words in order.
    #[inline]
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + use<'a> {
        let order = self.order;
        self.words.iter().map(move |&word| order.word(word))
    }

    #[inline(always)]
    pub(crate) fn take(input: &mut Cursor<'a>, count: u64, what: &'static str) -> Result<Self> {
        let bytes = input.take(count.saturating_mul(8)).map_err(|error| error.within(what))?;
        Ok(Self::from_bytes(bytes, input.order))
    }
}

impl<'a> From<&'a [u64]> for Words<'a> {
    #[inline]
    fn from(words: &'a [u64]) -> Self {
        Self::new(words)
    }
}

impl PartialEq for Words<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Words<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Words<'_> {
    fn format(&self, out: defmt::Formatter<'_>) {
        self.iter().for_each(|word| defmt::write!(out, "{=u64:#x} ", word));
    }
}

/// A u64 count, then the words.
impl<'a> Field<'a> for Words<'a> {
    #[inline(always)]
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let count = u64::parse(input)?;
        Self::take(input, count, "")
    }

    #[inline(always)]
    fn emit<S: Sink>(&self, out: &mut S) {
        out.count::<u64>("nr", self.len());
        ToEnd::emit(self, out);
    }
}

impl<'a> Encoding<'a, Words<'a>> for ToEnd {
    fn parse(input: &mut Cursor<'a>) -> Result<Words<'a>> {
        Words::take(input, input.rest().len() as u64 / 8, "")
    }

    #[inline(always)]
    fn emit<S: Sink>(words: &Words<'a>, out: &mut S) {
        if words.order == out.order() && !S::INSPECTS {
            return out.put(words.words.as_flattened());
        }
        for (index, word) in words.iter().enumerate() {
            out.enter_item(index);
            Hex::emit(&word, out);
            out.leave();
        }
    }
}
