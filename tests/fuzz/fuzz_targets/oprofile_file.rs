//! Runs [`profcodec_fuzz::oprofile_file`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::oprofile_file(bytes));
