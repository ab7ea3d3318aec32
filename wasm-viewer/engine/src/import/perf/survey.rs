//! Gathers everything in a recording but its samples.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use profcodec::perf::{
    AttrFlags, Body, CpuMode, EventType, FeatureId, Frame, Misc, RawRecord, Record, RecordType,
    SampleType, Update,
};

use super::container::Container;
use super::counters::Counters;
use super::events::Events;
use super::features::Features;
use super::history::{Change, Moment};
use super::images::Images;
use super::text;
use super::walk::{self, Damage, Item, Visitor};
use crate::Result;
use crate::profile::{Mark, MarkKind, Warning};

pub(super) struct Survey<'a> {
    pub(super) container: &'a Container,
    pub(super) events: Events,
    pub(super) features: Features,
    pub(super) images: Images,
    pub(super) changes: Vec<(Moment, Change)>,
    pub(super) counters: Counters,
    pub(super) losses: Losses,
    pub(super) marks: Vec<Mark>,
    pub(super) undecodable: Undecodable,
    pub(super) damage: Vec<Damage>,
    pub(super) counts: BTreeMap<RecordType, u64>,
    /// The time of the first sample.
    pub(super) start_ns: Option<u64>,
    /// The kernel's symbols, if simpleperf wrote them.
    pub(super) kallsyms: Option<Vec<u8>>,
    /// How many records have added to the events, the features or the kernel's symbols.
    pub(super) revision: u64,
    samples: u64,
    /// The names of events in an old pipe, by config.
    old_names: BTreeMap<u64, String>,
    tracing_data: Vec<u8>,
    expects_tracing_data: bool,
    /// The pieces so far of a record that simpleperf split.
    split: Vec<u8>,
    lacks_mappings: bool,
    maps_user_code: bool,
}

/// The records that could be framed but not decoded.
#[derive(Default)]
pub(super) struct Undecodable {
    count: u64,
    first: Option<String>,
}

impl Undecodable {
    #[cold]
    pub(super) fn note(&mut self, error: profcodec::Error, compressed_at: Option<u64>) {
        self.count += 1;
        self.first.get_or_insert_with(|| match compressed_at {
            Some(offset) => format!("in the zstd stream of the record at byte {offset}: {error}"),
            None => error.to_string(),
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.take().or(other.first);
    }
}

#[derive(Default)]
pub(super) struct Losses {
    /// Dropped because a buffer was full, as the kernel reported along the way.
    reported: u64,
    /// The same losses, as perf totalled them at its end. These include the last, unreported ones.
    totalled: u64,
    /// Dropped by the CPU's sampling hardware.
    by_hardware: u64,
}

impl Losses {
    pub(super) fn total(&self) -> u64 {
        self.reported.max(self.totalled).saturating_add(self.by_hardware)
    }
}

impl Visitor for Survey<'_> {
    #[inline(always)]
    fn visit(&mut self, item: Item<'_>) -> ControlFlow<()> {
        match item.frame {
            Frame::Record(record) if record.kind == RecordType::SAMPLE => {
                if self.samples == 0 {
                    self.note_start(record);
                }
                self.samples += 1;
            }
            _ => self.visit_other(item),
        }
        ControlFlow::Continue(())
    }
}

impl<'a> Survey<'a> {
    pub(super) fn new(container: &'a Container) -> Self {
        Self {
            container,
            events: container.events.clone(),
            features: container.features.clone(),
            images: Images::default(),
            changes: Vec::new(),
            counters: Counters::default(),
            losses: Losses::default(),
            marks: Vec::new(),
            undecodable: Undecodable::default(),
            damage: Vec::new(),
            counts: BTreeMap::new(),
            start_ns: None,
            kallsyms: None,
            revision: 0,
            samples: 0,
            old_names: BTreeMap::new(),
            tracing_data: Vec::new(),
            expects_tracing_data: false,
            split: Vec::new(),
            lacks_mappings: false,
            maps_user_code: false,
        }
    }

    /// Surveys the whole file.
    pub(super) async fn run(
        container: &'a Container,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self> {
        let mut survey = Self::new(container);
        let damage = walk::with(container, container.start(), progress, &mut survey).await?;
        survey.finish(damage)?;
        Ok(survey)
    }

    /// How many marks of a finished round it has seen.
    pub(super) fn rounds(&self) -> u64 {
        self.counts.get(&RecordType::FINISHED_ROUND).copied().unwrap_or_default()
    }

    pub(super) fn sample_count(&self) -> u64 {
        self.samples
    }

