//! Validates the return addresses that the firmware found along its frame-pointer chain.

use profcodec::wire::{INTERRUPTED, Sample};

use super::calls::{CodeIndex, Frame, is_function_start};
use super::{Marker, StackEntry, Truncation};

/// Appends the sample's stack to `entries`, innermost first. After an error they are the part of
/// it that is certain.
pub(in super::super) fn validate_chain(
    index: &mut CodeIndex<'_>,
    sample: &Sample<'_>,
    entries: &mut Vec<StackEntry>,
) -> Result<(), Truncation> {
    follow_chain(index, sample, entries).or_else(|truncation| {
        let last = entries.last().and_then(|entry| entry.code_address().ok());
        let is_root = last.is_some_and(|address| index.program.start_up.contains(&address));
        if is_root { Ok(()) } else { Err(truncation) }
    })
}

fn follow_chain(
    index: &mut CodeIndex<'_>,
    sample: &Sample<'_>,
    entries: &mut Vec<StackEntry>,
) -> Result<(), Truncation> {
    let has_record = |frame: Frame| frame.rule.is_some_and(|rule| rule.has_record);
    let Sample { mut pc, mut link, callers, .. } = *sample;
    let mut chain = callers.iter().copied();
    let mut next_address = || chain.next().ok_or(Truncation::ChainEnded);
    loop {
        entries.push(StackEntry::At(pc));
        let mut frame = index.get_pc_info(pc).frame.ok_or(Truncation::UnknownCode)?;
        let rule = frame.rule.ok_or(Truncation::UnknownFrame)?;
        if !rule.has_record && rule.has_link {
            frame = index.find_caller(link, frame.function).ok_or(Truncation::NoReturnAddress)?;
            entries.push(StackEntry::ReturnTo(link));
            // The chain then starts at the caller's record, if the frame pointer is intact.
            if !rule.has_caller_fp {
                return Err(Truncation::NoFrameRecord);
            }
        }
        loop {
            // The sampler's RISC-V trap entry has a record with this marker as its return address.
            if frame.is_trap_entry {
                if next_address()? == INTERRUPTED {
                    break;
                }
                return Err(Truncation::NoFrameRecord);
            }
            if !has_record(frame) {
                return Err(Truncation::NoFrameRecord);
            }
            let address = next_address()?;
            if address == INTERRUPTED {
                break;
            }
            match index.find_caller(address, frame.function) {
                Some(caller) => frame = caller,
                None if is_root_address(index, address) => return Ok(()),
                None => return Err(Truncation::NoReturnAddress),
            }
            entries.push(StackEntry::ReturnTo(address));
        }
        entries.push(StackEntry::Marker(Marker::Interrupt));
        pc = next_address()?;
        link = next_address()?;
    }
}

/// A task starts with a return address of 0, or of a function that ends the task, or of that plus
/// 2 for debuggers' sake. The first function of a program may be jumped to, with whatever the
/// start-up code left.
fn is_root_address(index: &CodeIndex<'_>, return_address: u32) -> bool {
    let program = index.program;
    let is_start = |offset| is_function_start(program, return_address.wrapping_sub(offset));
    return_address == 0 || program.start_up.contains(&return_address) || is_start(0) || is_start(2)
}
