//! Tables for spreadsheets.

use std::io::{self, Write};

use super::printable;
use crate::query::{Diff, Report};

/// Writes a report as CSV.
pub fn report_csv(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(["name", "module", "samples", "self", "total"])?;
    for row in &report.rows {
        let names = [&row.name, row.module.as_deref().unwrap_or_default()].map(text);
        let figures = [row.samples, row.self_weight, row.total_weight].map(|n| n.to_string());
        csv.write_record(names.iter().chain(&figures))?;
    }
    csv.flush()
}

/// Writes a table of changes as CSV.
pub fn diff_csv(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let header =
        "name module self_before self_after self_change total_before total_after total_change";
    csv.write_record(header.split(' '))?;
    for row in &diff.rows {
        csv.write_record([
            text(&row.name),
            text(&row.module),
            row.self_before.to_string(),
            row.self_after.to_string(),
            row.self_change.to_string(),
            row.total_before.to_string(),
            row.total_after.to_string(),
            row.total_change.to_string(),
        ])?;
    }
    csv.flush()
}

/// A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first.
fn text(cell: &str) -> String {
    let guard = if cell.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", printable(cell))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::testing::profile;
    use crate::query::{Filter, Key, report};

    #[test]
    fn names_are_neither_formulas_nor_extra_cells() {
        let profile = profile(&[("=1+1 f(a,\"b\")\x1b", 2)]);
        let mut csv = Vec::new();
        report_csv(&report(&profile, &Filter::default(), Key::Function).unwrap(), &mut csv)
            .unwrap();
        assert_eq!(
            String::from_utf8(csv).unwrap(),
            "name,module,samples,self,total\n\"f(a,\"\"b\"\")\u{fffd}\",app,1,2,2\n'=1+1,app,0,0,2\n"
        );
    }
}
