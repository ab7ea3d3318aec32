//! The bit sets of an [`Attr`](super::Attr).

use crate::cursor::Cursor;
use crate::field::{Encoding, Field, Integer, flags};
use crate::sink::Sink;
use crate::{ByteOrder, Result, Value};

flags! {
    /// Which fields a [`Sample`](super::Sample) has.
    pub struct SampleType(u64) {
        /// The instruction pointer.
        IP = 1 << 0,
        /// The process and thread.
        TID = 1 << 1,
        /// The time.
        TIME = 1 << 2,
        /// The data address.
        ADDR = 1 << 3,
        /// Counter values.
        READ = 1 << 4,
        /// The call chain.
        CALLCHAIN = 1 << 5,
        /// The event's id.
        ID = 1 << 6,
        /// The CPU.
        CPU = 1 << 7,
        /// The events since the previous sample.
        PERIOD = 1 << 8,
        /// The id of the inherited copy of the event.
        STREAM_ID = 1 << 9,
        /// A tracepoint's or PMU's own bytes.
        RAW = 1 << 10,
        /// The last branches taken.
        BRANCH_STACK = 1 << 11,
        /// User-mode registers.
        REGS_USER = 1 << 12,
        /// A copy of the user stack.
        STACK_USER = 1 << 13,
        /// A cost, as one number.
        WEIGHT = 1 << 14,
        /// Where the data came from.
        DATA_SRC = 1 << 15,
        /// The event's id, in a place that does not depend on the other fields.
        IDENTIFIER = 1 << 16,
        /// Why a transaction aborted.
        TRANSACTION = 1 << 17,
        /// Registers at the interrupt.
        REGS_INTR = 1 << 18,
        /// The physical data address.
        PHYS_ADDR = 1 << 19,
        /// A piece of hardware trace.
        AUX = 1 << 20,
        /// The control group.
        CGROUP = 1 << 21,
        /// The size of the page of the data address.
        DATA_PAGE_SIZE = 1 << 22,
        /// The size of the page of the instruction pointer.
        CODE_PAGE_SIZE = 1 << 23,
        /// A cost, as three numbers.
        WEIGHT_STRUCT = 1 << 24,
    }

    /// Which fields [`Counters`](super::Counters) have.
    pub struct ReadFormat(u64) {
        /// How long the event was enabled.
        TOTAL_TIME_ENABLED = 1 << 0,
        /// How long it was counting.
        TOTAL_TIME_RUNNING = 1 << 1,
        /// Each counter's id.
        ID = 1 << 2,
        /// All counters of the group, instead of one.
        GROUP = 1 << 3,
        /// Each counter's lost samples.
        LOST = 1 << 4,
    }

    /// Which branches are recorded, and with what.
    pub struct BranchSampleType(u64) {
        /// Branches in user mode.
        USER = 1 << 0,
        /// Branches in the kernel.
        KERNEL = 1 << 1,
        /// Branches in the hypervisor.
        HV = 1 << 2,
        /// Every kind.
        ANY = 1 << 3,
        /// Calls.
        ANY_CALL = 1 << 4,
        /// Returns.
        ANY_RETURN = 1 << 5,
        /// Indirect calls.
        IND_CALL = 1 << 6,
        /// Transaction aborts.
        ABORT_TX = 1 << 7,
        /// Branches inside a transaction.
        IN_TX = 1 << 8,
        /// Branches outside a transaction.
        NO_TX = 1 << 9,
        /// Conditional branches.
        COND = 1 << 10,
        /// The calls that have not returned, which make a call stack.
        CALL_STACK = 1 << 11,
        /// Indirect jumps.
        IND_JUMP = 1 << 12,
        /// Direct calls.
        CALL = 1 << 13,
        /// Without prediction flags.
        NO_FLAGS = 1 << 14,
        /// Without cycle counts.
        NO_CYCLES = 1 << 15,
        /// With each branch's type.
        TYPE_SAVE = 1 << 16,
        /// With the hardware's index of the newest branch.
        HW_INDEX = 1 << 17,
        /// With each branch's privilege level.
        PRIV_SAVE = 1 << 18,
        /// With event counts for each branch.
        COUNTERS = 1 << 19,
    }

    /// The switches of an attr, numbered as on a little-endian machine.
    pub struct AttrFlags(u64) {
        /// Starts switched off.
        DISABLED = 1 << 0,
        /// Children are measured too.
        INHERIT = 1 << 1,
        /// Always holds a counter.
        PINNED = 1 << 2,
        /// Shares the PMU with no other group.
        EXCLUSIVE = 1 << 3,
        /// Ignores user mode.
        EXCLUDE_USER = 1 << 4,
        /// Ignores the kernel.
        EXCLUDE_KERNEL = 1 << 5,
        /// Ignores the hypervisor.
        EXCLUDE_HV = 1 << 6,
        /// Ignores the idle task.
        EXCLUDE_IDLE = 1 << 7,
        /// Records code mappings.
        MMAP = 1 << 8,
        /// Records thread names.
        COMM = 1 << 9,
        /// `sample_period` is a frequency in hertz.
        FREQ = 1 << 10,
        /// Counts each thread apart.
        INHERIT_STAT = 1 << 11,
        /// Switches on at the next exec.
        ENABLE_ON_EXEC = 1 << 12,
        /// Records forks and exits.
        TASK = 1 << 13,
        /// `wakeup_events` counts bytes.
        WATERMARK = 1 << 14,
        /// The low bit of [`AttrFlags::precise_ip`].
        PRECISE_IP_LOW = 1 << 15,
        /// The high bit of [`AttrFlags::precise_ip`].
        PRECISE_IP_HIGH = 1 << 16,
        /// Records data mappings.
        MMAP_DATA = 1 << 17,
        /// Kernel records end in a [`SampleId`](super::SampleId).
        SAMPLE_ID_ALL = 1 << 18,
        /// Ignores the host.
        EXCLUDE_HOST = 1 << 19,
        /// Ignores guests.
        EXCLUDE_GUEST = 1 << 20,
        /// Leaves kernel frames out of call chains.
        EXCLUDE_CALLCHAIN_KERNEL = 1 << 21,
        /// Leaves user frames out of call chains.
        EXCLUDE_CALLCHAIN_USER = 1 << 22,
        /// Records mappings with their inode or build id.
        MMAP2 = 1 << 23,
        /// Marks names that come from an exec.
        COMM_EXEC = 1 << 24,
        /// Times come from `clockid`.
        USE_CLOCKID = 1 << 25,
        /// Records context switches.
        CONTEXT_SWITCH = 1 << 26,
        /// Overwrites old records, newest first.
        WRITE_BACKWARD = 1 << 27,
        /// Records namespaces.
        NAMESPACES = 1 << 28,
        /// Records kernel symbols as they come and go.
        KSYMBOL = 1 << 29,
        /// Records BPF programs as they come and go.
        BPF_EVENT = 1 << 30,
        /// Writes samples into the hardware trace.
        AUX_OUTPUT = 1 << 31,
        /// Records control groups.
        CGROUP = 1 << 32,
        /// Records changes to kernel code.
        TEXT_POKE = 1 << 33,
        /// Mappings carry build ids.
        BUILD_ID = 1 << 34,
        /// Only new threads inherit the event.
        INHERIT_THREAD = 1 << 35,
        /// Ends at the next exec.
        REMOVE_ON_EXEC = 1 << 36,
        /// Raises SIGTRAP on overflow.
        SIGTRAP = 1 << 37,
        /// User frames arrive in a later record.
        DEFER_CALLCHAIN = 1 << 38,
        /// Records those later user frames.
        DEFER_OUTPUT = 1 << 39,
    }

    /// What an event does to the hardware trace.
    pub struct AuxAction(u32) {
        /// The trace starts paused.
        START_PAUSED = 1 << 0,
        /// An overflow pauses it.
        PAUSE = 1 << 1,
        /// An overflow resumes it.
        RESUME = 1 << 2,
    }
}

