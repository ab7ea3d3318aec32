//! Rewrites any recording as a plain seekable file, in the terms that perf 6.1 knows.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::ops::ControlFlow;

use embedded_io_adapters::std::FromStd;
use foldhash::HashMap;
use profcodec::WriteError;
use profcodec::perf::{
    self, Attr, AttrFlags, AuxtraceIndex, Body, BranchSampleType, BuildIdEntry, BuildIds, Context,
    EventType, Feature, FeatureId, FeatureSection, Frame, RawRecord, Record, RecordType, Sample,
    SampleType, Section, Seekable, StatConfig, StatConfigEntry, StatOption, Writer,
};

use super::code::Code;
use super::container::Container;
use super::events::Event;
use super::history::{Moment, Owner};
use super::survey::{Survey, Undecodable};
use super::walk::{self, Item};
use crate::profile::Warning;
use crate::{Error, InputFile, Inputs, Options, Progress, Result};

// What perf 6.1 knows.
const ATTR_LEN: usize = 128;
const ATTR_FLAGS: AttrFlags = AttrFlags((AttrFlags::SIGTRAP.0 << 1) - 1);
const BRANCH_FLAGS: BranchSampleType = BranchSampleType((BranchSampleType::PRIV_SAVE.0 << 1) - 1);
const LAST_FEATURE: FeatureId = FeatureId::PMU_CAPS;

type UserChains = HashMap<(i32, u64), Vec<u64>>;

