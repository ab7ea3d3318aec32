//! What was recorded, where its cost lies, and what makes the figures doubtful.

use profcodec_engine::display::{count, counted, duration, percent};
use profcodec_engine::profile::{Format, Warning};
use profcodec_engine::query::{Filter, Key, MissingSymbols, Order, Row};

use super::{View, load, machine};
use crate::page::client::{Result, ask};
use crate::page::dom::{El, button, el, text};
use crate::page::opening::reload_profile;
use crate::page::state::{Scene, go};
use crate::page::widgets::{
    and_more, card, function_link, link, module_name, more, prose, share_bar, table,
};
use crate::session::options::AcceptUnverified;
use crate::session::overview::Ranking;
use crate::session::stacks::FunctionRows;

const HOTTEST: u64 = 14;
const RANKED: u64 = 6;
const MOST_WARNINGS: usize = 40;

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let (main, side) = (el("div.column"), el("div.column"));
    let warnings = &scene.opened.summary.warnings;
    if scene.total.samples > 0 {
        main.child(hottest(scene).await?);
        side.with(rankings(scene).await?);
    } else if let Some(counters) = load::counters(scene) {
        main.child(counters).with(load::intervals(scene).await?);
    } else {
        main.child(el("section.card").child(super::no_samples(scene)));
    }
    if let Some(missing) = missing_symbols(scene) {
        // Where much is unnamed, naming it is the first thing to do.
        let summary = &scene.opened.summary;
        let is_urgent = summary.missing_symbols[0].samples > summary.samples / 4;
        drop(if is_urgent {
            main.prepend_with_node_1(&missing)
        } else {
            main.append_with_node_1(&missing)
        });
    }
    side.with(machine::recorded_on(scene));
    Ok(el("div.sheet").attr("tabindex", "0").child(
        el("div").with([
            tiles(scene).flag("hidden", !scene.has_samples()),
            el("ul.warnings")
                .with(warnings.iter().take(MOST_WARNINGS).map(warning))
                .with(
                    and_more(warnings.len().saturating_sub(MOST_WARNINGS) as u64)
                        .map(|more| el("li").child(more)),
                )
                .with(comparison_offer(scene)),
            el("div.columns").with([main, side]),
        ]),
    ))
}

fn tiles(scene: &Scene) -> El {
    let summary = &scene.opened.summary;
    let tile = |title: &str, value: &str| {
        el("div.card").with([text("dt", title), text("dd.figure", value).attr("title", value)])
    };
    let span_ns = scene.state.filter.time_ns.clone().or(scene.span_ns());
    let weight = scene.weight(scene.total.weight);
    let counts_losses = !matches!(scene.format(), Format::Oprofile | Format::Fb);
    el("dl.tiles")
        .with(scene.event().map(|event| tile("Event", &event.name)))
        .child(tile(scene.unit().count_title(), &count(scene.total.samples)))
        .with((scene.total.weight != scene.total.samples).then(|| tile("Total", &weight)))
        .with(span_ns.map(|span| tile("Duration", &duration(span.end.saturating_sub(span.start)))))
        .with(
            counts_losses
                .then(|| tile("Lost samples", &count(summary.lost)).class("bad", summary.lost > 0)),
        )
}

fn warning(warning: &Warning) -> El {
    el("li")
        .child(prose("p", &warning.message))
        .with(warning.remedy.iter().map(|remedy| prose("p.dim", remedy)))
}

fn comparison_offer(scene: &Scene) -> Option<El> {
    let before = scene.opened.baseline_name.as_ref()?;
    let compare = button("See what changed", || go(|state| state.view = View::Diff));
    Some(el("li.offer").with([text("p", &format!("You had {before} open before this.")), compare]))
}

async fn hottest(scene: &Scene) -> Result<El> {
    let (filter, search) = (scene.filter(), scene.search());
    let functions =
        ask(FunctionRows { filter, search, order: Order::default(), range: 0..HOTTEST }).await?;
    let rows = functions.rows.iter().map(|row| {
        let key = row.label.key;
        let show = move || go(|state| (state.view, state.selected) = (View::Functions, Some(key)));
        vec![
            function_link(&row.label, show),
            module_name(&row.label.module, None).class("dim", true),
            share_bar(scene, row.own.weight),
            match scene.has_totals() {
                true => share_bar(scene, row.total_weight),
                false => text("span", &count(row.own.samples)),
            },
        ]
    });
    let last =
        format!(">{}", if scene.has_totals() { "Total" } else { scene.unit().count_title() });
    let table = table("Hottest functions", &["Function", "Module", ">Self", &last], rows.collect());
    let visit = |title: &str, view: View| {
        view.is_offered(scene).then(|| button(title, move || go(|state| state.view = view)))
    };
    let more = el("div.actions")
        .with(visit("Open the flame graph", View::Flame))
        .with(visit(&format!("List {}", counted(functions.count, "function")), View::Functions));
    Ok(card("Hottest functions", [table.class("hottest", true), more]))
}

