//! Made-up recordings of a real C++ library. Their addresses are random, which no cache likes.

use std::fs;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use embedded_io_adapters::std::FromStd;
use fastrand::Rng;
use object::{Object, ObjectSection};
use profcodec::ByteOrder;
use profcodec::perf::{
    Attr, AttrFlags, Comm, Event, Misc, Mmap, Pipe, Record, Sample, SampleType, Writer,
};
use xtask::setup::system;
use xtask::shell::{Run, command, root};

use crate::recordings::once;

/// `copies` of the code of templates.cpp, with their debug information, in one library.
pub(super) fn library(copies: u32) -> Result<PathBuf> {
    system::require(&[system::GXX])?;
    let object = once("templates.o", |path| {
        let source = root().join("tests/bench/templates.cpp");
        command("g++").args(["-O2", "-g", "-fPIC", "-c", "-o"]).args([path, &source]).run()
    })?;
    once(&format!("templates-{copies}.so"), |path| {
        let objects = std::iter::repeat_n(&object, copies as usize);
        command("g++").args(["-shared", "-o"]).arg(path).args(objects).run()
    })
}

struct Recorder<'a> {
    writer: Writer<'a, FromStd<BufWriter<fs::File>>, Pipe>,
    library: &'a str,
    /// Where the library's code lies in its file.
    code: Range<u64>,
    time_ns: u64,
    random: Rng,
}

/// Mappings lie this far apart.
const SPACING: u64 = 1 << 28;

impl Recorder<'_> {
    fn process(&mut self, pid: i32, mappings: u64) -> Result<()> {
        let name = Comm { pid, tid: pid, name: "worker".into() };
        self.writer.write(0, &Record::new(Misc::COMM_EXEC, name).at(self.time_ns))?;
        (1..=mappings).try_for_each(|slot| self.map(pid, slot))
    }

    fn map(&mut self, pid: i32, slot: u64) -> Result<()> {
        let (start, len, path) = (slot * SPACING, self.code.end, self.library.into());
        self.time_ns += 1;
        let map = Mmap { pid, tid: pid, start, len, pgoff: 0, path };
        Ok(self.writer.write(0, &Record::user(map).at(self.time_ns))?)
    }

    /// One of `kinds` of stacks, in one of the first `mappings`.
    fn sample(&mut self, pid: i32, mappings: u64, depth: usize, kinds: u32) -> Result<()> {
        let start = self.random.u64(1..=mappings) * SPACING;
        let mut kind = Rng::with_seed(self.random.u32(..kinds).into());
        let stack: Vec<_> = (0..depth).map(|_| start + kind.u64(self.code.clone())).collect();
        self.time_ns += 100_000;
        let (ip, callchain, time_ns) = (stack[0], stack[..].into(), self.time_ns);
        let sample = Sample { pid, tid: pid, time_ns, ip, callchain, ..Sample::default() };
        Ok(self.writer.write(0, &Record::user(sample))?)
    }
}

fn record(
    library: &Path,
    path: &Path,
    fill: impl FnOnce(&mut Recorder) -> Result<()>,
) -> Result<()> {
    let elf = fs::read(library)?;
    let code = object::File::parse(&*elf)?.section_by_name(".text").and_then(|it| it.file_range());
    let (start, len) = code.context("the library has no code")?;
    let fields = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CALLCHAIN;
    let attr = Attr { flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::cpu_clock(100_000, fields) };
    let (out, events) = (BufWriter::new(fs::File::create(path)?), [Event::new(attr, "cpu-clock")]);
    let mut recorder = Recorder {
        writer: Writer::pipe(FromStd::new(out), ByteOrder::NATIVE, &events)?,
        library: &library.to_string_lossy(),
        code: start..start + len,
        time_ns: 1,
        random: Rng::with_seed(1),
    };
    fill(&mut recorder)?;
    Ok(recorder.writer.into_inner().into_inner().flush()?)
}

pub(super) fn processes(library: &Path, scale: u32, path: &Path) -> Result<()> {
    record(library, path, |recorder| {
        (1..=2000 * scale as i32).try_for_each(|pid| {
            recorder.process(pid, 30)?;
            (0..50).try_for_each(|_| recorder.sample(pid, 30, 8, 100))
        })
    })
}

/// Like a JIT, it maps more all the time.
pub(super) fn mappings(library: &Path, scale: u32, path: &Path) -> Result<()> {
    record(library, path, |recorder| {
        recorder.process(1, 0)?;
        (1..=10_000 * u64::from(scale)).try_for_each(|slot| {
            recorder.map(1, slot)?;
            (0..10).try_for_each(|_| recorder.sample(1, slot, 8, 1000))
        })
    })
}

pub(super) fn deep(library: &Path, scale: u32, path: &Path) -> Result<()> {
    record(library, path, |recorder| {
        recorder.process(1, 1)?;
        (0..3000 * scale).try_for_each(|_| recorder.sample(1, 1, 1000, 30 * scale))
    })
}

/// Samples all over the library.
pub(super) fn scattered(library: &Path, scale: u32, path: &Path) -> Result<()> {
    record(library, path, |recorder| {
        recorder.process(1, 1)?;
        (0..100_000 * scale).try_for_each(|_| recorder.sample(1, 1, 8, 2000 * scale))
    })
}
