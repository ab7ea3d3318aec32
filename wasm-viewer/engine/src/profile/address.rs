//! Converts a sample's [`leaf_offset`](super::Sample::leaf_offset) to the address that tools print.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What the [`leaf_offset`](super::Sample::leaf_offset) of a module's samples is relative to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OffsetBase {
    /// Nothing: it is a virtual address.
    #[default]
    Absolute,
    /// The start of the module: of its file, or for OProfile's kernel modules of its code.
    Module,
    /// The kernel's `_text` symbol.
    KernelText,
}

/// A range of offsets that is loaded at consecutive virtual addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadSegment {
    /// The offsets, relative to the module's [`OffsetBase`].
    pub offsets: std::ops::Range<u64>,
    /// The virtual address of `offsets.start`.
    pub address: u64,
}

/// Maps the offsets of one module to virtual addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressMap {
    /// What an offset is relative to.
    pub base: OffsetBase,
    /// Empty if `base` is [`OffsetBase::Absolute`], or if the module's binary was not found.
    pub segments: Vec<LoadSegment>,
}

impl AddressMap {
    /// Returns the virtual address of `leaf_offset`, or the offset if no segment contains it.
    pub fn resolve_offset(&self, leaf_offset: u64) -> CodeAddress {
        let segment = self.segments.iter().find(|segment| segment.offsets.contains(&leaf_offset));
        match (segment, self.base) {
            (Some(LoadSegment { offsets, address }), _) => {
                CodeAddress::Virtual(address.wrapping_add(leaf_offset - offsets.start))
            }
            (None, OffsetBase::Absolute) => CodeAddress::Virtual(leaf_offset),
            (None, OffsetBase::Module) => CodeAddress::ModuleOffset(leaf_offset),
            (None, OffsetBase::KernelText) => CodeAddress::KernelTextOffset(leaf_offset),
        }
    }
}

/// The location of an instruction. Only a virtual address is displayed as a bare number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum CodeAddress {
    /// The link-time address in a binary, as objdump prints it. For a running kernel, generated
    /// code and anonymous memory, the run-time address.
    Virtual(u64),
    /// An offset in a module whose program headers are not available.
    ModuleOffset(u64),
    /// An offset from `_text` in a kernel whose symbols are not available.
    KernelTextOffset(u64),
}

impl fmt::Display for CodeAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Virtual(address) => write!(out, "{address:#x}"),
            Self::ModuleOffset(offset) => write!(out, "offset {offset:#x}"),
            Self::KernelTextOffset(offset) => write!(out, "_text+{offset:#x}"),
        }
    }
}
