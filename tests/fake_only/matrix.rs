//! The scenarios and random programs on every kind of driver and under every schedule.

use rstest::rstest;
use ze_suite::{Setup, for_seeds, random, scenarios};
use ze_testing::Schedule;

use crate::every_setup;

fn scheduled(setup: &Setup, schedule: Schedule) -> Setup {
    setup.clone().on_fake(setup.fake.clone().unwrap().schedule(schedule))
}

#[rstest]
fn scenarios_are_clean(
    #[values(Schedule::Lazy, Schedule::Eager, Schedule::Random(1))] schedule: Schedule,
) {
    for setup in every_setup() {
        let rig = scheduled(&setup, schedule).rig();
        for scenario in scenarios::ALL {
            (scenario.run)(&rig).unwrap_or_else(|it| panic!("{}, {setup:?}: {it}", scenario.name));
        }
        let verdict = rig.verdict();
        assert!(
            verdict.failure.is_none() && verdict.report.findings.is_empty(),
            "{setup:?}\n{verdict}"
        );
    }
}

#[rstest]
fn random_programs_are_clean(#[values(1, 3)] threads: u64) {
    for_seeds(2, |seed| {
        for (index, setup) in (0..).zip(every_setup()) {
            let schedules =
                [Schedule::Lazy, Schedule::Eager, Schedule::Manual, Schedule::Random(seed)];
            // Small pools and caches, so that both overflow.
            let schedule = schedules[(seed + index) as usize % 4];
            let rig = scheduled(&setup, schedule)
                .rig_with(|context| context.event_pool_size(2).cache_limit(1024))
                .moved_by_polls(schedule != Schedule::Manual);
            random::run(&rig, seed * 100 + index, threads, 50).unwrap();
            let verdict = rig.verdict();
            assert!(
                verdict.failure.is_none() && verdict.report.findings.is_empty(),
                "{setup:?}\n{verdict}"
            );
            assert!(verdict.report.balance.is_balanced());
        }
    });
}

#[test]
fn sixteen_threads_share_one_context() {
    let setups = every_setup();
    for_seeds(3, |seed| {
        let setup = &setups[(seed as usize * 7) % setups.len()];
        let rig = scheduled(setup, Schedule::Random(seed)).rig_with(|it| it.cache_limit(4096));
        random::run(&rig, seed, 16, 60).unwrap();
    });
}
