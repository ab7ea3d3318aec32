//! The worker's state: the open profile, the one before it, and what was last worked out of them.

pub(crate) mod diff;
pub(crate) mod export;
pub(crate) mod options;
pub(crate) mod overview;
pub(crate) mod records;
pub(crate) mod source;
pub(crate) mod stacks;

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use profcodec_engine::display::module_hues;
use profcodec_engine::profile::{EventId, FunctionId, FunctionKind, Id};
use profcodec_engine::query::{Filter, Row, Selection, Summary, ThreadReports, summary};
use profcodec_engine::records::Records;
use profcodec_engine::{Error, InputFile, Inputs, Options, Profile, Progress, Result, import};
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub(crate) struct Session {
    /// Every file given so far, also those that came before any profile.
    inputs: Inputs,
    current: Option<Loaded>,
    /// The profile that was open before, to compare with.
    baseline: Option<Loaded>,
    comparison: Memo<Filter, Result<diff::Compared, String>>,
}

/// Files to add.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Open {
    pub(crate) paths: Vec<String>,
    /// Whether a profile among them is a longer copy of the open one.
    pub(crate) has_grown: bool,
}

/// What the page keeps of a profile.
#[derive(Serialize, Deserialize)]
pub(crate) struct Opened {
    pub(crate) name: String,
    /// False if it is the profile that was open, with more names or more samples.
    pub(crate) is_new: bool,
    pub(crate) summary: Summary,
    pub(crate) default_event: EventId,
    pub(crate) baseline_name: Option<String>,
}

impl Session {
    pub(crate) async fn open(
        &mut self,
        files: Vec<InputFile>,
        has_grown: bool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Opened> {
        let mut together = Inputs::default();
        let batches = match together.add(files.clone()) {
            Ok(()) => vec![together],
            Err(several @ Error::Unavailable(_)) => two_profiles(files).ok_or(several)?,
            Err(_) if self.add_sources(&together) => Vec::new(),
            Err(unknown) => return Err(unknown),
        };
        let mut is_new = false;
        for batch in batches {
            is_new |= self.add(&batch, has_grown, progress).await?;
        }
        self.describe(is_new)
    }

    /// Keeps files that are neither profiles nor symbols, and tells if the open profile has a use for any.
    fn add_sources(&mut self, batch: &Inputs) -> bool {
        self.inputs.extend_sources(batch);
        self.current.as_mut().is_some_and(|Loaded { inputs, profile, .. }| {
            inputs.extend_sources(batch);
            profile
                .lines
                .paths()
                .rows()
                .iter()
                .any(|path| batch.source_file(&profile.lines, path).is_some())
        })
    }

    /// Returns whether a new profile is now open.
    async fn add(
        &mut self,
        batch: &Inputs,
        has_grown: bool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<bool> {
        let has_profile = batch.profile_path().is_some();
        let mut inputs = self.inputs.clone();
        inputs.extend(batch);
        if !has_profile {
            self.inputs = inputs.clone();
        }
        if inputs.profile_path().is_none() {
            let refusal = import(&inputs, &Options::default(), progress).await.err();
            let refusal = refusal.map(|refusal| refusal.to_string()).unwrap_or_default();
            return Err(Error::Unavailable(format!(
                "{refusal} The page keeps this for the profile that you drop next."
            )));
        }
        let options = match &self.current {
            Some(open) if !has_profile => open.options.clone(),
            Some(open) if has_grown => {
                Options { accept_unverified: open.options.accept_unverified, ..Options::default() }
            }
            _ => Options::default(),
        };
        let loaded = Loaded::import(inputs, options, progress).await?;
        self.inputs = loaded.inputs.clone();
        self.comparison = Memo::default();
        let previous = self.current.replace(loaded);
        let is_new = previous.is_none() || has_profile && !has_grown;
        if is_new {
            self.baseline = previous;
        } else if !has_profile && let Some(baseline) = &self.baseline {
            let mut inputs = baseline.inputs.clone();
            inputs.extend(batch);
            self.baseline = Some(Loaded::import(inputs, baseline.options.clone(), progress).await?);
        }
        Ok(is_new)
    }

    fn describe(&mut self, is_new: bool) -> Result<Opened> {
        let baseline_name = self.baseline.as_ref().map(Loaded::name);
        let current = self.current()?;
        Ok(Opened {
            name: current.name(),
            is_new,
            summary: summary(&current.profile),
            default_event: current.profile.default_event(),
            baseline_name,
        })
    }

    fn current(&mut self) -> Result<&mut Loaded> {
        self.current.as_mut().ok_or_else(|| Error::Unavailable("No profile is open.".into()))
    }
}

/// If two of `files` are profiles, what to open in turn so that they can be compared.
fn two_profiles(files: Vec<InputFile>) -> Option<Vec<Inputs>> {
    let (mut profiles, mut rest) = (Vec::new(), Inputs::default());
    for file in files {
        let mut one = Inputs::default();
        match one.add([file]) {
            Ok(()) if one.profile_path().is_some() => profiles.push(one),
            Ok(()) => rest.extend(&one),
            Err(_) => rest.extend_sources(&one),
        }
    }
    profiles.first_mut()?.extend(&rest);
    (profiles.len() == 2).then_some(profiles)
}

#[derive(Default)]
struct Loaded {
    inputs: Inputs,
    options: Options,
    profile: Profile,
    labels: Labels,
    selection: Memo<Filter, Selection>,
    threads: Memo<Filter, ThreadReports>,
    tables: stacks::Tables,
    records: Option<Records>,
    source_rows: Vec<source::SourceRow>,
    hot_lines: Memo<Filter, Vec<Row>>,
}

impl Loaded {
    async fn import(
        inputs: Inputs,
        options: Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let profile = import(&inputs, &options, progress).await?;
        Ok(Self { inputs, options, labels: Labels::new(&profile), profile, ..Self::default() })
    }

    fn name(&self) -> String {
        let path = self.inputs.profile_path().unwrap_or_default();
        match &self.profile.session {
            Some(session) if self.profile.sessions.len() > 1 => format!("{path} ({session})"),
            _ => path.into(),
        }
    }
}

/// Names a function in a way that, unlike its id, outlasts a new import of the same recording.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FunctionKey(u64);

impl FunctionKey {
    fn of(identity: impl std::hash::Hash) -> Self {
        Self(FixedState::default().hash_one(identity))
    }
}

/// A function as the page shows it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) key: FunctionKey,
    pub(crate) name: String,
    pub(crate) module: String,
    /// Its module's colour.
    pub(crate) hue: u16,
    /// False for a stand-in.
    pub(crate) is_named: bool,
}

#[derive(Default)]
struct Labels {
    keys: Vec<FunctionKey>,
    ids: HashMap<FunctionKey, FunctionId>,
    hues: Vec<u16>,
}

impl Labels {
    fn new(profile: &Profile) -> Self {
        let mut ids = HashMap::default();
        let keys = profile.functions.iter().map(|(id, function)| {
            let mut key = FunctionKey::of((&function.name, &profile.modules[function.module].path));
            // Namesakes in one module are told apart by their order.
            while *ids.entry(key).or_insert(id) != id {
                key = FunctionKey::of((key, id));
            }
            key
        });
        Self { keys: keys.collect(), ids, hues: module_hues(profile) }
    }

