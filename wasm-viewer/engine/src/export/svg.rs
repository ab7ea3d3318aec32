//! A flame graph as one SVG file, without scripts, so that it shows wherever images do.

use std::io::{self, Write};

use htmlize::escape_text;

use super::printable;
use crate::Profile;
use crate::display::{module_hues, percent, shorten};
use crate::profile::{FunctionId, FunctionKind, Id};
use crate::query::{Direction, Filter, Selection};

const WIDTH: u32 = 1200;
const MARGIN: u32 = 10;
const TOP: u32 = 38;
const ROW: u32 = 18;
/// Of a 12-pixel monospace font.
const CHARACTER_WIDTH: f64 = 7.3;

/// Draws the samples that pass `filter`, zoomed as by [`Selection::flame`].
pub fn svg(
    profile: &Profile,
    filter: &Filter,
    direction: Direction,
    zoom: &[FunctionId],
    out: &mut dyn Write,
) -> io::Result<()> {
    let flame = Selection::new(profile, filter).flame(direction, zoom, 2 * WIDTH);
    let rows = flame
        .boxes
        .iter()
        .map(|node| node.depth + 1 + u32::from(node.has_children))
        .max()
        .unwrap_or(0);
    let height = TOP + rows * ROW + MARGIN;
    let (event, unit) = (profile.events.get(filter.event))
        .map_or(Default::default(), |event| (event.name.as_str(), event.unit));
    let mut title = format!("{event}: {}", unit.describe(flame.total));
    if let Some(&root) = zoom.last() {
        title += &format!(", below {}", profile.functions[root].name);
    }
    if direction == Direction::Inverted {
        title += ", inverted";
    }
    let title = escape_text(printable(&title));
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="ui-monospace,Menlo,Consolas,monospace" font-size="12">
<title>{title}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="24" font-size="14" font-weight="bold">{title}</text>"##
    )?;

    let hues = module_hues(profile);
    let scale = f64::from(WIDTH - 2 * MARGIN) / flame.total.weight.max(1) as f64;
    for (depth, stretch) in &flame.crowds {
        let (x, y) = (f64::from(MARGIN) + stretch.start as f64 * scale, TOP + depth * ROW);
        let width = (stretch.end - stretch.start) as f64 * scale;
        writeln!(
            out,
            r##"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{ROW}" fill="#ddd"/>"##
        )?;
    }
    for node in &flame.boxes {
        let function = &profile.functions[node.function];
        let name = printable(&function.name);
        let (x, y) = (f64::from(MARGIN) + node.start as f64 * scale, TOP + node.depth * ROW);
        let width = node.total.weight as f64 * scale;
        let hue = hues[function.module.index()];
        let saturation = if function.kind == FunctionKind::Named { 75 } else { 15 };
        write!(
            out,
            r##"<g><title>{} in {}: {}, {}</title><rect x="{x:.1}" y="{y}" width="{width:.1}" height="{ROW}" fill="hsl({hue},{saturation}%,76%)" stroke="#fff" stroke-width=".6"/>"##,
            escape_text(&*name),
            escape_text(printable(&profile.modules[function.module].name)),
            percent(node.total.weight, flame.total.weight),
            unit.describe(node.total),
        )?;
        if let Some(label) = shorten(&name, ((width - 6.0) / CHARACTER_WIDTH) as usize) {
            write!(
                out,
                r#"<text x="{:.1}" y="{}">{}</text>"#,
                x + 3.0,
                y + 13,
                escape_text(label)
            )?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}
