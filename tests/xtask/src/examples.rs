//! The examples that the empty page offers: fixtures, zipped with their programs and sources.

use std::path::Path;

use anyhow::Result;

use crate::dist::zip;
use crate::shell::root;

/// Each example's name, and its files from the top of the checkout.
const EXAMPLES: &[(&str, &[&str])] = &[
    ("perf", &["tests/fixtures/render/before.data", "tests/fixtures/render/before.elf", RENDER]),
    ("slower", &["tests/fixtures/render/after.data", "tests/fixtures/render/after.elf", RENDER]),
    (
        "firmware",
        &[
            "tests/fixtures/firmware/stream-v2/capture.bin",
            "tests/fixtures/firmware/stream-v2/firmware.elf",
        ],
    ),
    ("oprofile", &["tests/fixtures/oprofile/oparchive.tar.gz", "tests/fixtures/oprofile/demo.c"]),
    ("fb", &["tests/fixtures/fb/mips-o32-be.cfb"]),
];
const RENDER: &str = "tests/fixtures/render/render.c";

/// Writes `example-NAME.zip` for each example.
pub(crate) fn write_to(folder: &Path) -> Result<()> {
    EXAMPLES.iter().try_for_each(|(example, files)| {
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let files = files.iter().map(|path| (root().join(path), name(path)));
        zip(&folder.join(format!("example-{example}.zip")), files)
    })
}
