//! Questions about source lines.

use std::ops::Range;

use profcodec_engine::profile::{CodeAddress, FileId, FunctionId, Location};
use profcodec_engine::query::{
    Annotation, Cost, Filter, Key, LineCost, Order, Row, Subject, annotate, blocks, first_rows,
};
use profcodec_engine::{Error, LineDetail, Options, Profile, Result};
use serde::{Deserialize, Serialize};

use super::{FunctionKey, Label, Loaded, Rows, Session};
use crate::protocol::Query;

/// Up to this many samples, a second import that finds the line of every call takes a moment.
const CALL_SITES_UP_TO: u64 = 200_000;
const LONGEST_LINE: usize = 400;

/// The lines of one function, or of the hottest. [`SourceRows`] then pages through them.
#[derive(Serialize, Deserialize)]
pub(crate) struct OpenSource {
    pub(crate) filter: Filter,
    pub(crate) function: Option<FunctionKey>,
    /// Which of the function's files, if not the costliest.
    pub(crate) path: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Source {
    pub(crate) label: Label,
    /// The files that the function has lines in. Without any, the rows are addresses.
    pub(crate) paths: Vec<String>,
    pub(crate) chosen: usize,
    /// The user's file that the text is from. Without one, the rows are the lines that have a cost.
    pub(crate) text_from: Option<String>,
    /// Whether that file ends before a line that has a cost.
    pub(crate) is_too_short: bool,
    /// The function's costliest row.
    pub(crate) hottest: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SourceRow {
    /// 0 in a row that has an `address`.
    pub(crate) line: u64,
    pub(crate) address: Option<CodeAddress>,
    pub(crate) own: Cost,
    pub(crate) total: Cost,
    pub(crate) text: String,
}

impl Query for OpenSource {
    type Answer = Source;

    async fn answer(self, session: &mut Session) -> Result<Source> {
        let loaded = session.current()?;
        let Profile { sample_records, lines, events, .. } = &loaded.profile;
        let has_calls = !lines.is_empty() && events.rows().iter().any(|event| event.has_stacks);
        if has_calls
            && loaded.options.lines != LineDetail::CallSites
            && *sample_records <= CALL_SITES_UP_TO
        {
            let options = Options { lines: LineDetail::CallSites, ..loaded.options.clone() };
            *loaded = Loaded::import(loaded.inputs.clone(), options, &mut |_| {}).await?;
        }
        let function = loaded.function_or_hottest(self.function, &self.filter)?;
        let Loaded { profile, labels, inputs, source_rows, .. } = loaded;
        let Annotation { files, addresses, .. } =
            annotate(profile, &self.filter, Subject::Function(function));
        let chosen =
            files.iter().position(|file| Some(&file.path) == self.path.as_ref()).unwrap_or(0);
        let text_file =
            files.get(chosen).and_then(|file| inputs.source_file(&profile.lines, &file.path));

        *source_rows = match files.get(chosen) {
            Some(file) => file.lines.iter().map(SourceRow::from).collect(),
            None => (addresses.iter())
                .map(|&(address, own)| SourceRow {
                    address: Some(address),
                    own,
                    total: own,
                    ..SourceRow::default()
                })
                .collect(),
        };
        let costliest =
            source_rows.iter().zip(0..).max_by_key(|(row, _)| (row.own.weight, row.total.weight));
        let (hottest_line, mut hottest) =
            costliest.map_or((0, 0), |(row, index)| (row.line, index));
        let mut is_too_short = false;
        if let Some(text_file) = text_file {
            let text = text_file.source_lines()?;
            let costs = whole_file(profile, &self.filter, files[chosen].file);
            is_too_short = costs.last().is_some_and(|last| last.line as usize > text.len());
            *source_rows = beside(text, &costs);
            hottest = source_rows.partition_point(|row| row.line < hottest_line) as u64;
        }
        Ok(Source {
            label: labels.label(profile, function),
            paths: files.into_iter().map(|file| file.path).collect(),
            chosen,
            text_from: text_file.map(|file| file.path.clone()),
            is_too_short,
            hottest,
        })
    }
}

impl Loaded {
    fn function_or_hottest(
        &mut self,
        key: Option<FunctionKey>,
        filter: &Filter,
    ) -> Result<FunctionId> {
        let Self { profile, labels, selection, .. } = self;
        let hottest = || {
            let selection = selection.of(profile, filter);
            Some(selection.sorted_functions(profile, Order::default()).first()?.0)
        };
        let function = key.and_then(|key| labels.ids.get(&key).copied()).or_else(hottest);
        function.ok_or_else(|| Error::Unavailable("No samples pass the filter.".into()))
    }
}

fn whole_file(profile: &Profile, filter: &Filter, file: FileId) -> Vec<LineCost> {
    annotate(profile, filter, Subject::File(file)).files.pop().unwrap_or_default().lines
}

/// A row for each line of `text`, and then for each cost beyond its end.
fn beside(text: Vec<String>, costs: &[LineCost]) -> Vec<SourceRow> {
    let row = |(text, line): (String, u64)| SourceRow {
        line,
        text: text.chars().take(LONGEST_LINE).collect(),
        ..SourceRow::default()
    };
    let mut rows: Vec<_> = text.into_iter().zip(1..).map(row).collect();
    for cost in costs {
        match rows.get_mut(cost.line as usize - 1).filter(|row| row.line == u64::from(cost.line)) {
            Some(row) => (row.own, row.total) = (cost.own, cost.total),
            None => rows.push(cost.into()),
        }
    }
    rows
}

impl From<&LineCost> for SourceRow {
    fn from(&LineCost { line, own, total }: &LineCost) -> Self {
        Self { line: line.into(), own, total, ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SourceRows(pub(crate) Range<u64>);

impl Query for SourceRows {
    type Answer = Rows<SourceRow>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        Ok(Rows::of(&session.current()?.source_rows, self.0, SourceRow::clone))
    }
}

/// The first rows of the table of lines, each with its function.
#[derive(Serialize, Deserialize)]
pub(crate) struct HotLines(pub(crate) Filter);

impl Query for HotLines {
    type Answer = Vec<(Label, Row)>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let Loaded { profile, labels, hot_lines, .. } = session.current()?;
        let hottest = || first_rows(profile, &self.0, Key::Line, 12).unwrap_or_default().rows;
        let rows = hot_lines.get(&self.0, hottest);
        Ok(rows
            .iter()
            .filter_map(|row| Some((labels.label(profile, row.function?), row.clone())))
            .collect())
    }
}

/// The basic blocks of one function.
#[derive(Serialize, Deserialize)]
pub(crate) struct Blocks(pub(crate) Filter, pub(crate) FunctionKey);

impl Query for Blocks {
    type Answer = Rows<(Location, Cost)>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let Loaded { profile, labels, .. } = session.current()?;
        let rows = labels.ids.get(&self.1).map(|&function| blocks(profile, &self.0, function));
        Ok(Rows::of(&rows.unwrap_or_default(), 0..200, |&row| row))
    }
}
