//! A binary's call frame information, as a rule for each address.

use std::ops::Range;

use foldhash::HashMap;
use gimli::{
    AArch64, BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice,
    LittleEndian, RegisterRule, UnwindContext, UnwindSection, X86_64,
};

use super::{Cpu, Cut, Frame, Rule};
use crate::symbols::{Binary, Elf, Placement, Starts};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The loader starts in a few instructions that have no tables.
const ENTRY_LEN: u64 = 128;

pub(super) struct Tables {
    cpu: Cpu,
    placement: Placement,
    /// `.debug_frame` if `is_debug`, or else `.eh_frame`.
    bytes: Vec<u8>,
    is_debug: bool,
    bases: BaseAddresses,
    /// Where each function starts, and the offset of its rules.
    starts: Starts,
    functions: Vec<usize>,
    stubs: Vec<Range<u64>>,
    entry: u64,
    context: Box<UnwindContext<usize>>,
    /// By offset, for all processes that run the binary.
    rules: HashMap<u64, Rule>,
}

/// Runs `$body` on whichever kind of section `$tables` has.
macro_rules! with_section {
    ($tables:expr, $section:ident => $body:expr) => {
        if $tables.is_debug {
            let mut $section = DebugFrame::new(&$tables.bytes, LittleEndian);
            $section.set_address_size(8);
            $section.set_vendor(gimli::Vendor::AArch64);
            $body
        } else {
            let mut $section = EhFrame::new(&$tables.bytes, LittleEndian);
            $section.set_address_size(8);
            $section.set_vendor(gimli::Vendor::AArch64);
            $body
        }
    };
}

impl Tables {
    /// `None` if the file that holds them is missing.
    pub(super) fn read(binary: &Binary, placement: Placement, cpu: Cpu) -> Option<Self> {
        let len = |name| Some(binary.file_with(name)?.section(name)?.len());
        // Code built without unwind tables still has `.eh_frame` for what the C library adds.
        let is_debug = len(".debug_frame") > len(".eh_frame");
        let name = if is_debug { ".debug_frame" } else { ".eh_frame" };
        let elf: &Elf = binary.file_with(name).or(binary.file_with(".text"))?;
        let addresses = |name: &str| Some(elf.section(name)?.addresses.clone());
        let start = |name| addresses(name).unwrap_or_default().start;
        let bases = BaseAddresses::default().set_eh_frame(start(".eh_frame"));
        let bases = bases.set_eh_frame_hdr(start(".eh_frame_hdr"));
        let mut tables = Self {
            cpu,
            placement,
            bytes: elf.read_by_name(name).unwrap_or_default(),
            is_debug,
            bases: bases.set_text(start(".text")).set_got(start(".got")),
            starts: Starts::default(),
            functions: Vec::new(),
            stubs: [".plt", ".plt.sec", ".plt.got", ".iplt"]
                .into_iter()
                .filter_map(addresses)
                .collect(),
            entry: elf.entry,
            context: Box::default(),
            rules: HashMap::default(),
        };
        let indexed = (!is_debug).then(|| indexed_functions(elf, &tables.bases)).flatten();
        let mut all = indexed.unwrap_or_else(
            || with_section!(tables, section => functions(&section, &tables.bases)),
        );
        all.sort_unstable();
        let (starts, functions) = all.into_iter().unzip();
        (tables.starts, tables.functions) = (Starts::new(starts), functions);
        Some(tables)
    }

    /// The rule at `offset` in the file.
    pub(super) fn rule(&mut self, offset: u64) -> Rule {
        let Some(address) = self.placement.address(offset) else { return Rule::NoCode };
        *self.rules.entry(offset).or_insert_with(|| {
            let listed = self.starts.find(address).and_then(|found| {
                let (at, context) = ((self.functions[found], address), &mut *self.context);
                with_section!(self, section => rule_in(&section, &self.bases, context, at, self.cpu))
            });
            listed.unwrap_or(match address {
                _ if self.stubs.iter().any(|stubs| stubs.contains(&address)) => Rule::Stub,
                _ if self.entry != 0 && address.wrapping_sub(self.entry) < ENTRY_LEN => Rule::Entry,
                _ => Rule::Unknown(Cut::NoRule),
            })
        })
    }
}

