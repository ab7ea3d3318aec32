//! The abstract state of the registers and the frame at one instruction.
//!
//! Offsets are relative to the canonical frame address (CFA): the stack pointer on entry.

use super::{Abi, Operation, Target};

/// How to find a function's caller at one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in super::super) struct FrameRule {
    /// The stack pointer less the CFA.
    pub(in super::super) sp_offset: Option<i32>,
    /// The frame pointer less the CFA.
    pub(in super::super) fp_offset: Option<i32>,
    /// An upper bound of `sp_offset`, for a frame of variable size.
    pub(in super::super) max_sp_offset: i32,
    /// Whether the link register holds the return address.
    pub(in super::super) has_link: bool,
    /// Where the return address is saved.
    pub(in super::super) return_slot: Option<i32>,
    /// Whether the frame pointer still has the caller's value.
    pub(in super::super) has_caller_fp: bool,
    /// Where the caller's frame pointer is saved.
    pub(in super::super) fp_slot: Option<i32>,
    /// Whether the frame pointer points at a frame record: those two saved values, side by side.
    pub(in super::super) has_record: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Unknown,
    Constant(u32),
    /// The CFA plus this.
    Stack(i32),
    /// The word that was at the CFA plus this, and that this code did not store.
    Loaded(i32),
    ReturnAddress,
    CallerFp,
}

impl Value {
    fn add(self, value: u32) -> Self {
        match self {
            _ if value == 0 => self,
            Self::Constant(constant) => Self::Constant(constant.wrapping_add(value)),
            Self::Stack(offset) => Self::Stack(offset.wrapping_add_unsigned(value)),
            _ => Self::Unknown,
        }
    }

    pub(super) fn constant(self) -> Option<u32> {
        if let Self::Constant(constant) = self { Some(constant) } else { None }
    }

