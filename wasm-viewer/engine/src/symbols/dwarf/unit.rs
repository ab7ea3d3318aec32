//! One compilation unit. Where it is damaged, what came before the damage is used.

use std::cell::{OnceCell, RefCell};

use foldhash::HashMap;
use gimli::{AttributeValue, ColumnType, DebuggingInformationEntry, UnitHeader, UnitOffset};

use super::ranges::{Ranges, is_live};
use super::{Dwarf, EntryId, Level, Slice};
use crate::profile::{FileId, Lines, Location};

type Parsed<'a> = gimli::Unit<Slice<'a>>;
type Entry<'a> = DebuggingInformationEntry<Slice<'a>>;

pub(super) struct Unit<'a> {
    header: UnitHeader<Slice<'a>>,
    is_shared: bool,
    parsed: OnceCell<Option<Box<Parsed<'a>>>>,
    functions: OnceCell<Ranges<UnitOffset>>,
    /// Those of each function that has been hit, by depth and then by address.
    calls: RefCell<HashMap<UnitOffset, Vec<InlinedCall>>>,
    /// By address. Each holds until the next.
    rows: OnceCell<Vec<(u64, Position)>>,
    files: RefCell<HashMap<u64, Option<FileId>>>,
}

/// A location whose file is a number in the unit's own list.
#[derive(Clone, Copy, Default)]
struct Position {
    file: u32,
    line: u32,
    column: u32,
}

/// One range of an inlined call's code.
struct InlinedCall {
    depth: usize,
    range: gimli::Range,
    callee: Option<EntryId>,
    site: Position,
}

fn narrow(number: Option<u64>) -> u32 {
    number.and_then(|number| number.try_into().ok()).unwrap_or_default()
}

fn ranges_of<'a>(
    dwarf: &Dwarf<'a>,
    unit: &Parsed<'a>,
    entry: &Entry<'a>,
) -> impl Iterator<Item = gimli::Range> {
    let mut ranges = dwarf.die_ranges(unit, entry).ok();
    std::iter::from_fn(move || ranges.as_mut()?.next().ok()?)
}

impl<'a> Unit<'a> {
    pub(super) fn all(dwarf: &Dwarf<'a>, is_shared: bool) -> gimli::Result<Vec<Self>> {
        let unit = |header| Self {
            header,
            is_shared,
            parsed: OnceCell::new(),
            functions: OnceCell::new(),
            calls: RefCell::default(),
            rows: OnceCell::new(),
            files: RefCell::default(),
        };
        dwarf.units().map(|header| header.map(unit)).collect()
    }

    pub(super) fn offset(&self) -> usize {
        self.header.offset().0
    }

