//! The path of a sample file, below its session's folder.
//!
//! ```text
//! {root}/bin/demo/{dep}/{root}/lib/libc.so.6/{cg}/{kern}/no-vmlinux/CYCLES.100000.0.all.all.all
//! '-- program --'       '---- image -------'      '---- callee ---' '--------- leaf ----------'
//! ```

use core::fmt;

const ROOT: &str = "{root}";
const KERN: &str = "{kern}/";
const ANON: &str = "{anon";
const DEP: &str = "{dep}/";
const CG: &str = "{cg}/";

/// Code that samples can fall in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Image<'a> {
    /// A file, by its absolute path. Kernel code is sometimes filed so: trust the header's flags.
    File(&'a str),
    /// The kernel or one of its modules, by name. A program is sometimes filed so too.
    Kernel(&'a str),
    /// Memory without a file.
    Anonymous {
        /// What it holds, such as `anon` or `[vdso]`. There was none before OProfile 0.9.3.
        label: Option<&'a str>,
        /// The process that it belongs to.
        tgid: u32,
        /// Its first address.
        start: u64,
        /// Its last address, or the one after.
        end: u64,
    },
}

impl<'a> Image<'a> {
    /// Reads one part of a path, such as `{root}/bin/demo`.
    pub fn parse(text: &'a str) -> Option<Self> {
        if let Some(path) = text.strip_prefix(ROOT).filter(|path| path.starts_with('/')) {
            // OProfile doubles the slash, which only a file system hides.
            let slashes = path.len() - path.trim_start_matches('/').len();
            return path.get(slashes - 1..).map(Self::File);
        }
        if let Some(name) = text.strip_prefix(KERN) {
            return Some(Self::Kernel(name));
        }
        let (label, region) = text.strip_prefix(ANON)?.rsplit_once("}/")?;
        let mut numbers = region.splitn(3, '.');
        let tgid = numbers.next()?.parse().ok()?;
        let mut address = || u64::from_str_radix(numbers.next()?.strip_prefix("0x")?, 16).ok();
        // Windows cannot store the colon, and archivers there put another character in its place.
        let label = label.char_indices().nth(1).and_then(|(start, _)| label.get(start..));
        Some(Self::Anonymous { label, tgid, start: address()?, end: address()? })
    }
}

impl fmt::Display for Image<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::File(path) => write!(out, "{ROOT}/{}", path.trim_start_matches('/')),
            Self::Kernel(name) => write!(out, "{KERN}{name}"),
            Self::Anonymous { label, tgid, start, end } => {
                out.write_str(ANON)?;
                label.iter().try_for_each(|label| write!(out, ":{label}"))?;
                write!(out, "}}/{tgid}.{start:#x}.{end:#x}")
            }
        }
    }
}

/// The name of a sample file: its event, and whose samples it holds. `None` stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Leaf<'a> {
    /// The event's name, or `TIMER`.
    pub event: &'a str,
    /// How many events lie between two samples.
    pub count: u64,
    /// The event's unit mask.
    pub unit_mask: u64,
    /// The process.
    pub tgid: Option<u32>,
    /// The thread.
    pub tid: Option<u32>,
    /// The CPU.
    pub cpu: Option<u32>,
}

impl<'a> Leaf<'a> {
    /// Reads a name such as `CPU_CLK_UNHALTED.100000.0.all.all.all`.
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut parts = name.rsplitn(6, '.');
        let mut id = || match parts.next()? {
            all if all.eq_ignore_ascii_case("all") => Some(None),
            number => number.parse().ok().map(Some),
        };
        let (cpu, tid, tgid) = (id()?, id()?, id()?);
        let (unit_mask, count) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let event = parts.next().filter(|event| !event.is_empty())?;
        Some(Self { event, count, unit_mask, tgid, tid, cpu })
    }
}

impl fmt::Display for Leaf<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.event, self.count, self.unit_mask)?;
        [self.tgid, self.tid, self.cpu].iter().try_for_each(|id| match id {
            Some(id) => write!(out, ".{id}"),
            None => out.write_str(".all"),
        })
    }
}

/// What a sample file's path says. [`Display`](fmt::Display) builds the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SamplePath<'a> {
    /// The program of the sampled process.
    pub program: Image<'a>,
    /// Where the samples fell, or in a file of arcs the caller.
    pub image: Image<'a>,
    /// Present if the file holds arcs.
    pub callee: Option<Image<'a>>,
    /// The file's name.
    pub leaf: Leaf<'a>,
}

