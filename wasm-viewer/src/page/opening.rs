//! Opens files, and keeps `<body data-state>` and the notice up to date.

use std::cell::Cell;

use wasm_bindgen_futures::spawn_local;
use web_sys::{Event, File};

use super::client::{self, Failure};
use super::dom::{body, by_id, document, sleep};
use super::live;
use super::render::{Scope, refresh};
use super::state::{opened, set_opened, state};
use super::views::View;
use crate::protocol::{Query, Question};
use crate::session::{Open, Opened};

const FILES_AT_ONCE: usize = 100;

/// Each with its path.
pub(super) type Files = Vec<(String, File)>;

thread_local! {
    /// How often the page was closed, which also cancels files that are still being collected.
    static CLOSINGS: Cell<u32> = const { Cell::new(0) };
    /// How many sets of files the worker has yet to answer for.
    static PENDING: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn listen_for_buttons() {
    by_id("cancel").on("click", |_: Event| close());
    by_id("home").on("click", |_: Event| close());
    by_id("dismiss").on("click", |_: Event| settle());
}

/// Opens `files`, which may take a while to collect.
pub(super) fn open(files: impl Future<Output = Result<Files, String>> + 'static) {
    client::start();
    PENDING.set(PENDING.get() + 1);
    by_id("progress").remove_attribute("value").ok();
    by_id("loading-name").text("files");
    set_state("loading");
    let closings = CLOSINGS.get();
    spawn_local(async move {
        let outcome = match files.await {
            _ if CLOSINGS.get() != closings => return,
            Ok(files) => send(files).await,
            Err(cause) => Err(Failure::Refused(cause)),
        };
        if CLOSINGS.get() != closings {
            return;
        }
        PENDING.set(PENDING.get() - 1);
        match outcome {
            Ok(opened) => {
                if opened.is_new {
                    live::leave();
                }
                set_state("loading");
                show(opened, View::Summary);
            }
            Err(Failure::Refused(cause)) => show_error(&cause),
            Err(Failure::Abandoned) => {}
        }
    });
}

async fn send(mut files: Files) -> client::Result<Opened> {
    // The browser asks the disk for each file's time, which for a large folder would freeze the
    // page. It slows the timers of a hidden one.
    let closings = CLOSINGS.get();
    for chunk in files.chunks(FILES_AT_ONCE).skip(1) {
        chunk.iter().for_each(|(_, file)| _ = file.last_modified());
        if !document().hidden() {
            sleep(0).await;
        }
        if CLOSINGS.get() != closings {
            return Err(Failure::Abandoned);
        }
    }
    // Of two profiles, the older is the one to compare with.
    files.sort_by_cached_key(|(_, file)| file.last_modified() as u64);
    let largest = files.iter().max_by_key(|(_, file)| file.size() as u64);
    by_id("loading-name").text(largest.map_or("", |(path, _)| path));
    let (paths, files): (Vec<_>, Vec<_>) = files.into_iter().unzip();
    client::open(Open { paths, has_grown: false }, &files).await
}

/// Shows the profile that `query` makes the open one.
pub(super) fn switch(query: impl Query<Answer = Opened> + Into<Question> + 'static) {
    live::leave();
    reload_profile(query);
}

/// Shows the profile that `query` returns. A live capture continues.
pub(super) fn reload_profile(query: impl Query<Answer = Opened> + Into<Question> + 'static) {
    set_state("loading");
    spawn_local(async {
        match client::ask(query).await {
            Ok(opened) => show(opened, View::Summary),
            Err(Failure::Refused(cause)) => show_error(&cause),
            Err(Failure::Abandoned) => {}
        }
    });
}

/// Shows `profile`. A new one starts on `view`, unless the user is comparing.
pub(super) fn show(profile: Opened, view: View) {
    if opened().is_none() {
        set_state("loading");
    }
    let is_comparing = opened().is_some() && state().view == View::Diff;
    by_id("file-name").text(&profile.name).attr("title", &profile.name);
    by_id("file-format").text(profile.summary.format.title());
    document().set_title(&format!("{} – profcodec", profile.name));
    set_opened(Some(profile), if is_comparing { View::Diff } else { view });
    body().flag("data-has-profile", true);
    refresh(Scope::Everything);
}

/// The views have caught up with the state.
pub(super) fn drawn() {
    if PENDING.get() == 0 && body().get_attribute("data-state").as_deref() == Some("loading") {
        settle();
    }
}

pub(super) fn show_progress(fraction: f64) {
    by_id("progress").attr("value", &format!("{fraction:.3}"));
}

pub(super) fn show_error(message: &str) {
    by_id("error").text(message);
    set_state("error");
}

/// `message` is that of the exception. A worker whose script did not load has none.
pub(super) fn worker_died(message: Option<String>) {
    close();
    let Some(message) = message.filter(|message| !message.contains("fetch")) else {
        return show_error(
            "The page could not download its worker. Check the connection and open the file again.",
        );
    };
    // Rust traps without a message only when an allocation fails.
    let is_memory =
        ["unreachable", "memory", "allocation"].iter().any(|word| message.contains(word));
    show_error(&match is_memory {
        true => "The page ran out of memory, of which a browser gives it 4 GiB at most. The \
                 profcodec command has no such limit. You can open another file here."
            .into(),
        false => format!("The page's worker stopped. You can open another file. ({message})"),
    });
}

/// Back to the empty page.
pub(super) fn close() {
    CLOSINGS.set(CLOSINGS.get() + 1);
    PENDING.set(0);
    live::leave();
    client::stop();
    set_opened(None, View::Summary);
    document().set_title("profcodec");
    body().flag("data-has-profile", false);
    settle();
}

pub(super) fn settle() {
    set_state(if opened().is_some() { "ready" } else { "empty" });
}

fn set_state(name: &str) {
    body().attr("data-state", name);
}
