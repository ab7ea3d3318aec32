//! A firmware's ELF file: its memory, and its functions with their machine code.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use object::read::ReadCache;
use object::read::elf::ElfFile32;
use object::{
    Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind,
};
use profcodec::wire::{Architecture, Header};

use super::code::{FunctionAnalysis, InstructionSet};
use super::frame_table::FrameTable;
use super::identity::verify_code;
use super::memory::{Memory, Segment};
use super::vector_table::read_vector_table;
use crate::InputFile;
use crate::profile::Warning;
use crate::source::Reader;
use crate::symbols::demangle;

/// Far more than any microcontroller holds.
const MAX_MEMORY_LEN: u64 = 256 << 20;

struct Function {
    extent: Range<u32>,
    analysis: OnceCell<FunctionAnalysis>,
}

pub(super) struct Program {
    pub(super) path: String,
    /// Its index in `Inputs::symbol_files`.
    pub(super) file_index: usize,
    pub(super) memory: Memory,
    /// Set if the file is used although its code differs from the code that ran.
    pub(super) warning: Option<Warning>,
    /// The code that runs first, which nothing calls.
    pub(super) start_up: Range<u32>,
    /// The address of each Cortex-M exception's handler, or 0.
    pub(super) vectors: Vec<u32>,
    /// The name of each handler that serves one exception only, by that exception's number.
    pub(super) handler_names: HashMap<u16, String>,
    instruction_set: InstructionSet,
    /// By address.
    functions: Vec<Function>,
    /// Where data starts (`true`) and stops within code, by address.
    data_marks: Vec<(u32, bool)>,
    frame_table: FrameTable,
}

impl Program {
    /// Reads `file` if it is the firmware that sent `header`. The error says why it is not.
    pub(super) fn load(
        file: &InputFile,
        file_index: usize,
        header: &Header,
        accept_unverified: bool,
    ) -> Result<Self, String> {
        let path = &file.path;
        let (instruction_set, machine) = match header.architecture {
            Architecture::CORTEX_M => (InstructionSet::Thumb, object::Architecture::Arm),
            Architecture::RISCV32 => (InstructionSet::RiscV, object::Architecture::Riscv32),
            Architecture(other) => return Err(format!("architecture {other} is not supported")),
        };
        let data = ReadCache::new(Reader::new(file.source.clone()));
        let elf = ElfFile32::<Endianness, _>::parse(&data).ok();
        let elf = elf.filter(|elf| elf.architecture() == machine && elf.is_little_endian());
        let elf = elf.ok_or_else(|| format!("{path} is corrupt or for another processor"))?;
        if elf.segments().map(|segment| segment.file_range().1).sum::<u64>() > MAX_MEMORY_LEN {
            return Err(format!("{path} loads more than {} MiB", MAX_MEMORY_LEN >> 20));
        }

        let mut memory = Memory { segments: Vec::new() };
        for segment in elf.segments() {
            let (file_offset, len) = segment.file_range();
            let bytes = file.read_up_to(file_offset, len).map_err(|error| error.to_string())?;
            memory.segments.push(Segment { address: segment.address() as u32, file_offset, bytes });
        }
        memory.segments.retain(|segment| !segment.bytes.is_empty());
        // The analysis of the machine code needs no table, so an unreadable one is left out.
        let frame_table =
            elf.section_by_name(".debug_frame").and_then(|it| it.uncompressed_data().ok());
        let mut program = Self {
            path: path.clone(),
            file_index,
            warning: verify_code(path, &memory, header, accept_unverified)?,
            memory,
            start_up: 0..0,
            vectors: Vec::new(),
            handler_names: HashMap::default(),
            instruction_set,
            functions: Vec::new(),
            data_marks: Vec::new(),
            frame_table: FrameTable::new(frame_table.unwrap_or_default().into_owned()),
        };
        program.read_symbols(&elf);
        if program.functions.is_empty() {
            return Err(format!("{path} is the right build, but its symbols have been stripped"));
        }
        if instruction_set == InstructionSet::Thumb {
            program.read_handlers(&elf);
        }
        Ok(program)
    }

