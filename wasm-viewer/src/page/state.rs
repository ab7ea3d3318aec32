//! What the user is looking at. Each entry of the browser's history holds a copy.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use js_sys::{Date, Uint8Array};
use profcodec_engine::display::percent;
use profcodec_engine::profile::{EventId, Format, Id, Unit};
use profcodec_engine::query::{
    Basis, Cost, Direction, EventSummary, Filter, Lanes, Order, SortBy, Transform,
};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;
use web_sys::PopStateEvent;

use super::dom::{listen, window};
use super::render::{Scope, refresh};
use super::views::{Inspected, View};
use crate::protocol::encode;
use crate::session::{FunctionKey, Opened};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// When the profile was opened, which tells its history entries from those of earlier ones.
    opened_at_ms: u64,
    pub(super) view: View,
    pub(super) filter: Filter,
    /// What the search box highlights. It is also the filter's search if `only_matches`.
    pub(super) search: String,
    pub(super) only_matches: bool,
    pub(super) direction: Direction,
    pub(super) zoom: Vec<FunctionKey>,
    pub(super) selected: Option<FunctionKey>,
    pub(super) table_order: Order,
    pub(super) tree_order: Order,
    pub(super) toggled: Vec<u64>,
    pub(super) lanes: Lanes,
    pub(super) source_path: Option<String>,
    pub(super) record_kind: Option<String>,
    pub(super) inspected: Option<Inspected>,
    pub(super) basis: Basis,
    pub(super) diff_zoom: Vec<FunctionKey>,
}

impl State {
    /// Itself, on the event that its view must show: in an FB file only the blocks have lines.
    pub(super) fn fitted_to(mut self, opened: &Opened) -> Self {
        let blocks = opened.summary.events.iter().position(|event| event.unit == Unit::Runs);
        if let Some(blocks) = blocks.filter(|_| self.view == View::Source) {
            self.filter.event = EventId::from_index(blocks);
        }
        self
    }

    /// Itself, without what only marks rows or boxes and moves none.
    pub(super) fn subject(&self) -> Self {
        let search = if self.view == View::Functions { self.search.clone() } else { String::new() };
        Self { search, selected: None, toggled: Vec::new(), ..self.clone() }
    }
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static OPENED: RefCell<Option<Rc<Opened>>> = const { RefCell::new(None) };
}

pub(super) fn state() -> State {
    STATE.with_borrow(State::clone)
}

pub(super) fn opened() -> Option<Rc<Opened>> {
    OPENED.with_borrow(Option::clone)
}

/// Makes `opened` the page's profile. A new one starts unfiltered, on `view`.
pub(super) fn set_opened(opened: Option<Opened>, view: View) {
    if let Some(new) = opened.as_ref().filter(|opened| opened.is_new) {
        let state = State {
            opened_at_ms: Date::now() as u64,
            view,
            filter: Filter::event(new.default_event),
            tree_order: Order { by: SortBy::TotalWeight, reversed: false },
            ..State::default()
        };
        store(state, false);
    }
    OPENED.set(opened.map(Rc::new));
}

/// Changes the state as a step that Back undoes, and draws it.
pub(super) fn go(change: impl FnOnce(&mut State)) {
    apply(change, true, Scope::Everything);
}

/// Changes the state within the present step, and draws `scope` again.
pub(super) fn adjust(scope: Scope, change: impl FnOnce(&mut State)) {
    apply(change, false, scope);
}

fn apply(change: impl FnOnce(&mut State), is_step: bool, scope: Scope) {
    let mut next = state();
    change(&mut next);
    commit(next, is_step, scope);
}

fn commit(mut next: State, is_step: bool, scope: Scope) {
    next.filter.search = if next.only_matches { next.search.clone() } else { String::new() };
    let last = state();
    if (next.direction, next.filter.event, &next.filter.transforms)
        != (last.direction, last.filter.event, &last.filter.transforms)
    {
        (next.zoom, next.diff_zoom, next.toggled) = Default::default();
    }
    if next != last {
        store(next, is_step);
        refresh(scope);
    }
}

fn store(state: State, is_step: bool) {
    let (history, entry) =
        (window().history().unwrap_throw(), Uint8Array::from(&encode(&state)[..]));
    // A browser may refuse when keys repeat very fast, which costs only that entry.
    drop(if is_step { history.push_state(&entry, "") } else { history.replace_state(&entry, "") });
    STATE.set(state);
}

pub(super) fn follow_history() {
    listen(&window(), "popstate", |event: PopStateEvent| {
        let Ok(entry) = event.state().dyn_into::<Uint8Array>() else { return };
        let Ok(past) = postcard::from_bytes::<State>(&entry.to_vec()) else { return };
        STATE.with_borrow_mut(|now| match past.opened_at_ms == now.opened_at_ms {
            true => *now = past,
            false => now.view = past.view,
        });
        refresh(Scope::Everything);
    });
}

pub(super) fn transform(transform: Transform) {
    go(|state| {
        if state.filter.transforms.last() != Some(&transform) {
            state.filter.transforms.push(transform);
        }
    });
}

pub(super) fn undo_transform() {
    go(|state| drop(state.filter.transforms.pop()));
}

pub(super) fn select(function: FunctionKey) {
    adjust(Scope::Details, |state| state.selected = Some(function));
}

/// All that a view is drawn from.
#[derive(Clone)]
pub(super) struct Scene {
    pub(super) state: Rc<State>,
    pub(super) opened: Rc<Opened>,
    /// The cost under the filter, of which shares are taken.
    pub(super) total: Cost,
}

impl Scene {
    pub(super) fn filter(&self) -> Filter {
        self.state.filter.clone()
    }

    pub(super) fn search(&self) -> String {
        self.state.search.clone()
    }

    pub(super) fn event(&self) -> Option<&EventSummary> {
        self.opened.summary.events.get(self.state.filter.event.index())
    }

    pub(super) fn unit(&self) -> Unit {
        self.event().map(|event| event.unit).unwrap_or_default()
    }

    pub(super) fn has_samples(&self) -> bool {
        self.event().is_some_and(|event| event.samples > 0)
    }

    pub(super) fn format(&self) -> Format {
        self.opened.summary.format
    }

    /// Whether a total can be more than its self, by callees or by inlined functions.
    pub(super) fn has_totals(&self) -> bool {
        self.format() != Format::Fb
    }

    pub(super) fn has_stacks(&self) -> bool {
        self.event().is_some_and(|event| event.has_stacks)
    }

    /// From the event's first sample to just after its last, if samples have a time.
    pub(super) fn span_ns(&self) -> Option<Range<u64>> {
        let times = self.event().filter(|event| event.samples > 0)?.time_ns.as_ref()?;
        Some(*times.start()..times.end().saturating_add(1))
    }

    pub(super) fn share(&self, weight: u64) -> String {
        percent(weight, self.total.weight)
    }

    pub(super) fn weight(&self, weight: u64) -> String {
        self.event().map(|event| event.format(weight)).unwrap_or_default()
    }
}
