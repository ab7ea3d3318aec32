//! OProfile sample files, versions 0x10 to 0x13, of any word size and byte order.
//!
//! A sample file is a hash table from a key to a count, dumped as the writer's C compiler laid
//! it out. With a capacity of N nodes, it holds:
//!
//! | part | content |
//! | --- | --- |
//! | [`Header`] | the event, and what kind of code was sampled |
//! | descriptor | N, and how many nodes are in use |
//! | N [`Node`]s | a key, a count and a link; node 0 is unused |
//! | N buckets | the first node of each chain |
//!
//! An [`Abi`] is the text that gives the size and offset of each field, and a [`Layout`] is one
//! that has been checked. The file's [`SamplePath`] says whose samples it holds, and whether its
//! keys are offsets or [`Arc`]s.
//!
//! ```
//! use profcodec::oprofile::{Abi, File, Header, Histogram, Layout};
//!
//! let mut buffer = [0; 4096];
//! let header = Header { ctr_count: 1000, ..Header::default() };
//! let mut histogram = Histogram::new(&mut buffer, Layout::new(&Abi::NATIVE)?, &header, 128)?;
//! for offset in [0x1204, 0x0830, 0x1204] {
//!     histogram.add(offset, 1)?;
//! }
//!
//! let file = File::parse(histogram.as_bytes())?;
//! assert!(file.nodes().map(|node| (node.key, node.count)).eq([(0x1204, 2), (0x0830, 1)]));
//! # Ok::<(), profcodec::Error>(())
//! ```

mod abi;
mod file;
mod header;
mod histogram;
mod layout;
mod path;
mod platform;

pub use abi::{Abi, AbiKey};
pub use file::{Arc, File, Node};
pub use header::Header;
pub use histogram::Histogram;
pub use layout::Layout;
pub use path::{Image, Leaf, PathParts, SamplePath};
pub use platform::{Platform, Revision};
