//! Writes a pipe or a seekable file that stock perf reads.
//!
//! A seekable file is laid out as: header, ids, attrs, records, feature table, features.

use core::marker::PhantomData;

use embedded_io::{Seek, SeekFrom, Write};

use super::{
    Attr, EventDesc, EventDescs, EventUpdate, Feature, FeatureId, FeatureSection, FeatureSet,
    FileHeader, FinishedRound, Header, HeaderAttr, Layout, Misc, Record, RecordBody, RecordType,
    Section, StoredAttr, Update,
};
use crate::field::{Encoding, Field, Text, ToEnd, Words};
use crate::sink::{Measure, Sink, Stream};
use crate::{ByteOrder, Error, ErrorKind, WriteError};

type Result<T, W> = core::result::Result<T, WriteError<<W as embedded_io::ErrorType>::Error>>;

/// An event to write.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Event<'a> {
    /// Its settings. The writer stores them at the shortest length that fits.
    pub attr: Attr,
    /// Its name. If that is empty, readers derive one from the attr.
    pub name: Text<'a>,
    /// Its ids. With several events, each needs one, and `SampleType::IDENTIFIER` in its samples.
    pub ids: Words<'a>,
}

impl<'a> Event<'a> {
    /// An event without ids, which is enough if it is the only one.
    pub fn new(attr: Attr, name: &'a str) -> Self {
        Self { attr, name: name.into(), ids: Words::default() }
    }
}

/// Marks a [`Writer`] of pipe mode, which never goes back and so suits a UART.
#[derive(Debug)]
pub enum Pipe {}

/// Marks a [`Writer`] of a seekable file, which is whole only after [`Writer::finish`].
#[derive(Debug)]
pub enum Seekable {}

/// Writes perf.data in either byte order. A value that cannot be encoded is refused before any
/// of it is written, so the output stays valid.
#[derive(Debug)]
pub struct Writer<'e, W, Mode> {
    out: W,
    order: ByteOrder,
    events: &'e [Event<'e>],
    /// The event of the last record, whose layout and first id follow.
    current: usize,
    layout: Layout,
    first_id: u64,
    position: u64,
    payload_left: u64,
    mode: PhantomData<Mode>,
}

#[cfg(feature = "defmt")]
impl<W, Mode> defmt::Format for Writer<'_, W, Mode> {
    fn format(&self, out: defmt::Formatter<'_>) {
        defmt::write!(out, "Writer {{ order: {}, position: {=u64} }}", self.order, self.position);
    }
}

