//! Runs [`profcodec_fuzz::elf`] under libFuzzer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| profcodec_fuzz::elf(bytes));
