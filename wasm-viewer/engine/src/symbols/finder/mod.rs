//! Finds what can name an image, and makes sure that it is from the code that ran.

mod binaries;
mod host;
mod kernel;

use std::cell::OnceCell;
use std::rc::Rc;

use host::Host;

use super::binary::Binary;
use super::elf::Elf;
use super::image::{Base, Image, ImageKind, Origin};
use super::jit;
use super::kallsyms::Kallsyms;
use super::table::{Placement, SymbolTable};
use crate::input::{Kind, file_name};
use crate::profile::SymbolStatus;
use crate::{InputFile, Inputs, Options};

/// Of a `kallsyms` file or a JIT map. A kernel has some 20 MB of symbols.
const MAX_LIST_LEN: u64 = 2 << 30;

/// The outcome of a search: what was found, or why nothing was.
type Found<T> = Result<T, Unusable>;

/// An ELF file, or why it cannot be read.
type Opened<'a> = Result<Rc<Elf>, (&'a InputFile, String)>;

#[derive(Clone, Debug)]
pub(super) enum Unusable {
    NotApplicable,
    Missing,
    /// A file was found that is known to be the wrong one.
    Mismatch(String),
    /// A file was found that is damaged, or not known to be the right one.
    Refused(String),
}

impl From<Unusable> for SymbolStatus {
    fn from(unusable: Unusable) -> Self {
        match unusable {
            Unusable::NotApplicable => Self::NotApplicable,
            Unusable::Missing => Self::Missing,
            Unusable::Mismatch(reason) | Unusable::Refused(reason) => Self::Refused(reason),
        }
    }
}

fn unusable(path: &str, cause: impl std::fmt::Display) -> Unusable {
    Unusable::Refused(format!("{path} cannot be used: {cause}"))
}

/// What names an image.
pub(super) struct Symbols {
    /// Where the table is from.
    pub(super) path: String,
    pub(super) table: SymbolTable,
    pub(super) binary: Option<Binary>,
    /// Whether only the user's word says that this is the file that ran.
    pub(super) is_unchecked: bool,
}

impl Symbols {
    fn listed(path: &str, table: SymbolTable) -> Self {
        Self { path: path.into(), table, binary: None, is_unchecked: false }
    }

    fn of(binary: Binary, placement: Placement) -> Found<Self> {
        let path = binary.path();
        let table = binary.symbols(placement).map_err(|cause| unusable(path, cause))?;
        let symbols = Self::listed(path, table);
        Ok(Self { binary: Some(binary), ..symbols })
    }

    pub(super) fn is_stripped(&self) -> bool {
        self.binary.as_ref().is_some_and(Binary::is_stripped)
    }
}

