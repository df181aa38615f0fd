#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| salve_fuzz::fields::check(text));
