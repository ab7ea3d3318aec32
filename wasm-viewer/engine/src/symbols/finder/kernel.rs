//! Finds symbols for the kernel and its modules, and moves them to where those lay in the recording.

use super::super::elf::build_id_in_notes;
use super::super::image::{Image, ImageKind};
use super::super::kallsyms::Kallsyms;
use super::super::table::Placement;
use super::{Finder, Found, MAX_LIST_LEN, Symbols, Unusable, same_build_id, unusable};
use crate::InputFile;
use crate::input::Kind;

/// Older versions of perf map the kernel up to the first module, which is further away than this.
const MAX_KERNEL_LEN: u64 = 256 << 20;

pub(super) struct Placed<T> {
    path: String,
    symbols: T,
    /// How far above the recording's addresses the symbols lie.
    slide: u64,
    is_unchecked: bool,
}

impl Finder<'_> {
    pub(super) fn kernel(&self, image: &Image, anchor: &str, address: u64) -> Found<Symbols> {
        let release = self.origin.os_release.as_deref().unwrap_or_default();
        let paths = [
            format!("/usr/lib/debug/boot/vmlinux-{release}"),
            format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
            format!("/lib/modules/{release}/build/vmlinux"),
            format!("/boot/vmlinux-{release}"),
        ];
        let vmlinux = self.binary(image, &paths).and_then(|(binary, is_unchecked)| {
            let slide = slide(image, anchor, address, is_unchecked, |name| binary.address_of(name))
                .map_err(|reason| Unusable::Refused(format!("{} {reason}", binary.path())))?;
            Ok(Symbols { is_unchecked, ..Symbols::of(binary, Placement::shifted(slide))? })
        });
        either(vmlinux, || self.listed_in_kallsyms(None))
    }

    pub(super) fn module(&self, image: &Image) -> Found<Symbols> {
        // Only the running kernel knows where it put each of a module's sections.
        either(self.listed_in_kallsyms(Some(image)), || {
            let start = image
                .mapped
                .as_ref()
                .map(|mapped| mapped.offsets.start)
                .filter(|&start| start != 0);
            let start = start.ok_or(Unusable::Missing)?;
            let (binary, is_unchecked) = self.binary(image, &[])?;
            Ok(Symbols {
                is_unchecked,
                ..Symbols::of(binary, Placement::shifted(start.wrapping_neg()))?
            })
        })
    }

    fn listed_in_kallsyms(&self, module: Option<&Image>) -> Found<Symbols> {
        let Placed { path, symbols, slide, is_unchecked } =
            self.kallsyms.get_or_init(|| self.find_kallsyms()).as_ref().map_err(Clone::clone)?;
        let table = symbols.symbols(module.map(|image| image.name.as_str()), *slide);
        let first = table.first_address().ok_or(Unusable::Missing)?;
        let mapped = module.and_then(|image| image.mapped.as_ref());
        let has_moved =
            mapped.is_some_and(|mapped| first.wrapping_sub(mapped.offsets.start) >= 4096);
        if module.is_some() && (*slide != 0 || has_moved) {
            return Err(Unusable::Refused(format!(
                "{path} is from a time when the module lay elsewhere"
            )));
        }
        Ok(Symbols {
            is_unchecked: *is_unchecked && module.is_none(),
            ..Symbols::listed(path, table)
        })
    }

    fn find_kallsyms(&self) -> Found<Placed<Kallsyms>> {
        let own = self.origin.kallsyms.as_deref().map(Kallsyms::parse);
        if let Some(symbols) = own.filter(|symbols| !symbols.is_censored()) {
            return Ok(Placed {
                path: "the profile".into(),
                symbols,
                slide: 0,
                is_unchecked: false,
            });
        }
        let kernel = self.origin.kernel.as_ref().ok_or(Unusable::Missing)?;
        let ImageKind::Kernel { anchor, address } = &kernel.kind else {
            return Err(Unusable::Missing);
        };
        let place = |file: &InputFile, is_unchecked: bool| {
            let refuse = |reason| Unusable::Refused(format!("{} {reason}", file.path));
            let text =
                file.read_whole(MAX_LIST_LEN).map_err(|cause| unusable(&file.path, cause))?;
            let symbols = Kallsyms::parse(&text);
            if symbols.is_censored() {
                return Err(refuse("has only zeros for addresses; read it as root".into()));
            }
            let slide =
                slide(kernel, anchor, *address, is_unchecked, |name| symbols.address_of(name));
            let slide = slide.map_err(refuse)?;
            // Having the kernel's length and place to the byte is evidence enough.
            let is_unchecked = is_unchecked && (slide != 0 || recorded_len(kernel).is_none());
            Ok(Placed { path: file.path.clone(), symbols, slide, is_unchecked })
        };

        let mut found = Err(Unusable::Missing);
        let own_id = hex::encode(&kernel.build_id);
        for file in self.given(Kind::Kallsyms) {
            // perf's cache and archives keep it in a folder that is named by the build id.
            let is_id =
                |name: &&str| name.len() >= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
            let id = file.path.rsplit('/').nth(1).filter(is_id).filter(|_| !own_id.is_empty());
            if id.is_none_or(|id| own_id.contains(id)) {
                found = either(found, || place(file, id.is_none()));
            }
        }
        let running = || {
            let is_same = match kernel.build_id.as_slice() {
                [] => self.host.is_origin,
                recorded => same_build_id(
                    &build_id_in_notes(&self.host.read("/sys/kernel/notes")?)?,
                    recorded,
                ),
            };
            is_same.then(|| self.host.open("/proc/kallsyms"))?
        };
        found = either(found, || {
            let placed = place(&running().ok_or(Unusable::Missing)?, false)?;
            if placed.slide != 0 && kernel.build_id.is_empty() {
                return Err(Unusable::Refused(
                    "/proc/kallsyms is from another boot, and the profile has no build id for the kernel".into(),
                ));
            }
            Ok(placed)
        });
        either(found, || {
            let cached = self.host.cached(&kernel.build_id).ok_or(Unusable::Missing)?;
            place(&self.host.open(&format!("{cached}/kallsyms")).ok_or(Unusable::Missing)?, false)
        })
    }
}

