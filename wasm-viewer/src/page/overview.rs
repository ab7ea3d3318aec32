//! The strip of activity above the views, in which a time range is chosen.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::{Rc, Weak};

use profcodec_engine::query::{Filter, Lanes, Timeline};

use super::client::{Result, ask};
use super::dom::by_id;
use super::state::Scene;
use super::theme::Palette;
use super::widgets::track::{Track, bucket_count};
use crate::session::Opened;
use crate::session::overview::OverTime;

struct Shown {
    opened: Weak<Opened>,
    query: OverTime,
    timeline: Rc<Timeline>,
    look: (Option<Range<u64>>, Palette),
    _track: Rc<Track>,
}

thread_local! {
    static SHOWN: RefCell<Option<Shown>> = const { RefCell::new(None) };
}

pub(super) async fn draw(scene: &Scene) -> Result<()> {
    let span_ns = scene.span_ns().filter(|_| scene.state.view.is_filtered(scene));
    let strip = by_id("overview").flag("hidden", span_ns.is_none());
    let Some(span_ns) = span_ns else { return Ok(()) };
    let samples = scene.event().map_or(0, |event| event.samples);
    let query = OverTime {
        filter: Filter { time_ns: None, ..scene.filter() },
        lanes: Lanes::Single,
        span_ns,
        buckets: bucket_count(samples),
    };
    let opened = Rc::downgrade(&scene.opened);
    let look = (scene.state.filter.time_ns.clone(), Palette::current());
    let known = SHOWN.with_borrow(|shown| {
        let shown = shown.as_ref().filter(|s| s.query == query && s.opened.ptr_eq(&opened));
        shown.map(|shown| (shown.timeline.clone(), shown.look == look))
    });
    let timeline = match known {
        Some((_, true)) => return Ok(()),
        Some((timeline, false)) => timeline,
        None => Rc::new(ask(query.clone()).await?),
    };
    let track = Rc::new(Track::new(scene, timeline.clone(), 30.0));
    track.connect();
    track.show_range(scene.state.filter.time_ns.as_ref());
    strip.refill([track.root.clone(), track.axis(), track.table()]);
    SHOWN.set(Some(Shown { opened, query, timeline, look, _track: track }));
    Ok(())
}
