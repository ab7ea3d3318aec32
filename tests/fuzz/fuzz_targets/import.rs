//! Runs [`profcodec_fuzz::import`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::import(bytes));
