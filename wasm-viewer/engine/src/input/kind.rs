//! Tells what a file is from its first bytes. Its name never counts.

use profcodec::perf::Header;
use profcodec::{fb, oprofile};

use crate::symbols::{looks_like_jit_map, looks_like_kallsyms};

/// Enough to see past a banner above a text file.
pub(super) const HEAD_LEN: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Perf,
    Oprofile,
    OprofileAbi,
    Fb,
    Elf,
    Kallsyms,
    JitMap,
    PackedSymbols,
    Bzip2,
    Gzip,
    Zstd,
    Zip,
    Tar,
    Empty,
    /// Something that we do not open, described for the user.
    Other(&'static str),
    /// Likewise, known by its usual extension.
    OtherType(&'static str),
}

impl Kind {
    pub(super) fn of(head: &[u8]) -> Self {
        if head.is_empty() {
            return Self::Empty;
        }
        if head.starts_with(crate::pack::MAGIC) {
            return Self::PackedSymbols;
        }
        if Header::has_magic(head) {
            return Self::Perf;
        }
        if oprofile::Header::has_magic(head) {
            return Self::Oprofile;
        }
        if fb::Header::has_magic(head) {
            return Self::Fb;
        }
        if head.starts_with(b"\x7fINS\0") {
            return Self::Other("Open64's instrumentation feedback, which is unrelated to FB");
        }
        match infer::get(head).map(|known| known.extension()) {
            Some("elf") => Self::Elf,
            Some("bz2") => Self::Bzip2,
            Some("gz") => Self::Gzip,
            Some("zst") => Self::Zstd,
            Some("zip") => Self::Zip,
            Some("tar") => Self::Tar,
            Some(extension) => Self::OtherType(extension),
            None => Self::of_text(&super::text::decode(head)),
        }
    }

    fn of_text(text: &str) -> Self {
        let ends_in_count = |line: &str| {
            line.rsplit_once(' ').is_some_and(|(_, count)| count.parse::<u64>().is_ok())
        };
        if text.contains('\0') {
            Self::Other("binary data of no known kind")
        } else if looks_like_kallsyms(text) {
            Self::Kallsyms
        } else if looks_like_jit_map(text) {
            Self::JitMap
        } else if oprofile::Abi::is_likely(text.as_bytes()) {
            Self::OprofileAbi
        } else if text.trim_start().starts_with(['{', '[']) {
            Self::Other("JSON")
        } else if text.contains("# Overhead") || text.contains("# Samples:") {
            Self::Other("the text that `perf report` prints")
        } else if text.contains("\n\t") && text.contains(")\n") && text.contains(": ") {
            Self::Other("the text that `perf script` prints")
        } else if text.lines().next().is_some_and(|line| line.contains(';') && ends_in_count(line))
        {
            Self::Other("folded stacks")
        } else {
            Self::Other("text")
        }
    }

    pub(super) fn holds_symbols(self) -> bool {
        matches!(self, Self::Elf | Self::Kallsyms | Self::JitMap)
    }

    /// Completes "The file ...".
    pub(super) fn description(self) -> String {
        match self {
            Self::Empty => "is empty".into(),
            Self::Elf => {
                "is an ELF program, which can name the functions of a profile given with it".into()
            }
            Self::Kallsyms => {
                "lists kernel symbols, which can name the functions of a profile given with it"
                    .into()
            }
            Self::JitMap => {
                "lists a JIT's code, which can name the functions of a profile given with it".into()
            }
            Self::PackedSymbols => "holds the names of a pack, without its profile".into(),
            Self::Other(what) => format!("looks like {what}"),
            Self::OtherType(extension) => format!("looks like a .{extension} file"),
            Self::Perf => "is perf.data".into(),
            Self::Oprofile => "holds OProfile samples".into(),
            Self::OprofileAbi => {
                "is OProfile's ABI descriptor; the samples are in the folder beside it".into()
            }
            Self::Fb => "is an FB file".into(),
            Self::Bzip2 | Self::Gzip | Self::Zstd | Self::Zip | Self::Tar => "is an archive".into(),
        }
    }
}
