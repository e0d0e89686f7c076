//! Reads any bytes as a module, and runs its kernels.

#![no_main]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/executor/device.rs"]
mod device;
#[path = "../../tests/executor/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|binary: &[u8]| drop(exercise::exercise(binary)));
