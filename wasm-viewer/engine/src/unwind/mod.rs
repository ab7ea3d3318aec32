//! Finds the callers in a copy of a thread's stack.
//!
//! Each address is given a [`Rule`] from its binary's tables. Where there is none the stack is
//! cut: falling back on the frame pointer would skip callers in code built without one.

mod tables;

use foldhash::HashMap;
use tables::Tables;

use crate::symbols::{ImageId, ImageKind, Symbolizer};

/// A stack of 64 KiB could hold twice as many, but they must fit in a record again.
const MAX_FRAMES: usize = 4096;
/// Above these bits, aarch64 signs its return addresses.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cpu {
    X86_64,
    Aarch64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Registers {
    pub(crate) pc: u64,
    pub(crate) sp: u64,
    pub(crate) fp: u64,
    /// Only on aarch64.
    pub(crate) lr: u64,
}

/// A function's part of the stack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    /// It ends `len` above fp, or else above sp.
    is_from_fp: bool,
    len: u16,
    /// How far from that end fp and the return address are saved; 0 if they are not.
    fp: i32,
    lr: i32,
}

/// The pair that a frame pointer points at.
const RECORD: Frame = Frame { is_from_fp: true, len: 16, fp: -16, lr: -8 };

/// How to find the caller of the code at one address.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Rule {
    /// No code is mapped there.
    #[default]
    NoCode,
    Frame(Frame),
    /// As for a function of x86-64 that has aligned its stack, and keeps the end of its frame so
    /// many bytes below the frame pointer.
    Realigned(u8),
    /// By the frame pointer, which JIT compilers keep for profilers.
    FramePointer,
    /// It is a stub that has not touched the stack.
    Stub,
    /// It ends a signal handler, and the kernel has saved the registers on the stack.
    Signal,
    /// Nothing calls it.
    Entry,
    Unknown(Cut),
}

/// Why the outer frames of a stack are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cut {
    /// The stack is deeper than its copy.
    ShortCopy,
    /// The binary of this image was not found.
    NoBinary(ImageId),
    /// The code has no tables, or none that can be followed.
    NoRule,
}

pub(crate) struct Unwinder {
    cpu: Cpu,
    tables: HashMap<ImageId, Result<Tables, Cut>>,
}

impl Unwinder {
    pub(crate) fn new(cpu: Cpu) -> Self {
        Self { cpu, tables: HashMap::default() }
    }

    /// The rule for the code at `offset` in `image`.
    pub(crate) fn rule(
        &mut self,
        symbolizer: &Symbolizer<'_>,
        image: ImageId,
        offset: u64,
    ) -> Rule {
        match symbolizer.image(image).kind {
            ImageKind::File => {}
            ImageKind::Jit | ImageKind::Linked => return Rule::FramePointer,
            _ => return Rule::NoCode,
        }
        let tables = self.tables.entry(image).or_insert_with(|| {
            let (binary, placement) = symbolizer.binary(image).ok_or(Cut::NoBinary(image))?;
            Tables::read(&binary, placement, self.cpu).ok_or(Cut::NoBinary(image))
        });
        tables.as_mut().map_or_else(|cut| Rule::Unknown(*cut), |tables| tables.rule(offset))
    }

    /// Visits each caller's address in `stack`, which was copied from `registers.sp` up. Like a
    /// return address, it is one past a byte of the instruction meant. Only addresses of code are
    /// visited, so no data leaves the stack.
    #[inline]
    pub(crate) fn walk(
        &mut self,
        mut registers: Registers,
        stack: &[u8],
        mut rule_at: impl FnMut(&mut Self, u64) -> Rule,
        mut visit: impl FnMut(u64),
    ) -> Result<(), Cut> {
        let bottom = registers.sp;
        let read = |address: u64| {
            let bytes = stack.get(usize::try_from(address.checked_sub(bottom)?).ok()?..)?;
            Some(u64::from_le_bytes(*bytes.first_chunk()?))
        };
        // Whether the CPU was at `pc`, and not in a call that returns there.
        let mut was_running = true;
        for depth in 0..MAX_FRAMES {
            let inside = registers.pc.wrapping_sub((!was_running).into());
            let rule = rule_at(self, inside);
            if depth > 0 && !matches!(rule, Rule::NoCode) {
                visit(inside.wrapping_add(1));
            }
            let saved = |offset| read(registers.sp.wrapping_add(offset)).ok_or(Cut::ShortCopy);
            let caller = match (rule, self.cpu) {
                (Rule::Entry, _) => None,
                (Rule::Unknown(cut), _) => return Err(cut),
                _ if stack.is_empty() => return Err(Cut::ShortCopy),
                (Rule::Frame(frame), _) => {
                    Some(self.leave(frame, registers, was_running, read)?).filter(|it| it.pc != 0)
                }
                (Rule::FramePointer, _) => {
                    Some(self.leave(RECORD, registers, was_running, read)?)
                }
                (Rule::Realigned(below), _) => {
                    let word = |address| read(address).ok_or(Cut::ShortCopy);
                    let sp = word(registers.fp.wrapping_sub(below.into()))?;
                    if sp <= registers.sp {
                        return Err(Cut::NoRule);
                    }
                    Some(Registers {
                        pc: word(sp.wrapping_sub(8))?,
                        sp,
                        fp: word(registers.fp)?,
                        lr: 0,
                    })
                }
                (Rule::Stub, Cpu::X86_64) if was_running => {
                    Some(Registers { pc: saved(0)?, sp: registers.sp.wrapping_add(8), ..registers })
                }
                (Rule::Stub, Cpu::Aarch64) if was_running => {
                    Some(Registers { pc: registers.lr & ADDRESS_MASK, ..registers })
                }
                // The places of rbp, rsp and rip in the kernel's `ucontext`.
                (Rule::Signal, Cpu::X86_64) => {
                    Some(Registers { fp: saved(120)?, sp: saved(160)?, pc: saved(168)?, lr: 0 })
                }
                (Rule::NoCode | Rule::Stub | Rule::Signal, _) => {
                    return Err(Cut::NoRule);
                }
            };
            let Some(caller) = caller else { return Ok(()) };
            (registers, was_running) = (caller, matches!(rule, Rule::Signal));
        }
        Err(Cut::ShortCopy)
    }

    /// The registers of the caller of a function that has `frame`.
    #[inline(always)]
    fn leave(
        &self,
        frame: Frame,
        registers: Registers,
        was_running: bool,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Result<Registers, Cut> {
        let base = if frame.is_from_fp { registers.fp } else { registers.sp };
        let sp = base.wrapping_add(frame.len.into());
        // Only a function that has called none may leave its return address in a register.
        let is_leaf = was_running && self.cpu == Cpu::Aarch64;
        if sp < registers.sp || !is_leaf && (sp == registers.sp || frame.lr == 0) {
            return Err(Cut::NoRule);
        }
        let restored = |offset: i32, held| match offset {
            0 => Ok(held),
            _ => read(sp.wrapping_add_signed(offset.into())).ok_or(Cut::ShortCopy),
        };
        // The tables of x86-64 do not say that an epilogue has already popped the frame pointer.
        let is_popped = was_running && sp.wrapping_add_signed(frame.fp.into()) < registers.sp;
        let fp = restored(frame.fp, registers.fp)
            .or_else(|cut| if is_popped { Ok(registers.fp) } else { Err(cut) })?;
        let mask = if self.cpu == Cpu::Aarch64 { ADDRESS_MASK } else { u64::MAX };
        let lr = restored(frame.lr, registers.lr)? & mask;
        Ok(Registers { pc: lr, sp, fp, lr })
    }
}
