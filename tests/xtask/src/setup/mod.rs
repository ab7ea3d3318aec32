//! Installs tools when a task first needs them.
//!
//! What is not a rustup component or a system package goes in a per-user cache folder, so that a
//! fresh clone reuses it.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::shell::{Run, cargo, command};

pub mod system;
mod toolchain;
mod wasm;

pub use toolchain::{Toolchain, host_component};
pub use wasm::{WASM_TARGET, wasm_toolchain};

/// `profcodec` in `$XDG_CACHE_HOME`, or else in `~/.cache`.
pub fn cache_dir() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = base.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("found no home folder; set XDG_CACHE_HOME")?.join("profcodec"))
}

/// Runs `install` while no other task or test of this user is installing anything.
fn exclusively<T>(install: impl FnOnce() -> Result<T>) -> Result<T> {
    let cache = cache_dir()?;
    fs::create_dir_all(&cache).with_context(|| format!("could not create {}", cache.display()))?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    install()
}

/// Returns the `bin` folder of the cache entry `name`, which `install` fills on first use.
fn cached(name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let prefix = cache_dir()?.join(name);
    let finished = prefix.join(".installed");
    if !finished.exists() {
        exclusively(|| {
            if finished.exists() {
                return Ok(());
            }
            eprintln!("Installing {name} in {}", prefix.display());
            if prefix.exists() {
                fs::remove_dir_all(&prefix)?;
            }
            install(&prefix)?;
            Ok(fs::write(&finished, "")?)
        })?;
    }
    Ok(prefix.join("bin"))
}

fn from_conda_forge(name: &str, packages: &[String]) -> Result<PathBuf> {
    cached(name, |prefix| {
        command("micromamba")
            .args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .args(packages)
            .run()
    })
}

/// The `bin` folder of a tool from crates.io.
pub(crate) fn from_crates_io(package: &str, version: &str) -> Result<PathBuf> {
    cached(&format!("{package}-{version}"), |prefix| {
        cargo("install")
            .args([package, "--locked", "--version", version, "--root"])
            .arg(prefix)
            // These tools run for a second or two, so compiling them is what takes the time.
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1")
            .env("CARGO_PROFILE_RELEASE_LTO", "off")
            .run()
    })
}

/// The `bin` folder of a program that the benchmarks compare with, fully optimised.
pub fn benchmark_peer(package: &str, version: &str) -> Result<PathBuf> {
    let name = format!("{package}-{version}");
    // conda-forge's build of samply saves many minutes of compiling.
    if package == "samply" && is_on_path("micromamba") {
        return from_conda_forge(&name, &[format!("{package}={version}")]);
    }
    cached(&name, |prefix| {
        cargo("install")
            .args([package, "--locked", "--version", version, "--root"])
            .arg(prefix)
            .run()
    })
}

fn is_on_path(program: &str) -> bool {
    which::which(program).is_ok()
}
