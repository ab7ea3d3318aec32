//! The Export menu, and saving a file.

use js_sys::{Array, Uint8Array};
use profcodec_engine::query::Key;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Blob, BlobPropertyBag, Event, Url};

use super::client::{Failure, ask};
use super::dom::{by_id, el, sleep, text};
use super::opening;
use super::state::{Scene, opened, state};
use crate::session::export::{Export, Target};

/// Each export's title, the end of its file's name, and what it is.
const EXPORTS: [(&str, &str, Target); 8] = [
    ("Flame graph", ".svg", Target::Svg),
    ("Folded stacks", ".folded", Target::Folded),
    ("pprof", ".pb.gz", Target::Pprof),
    ("speedscope", ".speedscope.json", Target::Speedscope),
    ("Functions", ".functions.csv", Target::Table(Key::Function)),
    ("Modules", ".modules.csv", Target::Table(Key::Module)),
    ("Threads", ".threads.csv", Target::Table(Key::Thread)),
    ("Changes", ".changes.csv", Target::Changes),
];

pub(super) fn draw_menu(scene: &Scene) {
    let can_compare = scene.opened.baseline_name.is_some();
    let offered =
        EXPORTS.into_iter().filter(|export| can_compare || !matches!(export.2, Target::Changes));
    by_id("export").flag("disabled", !scene.has_samples());
    by_id("exports").refill(offered.map(|(title, ending, target)| {
        let extension = ending.rsplit('.').next().unwrap_or_default();
        el("button")
            .attr("popovertarget", "export-menu")
            .with([text("span", title), text("span.dim", extension)])
            .on("click", move |_: Event| spawn_local(export(ending, target)))
    }));
}

async fn export(ending: &str, target: Target) {
    let (Some(opened), state) = (opened(), state()) else { return };
    let (filter, direction, zoom, basis) = (state.filter, state.direction, state.zoom, state.basis);
    match ask(Export { target, filter, direction, zoom, basis }).await {
        Ok(bytes) => {
            let name = opened.name.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            save(&format!("{name}{ending}"), &Array::of1(&Uint8Array::from(&bytes[..]))).await;
        }
        Err(Failure::Refused(cause)) => opening::show_error(&cause),
        Err(Failure::Abandoned) => {}
    }
}

/// Hands `parts`, end to end, to the browser as a download.
pub(super) async fn save(name: &str, parts: &Array) {
    let options = BlobPropertyBag::new();
    options.set_type("application/octet-stream");
    let blob = Blob::new_with_u8_array_sequence_and_options(parts, &options).unwrap_throw();
    let url = Url::create_object_url_with_blob(&blob).unwrap_throw();
    el("a").attr("href", &url).attr("download", name).click();
    // The download starts later, and nothing tells when.
    sleep(60_000).await;
    Url::revoke_object_url(&url).unwrap_throw();
}
