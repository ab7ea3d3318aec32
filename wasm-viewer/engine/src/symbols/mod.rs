//! Turns a place in a module into a frame of the profile.
//!
//! A module's file is looked for when the first address falls in it, and a name is demangled
//! when its function is first hit, so the cost follows the samples and not the mappings.

mod binary;
mod demangle;
mod dwarf;
mod elf;
mod finder;
mod image;
mod jit;
mod kallsyms;
mod namer;
mod plt;
mod starts;
mod table;

use std::ops::Range;

pub(crate) use binary::Binary;
pub(crate) use demangle::demangle;
pub(crate) use elf::Elf;
pub(crate) use finder::Finder;
use foldhash::HashMap;
pub(crate) use image::{Base, Embedded, Image, ImageKind, Mapped, Origin};
pub(crate) use jit::looks_like_jit_map;
pub(crate) use kallsyms::looks_like_kallsyms;
use namer::{Functions, Namer};
pub(crate) use starts::Starts;
pub(crate) use table::Placement;

use crate::Profile;
use crate::profile::{
    AddressMap, FrameId, FunctionKind, LinesId, Location, Module, ModuleId, OffsetBase,
    SymbolStatus,
};

/// The marker that stands for the missing outer frames of a stack.
pub(crate) const TRUNCATED: &str = "[truncated]";

/// A handle to a declared [`Image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageId(pub(crate) u32);

/// How an address came to be on a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Address {
    /// The CPU was there.
    Exact,
    /// A call will return there. It may be the first byte of another function.
    Return,
}

/// What an address stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) frame: FrameId,
    /// A location for each function of the frame, or none. They serve as the lines of a sample here.
    pub(crate) lines: LinesId,
}

impl From<FrameId> for Place {
    fn from(frame: FrameId) -> Self {
        Self { frame, lines: LinesId::default() }
    }
}

impl Place {
    /// The lines of the stack of `places`, innermost first, with those of its calls.
    pub(crate) fn call_sites(profile: &mut Profile, places: &[Self]) -> LinesId {
        profile.lines.has_call_sites = true;
        Self::join_lines(profile, places)
    }

    /// Returns the lines of consecutive frames as one list.
    pub(crate) fn join_lines(profile: &mut Profile, places: &[Self]) -> LinesId {
        let known = places.iter().rposition(|place| place.lines != LinesId::default());
        let mut locations = Vec::with_capacity(2 * known.map_or(0, |last| last + 1));
        for place in &places[..known.map_or(0, |last| last + 1)] {
            let len = locations.len() + profile.frames[place.frame].len();
            locations.extend_from_slice(profile.lines.list(place.lines));
            locations.resize(len, Location::default());
        }
        profile.lines.intern(&locations)
    }
}

/// What each address of a profile stood for, which is all that a pack needs to name it again.
#[derive(Clone, Debug, Default)]
pub struct NamedAddresses(pub(crate) Vec<NamedImage>);

#[derive(Clone, Debug)]
pub(crate) struct NamedImage {
    pub(crate) image: Image,
    pub(crate) module: ModuleId,
    pub(crate) places: HashMap<(u64, Address), Place>,
}

struct Loaded<'a> {
    module: ModuleId,
    namer: Option<Namer<'a>>,
    unnamed: Option<FrameId>,
    /// Its position in the profile's [`NamedAddresses`], if those are kept.
    kept: Option<usize>,
}

pub(crate) struct Symbolizer<'a> {
    finder: Finder<'a>,
    images: Vec<(Image, Option<Loaded<'a>>)>,
    image_ids: HashMap<Image, ImageId>,
    /// Images that differ only in how the file was recorded share a module.
    modules: HashMap<(String, Vec<u8>, SymbolStatus, OffsetBase), ModuleId>,
    functions: Functions,
}

impl<'a> Symbolizer<'a> {
    pub(crate) fn new(finder: Finder<'a>) -> Self {
        Self {
            functions: Functions::new(finder.options),
            finder,
            images: Vec::new(),
            image_ids: HashMap::default(),
            modules: HashMap::default(),
        }
    }

    pub(crate) fn declare(&mut self, mut image: Image) -> ImageId {
        let mapped = image.mapped.take();
        *self.image_ids.entry(image).or_insert_with_key(|image| {
            self.images.push((Image { mapped, ..image.clone() }, None));
            ImageId(self.images.len() as u32 - 1)
        })
    }

    /// The image of addresses outside every mapping.
    pub(crate) fn unknown(&mut self) -> ImageId {
        self.declare(Image { name: "[unknown]".into(), ..Image::default() })
    }

