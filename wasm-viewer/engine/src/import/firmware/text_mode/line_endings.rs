//! Restores a packet whose CR and LF bytes were converted as line endings.
//!
//! Most conversions are many-to-one: each line ending in the file may have been LF, CR or CRLF.
//! The rare CRLF originals are enumerated, and so are the two values of a COBS code. Every other
//! choice between LF and CR changes the CRC linearly, so Gaussian elimination makes them at once.

use std::sync::LazyLock;

use profcodec::wire::Crc32;

use super::framing::{CRC32_RESIDUE, MAX_PACKET_LEN, is_packet};

const LF: u8 = b'\n';
const CR: u8 = b'\r';
const CRLF: &[u8] = b"\r\n";

/// The most line endings in one packet that are solved for independently.
const MAX_UNKNOWN_COUNT: usize = 18;

/// Each candidate has a valid CRC by chance with probability 2^-32, so a search accepts a wrong
/// packet with a probability of at most 2^-13.
const MAX_CANDIDATE_COUNT: usize = 1 << 19;

/// Each branch of a search counts as at least this many candidates, which bounds its time.
const MIN_BRANCH_COST: usize = 256;

/// The XOR that swapping LF and CR applies to a CRC, by the number of bytes that follow.
static SWAP_DIFFERENCES: LazyLock<[u32; MAX_PACKET_LEN]> = LazyLock::new(|| {
    let mut crcs = [LF, CR].map(|byte| Crc32::EMPTY.push(byte));
    std::array::from_fn(|_| {
        let difference = crcs[0].value() ^ crcs[1].value();
        crcs = crcs.map(|crc| crc.push(0));
        difference
    })
});

/// Returns the valid packet that a line ending conversion turns into `segment`, if one is found.
pub(super) fn restore_packet(segment: &[u8]) -> Option<Vec<u8>> {
    [CRLF, &[LF], &[CR]].into_iter().find_map(|line_ending| {
        let parts = split_lines(segment, line_ending);
        if parts.len() == 1 {
            return None;
        }
        // One-to-one conversions need no search, however many line endings there are.
        let mut uniform = [LF, CR].into_iter().map(|byte| parts.join(&byte));
        uniform.find(|packet| is_packet(packet)).or_else(|| search_originals(&parts))
    })
}

/// Returns whether `segment` has so many line endings that the search may have been incomplete.
pub(super) fn exceeds_search_limit(segment: &[u8]) -> bool {
    let count = |value| segment.iter().filter(|&&byte| byte == value).count();
    count(LF).max(count(CR)) >= MAX_UNKNOWN_COUNT - 2
}

fn split_lines<'a>(mut bytes: &'a [u8], line_ending: &[u8]) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    while let Some(index) = bytes.windows(line_ending.len()).position(|it| it == line_ending) {
        parts.push(&bytes[..index]);
        bytes = &bytes[index + line_ending.len()..];
    }
    parts.push(bytes);
    parts
}

/// Joins `parts` with up to two CRLFs, and otherwise LF or CR.
fn search_originals(parts: &[&[u8]]) -> Option<Vec<u8>> {
    let gap_count = Some(parts.len() - 1).filter(|&count| count <= MAX_UNKNOWN_COUNT)?;
    let singles = (0..gap_count).map(|gap| 1_u32 << gap);
    let pairs = (0..gap_count).flat_map(|high| (0..high).map(move |low| 1 << high | 1 << low));
    let mut budget = MAX_CANDIDATE_COUNT;
    [0].into_iter().chain(singles).chain(pairs).find_map(|crlf_mask| {
        let (mut packet, mut unknowns) = (parts[0].to_vec(), Vec::new());
        for (gap, part) in parts[1..].iter().enumerate() {
            if crlf_mask >> gap & 1 == 1 {
                packet.extend_from_slice(CRLF);
            } else {
                unknowns.push(packet.len());
                packet.push(LF);
            }
            packet.extend_from_slice(part);
        }
        (packet.len() <= MAX_PACKET_LEN).then(|| search_codes(packet, unknowns, &mut budget))?
    })
}

/// Follows the chain of COBS codes, and branches where a code's index is among `unknowns`.
fn search_codes(packet: Vec<u8>, unknowns: Vec<usize>, budget: &mut usize) -> Option<Vec<u8>> {
    let mut branches = vec![(packet, unknowns)];
    while let Some((mut packet, mut unknowns)) = branches.pop() {
        *budget = budget.checked_sub(MIN_BRANCH_COST)?;
        let (mut decoded, mut index) = (packet.clone(), 0);
        while index < packet.len() {
            if let Ok(unknown_index) = unknowns.binary_search(&index) {
                unknowns.remove(unknown_index);
                let mut with_cr = packet.clone();
                with_cr[index] = CR;
                branches.push((with_cr, unknowns.clone()));
            }
            decoded[index] = 0;
            index += usize::from(packet[index]);
        }
        if index != packet.len() {
            continue;
        }
        *budget = budget.checked_sub(1 << unknowns.len())?;
        let differences = unknowns.iter().map(|index| SWAP_DIFFERENCES[packet.len() - 1 - index]);
        if let Some(mask) = solve_xor_subset(differences, Crc32::of(&decoded[1..]) ^ CRC32_RESIDUE)
        {
            let swapped = unknowns.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
            swapped.for_each(|(_, &index)| packet[index] = CR);
            return is_packet(&packet).then_some(packet);
        }
    }
    None
}

/// Returns the bit mask of a subset of `vectors` whose XOR is `target`.
fn solve_xor_subset(vectors: impl Iterator<Item = u32>, target: u32) -> Option<u32> {
    let reduce = |basis: &[(u32, u32)], row: (u32, u32)| {
        basis.iter().fold(row, |row, pivot| row.min((row.0 ^ pivot.0, row.1 ^ pivot.1)))
    };
    let mut basis = Vec::new();
    for (bit, vector) in vectors.enumerate() {
        let row = reduce(&basis, (vector, 1 << bit));
        basis.extend((row.0 != 0).then_some(row));
    }
    let (remainder, mask) = reduce(&basis, (target, 0));
    (remainder == 0).then_some(mask)
}
