//! Names, lines, unwinding and packs.

mod against_perf;
mod identity;
mod lab;
mod lists;
pub(crate) mod made_up;
mod other_machines;
mod packs;
