//! Questions about the file's records. They are indexed when the first is asked.

use std::ops::{ControlFlow, Range};

use profcodec_engine::Result;
use profcodec_engine::records::{Entry, Field, Overview, Records};
use serde::{Deserialize, Serialize};

use super::{Loaded, Rows, Session};
use crate::protocol::Query;

/// About what a row has room for.
const PREVIEW_LEN: usize = 200;

impl Loaded {
    async fn records(&mut self) -> Result<&Records> {
        let records = match self.records.take() {
            Some(records) => records,
            None => {
                let mut inputs = self.inputs.clone();
                self.options.session.iter().try_for_each(|name| inputs.keep_session(name))?;
                Records::open(&inputs, &mut |_| {}).await?
            }
        };
        Ok(self.records.insert(records))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordCounts;

impl Query for RecordCounts {
    type Answer = Overview;

    async fn answer(self, session: &mut Session) -> Result<Overview> {
        Ok(session.current()?.records().await?.overview.clone())
    }
}

/// The records of one type, or of all.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordRows {
    pub(crate) kind: Option<String>,
    pub(crate) range: Range<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordRow {
    pub(crate) index: u64,
    pub(crate) offset: u64,
    pub(crate) kind: String,
    pub(crate) size: usize,
    /// Its first fields, or why it has none.
    pub(crate) preview: Result<String, String>,
}

impl Query for RecordRows {
    type Answer = Rows<RecordRow>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let (records, mut rows) = (session.current()?.records().await?, Vec::new());
        let mut keep = |Entry { index, offset, kind, bytes, fields, error, .. }| {
            let mut preview = String::new();
            let is_header = |field: &&Field| ["type", "misc", "size"].contains(&&*field.name);
            for field in fields.iter().skip_while(is_header) {
                if preview.len() < PREVIEW_LEN {
                    preview += &format!("{}={}  ", field.name, field.value);
                }
            }
            let preview = error.map_or(Ok(preview), Err);
            rows.push(RecordRow { index, offset, kind, size: bytes.len(), preview });
            ControlFlow::Continue(())
        };
        records.list(self.kind.as_deref(), self.range, &mut keep).await?;
        let counts = &records.overview.counts;
        let count =
            self.kind.map_or(Some(counts.values().sum()), |kind| counts.get(&kind).copied());
        Ok(Rows { count: count.unwrap_or_default(), rows })
    }
}

/// The whole record at this position among those of all types.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordAt(pub(crate) u64);

impl Query for RecordAt {
    type Answer = Option<Entry>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let mut found = None;
        let mut keep = |entry| {
            found = Some(entry);
            ControlFlow::Break(())
        };
        session.current()?.records().await?.list(None, self.0..self.0 + 1, &mut keep).await?;
        Ok(found)
    }
}
