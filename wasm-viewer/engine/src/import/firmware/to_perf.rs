//! Writes a capture as perf.data: each firmware image is a process, and each activity a thread.

use std::io::{Seek, Write};
use std::ops::ControlFlow;

use embedded_io_adapters::std::FromStd;
use foldhash::HashMap;
use profcodec::perf::{
    Attr, Comm, Context, Event, LostSamples, Mmap, Record, Sample, SampleType, Seekable, Writer,
};
use profcodec::{ByteOrder, WriteError};

use super::reader::{ThreadKey, ValidatedSample};
use super::session::{Firmware, Session};
use super::{Capture, EVENT_NAME};
use crate::import::perf::write_error;
use crate::profile::Warning;
use crate::{Inputs, Options, Progress, Result};

type Written = Result<(), WriteError<std::io::Error>>;

pub(crate) async fn to_perf(
    capture: &Capture,
    inputs: &Inputs,
    options: &Options,
    out: impl Write + Seek,
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<Warning>> {
    let session = Session::open(capture, inputs, options, progress).await?;
    let period_ns = session.firmware[0].header.and_then(|header| header.period_ns());
    let mut fields = SampleType::IP | SampleType::TID | SampleType::PERIOD | SampleType::CALLCHAIN;
    if session.has_time {
        fields |= SampleType::TIME;
    }
    let events = [Event::new(Attr::cpu_clock(period_ns.unwrap_or(1), fields), EVENT_NAME)];
    let writer =
        Writer::file(FromStd::new(out), ByteOrder::Little, &events).map_err(write_error)?;
    let mut converter =
        Converter { writer, session: &session, tids: HashMap::default(), chain: Vec::new() };

    let mut images = session.firmware.iter().zip(1..);
    let mut outcome = images.try_for_each(|(firmware, pid)| converter.write_maps(firmware, pid));
    let write = |sample: ValidatedSample<'_>| {
        if outcome.is_ok() {
            outcome = converter.write_sample(&sample);
        }
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let warnings = session.read(progress, write).await?.warnings;
    outcome.and_then(|()| converter.finish()).map_err(write_error)?;
    Ok(warnings)
}

struct Converter<'a, W> {
    writer: Writer<'a, FromStd<W>, Seekable>,
    session: &'a Session<'a>,
    tids: HashMap<ThreadKey, i32>,
    chain: Vec<u64>,
}

impl<W: Write + Seek> Converter<'_, W> {
    fn write_maps(&mut self, firmware: &Firmware, pid: i32) -> Written {
        let Ok(program) = &firmware.program else { return Ok(()) };
        self.write_name(pid, pid, &firmware.name())?;
        program.memory.segments.iter().try_for_each(|segment| {
            let (start, len) = (segment.address.into(), segment.bytes.len() as u64);
            let (pgoff, path) = (segment.file_offset, program.path.as_str().into());
            self.writer.write(0, &Record::user(Mmap { pid, tid: pid, start, len, pgoff, path }))
        })
    }

    fn write_name(&mut self, pid: i32, tid: i32, name: &str) -> Written {
        self.writer.write(0, &Record::user(Comm { pid, tid, name: name.into() }))
    }

    fn write_sample(&mut self, sample: &ValidatedSample<'_>) -> Written {
        let &ValidatedSample { thread, time_ns, weight_ns, pc, entries } = sample;
        let pid = thread.firmware as i32 + 1;
        // Threads are numbered after the processes.
        let new_tid = (self.session.firmware.len() + self.tids.len() + 1) as i32;
        let tid = *self.tids.entry(thread).or_insert(new_tid);
        if tid == new_tid {
            self.write_name(pid, tid, &self.session.name_thread(thread))?;
        }
        self.chain.clear();
        self.chain.push(Context::USER.word());
        self.chain
            .extend(entries.iter().filter_map(|entry| entry.code_address().ok()).map(u64::from));
        let callchain = self.chain.as_slice().into();
        let (ip, period) = (pc.into(), weight_ns);
        let record = Sample { pid, tid, ip, time_ns, period, callchain, ..Sample::default() };
        self.writer.write(0, &Record::user(record))
    }

    fn finish(mut self) -> Written {
        if let lost @ 1.. = self.session.lost() {
            self.writer.write(0, &Record::user(LostSamples { lost }))?;
        }
        self.writer.finish(&[]).map(drop)
    }
}
