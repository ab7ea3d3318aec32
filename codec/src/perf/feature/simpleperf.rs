//! The symbols in simpleperf's FILE and FILE2 features (its `record_file_format.h`).
//!
//! Both are a run of entries, each after its u32 length. FILE's are fixed fields, and FILE2's are
//! protocol buffers. These are views: a feature is written back from its own bytes.

use super::{FeatureId, RawFeature};
use crate::cursor::Cursor;
use crate::field::constants;
use crate::{ErrorKind, Result};

const WHAT: &str = "a file in simpleperf's symbols";

impl FeatureId {
    /// simpleperf's symbols, in their first form.
    pub const SIMPLEPERF_FILE: Self = Self(128);
    /// simpleperf's symbols, as protocol buffers.
    pub const SIMPLEPERF_FILE2: Self = Self(132);
}

constants! {
    /// What a [`SimpleperfFile`] is, and so what the addresses of its symbols mean.
    pub struct SimpleperfFileKind(u32) {
        /// The kernel. They are addresses in memory.
        KERNEL = 0,
        /// A kernel module. They are addresses in the file.
        KERNEL_MODULE = 1,
        /// An ELF file. They are addresses in the file.
        ELF = 2,
        /// Android bytecode. They are offsets in the file.
        DEX = 3,
    }
}

/// A sampled file, with the symbols that were hit in it.
#[derive(Clone, Copy, Debug)]
pub struct SimpleperfFile<'a> {
    /// Its path, as in its mappings.
    pub path: &'a [u8],
    /// What it is.
    pub kind: SimpleperfFileKind,
    /// The lowest address of its code.
    pub min_address: u64,
    /// Where that address lies in the file, or for a module in its mapping. Old versions leave
    /// it out, and take it to start the mapping.
    pub min_address_offset: Option<u64>,
    symbols: Cursor<'a>,
    is_message: bool,
}

#[cfg(feature = "defmt")]
impl defmt::Format for SimpleperfFile<'_> {
    fn format(&self, out: defmt::Formatter<'_>) {
        defmt::write!(out, "{=[u8]:a} ({})", self.path, self.kind);
    }
}

/// A function of a [`SimpleperfFile`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SimpleperfSymbol<'a> {
    /// Where it starts.
    pub address: u64,
    /// Its length in bytes.
    pub len: u32,
    /// Its name, as the linker spells it.
    pub name: &'a [u8],
}

impl<'a> SimpleperfFile<'a> {
    /// The files in `feature`: none unless it is FILE or FILE2. An error ends them.
    pub fn all_in(feature: &RawFeature<'a>) -> impl Iterator<Item = Result<Self>> + use<'a> {
        let is_message = feature.id == FeatureId::SIMPLEPERF_FILE2;
        let has_files = is_message || feature.id == FeatureId::SIMPLEPERF_FILE;
        let bytes = if has_files { feature.bytes } else { &[] };
        items(Cursor::new(bytes, feature.offset, feature.order), move |input| {
            let len: u32 = input.read(WHAT)?;
            let entry = input.split(len.into()).map_err(|error| error.within(WHAT))?;
            if is_message { Self::from_message(entry) } else { Self::from_fields(entry) }
        })
    }

    /// Its symbols. An error ends them.
    pub fn symbols(&self) -> impl Iterator<Item = Result<SimpleperfSymbol<'a>>> + use<'a> {
        let is_message = self.is_message;
        let symbol = move |input: &mut Cursor<'a>| match is_message {
            false => symbol_from_fields(input).map(Some),
            true => match field(input)? {
                (4, Value::Bytes(message)) => symbol_from_message(message).map(Some),
                _ => Ok(None),
            },
        };
        items(self.symbols, symbol).filter_map(Result::transpose)
    }

