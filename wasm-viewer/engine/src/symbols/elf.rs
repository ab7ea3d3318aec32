//! An ELF file of either width and byte order. Opening reads its headers; a section is read on request.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use flate2::bufread::ZlibDecoder;
use object::read::ReadCache;
use object::read::elf::{
    CompressionHeader, FileHeader, NoteIterator, ProgramHeader, Rel, Rela, SectionHeader, Sym,
};
use object::{Endian, Endianness, FileKind, Pod, elf};
use structured_zstd::decoding::StreamingDecoder;

use super::table::{Binding, Symbol, name_at};
use crate::InputFile;
use crate::source::Reader;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Header32 = elf::FileHeader32<Endianness>;
type Header64 = elf::FileHeader64<Endianness>;

/// What one compressed section may expand to. Offsets in 32-bit DWARF end here too.
const MAX_SECTION_LEN: u64 = 4 << 30;
/// Real debug information shrinks to between a third and a tenth.
const MAX_COMPRESSION_RATIO: u64 = 1000;
/// Each section of notes is read whole, and a damaged file can make them all cover it.
const MAX_NOTE_SECTIONS: usize = 32;

pub(crate) struct Elf {
    pub(crate) file: InputFile,
    pub(crate) machine: elf::Machine,
    pub(crate) endian: Endianness,
    is_64: bool,
    /// Where it starts to run, or 0.
    pub(crate) entry: u64,
    /// Whether it is an object file, as a kernel module is: all its sections are at address 0.
    pub(super) is_relocatable: bool,
    /// Empty if it has none.
    pub(super) build_id: Vec<u8>,
    pub(super) sections: Vec<Section>,
    pub(super) loads: Vec<Load>,
    section_names: Vec<u8>,
}

pub(crate) struct Section {
    name: u32,
    pub(super) kind: elf::SectionType,
    pub(super) is_code: bool,
    is_compressed: bool,
    pub(super) link: u32,
    pub(super) align: u64,
    pub(super) entry_len: u64,
    pub(crate) addresses: Range<u64>,
    offset: u64,
}

/// A loadable segment.
pub(super) struct Load {
    pub(super) offsets: Range<u64>,
    pub(super) addresses: Range<u64>,
    pub(super) is_code: bool,
}

/// An entry of a symbol table, with the position of its section if it is defined.
pub(super) struct Entry {
    pub(super) symbol: Symbol,
    pub(super) kind: elf::SymbolType,
    pub(super) section: Option<usize>,
}

/// A slot that the loader fills with the address of a symbol, or with what a resolver returns.
pub(super) struct Relocation {
    pub(super) slot: u64,
    pub(super) symbol: u32,
    pub(super) addend: u64,
}

impl Section {
    pub(crate) fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }
}

fn span(start: u64, len: u64) -> Range<u64> {
    start..start.saturating_add(len)
}

fn records<T: Pod>(bytes: &[u8]) -> Result<&[T]> {
    Ok(object::slice_from_all_bytes(bytes).map_err(|()| "one of its tables is cut short")?)
}

impl Elf {
    pub(super) fn open(file: InputFile) -> Result<Self> {
        let data = ReadCache::new(Reader::new(Arc::clone(&file.source)));
        match FileKind::parse(&data)? {
            FileKind::Elf64 => Self::open_as::<Header64>(file, &data),
            _ => Self::open_as::<Header32>(file, &data),
        }
    }

