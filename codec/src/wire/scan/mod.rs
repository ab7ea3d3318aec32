//! A sample of code without frame pointers: the stack words that can be return addresses.

mod decode;
mod dictionary;
mod encode;

pub(super) use decode::ScanDecoder;
pub use encode::ScanHistory;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most entries that [`Scan::words`] can carry, besides the link register.
pub const MAX_STACK_WORDS: usize = 254;

const DEPTH_BITS: u32 = 11;

/// A word's value is half a code offset, or else `MAX_VALUE` less one of the tags below.
const MAX_VALUE: u32 = u32::MAX >> DEPTH_BITS;
const TAG_COUNT: u32 = 4096;

const NEXT_STACK: u32 = 0;
const TRUNCATED: u32 = 1;
const UNKNOWN_STACK_END: u32 = 2;
const UNRESOLVED: u32 = 3;
const EXCEPTION_FRAME: u32 = 4;
const EXCEPTION_RETURN: u32 = 8;
const FRAME_POINTER: u32 = 16;

/// A stack scan. Some of its words are stale, so only a reader with the ELF file can find frames.
///
/// Code addresses are even offsets from [`Header::code_start`](crate::wire::Header::code_start).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Scan<'a> {
    /// The program counter's offset. It wraps for code below the range.
    pub pc_offset: u32,
    /// The words, from the end of the outermost stack to the stack pointer. The last is the link
    /// register as if it had been pushed, so its depth is that of the stack pointer plus 1. It is
    /// [`WordKind::NextStack`] if the register held neither a return address nor EXC_RETURN.
    pub words: &'a [StackWord],
}

/// One word of a [`Scan`]: its depth and its kind, packed as the sampler queues them. Make one
/// with [`Self::new`]; other bit patterns are reserved.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct StackWord(pub u32);

/// What a [`StackWord`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum WordKind {
    /// A return address, or the program counter of an exception frame.
    Code {
        /// Even, and below [`StackWord::MAX_CODE_LEN`].
        offset: u32,
    },
    /// A saved frame pointer, or at the depth of the link register the register itself.
    FramePointer {
        /// The depth that it points to.
        target: u32,
    },
    /// Cortex-M's EXC_RETURN.
    ExceptionReturn {
        /// The exception frame is on the next stack out, not above the handler's frame.
        is_on_process_stack: bool,
        /// 18 words of FPU registers lie above the exception frame.
        has_fpu_frame: bool,
        /// 10 words of callee-saved registers lie below the exception frame.
        has_additional_context: bool,
    },
    /// The top of an exception frame. The next two words down are the interrupted program counter
    /// and link register.
    ExceptionFrame {
        /// A word of alignment lies above the frame.
        is_padded: bool,
    },
    /// The words that follow are on the stack of the handler that interrupted those before.
    NextStack,
    /// The stack goes on above this word, but was not scanned or not sent.
    Truncated,
    /// The firmware does not know where the stack ends, and did not scan it.
    UnknownStackEnd,
    /// Only from the decoder: the scan's words depend on a packet that was not read.
    Unresolved,
}

impl StackWord {
    /// The greatest depth that a word can have.
    pub const MAX_DEPTH: u32 = (1 << DEPTH_BITS) - 1;
    /// The length of code that [`WordKind::Code`] can address: 4 MiB less 8 KiB.
    pub const MAX_CODE_LEN: u32 = 2 * (MAX_VALUE + 1 - TAG_COUNT);

    /// Packs a word that lies `depth` words below the end of its stack. `depth` and any target
    /// must be at most [`Self::MAX_DEPTH`].
    #[inline(always)]
    pub const fn new(depth: u32, kind: WordKind) -> Self {
        let tag = match kind {
            WordKind::Code { offset } => return Self(offset << (DEPTH_BITS - 1) | depth),
            WordKind::FramePointer { target } => FRAME_POINTER + target,
            WordKind::ExceptionReturn {
                is_on_process_stack,
                has_fpu_frame,
                has_additional_context,
            } => {
                EXCEPTION_RETURN
                    | is_on_process_stack as u32
                    | (has_fpu_frame as u32) << 1
                    | (has_additional_context as u32) << 2
            }
            WordKind::ExceptionFrame { is_padded } => EXCEPTION_FRAME | is_padded as u32,
            WordKind::NextStack => NEXT_STACK,
            WordKind::Truncated => TRUNCATED,
            WordKind::UnknownStackEnd => UNKNOWN_STACK_END,
            WordKind::Unresolved => UNRESOLVED,
        };
        Self::from_tag(depth, tag)
    }

    /// The distance from the end of the stack to this word, in words.
    #[inline(always)]
    pub const fn depth(self) -> u32 {
        self.0 & Self::MAX_DEPTH
    }

    /// What it holds, or `None` for a kind that this version does not know.
    #[inline]
    pub const fn kind(self) -> Option<WordKind> {
        let tag = self.tag();
        Some(match tag {
            TAG_COUNT.. => WordKind::Code { offset: self.offset() },
            FRAME_POINTER.. => WordKind::FramePointer { target: tag - FRAME_POINTER },
            EXCEPTION_RETURN.. => WordKind::ExceptionReturn {
                is_on_process_stack: tag & 1 != 0,
                has_fpu_frame: tag & 2 != 0,
                has_additional_context: tag & 4 != 0,
            },
            _ if tag & !1 == EXCEPTION_FRAME => {
                WordKind::ExceptionFrame { is_padded: tag & 1 != 0 }
            }
            NEXT_STACK => WordKind::NextStack,
            TRUNCATED => WordKind::Truncated,
            UNKNOWN_STACK_END => WordKind::UnknownStackEnd,
            UNRESOLVED => WordKind::Unresolved,
            _ => return None,
        })
    }

    #[inline(always)]
    const fn from_tag(depth: u32, tag: u32) -> Self {
        Self(!tag << DEPTH_BITS | depth)
    }

    #[inline(always)]
    const fn with_depth(self, depth: u32) -> Self {
        Self(self.0 & !Self::MAX_DEPTH | depth)
    }

    #[inline(always)]
    const fn is_tagged(self) -> bool {
        self.tag() < TAG_COUNT
    }

    /// The offset that the next word's is coded against.
    #[inline(always)]
    const fn base(self) -> u32 {
        if self.is_tagged() { 0 } else { self.offset() }
    }

    /// At least [`TAG_COUNT`] for a code offset.
    #[inline(always)]
    const fn tag(self) -> u32 {
        !self.0 >> DEPTH_BITS
    }

    #[inline(always)]
    const fn offset(self) -> u32 {
        self.0 >> DEPTH_BITS << 1
    }
}
