//! The `abi` file: a line of `name value` for each size and offset of a sample file.

use core::fmt;

use super::{Platform, Revision};
use crate::{Error, ErrorKind, Result};

macro_rules! keys {
    ($($key:ident = $name:literal,)*) => {
        /// A key of the `abi` file. They are declared in the order that OProfile writes them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub enum AbiKey {
            $(#[doc = concat!("`", $name, "`")] $key,)*
        }

        impl AbiKey {
            /// Every key. A file has either `sizeof_time_t` or `sizeof_u64`.
            pub const ALL: &[Self] = &[$(Self::$key,)*];

            /// Its name in the file.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$key => $name,)*
                }
            }
        }
    };
}

keys! {
    SizeofDouble = "sizeof_double",
    SizeofTimeT = "sizeof_time_t",
    SizeofU64 = "sizeof_u64",
    SizeofU8 = "sizeof_u8",
    SizeofU32 = "sizeof_u32",
    SizeofInt = "sizeof_int",
    SizeofUnsignedInt = "sizeof_unsigned_int",
    SizeofKey = "sizeof_odb_key_t",
    SizeofIndex = "sizeof_odb_index_t",
    SizeofValue = "sizeof_odb_value_t",
    SizeofNodeNr = "sizeof_odb_node_nr_t",
    SizeofDescr = "sizeof_odb_descr_t",
    SizeofNode = "sizeof_odb_node_t",
    SizeofHeader = "sizeof_struct_opd_header",
    NodeKey = "offsetof_node_key",
    NodeValue = "offsetof_node_value",
    NodeNext = "offsetof_node_next",
    DescrSize = "offsetof_descr_size",
    DescrCurrentSize = "offsetof_descr_current_size",
    Magic = "offsetof_header_magic",
    Version = "offsetof_header_version",
    CpuType = "offsetof_header_cpu_type",
    CtrEvent = "offsetof_header_ctr_event",
    CtrUm = "offsetof_header_ctr_um",
    CtrCount = "offsetof_header_ctr_count",
    IsKernel = "offsetof_header_is_kernel",
    CpuSpeed = "offsetof_header_cpu_speed",
    Mtime = "offsetof_header_mtime",
    CgToIsKernel = "offsetof_header_cg_to_is_kernel",
    AnonStart = "offsetof_header_anon_start",
    CgToAnonStart = "offsetof_header_cg_to_anon_start",
    LittleEndian = "little_endian",
}

/// The values of an `abi` file. [`Display`](fmt::Display) writes the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Abi {
    values: [Option<u16>; AbiKey::ALL.len()],
}

impl Abi {
    /// Today's format, as a C compiler lays it out on the machine that this code runs on.
    pub const NATIVE: Self = Platform::NATIVE.abi(Revision::V13);

    pub(super) const EMPTY: Self = Self { values: [None; AbiKey::ALL.len()] };

    /// Reads an `abi` file. Words that are no known key are passed over, and of two values for
    /// one key the later counts.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut abi = Self::EMPTY;
        let mut words = words(text);
        while let Some((offset, word)) = words.next() {
            let is_named = |key: &&AbiKey| key.name().as_bytes().eq_ignore_ascii_case(word);
            let Some(&key) = AbiKey::ALL.iter().find(is_named) else { continue };
            let value = words.next().and_then(|(_, word)| str::from_utf8(word).ok()?.parse().ok());
            let missing = || Error::new(ErrorKind::Missing, offset as u64, "the key's value", 0);
            abi.set(key, Some(value.ok_or_else(missing)?));
        }
        Ok(abi)
    }

    /// Whether the start of a file reads like an `abi` file.
    pub fn is_likely(text: &[u8]) -> bool {
        let name = AbiKey::SizeofHeader.name().as_bytes();
        let mut pairs = words(text).zip(words(text).skip(1));
        pairs.any(|((_, word), (_, next))| {
            word.eq_ignore_ascii_case(name) && next.iter().all(u8::is_ascii_digit)
        })
    }

    /// The value of `key`, if it has one.
    pub fn get(&self, key: AbiKey) -> Option<u16> {
        self.values.get(key as usize).copied().flatten()
    }

    /// Gives `key` a value, or removes it.
    #[expect(clippy::indexing_slicing, reason = "there is a place for each key")]
    pub const fn set(&mut self, key: AbiKey, value: Option<u16>) {
        self.values[key as usize] = value;
    }

    /// Each key that has a value.
    pub fn iter(&self) -> impl Iterator<Item = (AbiKey, u16)> + '_ {
        AbiKey::ALL.iter().filter_map(|&key| Some((key, self.get(key)?)))
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|(key, value)| writeln!(out, "{} {value}", key.name()))
    }
}

/// Each word with its offset. Bytes outside ASCII, such as a byte order mark, are in no word.
fn words(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let pieces = text.split(|byte| !byte.is_ascii_graphic());
    let placed = pieces.scan(0, |next, word| {
        let offset = *next;
        *next += word.len() + 1;
        Some((offset, word))
    });
    placed.filter(|(_, word)| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use std::format;
    use std::string::ToString;

    use super::*;

    #[test]
    fn a_file_that_went_through_an_editor_reads_the_same() {
        let clean = Abi::NATIVE.to_string();
        let edited = format!("\u{feff}# from the board\r\n\r\n{}", clean.replace('\n', " \r\n"));
        for text in [clean, edited.to_uppercase()] {
            assert!(Abi::is_likely(text.as_bytes()));
            assert_eq!(Abi::parse(text.as_bytes()), Ok(Abi::NATIVE));
        }
    }

    #[test]
    fn a_key_without_a_number_is_placed() {
        let error = Abi::parse(b"sizeof_u8 1\nsizeof_u32 four\n").unwrap_err();
        assert_eq!(error.to_string(), "at byte 12, the key's value is missing");
    }
}
