//! The second pass: gives each sample its firmware, its time, its weight and its validated stack.

use std::mem::take;
use std::ops::ControlFlow;

use foldhash::HashMap;
use profcodec::wire::{
    Architecture, Context, Event, Header, MAX_CORES, SampleInfo, TimerStatus, Weight,
};

use super::sample_stats::SampleStats;
use super::session::{Firmware, Session};
use super::unwind::{
    CodeIndex, Marker, PcInfo, StackEntry, Truncation, unwind_scan, validate_chain,
};
use crate::profile::{Mark, MarkKind};

/// What a sample's time is counted toward. Each is shown as a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Activity {
    Running(Context),
    Idle,
    /// Handlers that the sampling interrupt had to wait for.
    UnsampledInterrupts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ThreadKey {
    /// An index in [`Session::firmware`].
    pub(super) firmware: usize,
    pub(super) core: u8,
    pub(super) activity: Activity,
}

pub(super) struct ValidatedSample<'a> {
    pub(super) thread: ThreadKey,
    /// Since the start of the capture. See [`Session::has_time`].
    pub(super) time_ns: u64,
    pub(super) weight_ns: u64,
    pub(super) pc: u32,
    /// Innermost first.
    pub(super) entries: &'a [StackEntry],
}

/// The state of the packets from one core.
#[derive(Clone, Copy)]
struct Source {
    image_tag: Option<u16>,
    firmware: usize,
    period_ns: u64,
    time_ns: u64,
}

pub(super) struct SampleReader<'a> {
    session: &'a Session<'a>,
    /// For each of the session's firmware images that has an ELF file.
    indices: Vec<Option<CodeIndex<'a>>>,
    firmware_by_tag: HashMap<u16, usize>,
    sources: [Source; MAX_CORES],
    source_index: usize,
    core: u8,
    /// The weight and the exact time of the next sample.
    weight: Weight,
    ticks: Option<u32>,
    entries: Vec<StackEntry>,
    pub(super) marks: Vec<Mark>,
    pub(super) stats: SampleStats,
}

