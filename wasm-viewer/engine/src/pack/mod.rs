//! Writes a pack: one zip with a profile and the names of its addresses, to open anywhere.

mod symbols;

use std::io::{self, BufReader, Cursor, Seek, Write};
use std::sync::Arc;

use profcodec::perf::{FeatureId, FileHeader, Framer, Header};
pub(crate) use symbols::{MAGIC, PackedImage, PackedSymbols};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::input::Recording;
use crate::profile::SymbolStatus;
use crate::source::Reader;
use crate::{InputFile, Inputs, LineDetail, Options, Profile, Progress, Result, import, to_perf};

/// Several times faster than the usual 6, and on profiles nearly as small.
const COMPRESSION_LEVEL: i64 = 2;

/// Writes the profile among `inputs` as a pack. Copies of the stack are unwound and left out.
/// Returns the profile as it was packed, for its warnings and the modules that lack names.
pub async fn pack(
    inputs: &Inputs,
    options: &Options,
    out: impl Write + Seek,
    progress: &mut dyn FnMut(Progress),
) -> Result<Profile> {
    // Whoever opens the pack chooses the detail.
    let options = Options {
        no_inline: false,
        no_demangle: true,
        lines: LineDetail::Sampled,
        keep_addresses: true,
        keep_stack_memory: false,
        ..options.merge_pack_options(inputs)
    };
    let mut part = |start: u64, Progress { done, total }| {
        progress(Progress {
            done: start + (250.0 * done as f64 / total.max(1) as f64) as u64,
            total: 1000,
        });
    };
    let profile = import(inputs, &options, &mut |progress| part(0, progress)).await?;
    let mut warnings = profile.warnings.clone();
    let in_memory =
        |path: &str, bytes: Vec<u8>| InputFile { path: path.into(), source: Arc::new(bytes) };

    let recording = inputs.recording()?;
    let mut files = if profile.has_stack_memory {
        let mut unwound = Cursor::new(Vec::new());
        to_perf(inputs, &options, &mut unwound, &mut |progress| part(250, progress)).await?;
        vec![in_memory("perf.data", unwound.into_inner())]
    } else {
        // The damage is in the pack too, and will be reported under its new name.
        warnings.retain(|warning| !warning.message.starts_with(&format!("{} ", recording.path())));
        match recording {
            Recording::Perf { head, parts } => perf_files(head, parts)?,
            Recording::Oprofile(tree) => tree.files_to_share(options.session.as_deref())?,
            Recording::Firmware(capture) => vec![named("capture.bin".into(), &capture.file)],
            Recording::Fb(file) => vec![named("profile.fb".into(), file)],
        }
    };
    if recording.needs_binaries() {
        let is_used = |file: &InputFile| {
            let status = SymbolStatus::Loaded(file.path.clone());
            profile.modules.rows().iter().any(|module| module.symbols == status)
        };
        let used = inputs.symbol_files.iter().map(|(_, file)| file).filter(|file| is_used(file));
        files.extend(
            used.enumerate()
                .map(|(at, file)| named(format!("binaries/{at}/{}", file.name()), file)),
        );
    }
    let mut symbols = PackedSymbols::of(&profile, &warnings);
    symbols.accept_unverified = options.accept_unverified;
    files.push(in_memory("symbols", symbols.to_bytes()?));

    write_zip(&files, out, &mut |Progress { done, total }| {
        part(500, Progress { done: 2 * done, total })
    })?;
    Ok(profile)
}

fn named(path: String, file: &InputFile) -> InputFile {
    InputFile { path, source: Arc::clone(&file.source) }
}

/// A file that has only the name of a part could hold anything, and is left out.
fn perf_files(head: &InputFile, parts: &[InputFile]) -> Result<Vec<InputFile>> {
    let header = Header::parse(&head.read_up_to(0, Header::MAX_LEN as u64)?).ok().flatten();
    let is_directory = |file: FileHeader| file.features.contains(FeatureId::DIR_FORMAT);
    let Some(header) = header.filter(|header| header.file.is_some_and(is_directory)) else {
        return Ok(vec![named("perf.data".into(), head)]);
    };
    let mut files = vec![named("perf.data/data".into(), head)];
    for part in parts {
        let start = part.read_up_to(0, u16::MAX.into())?;
        let first = Framer::new(header.order, 0).next(&mut &start[..]);
        if start.is_empty() || matches!(first, Ok(Some(_))) {
            files.push(named(format!("perf.data/{}", part.name()), part));
        }
    }
    Ok(files)
}

fn write_zip(
    files: &[InputFile],
    out: impl Write + Seek,
    progress: &mut dyn FnMut(Progress),
) -> io::Result<()> {
    let mut zip = ZipWriter::new(out);
    let (mut done, total) = (0, files.iter().map(|file| file.source.size()).sum());
    for InputFile { path, source } in files {
        let options = SimpleFileOptions::default()
            .compression_level(Some(COMPRESSION_LEVEL))
            .large_file(source.size() > i32::MAX as u64);
        // Whoever unpacks it should find every file below the folder of their choice.
        let parts = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."));
        zip.start_file(Vec::from_iter(parts).join("/"), options)?;
        let mut reader = BufReader::with_capacity(1 << 20, Reader::new(Arc::clone(source)));
        while let len @ 1.. = io::copy(&mut io::Read::take(&mut reader, 8 << 20), &mut zip)? {
            done += len;
            progress(Progress { done, total });
        }
    }
    zip.finish()?.flush()
}
