//! The kernels of `groups.cl`.

use ze_spirv::Argument::{Local, Pointer};

use crate::device::{GROUPS, devices, line};
use crate::random::numbers;

#[test]
fn a_barrier_in_a_callee_after_work_items_have_parted() {
    let input = numbers(192, 0..1000);
    for mut device in devices(GROUPS) {
        let (values, sums) = (device.put(&input), device.zeros::<i32>(3));
        device.run("tree_sum", line(3, 64), &[Pointer(values), Pointer(sums), Local(256)]);
        assert!(
            device
                .get::<i32>(sums)
                .into_iter()
                .eq(input.chunks(64).map(|group| group.iter().sum::<i32>()))
        );
    }
}

#[test]
fn reductions_scans_and_votes() {
    // Groups of 44 end in a sub-group that is not full.
    let input = numbers(88, -100..100);
    for (kernel, sub_group, team) in [
        ("work_groups", 16, 44),
        ("sub_groups", 8, 8),
        ("sub_groups", 16, 16),
        ("sub_groups", 32, 32),
    ] {
        let row = |team: &[i32], own: usize| {
            [
                team.iter().sum(),
                *team[..=own].iter().max().unwrap(),
                team[..own].iter().copied().min().unwrap_or(i32::MAX),
                team[..own].iter().sum(),
                *team.iter().min_by_key(|value| value.cast_unsigned()).unwrap(),
                team[2],
                team.iter().any(|&value| value > 90).into(),
                team.iter().all(|&value| value > -90).into(),
            ]
        };
        let teams = input.chunks(44).flat_map(|group| group.chunks(team));
        let expected: Vec<_> =
            teams.flat_map(|team| (0..team.len()).map(move |own| row(team, own))).collect();
        for mut device in devices(GROUPS) {
            let buffers = [device.put(&input), device.zeros::<[i32; 8]>(88)];
            device.run(kernel, line(2, 44).sub_group_size(sub_group), &buffers.map(Pointer));
            assert_eq!(device.get::<[i32; 8]>(buffers[1]), expected, "{kernel} of {team}");
        }
    }
}

#[test]
fn intel_shuffles_and_blocks_at_the_required_size() {
    let input = numbers(64, 0..1000);
    for mut device in devices(GROUPS) {
        let buffers = [device.put(&input), device.zeros::<[i32; 4]>(32), device.zeros::<i32>(64)];
        device.run("intel", line(2, 16).sub_group_size(32), &buffers.map(Pointer));
        let expected = input[..32].chunks(8).flat_map(|team| {
            let two = move |at: usize, marked: usize| {
                team[at % 8] + if at / 8 == marked { 1000 } else { 0 }
            };
            (0..8).map(move |own| {
                [team[7 - own], team[own ^ 5], two(own + 3, 1), two(own + 8 - 3, 0)]
            })
        });
        assert_eq!(device.get::<[i32; 4]>(buffers[1]), expected.collect::<Vec<_>>());
        assert_eq!(
            device.get::<i32>(buffers[2]),
            (0..64).map(|at| input[at ^ 8]).collect::<Vec<_>>()
        );
    }
}

#[test]
fn only_the_work_items_that_are_there_take_part() {
    let input: Vec<u32> = numbers(64, 0..100).into_iter().map(i32::cast_unsigned).collect();
    let row = |team: &[u32], own: usize| {
        let there = || (0..16).filter(|&lane| team[lane] % 2 == 1);
        let mut row = [0, 0, 0, 0, 0, 0, 0, 0, team[own ^ 1], (2 << own) - 1];
        if let Some(first) = there().next().filter(|_| team[own] % 2 == 1) {
            let ballot: u32 = there().map(|lane| u32::from(team[lane] > 50) << lane).sum();
            row[..8].copy_from_slice(&[
                ballot,
                (own == first).into(),
                team[first],
                there().filter(|&lane| lane <= own).fold(0, |sum, lane| sum ^ team[lane]),
                (ballot % (1 << own)).count_ones(),
                there().all(|lane| team[lane] % 4 == team[own] % 4).into(),
                there().filter(|lane| lane / 4 == own / 4).map(|lane| team[lane]).product(),
                (ballot | 1).ilog2(),
            ]);
        }
        row
    };
    let expected: Vec<_> =
        input.chunks(16).flat_map(|team| (0..16).map(|own| row(team, own))).collect();
    for mut device in devices(GROUPS) {
        let buffers = [device.put(&input), device.zeros::<[u32; 10]>(64)];
        device.run("non_uniform", line(1, 64), &buffers.map(Pointer));
        assert_eq!(device.get::<[u32; 10]>(buffers[1]), expected);
    }
}

#[test]
fn asynchronous_copies() {
    let input = numbers(99, 0..1000);
    for mut device in devices(GROUPS) {
        let buffers = [device.put(&input), device.zeros::<i32>(50)];
        device.run("async_copies", line(1, 16), &buffers.map(Pointer));
        assert!(device.get::<i32>(buffers[1]).iter().eq(input.iter().step_by(2)));
    }
}

#[test]
fn atomics_lose_no_update() {
    let input = numbers(96, -100..100);
    let all = || input.iter().copied();
    let expected = [
        -all().sum::<i32>(),
        all().min().unwrap(),
        all().max_by_key(|value| value.cast_unsigned()).unwrap(),
        all().fold(0, |sum, value| sum ^ value),
        all().fold(0, |sum, value| sum | value & 0x55),
        all().map(|value| value * value).sum(),
        96,
    ];
    for mut device in devices(GROUPS) {
        let buffers = [
            device.put(&input),
            device.zeros::<i32>(7),
            device.zeros::<u64>(1),
            device.zeros::<u32>(96),
        ];
        device.run("atomics", line(3, 32), &buffers.map(Pointer));
        assert_eq!(device.get::<i32>(buffers[1]), expected);
        assert_eq!(device.get::<u64>(buffers[2]), [96 << 32]);
        assert_eq!(device.get::<u32>(buffers[3]), [1; 96]);
    }
}

#[test]
fn the_holder_of_a_lock_gets_a_turn() {
    for mut device in devices(GROUPS) {
        for (kernel, size) in [("lock_for_sub_group", 64), ("lock_for_item", 2)] {
            let buffers = [(); 2].map(|()| device.zeros::<u32>(1));
            device.run(kernel, line(2, size), &buffers.map(Pointer));
            assert_eq!(device.get::<u32>(buffers[1]), [2 * size], "{kernel}");
        }
    }
}

#[test]
fn a_group_may_wait_for_a_later_one() {
    for mut device in devices(GROUPS) {
        let buffers = [device.zeros::<i32>(1), device.zeros::<i32>(8)];
        device.run("meet_all_groups", line(4, 32), &buffers.map(Pointer));
        assert_eq!(device.get::<i32>(buffers[1]), [1, 2, 3, 4, 4, 3, 2, 1]);
    }
}
