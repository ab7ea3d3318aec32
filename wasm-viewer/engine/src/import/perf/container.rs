//! The parts of a recording that lie outside its records: header, attrs and feature sections.

use std::ops::Range;

use profcodec::ByteOrder;
use profcodec::perf::{FeatureId, FileHeader, Header, Section, Words};

use super::events::Events;
use super::features::Features;
use crate::profile::Warning;
use crate::{InputFile, Result};

/// A run of records. Each has its own zstd stream.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) file: InputFile,
    /// Where the header says that the records lie. The file may end sooner.
    pub(super) range: Range<u64>,
}

impl Run {
    /// The part of `range` that the file has.
    pub(super) fn present(&self) -> Range<u64> {
        self.range.start..self.range.end.min(self.file.source.size()).max(self.range.start)
    }
}

pub(super) struct Container {
    pub(super) head: InputFile,
    pub(super) order: ByteOrder,
    pub(super) runs: Vec<Run>,
    /// Those that are known before the records are read.
    pub(super) events: Events,
    pub(super) features: Features,
    pub(super) warnings: Vec<Warning>,
    pub(super) is_unfinished: bool,
}

impl Container {
    pub(super) fn open(head: &InputFile, parts: &[InputFile]) -> Result<Self> {
        let size = head.source.size();
        let header = Header::parse(&head.read_up_to(0, Header::MAX_LEN as u64)?)
            .map_err(|error| head.error(error))?;
        let header = header.ok_or_else(|| {
            head.error(format!("the file ends at byte {size}, inside its header"))
        })?;
        let (start, end) = header.records();
        let mut container = Self {
            head: head.clone(),
            order: header.order,
            runs: vec![Run { file: head.clone(), range: start..end.unwrap_or(size) }],
            events: Events::default(),
            features: Features::new(header.order),
            warnings: Vec::new(),
            is_unfinished: header.file.is_some_and(|file| file.is_unfinished()),
        };
        if let Some(file) = header.file {
            container.read_attrs(&file)?;
            container.read_features(&file)?;
            container.add_parts(&file, parts);
        }
        Ok(container)
    }

    /// The run and the offset of the first record.
    pub(super) fn start(&self) -> (usize, u64) {
        (0, self.runs[0].range.start)
    }

    /// How many bytes a pass over the records reads.
    pub(super) fn records_size(&self) -> u64 {
        self.runs.iter().map(Run::present).map(|range| range.end - range.start).sum()
    }

    fn read_whole(&self, section: Section, what: &str) -> Result<Vec<u8>> {
        let (Section { offset, size }, file_size) = (section, self.head.source.size());
        if size > 0 && section.end() > file_size {
            return Err(self.head.error(format!(
                "{what} should be {size} bytes at byte {offset}, but the file ends at {file_size}"
            )));
        }
        self.head.read_up_to(offset, size)
    }

    fn read_attrs(&mut self, file: &FileHeader) -> Result<()> {
        let mut ids_size = 0_u64;
        for entry in
            file.attr_entries(&self.read_whole(file.attrs, "the list of events")?, self.order)
        {
            let entry = entry.map_err(|error| self.head.error(error))?;
            ids_size = ids_size.saturating_add(entry.ids.size);
            let ids = self.read_whole(entry.ids, "an event's ids")?;
            if ids_size > self.head.source.size() {
                return Err(self
                    .head
                    .error(format!("at byte {}, the events' ids overlap", entry.ids.offset)));
            }
            self.events.add(&entry.attr, Words::from_bytes(&ids, self.order));
        }
        Ok(())
    }

    fn read_features(&mut self, file: &FileHeader) -> Result<()> {
        let table = file.feature_table();
        let table = self.head.read_up_to(table.offset, table.size)?;
        let mut room = self.head.source.size();
        for (id, section) in file.feature_sections(&table, self.order) {
            // Sections do not overlap, so together they fit in the file.
            if section.end() <= self.head.source.size() && section.size <= room {
                room -= section.size;
                self.features.insert(
                    id,
                    section.offset,
                    self.head.read_up_to(section.offset, section.size)?,
                );
            }
        }
        let missing: Vec<_> = file
            .features
            .iter()
            .filter(|&id| !self.features.contains(id))
            .map(|id| format!("{id:?}"))
            .collect();
        if self.is_unfinished {
            self.warnings.push(
                Warning::new(
                    "The recorder was stopped before it could finish the file. Every whole sample is kept, \
                     but the description of the machine and the build ids were never written.",
                )
                .with_remedy("Stop perf with Ctrl-C or SIGINT, not SIGKILL."),
            );
        } else if !missing.is_empty() {
            let size = self.head.source.size();
            self.warnings.push(Warning::new(format!(
                "The file ends at byte {size}, before these features: {}.",
                missing.join(", ")
            )));
        }
        Ok(())
    }

    fn add_parts(&mut self, file: &FileHeader, parts: &[InputFile]) {
        if !file.features.contains(FeatureId::DIR_FORMAT) || file.features.contains(FeatureId::STAT)
        {
            return;
        }
        self.runs.extend(
            parts.iter().map(|part| Run { file: part.clone(), range: 0..part.source.size() }),
        );
        if parts.is_empty() && self.features.directory_version() != Some(0) {
            self.warnings.push(
                Warning::new("This file heads a directory recording, whose samples are in the data.N files beside it.")
                    .with_remedy("Open the whole directory."),
            );
        }
    }
}
