//! The files that the user gave, unwrapped and sorted by content.

mod kind;
mod recording;
mod sources;
mod spool;
pub(crate) mod text;
mod unwrap;

use std::sync::Arc;

use foldhash::HashSet;
pub(crate) use kind::Kind;
pub(crate) use recording::{Recording, several};
pub use spool::Spool;
pub(crate) use unwrap::{MAX_EXPANSION, room_to_expand};

use crate::pack::PackedSymbols;
use crate::profile::Warning;
use crate::{Error, Result, Source, display};

/// A file that the user gave.
#[derive(Clone)]
pub struct InputFile {
    /// Its name, after any folders, separated by `/`.
    pub path: String,
    /// Its bytes.
    pub source: Arc<dyn Source>,
}

impl InputFile {
    /// Its name without the folders.
    pub(crate) fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// Its folders, with the last `/`.
    pub(crate) fn folder(&self) -> &str {
        &self.path[..self.path.len() - self.name().len()]
    }

    pub(crate) fn read_up_to(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        self.source.read_up_to(offset, len).map_err(|error| self.error(error))
    }

    /// All its bytes, unless there are more than `limit`. The error does not name the file.
    pub(crate) fn read_whole(&self, limit: u64) -> Result<Vec<u8>, String> {
        if self.source.size() > limit {
            return Err(format!("it is longer than the limit of {}", display::bytes(limit)));
        }
        self.source.read_up_to(0, limit).map_err(|error| error.to_string())
    }

    /// Like [`Self::read_whole`], for a text file.
    pub(crate) fn read_text(&self, limit: u64) -> Result<String, String> {
        self.read_whole(limit).map(|bytes| text::decode(&bytes).into_owned())
    }