    fn open_as<'a, H: FileHeader<Endian = Endianness>>(
        file: InputFile,
        data: impl object::ReadRef<'a>,
    ) -> Result<Self> {
        let header = H::parse(data)?;
        let endian = header.endian()?;
        let sections = header.section_headers(endian, data)?;
        let segments = header.program_headers(endian, data)?;
        let in_sections = sections.iter().map(|section| section.notes(endian, data));
        let in_segments = segments.iter().map(|segment| segment.notes(endian, data));
        let mut notes = in_sections.chain(in_segments).flatten().flatten().take(MAX_NOTE_SECTIONS);
        let loads = segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
        let mut elf = Self {
            file,
            machine: header.e_machine(endian),
            endian,
            entry: header.e_entry(endian).into(),
            is_64: header.is_type_64(),
            is_relocatable: header.e_type(endian) == elf::ET_REL,
            build_id: notes.find_map(|notes| build_id_in(notes, endian)).unwrap_or_default(),
            sections: Vec::from_iter(sections.iter().map(|section| Section {
                name: section.sh_name(endian),
                kind: section.sh_type(endian),
                is_code: section.sh_flags(endian).contains(elf::SHF_EXECINSTR),
                is_compressed: section.sh_flags(endian).contains(elf::SHF_COMPRESSED),
                link: section.sh_link(endian),
                align: section.sh_addralign(endian).into(),
                entry_len: section.sh_entsize(endian).into(),
                addresses: span(section.sh_addr(endian).into(), section.sh_size(endian).into()),
                offset: section.sh_offset(endian).into(),
            })),
            loads: Vec::from_iter(loads.map(|load| Load {
                offsets: span(load.p_offset(endian).into(), load.p_filesz(endian).into()),
                addresses: span(load.p_vaddr(endian).into(), load.p_memsz(endian).into()),
                is_code: load.p_flags(endian).contains(elf::PF_X),
            })),
            section_names: Vec::new(),
        };
        if let Ok(names) = header.shstrndx(endian, data) {
            elf.section_names = elf.read_by_position(names)?;
        }
        Ok(elf)
    }

    pub(super) fn name_of(&self, section: &Section) -> &[u8] {
        name_at(&self.section_names, section.name)
    }

    /// The section called `name`, if its bytes are in this file.
    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        let is_called = |own: &[u8]| {
            own == name.as_bytes()
                || own.starts_with(b".zdebug") && Some(&own[2..]) == name.as_bytes().get(1..)
        };
        let mut present = self.sections.iter().filter(|section| section.kind != elf::SHT_NOBITS);
        present.find(|section| is_called(self.name_of(section)))
    }

    pub(super) fn section_of_kind(&self, kind: elf::SectionType) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// Whether it is the file that runs, and not the debug file that was split from it.
    pub(super) fn has_code(&self) -> bool {
        !self.sections.iter().any(|section| section.is_code && section.kind == elf::SHT_NOBITS)
    }

    pub(super) fn read_by_position(&self, position: u32) -> Result<Vec<u8>> {
        self.read(self.sections.get(position as usize).ok_or("one of its sections is missing")?)
    }

    /// The bytes of the section called `name`: none if there is no such section.
    pub(crate) fn read_by_name(&self, name: &str) -> Result<Vec<u8>> {
        self.section(name).map_or(Ok(Vec::new()), |section| self.read(section))
    }

    /// The bytes of `section`, decompressed.
    pub(super) fn read(&self, section: &Section) -> Result<Vec<u8>> {
        let source = &self.file.source;
        if section.offset.saturating_add(section.len()) > source.size() {
            let name = self.name_of(section).escape_ascii();
            return Err(
                format!("it ends at byte {}, before its section {name}", source.size()).into()
            );
        }
        let head = || source.read_up_to(section.offset, 24);
        let (kind, len, header_len) = match (section.is_compressed, self.is_64) {
            (true, true) => compression::<Header64>(&head()?, self.endian)?,
            (true, false) => compression::<Header32>(&head()?, self.endian)?,
            // The older convention: "ZLIB", then the length.
            _ if self.name_of(section).starts_with(b".zdebug") => {
                let len = head()?.get(4..12).unwrap_or_default().try_into()?;
                (elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(len), 12)
            }
            _ => return Ok(source.read_up_to(section.offset, section.len())?),
        };
        if len > MAX_SECTION_LEN.min(section.len().saturating_mul(MAX_COMPRESSION_RATIO)) {
            return Err(format!(
                "a section of {} bytes claims to expand to {len}, over the limit of \
                 {MAX_COMPRESSION_RATIO} times or {} GiB",
                section.len(),
                MAX_SECTION_LEN >> 30
            )
            .into());
        }
        let mut reader = Reader::new(Arc::clone(source));
        reader.seek(SeekFrom::Start(section.offset + header_len))?;
        let reader = BufReader::with_capacity(1 << 20, reader.take(section.len()));
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len.try_into()?)?;
        match kind {
            elf::ELFCOMPRESS_ZLIB => ZlibDecoder::new(reader).take(len).read_to_end(&mut bytes)?,
            elf::ELFCOMPRESS_ZSTD => {
                StreamingDecoder::new(reader).take(len).read_to_end(&mut bytes)?
            }
            _ => return Err("its sections are compressed in an unknown way".into()),
        };
        Ok(bytes)
    }

    /// What `keep` makes of the entries of a symbol table. Their names are in the section that it
    /// links to.
    pub(super) fn entries<T>(
        &self,
        table: &Section,
        keep: impl FnMut(Entry) -> Option<T>,
    ) -> Result<Vec<T>> {
        let bytes = self.read(table)?;
        if self.is_64 {
            self.entries_as::<Header64, T>(&bytes, keep)
        } else {
            self.entries_as::<Header32, T>(&bytes, keep)
        }
    }

    fn entries_as<H: FileHeader<Endian = Endianness>, T>(
        &self,
        bytes: &[u8],
        keep: impl FnMut(Entry) -> Option<T>,
    ) -> Result<Vec<T>> {
        let entries = records::<H::Sym>(bytes)?.iter().map(|entry| {
            let Range { start, end } =
                span(entry.st_value(self.endian).into(), entry.st_size(self.endian).into());
            let binding = match entry.st_bind() {
                elf::STB_GLOBAL => Binding::Global,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Local,
            };
            let name = entry.st_name(self.endian);
            Entry {
                symbol: Symbol { start, end, has_size: start < end, binding, name },
                kind: entry.st_type(),
                section: Some(usize::from(entry.st_shndx(self.endian).0))
                    .filter(|position| (1..self.sections.len()).contains(position)),
            }
        });
        let mut kept = Vec::with_capacity(entries.len());
        kept.extend(entries.filter_map(keep));
        Ok(kept)
    }

    pub(super) fn relocations(&self, table: &Section) -> Result<Vec<Relocation>> {
        let (bytes, has_addends) = (self.read(table)?, table.kind == elf::SHT_RELA);
        match self.is_64 {
            true => relocations::<Header64>(&bytes, has_addends, self.endian),
            false => relocations::<Header32>(&bytes, has_addends, self.endian),
        }
    }

    /// The name and CRC-32 of its debug file.
    pub(super) fn debug_link(&self) -> Option<(String, u32)> {
        let link = self.read_by_name(".gnu_debuglink").ok()?;
        let crc = self.endian.read_u32(*link.last_chunk()?);
        Some((String::from_utf8_lossy(name_at(&link, 0)).into_owned(), crc))
    }

    /// The path and build id of the file that holds the debug information which `dwz` moved out.
    pub(super) fn shared_debug_link(&self) -> Option<(String, Vec<u8>)> {
        let link = self.read_by_name(".gnu_debugaltlink").ok()?;
        let path = name_at(&link, 0);
        Some((String::from_utf8_lossy(path).into_owned(), link.get(path.len() + 1..)?.to_vec()))
    }
}

