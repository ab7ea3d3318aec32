//! Finds the event that a record belongs to, in fixed storage.

use heapless::Vec;

use super::{Attr, HeaderAttr, Layout, RawRecord, RecordType};
use crate::field::{Field, Words};
use crate::{Error, ErrorKind, Result};

/// The layouts of up to `EVENTS` events, with up to `IDS` ids in all. An event has an id for each
/// CPU or thread that it was opened on.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Events<const EVENTS: usize, const IDS: usize> {
    layouts: Vec<Layout, EVENTS>,
    /// Sorted by id.
    owners: Vec<(u64, usize), IDS>,
    before_any_attr: Layout,
}

impl<const EVENTS: usize, const IDS: usize> Events<EVENTS, IDS> {
    /// Adds an event.
    pub fn add(&mut self, attr: &Attr, ids: Words<'_>) -> Result<()> {
        let no_room = |what, count: usize| Error::new(ErrorKind::NoRoom, 0, what, count as u64);
        let index = self.layouts.len();
        if ids.len() > IDS - self.owners.len() {
            return Err(no_room("the table of event ids", self.owners.len() + ids.len()));
        }
        self.layouts
            .push(Layout::new(attr))
            .map_err(|_| no_room("the table of events", index + 1))?;
        ids.iter().for_each(|id| _ = self.owners.push((id, index)));
        self.owners.sort_unstable();
        Ok(())
    }

    /// The position of `record`'s event among those added.
    #[inline]
    pub fn index_of(&self, record: &RawRecord<'_>) -> Result<usize> {
        let [first, _, ..] = self.layouts.as_slice() else { return Ok(0) };
        let Some(id) = first.event_id(record) else { return Ok(0) };
        let found = self
            .owners
            .binary_search_by_key(&id, |&(id, _)| id)
            .ok()
            .and_then(|at| self.owners.get(at));
        found
            .map(|&(_, index)| index)
            .ok_or_else(|| Error::new(ErrorKind::Invalid, record.offset, "a record's event id", id))
    }

    /// The layout to decode `record` with. Pass every record in order: a pipe declares its events
    /// in records, and this takes note of them.
    #[inline]
    pub fn layout_for(&mut self, record: &RawRecord<'_>) -> Result<&Layout> {
        if record.kind == RecordType::HEADER_ATTR {
            self.add_declared(*record)?;
        }
        self.known_layout(record)
    }

    #[inline]
    pub(super) fn known_layout(&self, record: &RawRecord<'_>) -> Result<&Layout> {
        Ok(self.layouts.get(self.index_of(record)?).unwrap_or(&self.before_any_attr))
    }

    #[cold]
    fn add_declared(&mut self, record: RawRecord<'_>) -> Result<()> {
        let HeaderAttr { attr, ids } = HeaderAttr::parse(&mut record.cursor())?;
        self.add(&attr.attr, ids).map_err(|error| Error { offset: record.offset, ..error })
    }
}
