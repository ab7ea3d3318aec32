//! The one model that every format is read into.
//!
//! A sample names a stack, a stack lists frames, a frame lists functions, and a function lies in
//! a module. What a format does not record is marked as absent, never filled in.

mod address;
mod arcs;
mod column;
mod environment;
mod ids;
mod lines;
mod samples;
mod topology;

use std::collections::BTreeMap;

pub use address::{AddressMap, CodeAddress, LoadSegment, OffsetBase};
pub use arcs::CallArc;
pub use environment::{Environment, NumaNode, PmuMapping};
pub use ids::{
    EventId, FileId, FrameId, FunctionId, Id, LinesId, Lists, ModuleId, StackId, Table, ThreadId,
};
pub use lines::{Lines, Location};
pub(crate) use samples::Detail;
pub use samples::{Sample, Samples};
use serde::{Deserialize, Serialize};
pub use topology::{CpuGroup, CpuPlace, Topology};

pub use crate::symbols::NamedAddresses;

/// A recording, ready for queries.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The format that it was read from.
    pub format: Format,
    /// Which of the `sessions` this is.
    pub session: Option<String>,
    /// The sessions of an OProfile directory, which [`Options`](crate::Options) chooses among.
    pub sessions: Vec<String>,
    /// Where it was recorded.
    pub env: Environment,
    /// Which CPUs of that machine belong together.
    pub topology: Topology,
    /// What was measured. Figures of different events are never added together.
    pub events: Table<EventId, Event>,
    /// The sampled threads.
    pub threads: Table<ThreadId, Thread>,
    /// The sampled programs and libraries.
    pub modules: Table<ModuleId, Module>,
    /// The sampled functions.
    pub functions: Table<FunctionId, Function>,
    /// The functions of each frame, innermost first.
    pub frames: Lists<FrameId, FunctionId>,
    /// The frames of each stack, innermost first.
    pub stacks: Lists<StackId, FrameId>,
    /// The source files and lines that samples and functions name.
    pub lines: Lines,
    /// Empty unless [`Options::keep_addresses`](crate::Options::keep_addresses) is set.
    pub addresses: NamedAddresses,
    /// How many samples the file holds, of all events.
    pub sample_records: u64,
    /// Whether the file holds copies of the stack.
    pub has_stack_memory: bool,
    /// How many samples the recorder dropped.
    pub lost: u64,
    /// The stacks of a firmware capture that do not reach their root, by cause.
    pub truncated_stacks: Vec<TruncatedStacks>,
    /// The moments at which the recording was disturbed, where the file gives their time.
    pub marks: Vec<Mark>,
    /// How many records the file holds, by the name of their type.
    pub record_counts: BTreeMap<String, u64>,
    /// Whatever makes the figures doubtful.
    pub warnings: Vec<Warning>,
}

impl Profile {
    /// The functions of a stack, innermost first.
    pub fn functions_of(&self, stack: StackId) -> impl DoubleEndedIterator<Item = FunctionId> + '_ {
        self.stacks[stack].iter().flat_map(|&frame| &self.frames[frame]).copied()
    }

    /// The functions of a stack, innermost first, each with the line that it was on if that is known.
    pub fn locations_of(
        &self,
        stack: StackId,
        lines: LinesId,
    ) -> impl Iterator<Item = (FunctionId, Option<Location>)> + '_ {
        let known = self.lines.list(lines).iter().map(|location| location.known());
        self.functions_of(stack).zip(known.chain(std::iter::repeat(None)))
    }

    /// Returns the address of a sample with `leaf_offset` whose innermost function is `function`.
    pub fn resolve_address(&self, function: FunctionId, leaf_offset: u64) -> CodeAddress {
        self.modules[self.functions[function].module].address_map.resolve_offset(leaf_offset)
    }

    /// The first event whose weights are in `unit`.
    pub fn event_in(&self, unit: Unit) -> Option<EventId> {
        self.events.iter().find(|(_, event)| event.unit == unit).map(|(id, _)| id)
    }

    /// The event to show first: the first that has samples.
    pub fn default_event(&self) -> EventId {
        self.events
            .iter()
            .find(|(_, event)| !event.samples.is_empty())
            .map(|(id, _)| id)
            .unwrap_or_default()
    }
}

/// A family of file formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Linux perf.data.
    #[default]
    Perf,
    /// OProfile sample files.
    Oprofile,
    /// An SGI or Open64 feedback file.
    Fb,
    /// The stream that firmware sends.
    Firmware,
}

