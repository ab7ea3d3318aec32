//! Counts what makes a capture's stacks or weights doubtful, and words the warnings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::unwind::Truncation;
use crate::display::{count, counted, percent};
use crate::profile::Warning;

/// A smaller share of the samples is not worth a warning.
const MIN_PERCENT: u64 = 1;
const MIN_COUNT: u64 = 3;

#[derive(Default)]
pub(super) struct SampleStats {
    /// The samples that have an ELF file.
    pub(super) total: u64,
    pub(super) truncated: BTreeMap<Truncation, u64>,
    /// Samples just after an unmask, from firmware that does not measure time.
    pub(super) unmeasured_masked: u64,
    /// Samples that a RISC-V handler delayed.
    pub(super) behind_trap: u64,
}

impl SampleStats {
    /// Returns each cause of truncation with its number of stacks, the most frequent first.
    pub(super) fn list_truncations(&self) -> Vec<(Truncation, u64)> {
        let mut truncations = Vec::from_iter(self.truncated.clone());
        truncations.sort_by_key(|&(_, stack_count)| Reverse(stack_count));
        truncations
    }

    fn is_significant(&self, sample_count: u64) -> bool {
        sample_count >= MIN_COUNT && 100 * sample_count >= MIN_PERCENT * self.total
    }

    fn describe(&self, sample_count: u64) -> String {
        format!("{} ({})", counted(sample_count, "sample"), percent(sample_count, self.total))
    }

    pub(super) fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let truncations = self.list_truncations();
        let truncated_count = self.truncated.values().sum();
        if self.is_significant(truncated_count) {
            let causes = truncations.iter().map(|(truncation, stack_count)| {
                format!("{} because {}", count(*stack_count), truncation.cause())
            });
            let causes = Vec::from_iter(causes).join("; ");
            warnings.push(Warning {
                message: format!(
                    "The stacks of {} are truncated: {causes}.",
                    self.describe(truncated_count)
                ),
                remedy: truncations[0].0.remedy().map(Into::into),
            });
        }
        if self.is_significant(self.unmeasured_masked) {
            let message = format!(
                "{} fell just after interrupts were unmasked. The firmware does not measure time, \
                 so masked sections longer than half a period are undercounted, as is the duration.",
                self.describe(self.unmeasured_masked)
            );
            let remedy = "Use one of the profiler's timers, or supply `get_ticks`.";
            warnings.push(Warning::new(message).with_remedy(remedy));
        }
        if self.is_significant(self.behind_trap) {
            let message = format!(
                "{} fell in trap handlers that keep interrupts masked, and so have no stacks there.",
                self.describe(self.behind_trap)
            );
            let remedy = "Enable interrupts in long handlers; in C, use `profcodec_run_handler`.";
            warnings.push(Warning::new(message).with_remedy(remedy));
        }
        warnings
    }
}