    fn from_fields(mut input: Cursor<'a>) -> Result<Self> {
        let path = terminated(&mut input)?;
        let (kind, min_address) = (input.read(WHAT)?, input.read(WHAT)?);
        let count: u32 = input.read(WHAT)?;
        let mut symbols = input;
        (0..count).try_for_each(|_| symbol_from_fields(&mut input).map(drop))?;
        let symbols = symbols.split(input.offset() - symbols.offset())?;
        let has_offset =
            matches!(kind, SimpleperfFileKind::ELF | SimpleperfFileKind::KERNEL_MODULE);
        let min_address_offset =
            input.read(WHAT).ok().filter(|&offset| has_offset && offset != u64::MAX);
        Ok(Self { path, kind, min_address, min_address_offset, symbols, is_message: false })
    }

    fn from_message(symbols: Cursor<'a>) -> Result<Self> {
        let (kind, min_address_offset) = (SimpleperfFileKind::KERNEL, None);
        let mut file =
            Self { path: &[], kind, min_address: 0, min_address_offset, symbols, is_message: true };
        for item in items(symbols, field) {
            match item? {
                (1, Value::Bytes(path)) => file.path = path.rest(),
                (2, Value::Number(kind)) => file.kind = SimpleperfFileKind(kind as u32),
                (3, Value::Number(address)) => file.min_address = address,
                // A message for each kind, whose only field is left out when it is 0.
                (6 | 7, Value::Bytes(details)) => {
                    file.min_address_offset = match items(details, field).next().transpose()? {
                        Some((1, Value::Number(offset))) => (offset != u64::MAX).then_some(offset),
                        _ => Some(0),
                    };
                }
                _ => {}
            }
        }
        Ok(file)
    }
}

fn items<'a, T>(
    mut input: Cursor<'a>,
    parse: impl Fn(&mut Cursor<'a>) -> Result<T>,
) -> impl Iterator<Item = Result<T>> {
    core::iter::from_fn(move || {
        (!input.rest().is_empty()).then(|| parse(&mut input).inspect_err(|_| _ = input.take_rest()))
    })
}

fn terminated<'a>(input: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let text = input.rest().split(|&byte| byte == 0).next().unwrap_or_default();
    input.take(text.len() as u64 + 1).map(|_| text).map_err(|error| error.within(WHAT))
}

fn symbol_from_fields<'a>(input: &mut Cursor<'a>) -> Result<SimpleperfSymbol<'a>> {
    Ok(SimpleperfSymbol {
        address: input.read(WHAT)?,
        len: input.read(WHAT)?,
        name: terminated(input)?,
    })
}

fn symbol_from_message(message: Cursor<'_>) -> Result<SimpleperfSymbol<'_>> {
    items(message, field).try_fold(SimpleperfSymbol::default(), |symbol, item| {
        Ok(match item? {
            (1, Value::Number(address)) => SimpleperfSymbol { address, ..symbol },
            (2, Value::Number(len)) => SimpleperfSymbol { len: len as u32, ..symbol },
            (3, Value::Bytes(name)) => SimpleperfSymbol { name: name.rest(), ..symbol },
            _ => symbol,
        })
    })
}

/// The value of a protocol buffer's field. The libraries for those need an allocator.
enum Value<'a> {
    Number(u64),
    Bytes(Cursor<'a>),
}

fn field<'a>(input: &mut Cursor<'a>) -> Result<(u64, Value<'a>)> {
    let key = varint(input)?;
    let len = match key & 7 {
        0 => return Ok((key >> 3, Value::Number(varint(input)?))),
        1 => 8,
        2 => varint(input)?,
        5 => 4,
        _ => return Err(input.error(ErrorKind::Invalid, "a protocol buffer's key", key)),
    };
    Ok((key >> 3, Value::Bytes(input.split(len).map_err(|error| error.within(WHAT))?)))
}

fn varint(input: &mut Cursor<'_>) -> Result<u64> {
    let (number, rest) = postcard::take_from_bytes::<u64>(input.rest())
        .map_err(|_| input.error(ErrorKind::Invalid, "a protocol buffer's number", 0))?;
    input.take((input.rest().len() - rest.len()) as u64).map(|_| number)
}