impl Format {
    /// The name that people know it by.
    pub fn title(self) -> &'static str {
        match self {
            Self::Perf => "perf.data",
            Self::Oprofile => "OProfile",
            Self::Fb => "FB",
            Self::Firmware => "firmware capture",
        }
    }
}

/// One thing that was measured, with its samples.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// Its name, such as `cpu-clock`.
    pub name: String,
    /// What a weight counts.
    pub unit: Unit,
    /// Whether samples have a time.
    pub has_time: bool,
    /// Whether samples have a CPU.
    pub has_cpu: bool,
    /// Whether samples have their callers.
    pub has_stacks: bool,
    /// Present if the event was counted and not sampled. A row then is what one CPU or thread
    /// counted in the interval that ends at its time, and has a count of 0.
    pub counter: Option<Counter>,
    /// The samples.
    pub samples: Samples,
    /// The calls that were counted apart from the samples.
    pub arcs: Vec<CallArc>,
}

/// How to read the weights of a counted event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// The factor from a weight to `unit`.
    pub scale: f64,
    /// The unit that perf shows it in, such as `msec` or `Joules`; empty for a plain count.
    pub unit: String,
    /// The part of the time that it held a hardware counter. Weights are scaled up to the whole.
    pub running_share: f64,
}

/// What a weight counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Time.
    Nanoseconds,
    /// Occurrences of the event, such as cycles or page faults.
    Events,
    /// Cycles of a procedure. A row's count is how often it was called.
    Cycles,
    /// Calls of a procedure.
    Calls,
    /// Runs of a basic block.
    Runs,
    /// Samples, where the file does not say how much each stands for.
    #[default]
    Samples,
}

/// A thread under one name. A thread that was renamed, as by `exec`, has a row for each name.
/// An id that was used again has a row for each use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The process's id.
    pub pid: i32,
    /// The thread's id.
    pub tid: i32,
    /// Its name when it was sampled.
    pub name: String,
    /// The last name that it had.
    pub final_name: String,
    /// The last name that its process had.
    pub process_name: String,
}

/// A program, a library or another region of code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// Its short name, such as `libc.so.6` or `[kernel.kallsyms]`.
    pub name: String,
    /// Its path on the recording machine.
    pub path: String,
    /// The build id that the file gives for it, or nothing.
    pub build_id: Vec<u8>,
    /// Whether it is part of the kernel.
    pub is_kernel: bool,
    /// Whether its addresses could be named.
    pub symbols: SymbolStatus,
    /// Maps each sample's [`leaf_offset`](Sample::leaf_offset) to a virtual address.
    pub address_map: AddressMap,
}

/// Whether a module's addresses could be named.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SymbolStatus {
    /// No file could name them, as for addresses outside every mapping.
    #[default]
    NotApplicable,
    /// Names come from this file.
    Loaded(String),
    /// No file was found.
    Missing,
    /// A file was found, but is not used for this reason.
    Refused(String),
}

/// A function, or a stand-in for one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Its demangled name. A stand-in's name is in square brackets.
    pub name: String,
    /// Where it lies.
    pub module: ModuleId,
    /// What it stands for.
    pub kind: FunctionKind,
}

/// What a [`Function`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FunctionKind {
    /// A named function.
    Named,
    /// All addresses of its module that have no symbol.
    Unnamed,
    /// No code: a note in the stack, such as that its outer frames are missing.
    Marker,
}

/// The stacks that are truncated for one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TruncatedStacks {
    /// Completes "They are truncated because ...".
    pub cause: String,
    /// How many samples have such a stack.
    pub samples: u64,
}

/// A moment at which the recording was disturbed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// When, on the clock of the samples.
    pub time_ns: u64,
    /// What happened.
    pub kind: MarkKind,
}

/// What a [`Mark`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MarkKind {
    /// This many samples were lost just before.
    Lost(u64),
    /// The target started anew.
    Reboot,
}

/// Something that makes the figures doubtful.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// What is wrong, and where.
    pub message: String,
    /// What the user can do about it.
    pub remedy: Option<String>,
}

impl Warning {
    /// A warning that the user can do nothing about.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: None }
    }

    /// Adds what the user can do about it.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl std::fmt::Display for Warning {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)?;
        self.remedy.iter().try_for_each(|remedy| write!(out, " {remedy}"))
    }
}
