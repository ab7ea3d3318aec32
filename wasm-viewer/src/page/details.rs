//! The side panel: the selected function with its callers and callees, or else the colour key.

use profcodec_engine::display::{count, shorten};
use profcodec_engine::profile::Format;
use profcodec_engine::query::{Cost, Key, Transform};

use super::client::{Result, ask};
use super::dom::{El, body, button, by_id, el, text};
use super::render::Scope;
use super::state::{Scene, adjust, go, transform};
use super::views::{View, source};
use super::widgets::{last_part, link, module_name, more, share_bar, swatch, table};
use crate::session::overview::Ranking;
use crate::session::stacks::{Details, Neighbour, Neighbourhood};
use crate::session::{Label, Rows};

/// Shows or hides the panel, so that the view can measure what is left.
pub(super) fn make_room(scene: &Scene) {
    // It scrolls, so the keyboard must be able to reach it.
    by_id("details").attr("tabindex", "0").flag("hidden", !scene.state.view.has_details(scene));
}

pub(super) async fn draw(scene: &Scene) -> Result<()> {
    if !scene.state.view.has_details(scene) {
        by_id("details").clear();
        return Ok(());
    }
    let selected = match scene.state.selected {
        Some(function) => {
            ask(Details { filter: scene.filter(), search: scene.search(), function }).await?
        }
        None => None,
    };
    let mut parts = match selected {
        Some(selected) => function(scene, &selected),
        None => colour_key(scene).await?,
    };
    if scene.state.view == View::Source {
        parts.push(match scene.state.selected.filter(|_| scene.format() == Format::Fb) {
            Some(function) => source::blocks(scene, function).await?,
            None => source::hottest_lines(scene).await?,
        });
    }
    by_id("details").refill(parts);
    Ok(())
}

async fn colour_key(scene: &Scene) -> Result<Vec<El>> {
    let modules = ask(Ranking { filter: scene.filter(), key: Key::Module, limit: 14 }).await?;
    let rows = modules
        .rows
        .iter()
        .map(|(row, hue)| vec![module_name(&row.name, *hue), share_bar(scene, row.self_weight)]);
    Ok(vec![
        el("section").child(table("Modules", &["Module", ">Self"], rows.collect())),
        text("p.hint", "Select a function to see who calls it, what it calls, and its lines."),
    ])
}

fn function(scene: &Scene, selected: &Neighbourhood) -> Vec<El> {
    let label = &selected.label;
    let close = button("×", || adjust(Scope::Everything, |state| state.selected = None));
    let figure = |title, cost: Cost| {
        let amount =
            text("dd.dim", &scene.weight(cost.weight)).attr("title", &scene.unit().describe(cost));
        el("div").with([text("dt", title), text("dd.figure", &scene.share(cost.weight)), amount])
    };
    let mut parts = vec![
        el("section.selected").with([
            el("header").with([
                text("h2.code", &label.name).attr("title", &label.name),
                close.class("quiet", true).attr("aria-label", "Clear the selection"),
            ]),
            el("p.name.dim").with([swatch(label.hue), text("span", &label.module)]),
            el("dl.figures")
                .child(figure("Self", selected.own))
                .with(scene.has_totals().then(|| figure("Total", selected.total))),
            actions(scene, label),
        ]),
    ];
    parts.extend(calls(scene, "Callers", &selected.callers));
    parts.extend(calls(scene, "Callees", &selected.callees));
    parts
}

fn actions(scene: &Scene, label: &Label) -> El {
    let action = |title: &str, key: &str, hint: &str, make: fn(String) -> Transform| {
        let name = label.name.clone();
        button(title, move || transform(make(name.clone())))
            .attr("id", &title.to_lowercase())
            .attr("aria-keyshortcuts", key)
            .attr("title", &format!("{hint} ({key})"))
    };
    let reshaping = [
        action("Focus", "f", "Keep only what runs in or below it", Transform::Focus),
        action("Merge", "m", "Charge its cost to its callers", Transform::Merge),
    ];
    let key = label.key;
    let lines = button("Lines", move || source::show(key))
        .attr("aria-keyshortcuts", "s")
        .attr("title", "Show its source lines (s)");
    el("div.actions")
        .with((scene.state.view != View::Source).then_some(lines))
        .with(reshaping.into_iter().filter(|_| scene.has_stacks()))
        .child(action("Drop", "d", "Leave out the samples in or below it", Transform::Drop))
}

fn calls(scene: &Scene, title: &str, calls: &Rows<Neighbour>) -> Option<El> {
    // Arcs count calls, or frames on sampled stacks, which are no share of anything.
    let is_counted = scene.event().is_some_and(|event| event.has_arcs);
    // The style sheet's width of the panel, less the figures, in characters.
    let room =
        ((f64::from(body().client_width()) * 0.23).clamp(260.0, 440.0) - 132.0) as usize * 10 / 73;
    let rows = calls.rows.iter().map(|Neighbour { label, site, cost }| {
        let key = label.key;
        let name = text("span", &shorten(&label.name, room).unwrap_or_default());
        let name = el("span.name.code").attr("title", &label.name).with([swatch(label.hue), name]);
        let link = link(name, move || go(|state| state.selected = Some(key)));
        let site = site.iter().map(|site| text("p.site", last_part(site)).attr("title", site));
        let figure = if is_counted {
            text("span", &count(cost.samples))
        } else {
            share_bar(scene, cost.weight)
        };
        vec![link.with(site), figure]
    });
    let table =
        table(title, &[title, if is_counted { ">Count" } else { ">Total" }], rows.collect());
    (calls.count > 0).then(|| el("section").child(table).with(more(calls)))
}
