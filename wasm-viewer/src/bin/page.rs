//! The program that www/page.js starts.

fn main() {
    #[cfg(target_arch = "wasm32")]
    profcodec_viewer::start_page();
}
