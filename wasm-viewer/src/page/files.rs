//! Collects files from the pickers, from a drop and from the examples.

use js_sys::{Array, Function, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    DataTransfer, DragEvent, Event, File, FileList, FileSystemDirectoryEntry, FileSystemEntry,
    FileSystemFileEntry, HtmlInputElement, Response,
};

use super::client;
use super::dom::{body, by_id, document, listen, window};
use super::opening::{self, Files};

/// Far more than an OProfile session or a source tree holds; a home folder dropped by mistake.
const MOST_FILES: usize = 100_000;

pub(super) fn listen_for_files() {
    for id in ["open", "open-folder"] {
        by_id(id)
            .on("click", |_: Event| client::start())
            .on("change", move |_: Event| take_picked(id));
        // The user may have been quicker than this program's download.
        take_picked(id);
    }
    listen(&document(), "click", |event: Event| {
        let target = event.target().unwrap_throw().unchecked_into::<web_sys::Element>();
        let nearest = |selector| target.closest(selector).ok().flatten();
        if let Some(id) = nearest("[data-picks]").and_then(|e| e.get_attribute("data-picks")) {
            by_id(&id).click();
        } else if let Some(example) = nearest("a[data-example]") {
            event.prevent_default();
            opening::open(fetch_example(example));
        }
    });
    let window = window();
    // Dragged text and links are left to the browser, so that text can go into the search box.
    let on_files = |name, handle: fn(&DragEvent, &DataTransfer)| {
        listen(&window, name, move |event: DragEvent| {
            let has_files = |transfer: &DataTransfer| transfer.types().includes(&"Files".into(), 0);
            if let Some(transfer) = event.data_transfer().filter(has_files) {
                event.prevent_default();
                handle(&event, &transfer);
            }
        });
    };
    on_files("dragenter", |_, _| client::start());
    on_files("dragover", |_, _| drop(body().class("dragging", true)));
    on_files("dragleave", |event, _| {
        drop(body().class("dragging", event.related_target().is_some()))
    });
    on_files("drop", |_, transfer| {
        body().class("dragging", false);
        take_dropped(transfer);
    });
}

fn take_picked(id: &str) {
    let input = by_id(id);
    let input: &HtmlInputElement = input.unchecked_ref();
    let files = with_paths(input.files());
    // So that picking the same file again, after a new recording, is a change.
    input.set_value("");
    if !files.is_empty() {
        opening::open(async { Ok(files) });
    }
}

fn with_paths(list: Option<FileList>) -> Files {
    let files = list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index)));
    let path = |file: &File| {
        let path = js_sys::Reflect::get(file, &"webkitRelativePath".into()).ok()?.as_string();
        path.filter(|path| !path.is_empty())
    };
    files.map(|file| (path(&file).unwrap_or_else(|| file.name()), file)).collect()
}

fn take_dropped(transfer: &DataTransfer) {
    let (items, files) = (transfer.items(), with_paths(transfer.files()));
    let entries: Vec<FileSystemEntry> = (0..items.length())
        .filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?)
        .collect();
    if entries.iter().any(FileSystemEntry::is_directory) {
        opening::open(walk(entries));
    } else if !files.is_empty() {
        opening::open(async { Ok(files) });
    }
}

/// Every file below `entries`. What cannot be read, such as a broken link, is passed over.
async fn walk(mut entries: Vec<FileSystemEntry>) -> Result<Files, String> {
    let mut files = Vec::new();
    while let Some(entry) = entries.pop() {
        if files.len() + entries.len() > MOST_FILES {
            return Err(format!(
                "The folder holds more than the limit of {MOST_FILES} files. Drop a smaller one."
            ));
        } else if entry.is_file() {
            let file: &FileSystemFileEntry = entry.unchecked_ref();
            let file = called_back(&mut |ok, no| file.file_with_callback_and_callback(&ok, &no));
            let path = entry.full_path().trim_start_matches('/').to_owned();
            files.extend(file.await.map(|file| (path, file.unchecked_into())));
        } else if entry.name() != ".git" {
            let reader = entry.unchecked_ref::<FileSystemDirectoryEntry>().create_reader();
            let mut read = |ok, no| drop(reader.read_entries_with_callback_and_callback(&ok, &no));
            // A folder comes in batches, of which the last is empty.
            while let Ok(batch) = called_back(&mut read).await.map(JsCast::unchecked_into::<Array>)
                && batch.length() > 0
            {
                entries.extend(batch.iter().map(JsCast::unchecked_into));
            }
        }
    }
    Ok(files)
}

fn called_back(call: &mut impl FnMut(Function, Function)) -> JsFuture {
    Promise::new(call).into()
}

/// An example is a link to one file, named by its `download`.
async fn fetch_example(link: web_sys::Element) -> Result<Files, String> {
    let [url, name] = ["href", "download"].map(|name| link.get_attribute(name).unwrap_or_default());
    let fetch = async {
        let response: Response =
            JsFuture::from(window().fetch_with_str(&url)).await?.unchecked_into();
        let blob = JsFuture::from(response.blob()?).await?;
        response.ok().ok_or(JsValue::NULL)?;
        File::new_with_blob_sequence(&Array::of1(&blob), &name)
    };
    let file = fetch.await.map_err(|_| format!("The example {name} could not be downloaded."))?;
    Ok(vec![(name, file)])
}
