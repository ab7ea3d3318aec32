//! A table of any length. It holds only the rows in view, and asks the worker for more.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::pin::Pin;
use std::rc::Rc;

use wasm_bindgen_futures::spawn_local;
use web_sys::{Event, KeyboardEvent, MouseEvent, WheelEvent};

use crate::page::client::Result;
use crate::page::dom::{El, button, by_id, el, text};
use crate::page::render::keep;
use crate::session::Rows;

/// The style sheet's `--row`.
const ROW: f64 = 26.0;
/// Browsers cut off taller elements, so beyond this a pixel of scrolling is more than one of rows.
const TALLEST: f64 = 8e6;

/// What the user does to a row.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::page) enum Act {
    Select,
    Enter,
    Expand,
    Collapse,
}

/// What the grid does in turn.
pub(in crate::page) enum Then {
    Stay,
    Reload,
    MoveTo(u64),
}

pub(in crate::page) struct GridRow {
    /// One child for each column.
    pub(in crate::page) element: El,
    pub(in crate::page) is_selected: bool,
    pub(in crate::page) act: Box<dyn Fn(Act) -> Then>,
}

pub(in crate::page) struct Column {
    /// After a `>` for a column of figures.
    pub(in crate::page) title: String,
    /// A CSS grid track.
    pub(in crate::page) width: &'static str,
    pub(in crate::page) sort: Option<Sort>,
}

