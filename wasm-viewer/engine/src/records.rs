//! A file's records one by one, with each decoded field tied to its bytes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::{ControlFlow, Range};

use profcodec::{Inspector, Value};
use serde::{Deserialize, Serialize};

use crate::import::{fb, firmware, oprofile, perf};
use crate::input::Recording;
use crate::profile::Warning;
use crate::{Inputs, Progress, Result};

/// Takes each listed record, and says whether to go on.
pub type Visit<'a> = dyn FnMut(Entry) -> ControlFlow<()> + 'a;

/// An index of a file's records, from which any page of them can be listed.
pub struct Records {
    /// What there is to list.
    pub overview: Overview,
    listing: Listing,
}

enum Listing {
    Perf(Box<perf::Listing>),
    Oprofile(oprofile::Listing),
    Fb(fb::Listing),
    Firmware(firmware::Capture),
}

/// What a file's records add up to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overview {
    /// How many there are of each type.
    pub counts: BTreeMap<String, u64>,
    /// Where they end before they should.
    pub damage: Vec<DamagePlace>,
    /// What is wrong with the file.
    pub warnings: Vec<Warning>,
}

/// A place where records cannot be read on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DamagePlace {
    /// The file.
    pub file: String,
    /// The offset in it.
    pub offset: u64,
    /// How many records of all types come before it.
    pub records_before: u64,
    /// What is wrong there.
    pub cause: String,
    /// The first bytes from there on.
    pub bytes: Vec<u8>,
}

/// One record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its position among the records of all types.
    pub index: u64,
    /// Its file, in a recording that has several.
    pub file: Option<String>,
    /// Where it starts: in the file, or in the zstd stream if it was compressed.
    pub offset: u64,
    /// The offset in the file of the record that it was compressed in.
    pub compressed_at: Option<u64>,
    /// The name of its type.
    pub kind: String,
    /// All its bytes.
    pub bytes: Vec<u8>,
    /// Its fields in wire order.
    pub fields: Vec<Field>,
    /// Why it could not be decoded.
    pub error: Option<String>,
}

/// One decoded field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its name, such as `callchain[2]` or `sample_id.cpu`.
    pub name: String,
    /// Its value. Text from the file is in quotes, with escapes.
    pub value: String,
    /// Where it lies in [`Entry::bytes`].
    pub bytes: Range<usize>,
}

impl Records {
    /// Indexes the profile among `inputs`. A damaged file gives the records before the damage.
    pub async fn open(inputs: &Inputs, progress: &mut dyn FnMut(Progress)) -> Result<Self> {
        let (listing, mut overview) = match inputs.recording()? {
            Recording::Perf { head, parts } => {
                let (listing, overview) = perf::Listing::open(head, parts, progress).await?;
                (Listing::Perf(Box::new(listing)), overview)
            }
            Recording::Oprofile(tree) => {
                oprofile::Listing::open(tree).map(|(of, all)| (Listing::Oprofile(of), all))?
            }
            Recording::Fb(file) => {
                fb::Listing::open(file).map(|(of, all)| (Listing::Fb(of), all))?
            }
            Recording::Firmware(capture) => {
                (Listing::Firmware(capture.clone()), firmware::overview(capture, progress).await?)
            }
        };
        overview.warnings.splice(0..0, inputs.warnings.iter().cloned());
        Ok(Self { overview, listing })
    }

    /// Visits the records at the positions `range` among those of type `kind`, or among all.
    pub async fn list(
        &self,
        kind: Option<&str>,
        range: Range<u64>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        match &self.listing {
            Listing::Perf(listing) => listing.list(kind, range, visit).await,
            Listing::Oprofile(listing) => listing.list(kind, range, visit),
            Listing::Fb(listing) => listing.list(kind, range, visit),
            Listing::Firmware(capture) => firmware::list(capture, kind, range, visit).await,
        }
    }
}

/// Gathers what the codec shows into [`Field`]s.
#[derive(Default)]
pub(crate) struct FieldCollector {
    fields: Vec<Field>,
    name: String,
    /// The length of `name` outside each open field.
    outer_lengths: Vec<usize>,
}

impl FieldCollector {
    pub(crate) fn finish(self) -> Vec<Field> {
        self.fields
    }
}

impl Inspector for FieldCollector {
    fn enter(&mut self, name: &'static str) {
        self.outer_lengths.push(self.name.len());
        if !self.name.is_empty() {
            self.name.push('.');
        }
        self.name.push_str(name);
    }

    fn enter_item(&mut self, index: usize) {
        self.outer_lengths.push(self.name.len());
        _ = write!(self.name, "[{index}]");
    }

    fn leave(&mut self) {
        self.name.truncate(self.outer_lengths.pop().unwrap_or_default());
    }

    fn value(&mut self, bytes: Range<usize>, value: Value<'_>) {
        const SHOWN_BYTES: usize = 32;
        let value = match value {
            Value::Unsigned(number) => number.to_string(),
            Value::Signed(number) => number.to_string(),
            Value::Float(number) => number.to_string(),
            Value::Hex(number) => format!("{number:#x}"),
            Value::Text(text) => format!("{:?}", String::from_utf8_lossy(text)),
            Value::Bytes(bytes) if bytes.len() <= SHOWN_BYTES => hex::encode(bytes),
            Value::Bytes(bytes) => format!("({} bytes)", bytes.len()),
            Value::Named(named) => format!("{named:?}"),
        };
        self.fields.push(Field { name: self.name.clone(), value, bytes });
    }
}
