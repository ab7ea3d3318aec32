//! The profcodec page, which is two programs:
//!
//! - `page` runs on the main thread and only draws. It is small, so the page is up at once.
//! - `worker` reads the user's files and keeps a `session`, which asks the engine for figures. It
//!   is fetched when the user reaches for a file.
//!
//! They exchange the postcard messages of `protocol`, and an answer holds only what is on screen.
#![cfg(target_arch = "wasm32")]

mod page;
mod protocol;
mod session;
mod worker;

pub use page::start_page;
pub use worker::{FileSource, start_worker};
