//! Opens sample files one by one, and keeps account of those that are bad.

use foldhash::HashMap;
use profcodec::oprofile::{Abi, File, Header, Image, Layout, Leaf, PathParts};

use super::tree::Tree;
use crate::display::counted;
use crate::profile::Warning;
use crate::{Error, InputFile, Result};

/// OProfile's own has about 700 bytes.
const MAX_ABI_LEN: u64 = 1 << 20;
/// Room for 100 million keys.
const MAX_FILE_LEN: u64 = 2 << 30;
const MOST_NAMED: usize = 20;

/// A sample file, with as much of its path as the user's files have.
pub(super) struct SampleFile<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) file: File<'a>,
    pub(super) parts: PathParts<'a>,
    pub(super) leaf: Option<Leaf<'a>>,
    pub(super) program: Option<Image<'a>>,
    pub(super) image: Option<Image<'a>>,
    pub(super) callee: Option<Image<'a>>,
    pub(super) has_arcs: bool,
}

pub(super) struct Reader<'a> {
    tree: &'a Tree,
    /// Each `abi` file that has been needed, with whether a file has contradicted it.
    layouts: HashMap<&'a str, (Option<Layout>, bool)>,
    warnings: Vec<Warning>,
    /// Each bad file with the cause.
    skipped: Vec<(&'a str, String)>,
    has_read_any: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(tree: &'a Tree) -> Self {
        let (layouts, warnings, skipped) = Default::default();
        Self { tree, layouts, warnings, skipped, has_read_any: false }
    }

    /// What `visit` makes of the file, or `None` if it is bad.
    pub(super) fn read<T>(
        &mut self,
        input: &'a InputFile,
        visit: impl FnOnce(&SampleFile<'_>) -> T,
    ) -> Option<T> {
        let result = input
            .read_whole(MAX_FILE_LEN)
            .and_then(|bytes| Ok(visit(&self.open(&input.path, &bytes)?)));
        self.has_read_any |= result.is_ok();
        result.map_err(|cause| self.skipped.push((&input.path, cause))).ok()
    }

    /// The warnings, or an error if every file was bad.
    pub(super) fn finish(mut self) -> Result<Vec<Warning>> {
        if let [(path, cause), ..] = &self.skipped[..]
            && !self.has_read_any
        {
            return Err(Error::unreadable(path, cause));
        }
        let named = self.skipped.iter().take(MOST_NAMED);
        self.warnings.extend(
            named.map(|(path, cause)| Warning::new(format!("{path} is skipped: {cause}."))),
        );
        if self.skipped.len() > MOST_NAMED {
            let more = counted((self.skipped.len() - MOST_NAMED) as u64, "more bad file");
            self.warnings.push(Warning::new(format!("Also skipped: {more}.")));
        }
        Ok(self.warnings)
    }

    fn open<'b>(&mut self, path: &'b str, bytes: &'b [u8]) -> Result<SampleFile<'b>, String> {
        let parts = PathParts::of(path);
        let image = |text: Option<&'b str>| {
            let bad = |text| format!("{text} in its path names no image");
            text.map(|text| Image::parse(text).ok_or_else(|| bad(text))).transpose()
        };
        let (program, callee) = (image(parts.program)?, image(parts.callee)?);
        let leaf = Leaf::parse(parts.leaf);
        // In a tree, it is most likely a copy of the file beside it.
        if leaf.is_none() && (parts.image.is_some() || callee.is_some()) {
            return Err("its name is not EVENT.COUNT.MASK.TGID.TID.CPU".into());
        }
        // A path that starts below `{dep}` may have lost its `{cg}`.
        let is_certain = callee.is_some() || path.contains("{dep}/");
        let file = self.parse(path, bytes)?;
        let has_arcs = if is_certain { callee.is_some() } else { file.seems_to_hold_arcs() };
        let (image, callee) = match image(parts.image)? {
            image if has_arcs && !is_certain => (None, image),
            image => (image, callee),
        };
        Ok(SampleFile { bytes, file, parts, leaf, program, image, callee, has_arcs })
    }

    fn parse<'b>(&mut self, path: &str, bytes: &'b [u8]) -> Result<File<'b>, String> {
        let infer = || {
            File::parse(bytes).map_err(|error| match bytes {
                [] => "it is empty".into(),
                _ if bytes.len() >= 8 && !Header::has_magic(bytes) => "it is no sample file".into(),
                _ => error.to_string(),
            })
        };
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..=at]).chain([""]);
        let Some(abi) = folders.find_map(|folder| self.tree.abi_files.get(folder)) else {
            return infer();
        };
        let (layout, is_contradicted) = self.layouts.entry(&abi.path).or_insert_with(|| {
            let unusable = |error| {
                let message = format!("{error}. Each file's layout is inferred instead.");
                self.warnings.push(Warning::new(message));
            };
            (read_layout(abi).map_err(unusable).ok(), false)
        });
        let Some(layout) = layout else { return infer() };
        File::parse_with(bytes, layout).or_else(|contradiction| {
            let file = infer()?;
            if !std::mem::replace(is_contradicted, true) {
                self.warnings.push(Warning::new(format!(
                    "{} contradicts {path}: read by that descriptor, {contradiction}. \
                     Files that it does not fit are read by their inferred layout.",
                    abi.path
                )));
            }
            Ok(file)
        })
    }
}

fn read_layout(file: &InputFile) -> Result<Layout> {
    read_abi(file).map(|(_, layout)| layout)
}

/// The descriptor in `file`, checked.
pub(super) fn read_abi(file: &InputFile) -> Result<(Abi, Layout)> {
    let text = file.read_text(MAX_ABI_LEN).map_err(|cause| file.error(cause))?;
    let abi = Abi::parse(text.as_bytes()).map_err(|error| file.error(error))?;
    // A checked descriptor no longer knows where its keys stood.
    let unplaced =
        |error: profcodec::Error| file.error(error.to_string().replace("at byte 0, ", ""));
    Ok((abi, Layout::new(&abi).map_err(unplaced)?))
}
