//! The machine that recorded the profile.

use profcodec_engine::display::{bytes, count};
use profcodec_engine::profile::Format;

use super::load;
use crate::page::client::Result;
use crate::page::dom::{El, el, text};
use crate::page::state::Scene;
use crate::page::widgets::{card, facts, table};

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let (main, side) = (el("div.column"), el("div.column"));
    if scene.total.weight > 0 && scene.format() != Format::Firmware {
        main.child(load::by_topology(scene).await?);
    }
    main.child(load::counters(scene).unwrap_or_else(|| events(scene)));
    main.with(load::intervals(scene).await?);
    side.with(recorded_on(scene)).with(environment(scene));
    Ok(el("div.sheet")
        .attr("tabindex", "0")
        .child(el("div").child(el("div.columns").with([main, side]))))
}

/// The facts that most people look for, if the file has any.
pub(super) fn recorded_on(scene: &Scene) -> Option<El> {
    let env = &scene.opened.summary.env;
    let cpus = env.nr_cpus_online.map(|online| match env.nr_cpus_avail {
        Some(present) if present != online => format!("{online} of {present} online"),
        _ => online.to_string(),
    });
    let facts = facts(vec![
        ("Host", env.hostname.clone()),
        ("Kernel", env.os_release.clone()),
        ("Processor", env.cpu_desc.clone()),
        ("Architecture", env.arch.clone()),
        ("CPUs", cpus),
        ("Memory", env.total_mem.map(kibibytes)),
        ("Recorder", env.version.clone()),
        ("Command", Some(env.cmdline.join(" "))),
    ]);
    facts.has_child_nodes().then(|| card("Recorded on", [facts]))
}

fn environment(scene: &Scene) -> Option<El> {
    let env = &scene.opened.summary.env;
    let nodes = env.numa_nodes.iter().map(|node| {
        let (free, total) = (kibibytes(node.mem_free), kibibytes(node.mem_total));
        format!("Node {}: CPUs {}, {free} of {total} free", node.node, node.cpus)
    });
    let sources = env.pmu_mappings.iter().map(|pmu| format!("{} ({})", pmu.name, pmu.kind));
    let facts = facts(vec![
        ("CPU id", env.cpuid.clone()),
        ("CPUs by socket", Some(env.sibling_cores.join(" · "))),
        ("CPUs by core", Some(env.sibling_threads.join(" · "))),
        ("Memory nodes", Some(nodes.collect::<Vec<_>>().join("\n"))),
        ("Event sources", Some(sources.collect::<Vec<_>>().join(", "))),
    ]);
    facts.has_child_nodes().then(|| card("Hardware", [facts]))
}

fn events(scene: &Scene) -> El {
    let rows = scene.opened.summary.events.iter().take(200).map(|event| {
        let cells = [event.name.clone(), count(event.samples), event.unit.format(event.weight)];
        cells.map(|cell| text("span", &cell)).into()
    });
    card("Events", [table("Events", &["Event", ">Samples", ">Total"], rows.collect())])
}

fn kibibytes(size_kib: u64) -> String {
    bytes(size_kib.saturating_mul(1024))
}
