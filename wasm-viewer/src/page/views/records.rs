//! Every record of the file, and the chosen one field by field.

use std::cell::Cell;
use std::rc::Rc;

use profcodec_engine::display::{count, counted};
use profcodec_engine::records::{DamagePlace, Entry};
use wasm_bindgen_futures::spawn_local;

use crate::page::client::{Result, ask};
use crate::page::dom::{El, button, el, text};
use crate::page::render::Scope;
use crate::page::state::{Scene, adjust, go};
use crate::page::widgets::grid::{Column, Fetching, Grid, GridRow, Then};
use crate::page::widgets::{blank, bytes, menu};
use crate::session::records::{RecordAt, RecordCounts, RecordRow, RecordRows};

const LISTED_DAMAGE: usize = 3;

/// What the side panel shows.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub(in crate::page) enum Inspected {
    Record(u64),
    Damage(usize),
}

/// The side panel, with the record that it should show once the worker has answered.
struct Inspector {
    panel: El,
    wanted: Cell<u64>,
}

pub(super) async fn build(scene: &Scene) -> Result<El> {
    let overview = ask(RecordCounts).await?;
    let total: u64 = overview.counts.values().sum();
    if total == 0 && overview.damage.is_empty() {
        return Ok(blank("No records", "The file holds nothing but its header."));
    }
    let panel = el("section.inspector").attr("aria-label", "Record").attr("tabindex", "0");
    let inspector = Rc::new(Inspector { panel: panel.clone(), wanted: Cell::new(0) });
    let grid = list(scene.state.record_kind.clone(), inspector).await?;
    let damage = match scene.state.inspected {
        Some(Inspected::Damage(place)) => overview.damage.get(place),
        _ => None,
    };
    match (damage, scene.state.inspected) {
        (Some(damage), _) => {
            panel.with(describe_damage(damage));
            grid.start_at(damage.records_before, false);
        }
        (_, Some(Inspected::Record(index))) if scene.state.record_kind.is_none() => {
            grid.start_at(index, true);
        }
        _ => grid.start_at(0, true),
    }

    let kinds: Vec<_> =
        [None].into_iter().chain(overview.counts.keys().cloned().map(Some)).collect();
    let names = overview.counts.iter().map(|(kind, n)| format!("{kind} ({})", count(*n)));
    let names = [format!("All types ({})", count(total))].into_iter().chain(names).collect();
    let chosen = kinds.iter().position(|kind| *kind == scene.state.record_kind).unwrap_or(0);
    let kinds = menu("record-type", "Record type", names, chosen, move |index| {
        go(|state| (state.record_kind, state.inspected) = (kinds[index].clone(), None));
    });
    let notices = overview.damage.iter().take(LISTED_DAMAGE).enumerate().map(|(place, damage)| {
        let jump = button("Jump to the damage", move || {
            go(|state| {
                (state.record_kind, state.inspected) = (None, Some(Inspected::Damage(place)))
            });
        });
        el("div.damage").with([jump, text("p.bad", &damage.cause).attr("title", &damage.cause)])
    });
    let toolbar = el("div.toolbar").child(kinds.class("wide", true)).with(notices);
    Ok(el("div.beside").with([el("div.pane").with([toolbar, grid.root.clone()]), panel]))
}

async fn list(kind: Option<String>, inspector: Rc<Inspector>) -> Result<Rc<Grid>> {
    let columns = vec![
        Column::new(">Number", "88px"),
        Column::new(">Offset", "104px"),
        Column::new("Type", "156px"),
        Column::new(">Bytes", "64px"),
        Column::new("Fields", "1fr"),
    ];
    let fetch = move |range| -> Fetching {
        let (kind, inspector) = (kind.clone(), inspector.clone());
        Box::pin(async move {
            Ok(ask(RecordRows { kind, range }).await?.map(|record| row(record, inspector.clone())))
        })
    };
    Grid::new(("Records", "grid"), columns, Box::new(fetch)).await
}

fn row(record: RecordRow, inspector: Rc<Inspector>) -> GridRow {
    let element = el("div").with([
        text("div.dim", &count(record.index)),
        text("div.code.dim", &format!("{:#x}", record.offset)),
        text("div.code", &record.kind),
        text("div.dim", &count(record.size as u64)),
        match &record.preview {
            Ok(fields) => text("div.code.dim.spaced", fields),
            Err(cause) => text("div.bad", cause),
        },
    ]);
    let act = move |_| {
        adjust(Scope::Nothing, |state| state.inspected = Some(Inspected::Record(record.index)));
        inspector.wanted.set(record.index);
        spawn_local(inspector.clone().show(record.index));
        Then::Stay
    };
    GridRow { element, is_selected: false, act: Box::new(act) }
}

impl Inspector {
    async fn show(self: Rc<Self>, index: u64) {
        if let Ok(Some(entry)) = ask(RecordAt(index)).await
            && self.wanted.get() == index
        {
            self.panel.refill(describe(&entry));
        }
    }
}

fn describe(entry: &Entry) -> Vec<El> {
    let mut place = format!("{} at {:#x}", counted(entry.bytes.len() as u64, "byte"), entry.offset);
    if let Some(outer) = entry.compressed_at {
        place += &format!(" in the zstd stream, from the record at {outer:#x}");
    }
    place.extend(entry.file.iter().map(|file| format!(" of {file}")));
    let header = el("header")
        .with([text("h2.code", &entry.kind), text("p.dim", &place)])
        .with(entry.error.iter().map(|cause| text("p.bad", cause)));
    [header]
        .into_iter()
        .chain(bytes::annotated(entry.offset, &entry.bytes, &entry.fields))
        .collect()
}

fn describe_damage(damage: &DamagePlace) -> Vec<El> {
    let before = counted(damage.records_before, "whole record");
    let header = el("header").with([
        text("h2", &format!("Damage at {:#x} of {}", damage.offset, damage.file)),
        text("p.bad", &damage.cause),
        text("p.dim", &format!("The figures come from the {before} before it.")),
    ]);
    [header].into_iter().chain(bytes::annotated(damage.offset, &damage.bytes, &[])).collect()
}
