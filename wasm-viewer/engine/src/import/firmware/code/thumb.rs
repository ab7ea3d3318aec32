//! Decodes Thumb instructions into [`Operation`]s and a [`Flow`]. Encodings: Arm v8-M Architecture
//! Reference Manual.

use super::{Abi, Decoded, Flow, Memory, Operation, Target, add_signed, bits, with_sign};

const SP: u32 = 13;
const LR: u32 = 14;
/// It holds the target of a jump; reads of the real register are decoded as constants.
const PC: u32 = 15;
/// Two registers that the processor does not have.
const SCRATCH: u32 = 30;
const ZERO: u32 = 31;

pub(super) const ABI: Abi = Abi {
    sp: SP as u8,
    fp: 7,
    link: LR as u8,
    zero: ZERO as u8,
    caller_saved: 0xf | 1 << 12 | 1 << LR,
    record_bias: 0,
};

pub(super) fn decode(decoded: &mut Decoded, first: u32, second: u32, memory: &Memory) {
    match decoded.len {
        2 => decode_narrow(decoded, first, memory),
        _ => decode_wide(decoded, first, second, memory),
    }
}

fn in_register(register: u32) -> Target {
    Target { register: register as u8, offset: 0 }
}

fn at_address(address: u32) -> Target {
    Target { register: ZERO as u8, offset: address }
}

/// The base of PC-relative data.
fn get_aligned_pc(decoded: &Decoded) -> u32 {
    decoded.address.wrapping_add(4) & !3
}

fn load_literal(decoded: &mut Decoded, target: u32, offset: u32, memory: &Memory) {
    match memory.read_word(get_aligned_pc(decoded).wrapping_add(offset)) {
        Some(value) => decoded.add_immediate(target, ZERO, value),
        None => decoded.clobber(target),
    }
}

/// LDM and STM, and so POP and PUSH.
fn transfer_multiple(
    decoded: &mut Decoded,
    base: u32,
    list: u32,
    [is_load, is_ascending, writes_back]: [bool; 3],
) {
    let len = 4 * list.count_ones();
    decoded.add_immediate(SCRATCH, base, if is_ascending { 0 } else { len.wrapping_neg() });
    if writes_back {
        decoded.add_immediate(base, base, with_sign(len, is_ascending));
    }
    for (index, register) in (0..).zip((0..16).filter(|register| list >> register & 1 != 0)) {
        decoded.transfer(is_load, register, SCRATCH, 4 * index);
    }
    if is_load && list >> PC != 0 {
        decoded.flow = Flow::Return(in_register(PC));
    }
}

/// Leaves the address of an indexed access in `SCRATCH`, and updates `base` if it `writes_back`.
fn compute_address(
    decoded: &mut Decoded,
    base: u32,
    offset: u32,
    is_preindexed: bool,
    writes_back: bool,
) {
    decoded.add_immediate(SCRATCH, base, if is_preindexed { offset } else { 0 });
    if writes_back {
        decoded.add_immediate(base, base, offset);
    }
}