impl<'e, W: Write, Mode> Writer<'e, W, Mode> {
    fn new(out: W, order: ByteOrder, events: &'e [Event<'e>]) -> Result<Self, W> {
        let invalid = |what, value: usize| Error::new(ErrorKind::Invalid, 0, what, value as u64);
        let first = events.first().ok_or(invalid("the number of events", 0))?;
        let layout = Layout::new(&first.attr);
        let is_ambiguous = |event: &Event| {
            events.len() > 1 && !layout.can_share_file_with(&Layout::new(&event.attr))
        };
        if let Some(index) = events.iter().position(is_ambiguous) {
            return Err(invalid(
                "the position of an event whose records hold no id in the common place",
                index,
            )
            .into());
        }
        let first_id = first.ids.get(0).unwrap_or_default();
        Ok(Self {
            out,
            order,
            events,
            current: 0,
            layout,
            first_id,
            position: 0,
            payload_left: 0,
            mode: PhantomData,
        })
    }

    /// Writes a record of the event at position `event`, padded to 8 bytes. An id of 0 in the
    /// record is replaced by the event's first id.
    #[inline]
    pub fn write<B: RecordBody>(&mut self, event: usize, record: &Record<'_, B>) -> Result<(), W> {
        self.expect_no_payload()?;
        if event != self.current {
            self.select(event)?;
        }
        let plan = record.plan(&self.layout, self.order, true, self.first_id);
        let plan = plan.map_err(|error| Error { offset: self.position + error.offset, ..error })?;
        let mut out = Stream::new(&mut self.out, self.order);
        record.emit_to(&self.layout, plan, &mut out);
        self.position += plan.len as u64;
        self.payload_left = record.body.payload_len();
        out.finish()
    }

    /// Writes all or part of the payload that the last record announced.
    pub fn write_payload(&mut self, bytes: &[u8]) -> Result<(), W> {
        let len = bytes.len() as u64;
        let too_long = Error::new(ErrorKind::NoRoom, self.position, "a record's payload", len);
        self.payload_left = self.payload_left.checked_sub(len).ok_or(too_long)?;
        self.position += len;
        self.out.write_all(bytes).map_err(WriteError::Io)
    }

    /// How many bytes have been written.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The destination, for instance to flush it.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    #[inline]
    fn expect_no_payload(&self) -> crate::Result<()> {
        match self.payload_left {
            0 => Ok(()),
            left => {
                Err(Error::new(ErrorKind::Truncated, self.position, "a record's payload", left))
            }
        }
    }

    fn select(&mut self, index: usize) -> crate::Result<()> {
        let invalid = |what| Error::new(ErrorKind::Invalid, self.position, what, index as u64);
        let event = self.events.get(index).ok_or(invalid("an event's position"))?;
        self.first_id = event
            .ids
            .get(0)
            .or((index == 0).then_some(0))
            .ok_or(invalid("the position of an event without ids"))?;
        (self.current, self.layout) = (index, Layout::new(&event.attr));
        Ok(())
    }

    fn stream(&mut self, emit: impl FnOnce(&mut Stream<'_, W>)) -> Result<(), W> {
        let mut out = Stream::new(&mut self.out, self.order);
        emit(&mut out);
        out.finish()
    }
}

impl<'e, W: Write> Writer<'e, W, Pipe> {
    /// Starts a pipe, and declares its events.
    pub fn pipe(out: W, order: ByteOrder, events: &'e [Event<'e>]) -> Result<Self, W> {
        let mut writer = Self::new(out, order, events)?;
        let header = Header { order, old_magic: false, file: None };
        writer.stream(|out| header.emit_to(out))?;
        writer.position = header.encoded_len() as u64;
        for event in events {
            writer.write(
                0,
                &Record::new(
                    Misc::empty(),
                    HeaderAttr { attr: StoredAttr::shortest(event.attr), ids: event.ids },
                ),
            )?;
        }
        for event in events.iter().filter(|event| !event.name.as_bytes().is_empty()) {
            if let Some(id) = event.ids.get(0).or((events.len() == 1).then_some(0)) {
                let update = Update::Name(Text::new(event.name.as_bytes()));
                writer.write(0, &Record::new(Misc::empty(), EventUpdate { id, update }))?;
            }
        }
        Ok(writer)
    }

    /// Writes a feature as a record. NRCPUS must come before CPU_TOPOLOGY.
    pub fn write_feature<'f>(&mut self, feature: impl Into<FeatureSection<'f>>) -> Result<(), W> {
        self.write(0, &Record::new(Misc::empty(), feature.into()))
    }

    /// Ends the pipe, and gives back the destination.
    pub fn into_inner(self) -> W {
        self.out
    }
}

impl RecordBody for FeatureSection<'_> {
    fn kind(&self) -> RecordType {
        RecordType::HEADER_FEATURE
    }

    fn emit_body<S: Sink>(&self, _: &Layout, _: u64, out: &mut S) {
        self.feature.id().emit(out);
        self.emit_to(out);
    }
}

