//! This machine, where the engine looks for the binaries that a recording names.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use profcodec_engine::{FileStamp, Machine, Source};

use crate::disk;

pub(crate) struct ThisMachine {
    /// Both since 1970.
    boot: Option<Duration>,
    profile_written: Option<Duration>,
}

fn since_1970(time: SystemTime) -> Option<Duration> {
    time.duration_since(SystemTime::UNIX_EPOCH).ok()
}

impl ThisMachine {
    pub(crate) fn for_profile(file: &Path) -> Self {
        let now = SystemTime::now();
        let boot = fs::read_to_string("/proc/uptime").ok().and_then(|text| {
            let uptime = Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()?;
            since_1970(now)?.checked_sub(uptime)
        });
        let stored = fs::metadata(file).ok().filter(|file| file.is_file() || file.is_dir());
        let written = stored.and_then(|file| file.modified().ok());
        Self { boot, profile_written: written.and_then(since_1970) }
    }

    fn since_boot_ns(&self, time: Duration) -> Option<i64> {
        (time.as_nanos() as i128 - self.boot?.as_nanos() as i128).try_into().ok()
    }
}

impl Machine for ThisMachine {
    fn open(&self, path: &str) -> Option<Arc<dyn Source>> {
        if path == "[vdso]" {
            return Some(Arc::new(own_vdso()?));
        }
        disk::source(Path::new(path), &plain_file(path)?).ok()
    }

    fn build_id_cache(&self) -> Option<String> {
        let folder = std::env::var_os("PERF_BUILDID_DIR").map(Into::into);
        let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".debug")))?;
        std::path::absolute(folder).ok()?.into_os_string().into_string().ok()
    }

    #[cfg(target_os = "linux")]
    fn stamp(&self, path: &str) -> Option<FileStamp> {
        use std::os::unix::fs::MetadataExt;
        let file = plain_file(path)?;
        let changed =
            Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        Some(FileStamp {
            inode: file.ino(),
            generation: generation(&File::open(path).ok()?),
            changed_ns: self.since_boot_ns(changed)?,
            modified_s: file.mtime(),
        })
    }

    /// Profiles are recorded on Linux, so no file here is one that ran.
    #[cfg(not(target_os = "linux"))]
    fn stamp(&self, _: &str) -> Option<FileStamp> {
        None
    }

    fn profile_written_ns(&self) -> Option<i64> {
        self.since_boot_ns(self.profile_written.or_else(|| since_1970(SystemTime::now()))?)
    }
}

/// A recording may name any path, also through links. What looks like a file under /proc or /sys
/// can block, never end, or be the registers of a device.
fn plain_file(path: &str) -> Option<fs::Metadata> {
    const KERNEL_FILES: [&str; 4] = [
        "/proc/kallsyms",
        "/proc/sys/kernel/hostname",
        "/proc/sys/kernel/osrelease",
        "/sys/kernel/notes",
    ];
    let real = Some(Path::new(path)).filter(|path| path.is_absolute())?.canonicalize().ok()?;
    let file = fs::metadata(&real).ok().filter(fs::Metadata::is_file)?;
    let is_stored = file.len() > 0 && !real.starts_with("/proc") && !real.starts_with("/sys");
    (is_stored || KERNEL_FILES.contains(&path)).then_some(file)
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only an ioctl gives an inode's generation")]
fn generation(file: &File) -> Option<u64> {
    use std::os::fd::AsRawFd;
    // File systems write an int, though the request is declared with a long.
    let mut room = [0_u32; 2];
    // SAFETY: the descriptor is open, and the request writes at most a long, which `room` holds.
    let status =
        unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, room.as_mut_ptr()) };
    (status == 0).then_some(room[0].into())
}

/// The vdso is no file, but the kernel has mapped it into this process too.
fn own_vdso() -> Option<Vec<u8>> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
    let mut bounds = line.split(['-', ' ']).map(|word| u64::from_str_radix(word, 16).ok());
    let (start, end) = (bounds.next()??, bounds.next()??);
    let (mut memory, mut bytes) = (File::open("/proc/self/mem").ok()?, Vec::new());
    memory.seek(SeekFrom::Start(start)).ok()?;
    memory.take(end - start).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
