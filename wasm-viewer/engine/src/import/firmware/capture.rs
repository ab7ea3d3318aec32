//! Finds the stream in a file, which may be a raw capture, a flight recorder, or a hex dump of either.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use profcodec::wire::{Counts, Decoder, Event, RecorderDump};

use super::hex::{self, Groups};
use super::text_mode::{self, Corruption, Diagnosis};
use crate::input::{Kind, several};
use crate::profile::Warning;
use crate::{InputFile, Result};

/// How far into the files a stream is looked for: in all of them together, and at least in each.
const SEARCH_LEN: u64 = 8 << 20;
const MIN_SEARCH_LEN: u64 = 64 << 10;

/// A hex dump, a copy of RAM or a capture saved in text mode is read whole. A raw capture has no limit.
const MAX_DUMP_LEN: u64 = 1 << 30;

const CHUNK_LEN: u64 = 256 << 10;

/// A firmware's stream.
#[derive(Clone)]
pub(crate) struct Capture {
    /// Has the name of the user's file, and the bytes of the stream in it.
    pub(crate) file: InputFile,
    pub(super) warnings: Vec<Warning>,
    /// The remedy for lost packets, if saving the file in text mode corrupted them.
    pub(super) text_mode_remedy: Option<String>,
}

impl Capture {
    /// The one capture among `files`. A stream has no first bytes to be known by, so it is looked
    /// for in every file of no other kind.
    pub(crate) fn find_among(files: &[(Kind, InputFile)]) -> Result<Option<Self>> {
        let unknown =
            files.iter().filter(|(kind, _)| matches!(kind, Kind::Other(_) | Kind::OtherType(_)));
        let search_len = (SEARCH_LEN / unknown.clone().count().max(1) as u64).max(MIN_SEARCH_LEN);
        let find_all = |find: fn(&InputFile, &[u8]) -> Result<Option<Self>>| {
            let search = |file: &InputFile| find(file, &file.read_up_to(0, search_len)?);
            unknown
                .clone()
                .filter_map(|(_, file)| search(file).transpose())
                .collect::<Result<Vec<_>>>()
        };
        let mut found = find_all(Self::find)?;
        // A corrupted copy must not prevent an intact capture beside it from opening.
        if found.is_empty() {
            found = find_all(Self::find_text_mode_copy)?;
        }
        match &found[..] {
            [first, second, ..] => Err(several(found.len(), &first.file.path, &second.file.path)),
            _ => Ok(found.pop()),
        }
    }

    fn find(file: &InputFile, head: &[u8]) -> Result<Option<Self>> {
        let mut forms = [None, Some(Groups::AsWritten), Some(Groups::Words)].into_iter();
        let Some(form) = forms.find(|&form| has_packet(&unhex(head, form))) else {
            return Ok(None);
        };
        let mut diagnosis = match form {
            None => text_mode::diagnose_stream(head),
            Some(_) => Diagnosis::default(),
        };
        if file.source.size() > MAX_DUMP_LEN && diagnosis.conversion.take().is_some() {
            diagnosis.corruption.get_or_insert(Corruption::LineEndings);
        }
        let stream = if let Some(conversion) = diagnosis.conversion {
            let restored = conversion.restore_stream(&read_dump(file)?);
            diagnosis.corruption = restored.find_corruption();
            Some(restored.stream)
        } else if form.is_some() || RecorderDump::find(head).is_some() {
            Some(unhex(&read_dump(file)?, form).into_owned())
        } else {
            None
        };
        Ok(Some(Self::new(file, stream, diagnosis.corruption)))
    }

    /// Finds a capture in which text mode has left no packet intact.
    fn find_text_mode_copy(file: &InputFile, head: &[u8]) -> Result<Option<Self>> {
        match text_mode::diagnose_unknown_file(head) {
            Diagnosis { conversion: Some(conversion), .. } => {
                let restored = conversion.restore_stream(&read_dump(file)?);
                let corruption = restored.find_corruption();
                Ok(Some(Self::new(file, Some(restored.stream), corruption)))
            }
            Diagnosis { corruption: Some(corruption), .. } => {
                Err(file.error(format!("it is a firmware capture {}", corruption.format_advice())))
            }
            _ => Ok(None),
        }
    }

    /// `stream` replaces the bytes of `file`, and may contain a flight recorder.
    fn new(file: &InputFile, stream: Option<Vec<u8>>, corruption: Option<Corruption>) -> Self {
        let text_mode_remedy =
            corruption.map(|it| format!("The capture was {}.", it.format_advice()));
        let mut capture = Self { file: file.clone(), warnings: Vec::new(), text_mode_remedy };
        let Some(mut stream) = stream else { return capture };
        if let Some(RecorderDump { older, newer, rest }) = RecorderDump::find(&stream) {
            if RecorderDump::find(rest).is_some() {
                let message = "The file holds more than one flight recorder. This is the first.";
                capture
                    .warnings
                    .push(Warning::new(message).with_remedy("Split it to see the rest."));
            }
            stream = [older, newer].concat();
        }
        capture.file.source = Arc::new(stream);
        capture
    }

    pub(super) fn size(&self) -> u64 {
        self.file.source.size()
    }

    /// Visits each event with its offset, until `visit` breaks.
    pub(super) async fn read(
        &self,
        progress: &mut dyn FnMut(u64),
        mut visit: impl FnMut(u64, Event<'_>) -> ControlFlow<()>,
    ) -> Result<Counts> {
        let (mut decoder, mut is_done, mut offset) = (Decoder::new(), false, 0);
        let mut buffer = vec![0; CHUNK_LEN.min(self.size()) as usize];
        while !is_done {
            let room = (self.size() - offset).min(CHUNK_LEN) as usize;
            let len = match room {
                0 => 0,
                _ => (self.file.source.read_ahead(offset, &mut buffer[..room]).await)
                    .map_err(|error| self.file.error(error))?,
            };
            let visit =
                |offset, event: Event<'_>| is_done = is_done || visit(offset, event).is_break();
            if len == 0 {
                decoder.finish(visit);
                break;
            }
            decoder.feed(&buffer[..len], visit);
            offset += len as u64;
            progress(offset);
        }
        Ok(*decoder.counts())
    }
}

fn read_dump(file: &InputFile) -> Result<Vec<u8>> {
    if file.source.size() > MAX_DUMP_LEN {
        return Err(file.error("it is a dump or a text mode copy of more than the limit of 1 GiB"));
    }
    file.read_up_to(0, MAX_DUMP_LEN)
}

fn unhex(bytes: &[u8], form: Option<Groups>) -> Cow<'_, [u8]> {
    form.map_or(bytes.into(), |groups| hex::decode(bytes, groups).into())
}

fn has_packet(bytes: &[u8]) -> bool {
    let mut decoder = Decoder::new();
    // A zero stands for the end of the file.
    bytes.chunks(4096).chain([&[0][..]]).any(|chunk| {
        decoder.feed(chunk, |_, _| {});
        decoder.counts().packets + decoder.counts().unsupported > 0
    })
}
