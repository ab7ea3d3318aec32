//! What was mapped where, and what can unwind it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use profcodec::perf::Sample;

use super::embedded;
use super::features::BuildIds;
use super::history::{Change, History, StateId};
use super::images::Images;
use super::stack_copies::StackCopies;
use super::survey::Survey;
use crate::profile::Warning;
use crate::symbols::{Finder, Image, ImageId, Origin, Symbolizer};
use crate::{Inputs, Options};

/// It can be made from a survey that is still under way, and then kept up to date.
pub(super) struct Code<'a> {
    pub(super) history: History,
    /// It declares the images and finds their binaries, but names nothing.
    pub(super) symbolizer: Symbolizer<'a>,
    pub(super) copies: Option<StackCopies>,
    /// The changes that the history has yet to take, by their moment and their place in the file.
    coming: BTreeMap<(u64, usize), Change>,
    changes_learnt: usize,
    premises: Premises,
}

/// What was taken from the survey, and must still hold at its end.
struct Premises {
    revision: u64,
    build_ids: BuildIds,
    machine: Option<String>,
    kernel: Option<Image>,
    /// By position among the recording's images.
    declared: HashMap<usize, (Image, ImageId)>,
}

impl Premises {
    fn image(&self, images: &Images, position: usize) -> Image {
        images.resolve(position, &self.build_ids, self.machine.as_deref())
    }

    fn kernel(&self, images: &Images) -> Option<Image> {
        images.kernel.map(|position| self.image(images, position))
    }
}

impl<'a> Code<'a> {
    /// `samples` is roughly how many the file has. Also returns what naming needs to know.
    pub(super) fn new(
        survey: &Survey<'_>,
        samples: u64,
        inputs: &'a Inputs,
        options: &'a Options,
        warnings: &mut Vec<Warning>,
    ) -> (Self, Origin) {
        let env = survey.features.environment();
        let is_little_endian = survey.container.order == profcodec::ByteOrder::Little;
        let copies =
            StackCopies::new(&survey.events, env.arch.as_deref(), is_little_endian, samples);
        let mut premises = Premises {
            revision: survey.revision,
            build_ids: survey.features.build_ids(),
            machine: env.arch,
            kernel: None,
            declared: HashMap::default(),
        };
        premises.kernel = premises.kernel(&survey.images);
        let origin = Origin {
            hostname: env.hostname,
            os_release: env.os_release,
            start_ns: survey.start_ns,
            ..Origin::default()
        };
        let whole = Origin {
            kernel: premises.kernel.clone(),
            kallsyms: survey.kallsyms.clone(),
            embedded: embedded::symbols(&survey.features, warnings),
            ..origin.clone()
        };
        let code = Self {
            history: History::new(survey.events.has_ordered_times()),
            symbolizer: Symbolizer::new(Finder::new(inputs, options, origin)),
            copies,
            coming: BTreeMap::new(),
            changes_learnt: 0,
            premises,
        };
        (code, whole)
    }

    /// Takes note of the changes that `survey` has found since the last call, and returns the
    /// moment of the earliest.
    pub(super) fn learn(&mut self, survey: &Survey<'_>) -> Option<u64> {
        let first = std::mem::replace(&mut self.changes_learnt, survey.changes.len());
        let moments =
            survey.changes[first..].iter().zip(first..).map(|((moment, change), place)| {
                // Like time 0, all ones stands for "before anything".
                let when = self.history.when(*moment) % u64::MAX;
                self.coming.insert((when, place), change.clone());
                when
            });
        moments.min()
    }

    /// Brings the history up to `when`, and returns the moment of the next change.
    pub(super) fn advance(&mut self, when: u64, images: &Images) -> u64 {
        let Self { history, symbolizer, coming, premises, .. } = self;
        while let Some(next) = coming.first_entry().filter(|next| next.key().0 <= when) {
            let ((moment, _), change) = next.remove_entry();
            history.apply(moment, change, |position| {
                if !premises.declared.contains_key(&position) {
                    let image = premises.image(images, position);
                    premises.declared.insert(position, (image.clone(), symbolizer.declare(image)));
                }
                premises.declared[&position].1
            });
        }
        coming.first_key_value().map_or(u64::MAX, |(&(moment, _), _)| moment)
    }

    /// Whether the events and the description of the machine are still those that it was made for.
    pub(super) fn has_header_of(&self, survey: &Survey<'_>) -> bool {
        self.premises.revision == survey.revision
    }

    /// Whether each image is still what it was taken for. One is not if its file was replaced later.
    pub(super) fn has_images_of(&self, survey: &Survey<'_>) -> bool {
        let (premises, images) = (&self.premises, &survey.images);
        premises.kernel == premises.kernel(images)
            && premises
                .declared
                .iter()
                .all(|(&at, (image, _))| *image == premises.image(images, at))
    }

    /// The whole call chain of a sample with a copy of the stack, whose process had `state`.
    pub(super) fn unwind(&mut self, sample: &Sample<'_>, state: StateId) -> Option<&[u64]> {
        Some(self.copies.as_mut()?.chain(sample, state, &self.history, &self.symbolizer))
    }
}
