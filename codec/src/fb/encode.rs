//! Writes a decoded file again, in its own layout or in another.

use super::{File, Header, Layout, Record, Records, SectionHeader, SectionType};
use crate::field::Field;
use crate::sink::{Fill, Measure};
use crate::{ByteOrder, Error, ErrorKind, Result};

impl File<'_> {
    /// How many bytes [`Self::encode`] needs for `layout`.
    pub fn encoded_len(&self, layout: Layout) -> Result<u64> {
        if !self.must_move(layout) {
            return Ok(self.bytes.len() as u64);
        }
        let header = self.header_for(layout);
        self.sections_for(layout).try_fold(header.shoff + u64::from(header.size), |end, pair| {
            pair.map(|(_, new)| end.max(new.shoff + u64::from(new.size)))
        })
    }

    /// Encodes the file for `layout` at the start of `buffer`, and returns those bytes.
    ///
    /// Reserved fields are kept, and unknown sections are copied as they are. Everything stays in
    /// its place, unless the headers change their length.
    pub fn encode<'b>(&self, layout: Layout, buffer: &'b mut [u8]) -> Result<&'b [u8]> {
        self.check()?;
        let out = part(buffer, 0, self.encoded_len(layout)?)?;
        if self.must_move(layout) {
            out.fill(0);
        } else {
            out.copy_from_slice(self.bytes);
        }
        let (header, order) = (self.header_for(layout), layout.order);
        put(out, 0, order, &header)?;
        for (index, pair) in (0..).zip(self.sections_for(layout)) {
            let (old, new) = pair?;
            put(out, header.shoff + index * u64::from(header.entsize), order, &new)?;
            if old.size == 0 {
                continue;
            }
            let section = part(out, new.shoff, new.size.into())?;
            if self.must_move(layout) {
                section.copy_from_slice(self.section_bytes(&old)?);
            }
            match old.kind {
                SectionType::PROC => put_all(section, order, self.procedures())?,
                SectionType::CALL => put_all(section, order, self.calls())?,
                SectionType::BB => put_all(section, order, self.blocks())?,
                _ => {}
            }
        }
        Ok(out)
    }

    fn must_move(&self, layout: Layout) -> bool {
        layout.is_padded != self.layout().is_padded
    }

    fn header_for(&self, layout: Layout) -> Header {
        let header = *self.header();
        if self.must_move(layout) { header.placed(layout, self.sections().len()) } else { header }
    }

    /// Each section's header as it is, and as it will be.
    fn sections_for(
        &self,
        layout: Layout,
    ) -> impl Iterator<Item = Result<(SectionHeader, SectionHeader)>> {
        let (header, must_move) = (self.header_for(layout), self.must_move(layout));
        let mut end = header.shoff.saturating_add(header.size.into());
        self.sections().iter().map(move |old| {
            old.map(|old| (old, if must_move { old.placed(layout, &mut end) } else { old }))
        })
    }
}

impl SectionHeader {
    /// This header for a section that is added at `end`, which moves past it.
    pub(super) fn placed(self, layout: Layout, end: &mut u64) -> Self {
        let mut placed =
            Self { shoff: 0, padding: layout.is_padded.then(Default::default), ..self };
        if self.kind != SectionType::NULL || self.size > 0 {
            placed.shoff = end.next_multiple_of(8);
            *end = placed.shoff + u64::from(self.size);
        }
        placed
    }
}

fn part(bytes: &mut [u8], offset: u64, len: u64) -> Result<&mut [u8]> {
    let end = offset.saturating_add(len);
    let range = usize::try_from(end).ok().map(|end| offset as usize..end);
    range
        .and_then(|range| bytes.get_mut(range))
        .ok_or_else(|| Error::new(ErrorKind::NoRoom, offset, "the output", end))
}

fn put<'a>(out: &mut [u8], offset: u64, order: ByteOrder, value: &impl Field<'a>) -> Result<()> {
    let mut measure = Measure::new(order);
    value.emit(&mut measure);
    let len = measure.finish()?;
    value.emit(&mut Fill::new(part(out, offset, len as u64)?, len, order)?);
    Ok(())
}

fn put_all<T: Record>(section: &mut [u8], order: ByteOrder, records: Records<'_, T>) -> Result<()> {
    (0..records.len()).try_for_each(|index| {
        put(section, records.offset(index) - records.offset(0), order, &records.get(index)?)
    })
}
