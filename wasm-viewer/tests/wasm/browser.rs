//! Reading a browser's files.

use js_sys::{Array, Uint8Array};
use profcodec_engine::Source;
use profcodec_viewer::FileSource;
use wasm_bindgen_test::{console_log, wasm_bindgen_test};
use web_sys::Blob;

use crate::global;

fn blob(bytes: &[u8]) -> Blob {
    Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes))).unwrap()
}

#[wasm_bindgen_test]
async fn files_that_are_read_together_keep_their_own_bytes() {
    if global("FileReaderSync").is_none() {
        return console_log!("skipped: reading a Blob needs a browser's worker");
    }
    let bytes: Vec<u8> = (0..60_000u32).flat_map(u32::to_le_bytes).collect();
    let lengths = (0..300).chain([131_072, 131_073, 200_000]);
    let files: Vec<_> = lengths.enumerate().map(|(start, len)| &bytes[start..][..len]).collect();
    let sources = FileSource::of_all(files.iter().map(|file| blob(file)).collect()).await;
    assert_eq!(sources.len(), files.len());
    for (source, file) in sources.iter().zip(files) {
        let (mut read, mut buffer) = (Vec::new(), [0; 5000]);
        while let len @ 1.. = source.read_at(read.len() as u64, &mut buffer).unwrap() {
            read.extend_from_slice(&buffer[..len]);
        }
        assert!(read == file, "a file of {} bytes", file.len());
    }
}

#[wasm_bindgen_test]
async fn a_blob_reads_the_same_by_stream_and_by_range() {
    if global("FileReaderSync").is_none() {
        return console_log!("skipped: reading a Blob needs a browser's worker");
    }
    let bytes: Vec<u8> = (0..1_500_000u32).flat_map(u32::to_le_bytes).collect();
    let source = FileSource::new(blob(&bytes));
    for (start, len) in [(0, 2 << 20), (1_000_001, 70_001), (5_999_000, 7)] {
        let (mut streamed, mut ranged, mut buffer) = (Vec::new(), Vec::new(), vec![0; len]);
        while let len @ 1.. =
            source.read_ahead((start + streamed.len()) as u64, &mut buffer).await.unwrap()
        {
            streamed.extend_from_slice(&buffer[..len]);
        }
        while let len @ 1.. = source.read_at((start + ranged.len()) as u64, &mut buffer).unwrap() {
            ranged.extend_from_slice(&buffer[..len]);
        }
        assert!(streamed == bytes[start..] && ranged == bytes[start..], "from {start} by {len}");
    }
}
