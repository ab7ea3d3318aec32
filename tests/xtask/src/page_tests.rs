//! The steps of `cargo xtask test` that check the page.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::setup::system::{self, CHROMEDRIVER, CHROMIUM, NODE, NPM, Program};
use crate::setup::wasm_toolchain;
use crate::shell::{Run, cargo, command, root, target_dir};
use crate::site;
use crate::test::DENY_WARNINGS;

const FIREFOX: Program = Program { name: "firefox-esr", package: "firefox-esr" };
/// Has pprof, which reads our export.
const GO: Program = Program { name: "go", package: "golang-go" };
/// Gives functions hostile names.
const OBJCOPY: Program = Program { name: "objcopy", package: "binutils" };

/// Clippy on the Rust, which only builds for WebAssembly, and Biome and `tsc` on the rest.
pub(crate) fn lints() -> Result<()> {
    let viewer = ["--package", "profcodec-viewer", "--package", "profcodec-npm", "--all-targets"];
    wasm_toolchain()?.cargo("clippy").args(viewer).args(DENY_WARNINGS).run()?;
    npm_script("lint")?.run()
}

/// The codec and the engine as WebAssembly, in Node and in a worker of headless Chrome.
pub(crate) fn wasm_pack() -> Result<()> {
    system::require(&[NODE, CHROMIUM, CHROMEDRIVER])?;
    let toolchain = wasm_toolchain()?;
    let mut flags = include_str!("../../browser/chromium-flags.txt").to_owned();
    if command("id").arg("-u").read().is_ok_and(|id| id.trim() == "0") {
        flags += "--no-sandbox";
    }
    let flags: Vec<_> = flags.split_whitespace().collect();
    let capabilities = target_dir().join("webdriver.json");
    fs::write(&capabilities, format!(r#"{{"goog:chromeOptions": {{"args": {flags:?}}}}}"#))?;
    let test = |runner: &[&str]| {
        let mut test = toolchain.command("wasm-pack");
        test.args(["test", "--mode", "no-install"]).args(runner).arg("wasm-viewer");
        test.env("WASM_BINDGEN_TEST_WEBDRIVER_JSON", &capabilities);
        test.env("WASM_BINDGEN_TEST_TIMEOUT", "300");
        test
    };
    test(&["--node"]).args(["--", "--nocapture"]).run()?;
    test(&["--headless", "--chrome"]).env("WASM_BINDGEN_USE_DEDICATED_WORKER", "1").run()
}

/// Playwright drives the built page, and checks it against the command.
pub(crate) fn browser() -> Result<()> {
    system::require(&[FIREFOX, GO, OBJCOPY, system::QEMU_ARM])?;
    site::build()?;
    playwright("page")?.env("FIREFOX", which::which(FIREFOX.name)?).run()
}

/// Runs the tests of one project of playwright.config.js.
pub(crate) fn playwright(project: &str) -> Result<Command> {
    system::require(&[CHROMIUM])?;
    cargo("build").args(["--package", "profcodec-cli"]).run()?;
    let mut test = npm_script("test")?;
    test.args(["--", "--project", project]);
    test.env("PROFCODEC", target_dir().join("debug/profcodec"));
    test.env("CHROMIUM", which::which(CHROMIUM.name)?);
    Ok(test)
}

/// A script of tests/browser/package.json, with its packages installed.
pub fn npm_script(name: &str) -> Result<Command> {
    system::require(&[NODE, NPM])?;
    let folder = root().join("tests/browser");
    let npm = || {
        let mut npm = command("npm");
        npm.current_dir(&folder);
        npm
    };
    let modified = |path| fs::metadata(folder.join(path)).and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        eprintln!("Installing the packages of tests/browser with npm");
        npm().args(["ci", "--no-audit", "--no-fund"]).run()?;
    }
    let mut script = npm();
    script.args(["run", "--silent", name]);
    Ok(script)
}
