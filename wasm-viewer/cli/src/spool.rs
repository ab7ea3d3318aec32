//! Where the command keeps what it decompresses.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use profcodec_engine::{Source, Spool};
use tempfile::SpooledTempFile;

/// In memory while it is small, and then in a temporary file without a name.
struct TempSpool {
    file: Mutex<SpooledTempFile>,
    size: u64,
}

pub(crate) fn new() -> io::Result<Box<dyn Spool>> {
    Ok(Box::new(TempSpool { file: Mutex::new(SpooledTempFile::new(16 << 20)), size: 0 }))
}

impl TempSpool {
    fn at(&self, offset: u64) -> io::Result<MutexGuard<'_, SpooledTempFile>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }
}

impl Spool for TempSpool {
    fn limit(&self) -> u64 {
        32 << 30
    }
}

impl Write for TempSpool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.at(self.size)?.write(bytes)?;
        self.size += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Source for TempSpool {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.at(offset)?.read(buffer)
    }
}
