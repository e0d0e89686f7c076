//! The tests that need the fake: to choose its kind of driver, hold its device or fail its calls.

mod annotations;
mod detached;
mod devices;
mod driver_calls;
mod events;
mod faults;
mod fixture;
mod forgetting;
mod futures;
mod graphs;
mod intel;
mod manual;
mod matrix;
mod queries;
mod reclamation;
mod reuse;
mod upstream;

use ze_runtime::{FreePolicy, QueueMode};
use ze_suite::Setup;
use ze_testing::Settings;

/// The runtime's defaults, on a fake with these settings.
fn setup(settings: Settings) -> Setup {
    Setup::new(QueueMode::Immediate, FreePolicy::Deferred).on_fake(settings.num_callers(0))
}

/// Every queue mode and free policy on every kind of driver.
fn every_setup() -> Vec<Setup> {
    let on_each_driver =
        |setup: Setup| Setup::drivers().map(|driver| setup.clone().on_fake(driver));
    Setup::all().flat_map(on_each_driver).collect()
}
