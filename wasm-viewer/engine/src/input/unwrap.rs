//! Opens bzip2, gzip, zstd, zip and tar, so that a wrapped file reads like the file inside.
//!
//! Members are never written under their own names, so a path in an archive is only a label.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bzip2::bufread::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use structured_zstd::decoding::StreamingDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::kind::HEAD_LEN;
use super::spool::{NewSpool, Shared};
use super::{InputFile, Kind};
use crate::Source;
use crate::profile::Warning;
use crate::source::{Part, Reader};

/// A `.tar.gz` inside a zip is three deep.
const MAX_NESTING: u32 = 8;
const MAX_FILES: usize = 1_000_000;
/// Each member repeats the path of its archive, so a long one would multiply.
const MAX_PATH_LEN: usize = 16 << 10;
/// Copies of an unchanging stack, the most that real files repeat themselves, stay well below.
pub(crate) const MAX_EXPANSION: u64 = 10_000;
/// What a file may expand to, however short it is.
const LEAST_ROOM: u64 = 128 << 20;
const BUFFER_LEN: u64 = 1 << 20;

/// The most that `len` bytes of compressed input may expand to.
pub(crate) fn room_to_expand(len: u64) -> u64 {
    len.saturating_mul(MAX_EXPANSION).max(LEAST_ROOM)
}

pub(super) struct Unwrapped {
    pub(super) files: Vec<(Kind, InputFile)>,
    pub(super) warnings: Vec<Warning>,
    /// The path of each file that was given, and which of `files` came out of it.
    pub(super) origins: Vec<(String, Range<usize>)>,
    new_spool: NewSpool,
    spool: Option<Arc<Shared>>,
    /// How many more bytes the given file that is being opened may expand to.
    room: u64,
    /// Every file seen, wrappers too.
    seen: usize,
}

/// Why a wrapper could not be read to its end.
enum Failure {
    /// What came before is kept.
    Damage(io::Error),
    /// Nothing more is read.
    Limit(String),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Damage(error.into())
    }
}

/// Every file in `files` and in the wrappers among them.
pub(super) fn all(files: impl IntoIterator<Item = InputFile>, new_spool: NewSpool) -> Unwrapped {
    let (opened, warnings, origins) = Default::default();
    let mut unwrapped =
        Unwrapped { files: opened, warnings, origins, new_spool, spool: None, room: 0, seen: 0 };
    for file in files {
        let (path, kept, warned) =
            (file.path.clone(), unwrapped.files.len(), unwrapped.warnings.len());
        unwrapped.room = room_to_expand(file.source.size());
        if let Err(limit) = unwrapped.add(file, 0) {
            unwrapped.files.truncate(kept);
            unwrapped.warnings.truncate(warned);
            unwrapped.warnings.push(
                Warning::new(format!("{path} is not opened: {limit}."))
                    .with_remedy("Unpack it first."),
            );
        }
        unwrapped.origins.push((path, kept..unwrapped.files.len()));
        if unwrapped.seen > MAX_FILES {
            break;
        }
    }
    unwrapped
}

impl Unwrapped {
    /// Fails only past a limit.
    fn add(&mut self, file: InputFile, depth: u32) -> Result<(), String> {
        self.seen += 1;
        if self.seen > MAX_FILES {
            return Err(format!("there are more than the limit of {MAX_FILES} files"));
        }
        if depth > MAX_NESTING {
            return Err(format!("archives are nested deeper than the limit of {MAX_NESTING}"));
        }
        let outcome = self.open(&file, depth);
        self.get_over(&file.path, outcome)
    }

    /// Turns damage into a warning, so that the files after `path` are still read.
    fn get_over(&mut self, path: &str, outcome: Result<(), Failure>) -> Result<(), String> {
        match outcome {
            Ok(()) => {}
            Err(Failure::Damage(error)) => self
                .warnings
                .push(Warning::new(format!("{path} cannot be read to its end: {error}."))),
            Err(Failure::Limit(limit)) => return Err(limit),
        }
        Ok(())
    }

    fn open(&mut self, file: &InputFile, depth: u32) -> Result<(), Failure> {
        let reader = || {
            BufReader::with_capacity(
                file.source.size().clamp(1, BUFFER_LEN) as usize,
                Reader::new(Arc::clone(&file.source)),
            )
        };
        let without = |extension| file.path.trim_suffix(extension).to_owned();
        match Kind::of(&file.source.read_up_to(0, HEAD_LEN)?) {
            Kind::Gzip => self.decompress(without(".gz"), MultiGzDecoder::new(reader()), depth),
            Kind::Bzip2 => self.decompress(without(".bz2"), MultiBzDecoder::new(reader()), depth),
            Kind::Zstd => self.decompress(without(".zst"), StreamingDecoder::new(reader()), depth),
            Kind::Zip => self.open_zip(file, depth),
            Kind::Tar => self.open_tar(file, depth),
            kind => {
                self.files.push((kind, file.clone()));
                Ok(())
            }
        }
    }

