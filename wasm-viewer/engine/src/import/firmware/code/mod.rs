//! Finds, from a function's machine code, where its caller's registers are at each instruction.
//!
//! Unwind tables would say so, but newlib's assembly routines and naked functions have none, and
//! Thumb's are wrong in most epilogues. So each instruction is decoded into a few operations, and
//! those are interpreted along every path through the function. The tables serve only where that
//! gives no result.

mod riscv;
mod solver;
mod state;
#[cfg(test)]
mod tests;
mod thumb;

use std::ops::Range;

pub(super) use state::FrameRule;

use super::frame_table::FrameRows;
use super::memory::Memory;

/// A longer function is not analyzed. The solver keeps about 300 bytes for each instruction.
const MAX_FUNCTION_LEN: u32 = 256 << 10;

/// A processor may run this many more instructions after it unmasks a pending interrupt.
const MAX_UNMASK_LATENCY: usize = 3;

/// The instruction sets that can be analyzed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InstructionSet {
    Thumb,
    RiscV,
}

/// The numbers of the registers with a role in a call. They are also DWARF's numbers.
pub(super) struct Abi {
    pub(super) sp: u8,
    pub(super) fp: u8,
    pub(super) link: u8,
    /// A register that always holds 0.
    zero: u8,
    /// The registers that a call overwrites, as a bit mask.
    caller_saved: u32,
    /// How far above a frame record its frame pointer points.
    record_bias: i32,
}

impl InstructionSet {
    pub(super) fn abi(self) -> &'static Abi {
        match self {
            Self::Thumb => &thumb::ABI,
            Self::RiscV => &riscv::ABI,
        }
    }

    /// Decodes the instruction at the start of `bytes`, which lie at `address`.
    fn decode(self, address: u32, bytes: &[u8], memory: &Memory) -> Option<Decoded> {
        let mut halfwords = bytes.as_chunks().0.iter().map(|half| u16::from_le_bytes(*half).into());
        let first: u32 = halfwords.next()?;
        let is_wide = if self == Self::Thumb { first >= 0xe800 } else { first & 3 == 3 };
        let second = if is_wide { halfwords.next()? } else { 0 };
        let len = if is_wide { 4 } else { 2 };
        let mut decoded = Decoded { address, len, flow: Flow::Next, operations: Vec::new() };
        match self {
            Self::Thumb => thumb::decode(&mut decoded, first, second, memory),
            Self::RiscV => riscv::decode(&mut decoded, second << 16 | first),
        }
        Some(decoded)
    }
}

/// What an instruction does to the registers and the stack, as far as the analysis tracks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operation {
    /// Gives unknown values to the registers of a bit mask.
    Clobber(u32),
    /// `target = source + value`
    AddImmediate { target: u8, source: u8, value: u32 },
    /// `target = left + right`
    Add { target: u8, left: u8, right: u8 },
    /// `target = left - right`
    Subtract { target: u8, left: u8, right: u8 },
    /// `target = source << count`
    ShiftLeft { target: u8, source: u8, count: u32 },
    /// Replaces the upper half of `target`.
    SetUpperHalf { target: u8, value: u32 },
    /// Loads the word at `base + offset`.
    Load { target: u8, base: u8, offset: u32 },
    /// Stores the word at `base + offset`.
    Store { source: u8, base: u8, offset: u32 },
}

/// The address in a register, plus an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Target {
    register: u8,
    offset: u32,
}

/// Where an instruction sends the processor, after its operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Next,
    /// Waits for an interrupt.
    Sleep,
    /// Can stand between a sleep and the interrupt that ends it: a barrier or a `nop`.
    Barrier,
    /// May enable a pending interrupt. With `is_total`, the mask is one that blocks all of them.
    Unmask {
        is_total: bool,
    },
    /// Thumb's IT. Its low four bits give the length of the block, and with bit 4 its pattern.
    IfThen(u8),
    Branch(u32),
    Jump(Target),
    /// A jump in the form that returns use, so not one through a table.
    Return(Target),
    /// Thumb's TBB and TBH.
    TableJump,
    /// Puts the return address in `link`.
    Call {
        target: Target,
        link: u8,
    },
    /// RISC-V's `mret`.
    TrapReturn,
    Undefined,
}

#[derive(Clone, Debug)]
struct Decoded {
    address: u32,
    len: u32,
    flow: Flow,
    operations: Vec<Operation>,
}

impl Decoded {
    fn end(&self) -> u32 {
        self.address.wrapping_add(self.len)
    }

    fn push(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    fn clobber(&mut self, register: u32) {
        self.push(Operation::Clobber(1 << register));
    }

    fn add_immediate(&mut self, target: u32, source: u32, value: u32) {
        self.push(Operation::AddImmediate { target: target as u8, source: source as u8, value });
    }

    /// `target = left - right` if `is_subtraction`, or else their sum.
    fn add_registers(&mut self, target: u32, left: u32, right: u32, is_subtraction: bool) {
        let [target, left, right] = [target, left, right].map(|register| register as u8);
        self.push(match is_subtraction {
            true => Operation::Subtract { target, left, right },
            false => Operation::Add { target, left, right },
        });
    }

    fn transfer(&mut self, is_load: bool, register: u32, base: u32, offset: u32) {
        let [register, base] = [register as u8, base as u8];
        self.push(match is_load {
            true => Operation::Load { target: register, base, offset },
            false => Operation::Store { source: register, base, offset },
        });
    }
}

/// A call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Call {
    /// `None` if it is computed at run time.
    pub(super) target: Option<u32>,
    /// Whether the callee is RISC-V millicode, which is linked through `t0` and runs in the
    /// caller's frame.
    pub(super) is_millicode: bool,
}

