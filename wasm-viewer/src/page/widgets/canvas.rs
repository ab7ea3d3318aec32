//! Canvases that are sharp at any pixel density.

use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, MouseEvent};

use crate::page::dom::{El, window};

/// Clears `canvas` and gives it this size, in the CSS pixels that the context then draws in.
pub(super) fn prepare(canvas: &El, width: f64, height: f64) -> CanvasRenderingContext2d {
    let density = window().device_pixel_ratio();
    canvas.px("width", width).px("height", height);
    let canvas: &HtmlCanvasElement = canvas.unchecked_ref();
    canvas.set_width((width * density).round() as u32);
    canvas.set_height((height * density).round() as u32);
    let context = canvas.get_context("2d").ok().flatten().unwrap_throw();
    let context: CanvasRenderingContext2d = context.unchecked_into();
    context.scale(density, density).unwrap_throw();
    context
}

/// Rounds a length to whole pixels of the screen.
pub(super) fn snapper() -> impl Fn(f64) -> f64 {
    let density = window().device_pixel_ratio();
    move |length| (length * density).round() / density
}

/// Where the pointer is, from the top left of `element`.
pub(super) fn position(element: &El, pointer: &MouseEvent) -> (f64, f64) {
    let bounds = element.get_bounding_client_rect();
    (f64::from(pointer.client_x()) - bounds.left(), f64::from(pointer.client_y()) - bounds.top())
}
