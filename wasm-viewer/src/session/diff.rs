//! Questions about the open profile beside the one before it.

use std::cell::OnceCell;
use std::ops::Range;

use profcodec_engine::profile::FunctionId;
use profcodec_engine::query::{
    Basis, Change, Comparison, Cost, Diff, DiffBox, Direction, Filter, matches, stable_name,
};
use profcodec_engine::{Error, Options, Result};
use serde::{Deserialize, Serialize};

use super::stacks::Graph;
use super::{FunctionKey, Label, Loaded, Memo, Opened, Rows, Session};
use crate::protocol::Query;

/// A comparison, with its table by each basis once that has been asked for.
pub(super) struct Compared {
    comparison: Comparison,
    tables: [OnceCell<Diff>; 2],
}

impl Compared {
    pub(super) fn table(&self, basis: Basis) -> &Diff {
        self.tables[basis as usize].get_or_init(|| self.comparison.table(basis))
    }
}

impl Session {
    pub(super) fn comparison(&mut self, filter: &Filter) -> Result<(&Compared, &Loaded)> {
        let (Some(before), Some(after)) = (&self.baseline, &self.current) else {
            return Err(Error::Unavailable("Open a second profile to compare with.".into()));
        };
        let comparison = self.comparison.get(filter, || {
            let comparison = Comparison::new(&before.profile, &after.profile, filter);
            let comparison = comparison.map_err(|cause| cause.to_string())?;
            Ok(Compared { comparison, tables: Default::default() })
        });
        Ok((comparison.as_ref().map_err(|cause| Error::Unavailable(cause.clone()))?, after))
    }
}

/// Makes the earlier profile the open one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Swap;

impl Query for Swap {
    type Answer = Opened;

    async fn answer(self, session: &mut Session) -> Result<Opened> {
        if let Some(baseline) = &session.baseline {
            session.inputs = baseline.inputs.clone();
            session.comparison = Memo::default();
            std::mem::swap(&mut session.baseline, &mut session.current);
        }
        session.describe(true)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DiffFlame {
    pub(crate) filter: Filter,
    pub(crate) search: String,
    pub(crate) basis: Basis,
    pub(crate) direction: Direction,
    pub(crate) zoom: Vec<FunctionKey>,
    pub(crate) resolution: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DiffGraph {
    pub(crate) graph: Graph,
    pub(crate) totals: [Cost; 2],
    pub(crate) root: DiffBox,
    /// One for each box of the graph.
    pub(crate) changes: Vec<DiffBox>,
}

impl Query for DiffFlame {
    type Answer = DiffGraph;

    async fn answer(self, session: &mut Session) -> Result<DiffGraph> {
        let (Compared { comparison, .. }, _) = session.comparison(&self.filter)?;
        let functions = &comparison.functions;
        let find = |key| functions.iter().find(|(_, (name, _))| FunctionKey::of(name) == key);
        let zoom: Vec<_> = self.zoom.iter().map_while(|&key| Some(find(key)?.0)).collect();
        let (flame, root, changes) =
            comparison.flame(self.basis, self.direction, &zoom, self.resolution);
        let matches = matches(&self.search);
        let describe = |id: FunctionId| {
            let (name, module) = functions[id].clone();
            let (key, is_found) =
                (FunctionKey::of(&name), !self.search.is_empty() && matches(&name));
            (Label { key, name, module, ..Label::default() }, is_found)
        };
        let graph = Graph::new(&zoom, flame, &describe);
        Ok(DiffGraph { graph, totals: comparison.totals, root, changes })
    }
}

/// The changes that the search finds, each with its function in the open profile.
#[derive(Serialize, Deserialize)]
pub(crate) struct DiffRows {
    pub(crate) filter: Filter,
    pub(crate) search: String,
    pub(crate) basis: Basis,
    pub(crate) range: Range<u64>,
}

impl Query for DiffRows {
    type Answer = Rows<(Change, Option<FunctionKey>)>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let (comparison, Loaded { profile, labels, .. }) = session.comparison(&self.filter)?;
        let (all, matches) = (&comparison.table(self.basis).rows, matches(&self.search));
        let rows: Vec<_> = all.iter().filter(|row| matches(&row.name)).collect();
        Ok(Rows::of(&rows, self.range, |&row| {
            let found = profile.functions.iter().find(|(_, function)| {
                function.name.starts_with(&row.name) && stable_name(&function.name) == row.name
            });
            (row.clone(), found.map(|(id, _)| labels.label(profile, id).key))
        }))
    }
}

/// Opens another session of the same OProfile directory, to be compared with the open one.
#[derive(Serialize, Deserialize)]
pub(crate) struct SwitchSession(pub(crate) String);

impl Query for SwitchSession {
    type Answer = Opened;

    async fn answer(self, session: &mut Session) -> Result<Opened> {
        let options = Options { session: Some(self.0), ..Options::default() };
        let loaded =
            Loaded::import(session.current()?.inputs.clone(), options, &mut |_| {}).await?;
        (session.baseline, session.comparison) = (session.current.replace(loaded), Memo::default());
        session.describe(true)
    }
}