fn decode_narrow(decoded: &mut Decoded, word: u32, memory: &Memory) {
    let pc = decoded.address.wrapping_add(4);
    // The register fields, by their lowest bit, and the two of the high-register forms.
    let [at_0, at_3, at_6, at_8] = [0, 3, 6, 8].map(|low| bits(word, low, 3));
    let high_target = bits(word, 7, 1) << 3 | at_0;
    let high_source = bits(word, 3, 4);
    let byte = bits(word, 0, 8);
    let is_load = bits(word, 11, 1) != 0;
    match word {
        0x0000..=0x003f => decoded.add_immediate(at_0, at_3, 0),
        0x0040..=0x07ff => {
            let count = bits(word, 6, 5);
            decoded.push(Operation::ShiftLeft { target: at_0 as u8, source: at_3 as u8, count });
        }
        0x1800..=0x1bff => decoded.add_registers(at_0, at_3, at_6, word >= 0x1a00),
        0x1c00..=0x1fff => decoded.add_immediate(at_0, at_3, with_sign(at_6, word < 0x1e00)),
        0x2000..=0x27ff => decoded.add_immediate(at_8, ZERO, byte),
        0x3000..=0x3fff => decoded.add_immediate(at_8, at_8, with_sign(byte, word < 0x3800)),
        // tst, cmp and cmn
        0x4200..=0x423f | 0x4280..=0x42ff => {}
        0x4240..=0x427f => decoded.add_registers(at_0, ZERO, at_3, true),
        0x4400..=0x44ff | 0x4600..=0x46ff => {
            decoded.add_immediate(PC, ZERO, pc);
            let addend = if word < 0x4600 { high_target } else { ZERO };
            decoded.add_registers(high_target, high_source, addend, false);
            if high_target == PC {
                let flow = if high_source == LR { Flow::Return } else { Flow::Jump };
                decoded.flow = flow(in_register(PC));
            }
        }
        0x4700..=0x477f if high_source == LR => decoded.flow = Flow::Return(in_register(LR)),
        0x4700..=0x477f => decoded.flow = Flow::Jump(in_register(high_source)),
        0x4780..=0x47ff => {
            decoded.flow = Flow::Call { target: in_register(high_source), link: LR as u8 };
        }
        0x4800..=0x4fff => load_literal(decoded, at_8, 4 * byte, memory),
        0x6000..=0x6fff => decoded.transfer(is_load, at_0, at_3, 4 * bits(word, 6, 5)),
        0x9000..=0x9fff => decoded.transfer(is_load, at_8, SP, 4 * byte),
        // Shifts, logic, the other loads, extensions and byte reversals
        0x0800..=0x17ff
        | 0x4000..=0x43ff
        | 0x5600..=0x5fff
        | 0x7800..=0x7fff
        | 0x8800..=0x8fff
        | 0xb200..=0xb2ff
        | 0xba00..=0xbaff => decoded.clobber(at_0),
        0xa000..=0xa7ff => {
            decoded.add_immediate(at_8, ZERO, get_aligned_pc(decoded).wrapping_add(4 * byte));
        }
        0xa800..=0xafff => decoded.add_immediate(at_8, SP, 4 * byte),
        0xb000..=0xb0ff => decoded.add_immediate(SP, SP, with_sign(4 * (byte & 0x7f), byte < 0x80)),
        0xb400..=0xb5ff => {
            transfer_multiple(decoded, SP, byte | (at_8 & 1) << LR, [false, false, true]);
        }
        0xbc00..=0xbdff => transfer_multiple(decoded, SP, byte | (at_8 & 1) << PC, [true; 3]),
        0xc000..=0xcfff => transfer_multiple(decoded, at_8, byte, [is_load, true, true]),
        // cbz and cbnz
        _ if word & 0xf500 == 0xb100 => {
            let offset = bits(word, 9, 1) << 6 | bits(word, 3, 5) << 1;
            decoded.flow = Flow::Branch(pc.wrapping_add(offset));
        }
        // cpsie
        0xb660..=0xb663 => decoded.flow = Flow::Unmask { is_total: true },
        0xbf00 => decoded.flow = Flow::Barrier,
        // wfe and wfi
        0xbf20 | 0xbf30 => decoded.flow = Flow::Sleep,
        0xbf01..=0xbfff if word & 15 != 0 => decoded.flow = Flow::IfThen(bits(word, 0, 5) as u8),
        0xd000..=0xddff => decoded.flow = Flow::Branch(add_signed(pc, byte << 1, 9)),
        0xde00..=0xdeff => decoded.flow = Flow::Undefined,
        0xe000..=0xe7ff => {
            decoded.flow = Flow::Jump(at_address(add_signed(pc, bits(word, 0, 11) << 1, 12)));
        }
        _ => {}
    }
}

fn decode_wide(decoded: &mut Decoded, first: u32, second: u32, memory: &Memory) {
    let has = |bit: u32| first >> bit & 1 != 0;
    let base = bits(first, 0, 4);
    // The register fields of the second halfword, by their lowest bit.
    let [at_0, at_8, at_12] = [0, 8, 12].map(|low| bits(second, low, 4));
    let word_offset = with_sign(4 * bits(second, 0, 8), has(7));
    match first {
        // sg
        0xe97f => {}
        0xe800..=0xe9ff if !has(6) => {
            transfer_multiple(decoded, base, second, [has(4), has(7), has(5)]);
        }
        // ldrd and strd
        0xe800..=0xe9ff if has(8) || has(5) => {
            decoded.clobber(PC);
            compute_address(decoded, base, word_offset, has(8), has(5));
            decoded.transfer(has(4), at_12, SCRATCH, 0);
            decoded.transfer(has(4), at_8, SCRATCH, 4);
        }
        0xe8d0..=0xe8df if second & 0xffe0 == 0xf000 => decoded.flow = Flow::TableJump,
        // Exclusive, acquiring and releasing accesses
        0xe800..=0xe9ff if has(4) => decoded.clobber(at_12),
        0xe800..=0xe9ff => decoded.clobber(if has(7) { at_0 } else { at_8 }),
        0xea00..=0xebff => match (bits(first, 5, 4), second & 0x70f0) {
            (2, 0) if base == PC => decoded.add_immediate(at_8, at_0, 0),
            (operation @ (8 | 13), 0) => decoded.add_registers(at_8, base, at_0, operation == 13),
            _ => decoded.clobber(at_8),
        },
        0xf000..=0xf7ff if second & 0x8000 == 0 => decode_immediate(decoded, first, second),
        0xf000..=0xf7ff => decode_branch_or_control(decoded, first, second),
        0xf800..=0xf9ff => decode_single_transfer(decoded, first, second, memory),
        0xfa00..=0xfb7f => decoded.clobber(at_8),
        0xfb80..=0xfbff => decoded.push(Operation::Clobber(1 << at_8 | 1 << at_12)),
        // The rest is for a coprocessor, the FPU among them.
        _ if first & 0xeff0 == 0xec50 => decoded.push(Operation::Clobber(1 << base | 1 << at_12)),
        _ if first & 0xee20 == 0xec20 => decoded.add_immediate(base, base, word_offset),
        _ if first & 0xef10 == 0xee10 && second & 0x10 != 0 => decoded.clobber(at_12),
        _ => {}
    }
}

