//! The parts that views are made of.

pub(super) mod bytes;
mod canvas;
pub(super) mod flame;
pub(super) mod grid;
pub(super) mod tooltip;
pub(super) mod track;

use profcodec_engine::display::count;
use profcodec_engine::query::Direction;
use web_sys::Event;

use super::dom::{El, button, el, text};
use super::state::{Scene, State, go};
use crate::session::{Label, Rows};

/// Stands in for a view that has nothing to show, and says why.
pub(super) fn blank(title: &str, reason: &str) -> El {
    el("div.blank").with([text("h2", title), prose("p", reason)])
}

/// Text in which `code` stands between backquotes.
pub(super) fn prose(selector: &str, prose: &str) -> El {
    let parts = prose.split('`').zip(["span", "code"].into_iter().cycle());
    el(selector).with(parts.map(|(part, tag)| text(tag, part)))
}

pub(super) fn card(title: &str, content: impl IntoIterator<Item = El>) -> El {
    el("section.card").child(text("h2", title)).with(content)
}

/// A short table. A heading that starts with `>` is that of a column of figures.
pub(super) fn table(name: &str, headings: &[&str], rows: Vec<Vec<El>>) -> El {
    let cell = |tag, heading: &str| el(tag).class("number", heading.starts_with('>'));
    let head =
        headings.iter().map(|heading| cell("th", heading).text(heading.trim_start_matches('>')));
    let rows = rows.into_iter().map(|row| {
        el("tr").with(
            headings.iter().zip(row).map(|(heading, content)| cell("td", heading).child(content)),
        )
    });
    el("table")
        .attr("aria-label", name)
        .with([el("thead").child(el("tr").with(head)), el("tbody").with(rows)])
}

/// Says how many rows a short table leaves out, if any.
pub(super) fn more<T>(shown: &Rows<T>) -> Option<El> {
    and_more(shown.count - shown.rows.len() as u64)
}

pub(super) fn and_more(left_out: u64) -> Option<El> {
    (left_out > 0).then(|| text("p.hint", &format!("and {} more", count(left_out))))
}

/// A list of facts, without those that have no value.
pub(super) fn facts(facts: Vec<(&str, Option<String>)>) -> El {
    let known = facts.into_iter().filter_map(|(title, value)| Some((title, value?)));
    let known = known.filter(|(_, value)| !value.is_empty());
    el("dl.facts").with(known.flat_map(|(title, value)| [text("dt", title), text("dd", &value)]))
}

/// A share of the scene's total, as a percentage over a bar.
pub(super) fn share_bar(scene: &Scene, weight: u64) -> El {
    let share = scene.share(weight);
    text("span.share", &share).css("--share", share.trim_start_matches('<'))
}

pub(super) fn swatch(hue: u16) -> El {
    el("i.swatch").css("--hue", &hue.to_string())
}

pub(super) fn module_name(name: &str, hue: Option<u16>) -> El {
    el("span.name").with(hue.map(swatch)).child(text("span", name).attr("title", name))
}

pub(super) fn function_name(label: &Label) -> El {
    module_name(&label.name, Some(label.hue)).class("code", true).class("dim", !label.is_named)
}

pub(super) fn function_link(label: &Label, action: impl Fn() + 'static) -> El {
    link(function_name(label), action)
}

pub(super) fn link(content: El, action: impl Fn() + 'static) -> El {
    el("button.link").child(content).on("click", move |_: Event| action())
}

pub(super) fn menu(
    id: &str,
    title: &str,
    options: Vec<String>,
    chosen: usize,
    choose: impl Fn(usize) + 'static,
) -> El {
    use wasm_bindgen::JsCast;
    let options = options.iter().enumerate();
    el("select")
        .attr("id", id)
        .attr("aria-label", title)
        .with(options.map(|(index, name)| text("option", name).flag("selected", index == chosen)))
        .on("change", move |event: Event| {
            let menu = event.target().map(JsCast::unchecked_into::<web_sys::HtmlSelectElement>);
            menu.iter().for_each(|menu| choose(menu.selected_index() as usize));
        })
}

/// Buttons of which one is pressed, for a field of the state.
pub(super) fn switch<T: Copy + PartialEq + 'static>(
    title: &str,
    options: &[(&str, T)],
    chosen: T,
    field: fn(&mut State) -> &mut T,
) -> El {
    let buttons = options.iter().map(|&(name, value)| {
        button(name, move || go(|state| *field(state) = value))
            .attr("id", &name.to_lowercase().replace(' ', "-"))
            .aria("aria-pressed", value == chosen)
    });
    el("div.switch").attr("role", "group").attr("aria-label", title).with(buttons)
}

pub(super) fn direction_switch(scene: &Scene) -> El {
    let options = [("Top down", Direction::TopDown), ("Inverted", Direction::Inverted)];
    switch("Direction", &options, scene.state.direction, |state| &mut state.direction)
}

/// A path without its folders, which would leave no room for the rest.
pub(super) fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
