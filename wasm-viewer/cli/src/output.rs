//! Where results go. A file appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use profcodec_engine::Inputs;
use same_file::Handle;

use crate::open::Usage;
use crate::unfinished::Unfinished;

const BUFFER_LEN: usize = 1 << 18;

pub(crate) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_LEN, io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}

pub(crate) fn json(value: &impl serde::Serialize) -> Result<()> {
    to_stdout(|out| {
        serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from)?;
        Ok(writeln!(out)?)
    })
}

/// A place to write to that is none of the inputs. `-` is standard output.
pub(crate) struct Output<'a>(pub(crate) &'a Path);

impl<'a> Output<'a> {
    /// `inputs` were read from `typed`, and from the files below it and beside it.
    pub(crate) fn new(path: &'a Path, typed: &Path, inputs: &Inputs) -> Result<Self> {
        let output = Self(path);
        output.spare(inputs.origins().iter().map(Path::new).chain([typed]))?;
        Ok(output)
    }

    /// Fails if writing would replace one of `inputs`.
    pub(crate) fn spare<'i>(&self, inputs: impl IntoIterator<Item = &'i Path>) -> Result<()> {
        // Opening a named pipe would wait for its other end.
        let file = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok())?;
        let input = |path: &Path| if path == "-" { Handle::stdin().ok() } else { file(path) };
        let Some(output) = file(self.0).filter(|_| self.0 != "-") else { return Ok(()) };
        let path = self.0.display();
        ensure!(
            !inputs.into_iter().filter_map(input).any(|input| input == output),
            Usage(format!("{path} is an input; choose another name for the output"))
        );
        Ok(())
    }

    /// Lets `write` fill the file.
    pub(crate) fn write(
        &self,
        write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
    ) -> Result<()> {
        let fill = |file: &File| -> Result<()> {
            let mut out = BufWriter::with_capacity(BUFFER_LEN, file);
            write(&mut out)?;
            Ok(out.flush()?)
        };
        let is_stream = self.0 == "-" || fs::metadata(self.0).is_ok_and(|it| !it.is_file());
        let written = if is_stream { self.stream(fill) } else { self.replace(fill) };
        written.map_err(|error| match io_error(&error) {
            Some(_) if self.0 == "-" => error.context("cannot write to standard output"),
            Some(_) => error.context(format!("cannot write {}", self.0.display())),
            None => error,
        })
    }

    /// A pipe or device can be neither replaced nor rewound.
    fn stream(&self, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let mut stream: Box<dyn Write> =
            if self.0 == "-" { Box::new(io::stdout()) } else { Box::new(File::create(self.0)?) };
        let mut whole = tempfile::tempfile().context("cannot make a temporary file")?;
        fill(&whole)?;
        whole.rewind()?;
        io::copy(&mut whole, &mut stream)?;
        Ok(stream.flush()?)
    }

    fn replace(&self, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        // Writing through a link must not replace the link.
        let path = self.0.canonicalize().unwrap_or_else(|_| self.0.into());
        let unfinished = Unfinished::new(|| AtomicWriteFile::open(path))?;
        let file = unfinished.with(|file| file.as_file().try_clone())?;
        fill(&file)?;
        // A disk may first tell here that it is full, and `commit` would then leave a file behind.
        file.sync_data()?;
        Ok(unfinished.finish(AtomicWriteFile::commit)?)
    }
}

/// The failed read or write behind `error`.
pub(crate) fn io_error(error: &anyhow::Error) -> Option<&io::Error> {
    error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(profcodec_engine::Error::Output(error)) => Some(error),
        _ => cause.downcast_ref(),
    })
}