    #[cold]
    fn note_start(&mut self, raw: RawRecord<'_>) {
        self.start_ns = self
            .events
            .layout_for(&raw)
            .and_then(|layout| layout.sample(&raw))
            .ok()
            .and_then(|first| first.time_ns());
    }

    pub(super) fn has_stack_memory(&self) -> bool {
        // simpleperf can keep the stacks that it failed to unwind, in records of their own.
        const UNWINDING_RESULT: RecordType = RecordType(32776);
        self.counts.contains_key(&UNWINDING_RESULT)
            || self.events.all.iter().any(|event| event.has(SampleType::STACK_USER))
    }

    /// Until it is finished, `counts` lacks the samples.
    pub(super) fn counts_with_samples(&self) -> BTreeMap<RecordType, u64> {
        let mut counts = self.counts.clone();
        counts.extend((self.samples > 0).then_some((RecordType::SAMPLE, self.samples)));
        counts
    }

    pub(super) fn record_counts(&self) -> BTreeMap<String, u64> {
        self.counts.iter().map(|(kind, count)| (format!("{kind:?}"), *count)).collect()
    }

    #[inline(never)]
    fn visit_other(&mut self, item: Item<'_>) {
        match item.frame {
            Frame::Payload(bytes) if self.expects_tracing_data => {
                self.tracing_data.extend_from_slice(bytes)
            }
            Frame::Payload(_) => {}
            Frame::Record(raw) => {
                *self.counts.entry(raw.kind).or_default() += 1;
                self.expects_tracing_data = raw.kind == RecordType::HEADER_TRACING_DATA;
                if let Err(error) = self.note(&raw) {
                    self.undecodable.note(error, item.compressed_at);
                }
            }
        }
    }

    fn note(&mut self, raw: &RawRecord<'_>) -> profcodec::Result<()> {
        let Record { misc, body, trailer, .. } = Record::parse(raw, self.events.layout_for(raw)?)?;
        let moment = Moment { time_ns: trailer.time_ns, samples_before: self.samples };
        let is_guest = matches!(misc.cpu_mode(), CpuMode::GuestKernel | CpuMode::GuestUser);
        let lost = match &body {
            Body::Lost(lost) => lost.lost,
            Body::LostSamples(lost) if !misc.contains(Misc::LOST_SAMPLES_BPF) => lost.lost,
            _ => 0,
        };
        if lost > 0 && trailer.time_ns > 0 {
            self.marks.push(Mark { time_ns: trailer.time_ns, kind: MarkKind::Lost(lost) });
        }
        self.revision += u64::from(matches!(
            body,
            Body::HeaderAttr(_)
                | Body::EventIds(_)
                | Body::HeaderFeature(_)
                | Body::HeaderBuildId(_)
                | Body::KernelSymbols(_)
        ));
        match body {
            Body::Mmap(_) | Body::Mmap2(_) if is_guest => {}
            Body::Mmap(_) | Body::Mmap2(_) | Body::Ksymbol(_) => {
                self.maps_user_code |= misc.cpu_mode() == CpuMode::User;
                self.lacks_mappings |= misc.contains(Misc::PROC_MAP_PARSE_TIMEOUT);
                self.changes.extend(
                    self.images
                        .mapping(misc, &body, trailer.time_ns)
                        .map(|change| (moment, change)),
                );
            }
            Body::Comm(comm) => {
                let is_exec = misc.contains(Misc::COMM_EXEC);
                self.changes.push((
                    moment,
                    Change::Name { pid: comm.pid, tid: comm.tid, name: text(comm.name), is_exec },
                ));
            }
            Body::Fork(fork) => {
                let copies_mappings = !misc.contains(Misc::FORK_EXEC);
                self.changes.push((moment, Change::Fork { fork, copies_mappings }));
            }
            Body::Lost(lost) => {
                self.losses.reported = self.losses.reported.saturating_add(lost.lost)
            }
            Body::LostSamples(_) if misc.contains(Misc::LOST_SAMPLES_BPF) => {}
            Body::LostSamples(lost) => {
                // perf's own records have no time.
                let sum = if trailer.time_ns == 0 {
                    &mut self.losses.totalled
                } else {
                    &mut self.losses.by_hardware
                };
                *sum = sum.saturating_add(lost.lost);
            }
            Body::HeaderAttr(event) => self.events.add(&event.attr, event.ids),
            Body::EventIds(list) => list
                .ids
                .iter()
                .for_each(|entry| self.events.add_id(entry.event_index as usize, entry.id)),
            Body::HeaderEventType(event) => {
                _ = self.old_names.insert(event.config, text(event.name))
            }
            Body::EventUpdate(update) => match (self.events.with_id(update.id), update.update) {
                (Some(index), Update::Name(name)) => self.events.all[index].name = Some(text(name)),
                (Some(index), update) => self.counters.update(index, update),
                (None, _) => {}
            },
            // An empty one ends the features of a pipe, and its number means nothing.
            Body::HeaderFeature(feature)
                if feature.bytes.is_empty()
                    && !matches!(feature.id, FeatureId::BRANCH_STACK | FeatureId::STAT) => {}
            Body::HeaderFeature(feature) => {
                self.features.insert(feature.id, feature.offset, feature.bytes.to_vec())
            }
            Body::HeaderBuildId(file) => self.features.add_build_id(misc, file),
            Body::HeaderTracingData(data) => self.tracing_data = data.inline_data().to_vec(),
            Body::SimpleperfTracingData(data) => self.tracing_data = data.data.to_vec(),
            Body::KernelSymbols(symbols) => self.kallsyms = Some(symbols.kallsyms.to_vec()),
            Body::Split(piece) => self.split.extend_from_slice(piece.bytes),
            Body::SplitEnd(_) => {
                let whole = std::mem::take(&mut self.split);
                if let Some(record) = RawRecord::from_split(&whole, raw.offset, raw.order) {
                    self.note(&record)?;
                }
            }
            body => self.counters.note(&body, &self.events),
        }
        Ok(())
    }

