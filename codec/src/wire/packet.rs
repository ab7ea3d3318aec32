//! Reads the records of one packet.

use serde::Deserialize;

use super::layout::{
    ARGUMENT_SHIFT, CONTROL, CORE, CORE_SHIFT, DROPPED, FLAG, HEADER, KIND_MASK, MANY_ENTRIES,
    PAUSED, SCAN_MODE, STATUS, TASK_NAME, TICKS, WEIGHT, code_to_address, code_to_offset,
};
use super::scan::ScanDecoder;
use super::{Context, Event, Header, MAX_CALLERS, Sample, SampleInfo, Scan, Weight};

/// A packet with a valid checksum. Each method returns `None` if its contents are malformed.
pub(super) struct Packet<'a> {
    pub(super) image_tag: u16,
    pub(super) core: u8,
    /// The time of the next sample.
    pub(super) time: u32,
    rest: &'a [u8],
    context: Context,
    weight: Weight,
    is_scan_mode: bool,
    /// Those from `innermost` on are the callers. The outermost stays at the end.
    callers: [u32; MAX_CALLERS],
    innermost: usize,
    pc: u32,
    pub(super) scans: &'a mut ScanDecoder,
}

impl<'a> Packet<'a> {
    /// `body` is what lies between the first byte and the checksum. `scans` has one for each core.
    pub(super) fn new(body: &'a [u8], scans: &'a mut [ScanDecoder]) -> Option<Self> {
        let ((source, time), rest): ((u16, _), _) = postcard::take_from_bytes(body).ok()?;
        Some(Self {
            image_tag: Header::image_tag(source.into()),
            core: (source >> CORE_SHIFT) as u8,
            time,
            rest,
            context: Context::Task(0),
            weight: Weight::default(),
            is_scan_mode: false,
            callers: [0; MAX_CALLERS],
            innermost: MAX_CALLERS,
            pc: 0,
            scans: scans.get_mut(usize::from(source >> CORE_SHIFT))?,
        })
    }

    pub(super) fn read_records(&mut self, mut emit: impl FnMut(Event<'_>)) -> Option<()> {
        while !self.rest.is_empty() {
            match self.take::<u32>()? {
                head if head & KIND_MASK != CONTROL => match self.is_scan_mode {
                    true => self.read_scan(head, &mut emit)?,
                    false => self.read_sample(head, &mut emit)?,
                },
                head if head & FLAG == 0 => {
                    self.context = Context::from_bits(head >> ARGUMENT_SHIFT);
                }
                DROPPED => {
                    let samples = self.take()?;
                    self.time = self.time.wrapping_add(samples);
                    emit(Event::Dropped { samples });
                }
                HEADER => emit(Event::Header(self.take::<Header>()?)),
                TASK_NAME => emit(Event::TaskName { task: self.take()?, name: self.take()? }),
                head => self.read_sized_record(head, &mut emit)?,
            }
        }
        Some(())
    }

    /// Bytes after the known fields are ignored, so that a record can gain fields.
    fn read_sized_record(&mut self, head: u32, emit: &mut impl FnMut(Event<'_>)) -> Option<()> {
        fn parse<'a, T: Deserialize<'a>>(payload: &'a [u8]) -> Option<T> {
            Some(postcard::take_from_bytes(payload).ok()?.0)
        }
        let payload = self.take()?;
        match head {
            WEIGHT => self.weight = Weight(parse(payload)?),
            SCAN_MODE => self.is_scan_mode = true,
            TICKS => emit(Event::Ticks { ticks: parse(payload)? }),
            CORE => {
                self.core = parse::<u32>(payload)?.try_into().ok()?;
                emit(Event::Core { core: self.core });
            }
            STATUS => emit(Event::Status(parse(payload)?)),
            PAUSED => {
                let periods = parse(payload)?;
                self.time = self.time.wrapping_add(periods);
                emit(Event::Paused { periods });
            }
            _ => emit(Event::UnknownRecord { head, payload }),
        }
        Some(())
    }

    fn read_sample(&mut self, head: u32, emit: &mut impl FnMut(Event<'_>)) -> Option<()> {
        let (removed, _) = self
            .callers
            .get(self.innermost..)?
            .split_at_checked((head >> ARGUMENT_SHIFT) as usize)?;
        let mut base = removed.last().copied().unwrap_or(self.pc);
        self.innermost += removed.len();
        for _ in 0..self.take_count(head)? {
            let caller = code_to_address(self.take()?, &mut base);
            self.innermost = self.innermost.checked_sub(1)?;
            *self.callers.get_mut(self.innermost)? = caller;
        }
        self.pc = code_to_address(self.take()?, &mut base);
        let link = match head & FLAG {
            0 => self.callers.get(self.innermost).copied().unwrap_or(0),
            _ => code_to_address(self.take()?, &mut base),
        };

        let callers = self.callers.get(self.innermost..)?;
        let Self { time, context, pc, weight, .. } = *self;
        if weight != Weight::default() {
            emit(Event::Weight(weight));
        }
        emit(Event::Sample(Sample { time, context, pc, link, callers }));
        self.time = time.wrapping_add(weight.periods());
        Some(())
    }

    fn read_scan(&mut self, head: u32, emit: &mut impl FnMut(Event<'_>)) -> Option<()> {
        if self.scans.read(head, &mut self.rest)? {
            let pc_offset = code_to_offset(self.take()?, &mut self.pc);
            let Self { time, weight, context, .. } = *self;
            let words = self.scans.words();
            emit(Event::Scan(SampleInfo { time, weight, context }, Scan { pc_offset, words }));
            self.time = time.wrapping_add(weight.periods());
        }
        Some(())
    }

    fn take_count(&mut self, head: u32) -> Option<u32> {
        match head & KIND_MASK {
            MANY_ENTRIES => self.take(),
            count => Some(count),
        }
    }

    fn take<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let (value, rest) = postcard::take_from_bytes(self.rest).ok()?;
        self.rest = rest;
        Some(value)
    }
}
