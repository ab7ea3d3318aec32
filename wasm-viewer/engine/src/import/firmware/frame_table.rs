//! A firmware's `.debug_frame`, which backs up the analysis of its machine code.

use std::ops::Range;

use foldhash::HashMap;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EndianSlice, LittleEndian, Register,
    RegisterRule, UnwindContext, UnwindSection, UnwindTableRow,
};

use super::code::{Abi, FrameRule};

type Section<'a> = DebugFrame<EndianSlice<'a, LittleEndian>>;

#[derive(Default)]
pub(super) struct FrameTable {
    bytes: Vec<u8>,
    /// The offset of each function's entry, by the function's addresses. Both bounds must match,
    /// because a linker leaves the entries of discarded functions at address 0.
    entries: HashMap<Range<u32>, usize>,
}

/// The rules of one function, by rising address. A rule is `None` where it has no simple form.
#[derive(Default)]
pub(super) struct FrameRows(Vec<(Range<u32>, Option<FrameRule>)>);

impl FrameTable {
    /// Indexes `bytes` up to the first malformed entry.
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        let section = open_section(&bytes);
        let bases = BaseAddresses::default();
        let mut entries = HashMap::default();
        let mut iterator = section.entries(&bases);
        while let Ok(Some(entry)) = iterator.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(Section::cie_from_offset)
            {
                let start = function.initial_address() as u32 & !1;
                entries.insert(start..start.wrapping_add(function.len() as u32), function.offset());
            }
        }
        Self { bytes, entries }
    }

    pub(super) fn find_rows(&self, extent: &Range<u32>, abi: &Abi) -> FrameRows {
        let read = || {
            let section = open_section(&self.bytes);
            let bases = BaseAddresses::default();
            let offset = (*self.entries.get(extent)?).into();
            let function =
                section.fde_from_offset(&bases, offset, Section::cie_from_offset).ok()?;
            let mut context = Box::new(UnwindContext::new());
            let mut table = function.rows(&section, &bases, &mut context).ok()?;
            let mut rows = Vec::new();
            while let Some(row) = table.next_row().ok()? {
                let addresses = row.start_address() as u32 & !1..row.end_address() as u32 & !1;
                rows.push((addresses, convert_row(row, abi)));
            }
            Some(FrameRows(rows))
        };
        read().unwrap_or_default()
    }
}

impl FrameRows {
    pub(super) fn find_rule(&self, address: u32) -> Option<FrameRule> {
        let index = self.0.partition_point(|(addresses, _)| addresses.end <= address);
        self.0.get(index).filter(|(addresses, _)| addresses.contains(&address))?.1
    }
}

fn open_section(bytes: &[u8]) -> Section<'_> {
    let mut section = DebugFrame::new(bytes, LittleEndian);
    section.set_address_size(4);
    section
}

/// A row does not say whether an unsaved register is intact, so the rule claims only saved ones.
fn convert_row(row: &UnwindTableRow<usize>, abi: &Abi) -> Option<FrameRule> {
    let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
    let offset = i32::try_from(offset).ok()?.checked_neg()?;
    let get_offset = |base: u8| (register == Register(base.into())).then_some(offset);
    let find_slot = |register: u8| match row.register(Register(register.into()))? {
        RegisterRule::Offset(offset) => offset.try_into().ok(),
        _ => None,
    };
    Some(FrameRule {
        sp_offset: get_offset(abi.sp),
        fp_offset: get_offset(abi.fp),
        max_sp_offset: offset,
        return_slot: find_slot(abi.link),
        fp_slot: find_slot(abi.fp),
        ..FrameRule::default()
    })
}
