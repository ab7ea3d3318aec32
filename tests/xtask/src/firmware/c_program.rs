//! Builds C programs for the boards, with the C library of `cargo xtask c-library`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result};

use super::{Board, CORTEX_M0, CORTEX_M4, CORTEX_M33, RISCV32, demo_dir};
use crate::c_library;
use crate::setup::system::{self, ARM_GCC, CLANG, Program, RISCV_GCC};
use crate::shell::{Run, cargo, command, target_dir};

/// A board as the C programs use it.
#[derive(Clone, Copy, Debug)]
pub struct CBoard {
    /// How to run it.
    pub board: Board,
    gcc: Program,
    /// The flags that select the processor and its C library.
    gcc_flags: &'static str,
    clang_flags: &'static str,
    source: &'static str,
    linker_script: &'static str,
    /// The FreeRTOS port's directory, under `portable/GCC`.
    port: &'static str,
}

/// The Cortex-M4 with the hard-float ABI.
pub const C_CORTEX_M4: CBoard = CBoard {
    board: Board { sampling_interrupt: 26, ..CORTEX_M4 },
    gcc: ARM_GCC,
    gcc_flags: "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 --specs=nosys.specs",
    clang_flags: "--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -fshort-enums",
    source: "cortex-m.c",
    linker_script: "mps2-an386.ld",
    port: "ARM_CM4F",
};

/// The Cortex-M33.
pub const C_CORTEX_M33: CBoard = CBoard {
    board: Board { sampling_interrupt: 21, ..CORTEX_M33 },
    gcc_flags: "-mcpu=cortex-m33 -mfloat-abi=hard -mfpu=fpv5-sp-d16 --specs=nosys.specs",
    clang_flags: "--target=thumbv8m.main-none-eabihf -mcpu=cortex-m33 -fshort-enums",
    linker_script: "mps2-an505.ld",
    port: "ARM_CM33_NTZ/non_secure",
    ..C_CORTEX_M4
};

/// The Cortex-M0, with enough memory for newlib and Lua.
pub const C_CORTEX_M0: CBoard = CBoard {
    board: Board {
        machine: "-M microbit -global nrf51-soc.flash-size=524288 -global nrf51-soc.sram-size=131072",
        ..CORTEX_M0
    },
    gcc_flags: "-mcpu=cortex-m0 --specs=nosys.specs",
    clang_flags: "--target=thumbv6m-none-eabi -fshort-enums",
    linker_script: "microbit.ld",
    port: "ARM_CM0",
    ..C_CORTEX_M4
};

/// RV32IMAC, with picolibc.
pub const C_RISCV32: CBoard = CBoard {
    board: RISCV32,
    gcc: RISCV_GCC,
    gcc_flags: "-march=rv32imac -misa-spec=2.2 -mabi=ilp32 --specs=picolibc.specs --oslib=semihost",
    clang_flags: "--target=riscv32-unknown-elf -march=rv32imac -mabi=ilp32 -ftls-model=local-exec",
    source: "virt.c",
    linker_script: "virt.ld",
    port: "RISC-V",
};

/// How to compile a C program.
#[derive(Clone, Debug)]
pub struct CBuild {
    board: CBoard,
    uses_clang: bool,
    links_profiler: bool,
    flags: Vec<String>,
}

impl CBoard {
    /// A build with GCC at `optimization`, such as `-Os`.
    pub fn gcc(self, optimization: &str) -> CBuild {
        CBuild {
            board: self,
            uses_clang: false,
            links_profiler: true,
            flags: vec![optimization.into()],
        }
    }

    /// A build with clang, without frame pointers. GCC's driver links it.
    pub fn clang(self, optimization: &str) -> CBuild {
        CBuild { uses_clang: true, ..self.gcc(optimization) }.with_flag("-fomit-frame-pointer")
    }

    fn gcc_command(&self) -> Command {
        let mut gcc = command(self.gcc.name);
        gcc.args(self.gcc_flags.split(' '));
        gcc
    }

    /// The directory of the C library's headers.
    fn find_libc_headers(&self) -> Result<PathBuf> {
        let rule =
            self.gcc_command().args(["-M", "-include", "math.h", "-xc", "/dev/null"]).read()?;
        let directory = rule.split_whitespace().find_map(|path| path.strip_suffix("/math.h"));
        Ok(directory.context("GCC found no math.h")?.into())
    }
}

