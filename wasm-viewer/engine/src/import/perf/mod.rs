//! Imports perf.data.
//!
//! Records are only roughly in time order, and many files have no marks that bound the disorder.
//! So samples are never sorted. The [`survey`] gathers all other records, from which [`history`]
//! can say what was mapped where at any moment. The [`samples`] are then taken in the order that
//! they lie: by a [`follower`] just behind the survey, or if that proves too soon, in a second pass.

mod address_space;
mod code;
mod container;
mod counters;
mod embedded;
mod events;
mod features;
mod follower;
mod history;
mod images;
mod listing;
mod naming;
mod pipeline;
mod rewrite;
mod sampled;
mod samples;
mod stack_copies;
mod stacks;
mod store;
mod survey;
mod walk;
mod window;

use container::Container;
use follower::{Follower, Status};
pub(crate) use listing::Listing;
pub(super) use rewrite::{rewrite, write_error};
use samples::SampleReader;
use survey::Survey;
use walk::Item;

use super::{Options, Progress};
use crate::profile::Format;
use crate::symbols::{Finder, Origin, Symbolizer};
use crate::{InputFile, Inputs, Profile, Result};

pub(super) async fn import(
    head: &InputFile,
    parts: &[InputFile],
    inputs: &Inputs,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile> {
    let container = Container::open(head, parts)?;
    let (total, mut done) = (container.records_size(), 0);
    let (mut survey, status) = (Survey::new(&container), Status::default());
    let mut follower = Follower::new(&mut survey, inputs, options, &status);
    let mut first_progress = |bytes_read| {
        // The survey alone is about a quarter of the work.
        let share = if status.has_given_up.get() { 4 } else { 1 };
        done += (bytes_read - status.bytes_read.replace(bytes_read)) / share;
        progress(Progress { done, total });
    };
    let damage =
        walk::with(&container, container.start(), &mut first_progress, &mut follower).await?;
    let followed = follower.finish();
    survey.finish(damage)?;
    let reader = match followed {
        Some(reader) => reader,
        None => {
            let rest = total.saturating_sub(done) as f64 / total as f64;
            let mut progress =
                |read| progress(Progress { done: done + (read as f64 * rest) as u64, total });
            second_pass(&survey, inputs, options, &mut progress).await?
        }
    };

    let mut profile = reader.finish(&mut survey);
    let mut symbolizer = Symbolizer::new(Finder::new(inputs, options, Origin::default()));
    survey.counters.add_to(&mut profile, &survey.events, &mut symbolizer);
    survey.features.describe(&mut profile);
    profile.warnings.splice(0..0, survey.warnings());
    Ok(Profile {
        format: Format::Perf,
        sample_records: survey.sample_count(),
        has_stack_memory: survey.has_stack_memory(),
        lost: survey.losses.total(),
        record_counts: survey.record_counts(),
        marks: survey.marks,
        ..profile
    })
}

/// Reads the samples when all else is known.
async fn second_pass<'a>(
    survey: &Survey<'_>,
    inputs: &'a Inputs,
    options: &'a Options,
    progress: &mut dyn FnMut(u64),
) -> Result<SampleReader<'a>> {
    let mut reader = SampleReader::new(survey, survey.sample_count(), inputs, options);
    if survey.sample_count() > 0 {
        let visit = |item: Item<'_>| reader.visit(item.frame, item.compressed_at, survey);
        walk::all(survey.container, progress, visit).await?;
    }
    Ok(reader)
}

fn text(text: profcodec::perf::Text<'_>) -> String {
    String::from_utf8_lossy(text.as_bytes()).into_owned()
}