fn compression<H: FileHeader>(
    head: &[u8],
    endian: H::Endian,
) -> Result<(elf::CompressionType, u64, u64)> {
    let (header, _) = object::from_bytes::<H::CompressionHeader>(head)
        .map_err(|()| "a compressed section is cut short")?;
    Ok((header.ch_type(endian), header.ch_size(endian).into(), size_of_val(header) as u64))
}

fn relocations<H: FileHeader>(
    bytes: &[u8],
    has_addends: bool,
    endian: H::Endian,
) -> Result<Vec<Relocation>> {
    Ok(match has_addends {
        true => Vec::from_iter(records::<H::Rela>(bytes)?.iter().map(|entry| Relocation {
            slot: entry.r_offset(endian).into(),
            symbol: entry.r_sym(endian, false),
            addend: entry.r_addend(endian).into().cast_unsigned(),
        })),
        false => Vec::from_iter(records::<H::Rel>(bytes)?.iter().map(|entry| Relocation {
            slot: entry.r_offset(endian).into(),
            symbol: entry.r_sym(endian),
            addend: 0,
        })),
    })
}

fn build_id_in<H: FileHeader>(notes: NoteIterator<'_, H>, endian: H::Endian) -> Option<Vec<u8>> {
    let note = notes.map_while(std::result::Result::ok).find(|note| {
        note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
    })?;
    Some(note.desc().to_vec())
}

/// The build id among bare notes in this machine's byte order, as in `/sys/kernel/notes`.
pub(super) fn build_id_in_notes(notes: &[u8]) -> Option<Vec<u8>> {
    let endian = Endianness::default();
    build_id_in::<Header64>(NoteIterator::new(endian, 4, notes).ok()?, endian)
}
