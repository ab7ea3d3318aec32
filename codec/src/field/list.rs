//! Lists that are parsed item by item, so that they need no storage.

use core::fmt;

use super::{Counted, Encoding, Field, Integer, PutField, ToEnd};
use crate::Result;
use crate::cursor::Cursor;
use crate::sink::Sink;

/// Items borrowed from a file, all checked already, or from a slice.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Items<'a, T>);

#[derive(Clone, Copy)]
enum Items<'a, T> {
    Encoded { input: Cursor<'a>, count: usize },
    Slice(&'a [T]),
}

impl<'a, T> List<'a, T> {
    /// Borrows items to encode.
    pub const fn new(items: &'a [T]) -> Self {
        Self(Items::Slice(items))
    }

    /// How many items there are.
    pub fn len(&self) -> usize {
        match self.0 {
            Items::Encoded { count, .. } => count,
            Items::Slice(items) => items.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<'a, T: Field<'a>> List<'a, T> {
    /// The items in order.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        let mut rest = *self;
        core::iter::from_fn(move || rest.pop())
    }

    /// The item at `index`.
    pub fn get(&self, index: usize) -> Option<T> {
        match (self.0, T::SIZE) {
            (Items::Slice(items), _) => items.get(index).copied(),
            (Items::Encoded { mut input, count }, Some(size)) if index < count => {
                input.take((index * size) as u64).and_then(|_| T::parse(&mut input)).ok()
            }
            _ => self.iter().nth(index),
        }
    }

    fn pop(&mut self) -> Option<T> {
        match &mut self.0 {
            Items::Encoded { input, count } => {
                *count = count.checked_sub(1)?;
                T::parse(input).ok()
            }
            Items::Slice(items) => items.split_off_first().copied(),
        }
    }

    /// Every item takes at least a byte, so a false count ends with the input.
    pub(crate) fn take(input: &mut Cursor<'a>, count: u64, what: &'static str) -> Result<Self> {
        let start = *input;
        match T::SIZE {
            Some(size) => input.take(count.saturating_mul(size as u64)).map(drop),
            None => (0..count).try_for_each(|_| T::parse(input).map(drop)),
        }
        .map_err(|error| error.within(what))?;
        Ok(Self(Items::Encoded { input: start, count: count as usize }))
    }

    /// Emits each item as `emit` says, for items whose shape depends on their container.
    pub(crate) fn emit_each<S: Sink>(&self, out: &mut S, mut emit: impl FnMut(T, &mut S)) {
        for (index, item) in self.iter().enumerate() {
            out.enter_item(index);
            emit(item, out);
            out.leave();
        }
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<'a, T> From<&'a [T]> for List<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self::new(items)
    }
}

impl<'a, T: Field<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: Field<'a> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(feature = "defmt")]
impl<'a, T: Field<'a> + defmt::Format> defmt::Format for List<'a, T> {
    fn format(&self, out: defmt::Formatter<'_>) {
        self.iter().for_each(|item| defmt::write!(out, "{} ", item));
    }
}

/// The list of feature sections: a u32 count, then the items.
impl<'a, T: Field<'a>> Field<'a> for List<'a, T> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        Counted::<u32>::parse(input)
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        Counted::<u32>::emit(self, out);
    }
}

impl<'a, N: Integer, T: Field<'a>> Encoding<'a, List<'a, T>> for Counted<N> {
    fn parse(input: &mut Cursor<'a>) -> Result<List<'a, T>> {
        let count = N::parse(input)?;
        List::take(input, count.widen(), "")
    }

    fn emit<S: Sink>(list: &List<'a, T>, out: &mut S) {
        out.count::<N>("nr", list.len());
        ToEnd::emit(list, out);
    }
}

/// As many items as parse. What follows them is the tail of their record or section.
impl<'a, T: Field<'a>> Encoding<'a, List<'a, T>> for ToEnd {
    fn parse(input: &mut Cursor<'a>) -> Result<List<'a, T>> {
        let start = *input;
        let count = core::iter::from_fn(|| input.attempt(T::parse)).count();
        Ok(List(Items::Encoded { input: start, count }))
    }

    fn emit<S: Sink>(list: &List<'a, T>, out: &mut S) {
        list.emit_each(out, |item, out| item.emit(out));
    }
}