    fn member(&mut self, path: String, source: Arc<dyn Source>, depth: u32) -> Result<(), Failure> {
        self.add(InputFile { path, source }, depth + 1).map_err(Failure::Limit)
    }

    fn decompress(&mut self, path: String, reader: impl Read, depth: u32) -> Result<(), Failure> {
        let no_room = |error| Failure::Limit(format!("there is no room to unpack it: {error}"));
        let spool = Arc::clone(match &mut self.spool {
            Some(spool) => spool,
            none => none.insert(Arc::new(Shared::new((self.new_spool)().map_err(no_room)?))),
        });
        let (start, mut reader) = (spool.size(), BufReader::with_capacity(1 << 16, reader));
        let outcome = loop {
            let bytes = match reader.fill_buf() {
                Ok([]) => break Ok(()),
                Ok(bytes) => bytes,
                Err(error) => break Err(error),
            };
            let len = bytes.len();
            self.check_room(len as u64, &spool)?;
            self.room -= len as u64;
            spool.lock().write_all(bytes).map_err(no_room)?;
            reader.consume(len);
        };
        let len = spool.size() - start;
        if outcome.is_ok() || len > 0 {
            self.member(path, Part::of(&(spool as Arc<dyn Source>), start, len), depth)?;
        }
        Ok(outcome?)
    }

    fn check_room(&self, len: u64, spool: &Shared) -> Result<(), Failure> {
        let limit = spool.lock().limit();
        let passed = if len > self.room {
            format!("{MAX_EXPANSION} times its size")
        } else if spool.size() + len > limit {
            format!("{} GiB", limit >> 30)
        } else {
            return Ok(());
        };
        Err(Failure::Limit(format!("it expands to more than the limit of {passed}")))
    }

    fn open_zip(&mut self, file: &InputFile, depth: u32) -> Result<(), Failure> {
        let reader = BufReader::with_capacity(1 << 16, Reader::new(Arc::clone(&file.source)));
        let mut archive = ZipArchive::new(reader)?;
        for index in 0..archive.len() {
            let path =
                member_path(file, archive.by_index_raw(index)?.name_raw())?.replace('\\', "/");
            let outcome = archive.by_index(index).map_err(Failure::from).and_then(|entry| {
                match (entry.compression(), entry.data_start()) {
                    _ if !entry.is_file() => Ok(()),
                    (CompressionMethod::Stored, Some(start)) => {
                        self.stored(path.clone(), file, start, entry.size(), depth)
                    }
                    _ => self.decompress(path.clone(), entry, depth),
                }
            });
            self.get_over(&path, outcome).map_err(Failure::Limit)?;
        }
        Ok(())
    }

    fn open_tar(&mut self, file: &InputFile, depth: u32) -> Result<(), Failure> {
        for entry in tar::Archive::new(Reader::new(Arc::clone(&file.source))).entries_with_seek()? {
            let entry = entry?;
            let (kind, path) =
                (entry.header().entry_type(), member_path(file, &entry.path_bytes())?);
            if kind.is_file() {
                self.stored(path, file, entry.raw_file_position(), entry.size(), depth)?;
            } else if kind.is_gnu_sparse() {
                self.decompress(path, entry, depth)?;
            }
        }
        Ok(())
    }

    /// A member that lies in `archive` as it is.
    fn stored(
        &mut self,
        path: String,
        archive: &InputFile,
        start: u64,
        len: u64,
        depth: u32,
    ) -> Result<(), Failure> {
        let part = Part::of(&archive.source, start, len);
        let cut = (part.size() < len).then(|| io::Error::other(format!("it ends inside {path}")));
        self.member(path, part, depth)?;
        cut.map_or(Ok(()), |cut| Err(cut.into()))
    }
}

fn member_path(archive: &InputFile, name: &[u8]) -> Result<String, Failure> {
    if archive.path.len() + name.len() > MAX_PATH_LEN {
        let limit = format!("a path in it is longer than the limit of {MAX_PATH_LEN} bytes");
        return Err(Failure::Limit(limit));
    }
    Ok(format!("{}/{}", archive.path, String::from_utf8_lossy(name)))
}