    pub(super) fn parsed(&self, dwarf: &Dwarf<'a>) -> Option<&Parsed<'a>> {
        self.parsed.get_or_init(|| dwarf.unit(self.header).ok().map(Box::new)).as_deref()
    }

    /// The addresses that it covers. Most units are never hit, so what this parses is not kept.
    pub(super) fn ranges(&self, dwarf: &Dwarf<'a>) -> Vec<gimli::Range> {
        let of_root = |unit| {
            let root = Parsed::entry(&unit, self.header.root_offset()).ok()?;
            Some(ranges_of(dwarf, &unit, &root).collect())
        };
        dwarf.unit(self.header).ok().and_then(of_root).unwrap_or_default()
    }

    /// The entry that an attribute of this unit refers to.
    pub(super) fn target(&self, reference: AttributeValue<Slice<'a>>) -> Option<EntryId> {
        let (is_shared, offset) = match reference {
            AttributeValue::UnitRef(offset) => {
                (self.is_shared, self.offset().checked_add(offset.0)?)
            }
            AttributeValue::DebugInfoRef(offset) => (self.is_shared, offset.0),
            AttributeValue::DebugInfoRefSup(offset) => (true, offset.0),
            _ => return None,
        };
        Some(EntryId { is_shared, offset })
    }

    pub(super) fn levels(
        &self,
        dwarf: &Dwarf<'a>,
        address: u64,
        lines: Option<&mut Lines>,
    ) -> Vec<Level> {
        let Some(unit) = self.parsed(dwarf) else { return Vec::new() };
        let function = self.functions.get_or_init(|| functions(dwarf, unit)).at(address).next();
        // Each function with the position of its call, outermost first.
        let mut chain = Vec::new();
        if let Some(&function) = function {
            chain.push((self.target(AttributeValue::UnitRef(function)), Position::default()));
            let mut calls = self.calls.borrow_mut();
            let calls =
                calls.entry(function).or_insert_with(|| self.inlined_calls(dwarf, unit, function));
            for depth in 0.. {
                let after = calls
                    .partition_point(|call| (call.depth, call.range.begin) <= (depth, address));
                match calls[..after].last() {
                    Some(call) if call.depth == depth && address < call.range.end => {
                        chain.push((call.callee, call.site));
                    }
                    _ => break,
                }
            }
        }
        let Some(lines) = lines else {
            let level = |(function, _)| Level { function, location: Location::default() };
            return chain.into_iter().rev().map(level).collect();
        };
        let rows = self.rows.get_or_init(|| rows(unit));
        let row = rows[..rows.partition_point(|&(start, _)| start <= address)].last();
        let mut position = row.map(|&(_, position)| position).unwrap_or_default();
        // Assembly has lines but no functions.
        if chain.is_empty() && position.line != 0 {
            chain.push((None, Position::default()));
        }
        let level = |(function, site)| {
            let Position { file, line, column } = std::mem::replace(&mut position, site);
            let file = self.file(dwarf, file.into(), lines).filter(|_| line != 0);
            Level {
                function,
                location: file.map(|file| Location { file, line, column }).unwrap_or_default(),
            }
        };
        chain.into_iter().rev().map(level).collect()
    }

    fn inlined_calls(
        &self,
        dwarf: &Dwarf<'a>,
        unit: &Parsed<'a>,
        function: UnitOffset,
    ) -> Vec<InlinedCall> {
        let mut calls = Vec::new();
        // The depths in the tree of the calls that the walk is inside, and of a nested function.
        let (mut open, mut nested) = (Vec::new(), None);
        let tags = [gimli::DW_TAG_inlined_subroutine, gimli::DW_TAG_subprogram];
        walk(unit, function, &tags, |depth, entry| {
            open.truncate(open.partition_point(|&outer| outer < depth));
            nested = nested.filter(|&outer| outer < depth);
            let Some(entry) = entry.filter(|_| nested.is_none()) else { return };
            if entry.tag() == gimli::DW_TAG_subprogram {
                nested = Some(depth);
                return;
            }
            let number =
                |name| narrow(entry.attr(name).and_then(|value| value.raw_value().udata_value()));
            let site = Position {
                file: number(gimli::DW_AT_call_file),
                line: number(gimli::DW_AT_call_line),
                column: number(gimli::DW_AT_call_column),
            };
            let callee =
                entry.attr_value(gimli::DW_AT_abstract_origin).and_then(|to| self.target(to));
            let ranges = ranges_of(dwarf, unit, entry).filter(|&range| is_live(range));
            calls.extend(ranges.map(|range| InlinedCall {
                depth: open.len(),
                range,
                callee,
                site,
            }));
            open.push(depth);
        });
        calls.sort_unstable_by_key(|call| (call.depth, call.range.begin));
        calls
    }

    /// The file with this number in the unit's list.
    pub(super) fn file(&self, dwarf: &Dwarf<'a>, number: u64, lines: &mut Lines) -> Option<FileId> {
        *self.files.borrow_mut().entry(number).or_insert_with(|| {
            let unit = self.parsed(dwarf)?;
            let header = unit.line_program.as_ref()?.header();
            let file = header.file(number)?;
            let text = |value| dwarf.attr_string(unit, value).ok();
            // Folder 0 is the one that the compiler ran in.
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            let mut path = String::new();
            for part in [unit.comp_dir, folder.and_then(text), Some(text(file.path_name())?)] {
                let part = part.map(|part| part.to_string_lossy()).unwrap_or_default();
                if part.starts_with('/') || matches!(part.as_bytes(), [_, b':', b'/' | b'\\', ..]) {
                    path.clear();
                } else if !part.is_empty() && !path.is_empty() && !path.ends_with('/') {
                    path.push('/');
                }
                path.push_str(&part);
            }
            Some(lines.intern_file(&path))
        })
    }
}

/// Visits the depth of each entry below `root`, with the entry itself if it has one of `tags`.
fn walk<'a>(
    unit: &Parsed<'a>,
    root: UnitOffset,
    tags: &[gimli::DwTag],
    mut visit: impl FnMut(isize, Option<&Entry<'a>>),
) -> Option<()> {
    let mut entries = unit.entries_raw(Some(root)).ok()?;
    let mut entry = Entry::null();
    entries.read_entry(&mut entry).ok()?;
    while entries.next_depth() > 0 && !entries.is_empty() {
        let (depth, mut start) = (entries.next_depth(), entries.clone());
        let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
        if tags.contains(&abbreviation.tag()) {
            start.read_entry(&mut entry).ok()?;
            entries = start;
            visit(depth, Some(&entry));
        } else {
            entries.skip_attributes(abbreviation.attributes()).ok()?;
            visit(depth, None);
        }
    }
    Some(())
}

fn functions<'a>(dwarf: &Dwarf<'a>, unit: &Parsed<'a>) -> Ranges<UnitOffset> {
    let mut functions = Vec::new();
    walk(unit, unit.header.root_offset(), &[gimli::DW_TAG_subprogram], |_, entry| {
        if let Some(entry) = entry {
            functions.extend(ranges_of(dwarf, unit, entry).map(|range| (range, entry.offset())));
        }
    });
    Ranges::new(functions)
}

fn rows(unit: &Parsed<'_>) -> Vec<(u64, Position)> {
    let Some(program) = unit.line_program.clone() else { return Vec::new() };
    let (mut program, mut rows, mut sequence) = (program.rows(), Vec::new(), Vec::new());
    while let Ok(Some((_, row))) = program.next_row() {
        // Of the rows for one address, the last holds.
        sequence.pop_if(|&mut (address, _)| address == row.address());
        if row.end_sequence() {
            let begin = sequence.first().map_or(0, |&(address, _)| address);
            if is_live(gimli::Range { begin, end: row.address() }) {
                rows.append(&mut sequence);
                rows.push((row.address(), Position::default()));
            }
            sequence.clear();
        } else {
            let column = match row.column() {
                ColumnType::Column(column) => Some(column.get()),
                ColumnType::LeftEdge => None,
            };
            let line = narrow(row.line().map(Into::into));
            let position =
                Position { file: narrow(Some(row.file_index())), line, column: narrow(column) };
            sequence.push((row.address(), position));
        }
    }
    // One sequence may start where another ends.
    rows.sort_by_key(|&(address, position)| (address, position.line != 0));
    rows
}
