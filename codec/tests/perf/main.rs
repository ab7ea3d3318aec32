//! The perf.data codec against bytes that are spelled out here, field by field, from the format's
//! description. They cover the layouts that no real file at hand has.

mod bytes;
mod containers;
mod features;
mod records;
mod samples;
