//! Each SAMPLE record becomes a row, or one for each counter that it reads.

use std::ops::Range;

use foldhash::HashMap;
use profcodec::perf::{
    AttrFlags, Body, Context, CpuMode, Frame, RawRecord, ReadFormat, Record, RecordType,
    SampleType, SampleView,
};

use super::code::Code;
use super::events::Events;
use super::history::{Moment, Owner, ThreadKey};
use super::images::Images;
use super::naming::Setting;
use super::pipeline::Pipeline;
use super::stacks::{Spaces, StackBuilder};
use super::store::{Batch, Waiting};
use super::survey::{Survey, Undecodable};
use super::window::Piece;
use crate::profile::{EventId, Id, Sample, StackId, ThreadId, Warning};
use crate::{Inputs, Options, Profile};

const RECENT_THREADS: usize = 1024;

/// What holds for a thread's samples during `valid`.
#[derive(Clone, Default)]
struct ThreadView {
    ids: (i32, i32),
    valid: Range<u64>,
    thread: ThreadId,
    spaces: Spaces,
}

pub(super) struct SampleReader<'a> {
    fixed_periods: Vec<u64>,
    builder: StackBuilder<'a>,
    unwound: Vec<u64>,
    threads: HashMap<ThreadKey, ThreadId>,
    recent: Vec<ThreadView>,
    samples_seen: u64,
    /// The moment of the latest sample so far.
    latest: u64,
    batch: Batch,
    pipeline: Pipeline<'a>,
    images_sent: usize,
    warnings: Vec<Warning>,
    undecodable: Undecodable,
}

impl<'a> SampleReader<'a> {
    /// `samples` is roughly how many the file has.
    pub(super) fn new(
        survey: &Survey<'_>,
        samples: u64,
        inputs: &'a Inputs,
        options: &'a Options,
    ) -> Self {
        let mut warnings = Vec::new();
        let (mut code, origin) = Code::new(survey, samples, inputs, options, &mut warnings);
        code.learn(survey);
        let builder = StackBuilder::new(code, samples);
        let setting =
            Setting { origin, samples, slot_count: builder.slot_count(), unknown: builder.unknown };
        let is_large = samples >= 50_000 || survey.container.records_size() >= 8 << 20;
        let fixed_periods = survey.events.all.iter().map(|event| event.fixed_period().unwrap_or(1));
        Self {
            fixed_periods: fixed_periods.collect(),
            builder,
            pipeline: Pipeline::new(setting, is_large, inputs, options),
            images_sent: 0,
            warnings,
            unwound: Vec::new(),
            threads: HashMap::default(),
            recent: vec![ThreadView::default(); RECENT_THREADS],
            samples_seen: 0,
            latest: 0,
            batch: Batch::default(),
            undecodable: Undecodable::default(),
        }
    }

