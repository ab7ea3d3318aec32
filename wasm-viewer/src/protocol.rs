//! The messages between page and worker. The worker answers requests in the order that they came.

use profcodec_engine::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::session::{self, Session};

/// A request, sent in an array with the files that it is about.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Adds the files and imports. Answered with a [`session::Opened`].
    Open(session::Open),
    Ask(Question),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply<'a> {
    /// The fraction of an import that is done. More replies follow.
    Progress(f64),
    Answer(&'a [u8]),
    Failure(&'a str),
}

/// A question about the open profile, tied to the type of its answer.
pub(crate) trait Query {
    type Answer: Serialize + DeserializeOwned;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer>;
}

macro_rules! questions {
    ($($module:ident::$query:ident,)*) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Question {
            $($query(session::$module::$query),)*
        }

        impl Question {
            pub(crate) async fn answer(self, session: &mut Session) -> Result<Vec<u8>> {
                match self {
                    $(Self::$query(query) => Ok(encode(&query.answer(session).await?)),)*
                }
            }
        }

        $(impl From<session::$module::$query> for Question {
            fn from(query: session::$module::$query) -> Self {
                Self::$query(query)
            }
        })*
    };
}

questions! {
    diff::DiffFlame,
    diff::DiffRows,
    diff::Swap,
    diff::SwitchSession,
    export::Export,
    options::AcceptUnverified,
    overview::Choices,
    overview::Intervals,
    overview::Load,
    overview::OverTime,
    overview::Ranking,
    records::RecordAt,
    records::RecordCounts,
    records::RecordRows,
    source::Blocks,
    source::HotLines,
    source::OpenSource,
    source::SourceRows,
    stacks::Details,
    stacks::FlameGraph,
    stacks::FunctionRows,
    stacks::Totals,
    stacks::TreeRows,
}

pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(message).expect("every message can be serialised")
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    postcard::from_bytes(bytes).expect("both ends are the same program")
}
