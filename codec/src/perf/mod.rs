//! Linux perf.data, as written by `perf record`, `perf stat record`, simpleperf and hiperf.
//!
//! Decoding has two layers. Framing cuts bytes into borrowed [`RawRecord`]s: use [`File`] for a
//! file in memory, [`Decoder`] for chunks cut anywhere, or [`Framer`] with a buffer of your own.
//! Typed values come on demand, through the [`Layout`] of the record's event: [`Layout::sample`]
//! is a cheap view of a sample, and [`Record::parse`] decodes any record whole.
//! [`Writer`] makes a pipe or a seekable file that stock perf reads.
//!
//! # Writing
//!
//! ```
//! use profcodec::perf::{Attr, Comm, Event, Mmap, Record, Sample, SampleType, Writer};
//! use profcodec::{ByteOrder, SliceFile};
//!
//! let fields = SampleType::IP | SampleType::TID | SampleType::CALLCHAIN;
//! let events = [Event::new(Attr::cpu_clock(1_000_000, fields), "cpu-clock")];
//! let mut buffer = [0; 1024];
//! let mut writer = Writer::pipe(SliceFile::new(&mut buffer), ByteOrder::Little, &events)?;
//!
//! writer.write(0, &Record::user(Comm { pid: 1, tid: 1, name: "firmware".into() }))?;
//! let path = "/firmware.elf".into();
//! writer.write(0, &Record::user(Mmap { pid: 1, tid: 1, start: 0, len: 0x8000, pgoff: 0, path }))?;
//!
//! let stack: &[u64] = &[0x1204, 0x0830];
//! let sample = Sample { pid: 1, tid: 1, ip: 0x1204, callchain: stack.into(), ..Sample::default() };
//! writer.write(0, &Record::user(sample))?;
//!
//! assert!(writer.into_inner().into_written().starts_with(b"PERFILE2"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Reading
//!
//! ```
//! use profcodec::perf::{Body, Events, File, Record};
//!
//! # let bytes = &std::fs::read("../tests/fixtures/perf/v72-fp.data")?;
//! let file = File::parse(bytes)?;
//! // Room for 8 events with 256 ids in all.
//! let mut events: Events<8, 256> = file.events()?;
//! let mut frames = 0;
//! for raw in file.records() {
//!     let raw = raw?;
//!     match Record::parse(&raw, events.layout_for(&raw)?)?.body {
//!         Body::Sample(sample) => frames += sample.callchain.len(),
//!         Body::Mmap2(map) => println!("{:#x} {:?}", map.start, map.path),
//!         _ => {}
//!     }
//! }
//! println!("{frames} frames, recorded on {:?}", file.env()?.hostname);
//! # assert!(frames > 658);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attr;
mod attr_flags;
mod decoder;
mod env;
mod event_name;
mod events;
mod feature;
mod file;
mod frame;
mod header;
mod record;
mod sample;
mod time_order;
mod topology;
mod writer;

pub use crate::field::{List, Text, Words};
pub use attr::{Attr, EventType, StoredAttr};
pub use attr_flags::{AttrFlags, AuxAction, BranchSampleType, ReadFormat, SampleType};
pub use decoder::{Decoder, Piece};
pub use env::Env;
pub use events::Events;
pub use feature::*;
pub use file::File;
pub use frame::{Frame, Framer, RawRecord};
pub use header::{AttrEntry, FeatureSet, FileHeader, Header, Section};
pub use record::*;
pub use sample::*;
pub use topology::{AggrCpuId, Aggregation, CpuList};
pub use writer::{Event, Pipe, Seekable, Writer};
