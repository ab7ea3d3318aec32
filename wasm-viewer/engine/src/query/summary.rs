//! What a profile is, at a glance.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Cost, Filter};
use crate::Profile;
use crate::import::firmware::identity::ACCEPT_HINT;
use crate::profile::{
    Counter, CpuPlace, Environment, Event, EventId, Format, FunctionKind, Id, SymbolStatus,
    TruncatedStacks, Unit, Warning,
};

/// What was recorded, where, and what makes it doubtful.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The file's format.
    pub format: Format,
    /// Which of the `sessions` this is.
    pub session: Option<String>,
    /// The sessions of an OProfile directory.
    pub sessions: Vec<String>,
    /// How many samples the file holds, of all events.
    pub samples: u64,
    /// How many samples the recorder dropped.
    pub lost: u64,
    /// The stacks of a firmware capture that do not reach their root, by cause.
    pub truncated_stacks: Vec<TruncatedStacks>,
    /// Whatever makes the figures doubtful.
    pub warnings: Vec<Warning>,
    /// Where it was recorded.
    pub env: Environment,
    /// Where each CPU of that machine lies.
    pub topology: Vec<CpuPlace>,
    /// The events, in the order of their ids.
    pub events: Vec<EventSummary>,
    /// How many records the file holds, by type.
    pub records: BTreeMap<String, u64>,
    /// The modules without names, those with most samples first.
    pub missing_symbols: Vec<MissingSymbols>,
}

/// One event of a [`Summary`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventSummary {
    /// Its name.
    pub name: String,
    /// What its weight counts.
    pub unit: Unit,
    /// How many samples it has.
    pub samples: u64,
    /// Their weight.
    pub weight: u64,
    /// The times of its first and last sample.
    pub time_ns: Option<RangeInclusive<u64>>,
    /// Whether samples have a CPU.
    pub has_cpu: bool,
    /// Whether samples have their callers.
    pub has_stacks: bool,
    /// Whether calls were counted apart from the samples.
    pub has_arcs: bool,
    /// Present if it was counted and not sampled.
    pub counter: Option<Counter>,
}

/// A module whose addresses could not be named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingSymbols {
    /// Its short name.
    pub name: String,
    /// Its path on the recording machine.
    pub path: String,
    /// Its build id in hexadecimal, if the file gives one.
    pub build_id: Option<String>,
    /// How many samples ended in it without a name, of all events.
    pub samples: u64,
    /// Why a file that was found for it is not used.
    pub refused: Option<String>,
}

impl MissingSymbols {
    /// Returns whether [`Options::accept_unverified`](crate::Options::accept_unverified) overrides
    /// the rejection of its file.
    pub fn can_accept_unverified(&self) -> bool {
        self.refused.as_ref().is_some_and(|reason| reason.ends_with(ACCEPT_HINT))
    }
}

/// Summarises a whole profile.
pub fn summary(profile: &Profile) -> Summary {
    Summary {
        format: profile.format,
        session: profile.session.clone(),
        sessions: profile.sessions.clone(),
        samples: profile.sample_records,
        lost: profile.lost,
        truncated_stacks: profile.truncated_stacks.clone(),
        warnings: profile.warnings.clone(),
        env: profile.env.clone(),
        topology: profile.topology.places(),
        events: profile.events.iter().map(|(id, event)| summarise(profile, id, event)).collect(),
        records: profile.record_counts.clone(),
        missing_symbols: missing_symbols(profile),
    }
}

fn summarise(profile: &Profile, id: EventId, event: &Event) -> EventSummary {
    let cost: Cost = Filter::event(id).thread_costs(profile).iter().copied().sum();
    EventSummary {
        name: event.name.clone(),
        unit: event.unit,
        samples: cost.samples,
        weight: cost.weight,
        time_ns: event.samples.span_ns().filter(|_| event.has_time),
        has_cpu: event.has_cpu,
        has_stacks: event.has_stacks,
        has_arcs: !event.arcs.is_empty(),
        counter: event.counter.clone(),
    }
}

fn missing_symbols(profile: &Profile) -> Vec<MissingSymbols> {
    let mut samples_by_module = vec![0; profile.modules.rows().len()];
    for (event, _) in profile.events.iter() {
        for &(stack, cost) in Filter::event(event).stack_costs(profile).iter() {
            if let Some(leaf) = profile.functions_of(stack).next()
                && profile.functions[leaf].kind == FunctionKind::Unnamed
            {
                samples_by_module[profile.functions[leaf].module.index()] += cost.samples;
            }
        }
    }
    let modules = profile.modules.rows().iter().zip(samples_by_module);
    let mut missing: Vec<_> = modules
        .filter_map(|(module, samples)| {
            let refused = match &module.symbols {
                SymbolStatus::Missing => None,
                SymbolStatus::Refused(reason) => Some(reason.clone()),
                SymbolStatus::Loaded(_) | SymbolStatus::NotApplicable => return None,
            };
            let build_id = (!module.build_id.is_empty()).then(|| hex::encode(&module.build_id));
            Some(MissingSymbols {
                name: module.name.clone(),
                path: module.path.clone(),
                build_id,
                samples,
                refused,
            })
        })
        .collect();
    missing.sort_by_key(|module| std::cmp::Reverse(module.samples));
    missing
}
