//! `cargo xtask site` and `cargo xtask serve`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use regex_lite::Regex;
use tiny_http::{Header, Response, Server};

use crate::examples;
use crate::setup::{Toolchain, WASM_TARGET, wasm_toolchain};
use crate::shell::{Run, root, target_dir};

pub(crate) const SINGLE_FILE: &str = "pkg/profcodec.html";

/// The folder that a static host serves, once [`build`] has filled its `pkg`.
pub fn folder() -> PathBuf {
    root().join("www")
}

/// Builds www/pkg: the two programs, their scripts, the examples, and `profcodec.html`, which is
/// the whole page in one file.
pub fn build() -> Result<()> {
    let toolchain = wasm_toolchain()?;
    let (built, pkg) = (compile(&toolchain, "profcodec-viewer")?, folder().join("pkg"));
    let bound = built.join("bound");
    fs::create_dir_all(&pkg)?;
    for name in ["page", "worker"] {
        let [compiled, program, script] =
            [".wasm", "_bg.wasm", ".js"].map(|end| format!("{name}{end}"));
        let modified = |path: PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
        if modified(pkg.join(&program)) < modified(built.join(&compiled))
            || !bound.join(&script).exists()
        {
            let options = ["--target", "no-modules", "--no-typescript"];
            bind(&toolchain, &built.join(compiled), &options, &bound)?;
            optimise(&toolchain, &bound.join(&program), &pkg.join(&program))?;
        }
        let parts = [bound.join(&script), folder().join(&script)].map(fs::read_to_string);
        fs::write(pkg.join(script), parts.into_iter().collect::<Result<String, _>>()?)?;
    }
    examples::write_to(&pkg)?;
    Ok(fs::write(folder().join(SINGLE_FILE), single_file()?)?)
}

/// Builds `package` as WebAssembly, and returns the folder of the result.
pub(crate) fn compile(toolchain: &Toolchain, package: &str) -> Result<PathBuf> {
    toolchain.cargo("build").args(["--package", package, "--profile", "page"]).run()?;
    Ok(target_dir().join(WASM_TARGET).join("page"))
}

/// Writes `program` and its JavaScript into `folder`.
pub(crate) fn bind(
    toolchain: &Toolchain,
    program: &Path,
    options: &[&str],
    folder: &Path,
) -> Result<()> {
    toolchain.command("wasm-bindgen").args(options).arg("--out-dir").args([folder, program]).run()
}

pub(crate) fn optimise(toolchain: &Toolchain, from: &Path, to: &Path) -> Result<()> {
    let options = ["-O1", "--strip-debug", "--strip-producers", "--output"];
    toolchain.command("wasm-opt").args(options).args([to, from]).run()
}

/// The paths that index.html refers to.
fn references() -> Result<Vec<String>> {
    let index = fs::read_to_string(folder().join("index.html"))?;
    let pattern = Regex::new(r#"(?:href|src)="([^"]+)""#)?;
    Ok(pattern.captures_iter(&index).map(|found| found[1].into()).collect())
}

/// The path of every file that a host must serve.
pub(crate) fn files() -> Result<BTreeSet<String>> {
    Ok(references()?.into_iter().chain(["index.html".into()]).collect())
}

/// index.html with every file that it refers to inside it.
fn single_file() -> Result<String> {
    let read = |path: &str| fs::read(folder().join(path)).context(format!("reading www/{path}"));
    let index = String::from_utf8(read("index.html")?)?;
    let mut page = index.replace("'self'", "data:").replace(r#"rel="preload" as="fetch""#, "");
    for path in &references()? {
        let content = BASE64_STANDARD.encode(read(path)?);
        let address = format!(r#"="data:{};base64,{content}""#, media_type(path.as_ref()));
        for attribute in ["href", "src"] {
            page =
                page.replace(&format!(r#"{attribute}="{path}""#), &format!("{attribute}{address}"));
        }
    }
    Ok(page)
}

/// Builds the page and serves it to this computer alone, until interrupted.
pub fn serve(port: Option<u16>) -> Result<()> {
    build()?;
    let listen = |port| Server::http(("127.0.0.1", port));
    let server = port.map_or_else(|| listen(8080).or_else(|_| listen(0)), listen);
    let server = server.map_err(|cause| anyhow!("could not listen: {cause}"))?;
    println!("Serving the page at http://{}/ (Ctrl-C stops)", server.server_addr());
    for request in server.incoming_requests() {
        let path = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
        let path = PathBuf::from(if path.is_empty() { "index.html" } else { path });
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        let file = Some(folder().join(&path)).filter(|file| is_inside && file.is_file());
        let sent = match file.and_then(|file| File::open(file).ok()) {
            Some(file) => {
                let header = Header::from_bytes("Content-Type", media_type(&path));
                request.respond(Response::from_file(file).with_header(header.expect("it is ASCII")))
            }
            None => request.respond(Response::from_string("Not found").with_status_code(404)),
        };
        sent.unwrap_or_else(|cause| eprintln!("{}: {cause}", path.display()));
    }
    Ok(())
}

fn media_type(path: &Path) -> &'static str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