    fn read_symbols<'data>(&mut self, elf: &impl Object<'data>) {
        let mut extents = Vec::new();
        for symbol in elf.symbols() {
            let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
            let Some(section) = section else { continue };
            let start = symbol.address() as u32 & !1;
            // Assembly often gives its functions neither a type nor a size.
            let is_label = symbol.kind() != SymbolKind::Data
                && symbol.is_global()
                && section.kind() == SectionKind::Text
                && symbol.address() < section.address().saturating_add(section.size());
            if symbol.kind() == SymbolKind::Text || is_label {
                extents.push(start..start.saturating_add(symbol.size() as u32));
            } else if symbol.size() == 0
                // Offsets in `.debug_frame` have such symbols too, and overlap flash that starts at 0.
                && matches!(section.kind(), SectionKind::Text | SectionKind::Data | SectionKind::ReadOnlyData)
                && let Ok([b'$', kind, ..]) = symbol.name_bytes()
            {
                self.data_marks.push((start, *kind == b'd'));
            }
        }
        self.data_marks.sort_unstable_by_key(|&(address, is_data)| (address, !is_data));
        extents.sort_unstable_by_key(|extent| (extent.start, Reverse(extent.end)));
        // A label within a function is not a function of its own.
        extents.dedup_by(|next, kept| {
            next.start == kept.start || next.start == next.end && next.start < kept.end
        });

        let find_next_start = |address: u32| {
            let next = extents.get(extents.partition_point(|extent| extent.start <= address));
            let segment_end = address.saturating_add(self.memory.bytes_from(address).len() as u32);
            next.map_or(segment_end, |next| next.start.min(segment_end))
        };
        let create_function = |extent: &Range<u32>| {
            // libgcc has functions that run on into another, and whose size includes it.
            let next_start = find_next_start(extent.start);
            let end = if extent.is_empty() { next_start } else { extent.end.min(next_start) };
            Function { extent: extent.start..end, analysis: OnceCell::new() }
        };
        let entry = elf.entry() as u32 & !1;
        let start_up = entry..find_next_start(entry);
        self.functions = extents.iter().map(create_function).collect();
        self.start_up = start_up;
    }

    fn read_handlers<'data>(&mut self, elf: &impl Object<'data>) {
        let is_function =
            |address| self.find_extent(address).is_some_and(|it| it.extent.start == address);
        self.vectors = read_vector_table(&self.memory, self.start_up.start, is_function);
        // A default handler serves many exceptions, and names none of them.
        let mut numbers: HashMap<u32, Option<u16>> = HashMap::default();
        for (number, &handler) in (0..).zip(&self.vectors).filter(|(_, handler)| **handler != 0) {
            numbers.entry(handler).and_modify(|number| *number = None).or_insert(Some(number));
        }
        for symbol in elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            if let Some(&Some(number)) = numbers.get(&(symbol.address() as u32 & !1))
                && let Ok(name) = symbol.name_bytes()
                && (!symbol.is_weak() || !self.handler_names.contains_key(&number))
            {
                self.handler_names.insert(number, demangle(name));
            }
        }
    }

    fn find_extent(&self, address: u32) -> Option<&Function> {
        let count = self.functions.partition_point(|function| function.extent.start <= address);
        self.functions[..count].last().filter(|function| function.extent.contains(&address))
    }

    /// Returns the start and the analysis of the function that holds `address`.
    pub(super) fn find_function(&self, address: u32) -> Option<(u32, &FunctionAnalysis)> {
        self.find_extent(address).map(|function| self.analyze(function))
    }

    /// Analyzes every function.
    pub(super) fn list_functions(&self) -> impl Iterator<Item = (u32, &FunctionAnalysis)> {
        self.functions.iter().map(|function| self.analyze(function))
    }

    fn analyze<'a>(
        &self,
        Function { extent, analysis }: &'a Function,
    ) -> (u32, &'a FunctionAnalysis) {
        let analysis = analysis.get_or_init(|| {
            let set = self.instruction_set;
            let rows = self.frame_table.find_rows(extent, set.abi());
            FunctionAnalysis::new(
                set,
                &self.memory,
                extent.clone(),
                &self.find_code_ranges(extent),
                &rows,
            )
        });
        (extent.start, analysis)
    }

    /// Returns the parts of a function that are not literals or tables.
    fn find_code_ranges(&self, extent: &Range<u32>) -> Vec<Range<u32>> {
        let first = self.data_marks.partition_point(|&(address, _)| address <= extent.start);
        let marks = self.data_marks[first..].iter().copied();
        let marks = marks.take_while(|&(address, _)| address < extent.end);
        let mut ranges = Vec::new();
        let mut start = Some(extent.start);
        for (address, is_data) in marks.chain([(extent.end, true)]) {
            if is_data {
                ranges.extend(start.take().map(|start| start..address));
            } else {
                start.get_or_insert(address);
            }
        }
        ranges
    }
}
