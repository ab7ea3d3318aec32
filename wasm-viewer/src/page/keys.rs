//! The shortcuts that work in every view. The `?` sheet in index.html lists them.

use profcodec_engine::query::{Direction, Transform};
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, HtmlDialogElement, KeyboardEvent};

use super::dom::{by_id, document, listen};
use super::state::{State, go, opened, transform, undo_transform};
use super::theme;

pub(super) fn listen_for_keys() {
    by_id("show-help").on("click", |_: Event| show_help());
    listen(&document(), "keydown", |event: KeyboardEvent| {
        let target: Element = event.target().unwrap_throw().unchecked_into();
        let is_taken = target.closest("input, select, dialog").is_ok_and(|found| found.is_some());
        let is_handled = match event.ctrl_key() || event.meta_key() {
            _ if event.default_prevented() || event.alt_key() => false,
            true if event.key() == "o" => obey("o"),
            true => !is_taken && event.key() == "z" && obey("u"),
            false => !is_taken && obey(&event.key()),
        };
        if is_handled {
            event.prevent_default();
        }
    });
}

/// Returns whether `key` means anything.
fn obey(key: &str) -> bool {
    match key {
        "?" => show_help(),
        "o" => by_id("open").click(),
        "t" => theme::toggle(),
        _ if opened().is_none() => return false,
        "/" => by_id("search").take_focus(),
        "i" => go(invert),
        "r" => transform(Transform::CollapseRecursion),
        "u" => undo_transform(),
        // Tabs and buttons carry their own key.
        _ if key.len() == 1 && key.chars().all(|key| key.is_ascii_alphanumeric()) => {
            let control = document().query_selector(&format!("[aria-keyshortcuts='{key}']"));
            let Ok(Some(control)) = control else { return false };
            control.unchecked_into::<web_sys::HtmlElement>().click();
        }
        _ => return false,
    }
    true
}

fn invert(state: &mut State) {
    state.direction = match state.direction {
        Direction::TopDown => Direction::Inverted,
        Direction::Inverted => Direction::TopDown,
    };
}

fn show_help() {
    by_id("help").unchecked_ref::<HtmlDialogElement>().show_modal().unwrap_throw();
}
