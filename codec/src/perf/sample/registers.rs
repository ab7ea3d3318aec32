//! Sampled registers: an ABI word, then a word for each set bit of the attr's mask.
//!
//! The numbering is that of each architecture's `uapi/asm/perf_regs.h`.

use crate::Result;
use crate::cursor::Cursor;
use crate::field::{PutField, ToEnd, Words, constants};
use crate::sink::Sink;

constants! {
    /// The word size of the code whose registers were sampled.
    pub struct RegistersAbi(u64) {
        /// There are no registers, as for the user mode of a kernel thread.
        NONE = 0,
        /// 32 bits.
        ABI_32 = 1,
        /// 64 bits.
        ABI_64 = 2,
    }
}

/// The registers in a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Registers<'a> {
    /// The word size, or that there are none.
    pub abi: RegistersAbi,
    /// A bit for each register present, from the attr. Encoding uses the attr's own.
    pub mask: u64,
    /// Their values, lowest bit first.
    pub values: Words<'a>,
}

impl<'a> Registers<'a> {
    /// The value of register `number`.
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1_u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }

    /// Each register's number and value.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + use<'a> {
        let mask = self.mask;
        (0..64).filter(move |number| mask >> number & 1 != 0).zip(self.values.iter())
    }

    /// The value of the register that `architecture` calls `name`.
    pub fn named(&self, architecture: Architecture, name: &str) -> Option<u64> {
        self.get(architecture.register_names().position(|known| known == name)? as u32)
    }

    pub(super) fn take_if(present: bool, input: &mut Cursor<'a>, mask: u64) -> Result<Self> {
        const WHAT: &str = "a sample's register set";
        match input.read_if(present, WHAT)? {
            RegistersAbi::NONE => Ok(Self::default()),
            abi => {
                Ok(Self { abi, mask, values: Words::take(input, mask.count_ones().into(), WHAT)? })
            }
        }
    }

    pub(super) fn emit<S: Sink>(&self, name: &'static str, mask: u64, out: &mut S) {
        let expected = if self.abi == RegistersAbi::NONE { 0 } else { mask.count_ones() as usize };
        out.require_len("the number of registers", self.values.len(), expected);
        out.enter(name);
        out.field("abi", &self.abi);
        out.field_as::<ToEnd, _>("values", &self.values);
        out.leave();
    }
}

/// A family of CPUs that share a numbering of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Architecture {
    /// x86, 32 and 64 bits.
    X86,
    /// 32-bit Arm.
    Arm,
    /// 64-bit Arm.
    Aarch64,
    /// RISC-V.
    RiscV,
    /// IBM Z.
    S390,
    /// POWER.
    PowerPc,
}

impl Architecture {
    /// The family of a machine name as `uname -m` gives it, which a file's ARCH feature holds.
    pub fn from_machine(machine: &str) -> Option<Self> {
        const PREFIXES: [(&str, Architecture); 11] = [
            ("x86", Architecture::X86),
            ("i386", Architecture::X86),
            ("i586", Architecture::X86),
            ("i686", Architecture::X86),
            ("aarch64", Architecture::Aarch64),
            ("arm64", Architecture::Aarch64),
            ("arm", Architecture::Arm),
            ("riscv", Architecture::RiscV),
            ("s390", Architecture::S390),
            ("ppc", Architecture::PowerPc),
            ("powerpc", Architecture::PowerPc),
        ];
        PREFIXES
            .into_iter()
            .find(|(prefix, _)| machine.starts_with(prefix))
            .map(|(_, family)| family)
    }

    /// The names of registers 0, 1, 2 and so on, which are the bits of an attr's register masks.
    pub fn register_names(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::X86 => {
                "ax bx cx dx si di bp sp ip flags cs ss ds es fs gs r8 r9 r10 r11 r12 r13 r14 r15"
            }
            Self::Arm => "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc",
            Self::Aarch64 => {
                "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 \
                 x24 x25 x26 x27 x28 x29 lr sp pc"
            }
            Self::RiscV => {
                "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
            }
            Self::S390 => {
                "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 \
                 fp0 fp1 fp2 fp3 fp4 fp5 fp6 fp7 fp8 fp9 fp10 fp11 fp12 fp13 fp14 fp15 mask pc"
            }
            Self::PowerPc => {
                "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 \
                 r24 r25 r26 r27 r28 r29 r30 r31 nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra"
            }
        };
        names.split(' ')
    }
}
