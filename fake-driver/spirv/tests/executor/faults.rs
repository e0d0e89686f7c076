//! The kernels of `faults.cl`: each mistake, and a near miss.

use ze_spirv::Argument::{Local, Pointer};
use ze_spirv::{Access, FaultKind, Launch, Outcome, Space};

use crate::device::{Device, FAULTS, SPACING, devices, line, only_fault, value};

/// The number of the line that ends in this comment.
fn line_marked(mark: &str) -> Option<u32> {
    (1..)
        .zip(include_str!("../kernels/faults.cl").lines())
        .find(|(_, text)| text.ends_with(&format!("// {mark}")))
        .map(|(number, _)| number)
}

/// The space, offset and extent of the only fault.
#[track_caller]
fn overrun(outcome: &Outcome) -> (Space, i64, u64) {
    match *only_fault(outcome) {
        FaultKind::OutOfBounds { space, address, base, extent, .. } => {
            (space, address.wrapping_sub(base).cast_signed(), extent)
        }
        ref other => panic!("{other:?}"),
    }
}

fn touched(outcome: &Outcome, base: u64, access: Access) -> Vec<(u64, u64)> {
    let found =
        outcome.touched.iter().filter(|touched| (touched.base, touched.access) == (base, access));
    found
        .flat_map(|touched| &touched.ranges)
        .map(|range| (range.start - base, range.end - base))
        .collect()
}

#[test]
fn a_store_past_the_end_names_the_work_item_and_the_others_go_on() {
    for mut device in devices(FAULTS) {
        let out = device.zeros::<i32>(20);
        let outcome = device.launch("store_in_callee", line(3, 8), &[Pointer(out), value(0_i64)]);
        assert_eq!(overrun(&outcome), (Space::Global, 80, 80));
        assert_eq!(
            (outcome.faults[0].work_item, outcome.faults[0].count, outcome.completed),
            ([20, 0, 0], 4, true)
        );
        assert_eq!(device.get::<i32>(out), [1; 20]);
    }
}

#[test]
fn a_fault_has_the_lines_of_its_calls() {
    let mut device = Device::new(FAULTS[1]);
    let out = device.zeros::<i32>(2);
    let outcome = device.launch("store_in_callee", line(1, 3), &[Pointer(out), value(0_i64)]);
    let frames: Vec<_> = outcome.faults[0]
        .frames
        .iter()
        .map(|frame| (frame.function.as_deref(), frame.line))
        .collect();
    assert_eq!(
        frames,
        [(Some("put"), line_marked("inner")), (Some("store_in_callee"), line_marked("outer"))]
    );
    assert_eq!(
        outcome.faults[0].to_string(),
        "kernel `store_in_callee`, work-item (2, 0, 0), ./faults.cl:5: 4-byte write at offset 8 of 8 bytes of global memory"
    );
}

#[test]
fn each_caller_of_one_store_has_its_own_fault() {
    for mut device in devices(FAULTS) {
        let outcome = device.launch("store_twice", line(1, 3), &[Pointer(0), Pointer(8)]);
        assert_eq!(outcome.faults.iter().map(|fault| fault.count).collect::<Vec<_>>(), [3, 3]);
    }
}

#[test]
fn a_flood_of_one_kind_of_fault_hides_no_other() {
    let mut device = Device::new(FAULTS[0]);
    let mut pointers = [0; 100].map(|fill| device.put(&[fill]));
    pointers.iter().for_each(|&address| device.block(address).resident = false);
    pointers[99] = 0;
    let (table, out) = (device.put(&pointers), device.zeros::<i32>(100));
    let outcome = device.launch("follow", line(1, 100), &[Pointer(table), Pointer(out)]);
    assert_eq!(outcome.faults.len(), 66);
    assert!(matches!(outcome.faults[64].kind, FaultKind::Incomplete { .. }));
    assert!(matches!(outcome.faults[65].kind, FaultKind::Unmapped { .. }));
}

