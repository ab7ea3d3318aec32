//! The building blocks of records and features.
//!
//! A structure is declared once, with [`fields!`], in wire order. That declaration gives its
//! parser, its encoder and its field listing.

mod list;
mod macros;
mod text;
mod words;

pub use list::List;
pub(crate) use macros::{constants, encoding_or_plain, fields, flags, markers, packed};
pub use text::Text;
pub use words::Words;

use crate::cursor::Cursor;
use crate::sink::Sink;
use crate::{ByteOrder, ErrorKind, Result, Value};

/// A value with one usual encoding.
pub trait Field<'a>: Copy {
    /// Its length in bytes, if that is always the same.
    const SIZE: Option<usize> = None;

    fn parse(input: &mut Cursor<'a>) -> Result<Self>;
    fn emit<S: Sink>(&self, out: &mut S);
}

/// One of several encodings of a `T`.
pub(crate) trait Encoding<'a, T> {
    const SIZE: Option<usize> = None;

    fn parse(input: &mut Cursor<'a>) -> Result<T>;
    fn emit<S: Sink>(value: &T, out: &mut S);
}

/// The type's usual encoding.
pub(crate) struct Plain;
/// A number that is shown in hexadecimal.
pub(crate) struct Hex;
/// All that is left of the record.
pub(crate) struct ToEnd;
/// Exactly `N` bytes.
pub(crate) struct Width<const N: usize>;
/// A length or count of type `N`, then the contents.
pub(crate) struct Counted<N>(N);
/// A field that older writers leave off the end.
pub(crate) struct IfPresent;

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub(crate) fn read<T: Field<'a>>(&mut self, what: &'static str) -> Result<T> {
        self.read_as::<Plain, T>(what)
    }

    #[inline(always)]
    pub(crate) fn read_as<E: Encoding<'a, T>, T>(&mut self, what: &'static str) -> Result<T> {
        E::parse(self).map_err(|error| error.within(what))
    }

    /// The field if `present`, and otherwise its default.
    #[inline(always)]
    pub(crate) fn read_if<T: Field<'a> + Default>(
        &mut self,
        present: bool,
        what: &'static str,
    ) -> Result<T> {
        if present { self.read(what) } else { Ok(T::default()) }
    }
}

/// Writes named fields to a [`Sink`].
pub(crate) trait PutField: Sink + Sized {
    #[inline(always)]
    fn field<'a, T: Field<'a>>(&mut self, name: &'static str, value: &T) {
        self.field_as::<Plain, T>(name, value);
    }

    #[inline(always)]
    fn field_as<'a, E: Encoding<'a, T>, T>(&mut self, name: &'static str, value: &T) {
        self.enter(name);
        E::emit(value, self);
        self.leave();
    }

    #[inline(always)]
    fn field_if<'a, T: Field<'a>>(&mut self, present: bool, name: &'static str, value: &T) {
        if present {
            self.field(name, value);
        }
    }

    /// Writes a length or count as an `N`, and refuses one that does not fit.
    #[inline(always)]
    fn count<N: Integer>(&mut self, name: &'static str, count: usize) {
        let narrow = N::from_count(count).unwrap_or_else(|| {
            self.refuse(ErrorKind::NoRoom, name, count as u64);
            N::default()
        });
        self.enter(name);
        narrow.put(self, Value::Unsigned(count as u64));
        self.leave();
    }

    /// Refuses a list whose length is fixed by another field, unless it has that length.
    #[inline(always)]
    fn require_len(&mut self, what: &'static str, len: usize, expected: usize) {
        if len != expected {
            self.refuse(ErrorKind::Invalid, what, len as u64);
        }
    }
}

impl<S: Sink> PutField for S {}

