//! Imports the stream that firmware sends.
//!
//! The firmware sends the return addresses that it finds on its stack. Here those are checked
//! against the machine code in its ELF file, which is first checked against the stream's header.

mod breakpoint;
mod capture;
mod code;
mod diagnosis;
mod frame_table;
mod hex;
pub(crate) mod identity;
mod listing;
mod memory;
mod metadata;
mod program;
mod reader;
mod sample_stats;
mod session;
mod tally;
mod text_mode;
mod to_perf;
mod unwind;
mod vector_table;

use std::ops::ControlFlow;

pub(crate) use capture::Capture;
use foldhash::HashMap;
pub(crate) use listing::{list, overview};
use reader::{ThreadKey, ValidatedSample};
use session::{Firmware, Session};
pub use tally::CaptureTally;
pub(super) use to_perf::to_perf;
use unwind::{Marker, StackEntry};

use super::cache::Cache;
use super::{LineDetail, Options, Progress};
use crate::profile::{Event, Format, Sample, Samples, Thread, ThreadId, TruncatedStacks, Unit};
use crate::symbols::{Address, Finder, Image, ImageId, ImageKind, Origin, Place, Symbolizer};
use crate::{Inputs, Profile, Result};

const EVENT_NAME: &str = "cpu-clock";

pub(super) async fn import(
    capture: &Capture,
    inputs: &Inputs,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile> {
    let session = Session::open(capture, inputs, options, progress).await?;
    let mut profile = Profile {
        format: Format::Firmware,
        sample_records: session.metadata.counts.samples,
        lost: session.lost(),
        record_counts: session.metadata.record_counts(),
        ..Profile::default()
    };
    profile.env.arch = session.architecture().map(Into::into);

    let mut symbolizer = Symbolizer::new(Finder::new(inputs, options, Origin::default()));
    let images: Vec<_> = session
        .firmware
        .iter()
        .map(|firmware| symbolizer.declare(create_image(firmware)))
        .collect();
    let mut samples = Samples::default();
    let mut threads = Threads::default();
    let mut resolved = Vec::new();
    let mut stack = Vec::new();
    let mut cache = Cache::new(profile.sample_records, 15);
    let add = |sample: ValidatedSample<'_>| {
        let ValidatedSample { thread, time_ns, weight_ns, pc, entries } = sample;
        let index = thread.firmware;
        resolved.clear();
        resolved.extend(entries.iter().copied().map(StackEntry::code_address).map(|address| {
            let key = address.map_or_else(|marker| u64::MAX - marker as u64, u64::from);
            cache.get(index as u32, key, || {
                resolve_address(
                    address,
                    &session.firmware[index],
                    images[index],
                    &mut symbolizer,
                    &mut profile,
                )
            })
        }));
        stack.clear();
        stack.extend(resolved.iter().map(|resolved| resolved.frame));
        // A marker has no line, so the line of the code under it needs the longer form.
        let marker_count = entries.iter().take_while(|entry| entry.code_address().is_err()).count();
        let lines = match options.lines {
            LineDetail::CallSites => Place::call_sites(&mut profile, &resolved),
            _ if marker_count > 0 => Place::join_lines(&mut profile, &resolved[..=marker_count]),
            _ => resolved[0].lines,
        };
        samples.push(Sample {
            time_ns: if session.has_time { time_ns } else { 0 },
            thread: threads.intern(thread, &session, &mut profile),
            cpu: thread.core.into(),
            stack: profile.stacks.intern(&stack),
            lines,
            leaf_offset: pc.into(),
            count: 1,
            weight: weight_ns,
        });
        ControlFlow::Continue(())
    };
    let outcome = session.read(progress, add).await?;
    profile.marks = outcome.marks;
    profile.warnings.splice(..0, outcome.warnings);
    profile.truncated_stacks = (outcome.stats.list_truncations().into_iter())
        .map(|(truncation, samples)| TruncatedStacks { cause: truncation.cause().into(), samples })
        .collect();
    profile.events.push(Event {
        name: EVENT_NAME.into(),
        unit: if session.has_time { Unit::Nanoseconds } else { Unit::Samples },
        has_time: session.has_time,
        has_cpu: session.metadata.has_cores,
        has_stacks: true,
        samples,
        ..Event::default()
    });
    Ok(profile)
}

#[derive(Default)]
struct Threads {
    ids: HashMap<ThreadKey, ThreadId>,
    /// Most samples have the thread of the one before.
    last: Option<(ThreadKey, ThreadId)>,
}

impl Threads {
    #[inline]
    fn intern(&mut self, key: ThreadKey, session: &Session<'_>, profile: &mut Profile) -> ThreadId {
        if let Some((_, id)) = self.last.filter(|(last, _)| *last == key) {
            return id;
        }
        let tid = self.ids.len() as i32 + 1;
        let id = *self.ids.entry(key).or_insert_with(|| {
            let name = session.name_thread(key);
            let process_name = session.firmware[key.firmware].name();
            let pid = key.firmware as i32 + 1;
            profile.threads.push(Thread { pid, tid, final_name: name.clone(), name, process_name })
        });
        self.last = Some((key, id));
        id
    }
}

fn create_image(firmware: &Firmware) -> Image {
    let name = firmware.name();
    let (path, kind) = match &firmware.program {
        Ok(program) => (program.path.clone(), ImageKind::Given(program.file_index)),
        Err(_) => (name.clone(), ImageKind::NotGiven(firmware.describe_rejection())),
    };
    Image { name, path, kind, ..Image::default() }
}

fn resolve_address(
    address: Result<u32, Marker>,
    firmware: &Firmware,
    image: ImageId,
    symbolizer: &mut Symbolizer<'_>,
    profile: &mut Profile,
) -> Place {
    let address = match address {
        Ok(address) => address,
        Err(marker) => return symbolizer.marker(profile, marker.name()).into(),
    };
    let (image, offset) = match firmware.program.as_ref().map(|elf| elf.memory.file_offset(address))
    {
        Ok(Some(offset)) => (image, offset),
        Ok(None) => (symbolizer.unknown(), address.into()),
        Err(_) => (image, address.into()),
    };
    symbolizer.place(profile, image, offset, Address::Exact)
}
