//! A flame graph, root on top. The canvas is as high as the window and draws the rows in view.

use std::cell::Cell;
use std::cmp::Reverse;
use std::rc::Rc;

use profcodec_engine::display::shorten;
use profcodec_engine::profile::Id;
use profcodec_engine::query::Node;
use wasm_bindgen::prelude::*;
use web_sys::{Event, KeyboardEvent, MouseEvent};

use super::{canvas, table, tooltip};
use crate::page::dom::{El, button, by_id, el, text};
use crate::page::render::keep;
use crate::page::state::{State, go};
use crate::page::theme::Palette;
use crate::session::stacks::Graph;
use crate::session::{FunctionKey, Label};

const ROW: f64 = 20.0;
const FONT: &str = "11.5px ui-monospace, 'JetBrains Mono', Menlo, Consolas, monospace";
/// How many of the widest boxes the table for screen readers lists.
const TABLE_ROWS: usize = 40;

/// A box: `None` is the root, which stands for the whole path that the graph is zoomed to.
pub(in crate::page) type Place = Option<usize>;

/// What the boxes of a graph mean.
pub(in crate::page) trait Legend {
    fn fill(&self, palette: Palette, place: usize, label: &Label) -> String;
    /// Each figure of a box, with its title.
    fn figures(&self, graph: &Graph, place: Place) -> Vec<(&'static str, String)>;
    /// The keyboard has moved to a box of this function.
    fn visit(&self, _function: FunctionKey) {}
    fn zoom(&self, state: &mut State, path: Vec<FunctionKey>);
}

/// How many parts of the width are worth telling apart.
pub(in crate::page) fn resolution() -> u32 {
    by_id("view").client_width().max(600) as u32
}

pub(in crate::page) struct Flame {
    graph: Graph,
    legend: Box<dyn Legend>,
    cursor: Cell<Place>,
    scroller: El,
    canvas: El,
    hover_ring: El,
    cursor_ring: El,
}

impl Flame {
    /// The graph's breadcrumbs, and the graph.
    pub(in crate::page) fn build(graph: Graph, legend: Box<dyn Legend>) -> (El, El) {
        let rows = graph.boxes.iter().map(|node| node.depth + 3).max().unwrap_or(2);
        let this = keep(Self {
            graph,
            legend,
            cursor: Cell::new(None),
            scroller: el("div.flame"),
            canvas: el("canvas"),
            hover_ring: el("div.ring").flag("hidden", true),
            cursor_ring: el("div.ring.cursor"),
        });
        let layers = [&this.canvas, &this.hover_ring, &this.cursor_ring].map(El::clone);
        this.scroller
            .attr("id", "flame")
            .attr("tabindex", "0")
            .attr("role", "application")
            .attr("aria-label", "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.")
            .child(el("div").px("height", f64::from(rows) * ROW).with(layers))
            .on_for(&this, "scroll", |this, _: Event| this.paint())
            .on_for(&this, "keydown", Self::obey)
            .on_for(&this, "mousemove", Self::hover)
            .on_for(&this, "mouseleave", |this, _: Event| this.unhover())
            .on_for(&this, "click", |this, pointer: MouseEvent| {
                this.place_at(&pointer).into_iter().for_each(|place| this.enter(place));
            })
            .on_resize(&this, |this| this.paint());
        (this.breadcrumbs(), el("div.fill").with([this.scroller.clone(), this.table()]))
    }

    fn zoom_path(&self) -> Vec<FunctionKey> {
        self.graph.zoom.iter().map(|label| label.key).collect()
    }

    fn zoom_to_depth(&self, depth: usize) {
        let path = self.zoom_path().into_iter().take(depth).collect();
        go(|state| self.legend.zoom(state, path));
    }

    /// Zooms to a box; or, from the root, one level out.
    fn enter(&self, place: Place) {
        if place.is_none() {
            return self.zoom_to_depth(self.graph.zoom.len().saturating_sub(1));
        }
        let ancestors = std::iter::successors(place, |&index| self.parent(index));
        let mut below: Vec<_> = ancestors.map(|index| self.label(index).0.key).collect();
        below.reverse();
        go(|state| self.legend.zoom(state, [self.zoom_path(), below].concat()));
    }

    fn parent(&self, index: usize) -> Place {
        let boxes = &self.graph.boxes;
        boxes[..index].iter().rposition(|above| above.depth < boxes[index].depth)
    }