    /// Takes the `damage` that its pass met.
    pub(super) fn finish(&mut self, damage: Vec<Damage>) -> Result<()> {
        if self.events.all.is_empty() {
            let cause = damage.first().map_or("it declares no event", |damage| &damage.cause);
            return Err(self.container.head.error(cause));
        }
        self.damage = damage;
        self.counts = self.counts_with_samples();
        if !self.tracing_data.is_empty() {
            self.features.insert(
                FeatureId::TRACING_DATA,
                0,
                std::mem::take(&mut self.tracing_data),
            );
        }
        self.features.name_events(&mut self.events);
        for event in
            self.events.all.iter_mut().filter(|event| event.attr.kind == EventType::TRACEPOINT)
        {
            event.name =
                event.name.take().or_else(|| self.old_names.get(&event.attr.config).cloned());
        }
        Ok(())
    }

    /// What is wrong with the file itself.
    pub(super) fn damage_warnings(&self) -> Vec<Warning> {
        let mut warnings = self.container.warnings.clone();
        for Damage { run, cause, is_truncation, .. } in &self.damage {
            let path = &self.container.runs[*run].file.path;
            let state = if *is_truncation { "is cut short" } else { "is damaged" };
            if !(*is_truncation && self.container.is_unfinished) {
                warnings.push(Warning::new(format!(
                    "{path} {state}: {cause}. Every record before that is kept."
                )));
            }
        }
        if let Undecodable { count, first: Some(first) } = &self.undecodable {
            warnings.push(Warning::new(format!(
                "Records that cannot be decoded are left out: {count}. The first: {first}."
            )));
        }
        warnings
    }

    /// That, and whatever else makes the figures doubtful.
    pub(super) fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.damage_warnings();
        let mut warn = |applies: bool, message: String, remedy: &str| {
            if applies {
                warnings.push(Warning::new(message).with_remedy(remedy));
            }
        };
        let lost = self.losses.total();
        warn(
            lost > 0,
            format!("The recorder lost {lost} samples or other records."),
            "Record with a lower -F or a larger -m.",
        );
        let overwrites = self
            .events
            .all
            .iter()
            .any(|event| event.attr.flags.contains(AttrFlags::WRITE_BACKWARD));
        warn(
            overwrites && !self.maps_user_code,
            "The records of the program's mappings were overwritten, so its addresses are unknown."
                .into(),
            "Record with -p or -a, and stop perf while the program still runs.",
        );
        let pauses = self.counts.get(&RecordType::THROTTLE).copied().unwrap_or_default();
        warn(
            pauses > 0,
            format!("The kernel paused sampling {pauses} times because it took too long."),
            "Record with a lower -F.",
        );
        warn(
            self.lacks_mappings,
            "perf gave up listing a process's mappings, so some addresses are unknown.".into(),
            "Record with a larger --proc-map-timeout.",
        );
        warn(
            self.counts.contains_key(&RecordType::AUXTRACE),
            "The hardware trace in this file is not decoded.".into(),
            "`perf inject --itrace` turns it into samples.",
        );
        warnings
    }
}
