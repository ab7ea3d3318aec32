//! Reads one session of an OProfile directory.
//!
//! A flat file's keys become sample rows, whose stacks have one frame. The keys of a `{cg}` file
//! become arcs, which count toward no total.

mod convert;
mod images;
mod listing;
mod reader;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use profcodec::ByteOrder;
use profcodec::oprofile::{self, Arc};

pub use convert::{OprofileTarget, to_oprofile};
use images::{Images, Side};
pub(crate) use listing::Listing;
use reader::{Reader, SampleFile};
use tree::Session;
pub(crate) use tree::Tree;

use crate::display::count;
use crate::input::file_name;
use crate::profile::{CallArc, Event, Format, Sample, Thread, ThreadId, Unit, Warning};
use crate::symbols::{Address, Finder, ImageId, Origin, Symbolizer};
use crate::{Inputs, Options, Profile, Progress, Result};

pub(crate) fn import(
    tree: &Tree,
    inputs: &Inputs,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile> {
    let (session, choice) = tree.choose(options.session.as_deref())?;
    let origin = Origin { kernel: Some(images::kernel("/proc/kallsyms")), ..Origin::default() };
    let mut importer = Importer {
        profile: Profile {
            format: Format::Oprofile,
            session: Some(session.name.clone()),
            sessions: tree.sessions.iter().map(|session| session.name.clone()).collect(),
            ..Profile::default()
        },
        symbolizer: Symbolizer::new(Finder::new(inputs, options, origin)),
        images: Images::new(session, inputs),
        events: BTreeMap::new(),
        threads: HashMap::default(),
        programs: HashMap::default(),
        mtimes: HashMap::default(),
        layouts: BTreeSet::new(),
        doubts: BTreeSet::new(),
    };

    // A file of arcs lacks its callee's time of change, which the flat files have.
    let mut files: Vec<_> = session.sample_files.iter().collect();
    files.sort_by_cached_key(|file| oprofile::PathParts::of(&file.path).callee.is_some());
    let (mut reader, mut done) = (Reader::new(tree), 0);
    let total = files.iter().map(|file| file.source.size()).sum();
    for file in files {
        reader.read(file, |file| importer.add(file));
        done += file.source.size();
        progress(Progress { done, total });
    }

    let mut profile = importer.finish();
    profile.warnings.splice(0..0, choice.into_iter().chain(reader.finish()?));
    read_statistics(session, &mut profile);
    Ok(profile)
}

struct Importer<'a> {
    profile: Profile,
    symbolizer: Symbolizer<'a>,
    images: Images<'a>,
    /// By name, period and unit mask.
    events: BTreeMap<(String, u64, u64), Event>,
    threads: HashMap<Thread, ThreadId>,
    /// Where processes were not kept apart, a negative number stands for those of each program.
    programs: HashMap<String, i32>,
    /// The first time of change that was seen for each path.
    mtimes: HashMap<String, u64>,
    layouts: BTreeSet<String>,
    doubts: BTreeSet<String>,
}

