//! Load by group of CPUs, and the counters of `perf stat record`.

use profcodec_engine::display::{duration, percent};
use profcodec_engine::query::{Key, Row};

use crate::page::client::{Failure, Result, ask};
use crate::page::dom::{El, el, text};
use crate::page::state::{Scene, go};
use crate::page::widgets::{card, prose, table};
use crate::session::overview::{Intervals, Load};

const LEVELS: [(Key, &str); 5] = [
    (Key::Node, "NUMA nodes"),
    (Key::Socket, "Sockets"),
    (Key::Die, "Dies"),
    (Key::Core, "Cores"),
    (Key::Cpu, "CPUs"),
];

/// A tile for each group, or else why the file cannot say.
pub(super) async fn by_topology(scene: &Scene) -> Result<El> {
    let (mut levels, mut unknown) = (Vec::new(), None);
    for (key, title) in LEVELS {
        match ask(Load { filter: scene.filter(), key }).await {
            Ok(groups) => levels.push(level(scene, title, groups)),
            Err(Failure::Refused(cause)) => unknown = Some(cause),
            Err(other) => return Err(other),
        }
    }
    let why = unknown.map(|cause| prose("p.hint", &format!("Not shown, because {cause}.")));
    Ok(card("Load", levels.into_iter().chain(why)))
}

fn level(scene: &Scene, title: &str, groups: Vec<(Row, Vec<u32>)>) -> El {
    let busiest = groups.iter().map(|(row, _)| row.self_weight).max().unwrap_or(0);
    let tiles = groups.into_iter().map(|(row, cpus)| {
        let figures = [scene.share(row.self_weight), scene.weight(row.self_weight)];
        let tile = el("button.heat")
            .css("--share", percent(row.self_weight, busiest).trim_start_matches('<'))
            .with([text("span", &row.name), text("b", &figures[0]), text("span", &figures[1])])
            .on("click", move |_: web_sys::Event| go(|state| state.filter.cpus = cpus.clone()));
        el("li").child(tile)
    });
    el("div.level").with([text("h3.dim", title), el("ul").attr("aria-label", title).with(tiles)])
}

/// The total of each counted event, if there are any.
pub(super) fn counters(scene: &Scene) -> Option<El> {
    let rows = scene.opened.summary.events.iter().filter_map(|event| {
        let running = format!("{:.1}%", 100.0 * event.counter.as_ref()?.running_share);
        Some(
            [event.name.clone(), event.format(event.weight), running]
                .map(|cell| text("span", &cell))
                .into(),
        )
    });
    let rows: Vec<_> = rows.collect();
    let note = "A counter that ran for less than the whole time is scaled up to it.";
    (!rows.is_empty()).then(|| {
        let table = table("Counters", &["Event", ">Count", ">Running"], rows);
        card("Counters", [table.class("roomy", true), text("p.hint", note)])
    })
}

/// What the chosen counter counted in each interval, if it was read more than once.
pub(super) async fn intervals(scene: &Scene) -> Result<Option<El>> {
    let intervals = ask(Intervals { filter: scene.filter() }).await?;
    let rows = intervals.rows.iter().map(|&(end_ns, weight)| {
        let cells = [duration(end_ns), scene.weight(weight)].map(|cell| text("span", &cell));
        cells.into_iter().chain([crate::page::widgets::share_bar(scene, weight)]).collect()
    });
    Ok((intervals.count > 1).then(|| {
        let table = table("Intervals", &["Ending at", ">Count", ">Share"], rows.collect());
        card("Intervals", [table.class("roomy", true)]).with(crate::page::widgets::more(&intervals))
    }))
}
