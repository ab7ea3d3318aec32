//! The program that www/worker.js starts.

fn main() {
    #[cfg(target_arch = "wasm32")]
    profcodec_viewer::start_worker();
}