impl<'e, W: Write + Seek> Writer<'e, W, Seekable> {
    /// Starts a seekable file at the start of `out`.
    pub fn file(out: W, order: ByteOrder, events: &'e [Event<'e>]) -> Result<Self, W> {
        let mut writer = Self::new(out, order, events)?;
        let file = writer.file_header();
        writer.write_header(file)?;
        let descs = writer.descs();
        writer.stream(|out| {
            events.iter().for_each(|event| ToEnd::emit(&event.ids, out));
            let mut ids = Section { offset: file.len, size: 0 };
            for event in descs {
                ids = Section { offset: ids.end(), size: 8 * event.ids.len() as u64 };
                event.attr.emit(out);
                ids.emit(out);
            }
        })?;
        writer.position = file.data.offset;
        Ok(writer)
    }

    /// Writes `features`, given in any order, completes the header, and gives back the destination.
    ///
    /// EVENT_DESC is made from the events unless it is given. A big-endian file also gets an empty
    /// HOSTNAME if it has none, because perf tells the bitmap's word size by that bit.
    pub fn finish(mut self, features: &[FeatureSection<'_>]) -> Result<W, W> {
        self.expect_no_payload()?;
        let mut file = self.file_header();
        if self.position == file.data.offset {
            // An empty data section is the mark of a killed recording.
            self.write(0, &Record::new(Misc::empty(), FinishedRound))?;
        }
        file.data.size = self.position - file.data.offset;
        for section in features {
            section.encoded_len()?;
            let id = section.feature.id();
            if !file.features.insert(id) {
                return Err(Error::new(
                    ErrorKind::Invalid,
                    self.position,
                    "a repeated or too high feature number",
                    id.0,
                )
                .into());
            }
        }
        if self.events.iter().any(|event| !event.name.as_bytes().is_empty()) {
            file.features.insert(FeatureId::EVENT_DESC);
        }
        if self.order == ByteOrder::Big {
            file.features.insert(FeatureId::HOSTNAME);
        }

        let all = AllFeatures { given: features, attr_len: self.attr_len(), descs: self.descs() };
        let mut section = file.feature_table();
        self.stream(|out| {
            for id in file.features.iter() {
                let mut measure = Measure::new(out.order());
                all.emit(id, &mut measure);
                section = Section { offset: section.end(), size: measure.len as u64 };
                section.emit(out);
            }
            file.features.iter().for_each(|id| all.emit(id, out));
        })?;
        self.write_header(file)?;
        self.out
            .seek(SeekFrom::Start(section.end()))
            .and_then(|_| self.out.flush())
            .map_err(WriteError::Io)?;
        Ok(self.out)
    }

    fn write_header(&mut self, file: FileHeader) -> Result<(), W> {
        self.out.rewind().map_err(WriteError::Io)?;
        let header = Header { order: self.order, old_magic: false, file: Some(file) };
        self.stream(|out| header.emit_to(out))
    }

    /// The header before any record is written.
    fn file_header(&self) -> FileHeader {
        let len = Header::MAX_LEN as u64;
        let attr_stride = self.attr_len() as u64 + Section::LEN;
        let ids_len: u64 = self.events.iter().map(|event| 8 * event.ids.len() as u64).sum();
        let attrs = Section { offset: len + ids_len, size: attr_stride * self.events.len() as u64 };
        let data = Section { offset: attrs.end(), size: 0 };
        FileHeader {
            len,
            attr_stride,
            attrs,
            data,
            event_types: Section::default(),
            features: FeatureSet::default(),
            narrow_bitmap: false,
        }
    }

    fn attr_len(&self) -> usize {
        self.events
            .iter()
            .map(|event| StoredAttr::shortest(event.attr).len())
            .max()
            .unwrap_or_default()
    }

    fn descs(&self) -> impl Iterator<Item = EventDesc<'e>> + Clone + use<'e, W> {
        let len = self.attr_len();
        self.events.iter().map(move |&Event { attr, name, ids }| EventDesc {
            attr: StoredAttr::with_len(attr, len),
            name,
            ids,
        })
    }
}

/// The caller's features and those that the writer adds.
struct AllFeatures<'a, D> {
    given: &'a [FeatureSection<'a>],
    attr_len: usize,
    descs: D,
}

impl<'e, D: Iterator<Item = EventDesc<'e>> + Clone> AllFeatures<'_, D> {
    fn emit<S: Sink>(&self, id: FeatureId, out: &mut S) {
        match self.given.iter().find(|section| section.feature.id() == id) {
            Some(section) => section.emit_to(out),
            None if id == FeatureId::EVENT_DESC => {
                EventDescs::emit_all(self.attr_len, self.descs.clone(), out)
            }
            None => FeatureSection::from(Feature::Hostname(Text::default())).emit_to(out),
        }
    }
}