    fn label(&self, profile: &Profile, id: FunctionId) -> Label {
        let function = &profile.functions[id];
        Label {
            key: self.keys[id.index()],
            name: function.name.clone(),
            module: profile.modules[function.module].name.clone(),
            hue: self.hues[function.module.index()],
            is_named: function.kind == FunctionKind::Named,
        }
    }

    /// As much of the start of a call path as this profile knows.
    fn path(&self, keys: &[FunctionKey]) -> Vec<FunctionId> {
        keys.iter().map_while(|key| self.ids.get(key).copied()).collect()
    }
}

/// The rows of a long table that are on screen.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rows<T> {
    /// How many the table has in all.
    pub(crate) count: u64,
    pub(crate) rows: Vec<T>,
}

impl<T> Rows<T> {
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Rows<U> {
        Rows { count: self.count, rows: self.rows.into_iter().map(convert).collect() }
    }

    fn of<R>(all: &[R], range: Range<u64>, describe: impl FnMut(&R) -> T) -> Self {
        let rows = all.iter().take(range.end as usize).skip(range.start as usize);
        Self { count: all.len() as u64, rows: rows.map(describe).collect() }
    }
}

/// The value for the last key that was asked for.
struct Memo<K, V>(Option<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq + Clone, V> Memo<K, V> {
    fn get(&mut self, key: &K, work_out: impl FnOnce() -> V) -> &V {
        self.revise(key, |old| {
            drop(old);
            work_out()
        })
    }

    /// `work_out` is given the value for the key before.
    fn revise(&mut self, key: &K, work_out: impl FnOnce(Option<V>) -> V) -> &V {
        let old = self.0.take_if(|(known, _)| known != key).map(|(_, value)| value);
        &self.0.get_or_insert_with(|| (key.clone(), work_out(old))).1
    }
}

impl Memo<Filter, Selection> {
    fn of(&mut self, profile: &Profile, filter: &Filter) -> &Selection {
        self.revise(filter, |old| old.unwrap_or_default().refilter(profile, filter))
    }
}
