//! The filter bar: menus, search, and a chip for each range or transform in force.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use profcodec_engine::display::{count, duration, percent};
use profcodec_engine::profile::{EventId, Format, Id};
use profcodec_engine::query::{Cost, Filter, Row, Summary, Transform};
use wasm_bindgen::JsCast;
use web_sys::{Event, HtmlInputElement, KeyboardEvent};

use super::client::{Result, ask};
use super::dom::{El, button, by_id, document, el, text};
use super::opening;
use super::render::Scope;
use super::state::{Scene, State, adjust, go, undo_transform};
use super::widgets::menu;
use crate::session::Opened;
use crate::session::diff::SwitchSession;
use crate::session::overview::{Choices, Menus};

thread_local! {
    /// The menus of one event of one profile.
    static MENUS: RefCell<(Weak<Opened>, EventId, Rc<Menus>)> = RefCell::default();
    static DRAWN: RefCell<(Weak<Menus>, Filter)> = RefCell::default();
}

pub(super) fn listen_for_search() {
    let toggle = || go(|state| state.only_matches ^= true);
    by_id("only-matches").on("click", move |_: Event| toggle());
    by_id("search")
        .on("input", |_: Event| {
            adjust(Scope::Everything, |state| state.search = by_id("search").value().trim().into());
        })
        .on("keydown", move |event: KeyboardEvent| match &*event.key() {
            "Enter" => toggle(),
            "Escape" => by_id("view").take_focus(),
            _ => {}
        });
}

pub(super) async fn draw(scene: &Scene, matched: Option<Cost>) -> Result<()> {
    by_id("filters").flag("hidden", !scene.state.view.is_filtered(scene));
    let menus = menus(scene).await?;
    // They have hundreds of entries, and most steps leave them as they are.
    let Filter { event, pids, tids, cpus, .. } = scene.filter();
    let chosen = (Rc::downgrade(&menus), Filter { event, pids, tids, cpus, ..Filter::default() });
    let drawn = DRAWN.replace(chosen.clone());
    if !drawn.0.ptr_eq(&chosen.0) || drawn.1 != chosen.1 {
        by_id("menus").refill(build_menus(scene, &menus));
    }
    by_id("chips").refill(chips(scene));

    by_id("search-box").flag("hidden", !scene.has_samples());
    let search = by_id("search");
    // While the user types, the box is ahead of the scene.
    let now = super::state::state().search;
    if search.value().trim() != now || document().active_element().as_ref() != Some(&search) {
        search.unchecked_ref::<HtmlInputElement>().set_value(&now);
    }
    let matched = matched.filter(|_| !scene.state.only_matches);
    by_id("matched").text(&matched.map_or(String::new(), |cost| scene.share(cost.weight)));
    by_id("only-matches")
        .flag("hidden", scene.state.search.is_empty())
        .aria("aria-pressed", scene.state.only_matches);

    let whole = scene.event().map_or(0, |event| event.weight);
    let is_counter = scene.event().is_some_and(|event| event.counter.is_some());
    let mut shown = if is_counter {
        scene.weight(scene.total.weight)
    } else {
        scene.unit().describe(scene.total)
    };
    if scene.total.weight != whole {
        shown = format!("{shown} · {} of all", percent(scene.total.weight, whole));
    }
    by_id("shown").text(&shown);
    Ok(())
}

async fn menus(scene: &Scene) -> Result<Rc<Menus>> {
    let (opened, event) = (Rc::downgrade(&scene.opened), scene.state.filter.event);
    if MENUS.with_borrow(|known| !known.0.ptr_eq(&opened) || known.1 != event) {
        MENUS.set((opened, event, Rc::new(ask(Choices { event }).await?)));
    }
    Ok(MENUS.with_borrow(|known| known.2.clone()))
}