/// An instruction, with the result of the analysis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub(super) address: u32,
    pub(super) end: u32,
    flow: Flow,
    pub(super) call: Option<Call>,
    /// What holds just before it runs. `None` if no known path leads here.
    pub(super) rule: Option<FrameRule>,
    /// Whether an interrupt that was masked can be taken here.
    pub(super) is_near_unmask: bool,
    is_loop_head: bool,
}

/// A function, with the rule at each of its instructions.
#[derive(Debug, Default)]
pub(super) struct FunctionAnalysis {
    pub(super) instructions: Vec<Instruction>,
    /// Where it jumps to in other functions.
    pub(super) tail_calls: Vec<u32>,
    /// Whether it can leave by a jump to a computed address.
    pub(super) has_computed_tail_call: bool,
    /// Whether it returns from a RISC-V trap.
    pub(super) is_trap_entry: bool,
    /// Whether an interrupt that it unmasks can be taken after its return.
    pub(super) unmasks_at_return: bool,
}

impl FunctionAnalysis {
    /// `code_ranges` are the parts of `extent` that are not data, in order.
    pub(super) fn new(
        set: InstructionSet,
        memory: &Memory,
        extent: Range<u32>,
        code_ranges: &[Range<u32>],
        rows: &FrameRows,
    ) -> Self {
        if extent.end - extent.start > MAX_FUNCTION_LEN {
            return Self::default();
        }
        let mut decoded = Vec::new();
        for range in code_ranges {
            let bytes = memory.bytes_from(range.start);
            let mut bytes = &bytes[..bytes.len().min(range.len())];
            let mut address = range.start;
            while let Some(instruction) = set.decode(address, bytes, memory) {
                bytes = &bytes[instruction.len as usize..];
                address = instruction.end();
                decoded.push(instruction);
            }
        }
        let mut analysis = solver::solve(set, memory, extent, &decoded, rows);
        for (index, instruction) in decoded.iter().enumerate() {
            match instruction.flow {
                Flow::Unmask { .. } => analysis.mark_near_unmask(instruction.end(), 0),
                Flow::Branch(target) => analysis.mark_loop_head(target, index),
                Flow::Jump(Target { register, offset }) if register == set.abi().zero => {
                    analysis.mark_loop_head(offset, index);
                }
                _ => {}
            }
        }
        analysis
    }

    fn mark_loop_head(&mut self, target: u32, branch_index: usize) {
        if let Some(index) = self.find_index(target).filter(|&index| index <= branch_index) {
            self.instructions[index].is_loop_head = true;
        }
    }

    fn mark_near_unmask(&mut self, address: u32, distance: usize) {
        let Some(index) = self.find_index(address).filter(|_| distance <= MAX_UNMASK_LATENCY)
        else {
            return;
        };
        self.instructions[index].is_near_unmask = true;
        let Instruction { end, flow, .. } = self.instructions[index];
        match flow {
            Flow::Return(_) => self.unmasks_at_return = true,
            Flow::Jump(target) => self.mark_near_unmask(target.offset, distance + 1),
            Flow::Branch(target) => {
                self.mark_near_unmask(target, distance + 1);
                self.mark_near_unmask(end, distance + 1);
            }
            _ => self.mark_near_unmask(end, distance + 1),
        }
    }

    /// Returns the instruction that starts at `address`.
    pub(super) fn find_instruction(&self, address: u32) -> Option<&Instruction> {
        self.find_index(address).map(|index| &self.instructions[index])
    }

    /// Returns the instruction that ends at `address`.
    pub(super) fn find_previous(&self, address: u32) -> Option<&Instruction> {
        let count = self.instructions.partition_point(|instruction| instruction.address < address);
        self.instructions[..count].last().filter(|instruction| instruction.end == address)
    }

    /// Returns the address of the sleep that an interrupt taken at `pc` has ended, if there is one,
    /// and whether an unmask lies between the two.
    pub(super) fn find_sleep(&self, mut pc: u32) -> Option<(u32, bool)> {
        let mut has_unmask = false;
        loop {
            let previous = self.find_previous(pc)?;
            match previous.flow {
                Flow::Sleep => return Some((previous.address, has_unmask)),
                Flow::Unmask { .. } => has_unmask = true,
                Flow::Barrier => {}
                _ => return None,
            }
            pc = previous.address;
        }
    }

    /// Whether `pc` directly follows the end of a section that masks all interrupts. Nearly every
    /// sample there was delayed, unless a loop also jumps to it.
    pub(super) fn follows_total_unmask(&self, pc: u32) -> bool {
        self.find_previous(pc).is_some_and(|it| it.flow == Flow::Unmask { is_total: true })
            && self.find_instruction(pc).is_some_and(|instruction| !instruction.is_loop_head)
    }

    fn find_index(&self, address: u32) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }
}

/// Returns `count` bits of `word`, from bit `low` up.
fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

/// Returns `base` plus `offset`, which is a signed number of `width` bits.
fn add_signed(base: u32, offset: u32, width: u32) -> u32 {
    base.wrapping_add_signed((offset << (32 - width)) as i32 >> (32 - width))
}

/// Returns `value`, negated unless `is_positive`.
fn with_sign(value: u32, is_positive: bool) -> u32 {
    if is_positive { value } else { value.wrapping_neg() }
}
