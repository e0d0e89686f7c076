//! The seeds and the length of this workspace's random tests.
//!
//! A test that fails names its seed. `ZE_TEST_SEED=N` runs that seed alone, and `ZE_TEST_SCALE=N`
//! runs N times as much.

use std::env;
use std::fmt::Display;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::str::FromStr;

const FIRST_SEED: u64 = 1;

/// `ZE_TEST_SCALE` times `quick`, which is what an ordinary run does.
pub fn scaled(quick: u64) -> u64 {
    // With a scale of 0, every random test would pass without running.
    quick * number_in("ZE_TEST_SCALE").map_or(1, NonZero::<u64>::get)
}

/// Runs `test` with [`scaled`] many seeds.
pub fn for_seeds(quick: u64, mut test: impl FnMut(u64)) {
    for seed in chosen_seed().map_or(FIRST_SEED..=scaled(quick), |seed| seed..=seed) {
        if let Err(failure) = panic::catch_unwind(AssertUnwindSafe(|| test(seed))) {
            announce(seed);
            panic::resume_unwind(failure);
        }
    }
}

/// The seed of a test that draws all its cases from one generator.
pub fn seed() -> u64 {
    let seed = chosen_seed().unwrap_or(FIRST_SEED);
    // The harness shows this only if the test fails.
    announce(seed);
    seed
}

fn announce(seed: u64) {
    eprintln!("to replay a failure, set ZE_TEST_SEED={seed}");
}

fn chosen_seed() -> Option<u64> {
    number_in("ZE_TEST_SEED")
}

fn number_in<T: FromStr<Err: Display>>(variable: &str) -> Option<T> {
    let text = env::var_os(variable)?.to_string_lossy().into_owned();
    Some(text.parse().unwrap_or_else(|error| panic!("{variable} cannot be `{text}`: {error}")))
}
