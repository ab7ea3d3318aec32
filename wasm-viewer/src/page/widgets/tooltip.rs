//! The one tooltip. What it says is also in a table, so it is hidden from screen readers.

use web_sys::MouseEvent;

use crate::page::dom::{El, body, by_id};

const OFFSET: f64 = 14.0;

pub(in crate::page) fn show(pointer: &MouseEvent, content: Vec<El>) {
    let tooltip = by_id("tooltip").clear().with(content).flag("hidden", false);
    let (x, y) = (f64::from(pointer.client_x()), f64::from(pointer.client_y()));
    let (width, height) = (f64::from(tooltip.offset_width()), f64::from(tooltip.offset_height()));
    let fits_below = y + 2.0 * OFFSET + height < f64::from(body().client_height());
    tooltip
        .px("left", (x + OFFSET).min(f64::from(body().client_width()) - width - OFFSET))
        .px("top", if fits_below { y + OFFSET } else { y - OFFSET - height });
}

pub(in crate::page) fn hide() {
    by_id("tooltip").flag("hidden", true);
}