/// The same as [`functions`], from the linker's index, which is ten times quicker to read.
fn indexed_functions(elf: &Elf, bases: &BaseAddresses) -> Option<Vec<(u64, usize)>> {
    let (bytes, start) = (elf.read_by_name(".eh_frame_hdr").ok()?, bases.eh_frame.section?);
    let index = EhFrameHdr::new(&bytes, LittleEndian).parse(bases, 8).ok()?;
    let table = index.table()?;
    let functions = table.iter(bases).map(|entry| {
        let (function, rules) = entry.ok()?;
        Some((function.direct().ok()?, rules.direct().ok()?.checked_sub(start)?.try_into().ok()?))
    });
    functions.collect()
}

fn functions<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
) -> Vec<(u64, usize)> {
    let (mut entries, mut functions) = (section.entries(bases), Vec::new());
    // Functions that follow one another nearly always share their common part.
    let mut common: Option<gimli::CommonInformationEntry<_>> = None;
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let function = partial.parse(|section, bases, offset| {
            let known = common.take().filter(|common| S::Offset::from(common.offset()) == offset);
            Ok(common
                .insert(known.map_or_else(|| section.cie_from_offset(bases, offset), Ok)?)
                .clone())
        });
        functions.extend(function.map(|function| (function.initial_address(), function.offset())));
    }
    functions
}

/// The rule of `function` at `address`; `None` if its rules end before that.
fn rule_in<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    context: &mut UnwindContext<usize>,
    (function, address): (usize, u64),
    cpu: Cpu,
) -> Option<Rule> {
    const UNKNOWN: Option<Rule> = Some(Rule::Unknown(Cut::NoRule));
    let function = section.fde_from_offset(bases, function.into(), S::cie_from_offset).ok()?;
    let row = function.unwind_info_for_address(section, bases, context, address).ok()?;
    let (sp, fp, link) = match cpu {
        Cpu::X86_64 => (X86_64::RSP, X86_64::RBP, X86_64::RA),
        Cpu::Aarch64 => (AArch64::SP, AArch64::X29, AArch64::X30),
    };
    if function.is_signal_trampoline() {
        return Some(Rule::Signal);
    }
    if row.register(link) == Some(RegisterRule::Undefined) {
        return Some(Rule::Entry);
    }
    let (base, len) = match *row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => (register, offset),
        CfaRule::Expression(_) if cpu != Cpu::X86_64 => return UNKNOWN,
        CfaRule::Expression(expression) => match *expression.get(section).ok()?.0.slice() {
            // GCC's: the word at rbp less some bytes, as one signed byte of LEB128.
            [0x76, below @ 0x40..0x80, 0x06] => return Some(Rule::Realigned(0x80 - below)),
            // The PLT's: rsp and some bytes, and a word more from the `push` in each 16 bytes on.
            [
                0x77,
                len @ ..0x40,
                0x80,
                0,
                0x3f,
                0x1a,
                from @ 0x30..0x40,
                0x2a,
                0x33,
                0x24,
                0x22,
            ] => (sp, i64::from(len) + 8 * i64::from(address % 16 >= u64::from(from - 0x30))),
            _ => return UNKNOWN,
        },
    };
    let saved_at = |register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => offset.try_into().ok(),
        None | Some(RegisterRule::SameValue | RegisterRule::Undefined) => Some(0),
        _ => None,
    };
    match (u16::try_from(len), saved_at(fp), saved_at(link)) {
        // No copy of a stack is as long as this frame.
        (Err(_), ..) if len > 0 => Some(Rule::Unknown(Cut::ShortCopy)),
        (Ok(len), Some(saved_fp), Some(lr)) if [sp, fp].contains(&base) => {
            Some(Rule::Frame(Frame { is_from_fp: base == fp, len, fp: saved_fp, lr }))
        }
        _ => UNKNOWN,
    }
}
