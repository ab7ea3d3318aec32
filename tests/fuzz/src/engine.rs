//! The engine, from files to figures and exports.

use std::io::{Cursor, sink};
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use pollster::block_on;
use profcodec::perf::{Attr, CpuMode, Event, Mmap, Record, Sample, SampleType, Writer};
use profcodec::{ByteOrder, SliceFile, fb};
use profcodec_engine::query::{self, Direction, Filter, Key, Lanes};
use profcodec_engine::records::Records;
use profcodec_engine::{InputFile, Inputs, LineDetail, Options, Profile, export};

macro_rules! fixture {
    ($path:literal) => {
        file($path, include_bytes!(concat!("../../fixtures/", $path)))
    };
}

fn file(path: &str, bytes: &[u8]) -> InputFile {
    InputFile { path: path.into(), source: Arc::new(bytes.to_vec()) }
}

fn open(files: impl IntoIterator<Item = InputFile>) -> Option<(Inputs, Profile)> {
    let mut inputs = Inputs::default();
    inputs.add(files).ok()?;
    let options = Options { lines: LineDetail::CallSites, ..Options::default() };
    let profile = block_on(profcodec_engine::import(&inputs, &options, &mut |_| {})).ok()?;
    Some((inputs, profile))
}

/// Any file, through every job. The ELF files of the fixtures come with it.
pub fn import(bytes: &[u8]) {
    let programs = [fixture!("perf/work.elf"), fixture!("firmware/stream-v1/firmware.elf")];
    let Some((inputs, profile)) = open([file("input", bytes)].into_iter().chain(programs)) else {
        return;
    };
    let summary = query::summary(&profile);
    let filter = &Filter::event(profile.default_event());
    for key in [Key::Function, Key::Line, Key::Address, Key::Module, Key::Thread, Key::Core] {
        _ = query::report(&profile, filter, key);
        _ = query::intervals(&profile, filter, key);
    }
    if let Some(time_ns) = summary.events.first().and_then(|event| event.time_ns.as_ref()) {
        query::timeline(&profile, filter, Lanes::Threads, *time_ns.start()..*time_ns.end(), 8);
    }
    query::call_sites(&profile, filter);

    // One job for each input keeps the fuzzer quick.
    let (out, options) = (&mut sink(), &Options::default());
    let seekable = Cursor::new(Vec::new());
    match bytes.len() % 10 {
        0 => export::folded(&profile, filter, out).unwrap(),
        1 => export::pprof(&profile, filter, out).unwrap(),
        2 => export::speedscope(&profile, filter, out).unwrap(),
        3 => export::svg(&profile, filter, Direction::Inverted, &[], out).unwrap(),
        4 => drop(export::fb(&profile, filter, fb::Layout::MIPS, out)),
        5 => drop(export::llvm_sample(&profile, filter, out)),
        6 => drop(block_on(profcodec_engine::to_perf(&inputs, options, seekable, &mut |_| {}))),
        7 => drop(block_on(profcodec_engine::pack(&inputs, options, seekable, &mut |_| {}))),
        8 => drop(query::Comparison::new(&profile, &profile, filter)),
        _ => {
            if let Ok(records) = block_on(Records::open(&inputs, &mut |_| {})) {
                _ = block_on(records.list(None, 0..100, &mut |_| ControlFlow::Continue(())));
            }
        }
    }
}

/// A kallsyms file or a JIT map, which can never cost a profile its samples.
pub fn symbol_text(bytes: &[u8]) {
    names_a_recording(file("perf-1.map", bytes));
}

/// An ELF file: its symbols, debug information and unwind tables.
pub fn elf(bytes: &[u8]) {
    names_a_recording(file("program", bytes));
    // Unwinding takes much longer.
    if bytes.len().is_multiple_of(16) {
        open([fixture!("perf/v72-zstd-dwarf.data"), file("work", bytes)]);
    }
}

fn names_a_recording(symbols: InputFile) {
    static RECORDING: LazyLock<InputFile> = LazyLock::new(recording);
    // Otherwise the file has turned into a second profile, or into an archive.
    if let Some((_, profile)) = open([RECORDING.clone(), symbols]) {
        assert_eq!(query::summary(&profile).events[0].samples, 4 * SAMPLES_PER_MAPPING);
    }
}

const SAMPLES_PER_MAPPING: u64 = 64;

fn recording() -> InputFile {
    let fields = SampleType::IP | SampleType::TID;
    let (mut buffer, events) = (vec![0; 1 << 16], [Event::new(Attr::cpu_clock(1, fields), "")]);
    let mut writer = Writer::pipe(SliceFile::new(&mut buffer), ByteOrder::Little, &events).unwrap();
    const KERNEL: u64 = 0xffff_ffff_8100_0000;
    for (mode, path, start, pgoff) in [
        (CpuMode::Kernel, "[kernel.kallsyms]_text", KERNEL, KERNEL),
        (CpuMode::Kernel, "/lib/ext4.ko", 0xffff_ffff_c000_0000, 0),
        (CpuMode::User, "//anon", 0x1_0000, 0),
        (CpuMode::User, "/program", 0x40_1000, 0x1000),
    ] {
        let map = Mmap { pid: 1, tid: 1, start, len: 0x2000, pgoff, path: path.into() };
        writer.write(0, &Record::new(mode, map)).unwrap();
        for ip in (0..SAMPLES_PER_MAPPING).map(|index| start + index * 61) {
            let sample = Sample { pid: 1, tid: 1, ip, ..Sample::default() };
            writer.write(0, &Record::new(mode, sample)).unwrap();
        }
    }
    file("perf.data", writer.into_inner().into_written())
}
