//! Files to save.

use profcodec_engine::query::{Basis, Direction, Filter, Key, report};
use profcodec_engine::{Result, export};
use serde::{Deserialize, Serialize};

use super::{FunctionKey, Loaded, Session};
use crate::protocol::Query;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Target {
    Folded,
    Pprof,
    Speedscope,
    Svg,
    Table(Key),
    Changes,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Export {
    pub(crate) target: Target,
    pub(crate) filter: Filter,
    pub(crate) direction: Direction,
    pub(crate) zoom: Vec<FunctionKey>,
    pub(crate) basis: Basis,
}

impl Query for Export {
    type Answer = Vec<u8>;

    async fn answer(self, session: &mut Session) -> Result<Vec<u8>> {
        let Loaded { profile, labels, .. } = session.current()?;
        let (filter, mut file) = (&self.filter, Vec::new());
        let out = &mut file;
        match self.target {
            Target::Folded => export::folded(profile, filter, out),
            Target::Pprof => export::pprof(profile, filter, out),
            Target::Speedscope => export::speedscope(profile, filter, out),
            Target::Svg => {
                export::svg(profile, filter, self.direction, &labels.path(&self.zoom), out)
            }
            Target::Table(key) => export::report_csv(&report(profile, filter, key)?, out),
            Target::Changes => {
                export::diff_csv(session.comparison(filter)?.0.table(self.basis), out)
            }
        }?;
        Ok(file)
    }
}
