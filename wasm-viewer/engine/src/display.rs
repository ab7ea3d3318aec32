//! How figures and names read, the same in the page, the command and exported pictures.

use std::borrow::Cow;
use std::cmp::Reverse;

use crate::Profile;
use crate::profile::{Id, Unit};
use crate::query::{Basis, Cost, EventSummary};

/// Text from a file, without the characters that a terminal would obey, that would reorder the
/// text around them, or that XML forbids.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if !is_plain && text.contains(is_unsafe) {
        text.replace(is_unsafe, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// `part` of `whole`, such as `12.3%`.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 0.05 => "<0.1%".into(),
        share => format!("{share:.1}%"),
    }
}

/// A number with its thousands set apart.
pub fn count(number: u64) -> String {
    let mut text = number.to_string();
    for place in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    text
}

/// A number of things, such as `1 sample` or `2,048 samples`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A length of time, to three digits or more.
pub fn duration(time_ns: u64) -> String {
    scaled(time_ns, 1000.0, &[" ns", " µs", " ms", " s"])
}

/// A size, to three digits.
pub fn bytes(size: u64) -> String {
    scaled(size, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"])
}

fn scaled(number: u64, step: f64, suffixes: &[&str]) -> String {
    let (mut value, mut power) = (number as f64, 0);
    while value >= step - 0.5 && power + 1 < suffixes.len() {
        (value, power) = (value / step, power + 1);
    }
    let decimals =
        if power == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$}{}", suffixes[power])
}

impl Unit {
    /// A weight in this unit, short enough for a column.
    pub fn format(self, weight: u64) -> String {
        match self {
            Self::Nanoseconds if weight > 0 => duration(weight),
            Self::Events | Self::Cycles | Self::Calls | Self::Runs if weight >= 100_000 => {
                scaled(weight, 1000.0, &["", " k", " M", " G", " T"])
            }
            _ => count(weight),
        }
    }

    /// A growth or a fall of a weight in this unit, or of a share in percentage points.
    pub fn format_change(self, basis: Basis, change: f64) -> String {
        match basis {
            _ if change == 0.0 => "0".into(),
            Basis::Share => format!("{:+.1} pt", 100.0 * change),
            Basis::Absolute if change < 0.0 => format!("-{}", self.format(-change as u64)),
            Basis::Absolute => format!("+{}", self.format(change as u64)),
        }
    }

    /// The step from one total to another, such as `+1.20 s (+40.0%)`.
    pub fn format_growth(self, before: u64, after: u64) -> String {
        let change = after as f64 - before as f64;
        let step = self.format_change(Basis::Absolute, change);
        if before == 0 { step } else { format!("{step} ({:+.1}%)", 100.0 * change / before as f64) }
    }

    /// What [`Cost::samples`] counts, as a heading.
    pub fn count_title(self) -> &'static str {
        match self {
            Self::Cycles | Self::Calls => "Calls",
            Self::Runs => "Runs",
            _ => "Samples",
        }
    }

    /// A cost in words, such as `1.20 s in 1,200 samples`.
    pub fn describe(self, cost: Cost) -> String {
        let samples = counted(cost.samples, "sample");
        match self {
            _ if cost.samples == 0 && cost.weight > 0 => self.format(cost.weight),
            Self::Samples => samples,
            Self::Calls => counted(cost.samples, "call"),
            Self::Runs => counted(cost.samples, "run"),
            Self::Cycles => {
                format!("{} cycles in {}", self.format(cost.weight), counted(cost.samples, "call"))
            }
            Self::Nanoseconds => format!("{} in {samples}", self.format(cost.weight)),
            _ => format!("{} events in {samples}", self.format(cost.weight)),
        }
    }
}

impl EventSummary {
    /// A weight of this event. A counter's is given in full, in the unit that perf shows.
    pub fn format(&self, weight: u64) -> String {
        self.counter
            .as_ref()
            .map_or_else(|| self.unit.format(weight), |counter| counter.format(weight))
    }
}

/// A function's name in `room` characters, or `None` if too little of it would show. The
/// namespaces go first, since the end of a path says the most.
pub fn shorten(name: &str, room: usize) -> Option<Cow<'_, str>> {
    if name.chars().nth(room).is_none() {
        return Some(name.into());
    }
    if room < 3 {
        return None;
    }
    let mut depth = 0;
    let mut rest = name;
    for (index, character) in name.char_indices() {
        match character {
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth -= 1,
            _ => {}
        }
        let after = name[index..].strip_prefix("::").filter(|_| depth == 0);
        if let Some(after) = after.filter(|after| !after.starts_with(['{', '<'])) {
            rest = after;
            if rest.chars().nth(room - 1).is_none() {
                return Some(format!("…{rest}").into());
            }
        }
    }
    Some(rest.chars().take(room - 1).chain(['…']).collect::<String>().into())
}

/// A hue in degrees for each module. The kernel is blue; of the rest, those with most functions
/// get the hues that are easiest to tell apart.
pub fn module_hues(profile: &Profile) -> Vec<u16> {
    const HUES: [u16; 9] = [28, 160, 345, 85, 265, 188, 55, 305, 122];
    let modules = profile.modules.rows();
    let mut sizes = vec![0u32; modules.len()];
    profile.functions.rows().iter().for_each(|function| sizes[function.module.index()] += 1);
    let mut ranked: Vec<usize> = (0..modules.len()).filter(|&i| !modules[i].is_kernel).collect();
    ranked.sort_unstable_by_key(|&index| (Reverse(sizes[index]), index));
    let mut hues = vec![218; modules.len()];
    ranked.iter().zip(HUES.iter().cycle()).for_each(|(&index, &hue)| hues[index] = hue);
    hues
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well_at_their_boundaries() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        let times = [999, 1000, 99_960, 999_600, 7_200_000_000_000].map(duration);
        assert_eq!(times, ["999 ns", "1.00 µs", "100 µs", "1.00 ms", "7200 s"]);
        assert_eq!([percent(1, 10_000), percent(0, 0), percent(1, 3)], ["<0.1%", "0.0%", "33.3%"]);
    }

    #[test]
    fn a_long_name_loses_its_namespaces_first() {
        let name = "alloc::vec::Vec<a::B>::push";
        let at = |room| shorten(name, room).map(Cow::into_owned);
        assert_eq!(
            [27, 16, 8, 4].map(|room| at(room).unwrap()),
            [name, "…Vec<a::B>::push", "…push", "pus…"]
        );
        assert_eq!(at(2), None);
    }
}
