//! The tabs, and which of them a profile can fill.

mod diff;
mod flame;
mod functions;
mod load;
mod machine;
mod records;
pub(super) mod source;
mod summary;
mod timeline;

use profcodec_engine::profile::Format;
use profcodec_engine::query::{EventSummary, Filter};
use serde::{Deserialize, Serialize};

pub(super) use records::Inspected;

use super::client::Result;
use super::dom::{El, button, by_id};
use super::state::{Scene, go};
use super::widgets::blank;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum View {
    #[default]
    Summary,
    Flame,
    Functions,
    Tree,
    Timeline,
    Source,
    Machine,
    Records,
    Diff,
}

/// In the order of their number keys.
const TABS: [(View, &str); 9] = [
    (View::Summary, "Summary"),
    (View::Flame, "Flame graph"),
    (View::Functions, "Functions"),
    (View::Tree, "Call tree"),
    (View::Timeline, "Timeline"),
    (View::Source, "Source"),
    (View::Machine, "Machine"),
    (View::Records, "Records"),
    (View::Diff, "Diff"),
];

impl View {
    /// Whether the profile's format can fill it. If not, it has no tab.
    pub(super) fn is_offered(self, scene: &Scene) -> bool {
        let events = &scene.opened.summary.events;
        match self {
            Self::Summary | Self::Records => true,
            Self::Machine => scene.format() != Format::Fb,
            // Their arcs are not stacks.
            Self::Flame if matches!(scene.format(), Format::Oprofile | Format::Fb) => false,
            Self::Tree => events.iter().any(|event| event.samples > 0 && event.has_stacks),
            Self::Timeline => {
                events.iter().any(|event| event.samples > 0 && event.time_ns.is_some())
            }
            _ => events.iter().any(|event| event.samples > 0),
        }
    }

    pub(super) fn is_filtered(self, scene: &Scene) -> bool {
        let has_figures = |event: &EventSummary| event.samples > 0 || event.weight > 0;
        self != Self::Records && scene.opened.summary.events.iter().any(has_figures)
    }

    pub(super) fn has_details(self, scene: &Scene) -> bool {
        matches!(self, Self::Flame | Self::Functions | Self::Tree | Self::Source)
            && scene.has_samples()
    }
}

pub(super) fn draw_tabs(scene: &Scene) {
    let offered = TABS.into_iter().zip(1..).filter(|((view, _), _)| view.is_offered(scene));
    by_id("tabs").refill(offered.map(|((view, title), key)| {
        button(title, move || go(|state| state.view = view))
            .attr("id", &format!("tab-{key}"))
            .attr("aria-keyshortcuts", &key.to_string())
            .aria("aria-current", view == scene.state.view)
    }));
}

pub(super) async fn build(scene: &Scene) -> Result<El> {
    match scene.state.view {
        view if !view.is_offered(scene) => Ok(blank(
            "This profile has no such view",
            "Its format does not record what the view shows.",
        )),
        View::Machine => machine::build(scene).await,
        View::Records => records::build(scene).await,
        View::Summary => summary::build(scene).await,
        View::Diff => diff::build(scene).await,
        _ if scene.total.samples == 0 => Ok(no_samples(scene)),
        View::Flame => flame::build(scene).await,
        View::Functions => functions::table(scene).await,
        View::Tree => functions::tree(scene).await,
        View::Source => source::build(scene).await,
        View::Timeline => timeline::build(scene).await,
    }
}

fn no_samples(scene: &Scene) -> El {
    if !scene.has_samples() {
        return blank("No samples", "The file holds no samples of this event.");
    }
    let clear = button("Clear the filter", || {
        go(|state| (state.filter, state.only_matches) = (Filter::event(state.filter.event), false));
    });
    blank("No samples pass the filter", "Widen the time range, or remove a transform.").child(clear)
}
