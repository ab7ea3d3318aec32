//! The BUILD_ID feature: entries shaped like HEADER_BUILD_ID records, each stepped over by its own size.

use crate::cursor::Cursor;
use crate::field::{Encoding, Field, List, PutField, ToEnd};
use crate::perf::{HeaderBuildId, Misc};
use crate::sink::Sink;
use crate::{ErrorKind, Result};

/// The build ids of the sampled files.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BuildIds<'a> {
    /// An entry for each file.
    pub entries: List<'a, BuildIdEntry<'a>>,
}

/// The build id of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BuildIdEntry<'a> {
    /// A record type that readers ignore: 0 or 67.
    pub kind: u32,
    /// Whether the file is the kernel's, and whether the id's length is valid.
    pub misc: Misc,
    /// Whether the entry has no pid, as before Linux 2.6.35.
    pub lacks_pid: bool,
    /// The file and its id.
    pub file: HeaderBuildId<'a>,
}

impl<'a> Field<'a> for BuildIds<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        input.shape = 0;
        // Read with a pid that it does not have, the kernel's name loses its first four letters.
        let with_pid: List<BuildIdEntry> = ToEnd::parse(&mut { *input })?;
        input.shape =
            with_pid.iter().any(|entry| entry.file.path.as_bytes() == b"nel.kallsyms]").into();
        Ok(Self { entries: ToEnd::parse(input)? })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        ToEnd::emit(&self.entries, out);
    }
}

/// The list's shape is 1 if entries lack the pid.
impl<'a> Field<'a> for BuildIdEntry<'a> {
    fn parse(input: &mut Cursor<'a>) -> Result<Self> {
        let (kind, misc, size) = (u32::parse(input)?, Misc::parse(input)?, u16::parse(input)?);
        let len = size.checked_sub(8).ok_or_else(|| {
            input.error(ErrorKind::Invalid, "a build id entry's size", size.into())
        })?;
        let lacks_pid = input.shape == 1;
        let input = &mut input.split(len.into())?;
        let file = HeaderBuildId {
            pid: if lacks_pid { -1 } else { i32::parse(input)? },
            bytes: input.array()?,
            len: u8::parse(input)?,
            reserved: input.array()?,
            path: ToEnd::parse(input)?,
        };
        Ok(Self { kind, misc, lacks_pid, file })
    }

    fn emit<S: Sink>(&self, out: &mut S) {
        let HeaderBuildId { pid, bytes, len, reserved, path } = &self.file;
        let fixed_len = if self.lacks_pid { 32 } else { 36 };
        let path_len = path.padded_len(64);
        out.field("type", &self.kind);
        out.field("misc", &self.misc);
        out.count::<u16>("size", fixed_len + path_len);
        out.field_if(!self.lacks_pid, "pid", pid);
        out.field("bytes", bytes);
        out.field("len", len);
        out.put(reserved);
        out.enter("path");
        path.emit_padded(path_len, out);
        out.leave();
    }
}
