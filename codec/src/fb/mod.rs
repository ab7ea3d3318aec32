//! The feedback file that `fb.h` of SGI's and Open64's compilers describes.
//!
//! A [`Header`] points to a table of [`SectionHeader`]s. The sections hold strings,
//! [`Procedure`]s, [`Call`]s and [`Block`]s, and each procedure owns a run of the last two.
//! The file does not mark its [`Layout`], which is detected. No file by SGI's tools is known, so
//! some meanings are inferred; the fields say which.
//!
//! [`File`] reads and re-encodes a file. [`Builder`] counts in fixed tables, and [`write()`] makes
//! a file from any tables.
//!
//! ```
//! use profcodec::SliceFile;
//! use profcodec::fb::{Builder, File, Layout};
//!
//! let mut counts = Builder::<2, 1, 1>::new();
//! let main = counts.procedure("main", "main.c", 20)?;
//! let work = counts.procedure("work", "main.c", 8)?;
//! let call = counts.call_site(main, 24, work)?;
//! let body = counts.block(work, 10, 9)?;
//! for _ in 0..3 {
//!     counts.count_call(call, 1);
//!     counts.count_block(body, 1);
//! }
//! let mut buffer = [0; 512];
//! let mut out = SliceFile::new(&mut buffer);
//! counts.write(&mut out, Layout::NATIVE)?;
//!
//! let file = File::parse(out.into_written())?;
//! let work = file.procedures().get(1)?;
//! assert_eq!((file.string(work.procname_off)?, work.invocations), (&b"work"[..], 3));
//! assert_eq!(file.blocks_of(&work)?.get(0)?.relative_line, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod encode;
mod file;
mod header;
mod records;
mod writer;

pub use builder::{BlockId, Builder, CallId, ProcedureId};
pub use file::File;
pub use header::{Header, Layout, SectionHeader, SectionType};
pub use records::{Block, Call, Procedure, Record, Records};
pub use writer::{BlockCount, CallCount, ProcedureCounts, write};