/// How a column is sorted now, as ARIA says it, and how to sort by it.
pub(in crate::page) type Sort = (&'static str, Box<dyn Fn()>);

impl Column {
    pub(in crate::page) fn new(title: &str, width: &'static str) -> Self {
        Self { title: title.into(), width, sort: None }
    }
}

pub(in crate::page) type Fetching = Pin<Box<dyn Future<Output = Result<Rows<GridRow>>>>>;

pub(in crate::page) struct Grid {
    pub(in crate::page) root: El,
    spacer: El,
    body: El,
    figures: Vec<bool>,
    fetch: Box<dyn Fn(Range<u64>) -> Fetching>,
    count: Cell<u64>,
    /// The row at the top edge, with the part of it that is scrolled away.
    top: Cell<f64>,
    /// The scroll position that we last set, which is not the user's doing.
    own_scroll: Cell<i32>,
    start: Cell<Option<(u64, bool)>>,
    cursor: Cell<Option<u64>>,
    /// Whether the cursor moved to a row that has yet to come.
    is_cursor_new: Cell<bool>,
    /// The first row held, and the rows.
    held: RefCell<(u64, Vec<Rc<GridRow>>)>,
    is_fetching: Cell<bool>,
    is_stale: Cell<bool>,
}

impl Grid {
    /// A grid with its first rows in place. `role` is `grid` or `treegrid`.
    pub(in crate::page) async fn new(
        (name, role): (&str, &str),
        columns: Vec<Column>,
        fetch: Box<dyn Fn(Range<u64>) -> Fetching>,
    ) -> Result<Rc<Self>> {
        let widths: Vec<_> = columns.iter().map(|column| column.width).collect();
        let this = keep(Self {
            root: el("div.grid").css("--columns", &widths.join(" ")),
            spacer: el("div"),
            body: el("div.rows").attr("role", "rowgroup"),
            figures: columns.iter().map(|column| column.title.starts_with('>')).collect(),
            fetch,
            count: Cell::new(0),
            top: Cell::new(0.0),
            own_scroll: Cell::new(0),
            start: Cell::new(None),
            cursor: Cell::new(None),
            is_cursor_new: Cell::new(false),
            held: RefCell::default(),
            is_fetching: Cell::new(false),
            is_stale: Cell::new(false),
        });
        let head = el("div.head").attr("role", "row").with(columns.into_iter().map(heading));
        this.root
            .attr("id", "grid")
            .attr("role", role)
            .attr("aria-label", name)
            .attr("tabindex", "0")
            .child(this.spacer.child(el("div.window").with([head, this.body.clone()])))
            .on_for(&this, "keydown", Self::obey)
            .on_for(&this, "scroll", |this, _: Event| this.follow_scroll())
            .on_for(&this, "wheel", |this, wheel: WheelEvent| {
                if this.count.get() as f64 * ROW > TALLEST && !wheel.ctrl_key() {
                    wheel.prevent_default();
                    this.scroll_to(this.top.get() + wheel.delta_y() / ROW);
                }
            })
            .on_resize(&this, Self::fit);
        this.load().await?;
        Ok(this)
    }

    pub(in crate::page) fn is_empty(&self) -> bool {
        self.count.get() == 0
    }

    /// How many rows fit below the head. Before the grid is on screen, as many as might.
    fn rows_in_view(&self) -> f64 {
        let frame = if self.root.is_connected() { self.root.clone() } else { by_id("view") };
        (f64::from(frame.client_height()) / ROW - 1.0).max(1.0)
    }

    fn last_top(&self) -> f64 {
        (self.count.get() as f64 - self.rows_in_view()).max(0.0)
    }

    fn scroll_range(&self) -> f64 {
        f64::from(self.root.scroll_height() - self.root.client_height()).max(1.0)
    }

    fn follow_scroll(self: &Rc<Self>) {
        let scrolled = self.root.scroll_top();
        if scrolled != self.own_scroll.replace(scrolled) {
            self.top.set(f64::from(scrolled) / self.scroll_range() * self.last_top());
            self.show();
        }
    }

    fn scroll_to(self: &Rc<Self>, top: f64) {
        self.root.px("--height", self.root.client_height().into());
        self.top.set(top.clamp(0.0, self.last_top()));
        let fraction = self.top.get() / self.last_top().max(f64::MIN_POSITIVE);
        self.root.set_scroll_top((fraction * self.scroll_range()).round() as i32);
        self.own_scroll.set(self.root.scroll_top());
        self.show();
    }

    /// Slides the rows held into place, and fetches others if they do not fill the view.
    fn show(self: &Rc<Self>) {
        let (top, held) = (self.top.get(), self.held_range());
        let end = ((top + self.rows_in_view()).ceil() as u64).min(self.count.get());
        if held.start <= top as u64 && end <= held.end {
            self.slide();
        } else {
            self.reload();
        }
    }

    fn slide(&self) {
        let offset = (self.held_range().start as f64 - self.top.get()) * ROW;
        self.body.css("translate", &format!("0 {offset:.0}px"));
    }

    fn held_range(&self) -> Range<u64> {
        let (first, rows) = &*self.held.borrow();
        *first..first + rows.len() as u64
    }

    fn reload(self: &Rc<Self>) {
        self.is_stale.set(true);
        if self.is_fetching.replace(true) {
            return;
        }
        let this = self.clone();
        this.root.aria("aria-busy", true);
        spawn_local(async move {
            while this.is_stale.take() && this.load().await.is_ok() {}
            this.is_fetching.set(false);
            this.root.aria("aria-busy", false);
        });
    }

    async fn load(self: &Rc<Self>) -> Result<()> {
        const MARGIN: u64 = 12;
        let top = self.top.get() as u64;
        let first = top.saturating_sub(MARGIN);
        let Rows { count, rows } =
            (self.fetch)(first..top + self.rows_in_view() as u64 + MARGIN).await?;
        self.count.set(count);
        self.root.attr("aria-rowcount", &(count + 1).to_string());
        self.spacer.px("height", ((count + 1) as f64 * ROW).min(TALLEST));
        self.body.clear();
        for (row, index) in rows.iter().zip(first..) {
            self.body.child(self.dress(row, index));
            if row.is_selected && self.cursor.get().is_none() {
                self.cursor.set(Some(index));
            }
        }
        self.held.replace((first, rows.into_iter().map(Rc::new).collect()));
        self.slide();
        self.mark_cursor();
        Ok(())
    }

    fn dress(self: &Rc<Self>, row: &GridRow, index: u64) -> El {
        let cells = std::iter::successors(row.element.first_element_child(), |cell| {
            cell.next_element_sibling()
        });
        for (cell, &is_figure) in cells.zip(&self.figures) {
            drop(cell.set_attribute("role", "gridcell"));
            drop(cell.class_list().toggle_with_force("number", is_figure));
        }
        (row.element.attr("role", "row").attr("id", &format!("row-{index}")))
            .attr("aria-rowindex", &(index + 2).to_string())
            .on_for(self, "click", move |this, click: MouseEvent| {
                let target =
                    click.target().map(wasm_bindgen::JsCast::unchecked_into::<web_sys::Element>);
                let is_on_twisty =
                    target.is_some_and(|target| target.class_list().contains("twisty"));
                this.move_to(index);
                if is_on_twisty || click.detail() == 2 {
                    this.act(Act::Enter);
                }
            })
    }

    fn mark_cursor(self: &Rc<Self>) {
        let (cursor, held) = (self.cursor.get(), self.held_range());
        for (row, index) in self.held.borrow().1.iter().zip(held.clone()) {
            row.element.aria("aria-selected", Some(index) == cursor);
        }
        match cursor.filter(|index| held.contains(index)) {
            Some(index) => drop(self.root.attr("aria-activedescendant", &format!("row-{index}"))),
            None => return drop(self.root.flag("aria-activedescendant", false)),
        }
        if self.is_cursor_new.take() {
            self.act(Act::Select);
        }
    }

    /// Once the grid is on screen, puts row `index` in the middle, and selects it if told to.
    pub(in crate::page) fn start_at(&self, index: u64, selects: bool) {
        self.start.set(Some((index, selects)));
    }

    fn fit(self: &Rc<Self>) {
        let Some((index, selects)) = self.start.take() else {
            self.follow_scroll();
            return self.scroll_to(self.top.get());
        };
        self.scroll_to((index as f64 - self.rows_in_view() / 2.0).round());
        if selects {
            self.move_to(index);
        }
    }

    /// Selects a row and brings it into view.
    fn move_to(self: &Rc<Self>, index: u64) {
        let Some(last) = self.count.get().checked_sub(1) else { return };
        let index = index.min(last);
        self.cursor.set(Some(index));
        self.is_cursor_new.set(true);
        let row = index as f64;
        self.scroll_to(self.top.get().clamp(row + 1.0 - self.rows_in_view(), row));
        self.mark_cursor();
    }

    fn act(self: &Rc<Self>, act: Act) {
        let place = self.cursor.get().and_then(|index| index.checked_sub(self.held_range().start));
        let row = place.and_then(|place| self.held.borrow().1.get(place as usize).cloned());
        match row.map_or(Then::Stay, |row| (row.act)(act)) {
            Then::Stay => {}
            Then::Reload => self.reload(),
            Then::MoveTo(index) => self.move_to(index),
        }
    }

    fn obey(self: &Rc<Self>, event: KeyboardEvent) {
        let root: &web_sys::EventTarget = &self.root;
        if event.alt_key() || event.target().as_ref() != Some(root) {
            return;
        }
        let (cursor, page) = (self.cursor.get(), self.rows_in_view() as u64);
        let down = |rows| cursor.map_or(0, |index| index + rows);
        let up = |rows| cursor.unwrap_or(0).saturating_sub(rows);
        match &*event.key() {
            "ArrowDown" => self.move_to(down(1)),
            "ArrowUp" => self.move_to(up(1)),
            "PageDown" => self.move_to(down(page)),
            "PageUp" => self.move_to(up(page)),
            "Home" => self.move_to(0),
            "End" => self.move_to(u64::MAX),
            "ArrowRight" => self.act(Act::Expand),
            "ArrowLeft" => self.act(Act::Collapse),
            "Enter" | " " => self.act(Act::Enter),
            _ => return,
        }
        event.prevent_default();
    }
}

fn heading(column: Column) -> El {
    let title = column.title.trim_start_matches('>');
    let cell =
        el("div").attr("role", "columnheader").class("number", column.title.starts_with('>'));
    match column.sort {
        Some((order, sort)) => {
            let id = format!("sort-{}", title.to_lowercase());
            cell.attr("aria-sort", order).child(button(title, sort).attr("id", &id))
        }
        None => cell.child(text("span", title)),
    }
}
