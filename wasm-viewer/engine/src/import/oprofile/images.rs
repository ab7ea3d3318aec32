//! Turns the parts of a sample file's path into images, and its keys into places in them.

use foldhash::HashMap;
use profcodec::oprofile::{self, PathParts};

use super::reader::SampleFile;
use super::tree::Session;
use crate::input::{Kind, file_name};
use crate::profile::OffsetBase;
use crate::symbols::{Image, ImageKind};
use crate::{InputFile, Inputs};

/// Kernel keys count from `_text`, whose address is not recorded. Any will do, since the symbol
/// file is placed by the same symbol.
const KERNEL_TEXT: u64 = 1 << 32;

/// One side of a sample file's keys.
pub(super) struct Side {
    pub(super) image: Image,
    /// What turns a key into an offset that the image's symbols understand.
    pub(super) lookup_base: u64,
    /// What turns a key into a sample's `leaf_offset`.
    pub(super) shown_base: u64,
}

/// The kernel, as a `kallsyms` or `vmlinux` file can name it.
pub(super) fn kernel(path: &str) -> Image {
    Image {
        name: "[kernel.kallsyms]".into(),
        path: path.into(),
        is_kernel: true,
        kind: ImageKind::Kernel { anchor: "_text".into(), address: KERNEL_TEXT },
        offset_base: Some(OffsetBase::KernelText),
        ..Image::default()
    }
}

pub(super) struct Images<'a> {
    /// Each anonymous region's label in the flat files. Files of arcs call them all `anon`.
    labels: HashMap<(u32, u64), &'a str>,
    /// The ELF file of each process's JIT code.
    jit_files: HashMap<u32, &'a InputFile>,
    /// The only binary that came with the only sample file.
    only_binary: Option<&'a str>,
    has_several_files: bool,
}

impl<'a> Images<'a> {
    pub(super) fn new(session: &'a Session, inputs: &'a Inputs) -> Self {
        let label = |file: &'a InputFile| {
            let parts = Some(PathParts::of(&file.path)).filter(|parts| parts.callee.is_none())?;
            match oprofile::Image::parse(parts.image?)? {
                oprofile::Image::Anonymous { label, tgid, start, .. } => {
                    Some(((tgid, start), label?))
                }
                _ => None,
            }
        };
        let jit_file =
            |file: &'a InputFile| Some((file.name().strip_suffix(".jo")?.parse().ok()?, file));
        let has_several_files = session.sample_files.len() > 1;
        let mut binaries = inputs.symbol_files.iter().filter(|(kind, _)| *kind == Kind::Elf);
        Self {
            labels: session.sample_files.iter().filter_map(label).collect(),
            jit_files: session.other_files.iter().filter_map(jit_file).collect(),
            only_binary: match (binaries.next(), binaries.next()) {
                (Some((_, file)), None) if !has_several_files => Some(&file.path),
                _ => None,
            },
            has_several_files,
        }
    }

    /// Where the samples fell, or the caller.
    pub(super) fn sampled(&self, file: &SampleFile<'_>) -> Side {
        let header = file.file.header();
        let (is_kernel, is_file) = (header.is_kernel != 0, header.anon_start == 0);
        // A path that starts inside the image's own still ends in its name.
        let folder = file.parts.folder.trim_end_matches('/');
        let folder_is_image =
            file.parts.callee.is_some() || self.has_several_files && !file.has_arcs;
        let image = file.image.or(match self.only_binary {
            _ if is_file && folder_is_image && !folder.is_empty() => {
                Some(oprofile::Image::File(folder))
            }
            Some(path) if is_file && !is_kernel && !file.has_arcs => {
                Some(oprofile::Image::File(path))
            }
            _ => None,
        });
        let mut side = self.side(image, is_kernel, header.anon_start);
        side.image.modified = Some(header.mtime).filter(|&mtime| mtime != 0);
        side
    }

    /// The callee of a file of arcs.
    pub(super) fn callee(&self, file: &SampleFile<'_>) -> Side {
        let header = file.file.header();
        self.side(file.callee, header.cg_to_is_kernel != 0, header.cg_to_anon_start)
    }

    fn side(&self, image: Option<oprofile::Image<'_>>, is_kernel: bool, anon_start: u64) -> Side {
        let named = |name: &str, path: &str| Image {
            name: name.into(),
            path: path.into(),
            is_kernel,
            ..Image::default()
        };
        let from = |base, image| Side { image, lookup_base: base, shown_base: base };
        let relative = |image| from(0, Image { offset_base: Some(OffsetBase::Module), ..image });
        match image {
            None => {
                let image = named(if is_kernel { "[kernel]" } else { "[unknown]" }, "");
                if anon_start == 0 { relative(image) } else { from(anon_start, image) }
            }
            // The start is taken from the path, because opimport damages the header's.
            Some(oprofile::Image::Anonymous { label, tgid, start, end }) => {
                let label = self.labels.get(&(tgid, start)).copied().or(label).unwrap_or("anon");
                let image = match self.jit_files.get(&tgid) {
                    Some(file) if label == "anon" => {
                        Image { kind: ImageKind::Linked, ..named(file.name(), &file.path) }
                    }
                    _ if label.starts_with('[') => named(label, label),
                    _ => named(
                        &format!("[{label} {start:#x}]"),
                        &format!("{label} at {start:#x}-{end:#x} in process {tgid}"),
                    ),
                };
                from(start, image)
            }
            Some(oprofile::Image::File(path) | oprofile::Image::Kernel(path)) => {
                match file_name(path) {
                    "no-vmlinux" => from(0, named("no-vmlinux", "no-vmlinux")),
                    name if !is_kernel => {
                        from(0, Image { kind: ImageKind::File, ..named(name, path) })
                    }
                    name if name == "kallsyms" || name.starts_with("vmlinux") => {
                        Side { image: kernel(path), lookup_base: KERNEL_TEXT, shown_base: 0 }
                    }
                    name => relative(named(&format!("[{}]", name.trim_end_matches(".ko")), name)),
                }
            }
        }
    }
}
