//! The codec and the engine as WebAssembly, where `usize` has 32 bits: `cargo xtask test wasm`.
//!
//! The same tests run in Node and in a browser's worker. One that needs either says so in the other.
#![cfg(target_arch = "wasm32")]

mod browser;
mod corpus;
mod fixtures;

use std::sync::Arc;

use profcodec_engine::{InputFile, Inputs, Options, Profile, Result, Source};

macro_rules! fixture {
    ($path:literal) => {
        include_bytes!(concat!("../../../tests/fixtures/", $path)).as_slice()
    };
}
use fixture;

fn file(path: &str, source: impl Source + 'static) -> InputFile {
    InputFile { path: path.into(), source: Arc::new(source) }
}

async fn import(files: impl IntoIterator<Item = InputFile>) -> Result<Profile> {
    let mut inputs = Inputs::default();
    inputs.add(files)?;
    profcodec_engine::import(&inputs, &Options::default(), &mut |_| {}).await
}

fn global(name: &str) -> Option<wasm_bindgen::JsValue> {
    js_sys::Reflect::get(&js_sys::global(), &name.into()).ok().filter(|value| !value.is_undefined())
}
