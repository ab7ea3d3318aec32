//! Compiles and runs the examples in the manual.

#[cfg(doctest)]
#[doc = include_str!("../docs/fb.md")]
#[doc = include_str!("../docs/oprofile.md")]
struct Manual;
