//! Lanes of activity over time. Dragging across them chooses the filter's time range.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use profcodec_engine::display::{counted, duration};
use profcodec_engine::profile::{Mark, MarkKind};
use profcodec_engine::query::Timeline;
use web_sys::{Event, PointerEvent};

use super::{canvas, table, tooltip};
use crate::page::dom::{El, body, el, text};
use crate::page::state::{Scene, go};
use crate::page::theme::Palette;

/// A shorter drag is a click.
const LEAST_DRAG: f64 = 3.0;

/// As many buckets as the screen can show, but not so many that chance empties some.
pub(in crate::page) fn bucket_count(samples: u64) -> usize {
    (samples / 8).clamp(16, (body().client_width() as u64 / 3).max(16)) as usize
}

pub(in crate::page) struct Track {
    pub(in crate::page) root: El,
    canvas: El,
    range: El,
    scene: Scene,
    timeline: Rc<Timeline>,
    lane_height: f64,
    drag_start: Cell<Option<f64>>,
}

impl Track {
    pub(in crate::page) fn new(scene: &Scene, timeline: Rc<Timeline>, lane_height: f64) -> Self {
        let (canvas, range) = (el("canvas"), el("div.range").flag("hidden", true));
        let root =
            el("div.track").attr("aria-hidden", "true").with([canvas.clone(), range.clone()]);
        root.px("height", lane_height * timeline.lanes.len().max(1) as f64);
        let (scene, drag_start) = (scene.clone(), Cell::new(None));
        Self { root, canvas, range, scene, timeline, lane_height, drag_start }
    }

    pub(in crate::page) fn connect(self: &Rc<Self>) {
        let marks = self.timeline.marks.iter().map(|mark| {
            let line = el("i.mark").class("reboot", mark.kind == MarkKind::Reboot);
            line.css("left", &self.place_of(mark.time_ns))
        });
        self.root
            .with(marks)
            .on_for(self, "pointerdown", |this, pointer: PointerEvent| {
                if pointer.button() == 0 {
                    this.drag_start.set(Some(canvas::position(&this.root, &pointer).0));
                    drop(this.root.set_pointer_capture(pointer.pointer_id()));
                }
            })
            .on_for(self, "pointermove", Self::follow)
            .on_for(self, "pointerup", |this, pointer: PointerEvent| {
                let dragged = this.dragged(&pointer);
                if this.drag_start.take().is_some() && dragged.is_some() {
                    go(|state| state.filter.time_ns = dragged);
                }
            })
            .on("dblclick", |_: Event| go(|state| state.filter.time_ns = None))
            .on("pointerleave", |_: Event| tooltip::hide())
            .on_resize(self, |this| this.paint());
    }

    fn length_ns(&self) -> u64 {
        self.timeline.span_ns.end.saturating_sub(self.timeline.span_ns.start).max(1)
    }

    fn time_at(&self, x: f64) -> u64 {
        let fraction = (x / f64::from(self.root.client_width().max(1))).clamp(0.0, 1.0);
        self.timeline.span_ns.start.saturating_add((fraction * self.length_ns() as f64) as u64)
    }

    /// Where a time lies, as a CSS percentage.
    fn place_of(&self, time_ns: u64) -> String {
        let fraction =
            time_ns.saturating_sub(self.timeline.span_ns.start) as f64 / self.length_ns() as f64;
        format!("{:.3}%", 100.0 * fraction.min(1.0))
    }

    /// The time of the event's first sample, from which people count.
    fn origin_ns(&self) -> u64 {
        self.scene.span_ns().map_or(0, |span| span.start)
    }

    fn clock(&self, time_ns: u64) -> String {
        duration(time_ns.saturating_sub(self.origin_ns()))
    }

    fn dragged(&self, pointer: &PointerEvent) -> Option<Range<u64>> {
        let (from, to) = (self.drag_start.get()?, canvas::position(&self.root, pointer).0);
        ((from - to).abs() >= LEAST_DRAG)
            .then(|| self.time_at(from.min(to))..self.time_at(from.max(to)))
    }

