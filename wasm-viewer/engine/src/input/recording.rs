//! Picks the files that make up one profile from among all that were given.

use std::sync::Arc;

use super::{InputFile, Kind};
use crate::import::firmware::Capture;
use crate::import::oprofile::Tree;
use crate::{Error, Result};

/// The files that make up one profile.
#[derive(Clone)]
pub(crate) enum Recording {
    /// A perf.data file, and the `data.N` files beside it.
    Perf { head: InputFile, parts: Vec<InputFile> },
    /// The sessions of an OProfile directory.
    Oprofile(Arc<Tree>),
    /// An FB file.
    Fb(InputFile),
    /// A firmware's stream.
    Firmware(Capture),
}

impl Recording {
    /// Whether an import needs the binaries themselves, and not only names for its addresses.
    pub(crate) fn needs_binaries(&self) -> bool {
        match self {
            Self::Perf { .. } | Self::Fb(_) => false,
            Self::Oprofile(tree) => tree.lacks_image_paths(),
            Self::Firmware(_) => true,
        }
    }

    /// The paths of all its files.
    pub(super) fn paths(&self) -> Vec<&str> {
        match self {
            Self::Perf { head, parts } => {
                parts.iter().chain([head]).map(|file| &*file.path).collect()
            }
            Self::Oprofile(tree) => tree.paths().collect(),
            Self::Fb(_) | Self::Firmware(_) => vec![self.path()],
        }
    }

    pub(crate) fn path(&self) -> &str {
        match self {
            Self::Perf { head: file, .. } | Self::Fb(file) => &file.path,
            Self::Oprofile(tree) => &tree.path,
            Self::Firmware(capture) => &capture.file.path,
        }
    }
}

pub(super) fn find(files: &[(Kind, InputFile)]) -> Result<Option<Recording>> {
    let feedback = files.iter().filter(|(kind, _)| *kind == Kind::Fb);
    let mut found: Vec<_> = (find_perf(files)?.into_iter())
        .chain(Tree::find(files).map(|tree| Recording::Oprofile(tree.into())))
        .chain(feedback.map(|(_, file)| Recording::Fb(file.clone())))
        .collect();
    match &found[..] {
        [first, second, ..] => Err(several(found.len(), first.path(), second.path())),
        [] => Ok(Capture::find_among(files)?.map(Recording::Firmware)),
        _ => Ok(found.pop()),
    }
}

pub(crate) fn several(count: usize, first: &str, second: &str) -> Error {
    Error::Unavailable(format!(
        "There are {count} profiles here, such as {first} and {second}. Open one at a time."
    ))
}

fn find_perf(files: &[(Kind, InputFile)]) -> Result<Option<Recording>> {
    let mut heads: Vec<_> =
        files.iter().filter(|(kind, _)| *kind == Kind::Perf).map(|(_, file)| file).collect();
    // perf keeps the previous recording beside the new one.
    let all = heads.clone();
    heads.retain(|file| {
        !all.iter().any(|newer| file.path.strip_suffix(".old") == Some(&newer.path))
    });
    match heads[..] {
        [] => Ok(None),
        [head] => {
            let number = |file: &InputFile| file.name().strip_prefix("data.")?.parse::<u32>().ok();
            let beside =
                files.iter().map(|(_, file)| file).filter(|file| file.folder() == head.folder());
            let mut parts: Vec<_> = beside
                .filter(|file| number(file).is_some() && file.path != head.path)
                .cloned()
                .collect();
            parts.sort_by_key(number);
            Ok(Some(Recording::Perf { head: head.clone(), parts }))
        }
        [first, second, ..] => Err(several(heads.len(), &first.path, &second.path)),
    }
}
