//! `profcodec convert --to oprofile`, whose output can be a directory.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use profcodec_engine::{Inputs, OprofileTarget, to_oprofile};

use crate::open::Usage;
use crate::output::Output;
use crate::unfinished::Unfinished;
use crate::{disk, terminal};

/// `abi` is the name of an architecture, or the path of an `abi` file or of its folder.
pub(crate) fn convert(
    inputs: &Inputs,
    input: &Path,
    abi: Option<&str>,
    output: &Output<'_>,
) -> Result<()> {
    let (abi, out) = (abi.unwrap_or("native"), output.0);
    let target = OprofileTarget::named(abi).or_else(|unknown| {
        let path = [Path::new(abi).join("abi"), abi.into()].into_iter().find(|path| path.is_file());
        let path = path.ok_or(unknown)?;
        output.spare([&*path])?;
        anyhow::Ok(OprofileTarget::described_by(&disk::files_at(&path)?[0])?)
    })?;

    let (mut single, mut staging) = (None, None);
    let warnings = to_oprofile(inputs, &target, !input.is_dir(), &mut |path, bytes| {
        let Some(path) = path else {
            single = Some(bytes.to_vec());
            return Ok(());
        };
        let staging = match &mut staging {
            Some(staging) => staging,
            none => none.insert(Unfinished::new(|| tempfile::tempdir_in(parent(out)))?),
        };
        staging.with(|staging| {
            let path = staging.path().join("out").join(path);
            fs::create_dir_all(parent(&path))?;
            fs::File::create_new(path)?.write_all(bytes)
        })
    })
    .with_context(|| format!("cannot convert to {}", out.display()))?;

    if let Some(staging) = staging {
        ensure!(out != "-", Usage("the output is a directory; name it with -o".into()));
        // Renaming takes the place of an empty directory and of nothing else, so samples are
        // never added to those of an earlier run.
        staging.finish(|staging| fs::rename(staging.path().join("out"), out)).with_context(
            || format!("cannot write {}, which must be new or empty", out.display()),
        )?;
    } else if let Some(bytes) = single {
        output.write(|out| Ok(out.write_all(&bytes)?))?;
    }
    warnings.iter().for_each(terminal::warn);
    Ok(())
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."))
}
