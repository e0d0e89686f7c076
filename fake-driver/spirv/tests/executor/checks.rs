//! The kernels of `checks.cl`: each mistake beyond bounds, and its correct twin.

use spirv::{Op, SourceLanguage};
use ze_spirv::Argument::Pointer;
use ze_spirv::{
    Access, Checks, FaultKind, Frame, Launch, Module, Origin, Outcome, Program, Slice, Space, Usage,
};

use crate::device::{CHECKS, line, only_fault, value};
use crate::shared::Shared;

pub(crate) struct Bench {
    program: Program,
    pub(crate) memory: Shared,
    pub(crate) data: u64,
    fresh: u64,
}

impl Bench {
    pub(crate) fn new(binary: &[u8]) -> Self {
        let mut memory = Shared::default();
        let (data, fresh) = (memory.put(&[0_u32; 1024]), memory.fresh(8192));
        Self { program: Program::link(&[Module::parse(binary).unwrap()]), memory, data, fresh }
    }

    pub(crate) fn launch(&self, kernel: &str, wrong: i32, launch: Launch) -> Outcome {
        let launch = launch.arguments(vec![Pointer(self.data), Pointer(self.fresh), value(wrong)]);
        self.program.kernel(kernel).unwrap().run_shared(&launch, &self.memory)
    }

    pub(crate) fn run(&self, kernel: &str, wrong: i32) -> Outcome {
        self.launch(kernel, wrong, line(4, 64).checks(Checks::All))
    }
}

/// In both builds, the twin is clean, the mistake gets only such faults, and bounds alone see nothing.
#[track_caller]
fn expect(kernel: &str, wrong: i32, is_expected: impl Fn(&FaultKind) -> bool) {
    for binary in CHECKS {
        assert_eq!(Bench::new(binary).run(kernel, 0).faults, [], "{kernel}");
        let (mut checked, mut unchecked) = (Bench::new(binary), Bench::new(binary));
        let faults = checked.run(kernel, wrong).faults;
        assert!(
            !faults.is_empty() && faults.iter().all(|it| is_expected(&it.kind)),
            "{kernel} {wrong}: {faults:#?}"
        );
        assert_eq!(unchecked.launch(kernel, wrong, line(4, 64)).faults, []);
        assert_eq!(
            checked.memory.get::<u32>(checked.data),
            unchecked.memory.get::<u32>(unchecked.data)
        );
    }
}

pub(crate) fn race_in(wanted: Space) -> impl Fn(&FaultKind) -> bool {
    move |kind| matches!(*kind, FaultKind::Race { space, within_sub_group: false, .. } if space == wanted)
}

fn undefined(wanted: Usage, from: impl Fn(Origin) -> bool) -> impl Fn(&FaultKind) -> bool {
    move |kind| matches!(*kind, FaultKind::Uninitialized { usage, origin, .. } if usage == wanted && from(origin))
}

fn is_global(origin: Origin) -> bool {
    matches!(origin, Origin::Allocation(_))
}

/// The comment at the end of the innermost line.
fn comment(frames: &[Frame]) -> &'static str {
    let text =
        include_str!("../kernels/checks.cl").lines().nth(frames[0].line.unwrap() as usize - 1);
    text.unwrap().split_once("// ").unwrap().1
}

#[test]
fn a_barrier_orders_only_the_memory_that_it_names() {
    expect("reverse", 1, race_in(Space::Local));
    expect("reduce_is_no_fence", 1, race_in(Space::Local));
    expect("swap_neighbours", 1, |kind| {
        matches!(kind, FaultKind::Race { within_sub_group: true, .. })
    });
}

#[test]
fn a_race_names_both_work_items_and_lines() {
    let cases = [
        ("reverse", (0, "reverse"), (63, "fill"), Access::Write),
        ("write_under_earlier_group", (200, "late write"), (70, "first read"), Access::Read),
    ];
    for (kernel, later, earlier, earlier_access) in cases {
        let outcome = Bench::new(CHECKS[1]).run(kernel, 1);
        let FaultKind::Race { other: Some(other), other_access, .. } = only_fault(&outcome) else {
            panic!("{outcome:?}")
        };
        assert_eq!((outcome.faults[0].work_item[0], comment(&outcome.faults[0].frames)), later);
        assert_eq!((other.work_item[0], comment(&other.frames)), earlier);
        assert_eq!(*other_access, earlier_access);
    }
}

#[test]
fn work_items_may_store_the_same_value_and_read_it_back() {
    expect("same_value", 1, race_in(Space::Local));
    expect("flag_without_barrier", 1, |kind| {
        matches!(kind, FaultKind::Race { space: Space::Local, .. })
    });
}

#[test]
fn races_are_judged_by_the_byte() {
    expect("neighbouring_bytes", 1, race_in(Space::Global));
}

#[test]
fn groups_are_ordered_by_a_release_and_an_acquire_for_the_device() {
    (1..=5).for_each(|wrong| expect("last_group_sums", wrong, race_in(Space::Global)));
    (1..=4).for_each(|wrong| expect("fenced_message", wrong, race_in(Space::Global)));
    expect("take_turns", 1, race_in(Space::Global));
}

