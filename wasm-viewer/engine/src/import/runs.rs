//! Lists records that lie in runs of one type, so that any page of them is found without a walk.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use crate::Result;
use crate::records::{Entry, FieldCollector};

/// Records of one type, with whatever finds them.
pub(super) struct Run<T> {
    pub(super) kind: &'static str,
    pub(super) len: u32,
    pub(super) place: T,
}

/// How many records there are of each type that occurs.
pub(super) fn counts<T>(runs: &[Run<T>]) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for run in runs.iter().filter(|run| run.len > 0) {
        *counts.entry(run.kind.into()).or_default() += u64::from(run.len);
    }
    counts
}

/// Visits each run that has records at the positions `range` among those of type `kind`, with
/// their indexes in the run, and the position of the run's start among all records.
pub(super) fn visit<T>(
    runs: &[Run<T>],
    kind: Option<&str>,
    range: Range<u64>,
    mut visit: impl FnMut(&Run<T>, Range<u32>, u64) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let (mut all, mut matched) = (0, 0);
    for run in runs {
        let len = u64::from(run.len);
        if kind.is_none_or(|kind| kind.eq_ignore_ascii_case(run.kind)) {
            let [start, end] =
                [range.start, range.end].map(|at| at.saturating_sub(matched).min(len) as u32);
            if start < end && visit(run, start..end, all)?.is_break() {
                break;
            }
            matched += len;
        }
        all += len;
    }
    Ok(())
}

/// The entry of a record of `file`, whose fields `inspect` shows and whose place it returns.
pub(super) fn entry(
    index: u64,
    kind: &str,
    file: &[u8],
    inspect: impl FnOnce(&mut FieldCollector) -> Option<Range<usize>>,
) -> Entry {
    let mut fields = FieldCollector::default();
    let place = inspect(&mut fields).unwrap_or_default();
    Entry {
        index,
        file: None,
        offset: place.start as u64,
        compressed_at: None,
        kind: kind.into(),
        bytes: file.get(place).unwrap_or_default().to_vec(),
        fields: fields.finish(),
        error: None,
    }
}
