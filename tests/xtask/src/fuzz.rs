//! `cargo xtask fuzz`: runs the targets of tests/fuzz under libFuzzer, starting from the fixtures.

use std::fs::{self, File};
use std::io::Read;

use anyhow::{Result, bail};
use flate2::read::GzDecoder;

use crate::setup::{self, system};
use crate::shell::{Run, command, root, target_dir};

/// The name of every target.
pub const TARGETS: [&str; 10] = [
    "perf_file",
    "perf_pipe",
    "oprofile_file",
    "oprofile_abi",
    "oprofile_path",
    "fb_file",
    "stream",
    "symbol_text",
    "elf",
    "import",
];

const PERF_FILES: &[&str] = &[
    "perf/v61-stat-percore.data",
    "perf/v72-stat-read.data",
    "perf/v72-stat.data",
    "perf/v72-overwrite.data",
    "perf/v72-threads.dir/data",
    "perf/v72-zstd-dwarf.data",
    "perf/s390x/stat.data",
    "perf/s390x/tracepoint.data",
    "perf/s390x/zstd.data",
];
/// Each is cut to [`HEAD_LEN`].
const LONG_PERF_FILES: &[&str] = &[
    "perf/v72-allfields.data",
    "perf/v72-defer.data",
    "perf/v72-group-read.data",
    "perf/v72-pipe.data",
    "perf/s390x/allfields.data",
    "perf/s390x/fp.pipe.data",
    "perf/s390x/tracepoint.pipe.data",
    "firmware/perf-data/uart.data",
];
const HEAD_LEN: usize = 12_000;
const FB_FILES: &[&str] =
    &["fb/i386-le.cfb", "fb/lp64-le.cfb", "fb/mips-o32-be.cfb", "fb/mips-o32-be-table-last.cfb"];
const KALLSYMS: &str = "\
ffffffff81000000 T _text
ffffffff81000100 t schedule
ffffffff81000900 T _etext
ffffffffc0000000 t ext4_read\t[ext4]
";
const JIT_MAP: &str = "10000 100 JS:*main app.js:1\n0x10080 0x200 _ZN3app4stepEv\n";

/// The inputs that `target` starts from.
pub fn seeds(target: &str) -> Result<Vec<Vec<u8>>> {
    let read = |paths: &[&str], most: usize| -> Result<Vec<Vec<u8>>> {
        let head = |bytes: Vec<u8>| bytes.into_iter().take(most).collect();
        let fixtures = root().join("tests/fixtures");
        paths.iter().map(|path| Ok(head(fs::read(fixtures.join(path))?))).collect()
    };
    let whole = |paths| read(paths, usize::MAX);
    Ok(match target {
        "perf_file" | "perf_pipe" => {
            [whole(PERF_FILES)?, read(LONG_PERF_FILES, HEAD_LEN)?].concat()
        }
        "oprofile_file" => oprofile(|path, bytes| path.contains("{dep}").then_some(bytes))?,
        "oprofile_abi" => oprofile(|path, bytes| path.ends_with("/abi").then_some(bytes))?,
        "oprofile_path" => oprofile(|path, _| Some(path.into()))?,
        "fb_file" => whole(FB_FILES)?,
        "stream" => {
            read(&["firmware/stream-v1/capture.bin", "firmware/stream-v2/capture.bin"], 2000)?
        }
        "symbol_text" => vec![KALLSYMS.into(), JIT_MAP.into()],
        "elf" => whole(&["perf/work.elf", "render/before.elf", "symbols/aarch64-big-endian.elf"])?,
        "import" => {
            let others = ["oprofile/v11-ppc.samples", "symbols/pack-v1.zip"];
            [seeds("perf_file")?, seeds("fb_file")?, seeds("stream")?, whole(&others)?].concat()
        }
        _ => bail!("there is no fuzz target called {target}"),
    })
}

/// What `pick` takes from the path and the bytes of each file in the OProfile fixtures.
fn oprofile(pick: fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let file = File::open(root().join("tests/fixtures/oprofile/all.tar.gz"))?;
    let mut picked = Vec::new();
    for entry in tar::Archive::new(GzDecoder::new(file)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        if (1..HEAD_LEN).contains(&entry.read_to_end(&mut bytes)?) {
            picked.extend(pick(&entry.path()?.to_string_lossy(), bytes));
        }
    }
    Ok(picked)
}

/// Runs each of the `chosen` targets, or all, for `seconds`. What they learn and find stays in target/fuzz.
pub fn run(chosen: &[String], seconds: u32) -> Result<()> {
    system::require(&[system::GXX])?;
    let program = setup::from_crates_io("cargo-fuzz", "0.13.2")?.join("cargo-fuzz");
    let folder = target_dir().join("fuzz");
    for target in
        TARGETS.iter().filter(|name| chosen.is_empty() || chosen.iter().any(|it| it == *name))
    {
        let corpus = folder.join("corpus").join(target);
        fs::create_dir_all(&corpus)?;
        for (index, seed) in seeds(target)?.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed)?;
        }
        // The parsers have no unsafe code for a sanitizer to check, and stable Rust then suffices.
        command(&program)
            .args(["fuzz", "run", "--fuzz-dir", "tests/fuzz", "--sanitizer", "none"])
            .args(["--codegen-units", "16", "--target-dir"])
            .args([&folder, std::path::Path::new(target), &corpus])
            .args(["--", "-timeout=20", "-rss_limit_mb=4096", "-print_final_stats=1"])
            .arg(format!("-max_total_time={seconds}"))
            .arg(format!("-artifact_prefix={}/{target}-", folder.display()))
            .run()?;
    }
    Ok(())
}
