//! The `packages` step of `cargo xtask test`: uses each package outside the checkout, as a user would.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;

use crate::dist::{self, CRATES, VERSION};
use crate::firmware::c_program::find_freertos_kernel;
use crate::firmware::{CORTEX_M4, guide};
use crate::page_tests::playwright;
use crate::setup::system::{self, Program};
use crate::shell::{Run, cargo, command, root, target_dir};

const GIT: Program = Program { name: "git", package: "git" };

pub(crate) fn run() -> Result<()> {
    let (dist, outside) = (dist::build()?, tempfile::tempdir()?);
    let installed = from_crates(&dist, outside.path())?;
    check_c_package(&dist, outside.path(), &installed)?;
    from_git(outside.path())?;
    let site = File::open(dist.join(format!("profcodec-site-{VERSION}.zip")))?;
    zip::ZipArchive::new(site)?.extract(&outside)?;
    playwright("packages")?
        .env("PROFCODEC_SITE", outside.path().join(format!("profcodec-site-{VERSION}")))
        .env("PROFCODEC_HTML", dist.join(format!("profcodec-{VERSION}.html")))
        .env("PROFCODEC_NPM", dist.join(format!("profcodec-{VERSION}.tgz")))
        .run()
}

/// Builds the zip's example with Make and with CMake, and reads what it sends.
fn check_c_package(dist: &Path, outside: &Path, profcodec: &Path) -> Result<()> {
    system::require(&[system::MAKE, system::CMAKE, system::ARM_GCC, system::QEMU_ARM])?;
    let name = format!("profcodec-c-{VERSION}");
    zip::ZipArchive::new(File::open(dist.join(format!("{name}.zip")))?)?.extract(outside)?;
    let example = outside.join(name).join("example/freertos");
    let kernel = format!("FREERTOS={}", find_freertos_kernel()?.display());
    command("make").args(["--silent", "run", &kernel]).current_dir(&example).run()?;
    command("cmake").args(["-B", "build", "-D", &kernel]).current_dir(&example).run()?;
    command("cmake").args(["--build", "build"]).current_dir(&example).run()?;
    let cmake_capture = CORTEX_M4.run(&example.join("build/firmware.elf"))?.capture;
    fs::write(example.join("build/capture.bin"), cmake_capture)?;
    for directory in [example.clone(), example.join("build")] {
        let mut convert = command(profcodec);
        convert.args(["convert", "capture.bin", "--symbols", "firmware.elf", "--to", "folded"]);
        let stacks = convert.current_dir(directory).read()?;
        for task in ["filter;", "report;", "rules;"] {
            ensure!(stacks.lines().any(|line| line.starts_with(task)), "no {task} in:\n{stacks}");
        }
    }
    Ok(())
}

/// Returns the path of the installed command.
fn from_crates(dist: &Path, outside: &Path) -> Result<PathBuf> {
    // The unpacked crates stand in for the registry's, in every project below this folder.
    let (folder, mut config) = (outside.join("crates"), String::from("[patch.crates-io]\n"));
    for name in CRATES {
        let file = File::open(dist.join(format!("{name}-{VERSION}.crate")))?;
        tar::Archive::new(GzDecoder::new(file)).unpack(&folder)?;
        config += &format!("{name}.path = \"{name}-{VERSION}\"\n");
    }
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), config)?;
    let installed = install(&folder, &["--path", &format!("profcodec-cli-{VERSION}")])?;
    profile_firmware(&folder, &format!("version = \"{VERSION}\""), &installed)?;
    Ok(installed)
}

fn from_git(outside: &Path) -> Result<()> {
    system::require(&[GIT])?;
    // A repository of the files as they are now, whether or not they are committed.
    let folder = outside.join("git");
    let repository = folder.join("profcodec.git");
    command("git").args(["init", "--quiet", "--bare"]).arg(&repository).run()?;
    for arguments in [&["add", "--all"][..], &["commit", "--quiet", "--message", "Snapshot"]] {
        let mut git = command("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", root()).args(arguments).run()?;
    }
    let url = format!("file://{}", repository.display());
    let installed = install(&folder, &["--locked", "--git", &url, "profcodec-cli"])?;
    profile_firmware(&folder, &format!("git = \"{url}\""), &installed)
}

/// Installs the command in `folder`, checks its report on a recording, and returns its path.
fn install(folder: &Path, source: &[&str]) -> Result<PathBuf> {
    let mut install = cargo("install");
    install.current_dir(folder).args(["--debug", "--root", "."]).args(source);
    install.arg("--target-dir").arg(target_dir().join("installed")).run()?;
    let (installed, fixtures) =
        (folder.join("bin/profcodec"), root().join("tests/fixtures/render"));
    let mut report = command(&installed);
    report.args(["report", "--no-inline", "--limit", "1"]).arg(fixtures.join("before.data"));
    let table = report.arg("--symbols").arg(fixtures.join("before.elf")).read()?;
    ensure!(table.contains(" 312 ") && table.contains("hit_spheres"), "a wrong report:\n{table}");
    Ok(installed)
}

/// Runs a fresh `no_std` project whose crates come from `source`, and reads what it sends.
fn profile_firmware(folder: &Path, source: &str, profcodec: &Path) -> Result<()> {
    let (elf, capture) = (guide::build(folder, Some(source))?, folder.join("capture.bin"));
    fs::write(&capture, guide::capture(&elf, 5000)?)?;
    let mut convert = command(profcodec);
    convert.arg("convert").arg(capture).arg("--symbols").arg(elf).args(["--to", "folded"]);
    let stacks = convert.read()?;
    for stack in ["blinky::filter;blinky::spin", "blinky::parse;blinky::spin"] {
        ensure!(stacks.contains(stack), "no sample is in {stack}:\n{stacks}");
    }
    Ok(())
}