#[test]
fn a_scalar_that_straddles_the_end_is_out_of_bounds() {
    for mut device in devices(FAULTS) {
        let out = device.zeros::<u8>(7);
        assert_eq!(
            overrun(&device.launch("store_in_callee", line(1, 2), &[Pointer(out), value(0_i64)])),
            (Space::Global, 4, 7)
        );
        assert_eq!(device.get::<u8>(out), [1, 0, 0, 0, 0, 0, 0]);
    }
}

#[test]
fn a_pointer_that_strays_into_a_neighbour_is_caught() {
    for mut device in devices(FAULTS) {
        let [input, out, neighbour] = [(); 3].map(|()| device.put(&[7_i32; 4]));
        let outcome = device.launch(
            "strided_copy",
            line(1, 4),
            &[Pointer(input), Pointer(out), value(1_i64), value(SPACING / 4)],
        );
        let left: Vec<_> = outcome
            .faults
            .iter()
            .map(|fault| match fault.kind {
                FaultKind::OutOfBounds { access, base, .. } => Some((access, base)),
                _ => None,
            })
            .collect();
        assert_eq!(left, [Some((Access::Read, input)), Some((Access::Write, out))]);
        assert_eq!(device.get::<i32>(neighbour), [7; 4]);
    }
}

/// OpenMP passes `a[first:count]` so.
#[test]
fn an_argument_may_start_outside_its_allocation() {
    for mut device in devices(FAULTS) {
        let [_other, input, out] = [3, 1, 2].map(|fill| device.put(&[fill; 4]));
        let bias = SPACING - 4;
        device.run(
            "strided_copy",
            line(1, 4),
            &[Pointer(input - bias), Pointer(out - bias), value(1_i64), value(bias / 4)],
        );
        assert_eq!(device.get::<i32>(out), [1; 4]);
    }
}

#[test]
fn null_wild_and_freed_pointers_load_zero() {
    for mut device in devices(FAULTS) {
        let [good, freed] = [5, 6].map(|fill| device.put(&[fill]));
        device.block(freed).live = false;
        for bad in [0, freed, u64::MAX - 1, 0x4fff_ff00_0000_0000] {
            let (table, out) = (device.put(&[good, bad, good]), device.put(&[9; 3]));
            let outcome = device.launch("follow", line(1, 3), &[Pointer(table), Pointer(out)]);
            assert!(
                matches!(*only_fault(&outcome), FaultKind::Unmapped { address, origin, size: 4, .. } if [address, origin] == [bad; 2])
            );
            assert_eq!(device.get::<i32>(out), [5, 0, 5]);
        }
    }
}

#[test]
fn each_allocation_that_is_not_resident_is_one_fault_and_is_still_read() {
    for mut device in devices(FAULTS) {
        let hidden = [5, 6].map(|fill| device.put(&[fill]));
        hidden.iter().for_each(|&address| device.block(address).resident = false);
        let (table, out) = (device.put(&[hidden, hidden]), device.zeros::<i32>(4));
        let outcome = device.launch("follow", line(1, 4), &[Pointer(table), Pointer(out)]);
        let bases = outcome.faults.iter().map(|fault| {
            if let FaultKind::NotResident { base, .. } = fault.kind { base } else { 0 }
        });
        assert_eq!(bases.collect::<Vec<_>>(), hidden);
        assert_eq!(device.get::<i32>(out), [5, 6, 5, 6]);
    }
}

#[test]
fn local_and_private_arrays_have_bounds() {
    for mut device in devices(FAULTS) {
        let out = device.zeros::<i32>(1);
        let mut local = |fixed: i32, passed: i32| {
            device.launch(
                "local_index",
                line(1, 1),
                &[Pointer(out), Local(8), value(fixed), value(passed)],
            )
        };
        assert_eq!(local(3, 1).faults, []);
        assert_eq!(overrun(&local(4, 1)), (Space::Local, 16, 16));
        assert_eq!(overrun(&local(0, -1)), (Space::Local, -4, 8));
        let mut private =
            |at: i32| device.launch("private_index", line(1, 2), &[Pointer(out), value(at)]);
        assert_eq!(private(3).faults, []);
        assert_eq!(overrun(&private(4)), (Space::Private, 16, 16));
        assert_eq!(overrun(&private(i32::MIN)), (Space::Private, -(1 << 33), 16));
    }
}