pub(crate) struct Finder<'a> {
    pub(super) inputs: &'a Inputs,
    pub(super) options: &'a Options,
    origin: Origin,
    host: Host<'a>,
    /// The given ELF files, newest first.
    given: OnceCell<Vec<Opened<'a>>>,
    kallsyms: OnceCell<Found<kernel::Placed<Kallsyms>>>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(inputs: &'a Inputs, options: &'a Options, origin: Origin) -> Self {
        let host = Host::new(options.machine.as_deref(), &origin);
        Self { inputs, options, origin, host, given: OnceCell::new(), kallsyms: OnceCell::new() }
    }

    pub(super) fn load(&self, image: &Image) -> Found<Symbols> {
        let found = match &image.kind {
            ImageKind::Anonymous | ImageKind::Function => Err(Unusable::NotApplicable),
            ImageKind::File | ImageKind::Linked | ImageKind::Given(_) => self.file(image),
            ImageKind::NotGiven(reason) => {
                Err(reason.clone().map_or(Unusable::Missing, Unusable::Refused))
            }
            ImageKind::Kernel { anchor, address } => self.kernel(image, anchor, *address),
            ImageKind::KernelModule => self.module(image),
            ImageKind::Jit => self.jit_map(image),
        };
        match found {
            Ok(found) if !found.is_stripped() && !found.is_unchecked => Ok(found),
            found => self.embedded(image).map_or(found, Ok),
        }
    }

    /// The files of an image of user code, and where its offsets lie in them.
    pub(super) fn placed_binary(&self, image: &Image) -> Found<(Binary, Placement, bool)> {
        let (binary, is_unchecked) = match image.kind {
            ImageKind::Given(position) => {
                let file = &self.inputs.symbol_files[position].1;
                let elf = Elf::open(file.clone()).map_err(|cause| unusable(&file.path, cause))?;
                (Binary { files: vec![elf.into()] }, false)
            }
            _ => self.binary(image, &[])?,
        };
        let placement = match image.kind {
            ImageKind::Linked => Some(Placement::shifted(0)),
            _ => binary.placement(image.mapped.as_ref().map(|mapped| &mapped.offsets)),
        };
        let lacks_code =
            || format!("{} is only a debug file; the binary itself is needed too", binary.path());
        let placement = placement.ok_or_else(|| Unusable::Refused(lacks_code()))?;
        Ok((binary, placement, is_unchecked))
    }

    fn file(&self, image: &Image) -> Found<Symbols> {
        let (binary, placement, is_unchecked) = self.placed_binary(image)?;
        Ok(Symbols { is_unchecked, ..Symbols::of(binary, placement)? })
    }

    /// Newest first.
    fn given(&self, kind: Kind) -> impl Iterator<Item = &'a InputFile> + use<'a> {
        let files = self.inputs.symbol_files.iter().rev();
        files.filter(move |(given, _)| *given == kind).map(|(_, file)| file)
    }

    fn embedded(&self, image: &Image) -> Option<Symbols> {
        let embedded = self.origin.embedded.get(&image.path)?;
        let shift = match embedded.base {
            _ if image.kind == ImageKind::Linked => 0,
            Base::Offset(offset) => embedded.address.wrapping_sub(offset),
            Base::IntoMapping(step) => embedded
                .address
                .wrapping_sub(image.mapped.as_ref()?.offsets.start)
                .wrapping_sub(step),
        };
        let symbols =
            embedded.symbols.iter().map(|(addresses, name)| (addresses.clone(), &name[..]));
        let table = SymbolTable::listed(symbols, Placement::shifted(shift), false);
        Some(Symbols::listed("the profile", table))
    }

    fn jit_map(&self, image: &Image) -> Found<Symbols> {
        let name = file_name(&image.path);
        // A copy may be called `perf-12 (1).map`.
        let pid = |name: &str| {
            let name = name.to_ascii_lowercase();
            name.split_once("perf-")?
                .1
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse::<u32>()
                .ok()
        };
        let given = self.given(Kind::JitMap).find(|file| pid(file.name()) == pid(name));
        let file = given.cloned().or_else(|| self.host.jit_map(image)).ok_or_else(|| {
            match self.given(Kind::JitMap).find(|file| pid(file.name()).is_none()) {
                Some(file) => Unusable::Refused(format!(
                    "only its name can tell which process {} is from; if it is this one, call it {name}",
                    file.path
                )),
                None => Unusable::Missing,
            }
        })?;
        let text = file.read_text(MAX_LIST_LEN).map_err(|cause| unusable(&file.path, cause))?;
        Ok(Symbols::listed(&file.path, jit::symbols(&text)))
    }
}

/// perf keeps 20 bytes of an id, and older versions pad a shorter one with zeros.
fn same_build_id(actual: &[u8], recorded: &[u8]) -> bool {
    let [actual, recorded] = [actual, recorded].map(|id| &id[..id.len().min(20)]);
    !actual.is_empty()
        && recorded.strip_prefix(actual).is_some_and(|rest| rest.iter().all(|&byte| byte == 0))
}
