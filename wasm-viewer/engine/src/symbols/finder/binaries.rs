//! Finds the ELF files of an image: among those given, at the recorded path, in perf's build id
//! cache and in the system's debug folder.

use std::io;
use std::rc::Rc;

use super::super::binary::Binary;
use super::super::elf::Elf;
use super::super::image::Image;
use super::host::by_build_id;
use super::{Finder, Found, Opened, Unusable, same_build_id, unusable};
use crate::InputFile;
use crate::input::{Kind, file_name};
use crate::source::Reader;

const DEBUG_FOLDER: &str = "/usr/lib/debug";
const VDSO: &str = "[vdso]";

impl<'a> Finder<'a> {
    /// The files of `image`, which may also lie at `other_paths`, and whether only their name
    /// says that they are.
    pub(super) fn binary(&self, image: &Image, other_paths: &[String]) -> Found<(Binary, bool)> {
        let path = image.path.trim_end_matches(" (deleted)");
        let at_path = self.local_elf(path);
        let mut is_unchecked = false;
        let mut files = Vec::new();
        if image.build_id.is_empty() {
            let is_evident =
                if path == VDSO { self.host.is_origin } else { self.host.has_mapped_file(image) };
            files.extend(at_path.clone().filter(|_| is_evident));
            if files.is_empty() {
                files.extend(self.given_by_name(image)?);
                is_unchecked = true;
            }
        }
        let build_id = files.first().map_or(&image.build_id, |elf| &elf.build_id).clone();
        let mut paths = vec![
            path.into(),
            format!("{DEBUG_FOLDER}{path}.debug"),
            format!("{DEBUG_FOLDER}{path}"),
        ];
        paths.extend_from_slice(other_paths);
        files.extend(self.with_build_id(&build_id, paths));
        if files.is_empty() {
            return Err(self.why_not(image, at_path));
        }
        if !files.iter().any(|elf| elf.section(".debug_info").is_some()) {
            let linked = files.iter().find_map(|elf| self.linked_debug_file(elf));
            files.extend(linked);
        }
        Ok((Binary { files }, is_unchecked))
    }

    /// The file that holds the part of `elf`'s debug information which `dwz` moved out.
    pub(in crate::symbols) fn shared_debug_file(&self, elf: &Elf) -> Option<Rc<Elf>> {
        let (path, build_id) = elf.shared_debug_link()?;
        let beside = format!("{}{path}", elf.file.folder());
        self.with_build_id(&build_id, vec![path, beside]).into_iter().next()
    }

