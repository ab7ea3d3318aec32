//! This machine's files, as the engine reads them.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use profcodec_engine::{InputFile, Source};
use walkdir::WalkDir;

/// Opened for each read, because a folder can hold more files than a process may keep open.
struct DiskFile {
    path: PathBuf,
    size: u64,
}

impl Source for DiskFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read(buffer)
    }
}

/// Copies what can be read only once, since the engine reads out of order.
fn spooled(reader: impl Read) -> Result<Arc<dyn Source>> {
    let mut spool = crate::spool::new()?;
    let limit = spool.limit();
    let len =
        io::copy(&mut io::BufReader::with_capacity(1 << 18, reader.take(limit + 1)), &mut spool)?;
    ensure!(
        len <= limit,
        "the stream is longer than the limit of {} GiB; save it to a file",
        limit >> 30
    );
    Ok(Arc::from(spool as Box<dyn Source>))
}

pub(crate) fn source(path: &Path, metadata: &Metadata) -> Result<Arc<dyn Source>> {
    // Pipes have no size, and files under /proc claim to be empty.
    if metadata.is_file() && metadata.len() > 0 {
        return Ok(Arc::new(DiskFile { path: path.to_owned(), size: metadata.len() }));
    }
    spooled(File::open(path)?)
}

/// The file at a `path` that the user typed, the files below it, or for `-` standard input.
pub(crate) fn files_at(path: &Path) -> Result<Vec<InputFile>> {
    if path == "-" {
        return Ok(vec![InputFile {
            path: "standard input".into(),
            source: spooled(io::stdin().lock())?,
        }]);
    }
    let label = |path: &Path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let list = || {
        let metadata = fs::metadata(path)?;
        ensure!(!is_device(&metadata), "it is a device, not a file");
        if !metadata.is_dir() {
            return Ok(vec![InputFile { path: label(path), source: source(path, &metadata)? }]);
        }
        fs::read_dir(path)?;
        // Links to files are followed, as in a build id cache; links to folders could lead anywhere.
        let files =
            WalkDir::new(path).sort_by_file_name().into_iter().flatten().filter_map(|entry| {
                let size = fs::metadata(entry.path()).ok().filter(Metadata::is_file)?.len();
                Some(InputFile {
                    path: label(entry.path()),
                    source: Arc::new(DiskFile { path: entry.into_path(), size }),
                })
            });
        Ok(files.collect())
    };
    list().with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(unix)]
fn is_device(metadata: &Metadata) -> bool {
    use std::os::unix::fs::FileTypeExt;
    metadata.file_type().is_char_device() || metadata.file_type().is_block_device()
}

#[cfg(not(unix))]
fn is_device(_: &Metadata) -> bool {
    false
}
