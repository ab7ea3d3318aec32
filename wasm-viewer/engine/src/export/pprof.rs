//! pprof's gzipped protocol buffer, after `proto/profile.proto` in github.com/google/pprof.

use std::cmp::Reverse;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;

use super::{for_each_path, printable};
use crate::Profile;
use crate::profile::{Id, Module, ThreadId, Unit};
use crate::query::Filter;

/// Writes the samples that pass `filter` for `go tool pprof`, labelled with their thread.
pub fn pprof(profile: &Profile, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let mut strings = Strings::default();
    strings.index("");
    let mut message = ProfileMessage::default();
    let (event, unit) = match profile.events.get(filter.event) {
        Some(event) if event.unit == Unit::Nanoseconds => (&*event.name, "nanoseconds"),
        Some(event) => (&*event.name, "count"),
        None => ("weight", "count"),
    };
    // pprof shows the last type unless it is asked for another.
    for (kind, unit) in [("samples", "count"), (event, unit)] {
        message
            .sample_type
            .push(ValueType { kind: strings.index(kind), unit: strings.index(unit) });
    }

    let mut is_used = vec![false; profile.functions.rows().len()];
    let mut weights = vec![0_u64; profile.modules.rows().len()];
    let mut first_by_label = HashMap::default();
    let groups: Vec<u32> = (profile.threads.iter())
        .map(|(id, it)| *first_by_label.entry((&it.name, it.pid, it.tid)).or_insert(id.0))
        .collect();
    for_each_path(
        profile,
        filter,
        |thread| groups[thread.index()],
        |thread, path, cost| {
            let thread = &profile.threads[ThreadId(thread)];
            let labels = [
                ("thread", thread.name.clone()),
                ("pid", thread.pid.to_string()),
                ("tid", thread.tid.to_string()),
            ];
            let label = labels
                .map(|(key, text)| Label { key: strings.index(key), text: strings.index(&text) });
            for &function in path {
                is_used[function.index()] = true;
                let weight = &mut weights[profile.functions[function].module.index()];
                *weight = weight.saturating_add(cost.weight);
            }
            message.sample.push(Sample {
                location_id: path.iter().rev().map(|&function| message_id(function)).collect(),
                value: [cost.samples, cost.weight].map(|n| n.try_into().unwrap_or(i64::MAX)).into(),
                label: label.into(),
            });
        },
    );
    // The first mapping must be the main binary: of the programs, the one most often on a stack.
    let mut modules = Vec::from_iter(profile.modules.iter());
    modules.sort_by_key(|(id, module)| Reverse((is_program(module), weights[id.index()])));
    for (id, module) in modules {
        message.mapping.push(Mapping {
            id: message_id(id),
            filename: strings.index(if module.path.is_empty() {
                &module.name
            } else {
                &module.path
            }),
            build_id: strings.index(&hex::encode(&module.build_id)),
            has_functions: true,
        });
    }
    for (id, function) in profile.functions.iter().filter(|(id, _)| is_used[id.index()]) {
        let (id, mapping_id) = (message_id(id), message_id(function.module));
        message.function.push(Function { id, name: strings.index(&function.name) });
        message.location.push(Location { id, mapping_id, line: vec![Line { function_id: id }] });
    }
    message.string_table = strings.table;

    let mut gzip = GzEncoder::new(out, Compression::fast());
    gzip.write_all(&message.encode_to_vec())?;
    gzip.try_finish()
}

fn is_program(Module { name, is_kernel, .. }: &Module) -> bool {
    !(*is_kernel || name.starts_with('[') || name.ends_with(".so") || name.contains(".so."))
}

/// pprof's ids start at 1.
fn message_id(id: impl Id) -> u64 {
    id.index() as u64 + 1
}

#[derive(Default)]
struct Strings {
    table: Vec<String>,
    indexes: HashMap<String, i64>,
}

impl Strings {
    fn index(&mut self, text: &str) -> i64 {
        *self.indexes.entry(text.into()).or_insert_with(|| {
            self.table.push(printable(text).into());
            self.table.len() as i64 - 1
        })
    }
}

#[derive(Message)]
struct ProfileMessage {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    kind: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = "1")]
    key: i64,
    #[prost(int64, tag = "2")]
    text: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    filename: i64,
    #[prost(int64, tag = "6")]
    build_id: i64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
}