    fn follow(self: &Rc<Self>, pointer: PointerEvent) {
        let lines = if let Some(range) = self.dragged(&pointer) {
            self.show_range(Some(&range));
            let ends = format!("{} – {}", self.clock(range.start), self.clock(range.end));
            [duration(range.end - range.start), ends]
        } else {
            let x = canvas::position(&self.root, &pointer).0;
            let near = self.time_at(x - LEAST_DRAG)..=self.time_at(x + LEAST_DRAG);
            let mark = self.timeline.marks.iter().find(|mark| near.contains(&mark.time_ns));
            [self.clock(self.time_at(x)), mark.map_or("Drag to choose a range".into(), describe)]
        };
        tooltip::show(&pointer, vec![text("p", &lines[0]), text("p.dim", &lines[1])]);
    }

    pub(in crate::page) fn show_range(&self, range: Option<&Range<u64>>) {
        self.range.flag("hidden", range.is_none());
        if let Some(range) = range {
            self.range
                .css("--from", &self.place_of(range.start))
                .css("--to", &self.place_of(range.end));
        }
    }

    fn paint(&self) {
        let (width, lanes) = (f64::from(self.root.client_width()), &self.timeline.lanes);
        let context = canvas::prepare(&self.canvas, width, self.root.client_height().into());
        let snap = canvas::snapper();
        let tallest =
            lanes.iter().flat_map(|lane| &lane.buckets).max().map_or(1.0, |&most| most as f64);
        context.set_fill_style_str(Palette::current().activity());
        for (lane, row) in lanes.iter().zip(1..) {
            let edge = |bucket: usize| snap(bucket as f64 * width / lane.buckets.len() as f64);
            for (bucket, &weight) in
                lane.buckets.iter().enumerate().filter(|(_, weight)| **weight > 0)
            {
                let height = snap((weight as f64 / tallest * (self.lane_height - 4.0)).max(1.0));
                let top = f64::from(row) * self.lane_height - height;
                context.fill_rect(edge(bucket), top, edge(bucket + 1) - edge(bucket), height);
            }
        }
    }

    /// Labels at round times.
    pub(in crate::page) fn axis(&self) -> El {
        let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let step = steps.into_iter().find(|step| self.length_ns() / step < 10).unwrap_or(u64::MAX);
        let (origin, span) = (self.origin_ns(), &self.timeline.span_ns);
        let end = span.end.saturating_sub(origin);
        let (unit_ns, unit) = [(1e9, "s"), (1e6, "ms")]
            .into_iter()
            .find(|(ns, _)| end as f64 >= *ns)
            .unwrap_or((1e3, "µs"));
        let decimals = (0..9)
            .find(|&places| step as f64 * 10f64.powi(places) >= unit_ns)
            .unwrap_or(9) as usize;
        let ticks =
            (span.start.saturating_sub(origin).div_ceil(step)..end.div_ceil(step)).map(|tick| {
                text("span", &format!("{:.decimals$} {unit}", (tick * step) as f64 / unit_ns))
                    .css("left", &self.place_of(origin + tick * step))
            });
        el("div.axis").attr("aria-hidden", "true").with(ticks)
    }

    /// The lanes in tenths of the time, for screen readers.
    pub(in crate::page) fn table(&self) -> El {
        let buckets = self.timeline.lanes.first().map_or(1, |lane| lane.buckets.len());
        let part = buckets.div_ceil(10);
        let start = |bucket| {
            self.timeline.span_ns.start + self.length_ns() / buckets as u64 * bucket as u64
        };
        let starts: Vec<_> = (0..buckets)
            .step_by(part)
            .map(|bucket| format!("From {}", self.clock(start(bucket))))
            .collect();
        let headings: Vec<_> =
            ["Lane"].into_iter().chain(starts.iter().map(String::as_str)).collect();
        let rows = self.timeline.lanes.iter().take(32).map(|lane| {
            let parts = lane
                .buckets
                .chunks(part)
                .map(|part| part.iter().fold(0, |sum: u64, w| sum.saturating_add(*w)));
            let cells = [lane.name.clone()]
                .into_iter()
                .chain(parts.map(|weight| self.scene.weight(weight)));
            cells.map(|cell| text("span", &cell)).collect()
        });
        let marks = self.timeline.marks.iter().take(32);
        let marks = marks
            .map(|mark| text("p", &format!("{} at {}", describe(mark), self.clock(mark.time_ns))));
        el("div.unseen").child(table("Activity over time", &headings, rows.collect())).with(marks)
    }
}

fn describe(mark: &Mark) -> String {
    match mark.kind {
        MarkKind::Lost(lost) => format!("{} lost", counted(lost, "sample")),
        MarkKind::Reboot => "Reboot".into(),
    }
}
