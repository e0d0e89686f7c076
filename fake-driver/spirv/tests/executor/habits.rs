//! The kernels of `habits.cl`: correct ones that are easily taken for wrong, and their wrong twins.

use ze_spirv::Argument::Pointer;
use ze_spirv::{Checks, FaultKind, Space, Usage};

use crate::checks::{Bench, race_in};
use crate::device::{HABITS, devices, line, only_fault, value};

/// The kernel is clean in both builds, and each of its `mistakes` gets only such faults.
#[track_caller]
fn expect(kernel: &str, mistakes: i32, is_expected: impl Fn(&FaultKind) -> bool) {
    for binary in HABITS {
        let launch = line(4, 64).checks(Checks::All).step_limit(100_000);
        let run = |wrong| Bench::new(binary).launch(kernel, wrong, launch.clone()).faults;
        assert_eq!(run(0), [], "{kernel}");
        for (wrong, faults) in (1..=mistakes).map(|wrong| (wrong, run(wrong))) {
            assert!(
                !faults.is_empty() && faults.iter().all(|it| is_expected(&it.kind)),
                "{kernel} {wrong}: {faults:#?}"
            );
        }
    }
}

fn is_stored(kind: &FaultKind) -> bool {
    matches!(kind, FaultKind::Uninitialized { usage: Usage::Store, .. })
}

#[test]
fn the_padding_of_a_struct_may_go_through_registers() {
    expect("choose_struct", 1, is_stored);
}

#[test]
fn the_padding_of_a_vector_may_go_through_registers() {
    expect("choose_vector", 1, is_stored);
}

#[test]
fn a_load_that_was_taken_out_of_its_branch_races_only_where_it_is_used() {
    expect("first_keeps_total", 1, race_in(Space::Local));
}

#[test]
fn a_load_that_was_taken_out_of_its_loop_races_only_where_it_is_used() {
    for kernel in ["first_spreads_total", "first_replaces_total", "first_adds_to_total"] {
        expect(kernel, 1, race_in(Space::Local));
    }
}

#[test]
fn a_barrier_between_a_load_and_its_use_does_not_order_the_load() {
    expect("use_total_after_barrier", 1, |kind| matches!(kind, FaultKind::Race { .. }));
}

#[test]
fn a_load_of_a_modules_variable_may_be_taken_out_of_its_branch_too() {
    for mut device in devices(HABITS) {
        let [data, out] = [(); 2].map(|()| Pointer(device.zeros::<u32>(1)));
        let mut run = |wrong: i32| {
            let arguments = [data.clone(), out.clone(), value(wrong)];
            device.launch("first_compares_limit", line(4, 64).checks(Checks::All), &arguments)
        };
        assert_eq!(run(0).faults, []);
        assert!(race_in(Space::Global)(only_fault(&run(1))));
    }
}

#[test]
fn only_another_sub_groups_store_ends_a_release_sequence() {
    expect("pass_flag_on", 2, race_in(Space::Global));
}

#[test]
fn one_work_item_may_do_the_atomic_between_the_fences_of_its_group() {
    expect("all_fence_and_one_counts", 4, race_in(Space::Global));
    expect("some_fence_and_one_counts", 4, race_in(Space::Global));
}

#[test]
fn a_fence_acquires_what_a_volatile_load_has_seen() {
    expect("poll_volatile", 1, race_in(Space::Global));
}

#[test]
fn a_loop_that_polls_several_flags_gives_up_its_turn() {
    expect("poll_every_flag", 1, race_in(Space::Global));
}

#[test]
fn a_sub_group_waits_for_its_lane_however_long() {
    for binary in HABITS {
        let mut bench = Bench::new(binary);
        assert_eq!(bench.run("wait_long_for_one_lane", 0).faults, []);
        assert_eq!(bench.memory.get::<u32>(bench.data)[1..=16], [10_000; 16]);
    }
}

#[test]
fn backing_off_costs_no_steps_while_another_group_gets_on() {
    for binary in HABITS {
        let launch = line(3, 1).step_limit(40_000);
        assert_eq!(Bench::new(binary).launch("back_off_for_slow_group", 0, launch).faults, []);
    }
}

#[test]
fn the_holder_of_a_lock_may_poll_while_the_others_back_off() {
    for binary in HABITS {
        for launch in [line(1, 128), line(3, 64)] {
            let launch = launch.checks(Checks::All).step_limit(80_000);
            let run =
                |wrong| Bench::new(binary).launch("poll_while_holding", wrong, launch.clone());
            assert_eq!(run(0).faults, []);
            assert!(matches!(only_fault(&run(1)), FaultKind::StepLimit { .. }));
        }
    }
}

#[test]
fn groups_keep_taking_turns_while_one_polls_for_long() {
    for binary in HABITS {
        let launch = line(8, 1).step_limit(2_000_000);
        assert_eq!(Bench::new(binary).launch("poll_before_going_on", 0, launch).faults, []);
    }
}

#[test]
fn openmps_reduction_may_load_what_only_one_work_item_uses() {
    expect("__omp_offloading_reduce", 1, race_in(Space::Global));
}

#[test]
fn work_items_that_store_the_same_result_may_each_raise_its_flag() {
    expect("all_publish_one_result", 1, race_in(Space::Global));
}

#[test]
fn the_work_item_that_counts_for_its_group_may_reset_the_count() {
    expect("last_resets_count", 1, race_in(Space::Global));
}

#[test]
fn a_lock_passes_on_its_earlier_holders_whoever_gives_it_back() {
    expect("unlock_from_another_sub_group", 1, race_in(Space::Global));
}

#[test]
fn an_array_starts_a_new_life_only_for_the_work_items_that_go_round() {
    expect("arrays_of_uneven_rounds", 1, is_stored);
}
