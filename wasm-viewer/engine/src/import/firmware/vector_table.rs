//! A Cortex-M firmware's vector table, which gives each interrupt its handler.

use super::memory::Memory;

/// The least alignment that the table's register allows.
const ALIGNMENT: u32 = 128;
const MAX_ENTRIES: u32 = 512;

/// Returns the address of each exception's handler, or 0. The table is the one whose reset vector
/// is `entry`, and it ends before the first word that is neither 0 nor a function.
pub(super) fn read_vector_table(
    memory: &Memory,
    entry: u32,
    is_function: impl Fn(u32) -> bool,
) -> Vec<u32> {
    let candidates = memory.segments.iter().flat_map(|segment| {
        let end = segment.address.saturating_add(segment.bytes.len() as u32);
        let start = segment.address.checked_next_multiple_of(ALIGNMENT).unwrap_or(end);
        (start..end).step_by(ALIGNMENT as usize)
    });
    let read_entry = |table: u32, number: u32| memory.read_word(table.checked_add(4 * number)?);
    let mut tables = candidates.filter(|&table| read_entry(table, 1) == Some(entry | 1));
    let Some(table) = tables.next() else { return Vec::new() };
    let handlers = (0..MAX_ENTRIES).map_while(|number| match read_entry(table, number)? {
        word if word & 1 == 1 && is_function(word - 1) => Some(word - 1),
        0 => Some(0),
        // The stack pointer, and reserved entries, where some vendors keep a checksum.
        _ => (number < 16).then_some(0),
    });
    handlers.collect()
}
