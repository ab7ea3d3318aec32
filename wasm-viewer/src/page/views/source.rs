//! A function's cost line by line, beside its source if the user gave that; or else by address.

use profcodec_engine::display::count;

use super::View;
use super::functions::cost_cells;
use crate::page::client::{Result, ask};
use crate::page::dom::{El, el, text};
use crate::page::render::Scope;
use crate::page::state::{Scene, adjust, go};
use crate::page::widgets::grid::{Column, Fetching, Grid, GridRow, Then};
use crate::page::widgets::{
    blank, function_name, last_part, link, menu, module_name, more, prose, share_bar, table,
};
use crate::session::FunctionKey;
use crate::session::source::{Blocks, HotLines, OpenSource, Source, SourceRow, SourceRows};

/// Goes to the lines of `function`.
pub(in crate::page) fn show(function: FunctionKey) {
    go(|state| (state.view, state.selected) = (View::Source, Some(function)));
}

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let (function, path) = (scene.state.selected, scene.state.source_path.clone());
    let source = ask(OpenSource { filter: scene.filter(), function, path }).await?;
    if function.is_none() {
        adjust(Scope::Details, |state| _ = state.selected.get_or_insert(source.label.key));
    }
    let has_lines = !source.paths.is_empty();
    let mut columns = vec![
        Column::new(">Self", "148px"),
        Column::new(">Total", "148px"),
        if has_lines { Column::new(">Line", "64px") } else { Column::new(">Address", "170px") },
        Column::new("Source", "1fr"),
    ];
    if !scene.has_totals() {
        columns.remove(1);
    }
    let for_rows = scene.clone();
    let fetch = move |range| -> Fetching {
        let scene = for_rows.clone();
        Box::pin(async move { Ok(ask(SourceRows(range)).await?.map(|line| row(&scene, line))) })
    };
    let grid = Grid::new(("Source", "grid"), columns, Box::new(fetch)).await?;
    if grid.is_empty() {
        let why = "No sample under this filter was taken in it, and the lines of its calls are \
                   not known. Choose one of its callees.";
        return Ok(blank(&format!("No lines of {}", source.label.name), why));
    }
    grid.start_at(source.hottest, true);
    let toolbar = el("div.toolbar").child(function_name(&source.label)).with(file_choice(&source));
    Ok(el("div.pane.source").child(toolbar).with(advice(&source)).child(grid.root.clone()))
}

fn file_choice(source: &Source) -> Option<El> {
    let (paths, path) = (source.paths.clone(), source.paths.get(source.chosen)?);
    let choice = match paths.len() {
        1 => module_name(path, None).class("dim", true),
        _ => menu("source-file", "File", paths.clone(), source.chosen, move |index| {
            go(|state| state.source_path = Some(paths[index].clone()));
        }),
    };
    let origin =
        source.text_from.iter().map(|file| module_name(&format!("Text from {file}"), None));
    Some(el("div.crumbs").child(choice).with(origin.map(|origin| origin.class("hint", true))))
}

fn advice(source: &Source) -> Option<El> {
    let advice = match (source.paths.get(source.chosen), &source.text_from) {
        (None, _) => format!(
            "These are addresses, since `{}` has no lines here. Drop a build of it with debug \
             information (`-g`), or its debug file.",
            source.label.module
        ),
        (Some(path), None) => {
            format!("Drop `{path}`, or the folder of its project, to see the text.")
        }
        (_, Some(file)) if source.is_too_short => {
            format!("`{file}` is shorter than the file that was compiled. Drop that version.")
        }
        _ => return None,
    };
    let pick = |title, input| text("button", title).attr("data-picks", input);
    let parts =
        [prose("p", &advice), pick("Choose files", "open"), pick("Choose a folder", "open-folder")];
    Some(el("div.advice").with(parts))
}

fn row(scene: &Scene, line: SourceRow) -> GridRow {
    let location =
        line.address.map_or_else(|| line.line.to_string(), |address| address.to_string());
    let element = cost_cells(scene, line.own.weight, line.total.weight).with([
        text("div.code.dim", &location),
        text("div.code.spaced", &line.text).attr("title", line.text.trim()),
    ]);
    let is_warm = line.own.weight > 0 && line.own.weight >= scene.total.weight / 100;
    GridRow {
        element: element.class("warm", is_warm),
        is_selected: false,
        act: Box::new(|_| Then::Stay),
    }
}

/// The costliest lines of the whole profile, for the side panel.
pub(in crate::page) async fn hottest_lines(scene: &Scene) -> Result<El> {
    let lines = ask(HotLines(scene.filter())).await?;
    let rows = lines.iter().filter(|(_, row)| row.self_weight > 0).map(|(label, row)| {
        let place = row.name.strip_suffix(&format!(" ({})", label.name)).map(last_part);
        let name = place.map_or(label.name.clone(), |place| format!("{place} {}", label.name));
        let key = label.key;
        let name = link(module_name(&name, Some(label.hue)).class("code", true), move || show(key));
        vec![name, share_bar(scene, row.self_weight)]
    });
    Ok(el("section").child(table("Hottest lines", &["Hottest lines", ">Self"], rows.collect())))
}

/// How often each basic block of `function` ran, for the side panel.
pub(in crate::page) async fn blocks(scene: &Scene, function: FunctionKey) -> Result<El> {
    let blocks = ask(Blocks(scene.filter(), function)).await?;
    let rows = blocks.rows.iter().map(|(at, cost)| {
        let place = format!("{}:{}", at.line, at.column);
        vec![text("span.code", &place), text("span", &count(cost.samples))]
    });
    let table = table("Blocks", &["Blocks, by line and column", ">Runs"], rows.collect());
    Ok(el("section").child(table.class("roomy", true)).with(more(&blocks)))
}
