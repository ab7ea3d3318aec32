//! Names the addresses of one image, from its symbols and debug information or from a pack.

use std::ops::Range;

use foldhash::HashMap;

use super::demangle::demangle;
use super::dwarf::{DebugInfo, EntryId, Level};
use super::finder::{Finder, Symbols, Unusable};
use super::{Address, Image, Place};
use crate::pack::{PackedImage, PackedSymbols};
use crate::profile::{
    FrameId, Function, FunctionId, FunctionKind, LoadSegment, Location, ModuleId, SymbolStatus,
    Warning,
};
use crate::{LineDetail, Options, Profile};

/// Adds functions and frames to a profile, in the detail that the options ask for.
pub(super) struct Functions {
    ids: HashMap<Function, FunctionId>,
    demangles: bool,
    has_inlined: bool,
    has_lines: bool,
}

impl Functions {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            ids: HashMap::default(),
            demangles: !options.no_demangle,
            has_inlined: !options.no_inline,
            has_lines: options.lines != LineDetail::None,
        }
    }

    pub(super) fn intern(
        &mut self,
        profile: &mut Profile,
        name: String,
        module: ModuleId,
        kind: FunctionKind,
    ) -> FunctionId {
        let function = self.ids.entry(Function { name, module, kind });
        *function.or_insert_with_key(|function| profile.functions.push(function.clone()))
    }

    fn named(
        &mut self,
        profile: &mut Profile,
        symbol: &[u8],
        module: ModuleId,
        start: Option<Location>,
    ) -> FunctionId {
        let name =
            if self.demangles { demangle(symbol) } else { String::from_utf8_lossy(symbol).into() };
        let function = self.intern(profile, name, module, FunctionKind::Named);
        start.into_iter().for_each(|start| profile.lines.set_start(function, start));
        function
    }

    /// The last of `levels`, which are innermost first, or all of them if inlined ones are wanted.
    fn wanted<'l, T>(&self, levels: &'l [T]) -> &'l [T] {
        if self.has_inlined { levels } else { &levels[levels.len().saturating_sub(1)..] }
    }
}

fn place_of(
    profile: &mut Profile,
    (functions, locations): (Vec<FunctionId>, Vec<Location>),
) -> Place {
    let has_lines = locations.iter().any(|location| location.line != 0);
    Place {
        frame: profile.frames.intern(&functions),
        lines: profile.lines.intern(if has_lines { &locations } else { &[] }),
    }
}

pub(super) enum Namer<'a> {
    Files(Box<FromFiles>),
    Pack(FromPack<'a>),
}

impl<'a> Namer<'a> {
    pub(super) fn find(
        finder: &Finder<'a>,
        image: &Image,
        warnings: &mut Vec<Warning>,
    ) -> (SymbolStatus, Option<Self>) {
        let packed =
            finder.inputs.packed.as_deref().and_then(|pack| Some((pack, pack.image(image)?)));
        let from_pack = |(pack, image): (&'a PackedSymbols, &'a PackedImage)| {
            let namer = FromPack { pack, image, functions: HashMap::default() };
            (image.status(), Some(Self::Pack(namer)))
        };
        if let Some(packed) = packed.filter(|(_, image)| image.is_complete()) {
            return from_pack(packed);
        }
        let mut warn = |warning| warnings.extend((!warnings.contains(&warning)).then_some(warning));
        match (finder.load(image), packed) {
            (Ok(symbols), Some(packed)) if symbols.is_stripped() => from_pack(packed),
            (Ok(symbols), _) => {
                let status = SymbolStatus::Loaded(symbols.path.clone());
                // A format that never has build ids has no use for this warning.
                if symbols.is_unchecked && image.mapped.is_some() {
                    warn(Warning::new(format!(
                        "The profile cannot confirm that {} is from the build that ran. If it is not, the names in {} are wrong.",
                        symbols.path, image.name
                    )));
                }
                let debug = debug_info(finder, &symbols).unwrap_or_else(|warning| {
                    warn(warning);
                    None
                });
                (status, Some(Self::Files(Box::new(FromFiles::new(symbols, debug)))))
            }
            (Err(unusable), packed) => {
                if let Unusable::Mismatch(reason) = &unusable {
                    let warning = Warning::new(format!("{} has no names: {reason}.", image.name));
                    warn(warning.with_remedy("Give the build that ran."));
                }
                packed.map_or((unusable.into(), None), from_pack)
            }
        }
    }

    /// `None` if no function lies there.
    pub(super) fn place(
        &mut self,
        functions: &mut Functions,
        profile: &mut Profile,
        module: ModuleId,
        at: (u64, Address),
    ) -> Option<Place> {
        match self {
            Self::Files(files) => files.place(functions, profile, module, at),
            Self::Pack(pack) => pack.place(functions, profile, module, at),
        }
    }

    /// Offsets around `offset` that have its place, if it tells only functions apart.
    pub(super) fn alike(&self, offset: u64) -> Option<Range<u64>> {
        let Self::Files(files) = self else { return None };
        files.debug.is_none().then(|| files.symbols.table.alike(offset))?
    }