#[test]
fn a_read_past_local_memory_is_a_fault_once_its_value_matters() {
    for mut device in devices(FAULTS) {
        let out = device.put(&[9, 1, 5, 7]);
        device.run("compare_with_next", line(2, 4), &[Pointer(out), Local(16), value(3)]);
        assert_eq!(device.get::<i32>(out), [0, 1, 5, 7]);
        let outcome =
            device.launch("compare_with_next", line(1, 4), &[Pointer(out), Local(16), value(4)]);
        assert_eq!(overrun(&outcome), (Space::Local, 16, 16));
        assert!([None, line_marked("ahead")].contains(&outcome.faults[0].frames[0].line));
    }
}

#[test]
fn so_is_a_read_just_past_an_allocation() {
    for mut device in devices(FAULTS) {
        let (input, out) = (device.put(&[1, 2, 3]), device.zeros::<i32>(4));
        let mut fetch = |shift: i64, count: u32| {
            device.launch(
                "fetch_ahead",
                line(1, 4),
                &[Pointer(input), Pointer(out), value(shift), value(count)],
            )
        };
        assert_eq!(fetch(0, 2).faults, []);
        let stored = fetch(0, 3);
        assert_eq!(
            (overrun(&stored), stored.faults[0].work_item),
            ((Space::Global, 12, 12), [3, 0, 0])
        );
        assert_eq!(overrun(&fetch(-1, 0)), (Space::Global, -4, 12));
        assert_eq!(overrun(&fetch(2000, 0)), (Space::Global, 8000, 12));
    }
}

#[test]
fn a_modules_variables_have_bounds_and_its_constants_stay() {
    for mut device in devices(FAULTS) {
        let mut index = |read: i32, write: i32| {
            device.launch("module_index", line(1, 1), &[value(read), value(write)])
        };
        assert_eq!(index(2, 1).faults, []);
        assert_eq!(overrun(&index(3, 1)), (Space::Constant, 12, 12));
        assert_eq!(overrun(&index(0, 2)), (Space::Global, 8, 8));
        let cell = device.zeros::<u64>(1);
        assert!(matches!(
            only_fault(&device.launch("write_constant", line(1, 1), &[Pointer(cell)])),
            FaultKind::ReadOnly { .. }
        ));
    }
}

#[test]
fn the_bytes_touched_are_exact() {
    for mut device in devices(FAULTS) {
        let [input, out] = [(); 2].map(|()| device.zeros::<i32>(8));
        let mut copy = |stride: i64, shift: i64| {
            device.run(
                "strided_copy",
                line(2, 2),
                &[Pointer(input), Pointer(out), value(stride), value(shift)],
            )
        };
        let odd = copy(2, 1);
        assert_eq!(touched(&odd, out, Access::Write), [(4, 8), (12, 16), (20, 24), (28, 32)]);
        assert_eq!(touched(&odd, input, Access::Read), touched(&odd, out, Access::Write));
        assert_eq!(odd.touched.len(), 2);
        assert_eq!(touched(&copy(-1, 5), out, Access::Write), [(8, 24)]);

        let counted = device.run("count", line(1, 4), &[Pointer(out), value(2_i64)]);
        assert_eq!(touched(&counted, out, Access::AtomicRead), [(0, 4)]);
        assert_eq!(touched(&counted, out, Access::AtomicWrite), [(8, 12)]);
        assert_eq!(
            overrun(&device.launch("count", line(1, 4), &[Pointer(out), value(8_i64)])),
            (Space::Global, 32, 32)
        );
    }
}

