//! The project of docs/firmware.md, made as its reader would.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};

use super::{CORTEX_M4, Speed, demo_dir};
use crate::shell::{Run, cargo, root};

/// Makes the project in `parent` from the guide's own commands and files, builds it for
/// [`CORTEX_M4`], and returns the ELF file. `source`, the inside of a dependency's table, replaces
/// this checkout as the place of the codec and the sampler.
pub fn build(parent: &Path, source: Option<&str>) -> Result<PathBuf> {
    let guide = fs::read_to_string(root().join("docs/firmware.md"))?;
    let blocks = |language: &'static str| {
        guide.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
    };
    let project = parent.join("blinky");
    cargo("new").arg(&project).run()?;
    let checkout = root().to_string_lossy();
    for line in blocks("sh\n").flat_map(str::lines).filter_map(|it| it.strip_prefix("cargo add ")) {
        let words = line.split(' ').map(|word| word.replace("PROFCODEC", &checkout));
        cargo("add").arg("--quiet").args(words).current_dir(&project).run()?;
    }
    if let Some(source) = source {
        cargo("remove").args(["--quiet", "profcodec-sampler"]).current_dir(&project).run()?;
        let manifest = fs::read_to_string(project.join("Cargo.toml"))?;
        let ours = format!("profcodec = {{ {source} }}\nprofcodec-sampler = {{ {source} }}\n");
        fs::write(project.join("Cargo.toml"), manifest + &ours)?;
    }
    // This keeps the versions to those that the demos use.
    fs::copy(demo_dir().join("Cargo.lock"), project.join("Cargo.lock"))?;
    fs::create_dir(project.join(".cargo"))?;
    for (path, language) in
        [(".cargo/config.toml", "toml\n"), ("memory.x", "text\n"), ("src/main.rs", "rust\n")]
    {
        fs::write(project.join(path), blocks(language).collect::<String>())?;
    }
    compile(&project)
}

/// Builds the project that [`build`] made in `parent` again, with `main` as its `src/main.rs`.
pub fn rebuild_with_main(parent: &Path, main: &Path) -> Result<PathBuf> {
    let project = parent.join("blinky");
    fs::write(project.join("src/main.rs"), fs::read(main)?)?;
    compile(&project)
}

fn compile(project: &Path) -> Result<PathBuf> {
    let (mut cargo, output_dir) = CORTEX_M4.cargo("build")?;
    cargo.current_dir(project).run()?;
    Ok(output_dir.join("blinky"))
}

/// The first `len` bytes that the project sends. It never exits.
pub(crate) fn capture(elf: &Path, len: usize) -> Result<Vec<u8>> {
    let mut qemu = CORTEX_M4.qemu(elf, Speed::Normal, Path::new("/dev/stdout"))?;
    let (mut qemu, mut bytes) = (qemu.stdout(Stdio::piped()).spawn()?, vec![0; len]);
    let read = qemu.stdout.as_mut().context("QEMU has no output")?.read_exact(&mut bytes);
    qemu.kill().and(qemu.wait()).and(read)?;
    Ok(bytes)
}
