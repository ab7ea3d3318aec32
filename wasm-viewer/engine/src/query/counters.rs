//! The intervals of a counted event.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Filter, Key, Report, report};
use crate::profile::{Counter, Event, Sample, Samples};
use crate::{Profile, Result, display};

/// What was counted between two readings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    /// When it ended, from the start of counting.
    pub end_ns: u64,
    /// Its table.
    pub report: Report,
}

/// The table by `key` of each interval of a counted event, as `perf stat -I` prints them.
/// A sampled event has none.
pub fn intervals(profile: &Profile, filter: &Filter, key: Key) -> Result<Vec<Interval>> {
    let Some(event) = profile.events.get(filter.event).filter(|event| event.counter.is_some())
    else {
        return Ok(Vec::new());
    };
    let mut rows: BTreeMap<u64, Vec<Sample>> = BTreeMap::new();
    filter.for_each(profile, |sample| rows.entry(sample.time_ns).or_default().push(sample));

    // Each interval is reported from a profile that holds only its rows, so that many intervals
    // cost no more than many rows.
    let mut one = Profile {
        topology: profile.topology.clone(),
        threads: profile.threads.clone(),
        modules: profile.modules.clone(),
        functions: profile.functions.clone(),
        frames: profile.frames.clone(),
        stacks: profile.stacks.clone(),
        lines: profile.lines.clone(),
        ..Profile::default()
    };
    let id = one.events.push(Event { samples: Samples::default(), ..event.clone() });
    rows.into_iter()
        .map(|(end_ns, rows)| {
            one.events[id].samples = Samples::default();
            rows.into_iter().for_each(|row| one.events[id].samples.push(row));
            Ok(Interval { end_ns, report: report(&one, &Filter::event(id), key)? })
        })
        .collect()
}

impl Counter {
    /// A weight of this counter, in the unit that perf shows it in.
    pub fn format(&self, weight: u64) -> String {
        if self.scale == 1.0 {
            format!("{} {}", display::count(weight), self.unit).trim_end().to_owned()
        } else {
            format!("{:.2} {}", weight as f64 * self.scale, self.unit)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{EventId, Location};
    use crate::query::testing::profile;

    #[test]
    fn a_counted_event_that_also_has_samples_has_intervals_by_line() {
        let mut profile = profile(&[("main", 1)]);
        let file = profile.lines.intern_file("main.c");
        let lines = profile.lines.intern(&[Location { file, line: 7, column: 0 }]);
        let event = &mut profile.events[EventId::default()];
        event.counter = Some(Counter { scale: 1.0, unit: String::new(), running_share: 1.0 });
        event.samples.push(Sample { time_ns: 9, lines, weight: 5, ..Sample::default() });
        let all = intervals(&profile, &Filter::default(), Key::Line).unwrap();
        assert_eq!(all[1].report.rows[0].name, "main.c:7 (main)");
    }
}
