//! Every recording that `expected.tsv` lists: the corpus's if `PROFCODEC_CORPUS` is set, else ours.

use std::collections::BTreeMap;
use std::io;

use profcodec::perf::RecordType;
use profcodec_engine::Source;
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::{console_log, wasm_bindgen_test};

use crate::{file, global, import};

#[wasm_bindgen]
extern "C" {
    type Process;
    #[wasm_bindgen(method, getter)]
    fn env(this: &Process) -> JsValue;
    /// An import would keep this test from loading in a browser.
    #[wasm_bindgen(method, js_name = getBuiltinModule)]
    fn builtin_module(this: &Process, name: &str) -> Files;

    type Files;
    #[wasm_bindgen(method, js_name = readFileSync)]
    fn read(this: &Files, path: &str) -> Vec<u8>;
    #[wasm_bindgen(method, catch, js_name = readdirSync)]
    fn list(this: &Files, path: &str) -> Result<Vec<String>, JsValue>;
}

/// Gives at most so many bytes at a time.
struct Chunks(Vec<u8>, usize);

impl Source for Chunks {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read_at(offset, &mut buffer[..len])
    }
}

#[wasm_bindgen_test]
async fn every_recording_has_the_listed_counts_at_any_chunk_size() {
    let Some(process) = global("process").map(Process::unchecked_from_js) else {
        return console_log!("skipped: reading files needs Node");
    };
    let corpus = js_sys::Reflect::get(&process.env(), &"PROFCODEC_CORPUS".into()).unwrap();
    let folder = corpus.as_string().unwrap_or_else(|| {
        console_log!("skipped the corpus: PROFCODEC_CORPUS is unset");
        concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures").into()
    });
    let disk = process.builtin_module("fs");
    let table = String::from_utf8(disk.read(&format!("{folder}/perf/expected.tsv"))).unwrap();
    let (heading, rows) = table.split_once('\n').unwrap();
    for row in rows.lines() {
        let columns: BTreeMap<_, _> = heading.split('\t').zip(row.split('\t')).collect();
        let path = format!("{folder}/perf/{}", columns["file"]);
        let paths = match disk.list(&path) {
            Ok(names) => names.iter().map(|name| format!("{path}/{name}")).collect(),
            Err(_) => vec![path.clone()],
        };
        for chunk in [509, 65_537, usize::MAX] {
            let files = paths.iter().map(|path| file(path, Chunks(disk.read(path), chunk)));
            let profile = import(files).await.unwrap();
            assert_eq!(profile.sample_records.to_string(), columns["sample_records"], "{path}");
            assert_eq!(profile.record_counts, record_counts(columns["records"]), "{path}");
        }
    }
    assert!(!rows.is_empty());
    console_log!("checked {} recordings", rows.lines().count());
}

/// Reads `MMAP:3 SAMPLE:20 82:1`.
fn record_counts(listed: &str) -> BTreeMap<String, u64> {
    let name = |kind: &str| kind.parse().map_or(kind.into(), |n| format!("{:?}", RecordType(n)));
    let pairs = listed.split(' ').map(|pair| pair.split_once(':').unwrap());
    pairs.map(|(kind, count)| (name(kind), count.parse().unwrap())).collect()
}
