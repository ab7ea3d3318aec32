//! The file in a pack that names its profile's addresses, and no others.
//!
//! It is [`MAGIC`], a byte for the version, and then [`PackedSymbols`] in postcard's encoding.
//! An [`Extension`] may follow, which older readers ignore.
//! Users keep packs, so the types here are the format: to change one, add a version.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::profile::{FunctionId, Lines, LoadSegment, Location, SymbolStatus, Warning};
use crate::symbols::{Address, Image, NamedImage};
use crate::{InputFile, Profile, Result};

pub(crate) const MAGIC: &[u8] = b"profcodec symbols\0";
const VERSION: u8 = 1;

/// A position in `files`, a line and a column.
type Line = (u32, u32, u32);
/// A position in `functions`, and the line in it.
type Level = (u32, Line);
/// The start and end of a range of offsets, and the virtual address of its start.
type Segment = (u64, u64, u64);
/// An image's name, path and build id, and its inode and generation where it has no build id.
type Key = (String, String, Vec<u8>, Option<(u64, u64)>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct PackedSymbols {
    /// What was wrong with the recording before it was rewritten, each with its remedy.
    warnings: Vec<(String, Option<String>)>,
    files: Vec<String>,
    /// As the linker spells them, each with where it is defined.
    functions: Vec<(String, Line)>,
    /// Each innermost first.
    frames: Vec<Vec<Level>>,
    /// In order.
    images: Vec<(Key, PackedImage)>,
    /// The option of that name when the pack was made. Stored in the [`Extension`].
    #[serde(skip)]
    pub(crate) accept_unverified: bool,
}

/// The fields that a pack of release 0.1.0 lacks.
#[derive(Default, Serialize, Deserialize)]
struct Extension {
    /// The segments of each of `images`.
    segments: Vec<Vec<Segment>>,
    accept_unverified: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PackedImage {
    status: Status,
    /// In order: an offset, whether it is a return address, and a position in `frames`.
    addresses: Vec<(u64, bool, u32)>,
    /// Stored in the [`Extension`].
    #[serde(skip)]
    segments: Vec<Segment>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Status {
    Complete,
    Missing,
    Refused(String),
}

fn key(image: &Image) -> Key {
    (image.name.clone(), image.path.clone(), image.build_id.clone(), image.inode)
}

impl PackedImage {
    pub(crate) fn is_complete(&self) -> bool {
        matches!(self.status, Status::Complete)
    }

    pub(crate) fn get_segments(&self) -> Vec<LoadSegment> {
        let convert = |&(start, end, address)| LoadSegment { offsets: start..end, address };
        self.segments.iter().map(convert).collect()
    }

    pub(crate) fn status(&self) -> SymbolStatus {
        match &self.status {
            Status::Complete => SymbolStatus::Loaded("the pack".into()),
            Status::Missing => SymbolStatus::Missing,
            Status::Refused(reason) => SymbolStatus::Refused(reason.clone()),
        }
    }
}

impl PackedSymbols {
    /// The names of a profile that was imported with its addresses, and without demangling.
    pub(super) fn of(profile: &Profile, warnings: &[Warning]) -> Self {
        let line = |at: Location| (at.file.0, at.line, at.column);
        let functions = profile.functions.iter().map(|(id, function)| {
            (function.name.clone(), line(profile.lines.start(id).unwrap_or_default()))
        });
        let (mut frames, mut positions) = (Vec::new(), HashMap::default());
        let mut images = BTreeMap::new();
        for NamedImage { image, module, places } in &profile.addresses.0 {
            let status = match &profile.modules[*module].symbols {
                SymbolStatus::NotApplicable => continue,
                SymbolStatus::Loaded(_) => Status::Complete,
                SymbolStatus::Missing => Status::Missing,
                SymbolStatus::Refused(reason) => Status::Refused(reason.clone()),
            };
            let segments = (profile.modules[*module].address_map.segments.iter())
                .map(|LoadSegment { offsets, address }| (offsets.start, offsets.end, *address))
                .collect();
            let packed = images.entry(key(image)).or_insert(PackedImage {
                status,
                addresses: Vec::new(),
                segments,
            });
            for (&(offset, address), place) in BTreeMap::from_iter(places) {
                let position = *positions.entry((place.frame, place.lines)).or_insert_with(|| {
                    let locations = profile.lines.list(place.lines).iter().copied();
                    let locations = locations.chain(std::iter::repeat(Location::default()));
                    let functions = profile.frames[place.frame].iter().map(|&FunctionId(id)| id);
                    frames.push(functions.zip(locations.map(line)).collect());
                    frames.len() as u32 - 1
                });
                packed.addresses.push((offset, address == Address::Return, position));
            }
            packed.addresses.sort_unstable();
        }
        Self {
            warnings: Vec::from_iter(
                warnings.iter().map(|it| (it.message.clone(), it.remedy.clone())),
            ),
            files: profile.lines.paths().rows().to_vec(),
            functions: functions.collect(),
            frames,
            images: images.into_iter().collect(),
            accept_unverified: false,
        }
    }

    pub(super) fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut bytes = [MAGIC, &[VERSION]].concat();
        let segments = self.images.iter().map(|(_, image)| image.segments.clone()).collect();
        let extension = Extension { segments, accept_unverified: self.accept_unverified };
        postcard::to_extend(&(self, extension), &mut bytes).map_err(std::io::Error::other)?;
        Ok(bytes)
    }

    pub(crate) fn read(file: &InputFile) -> Result<Self> {
        let bytes = file.read_up_to(MAGIC.len() as u64, u64::MAX)?;
        let decoded = match bytes.split_first().unwrap_or((&VERSION, &[])) {
            (&VERSION, bytes) => {
                postcard::take_from_bytes::<Self>(bytes).and_then(|(packed, rest)| match rest {
                    [] => Ok((packed, Extension::default())),
                    _ => Ok((packed, postcard::from_bytes(rest)?)),
                })
            }
            (version, _) => {
                return Err(file.error(format!(
                    "the pack has version {version}, and this release reads up to {VERSION}; use a newer profcodec"
                )));
            }
        };
        let (mut packed, extension) = decoded
            .map_err(|error| file.error(format!("the pack's symbols are damaged: {error}")))?;
        for ((_, image), segments) in packed.images.iter_mut().zip(extension.segments) {
            image.segments = segments;
        }
        packed.accept_unverified = extension.accept_unverified;
        let is_whole = |levels: &Vec<Level>| {
            !levels.is_empty()
                && levels.iter().all(|&(function, _)| (function as usize) < packed.functions.len())
        };
        match packed.frames.iter().position(|levels| !is_whole(levels)) {
            None => Ok(packed),
            Some(frame) => Err(file
                .error(format!("the pack's symbols are damaged: frame {frame} lacks a function"))),
        }
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.warnings.iter().cloned().map(|(message, remedy)| Warning { message, remedy })
    }

    pub(crate) fn image(&self, image: &Image) -> Option<&PackedImage> {
        let wanted = key(image);
        Some(&self.images[self.images.binary_search_by(|(key, _)| key.cmp(&wanted)).ok()?].1)
    }

    pub(crate) fn levels(
        &self,
        image: &PackedImage,
        (offset, address): (u64, Address),
    ) -> Option<&[Level]> {
        let wanted = (offset, address == Address::Return);
        let found =
            image.addresses.binary_search_by_key(&wanted, |&(at, returns, _)| (at, returns));
        Some(self.frames.get(image.addresses[found.ok()?].2 as usize)?)
    }

    /// The name of the function of a [`Level`], and where it is defined.
    pub(crate) fn function(&self, position: u32) -> (&str, Line) {
        let (name, start) = &self.functions[position as usize];
        (name, *start)
    }

    pub(crate) fn location(&self, (file, line, column): Line, lines: &mut Lines) -> Location {
        let path = self.files.get(file as usize).filter(|_| line != 0);
        path.map(|path| Location { file: lines.intern_file(path), line, column })
            .unwrap_or_default()
    }
}
