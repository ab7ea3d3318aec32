//! Folded stacks: a line of `thread;outermost;...;innermost weight` for each distinct stack.

use std::io::{self, Write};

use super::{for_each_path, printable};
use crate::Profile;
use crate::profile::Id;
use crate::query::Filter;

/// Writes the samples that pass `filter` as folded stacks, sorted, for flamegraph.pl and its kin.
pub fn folded(profile: &Profile, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
    let (threads, thread_names) =
        rank(profile.threads.rows().iter().map(|thread| thread.name.as_str()));
    let (functions, function_names) =
        rank(profile.functions.rows().iter().map(|function| function.name.as_str()));

    let mut lines: Vec<(u32, Vec<u32>, u64)> = Vec::new();
    for_each_path(
        profile,
        filter,
        |thread| threads[thread.index()],
        |thread, path, cost| {
            let path = path.iter().map(|function| functions[function.index()]);
            lines.push((thread, path.collect(), cost.weight));
        },
    );
    lines.sort_unstable();

    // Stacks that differ only in their modules read the same, and share a line.
    for same in lines.chunk_by(|a, b| (a.0, &a.1) == (b.0, &b.1)) {
        let (thread, path, _) = &same[0];
        out.write_all(thread_names[*thread as usize].as_bytes())?;
        for &function in path {
            out.write_all(b";")?;
            out.write_all(function_names[function as usize].as_bytes())?;
        }
        writeln!(out, " {}", same.iter().fold(0, |sum: u64, line| sum.saturating_add(line.2)))?;
    }
    Ok(())
}

/// Each name's place among the distinct names, and those names in order, made safe for a line.
fn rank<'a>(names: impl Iterator<Item = &'a str>) -> (Vec<u32>, Vec<String>) {
    let mut names = Vec::from_iter(names.map(|name| printable(name).replace(';', ":")).zip(0..));
    names.sort_unstable();
    let (mut places, mut sorted) = (vec![0; names.len()], Vec::new());
    for (name, position) in names {
        if sorted.last() != Some(&name) {
            sorted.push(name);
        }
        places[position] = sorted.len() as u32 - 1;
    }
    (places, sorted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{EventId, Sample, Samples};
    use crate::query::testing::profile;

    #[test]
    fn lines_are_sorted_and_summed_and_names_cannot_break_them() {
        let profile = profile(&[("main run", 2), ("main [u8;4]\n\x1b[2J", 1), ("main run", 3)]);
        let mut text = Vec::new();
        folded(&profile, &Filter::default(), &mut text).unwrap();
        assert_eq!(
            String::from_utf8(text).unwrap(),
            "worker;main;[u8:4]\u{fffd}\u{fffd}[2J 1\nworker;main;run 5\n"
        );
    }

    #[test]
    fn a_stack_that_cost_nothing_has_a_line() {
        let mut profile = profile(&[("main", 1)]);
        profile.events[EventId(0)].samples = Samples::default();
        profile.events[EventId(0)].samples.push(Sample::default());
        let mut text = Vec::new();
        folded(&profile, &Filter::default(), &mut text).unwrap();
        assert_eq!(text, b"worker;main 0\n");
    }
}
