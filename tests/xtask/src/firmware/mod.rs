//! Builds the programs of `firmware-demo`, and runs them in QEMU.

pub mod c_program;
pub mod guide;
pub mod trace;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use self::c_program::C_CORTEX_M4;
use crate::setup::system::{self, Program};
use crate::setup::{self, Toolchain};
use crate::shell::{Run, cargo, command, root, target_dir};
use crate::test::DENY_WARNINGS;

/// A program that has not exited by then has crashed into a loop.
const RUN_LIMIT: Duration = Duration::from_secs(300);

/// An emulated board.
#[derive(Clone, Copy, Debug)]
pub struct Board {
    /// Its folder in `target/demo`.
    pub name: &'static str,
    /// Its Rust target.
    pub target: &'static str,
    qemu: Program,
    /// QEMU's options for it, separated by spaces.
    machine: &'static str,
    /// The number of the sampling interrupt.
    sampling_interrupt: u16,
}

/// Arm's MPS2, with an FPU.
pub const CORTEX_M4: Board = Board {
    name: "cortex-m4",
    target: "thumbv7em-none-eabihf",
    qemu: system::QEMU_ARM,
    machine: "-M mps2-an386",
    sampling_interrupt: 15,
};

/// The MPS2 with a v8-M core, which stays in its secure state.
pub const CORTEX_M33: Board = Board {
    name: "cortex-m33",
    target: "thumbv8m.main-none-eabihf",
    machine: "-M mps2-an505",
    ..CORTEX_M4
};

/// The BBC micro:bit.
pub const CORTEX_M0: Board = Board {
    name: "cortex-m0",
    target: "thumbv6m-none-eabi",
    qemu: system::QEMU_ARM,
    machine: "-M microbit",
    sampling_interrupt: 24,
};

/// QEMU's `virt` machine.
pub const RISCV32: Board = Board {
    name: "riscv32",
    target: "riscv32imac-unknown-none-elf",
    qemu: system::QEMU_RISCV,
    machine: "-M virt -bios none",
    sampling_interrupt: 7,
};

/// Every board.
pub const BOARDS: [Board; 4] = [CORTEX_M4, CORTEX_M0, CORTEX_M33, RISCV32];

/// How fast the emulated processor runs. Time is counted in instructions, so a run always repeats.
#[derive(Clone, Copy, Debug)]
pub enum Speed {
    /// 31 million instructions a second.
    Normal = 5,
    /// Half of that, which halves a trace.
    Half = 6,
}

/// A way to build a program of `firmware-demo` other than the usual one.
#[derive(Clone, Copy, Debug)]
pub enum Variant {
    /// At `opt-level = "z"`, where the compiler outlines code.
    Smallest,
    /// With the stack scan, and on RISC-V without frame pointers.
    Scan,
    /// With `riscv-rt`'s vectored traps.
    VectoredTraps,
}

/// What a program sent.
#[derive(Debug)]
pub struct Output {
    /// The bytes of its UART.
    pub capture: Vec<u8>,
    /// Its defmt log, still encoded.
    pub log: Vec<u8>,
}

impl Board {
    /// Builds every program, once per process, and returns the ELF file of `program`.
    pub fn build(&self, program: &str) -> Result<PathBuf> {
        static BUILT: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut cargo, output_dir) = self.cargo("build")?;
        if !built.contains(&self.name) {
            cargo.current_dir(demo_dir()).run()?;
            built.push(self.name);
        }
        Ok(output_dir.join(program))
    }

    /// Builds `program` in another way, and returns its ELF file.
    pub fn build_variant(&self, program: &str, variant: Variant) -> Result<PathBuf> {
        let (mut cargo, output_dir) = self.cargo_into(&format!("firmware-{variant:?}"), "build")?;
        match variant {
            Variant::Smallest => cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "z"),
            Variant::Scan => cargo.args(["--features", "scan"]).env("RUSTFLAGS", ""),
            Variant::VectoredTraps => cargo.args(["--features", "riscv-rt/v-trap"]),
        };
        cargo.args(["--bin", program]).current_dir(demo_dir()).run()?;
        Ok(output_dir.join(program))
    }

    /// Runs `elf` until it exits.
    pub fn run(&self, elf: &Path) -> Result<Output> {
        let (capture, log) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let mut qemu = self.qemu(elf, Speed::Normal, capture.path())?;
        let mut qemu = qemu.stdout(log.reopen()?).spawn().context("could not start QEMU")?;
        let start = Instant::now();
        while qemu.try_wait()?.is_none() && start.elapsed() < RUN_LIMIT {
            sleep(Duration::from_millis(20));
        }
        qemu.kill()?;
        let status = qemu.wait()?;
        ensure!(
            status.success(),
            "{} ended with {status} after {:.0?}",
            elf.display(),
            start.elapsed()
        );
        Ok(Output { capture: fs::read(capture)?, log: fs::read(log)? })
    }

    fn qemu(&self, elf: &Path, speed: Speed, capture: &Path) -> Result<Command> {
        system::require(&[self.qemu])?;
        let mut qemu = command(self.qemu.name);
        qemu.args(self.machine.split(' ')).args(["-display", "none", "-monitor", "none"]);
        qemu.args(["-icount", &format!("shift={},sleep=off", speed as u8)]);
        qemu.args(["-rtc", "base=2000-01-01,clock=vm"]);
        qemu.args(["-semihosting-config", "enable=on,target=native"]);
        qemu.arg("-serial").arg(format!("file:{}", capture.display()));
        qemu.arg("-kernel").arg(elf).stdin(Stdio::null());
        Ok(qemu)
    }

    /// A release build for this board, and the folder that it fills.
    fn cargo(&self, subcommand: &str) -> Result<(Command, PathBuf)> {
        self.cargo_into("firmware", subcommand)
    }

    fn cargo_into(&self, folder: &str, subcommand: &str) -> Result<(Command, PathBuf)> {
        let toolchain = Toolchain::for_target(self.target)?;
        let target_dir = target_dir().join(folder);
        let mut cargo = toolchain.cargo(subcommand);
        cargo.arg("--release").env("CARGO_TARGET_DIR", &target_dir);
        // These would replace the demo's own, and with them RISC-V's frame pointers.
        cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        Ok((cargo, target_dir.join(self.target).join("release")))
    }
}

