//! Records that say which file lies at which address, and which build of it that was.

use super::{Misc, RecordBody, RecordType};
use crate::Result;
use crate::cursor::Cursor;
use crate::field::{Hex, PutField, Text, ToEnd, fields};
use crate::perf::Layout;
use crate::sink::Sink;

fields! {
    /// A file was mapped.
    pub struct Mmap<'a> {
        /// The process; -1 for the kernel.
        pub pid: i32,
        /// The thread.
        pub tid: i32,
        /// The first address.
        pub start: u64 as Hex,
        /// The length in bytes.
        pub len: u64 as Hex,
        /// The offset in the file of `start`. For the kernel, whose path is `[kernel.kallsyms]`
        /// and a symbol's name, it is the address of that symbol.
        pub pgoff: u64 as Hex,
        /// The file.
        pub path: Text<'a> as ToEnd,
    }

    /// A mapped file's place on its disk.
    pub struct Inode {
        /// The device's major number.
        pub major: u32,
        /// The device's minor number.
        pub minor: u32,
        /// The inode's number.
        pub inode: u64,
        /// How often that number has been reused.
        pub generation: u64,
    }

    /// A mapped file's build id.
    pub struct MappedBuildId {
        /// How many of `bytes` are used.
        pub len: u8,
        /// Unused.
        pub reserved: [u8; 3],
        /// The id.
        pub bytes: [u8; 20],
    }

    /// A file's build id, as a record of a pipe or an entry of the BUILD_ID feature.
    pub struct HeaderBuildId<'a> {
        /// -1, or the process of the guest machine that holds the file.
        pub pid: i32,
        /// The id.
        pub bytes: [u8; 20],
        /// How many of `bytes` are used; valid only with [`Misc::BUILD_ID_SIZE`].
        pub len: u8,
        /// Unused.
        pub reserved: [u8; 3],
        /// The file.
        pub path: Text<'a> as ToEnd,
    }
}

impl MappedBuildId {
    /// The bytes that are used.
    pub fn id(&self) -> &[u8] {
        self.bytes.get(..self.len.into()).unwrap_or(&self.bytes)
    }
}

impl HeaderBuildId<'_> {
    /// The id, given its record's flags. Without a valid length it is padded with zeros to 20 bytes.
    pub fn id(&self, misc: Misc) -> &[u8] {
        self.bytes
            .get(..self.len.into())
            .filter(|_| misc.contains(Misc::BUILD_ID_SIZE))
            .unwrap_or(&self.bytes)
    }
}

/// What tells a mapped file from another of the same path.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum FileIdentity {
    /// Its place on its disk.
    Inode(Inode),
    /// Its build id.
    BuildId(MappedBuildId),
}

impl Default for FileIdentity {
    fn default() -> Self {
        Self::Inode(Inode::default())
    }
}

/// A file was mapped: an [`Mmap`] with the file's identity and the mapping's permissions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Mmap2<'a> {
    /// The process; -1 for the kernel.
    pub pid: i32,
    /// The thread.
    pub tid: i32,
    /// The first address.
    pub start: u64,
    /// The length in bytes.
    pub len: u64,
    /// As [`Mmap::pgoff`].
    pub pgoff: u64,
    /// Which file of that path it was. Encoding sets [`Misc::MMAP_BUILD_ID`] to match.
    pub identity: FileIdentity,
    /// The `PROT_*` bits: 1 read, 2 write, 4 execute.
    pub prot: u32,
    /// The `MAP_*` bits.
    pub flags: u32,
    /// The file.
    pub path: Text<'a>,
}

impl<'a> Mmap2<'a> {
    pub(super) fn take(input: &mut Cursor<'a>, misc: Misc) -> Result<Self> {
        Ok(Self {
            pid: input.read("Mmap2.pid")?,
            tid: input.read("Mmap2.tid")?,
            start: input.read("Mmap2.start")?,
            len: input.read("Mmap2.len")?,
            pgoff: input.read("Mmap2.pgoff")?,
            identity: if misc.contains(Misc::MMAP_BUILD_ID) {
                FileIdentity::BuildId(input.read("Mmap2.identity")?)
            } else {
                FileIdentity::Inode(input.read("Mmap2.identity")?)
            },
            prot: input.read("Mmap2.prot")?,
            flags: input.read("Mmap2.flags")?,
            path: input.read_as::<ToEnd, _>("Mmap2.path")?,
        })
    }
}

impl RecordBody for Mmap2<'_> {
    fn kind(&self) -> RecordType {
        RecordType::MMAP2
    }

    fn adjust(&self, mut misc: Misc) -> Misc {
        misc.set(Misc::MMAP_BUILD_ID, matches!(self.identity, FileIdentity::BuildId(_)));
        misc
    }

    fn emit_body<S: Sink>(&self, _: &Layout, _: u64, out: &mut S) {
        out.field("pid", &self.pid);
        out.field("tid", &self.tid);
        out.field_as::<Hex, _>("start", &self.start);
        out.field_as::<Hex, _>("len", &self.len);
        out.field_as::<Hex, _>("pgoff", &self.pgoff);
        match &self.identity {
            FileIdentity::Inode(inode) => out.field("inode", inode),
            FileIdentity::BuildId(id) => out.field("build_id", id),
        }
        out.field("prot", &self.prot);
        out.field_as::<Hex, _>("flags", &self.flags);
        out.field_as::<ToEnd, _>("path", &self.path);
    }
}
