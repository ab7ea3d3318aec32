//! Lists a recording's records, from any position, with their decoded fields.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use profcodec::perf::{Frame, RawRecord, Record, RecordType};

use super::container::Container;
use super::events::Events;
use super::survey::Survey;
use super::walk::{self, Item, Visitor};
use crate::records::{self, DamagePlace, Entry, FieldCollector, Overview};
use crate::{InputFile, Progress, Result};

/// Records between two places where listing can start.
const STRIDE: u64 = 1 << 14;

#[derive(Clone)]
struct Checkpoint {
    place: (usize, u64),
    /// The records before it, by type.
    counts: BTreeMap<RecordType, u64>,
}

impl Checkpoint {
    fn count(&self, kind: Option<RecordType>) -> u64 {
        self.counts
            .iter()
            .filter(|(other, _)| kind.is_none_or(|kind| kind == **other))
            .map(|(_, count)| count)
            .sum()
    }
}

/// Notes places where listing can start, along with the survey.
struct Indexer<'a> {
    survey: Survey<'a>,
    checkpoints: Vec<Checkpoint>,
    count: u64,
    /// The count at which the next checkpoint is wanted.
    due: u64,
    compressed_run: Option<usize>,
    /// The count at the end of each run.
    run_ends: Vec<u64>,
}

impl Visitor for Indexer<'_> {
    #[inline(always)]
    fn visit(&mut self, item: Item<'_>) -> ControlFlow<()> {
        if let Frame::Record(raw) = item.frame {
            // A zstd stream can only be read from its start.
            if self.count >= self.due && self.compressed_run != Some(item.run) {
                let (place, counts) = ((item.run, raw.offset), self.survey.counts_with_samples());
                self.checkpoints.push(Checkpoint { place, counts });
                self.due = self.count + STRIDE;
            }
            if matches!(raw.kind, RecordType::COMPRESSED | RecordType::COMPRESSED2) {
                self.compressed_run = Some(item.run);
            }
            self.count += 1;
            self.run_ends[item.run] = self.count;
        }
        self.survey.visit(item)
    }
}

pub(crate) struct Listing {
    container: Container,
    events: Events,
    checkpoints: Vec<Checkpoint>,
    kinds: Vec<RecordType>,
}

impl Listing {
    pub(crate) async fn open(
        head: &InputFile,
        parts: &[InputFile],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Self, Overview)> {
        let container = Container::open(head, parts)?;
        let total = container.records_size();
        let first = Checkpoint { place: container.start(), counts: BTreeMap::new() };
        let mut indexer = Indexer {
            survey: Survey::new(&container),
            checkpoints: vec![first],
            count: 0,
            due: STRIDE,
            compressed_run: None,
            run_ends: vec![0; container.runs.len()],
        };
        let mut progress = |done| progress(Progress { done, total });
        let damage = walk::with(&container, container.start(), &mut progress, &mut indexer).await?;
        let Indexer { mut survey, checkpoints, run_ends, .. } = indexer;
        survey.finish(damage)?;

        let damage = survey.damage.iter().map(|damage| DamagePlace {
            file: container.runs[damage.run].file.path.clone(),
            offset: damage.offset,
            records_before: run_ends[..=damage.run].iter().copied().max().unwrap_or_default(),
            cause: damage.cause.clone(),
            bytes: container.runs[damage.run]
                .file
                .read_up_to(damage.offset, 256)
                .unwrap_or_default(),
        });
        let overview = Overview {
            counts: survey.record_counts(),
            damage: damage.collect(),
            warnings: survey.damage_warnings(),
        };
        let (kinds, events) = (survey.counts.keys().copied().collect(), survey.events);
        Ok((Self { container, events, checkpoints, kinds }, overview))
    }

    pub(crate) async fn list(
        &self,
        kind: Option<&str>,
        range: Range<u64>,
        visit: &mut records::Visit<'_>,
    ) -> Result<()> {
        let kind = match kind.map(|name| {
            self.kinds.iter().find(|kind| format!("{kind:?}").eq_ignore_ascii_case(name))
        }) {
            Some(None) => return Ok(()),
            found => found.flatten().copied(),
        };
        let start = &self.checkpoints
            [self.checkpoints.partition_point(|point| point.count(kind) <= range.start) - 1];
        let (mut index, mut matched) = (start.count(None), start.count(kind));
        walk::from(&self.container, start.place, &mut |_| {}, |item| {
            let Frame::Record(raw) = item.frame else { return ControlFlow::Continue(()) };
            if matched >= range.end {
                return ControlFlow::Break(());
            }
            if kind.is_none_or(|kind| kind == raw.kind) {
                if matched >= range.start {
                    visit(self.entry(index, &raw, item))?;
                }
                matched += 1;
            }
            index += 1;
            ControlFlow::Continue(())
        })
        .await
        .map(drop)
    }

    fn entry(&self, index: u64, raw: &RawRecord<'_>, item: Item<'_>) -> Entry {
        let mut fields = FieldCollector::default();
        let decoded = self
            .events
            .layout_for(raw)
            .and_then(|layout| Record::parse(raw, layout)?.inspect(layout, raw.order, &mut fields));
        Entry {
            index,
            file: (self.container.runs.len() > 1)
                .then(|| self.container.runs[item.run].file.name().to_owned()),
            offset: raw.offset,
            compressed_at: item.compressed_at,
            kind: format!("{:?}", raw.kind),
            bytes: [&raw.header_bytes(), raw.body].concat(),
            fields: fields.finish(),
            error: decoded.err().map(|error| error.to_string()),
        }
    }
}
