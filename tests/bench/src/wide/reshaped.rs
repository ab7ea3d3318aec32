//! A real recording in other forms and lengths.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use embedded_io_adapters::std::FromStd;
use profcodec::ByteOrder;
use profcodec::perf::{
    Body, Compressed, Env, Event, File, Layout, Misc, Record, RecordType, Writer,
};
use xtask::setup::system;
use xtask::shell::{Run, command};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Zstd,
    BigEndian,
    Pipe,
    NoRounds,
}

/// Writes at least `len` bytes of `recording`'s samples, which come again and again.
pub(crate) fn repeated(recording: &Path, len: u64, path: &Path) -> Result<()> {
    let bytes = fs::read(recording)?;
    let samples =
        File::parse(&bytes)?.records().flatten().filter(|it| it.kind == RecordType::SAMPLE);
    let (count, size) = samples.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + it.size() as u64));
    write(recording, Form::Plain, u32::try_from(len * count / size + 1)?, path)
}

/// Writes the records of `recording` up to its sample number `samples`.
pub(super) fn write(recording: &Path, form: Form, samples: u32, path: &Path) -> Result<()> {
    let bytes = fs::read(recording)?;
    let file = File::parse(&bytes)?;
    let (stored, ids) = file.attrs()?.next().context("the recording has no event")??;
    let (layout, events) =
        (Layout::new(&stored.attr), [Event { ids, ..Event::new(stored.attr, "") }]);
    let mut env = Env::default();
    let features = file.features().map(|feature| env.absorb(&feature?));
    let features: Vec<_> = features.collect::<Result<_, _>>()?;

    let again = std::iter::repeat_with(|| file.records().flatten()).flatten();
    let mut left = samples;
    let records = (file.records().flatten())
        .chain(again.filter(|raw| raw.kind == RecordType::SAMPLE))
        .filter(|raw| form != Form::NoRounds || raw.kind != RecordType::FINISHED_ROUND)
        .take_while(|raw| {
            let is_wanted = left > 0;
            left -= u32::from(is_wanted && raw.kind == RecordType::SAMPLE);
            is_wanted
        });

    let out = FromStd::new(BufWriter::with_capacity(1 << 20, fs::File::create(path)?));
    let order = if form == Form::BigEndian { ByteOrder::Big } else { file.header.order };
    if form == Form::Pipe {
        let mut writer = Writer::pipe(out, order, &events)?;
        for feature in features {
            writer.write_feature(feature)?;
        }
        for raw in records {
            writer.write(0, &Record::parse(&raw, &layout)?)?;
        }
        return Ok(writer.into_inner().into_inner().flush()?);
    }
    let mut writer = Writer::file(out, order, &events)?;
    if form == Form::Zstd {
        let plain = records.flat_map(|raw| &bytes[raw.offset as usize..][..raw.size()]);
        for data in compress(plain.copied().collect(), path)?.chunks(60_000) {
            writer.write(0, &Record::new(Misc::empty(), Body::Compressed(Compressed { data })))?;
        }
    } else {
        for raw in records {
            writer.write(0, &Record::parse(&raw, &layout)?)?;
        }
    }
    Ok(writer.finish(&features)?.into_inner().flush()?)
}

/// At the level that `perf record -z` uses.
fn compress(bytes: Vec<u8>, beside: &Path) -> Result<Vec<u8>> {
    system::require(&[system::ZSTD])?;
    let (plain, packed) = (beside.with_extension("raw"), beside.with_extension("raw.zst"));
    fs::write(&plain, bytes)?;
    command("zstd").args(["-1", "--quiet", "--force", "--no-check", "--rm"]).arg(plain).run()?;
    let bytes = fs::read(&packed)?;
    fs::remove_file(packed)?;
    Ok(bytes)
}