impl AttrFlags {
    /// How little skid is allowed, from 0 (any) to 3 (none).
    pub fn precise_ip(self) -> u8 {
        (self.0 >> 15) as u8 & 3
    }

    /// Mirroring the word mirrors the one field that is two bits wide, so turn that back.
    fn with_precise_ip_mirrored(self) -> Self {
        if matches!(self.precise_ip(), 1 | 2) { Self(self.0 ^ (3 << 15)) } else { self }
    }
}

/// A C bitfield, which a big-endian compiler fills from the top bit down.
pub(super) struct Bitfield;

impl Encoding<'_, AttrFlags> for Bitfield {
    fn parse(input: &mut Cursor<'_>) -> Result<AttrFlags> {
        let word = u64::parse(input)?;
        Ok(match input.order {
            ByteOrder::Little => AttrFlags(word),
            ByteOrder::Big => AttrFlags(word.reverse_bits()).with_precise_ip_mirrored(),
        })
    }

    fn emit<S: Sink>(flags: &AttrFlags, out: &mut S) {
        let word = match out.order() {
            ByteOrder::Little => flags.0,
            ByteOrder::Big => flags.with_precise_ip_mirrored().0.reverse_bits(),
        };
        word.put(out, Value::Named(flags));
    }
}

impl Encoding<'_, AuxAction> for Bitfield {
    fn parse(input: &mut Cursor<'_>) -> Result<AuxAction> {
        let word = u32::parse(input)?;
        Ok(AuxAction(if input.order == ByteOrder::Big { word.reverse_bits() } else { word }))
    }

    fn emit<S: Sink>(action: &AuxAction, out: &mut S) {
        let word = if out.order() == ByteOrder::Big { action.0.reverse_bits() } else { action.0 };
        word.put(out, Value::Named(action));
    }
}
