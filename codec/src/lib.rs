//! Encodes and decodes profiler data, on a microcontroller, a server or in a browser.
//!
//! The crate does no I/O and never allocates: the caller hands it bytes and owns every buffer.
//! No input and no short buffer can make it panic. Whatever it decodes, it encodes back to the
//! same bytes, unknown types, flags and tails included.
//!
//! - [`perf`]: Linux perf.data
//! - [`oprofile`]: OProfile sample files, their paths and their ABI descriptor
//! - [`fb`]: SGI and Open64 feedback files
//! - [`wire`]: the compact stream that firmware sends
//!
//! The `defmt` feature implements `defmt::Format` for the public types.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::unreachable
    )
)]

#[cfg(test)]
extern crate std;

mod cursor;
mod error;
pub mod fb;
mod field;
pub mod oprofile;
mod order;
pub mod perf;
mod sink;
pub mod wire;

pub use error::{Error, ErrorKind, Result, WriteError};
pub use order::ByteOrder;
pub use sink::{Inspector, SliceFile, Value};
