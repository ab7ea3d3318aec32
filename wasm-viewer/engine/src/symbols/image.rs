//! What a recording says about the code that ran.

use std::ops::Range;

use foldhash::HashMap;

use super::Placement;
use crate::profile::{LoadSegment, OffsetBase};

/// A region of code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Image {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) build_id: Vec<u8>,
    /// Its inode on the recording machine, if known, and how often that number had been reused (or 0).
    pub(crate) inode: Option<(u64, u64)>,
    /// When its file was last changed, in seconds since 1970, if known.
    pub(crate) modified: Option<u64>,
    pub(crate) is_kernel: bool,
    pub(crate) kind: ImageKind,
    /// What the `leaf_offset` of its samples is relative to, if `kind` does not imply it.
    pub(crate) offset_base: Option<OffsetBase>,
    /// The first mapping of its code. Images that differ only in this are one.
    pub(crate) mapped: Option<Mapped>,
}

impl Image {
    pub(super) fn get_offset_base(&self) -> OffsetBase {
        self.offset_base.unwrap_or(match self.kind {
            ImageKind::File => OffsetBase::Module,
            _ => OffsetBase::Absolute,
        })
    }

    /// Converts `placement`, which maps symbol lookup offsets, to segments that map `leaf_offset`.
    pub(super) fn rebase_segments(&self, placement: &Placement) -> Vec<LoadSegment> {
        match (self.get_offset_base(), &self.kind) {
            (OffsetBase::Module, _) => placement.0.clone(),
            (OffsetBase::KernelText, ImageKind::Kernel { address, .. }) => {
                let segment = |address| LoadSegment { offsets: 0..u64::MAX, address };
                placement.address(*address).map(segment).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mapped {
    pub(crate) offsets: Range<u64>,
    /// On the recording's clock; 0 if it was there before the recording began.
    pub(crate) time_ns: u64,
}

/// What can name an [`Image`], and what its offsets mean.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum ImageKind {
    /// Nothing can.
    #[default]
    Anonymous,
    /// An ELF file. Offsets are in the file.
    File,
    /// An ELF file that runs where it was linked. Offsets are addresses.
    Linked,
    /// The ELF file at this place in `Inputs::symbol_files`, which the importer has checked.
    /// Offsets are in the file.
    Given(usize),
    /// An ELF file that the importer did not find, with the reason if it refused one.
    NotGiven(Option<String>),
    /// The kernel, in which `anchor` was at `address`. Offsets are addresses.
    Kernel { anchor: String, address: u64 },
    /// A kernel module. Offsets are addresses.
    KernelModule,
    /// Code that a process generated, and may have listed at the image's path. Offsets are addresses.
    Jit,
    /// One function, which has the image's name.
    Function,
}

/// What a recording says about the machine that made it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) hostname: Option<String>,
    pub(crate) os_release: Option<String>,
    /// The time of the first sample.
    pub(crate) start_ns: Option<u64>,
    pub(crate) kernel: Option<Image>,
    /// The text of its `/proc/kallsyms`, if the recording holds that.
    pub(crate) kallsyms: Option<Vec<u8>>,
    /// The symbols that the recording holds, by the path of their image.
    pub(crate) embedded: HashMap<String, Embedded>,
}

/// Symbols that a recording holds for one image.
#[derive(Clone, Debug)]
pub(crate) struct Embedded {
    /// The place in the image that lies at `address` among the symbols.
    pub(crate) base: Base,
    pub(crate) address: u64,
    pub(crate) symbols: Vec<(Range<u64>, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Base {
    Offset(u64),
    /// So many bytes into its mapping.
    IntoMapping(u64),
}
