//! How the engine looks for the binaries that a recording names.

use std::sync::Arc;

use crate::Source;

/// The computer that the engine runs on, where it may look for binaries. The page has none.
pub trait Machine: Send + Sync {
    /// Opens the regular file at an absolute `path`, or for `[vdso]` the code that the kernel
    /// maps into each process. Devices and pipes give `None`.
    fn open(&self, path: &str) -> Option<Arc<dyn Source>>;

    /// The folder in which perf keeps copies of the binaries that it has recorded.
    fn build_id_cache(&self) -> Option<String>;

    /// What tells the file at `path` from those that were there before.
    fn stamp(&self, path: &str) -> Option<FileStamp>;

    /// When the profile's file was last written, or now if it is a stream. Like
    /// [`FileStamp::changed_ns`], this counts from the machine's boot.
    fn profile_written_ns(&self) -> Option<i64>;
}

/// What tells a file from others that have had its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStamp {
    /// The number of its inode.
    pub inode: u64,
    /// Which use of that number it is, if the file system tells.
    pub generation: Option<u64>,
    /// When its inode last changed, counted from the machine's boot as perf's clock is.
    pub changed_ns: i64,
    /// When its contents last changed, in seconds since 1970.
    pub modified_s: i64,
}