#[test]
fn a_release_to_a_sub_group_reaches_no_other() {
    expect("lock_in_group", 1, race_in(Space::Local));
}

#[test]
fn waiting_for_a_lock_that_others_get_costs_no_steps() {
    for binary in CHECKS {
        let mut bench = Bench::new(binary);
        let outcome =
            bench.launch("take_turns", 0, line(1, 512).checks(Checks::All).step_limit(60_000));
        assert_eq!(outcome.faults, []);
        assert_eq!(bench.memory.get::<u32>(bench.data)[1], 8 * 32);
    }
}

#[test]
fn an_unwritten_value_is_a_fault_where_it_is_used() {
    expect("branch_on_fresh", 1, undefined(Usage::Branch, is_global));
    expect(
        "index_by_private",
        1,
        undefined(Usage::Address, |it| it == Origin::Variable(Space::Private)),
    );
    expect(
        "count_in_local",
        1,
        undefined(Usage::Atomic, |it| it == Origin::Variable(Space::Local)),
    );
    for kernel in ["scale_fresh", "mask_fresh"] {
        expect(kernel, 1, undefined(Usage::Store, is_global));
    }
}

#[test]
fn its_fault_says_where_it_was_read_and_from_what() {
    let bench = Bench::new(CHECKS[1]);
    let outcome = bench.run("branch_on_fresh", 1);
    let FaultKind::Uninitialized { origin, read_at, .. } = only_fault(&outcome) else {
        panic!("{outcome:?}")
    };
    assert_eq!((comment(&outcome.faults[0].frames), comment(read_at)), ("branch", "load"));
    assert_eq!((*origin, outcome.faults[0].count), (Origin::Allocation(bench.fresh), 256));
}

#[test]
fn a_copy_keeps_bytes_unwritten_for_later_launches() {
    for binary in CHECKS {
        let mut bench = Bench::new(binary);
        assert_eq!(bench.run("scale_fresh", 0).faults, []);
        let copied = bench.memory.block(bench.data).unwritten.within(0..4096);
        assert_eq!(copied, [(0..1024, Origin::Allocation(bench.fresh))]);
        assert_eq!(Bench::new(binary).run("copy_padding", 0).faults, []);
    }
}

#[test]
fn unoptimised_code_shows_padding_and_variables_that_were_never_assigned() {
    let from_private = undefined(Usage::Store, |it| it == Origin::Variable(Space::Private));
    assert!(from_private(only_fault(&Bench::new(CHECKS[1]).run("copy_padding", 1))));
    assert_eq!(Bench::new(CHECKS[1]).run("never_assigned", 0).faults, []);
    let from_nowhere = undefined(Usage::Store, |it| it == Origin::Value);
    assert!(from_nowhere(only_fault(&Bench::new(CHECKS[1]).run("never_assigned", 1))));
}

#[test]
fn a_value_from_an_absent_lane_may_only_be_discarded() {
    expect("shift_down", 1, |kind| matches!(kind, FaultKind::AbsentLane { exists: false, .. }));
    expect("shuffle_among_some", 1, |kind| {
        matches!(kind, FaultKind::AbsentLane { exists: true, .. })
    });
}

#[test]
fn a_uniform_operation_needs_its_whole_sub_group_however_short() {
    expect("reduce_among_some", 1, |kind| {
        matches!(kind, FaultKind::SubGroupDivergence { arrived: 4, expected: 16, .. })
    });
    let bench = Bench::new(CHECKS[0]);
    assert_eq!(bench.launch("reduce_among_some", 1, line(2, 20).checks(Checks::All)).faults, []);
    let wide =
        bench.launch("reduce_among_some", 0, line(1, 64).sub_group_size(64).checks(Checks::All));
    assert!(matches!(only_fault(&wide), FaultKind::SubGroupDivergence { arrived: 32, .. }));
}

#[test]
fn an_address_needs_the_alignment_that_its_instruction_states() {
    expect("vector_rows", 1, |kind| matches!(kind, FaultKind::Misaligned { alignment: 16, .. }));
}

#[test]
fn an_allocation_may_lack_atomics_or_be_addressable_only_in_part() {
    let mut bench = Bench::new(CHECKS[0]);
    let block = bench.memory.block(bench.data);
    block.allocation = block.allocation.atomics(false).addressable(256);
    let faults = bench.run("take_turns", 0).faults;
    assert!(
        !faults.is_empty()
            && faults.iter().all(|it| matches!(it.kind, FaultKind::UnsupportedAtomic { .. }))
    );
    assert_eq!(bench.run("neighbouring_bytes", 0).faults, []);
    let outcome = bench.run("reverse", 0);
    assert!(matches!(only_fault(&outcome), FaultKind::Unaddressable { limit: 256, .. }));
    assert_eq!((outcome.faults[0].work_item[0], outcome.faults[0].count), (64, 192));
}