impl Importer<'_> {
    fn add(&mut self, file: &SampleFile<'_>) {
        let (header, layout) = (file.file.header(), file.file.layout());
        let order = if layout.order() == ByteOrder::Big { "big" } else { "little" };
        self.layouts.insert(format!("OProfile format {:#x}, {order}-endian", header.version));
        let (thread, cpu) = (self.thread(file), file.leaf.and_then(|leaf| leaf.cpu));
        let (sampled, callee) = (self.images.sampled(file), self.images.callee(file));
        if file.program.is_none() {
            self.doubts.insert(doubt_about_path(file, &sampled));
        }
        let sampled_id = self.declare(&sampled);
        let callee_id = file.has_arcs.then(|| self.declare(&callee));

        let key = match file.leaf {
            Some(leaf) => (leaf.event.into(), leaf.count, leaf.unit_mask),
            None => (format!("event {:#x}", header.ctr_event), header.ctr_count.into(), 0),
        };
        let period = key.1.max(1);
        let event = self.events.entry(key).or_insert(Event { has_cpu: true, ..Event::default() });
        event.has_cpu &= cpu.is_some();
        let cpu = cpu.unwrap_or_default();

        let profile = &mut self.profile;
        listing::count_records(file, &mut profile.record_counts);
        // Many pairs of addresses lie on one line of the caller and in one callee.
        let mut arcs: HashMap<_, u64> = HashMap::default();
        for node in file.file.nodes().filter(|node| node.count > 0) {
            let count = u64::from(node.count);
            let mut place = |side: &Side, image, key: u64, address| {
                self.symbolizer.place(profile, image, side.lookup_base.wrapping_add(key), address)
            };
            if let Some(callee_id) = callee_id {
                let arc = Arc::from(node.key);
                let from = place(&sampled, sampled_id, arc.caller.into(), Address::Return);
                let callee = place(&callee, callee_id, arc.callee.into(), Address::Exact).frame;
                *arcs.entry((from.frame, from.lines, callee)).or_default() += count;
            } else {
                let place = place(&sampled, sampled_id, node.key, Address::Exact);
                event.samples.push(Sample {
                    time_ns: 0,
                    thread,
                    cpu,
                    stack: profile.stacks.intern(&[place.frame]),
                    lines: place.lines,
                    leaf_offset: sampled.shown_base.wrapping_add(node.key),
                    count,
                    weight: count.saturating_mul(period),
                });
                profile.sample_records += count;
            }
        }
        event.arcs.extend(arcs.into_iter().map(|((caller, lines, callee), count)| {
            let weight = count.saturating_mul(period);
            CallArc { thread, cpu, caller, lines, callee, count, weight }
        }));
    }

    fn declare(&mut self, side: &Side) -> ImageId {
        let mut image = side.image.clone();
        let first = self.mtimes.get(&image.path).copied();
        match (first, image.modified) {
            (None, Some(mtime)) => drop(self.mtimes.insert(image.path.clone(), mtime)),
            (Some(first), Some(mtime)) if first != mtime => drop(self.doubts.insert(format!(
                "{} changed during the session, so one binary cannot name all its samples rightly.",
                image.path
            ))),
            _ => image.modified = first,
        }
        self.symbolizer.declare(image)
    }

    fn thread(&mut self, file: &SampleFile<'_>) -> ThreadId {
        let path = match file.program {
            Some(oprofile::Image::File(path) | oprofile::Image::Kernel(path)) => path,
            _ if file.image.is_some() => file.parts.folder.trim_end_matches('/'),
            _ => "",
        };
        let name = Some(file_name(path)).filter(|name| !name.is_empty()).unwrap_or("[unknown]");
        let next = -1 - self.programs.len() as i32;
        let all = *self.programs.entry(path.into()).or_insert(next);
        let leaf = file.leaf.unwrap_or_default();
        let [pid, tid] = [leaf.tgid, leaf.tid].map(|id| id.map_or(all, |id| id as i32));
        let [name, final_name, process_name] = [name; 3].map(String::from);
        *(self.threads.entry(Thread { pid, tid, name, final_name, process_name }))
            .or_insert_with_key(|thread| self.profile.threads.push(thread.clone()))
    }

    fn finish(mut self) -> Profile {
        let mut uses: HashMap<String, usize> = HashMap::default();
        self.events.keys().for_each(|(name, ..)| *uses.entry(name.clone()).or_default() += 1);
        for ((name, period, mask), event) in self.events {
            let name = if uses[&name] == 1 { name } else { format!("{name}:{period}:{mask}") };
            let unit = if period > 1 { Unit::Events } else { Unit::Samples };
            self.profile.events.push(Event { name, unit, ..event });
        }
        self.profile.env.version = Some(Vec::from_iter(self.layouts).join("; "));
        self.profile.warnings.extend(self.doubts.into_iter().map(Warning::new));
        self.profile
    }
}

fn doubt_about_path(file: &SampleFile<'_>, sampled: &Side) -> String {
    match file.image {
        _ if file.has_arcs && file.parts.callee.is_none() => {
            "A file outside its folders seems to hold call arcs, and counts toward no total.".into()
        }
        None if file.parts.callee.is_none() && !sampled.image.path.is_empty() => format!(
            "A file's path does not say which binary was sampled; it is taken to be {}.",
            sampled.image.name
        ),
        _ => "The paths lack their start, which names the session, program and binary. \
              Open the session's whole folder to have them."
            .into(),
    }
}

/// Reads what operf says about the samples that it could not keep.
fn read_statistics(session: &Session, profile: &mut Profile) {
    for file in &session.other_files {
        let Some(number) = tree::statistic(file) else { continue };
        match file.name() {
            event if file.folder().ends_with("/throttled/") => {
                profile.warnings.push(Warning::new(format!(
                    "The kernel throttled {event}, so it took fewer samples than were asked for."
                )));
            }
            "lost_bt_no_mapping" if number > 0 => profile.warnings.push(Warning::new(format!(
                "{} callers lay outside every mapping, and are missing from the arcs.",
                count(number)
            ))),
            name if name.starts_with("lost_") => profile.lost = profile.lost.saturating_add(number),
            _ => {}
        }
    }
    if profile.lost > 0 {
        profile.warnings.push(Warning::new(format!("operf lost {} samples.", count(profile.lost))));
    }
}
