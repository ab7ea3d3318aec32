//! The constants and address codes that the encoder and the decoder share.

use super::{INTERRUPTED, VERSION};

/// A packet's first byte is this plus the version.
pub(super) const MAGIC: u8 = 0xc0;
pub(super) const FIRST_BYTE: u8 = MAGIC | VERSION;

/// The longest packet between its zeros: one COBS block.
pub(super) const MAX_PACKET_LEN: usize = 255;

/// A packet's source is `core << CORE_SHIFT | image tag`.
pub(super) const CORE_SHIFT: u32 = 14;

// A record starts with a head: `argument << 4 | flag << 3 | kind`.
pub(super) const ARGUMENT_SHIFT: u32 = 4;
pub(super) const FLAG: u32 = 8;
pub(super) const KIND_MASK: u32 = 7;

/// A smaller kind is a sample with that many new entries. With this one, their count follows.
pub(super) const MANY_ENTRIES: u32 = 6;
/// Without the flag, the argument is the context of the samples that follow.
pub(super) const CONTROL: u32 = 7;

const fn control_head(argument: u32) -> u32 {
    CONTROL | FLAG | argument << ARGUMENT_SHIFT
}

pub(super) const DROPPED: u32 = control_head(0);
pub(super) const HEADER: u32 = control_head(1);
pub(super) const TASK_NAME: u32 = control_head(2);

/// From this head on, a control record starts with its length, so that a reader can skip it.
pub(super) const FIRST_SIZED: u32 = control_head(3);
pub(super) const WEIGHT: u32 = control_head(3);
pub(super) const SCAN_MODE: u32 = control_head(4);
pub(super) const TICKS: u32 = control_head(5);
pub(super) const CORE: u32 = control_head(6);
pub(super) const STATUS: u32 = control_head(8);
pub(super) const PAUSED: u32 = control_head(9);

/// Codes `address` by its distance from `base`, which then moves to it. Addresses 0 and
/// [`INTERRUPTED`] use the reserved codes 0 and 1 and do not update `base`, which must be even.
#[inline(always)]
pub(super) fn address_to_code(address: u32, base: &mut u32) -> u32 {
    if address.wrapping_add(2) < 4 {
        return address >> 31;
    }
    offset_to_code(address & !1, base) + 2
}

pub(super) fn code_to_address(code: u32, base: &mut u32) -> u32 {
    match code {
        0 => 0,
        1 => INTERRUPTED,
        _ => code_to_offset(code - 2, base),
    }
}

/// Returns the zigzag code of half the distance from `base` to `offset`, which are both even, and
/// moves `base` to `offset`.
#[inline(always)]
pub(super) fn offset_to_code(offset: u32, base: &mut u32) -> u32 {
    let distance = offset.wrapping_sub(*base) as i32;
    *base = offset;
    (distance ^ (distance >> 31)) as u32
}

pub(super) fn code_to_offset(code: u32, base: &mut u32) -> u32 {
    *base = base.wrapping_add(if code & 1 == 0 { code } else { !code });
    *base
}
