//! Explains mistakes in a firmware's set-up, from its header and status.

use profcodec::wire::{Architecture, Header, Status, TimerStatus};

use crate::display::count;
use crate::profile::Warning;

const SYSTICK: u16 = 15;
const SYSTICK_RANGE: u64 = 1 << 24;

/// Returns the likely reason why firmware that sends its status sends no samples.
pub(super) fn explain_missing_samples(header: &Header, status: &Status) -> String {
    let Header { code_len, code_crc, clock_hz, period_ticks, .. } = *header;
    // The C library knows nothing of the firmware before `profcodec_start`.
    let is_configured = code_len != 0 || clock_hz != 0;
    let cause = if is_configured && code_len == 0 {
        "its code range is empty or longer than 16 MiB; check `code_start` and `code_end`".into()
    } else if is_configured && (clock_hz == 0 || period_ticks < 8) {
        format!(
            "`clock_hz` is {clock_hz} and `period_ticks` is {period_ticks}; a period needs 8 ticks"
        )
    } else if code_crc == 0 {
        "it drains the profiler, but has not called `start` (in C, `profcodec_start`)".into()
    } else if status.timer == TimerStatus::PERIOD_TOO_LONG {
        let period = count(period_ticks.into());
        format!(
            "one and a half periods of {period} ticks exceed the timer's range; lower `period_ticks`"
        )
    } else if status.sampling_interrupt == 0 {
        "its sampling interrupt has not run; check that the timer and its interrupt are enabled, \
         that the vector's name is right, and that interrupts are not masked"
            .into()
    } else {
        "its sampling interrupt runs, but takes none; check that `get_ticks` counts, and that the \
         profiler is not stopped"
            .into()
    };
    format!("the firmware sends no samples: {cause}")
}

/// Returns the faults of a firmware that does send samples. `name_interrupt` names a number.
pub(super) fn check_status(
    header: &Header,
    status: &Status,
    name_interrupt: impl Fn(u16) -> String,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if status.blocking_interrupt != 0 {
        let name = name_interrupt(status.blocking_interrupt);
        let message = format!(
            "The sampling interrupt cannot preempt {name}, whose priority is the same or higher. \
             Such a handler has no stacks, and short runs of it count toward the code it interrupts."
        );
        let remedy = "Give every other interrupt a lower priority: a greater number in the NVIC.";
        warnings.push(Warning::new(message).with_remedy(remedy));
    }
    if status.timer == TimerStatus::INVALID_TICKS {
        let message = "The firmware's tick count ran backwards, so times and weights are wrong.";
        let remedy = "`get_ticks` must count up at `clock_hz`, and wrap at 2³².";
        warnings.push(Warning::new(message).with_remedy(remedy));
    }
    if header.architecture == Architecture::CORTEX_M
        && status.sampling_interrupt == SYSTICK
        && u64::from(header.period_ticks) * 3 / 2 > SYSTICK_RANGE
    {
        let period = count(header.period_ticks.into());
        let message = format!(
            "One and a half periods of {period} ticks exceed SysTick's 24 bits, so all times are wrong."
        );
        let remedy = format!("Lower `period_ticks` to {} or less.", count(SYSTICK_RANGE / 3 * 2));
        warnings.push(Warning::new(message).with_remedy(remedy));
    }
    warnings
}
