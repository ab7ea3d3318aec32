//! Lists a capture's records. Those in a packet have its offset, and no bytes of their own, since
//! the packet is COBS-encoded as a whole.

use std::ops::{ControlFlow, Range};

use profcodec::wire::{Context, Event, INTERRUPTED, SampleInfo, StackWord, Weight, WordKind};

use super::Capture;
use super::metadata::{MetadataScan, kind_of};
use crate::records::{DamagePlace, Entry, Field, Overview, Visit};
use crate::{Progress, Result};

/// The longest packet. Longer text or damage is shown this far.
const SHOWN_LEN: u64 = 255;

pub(crate) async fn overview(
    capture: &Capture,
    progress: &mut dyn FnMut(Progress),
) -> Result<Overview> {
    let total = capture.size();
    let metadata =
        MetadataScan::run(capture, &mut |done| progress(Progress { done, total })).await?;
    let gap = metadata.first_gap.map(|(offset, records_before)| DamagePlace {
        file: capture.file.path.clone(),
        offset,
        bytes: capture.file.read_up_to(offset, 64).unwrap_or_default(),
        records_before,
        cause: "packets before this one were damaged or lost".into(),
    });
    let (counts, warnings) = (metadata.record_counts(), metadata.warnings(capture));
    Ok(Overview { counts, damage: gap.into_iter().collect(), warnings })
}

pub(crate) async fn list(
    capture: &Capture,
    kind: Option<&str>,
    range: Range<u64>,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let (mut index, mut position) = (0, 0);
    let visit = |offset, event: Event<'_>| {
        if kind.is_none_or(|kind| kind.eq_ignore_ascii_case(kind_of(&event))) {
            if range.contains(&position) {
                visit(entry(capture, index, offset, &event))?;
            }
            position += 1;
        }
        index += 1;
        if position < range.end { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    capture.read(&mut |_| {}, visit).await.map(drop)
}

fn entry(capture: &Capture, index: u64, offset: u64, event: &Event<'_>) -> Entry {
    let has_bytes = matches!(
        event,
        Event::Packet { .. }
            | Event::Text { .. }
            | Event::Damage { .. }
            | Event::Unsupported { .. }
    );
    let read = capture.file.read_up_to(offset, if has_bytes { SHOWN_LEN } else { 0 });
    let error = read.as_ref().err().map(ToString::to_string);
    let mut bytes = read.unwrap_or_default();
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    let field = |(name, value): (String, String)| Field { name, value, bytes: 0..bytes.len() };
    let fields = values(event, &bytes).into_iter().map(field).collect();
    let kind = kind_of(event).into();
    Entry { index, file: None, offset, compressed_at: None, kind, bytes, fields, error }
}

fn values(event: &Event<'_>, bytes: &[u8]) -> Vec<(String, String)> {
    let number = |name: &str, value: u64| (name.into(), value.to_string());
    let hex = |name: &str, value: u32| (name.into(), format!("{value:#x}"));
    let text = |name: &str, value| (name.into(), format!("{:?}", String::from_utf8_lossy(value)));
    let describe_context = |context| match context {
        Context::Task(task) => number("task", task.into()),
        Context::Interrupt(interrupt) => number("interrupt", interrupt.into()),
    };
    let describe_weight = |weight: Weight| {
        [number("periods", weight.periods().into()), number("is_late", weight.is_late().into())]
    };
    match *event {
        Event::Packet { image_tag, time } => {
            vec![hex("image_tag", image_tag.into()), number("time", time.into())]
        }
        Event::Header(header) => vec![
            number("architecture", header.architecture.0.into()),
            hex("code_start", header.code_start),
            number("code_len", header.code_len.into()),
            hex("code_crc", header.code_crc),
            number("clock_hz", header.clock_hz.into()),
            number("period_ticks", header.period_ticks.into()),
        ],
        Event::TaskName { task, name } => vec![number("task", task.into()), text("name", name)],
        Event::Sample(sample) => {
            let callers = sample.callers.iter().enumerate().map(|(index, &address)| {
                let name = format!("callers[{index}]");
                if address == INTERRUPTED {
                    (name, "INTERRUPTED".into())
                } else {
                    hex(&name, address)
                }
            });
            let time = number("time", sample.time.into());
            let fixed = [
                time,
                describe_context(sample.context),
                hex("pc", sample.pc),
                hex("link", sample.link),
            ];
            fixed.into_iter().chain(callers).collect()
        }
        Event::Dropped { samples } | Event::Lost { samples } => {
            vec![number("samples", samples.into())]
        }
        Event::Scan(SampleInfo { time, weight, context }, scan) => {
            let mut fields = vec![number("time", time.into()), describe_context(context)];
            fields.extend(describe_weight(weight));
            fields.push(hex("pc_offset", scan.pc_offset));
            let Some((&link, words)) = scan.words.split_last() else { return fields };
            fields.push(number("sp_depth", link.depth().saturating_sub(1).into()));
            if link.kind() != Some(WordKind::NextStack) {
                fields.push(("link".into(), describe_word(link)));
            }
            let describe =
                |word: &StackWord| (format!("stack[{}]", word.depth()), describe_word(*word));
            fields.into_iter().chain(words.iter().rev().map(describe)).collect()
        }
        Event::Weight(weight) => describe_weight(weight).into(),
        Event::Status(status) => vec![
            number("timer", status.timer.0.into()),
            number("sampling_interrupt", status.sampling_interrupt.into()),
            number("blocking_interrupt", status.blocking_interrupt.into()),
        ],
        Event::Ticks { ticks } => vec![number("ticks", ticks.into())],
        Event::Core { core } => vec![number("core", core.into())],
        Event::Paused { periods } => vec![number("periods", periods.into())],
        Event::UnknownRecord { head, payload } => {
            vec![hex("head", head), ("payload".into(), hex::encode(payload))]
        }
        Event::Text { len } => vec![number("len", len), text("text", bytes)],
        Event::Damage { len } => vec![number("len", len)],
        Event::Unsupported { version } => vec![number("version", version.into())],
        _ => Vec::new(),
    }
}

fn describe_word(word: StackWord) -> String {
    match word.kind() {
        Some(WordKind::Code { offset }) => format!("code_start+{offset:#x}"),
        Some(kind) => format!("{kind:?}"),
        None => format!("{:#x}", word.0),
    }
}
