//! Programs for the runtime, written once and run many ways.
//!
//! `suite/` runs them on whichever backend is chosen. `fake_only/` runs them on every kind of driver
//! and under every schedule, and then with each driver call failing in turn.

pub mod native;
pub mod random;
mod rig;
pub mod scenarios;

use std::env;

pub use rig::{Kernels, Rig, Setup};

/// `ZE_TEST_SCALE` times `quick`, which is what an ordinary run does.
pub fn scaled(quick: u64) -> u64 {
    quick * number_in("ZE_TEST_SCALE").unwrap_or(1)
}

/// Runs `test` with [`scaled`] many seeds, or with `ZE_TEST_SEED` alone. A failure prints its seed.
pub fn for_seeds(quick: u64, mut test: impl FnMut(u64)) {
    struct Announce(u64);
    impl Drop for Announce {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("to replay this failure, set ZE_TEST_SEED={}", self.0);
            }
        }
    }
    for seed in number_in("ZE_TEST_SEED").map_or(1..=scaled(quick), |seed| seed..=seed) {
        let _announce = Announce(seed);
        test(seed);
    }
}

fn number_in(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a number, not `{text}`")))
}
