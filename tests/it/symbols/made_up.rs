//! Recordings that no machine here can make, written with the codec.

use embedded_io_adapters::std::FromStd;
use profcodec::ByteOrder;
use profcodec::perf::{Attr, CpuMode, Event, Feature, Mmap, Record, Sample, SampleType, Writer};
use profcodec_engine::InputFile;

use crate::support::in_memory;

/// `len` bytes at `start`, from `pgoff` in the file at `path`.
pub(crate) fn map(path: &str, start: u64, len: u64, pgoff: u64) -> Mmap<'_> {
    Mmap { pid: 1, tid: 1, start, len, pgoff, path: path.into() }
}

pub(crate) fn attr() -> Attr {
    Attr::cpu_clock(1, SampleType::IP | SampleType::TID | SampleType::CALLCHAIN)
}

pub(crate) fn at(ip: u64) -> Sample<'static> {
    Sample { pid: 1, tid: 1, ip, ..Sample::default() }
}

pub(crate) fn recording(
    machine: &str,
    attr: Attr,
    mode: CpuMode,
    maps: &[Mmap<'_>],
    samples: &[Sample<'_>],
) -> InputFile {
    let events = [Event::new(attr, "cpu-clock")];
    let mut writer = Writer::pipe(FromStd::new(Vec::new()), ByteOrder::Little, &events).unwrap();
    writer.write_feature(Feature::Arch(machine.into())).unwrap();
    maps.iter().for_each(|&map| writer.write(0, &Record::new(mode, map)).unwrap());
    samples.iter().for_each(|&sample| writer.write(0, &Record::new(mode, sample)).unwrap());
    in_memory("perf.data", writer.into_inner().into_inner())
}
