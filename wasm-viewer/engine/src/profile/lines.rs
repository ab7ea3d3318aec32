//! Where in the source code samples were taken.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use zerocopy::{Immutable, IntoBytes};

use super::{FileId, FunctionId, LinesId, Lists, Table};

/// A place in a source file. The default value stands for an unknown place.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Immutable,
    IntoBytes,
)]
#[repr(C)]
pub struct Location {
    /// The file.
    pub file: FileId,
    /// The line, from 1; 0 if unknown.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
}

impl Hash for Location {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.as_bytes());
    }

    #[inline]
    fn hash_slice<H: Hasher>(locations: &[Self], state: &mut H) {
        state.write(locations.as_bytes());
    }
}

impl Location {
    /// Itself, if it has a line.
    pub fn known(self) -> Option<Self> {
        (self.line != 0).then_some(self)
    }
}

/// The source files of a profile, and the places in them.
///
/// A sample's [`lines`](super::Sample::lines) name a list that runs beside
/// [`Profile::functions_of`](super::Profile::functions_of) its stack: the line that was running in
/// the innermost function, then the line of the call in each caller. It may end sooner than the
/// stack. The default [`LinesId`] is the empty list, and the default [`FileId`] has no path.
#[derive(Clone, Debug)]
pub struct Lines {
    paths: Table<FileId, String>,
    files: HashMap<String, FileId>,
    lists: Lists<LinesId, Location>,
    starts: HashMap<FunctionId, Location>,
    /// Whether lists go on through the callers, so that a line's total includes what it called.
    pub has_call_sites: bool,
}

impl Default for Lines {
    fn default() -> Self {
        let mut lines = Self {
            paths: Table::default(),
            files: HashMap::default(),
            lists: Lists::default(),
            starts: HashMap::default(),
            has_call_sites: false,
        };
        lines.intern_file("");
        lines.intern(&[]);
        lines
    }
}

impl Lines {
    /// The handle of the file at `path`, which is stored if it is new.
    pub fn intern_file(&mut self, path: &str) -> FileId {
        self.files.get(path).copied().unwrap_or_else(|| {
            let file = self.paths.push(path.into());
            self.files.insert(path.into(), file);
            file
        })
    }

    /// The path of each file, as the compiler saw it.
    pub fn paths(&self) -> &Table<FileId, String> {
        &self.paths
    }

    /// The handle of `locations`, innermost first, which are stored if they are new.
    #[inline]
    pub fn intern(&mut self, locations: &[Location]) -> LinesId {
        self.lists.intern(locations)
    }

    /// A new handle for one location, for formats whose rows each have their own.
    #[inline]
    pub fn push(&mut self, location: Location) -> LinesId {
        self.lists.push(&[location])
    }

    /// The locations that `lines` names, innermost first.
    #[inline]
    pub fn list(&self, lines: LinesId) -> &[Location] {
        &self.lists[lines]
    }

    /// How many lists there are.
    pub(crate) fn count(&self) -> usize {
        self.lists.count()
    }

    /// Whether no sample has a line.
    pub fn is_empty(&self) -> bool {
        self.lists.count() == 1
    }

    /// Says where `function` is defined. Of functions that share a name, the first stands.
    pub fn set_start(&mut self, function: FunctionId, start: Location) {
        self.starts.entry(function).or_insert(start);
    }

    /// Where `function` is defined.
    pub fn start(&self, function: FunctionId) -> Option<Location> {
        self.starts.get(&function).copied()
    }
}
