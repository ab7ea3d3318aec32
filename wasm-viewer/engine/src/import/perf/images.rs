//! Turns mapping records into images: the names that perf gives them, and what their offsets mean.

use foldhash::HashMap;
use profcodec::perf::{Body, CpuMode, FileIdentity, Misc, Mmap, Mmap2};

use super::features::BuildIds;
use super::history::{Change, Owner};
use super::text;
use crate::input::file_name;
use crate::symbols::{Image, ImageKind, Mapped};

const KERNEL: &str = "[kernel.kallsyms]";
const VDSO: &str = "[vdso]";
const VDSO_32: &str = "[vdso32]";
const PROT_EXEC: u32 = 4;
/// simpleperf's mark on code from Android's JIT, whose symbols are at their addresses in memory.
const PROT_SIMPLEPERF_JIT: u32 = 0x4000;
const KSYMBOL_GONE: u16 = 1;

/// The distinct images that a recording maps.
#[derive(Default)]
pub(super) struct Images {
    all: Vec<Image>,
    /// By the image without its first mapping.
    positions: HashMap<Image, usize>,
    /// The inode that was last mapped from each path, and when.
    latest_inodes: HashMap<String, (u64, Option<(u64, u64)>)>,
    /// The position of the first kernel.
    pub(super) kernel: Option<usize>,
}

impl Images {
    /// The change that a mapping record makes.
    pub(super) fn mapping(&mut self, misc: Misc, body: &Body<'_>, time_ns: u64) -> Option<Change> {
        let (map, identity, is_code) = match *body {
            Body::Mmap(map) => (map, FileIdentity::default(), !misc.contains(Misc::MMAP_DATA)),
            Body::Mmap2(Mmap2 { pid, tid, start, len, pgoff, identity, prot, path, .. }) => (
                Mmap { pid, tid, start, len, pgoff, path },
                identity,
                prot & PROT_EXEC != 0 || !misc.contains(Misc::MMAP_DATA),
            ),
            Body::Ksymbol(symbol) => {
                let name = text(symbol.name);
                let image = Image {
                    path: name.clone(),
                    name,
                    is_kernel: true,
                    kind: ImageKind::Function,
                    ..Image::default()
                };
                let image = (symbol.flags & KSYMBOL_GONE == 0).then(|| self.position(image, None));
                let addresses = symbol.addr..symbol.addr.saturating_add(symbol.len.into());
                return Some(Change::Map {
                    owner: Owner::Kernel,
                    offset: symbol.addr,
                    addresses,
                    image,
                });
            }
            _ => return None,
        };
        let is_kernel = misc.cpu_mode() == CpuMode::Kernel;
        let mut image = if is_kernel { kernel_image(&map) } else { user_image(&map, is_code) };
        match identity {
            FileIdentity::BuildId(id) => image.build_id = id.id().to_vec(),
            FileIdentity::Inode(file) => {
                image.inode = (file.inode != 0 && image.kind == ImageKind::File)
                    .then_some((file.inode, file.generation))
            }
        }
        if matches!(body, Body::Mmap2(map) if map.prot & PROT_SIMPLEPERF_JIT != 0) {
            image.kind = ImageKind::Linked;
        }
        let mut addresses = map.start..map.start.saturating_add(map.len);
        if matches!(image.kind, ImageKind::Kernel { .. }) && addresses.is_empty() {
            // The recorder was not allowed to see where the kernel lies.
            addresses = 0..u64::MAX;
        }
        let offset = if image.kind == ImageKind::File { map.pgoff } else { addresses.start };
        let owner = if is_kernel { Owner::Kernel } else { Owner::Process(map.pid) };
        let offsets = offset..offset.saturating_add(addresses.end - addresses.start);
        let image = self.position(image, is_code.then_some(Mapped { offsets, time_ns }));
        Some(Change::Map { owner, addresses, offset, image: Some(image) })
    }

    fn position(&mut self, image: Image, mapped: Option<Mapped>) -> usize {
        if image.inode.is_some() {
            let latest = self.latest_inodes.entry(image.path.clone()).or_default();
            *latest = (time_ns(&mapped), image.inode).max(*latest);
        }
        let position = *self.positions.entry(image).or_insert_with_key(|image| {
            self.all.push(image.clone());
            self.all.len() - 1
        });
        let Image { mapped: first, kind, .. } = &mut self.all[position];
        if mapped.is_some() && (first.is_none() || time_ns(&mapped) < time_ns(first)) {
            *first = mapped;
        }
        if matches!(kind, ImageKind::Kernel { .. }) {
            self.kernel.get_or_insert(position);
        }
        position
    }

    /// The image at `position`, with the build id that the recording lists apart from its mappings.
    pub(super) fn resolve(
        &self,
        position: usize,
        build_ids: &BuildIds,
        machine: Option<&str>,
    ) -> Image {
        let mut image = self.all[position].clone();
        let is_64_bit = machine.is_some_and(|machine| machine.contains("64") || machine == "s390x");
        if image.path == VDSO_32 && !is_64_bit {
            image.path = VDSO.into();
        }
        // perf reads the list's ids when it ends. If a file was replaced before that, the id is
        // that of the last one at its path. What ran before the recording is listed without a
        // generation, and through an overlay file system with another inode.
        let was_replaced = time_ns(&image.mapped) > 0
            && self.latest_inodes.get(&image.path).is_some_and(|latest| latest.1 != image.inode);
        let listed = build_ids.get(&image.path).filter(|ids| ids.len() == 1 && !was_replaced);
        if image.build_id.is_empty() {
            image.build_id = listed.and_then(|ids| ids.first().cloned()).unwrap_or_default();
        }
        if image.build_id.iter().all(|&byte| byte == 0) {
            image.build_id.clear();
        } else {
            image.inode = None;
        }
        image
    }
}

fn time_ns(mapped: &Option<Mapped>) -> u64 {
    mapped.as_ref().map_or(0, |mapped| mapped.time_ns)
}

fn kernel_image(map: &Mmap<'_>) -> Image {
    let path = text(map.path);
    let kernel = Image { is_kernel: true, ..Image::default() };
    if let Some(anchor) = path.strip_prefix(KERNEL) {
        let kind = ImageKind::Kernel { anchor: anchor.into(), address: map.pgoff };
        return Image { name: KERNEL.into(), path: KERNEL.into(), kind, ..kernel };
    }
    let name = file_name(&path);
    let name = match name.rsplit_once(".ko") {
        Some((module, "" | ".gz" | ".xz" | ".zst")) => format!("[{}]", module.replace('-', "_")),
        _ => name.to_owned(),
    };
    Image { name, path, kind: ImageKind::KernelModule, ..kernel }
}

fn user_image(map: &Mmap<'_>, is_code: bool) -> Image {
    const WITHOUT_FILE: [&str; 6] =
        ["//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]"];
    let path = text(map.path);
    match (WITHOUT_FILE.iter().any(|prefix| path.starts_with(prefix)), is_code) {
        (true, true) => Image {
            name: format!("[JIT] tid {}", map.pid),
            path: format!("/tmp/perf-{}.map", map.pid),
            kind: ImageKind::Jit,
            ..Image::default()
        },
        (true, false) => Image { name: file_name(&path).into(), path, ..Image::default() },
        // A 64-bit kernel has another vdso for 32-bit processes.
        (false, _) if path == VDSO && u32::try_from(map.start).is_ok() => {
            Image { name: path, path: VDSO_32.into(), kind: ImageKind::File, ..Image::default() }
        }
        (false, _) => {
            Image { name: file_name(&path).into(), path, kind: ImageKind::File, ..Image::default() }
        }
    }
}
