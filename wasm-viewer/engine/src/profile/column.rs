//! A column of integers that takes only the room its values need.

use std::ops::RangeInclusive;

pub(super) const BLOCK_ROWS: usize = 1 << 12;

/// Narrow values are worked on several at a time.
pub(super) trait Value: Copy + Default + Ord + Into<u64> {
    /// The low bits of `value`.
    fn of(value: u64) -> Self;
}

impl Value for u32 {
    #[inline(always)]
    fn of(value: u64) -> Self {
        value as Self
    }
}

impl Value for u64 {
    #[inline(always)]
    fn of(value: u64) -> Self {
        value
    }
}

/// Full blocks are stored as offsets from their least value, in the narrowest type that fits.
/// Times, periods and thread ids vary little within a block, so a sample takes about half the
/// room, and growing never copies the column.
#[derive(Clone, Debug, Default)]
pub(super) struct Column<T> {
    full: Vec<Block>,
    /// Its owner closes it when it has [`BLOCK_ROWS`].
    pub(super) open: Vec<T>,
}

#[derive(Clone, Debug)]
struct Block {
    least: u64,
    most: u64,
    offsets: Offsets,
}

#[derive(Clone, Debug)]
enum Offsets {
    Zero,
    U8(Box<[u8]>),
    U16(Box<[u16]>),
    U32(Box<[u32]>),
    U64(Box<[u64]>),
}

/// The values of the block that was read last.
#[derive(Default)]
pub(super) struct Buffer<T> {
    pub(super) values: Vec<T>,
    /// The value of all, if they have only one.
    constant: Option<u64>,
}

fn span<T: Value>(values: &[T]) -> Option<RangeInclusive<u64>> {
    let &first = values.first()?;
    if values.last() == Some(&first) && values.iter().fold(true, |all, &it| all & (it == first)) {
        return Some(first.into()..=first.into());
    }
    let bounds = |(least, most): (T, T), &value: &T| (least.min(value), most.max(value));
    let (least, most) = values.iter().fold((first, first), bounds);
    Some(least.into()..=most.into())
}

impl<T: Value> Column<T> {
    #[inline(never)]
    pub(super) fn close_block(&mut self) {
        let Some((least, most)) = span(&self.open).map(RangeInclusive::into_inner) else { return };
        let offsets = self.open.iter().map(|&value| value.into().wrapping_sub(least));
        let offsets = match most - least {
            0 => Offsets::Zero,
            1..=0xff => Offsets::U8(offsets.map(|offset| offset as u8).collect()),
            0x100..=0xffff => Offsets::U16(offsets.map(|offset| offset as u16).collect()),
            0x1_0000..=0xffff_ffff => Offsets::U32(offsets.map(|offset| offset as u32).collect()),
            _ => Offsets::U64(offsets.collect()),
        };
        self.full.push(Block { least, most, offsets });
        self.open.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.full.len() * BLOCK_ROWS + self.open.len()
    }

    /// The least and the greatest value of each block that has any.
    pub(super) fn spans(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.full.iter().map(|block| block.least..=block.most).chain(span(&self.open))
    }

    #[inline(never)]
    pub(super) fn read_block(&self, index: usize, Buffer { values, constant }: &mut Buffer<T>) {
        let Some(&Block { least, most, ref offsets }) = self.full.get(index) else {
            *constant = None;
            return values.clone_from(&self.open);
        };
        if std::mem::replace(constant, (least == most).then_some(least)) == Some(least)
            && least == most
        {
            return;
        }
        values.clear();
        let value = |offset: u64| T::of(least + offset);
        match offsets {
            Offsets::Zero => values.resize(BLOCK_ROWS, value(0)),
            Offsets::U8(offsets) => values.extend(offsets.iter().map(|&it| value(it.into()))),
            Offsets::U16(offsets) => values.extend(offsets.iter().map(|&it| value(it.into()))),
            Offsets::U32(offsets) => values.extend(offsets.iter().map(|&it| value(it.into()))),
            Offsets::U64(offsets) => values.extend(offsets.iter().map(|&it| value(it))),
        }
    }
}

/// WebAssembly's memory would grow 64 KiB at a time, and each step sets off the browser's garbage
/// collector. A large block that is freed at once makes it grow in few steps.
pub(super) fn keep_heap_ahead() {
    if cfg!(target_family = "wasm") {
        let mut room = Vec::<u8>::new();
        _ = room.try_reserve_exact(16 << 20);
        std::hint::black_box(room);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_every_spread_come_back() {
        for spread in [0, 0xff, 0x100, 0xffff, 0x1_0000, 0xffff_ffff, 1 << 32, u64::MAX - 7] {
            let written: Vec<u64> =
                (0..2 * BLOCK_ROWS as u64 + 5).map(|row| 7 + spread * (row % 2)).collect();
            let mut column = Column::default();
            for block in written.chunks(BLOCK_ROWS) {
                column.close_block();
                column.open.extend_from_slice(block);
            }
            let (mut read, mut block) = (Vec::new(), Buffer::default());
            for index in 0..column.spans().count() {
                column.read_block(index, &mut block);
                read.extend_from_slice(&block.values);
            }
            assert_eq!(read, written);
            assert_eq!(column.len(), written.len());
        }
    }
}
