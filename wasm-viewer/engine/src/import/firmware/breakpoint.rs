//! Finds the software breakpoint that explains a difference between two code checksums.
//!
//! CRC-32 is linear: the XOR of the checksums of two inputs of equal length depends only on the
//! XOR of the inputs. If they differ only in up to 4 bytes at `offset`, it equals those bytes' XOR
//! as a little-endian word, shifted through the CRC register `len - offset` times. Shifting it back
//! one byte at a time therefore yields the required XOR at every offset, in one pass.

use profcodec::wire::Architecture;

const CRC32_POLYNOMIAL: u32 = 0xedb8_8320;

/// Thumb and compressed RISC-V instructions are aligned to this many bytes.
const INSTRUCTION_ALIGNMENT: usize = 2;

/// Each candidate matches an unrelated checksum with probability 2^-32, so up to this count a
/// false match has a probability of at most 2^-12.
const MAX_CANDIDATE_COUNT: usize = 1 << 20;

/// The mnemonic and the little-endian bytes of a breakpoint instruction.
type Encoding = (&'static str, &'static [u8]);

/// Accepting all 256 immediates would make a false match 85 times as likely.
const THUMB_ENCODINGS: &[Encoding] = &[
    ("bkpt 0x00", &[0x00, 0xbe]),
    // OpenOCD
    ("bkpt 0x11", &[0x11, 0xbe]),
    // GDB
    ("bkpt 0xbe", &[0xbe, 0xbe]),
];
const RISCV_ENCODINGS: &[Encoding] =
    &[("c.ebreak", &[0x02, 0x90]), ("ebreak", &[0x73, 0x00, 0x10, 0x00])];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Breakpoint {
    pub(super) mnemonic: &'static str,
    /// From the start of the code.
    pub(super) offset: usize,
    /// Whether the number of candidates was within [`MAX_CANDIDATE_COUNT`].
    pub(super) is_conclusive: bool,
}

/// Returns the breakpoint that changes the CRC-32 of `code` by the XOR `crc_difference`, if any.
pub(super) fn find_breakpoint(
    architecture: Architecture,
    code: &[u8],
    crc_difference: u32,
) -> Option<Breakpoint> {
    let encodings = match architecture {
        Architecture::CORTEX_M => THUMB_ENCODINGS,
        Architecture::RISCV32 => RISCV_ENCODINGS,
        _ => return None,
    };
    let is_conclusive = code.len() / INSTRUCTION_ALIGNMENT * encodings.len() <= MAX_CANDIDATE_COUNT;
    let mut difference = crc_difference;
    (0..code.len()).rev().find_map(|offset| {
        difference = unshift_byte(difference);
        let is_match = |(_, bytes): &&Encoding| {
            code.get(offset..offset + bytes.len())
                .is_some_and(|original| read_word(original) ^ read_word(bytes) == difference)
        };
        let is_aligned = offset.is_multiple_of(INSTRUCTION_ALIGNMENT);
        let &(mnemonic, _) = is_aligned.then(|| encodings.iter().find(is_match))??;
        Some(Breakpoint { mnemonic, offset, is_conclusive })
    })
}

/// Reverses the effect of one zero byte on a CRC register.
fn unshift_byte(register: u32) -> u32 {
    (0..u8::BITS).fold(register, |register, _| match register >> 31 {
        0 => register << 1,
        _ => (register ^ CRC32_POLYNOMIAL) << 1 | 1,
    })
}

fn read_word(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}

#[cfg(test)]
mod tests {
    use profcodec::wire::Crc32;

    use super::*;

    fn find_patch(
        architecture: Architecture,
        len: usize,
        offset: usize,
        patch: &[u8],
    ) -> Option<Breakpoint> {
        let code = Vec::from_iter((0..len).map(|index| (index * 37 + index / 7) as u8));
        let mut patched = code.clone();
        patched[offset..offset + patch.len()].copy_from_slice(patch);
        find_breakpoint(architecture, &code, Crc32::of(&code) ^ Crc32::of(&patched))
    }

    #[test]
    fn every_encoding_is_found_at_every_aligned_offset() {
        for (architecture, encodings) in
            [(Architecture::CORTEX_M, THUMB_ENCODINGS), (Architecture::RISCV32, RISCV_ENCODINGS)]
        {
            for &(mnemonic, bytes) in encodings {
                for offset in 0..=64 - bytes.len() {
                    let expected = Breakpoint { mnemonic, offset, is_conclusive: true };
                    let expected = offset.is_multiple_of(2).then_some(expected);
                    assert_eq!(find_patch(architecture, 64, offset, bytes), expected);
                }
            }
        }
    }

    #[test]
    fn other_instructions_are_not_breakpoints() {
        let (nop, semihosting, c_ebreak) = ([0x00, 0xbf], [0xab, 0xbe], [0x02, 0x90]);
        for patch in [nop, semihosting, c_ebreak] {
            assert_eq!(find_patch(Architecture::CORTEX_M, 64, 10, &patch), None);
        }
    }

    #[test]
    fn a_match_in_more_than_1_mib_of_riscv_code_is_inconclusive() {
        for (len, expected) in [(1 << 20, true), ((1 << 20) + 2, false)] {
            let found = find_patch(Architecture::RISCV32, len, len - 100, &[0x02, 0x90]).unwrap();
            assert_eq!((found.offset, found.is_conclusive), (len - 100, expected));
        }
    }
}