/// An integer in the file's byte order.
pub(crate) trait Integer: for<'a> Field<'a> + Default {
    fn from_count(count: usize) -> Option<Self>;
    fn widen(self) -> u64;
    fn put<S: Sink>(self, out: &mut S, value: Value<'_>);
}

macro_rules! integers {
    ($($int:ty => $shown:ident,)*) => {$(
        impl Integer for $int {
            #[inline(always)]
            fn from_count(count: usize) -> Option<Self> {
                count.try_into().ok()
            }

            #[inline(always)]
            fn widen(self) -> u64 {
                self as u64
            }

            #[inline(always)]
            fn put<S: Sink>(self, out: &mut S, value: Value<'_>) {
                let bytes = match out.order() {
                    ByteOrder::Little => self.to_le_bytes(),
                    ByteOrder::Big => self.to_be_bytes(),
                };
                out.put_value(&bytes, value);
            }
        }

        impl Field<'_> for $int {
            const SIZE: Option<usize> = Some(size_of::<Self>());

            #[inline(always)]
            fn parse(input: &mut Cursor<'_>) -> Result<Self> {
                let bytes = input.array()?;
                Ok(match input.order {
                    ByteOrder::Little => Self::from_le_bytes(bytes),
                    ByteOrder::Big => Self::from_be_bytes(bytes),
                })
            }

            #[inline(always)]
            fn emit<S: Sink>(&self, out: &mut S) {
                self.put(out, Value::$shown((*self).into()));
            }
        }
    )*};
}

integers! {
    u8 => Unsigned,
    u16 => Unsigned,
    u32 => Unsigned,
    u64 => Unsigned,
    i16 => Signed,
    i32 => Signed,
    i64 => Signed,
}

impl Field<'_> for f64 {
    fn parse(input: &mut Cursor<'_>) -> Result<Self> {
        u64::parse(input).map(Self::from_bits)
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        self.to_bits().put(out, Value::Float(*self));
    }
}

impl<const N: usize> Field<'_> for [u8; N] {
    const SIZE: Option<usize> = Some(N);

    fn parse(input: &mut Cursor<'_>) -> Result<Self> {
        input.array()
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.put_value(self, Value::Bytes(self));
    }
}

impl<'a, T: Field<'a>> Encoding<'a, T> for Plain {
    const SIZE: Option<usize> = T::SIZE;

    #[inline(always)]
    fn parse(input: &mut Cursor<'a>) -> Result<T> {
        T::parse(input)
    }

    #[inline(always)]
    fn emit<S: Sink>(value: &T, out: &mut S) {
        value.emit(out);
    }
}

impl<'a, T: Integer> Encoding<'a, T> for Hex {
    const SIZE: Option<usize> = T::SIZE;

    #[inline(always)]
    fn parse(input: &mut Cursor<'a>) -> Result<T> {
        T::parse(input)
    }

    #[inline(always)]
    fn emit<S: Sink>(value: &T, out: &mut S) {
        value.put(out, Value::Hex(value.widen()));
    }
}

impl<'a> Encoding<'a, &'a [u8]> for ToEnd {
    #[inline]
    fn parse(input: &mut Cursor<'a>) -> Result<&'a [u8]> {
        Ok(input.take_rest())
    }

    #[inline]
    fn emit<S: Sink>(value: &&'a [u8], out: &mut S) {
        if !value.is_empty() {
            out.put_value(value, Value::Bytes(value));
        }
    }
}

impl<'a, N: Integer> Encoding<'a, &'a [u8]> for Counted<N> {
    #[inline]
    fn parse(input: &mut Cursor<'a>) -> Result<&'a [u8]> {
        let len = N::parse(input)?;
        input.take(len.widen())
    }

    #[inline]
    fn emit<S: Sink>(value: &&'a [u8], out: &mut S) {
        out.count::<N>("size", value.len());
        ToEnd::emit(value, out);
    }
}

impl<'a, T: Field<'a>> Encoding<'a, Option<T>> for IfPresent {
    fn parse(input: &mut Cursor<'a>) -> Result<Option<T>> {
        Ok(input.attempt(T::parse))
    }

    fn emit<S: Sink>(value: &Option<T>, out: &mut S) {
        if let Some(value) = value {
            value.emit(out);
        }
    }
}

impl Cursor<'_> {
    /// What `parse` reads, or `None` with nothing consumed.
    pub(crate) fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        let mut ahead = *self;
        parse(&mut ahead).ok().inspect(|_| *self = ahead)
    }
}

pub(crate) const fn add_sizes(a: Option<usize>, b: Option<usize>) -> Option<usize> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        _ => None,
    }
}

/// The bytes that bring `len` up to a multiple of `unit`.
#[inline(always)]
pub(crate) const fn padding(len: usize, unit: usize) -> usize {
    len.wrapping_neg() % unit
}
