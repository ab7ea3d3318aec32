//! Takes each batch of samples through [`Naming`] into [`Tables`], on other cores if there are any.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{JoinHandle, spawn};

use super::naming::{Naming, Setting};
use super::store::{Batch, Tables};
use crate::{Inputs, Options, Profile};

/// Enough to go on reading while a large symbol table loads.
const BATCHES_AHEAD: usize = 128;

pub(super) enum Pipeline<'a> {
    Here(Box<(Naming<'a>, Tables)>),
    Apart {
        full: SyncSender<Batch>,
        emptied: Receiver<Batch>,
        naming: JoinHandle<Profile>,
        storing: JoinHandle<Tables>,
    },
}

impl<'a> Pipeline<'a> {
    /// Threads save time only if the file `is_large`.
    pub(super) fn new(
        setting: Setting,
        is_large: bool,
        inputs: &'a Inputs,
        options: &'a Options,
    ) -> Self {
        let mut tables = Tables::default();
        if cfg!(target_family = "wasm") || !is_large {
            return Self::Here(Box::new((Naming::new(setting, inputs, options), tables)));
        }
        let (full, unnamed) = sync_channel(BATCHES_AHEAD);
        let ((named, unstored), (stored, emptied)) = (sync_channel(16), channel());
        let (inputs, options) = (inputs.clone(), options.clone());
        let naming = spawn(move || {
            let mut naming = Naming::new(setting, &inputs, &options);
            for mut batch in unnamed {
                naming.name(&mut batch);
                if named.send(batch).is_err() {
                    break;
                }
            }
            naming.profile
        });
        let storing = spawn(move || {
            for mut batch in unstored {
                tables.add(&mut batch);
                // A pipeline that was dropped has no use for the rest.
                if stored.send(batch).is_err() {
                    break;
                }
            }
            tables
        });
        Self::Apart { full, emptied, naming, storing }
    }

    /// Leaves `batch` empty.
    pub(super) fn add(&mut self, batch: &mut Batch) {
        match self {
            Self::Here(stages) => {
                stages.0.name(batch);
                stages.1.add(batch);
            }
            // If a thread has panicked, `finish` does too.
            Self::Apart { full, emptied, .. } => {
                _ = full.send(std::mem::replace(batch, emptied.try_recv().unwrap_or_default()));
            }
        }
    }

    /// A profile with the names, and the stacks and samples that are still to go into it.
    pub(super) fn finish(self) -> (Profile, Tables) {
        fn join<T>(thread: JoinHandle<T>) -> T {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }
        match self {
            Self::Here(stages) => (stages.0.profile, stages.1),
            Self::Apart { full, emptied, naming, storing } => {
                drop(full);
                let finished = (join(naming), join(storing));
                drop(emptied);
                finished
            }
        }
    }
}
