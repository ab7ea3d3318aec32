//! OProfile, against what its own library and opreport made of the same files.

mod codec;
mod converting;
mod opening;
mod reports;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use profcodec_engine::InputFile;

use crate::support::{fixture, in_memory};

/// Files by their path.
type Files = BTreeMap<String, Vec<u8>>;

static OWN: LazyLock<Files> = LazyLock::new(|| unpack(&fixture("oprofile/all.tar.gz")));

fn unpack(archive: &Path) -> Files {
    let tar = flate2::read::GzDecoder::new(std::fs::File::open(archive).unwrap());
    let mut files = Files::new();
    for mut entry in tar::Archive::new(tar).entries().unwrap().map(Result::unwrap) {
        if entry.header().entry_type().is_file() {
            let path = entry.path().unwrap().to_str().unwrap().trim_start_matches("./").into();
            entry.read_to_end(files.entry(path).or_default()).unwrap();
        }
    }
    files
}

fn text(path: &str) -> &'static str {
    str::from_utf8(&OWN[path]).unwrap()
}

/// The files below `folder`, as a browser gives them when that folder is dropped.
fn dropped(folder: &str) -> Vec<InputFile> {
    let start = folder.rfind('/').map_or(0, |slash| slash + 1);
    let below = OWN.iter().filter(|(path, _)| path.starts_with(&format!("{folder}/")));
    below.map(|(path, bytes)| in_memory(&path[start..], bytes.clone())).collect()
}

fn with_binaries(session: &str) -> Vec<InputFile> {
    [dropped(&format!("sessions/{session}")), dropped("root")].concat()
}
