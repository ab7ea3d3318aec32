//! The file header and the section headers, which are what differs between C compilers.

use crate::cursor::Cursor;
use crate::field::{Field, PutField, constants};
use crate::sink::Sink;
use crate::{ByteOrder, Result, Value};

const IDENT: &[u8; 16] = b"!!SGIfeedback!!\0";

/// How a C compiler laid the file out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Layout {
    /// The byte order.
    pub order: ByteOrder,
    /// Whether 64-bit fields are aligned to 8 bytes, which pads both headers. On i386 they are not.
    pub is_padded: bool,
}

impl Layout {
    /// IRIX, where the format comes from.
    pub const MIPS: Self = Self { order: ByteOrder::Big, is_padded: true };
    /// x86-64, ARM and RISC-V.
    pub const X86_64: Self = Self { order: ByteOrder::Little, is_padded: true };
    /// 32-bit x86.
    pub const I386: Self = Self { order: ByteOrder::Little, is_padded: false };
    /// The machine that this code runs on.
    pub const NATIVE: Self = Self { order: ByteOrder::NATIVE, is_padded: align_of::<u64>() == 8 };

    pub(super) fn header_len(self) -> u64 {
        if self.is_padded { 80 } else { 76 }
    }

    pub(super) fn section_header_len(self) -> u32 {
        if self.is_padded { 40 } else { 36 }
    }

    pub(super) fn cursor(self, bytes: &[u8], offset: u64) -> Cursor<'_> {
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
        let mut input = Cursor::new(rest.unwrap_or_default(), offset, self.order);
        input.shape = self.is_padded.into();
        input
    }
}

/// `FB_header`, after its identifying string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Header {
    /// The length of the section table in bytes.
    pub size: u32,
    /// What the writer left between two fields, in a layout that has such a gap.
    pub padding: Option<[u8; 4]>,
    /// Where the section table starts.
    pub shoff: u64,
    /// The length of one section header.
    pub entsize: u32,
    /// 0 in the only known version.
    pub major_version: u16,
    /// 0 in the only known version.
    pub minor_version: u16,
    /// Which section holds the strings (inferred).
    pub str_index: u32,
    /// An alignment, of unknown use.
    pub align: u32,
    /// Unused.
    pub reserved: [u64; 4],
}

impl Header {
    /// Whether `bytes` start like an FB file.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(IDENT)
    }

    /// This header for a table of `sections` entries that follows it.
    pub(super) fn placed(self, layout: Layout, sections: u32) -> Self {
        Self {
            size: sections.saturating_mul(layout.section_header_len()),
            padding: layout.is_padded.then(Default::default),
            shoff: layout.header_len().next_multiple_of(8),
            entsize: layout.section_header_len(),
            ..self
        }
    }
}

impl Field<'_> for Header {
    fn parse(input: &mut Cursor<'_>) -> Result<Self> {
        input.read::<[u8; 16]>("fb_ident")?;
        Ok(Self {
            size: input.read("fb_size")?,
            padding: read_padding(input)?,
            shoff: input.read("fb_shoff")?,
            entsize: input.read("fb_entsize")?,
            major_version: input.read("fb_major_version")?,
            minor_version: input.read("fb_minor_version")?,
            str_index: input.read("fb_str_index")?,
            align: input.read("fb_align")?,
            reserved: input.read("fb_reserved")?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.enter("ident");
        out.put_value(IDENT, Value::Text(IDENT.strip_suffix(&[0]).unwrap_or_default()));
        out.leave();
        out.field("size", &self.size);
        self.padding.iter().for_each(|padding| out.field("padding", padding));
        out.field("shoff", &self.shoff);
        out.field("entsize", &self.entsize);
        out.field("major_version", &self.major_version);
        out.field("minor_version", &self.minor_version);
        out.field("str_index", &self.str_index);
        out.field("align", &self.align);
        out.field("reserved", &self.reserved);
    }
}

constants! {
    /// What a section holds.
    pub struct SectionType(u16) {
        /// Nothing.
        NULL = 0,
        /// NUL-terminated strings.
        STR = 1,
        /// [`Procedure`](super::Procedure)s.
        PROC = 2,
        /// [`Call`](super::Call)s.
        CALL = 3,
        /// [`Block`](super::Block)s.
        BB = 4,
    }
}

/// `FB_sec_header`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SectionHeader {
    /// Where the section starts.
    pub shoff: u64,
    /// Its length in bytes.
    pub size: u32,
    /// What it holds.
    pub kind: SectionType,
    /// The length of one record.
    pub entsize: u16,
    /// Of unknown use.
    pub flags: u32,
    /// Its alignment.
    pub align: u32,
    /// Unused.
    pub reserved: [u32; 3],
    /// What the writer left after the fields, in a layout that has such a gap.
    pub padding: Option<[u8; 4]>,
}

impl Field<'_> for SectionHeader {
    fn parse(input: &mut Cursor<'_>) -> Result<Self> {
        Ok(Self {
            shoff: input.read("sh_shoff")?,
            size: input.read("sh_size")?,
            kind: input.read("sh_type")?,
            entsize: input.read("sh_entsize")?,
            flags: input.read("sh_flags")?,
            align: input.read("sh_align")?,
            reserved: input.read("sh_reserved")?,
            padding: read_padding(input)?,
        })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        out.field("shoff", &self.shoff);
        out.field("size", &self.size);
        out.field("kind", &self.kind);
        out.field("entsize", &self.entsize);
        out.field("flags", &self.flags);
        out.field("align", &self.align);
        out.field("reserved", &self.reserved);
        self.padding.iter().for_each(|padding| out.field("padding", padding));
    }
}

fn read_padding(input: &mut Cursor<'_>) -> Result<Option<[u8; 4]>> {
    (input.shape != 0).then(|| input.read("the padding")).transpose()
}

macro_rules! word_arrays {
    ($($word:ty),*) => {$(
        impl<const N: usize> Field<'_> for [$word; N] {
            const SIZE: Option<usize> = Some(size_of::<Self>());

            fn parse(input: &mut Cursor<'_>) -> Result<Self> {
                let mut words = [0; N];
                for word in &mut words {
                    *word = Field::parse(input)?;
                }
                Ok(words)
            }

            fn emit<S: Sink>(&self, out: &mut S) {
                for (index, word) in self.iter().enumerate() {
                    out.enter_item(index);
                    word.emit(out);
                    out.leave();
                }
            }
        }
    )*};
}

word_arrays!(u32, u64);