/// The first that was found, or else the first reason.
fn either<T>(first: Found<T>, second: impl FnOnce() -> Found<T>) -> Found<T> {
    first.or_else(|reason| match reason {
        Unusable::Missing => second(),
        _ => second().map_err(|_| reason),
    })
}

/// The length of the kernel's code, or of all of it, if the recording tells.
fn recorded_len(kernel: &Image) -> Option<u64> {
    let offsets = &kernel.mapped.as_ref()?.offsets;
    Some(offsets.end - offsets.start).filter(|&len| len < MAX_KERNEL_LEN)
}

/// How far above the recording's addresses those of `address_of` lie. The error completes "The file ...".
fn slide(
    kernel: &Image,
    anchor: &str,
    address: u64,
    is_unchecked: bool,
    address_of: impl Fn(&str) -> Option<u64>,
) -> Result<u64, String> {
    if address == 0 {
        return Err(
            "cannot be placed: the recording hides the kernel's address; record as root".into()
        );
    }
    let lacks_anchor =
        || format!("lacks the symbol {anchor}, by which the recording places the kernel");
    let slide = address_of(anchor).ok_or_else(lacks_anchor)?.wrapping_sub(address);
    // Any kernel's symbols can be moved to fit. Only those of the right one also end where it did.
    if let Some(mapped) =
        kernel.mapped.as_ref().filter(|_| is_unchecked && recorded_len(kernel).is_some())
    {
        let ends = ["_etext", "_edata", "_end"].map(address_of);
        if ends[0].is_some() && !ends.contains(&Some(mapped.offsets.end.wrapping_add(slide))) {
            return Err("is from another kernel: its length does not match the profile's".into());
        }
    }
    Ok(slide)
}