async fn rankings(scene: &Scene) -> Result<Vec<El>> {
    let is_firmware = scene.format() == Format::Firmware;
    let titles =
        if is_firmware { ["Tasks, interrupts and idle", "Running"] } else { ["Threads", "Thread"] };
    let threads = ranking(scene, Key::Thread, titles, Some(|f, tid| f.tids = vec![tid])).await?;
    let (modules, module_count) = ranking(scene, Key::Module, ["Modules", "Module"], None).await?;
    if is_firmware {
        return Ok([threads.0].into_iter().chain((module_count > 2).then_some(modules)).collect());
    }
    let titles = ["Processes", "Process"];
    let processes = ranking(scene, Key::Process, titles, Some(|f, pid| f.pids = vec![pid])).await?;
    let telling = [processes, threads].into_iter().find(|(_, count)| *count > 1);
    Ok([modules].into_iter().chain(telling.map(|(card, _)| card)).collect())
}

/// Narrows the filter to the row with this id.
type Narrow = fn(&mut Filter, i32);

/// A card of the first rows by `key`, and how many rows there are in all.
async fn ranking(
    scene: &Scene,
    key: Key,
    [title, heading]: [&str; 2],
    narrow: Option<Narrow>,
) -> Result<(El, u64)> {
    let limit = if scene.format() == Format::Firmware { 32 } else { RANKED };
    let ranking = ask(Ranking { filter: scene.filter(), key, limit }).await?;
    let name = |row: &Row, hue| match row.id.zip(narrow) {
        Some((id, narrow)) => {
            link(module_name(&row.name, None), move || go(|s| narrow(&mut s.filter, id)))
        }
        None => module_name(&row.name, hue),
    };
    let rows = (ranking.rows.iter())
        .map(|(row, hue)| vec![name(row, *hue), share_bar(scene, row.self_weight)]);
    Ok((
        card(title, [table(title, &[heading, ">Self"], rows.collect())]).with(more(&ranking)),
        ranking.count,
    ))
}

fn missing_symbols(scene: &Scene) -> Option<El> {
    const UNFOLDED: usize = 4;
    const MOST: usize = 100;
    let summary = &scene.opened.summary;
    let modules = Some(&summary.missing_symbols).filter(|modules| !modules.is_empty())?;
    let rows = modules.iter().take(MOST).map(|module| {
        let id = module.build_id.iter().map(|id| prose("p.dim", &format!("Build id `{id}`")));
        let remedy =
            el("div.remedy").with(module.refused.iter().map(|reason| prose("p.bad", reason)));
        remedy.child(prose("p", &what_to_drop(module))).with(id);
        if module.can_accept_unverified() {
            remedy.child(button("Use it anyway", || reload_profile(AcceptUnverified)));
        }
        vec![
            module_name(&module.name, None),
            remedy,
            text("span", &percent(module.samples, summary.samples)),
        ]
    });
    let mut rows: Vec<_> = rows.collect();
    let list = |name, rows| {
        table(name, &["Module", "What to drop", ">Samples"], rows).class("missing", true)
    };
    let folded = (rows.len() > UNFOLDED).then(|| {
        el("details")
            .child(text("summary.hint", &format!("{} more", modules.len() - UNFOLDED)))
            .child(list("More modules without symbols", rows.split_off(UNFOLDED)))
            .with(and_more(modules.len().saturating_sub(MOST) as u64))
    });
    let advice = "Drop these files on the page, singly or in a folder. Or run `profcodec pack FILE -o \
                  profile.zip` on the machine that recorded it, and drop the zip.";
    let advice = (scene.format() == Format::Perf).then(|| prose("p.hint", advice));
    let title = "Modules without symbols";
    Some(card(title, advice).child(list(title, rows)).with(folded))
}

fn what_to_drop(module: &MissingSymbols) -> String {
    if module.name.starts_with("[kernel") {
        "A copy of `/proc/kallsyms`, read as root in the same boot, or `vmlinux`".into()
    } else if module.path.starts_with('/') {
        format!("`{}` or its debug file", module.path)
    } else {
        format!("The ELF file of `{}`", module.name)
    }
}
