//! `cargo xtask dist`: every package of a release, in target/dist.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::firmware::c_program::get_source_directory;
use crate::setup::system::{self, NODE, NPM};
use crate::setup::wasm_toolchain;
use crate::shell::{Run, cargo, command, root, target_dir};
use crate::{c_library, site};

/// Every package has the workspace's.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const CRATES: [&str; 4] =
    ["profcodec", "profcodec-sampler", "profcodec-engine", "profcodec-cli"];
const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// Builds the packages, and returns their folder.
pub fn build() -> Result<PathBuf> {
    let dist = target_dir().join("dist");
    fs::create_dir_all(&dist)?;
    crates(&dist)?;
    static_site(&dist)?;
    c_package(&dist)?;
    npm_package(&dist)?;
    Ok(dist)
}

fn crates(dist: &Path) -> Result<()> {
    // The `packages` step of the tests builds them as a user would.
    let mut package = cargo("package");
    package.args(["--quiet", "--no-verify", "--allow-dirty"]);
    package.args(CRATES.iter().flat_map(|name| ["--package", name])).run()?;
    for name in CRATES.map(|name| format!("{name}-{VERSION}.crate")) {
        fs::copy(target_dir().join("package").join(&name), dist.join(name))?;
    }
    Ok(())
}

fn static_site(dist: &Path) -> Result<()> {
    site::build()?;
    fs::copy(
        site::folder().join(site::SINGLE_FILE),
        dist.join(format!("profcodec-{VERSION}.html")),
    )?;
    let files = site::files()?.into_iter().map(|path| (site::folder().join(&path), path));
    release_zip(dist, "site", files)
}

/// The library, its guide, the FreeRTOS demo as an example, and the page to open its captures.
fn c_package(dist: &Path) -> Result<()> {
    let mut files = vec![
        (root().join("docs/firmware-c.md"), "README.md".to_owned()),
        (site::folder().join(site::SINGLE_FILE), "profcodec.html".to_owned()),
    ];
    list_files(&c_library::build_all(&[])?, "", &mut files)?;
    for name in ["board", "freertos"] {
        list_files(&get_source_directory().join(name), &format!("example/{name}/"), &mut files)?;
    }
    release_zip(dist, "c", files)
}

/// Adds each file below `directory` to `files`, with its relative path after `prefix`.
fn list_files(directory: &Path, prefix: &str, files: &mut Vec<(PathBuf, String)>) -> Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        match entry.file_type()?.is_dir() {
            true => list_files(&entry.path(), &format!("{name}/"), files)?,
            false => files.push((entry.path(), name)),
        }
    }
    Ok(())
}

fn npm_package(dist: &Path) -> Result<()> {
    system::require(&[NODE, NPM])?;
    let staging = tempfile::tempdir()?;
    let toolchain = wasm_toolchain()?;
    let built = site::compile(&toolchain, "profcodec-npm")?;
    let options = ["--target", "web", "--out-name", "engine"];
    site::bind(&toolchain, &built.join("profcodec_npm.wasm"), &options, staging.path())?;
    let program = staging.path().join("engine_bg.wasm");
    site::optimise(&toolchain, &program, &program)?;
    let own = fs::read_dir(root().join("wasm-viewer/npm/package"))?.flatten();
    for path in own.map(|entry| entry.path()).chain(LICENCES.map(|name| root().join(name))) {
        fs::copy(&path, staging.path().join(path.file_name().context("no name")?))?;
    }
    let npm = |arguments: &[&str]| {
        let mut npm = command("npm");
        npm.current_dir(&staging).arg("--silent").args(arguments);
        npm
    };
    npm(&["pkg", "set"]).arg(format!("version={VERSION}")).run()?;
    npm(&["pack", "--pack-destination"]).arg(dist).read().map(drop)
}

/// Zips `files` and the licences, inside a folder with the archive's name.
fn release_zip(
    dist: &Path,
    kind: &str,
    files: impl IntoIterator<Item = (PathBuf, String)>,
) -> Result<()> {
    let folder = format!("profcodec-{kind}-{VERSION}");
    let files = files.into_iter().chain(LICENCES.map(|name| (root().join(name), name.into())));
    zip(
        &dist.join(format!("{folder}.zip")),
        files.map(|(path, name)| (path, format!("{folder}/{name}"))),
    )
}

/// Writes an archive of `files`, each under the name beside it.
pub(crate) fn zip(archive: &Path, files: impl Iterator<Item = (PathBuf, String)>) -> Result<()> {
    let mut zip = ZipWriter::new(File::create(archive)?);
    for (path, name) in files {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(&fs::read(&path).with_context(|| path.display().to_string())?)?;
    }
    Ok(zip.finish().map(drop)?)
}
