//! Lists an FB file's header, section headers, procedures, calls and blocks.

use std::ops::Range;

use profcodec::fb::File;

use crate::import::runs::{self, Run};
use crate::profile::Warning;
use crate::records::{Entry, Field, FieldCollector, Overview, Visit};
use crate::{InputFile, Result};

/// Shows one record of a run, and returns its place.
type Inspect = fn(&File<'_>, u32, &mut FieldCollector) -> Option<Range<usize>>;

const PROCEDURE: &str = "PROC";

pub(super) fn runs(file: &File<'_>) -> [Run<Inspect>; 5] {
    let run = |kind, len, place: Inspect| Run { kind, len, place };
    [
        run("HEADER", 1, |file, _, to| Some(file.inspect_header(to))),
        run("SECTION", file.sections().present(), |file, at, to| {
            file.sections().inspect(at, to).ok()
        }),
        run(PROCEDURE, file.procedures().present(), |file, at, to| {
            file.procedures().inspect(at, to).ok()
        }),
        run("CALL", file.calls().present(), |file, at, to| file.calls().inspect(at, to).ok()),
        run("BB", file.blocks().present(), |file, at, to| file.blocks().inspect(at, to).ok()),
    ]
}

pub(crate) struct Listing {
    input: InputFile,
    bytes: Vec<u8>,
}

impl Listing {
    pub(crate) fn open(input: &InputFile) -> Result<(Self, Overview)> {
        let listing = Self { input: input.clone(), bytes: super::load(input)? };
        let file = listing.file()?;
        let damage = |error| Warning::new(format!("{} is damaged: {error}.", input.path));
        let overview = Overview {
            counts: runs::counts(&runs(&file)),
            warnings: file.check().err().map(damage).into_iter().collect(),
            ..Overview::default()
        };
        Ok((listing, overview))
    }

    fn file(&self) -> Result<File<'_>> {
        File::parse(&self.bytes).map_err(|error| self.input.error(error))
    }

    pub(crate) fn list(
        &self,
        kind: Option<&str>,
        range: Range<u64>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let file = self.file()?;
        runs::visit(&runs(&file), kind, range, |run, mut indexes, start| {
            Ok(indexes.try_for_each(|index| {
                let mut entry =
                    runs::entry(start + u64::from(index), run.kind, &self.bytes, |to| {
                        (run.place)(&file, index, to)
                    });
                if run.kind == PROCEDURE {
                    add_names(&file, &mut entry);
                }
                visit(entry)
            }))
        })
    }
}

/// Adds the text that each offset into the string section points to.
fn add_names(file: &File<'_>, entry: &mut Entry) {
    let name = |field: &Field| {
        let name = field.name.strip_suffix("_off")?.into();
        let text = String::from_utf8_lossy(file.string(field.value.parse().ok()?).ok()?);
        Some(Field { name, value: format!("{text:?}"), bytes: field.bytes.clone() })
    };
    let names: Vec<_> = entry.fields.iter().filter_map(name).collect();
    entry.fields.splice(0..0, names.into_iter().rev());
}
