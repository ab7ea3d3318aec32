//! The ELF files of one build: the one that runs, and the debug files that were split from it.

use std::ops::Range;
use std::rc::Rc;

use object::elf;

use super::elf::{Elf, Entry, Result, Section};
use super::plt;
use super::table::{Placement, Symbol, SymbolTable, name_at};
use crate::profile::LoadSegment;

pub(crate) struct Binary {
    /// At least one.
    pub(super) files: Vec<Rc<Elf>>,
}

impl Binary {
    /// The first of its files that holds the section called `name`.
    pub(crate) fn file_with(&self, name: &str) -> Option<&Rc<Elf>> {
        self.files.iter().find(|elf| elf.section(name).is_some())
    }

    fn code(&self) -> Option<&Elf> {
        self.files.iter().find(|elf| elf.has_code()).map(|elf| &**elf)
    }

    fn table(&self, kind: elf::SectionType) -> Option<(&Elf, &Section)> {
        self.files.iter().find_map(|elf| Some((&**elf, elf.section_of_kind(kind)?)))
    }

    /// Whether only the functions that it exports have symbols.
    pub(super) fn is_stripped(&self) -> bool {
        self.table(elf::SHT_SYMTAB).is_none()
    }

    /// The path of the file that gives the names.
    pub(super) fn path(&self) -> &str {
        &self.table(elf::SHT_SYMTAB).map_or(&*self.files[0], |(elf, _)| elf).file.path
    }

    /// Where offsets in the file that ran lie, given those that were `mapped` as code.
    pub(crate) fn placement(&self, mapped: Option<&Range<u64>>) -> Option<Placement> {
        if let Some(elf) = self.code() {
            let segments = elf.loads.iter().map(|load| LoadSegment {
                offsets: load.offsets.clone(),
                address: load.addresses.start,
            });
            return Some(Placement(segments.collect()));
        }
        // A debug file keeps the segments' addresses, but not their offsets. Those follow if there
        // is one segment of code, and the mapping is all of it or starts where the file does.
        let (mapped, loads) = (mapped?, &self.files[0].loads);
        let [(position, code)] =
            Vec::from_iter(loads.iter().enumerate().filter(|(_, load)| load.is_code))[..]
        else {
            return None;
        };
        [4 << 10, 16 << 10, 64 << 10].into_iter().find_map(|page: u64| {
            let address = code.addresses.start & !(page - 1);
            let len = code.addresses.end.checked_next_multiple_of(page)? - address;
            (len == mapped.end - mapped.start || (position, mapped.start) == (0, 0))
                .then(|| Placement(vec![LoadSegment { offsets: mapped.clone(), address }]))
        })
    }

    /// The address of the symbol called `name`.
    pub(super) fn address_of(&self, name: &str) -> Option<u64> {
        let (elf, table) = self.table(elf::SHT_SYMTAB)?;
        let names = elf.read_by_position(table.link).ok()?;
        let named = |Entry { symbol, .. }| {
            (name_at(&names, symbol.name) == name.as_bytes()).then_some(symbol.start)
        };
        elf.entries(table, named).ok()?.first().copied()
    }

    pub(super) fn symbols(&self, placement: Placement) -> Result<SymbolTable> {
        let (elf, table) = (self.table(elf::SHT_SYMTAB).or(self.table(elf::SHT_DYNSYM)))
            .ok_or("it is stripped, and its debug file was not found")?;
        let is_arm = elf.machine == elf::EM_ARM;
        let mut names = elf.read_by_position(table.link)?;
        let bases = section_bases(elf);
        let function = |Entry { symbol, kind, section }| {
            let (base, section) = (bases[section?]?, &elf.sections[section?]);
            let is_function = matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC);
            // Assembly leaves its functions untyped. `$t` and `.L1` are marks inside a function.
            let is_label = kind == elf::STT_NOTYPE
                && section.is_code
                && !matches!(names.get(symbol.name as usize), None | Some(b'$' | b'.' | 0));
            let thumb_bit = symbol.start & u64::from(is_arm && is_function);
            let end = if symbol.has_size { symbol.end - thumb_bit } else { section.addresses.end };
            // Without a size it would run on over the functions that were stripped.
            let has_extent = symbol.has_size || table.kind == elf::SHT_SYMTAB;
            ((is_function || is_label) && has_extent).then_some(Symbol {
                start: base.saturating_add(symbol.start - thumb_bit),
                end: base.saturating_add(end),
                ..symbol
            })
        };
        let mut symbols = elf.entries(table, function)?;
        // Stubs that cannot be read stay unknown.
        for (addresses, name) in
            self.code().and_then(|elf| plt::stubs(elf).ok()).unwrap_or_default()
        {
            symbols.push(Symbol::listed(addresses, &name, &mut names));
        }
        Ok(SymbolTable::new(symbols, names, placement, is_arm))
    }
}

/// What to add to the symbols of each section. The kernel lays a module's code out in the order
/// of its sections, without those that it frees after loading.
fn section_bases(elf: &Elf) -> Vec<Option<u64>> {
    let mut end = 0_u64;
    let base = |section: &Section| {
        if !elf.is_relocatable {
            return Some(0);
        }
        let name = elf.name_of(section);
        // What follows a table of stubs moves by as many as the kernel adds.
        if name == b".plt" && section.is_code {
            end = u64::MAX;
        }
        if !section.is_code || name.starts_with(b".init") {
            return None;
        }
        let start = end.checked_next_multiple_of(section.align.max(1))?;
        end = start.checked_add(section.len())?;
        Some(start)
    };
    elf.sections.iter().map(base).collect()
}
