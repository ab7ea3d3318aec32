//! Builds and records programs in a folder of their own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{fixture, json, profcodec, stdout};

pub(super) struct Lab(TempDir);

impl Lab {
    pub(super) fn new() -> Self {
        let lab = Self(TempDir::new().unwrap());
        for source in ["shapes.cpp", "words.rs", "primes.js", "calls.c"] {
            std::fs::copy(fixture("symbols").join(source), lab.path(source)).unwrap();
        }
        lab
    }

    /// With the C++ program built as `shapes`.
    pub(super) fn with_shapes(flags: &str) -> Self {
        let lab = Self::new();
        lab.run(&format!("g++ -O2 -g {flags} shapes.cpp -o shapes"));
        lab
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn enter<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .current_dir(&self.0)
            .env("PERF_BUILDID_DIR", self.path("cache"))
            .env("PERF_CONFIG", "/dev/null")
            .env("DEBUGINFOD_URLS", "")
    }

    /// What a shell script prints. `perf` in it keeps its cache in this folder.
    #[track_caller]
    pub(super) fn run(&self, script: &str) -> String {
        let perf = r#"perf() { command perf --buildid-dir "$PERF_BUILDID_DIR" "$@"; }"#;
        stdout(self.enter(Command::new("sh").arg("-ec").arg(format!("{perf}\n{script}"))))
    }

    /// Records into `perf.data`.
    #[track_caller]
    pub(super) fn record(&self, options_and_program: &str) {
        self.run(&format!(
            "perf record -q -e cpu-clock -F 2000 -o perf.data {options_and_program}"
        ));
    }

    /// `profcodec`, with `arguments` split at spaces.
    pub(super) fn profcodec(&self, arguments: &str) -> Command {
        let words: Vec<_> = arguments.split(' ').collect();
        let mut command = profcodec(words[0], words[1]);
        self.enter(command.args(&words[2..]));
        command
    }

    /// The samples that ended in each function, by module and name.
    #[track_caller]
    pub(super) fn functions(&self, arguments: &str) -> BTreeMap<(String, String), u64> {
        let report = json(&mut self.profcodec(&format!("report {arguments}")));
        let mut functions = BTreeMap::new();
        for row in report["rows"].as_array().unwrap() {
            let [module, name] =
                ["module", "name"].map(|key| row[key].as_str().unwrap().to_owned());
            *functions.entry((module, name)).or_default() += row["samples"].as_u64().unwrap();
        }
        functions
    }

    /// The names that a report gives in `module`.
    #[track_caller]
    pub(super) fn names_in(&self, module: &str, arguments: &str) -> Vec<String> {
        let functions = self.functions(arguments).into_keys();
        functions.filter(|(own, _)| own == module).map(|(_, name)| name).collect()
    }

    /// What `profcodec` prints on standard error.
    pub(super) fn warnings(&self, arguments: &str) -> String {
        String::from_utf8(self.profcodec(arguments).output().unwrap().stderr).unwrap()
    }
}
