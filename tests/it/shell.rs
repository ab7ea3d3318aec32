//! The command in a shell script, in an empty folder, with little memory and time.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::fixture;

pub(crate) struct Shell(TempDir);

impl Shell {
    /// With what the script `prepare` makes. `$F` is the folder of fixtures.
    #[track_caller]
    pub(crate) fn new(prepare: &str) -> Self {
        let shell = Self(TempDir::new().unwrap());
        shell.succeeds(prepare);
        shell
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names in the folder, also the hidden ones.
    pub(crate) fn names(&self) -> Vec<String> {
        self.succeeds("ls -A").lines().map(String::from).collect()
    }

    /// What `script` prints, on both streams.
    #[track_caller]
    pub(crate) fn succeeds(&self, script: &str) -> String {
        self.ends_with(0, script)
    }

    /// Likewise, for another exit status. The time limit only turns a hang into a failure.
    #[track_caller]
    pub(crate) fn ends_with(&self, status: i32, script: &str) -> String {
        let limited = r#"profcodec() { (ulimit -v 300000; exec timeout 120 "$PROFCODEC" "$@"); }"#;
        let output = Command::new("sh")
            .args(["-ec", &format!("exec 2>&1\n{limited}\n{script}")])
            .current_dir(&self.0)
            .env("F", fixture(""))
            .env("PROFCODEC", env!("CARGO_BIN_EXE_profcodec-under-test"))
            .env("LC_ALL", "C")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy_owned(output.stdout);
        assert_eq!(output.status.code(), Some(status), "{script}\n{text}");
        text
    }
}
