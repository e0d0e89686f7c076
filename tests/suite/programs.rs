//! The scenarios and the random programs, in both queue modes and under both free policies.

use rstest::rstest;
use ze_runtime::{FreePolicy, QueueMode, Result};
use ze_suite::{Setup, for_each_scenario, for_seeds, random, scenarios};
use ze_testing::Need;

macro_rules! tests {
    ($($module:ident: $($name:ident)*;)*) => {$($(
        #[test]
        fn $name() -> Result<()> {
            Setup::all().try_for_each(|setup| {
                let rig = setup.rig();
                rig.require(Need::Execution);
                scenarios::$module::$name(&rig)
            })
        }
    )*)*};
}

for_each_scenario!(tests);

/// All that a driver which executes nothing can show.
#[rstest]
fn the_driver_accepts_every_call_and_nothing_leaks(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(FreePolicy::Deferred, FreePolicy::Blocking)] policy: FreePolicy,
) {
    let rig = Setup::new(mode, policy).rig().ignoring_values();
    for scenario in scenarios::ALL {
        (scenario.run)(&rig).unwrap_or_else(|failure| panic!("{}: {failure}", scenario.name));
    }
    random::run(&rig, 1, 1, 100).unwrap();
    let verdict = rig.verdict();
    assert!(verdict.is_clean() && verdict.report.balance.is_balanced(), "{verdict}");
}

#[rstest]
fn random_programs_end_with_the_right_bytes(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(FreePolicy::Deferred, FreePolicy::Blocking)] policy: FreePolicy,
    #[values(1, 4)] threads: u64,
) {
    for_seeds(2, |seed| {
        let rig = Setup::new(mode, policy).rig_with(|context| context.event_pool_size(8));
        rig.require(Need::Execution);
        random::run(&rig, seed, threads, 100).unwrap();
    });
}