    pub(crate) fn error(&self, cause: impl ToString) -> Error {
        Error::unreadable(&self.path, cause)
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Profiles and symbol files, given in any order.
#[derive(Clone)]
pub struct Inputs {
    recording: Option<Recording>,
    /// Newest last.
    pub(crate) symbol_files: Vec<(Kind, InputFile)>,
    /// The names that came in one pack with the profile. They fit no other.
    pub(crate) packed: Option<Arc<PackedSymbols>>,
    /// What may be source code. Newest last.
    other_files: Vec<InputFile>,
    /// Trouble with the files that came with the profile.
    pub(crate) warnings: Vec<Warning>,
    /// The given files that a profile or symbols came out of.
    origins: Vec<String>,
    /// What the last files without a profile among them looked like.
    found_instead: String,
    new_spool: spool::NewSpool,
}

impl Default for Inputs {
    fn default() -> Self {
        Self::with_spool(|| Ok(Box::new(spool::Memory::default())))
    }
}

impl Inputs {
    /// Keeps what it decompresses in spools from `new_spool`, and not in memory.
    pub fn with_spool(new_spool: fn() -> std::io::Result<Box<dyn Spool>>) -> Self {
        Self {
            recording: None,
            symbol_files: Vec::new(),
            packed: None,
            other_files: Vec::new(),
            warnings: Vec::new(),
            origins: Vec::new(),
            found_instead: "No file was given".into(),
            new_spool,
        }
    }

    /// Adds files that were given together. A profile among them replaces the one held before;
    /// symbol files add up. If there is neither, the error says what the files look like.
    pub fn add(&mut self, files: impl IntoIterator<Item = InputFile>) -> Result<()> {
        let unwrapped = unwrap::all(files, self.new_spool);
        let recording = recording::find(&unwrapped.files)?;
        self.note_origins(&unwrapped, recording.as_ref());
        let others = unwrapped.files.iter().filter(|(kind, _)| !kind.holds_symbols());
        self.other_files.extend(others.map(|(_, file)| file.clone()));
        let symbol_count = self.symbol_files.len();
        if recording.is_some() {
            let packed = unwrapped.files.iter().find(|(kind, _)| *kind == Kind::PackedSymbols);
            self.packed =
                packed.map(|(_, file)| PackedSymbols::read(file).map(Arc::new)).transpose()?;
            (self.recording, self.warnings) = (recording, unwrapped.warnings);
            self.keep_symbol_files(unwrapped.files);
            return Ok(());
        }
        let found = describe(&unwrapped);
        self.warnings.extend(unwrapped.warnings);
        self.keep_symbol_files(unwrapped.files);
        if self.symbol_files.len() == symbol_count {
            return Err(Error::NoProfile { found });
        }
        self.found_instead = found;
        Ok(())
    }

    /// Adds what `later` holds, as if its files were given now. They are not unwrapped again.
    pub fn extend(&mut self, later: &Self) {
        if later.recording.is_some() {
            self.packed.clone_from(&later.packed);
            (self.recording, self.warnings) = (later.recording.clone(), Vec::new());
        }
        self.warnings.extend_from_slice(&later.warnings);
        self.symbol_files.extend_from_slice(&later.symbol_files);
        self.origins.extend_from_slice(&later.origins);
        self.extend_sources(later);
        self.found_instead.clone_from(&later.found_instead);
    }

    /// Adds the symbol files among `files`, and tells how many there were.
    pub fn add_symbols(&mut self, files: impl IntoIterator<Item = InputFile>) -> usize {
        let (unwrapped, before) = (unwrap::all(files, self.new_spool), self.symbol_files.len());
        self.note_origins(&unwrapped, None);
        self.warnings.extend(unwrapped.warnings);
        self.keep_symbol_files(unwrapped.files);
        self.symbol_files.len() - before
    }

    /// The name of the profile that [`crate::import`] would read, if there is one yet.
    pub fn profile_path(&self) -> Option<&str> {
        self.recording.as_ref().map(Recording::path)
    }

    /// The paths of the given files that hold part of a profile or symbols, also inside an archive.
    /// No output may take their place.
    pub fn origins(&self) -> &[String] {
        &self.origins
    }

    /// Whether the profile is an FB file.
    pub fn is_fb(&self) -> bool {
        matches!(self.recording, Some(Recording::Fb(_)))
    }

    /// Forgets all sessions of an OProfile directory but one.
    pub fn keep_session(&mut self, name: &str) -> Result<()> {
        match &mut self.recording {
            Some(Recording::Oprofile(tree)) => Arc::make_mut(tree).keep(name),
            _ => Err(Error::Choice("only OProfile samples have sessions".into())),
        }
    }

    pub(crate) fn recording(&self) -> Result<&Recording> {
        self.recording
            .as_ref()
            .ok_or_else(|| Error::NoProfile { found: self.found_instead.clone() })
    }

    fn note_origins(&mut self, unwrapped: &unwrap::Unwrapped, recording: Option<&Recording>) {
        let recorded: HashSet<_> = recording.iter().flat_map(|it| it.paths()).collect();
        let is_used = |(kind, file): &(Kind, InputFile)| {
            kind.holds_symbols() || recorded.contains(&*file.path)
        };
        let used = (unwrapped.origins.iter())
            .filter(|(_, files)| unwrapped.files[files.clone()].iter().any(is_used));
        self.origins.extend(used.map(|(path, _)| path.clone()));
    }

    fn keep_symbol_files(&mut self, files: Vec<(Kind, InputFile)>) {
        self.symbol_files.extend(files.into_iter().filter(|(kind, _)| kind.holds_symbols()));
    }
}

fn describe(unwrapped: &unwrap::Unwrapped) -> String {
    match (&unwrapped.files[..], &unwrapped.warnings[..]) {
        ([] | [_], [warning, ..]) => warning.message.trim_end_matches('.').to_owned(),
        ([], []) => "The folder or archive holds no files".into(),
        ([(kind, file)], []) => {
            format!("{} is not a profile: it {}", file.path, kind.description())
        }
        (_, [.., warning]) => {
            format!("None of the files is a profile, and {}", warning.message.trim_end_matches('.'))
        }
        (files @ [(kind, file), ..], []) => {
            format!(
                "None of the {} files is a profile: {} {}",
                files.len(),
                file.path,
                kind.description()
            )
        }
    }
}