fn decode_immediate(decoded: &mut Decoded, first: u32, second: u32) {
    let source = bits(first, 0, 4);
    let target = bits(second, 8, 4);
    let field = bits(first, 10, 1) << 11 | bits(second, 12, 3) << 8 | bits(second, 0, 8);
    if bits(first, 9, 1) == 0 {
        let value = match field >> 8 {
            pattern @ 0..4 => {
                (field & 0xff) * [1, 0x1_0001, 0x100_0100, 0x101_0101][pattern as usize]
            }
            _ => (field & 0x7f | 0x80).rotate_right(field >> 7),
        };
        return match (bits(first, 5, 4), source) {
            (2, PC) => decoded.add_immediate(target, ZERO, value),
            (3, PC) => decoded.add_immediate(target, ZERO, !value),
            (operation @ (8 | 13), _) => {
                decoded.add_immediate(target, source, with_sign(value, operation == 8));
            }
            _ => decoded.clobber(target),
        };
    }
    match (bits(first, 4, 5), source) {
        (operation @ (0 | 10), ..PC) => {
            decoded.add_immediate(target, source, with_sign(field, operation == 0));
        }
        (4, _) => decoded.add_immediate(target, ZERO, source << 12 | field),
        (12, _) => {
            decoded.push(Operation::SetUpperHalf {
                target: target as u8,
                value: source << 12 | field,
            });
        }
        _ => decoded.clobber(target),
    }
}

fn decode_single_transfer(decoded: &mut Decoded, first: u32, second: u32, memory: &Memory) {
    let base = bits(first, 0, 4);
    let register = bits(second, 12, 4);
    let is_load = bits(first, 4, 1) != 0;
    let is_word = bits(first, 5, 2) == 2;
    let has = |bit: u32| second >> bit & 1 != 0;
    if base == PC && is_load && is_word {
        load_literal(decoded, register, with_sign(second & 0xfff, first & 0x80 != 0), memory);
    } else {
        if base == PC || first & 0x80 == 0 && !has(11) {
            decoded.clobber(SCRATCH);
        } else if first & 0x80 != 0 {
            compute_address(decoded, base, second & 0xfff, true, false);
        } else {
            compute_address(decoded, base, with_sign(second & 0xff, has(9)), has(10), has(8));
        }
        if is_word {
            decoded.transfer(is_load, register, SCRATCH, 0);
        } else if is_load {
            decoded.clobber(register);
        }
    }
    if is_load && is_word && register == PC {
        decoded.flow = if base == SP { Flow::Return } else { Flow::Jump }(in_register(PC));
    }
}

fn decode_branch_or_control(decoded: &mut Decoded, first: u32, second: u32) {
    let pc = decoded.address.wrapping_add(4);
    let [sign, j1, j2] = [bits(first, 10, 1), bits(second, 13, 1), bits(second, 11, 1)];
    let low = bits(second, 0, 11) << 1;
    let high = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
    let far = at_address(add_signed(pc, high << 22 | bits(first, 0, 10) << 12 | low, 25));
    decoded.flow = match (second & 0x5000, first, second & 0xff) {
        (0x5000, ..) => Flow::Call { target: far, link: LR as u8 },
        (0x1000, ..) => Flow::Jump(far),
        // The low-overhead loops of v8.1-M count in lr.
        (0x4000, ..) => return decoded.clobber(LR),
        _ if bits(first, 7, 3) != 7 => {
            let high = sign << 2 | j2 << 1 | j1;
            Flow::Branch(add_signed(pc, high << 18 | bits(first, 0, 6) << 12 | low, 21))
        }
        (_, 0xf3af, 0x02 | 0x03) => Flow::Sleep,
        // mrs
        (_, 0xf3ef, _) => return decoded.clobber(bits(second, 8, 4)),
        // msr, to PRIMASK or FAULTMASK, and to BASEPRI
        (_, 0xf380..=0xf38f, 0x10 | 0x13) => Flow::Unmask { is_total: true },
        (_, 0xf380..=0xf38f, 0x11) => Flow::Unmask { is_total: false },
        (_, 0xf3bf | 0xf380..=0xf38f, _) => Flow::Barrier,
        (_, 0xf7f0..=0xf7ff, _) => Flow::Undefined,
        _ => Flow::Next,
    };
}