    fn label(&self, index: usize) -> &(Label, bool) {
        &self.graph.labels[self.graph.boxes[index].function.index()]
    }

    fn label_at(&self, place: Place) -> Option<&Label> {
        place.map(|index| &self.label(index).0).or(self.graph.zoom.last())
    }

    fn name(&self, place: Place) -> &str {
        self.label_at(place).map_or("All", |label| &label.name)
    }

    /// The left edge, top edge and width of a box in a graph `width` wide.
    fn bounds(&self, place: Place, width: f64) -> (f64, f64, f64) {
        let scale = width / self.graph.total.weight.max(1) as f64;
        place.map(|index| self.graph.boxes[index]).map_or((0.0, 0.0, width), |node| {
            (
                node.start as f64 * scale,
                f64::from(node.depth + 1) * ROW,
                node.total.weight as f64 * scale,
            )
        })
    }

    fn width(&self) -> f64 {
        self.scroller.client_width().into()
    }

    fn place_at(&self, pointer: &MouseEvent) -> Option<Place> {
        let ((x, y), width) = (canvas::position(&self.canvas, pointer), self.width());
        let y = y + f64::from(self.scroller.scroll_top());
        self.places().find(|&place| {
            let (left, top, width) = self.bounds(place, width);
            (top..top + ROW).contains(&y) && (left..left + width).contains(&x)
        })
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        std::iter::once(None).chain((0..self.graph.boxes.len()).map(Some))
    }

    fn paint(&self) {
        let (width, scrolled) = (self.width(), f64::from(self.scroller.scroll_top()));
        let content = self.canvas.parent_element().map_or(0, |layers| layers.client_height());
        let height = f64::from(self.scroller.client_height().min(content));
        let (context, snap) = (canvas::prepare(&self.canvas, width, height), canvas::snapper());
        context.set_font(FONT);
        context.set_text_baseline("middle");
        let character = context.measure_text("0").unwrap_throw().width();
        let palette = Palette::current();
        let is_searching = self.graph.labels.iter().any(|(_, is_found)| *is_found);
        let scale = width / self.graph.total.weight.max(1) as f64;
        context.set_fill_style_str(palette.neutral());
        for (depth, stretch) in &self.graph.crowds {
            let (top, length) = (
                f64::from(depth + 1) * ROW - scrolled,
                (stretch.end - stretch.start) as f64 * scale,
            );
            if (-ROW..height).contains(&top) && length >= 1.0 {
                context.fill_rect(stretch.start as f64 * scale, top, length, ROW - 1.0);
            }
        }
        for place in self.places() {
            let (left, top, length) = self.bounds(place, width);
            let top = top - scrolled;
            if top + ROW < 0.0 || top > height {
                continue;
            }
            let is_found = place.is_some_and(|index| self.label(index).1);
            context.set_fill_style_str(&match place {
                _ if is_found => palette.found().into(),
                Some(index) if !is_searching => {
                    self.legend.fill(palette, index, &self.label(index).0)
                }
                _ => palette.neutral().into(),
            });
            let gap = if length > 3.0 { 1.0 } else { 0.0 };
            context.fill_rect(snap(left), top, snap(left + length - gap) - snap(left), ROW - 1.0);
            if let Some(name) = shorten(self.name(place), ((length - 8.0) / character) as usize) {
                let is_faded = is_searching && !is_found;
                context.set_fill_style_str(if is_faded {
                    palette.faded_ink()
                } else {
                    palette.ink()
                });
                context.fill_text(&name, left + 4.0, top + ROW / 2.0).unwrap_throw();
            }
        }
        self.surround(&self.cursor_ring, self.cursor.get());
    }

    fn surround(&self, ring: &El, place: Place) {
        let (left, top, width) = self.bounds(place, self.width());
        ring.px("left", left)
            .px("top", top)
            .px("width", (width - 1.0).max(1.0))
            .px("height", ROW - 1.0);
        ring.flag("hidden", false);
    }

    fn hover(self: &Rc<Self>, pointer: MouseEvent) {
        let Some(place) = self.place_at(&pointer) else {
            self.unhover();
            let (x, y) = canvas::position(&self.canvas, &pointer);
            let row = ((y + f64::from(self.scroller.scroll_top())) / ROW) as u32;
            let weight = (x / self.width() * self.graph.total.weight as f64) as u64;
            if self
                .graph
                .crowds
                .iter()
                .any(|(depth, stretch)| depth + 1 == row && stretch.contains(&weight))
            {
                tooltip::show(
                    &pointer,
                    vec![text("p", "Calls too narrow to draw. The call tree lists them.")],
                );
            }
            return;
        };
        self.surround(&self.hover_ring, place);
        let mut content = vec![text("p.code", self.name(place))];
        content.extend(self.label_at(place).map(|label| text("p.dim", &label.module)));
        let figures = self.legend.figures(&self.graph, place);
        content.push(super::facts(
            figures.into_iter().map(|(title, value)| (title, Some(value))).collect(),
        ));
        tooltip::show(&pointer, content);
    }