/// `cargo xtask firmware`
pub fn run_demos() -> Result<()> {
    let mut demos = Vec::new();
    for board in BOARDS {
        demos.push((board.name, board, board.build("demo")?, "capture.bin"));
    }
    demos.push(("perf-data", CORTEX_M4, CORTEX_M4.build("perf-data")?, "perf.data"));
    demos.push(("oprofile", CORTEX_M4, CORTEX_M4.build("oprofile")?, "oprofile_data.tar"));
    demos.push(("feedback", CORTEX_M4, CORTEX_M4.build("feedback")?, "firmware.cfb"));
    demos.push(("decode", CORTEX_M4, CORTEX_M4.build("decode")?, "decoded.txt"));
    demos.push(("c", CORTEX_M4, c_program::build_custom_timer_demo()?, "capture.bin"));
    let freertos = C_CORTEX_M4.gcc("-Os").build_freertos_demo()?;
    demos.push(("freertos", C_CORTEX_M4.board, freertos, "capture.bin"));
    for (name, board, elf, capture_name) in demos {
        let dir = target_dir().join("demo").join(name);
        let Output { capture, log } = board.run(&elf)?;
        fs::create_dir_all(&dir)?;
        fs::copy(elf, dir.join("firmware.elf"))?;
        fs::write(dir.join(capture_name), capture)?;
        if !log.is_empty() {
            fs::write(dir.join("log.defmt"), log)?;
        }
        println!("{}: firmware.elf, {capture_name}", dir.display());
    }
    println!("Drop a pair on the page, or give its folder to `profcodec report`.");
    Ok(())
}

/// Checks the format of `firmware-demo`, and lints it and the sampler for each processor.
pub fn lint() -> Result<()> {
    setup::host_component("fmt", "rustfmt")?;
    setup::host_component("clippy", "clippy")?;
    cargo("fmt").arg("--check").current_dir(demo_dir()).run()?;
    for board in BOARDS {
        board.cargo("clippy")?.0.current_dir(demo_dir()).args(DENY_WARNINGS).run()?;
    }
    for board in [CORTEX_M33, RISCV32] {
        let libraries = ["--package", "profcodec-sampler", "--package", "profcodec-c"];
        board.cargo("clippy")?.0.args(libraries).args(DENY_WARNINGS).run()?;
    }
    Ok(())
}

fn demo_dir() -> PathBuf {
    root().join("firmware-demo")
}

/// What the profiler adds to a Cortex-M4 program.
#[derive(Debug)]
pub struct Footprint {
    /// Bytes of code and constants.
    pub flash: u64,
    /// Bytes of statics.
    pub ram: u64,
    /// The names of any functions that panic or format.
    pub unwanted: Vec<String>,
}

/// Compares the programs `footprint` and `baseline`.
pub fn footprint() -> Result<Footprint> {
    system::require(&[system::ARM_GCC])?;
    let sizes = |elf: &Path| -> Result<[u64; 2]> {
        let table = command("arm-none-eabi-size").arg(elf).read()?;
        let numbers: Vec<u64> = table.split_whitespace().flat_map(str::parse).collect();
        let [text, data, bss] = *numbers.first_chunk().context("`size` printed no sizes")?;
        Ok([text + data, data + bss])
    };
    let elf = CORTEX_M4.build("footprint")?;
    let ([flash, ram], baseline) = (sizes(&elf)?, sizes(&CORTEX_M4.build("baseline")?)?);
    let symbols =
        command("arm-none-eabi-nm").args(["--size-sort", "--demangle"]).arg(elf).read()?;
    let is_unwanted = |line: &&str| ["panic", "unwind", "fmt::"].iter().any(|w| line.contains(w));
    Ok(Footprint {
        flash: flash - baseline[0],
        ram: ram - baseline[1],
        unwanted: symbols.lines().filter(is_unwanted).map(Into::into).collect(),
    })
}

/// The firmware part of `cargo xtask bench`.
pub fn bench() -> Result<()> {
    cargo("test").args(["--package", "profcodec-tests", "--bench", "firmware"]).run()
}
