//! Calls that a format counts apart from its samples.

use super::{FrameId, LinesId, ThreadId};

/// How often one place called another. Arcs are not stacks: nothing says who called the caller
/// on those occasions, so they are never joined into longer paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallArc {
    /// The thread that made the calls.
    pub thread: ThreadId,
    /// The CPU's number; 0 unless [`Event::has_cpu`](super::Event::has_cpu).
    pub cpu: u32,
    /// Where the call was made. Its innermost function is the caller.
    pub caller: FrameId,
    /// The source lines of that frame.
    pub lines: LinesId,
    /// A place in what was called. Its outermost function is the callee.
    pub callee: FrameId,
    /// In OProfile, how often the pair was on a sampled stack, which recursion multiplies.
    /// In FB, how often the call was made.
    pub count: u64,
    /// The weight of those samples, or 0 if the file does not say what the calls cost.
    pub weight: u64,
}
