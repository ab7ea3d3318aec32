//! Reads an FB file in memory.

use core::ffi::CStr;
use core::ops::Range;

use super::records::show;
use super::{Block, Call, Header, Layout, Procedure, Record, Records, SectionHeader, SectionType};
use crate::field::Field;
use crate::{ByteOrder, Error, ErrorKind, Inspector, Result};

/// An FB file whose header and section table are sound. The rest is checked as it is read, or
/// all at once by [`Self::check`].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct File<'a> {
    pub(super) bytes: &'a [u8],
    layout: Layout,
    header: Header,
    sections: Records<'a, SectionHeader>,
    strings: SectionHeader,
    procedures: Records<'a, Procedure>,
    calls: Records<'a, Call>,
    blocks: Records<'a, Block>,
}

impl<'a> File<'a> {
    /// Detects the layout and reads the section table.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (layout, header) = detect(bytes)?;
        let Header { size, shoff, entsize, major_version, .. } = header;
        let invalid =
            |offset, what, value| Err(Error::new(ErrorKind::Invalid, offset, what, value));
        let shift = layout.header_len() - Layout::I386.header_len();
        if major_version != 0 {
            let version = major_version.into();
            return Err(Error::new(
                ErrorKind::Unsupported,
                32 + shift,
                "fb_major_version",
                version,
            ));
        }
        if size % entsize != 0 {
            return invalid(16, "fb_size", size.into());
        }
        if size > 0 && shoff < layout.header_len() {
            return invalid(20 + shift, "fb_shoff", shoff);
        }
        layout.cursor(bytes, shoff).take(size.into()).map_err(|e| e.within("the section table"))?;

        let sections = Records::new(bytes, layout, shoff, entsize, size / entsize);
        let mut strings = None;
        for (index, section) in (0..).zip(sections.iter()) {
            let section: SectionHeader = section?;
            if section.kind == SectionType::STR && (strings.is_none() || index == header.str_index)
            {
                strings = Some(section);
            }
        }
        Ok(Self {
            bytes,
            layout,
            header,
            sections,
            strings: strings.unwrap_or_default(),
            procedures: records(bytes, layout, &sections, SectionType::PROC)?,
            calls: records(bytes, layout, &sections, SectionType::CALL)?,
            blocks: records(bytes, layout, &sections, SectionType::BB)?,
        })
    }

    /// The layout that was detected.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Shows the header's fields, and returns where it lies.
    pub fn inspect_header(&self, inspector: &mut dyn Inspector) -> Range<usize> {
        0..show(&self.header, self.layout, inspector)
    }

    /// The section table, unknown sections included.
    pub fn sections(&self) -> Records<'a, SectionHeader> {
        self.sections
    }

    /// The contents of a section.
    pub fn section_bytes(&self, section: &SectionHeader) -> Result<&'a [u8]> {
        let mut input = self.layout.cursor(self.bytes, section.shoff);
        input.take(section.size.into()).map_err(|error| error.within("a section"))
    }

    /// All procedures.
    pub fn procedures(&self) -> Records<'a, Procedure> {
        self.procedures
    }

    /// All call sites.
    pub fn calls(&self) -> Records<'a, Call> {
        self.calls
    }

    /// All blocks.
    pub fn blocks(&self) -> Records<'a, Block> {
        self.blocks
    }

    /// The places from which `procedure` is called.
    pub fn callers_of(&self, procedure: &Procedure) -> Result<Records<'a, Call>> {
        self.calls.run(procedure.call_index, procedure.call_num, "p_call_index + p_call_num")
    }

    /// The blocks of `procedure`.
    pub fn blocks_of(&self, procedure: &Procedure) -> Result<Records<'a, Block>> {
        self.blocks.run(procedure.bb_index, procedure.bb_num, "p_bb_index + p_bb_num")
    }

    /// The string at `offset` in the string section, without its NUL.
    pub fn string(&self, offset: u64) -> Result<&'a [u8]> {
        let rest = self.layout.cursor(self.section_bytes(&self.strings)?, offset).rest();
        CStr::from_bytes_until_nul(rest).map(CStr::to_bytes).map_err(|_| self.bad_string(offset))
    }

    /// How many bytes [`Self::string`] may have to look at for `offset`.
    pub fn string_room(&self, offset: u64) -> usize {
        u64::from(self.strings.size).saturating_sub(offset) as usize
    }

    fn bad_string(&self, offset: u64) -> Error {
        Error::new(ErrorKind::Invalid, self.strings.shoff, "a string's offset", offset)
    }

    /// Checks every offset and index, in time linear in the file's length.
    pub fn check(&self) -> Result<()> {
        self.sections.iter().try_for_each(|section| self.section_bytes(&section?).map(drop))?;
        let last_nul = self.section_bytes(&self.strings)?.iter().rposition(|&byte| byte == 0);
        for procedure in self.procedures.iter() {
            let procedure = procedure?;
            for offset in [procedure.filename_off, procedure.procname_off] {
                if last_nul.is_none_or(|nul| offset > nul as u64) {
                    return Err(self.bad_string(offset));
                }
            }
            self.callers_of(&procedure)?;
            self.blocks_of(&procedure)?;
        }
        for (index, call) in (0..).zip(self.calls.iter()) {
            let caller = call?.caller_index;
            if caller >= self.procedures.len() {
                let offset = self.calls.offset(index) + 8;
                return Err(Error::new(ErrorKind::Invalid, offset, "c_caller_idex", caller.into()));
            }
        }
        Ok(())
    }
}

