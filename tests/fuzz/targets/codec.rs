#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| salve_fuzz::codec::check(bytes));
