//! Sorts the files of an OProfile directory into sessions.

use std::collections::BTreeMap;

use foldhash::HashMap;
use profcodec::oprofile::{Header, Leaf, PathParts};

use crate::input::{Kind, file_name};
use crate::profile::Warning;
use crate::{Error, InputFile, Result};

const DEFAULT_SESSION: &str = "current";

/// Every session among the user's files.
#[derive(Clone)]
pub(crate) struct Tree {
    /// The folder or file that holds them all.
    pub(crate) path: String,
    /// Never empty.
    pub(super) sessions: Vec<Session>,
    /// The `abi` files, by their folder.
    pub(super) abi_files: HashMap<String, InputFile>,
}

/// One run of the profiler.
#[derive(Clone, Default)]
pub(super) struct Session {
    pub(super) name: String,
    /// What the paths of its files start with.
    pub(super) folder: String,
    pub(super) sample_files: Vec<InputFile>,
    /// Its statistics, and the symbols of JIT code.
    pub(super) other_files: Vec<InputFile>,
}

impl Tree {
    /// The sessions among `files`, if any of them is a sample file.
    pub(crate) fn find(files: &[(Kind, InputFile)]) -> Option<Self> {
        files.iter().find(|(kind, _)| *kind == Kind::Oprofile)?;
        // An archive that was appended to has a path twice, and the later file counts.
        let files: BTreeMap<_, _> = files.iter().map(|pair| (pair.1.path.as_str(), pair)).collect();

        let mut groups: BTreeMap<&str, Vec<InputFile>> = BTreeMap::new();
        let (mut partial, mut others, mut abi_files) = (Vec::new(), Vec::new(), HashMap::default());
        for (kind, file) in files.into_values() {
            let parts = PathParts::of(&file.path);
            let is_placed = parts.image.is_some() || parts.callee.is_some();
            // macOS puts a `._` twin beside each file that it archives.
            let is_named = Leaf::parse(parts.leaf).is_some() && !parts.leaf.starts_with('.');
            match kind {
                Kind::OprofileAbi => drop(abi_files.insert(file.folder().into(), file.clone())),
                _ if *kind != Kind::Oprofile && !(is_placed && is_named) => {
                    others.push((kind, file))
                }
                _ if parts.program.is_some() => {
                    groups.entry(parts.folder).or_default().push(file.clone());
                }
                _ if is_placed || is_named => partial.push(file.clone()),
                // Nothing says that a renamed file belongs with any other.
                _ => drop(groups.insert(&file.path, vec![file.clone()])),
            }
        }
        let mut sessions: Vec<_> = groups.into_iter().map(Session::new).collect();
        if !partial.is_empty() {
            let folders = partial.iter().map(|file| PathParts::of(&file.path).folder);
            sessions.push(Session::new((common_folder(folders), partial.clone())));
        }

        let by_folder: HashMap<_, _> =
            sessions.iter().map(|session| session.folder.clone()).zip(0..).collect();
        for (kind, file) in others {
            let folder = match file.path.rsplit_once("stats/") {
                _ if *kind == Kind::Elf && file.path.ends_with(".jo") => {
                    PathParts::of(&file.path).folder
                }
                Some((folder, _)) if statistic(file).is_some() => folder,
                _ => continue,
            };
            by_folder.get(folder).inspect(|&&at| sessions[at].other_files.push(file.clone()));
        }

        let path = match &sessions[..] {
            [Session { sample_files, .. }] if sample_files.len() == 1 => &sample_files[0].path,
            _ => common_folder(sessions.iter().map(|session| session.folder.as_str())),
        };
        let path = shown_path(path);
        name_sessions(&mut sessions);
        Some(Self { path, sessions, abi_files })
    }

