//! The open profile beside the one that was open before it.

use profcodec_engine::display::counted;
use profcodec_engine::query::{Basis, Change, Cost, DiffBox};

use super::source;
use crate::page::client::{Result, ask};
use crate::page::dom::{El, button, by_id, el, text};
use crate::page::opening;
use crate::page::state::{Scene, State};
use crate::page::theme::Palette;
use crate::page::widgets::flame::{Flame, Legend, Place, resolution};
use crate::page::widgets::grid::{Act, Column, Fetching, Grid, GridRow, Then};
use crate::page::widgets::{blank, direction_switch, link, module_name, switch};
use crate::session::diff::{DiffFlame, DiffGraph, DiffRows, Swap};
use crate::session::stacks::Graph;
use crate::session::{FunctionKey, Label};

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let Some(before) = &scene.opened.baseline_name else {
        let how = "Drop the other recording here, with its binaries. Functions are matched by \
                   name, so it may come from another build.";
        let pick = text("button.primary", "Choose the other recording").attr("data-picks", "open");
        let is_example = scene.opened.name.starts_with("example.zip");
        let example = is_example.then(|| {
            button("Open a slower run of the example", || by_id("slower-example").click())
        });
        let title = format!("Compare {} with another run", scene.opened.name);
        return Ok(blank(&title, how).child(el("div.actions").child(pick).with(example)));
    };
    let state = &scene.state;
    let query = DiffFlame {
        filter: scene.filter(),
        search: scene.search(),
        basis: state.basis,
        direction: state.direction,
        zoom: state.diff_zoom.clone(),
        resolution: resolution(),
    };
    let DiffGraph { graph, totals, root, changes } = ask(query).await?;
    let (crumbs, flame) =
        Flame::build(graph, Box::new(ByChange { scene: scene.clone(), root, changes }));
    let bases = [("Absolute", Basis::Absolute), ("By share", Basis::Share)];
    let toolbar = el("div.toolbar")
        .child(switch("Compare", &bases, state.basis, |state| &mut state.basis))
        .with(scene.has_stacks().then(|| direction_switch(scene)))
        .child(crumbs)
        .child(el("span.scale").with([text("span", "Less"), el("i"), text("span", "More")]));
    let table = changes_table(scene).await?;
    Ok(el("div.pane.diff").with([verdict(scene, before, totals), toolbar, flame, table]))
}

fn verdict(scene: &Scene, before: &str, totals: [Cost; 2]) -> El {
    let side = |title, name: &str, total: Cost| {
        el("div").with([
            text("dt", &format!("{title}: {name}")).attr("title", name),
            text("dd.figure", &scene.weight(total.weight))
                .attr("title", &counted(total.samples, "sample")),
        ])
    };
    let [old, new] = totals.map(|total| total.weight as f64);
    let growth = scene.unit().format_growth(totals[0].weight, totals[1].weight);
    let figures = el("dl.figures").with([
        side("Before", before, totals[0]),
        side("After", &scene.opened.name, totals[1]),
        el("div").with([text("dt", "Change"), signed(text("dd.figure", &growth), new - old)]),
    ]);
    el("div.verdict").with([figures, button("Swap", || opening::switch(Swap)).attr("id", "swap")])
}

fn signed(figure: El, change: f64) -> El {
    figure.class("more", change > 0.0).class("less", change < 0.0)
}

async fn changes_table(scene: &Scene) -> Result<El> {
    let figures = [">Self change", ">Self before", ">Self after", ">Total change"];
    let mut columns: Vec<_> = figures.map(|title| Column::new(title, "104px")).into();
    columns.extend([Column::new("Function", "minmax(180px, 1fr)"), Column::new("Module", "16%")]);
    let scene = scene.clone();
    let fetch = move |range| -> Fetching {
        let (scene, basis) = (scene.clone(), scene.state.basis);
        Box::pin(async move {
            let query = DiffRows { filter: scene.filter(), search: scene.search(), basis, range };
            Ok(ask(query).await?.map(|(change, key)| row(&scene, &change, key)))
        })
    };
    Ok(Grid::new(("Changes", "grid"), columns, Box::new(fetch)).await?.root.clone())
}

fn row(scene: &Scene, change: &Change, key: Option<FunctionKey>) -> GridRow {
    let growth = |by| signed(text("div", &scene.unit().format_change(scene.state.basis, by)), by);
    let open = move || key.into_iter().for_each(source::show);
    let name = module_name(&change.name, None).class("code", true);
    let name = if key.is_some() {
        link(name.child(text("span.go", "Show lines")), open).attr("tabindex", "-1")
    } else {
        name
    };
    let act = move |act| {
        if act == Act::Enter {
            open();
        }
        Then::Stay
    };
    let element = el("div").with([
        growth(change.self_change),
        text("div.dim", &scene.weight(change.self_before)),
        text("div.dim", &scene.weight(change.self_after)),
        growth(change.total_change),
        el("div").child(name),
        text("div.dim", &change.module),
    ]);
    GridRow { element, is_selected: false, act: Box::new(act) }
}

struct ByChange {
    scene: Scene,
    root: DiffBox,
    changes: Vec<DiffBox>,
}

impl Legend for ByChange {
    fn fill(&self, palette: Palette, place: usize, _: &Label) -> String {
        palette.change(self.changes[place].lean)
    }

    fn figures(&self, _: &Graph, place: Place) -> Vec<(&'static str, String)> {
        let DiffBox { weights, change, .. } = place.map_or(self.root, |index| self.changes[index]);
        vec![
            ("Before", self.scene.weight(weights[0])),
            ("After", self.scene.weight(weights[1])),
            ("Change", self.scene.unit().format_change(self.scene.state.basis, change)),
        ]
    }

    fn zoom(&self, state: &mut State, path: Vec<FunctionKey>) {
        state.diff_zoom = path;
    }
}