    pub(super) fn code(&self) -> &Code<'a> {
        &self.builder.code
    }

    /// Takes in what `survey` has found since, and tells whether the samples so far still stand.
    pub(super) fn catch_up(&mut self, survey: &Survey<'_>) -> bool {
        let code = &mut self.builder.code;
        let earliest = code.learn(survey);
        if let Some(earliest) = earliest {
            self.recent.iter_mut().for_each(|view| view.valid.end = view.valid.end.min(earliest));
        }
        code.has_header_of(survey)
            && earliest.is_none_or(|earliest| earliest > self.latest || self.threads.is_empty())
    }

    /// Reads the samples of `piece`, and tells whether all could be decoded. A piece does not know
    /// enough to name the place of one that cannot.
    #[inline(never)]
    pub(super) fn read(&mut self, piece: &Piece, survey: &Survey<'_>) -> bool {
        piece.for_each(|frame| self.visit(frame, None, survey));
        self.undecodable.is_empty()
    }

    #[inline(always)]
    pub(super) fn visit(
        &mut self,
        frame: Frame<'_>,
        compressed_at: Option<u64>,
        survey: &Survey<'_>,
    ) {
        match frame {
            Frame::Record(raw) if raw.kind == RecordType::SAMPLE => {
                if let Err(error) = self.sample(&raw, survey) {
                    self.undecodable.note(error, compressed_at);
                }
                self.samples_seen += 1;
            }
            // The survey has reported those that cannot be decoded.
            Frame::Record(raw) if raw.kind == RecordType::CALLCHAIN_DEFERRED => {
                _ = self.user_frames(raw, survey)
            }
            _ => {}
        }
        if self.batch.stacks.is_full() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let images = self.builder.code.symbolizer.images_from(self.images_sent);
        self.batch.new_images.extend(images.cloned());
        self.images_sent += self.batch.new_images.len();
        self.pipeline.add(&mut self.batch);
    }

    /// The position in the batch of the next stack.
    #[inline(always)]
    fn next_stack(&self) -> StackId {
        StackId::from_index(self.batch.stacks.leaves.len())
    }

    #[inline(always)]
    fn sample(&mut self, raw: &RawRecord<'_>, survey: &Survey<'_>) -> profcodec::Result<()> {
        let index = survey.events.owner(raw)?;
        let event = &survey.events.all[index];
        let sample = event.layout.sample(raw)?;
        let (pid, tid) = sample.pid_tid().unwrap_or((-1, -1));
        let time_ns = sample.time_ns().unwrap_or_default();
        let (thread, spaces) = self.thread((pid, tid), time_ns, survey);
        let row = Sample {
            time_ns,
            thread,
            cpu: sample.cpu().unwrap_or_default(),
            stack: self.next_stack(),
            count: 1,
            weight: sample.period().unwrap_or(self.fixed_periods[index]),
            ..Sample::default()
        };
        let mode = raw.misc.cpu_mode();
        let cookie = if event.has_branch_call_stack() {
            self.branch_call_stack(sample, spaces, mode)?
        } else if event.has(SampleType::STACK_USER) {
            self.unwound_stack(sample, spaces, mode)?
        } else {
            let chain = sample.callchain()?;
            self.builder.add(&mut self.batch.stacks, spaces, mode, sample.ip(), chain)
        };
        let deferred = cookie.map(|cookie| (tid, cookie));
        let waiting = || Waiting { event: index, row, deferred, total_of: None };
        if event.has(SampleType::READ) {
            self.counter_rows(sample, &survey.events, waiting(), tid)?;
        } else if deferred.is_some() {
            self.batch.waiting.push(waiting());
        } else {
            self.batch.rows.push((EventId::from_index(index), row));
        }
        Ok(())
    }

    #[inline(always)]
    fn thread(&mut self, ids: (i32, i32), time_ns: u64, survey: &Survey<'_>) -> (ThreadId, Spaces) {
        let moment = Moment { time_ns, samples_before: self.samples_seen };
        let (when, slot) = (self.code().history.when(moment), ids.1 as usize % RECENT_THREADS);
        self.latest = self.latest.max(when);
        if self.recent[slot].ids != ids || !self.recent[slot].valid.contains(&when) {
            self.recent[slot] = self.look_up_thread(ids, when, &survey.images);
        }
        (self.recent[slot].thread, self.recent[slot].spaces)
    }

    #[inline(never)]
    fn look_up_thread(&mut self, (pid, tid): (i32, i32), when: u64, images: &Images) -> ThreadView {
        let code = &mut self.builder.code;
        let (mut valid, history) = (0..code.advance(when, images), &code.history);
        let spaces = Spaces {
            user: history.state(Owner::Process(pid), when, &mut valid),
            kernel: history.state(Owner::Kernel, when, &mut valid),
        };
        let next = ThreadId::from_index(self.threads.len());
        let thread =
            *self.threads.entry(history.thread(pid, tid, when, &mut valid)).or_insert(next);
        ThreadView { ids: (pid, tid), valid, thread, spaces }
    }

    #[inline(never)]
    fn unwound_stack(
        &mut self,
        sample: SampleView<'_, '_>,
        spaces: Spaces,
        mode: CpuMode,
    ) -> profcodec::Result<Option<u64>> {
        let chain = self.builder.code.unwind(&sample.parse()?, spaces.user);
        chain.unwrap_or_default().clone_into(&mut self.unwound);
        let chain = self.unwound[..].into();
        Ok(self.builder.add(&mut self.batch.stacks, spaces, mode, sample.ip(), chain))
    }

    /// The kernel's frames come from the call chain, and the process's from the calls that have not returned.
    #[inline(never)]
    fn branch_call_stack(
        &mut self,
        sample: SampleView<'_, '_>,
        spaces: Spaces,
        mode: CpuMode,
    ) -> profcodec::Result<Option<u64>> {
        let all = sample.parse()?;
        let kernel = all.callchain.iter().take_while(|&word| word != Context::USER.word());
        let calls = all.branch_stack.branches;
        let innermost =
            if mode == CpuMode::User { sample.ip() } else { calls.get(0).map(|call| call.to) };
        // A branch is the address of its call, so one more lies inside the call, as a return address is taken to.
        let user = innermost.into_iter().chain(calls.iter().map(|call| call.from.wrapping_add(1)));
        let chain: Vec<_> = kernel.chain([Context::USER.word()]).chain(user).collect();
        Ok(self.builder.add(&mut self.batch.stacks, spaces, mode, sample.ip(), chain[..].into()))
    }

    #[inline(never)]
    fn counter_rows(
        &mut self,
        sample: SampleView<'_, '_>,
        events: &Events,
        template: Waiting,
        tid: i32,
    ) -> profcodec::Result<()> {
        let leader = &events.all[template.event];
        let has_ids = leader.attr.read_format.contains(ReadFormat::ID);
        // An inherited counter keeps a total for each thread.
        let tid = if leader.attr.flags.contains(AttrFlags::INHERIT) { tid } else { 0 };
        for (member, counter) in sample.counters()?.values().enumerate() {
            let (event, id) = match has_ids {
                true => (events.with_id(counter.id), counter.id),
                false => (
                    Some(template.event + member).filter(|&event| event < events.all.len()),
                    sample.id().unwrap_or(template.row.cpu.into()),
                ),
            };
            self.batch.waiting.extend(event.map(|event| Waiting {
                event,
                row: Sample { weight: counter.value, ..template.row },
                total_of: Some((id, tid)),
                ..template
            }));
        }
        Ok(())
    }

    #[inline(never)]
    fn user_frames(&mut self, raw: RawRecord<'_>, survey: &Survey<'_>) -> profcodec::Result<()> {
        let Record { body, trailer, .. } = Record::parse(&raw, survey.events.layout_for(&raw)?)?;
        if let Body::CallchainDeferred(user) = body
            && !user.callchain.is_empty()
        {
            let (_, spaces) = self.thread((trailer.pid, trailer.tid), trailer.time_ns, survey);
            self.batch.user_stacks.push(((trailer.tid, user.cookie), self.next_stack()));
            self.builder.add(&mut self.batch.stacks, spaces, CpuMode::User, None, user.callchain);
        }
        Ok(())
    }

    /// Leaves the records that it could not decode with `survey`.
    pub(super) fn finish(mut self, survey: &mut Survey<'_>) -> Profile {
        self.flush();
        survey.undecodable.merge(self.undecodable);
        let ((mut profile, tables), mut code) = (self.pipeline.finish(), self.builder.code);
        tables.finish(&mut profile, &survey.events);
        profile.warnings.splice(0..0, self.warnings);
        code.advance(u64::MAX, &survey.images);
        let mut threads = Vec::from_iter(self.threads);
        threads.sort_unstable_by_key(|&(_, id)| id);
        for (key, _) in threads {
            profile.threads.push(code.history.with_last_names(key));
        }
        let cuts = code.copies.iter().flat_map(|copies| copies.warnings(&code.symbolizer));
        profile.warnings.extend(cuts);
        profile
    }
}