#[test]
fn a_barrier_must_be_reached_by_all_of_a_group_or_none() {
    for mut device in devices(FAULTS) {
        let out = device.zeros::<i32>(16);
        device.run("leave_early", line(2, 8), &[Pointer(out), value(8)]);
        let outcome = device.launch("leave_early", line(2, 8), &[Pointer(out), value(11)]);
        assert!(matches!(
            only_fault(&outcome),
            FaultKind::BarrierDivergence { arrived: 3, expected: 8, .. }
        ));
        assert_eq!(device.get::<i32>(out).iter().sum::<i32>(), 11);

        let rounds = device.put(&[2, 2, 5, 5]);
        device.run("barrier_in_loop", line(2, 2), &[Pointer(rounds)]);
        let outcome = device.launch("barrier_in_loop", line(1, 4), &[Pointer(rounds)]);
        assert!(matches!(
            only_fault(&outcome),
            FaultKind::BarrierDivergence { arrived: 2, expected: 4, .. }
        ));
    }
}

#[test]
fn the_step_limit_ends_an_endless_kernel_and_counts_each_group_apart() {
    for mut device in devices(FAULTS) {
        let cell = device.zeros::<i32>(1);
        let launch = line(50, 4).step_limit(2000);
        let waiting = device.launch("wait_for_flag", launch.clone(), &[Pointer(cell)]);
        let counting = device.launch("count_to", launch.clone(), &[Pointer(cell), value(101)]);
        for outcome in [&waiting, &counting] {
            assert!(matches!(only_fault(outcome), FaultKind::StepLimit { limit: 2000, .. }));
            assert!(!outcome.completed);
        }
        assert!([None, line_marked("endless")].contains(&waiting.faults[0].frames[0].line));
        device.run("count_to", launch, &[Pointer(cell), value(100)]);
    }
}

#[test]
fn reaching_unreachable_code_ends_the_launch() {
    let mut device = Device::new(FAULTS[1]);
    let [clear, set] = [0, 1].map(|flag| device.put(&[flag]));
    device.run("unreachable", line(1, 1), &[Pointer(clear)]);
    assert!(matches!(
        only_fault(&device.launch("unreachable", line(1, 1), &[Pointer(set)])),
        FaultKind::Aborted { .. }
    ));
}

#[test]
fn an_unsupported_instruction_fails_only_the_launches_that_reach_it() {
    for mut device in devices(FAULTS) {
        let out = device.zeros::<f32>(4);
        let arguments = |wanted: i32| [value(0_u64), Pointer(out), value(wanted)];
        device.run("read_pipe_if", line(1, 1), &arguments(0));
        let outcome = device.launch("read_pipe_if", line(1, 1), &arguments(1));
        assert_eq!(only_fault(&outcome).to_string(), "cannot run OpReadPipe");
        assert_eq!(device.program.kernel("read_pipe_if").unwrap().unsupported(), ["OpReadPipe"]);
    }
}

#[test]
fn a_launch_that_does_not_fit_runs_nothing() {
    let mut device = Device::new(FAULTS[0]);
    let out = device.zeros::<i32>(4);
    let right = [Pointer(out), value(0_i64)];
    let cases = [
        (line(1, 1), &right[..1], "it takes 2 arguments and was given 1"),
        (line(1, 1), &[Pointer(out), value(0_i32)], "argument 1 does not fit"),
        (line(1, 1), &[Local(4), value(0_i64)], "argument 0 does not fit"),
        (line(1, 0), &right, "a group of 0 x 1 x 1"),
        (Launch::new([1; 3], [u32::MAX; 3]), &right, "is not of 1 to 8192 work-items"),
        (line(1, 1).sub_group_size(12), &right, "sub-group size 12"),
    ];
    for (launch, arguments, reason) in cases {
        let outcome = device.launch("store_in_callee", launch, arguments);
        assert!(
            matches!(only_fault(&outcome), FaultKind::InvalidLaunch { reason: given, .. } if given.contains(reason)),
            "{outcome:?}"
        );
    }
    device.run("store_in_callee", Launch::new([u32::MAX, 0, u32::MAX], [1; 3]), &right);
    assert_eq!(device.get::<i32>(out), [0; 4]);
}
