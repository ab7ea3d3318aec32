//! The start of a file. A pipe has only the magic and the length 16; a seekable file goes on:
//!
//! ```text
//! 0 magic | 8 length | 16 attr stride | 24 attrs | 40 data | 56 event types | 72 feature bitmap
//! ```
//!
//! Sections may lie in any order, except that the feature table follows the data.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::{FeatureId, StoredAttr};
use crate::cursor::Cursor;
use crate::field::{Field, fields};
use crate::sink::{Fill, Sink};
use crate::{ByteOrder, Error, ErrorKind, Result};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
/// The same bytes in both orders.
const OLD_MAGIC: [u8; 8] = *b"PERFFILE";
const PIPE_LEN: u64 = 16;
const LEN_WITHOUT_FEATURES: u64 = 72;

#[derive(Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct HeaderBytes {
    magic: [u8; 8],
    len: [u8; 8],
    attr_stride: [u8; 8],
    sections: [[[u8; 8]; 2]; 3],
    features: [[u8; 8]; 4],
}

fields! {
    /// A range of a file.
    pub struct Section {
        /// Where it starts.
        pub offset: u64,
        /// Its length in bytes.
        pub size: u64,
    }
}

impl Section {
    pub(crate) const LEN: u64 = 16;

    /// Where it ends.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.size)
    }

    pub(crate) fn of<'a>(&self, file: &'a [u8], what: &'static str) -> Result<&'a [u8]> {
        let mut input = Cursor::new(file, 0, ByteOrder::NATIVE);
        let bytes = input.take(self.offset).and_then(|_| input.take(self.size));
        bytes.map_err(|_| Error::new(ErrorKind::Truncated, self.offset, what, self.size))
    }
}

/// The first bytes of a perf.data file.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Header {
    /// The byte order of the whole file.
    pub order: ByteOrder,
    /// Whether the magic is `PERFFILE`, as before Linux 3.4.
    pub old_magic: bool,
    /// The sections of a seekable file. A pipe has none: all it holds arrives as records.
    pub file: Option<FileHeader>,
}

/// Where the parts of a seekable file lie.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct FileHeader {
    /// The header's length: 104, or 72 before there were features.
    pub len: u64,
    /// The length of an entry in `attrs`: an attr and a [`Section`].
    pub attr_stride: u64,
    /// The events.
    pub attrs: Section,
    /// The records. Its size is 0 if the recorder was killed.
    pub data: Section,
    /// Names of tracepoints, in old files.
    pub event_types: Section,
    /// Which features the file has.
    pub features: FeatureSet,
    /// Whether the bitmap is big-endian in 32-bit words, as from a 32-bit machine.
    pub narrow_bitmap: bool,
}

/// An entry of a seekable file's attrs section.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AttrEntry<'a> {
    /// The event's settings.
    pub attr: StoredAttr<'a>,
    /// Where its ids lie, as 64-bit words.
    pub ids: Section,
}

/// A set of features, numbered 0 to 255.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct FeatureSet(pub [u64; 4]);

impl FeatureSet {
    /// Whether it holds `id`.
    pub fn contains(&self, id: FeatureId) -> bool {
        id.0 < 256
            && self.0.get(id.0 as usize / 64).is_some_and(|word| word >> (id.0 % 64) & 1 != 0)
    }

    /// Adds `id`, and tells whether it is new and in range.
    pub fn insert(&mut self, id: FeatureId) -> bool {
        let is_new = id.0 < 256 && !self.contains(id);
        if let Some(word) = self.0.get_mut(id.0 as usize / 64).filter(|_| is_new) {
            *word |= 1 << (id.0 % 64);
        }
        is_new
    }

    /// The features in rising order, which is the order of the feature table.
    pub fn iter(&self) -> impl Iterator<Item = FeatureId> + use<> {
        let set = *self;
        (0..256).map(FeatureId).filter(move |&id| set.contains(id))
    }
}

impl Header {
    /// The most bytes that [`Header::parse`] needs.
    pub const MAX_LEN: usize = size_of::<HeaderBytes>();

    /// Whether `bytes` start with one of perf's magic numbers.
    pub fn has_magic(bytes: &[u8]) -> bool {
        [MAGIC.to_le_bytes(), MAGIC.to_be_bytes(), OLD_MAGIC]
            .iter()
            .any(|magic| bytes.starts_with(magic))
    }

