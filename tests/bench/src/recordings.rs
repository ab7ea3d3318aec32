//! Makes the recordings: profiles of release builds of this workspace.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xtask::setup::system;
use xtask::shell::{Run, command, target_dir};

#[derive(Clone, Copy)]
pub(crate) enum Recording {
    Medium,
    Large,
    Dwarf,
}

pub(crate) fn folder() -> Result<PathBuf> {
    let folder = target_dir().join("bench");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The input called `name`, which `make` writes on first use. It is then kept in target/bench.
pub(crate) fn once(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let (path, partial) = (folder()?.join(name), folder()?.join(format!("partial-{name}")));
    if !path.exists() {
        eprintln!("Making {}", path.display());
        make(&partial)?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

impl Recording {
    pub(crate) fn make(self) -> Result<PathBuf> {
        let (name, options, package) = match self {
            Self::Medium => ("medium", "-F 20000 -g", "profcodec"),
            Self::Large => ("large", "-F 20000 -g", "profcodec-cli"),
            Self::Dwarf => ("dwarf", "-F 1999 --call-graph dwarf,16384", "profcodec"),
        };
        system::require(&[system::PERF])?;
        let path = once(&format!("{name}.data"), |path| {
            let build = folder()?.join(name);
            if build.exists() {
                fs::remove_dir_all(&build)?;
            }
            let mut perf = command("perf");
            perf.args(["record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock"]);
            perf.args(options.split(' ')).arg("-o").arg(path);
            perf.args(["--", "cargo", "build", "--quiet", "--release", "--package", package]);
            perf.arg("--target-dir").arg(build).run()
        })?;
        let size = path.metadata()?.len();
        ensure!(
            size >= 50_000_000,
            "{} has only {size} bytes; check kernel.perf_event_max_sample_rate",
            path.display()
        );
        Ok(path)
    }
}
