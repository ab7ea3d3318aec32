//! The first pass: which firmware ran, what its tasks are called, and what went missing.
//!
//! A capture may start at any byte, so samples can come before the header that explains them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use foldhash::HashMap;
use profcodec::wire::{Counts, Event, Header, Status, VERSION};

use super::Capture;
use crate::Result;
use crate::display::{bytes, counted};
use crate::profile::Warning;

/// Parts of two packets are cut off by the start and the end of any capture.
const EXPECTED_DAMAGE_LEN: u64 = 2 * 255;

const SAMPLE: &str = "SAMPLE";

#[derive(Default)]
pub(super) struct MetadataScan {
    /// The first header of each image tag that has samples.
    pub(super) headers: BTreeMap<u16, Header>,
    /// By image tag. A fault that any status reports stays in it.
    pub(super) statuses: BTreeMap<u16, Status>,
    /// The last status, with the header before it.
    pub(super) latest: Option<(Header, Status)>,
    /// Whether any sample is from a core other than 0.
    pub(super) has_cores: bool,
    /// By image tag and task.
    pub(super) task_names: HashMap<(u16, u16), String>,
    pub(super) counts: Counts,
    /// By [`kind_of`].
    kinds: BTreeMap<&'static str, u64>,
    /// The samples of each image tag.
    samples: BTreeMap<u16, u64>,
    /// Where the first packet after a gap starts, and how many records come before it.
    pub(super) first_gap: Option<(u64, u64)>,
    unsupported_version: Option<u8>,
    unknown_record_count: u64,
}

impl MetadataScan {
    pub(super) async fn run(capture: &Capture, progress: &mut dyn FnMut(u64)) -> Result<Self> {
        let (mut scan, mut tag, mut records) = (Self::default(), 0, 0);
        let mut last_header = None;
        let visit = |offset, event: Event<'_>| {
            if !matches!(event, Event::Sample(_) | Event::Scan(..)) {
                *scan.kinds.entry(kind_of(&event)).or_default() += 1;
            }
            match event {
                Event::Packet { image_tag, .. } => tag = image_tag,
                Event::Sample(_) | Event::Scan(..) => *scan.samples.entry(tag).or_default() += 1,
                Event::Header(header) => {
                    scan.headers.entry(tag).or_insert(header);
                    last_header = Some(header);
                }
                Event::Status(status) => {
                    let merged = scan.statuses.entry(tag).or_default();
                    merged.timer.0 = merged.timer.0.max(status.timer.0);
                    merged.sampling_interrupt =
                        merged.sampling_interrupt.max(status.sampling_interrupt);
                    merged.blocking_interrupt =
                        merged.blocking_interrupt.max(status.blocking_interrupt);
                    scan.latest = last_header.map(|header| (header, status));
                }
                Event::Core { core } => scan.has_cores |= core != 0,
                Event::UnknownRecord { .. } => scan.unknown_record_count += 1,
                Event::TaskName { task, name } => {
                    let name = || String::from_utf8_lossy(name).into_owned();
                    scan.task_names.entry((tag, task)).or_insert_with(name);
                }
                Event::Lost { .. } => _ = scan.first_gap.get_or_insert((offset, records)),
                Event::Unsupported { version } => scan.unsupported_version = Some(version),
                _ => {}
            }
            records += 1;
            ControlFlow::Continue(())
        };
        scan.counts = capture.read(progress, visit).await?;
        // Firmware that is drained before its start sends the header of no code.
        scan.headers.retain(|tag, _| scan.samples.contains_key(tag));
        scan.kinds.extend((scan.counts.samples > 0).then_some((SAMPLE, scan.counts.samples)));
        match scan.unsupported() {
            Some(cause) if scan.counts.packets == 0 => Err(capture.file.error(cause)),
            _ => Ok(scan),
        }
    }

    /// The samples of firmware whose header is not in the capture.
    pub(super) fn count_samples_without_header(&self) -> u64 {
        let unknown = self.samples.iter().filter(|(tag, _)| !self.headers.contains_key(tag));
        unknown.map(|(_, samples)| samples).sum()
    }

    pub(super) fn record_counts(&self) -> BTreeMap<String, u64> {
        self.kinds.iter().map(|(kind, count)| ((*kind).into(), *count)).collect()
    }

    fn unsupported(&self) -> Option<String> {
        let version = self.unsupported_version?;
        Some(format!(
            "the firmware sends version {version} of the stream, and this release of profcodec \
             reads up to version {VERSION}"
        ))
    }

    pub(super) fn warnings(&self, capture: &Capture) -> Vec<Warning> {
        let Counts { dropped, lost, restarts, damaged_bytes, unsupported, .. } = self.counts;
        let mut warnings = capture.warnings.clone();
        let mut warn = |message: String, remedy: Option<&str>| {
            warnings.push(Warning { message, remedy: remedy.map(Into::into) });
        };
        if dropped > 0 {
            warn(
                format!("The firmware's queue was full for {}.", counted(dropped, "sample")),
                Some("Drain it more often, enlarge it, or use a faster link or a lower rate."),
            );
        }
        let text_mode = capture.text_mode_remedy.as_deref();
        let check_link =
            text_mode.or(Some("Check the baud rate, and write logs only between packets."));
        if let Some((offset, _)) = self.first_gap {
            let lost = counted(lost, "sample");
            warn(
                format!("The link lost {lost}. The first gap ends at byte {offset} of the stream."),
                check_link,
            );
        } else if damaged_bytes > EXPECTED_DAMAGE_LEN {
            let len = bytes(damaged_bytes);
            warn(format!("{len} of the capture is neither packets nor text."), check_link);
        }
        if restarts > 0 {
            let restarts = counted(restarts, "restart");
            warn(format!("The capture spans {restarts}. The runs are shown end to end."), None);
        }
        if let Some(cause) = self.unsupported() {
            warn(format!("{} left out: {cause}.", counted(unsupported, "packet")), None);
        }
        if self.unknown_record_count > 0 {
            let records = counted(self.unknown_record_count, "record");
            warn(
                format!("Skipped {records} of a kind that this release does not know."),
                Some("Use a newer profcodec to read them."),
            );
        }
        if let samples @ 1.. = self.count_samples_without_header() {
            warn(
                format!(
                    "No header says which firmware sent {}, so no ELF file can be checked against it.",
                    counted(samples, "sample")
                ),
                Some("Capture for longer: the header repeats every 512 samples."),
            );
        }
        warnings
    }
}

/// The name of a record's type.
pub(super) fn kind_of(event: &Event<'_>) -> &'static str {
    match event {
        Event::Packet { .. } => "PACKET",
        Event::Header(_) => "HEADER",
        Event::TaskName { .. } => "TASK_NAME",
        Event::Status(_) => "STATUS",
        Event::Sample(_) | Event::Scan(..) => SAMPLE,
        Event::Weight(_) => "WEIGHT",
        Event::Ticks { .. } => "TICKS",
        Event::Core { .. } => "CORE",
        Event::Paused { .. } => "PAUSED",
        Event::Dropped { .. } => "DROPPED",
        Event::Lost { .. } => "LOST",
        Event::Restart => "RESTART",
        Event::ClockWrap => "CLOCK_WRAP",
        Event::Text { .. } => "TEXT",
        Event::Damage { .. } => "DAMAGE",
        Event::Unsupported { .. } => "UNSUPPORTED",
        _ => "UNKNOWN",
    }
}
