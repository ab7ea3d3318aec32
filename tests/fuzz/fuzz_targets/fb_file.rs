//! Runs [`profcodec_fuzz::fb_file`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::fb_file(bytes));
