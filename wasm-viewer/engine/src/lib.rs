//! Turns profiler data into figures, for the `profcodec` command and page alike.
//!
//! [`Inputs`] sorts the user's files by content, [`import`] reads one of them into a
//! [`Profile`], and [`query`] and [`export`] answer questions about it. The engine does no I/O
//! of its own: it reads through [`Source`].

pub mod display;
mod error;
pub mod export;
mod import;
mod input;
mod machine;
mod pack;
pub mod profile;
pub mod query;
pub mod records;
mod source;
mod symbols;
mod unwind;

pub use error::{Error, Result};
pub use import::fb::{fb_layout, rewrite_fb};
pub use import::firmware::CaptureTally;
pub use import::oprofile::{OprofileTarget, to_oprofile};
pub use import::{LineDetail, Options, Progress, import, to_perf};
pub use input::{InputFile, Inputs, Spool};
pub use machine::{FileStamp, Machine};
pub use pack::pack;
pub use profile::Profile;
pub use source::Source;
