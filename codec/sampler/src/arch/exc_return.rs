//! EXC_RETURN, the value that a Cortex-M handler finds in `lr`.

const PROCESS_STACK: usize = 1 << 2;
const THREAD_MODE: usize = 1 << 3;
const NO_FPU_FRAME: usize = 1 << 4;
// These are new in v8-M, which calls them ES, DCRS and S.
const SECURE_HANDLER: usize = 1 << 0;
const NO_ADDITIONAL_CONTEXT: usize = 1 << 5;
const SECURE_STACK: usize = 1 << 6;

/// Where the hardware put the interrupted registers.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stacking {
    pub(super) is_on_process_stack: bool,
    pub(super) has_fpu_frame: bool,
    /// Whether r4 to r11 lie below the exception frame, as when a secure handler is tail-chained
    /// to a non-secure one.
    pub(super) has_additional_context: bool,
}

impl Stacking {
    /// Gives `None` if they are on a stack of the other security state.
    #[inline(always)]
    pub(super) fn of(exc_return: usize, is_v8m: bool) -> Option<Self> {
        let has = |bit| exc_return & bit != 0;
        if is_v8m && has(SECURE_HANDLER) != has(SECURE_STACK) {
            return None;
        }
        Some(Self {
            // On v8-M the bit is a copy of CONTROL.SPSEL, which can be set in a handler too.
            is_on_process_stack: has(PROCESS_STACK) && (!is_v8m || has(THREAD_MODE)),
            has_fpu_frame: !has(NO_FPU_FRAME),
            has_additional_context: is_v8m && !has(NO_ADDITIONAL_CONTEXT),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_entry_names_its_stack() {
        let stacking = |is_on_process_stack, has_fpu_frame, has_additional_context| {
            Some(Stacking { is_on_process_stack, has_fpu_frame, has_additional_context })
        };
        for (low_byte, is_v8m, expected) in [
            (0xf1, false, stacking(false, false, false)),
            (0xe9, false, stacking(false, true, false)),
            (0xed, false, stacking(true, true, false)),
            (0xfd, true, stacking(true, false, false)),
            (0xbc, true, stacking(true, false, false)),
            // A handler was interrupted, while its threads use the process stack.
            (0xb4, true, stacking(false, false, false)),
            (0xdd, true, stacking(true, false, true)),
            (0xfc, true, None),
            (0xb9, true, None),
        ] {
            assert_eq!(Stacking::of(0xffff_ff00 | low_byte, is_v8m), expected, "{low_byte:#x}");
        }
    }
}
