//! Activity by thread or CPU, over the filter's time range.

use std::ops::Range;
use std::rc::Rc;

use profcodec_engine::profile::MarkKind;
use profcodec_engine::query::{Lane, LaneId, Lanes};
use web_sys::Event;

use crate::page::client::{Result, ask};
use crate::page::dom::{El, el, text};
use crate::page::render::keep;
use crate::page::state::{Scene, go};
use crate::page::widgets::track::{Track, bucket_count};
use crate::page::widgets::{blank, link, module_name, prose, share_bar, switch};
use crate::session::overview::OverTime;

/// The style sheet's `--lane`.
const LANE_HEIGHT: f64 = 30.0;

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let Some(whole) = scene.span_ns() else {
        return Ok(blank("These samples have no time", "`perf record -T` records it."));
    };
    let span_ns = scene.state.filter.time_ns.clone().unwrap_or(whole.clone());
    let has_cpu = scene.event().is_some_and(|event| event.has_cpu);
    let lanes = if has_cpu { scene.state.lanes } else { Lanes::Threads };
    let buckets = bucket_count(scene.total.samples);
    let query = OverTime { filter: scene.filter(), lanes, span_ns: span_ns.clone(), buckets };
    let timeline = Rc::new(ask(query).await?);
    let names = el("ul").with(timeline.lanes.iter().map(|lane| lane_name(scene, lane)));
    let has =
        |is_reboot| timeline.marks.iter().any(|mark| (mark.kind == MarkKind::Reboot) == is_reboot);
    let keys = [(false, "Lost samples"), (true, "Reboot")].into_iter().filter(|key| has(key.0));
    let keys: Vec<_> = keys
        .map(|(is_reboot, title)| {
            el("span.scale").with([el("b.mark").class("reboot", is_reboot), text("span", title)])
        })
        .collect();
    let track = keep(Track::new(scene, timeline, LANE_HEIGHT));
    track.connect();

    let options = [("By thread", Lanes::Threads), ("By CPU", Lanes::Cpus)];
    let toolbar = el("div.toolbar")
        .with(has_cpu.then(|| switch("Lanes", &options, lanes, |state| &mut state.lanes)))
        .child(prose("p.hint.crumbs", "Drag across the lanes to choose a range for every view."))
        .with(keys)
        .child(range_field("From", whole.start, span_ns.clone(), |range| &mut range.start))
        .child(range_field("To", whole.start, span_ns, |range| &mut range.end));
    let lanes = el("div.lanes").with([el("div.axis"), track.axis(), names, track.root.clone()]);
    Ok(el("div.pane").with([toolbar, lanes, track.table()]))
}

fn lane_name(scene: &Scene, lane: &Lane) -> El {
    let name = module_name(&lane.name, None);
    let name = match lane.id {
        LaneId::Thread(tid) => link(name, move || go(|state| state.filter.tids = vec![tid])),
        LaneId::Cpu(cpu) => link(name, move || go(|state| state.filter.cpus = vec![cpu])),
        LaneId::Rest => name,
    };
    el("li").with([name, share_bar(scene, lane.total.weight)])
}

/// One end of the range, in seconds since `origin_ns`, for those who type.
fn range_field(
    title: &str,
    origin_ns: u64,
    range: Range<u64>,
    end: fn(&mut Range<u64>) -> &mut u64,
) -> El {
    let seconds = end(&mut range.clone()).saturating_sub(origin_ns) as f64 / 1e9;
    let id = format!("time-{}", title.to_lowercase());
    let input =
        el("input").attr("id", &id).attr("type", "number").attr("min", "0").attr("step", "any");
    input.attr("value", &format!("{seconds:.3}")).on("change", move |_: Event| {
        let typed = crate::page::dom::by_id(&id);
        let seconds = wasm_bindgen::JsCast::unchecked_ref::<web_sys::HtmlInputElement>(&*typed)
            .value_as_number();
        let mut range = range.clone();
        *end(&mut range) = origin_ns.saturating_add((seconds * 1e9).round() as u64);
        go(|state| state.filter.time_ns = (!seconds.is_nan()).then_some(range));
    });
    el("label").with([text("span", title), input, text("span", "s")])
}
