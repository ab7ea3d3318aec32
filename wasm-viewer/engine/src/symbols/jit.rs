//! The `perf-PID.map` files in which JIT compilers list their code: `start length name`, in hexadecimal.

use std::ops::Range;

use super::table::{Placement, SymbolTable};
use crate::input::text::rows;

fn entries(text: &str) -> impl Iterator<Item = (Range<u64>, &str)> {
    let number = |word: &str| {
        u64::from_str_radix(word.trim_start_matches("0x").trim_start_matches("0X"), 16).ok()
    };
    rows(text).filter_map(move |line| {
        let (start, rest) = line.split_once([' ', '\t'])?;
        let (len, name) = rest.trim_start().split_once([' ', '\t'])?;
        let start = number(start).filter(|&start| start >= 0x1_0000)?;
        Some((start..start.checked_add(number(len)?)?, name.trim_start()))
    })
}

pub(crate) fn looks_like_jit_map(head: &str) -> bool {
    // The lines of a memory dump start in the same way, and go on with numbers.
    let is_number =
        |word: &str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let named = entries(head).filter(|(_, name)| !name.split(' ').take(2).all(is_number));
    2 * named.count() >= rows(head).count().max(1)
}

/// The file has no times. Where a JIT put one function in the place of another, nothing tells
/// which of them ran, so those addresses stay unknown.
pub(super) fn symbols(text: &str) -> SymbolTable {
    let mut edges: Vec<_> = entries(text)
        .filter(|(addresses, _)| !addresses.is_empty())
        .flat_map(|(addresses, name)| [(addresses.start, true, name), (addresses.end, false, name)])
        .collect();
    edges.sort_unstable_by_key(|&(address, opens, _)| (address, opens));
    let mut open = std::collections::BTreeMap::<&str, usize>::new();
    let sole = edges.array_windows().filter_map(|&[(start, opens, name), (end, ..)]| {
        let count = open.entry(name).or_default();
        *count = if opens { *count + 1 } else { *count - 1 };
        if *count == 0 {
            open.remove(name);
        }
        let (name, _) = open.first_key_value().filter(|_| open.len() == 1 && start < end)?;
        Some((start..end, name.as_bytes()))
    });
    SymbolTable::listed(sole, Placement::shifted(0), false)
}

#[cfg(test)]
mod tests {
    use crate::symbols::Address;

    #[test]
    fn a_memory_dump_is_no_map() {
        assert!(super::looks_like_jit_map("$ cat perf-1.map\n20000000 50 add two\n"));
        assert!(!super::looks_like_jit_map("20000000 50 43 00 ff\n20000004 01 02 03 04\n"));
    }

    #[test]
    fn addresses_that_two_functions_claim_stay_unknown() {
        let table = super::symbols("10000 100 old f\r\n\n0x10080 0x100 new\n10080 100 new\n");
        let name = |at| table.find(at, Address::Exact).map(|(index, _)| table.name(index));
        assert_eq!(name(0x1007f), Some(&b"old f"[..]));
        assert_eq!(name(0x10080), None);
        assert_eq!(name(0x10100), Some(&b"new"[..]));
        assert_eq!(name(0x10180), None);
    }
}
