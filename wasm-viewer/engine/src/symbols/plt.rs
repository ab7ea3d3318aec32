//! Names for the stubs through which a binary calls other libraries. They have no symbols.

use std::ops::Range;

use foldhash::HashMap;
use object::elf;

use super::elf::{Elf, Relocation, Result};
use super::table::name_at;

/// The addresses of each stub, and a name such as `memcpy@plt`.
pub(super) fn stubs(elf: &Elf) -> Result<Vec<(Range<u64>, Vec<u8>)>> {
    let Some(table) = elf.section_of_kind(elf::SHT_DYNSYM) else { return Ok(Vec::new()) };
    let slots = if elf.machine == elf::EM_X86_64 { by_jump(elf)? } else { by_position(elf)? };
    let (entries, names) = (elf.entries(table, Some)?, elf.read_by_position(table.link)?);
    let resolvers = entries.iter().filter(|entry| entry.kind == elf::STT_GNU_IFUNC);
    let resolvers: HashMap<_, _> = resolvers.map(|entry| (entry.symbol.start, entry)).collect();
    let named = slots.into_iter().filter_map(|(addresses, relocation)| {
        let target = match relocation.symbol {
            0 => resolvers.get(&relocation.addend)?,
            position => entries.get(position as usize)?,
        };
        Some((addresses, [name_at(&names, target.symbol.name), b"@plt"].concat()))
    });
    Ok(named.collect())
}

fn relocations(elf: &Elf, names: &[&str]) -> Result<Vec<Relocation>> {
    let table = names.iter().find_map(|name| elf.section(name));
    table.map_or(Ok(Vec::new()), |table| elf.relocations(table))
}

/// On x86-64 each linker has its own layouts, but every stub names its slot in a `jmp *slot(%rip)`.
fn by_jump(elf: &Elf) -> Result<Vec<(Range<u64>, Relocation)>> {
    let mut stubs = HashMap::default();
    for section in [".plt", ".plt.sec", ".plt.got"].iter().filter_map(|name| elf.section(name)) {
        let len = if section.entry_len == 8 { 8 } else { 16 };
        for (index, code) in (0..).zip(elf.read(section)?.chunks_exact(len as usize)) {
            let start = section.addresses.start + index * len;
            let slot = (6..).zip(code.array_windows()).find_map(|(end, bytes)| match *bytes {
                [0xff, 0x25, a, b, c, d] => {
                    Some((start + end).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
                }
                _ => None,
            });
            stubs.extend(slot.map(|slot| (slot, start..start + len)));
        }
    }
    let mut all = relocations(elf, &[".rela.plt"])?;
    if elf.section(".plt.got").is_some() {
        all.extend(relocations(elf, &[".rela.dyn"])?);
    }
    Ok(all.into_iter().filter_map(|entry| Some((stubs.remove(&entry.slot)?, entry))).collect())
}

/// Elsewhere stubs of one length follow a header, in the order of their slots. If the lengths do
/// not add up, the layout is not the one that we know, and nothing is named.
fn by_position(elf: &Elf) -> Result<Vec<(Range<u64>, Relocation)>> {
    let layouts: &[(u64, u64)] = match elf.machine {
        elf::EM_386 => &[(16, 16), (0, 16)],
        elf::EM_ARM => &[(20, 12), (32, 16)],
        elf::EM_AARCH64 => &[(32, 16), (32, 24)],
        elf::EM_RISCV | elf::EM_LOONGARCH => &[(32, 16)],
        elf::EM_S390 => &[(32, 32)],
        _ => &[],
    };
    let mut all = relocations(elf, &[".rela.plt", ".rel.plt"])?;
    all.sort_by_key(|entry| entry.slot);
    let Some(section) = elf.section(".plt.sec").or(elf.section(".plt")) else {
        return Ok(Vec::new());
    };
    let fits = |(header, len): &&(u64, u64)| header + len * all.len() as u64 == section.len();
    let Some(&(header, len)) = layouts.iter().find(fits) else { return Ok(Vec::new()) };
    let starts = (section.addresses.start + header..section.addresses.end).step_by(len as usize);
    Ok(starts.map(|start| start..start + len).zip(all).collect())
}
