//! Reads an FB file.
//!
//! It gives three events: cycles and invocations, with a row for each procedure, and blocks, with
//! a row for each block at its line and column. Call sites become the arcs of all three. The
//! format knows no binaries, so source files stand as modules.

mod convert;
mod listing;

use foldhash::HashMap;
use profcodec::fb::{File, Procedure};

pub use convert::{fb_layout, rewrite_fb};
pub(crate) use listing::Listing;

use crate::profile::{
    CallArc, Event, FileId, Format, FrameId, Function, FunctionKind, LinesId, Location, Module,
    ModuleId, Sample, Thread, Unit, Warning,
};
use crate::symbols::demangle;
use crate::{InputFile, Options, Profile, Result};

/// Room for 170 million blocks.
const MAX_FILE_LEN: u64 = 2 << 30;
/// Names may share their ends, but a file that asks for more text than this per byte is damaged.
const MOST_TEXT_PER_BYTE: usize = 64;

fn load(input: &InputFile) -> Result<Vec<u8>> {
    input.read_whole(MAX_FILE_LEN).map_err(|cause| input.error(cause))
}

pub(crate) fn import(input: &InputFile, options: &Options) -> Result<Profile> {
    let bytes = load(input)?;
    let file = File::parse(&bytes).map_err(|error| input.error(error))?;
    let event = |name: &str, unit| Event { name: name.into(), unit, ..Event::default() };
    let mut importer = Importer {
        file,
        options,
        profile: Profile { format: Format::Fb, ..Profile::default() },
        cycles: event("cycles", Unit::Cycles),
        invocations: event("invocations", Unit::Calls),
        blocks: event("blocks", Unit::Runs),
        sources: HashMap::default(),
        procedures: Vec::new(),
        text_left: bytes.len().saturating_mul(MOST_TEXT_PER_BYTE),
        damage: file.check().err().map(|error| error.to_string()),
    };
    importer.add_procedures();
    importer.add_runs();
    importer.finish(input)
}

/// A procedure that could be read.
#[derive(Clone, Copy)]
struct Known {
    record: Procedure,
    frame: FrameId,
    source: FileId,
}

impl Known {
    /// A line before the start is taken to be stored as a negative number.
    fn lines(&self, profile: &mut Profile, relative_line: u32, column: u16) -> LinesId {
        let line = self.record.start_line.wrapping_add(relative_line);
        let location = Location { file: self.source, line, column: column.into() };
        location.known().map_or_else(LinesId::default, |known| profile.lines.push(known))
    }
}

struct Importer<'a> {
    file: File<'a>,
    options: &'a Options,
    profile: Profile,
    cycles: Event,
    invocations: Event,
    blocks: Event,
    sources: HashMap<&'a [u8], (ModuleId, FileId)>,
    /// By their index in the file.
    procedures: Vec<Option<Known>>,
    text_left: usize,
    /// The first thing that is wrong with the file.
    damage: Option<String>,
}

impl<'a> Importer<'a> {
    fn add_procedures(&mut self) {
        for record in self.file.procedures().iter().map_while(Result::ok) {
            let known = self.add_procedure(record);
            self.procedures.push(known);
        }
    }

    fn add_procedure(&mut self, record: Procedure) -> Option<Known> {
        let (name, path) = (self.text(record.procname_off)?, self.text(record.filename_off)?);
        let profile = &mut self.profile;
        let (module, source) = *self.sources.entry(path).or_insert_with(|| {
            let path = String::from_utf8_lossy(path).into_owned();
            let name = if path.is_empty() { "[unknown]".into() } else { path.clone() };
            let source = profile.lines.intern_file(&path);
            (profile.modules.push(Module { name, path, ..Module::default() }), source)
        });
        let name = match self.options.no_demangle {
            true => String::from_utf8_lossy(name).into_owned(),
            false => demangle(name),
        };
        let function = profile.functions.push(Function { name, module, kind: FunctionKind::Named });
        let start = Location { file: source, line: record.start_line, column: 0 };
        start.known().inspect(|&start| profile.lines.set_start(function, start));

        let frame = profile.frames.intern(&[function]);
        let (stack, count) = (profile.stacks.intern(&[frame]), record.invocations.into());
        let row = Sample { stack, count, ..Sample::default() };
        if record.cycles > 0 || count > 0 {
            self.cycles.samples.push(Sample { weight: record.cycles, ..row });
            self.invocations.samples.push(Sample { weight: count, ..row });
        }
        Some(Known { record, frame, source })
    }