pub(crate) async fn rewrite(
    head: &InputFile,
    parts: &[InputFile],
    inputs: &Inputs,
    options: &Options,
    out: impl Write + Seek,
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<Warning>> {
    let container = Container::open(head, parts)?;
    let size = container.records_size();
    let total = size.saturating_mul(4);
    let mut survey =
        Survey::run(&container, &mut |done| progress(Progress { done, total })).await?;
    let mut left_out = Vec::new();
    let unwinds = |event: &Event| event.has(SampleType::STACK_USER) && !options.keep_stack_memory;
    let code = (survey.events.all.iter().any(unwinds)).then(|| {
        let (mut code, _) =
            Code::new(&survey, survey.sample_count(), inputs, options, &mut Vec::new());
        code.learn(&survey);
        code.advance(u64::MAX, &survey.images);
        code
    });

    let names: Vec<_> = survey.events.all.iter().map(Event::name).collect();
    let has_formats = survey.features.contains(FeatureId::TRACING_DATA);
    let events: Vec<_> = (survey.events.all.iter().zip(&names))
        .map(|(event, name)| perf::Event {
            attr: match older_attr(event, has_formats, &mut left_out) {
                attr if unwinds(event) => without_stack_copies(attr),
                attr => attr,
            },
            name: name.as_str().into(),
            ids: event.ids[..].into(),
        })
        .collect();
    let writer = Writer::file(FromStd::new(out), container.order, &events).map_err(write_error)?;
    let user_chains = user_chains(&container, &survey).await?;
    let mut copier = Copier {
        writer,
        survey: &survey,
        // Rounds bound the disorder within one run only.
        keeps_rounds: container.runs.len() == 1,
        user_chains,
        code,
        samples_seen: 0,
        copies_payload: false,
        auxtrace_index: Vec::new(),
        dropped: BTreeMap::new(),
        undecodable: Undecodable::default(),
    };
    let mut failure = None;
    let mut progress =
        |done: u64| progress(Progress { done: size + done.saturating_mul(3), total });
    walk::from(&container, container.start(), &mut progress, |item| match copier.visit(item) {
        Ok(()) => ControlFlow::Continue(()),
        Err(error) => {
            failure = Some(error);
            ControlFlow::Break(())
        }
    })
    .await?;
    failure.map_or(Ok(()), Err).map_err(write_error)?;

    let Copier { writer, code, auxtrace_index, dropped, undecodable, .. } = copier;
    left_out
        .extend(dropped.iter().map(|(kind, count)| format!("{count} records of type {kind:?}")));
    let (sections, _, mut warnings) = survey.features.decode();
    let build_ids: Vec<_> = survey
        .features
        .build_id_entries()
        .map(|entry| BuildIdEntry { lacks_pid: false, ..entry })
        .collect();
    let mut features = older_features(sections, &mut left_out);
    features.extend((!build_ids.is_empty()).then(|| {
        FeatureSection::from(Feature::BuildIds(BuildIds { entries: build_ids[..].into() }))
    }));
    features.extend((!auxtrace_index.is_empty()).then(|| {
        FeatureSection::from(Feature::AuxtraceIndex(AuxtraceIndex {
            records: auxtrace_index[..].into(),
            lacks_count: false,
        }))
    }));
    writer.finish(&features).map_err(write_error)?;

    survey.undecodable.merge(undecodable);
    warnings.splice(0..0, survey.damage_warnings());
    if let Some(Code { copies: Some(copies), symbolizer, .. }) = &code {
        warnings.extend(copies.warnings(symbolizer));
        warnings.extend(copies.has_unread_frames().then(|| {
            Warning::new(
                "The copies of the stack are left out, so the cut stacks cannot be unwound later.",
            )
            .with_remedy("--keep-stack-memory keeps them, with any secrets in them.")
        }));
    }
    if !left_out.is_empty() {
        warnings.push(Warning::new(format!(
            "Left out, because perf 6.1 cannot read it: {}.",
            left_out.join("; ")
        )));
    }
    Ok(warnings)
}

pub(crate) fn write_error(error: WriteError<std::io::Error>) -> Error {
    match error {
        WriteError::Io(error) => Error::Output(error),
        WriteError::Encode(error) => {
            Error::Unavailable(format!("the recording cannot be written as perf.data: {error}"))
        }
    }
}

fn older_attr(event: &Event, has_tracepoint_formats: bool, left_out: &mut Vec<String>) -> Attr {
    // Deferred frames are not lost: they join their samples.
    let flags = event.attr.flags - AttrFlags::DEFER_CALLCHAIN - AttrFlags::DEFER_OUTPUT;
    let newer = Attr { flags, ..event.attr };
    let mut attr = Attr {
        flags: flags & ATTR_FLAGS,
        branch_sample_type: newer.branch_sample_type & BRANCH_FLAGS,
        aux_action: Default::default(),
        ..newer.truncated(ATTR_LEN)
    };
    if newer.branch_sample_type.contains(BranchSampleType::COUNTERS) {
        left_out.push(format!("the branch counters of {}", event.name()));
    } else if attr != newer || event.has_unknown_settings {
        left_out.push(format!("newer settings of {}", event.name()));
    }
    // perf refuses a whole file whose tracepoints have no formats.
    if attr.kind == EventType::TRACEPOINT && !has_tracepoint_formats {
        attr.kind = EventType::RAW;
        left_out
            .push(format!("that {} is a tracepoint, as the file lacks its format", event.name()));
    }
    attr
}

/// Registers go too: they hold whatever was last read from the stack.
fn without_stack_copies(attr: Attr) -> Attr {
    Attr {
        sample_type: (attr.sample_type - SampleType::STACK_USER - SampleType::REGS_USER)
            | SampleType::CALLCHAIN,
        flags: attr.flags - AttrFlags::EXCLUDE_CALLCHAIN_USER,
        sample_regs_user: 0,
        sample_stack_user: 0,
        ..attr
    }
}

fn older_features<'a>(
    sections: Vec<FeatureSection<'a>>,
    left_out: &mut Vec<String>,
) -> Vec<FeatureSection<'a>> {
    let mut kept = Vec::new();
    for section in sections {
        match section.feature.id() {
            // These no longer hold, or are made anew.
            FeatureId::COMPRESSED
            | FeatureId::DIR_FORMAT
            | FeatureId::EVENT_DESC
            | FeatureId::BUILD_ID
            | FeatureId::AUXTRACE => {}
            _ if matches!(section.feature, Feature::Other(_)) && section.tail.is_empty() => {}
            id if id.0 == 0 || id > LAST_FEATURE => left_out.push(format!("feature {id:?}")),
            _ => kept.push(section),
        }
    }
    kept
}

/// The user frames that a newer kernel wrote apart from their samples, by thread and cookie.
async fn user_chains(container: &Container, survey: &Survey<'_>) -> Result<UserChains> {
    let mut chains = UserChains::default();
    if survey.counts.contains_key(&RecordType::CALLCHAIN_DEFERRED) {
        walk::all(container, &mut |_| {}, |item| {
            if let Frame::Record(raw) = item.frame
                && raw.kind == RecordType::CALLCHAIN_DEFERRED
                && let Ok(Record { body: Body::CallchainDeferred(user), trailer, .. }) =
                    survey.events.layout_for(&raw).and_then(|layout| Record::parse(&raw, layout))
            {
                chains.insert((trailer.tid, user.cookie), user.callchain.iter().collect());
            }
        })
        .await?;
    }
    Ok(chains)
}

struct Copier<'a, 'c, W> {
    writer: Writer<'a, FromStd<W>, Seekable>,
    survey: &'a Survey<'a>,
    keeps_rounds: bool,
    user_chains: UserChains,
    /// Present if copies of the stack are unwound.
    code: Option<Code<'c>>,
    samples_seen: u64,
    copies_payload: bool,
    auxtrace_index: Vec<Section>,
    dropped: BTreeMap<RecordType, u64>,
    undecodable: Undecodable,
}

type Written = Result<(), WriteError<std::io::Error>>;

