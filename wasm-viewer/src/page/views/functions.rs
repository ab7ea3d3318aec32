//! The table of functions, and the call tree.

use profcodec_engine::display::count;
use profcodec_engine::query::{Order, SortBy};

use super::flame::stack_toolbar;
use super::source;
use crate::page::client::{Result, ask};
use crate::page::dom::{El, el, text};
use crate::page::render::Scope;
use crate::page::state::{Scene, State, adjust, go, select, state};
use crate::page::widgets::grid::{Act, Column, Fetching, Grid, GridRow, Then};
use crate::page::widgets::{blank, function_name, share_bar};
use crate::session::Label;
use crate::session::stacks::{FunctionRow, FunctionRows, Tree, TreeRow, TreeRows};

/// Deeper rows are indented no further, so that their names stay in view.
const DEEPEST_INDENT: u32 = 40;

pub(super) async fn table(scene: &Scene) -> Result<El> {
    let mut columns = columns(scene.state.table_order, |state| &mut state.table_order);
    columns.insert(2, Column::new(&format!(">{}", scene.unit().count_title()), "96px"));
    if !scene.has_totals() {
        columns.remove(1);
    }
    let scene = scene.clone();
    let fetch = move |range| -> Fetching {
        let (scene, order) = (scene.clone(), scene.state.table_order);
        Box::pin(async move {
            let query =
                FunctionRows { filter: scene.filter(), search: scene.search(), order, range };
            Ok(ask(query).await?.map(|row| table_row(&scene, row)))
        })
    };
    let grid = Grid::new(("Functions", "grid"), columns, Box::new(fetch)).await?;
    if grid.is_empty() {
        return Ok(blank("No function matches", "The search takes text or a regular expression."));
    }
    Ok(el("div.pane").child(grid.root.clone()))
}

pub(super) async fn tree(scene: &Scene) -> Result<El> {
    let columns = columns(scene.state.tree_order, |state| &mut state.tree_order);
    let (toolbar, scene) = (stack_toolbar(scene, None), scene.clone());
    let fetch = move |range| -> Fetching {
        let scene = scene.clone();
        let (direction, order) = (scene.state.direction, scene.state.tree_order);
        let tree = Tree { direction, order, toggled: state().toggled };
        Box::pin(async move {
            let query = TreeRows { filter: scene.filter(), search: scene.search(), tree, range };
            Ok(ask(query).await?.map(|row| tree_row(&scene, row)))
        })
    };
    let grid = Grid::new(("Call tree", "treegrid"), columns, Box::new(fetch)).await?;
    Ok(el("div.pane").with([toolbar, grid.root.clone()]))
}

fn columns(now: Order, field: fn(&mut State) -> &mut Order) -> Vec<Column> {
    let sorted = |title, width, by| {
        let is_figure = matches!(by, SortBy::SelfWeight | SortBy::TotalWeight);
        let direction = match now.by == by {
            false => "none",
            true if is_figure == now.reversed => "ascending",
            true => "descending",
        };
        let next = Order { by, reversed: now.by == by && !now.reversed };
        Column {
            sort: Some((direction, Box::new(move || go(|s| *field(s) = next)))),
            ..Column::new(title, width)
        }
    };
    vec![
        sorted(">Self", "148px", SortBy::SelfWeight),
        sorted(">Total", "148px", SortBy::TotalWeight),
        sorted("Function", "minmax(180px, 1fr)", SortBy::Name),
        sorted("Module", "minmax(70px, 16%)", SortBy::Module),
    ]
}

/// A row that starts with its self and total weight.
pub(super) fn cost_cells(scene: &Scene, own: u64, total: u64) -> El {
    let cell = |weight| {
        let figures = [text("span.dim", &scene.weight(weight)), share_bar(scene, weight)];
        el("div.cost").class("zero", weight == 0).with(figures)
    };
    el("div").child(cell(own)).with(scene.has_totals().then(|| cell(total)))
}

fn module_cell(label: &Label) -> El {
    text("div.dim", &label.module).attr("title", &label.module)
}

fn table_row(scene: &Scene, FunctionRow { label, own, total_weight }: FunctionRow) -> GridRow {
    GridRow {
        element: cost_cells(scene, own.weight, total_weight).with([
            text("div.dim", &count(own.samples)),
            el("div").child(function_name(&label)),
            module_cell(&label),
        ]),
        is_selected: scene.state.selected == Some(label.key),
        act: Box::new(move |act| {
            if act == Act::Enter {
                source::show(label.key)
            } else {
                select(label.key)
            }
            Then::Stay
        }),
    }
}

fn tree_row(scene: &Scene, row: TreeRow) -> GridRow {
    let TreeRow { label, node, is_open, is_found, parent } = row;
    let name = el("div.branch")
        .css("--depth", &node.depth.min(DEEPEST_INDENT).to_string())
        .with([el("span.twisty"), function_name(&label).class("found", is_found)]);
    let element = cost_cells(scene, node.self_weight, node.total.weight)
        .attr("aria-level", &(node.depth + 1).to_string())
        .with([name, module_cell(&label)]);
    if node.has_children {
        element.aria("aria-expanded", is_open);
    }
    let act = move |act| match act {
        Act::Select => {
            select(label.key);
            Then::Stay
        }
        Act::Enter if !node.has_children => {
            source::show(label.key);
            Then::Stay
        }
        Act::Collapse if !is_open => Then::MoveTo(parent),
        Act::Expand if is_open => Then::Stay,
        _ => {
            adjust(Scope::Nothing, |state| toggle(&mut state.toggled, node.path_id));
            Then::Reload
        }
    };
    GridRow { element, is_selected: false, act: Box::new(act) }
}

fn toggle(toggled: &mut Vec<u64>, path_id: u64) {
    match toggled.iter().position(|&id| id == path_id) {
        Some(place) => drop(toggled.swap_remove(place)),
        None => toggled.push(path_id),
    }
}