    /// Decodes the start of a file, or gives `None` if it needs more bytes.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let mut stored = HeaderBytes::default();
        stored.as_mut_bytes().iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        if bytes.len() >= 8 && !Self::has_magic(bytes) {
            return Err(Error::new(
                ErrorKind::Invalid,
                0,
                "the magic number",
                u64::from_le_bytes(stored.magic),
            ));
        }
        if (bytes.len() as u64) < PIPE_LEN {
            return Ok(None);
        }
        let old_magic = stored.magic == OLD_MAGIC;
        let is_big = if old_magic {
            u64::from_be_bytes(stored.len) <= 0xffff
        } else {
            stored.magic == MAGIC.to_be_bytes()
        };
        let order = if is_big { ByteOrder::Big } else { ByteOrder::Little };
        let file = match order.word(stored.len) {
            PIPE_LEN => None,
            len @ (LEN_WITHOUT_FEATURES | 104..=0xffff) => {
                if (bytes.len() as u64) < len.min(Self::MAX_LEN as u64) {
                    return Ok(None);
                }
                Some(FileHeader::decode(&stored, len, order))
            }
            len => return Err(Error::new(ErrorKind::Invalid, 8, "the header's length", len)),
        };
        Ok(Some(Self { order, old_magic, file }))
    }

    /// How many bytes [`Header::emit`] writes.
    pub fn encoded_len(&self) -> usize {
        self.file.map_or(PIPE_LEN, |file| file.len).min(Self::MAX_LEN as u64) as usize
    }

    /// Encodes the header into the start of `buffer`, and returns its length.
    pub fn emit(&self, buffer: &mut [u8]) -> Result<usize> {
        self.emit_to(&mut Fill::new(buffer, self.encoded_len(), self.order)?);
        Ok(self.encoded_len())
    }

    pub(crate) fn emit_to<S: Sink>(&self, out: &mut S) {
        if self.old_magic {
            out.put(&OLD_MAGIC)
        } else {
            MAGIC.emit(out)
        }
        let Some(file) = self.file else { return PIPE_LEN.emit(out) };
        file.len.emit(out);
        file.attr_stride.emit(out);
        [file.attrs, file.data, file.event_types].iter().for_each(|section| section.emit(out));
        if file.len > LEN_WITHOUT_FEATURES {
            file.features.0.iter().for_each(|word| {
                word.rotate_left(if file.narrow_bitmap { 32 } else { 0 }).emit(out)
            });
        }
    }

    /// Where the records start, and where they end unless that is the end of the file.
    pub fn records(&self) -> (u64, Option<u64>) {
        match self.file {
            Some(file) => (file.data.offset, (!file.is_unfinished()).then(|| file.data.end())),
            None => (PIPE_LEN, None),
        }
    }
}

impl FileHeader {
    fn decode(stored: &HeaderBytes, len: u64, order: ByteOrder) -> Self {
        let [attrs, data, event_types] = stored
            .sections
            .map(|[offset, size]| Section { offset: order.word(offset), size: order.word(size) });
        let words = if len > LEN_WITHOUT_FEATURES {
            stored.features.map(|word| order.word(word))
        } else {
            [0; 4]
        };
        // The bitmap is an array of C longs, and nearly all features are numbered below 32.
        let [first, ..] = words;
        let narrow_bitmap =
            order == ByteOrder::Big && (first >> 32).count_ones() > (first as u32).count_ones();
        let features =
            FeatureSet(words.map(|word| word.rotate_left(if narrow_bitmap { 32 } else { 0 })));
        Self {
            len,
            attr_stride: order.word(stored.attr_stride),
            attrs,
            data,
            event_types,
            features,
            narrow_bitmap,
        }
    }

    /// Whether the recorder ended before it could finish the file. The records then run to the
    /// end of the file, and the features in the bitmap were never written.
    pub fn is_unfinished(&self) -> bool {
        self.data.size == 0
    }

    /// Decodes the `bytes` of the attrs section.
    pub fn attr_entries<'a>(
        &self,
        bytes: &'a [u8],
        order: ByteOrder,
    ) -> impl Iterator<Item = Result<AttrEntry<'a>>> + use<'a> {
        let mut input = Cursor::new(bytes, self.attrs.offset, order);
        let attr_len = self.attr_stride.saturating_sub(Section::LEN);
        core::iter::from_fn(move || {
            (!input.rest().is_empty()).then(|| {
                StoredAttr::take(&mut input, attr_len)
                    .and_then(|attr| {
                        Ok(AttrEntry { attr, ids: input.read("the place of an event's ids")? })
                    })
                    .inspect_err(|_| _ = input.take_rest())
            })
        })
    }

    /// Where the feature table lies.
    pub fn feature_table(&self) -> Section {
        let count = if self.is_unfinished() { 0 } else { self.features.iter().count() };
        Section { offset: self.data.end(), size: count as u64 * Section::LEN }
    }

    /// Where each feature lies, given the `bytes` of the feature table, or as many as are left of them.
    pub fn feature_sections<'a>(
        &self,
        bytes: &'a [u8],
        order: ByteOrder,
    ) -> impl Iterator<Item = (FeatureId, Section)> + use<'a> {
        let mut input = Cursor::new(bytes, self.data.end(), order);
        self.features.iter().map_while(move |id| Some((id, Section::parse(&mut input).ok()?)))
    }
}
