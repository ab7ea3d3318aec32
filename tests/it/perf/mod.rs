//! perf.data.

mod against_perf;
mod big_endian;
mod corpus;
mod damage;
mod made;
mod meaning;
mod one_pass;
mod recordings;
pub(crate) mod stock_perf;
mod topology;
mod wrappers;