    fn stack_offset(self) -> Option<i32> {
        if let Self::Stack(offset) = self { Some(offset) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct State {
    registers: [Value; 32],
    return_slot: Option<i32>,
    fp_slot: Option<i32>,
    max_sp_offset: i32,
}

impl State {
    pub(super) fn on_entry(abi: &Abi) -> Self {
        let mut registers = [Value::Unknown; 32];
        registers[usize::from(abi.zero)] = Value::Constant(0);
        registers[usize::from(abi.sp)] = Value::Stack(0);
        registers[usize::from(abi.link)] = Value::ReturnAddress;
        registers[usize::from(abi.fp)] = Value::CallerFp;
        Self { registers, return_slot: None, fp_slot: None, max_sp_offset: 0 }
    }

    pub(super) fn get(&self, register: u8) -> Value {
        self.registers[usize::from(register)]
    }

    pub(super) fn evaluate(&self, target: Target) -> Value {
        self.get(target.register).add(target.offset)
    }

    pub(super) fn sp_offset(&self, abi: &Abi) -> Option<i32> {
        self.get(abi.sp).stack_offset()
    }

    /// Whether a jump from here would be a tail call.
    pub(super) fn has_no_frame(&self, abi: &Abi) -> bool {
        self.sp_offset(abi) == Some(0) && self.get(abi.link) == Value::ReturnAddress
    }

    /// Whether both can reach one instruction. Compiled code has one frame size there, unless it
    /// addresses the frame by the frame pointer.
    pub(super) fn is_compatible(&self, other: &Self, abi: &Abi) -> bool {
        let has_same_fp =
            self.get(abi.fp).stack_offset().is_some() && self.get(abi.fp) == other.get(abi.fp);
        has_same_fp || self.sp_offset(abi).zip(other.sp_offset(abi)).is_none_or(|(a, b)| a == b)
    }

    /// Returns what holds on both paths.
    pub(super) fn meet(&self, other: &Self) -> Self {
        let meet_register = |index: usize| match self.registers[index] {
            value if value == other.registers[index] => value,
            _ => Value::Unknown,
        };
        Self {
            registers: std::array::from_fn(meet_register),
            return_slot: self.return_slot.filter(|_| self.return_slot == other.return_slot),
            fp_slot: self.fp_slot.filter(|_| self.fp_slot == other.fp_slot),
            max_sp_offset: self.max_sp_offset.max(other.max_sp_offset),
        }
    }

    pub(super) fn apply(&mut self, operations: &[Operation], abi: &Abi) {
        for &operation in operations {
            self.apply_one(operation);
            self.registers[usize::from(abi.zero)] = Value::Constant(0);
        }
        if let Some(sp_offset) = self.sp_offset(abi) {
            // An interrupt overwrites what lies below the stack pointer.
            self.return_slot.take_if(|slot| *slot < sp_offset);
            self.fp_slot.take_if(|slot| *slot < sp_offset);
            self.max_sp_offset = sp_offset;
        }
    }

    fn apply_one(&mut self, operation: Operation) {
        let (target, value) = match operation {
            Operation::Clobber(mask) => {
                let registers = self.registers.iter_mut().enumerate();
                let clobbered = registers.filter(|(index, _)| mask >> index & 1 != 0);
                return clobbered.for_each(|(_, value)| *value = Value::Unknown);
            }
            Operation::Store { source, base, offset } => {
                let Value::Stack(slot) = self.get(base).add(offset) else { return };
                let value = self.get(source);
                for (saved, kind) in [
                    (&mut self.return_slot, Value::ReturnAddress),
                    (&mut self.fp_slot, Value::CallerFp),
                ] {
                    saved.take_if(|saved| *saved == slot);
                    *saved = saved.or((value == kind).then_some(slot));
                }
                return;
            }
            Operation::Load { target, base, offset } => {
                let value = match self.get(base).add(offset).stack_offset() {
                    None => Value::Unknown,
                    slot if slot == self.return_slot => Value::ReturnAddress,
                    slot if slot == self.fp_slot => Value::CallerFp,
                    Some(slot) => Value::Loaded(slot),
                };
                (target, value)
            }
            Operation::AddImmediate { target, source, value } => {
                (target, self.get(source).add(value))
            }
            Operation::Add { target, left, right } => match (self.get(left), self.get(right)) {
                (value, Value::Constant(addend)) | (Value::Constant(addend), value) => {
                    (target, value.add(addend))
                }
                _ => (target, Value::Unknown),
            },
            Operation::Subtract { target, left, right } => {
                let subtract = |constant: u32| self.get(left).add(constant.wrapping_neg());
                (target, self.get(right).constant().map_or(Value::Unknown, subtract))
            }
            Operation::ShiftLeft { target, source, count } => {
                let shift = |constant| Value::Constant(constant << count);
                (target, self.get(source).constant().map_or(Value::Unknown, shift))
            }
            Operation::SetUpperHalf { target, value } => {
                let combine = |low: u32| Value::Constant(value << 16 | low & 0xffff);
                (target, self.get(target).constant().map_or(Value::Unknown, combine))
            }
        };
        self.registers[usize::from(target)] = value;
    }

    pub(super) fn to_rule(self, abi: &Abi) -> FrameRule {
        let fp_offset = self.get(abi.fp).stack_offset();
        let has_record = self.fp_slot.is_some_and(|slot| {
            self.return_slot == Some(slot.wrapping_add(4))
                && fp_offset == Some(slot.wrapping_add(abi.record_bias))
        });
        FrameRule {
            sp_offset: self.sp_offset(abi),
            fp_offset,
            max_sp_offset: self.max_sp_offset,
            has_link: self.get(abi.link) == Value::ReturnAddress,
            return_slot: self.return_slot,
            has_caller_fp: self.get(abi.fp) == Value::CallerFp,
            fp_slot: self.fp_slot,
            has_record,
        }
    }

    /// Given the state at a return to `return_address`, reached from the entry state, returns the
    /// rule where that path started.
    pub(super) fn to_rule_at_start(self, return_address: Value, abi: &Abi) -> Option<FrameRule> {
        let frame_len = self.sp_offset(abi)?;
        let find_slot = |value| match value {
            Value::Loaded(slot) => slot.checked_sub(frame_len),
            _ => None,
        };
        let sp_offset = frame_len.checked_neg()?;
        Some(FrameRule {
            sp_offset: Some(sp_offset),
            max_sp_offset: sp_offset,
            has_link: return_address == Value::ReturnAddress,
            return_slot: find_slot(return_address),
            has_caller_fp: self.get(abi.fp) == Value::CallerFp,
            fp_slot: find_slot(self.get(abi.fp)),
            ..FrameRule::default()
        })
    }
}
