//! The project's tasks. This is a library so that tests and benchmarks can set up what they need.

pub mod c_library;
pub mod dist;
mod examples;
pub mod firmware;
pub mod fuzz;
mod package_tests;
pub mod page_tests;
pub mod setup;
pub mod shell;
pub mod site;
pub mod test;
