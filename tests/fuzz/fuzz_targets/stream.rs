//! Runs [`profcodec_fuzz::stream`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::stream(bytes));
