//! The live count of a capture that is still arriving.

use std::fmt;

use profcodec::wire::{Counts, Decoder, Event, Header, Status};

use super::diagnosis::explain_missing_samples;
use crate::display::{bytes, count, counted};

/// Counts what a firmware's link has carried so far. It displays as one line for the user.
#[derive(Clone, Debug, Default)]
pub struct CaptureTally {
    decoder: Decoder,
    bytes: u64,
    header: Option<Header>,
    status: Option<Status>,
}

impl CaptureTally {
    /// Takes the next bytes, cut anywhere.
    pub fn add(&mut self, bytes: &[u8]) {
        self.decoder.feed(bytes, |_, event| match event {
            Event::Header(header) => self.header = Some(header),
            Event::Status(status) => self.status = Some(status),
            _ => {}
        });
        self.bytes += bytes.len() as u64;
    }

    /// The bytes so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns why there are no samples, if there are none and the firmware has sent its status.
    pub fn explain_missing_samples(&self) -> Option<String> {
        let status = self.status.filter(|_| self.samples() == 0)?;
        Some(explain_missing_samples(&self.header?, &status))
    }

    /// The samples in intact packets so far.
    pub fn samples(&self) -> u64 {
        self.decoder.counts().samples
    }
}

impl fmt::Display for CaptureTally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { samples, dropped, lost, restarts, unsupported, .. } = *self.decoder.counts();
        write!(out, "{} in {}", counted(samples, "sample"), bytes(self.bytes))?;
        let troubles = [
            (dropped, format!("{} dropped by the firmware", count(dropped))),
            (lost, format!("{} lost on the link", count(lost))),
            (restarts, counted(restarts, "restart")),
            (unsupported, format!("{} of a later version", counted(unsupported, "packet"))),
        ];
        let mut troubles = troubles.iter().filter(|(number, _)| *number > 0);
        troubles.try_for_each(|(_, text)| write!(out, ", {text}"))
    }
}