impl CBuild {
    /// Adds a flag for the compiler and the linker.
    pub fn with_flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Leaves the profiler's symbols undefined, for a program that is inspected but not run.
    pub fn without_profiler(self) -> Self {
        Self { links_profiler: false, ..self }
            .with_flag("-Wl,--unresolved-symbols=ignore-all,--noinhibit-exec")
    }

    /// Builds the FreeRTOS demo, and returns its ELF file.
    pub fn build_freertos_demo(self) -> Result<PathBuf> {
        let sources = ["main.c", "sensor.c", "report.c", "rules.c"];
        self.build_with_freertos(
            &sources.map(|name| get_source_directory().join("freertos").join(name)),
        )
    }

    /// Builds `sources` with FreeRTOS, the adapter and the demo's FreeRTOSConfig.h.
    pub fn build_with_freertos(self, sources: &[PathBuf]) -> Result<PathBuf> {
        let kernel = find_freertos_kernel()?;
        let port = kernel.join("portable/GCC").join(self.board.port);
        let mut sources = sources.to_vec();
        sources.push(c_library::get_output_directory().join("profcodec_freertos.c"));
        let mut third_party = list_sources(&port)?;
        third_party.extend(
            ["tasks.c", "queue.c", "list.c", "portable/MemMang/heap_4.c"]
                .map(|name| kernel.join(name)),
        );
        let includes = [
            get_source_directory().join("freertos"),
            kernel.join("include"),
            port.join("chip_specific_extensions/RISCV_MTIME_CLINT_no_extensions"),
            port,
        ];
        self.with_flag("-DBOARD_HAS_FREERTOS").build_for_board(&sources, &third_party, &includes)
    }

    /// Builds the Lua interpreter with `lua.c`.
    pub fn build_lua(self) -> Result<PathBuf> {
        let lua = find_crate_directory("lua-src")?;
        let version = list_directory(&lua)?.into_iter().rfind(|path| path.join("lua.h").exists());
        let lua = version.context("the crate lua-src has no lua.h")?;
        let mut third_party = list_sources(&lua)?;
        // These need an operating system.
        third_party.retain(|path| {
            !["liolib.c", "loslib.c", "loadlib.c", "linit.c"]
                .iter()
                .any(|name| path.ends_with(name))
        });
        let build = self.with_flag("-DLUA_32BITS").with_flag("-Dluai_makeseed()=1");
        build.build_for_board(&[get_source_directory().join("lua.c")], &third_party, &[lua])
    }

    /// Builds `source` with the board's start-up code.
    pub fn build(self, source: &Path) -> Result<PathBuf> {
        self.build_for_board(&[source.into()], &[], &[])
    }

    fn build_for_board(
        self,
        sources: &[PathBuf],
        third_party: &[PathBuf],
        includes: &[PathBuf],
    ) -> Result<PathBuf> {
        let CBoard { board, gcc, clang_flags, source, linker_script, .. } = self.board;
        system::require(&[gcc])?;
        let archive = c_library::build(board.target)?;
        let library = c_library::get_output_directory();
        let board_directory = get_source_directory().join("board");
        let output_directory = self.create_output_directory(sources)?;

        let compile = |sources: &[PathBuf], warnings: &[&str]| -> Result<()> {
            let mut compiler = self.board.gcc_command();
            if self.uses_clang {
                system::require(&[CLANG])?;
                compiler = command(CLANG.name);
                compiler
                    .args(clang_flags.split(' '))
                    .arg("-isystem")
                    .arg(self.board.find_libc_headers()?);
            }
            compiler.args(["-c", "-g", "-ffunction-sections"]).args(&self.flags).args(warnings);
            for directory in includes.iter().chain([&board_directory, &library.join("include")]) {
                compiler.arg("-I").arg(directory);
            }
            compiler.args(sources).current_dir(&output_directory).run()
        };
        let board_sources = ["startup.c", source].map(|name| board_directory.join(name));
        compile(&[sources, &board_sources].concat(), &["-Wall", "-Wextra", "-Werror"])?;
        if !third_party.is_empty() {
            compile(third_party, &["-w"])?;
        }

        let objects = list_directory(&output_directory)?;
        let elf = output_directory.join("firmware.elf");
        let mut linker = self.board.gcc_command();
        linker.args(&self.flags).args([
            "-nostartfiles",
            "-Wl,--gc-sections,-z,noexecstack,--no-warn-rwx-segments,-Map=firmware.map",
        ]);
        linker.arg("-L").arg(&board_directory).arg("-T").arg(board_directory.join(linker_script));
        linker
            .args(objects)
            .args(self.links_profiler.then_some(archive))
            .arg(library.join("profcodec.ld"))
            .arg("-lm");
        linker.arg("-o").arg(&elf).current_dir(&output_directory).run()?;
        Ok(elf)
    }

