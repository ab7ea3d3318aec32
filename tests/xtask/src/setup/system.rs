//! Programs that come from the system's package manager.

use anyhow::{Result, bail, ensure};

use super::{exclusively, is_on_path};
use crate::shell::{Run, command};

/// A program, and the package that holds it.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// Its name on `PATH`.
    pub name: &'static str,
    /// Its Debian packages, separated by spaces.
    pub package: &'static str,
}

/// The browser of the page's tests.
pub const CHROMIUM: Program = Program { name: "chromium", package: "chromium" };
/// Drives the browser for `wasm-pack test`.
pub const CHROMEDRIVER: Program = Program { name: "chromedriver", package: "chromium-driver" };
/// Runs JavaScript tools.
pub const NODE: Program = Program { name: "node", package: "nodejs" };
/// Installs JavaScript tools.
pub const NPM: Program = Program { name: "npm", package: "npm" };
/// Linux's profiler, against which ours is checked.
pub const PERF: Program = Program { name: "perf", package: "linux-perf" };
/// Reads our input for profile-guided optimisation.
pub const LLVM_PROFDATA: Program = Program { name: "llvm-profdata", package: "llvm" };
/// Builds the programs that are recorded, and brings GCC and binutils.
pub const GXX: Program = Program { name: "g++", package: "g++" };
/// Compresses as `perf archive` does.
pub const BZIP2: Program = Program { name: "bzip2", package: "bzip2" };
/// Makes archives for the tests.
pub const ZIP: Program = Program { name: "zip", package: "zip" };
/// Compresses files for the tests.
pub const ZSTD: Program = Program { name: "zstd", package: "zstd" };
/// Emulates the Cortex-M boards.
pub const QEMU_ARM: Program = Program { name: "qemu-system-arm", package: "qemu-system-arm" };
/// Emulates the RISC-V board.
pub const QEMU_RISCV: Program =
    Program { name: "qemu-system-riscv32", package: "qemu-system-misc" };
/// Compiles the C demos for Cortex-M, with newlib.
pub const ARM_GCC: Program =
    Program { name: "arm-none-eabi-gcc", package: "gcc-arm-none-eabi libnewlib-arm-none-eabi" };
/// Compiles the C demos for RISC-V, with picolibc.
pub const RISCV_GCC: Program = Program {
    name: "riscv64-unknown-elf-gcc",
    package: "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
};
/// The second compiler of the C demos.
pub const CLANG: Program = Program { name: "clang", package: "clang" };
/// Links the C library into one object.
pub const LLD: Program = Program { name: "ld.lld", package: "lld" };
/// Makes the C library's symbols local, and brings `llvm-ar` and `llvm-nm`.
pub const LLVM_OBJCOPY: Program = Program { name: "llvm-objcopy", package: "llvm" };
/// Builds the example in the C library's package.
pub const CMAKE: Program = Program { name: "cmake", package: "cmake" };
/// Likewise.
pub const MAKE: Program = Program { name: "make", package: "make" };

/// Installs those of `programs` that are not on `PATH`. Without the right to do so, the error
/// gives the one command to run.
pub fn require(programs: &[Program]) -> Result<()> {
    let missing = || programs.iter().filter(|program| !is_on_path(program.name));
    if missing().next().is_none() {
        return Ok(());
    }
    exclusively(|| {
        let names = missing().map(|program| program.name).collect::<Vec<_>>().join(", ");
        let packages: Vec<_> = missing().map(|program| program.package).collect();
        let list = packages.join(" ");
        if packages.is_empty() {
            return Ok(());
        }
        ensure!(is_on_path("apt-get"), "install {names} (Debian's packages: {list})");
        if command("id").arg("-u").read()?.trim() != "0" {
            bail!("{names} must be installed. Run:\n\n    sudo apt-get install {list}\n");
        }
        eprintln!("Installing {list} with apt-get");
        // One unreachable source fails the update, though the others may have what we need.
        command("apt-get").arg("update").succeeds();
        command("apt-get")
            .args(["install", "-qq", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"])
            .args(list.split(' '))
            .env("DEBIAN_FRONTEND", "noninteractive")
            .read()
            .map(drop)
    })
}