impl<'a> SampleReader<'a> {
    pub(super) fn new(session: &'a Session<'a>) -> Self {
        let create_index = |firmware: &'a Firmware| {
            Some(CodeIndex::new(firmware.program.as_ref().ok()?, session.metadata.counts.samples))
        };
        let firmware = session.firmware.len() - 1;
        Self {
            session,
            indices: session.firmware.iter().map(create_index).collect(),
            firmware_by_tag: session.firmware.iter().map(|image| image.tag).zip(0..).collect(),
            sources: [Source { image_tag: None, firmware, period_ns: 1, time_ns: 0 }; _],
            source_index: 0,
            core: 0,
            weight: Weight::default(),
            ticks: None,
            entries: Vec::new(),
            marks: Vec::new(),
            stats: SampleStats::default(),
        }
    }

    #[inline]
    pub(super) fn handle_event(
        &mut self,
        event: Event<'_>,
        visit: &mut impl FnMut(ValidatedSample<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let session = self.session;
        let unknown = session.firmware.len() - 1;
        let get_period = |header: Header| header.period_ns().filter(|_| session.has_time);
        if matches!(event, Event::Restart | Event::Lost { .. } | Event::Packet { .. }) {
            self.source_index = usize::from(self.core) % MAX_CORES;
        }
        let source = &mut self.sources[self.source_index];
        let mut advance = |periods: u32| {
            source.time_ns =
                source.time_ns.saturating_add(source.period_ns.saturating_mul(periods.into()));
            source.time_ns
        };
        match event {
            Event::Sample(sample) => {
                let info = SampleInfo {
                    time: sample.time,
                    weight: take(&mut self.weight),
                    context: sample.context,
                };
                return self.handle_sample(info, sample.pc, visit, |index, entries| {
                    validate_chain(index, &sample, entries)
                });
            }
            Event::Scan(info, scan) => {
                let code_start =
                    session.firmware[source.firmware].header.map_or(0, |it| it.code_start);
                let pc = code_start.wrapping_add(scan.pc_offset);
                return self.handle_sample(info, pc, visit, |index, entries| {
                    unwind_scan(index, code_start, &scan, entries)
                });
            }
            Event::Weight(weight) => self.weight = weight,
            Event::Ticks { ticks } => self.ticks = Some(ticks),
            Event::Core { core } => self.core = core,
            Event::Paused { periods } => _ = advance(periods),
            Event::Dropped { samples } | Event::Lost { samples } => {
                self.marks
                    .push(Mark { time_ns: advance(samples), kind: MarkKind::Lost(samples.into()) });
            }
            Event::Restart => {
                source.image_tag = None;
                self.marks.push(Mark { time_ns: source.time_ns, kind: MarkKind::Reboot });
            }
            Event::Packet { image_tag, .. } if source.image_tag != Some(image_tag) => {
                source.image_tag = Some(image_tag);
                source.firmware = self.firmware_by_tag.get(&image_tag).copied().unwrap_or(unknown);
                source.period_ns =
                    session.firmware[source.firmware].header.and_then(get_period).unwrap_or(1);
            }
            Event::Header(header) => {
                source.period_ns = get_period(header).unwrap_or(source.period_ns);
                // Two images can share a tag. The second must not get the first one's names.
                let code_crc = session.firmware[source.firmware].header.map(|first| first.code_crc);
                if code_crc != Some(header.code_crc) {
                    source.firmware = unknown;
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn handle_sample(
        &mut self,
        info: SampleInfo,
        mut pc: u32,
        visit: &mut impl FnMut(ValidatedSample<'_>) -> ControlFlow<()>,
        unwind: impl FnOnce(&mut CodeIndex<'a>, &mut Vec<StackEntry>) -> Result<(), Truncation>,
    ) -> ControlFlow<()> {
        let Source { firmware, period_ns, time_ns, .. } = self.sources[self.source_index];
        let image = &self.session.firmware[firmware];
        let mut activity = Activity::Running(info.context);
        self.entries.clear();
        if let Some(index) = &mut self.indices[firmware] {
            let pc_info = index.get_pc_info(pc);
            let state = classify_sample(image, &pc_info, info.weight, &mut self.stats);
            // Version 1 has no status, and its captures keep the stacks that they always had.
            let markers = state.markers().iter().filter(|_| image.status.is_some());
            self.entries.extend(markers.copied().map(StackEntry::Marker));
            let leaf_index = self.entries.len();
            self.stats.total += 1;
            if let Err(truncation) = unwind(index, &mut self.entries) {
                *self.stats.truncated.entry(truncation).or_default() += 1;
                self.entries.push(StackEntry::Marker(Marker::Truncated));
            }
            match state {
                ProcessorState::Asleep(address) => {
                    // The instruction after the sleep may be inlined from any other function.
                    pc = address;
                    self.entries[leaf_index] = StackEntry::At(address);
                    activity = Activity::Idle;
                }
                ProcessorState::InOtherHandler => activity = Activity::UnsampledInterrupts,
                ProcessorState::Running | ProcessorState::Masked => {}
            }
        } else {
            self.entries.push(StackEntry::At(pc));
        }

        let weight_ns = period_ns.saturating_mul(info.weight.periods().into());
        self.sources[self.source_index].time_ns = time_ns.saturating_add(weight_ns);
        let offset_ns = self.ticks.take().zip(image.header).and_then(|(ticks, header)| {
            let offset = ticks.wrapping_sub(info.time.wrapping_mul(header.period_ticks)) as i32;
            (i64::from(offset) * 1_000_000_000).checked_div(header.clock_hz.into())
        });
        visit(ValidatedSample {
            thread: ThreadKey { firmware, core: self.core, activity },
            time_ns: time_ns.saturating_add_signed(offset_ns.unwrap_or(0)),
            weight_ns,
            pc,
            entries: &self.entries,
        })
    }
}

/// What the processor was doing when a sample was due.
#[derive(Clone, Copy)]
enum ProcessorState {
    Running,
    /// In the sleep instruction at this address.
    Asleep(u32),
    Masked,
    InOtherHandler,
}

impl ProcessorState {
    fn markers(self) -> &'static [Marker] {
        match self {
            Self::Running => &[],
            Self::Asleep(_) => &[Marker::Sleep],
            Self::Masked => &[Marker::Masked],
            Self::InOtherHandler => &[Marker::Masked, Marker::Interrupt],
        }
    }
}

#[inline]
fn classify_sample(
    firmware: &Firmware,
    pc_info: &PcInfo,
    weight: Weight,
    stats: &mut SampleStats,
) -> ProcessorState {
    let status = firmware.status.unwrap_or_default();
    let is_riscv = firmware.header.is_some_and(|it| it.architecture == Architecture::RISCV32);
    if weight.is_late() && !pc_info.is_near_unmask && (is_riscv || status.blocking_interrupt != 0) {
        stats.behind_trap += u64::from(is_riscv);
        return ProcessorState::InOtherHandler;
    }
    match pc_info.sleep {
        // Waking from deep sleep can make a sample late too.
        Some((address, has_unmask))
            if !(weight.is_late() && has_unmask && weight.periods() > 1) =>
        {
            ProcessorState::Asleep(address)
        }
        _ if weight.is_late() => ProcessorState::Masked,
        _ if pc_info.follows_total_unmask => {
            stats.unmeasured_masked += u64::from(status.timer == TimerStatus::UNMEASURED);
            ProcessorState::Masked
        }
        _ => {
            let is_unmeasured = status.timer == TimerStatus::UNMEASURED;
            stats.unmeasured_masked += u64::from(is_unmeasured && pc_info.is_near_unmask);
            ProcessorState::Running
        }
    }
}
