//! The recordings that tests go through, and their records as the codec decodes them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use profcodec::perf::{Attr, Body, Events, File, Frame, Framer, Layout, RawRecord, Record};
use profcodec_engine::records::Records;

use crate::support::{corpus, files_at, fixture, inputs};

/// A row of `expected.tsv`.
pub(super) struct Expected {
    pub(super) path: PathBuf,
    pub(super) columns: BTreeMap<String, String>,
}

impl Expected {
    pub(super) fn name(&self) -> &str {
        &self.columns["file"]
    }

    pub(super) fn opens_in_perf_6_1(&self) -> bool {
        self.columns["perf_6.1"] != "fails"
    }
}

/// Our fixtures, or the corpus, which includes them.
pub(super) fn recordings(test: &str) -> Vec<Expected> {
    let folder = corpus("perf", test).unwrap_or_else(|| fixture("perf"));
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let mut lines = table.lines().map(|line| line.split('\t').map(String::from));
    let names: Vec<_> = lines.next().unwrap().collect();
    let rows = lines.map(|line| names.iter().cloned().zip(line).collect::<BTreeMap<_, _>>());
    rows.map(|columns| Expected { path: folder.join(&columns["file"]), columns }).collect()
}

pub(super) fn head_bytes(path: &Path) -> Vec<u8> {
    std::fs::read(if path.is_dir() { path.join("data") } else { path.into() }).unwrap()
}

/// Visits every record with its bytes, those inside zstd and `data.N` files too.
pub(super) fn for_each_record(
    path: &Path,
    mut visit: impl FnMut(&RawRecord<'_>, &[u8], &Layout, Option<&Attr>),
) {
    let bytes = head_bytes(path);
    let file = File::parse(&bytes).unwrap();
    let mut events: Box<Events<256, 4096>> = Box::new(file.events().unwrap());
    let mut attrs: Vec<_> = file.attrs().unwrap().map(|entry| entry.unwrap().0.attr).collect();
    let records =
        pollster::block_on(Records::open(&inputs(files_at(path)).unwrap(), &mut |_| {})).unwrap();
    pollster::block_on(records.list(None, 0..u64::MAX, &mut |entry| {
        assert_eq!(entry.error, None, "{path:?}");
        let frame = Framer::new(file.header.order, entry.offset).next(&mut &entry.bytes[..]);
        let Ok(Some(Frame::Record(raw))) = frame else { panic!("{path:?}: {frame:?}") };
        let layout = *events.layout_for(&raw).unwrap();
        if let Body::HeaderAttr(event) = Record::parse(&raw, &layout).unwrap().body {
            attrs.push(event.attr.attr);
        }
        visit(&raw, &entry.bytes, &layout, attrs.get(events.index_of(&raw).unwrap()));
        ControlFlow::Continue(())
    }))
    .unwrap();
}

/// Runs `check` on each recording, and fails with every difference that it finds.
pub(super) fn check_all<'a>(
    recordings: impl IntoIterator<Item = &'a Expected>,
    check: impl Fn(&Expected) -> Result<(), String>,
) {
    let results: Vec<_> = recordings
        .into_iter()
        .map(|file| check(file).map_err(|error| format!("{}: {error}", file.name())))
        .collect();
    assert!(!results.is_empty());
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Names the first place where two lists differ.
pub(super) fn same<T: PartialEq + std::fmt::Debug>(
    ours: impl IntoIterator<Item = T>,
    theirs: impl IntoIterator<Item = T>,
) -> Result<(), String> {
    let (ours, theirs): (Vec<T>, Vec<T>) =
        (ours.into_iter().collect(), theirs.into_iter().collect());
    let only = |a: &[T], b: &[T]| {
        format!(
            "{:x?}",
            a.iter()
                .zip(0..)
                .skip_while(|(item, index)| b.get(*index) == Some(item))
                .take(3)
                .map(|(item, _)| item)
                .collect::<Vec<_>>()
        )
    };
    if ours == theirs {
        return Ok(());
    }
    Err(format!(
        "ours ({}) {} but theirs ({}) {}",
        ours.len(),
        only(&ours, &theirs),
        theirs.len(),
        only(&theirs, &ours)
    ))
}
