//! Requests that import the open profile again with other options.

use profcodec_engine::{Options, Result};
use serde::{Deserialize, Serialize};

use super::{Loaded, Memo, Opened, Session};
use crate::protocol::Query;

/// Uses a firmware's ELF file although its code does not match the capture's checksum.
#[derive(Serialize, Deserialize)]
pub(crate) struct AcceptUnverified;

impl Query for AcceptUnverified {
    type Answer = Opened;

    async fn answer(self, session: &mut Session) -> Result<Opened> {
        let loaded = session.current()?;
        let options = Options { accept_unverified: true, ..loaded.options.clone() };
        *loaded = Loaded::import(loaded.inputs.clone(), options, &mut |_| {}).await?;
        session.comparison = Memo::default();
        session.describe(false)
    }
}