#[test]
fn a_pointer_that_strays_in_any_lane_is_caught() {
    let bench = Bench::new(CHECKS[1]);
    assert_eq!(bench.run("stray_in_one_lane", 0).faults, []);
    let outcome = bench.run("stray_in_one_lane", 1);
    assert!(
        matches!(*only_fault(&outcome), FaultKind::OutOfBounds { base, .. } if base == bench.fresh)
    );
    assert_eq!(outcome.faults[0].work_item[0], 5);
}

#[test]
fn a_pointer_keeps_its_origin_through_a_cast_from_generic() {
    for binary in CHECKS {
        let mut bench = Bench::new(binary);
        assert_eq!(bench.run("stray_through_a_cast", 0).faults, []);
        assert_eq!(bench.memory.get::<u32>(bench.fresh)[..256], [1; 256]);
        let stray = bench.run("stray_through_a_cast", 1);
        assert!(
            matches!(*only_fault(&stray), FaultKind::OutOfBounds { base, .. } if base == bench.fresh)
        );
    }
}

#[test]
fn an_access_must_stay_in_the_slice_of_its_pointer() {
    for binary in CHECKS {
        let mut bench = Bench::new(binary);
        let [data, fresh] = [bench.data, bench.fresh];
        let run = |slices| bench.launch("scale_fresh", 0, line(4, 64).slices(slices));
        let exact = run(vec![Slice::new(data, 1024, true), Slice::new(fresh, 1024, false)]);
        assert_eq!(exact.faults, []);
        let read_only = run(vec![Slice::new(fresh, 1024, false), Slice::new(data, 1024, false)]);
        assert!(matches!(only_fault(&read_only), FaultKind::WroteSlice { slice: 1, .. }));
        for (pointer, expected) in [(data, Access::Write), (fresh, Access::Read)] {
            let short = run(vec![Slice::new(pointer, 1000, true)]);
            assert!(
                matches!(*only_fault(&short), FaultKind::LeftSlice { access, .. } if access == expected)
            );
            assert_eq!((short.faults[0].work_item[0], short.faults[0].count), (250, 6));
        }
        bench.launch("reverse", 0, line(1, 64).slices(vec![Slice::new(data, 0, false)]));
        assert_eq!(bench.memory.get::<u32>(data)[0], 63, "the access is still made");
    }
}

/// The same module, said to be from C++.
fn as_cpp(binary: &[u8]) -> Vec<u8> {
    let mut words: Vec<u32> = binary.chunks(4).map(bytemuck::pod_read_unaligned).collect();
    let mut at = 5;
    while words[at] & 0xffff != Op::Source as u32 {
        at += words[at] as usize >> 16;
    }
    words[at + 1] = SourceLanguage::OpenCL_CPP as u32;
    bytemuck::cast_slice(&words).to_vec()
}

#[test]
fn in_sycl_a_group_function_orders_memory() {
    for binary in CHECKS {
        assert_eq!(Bench::new(&as_cpp(binary)).run("reduce_is_no_fence", 1).faults, []);
    }
}

#[test]
fn the_barriers_of_sycls_own_code_order_what_sycl_promises() {
    for binary in CHECKS {
        let races =
            |binary: &[u8], kernel, wrong| !Bench::new(binary).run(kernel, wrong).faults.is_empty();
        let sycl = as_cpp(binary);
        for (kernel, wrong) in [("last_group_sums", 5), ("hierarchical", 0)] {
            assert!(races(binary, kernel, wrong) && !races(&sycl, kernel, wrong), "{kernel}");
        }
        assert!(races(&sycl, "global_across_local_barrier", 1) && races(&sycl, "hierarchical", 1));
    }
}

#[test]
fn in_cpp_passing_an_unwritten_number_is_a_fault_unless_it_is_also_used() {
    assert_eq!(Bench::new(CHECKS[1]).run("pass_fresh", 0).faults, []);
    for (wrong, usage) in [(0, Usage::Argument), (1, Usage::Store)] {
        let outcome = Bench::new(&as_cpp(CHECKS[1])).run("pass_fresh", wrong);
        assert!(undefined(usage, is_global)(only_fault(&outcome)));
    }
}

#[test]
fn in_cpp_only_an_unsigned_byte_may_be_passed_unwritten() {
    let run = |wrong| Bench::new(&as_cpp(CHECKS[1])).run("pass_fresh_byte", wrong);
    assert_eq!(run(0).faults, []);
    assert!(undefined(Usage::Argument, is_global)(only_fault(&run(1))));
}

/// Only optimised code says where the life of a variable starts.
#[test]
fn an_array_in_a_loop_is_unwritten_in_each_round() {
    let run = |wrong| Bench::new(CHECKS[0]).run("array_of_each_round", wrong);
    assert_eq!(run(0).faults, []);
    let is_private = |origin| origin == Origin::Variable(Space::Private);
    assert!(undefined(Usage::Store, is_private)(only_fault(&run(1))));
}
