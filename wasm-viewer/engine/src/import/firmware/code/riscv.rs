//! Decodes RV32 instructions into [`Operation`]s and a [`Flow`]. Encodings: The RISC-V Instruction
//! Set Manual, volume I.

use super::{Abi, Decoded, Flow, Operation, Target, add_signed, bits};

const ZERO: u32 = 0;
const RA: u32 = 1;
const SP: u32 = 2;
/// The link register of millicode: outlined code, and the routines that save registers.
pub(super) const T0: u8 = 5;

const MSTATUS: u32 = 0x300;
const MIE: u32 = 0x304;

pub(super) const ABI: Abi = Abi {
    sp: SP as u8,
    fp: 8,
    link: RA as u8,
    zero: ZERO as u8,
    caller_saved: 1 << RA | 0x7 << 5 | 0xff << 10 | 0xf << 28,
    record_bias: 8,
};

pub(super) fn decode(decoded: &mut Decoded, word: u32) {
    match decoded.len {
        2 => decode_compressed(decoded, word),
        _ => decode_full(decoded, word),
    }
}

/// Gathers an immediate. Each field is its lowest bit in `word`, its width, and its lowest bit in
/// the result.
fn gather(word: u32, fields: &[(u32, u32, u32)]) -> u32 {
    fields.iter().map(|&(low, count, shift)| bits(word, low, count) << shift).sum()
}

/// `jal` and `jalr`.
fn jump(decoded: &mut Decoded, link: u32, base: u32, offset: u32) {
    let target = Target { register: base as u8, offset };
    decoded.flow = match (link, base) {
        (ZERO, RA) => Flow::Return(target),
        (ZERO, _) => Flow::Jump(target),
        _ => Flow::Call { target, link: link as u8 },
    };
}

fn decode_full(decoded: &mut Decoded, word: u32) {
    let address = decoded.address;
    let [target, source, right] = [7, 15, 20].map(|low| bits(word, low, 5));
    let immediate = add_signed(0, word >> 20, 12);
    match (word & 0x7f, bits(word, 12, 3)) {
        (0x03, 2) => decoded.transfer(true, target, source, immediate),
        (0x13, 0) => decoded.add_immediate(target, source, immediate),
        (0x13, 1) if word >> 25 == 0 => {
            decoded.push(Operation::ShiftLeft {
                target: target as u8,
                source: source as u8,
                count: right,
            });
        }
        (0x17, _) => decoded.add_immediate(target, ZERO, address.wrapping_add(word & !0xfff)),
        (0x37, _) => decoded.add_immediate(target, ZERO, word & !0xfff),
        (0x23, 2) => {
            let offset = add_signed(0, gather(word, &[(7, 5, 0), (25, 7, 5)]), 12);
            decoded.transfer(false, right, source, offset);
        }
        (0x33, 0) if matches!(word >> 25, 0 | 0x20) => {
            decoded.add_registers(target, source, right, word >> 25 != 0);
        }
        (0x63, _) => {
            let offset = gather(word, &[(8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)]);
            decoded.flow = Flow::Branch(add_signed(address, offset, 13));
        }
        (0x67, _) => jump(decoded, target, source, immediate),
        (0x6f, _) => {
            let offset = gather(word, &[(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)]);
            jump(decoded, target, ZERO, add_signed(address, offset, 21));
        }
        _ if word == 0x1050_0073 => decoded.flow = Flow::Sleep,
        _ if word == 0x3020_0073 => decoded.flow = Flow::TrapReturn,
        _ if word == 0xc000_1073 => decoded.flow = Flow::Undefined,
        (0x0f, _) => decoded.flow = Flow::Barrier,
        (0x73, function @ 1..) => {
            let sets_bits = function & 3 != 3 && source != ZERO;
            decoded.flow = match word >> 20 {
                csr @ (MSTATUS | MIE) if sets_bits => Flow::Unmask { is_total: csr == MSTATUS },
                _ if target == ZERO => Flow::Barrier,
                _ => Flow::Next,
            };
            decoded.clobber(target);
        }
        // Stores, and what writes only a floating-point register.
        (0x07 | 0x23 | 0x27 | 0x43 | 0x47 | 0x4b | 0x4f, _) => {}
        (0x53, _) if !matches!(word >> 27, 0x14 | 0x18 | 0x1c) => {}
        _ => decoded.clobber(target),
    }
}

fn decode_compressed(decoded: &mut Decoded, word: u32) {
    let address = decoded.address;
    let [target, source] = [7, 2].map(|low| bits(word, low, 5));
    let [short_high, short_low] = [7, 2].map(|low| 8 + bits(word, low, 3));
    let immediate = add_signed(0, gather(word, &[(2, 5, 0), (12, 1, 5)]), 6);
    let has_bit_12 = bits(word, 12, 1) != 0;
    match (word & 3, word >> 13) {
        _ if word == 0 => decoded.flow = Flow::Undefined,
        _ if word == 1 => decoded.flow = Flow::Barrier,
        (0, 0) => {
            let offset = gather(word, &[(6, 1, 2), (5, 1, 3), (11, 2, 4), (7, 4, 6)]);
            decoded.add_immediate(short_low, SP, offset);
        }
        (0, function @ (2 | 6)) => {
            let offset = gather(word, &[(6, 1, 2), (10, 3, 3), (5, 1, 6)]);
            decoded.transfer(function == 2, short_low, short_high, offset);
        }
        // Zcb's loads.
        (0, 4) if bits(word, 11, 1) == 0 => decoded.clobber(short_low),
        (1, 0) => decoded.add_immediate(target, target, immediate),
        (1, function @ (1 | 5)) => {
            let fields = [(3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8)];
            let offset = gather(word, &fields) | gather(word, &[(8, 1, 10), (12, 1, 11)]);
            let link = if function == 1 { RA } else { ZERO };
            jump(decoded, link, ZERO, add_signed(address, offset, 12));
        }
        (1, 2) => decoded.add_immediate(target, ZERO, immediate),
        (1, 3) if target == SP => {
            let offset = gather(word, &[(6, 1, 4), (2, 1, 5), (5, 1, 6), (3, 2, 7), (12, 1, 9)]);
            decoded.add_immediate(SP, SP, add_signed(0, offset, 10));
        }
        (1, 3) => decoded.add_immediate(target, ZERO, immediate << 12),
        (1, 4) if word & 0x1c60 == 0x0c00 => {
            decoded.add_registers(short_high, short_high, short_low, true);
        }
        (1, 4) => decoded.clobber(short_high),
        (1, 6 | 7) => {
            let offset = gather(word, &[(3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8)]);
            decoded.flow = Flow::Branch(add_signed(address, offset, 9));
        }
        (2, 0) => {
            decoded.push(Operation::ShiftLeft {
                target: target as u8,
                source: target as u8,
                count: source,
            });
        }
        (2, 2) => {
            let offset = gather(word, &[(4, 3, 2), (12, 1, 5), (2, 2, 6)]);
            decoded.transfer(true, target, SP, offset);
        }
        (2, 4) if source != ZERO => {
            decoded.add_registers(target, source, if has_bit_12 { target } else { ZERO }, false);
        }
        (2, 4) if target != ZERO => jump(decoded, has_bit_12.into(), target, 0),
        (2, 6) => decoded.transfer(false, source, SP, gather(word, &[(9, 4, 2), (7, 2, 6)])),
        _ => {}
    }
}
