//! Runs [`profcodec_fuzz::symbol_text`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::symbol_text(bytes));