    fn all_given(&self) -> &[Opened<'a>] {
        let open = |file: &'a InputFile| {
            Elf::open(file.clone()).map(Rc::new).map_err(|error| (file, error.to_string()))
        };
        self.given.get_or_init(|| self.given(Kind::Elf).map(open).collect())
    }

    fn given_elves(&self) -> impl Iterator<Item = &Rc<Elf>> {
        self.all_given().iter().flatten()
    }

    fn local_elf(&self, path: &str) -> Option<Rc<Elf>> {
        Elf::open(self.host.open(path)?).ok().map(Rc::new)
    }

    fn with_build_id(&self, build_id: &[u8], mut paths: Vec<String>) -> Vec<Rc<Elf>> {
        let Some(by_id) = by_build_id(build_id) else { return Vec::new() };
        paths.push(format!("{DEBUG_FOLDER}/{by_id}.debug"));
        if let Some(cached) = self.host.cached(build_id) {
            paths.extend(["/elf", "/debug", "/vdso", ""].map(|name| format!("{cached}{name}")));
        }
        let local = paths.iter().filter_map(|path| self.local_elf(path));
        let all = self.given_elves().cloned().chain(local);
        all.filter(|elf| same_build_id(&elf.build_id, build_id)).collect()
    }

    /// The given file with the image's name, and with most of its folders if there are several.
    fn given_by_name(&self, image: &Image) -> Found<Option<Rc<Elf>>> {
        let likeness = |elf: &Elf| {
            let parts = elf.file.path.rsplit('/').zip(image.path.rsplit('/'));
            (elf.has_code(), parts.take_while(|(given, recorded)| given == recorded).count())
        };
        let named = || self.given_elves().filter(|elf| has_name_of(&elf.file, image));
        let best = named().map(|elf| likeness(elf)).max();
        let mut best = named().filter(|elf| Some(likeness(elf)) == best);
        let Some(first) = best.next() else { return Ok(None) };
        // A file that is given again under the same path replaces the earlier one.
        let is_rival = |other: &&Rc<Elf>| {
            other.file.path != first.file.path
                && (other.build_id != first.build_id
                    || other.build_id.is_empty() && crc(&other.file) != crc(&first.file))
        };
        match best.find(is_rival) {
            None => Ok(Some(Rc::clone(first))),
            Some(rival) => Err(Unusable::Refused(format!(
                "{} and {} differ, and the profile has no build id to choose by",
                first.file.path, rival.file.path
            ))),
        }
    }

    fn linked_debug_file(&self, elf: &Elf) -> Option<Rc<Elf>> {
        let (name, expected) = elf.debug_link()?;
        let folder = elf.file.folder();
        let folders =
            [folder.into(), format!("{folder}.debug/"), format!("{DEBUG_FOLDER}{folder}")];
        let local =
            folders.iter().filter_map(|folder: &String| self.local_elf(&format!("{folder}{name}")));
        // The sum tells a renamed file too, but reading every file for it would be slow.
        let given =
            self.given_elves().filter(|given| given.file.name() == name || !given.has_code());
        given.cloned().chain(local).find(|debug| {
            debug.section(".symtab").is_some()
                && debug.build_id == elf.build_id
                && (!elf.build_id.is_empty() || crc(&debug.file) == Some(expected))
        })
    }

    fn why_not(&self, image: &Image, at_path: Option<Rc<Elf>>) -> Unusable {
        let named = self.all_given().iter().find_map(|given| match given {
            Ok(elf) => has_name_of(&elf.file, image).then(|| Ok(Rc::clone(elf))),
            Err((file, cause)) => has_name_of(file, image).then_some(Err((file, cause))),
        });
        // This machine has its own files at the paths of another's, which says nothing.
        let at_path = at_path.filter(|_| self.host.is_origin);
        match named.or(at_path.map(Ok)) {
            None => Unusable::Missing,
            Some(Err((file, cause))) => unusable(&file.path, cause),
            Some(Ok(elf)) if image.build_id.is_empty() => Unusable::Refused(format!(
                "the profile has no build id for {}, and the file may have changed since it ran",
                elf.file.path
            )),
            Some(Ok(elf)) => Unusable::Mismatch(format!(
                "{} is another build: its build id {} does not match the profile's {}",
                elf.file.path,
                if elf.build_id.is_empty() { "(none)".into() } else { hex::encode(&elf.build_id) },
                hex::encode(&image.build_id)
            )),
        }
    }
}

fn has_name_of(file: &InputFile, image: &Image) -> bool {
    let name = file_name(&image.path).trim_end_matches(" (deleted)");
    let is_module = |stem: &str| {
        image.is_kernel && image.name.trim_matches(['[', ']']) == stem.replace('-', "_")
    };
    file.name() == name
        || file.name().strip_suffix(".ko").is_some_and(is_module)
        || name == "[kernel.kallsyms]" && file.name().starts_with("vmlinux")
}

fn crc(file: &InputFile) -> Option<u32> {
    let mut sum = flate2::CrcWriter::new(io::sink());
    io::copy(
        &mut io::BufReader::with_capacity(1 << 20, Reader::new(file.source.clone())),
        &mut sum,
    )
    .ok()?;
    Some(sum.crc().sum())
}
