//! The options that say which profile to read, and how.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use profcodec_engine::profile::EventId;
use profcodec_engine::{Inputs, LineDetail, Options, Profile, import};

use crate::disk;
use crate::machine::ThisMachine;
use crate::terminal;

/// An option whose value does not fit the file. The exit status is 2, as for other wrong usage.
#[derive(Debug)]
pub(crate) struct Usage(pub(crate) String);

impl fmt::Display for Usage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Usage {}

/// What FILE may be, for the help of each subcommand.
pub(crate) const FILE_HELP: &str =
    "The profile: a file, a directory, an archive, or - for standard input";

#[derive(clap::Args)]
pub(crate) struct Reading {
    /// A binary, a debug file, a kallsyms file, a JIT map, or a directory or archive of them (repeatable)
    #[arg(long, value_name = "PATH")]
    symbols: Vec<PathBuf>,
    /// The event to use, by name or by position from 0 [default: the first with samples]
    #[arg(long, short)]
    event: Option<String>,
    /// The OProfile session to use [default: current]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Count inlined functions as part of their callers, as `perf report` does
    #[arg(long)]
    no_inline: bool,
    /// Use a firmware's ELF file even if its code does not match the capture's checksum
    #[arg(long)]
    accept_unverified: bool,
}

impl Reading {
    /// The files at `file`, with the symbol files.
    pub(crate) fn inputs(&self, file: &Path) -> Result<Inputs> {
        let mut inputs = Inputs::with_spool(crate::spool::new);
        let whole = with_folders(file);
        inputs
            .add(disk::files_at(whole.as_deref().or(directory_headed_by(file)).unwrap_or(file))?)?;
        self.session.iter().try_for_each(|name| inputs.keep_session(name))?;
        for path in &self.symbols {
            if inputs.add_symbols(disk::files_at(path)?) == 0 {
                terminal::warn(format_args!("{} holds no binary or symbol file.", path.display()));
            }
        }
        Ok(inputs)
    }

    /// How to import `file`, without source lines.
    pub(crate) fn options(&self, file: &Path) -> Options {
        Options {
            machine: Some(Arc::new(ThisMachine::for_profile(file))),
            no_inline: self.no_inline,
            accept_unverified: self.accept_unverified,
            lines: LineDetail::None,
            ..Options::default()
        }
    }

    /// Imports `file` without source lines, and prints its warnings.
    pub(crate) fn profile(&self, file: &Path) -> Result<Profile> {
        self.profile_with(file, &self.options(file))
    }

    /// Imports `file`, and prints its warnings.
    pub(crate) fn profile_with(&self, file: &Path, options: &Options) -> Result<Profile> {
        profile_of(&self.inputs(file)?, options)
    }

    /// The event that `--event` names.
    pub(crate) fn chosen_event(&self, profile: &Profile) -> Result<Option<EventId>> {
        let Some(wanted) = &self.event else { return Ok(None) };
        let matching = |matches: &dyn Fn(&str) -> bool| -> Vec<EventId> {
            profile
                .events
                .iter()
                .filter(|(_, event)| matches(&event.name))
                .map(|(id, _)| id)
                .collect()
        };
        let mut found = matching(&|name| name.eq_ignore_ascii_case(wanted));
        if found.is_empty() {
            // `cycles` also stands for `cycles:P` and `cpu_core/cycles/`.
            found = matching(&|name| {
                name.split([':', '/']).any(|part| part.eq_ignore_ascii_case(wanted))
            });
        }
        if found.is_empty() {
            found.extend(
                wanted.parse().ok().map(EventId).filter(|&id| profile.events.get(id).is_some()),
            );
        }
        if let [id] = found[..] {
            return Ok(Some(id));
        }
        let all: Vec<_> =
            profile.events.iter().map(|(id, event)| format!("{} {}", id.0, event.name)).collect();
        let problem = if found.is_empty() { "no event is" } else { "several events are" };
        Err(Usage(format!("{problem} called {wanted}; the events are: {}", all.join(", "))).into())
    }

    /// The one event to show. If the user has not chosen among several, this says which it is.
    pub(crate) fn event(&self, profile: &Profile) -> Result<EventId> {
        Ok(self.chosen_event(profile)?.unwrap_or_else(|| {
            let (event, all) = (profile.default_event(), events_with_rows(profile));
            if all.len() > 1 {
                let name = &profile.events[event].name;
                terminal::warn(format_args!(
                    "This is {name}, one of {} events. Choose with --event.",
                    all.len()
                ));
            }
            event
        }))
    }
}

/// Imports `inputs`, and prints the warnings.
pub(crate) fn profile_of(inputs: &Inputs, options: &Options) -> Result<Profile> {
    let profile =
        terminal::with_progress(|progress| pollster::block_on(import(inputs, options, progress)))?;
    profile.warnings.iter().for_each(terminal::warn);
    Ok(profile)
}

pub(crate) fn events_with_rows(profile: &Profile) -> Vec<EventId> {
    profile.events.iter().filter(|(_, event)| !event.samples.is_empty()).map(|(id, _)| id).collect()
}

/// The `data` file of a directory recording stands for the whole directory.
fn directory_headed_by(file: &Path) -> Option<&Path> {
    let parent = file
        .parent()
        .filter(|_| file.ends_with("data") && file.with_file_name("data.0").is_file())?;
    Some(if parent.is_empty() { Path::new(".") } else { parent })
}

/// The folders above a sample file say what it holds, so a path from inside them is made whole.
fn with_folders(path: &Path) -> Option<PathBuf> {
    let is_inside = |path: &Path| path.iter().any(|part| part == "{root}" || part == "{kern}");
    let starts_inside = std::env::current_dir().is_ok_and(|folder| is_inside(&folder));
    path.canonicalize().ok().filter(|whole| starts_inside && is_inside(whole))
}
