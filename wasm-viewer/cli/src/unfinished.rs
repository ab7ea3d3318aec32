//! Removes a temporary file or folder when a signal ends the process, as nothing is dropped then.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::consts::TERM_SIGNALS;

/// A flag is the one way to learn of a signal that also works on Windows.
const POLL: Duration = Duration::from_millis(20);

/// Holds a value that cleans up as it is dropped.
pub(crate) struct Unfinished<T>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Unfinished<T> {
    /// From now on Ctrl-C drops the value before it ends the process.
    pub(crate) fn new(make: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        for &signal in TERM_SIGNALS {
            signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
        }
        let unfinished = Self(Arc::new(Mutex::new(Some(make()?))));
        let watched = Self(Arc::clone(&unfinished.0));
        thread::Builder::new().spawn(move || {
            while caught.load(Ordering::Relaxed) == 0 {
                thread::sleep(POLL);
            }
            // Keeping the lock keeps the other thread from the value until the end.
            let mut value = watched.lock();
            *value = None;
            _ = signal_hook::low_level::emulate_default_handler(caught.load(Ordering::Relaxed) as _);
        })?;
        Ok(unfinished)
    }
}

impl<T> Unfinished<T> {
    /// A signal waits for `work`.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        work(self.lock().as_ref().ok_or(io::ErrorKind::Interrupted)?)
    }

    /// A signal waits for `finish`.
    pub(crate) fn finish(self, finish: impl FnOnce(T) -> io::Result<()>) -> io::Result<()> {
        finish(self.lock().take().ok_or(io::ErrorKind::Interrupted)?)
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for Unfinished<T> {
    fn drop(&mut self) {
        *self.lock() = None;
    }
}