impl<W: Write + Seek> Copier<'_, '_, W> {
    fn visit(&mut self, item: Item<'_>) -> Written {
        let raw = match item.frame {
            Frame::Record(raw) => raw,
            Frame::Payload(bytes) if self.copies_payload => {
                return self.writer.write_payload(bytes);
            }
            Frame::Payload(_) => return Ok(()),
        };
        self.copies_payload = false;
        let copied = self.copy(&raw, item);
        self.samples_seen += u64::from(raw.kind == RecordType::SAMPLE);
        match copied {
            Err(WriteError::Encode(error)) => {
                // The survey has counted the other types.
                if raw.kind == RecordType::SAMPLE {
                    self.undecodable.note(error, item.compressed_at);
                }
                Ok(())
            }
            result => result,
        }
    }

    fn copy(&mut self, raw: &RawRecord<'_>, item: Item<'_>) -> Written {
        let events = &self.survey.events;
        let event = events.owner(raw)?;
        let mut record = Record::parse(raw, &events.all[event].layout)?;
        let (chain, options): (Vec<u64>, Vec<StatConfigEntry>);
        match &mut record.body {
            // What these hold goes into the header, the features or other records.
            Body::HeaderAttr(_)
            | Body::HeaderEventType(_)
            | Body::HeaderTracingData(_)
            | Body::HeaderBuildId(_)
            | Body::HeaderFeature(_)
            | Body::Compressed(_)
            | Body::Compressed2(_)
            | Body::CallchainDeferred(_)
            | Body::EventIds(_)
            | Body::SimpleperfTracingData(_) => return Ok(()),
            Body::FinishedRound(_) if !self.keeps_rounds => return Ok(()),
            _ if !matches!(raw.kind.0, 1..=21 | 64..=82) || self.is_payload_cut(raw, item) => {
                *self.dropped.entry(raw.kind).or_default() += 1;
                return Ok(());
            }
            Body::Sample(sample) => {
                if let Some(whole) = self.with_user_frames(sample).or_else(|| self.unwound(sample))
                {
                    chain = whole;
                    sample.callchain = chain[..].into();
                }
            }
            Body::StatConfig(config) => {
                options = older_stat_options(config);
                config.options = options[..].into();
            }
            Body::Auxtrace(_) => {
                self.auxtrace_index
                    .push(Section { offset: self.writer.position(), size: raw.size() as u64 });
                self.copies_payload = true;
            }
            _ => {}
        }
        self.writer.write(event, &record)
    }

    /// Whether the file ends before the payload that `raw` announces.
    fn is_payload_cut(&self, raw: &RawRecord<'_>, item: Item<'_>) -> bool {
        if raw.kind != RecordType::AUXTRACE {
            return false;
        }
        let end =
            raw.payload_len().ok().and_then(|len| len.checked_add(raw.offset + raw.size() as u64));
        item.compressed_at.is_some()
            || end.is_none_or(|end| end > self.survey.container.runs[item.run].present().end)
    }

    fn unwound(&mut self, sample: &Sample<'_>) -> Option<Vec<u64>> {
        let code = self.code.as_mut().filter(|_| sample.fields.contains(SampleType::STACK_USER))?;
        let when = code
            .history
            .when(Moment { time_ns: sample.time_ns, samples_before: self.samples_seen });
        let state = code.history.state(Owner::Process(sample.pid), when, &mut (0..u64::MAX));
        code.unwind(sample, state).map(Vec::from)
    }

    fn with_user_frames(&self, sample: &Sample<'_>) -> Option<Vec<u64>> {
        let mark = sample
            .callchain
            .len()
            .checked_sub(2)
            .filter(|&at| sample.callchain.get(at) == Some(Context::USER_DEFERRED.word()))?;
        let mut chain: Vec<u64> = sample.callchain.iter().take(mark).collect();
        if let Some(user) = self.user_chains.get(&(sample.tid, sample.callchain.get(mark + 1)?)) {
            chain.push(Context::USER.word());
            chain.extend(user.iter().skip_while(|&&word| word == Context::USER.word()));
        }
        Some(chain)
    }
}

/// The grouping is only how `perf stat report` shows the counts by default, and its numbers differ
/// between versions from "by core" on. Those are dropped, which shows the totals.
fn older_stat_options(config: &StatConfig<'_>) -> Vec<StatConfigEntry> {
    const GLOBAL: u64 = 1;
    const BY_DIE: u64 = 3;
    let known = config.options.iter().filter(|entry| entry.option <= StatOption::SCALE);
    known
        .map(|entry| {
            if entry.option == StatOption::AGGR_MODE && entry.value > BY_DIE {
                StatConfigEntry { value: GLOBAL, ..entry }
            } else {
                entry
            }
        })
        .collect()
}
