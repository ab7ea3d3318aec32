//! A record's fields and its bytes. Pointing at either lights up both.

use std::cell::Cell;
use std::rc::Rc;

use profcodec_engine::records::Field;
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, KeyboardEvent};

use super::{and_more, table};
use crate::page::dom::{El, el, text};

const LINE: usize = 16;
/// Of a long field, such as a copy of the stack, only so many lines are shown.
const LINES_PER_FIELD: usize = 16;
/// More than the longest call chain, with every other field of a sample.
const MOST_FIELDS: usize = 1200;

/// The table of `fields`, if there are any, and the `bytes` that start at `offset` in the file.
pub(in crate::page) fn annotated(offset: u64, bytes: &[u8], fields: &[Field]) -> Vec<El> {
    let (left_out, fields) =
        (fields.len().saturating_sub(MOST_FIELDS), &fields[..fields.len().min(MOST_FIELDS)]);
    let rows =
        fields.iter().map(|field| vec![text("span.dim", &field.name), text("span", &field.value)]);
    let table = table("Fields", &["Field", "Value"], rows.collect());
    let first_row = table.last_element_child().and_then(|body| body.first_element_child());
    for (index, row) in std::iter::successors(first_row, Element::next_element_sibling).enumerate()
    {
        row.set_attribute("data-field", &index.to_string()).unwrap_throw();
    }
    let scroller = |selector, name| {
        el(selector).attr("tabindex", "0").attr("role", "group").attr("aria-label", name)
    };
    let list = scroller("div.fields.code", "Fields. Arrow keys move.")
        .child(table)
        .with(and_more(left_out as u64));
    let dump = scroller("div.hex.code", "Bytes").with(lines(offset, bytes, fields));

    let (lit, last) = (Rc::new(Cell::new(None)), fields.len().saturating_sub(1));
    for part in [&list, &dump] {
        let lit = lit.clone();
        part.on("mouseover", move |event: Event| {
            let target: Element = event.target().unwrap_throw().unchecked_into();
            let field = target.closest("[data-field]").ok().flatten();
            if let Some(field) =
                field.and_then(|field| field.get_attribute("data-field")?.parse().ok())
            {
                light(&event, &lit, field);
            }
        });
    }
    list.on("keydown", move |event: KeyboardEvent| {
        match &*event.key() {
            "ArrowDown" => light(&event, &lit, lit.get().map_or(0, |field| last.min(field + 1))),
            "ArrowUp" => light(&event, &lit, lit.get().unwrap_or(0).saturating_sub(1)),
            _ => return,
        }
        event.prevent_default();
    });
    [(!fields.is_empty()).then_some(list), (!bytes.is_empty()).then_some(dump)]
        .into_iter()
        .flatten()
        .collect()
}

/// Lights up `field` in both parts of the panel in which `event` happened.
fn light(event: &Event, lit: &Cell<Option<usize>>, field: usize) {
    let source: Element = event.current_target().unwrap_throw().unchecked_into();
    let Some(panel) = source.parent_element() else { return };
    let previous = lit.replace(Some(field));
    for (field, is_lit) in previous.map(|field| (field, false)).into_iter().chain([(field, true)]) {
        let found = panel.query_selector_all(&format!("[data-field='{field}']")).unwrap_throw();
        for part in (0..found.length()).rev().filter_map(|index| found.get(index)) {
            let part: Element = part.unchecked_into();
            part.class_list().toggle_with_force("lit", is_lit).unwrap_throw();
            if is_lit && (event.type_() == "keydown" || !source.contains(Some(&part))) {
                let options = web_sys::ScrollIntoViewOptions::new();
                options.set_block(web_sys::ScrollLogicalPosition::Nearest);
                part.scroll_into_view_with_scroll_into_view_options(&options);
            }
        }
    }
}

fn lines(offset: u64, bytes: &[u8], fields: &[Field]) -> Vec<El> {
    let mut owners = vec![None; bytes.len()];
    for (index, field) in fields.iter().enumerate() {
        owners.get_mut(field.bytes.clone()).unwrap_or_default().fill(Some(index));
    }
    let (mut lines, mut run) = (Vec::new(), 0);
    for (number, (line, owners_here)) in bytes.chunks(LINE).zip(owners.chunks(LINE)).enumerate() {
        let start = number * LINE;
        let goes_on = start > 0 && owners[start - 1] == owners_here[owners_here.len() - 1];
        run = if goes_on { run + 1 } else { 0 };
        if run == LINES_PER_FIELD {
            lines.push(text("div.dim", "…"));
        } else if run < LINES_PER_FIELD {
            let address = text("span.dim", &format!("{:08x} ", offset + start as u64));
            let mut rest = line;
            let runs = owners_here.chunk_by(|a, b| a == b).map(|run| {
                let digits = rest.split_off(..run.len()).unwrap_or_default().iter();
                let span =
                    text("span", &digits.map(|byte| format!(" {byte:02x}")).collect::<String>());
                run[0].map_or(span.clone(), |field| {
                    span.attr("data-field", &field.to_string()).class("odd", field % 2 == 1)
                })
            });
            lines.push(el("div").child(address).with(runs));
        }
    }
    lines
}
