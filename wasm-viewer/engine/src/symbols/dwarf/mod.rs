//! Source lines and inlined functions from DWARF.
//!
//! Opening finds only which addresses each unit covers. A unit's functions and lines are read
//! when an address first falls in it, and a function's inlined calls when one falls in that.

mod ranges;
mod unit;

use foldhash::HashSet;
use gimli::{AttributeValue, DwarfSections, EndianSlice, RunTimeEndian, SectionId, UnitOffset};
use object::Endian;
use ranges::Ranges;
use unit::Unit;

use super::elf::{self, Elf};
use crate::profile::{Lines, Location};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;
type Dwarf<'a> = gimli::Dwarf<Slice<'a>>;

/// An inlined call refers to an abstract function, and that to its declaration. More is a loop.
const MAX_REFERENCES: usize = 8;

/// Names the entry that describes a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct EntryId {
    /// Whether it is in the file that `dwz` shares between binaries.
    is_shared: bool,
    offset: usize,
}

/// One of the functions that an address lies in, and where in it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub(super) function: Option<EntryId>,
    pub(super) location: Location,
}

struct Sections {
    own: DwarfSections<Vec<u8>>,
    shared: Option<DwarfSections<Vec<u8>>>,
}

self_cell::self_cell!(
    struct Cell {
        owner: Sections,
        #[not_covariant]
        dependent: Index,
    }
);

pub(super) struct DebugInfo(Cell);

impl DebugInfo {
    pub(super) fn open(elf: &Elf, shared: Option<&Elf>) -> elf::Result<Self> {
        let sections = Sections { own: read(elf)?, shared: shared.map(read).transpose()? };
        let endian =
            if elf.endian.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Ok(Self(Cell::try_new(sections, |Sections { own, shared }| {
            Index::new(own.borrow_with_sup(shared.as_ref(), |bytes| Slice::new(bytes, endian)))
        })?))
    }

    /// The functions at `address`, innermost first; none if it is not described. With `lines`,
    /// each has its location.
    pub(super) fn levels(&self, address: u64, mut lines: Option<&mut Lines>) -> Vec<Level> {
        self.0.with_dependent(|_, index| {
            let units = index.covered.at(address).map(|&position| &index.own[position]);
            let mut levels =
                units.map(|unit| unit.levels(&index.dwarf, address, lines.as_deref_mut()));
            levels.find(|levels| !levels.is_empty()).unwrap_or_default()
        })
    }

    /// The name of `function` as the linker spells it, or else its plain name, and with `lines`
    /// where it is defined.
    pub(super) fn describe(
        &self,
        function: EntryId,
        lines: Option<&mut Lines>,
    ) -> (Option<Vec<u8>>, Option<Location>) {
        self.0.with_dependent(|_, index| {
            let chain = std::iter::successors(index.entry(function), |found| {
                let origin = found.entry.attr_value(gimli::DW_AT_abstract_origin);
                let reference = origin.or(found.entry.attr_value(gimli::DW_AT_specification))?;
                index.entry(found.unit.target(reference)?)
            });
            let chain: Vec<_> = chain.take(MAX_REFERENCES).collect();
            let first = |name| chain.iter().find_map(|at| Some((at, at.entry.attr_value(name)?)));
            let name =
                [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name]
                    .into_iter()
                    .find_map(first)
                    .and_then(|(at, name)| {
                        at.dwarf.attr_string(at.unit.parsed(at.dwarf)?, name).ok()
                    });
            let start = lines.and_then(|lines| {
                let (at, AttributeValue::FileIndex(file)) = first(gimli::DW_AT_decl_file)? else {
                    return None;
                };
                let line = first(gimli::DW_AT_decl_line)?.1.udata_value()?.try_into().ok()?;
                Location { file: at.unit.file(at.dwarf, file, lines)?, line, column: 0 }.known()
            });
            (name.map(|name| name.to_vec()), start)
        })
    }
}

/// Leaves out what describes variables, types and macros.
fn read(elf: &Elf) -> elf::Result<DwarfSections<Vec<u8>>> {
    use SectionId::*;
    DwarfSections::load(|section| match section {
        DebugAbbrev | DebugAddr | DebugAranges | DebugInfo | DebugLine | DebugLineStr
        | DebugRanges | DebugRngLists | DebugStr | DebugStrOffsets => {
            elf.read_by_name(section.name())
        }
        _ => Ok(Vec::new()),
    })
}

struct Index<'a> {
    dwarf: Dwarf<'a>,
    /// Both by offset.
    own: Vec<Unit<'a>>,
    shared: Vec<Unit<'a>>,
    /// The position in `own` of the unit that covers each range.
    covered: Ranges<usize>,
}

struct Found<'i, 'a> {
    dwarf: &'i Dwarf<'a>,
    unit: &'i Unit<'a>,
    entry: gimli::DebuggingInformationEntry<Slice<'a>>,
}

impl<'a> Index<'a> {
    fn new(dwarf: Dwarf<'a>) -> gimli::Result<Self> {
        let own = Unit::all(&dwarf, false)?;
        let shared = dwarf.sup().map_or(Ok(Vec::new()), |shared| Unit::all(shared, true))?;
        let (mut covered, mut listed) = (Vec::new(), HashSet::default());
        // `.debug_aranges` saves opening each unit, but need not list them all.
        for header in dwarf.debug_aranges.headers().map_while(Result::ok) {
            let offset = header.debug_info_offset().0;
            let Ok(position) = own.binary_search_by_key(&offset, Unit::offset) else { continue };
            for entry in header.entries().map_while(Result::ok) {
                covered.push((entry.range(), position));
                listed.insert(position);
            }
        }
        for (position, unit) in own.iter().enumerate().filter(|(at, _)| !listed.contains(at)) {
            covered.extend(unit.ranges(&dwarf).into_iter().map(|range| (range, position)));
        }
        Ok(Self { dwarf, own, shared, covered: Ranges::new(covered) })
    }

    fn entry(&self, id: EntryId) -> Option<Found<'_, 'a>> {
        let (dwarf, units) =
            if id.is_shared { (self.dwarf.sup()?, &self.shared) } else { (&self.dwarf, &self.own) };
        let unit =
            &units[units.partition_point(|unit| unit.offset() <= id.offset).checked_sub(1)?];
        let entry = unit.parsed(dwarf)?.entry(UnitOffset(id.offset - unit.offset())).ok()?;
        Some(Found { dwarf, unit, entry })
    }
}
