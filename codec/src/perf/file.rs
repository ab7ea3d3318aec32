//! A whole file or pipe in memory.

use super::{Env, Events, Frame, Framer, Header, RawFeature, RawRecord, RecordType, StoredAttr};
use crate::field::{Field, Words};
use crate::{Error, ErrorKind, Result};

/// A whole perf.data file or pipe in memory, such as a memory map or a region of flash.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct File<'a> {
    /// Its header.
    pub header: Header,
    pub(super) bytes: &'a [u8],
}

impl<'a> File<'a> {
    /// Decodes the header. The other parts are checked as they are read.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes)?.ok_or(Error::new(
            ErrorKind::Truncated,
            0,
            "the header",
            Header::MAX_LEN as u64,
        ))?;
        Ok(Self { header, bytes })
    }

    /// Each event of a seekable file, with its ids. A pipe declares its events in records.
    pub fn attrs(
        &self,
    ) -> Result<impl Iterator<Item = Result<(StoredAttr<'a>, Words<'a>)>> + use<'a>> {
        let Self { header: Header { order, file, .. }, bytes } = *self;
        let entries = file.map(|file| {
            file.attrs.of(bytes, "the attrs section").map(|attrs| file.attr_entries(attrs, order))
        });
        Ok(entries.transpose()?.into_iter().flatten().map(move |entry| {
            let entry = entry?;
            Ok((entry.attr, Words::from_bytes(entry.ids.of(bytes, "an event's ids")?, order)))
        }))
    }

    /// A table of [`File::attrs`].
    pub fn events<const EVENTS: usize, const IDS: usize>(&self) -> Result<Events<EVENTS, IDS>> {
        let mut events = Events::default();
        for entry in self.attrs()? {
            let (stored, ids) = entry?;
            events.add(&stored.attr, ids)?;
        }
        Ok(events)
    }

    /// The records in file order, without their payloads. Damage gives one error, and ends them.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Result<RawRecord<'a>>> + use<'a> {
        let (start, end) = self.header.records();
        let clamp =
            |offset: u64| usize::try_from(offset).unwrap_or(usize::MAX).min(self.bytes.len());
        let input =
            self.bytes.get(clamp(start)..clamp(end.unwrap_or(u64::MAX))).unwrap_or_default();
        Records { framer: Framer::new(self.header.order, start), input, end, done: false }
    }

    /// The features, from the table of a seekable file or the records of a pipe.
    pub fn features(&self) -> impl Iterator<Item = Result<RawFeature<'a>>> + use<'a> {
        let Self { header: Header { order, file, .. }, bytes } = *self;
        let in_table = file.into_iter().flat_map(move |file| {
            let table = file.feature_table().of(bytes, "the feature table");
            let features = file.feature_sections(table.unwrap_or_default(), order).map(
                move |(id, section)| {
                    Ok(RawFeature {
                        id,
                        bytes: section.of(bytes, "a feature")?,
                        offset: section.offset,
                        order,
                    })
                },
            );
            table.err().map(Err).into_iter().chain(features)
        });
        let in_records = self
            .records()
            .take_while(move |record| file.is_none() && record.is_ok())
            .flatten()
            .filter(|record| record.kind == RecordType::HEADER_FEATURE)
            .map(|record| Field::parse(&mut record.cursor()));
        in_table.chain(in_records)
    }

    /// What the features say about the recording machine.
    pub fn env(&self) -> Result<Env<'a>> {
        let mut env = Env::default();
        self.features().try_for_each(|feature| env.absorb(&feature?).map(drop))?;
        Ok(env)
    }
}

struct Records<'a> {
    framer: Framer,
    input: &'a [u8],
    end: Option<u64>,
    done: bool,
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<RawRecord<'a>>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.framer.next(&mut self.input) {
                Ok(Some(Frame::Record(record))) => return Some(Ok(record)),
                Ok(Some(Frame::Payload(_))) => {}
                Ok(None) if self.done => return None,
                Ok(None) => {
                    self.done = true;
                    return check_end(self.framer.clone(), self.input, self.end).err().map(Err);
                }
                Err(error) => {
                    self.done = true;
                    return Some(Err(error));
                }
            }
        }
    }
}

#[cold]
fn check_end(framer: Framer, left: &[u8], end: Option<u64>) -> Result<()> {
    framer.finish(left)?;
    match end.map_or(0, |end| end.saturating_sub(framer.offset())) {
        0 => Ok(()),
        missing => {
            Err(Error::new(ErrorKind::Truncated, framer.offset(), "the data section", missing))
        }
    }
}
