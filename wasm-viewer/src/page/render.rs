//! Draws the state. Changes that come while it waits for the worker are drawn together afterwards.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use wasm_bindgen_futures::spawn_local;

use super::client::{Failure, Result, ask};
use super::dom::{El, by_id, document, find};
use super::state::{Scene, State, opened, state};
use super::widgets::{blank, tooltip};
use super::{details, filters, opening, overview, saving, views};
use crate::session::stacks::Totals;

/// How much must be drawn again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// The view shows the change by itself.
    Nothing,
    Details,
    Everything,
}

thread_local! {
    static STALE: Cell<Scope> = const { Cell::new(Scope::Nothing) };
    static IS_DRAWING: Cell<bool> = const { Cell::new(false) };
    static SUBJECT: RefCell<State> = RefCell::default();
    /// The widgets of the view on screen, and those of the one being built.
    static WIDGETS: RefCell<[Vec<Rc<dyn Any>>; 2]> = RefCell::default();
}

/// Keeps `widget` alive for as long as the view being built is on screen.
pub(super) fn keep<T: 'static>(widget: T) -> Rc<T> {
    let widget = Rc::new(widget);
    WIDGETS.with_borrow_mut(|[_, next]| next.push(widget.clone()));
    widget
}

pub(super) fn refresh(scope: Scope) {
    STALE.set(STALE.get().max(scope));
    if STALE.get() == Scope::Nothing || IS_DRAWING.replace(true) {
        return;
    }
    by_id("view").aria("aria-busy", true);
    spawn_local(async {
        while STALE.get() != Scope::Nothing {
            if let Err(Failure::Refused(cause)) = draw(STALE.replace(Scope::Nothing)).await {
                opening::show_error(&cause);
            }
        }
        IS_DRAWING.set(false);
        by_id("view").aria("aria-busy", false);
        opening::drawn();
    });
}

async fn draw(scope: Scope) -> Result<()> {
    let Some(opened) = opened() else { return Ok(()) };
    let state = Rc::new(state().fitted_to(&opened));
    let totals = Totals { filter: state.filter.clone(), search: state.search.clone() };
    let (total, matched) = ask(totals).await?;
    let scene = &Scene { state, opened, total };
    if scope == Scope::Details {
        return details::draw(scene).await;
    }
    views::draw_tabs(scene);
    saving::draw_menu(scene);
    filters::draw(scene, matched).await?;
    details::make_room(scene);
    let content = match views::build(scene).await {
        Err(Failure::Refused(cause)) => blank("This view cannot be drawn", &cause),
        content => content?,
    };
    tooltip::hide();
    replace_view(content, scene);
    WIDGETS.with_borrow_mut(|[shown, next]| *shown = std::mem::take(next));
    details::draw(scene).await?;
    overview::draw(scene).await
}

/// Keeps the scroll position if the view shows the same thing, as when a live capture grows.
fn replace_view(content: El, scene: &Scene) {
    let scroller = || by_id("view").query_selector(".sheet, .flame, .grid, .lanes").ok().flatten();
    let scrolled = scroller().map_or(0, |old| old.scroll_top());
    by_id("view").refill([content]);
    // So that the arrow keys work at once, unless the user is in the middle of something else.
    if document().active_element().is_none_or(|active| active.matches("body, #view") == Ok(true)) {
        find("grid").or_else(|| find("flame")).iter().for_each(El::take_focus);
    }
    let subject = scene.state.subject();
    if SUBJECT.replace(subject.clone()) == subject && scrolled > 0 {
        scroller().iter().for_each(|new| new.set_scroll_top(scrolled));
    }
}
