//! Turns what the firmware found on its stack into frames that can be trusted.
//!
//! Each return address must follow a call that can lead to the function below it, and must be where
//! that function's code keeps it. The stack is truncated where either check fails.

mod calls;
mod chain;
mod scan;

pub(super) use calls::{CodeIndex, PcInfo};
pub(super) use chain::validate_chain;
pub(super) use scan::unwind_scan;

/// One entry of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StackEntry {
    /// The processor was at this address.
    At(u32),
    /// A call will return to this address.
    ReturnTo(u32),
    Marker(Marker),
}

/// An entry that is not code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marker {
    /// The entries so far interrupted those that follow.
    Interrupt,
    /// There were more callers, but it is not known which.
    Truncated,
    /// The sampling interrupt was masked, and the next entry is where it was unmasked.
    Masked,
    /// The processor was asleep in the next entry.
    Sleep,
}

impl Marker {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Interrupt => "[interrupt]",
            Self::Truncated => crate::symbols::TRUNCATED,
            Self::Masked => "[masked]",
            Self::Sleep => "[sleep]",
        }
    }
}

impl StackEntry {
    /// Returns an address in the entry's function. A return address may already be in the next one.
    #[inline]
    pub(super) fn code_address(self) -> Result<u32, Marker> {
        match self {
            Self::At(address) => Ok(address),
            Self::ReturnTo(address) => Ok(address - 1),
            Self::Marker(marker) => Err(marker),
        }
    }
}

/// Why a stack is truncated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truncation {
    UnknownCode,
    UnknownFrame,
    NoFrameRecord,
    ChainEnded,
    UnknownStackEnd,
    ScanLimit,
    MissingPacket,
    NoReturnAddress,
    AmbiguousCaller,
}

impl Truncation {
    /// Completes "N stacks are truncated because ...".
    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::UnknownCode => "the code is not in a function of the ELF file",
            Self::UnknownFrame => "the frame size at that instruction is unknown",
            Self::NoFrameRecord => "a function has no frame pointer",
            Self::ChainEnded => "the frame-pointer chain ended early",
            Self::UnknownStackEnd => "the firmware did not give the end of the stack",
            Self::ScanLimit => "the stack is deeper than a sample can hold",
            Self::MissingPacket => {
                "they refer to a packet that was lost, or sent before the capture"
            }
            Self::NoReturnAddress => "no valid return address was found for a frame",
            Self::AmbiguousCaller => "the stack allows no caller, or more than one",
        }
    }

    pub(super) fn remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::NoFrameRecord => {
                "Scan the stack instead: set `Firmware::SCANS_STACK` in Rust, or `stack_end` in C."
            }
            Self::ChainEnded => "Check `stack_end`. A sample holds 40 callers, if the queue does.",
            Self::UnknownStackEnd => {
                "Make `stack_end` cover every stack; with FreeRTOS, use PROFCODEC_FREERTOS_CONFIG."
            }
            Self::ScanLimit => {
                "Check that `stack_end` is exact, raise `max_scan_words`, or enlarge the queue."
            }
            Self::NoReturnAddress => {
                "Check that the code range covers all code; callers in RAM or ROM are outside it."
            }
            Self::UnknownCode
            | Self::UnknownFrame
            | Self::MissingPacket
            | Self::AmbiguousCaller => return None,
        })
    }
}
