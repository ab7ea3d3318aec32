//! The machine that the engine runs on, and the evidence that a recording was made against its files.

use super::super::image::{Image, Origin};
use crate::{InputFile, Machine};

/// perf's clock and the clock of files start a little apart, and drift.
const CLOCK_SLACK_NS: i64 = 250_000_000;

pub(super) struct Host<'a> {
    machine: Option<&'a dyn Machine>,
    /// Whether it has the name and the kernel release of the recording machine.
    pub(super) is_origin: bool,
    /// When the recording began, if its times can be from this boot.
    start_ns: Option<i64>,
}

impl<'a> Host<'a> {
    pub(super) fn new(machine: Option<&'a dyn Machine>, origin: &Origin) -> Self {
        let mut host = Self { machine, is_origin: false, start_ns: None };
        let matches = |path, recorded: &Option<String>| {
            let local = recorded.as_ref().and_then(|_| host.read(path));
            local
                .zip(recorded.as_ref())
                .is_some_and(|(local, recorded)| local.trim_ascii() == recorded.as_bytes())
        };
        host.is_origin = matches("/proc/sys/kernel/hostname", &origin.hostname)
            && matches("/proc/sys/kernel/osrelease", &origin.os_release);
        // perf's clock counts from the boot, so a file from this boot was written after its samples.
        let written_ns = machine.and_then(Machine::profile_written_ns);
        host.start_ns = (origin.start_ns.and_then(|start| i64::try_from(start).ok()))
            .filter(|&start| host.is_origin && Some(start - CLOCK_SLACK_NS) <= written_ns);
        host
    }

    pub(super) fn open(&self, path: &str) -> Option<InputFile> {
        Some(InputFile { path: path.into(), source: self.machine?.open(path)? })
    }

    pub(super) fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.open(path)?.read_up_to(0, u64::MAX).ok()
    }

    /// The path in perf's cache of what it keeps for `build_id`.
    pub(super) fn cached(&self, build_id: &[u8]) -> Option<String> {
        Some(format!("{}/{}", self.machine?.build_id_cache()?, by_build_id(build_id)?))
    }

    /// Whether the file at the image's path is the very one that was mapped, unchanged.
    ///
    /// The inode's number alone shows little: a rebuilt file often gets it back, with another
    /// generation, and a file that is overwritten keeps both. The profile's own age shows little
    /// too, because a copy is new. So the file must also be older than the mapping.
    pub(super) fn has_mapped_file(&self, image: &Image) -> bool {
        let check = || {
            // OProfile records when the file was last changed, and nothing about its machine.
            if let Some(modified) = image.modified {
                return Some(
                    self.machine?.stamp(&image.path)?.modified_s == modified.cast_signed(),
                );
            }
            let (machine, (inode, generation)) = (self.machine?, image.inode?);
            let stamp = machine.stamp(&image.path)?;
            let same_generation =
                stamp.generation.filter(|_| generation != 0).map(|own| own == generation);
            let is_older = self.start_ns.map(|start_ns| {
                let mapped_ns = Some(mapped_ns(image)).filter(|&time| time > 0).unwrap_or(start_ns);
                stamp.changed_ns.saturating_sub(CLOCK_SLACK_NS) <= mapped_ns
            });
            Some(
                self.is_origin
                    && stamp.inode == inode
                    && stamp.changed_ns <= machine.profile_written_ns()?
                    && [same_generation, is_older].into_iter().flatten().min() == Some(true),
            )
        };
        check() == Some(true)
    }

    /// The map that the image's process wrote, and not an earlier process with the same id.
    pub(super) fn jit_map(&self, image: &Image) -> Option<InputFile> {
        let changed_ns = self.start_ns.and(self.machine)?.stamp(&image.path)?.changed_ns;
        (changed_ns.saturating_add(CLOCK_SLACK_NS) >= mapped_ns(image))
            .then(|| self.open(&image.path))?
    }
}

fn mapped_ns(image: &Image) -> i64 {
    image.mapped.as_ref().and_then(|mapped| mapped.time_ns.try_into().ok()).unwrap_or_default()
}

/// The path that `build_id` has below a folder of debug files.
pub(super) fn by_build_id(build_id: &[u8]) -> Option<String> {
    let (first, rest) = build_id.split_first()?;
    Some(format!(".build-id/{first:02x}/{}", hex::encode(rest)))
}