/// The version is 0 in either order, so the length of a section header tells the layout.
fn detect(bytes: &[u8]) -> Result<(Layout, Header)> {
    let ident: [u8; 16] = Layout::MIPS.cursor(bytes, 0).read("fb_ident")?;
    if !Header::has_magic(&ident) {
        return Err(Error::new(ErrorKind::Missing, 0, "fb_ident", 0));
    }
    let entsize =
        |layout: Layout| layout.cursor(bytes, layout.header_len() - 48).read::<u32>("fb_entsize");
    let unpadded_big = Layout { order: ByteOrder::Big, is_padded: false };
    for layout in [Layout::MIPS, Layout::X86_64, Layout::I386, unpadded_big] {
        if entsize(layout)? == layout.section_header_len() {
            return Ok((layout, Header::parse(&mut layout.cursor(bytes, 0))?));
        }
    }
    let found = entsize(Layout::MIPS)?.min(entsize(Layout::X86_64)?);
    Err(Error::new(ErrorKind::Invalid, 32, "fb_entsize", found.into()))
}

/// The records of the one section of type `kind`, or none.
fn records<'a, T: Record>(
    bytes: &'a [u8],
    layout: Layout,
    sections: &Records<'a, SectionHeader>,
    kind: SectionType,
) -> Result<Records<'a, T>> {
    let mut found = Records::new(bytes, layout, 0, 0, 0);
    for (index, section) in (0..).zip(sections.iter()) {
        let section = section?;
        if section.kind != kind || section.size == 0 {
            continue;
        }
        let error = |kind, field, what, value: u64| {
            Err(Error::new(kind, sections.offset(index) + field, what, value))
        };
        // Longer records may come from a later version, and their tails are kept.
        let stride = u32::from(section.entsize);
        if stride < T::SIZE.unwrap_or(1) as u32 {
            return error(ErrorKind::Invalid, 14, "sh_entsize", stride.into());
        }
        if section.size % stride != 0 {
            return error(ErrorKind::Invalid, 8, "sh_size", section.size.into());
        }
        if section.shoff < layout.header_len() {
            return error(ErrorKind::Invalid, 0, "sh_shoff", section.shoff);
        }
        if !found.is_empty() {
            return error(ErrorKind::Unsupported, 12, "a repeated sh_type", kind.0.into());
        }
        found = Records::new(bytes, layout, section.shoff, stride, section.size / stride);
    }
    Ok(found)
}