fn build_menus(scene: &Scene, menus: &Rc<Menus>) -> Vec<El> {
    let (filter, events) = (&scene.state.filter, &scene.opened.summary.events);
    let mut built = Vec::new();
    let Summary { session, sessions, .. } = &scene.opened.summary;
    if sessions.len() > 1 {
        let chosen = sessions.iter().position(|name| Some(name) == session.as_ref()).unwrap_or(0);
        let names = sessions.clone();
        built.push(menu(
            "session",
            "Session",
            sessions.iter().map(|name| format!("Session: {name}")).collect(),
            chosen,
            move |index| {
                opening::switch(SwitchSession(names[index].clone()));
            },
        ));
    }
    if events.len() > 1 {
        let names = events.iter().map(|event| match event.counter {
            None if event.unit.count_title() == "Samples" => {
                format!("{} ({})", event.name, count(event.samples))
            }
            _ => event.name.clone(),
        });
        built.push(menu("event", "Event", names.collect(), filter.event.index(), |index| {
            go(|state| state.filter.event = EventId::from_index(index));
        }));
    }
    let whole = scene.event().map_or(0, |event| event.weight);
    let by_id = |rows: &[Row]| -> Vec<(String, Vec<i32>)> {
        let name = |row: &Row| format!("{} · {}", row.name, percent(row.self_weight, whole));
        rows.iter().map(|row| (name(row), row.id.into_iter().collect())).collect()
    };
    let (processes, threads) = (by_id(&menus.processes), by_id(&menus.threads));
    built
        .extend(choice("Process", "All processes", processes, &filter.pids, |f, ids| f.pids = ids));
    let everything = if scene.format() == Format::Firmware { "All tasks" } else { "All threads" };
    built.extend(choice("Thread", everything, threads, &filter.tids, |f, ids| f.tids = ids));
    let cpus = menus.cpu_groups.clone();
    built.extend(choice("CPU", "All CPUs", cpus, &filter.cpus, |f, cpus| f.cpus = cpus));
    built
}

/// A menu of groups, unless there is nothing to choose between.
fn choice<T: Clone + PartialEq + ToString + 'static>(
    title: &str,
    everything: &str,
    mut groups: Vec<(String, Vec<T>)>,
    chosen: &[T],
    apply: fn(&mut Filter, Vec<T>),
) -> Option<El> {
    if groups.len() < 2 && chosen.is_empty() {
        return None;
    }
    groups.insert(0, (everything.into(), Vec::new()));
    // Of groups with the same members, the last is the most specific.
    let place = groups.iter().rposition(|(_, members)| members == chosen).unwrap_or_else(|| {
        let members: Vec<_> = chosen.iter().map(T::to_string).collect();
        groups.push((format!("{title} {}", members.join(", ")), chosen.into()));
        groups.len() - 1
    });
    let names = groups.iter().map(|(name, _)| name.clone()).collect();
    let pick = move |index: usize| go(|state| apply(&mut state.filter, groups[index].1.clone()));
    Some(menu(&title.to_lowercase(), title, names, place, pick).class("active", place > 0))
}

fn chips(scene: &Scene) -> Vec<El> {
    let filter = &scene.state.filter;
    let mut chips = Vec::new();
    if let (Some(range), Some(span)) = (&filter.time_ns, scene.span_ns()) {
        let [from, to] = [range.start, range.end].map(|at| duration(at.saturating_sub(span.start)));
        chips.push(chip("Time", &format!("{from} – {to}"), |state| state.filter.time_ns = None));
    }
    for (index, transform) in filter.transforms.iter().enumerate() {
        let verb = match transform {
            Transform::Focus(_) => "Focus",
            Transform::Merge(_) => "Merge",
            Transform::Drop(_) => "Drop",
            Transform::CollapseRecursion => "Collapse",
        };
        chips.push(chip(verb, transform.function().unwrap_or("recursion"), move |state| {
            let mut places = 0..;
            state.filter.transforms.retain(|_| places.next() != Some(index));
        }));
    }
    if !filter.transforms.is_empty() {
        chips.push(button("Undo", undo_transform).attr("id", "undo").class("quiet", true));
    }
    chips
}

fn chip(verb: &str, object: &str, remove: impl Fn(&mut State) + 'static) -> El {
    let remove =
        button("×", move || go(&remove)).attr("aria-label", &format!("Remove: {verb} {object}"));
    el("span.chip").with([text("b", verb), text("span", object).attr("title", object), remove])
}