    /// Returns the segments that map the `leaf_offset` of `image` to addresses in its symbol file.
    pub(super) fn get_segments(&self, image: &Image) -> Vec<LoadSegment> {
        match self {
            Self::Files(files) => image.rebase_segments(files.symbols.table.placement()),
            Self::Pack(pack) => pack.image.get_segments(),
        }
    }

    /// Why it has no names for some of the code, if a better file would have.
    pub(super) fn why_incomplete(&self) -> Option<String> {
        let Self::Files(files) = self else { return None };
        (files.symbols.is_stripped()).then(|| {
            format!("{} is stripped, and its debug file was not found", files.symbols.path)
        })
    }
}

fn debug_info(finder: &Finder<'_>, symbols: &Symbols) -> Result<Option<DebugInfo>, Warning> {
    let is_wanted = !finder.options.no_inline || finder.options.lines != LineDetail::None;
    let elf = symbols.binary.as_ref().and_then(|binary| binary.file_with(".debug_info"));
    // That of a kernel module holds no addresses until it is relocated.
    let Some(elf) = elf.filter(|elf| is_wanted && !elf.is_relocatable) else { return Ok(None) };
    let shared = finder.shared_debug_file(elf);
    let opened = match elf.shared_debug_link().filter(|_| shared.is_none()) {
        // Without it some inlined functions have no name, and their callers would get their lines.
        Some((path, _)) => Err(format!("part of it is in {path}, which was not found").into()),
        None => DebugInfo::open(elf, shared.as_deref()),
    };
    opened.map(Some).map_err(|error| {
        Warning::new(format!(
            "{} gives no lines or inlined functions, as its debug information cannot be read: {error}.",
            elf.file.path
        ))
    })
}

pub(super) struct FromFiles {
    symbols: Symbols,
    /// The frame of each symbol that has been hit.
    frames: Vec<Option<FrameId>>,
    debug: Option<DebugInfo>,
    /// `None` for one without a name.
    inlined: HashMap<EntryId, Option<FunctionId>>,
    /// By address in the debug information.
    places: HashMap<u64, Place>,
}

impl FromFiles {
    fn new(symbols: Symbols, debug: Option<DebugInfo>) -> Self {
        let frames = vec![None; symbols.table.len()];
        Self { symbols, frames, debug, inlined: HashMap::default(), places: HashMap::default() }
    }

    fn place(
        &mut self,
        functions: &mut Functions,
        profile: &mut Profile,
        module: ModuleId,
        (offset, address): (u64, Address),
    ) -> Option<Place> {
        let table = &self.symbols.table;
        let (index, address) = table.find(offset, address)?;
        let frame = *self.frames[index].get_or_insert_with(|| {
            let function = functions.named(profile, table.name(index), module, None);
            profile.frames.intern(&[function])
        });
        let Some(debug) = &self.debug else { return Some(frame.into()) };
        Some(*self.places.entry(address).or_insert_with(|| {
            let has_lines = functions.has_lines;
            let levels = debug.levels(address, has_lines.then_some(&mut profile.lines));
            let Some((outermost, inlined)) = functions.wanted(&levels).split_last() else {
                return frame.into();
            };
            // The symbol names the outermost function, so that it is the same with and without DWARF.
            let symbol = profile.frames[frame][0];
            if let Some(entry) =
                outermost.function.filter(|_| has_lines && profile.lines.start(symbol).is_none())
                && let (_, Some(start)) = debug.describe(entry, Some(&mut profile.lines))
            {
                profile.lines.set_start(symbol, start);
            }
            let named = inlined.iter().filter_map(|&Level { function, location }| {
                let entry = function?;
                let function = *self.inlined.entry(entry).or_insert_with(|| {
                    let (name, start) =
                        debug.describe(entry, has_lines.then_some(&mut profile.lines));
                    Some(functions.named(profile, &name?, module, start))
                });
                Some((function?, location))
            });
            let levels = named.chain([(symbol, outermost.location)]).unzip();
            place_of(profile, levels)
        }))
    }
}

pub(super) struct FromPack<'a> {
    pack: &'a PackedSymbols,
    image: &'a PackedImage,
    /// By position in the pack.
    functions: HashMap<u32, FunctionId>,
}

impl FromPack<'_> {
    fn place(
        &mut self,
        functions: &mut Functions,
        profile: &mut Profile,
        module: ModuleId,
        at: (u64, Address),
    ) -> Option<Place> {
        let (pack, has_lines) = (self.pack, functions.has_lines);
        let levels =
            functions.wanted(pack.levels(self.image, at)?).iter().map(|&(position, line)| {
                let function = *self.functions.entry(position).or_insert_with(|| {
                    let (name, start) = pack.function(position);
                    let start = has_lines.then(|| pack.location(start, &mut profile.lines));
                    functions.named(
                        profile,
                        name.as_bytes(),
                        module,
                        start.and_then(Location::known),
                    )
                });
                (
                    function,
                    if has_lines {
                        pack.location(line, &mut profile.lines)
                    } else {
                        Location::default()
                    },
                )
            });
        let levels = levels.unzip();
        Some(place_of(profile, levels))
    }
}
