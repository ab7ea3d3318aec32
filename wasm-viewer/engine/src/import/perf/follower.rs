//! Reads the samples a little behind the survey, so that most files are read only once.
//!
//! ```text
//! file   [ samples read ][ held pieces ][ not yet seen ]
//!                        ^ reader       ^ survey
//! ```
//!
//! A sample needs every earlier change of mappings and names, and those lie near it in the file:
//! perf promises that they come before the second mark of a round. Nothing rests on that promise.
//! If the survey finds anything that would have changed a sample already read, the reader is
//! dropped, and the samples need a pass of their own.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::ControlFlow;

use profcodec::perf::RecordType;

use super::samples::SampleReader;
use super::survey::Survey;
use super::walk::{Item, Visitor};
use super::window::Piece;
use crate::{Inputs, Options};

/// A CPU that is held up can break perf's promise, but not by far.
const LEAST_HELD: usize = 2 << 20;
/// A round of perf's default buffers on 64 CPUs. It also stands in for marks that a file lacks.
const MOST_HELD: usize = 32 << 20;

/// How far the survey has come, and whether the reader is still behind it.
#[derive(Default)]
pub(super) struct Status {
    pub(super) bytes_read: Cell<u64>,
    pub(super) has_given_up: Cell<bool>,
}

pub(super) struct Follower<'s, 'a> {
    survey: &'s mut Survey<'a>,
    inputs: &'a Inputs,
    options: &'a Options,
    status: &'s Status,
    reader: Option<SampleReader<'a>>,
    /// Each with the number of rounds before its end.
    held: VecDeque<(Piece, u64)>,
    held_len: usize,
    spare_buffers: Vec<Vec<u8>>,
}

impl<'s, 'a> Follower<'s, 'a> {
    pub(super) fn new(
        survey: &'s mut Survey<'a>,
        inputs: &'a Inputs,
        options: &'a Options,
        status: &'s Status,
    ) -> Self {
        // Each file of a directory recording starts again at the beginning of time.
        status.has_given_up.set(survey.container.runs.len() > 1);
        let (held, spare_buffers) = Default::default();
        Self { survey, inputs, options, status, reader: None, held, held_len: 0, spare_buffers }
    }

    fn is_oldest_due(&self) -> bool {
        self.held.front().is_some_and(|(piece, rounds)| {
            let ahead = self.held_len - piece.len();
            ahead >= MOST_HELD || ahead >= LEAST_HELD && self.survey.rounds() >= rounds + 2
        })
    }

    fn read_oldest(&mut self) {
        let Some((piece, _)) = self.held.pop_front() else { return };
        self.held_len -= piece.len();
        let is_sound = self.read(&piece);
        self.spare_buffers.push(piece.into_buffer());
        if !is_sound {
            self.status.has_given_up.set(true);
            (self.reader, self.held, self.spare_buffers) = Default::default();
        }
    }

    /// Tells whether the samples so far stand.
    fn read(&mut self, piece: &Piece) -> bool {
        let survey = &*self.survey;
        if survey.sample_count() == 0 {
            return !survey.counts.contains_key(&RecordType::CALLCHAIN_DEFERRED);
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            // Without times the order of all records counts, which pieces of a zstd stream do not keep.
            None if survey.events.all.is_empty() || !survey.events.has_ordered_times() => {
                return false;
            }
            none => {
                let parts = survey.container.records_size() / self.status.bytes_read.get().max(1);
                let samples = survey.sample_count().saturating_mul(parts.max(1));
                none.insert(SampleReader::new(survey, samples, self.inputs, self.options))
            }
        };
        reader.catch_up(survey) && reader.read(piece, survey)
    }

    /// The reader, if it has read every sample as a second pass would.
    pub(super) fn finish(mut self) -> Option<SampleReader<'a>> {
        while !self.held.is_empty() {
            self.read_oldest();
        }
        self.reader.filter(|reader| reader.code().has_images_of(self.survey))
    }
}

impl Visitor for Follower<'_, '_> {
    #[inline(always)]
    fn visit(&mut self, item: Item<'_>) -> ControlFlow<()> {
        self.survey.visit(item)
    }

    fn exchange(&mut self, piece: Piece) -> Vec<u8> {
        if self.status.has_given_up.get() {
            return piece.into_buffer();
        }
        self.held_len += piece.len();
        self.held.push_back((piece, self.survey.rounds()));
        while self.is_oldest_due() {
            self.read_oldest();
        }
        self.spare_buffers.pop().unwrap_or_default()
    }
}
