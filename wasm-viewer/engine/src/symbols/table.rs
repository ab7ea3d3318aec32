//! Functions by address, from any kind of symbol file.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;

use super::demangle::demangle_rust;
use super::{Address, Starts};
use crate::profile::LoadSegment;

/// How widely a symbol is known. Of several at one address, the widest names the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    Weak,
    Local,
    Global,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Symbol {
    pub(super) start: u64,
    /// Without a size it runs to the next symbol, but not past this.
    pub(super) end: u64,
    pub(super) has_size: bool,
    pub(super) binding: Binding,
    /// Where its NUL-terminated name starts.
    pub(super) name: u32,
}

impl Symbol {
    /// A function at `addresses`, whose name is added to `names`.
    pub(super) fn listed(addresses: Range<u64>, name: &[u8], names: &mut Vec<u8>) -> Self {
        let (Range { start, end }, position) = (addresses, names.len() as u32);
        names.extend(name.iter().chain(&[0]));
        Self { start, end, has_size: start < end, binding: Binding::Global, name: position }
    }
}

/// Where the offsets of a module lie in its symbol file.
pub(crate) struct Placement(pub(super) Vec<LoadSegment>);

impl Placement {
    /// Every offset lies `shift` further up.
    pub(super) fn shifted(shift: u64) -> Self {
        Self(vec![LoadSegment { offsets: 0..u64::MAX, address: shift }])
    }

    pub(crate) fn address(&self, offset: u64) -> Option<u64> {
        let segment = self.0.iter().find(|segment| segment.offsets.contains(&offset))?;
        Some((offset - segment.offsets.start).wrapping_add(segment.address))
    }
}

pub(super) struct SymbolTable {
    placement: Placement,
    starts: Starts,
    ends_and_names: Vec<(u64, u32)>,
    /// The names of each function that has several. Choosing is slow, so it waits for a hit.
    rivals: HashMap<usize, Vec<u32>>,
    names: Vec<u8>,
    /// Bit 0 of a return address is then the Thumb state, and no part of the address.
    is_arm: bool,
}

impl SymbolTable {
    pub(super) fn new(
        mut symbols: Vec<Symbol>,
        names: Vec<u8>,
        placement: Placement,
        is_arm: bool,
    ) -> Self {
        symbols.sort_by_key(|symbol| symbol.start);
        let (mut starts, mut functions) = (Vec::with_capacity(symbols.len()), Vec::new());
        let mut rivals = HashMap::default();
        functions.reserve(symbols.len());
        for aliases in symbols.chunk_by(|a, b| a.start == b.start) {
            let strength = |symbol: &Symbol| (symbol.has_size, symbol.binding);
            let most = aliases.iter().map(strength).max();
            let strongest = aliases.iter().filter(|symbol| Some(strength(symbol)) == most);
            let Some(mut chosen) = strongest.clone().next() else { continue };
            if strongest.clone().any(|symbol| symbol.end != chosen.end) {
                chosen = strongest.min_by_key(|it| rank(&names, it.name)).unwrap_or(chosen);
            } else if strongest.clone().nth(1).is_some() {
                rivals.insert(functions.len(), strongest.map(|it| it.name).collect());
            }
            starts.push(chosen.start);
            functions.push((chosen.end, chosen.name));
        }
        let starts = Starts::new(starts);
        Self { placement, starts, ends_and_names: functions, rivals, names, is_arm }
    }

    pub(super) fn listed<'a>(
        functions: impl Iterator<Item = (Range<u64>, &'a [u8])>,
        placement: Placement,
        is_arm: bool,
    ) -> Self {
        let mut names = Vec::new();
        let symbols =
            functions.map(|(addresses, name)| Symbol::listed(addresses, name, &mut names));
        Self::new(symbols.collect(), names, placement, is_arm)
    }

    pub(super) fn placement(&self) -> &Placement {
        &self.placement
    }

    pub(super) fn first_address(&self) -> Option<u64> {
        self.starts.get(0)
    }

    pub(super) fn len(&self) -> usize {
        self.ends_and_names.len()
    }

    /// The index of the function at `offset` in the module, and the address that was looked up.
    pub(super) fn find(&self, offset: u64, address: Address) -> Option<(usize, u64)> {
        let offset = match address {
            Address::Exact => offset,
            Address::Return => (offset & !u64::from(self.is_arm)).checked_sub(1)?,
        };
        let address = self.placement.address(offset)?;
        let index = self.starts.find(address)?;
        (address < self.ends_and_names[index].0).then_some((index, address))
    }

    /// Offsets around `offset` that lie in the same function, or like it in none.
    pub(super) fn alike(&self, offset: u64) -> Option<Range<u64>> {
        let address = self.placement.address(offset)?;
        let index = self.starts.find(address)?;
        let (start, end) = (self.starts.get(index)?, self.ends_and_names[index].0);
        let next = self.starts.get(index + 1).unwrap_or(u64::MAX);
        let (start, end) =
            if address < end { (start, end.min(next)) } else { (end.max(start), next) };
        let mut alike =
            offset.saturating_sub(address - start)..offset.saturating_add(end - address);
        for edge in self.placement.0.iter().flat_map(|it| [it.offsets.start, it.offsets.end]) {
            alike = if edge <= offset {
                alike.start.max(edge)..alike.end
            } else {
                alike.start..alike.end.min(edge)
            };
        }
        Some(alike)
    }

    pub(super) fn name(&self, index: usize) -> &[u8] {
        let rivals = self.rivals.get(&index).into_iter().flatten().copied();
        let best = rivals.min_by_key(|&name| rank(&self.names, name));
        name_at(&self.names, best.unwrap_or(self.ends_and_names[index].1))
    }
}

/// The same order among aliases as perf has, best first, so that both show the same names.
fn rank(names: &[u8], name: u32) -> (usize, Reverse<usize>) {
    let name = name_at(names, name);
    // rustc merges functions of different names. C++'s aliases differ only when mangled.
    let rust = str::from_utf8(name).ok().and_then(demangle_rust);
    let name = rust.as_ref().map_or(name, String::as_bytes);
    (name.iter().take_while(|&&byte| byte == b'_').count(), Reverse(name.len()))
}

pub(super) fn name_at(names: &[u8], start: u32) -> &[u8] {
    let rest = names.get(start as usize..).unwrap_or_default();
    std::ffi::CStr::from_bytes_until_nul(rest).map_or(rest, |name| name.to_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_that_are_alike_lie_in_one_function() {
        let functions = [10..20, 15..18, 30..30, 32..50].map(|addresses| (addresses, &b"f"[..]));
        let segment = |offsets, address| LoadSegment { offsets, address };
        let placement = Placement(vec![segment(12..14, 40), segment(0..36, 5)]);
        let table = SymbolTable::listed(functions.into_iter(), placement, false);
        let function = |offset| table.find(offset, Address::Exact).map(|(index, _)| index);
        for offset in 5..36 {
            let mut alike = table.alike(offset).unwrap();
            assert!(alike.contains(&offset) && alike.all(|at| function(at) == function(offset)));
        }
        assert_eq!(table.alike(30), Some(27..36));
    }
}
