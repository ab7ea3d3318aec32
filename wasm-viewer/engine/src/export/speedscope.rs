//! speedscope's JSON: shared frames, a profile of all threads together, and one for each thread.

use std::io::{self, Write};

use foldhash::HashMap;
use serde::Serialize;

use super::{for_each_path, printable};
use crate::Profile;
use crate::profile::{FunctionId, Id, ThreadId, Unit};
use crate::query::{Filter, Selection};

#[derive(Serialize)]
struct File {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    shared: Shared,
    profiles: Vec<Sampled>,
}

#[derive(Serialize)]
struct Shared {
    frames: Vec<Frame>,
}

#[derive(Serialize)]
struct Frame {
    name: String,
    file: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sampled {
    #[serde(rename = "type")]
    kind: &'static str,
    name: String,
    unit: &'static str,
    start_value: u64,
    end_value: u64,
    samples: Vec<Vec<FunctionId>>,
    weights: Vec<u64>,
}

impl Sampled {
    fn new(name: &str, unit: Option<Unit>) -> Self {
        Self {
            kind: "sampled",
            name: printable(name).into(),
            unit: if unit == Some(Unit::Nanoseconds) { "nanoseconds" } else { "none" },
            start_value: 0,
            end_value: 0,
            samples: Vec::new(),
            weights: Vec::new(),
        }
    }

    fn push(&mut self, path: &[FunctionId], weight: u64) {
        self.samples.push(path.to_vec());
        self.weights.push(weight);
        self.end_value = self.end_value.saturating_add(weight);
    }
}

/// Writes the samples that pass `filter` for speedscope. Equal stacks are summed, so its
/// "Time Order" view is not in time order.
pub fn speedscope(profile: &Profile, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let unit = profile.events.get(filter.event).map(|event| event.unit);
    let mut all = Sampled::new("All threads", unit);
    Selection::new(profile, filter).paths().for_each(|(path, cost)| all.push(path, cost.weight));

    let mut first_by_tid = HashMap::default();
    let groups: Vec<u32> = (profile.threads.iter())
        .map(|(id, thread)| *first_by_tid.entry(thread.tid).or_insert(id.0))
        .collect();
    let (mut profiles, mut current) = (vec![all], None);
    for_each_path(
        profile,
        filter,
        |thread| groups[thread.index()],
        |group, path, cost| {
            if current.replace(group) != Some(group) {
                let thread = &profile.threads[ThreadId(group)];
                profiles
                    .push(Sampled::new(&format!("{} ({})", thread.final_name, thread.tid), unit));
            }
            profiles.last_mut().into_iter().for_each(|thread| thread.push(path, cost.weight));
        },
    );
    if profiles.len() == 2 {
        profiles.remove(0);
    }

    let frames = (profile.functions.rows().iter()).map(|function| Frame {
        name: printable(&function.name).into(),
        file: printable(&profile.modules[function.module].name).into(),
    });
    let file = File {
        // speedscope knows its own format by this text.
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: "profcodec",
        shared: Shared { frames: frames.collect() },
        profiles,
    };
    Ok(serde_json::to_writer(out, &file)?)
}