    fn unhover(&self) {
        self.hover_ring.flag("hidden", true);
        tooltip::hide();
    }

    fn obey(self: &Rc<Self>, event: KeyboardEvent) {
        let (cursor, boxes) = (self.cursor.get(), &self.graph.boxes);
        let depth = cursor.map(|index| boxes[index].depth);
        let is_level = |node: &Node| Some(node.depth) == depth;
        let next = cursor.map_or(0, |index| index + 1);
        if event.alt_key() || event.ctrl_key() || event.meta_key() {
            return;
        }
        let target = match &*event.key() {
            "ArrowUp" => Some(cursor.and_then(|index| self.parent(index))),
            "ArrowDown" => {
                boxes.get(next).filter(|node| Some(node.depth) > depth).map(|_| Some(next))
            }
            "ArrowLeft" => boxes[..cursor.unwrap_or(0)].iter().rposition(is_level).map(Some),
            "ArrowRight" => boxes[next..].iter().position(is_level).map(|step| Some(next + step)),
            "Enter" | "+" => return cursor.into_iter().for_each(|index| self.enter(Some(index))),
            "Backspace" | "-" => return self.enter(None),
            "Escape" | "0" => return self.zoom_to_depth(0),
            _ => return,
        };
        event.prevent_default();
        let Some(place) = target else { return };
        self.cursor.set(place);
        self.surround(&self.cursor_ring, place);
        let top = self.bounds(place, 0.0).1 as i32;
        let least = (top + ROW as i32 - self.scroller.client_height()).min(top);
        self.scroller.set_scroll_top(self.scroller.scroll_top().clamp(least, top));
        let figures = self.legend.figures(&self.graph, place);
        let figures: Vec<_> =
            figures.iter().map(|(title, value)| format!("{title} {value}")).collect();
        by_id("announcement").text(&format!("{}. {}", self.name(place), figures.join(". ")));
        self.label_at(place).iter().for_each(|label| self.legend.visit(label.key));
    }

    fn breadcrumbs(self: &Rc<Self>) -> El {
        const SHOWN: usize = 4;
        let names = ["All"].into_iter().chain(self.graph.zoom.iter().map(|label| &*label.name));
        let last = self.graph.zoom.len();
        let crumbs = names.enumerate().filter(|(depth, _)| *depth == 0 || depth + SHOWN >= last);
        let crumbs = crumbs.map(|(depth, name)| {
            let is_elided = depth > 1 && depth + SHOWN == last;
            let short = shorten(name, 36).filter(|_| !is_elided).unwrap_or("…".into());
            let this = Rc::downgrade(self);
            button(&short, move || this.upgrade().iter().for_each(|this| this.zoom_to_depth(depth)))
                .attr("id", &format!("crumb-{depth}"))
                .attr("title", name)
                .aria("aria-current", depth == last)
        });
        el("nav.crumbs").attr("aria-label", "Zoom").with(crumbs)
    }

    fn table(&self) -> El {
        let mut widest: Vec<usize> = (0..self.graph.boxes.len()).collect();
        widest
            .sort_unstable_by_key(|&index| (Reverse(self.graph.boxes[index].total.weight), index));
        widest.truncate(TABLE_ROWS);
        let rows =
            (0..self.graph.boxes.len()).filter(|index| widest.contains(index)).map(|index| {
                let level = (self.graph.boxes[index].depth + 1).to_string();
                let figures =
                    self.legend.figures(&self.graph, Some(index)).into_iter().map(|f| f.1);
                let cells = [self.name(Some(index)).into(), level].into_iter().chain(figures);
                cells.map(|cell| text("span", &cell)).collect()
            });
        let titles = self.legend.figures(&self.graph, None).into_iter().map(|figure| figure.0);
        let headings: Vec<_> = ["Function", "Level"].into_iter().chain(titles).collect();
        el("div.unseen").child(table("Widest boxes of the flame graph", &headings, rows.collect()))
    }
}
