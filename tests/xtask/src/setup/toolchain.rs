//! The standard library for another target: from rustup where that offers one, else built from source.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::exclusively;
use crate::shell::{Run, cargo, command};

/// Starts programs that build for one target.
#[derive(Clone, Debug)]
pub struct Toolchain {
    target: String,
    builds_library: bool,
    /// Searched before `PATH`.
    pub(super) tool_dirs: Vec<PathBuf>,
}

impl Toolchain {
    /// Installs what it takes to build for `target`.
    pub fn for_target(target: &str) -> Result<Self> {
        let is_prebuilt = rustc_path(&["target-libdir", "--target", target])?.exists()
            || rustup_add("target", target)?;
        ensure!(
            is_prebuilt
                || rustc_path(&["sysroot"])?.join("lib/rustlib/src/rust/library").exists()
                || rustup_add("component", "rust-src")?,
            "Rust's {target} target is missing: make `rustup target add {target}` or \
             `rustup component add rust-src` work"
        );
        Ok(Self { target: target.into(), builds_library: !is_prebuilt, tool_dirs: Vec::new() })
    }

    /// Any program, with this toolchain's tools first on `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let dirs = self.tool_dirs.iter().cloned().chain(env::split_paths(&inherited));
        let mut command = command(program);
        command.env("PATH", env::join_paths(dirs).unwrap_or_else(|_| inherited.clone()));
        if self.builds_library {
            let library = if self.target.contains("-none-") { "core" } else { "std,panic_abort" };
            command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_STD", library);
        }
        command
    }

    /// `cargo SUBCOMMAND --target TARGET`.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = self.command("cargo");
        cargo.args([subcommand, "--target", &self.target]);
        cargo
    }
}

/// Makes sure that `cargo SUBCOMMAND` exists, by adding rustup's `component` if it does not.
pub fn host_component(subcommand: &str, component: &str) -> Result<()> {
    ensure!(
        cargo(subcommand).arg("--version").succeeds() || rustup_add("component", component)?,
        "{component} is missing, and `rustup component add {component}` failed"
    );
    Ok(())
}

fn rustc_path(query: &[&str]) -> Result<PathBuf> {
    Ok(command("rustc").arg("--print").args(query).read()?.trim().into())
}

fn rustup_add(kind: &str, name: &str) -> Result<bool> {
    let is_added = exclusively(|| Ok(command("rustup").args([kind, "add", name]).succeeds()))?;
    if is_added {
        eprintln!("Installed the {kind} {name} with rustup");
    }
    Ok(is_added)
}
