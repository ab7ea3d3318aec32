//! The tools that build and test the page.

use anyhow::{Context, Result};

use super::{Toolchain, from_conda_forge, from_crates_io, is_on_path};
use crate::shell::{Run, cargo};

/// The page's target.
pub const WASM_TARGET: &str = "wasm32-unknown-unknown";

/// A toolchain for [`WASM_TARGET`] whose commands also find `wasm-pack`, `wasm-opt`,
/// `wasm-bindgen` and `wasm-bindgen-test-runner`.
pub fn wasm_toolchain() -> Result<Toolchain> {
    let mut toolchain = Toolchain::for_target(WASM_TARGET)?;
    toolchain.tool_dirs.push(from_crates_io("wasm-bindgen-cli", &locked_version("wasm-bindgen")?)?);
    for (program, conda_package, crate_version) in
        [("wasm-pack", "wasm-pack", "0.15.2"), ("wasm-opt", "binaryen", "0.133.0")]
    {
        if is_on_path(program) {
            continue;
        }
        // A prebuilt program saves minutes of compiling.
        toolchain.tool_dirs.push(if is_on_path("micromamba") {
            from_conda_forge(conda_package, &[conda_package.into()])?
        } else {
            from_crates_io(program, crate_version)?
        });
    }
    Ok(toolchain)
}

/// The version of `package` in Cargo.lock.
fn locked_version(package: &str) -> Result<String> {
    let id = cargo("pkgid").arg(package).read()?;
    let (_, version) = id.trim().rsplit_once('@').context("`cargo pkgid` gave no version")?;
    Ok(version.into())
}
