//! Reads a recording into a [`Profile`].

mod cache;
pub(crate) mod fb;
pub(crate) mod firmware;
pub(crate) mod oprofile;
pub(crate) mod perf;
mod platform;
mod runs;

use std::io::{Seek, Write};
use std::sync::Arc;

use crate::input::Recording;
use crate::profile::Warning;
use crate::{Inputs, Machine, Profile, Result};

/// How to import.
#[derive(Clone, Default)]
pub struct Options {
    /// Where to look for binaries that are not among the inputs.
    pub machine: Option<Arc<dyn Machine>>,
    /// Leaves inlined functions out of stacks, so that their cost is their caller's own.
    pub no_inline: bool,
    /// Keeps names as the linker spells them, for compilers to read.
    pub no_demangle: bool,
    /// Which source lines to look up.
    pub lines: LineDetail,
    /// Remembers what each address stood for, as a pack must.
    pub keep_addresses: bool,
    /// Makes [`to_perf`] keep copies of the stack, which can hold secrets, and not unwind them.
    pub keep_stack_memory: bool,
    /// Uses a firmware ELF file even if its code differs from the code that ran.
    pub accept_unverified: bool,
    /// Which of an OProfile directory's sessions to read; by default `current`.
    pub session: Option<String>,
}

impl Options {
    /// Returns these options, with `accept_unverified` set if `inputs` is a pack made with it.
    pub(crate) fn merge_pack_options(&self, inputs: &Inputs) -> Self {
        let is_accepted = inputs.packed.as_ref().is_some_and(|pack| pack.accept_unverified);
        Self { accept_unverified: self.accept_unverified || is_accepted, ..self.clone() }
    }
}

/// Which source lines an import looks up in debug information.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineDetail {
    /// None, which is fastest.
    None,
    /// The line of each sampled address, and those that it was inlined at.
    #[default]
    Sampled,
    /// Also the line of each call on the stack. Far fewer stacks are then alike, so this costs
    /// time and memory.
    CallSites,
}

/// How far an import has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Work done, in the same unit as `total`.
    pub done: u64,
    /// Work in all.
    pub total: u64,
}

/// Reads the profile among `inputs`, naming its addresses from the symbol files beside it.
pub async fn import(
    inputs: &Inputs,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile> {
    let options = &options.merge_pack_options(inputs);
    let mut profile = match inputs.recording()? {
        Recording::Perf { head, parts } => {
            perf::import(head, parts, inputs, options, progress).await?
        }
        Recording::Oprofile(tree) => oprofile::import(tree, inputs, options, progress)?,
        Recording::Fb(file) => fb::import(file, options)?,
        Recording::Firmware(capture) => {
            firmware::import(capture, inputs, options, progress).await?
        }
    };
    let packed = inputs.packed.iter().flat_map(|pack| pack.warnings());
    let packed: Vec<_> = packed.filter(|warning| !profile.warnings.contains(warning)).collect();
    profile.warnings.extend(packed);
    profile.warnings.splice(0..0, inputs.warnings.iter().cloned());
    Ok(profile)
}

/// Writes the recording among `inputs` as a plain seekable perf.data file that perf 6.1 and later
/// read. Copies of the stack are unwound and left out.
/// The warnings name whatever was damaged or had to be left out.
pub async fn to_perf(
    inputs: &Inputs,
    options: &Options,
    out: impl Write + Seek,
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<Warning>> {
    let options = &options.merge_pack_options(inputs);
    let warnings = match inputs.recording()? {
        Recording::Perf { head, parts } => {
            perf::rewrite(head, parts, inputs, options, out, progress).await?
        }
        Recording::Oprofile(_) | Recording::Fb(_) => {
            let reason =
                "perf.data lists samples one by one, and this profile holds only their sums";
            return Err(crate::Error::Unavailable(reason.into()));
        }
        Recording::Firmware(capture) => {
            firmware::to_perf(capture, inputs, options, out, progress).await?
        }
    };
    Ok(inputs.warnings.iter().cloned().chain(warnings).collect())
}