    /// The paths of all files of all sessions.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let files =
            self.sessions.iter().flat_map(|it| it.sample_files.iter().chain(&it.other_files));
        files.chain(self.abi_files.values()).map(|file| &*file.path)
    }

    /// The files of the session called `wanted`, or of all. A file that has only the name of a
    /// sample file could hold anything, and is left out.
    pub(crate) fn files_to_share(&self, wanted: Option<&str>) -> Result<Vec<InputFile>> {
        let sessions = match wanted {
            Some(_) => std::slice::from_ref(self.choose(wanted)?.0),
            None => &self.sessions,
        };
        let has_magic =
            |file: &&InputFile| file.read_up_to(0, 8).is_ok_and(|head| Header::has_magic(&head));
        let files = sessions
            .iter()
            .flat_map(|it| it.sample_files.iter().filter(has_magic).chain(&it.other_files));
        Ok(files.chain(self.abi_files.values()).cloned().collect())
    }

    /// Whether a sample file has lost the folders that name its binary.
    pub(crate) fn lacks_image_paths(&self) -> bool {
        let mut files = self.sessions.iter().flat_map(|session| &session.sample_files);
        files.any(|file| PathParts::of(&file.path).image.is_none())
    }

    /// The session called `wanted`, or else `current`. If the choice was ours, a warning says so.
    pub(super) fn choose(&self, wanted: Option<&str>) -> Result<(&Session, Option<Warning>)> {
        let names = || list(self.sessions.iter().map(|session| session.name.as_str()));
        let Some(wanted) = wanted else {
            let mut current = self.matching(DEFAULT_SESSION);
            let (first, second) = (current.next(), current.next());
            let session = first.unwrap_or(&self.sessions[0]);
            let is_clear = self.sessions.len() == 1 || first.is_some() && second.is_none();
            let warning = (!is_clear).then(|| {
                Warning::new(format!("This is the session {}, of {}.", session.name, names()))
                    .with_remedy("Choose another with `--session`, or in the page's menu.")
            });
            return Ok((session, warning));
        };
        let wanted = wanted.trim_end_matches('/');
        let exact = self.sessions.iter().find(|session| session.name == wanted);
        match (exact, &self.matching(wanted).collect::<Vec<_>>()[..]) {
            (Some(session), _) | (None, &[session]) => Ok((session, None)),
            (None, found) => {
                let problem =
                    if found.is_empty() { "no session is" } else { "several sessions are" };
                let names = names();
                Err(Error::Choice(format!("{problem} called {wanted}; the sessions are {names}")))
            }
        }
    }

    /// Forgets the other sessions.
    pub(crate) fn keep(&mut self, wanted: &str) -> Result<()> {
        self.sessions = vec![self.choose(Some(wanted))?.0.clone()];
        Ok(())
    }

    /// The sessions that have `wanted` among the folders of their name.
    fn matching(&self, wanted: &str) -> impl Iterator<Item = &Session> {
        let wanted = format!("/{}/", wanted.to_lowercase());
        let has = move |name: &str| format!("/{}/", name.to_lowercase()).contains(&wanted);
        self.sessions.iter().filter(move |session| has(&session.name))
    }
}

impl Session {
    fn new((folder, sample_files): (&str, Vec<InputFile>)) -> Self {
        Self { folder: folder.into(), sample_files, ..Self::default() }
    }
}

/// The number in one of operf's `stats` files, if that is all it holds. Nothing counts as 0.
pub(super) fn statistic(file: &InputFile) -> Option<u64> {
    match file.read_text(64).ok()?.trim() {
        "" => Some(0),
        number => number.parse().ok(),
    }
}

/// Names each by its own folder, or where that is not enough by its path from the common one.
fn name_sessions(sessions: &mut [Session]) {
    let shared = common_folder(sessions.iter().map(|session| session.folder.as_str())).len();
    let own_name = |session: &Session| match file_name(session.folder.trim_end_matches('/')) {
        "" | "." | ".." => DEFAULT_SESSION.to_owned(),
        name => name.to_owned(),
    };
    let mut uses: HashMap<String, usize> = HashMap::default();
    sessions.iter().for_each(|session| *uses.entry(own_name(session)).or_default() += 1);
    for session in sessions {
        let (own, path) = (own_name(session), session.folder[shared..].trim_end_matches('/'));
        session.name = if uses[&own] == 1 || path.is_empty() { own } else { path.into() };
    }
}

/// The folders that all `paths` start with, and their last `/`.
fn common_folder<'a>(paths: impl Iterator<Item = &'a str>) -> &'a str {
    let folder_of = |path: &'a str, len: usize| {
        &path[..path.as_bytes()[..len].iter().rposition(|&b| b == b'/').map_or(0, |at| at + 1)]
    };
    let shared = |a: &'a str, b: &'a str| {
        folder_of(a, a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())
    };
    paths.map(|path| folder_of(path, path.len())).reduce(shared).unwrap_or_default()
}

/// Without the folders that every OProfile directory has.
fn shown_path(path: &str) -> String {
    let path = path.trim_end_matches('/');
    let endings = ["/current", "/samples", "/var/lib/oprofile"];
    match endings.iter().fold(path, |path, ending| path.trim_suffix(ending)) {
        "" => "OProfile samples".into(),
        path => path.into(),
    }
}

fn list<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MOST_NAMED: usize = 30;
    let more = names.len().saturating_sub(MOST_NAMED);
    let named = names.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{named} and {more} more") } else { named }
}
