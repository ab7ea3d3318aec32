//! Kernel symbols, from the text of `/proc/kallsyms` or a `System.map`.
//!
//! Each line is `address type name`, then `[module]` for a symbol of a module.

use super::table::{Placement, SymbolTable};
use crate::input::text::{decode, rows};

/// The lines give no sizes, so the last symbol of the kernel or of a module ends with its page.
const PAGE_LEN: u64 = 4096;

struct Line<'a> {
    address: u64,
    kind: u8,
    name: &'a str,
    module: Option<&'a str>,
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    rows(text).filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        let address = words.next().filter(|address| address.len() >= 8)?;
        let &[kind] = words.next()?.as_bytes() else { return None };
        let address =
            u64::from_str_radix(address, 16).ok().filter(|_| kind.is_ascii_alphabetic())?;
        Some(Line { address, kind, name: words.next()?, module: words.next() })
    })
}

pub(crate) fn looks_like_kallsyms(head: &str) -> bool {
    let is_kernels = |line: &Line| line.address == 0 || line.address >= 0x10_0000;
    2 * lines(head).filter(is_kernels).count() > rows(head).count()
}

type ByAddress<'a> = Vec<Line<'a>>;

self_cell::self_cell!(
    /// Parsed once, since the kernel and each of its modules ask for their own symbols.
    pub(super) struct Kallsyms {
        owner: String,
        #[covariant]
        dependent: ByAddress,
    }
);

impl Kallsyms {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        Self::new(decode(bytes).into_owned(), |text| {
            let mut all: Vec<_> = lines(text).collect();
            all.sort_by_key(|line| line.address);
            all
        })
    }

    /// Whether all addresses are 0, as the kernel shows them to a user without the right to see them.
    pub(super) fn is_censored(&self) -> bool {
        self.borrow_dependent().iter().all(|line| line.address == 0)
    }

    pub(super) fn address_of(&self, name: &str) -> Option<u64> {
        self.borrow_dependent()
            .iter()
            .find(|line| line.name == name && line.module.is_none())
            .map(|line| line.address)
    }

    /// The functions of `module`, or of the kernel itself, for addresses that are `slide` below those listed.
    pub(super) fn symbols(&self, module: Option<&str>, slide: u64) -> SymbolTable {
        let all = self.borrow_dependent();
        let mut functions = Vec::new();
        let mut groups = all.chunk_by(|a, b| a.address == b.address).peekable();
        while let Some(aliases) = groups.next() {
            // perf gives only the last alias a size, and so shows its name.
            let is_function = |line: &&Line| {
                line.module == module
                    && matches!(line.kind, b'T' | b't' | b'W' | b'w')
                    && !line.name.starts_with('$')
            };
            let Some(line) = aliases.iter().rfind(is_function) else { continue };
            let page_end = (line.address | (PAGE_LEN - 1)).saturating_add(1);
            let end = match groups.peek().map(|next| &next[0]) {
                _ if matches!(line.name, "_etext" | "_einittext") => continue,
                // The kernel's code ends with a symbol, so the file was cut, perhaps inside this name.
                None if module.is_none() => continue,
                Some(next) if next.module == module => next.address,
                next => next.map_or(page_end, |next| next.address.min(page_end)),
            };
            functions.push((line.address..end, line.name.as_bytes()));
        }
        SymbolTable::listed(functions.into_iter(), Placement::shifted(slide), false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::Address;

    const TEXT: &str = "\
ffffffff81000000 T _text\r
ffffffff81000100 t schedule\r
ffffffff81000200 D jiffies\r
ffffffffc0000000 t ext4_read\t[ext4]\r
";

    #[test]
    fn a_function_ends_at_the_next_symbol_and_moves_with_the_kernel() {
        let table = Kallsyms::parse(TEXT.as_bytes()).symbols(None, 0x1000);
        let name =
            |address| table.find(address, Address::Exact).map(|(index, _)| table.name(index));
        assert_eq!(name(0xffff_ffff_80ff_f1ff), Some(&b"schedule"[..]));
        assert_eq!(name(0xffff_ffff_80ff_f200), None);
    }

    #[test]
    fn a_module_has_only_its_own_symbols() {
        let table = Kallsyms::parse(TEXT.as_bytes()).symbols(Some("[ext4]"), 0);
        assert_eq!((table.len(), table.name(0)), (1, &b"ext4_read"[..]));
    }
}
