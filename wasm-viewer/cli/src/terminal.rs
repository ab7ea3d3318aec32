//! Messages, progress and tables. Text from a file never reaches the terminal as a control sequence.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use profcodec_engine::Progress;
use profcodec_engine::display::printable;

/// As many as the widest column has.
const SPACES: [u8; 60] = [b' '; 60];

pub(crate) fn say(label: &str, message: impl Display) {
    // There is nowhere left to report that standard error is closed.
    _ = writeln!(io::stderr(), "{label}: {}", printable(&message.to_string()));
}

pub(crate) fn warn(message: impl Display) {
    say("warning", message);
}

/// Runs `work`, with a bar on standard error if that is a terminal and the work takes a while.
pub(crate) fn with_progress<T>(work: impl FnOnce(&mut dyn FnMut(Progress)) -> T) -> T {
    let (start, mut bar) = (Instant::now(), None);
    let result = work(&mut |Progress { done, total }| {
        if start.elapsed() > Duration::from_millis(300) {
            let style = || {
                ProgressStyle::with_template("{wide_bar} {percent:>3}%")
                    .unwrap_or(ProgressStyle::default_bar())
            };
            bar.get_or_insert_with(|| ProgressBar::new(total).with_style(style()))
                .set_position(done);
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    result
}

/// Prints rows in columns. The first `numeric` columns are set flush right.
pub(crate) fn table(
    out: &mut dyn Write,
    numeric: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    // A table can have millions of rows, so they wait as one text. No printable cell holds a tab.
    let (mut text, mut widths) = (String::new(), Vec::new());
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (column, (cell, width)) in row.iter().zip(&mut widths).enumerate() {
            // One very long cell should not push all the others apart.
            *width = cell.chars().count().clamp(*width, SPACES.len());
            text.extend([&*printable(cell), if column + 1 < row.len() { "\t" } else { "\n" }]);
        }
    }
    for row in text.lines() {
        let mut cells = row.split('\t').zip(&widths).enumerate().peekable();
        while let Some((column, (cell, width))) = cells.next() {
            let is_last = cells.peek().is_none();
            let fill = &SPACES[..width.saturating_sub(cell.chars().count())];
            let parts = match column < numeric {
                true => [fill, cell.as_bytes()],
                false => [cell.as_bytes(), if is_last { &[] } else { fill }],
            };
            parts.iter().try_for_each(|part| out.write_all(part))?;
            out.write_all(if is_last { b"\n" } else { b"  " })?;
        }
    }
    Ok(())
}
