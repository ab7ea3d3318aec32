//! The flame graph, coloured by module.

use profcodec_engine::query::Transform;

use crate::page::client::{Result, ask};
use crate::page::dom::{El, button, el};
use crate::page::state::{Scene, State, select, transform};
use crate::page::theme::Palette;
use crate::page::widgets::flame::{Flame, Legend, Place, resolution};
use crate::page::widgets::{direction_switch, prose};
use crate::session::stacks::{FlameGraph, Graph};
use crate::session::{FunctionKey, Label};

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let graph = ask(FlameGraph {
        filter: scene.filter(),
        search: scene.search(),
        direction: scene.state.direction,
        zoom: scene.state.zoom.clone(),
        resolution: resolution(),
    });
    let (crumbs, flame) = Flame::build(graph.await?, Box::new(ByModule(scene.clone())));
    Ok(el("div.pane").with([stack_toolbar(scene, Some(crumbs)), flame]))
}

/// The controls that the flame graph and the call tree share.
pub(super) fn stack_toolbar(scene: &Scene, middle: Option<El>) -> El {
    if !scene.has_stacks() {
        let note = "These samples have no call stacks. `perf record -g` records them.";
        return el("div.toolbar").with(middle).child(prose("p.hint", note));
    }
    let is_collapsed = scene.state.filter.transforms.contains(&Transform::CollapseRecursion);
    let collapse = button("Collapse recursion", || transform(Transform::CollapseRecursion));
    el("div.toolbar")
        .child(direction_switch(scene))
        .child(middle.unwrap_or_else(|| el("div.crumbs")))
        .child(collapse.flag("disabled", is_collapsed))
}

struct ByModule(Scene);

impl Legend for ByModule {
    fn fill(&self, palette: Palette, _: usize, label: &Label) -> String {
        let shade = label.name.bytes().rev().take(16).fold(0, u8::wrapping_add) % 8;
        palette.function(label.hue, label.is_named, shade)
    }

    fn figures(&self, graph: &Graph, place: Place) -> Vec<(&'static str, String)> {
        let (scene, node) = (&self.0, place.map(|index| graph.boxes[index]));
        let total = node.map_or(graph.total, |node| node.total);
        let amount = |weight| format!("{} · {}", scene.share(weight), scene.weight(weight));
        let mut figures = vec![
            ("Total", amount(total.weight)),
            ("Samples", profcodec_engine::display::count(total.samples)),
        ];
        figures.extend(node.map(|node| ("Self", amount(node.self_weight))));
        figures
    }

    fn visit(&self, function: FunctionKey) {
        select(function);
    }

    fn zoom(&self, state: &mut State, path: Vec<FunctionKey>) {
        (state.selected, state.zoom) = (path.last().copied(), path);
    }
}
