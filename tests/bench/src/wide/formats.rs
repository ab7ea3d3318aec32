//! Large files of the formats other than perf.data.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use embedded_io_adapters::std::FromStd;
use profcodec::fb::{self, BlockCount, CallCount, ProcedureCounts};
use profcodec::oprofile::{Abi, Header, Histogram, Layout};
use profcodec::wire;
use xtask::shell::root;

/// A session that was split by thread: each has a file of 50 addresses for each of 10 libraries.
pub(super) fn oprofile(scale: u32, path: &Path) -> Result<()> {
    let (layout, header) =
        (Layout::new(&Abi::NATIVE)?, Header { ctr_count: 1000, ..Header::default() });
    let mut random = fastrand::Rng::with_seed(1);
    for library in 0..10 {
        let image =
            format!("samples/current/{{root}}/bin/app/{{dep}}/{{root}}/lib/lib{library}.so");
        fs::create_dir_all(path.join(&image))?;
        for thread in 1..=1000 * scale {
            let mut table = Histogram::new([0; 4096], layout, &header, 64)?;
            (0..50).try_for_each(|_| table.add(random.u64(..1 << 14), random.u32(1..100)))?;
            let name = format!("CYCLES.1000.0.{thread}.{thread}.all");
            fs::write(path.join(&image).join(name), table.as_bytes())?;
        }
    }
    Ok(())
}

/// Procedures of 50 blocks and 4 callers.
pub(super) fn fb(scale: u32, path: &Path) -> Result<()> {
    let count = 20_000 * scale;
    let names =
        (0..count).map(|index| (format!("procedure_{index}"), format!("file_{}.c", index / 40)));
    let names: Vec<_> = names.collect();
    let procedures = names.iter().zip(0..).map(|((name, file), index): (_, u32)| {
        let calls = u64::from(index % 997 + 1);
        ProcedureCounts {
            name,
            file,
            start_line: 1 + index % 40 * 60,
            invocations: 4 * calls,
            cycles: 900 * calls,
            callers: (1..=4).map(move |step| CallCount {
                caller: (index + 7 * step) % count,
                relative_line: step,
                count: calls,
            }),
            blocks: (0..50).map(move |line| BlockCount {
                relative_line: line,
                column: 1,
                count: calls,
            }),
        }
    });
    let mut out = FromStd::new(BufWriter::new(File::create(path)?));
    fb::write(&mut out, fb::Layout::NATIVE, procedures)?;
    Ok(out.into_inner().flush()?)
}

/// The demo's capture at 1 kHz, again and again, as if the board kept restarting.
pub(super) fn firmware(hours: u32, path: &Path) -> Result<()> {
    let capture = fs::read(root().join("tests/fixtures/firmware/stream-v1/capture.bin"))?;
    let mut decoder = wire::Decoder::new();
    decoder.feed(&capture, |_, _| {});
    let repeats = u64::from(hours) * 3_600_000 / decoder.counts().samples;
    Ok(fs::write(path, capture.repeat(repeats as usize))?)
}
