//! `cargo xtask c-library`: archives whose only global symbols are `profcodec_*`.
//!
//! A Rust static library also exports `memcpy`, libm and libgcc's routines, which a linker prefers
//! to the application's own. So the library is linked into one object, and the rest made local.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use crate::setup::Toolchain;
use crate::setup::system::{self, LLD, LLVM_OBJCOPY};
use crate::shell::{Run, command, root, target_dir};

/// Each archive's directory, and the target that is compiled for it. The library has no floating
/// point, so on Arm one soft-float build serves every float ABI, and never touches the FPU.
pub const TARGETS: [(&str, &str); 10] = [
    ("thumbv6m-none-eabi", "thumbv6m-none-eabi"),
    ("thumbv7m-none-eabi", "thumbv7m-none-eabi"),
    ("thumbv7em-none-eabi", "thumbv7m-none-eabi"),
    ("thumbv7em-none-eabihf", "thumbv7m-none-eabi"),
    ("thumbv8m.base-none-eabi", "thumbv8m.base-none-eabi"),
    ("thumbv8m.main-none-eabi", "thumbv8m.main-none-eabi"),
    ("thumbv8m.main-none-eabihf", "thumbv8m.main-none-eabi"),
    ("riscv32imc-unknown-none-elf", "riscv32imc-unknown-none-elf"),
    ("riscv32imac-unknown-none-elf", "riscv32imc-unknown-none-elf"),
    ("riscv32imafc-unknown-none-elf", "riscv32imafc-unknown-none-elf"),
];

const PREFIX: &str = "profcodec_";

/// The attributes name a float ABI and extensions that older linkers reject, and the unwind index
/// refers to libgcc's unwinder. The stack note makes GNU ld warn about every object that has none.
const REMOVED_SECTIONS: [&str; 5] =
    [".note.GNU-stack", ".ARM.attributes", ".riscv.attributes", ".ARM.exidx*", ".llvm*"];

/// The directory with the headers, the adapter and the archives.
pub fn get_output_directory() -> PathBuf {
    target_dir().join("c")
}

/// Builds the archive of `target`, once per process, and returns its path.
pub fn build(target: &str) -> Result<PathBuf> {
    static BUILT: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let (target, compiled_target) = (TARGETS.into_iter().find(|(name, _)| *name == target))
        .with_context(|| format!("the C library has no target {target}"))?;
    let output_directory = get_output_directory();
    let archive = output_directory.join(target).join("libprofcodec.a");
    if built.is_empty() {
        let source = root().join("codec/sampler/c");
        copy_files(&source.join("include"), &output_directory.join("include"))?;
        copy_files(&source.join("package"), &output_directory)?;
    }
    if !built.contains(&target) {
        fs::create_dir_all(output_directory.join(target))?;
        let emulation = if target.starts_with("thumb") { "armelf" } else { "elf32lriscv" };
        localize_symbols(&compile(compiled_target)?, emulation, &archive)?;
        built.push(target);
    }
    Ok(archive)
}

/// Builds the archives of `targets`, or all if there are none, and returns their directory.
pub fn build_all(targets: &[String]) -> Result<PathBuf> {
    for (target, _) in TARGETS {
        if targets.is_empty() || targets.iter().any(|requested| requested == target) {
            build(target)?;
        }
    }
    Ok(get_output_directory())
}

fn copy_files(source: &Path, destination: &Path) -> Result<()> {
    fs::create_dir_all(destination)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        fs::copy(entry.path(), destination.join(entry.file_name()))?;
    }
    Ok(())
}

fn compile(target: &str) -> Result<PathBuf> {
    let build_directory = target_dir().join("firmware");
    let mut cargo = Toolchain::for_target(target)?.cargo("build");
    cargo.args(["--profile", "c-library", "--package", "profcodec-c"]);
    cargo.env("CARGO_TARGET_DIR", &build_directory).run()?;
    Ok(build_directory.join(target).join("c-library/libprofcodec_c.a"))
}

fn localize_symbols(library: &Path, emulation: &str, archive: &Path) -> Result<()> {
    system::require(&[LLD, LLVM_OBJCOPY])?;
    let staging = tempfile::tempdir_in(target_dir())?;
    let object = staging.path().join("profcodec.o");

    let mut linker = command(LLD.name);
    linker.args(["-m", emulation, "--relocatable", "--gc-sections", "--strip-debug"]).arg(library);
    let exported =
        list_global_symbols(library)?.into_iter().filter(|name| name.starts_with(PREFIX));
    linker.args(exported.map(|name| format!("--undefined={name}"))).arg("-o").arg(&object).run()?;
    command(LLVM_OBJCOPY.name)
        .args(["--wildcard", &format!("--keep-global-symbol={PREFIX}*")])
        .args(["--strip-unneeded-symbol=__aeabi_unwind_cpp_pr*"])
        .args(REMOVED_SECTIONS.map(|name| format!("--remove-section={name}")))
        .arg(&object)
        .run()?;

    let mut foreign = list_global_symbols(&object)?;
    foreign.retain(|name| !name.starts_with(PREFIX));
    ensure!(foreign.is_empty(), "{} defines or needs {foreign:?}", archive.display());

    let staged = staging.path().join("libprofcodec.a");
    command("llvm-ar").arg("rcsD").arg(&staged).arg(&object).run()?;
    Ok(fs::rename(staged, archive)?)
}

/// Returns the global symbols that an object or archive defines or needs.
pub fn list_global_symbols(path: &Path) -> Result<Vec<String>> {
    let mut nm = command("llvm-nm");
    nm.args(["--extern-only", "--just-symbol-name", "--quiet", "--no-llvm-bc"]).arg(path);
    let output = nm.read()?;
    // The other lines separate an archive's members.
    Ok(output
        .lines()
        .filter(|line| !line.is_empty() && !line.ends_with(':'))
        .map(Into::into)
        .collect())
}
