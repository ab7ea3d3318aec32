//! Runs [`profcodec_fuzz::oprofile_abi`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::oprofile_abi(bytes));
