//! Lists the header and the nodes of each sample file.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use profcodec::oprofile::Arc;

use super::Tree;
use super::reader::{Reader, SampleFile};
use crate::import::runs::{self, Run};
use crate::records::{Entry, Field, Overview, Visit};
use crate::{InputFile, Result};

const HEADER: &str = "HEADER";

pub(crate) struct Listing {
    tree: Tree,
    runs: Vec<Run<InputFile>>,
}

/// The type and number of a file's records.
fn records(file: &SampleFile<'_>) -> [(&'static str, u32); 2] {
    [(HEADER, 1), (if file.has_arcs { "ARC" } else { "COUNT" }, file.file.nodes().len() as u32)]
}

pub(super) fn count_records(file: &SampleFile<'_>, counts: &mut BTreeMap<String, u64>) {
    for (kind, len) in records(file).into_iter().filter(|&(_, len)| len > 0) {
        *counts.entry(kind.into()).or_default() += u64::from(len);
    }
}

impl Listing {
    pub(crate) fn open(tree: &Tree) -> Result<(Self, Overview)> {
        let (session, choice) = tree.choose(None)?;
        let (mut reader, mut runs) = (Reader::new(tree), Vec::new());
        for file in &session.sample_files {
            let found = reader.read(file, records).into_iter().flatten();
            runs.extend(found.map(|(kind, len)| Run { kind, len, place: file.clone() }));
        }
        let warnings = choice.into_iter().chain(reader.finish()?).collect();
        let overview = Overview { counts: runs::counts(&runs), warnings, ..Overview::default() };
        Ok((Self { tree: tree.clone(), runs }, overview))
    }

    pub(crate) fn list(
        &self,
        kind: Option<&str>,
        range: Range<u64>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        runs::visit(&self.runs, kind, range, |run, mut indexes, start| {
            let mut reader = Reader::new(&self.tree);
            let flow = reader.read(&run.place, |file| {
                indexes.try_for_each(|index| visit(self.entry(run, file, index, start)))
            });
            reader.finish().map(|_| flow.unwrap_or(ControlFlow::Continue(())))
        })
    }

    fn entry(&self, run: &Run<InputFile>, file: &SampleFile<'_>, index: u32, start: u64) -> Entry {
        let record = if run.kind == HEADER { 0 } else { index + 1 };
        let mut entry = runs::entry(start + u64::from(index), run.kind, file.bytes, |fields| {
            file.file.inspect(record, fields)
        });
        if self.runs.len() > 2 {
            entry.file = Some(run.place.path[file.parts.folder.len()..].into());
        }
        if file.has_arcs
            && record > 0
            && let Some(node) = file.file.node(index)
        {
            let (arc, bytes) = (Arc::from(node.key), entry.fields[0].bytes.clone());
            let half = |(name, key): (&str, u32)| Field {
                name: name.into(),
                value: format!("{key:#x}"),
                bytes: bytes.clone(),
            };
            entry.fields.splice(1..1, [("caller", arc.caller), ("callee", arc.callee)].map(half));
        }
        entry
    }
}
