//! The interface. An event changes the `state`, and `render` then asks the worker for what the
//! chosen view shows and builds its elements anew.

mod client;
mod details;
mod dom;
mod files;
mod filters;
mod keys;
mod live;
mod opening;
mod overview;
mod render;
mod saving;
mod state;
mod theme;
mod views;
mod widgets;

/// Brings index.html to life.
pub fn start_page() {
    std::panic::set_hook(Box::new(|panic| {
        opening::show_error(&format!("The page failed; please reload it. ({panic})"));
    }));
    theme::start();
    state::follow_history();
    keys::listen_for_keys();
    filters::listen_for_search();
    opening::listen_for_buttons();
    live::listen_for_buttons();
    files::listen_for_files();
    dom::body().flag("data-started", true);
}