impl<'a> SamplePath<'a> {
    /// Reads a whole path, after any folders.
    pub fn parse(path: &'a str) -> Option<Self> {
        let parts = PathParts::of(path);
        Some(Self {
            program: Image::parse(parts.program?)?,
            image: Image::parse(parts.image?)?,
            callee: match parts.callee {
                Some(callee) => Some(Image::parse(callee)?),
                None => None,
            },
            leaf: Leaf::parse(parts.leaf)?,
        })
    }
}

impl fmt::Display for SamplePath<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{DEP}{}/", self.program, self.image)?;
        self.callee.iter().try_for_each(|callee| write!(out, "{CG}{callee}/"))?;
        self.leaf.fmt(out)
    }
}

/// A path cut at its markers. One that starts further down the tree lacks its first parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PathParts<'a> {
    /// The folders before the parts, with their last `/`. In a whole path, the session's.
    pub folder: &'a str,
    /// The text of [`SamplePath::program`].
    pub program: Option<&'a str>,
    /// The text of [`SamplePath::image`].
    pub image: Option<&'a str>,
    /// The text of [`SamplePath::callee`].
    pub callee: Option<&'a str>,
    /// The file's name.
    pub leaf: &'a str,
}

impl<'a> PathParts<'a> {
    /// Cuts a path whose separator is `/`.
    pub fn of(path: &'a str) -> Self {
        let leaf_start = path.rfind('/').map_or(0, |slash| slash + 1);
        let (folders, leaf) = path.split_at_checked(leaf_start).unwrap_or_default();
        let cut = |text: &'a str, marker: &str| match find_folder(text, &[marker]) {
            Some(start) => (text.get(..start).unwrap_or(text), text.get(start + marker.len()..)),
            None => (text, None),
        };
        let (rest, callee) = cut(folders, CG);
        let (rest, dependency) = cut(rest, DEP);
        let first = find_folder(rest, &[ROOT, KERN, ANON]).and_then(|at| rest.split_at_checked(at));
        let (folder, first) = first.map_or((rest, None), |(folder, first)| (folder, Some(first)));
        let (program, image) =
            if dependency.is_some() { (first, dependency) } else { (None, first) };
        let [program, image, callee] =
            [program, image, callee].map(|part| part.map(|part| part.trim_end_matches('/')));
        Self { folder, program, image, callee, leaf }
    }
}

/// The first folder that starts with one of `markers`.
fn find_folder(text: &str, markers: &[&str]) -> Option<usize> {
    text.match_indices('{').map(|(start, _)| start).find(|&start| {
        let (before, after) = text.split_at_checked(start).unwrap_or_default();
        (before.is_empty() || before.ends_with('/'))
            && markers.iter().any(|marker| after.starts_with(marker))
    })
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn awkward_paths_come_back_the_same() {
        for path in [
            "{root}/a b/应用 (deleted)/{dep}/{kern}/no-vmlinux/TIMER.0.0.all.all.all",
            "{kern}/sh/{dep}/{anon:/dev/zero}/7.0x1000.0x1fff/a.b.9000.65.7.8.0",
            "{root}/x{dep}/{dep}/{root}/y/{cg}/{anon}/7.0x1000.0x2000/E.1.0.7.all.all",
        ] {
            assert_eq!(SamplePath::parse(path).unwrap().to_string(), path);
        }
    }

    #[test]
    fn folders_and_the_doubled_slash_are_no_part_of_an_image() {
        let path = "samples/current/{root}//bin/a/{dep}/{root}///lib/b/E.1.0.all.all.3";
        let parsed = SamplePath::parse(path).unwrap();
        assert_eq!((parsed.program, parsed.image), (Image::File("/bin/a"), Image::File("/lib/b")));
        assert_eq!((PathParts::of(path).folder, parsed.leaf.cpu), ("samples/current/", Some(3)));
    }

    #[test]
    fn a_path_from_further_down_keeps_what_it_has() {
        let parts = |path| {
            let PathParts { program, image, callee, .. } = PathParts::of(path);
            [program, image, callee]
        };
        assert_eq!(parts("a/{dep}/{kern}/k/f"), [None, Some("{kern}/k"), None]);
        assert_eq!(parts("{root}/b/{cg}/{root}/c/f"), [None, Some("{root}/b"), Some("{root}/c")]);
        assert_eq!(parts("lib/b/f"), [None; 3]);
        assert_eq!(SamplePath::parse("{root}/a/{dep}/{anon:anon}/27143.0x/E.1.0.1.1.1"), None);
    }
}
