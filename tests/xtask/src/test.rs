//! `cargo xtask test`: lints and tests, as steps that can also be run singly.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::setup::system::{self, Program};
use crate::setup::{self, Toolchain};
use crate::shell::{Run, cargo};
use crate::{firmware, package_tests, page_tests};

type Step = (&'static str, fn() -> Result<()>);

/// In the order they run, quickest first.
const STEPS: &[Step] = &[
    ("fmt", format),
    ("clippy", clippy),
    ("bare-metal", bare_metal),
    ("firmware-lints", firmware::lint),
    ("native", native),
    ("exhaustive", exhaustive),
    ("big-endian", big_endian),
    ("page-lints", page_tests::lints),
    ("wasm", page_tests::wasm_pack),
    ("browser", page_tests::browser),
    ("packages", package_tests::run),
];

/// The last arguments of every `cargo clippy`.
pub const DENY_WARNINGS: [&str; 3] = ["--", "--deny", "warnings"];

/// The names that [`run`] accepts.
pub fn step_names() -> impl Iterator<Item = &'static str> {
    STEPS.iter().map(|(name, _)| *name)
}

/// Runs the `chosen` steps, or all if none is chosen. A failed step does not stop the others.
pub fn run(chosen: &[String]) -> Result<()> {
    let mut failed = Vec::new();
    for (name, step) in STEPS {
        if !chosen.is_empty() && !chosen.iter().any(|choice| choice == name) {
            continue;
        }
        eprintln!("==> {name}");
        let start = Instant::now();
        match step() {
            Ok(()) => eprintln!("==> {name} passed in {:.0?}", start.elapsed()),
            Err(error) => {
                eprintln!("==> {name} failed: {error:#}");
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "to repeat what failed: cargo xtask test {}", failed.join(" "));
    Ok(())
}

fn format() -> Result<()> {
    setup::host_component("fmt", "rustfmt")?;
    cargo("fmt").args(["--all", "--check"]).run()
}

fn clippy() -> Result<()> {
    setup::host_component("clippy", "clippy")?;
    cargo("clippy").args(["--workspace", "--all-targets"]).args(DENY_WARNINGS).run()
}

/// The smallest target has no `std`, no allocator and no atomic read-modify-write.
fn bare_metal() -> Result<()> {
    let toolchain = Toolchain::for_target("thumbv6m-none-eabi")?;
    let codec = ["--package", "profcodec", "--package", "profcodec-sampler", "--features", "defmt"];
    toolchain.cargo("clippy").args(codec).args(DENY_WARNINGS).run()?;
    toolchain.cargo("build").args(codec).run()
}

/// The tests that only an optimised build runs whole.
fn exhaustive() -> Result<()> {
    cargo("test")
        .args(["--release", "--package", "profcodec", "--test", "perf", "every_combination"])
        .run()
}

/// The codec's tests where `usize` has 32 bits and the byte order is the other one.
fn big_endian() -> Result<()> {
    let linker = Program {
        name: "powerpc-linux-gnu-gcc",
        package: "gcc-powerpc-linux-gnu libc6-dev-powerpc-cross",
    };
    let emulator = Program { name: "qemu-ppc", package: "qemu-user" };
    system::require(&[linker, emulator])?;
    let setting = |name| format!("CARGO_TARGET_POWERPC_UNKNOWN_LINUX_GNU_{name}");
    Toolchain::for_target("powerpc-unknown-linux-gnu")?
        .cargo("test")
        .args(["--package", "profcodec", "--tests"])
        .env(setting("LINKER"), linker.name)
        .env(setting("RUNNER"), format!("{} -L /usr/powerpc-linux-gnu", emulator.name))
        .run()
}

fn native() -> Result<()> {
    system::require(&[system::PERF, system::LLVM_PROFDATA])?;
    system::require(&[system::GXX, system::NODE, system::BZIP2, system::ZIP, system::ZSTD])?;
    cargo("test").args(["--workspace", "--no-fail-fast"]).run()
}