    /// The images after the first `count`, in the order of their handles.
    pub(crate) fn images_from(&self, count: usize) -> impl Iterator<Item = &Image> {
        self.images[count..].iter().map(|(image, _)| image)
    }

    pub(crate) fn image(&self, image: ImageId) -> &Image {
        &self.images[image.0 as usize].0
    }

    /// The ELF files of `image`, and where its offsets lie in them.
    pub(crate) fn binary(&self, image: ImageId) -> Option<(Binary, Placement)> {
        let image = Some(self.image(image)).filter(|image| image.kind == ImageKind::File)?;
        self.finder.placed_binary(image).ok().map(|(binary, placement, _)| (binary, placement))
    }

    /// The frame of the code at `offset` in `image`, with its source lines.
    #[inline(never)]
    pub(crate) fn place(
        &mut self,
        profile: &mut Profile,
        image: ImageId,
        offset: u64,
        address: Address,
    ) -> Place {
        let (image, loaded) = &mut self.images[image.0 as usize];
        let loaded = loaded.get_or_insert_with(|| {
            let (status, namer) = Namer::find(&self.finder, image, &mut profile.warnings);
            let key = (
                format!("{}\0{}", image.name, image.path),
                image.build_id.clone(),
                status.clone(),
                image.get_offset_base(),
            );
            let module = *self.modules.entry(key).or_insert_with(|| {
                let Image { name, path, build_id, is_kernel, .. } = image.clone();
                let address_map = build_address_map(&self.finder, image, &status, namer.as_ref());
                profile.modules.push(Module {
                    name,
                    path,
                    build_id,
                    is_kernel,
                    symbols: status,
                    address_map,
                })
            });
            let kept = self.finder.options.keep_addresses.then(|| {
                let places = HashMap::default();
                profile.addresses.0.push(NamedImage { image: image.clone(), module, places });
                profile.addresses.0.len() - 1
            });
            Loaded { module, namer, unnamed: None, kept }
        });
        let Loaded { module, namer, unnamed, kept } = loaded;
        let named = namer.as_mut().and_then(|namer| {
            namer.place(&mut self.functions, profile, *module, (offset, address))
        });
        if let (Some(place), Some(kept)) = (named, *kept) {
            profile.addresses.0[kept].places.insert((offset, address), place);
        }
        named.unwrap_or_else(|| {
            Place::from(*unnamed.get_or_insert_with(|| {
                if let Some(reason) = namer.as_ref().and_then(Namer::why_incomplete) {
                    profile.modules[*module].symbols = SymbolStatus::Refused(reason);
                }
                let (name, kind) = match image.kind {
                    ImageKind::Function => (image.name.clone(), FunctionKind::Named),
                    _ if image.name.starts_with('[') => (image.name.clone(), FunctionKind::Unnamed),
                    _ => (format!("[{}]", image.name), FunctionKind::Unnamed),
                };
                let function = self.functions.intern(profile, name, *module, kind);
                profile.frames.intern(&[function])
            }))
        })
    }

    /// Offsets around one that has been given its [`Self::place`], which need none of their own.
    pub(crate) fn alike(&self, image: ImageId, offset: u64) -> Option<Range<u64>> {
        match self.images[image.0 as usize].1.as_ref()? {
            Loaded { namer: None, .. } => Some(0..u64::MAX),
            Loaded { namer: Some(namer), kept: None, .. } => namer.alike(offset),
            _ => None,
        }
    }

    /// A frame that is a note and no code, such as `[counted]`.
    pub(crate) fn marker(&mut self, profile: &mut Profile, name: &str) -> FrameId {
        let key = (name.into(), Vec::new(), SymbolStatus::NotApplicable, OffsetBase::Absolute);
        let module = *(self.modules.entry(key)).or_insert_with(|| {
            profile.modules.push(Module { name: name.into(), ..Module::default() })
        });
        let function = self.functions.intern(profile, name.into(), module, FunctionKind::Marker);
        profile.frames.intern(&[function])
    }
}

fn build_address_map(
    finder: &Finder<'_>,
    image: &Image,
    status: &SymbolStatus,
    namer: Option<&Namer<'_>>,
) -> AddressMap {
    let segments = match (namer, status, &image.kind) {
        (Some(namer), ..) => namer.get_segments(image),
        // A binary without any symbol table still has program headers.
        (None, SymbolStatus::Refused(_), ImageKind::File) => (finder.placed_binary(image))
            .map(|(_, placement, _)| image.rebase_segments(&placement))
            .unwrap_or_default(),
        _ => Vec::new(),
    };
    AddressMap { base: image.get_offset_base(), segments }
}
