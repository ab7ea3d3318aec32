//! Light and dark. The style sheet has the colours of elements; those of the canvases are here.

use wasm_bindgen::prelude::*;
use web_sys::Event;

use super::dom::{by_id, document, listen, window};
use super::render::{Scope, refresh};

const STORAGE_KEY: &str = "profcodec-theme";

pub(super) fn start() {
    let stored = storage().and_then(|storage| storage.get_item(STORAGE_KEY).ok()?);
    stored.iter().for_each(|theme| choose(theme));
    by_id("theme").on("click", |_: Event| toggle());
    system()
        .iter()
        .for_each(|query| listen(query, "change", |_: Event| refresh(Scope::Everything)));
}

pub(super) fn toggle() {
    let theme = if is_dark() { "light" } else { "dark" };
    choose(theme);
    storage().map(|storage| storage.set_item(STORAGE_KEY, theme));
    refresh(Scope::Everything);
}

fn is_dark() -> bool {
    match document().document_element().and_then(|root| root.get_attribute("data-theme")) {
        Some(theme) => theme == "dark",
        None => system().is_some_and(|query| query.matches()),
    }
}

fn choose(theme: &str) {
    document().document_element().unwrap_throw().set_attribute("data-theme", theme).unwrap_throw();
}

fn system() -> Option<web_sys::MediaQueryList> {
    window().match_media("(prefers-color-scheme: dark)").ok()?
}

fn storage() -> Option<web_sys::Storage> {
    window().local_storage().ok()?
}

/// The canvases' colours, as CSS.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Palette {
    is_dark: bool,
}

impl Palette {
    pub(super) fn current() -> Self {
        Self { is_dark: is_dark() }
    }

    fn pick<T>(self, light: T, dark: T) -> T {
        if self.is_dark { dark } else { light }
    }

    pub(super) fn ink(self) -> &'static str {
        self.pick("#1b1d22", "#f4f5f7")
    }

    pub(super) fn faded_ink(self) -> &'static str {
        self.pick("#62666f", "#9ba0ab")
    }

    pub(super) fn neutral(self) -> &'static str {
        self.pick("#e9eaee", "#2b2e36")
    }

    pub(super) fn activity(self) -> &'static str {
        self.pick("#f0934f", "#d0763a")
    }

    pub(super) fn found(self) -> &'static str {
        self.pick("#d9a7ff", "#7d3cb5")
    }

    /// `shade`, from 0 to 7, sets neighbours of one module apart.
    pub(super) fn function(self, hue: u16, is_named: bool, shade: u8) -> String {
        // Greens look louder than other hues of the same saturation.
        let vivid = if (70..200).contains(&hue) { self.pick(52, 40) } else { self.pick(88, 52) };
        let (saturation, lightness) = match is_named {
            true => (vivid, self.pick(70, 26) + shade * 3 % 8),
            false => (self.pick(22, 14), self.pick(82, 26)),
        };
        format!("hsl({} {saturation}% {lightness}%)", hue + 351 + u16::from(shade) * 3)
    }

    /// Blue at a `lean` of -1, grey at 0 and red at 1.
    pub(super) fn change(self, lean: f64) -> String {
        let (hue, strength) = (if lean < 0.0 { 215 } else { 4 }, lean.abs());
        let lightness = self.pick(91.0 - 21.0 * strength, 21.0 + 19.0 * strength);
        let saturation = self.pick(95.0, 68.0) * strength.sqrt();
        format!("hsl({hue} {saturation:.0}% {lightness:.0}%)")
    }
}
