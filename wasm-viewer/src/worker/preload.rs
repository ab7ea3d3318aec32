//! Reads the starts and ends of many files together.
//!
//! A browser takes half a millisecond or more for each read, and every file needs one to tell its
//! kind. Parts of many files can be joined into one `Blob`, which is read several times faster.

use std::ops::Range;

use js_sys::{Array, Uint8Array};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;
use web_sys::Blob;

/// How much is read at either end of a file. The least holds most OProfile files whole, or the
/// headers of an ELF file. The most, for when there are few files, holds a small one's symbols too.
const LEAST_PART_LEN: u64 = 64 << 10;
const MOST_PART_LEN: u64 = 512 << 10;
/// Reading so much takes about as long as twenty small reads do.
const CHEAP_BYTES: u64 = 32 << 20;
/// Each read keeps its files open until it ends.
const PARTS_PER_READ: usize = 64;
const READS_AT_ONCE: usize = 4;
/// The bytes stay as long as their files. The rest of a larger folder is read when it is needed.
const MOST_BYTES: u64 = 256 << 20;

/// Bytes of a file, with their offset in it.
pub(super) type Preloaded = Vec<(u64, Uint8Array)>;

/// The position of a file, and a range of it.
type Part = (usize, Range<u64>);

/// What could be read of each of `files`. A failure shows when its file is read by itself.
pub(super) async fn preload(files: &[Blob]) -> Vec<Preloaded> {
    let share = CHEAP_BYTES / (2 * files.len().max(1) as u64);
    let (part_len, mut total) = (share.clamp(LEAST_PART_LEN, MOST_PART_LEN), 0);
    let parts = files.iter().enumerate().flat_map(|(position, file)| {
        let size = file.size() as u64;
        let ends = match size <= 2 * part_len {
            true => [0..size, 0..0],
            false => [0..part_len, size - part_len..size],
        };
        ends.into_iter().filter(|it| !it.is_empty()).map(move |it| (position, it))
    });
    let parts = Vec::from_iter(parts.take_while(|(_, range)| {
        total += range.end - range.start;
        total <= MOST_BYTES
    }));

    let mut preloaded = vec![Vec::new(); files.len()];
    for round in parts.chunks(PARTS_PER_READ * READS_AT_ONCE) {
        let reads = round.chunks(PARTS_PER_READ).map(|parts| (parts, start_reading(files, parts)));
        for (parts, read) in Vec::from_iter(reads) {
            let Ok(bytes) = async { read?.await }.await else { continue };
            let (bytes, mut start) = (Uint8Array::new(&bytes), 0);
            let len = |range: &Range<u64>| (range.end - range.start) as u32;
            if bytes.length() != parts.iter().map(|(_, range)| len(range)).sum::<u32>() {
                continue;
            }
            for (position, range) in parts {
                preloaded[*position].push((range.start, bytes.subarray(start, start + len(range))));
                start += len(range);
            }
        }
    }
    preloaded
}

fn start_reading(files: &[Blob], parts: &[Part]) -> Result<JsFuture, JsValue> {
    let parts = parts.iter().map(|(position, range)| match &files[*position] {
        // A slice takes a message of its own.
        file if *range == (0..file.size() as u64) => Ok(file.clone()),
        file => file.slice_with_f64_and_f64(range.start as f64, range.end as f64),
    });
    let joined = Blob::new_with_blob_sequence(&parts.collect::<Result<Array, _>>()?.into())?;
    Ok(joined.array_buffer().into())
}
