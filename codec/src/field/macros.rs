//! Declarations that give a type together with its parser and encoder.

/// Declares structures whose fields follow one another on the wire. `as E` picks an
/// [`Encoding`](super::Encoding) other than the type's usual one.
macro_rules! fields {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident $(<$life:lifetime>)? {
            $($(#[$field_meta:meta])* pub $field:ident: $ty:ty $(as $encoding:ty)?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name $(<$life>)? {
            $($(#[$field_meta])* pub $field: $ty,)*
        }

        impl<'a> $crate::field::Field<'a> for $name $(<$life>)? {
            const SIZE: Option<usize> = {
                use $crate::field::{Encoding, add_sizes, encoding_or_plain};
                let size = Some(0);
                $(let size = add_sizes(size, <encoding_or_plain!($($encoding)?) as Encoding<$ty>>::SIZE);)*
                size
            };

            #[inline]
            fn parse(input: &mut $crate::cursor::Cursor<'a>) -> $crate::Result<Self> {
                use $crate::field::encoding_or_plain;
                Ok(Self {$(
                    $field: input.read_as::<encoding_or_plain!($($encoding)?), $ty>(
                        concat!(stringify!($name), ".", stringify!($field))
                    )?,
                )*})
            }

            #[inline]
            fn emit<S: $crate::sink::Sink>(&self, out: &mut S) {
                use $crate::field::{PutField, encoding_or_plain};
                $(out.field_as::<encoding_or_plain!($($encoding)?), $ty>(stringify!($field), &self.$field);)*
            }
        }
    )*};
}

/// Declares structures without fields.
macro_rules! markers {
    ($($(#[$meta:meta])* pub struct $name:ident;)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name;

        impl $crate::field::Field<'_> for $name {
            fn parse(_: &mut $crate::cursor::Cursor<'_>) -> $crate::Result<Self> {
                Ok(Self)
            }

            fn emit<S: $crate::sink::Sink>(&self, _: &mut S) {}
        }
    )*};
}

macro_rules! encoding_or_plain {
    () => {
        $crate::field::Plain
    };
    ($encoding:ty) => {
        $encoding
    };
}

/// Declares an integer newtype with named values. Unnamed values survive.
macro_rules! constants {
    (
        $(#[$meta:meta])*
        pub struct $name:ident($int:ty) {
            $($(#[$value_meta:meta])* $constant:ident = $value:expr,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name(pub $int);

        impl $name {
            $($(#[$value_meta])* pub const $constant: Self = Self($value);)*

            /// The name of this value, if it has one.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self.name() {
                    Some(name) => out.write_str(name),
                    None => self.0.fmt(out),
                }
            }
        }

        $crate::field::flags!(@field $name($int));
    };
}

/// Declares a set of flags. Unnamed bits survive.
macro_rules! flags {
    (@field $name:ident($int:ty)) => {
        impl $crate::field::Field<'_> for $name {
            const SIZE: Option<usize> = Some(size_of::<$int>());

            #[inline]
            fn parse(input: &mut $crate::cursor::Cursor<'_>) -> $crate::Result<Self> {
                <$int as $crate::field::Field>::parse(input).map(Self)
            }

            #[inline]
            fn emit<S: $crate::sink::Sink>(&self, out: &mut S) {
                $crate::field::Integer::put(self.0, out, $crate::Value::Named(self));
            }
        }
    };
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident($int:ty) {
            $($(#[doc = $doc:literal])* $flag:ident = $value:expr,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name(pub $int);

        bitflags::bitflags! {
            impl $name: $int {
                $($(#[doc = $doc])* const $flag = $value;)*
                const _ = !0;
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                if self.0 == 0 { out.write_str("0") } else { bitflags::parser::to_writer(self, out) }
            }
        }

        $crate::field::flags!(@field $name($int));
    )*};
}

/// Declares structures that are packed into one u64, from bit 0 up.
///
/// With `c_bitfield = true` the word is a C bitfield, which a big-endian compiler fills from the top.
macro_rules! packed {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident (c_bitfield = $c_bitfield:literal) {
            $($(#[$field_meta:meta])* pub $field:ident: $ty:ty = $start:literal..$end:literal,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $ty,)*
        }

        impl $name {
            /// Unpacks the word as a little-endian machine holds it.
            pub fn from_bits(word: u64) -> Self {
                Self::unpack(word, false)
            }

            /// Packs the word as a little-endian machine holds it. Bits beyond a field's width are dropped.
            pub fn to_bits(self) -> u64 {
                self.pack(false)
            }

            #[inline]
            fn unpack(word: u64, from_top: bool) -> Self {
                Self {$(
                    $field: {
                        let shift = if from_top { 64 - $end } else { $start };
                        <$ty>::try_from((word >> shift) & (u64::MAX >> (64 - ($end - $start)))).unwrap_or_default()
                    },
                )*}
            }

            #[inline]
            fn pack(self, from_top: bool) -> u64 {
                let mut word = 0;
                $(
                    let shift = if from_top { 64 - $end } else { $start };
                    word |= (u64::from(self.$field) & (u64::MAX >> (64 - ($end - $start)))) << shift;
                )*
                word
            }
        }

        impl $crate::field::Field<'_> for $name {
            const SIZE: Option<usize> = Some(8);

            #[inline]
            fn parse(input: &mut $crate::cursor::Cursor<'_>) -> $crate::Result<Self> {
                let word = <u64 as $crate::field::Field>::parse(input)?;
                Ok(Self::unpack(word, $c_bitfield && input.order == $crate::ByteOrder::Big))
            }

            #[inline]
            fn emit<S: $crate::sink::Sink>(&self, out: &mut S) {
                let word = self.pack($c_bitfield && out.order() == $crate::ByteOrder::Big);
                $crate::field::Integer::put(word, out, $crate::Value::Named(self));
            }
        }
    )*};
}

pub(crate) use {constants, encoding_or_plain, fields, flags, markers, packed};