    fn text(&mut self, offset: u64) -> Option<&'a [u8]> {
        if self.text_left == 0 {
            self.damage.get_or_insert_with(|| "its names overlap far too much".into());
            return None;
        }
        // A search that finds no end has also cost its length.
        let text = self.file.string(offset);
        let cost = text.map_or_else(|_| self.file.string_room(offset), <[u8]>::len);
        self.text_left = self.text_left.saturating_sub(cost);
        text.ok()
    }

    /// Adds the calls and blocks. Each belongs to one procedure, which keeps the work linear.
    fn add_runs(&mut self) {
        let (file, profile) = (&self.file, &mut self.profile);
        let (mut calls_left, mut blocks_left) = (file.calls().present(), file.blocks().present());
        let mut claim = |left: &mut u32, len| {
            let fits = left.checked_sub(len).map(|rest| *left = rest).is_some();
            if !fits {
                self.damage.get_or_insert_with(|| "procedures share their calls or blocks".into());
            }
            fits
        };
        for known in self.procedures.iter().flatten() {
            let calls = file.callers_of(&known.record).into_iter();
            let calls = calls.filter(|run| claim(&mut calls_left, run.present()));
            for call in calls.flat_map(|run| run.iter()).flatten() {
                let Some(Some(caller)) = self.procedures.get(call.caller_index as usize) else {
                    continue;
                };
                let arc = CallArc {
                    caller: caller.frame,
                    lines: caller.lines(profile, call.relative_line, 0),
                    callee: known.frame,
                    count: call.invocations.into(),
                    ..CallArc::default()
                };
                self.invocations.arcs.push(CallArc { weight: arc.count, ..arc });
                self.cycles.arcs.push(arc);
                self.blocks.arcs.push(arc);
            }

            let stack = profile.stacks.intern(&[known.frame]);
            let blocks = file.blocks_of(&known.record).into_iter();
            let blocks = blocks.filter(|run| claim(&mut blocks_left, run.present()));
            for block in blocks.flat_map(|run| run.iter()).flatten() {
                let lines = known.lines(profile, block.relative_line, block.column);
                let count = block.freq.into();
                self.blocks.samples.push(Sample {
                    stack,
                    lines,
                    count,
                    weight: count,
                    ..Sample::default()
                });
            }
        }
    }

    fn finish(self, input: &InputFile) -> Result<Profile> {
        let Self { mut profile, cycles, invocations, blocks, .. } = self;
        if let Some(damage) = self.damage {
            if profile.functions.rows().is_empty() {
                return Err(input.error(damage));
            }
            let message = format!("{} is damaged: {damage}. What is sound is shown.", input.path);
            profile.warnings.push(Warning::new(message));
        }
        let [name, final_name, process_name] = ["program"; 3].map(String::from);
        profile.threads.push(Thread { pid: -1, tid: -1, name, final_name, process_name });
        profile.record_counts = super::runs::counts(&listing::runs(&self.file));

        // A writer without a cycle counter leaves zeros, which must not be what opens first.
        let mut events = [cycles, invocations, blocks];
        events.sort_by_cached_key(|event| {
            let mut has_figures = false;
            event.samples.for_each(|row| has_figures |= row.weight > 0 && row.count > 0);
            !has_figures
        });
        events.into_iter().for_each(|event| _ = profile.events.push(event));
        Ok(profile)
    }
}
