//! Fixtures, the optional corpus, and ways to run the engine and the command.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use profcodec_engine::query::{Filter, Key};
use profcodec_engine::{InputFile, Inputs, Options, Profile};

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// A folder of the corpus. Without one, says that `test` is skipped.
pub(crate) fn corpus(folder: &str, test: &str) -> Option<PathBuf> {
    let corpus = std::env::var_os("PROFCODEC_CORPUS");
    if corpus.is_none() {
        // Not `eprintln!`, which the test runner hides for a test that passes.
        _ = writeln!(
            std::io::stderr(),
            "skipped on the corpus, as PROFCODEC_CORPUS is unset: {test}"
        );
    }
    corpus.map(|corpus| Path::new(&corpus).join(folder))
}

pub(crate) fn in_memory(path: &str, bytes: impl Into<Vec<u8>>) -> InputFile {
    InputFile { path: path.into(), source: Arc::new(bytes.into()) }
}

/// The file at `path`, or all files below it.
pub(crate) fn files_at(path: &Path) -> Vec<InputFile> {
    if path.is_dir() {
        return path
            .read_dir()
            .unwrap()
            .flat_map(|entry| files_at(&entry.unwrap().path()))
            .collect();
    }
    vec![in_memory(path.to_str().unwrap(), std::fs::read(path).unwrap())]
}

pub(crate) fn inputs(files: Vec<InputFile>) -> profcodec_engine::Result<Inputs> {
    let mut inputs = Inputs::default();
    inputs.add(files).map(|()| inputs)
}

/// Imports as the page does, with no machine to look for binaries on.
pub(crate) fn import(files: Vec<InputFile>) -> profcodec_engine::Result<Profile> {
    pollster::block_on(profcodec_engine::import(&inputs(files)?, &Options::default(), &mut |_| {}))
}

/// Like [`import`], with inlined functions counted as part of their callers.
pub(crate) fn import_outlined(files: Vec<InputFile>) -> Profile {
    let (inputs, options) =
        (inputs(files).unwrap(), Options { no_inline: true, ..Options::default() });
    pollster::block_on(profcodec_engine::import(&inputs, &options, &mut |_| {})).unwrap()
}

/// The name and sample count of each row of the default event that has samples.
pub(crate) fn rows(profile: &Profile, key: Key) -> Vec<(String, u64)> {
    let report =
        profcodec_engine::query::report(profile, &Filter::event(profile.default_event()), key)
            .unwrap();
    report
        .rows
        .into_iter()
        .filter(|row| row.samples > 0)
        .map(|row| (row.name, row.samples))
        .collect()
}

pub(crate) fn folded(profile: &Profile) -> String {
    let mut text = Vec::new();
    profcodec_engine::export::folded(profile, &Filter::event(profile.default_event()), &mut text)
        .unwrap();
    String::from_utf8(text).unwrap()
}

/// `profcodec SUBCOMMAND FILE`, to add options to.
pub(crate) fn profcodec(subcommand: &str, file: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_profcodec-under-test"));
    command.arg(subcommand).arg(file);
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
pub(crate) fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8_lossy_owned(stdout)
}

#[track_caller]
pub(crate) fn json(command: &mut Command) -> serde_json::Value {
    serde_json::from_str(&stdout(command.arg("--json"))).unwrap()
}

/// Corrupts files, in the same way on each run.
#[derive(Default)]
pub(crate) struct Damage(u64);

impl Damage {
    fn below(&mut self, end: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }

    /// Overwrites a few bytes and words.
    pub(crate) fn corrupt(&mut self, mut bytes: Vec<u8>) -> Vec<u8> {
        for _ in 0..1 + self.below(6) {
            let (at, len) = (self.below(bytes.len() - 8), [1, 1, 4, 8][self.below(4)]);
            bytes[at..at + len].fill([0, 0xff, self.below(256) as u8][self.below(3)]);
        }
        bytes
    }
}
