//! Rewrites sample files for another machine or another release.

use std::io;

use profcodec::oprofile::{Abi, Header, Layout, Revision};

use super::reader::{Reader, SampleFile, read_abi};
use crate::import::platform::platform;
use crate::input::Recording;
use crate::profile::Warning;
use crate::{Error, InputFile, Inputs, Result};

const REVISIONS: [(&str, Revision); 5] = [
    ("v10-", Revision::V10),
    ("v10spu-", Revision::V10Spu),
    ("v11-", Revision::V11),
    ("v12-", Revision::V12),
    ("v13-", Revision::V13),
];

/// The machine and the release to write sample files for.
#[derive(Clone, Copy, Debug)]
pub struct OprofileTarget {
    abi: Abi,
    layout: Layout,
    revision: Revision,
}

impl OprofileTarget {
    /// An architecture with today's format, such as `arm`, or with an older one, as in `v11-arm`.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.to_lowercase();
        let older = |(prefix, revision)| Some((name.strip_prefix(prefix)?, revision));
        let (name, revision) =
            REVISIONS.into_iter().find_map(older).unwrap_or((&name, Revision::V13));
        let abi = platform(name)?.abi(revision);
        let layout = Layout::new(&abi).map_err(|error| Error::unreadable(name, error))?;
        Ok(Self { abi, layout, revision })
    }

    /// The machine that wrote the `abi` file, with the newest format that has its layout.
    pub fn described_by(file: &InputFile) -> Result<Self> {
        read_abi(file).map(|(abi, layout)| Self { abi, layout, revision: layout.revision() })
    }

    fn encode(&self, file: &SampleFile<'_>) -> profcodec::Result<Vec<u8>> {
        let header = Header { version: self.revision.version(), ..*file.file.header() };
        let mut bytes = vec![0; self.layout.file_len(file.file.capacity()) as usize];
        file.file.encode(&mut bytes, self.layout, &header)?;
        Ok(bytes)
    }

    /// Releases before 0.9.3 know only the one spelling, and later ones only the other.
    fn spell(&self, path: &str) -> String {
        match self.revision >= Revision::V10Spu {
            true => path.replace("/{anon}/", "/{anon:anon}/"),
            false => path.replace("/{anon:anon}/", "/{anon}/"),
        }
    }
}

/// Takes a file to write: its path in the output directory, or `None` if it is the whole output.
type Store<'a> = dyn FnMut(Option<&str>, &[u8]) -> io::Result<()> + 'a;

/// Rewrites every session among `inputs` for `target`, keeping each header field, key and count.
///
/// One file gives one file. A directory gives `abi` and `samples/SESSION/...`, by paths that stay
/// inside the output. The warnings name the files that were skipped.
pub fn to_oprofile(
    inputs: &Inputs,
    target: &OprofileTarget,
    is_one_file: bool,
    store: &mut Store<'_>,
) -> Result<Vec<Warning>> {
    let Recording::Oprofile(tree) = inputs.recording()? else {
        return Err(Error::Unavailable(
            "only OProfile samples can be converted to oprofile".into(),
        ));
    };
    let is_one_file =
        is_one_file && tree.sessions.iter().flat_map(|s| &s.sample_files).count() == 1;
    if !is_one_file {
        store(Some("abi"), target.abi.to_string().as_bytes())?;
    }
    let mut reader = Reader::new(tree);
    for session in &tree.sessions {
        let path_of = |file: &InputFile| {
            let inner = Some(&file.path[session.folder.len()..]).filter(|path| !path.is_empty());
            let path =
                format!("{}/{}", session.name.replace('/', "-"), inner.unwrap_or(file.name()));
            if path.split(['/', '\\']).any(|part| part == "..") {
                return Err(file.error("its path leads out of its session"));
            }
            Ok(format!("samples/{}", target.spell(&path)))
        };
        for file in &session.sample_files {
            let Some(encoded) = reader.read(file, |file| target.encode(file)) else { continue };
            let bytes = encoded.map_err(|error| file.error(format!("in the output, {error}")))?;
            store((!is_one_file).then(|| path_of(file)).transpose()?.as_deref(), &bytes)?;
        }
        for file in session.other_files.iter().filter(|_| !is_one_file) {
            store(Some(&path_of(file)?), &file.read_up_to(0, u64::MAX)?)?;
        }
    }
    Ok(inputs.warnings.iter().cloned().chain(reader.finish()?).collect())
}