    /// An empty directory that no other build of this process uses at the same time.
    fn create_output_directory(&self, sources: &[PathBuf]) -> Result<PathBuf> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        let key = format!("{self:?} {sources:?} {:?}", std::thread::current().name());
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
        let directory =
            target_dir().join(format!("firmware-c/{}-{hash:016x}", self.board.board.name));
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        fs::create_dir_all(&directory)?;
        Ok(directory)
    }
}

/// Builds the demo that has its own timer code and start-up, for [`CORTEX_M4`].
pub fn build_custom_timer_demo() -> Result<PathBuf> {
    system::require(&[ARM_GCC])?;
    let source = get_source_directory().join("custom-timer.c");
    let archive = c_library::build(CORTEX_M4.target)?;
    let elf = C_CORTEX_M4
        .gcc("-O2")
        .create_output_directory(std::slice::from_ref(&source))?
        .join("firmware.elf");
    let mut gcc = C_CORTEX_M4.gcc_command();
    gcc.args([
        "-O2",
        "-g",
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-ffreestanding",
        "-nostdlib",
    ]);
    gcc.arg("-I").arg(c_library::get_output_directory().join("include"));
    gcc.args(["-Wl,--gc-sections", "-T"]).arg(source.with_extension("ld"));
    gcc.arg(source).arg(archive).arg("-o").arg(&elf).run()?;
    Ok(elf)
}

/// Returns the bytes of flash and of RAM that the C library takes in `elf`, from its linker map.
pub fn measure_library(elf: &Path) -> Result<[u64; 2]> {
    const RAM_START: u64 = 0x2000_0000;
    let map = fs::read_to_string(elf.with_extension("map"))?;
    let (_, loaded) = map.split_once("\nLinker script and memory map").context("no memory map")?;
    let mut sizes = [0; 2];
    for line in loaded.lines().take_while(|line| !line.starts_with("OUTPUT(")) {
        let words: Vec<_> = line.split_whitespace().collect();
        if let [.., address, size, object] = words[..]
            && object.ends_with("(profcodec.o)")
        {
            let parse = |number: &str| u64::from_str_radix(number.trim_start_matches("0x"), 16);
            sizes[usize::from(parse(address)? >= RAM_START)] += parse(size)?;
        }
    }
    Ok(sizes)
}

/// The directory of the C demos.
pub fn get_source_directory() -> PathBuf {
    demo_dir().join("c")
}

/// Downloads FreeRTOS if necessary, and returns its directory `FreeRTOS-Kernel`.
pub fn find_freertos_kernel() -> Result<PathBuf> {
    Ok(find_crate_directory("freertos-next")?.join("FreeRTOS-Kernel"))
}

fn find_crate_directory(name: &str) -> Result<PathBuf> {
    let mut metadata = cargo("metadata");
    metadata.args(["--quiet", "--locked", "--format-version", "1", "--manifest-path"]);
    let metadata = metadata.arg(get_source_directory().join("sources/Cargo.toml")).read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages.find(|package| package["name"] == name);
    let manifest = manifest.and_then(|package| package["manifest_path"].as_str());
    Ok(Path::new(manifest.with_context(|| format!("no crate {name}"))?).with_file_name(""))
}

fn list_directory(directory: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn list_sources(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = list_directory(directory)?;
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "c" || extension == "S")
    });
    Ok(paths)
}

impl fmt::Display for CBuild {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compiler = if self.uses_clang { "clang" } else { "GCC" };
        write!(out, "{}, {compiler} {}", self.board.board.name, self.flags[0])
    }
}
