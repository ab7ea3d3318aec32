//! Checks that an ELF file holds the code whose checksum is in the stream's header.

use profcodec::wire::{Crc32, Header};

use super::breakpoint::{Breakpoint, find_breakpoint};
use super::memory::Memory;
use crate::input::file_name;
use crate::profile::Warning;

/// Ends the reason for each rejection that `accept_unverified` overrides.
pub(crate) const ACCEPT_HINT: &str =
    "To use the file anyway, pass --accept-unverified, or click \"Use it anyway\" in the page";

/// Why the code in an ELF file is not known to be the code that ran.
enum Mismatch {
    EmptyRange,
    MissingChecksum,
    UnloadedAddress(u32),
    Checksum(Option<Breakpoint>),
}

/// Returns `Ok` if the ELF file at `path` may name the samples, with a warning if its code differs
/// from the code that ran. The error is the reason for rejecting the file.
pub(super) fn verify_code(
    path: &str,
    memory: &Memory,
    header: &Header,
    accept_unverified: bool,
) -> Result<Option<Warning>, String> {
    // A warning omits the directory, so that a pack's stored copy equals the one from reopening it.
    let name = file_name(path);
    match compare_code(memory, header) {
        Ok(()) => Ok(None),
        Err(Mismatch::Checksum(Some(breakpoint))) if breakpoint.is_conclusive => {
            let breakpoint = describe_breakpoint(&breakpoint, header);
            let message = format!(
                "{name} matches the code that ran, except for a debugger's software breakpoint: {breakpoint}."
            );
            let remedy = "Delete the breakpoint, or use a hardware breakpoint.";
            Ok(Some(Warning::new(message).with_remedy(remedy)))
        }
        Err(mismatch) if accept_unverified => {
            let reason = describe_mismatch(&mismatch, name, header);
            Ok(Some(Warning::new(format!("The names may be wrong: {reason}."))))
        }
        Err(mismatch) => {
            Err(format!("{}. {ACCEPT_HINT}", describe_mismatch(&mismatch, path, header)))
        }
    }
}

fn compare_code(memory: &Memory, header: &Header) -> Result<(), Mismatch> {
    // The CRC of an empty range is 0 too, so `code_len` is checked first.
    if header.code_len == 0 {
        return Err(Mismatch::EmptyRange);
    }
    if header.code_crc == 0 {
        return Err(Mismatch::MissingChecksum);
    }
    let code = read_code(memory, header)?;
    match Crc32::of(&code) ^ header.code_crc {
        0 => Ok(()),
        difference => {
            Err(Mismatch::Checksum(find_breakpoint(header.architecture, &code, difference)))
        }
    }
}

fn read_code(memory: &Memory, header: &Header) -> Result<Vec<u8>, Mismatch> {
    let mut code = Vec::new();
    while let remaining @ 1.. = header.code_len as usize - code.len() {
        let address = header.code_start.wrapping_add(code.len() as u32);
        match memory.bytes_from(address) {
            [] => return Err(Mismatch::UnloadedAddress(address)),
            bytes => code.extend_from_slice(&bytes[..bytes.len().min(remaining)]),
        }
    }
    Ok(code)
}

fn describe_breakpoint(
    Breakpoint { mnemonic, offset, .. }: &Breakpoint,
    header: &Header,
) -> String {
    format!("`{mnemonic}` at {:#x}", header.code_start.wrapping_add(*offset as u32))
}

fn describe_mismatch(mismatch: &Mismatch, path: &str, header: &Header) -> String {
    match mismatch {
        Mismatch::EmptyRange => format!(
            "the firmware reports an empty code range, so {path} cannot be verified; in C, \
             `code_start` or `code_end` is NULL, or they are swapped"
        ),
        Mismatch::MissingChecksum => {
            "the firmware did not call the profiler's `start`, which identifies it".into()
        }
        Mismatch::UnloadedAddress(address) => format!(
            "{path} loads nothing at {address:#x}, inside the firmware's code range {:#x}..{:#x}; \
             either it is another build, or `code_start` and `code_end` span more than the code",
            header.code_start,
            u64::from(header.code_start) + u64::from(header.code_len)
        ),
        Mismatch::Checksum(None) => format!(
            "{path} is another build, or a debugger's software breakpoints modified the code that \
             ran: the checksums differ"
        ),
        Mismatch::Checksum(Some(breakpoint)) => format!(
            "{path} is another build or, more likely, the code that ran had a software \
             breakpoint: {}",
            describe_breakpoint(breakpoint, header)
        ),
    }
}
