//! The kernels of `language.cl`.

use ze_spirv::Argument::{self, Pointer};
use ze_spirv::{Launch, Module};

use crate::device::{Device, LANGUAGE, devices, line, value};
use crate::random;

/// Runs a kernel that gives one `uint` for each id, in groups of several sizes.
#[track_caller]
fn check(kernel: &str, expected: fn(u32) -> u32) {
    for mut device in devices(LANGUAGE) {
        for size in [1, 5, 60] {
            let out = device.zeros::<u32>(120);
            device.run(kernel, line(120 / size, size), &[Pointer(out)]);
            assert_eq!(
                device.get::<u32>(out),
                (0..120).map(expected).collect::<Vec<_>>(),
                "groups of {size}"
            );
        }
    }
}

#[test]
fn work_items_leave_a_loop_at_different_times() {
    check("collatz", |id| {
        std::iter::successors(Some(id + 1), |&n| {
            (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 })
        })
        .count() as u32
            - 1
    });
}

#[test]
fn phis_are_assigned_at_once() {
    check("euclid", |id| {
        (1..=360)
            .rfind(|&divisor| {
                360_u32.is_multiple_of(divisor) && (id * 37 + 5).is_multiple_of(divisor)
            })
            .unwrap()
    });
}

#[test]
fn break_continue_and_goto() {
    check("nested_loops", |id| {
        let mut hash = id;
        for i in 0..id % 7 {
            for j in 0..u32::MAX {
                hash = hash.wrapping_mul(31).wrapping_add(j);
                match hash {
                    _ if hash.is_multiple_of(5) => break,
                    _ if hash.is_multiple_of(11) => return hash,
                    _ if j % 2 == 0 => hash ^= i,
                    _ => {}
                }
            }
        }
        hash.wrapping_add(1000)
    });
}

#[test]
fn a_loop_with_two_ways_in() {
    check("irreducible", |id| {
        (0..=id % 9).fold(
            id,
            |value, step| if (id + step) % 2 == 0 { value * 3 + 1 } else { value ^ value >> 2 },
        )
    });
}

#[test]
fn mutual_recursion() {
    fn even(n: u32, total: &mut u32) -> u32 {
        let mut own = n;
        if n > 0 {
            *total += odd(n - 1, &mut own) + odd(n / 4, &mut own);
        }
        own
    }
    fn odd(n: u32, total: &mut u32) -> u32 {
        if n == 0 { 1 } else { even(n - 1, total) ^ n }
    }
    check("recursion", |id| {
        let mut total = 0;
        even(id % 20, &mut total) * 7 + total
    });
}

#[test]
fn a_generic_pointer_knows_its_space() {
    check("generic_pointers", |id| [1011, 2012, 3014][id as usize % 3]);
}

#[test]
fn a_switch_on_64_bits() {
    for mut device in devices(LANGUAGE) {
        let out = device.put(&[99_i64; 10]);
        device.run("switches", line(1, 10), &[Pointer(out)]);
        assert_eq!(device.get::<i64>(out), [0, 1, -2, 10, 4, -5, -6, -7, 99, -9]);
    }
}

#[test]
fn arguments_by_value() {
    for mut device in devices(LANGUAGE) {
        let out = device.zeros::<i32>(12);
        let (steps, vector) = ([1_i16, -2, 3], [10_000, 20_000, 30_000, 40_000]);
        let mut settings = vec![0xff; 64];
        settings[0] = 5;
        settings[8..16].copy_from_slice(&2.5_f64.to_le_bytes());
        settings[16..22].copy_from_slice(bytemuck::bytes_of(&steps));
        settings[40..44].copy_from_slice(&8_f32.to_le_bytes());
        settings[48..56].copy_from_slice(&out.to_le_bytes());
        // oneMKL passes more bytes than an argument has.
        device.run(
            "by_value",
            line(3, 4),
            &[Argument::Value(settings), value(vector), value(0x7700_00c8_u32)],
        );
        let expected = (0..12)
            .map(|id| 5 + id as i32 + 20 + 201 * i32::from(steps[id % 3]) + vector[id % 4] + 200);
        assert_eq!(device.get::<i32>(out), expected.collect::<Vec<_>>());
    }
}

#[test]
fn each_work_item_has_its_own_array() {
    let mut random = random::generator();
    for mut device in devices(LANGUAGE) {
        let mut rows: Vec<[u32; 8]> = (0..32).map(|_| [(); 8].map(|()| random.u32(..))).collect();
        let data = device.put(&rows);
        device.run("private_sort", line(2, 16), &[Pointer(data)]);
        rows.iter_mut().for_each(|row| row.sort_unstable());
        assert_eq!(device.get::<[u32; 8]>(data), rows);
    }
}

#[test]
fn bit_casts_and_packed_structs() {
    for mut device in devices(LANGUAGE) {
        let inputs = [0x0102_0304_0506_0708_u64, 0xf1f2_f3f4_f5f6_f7f8];
        let buffers = [device.put(&inputs), device.zeros::<u64>(2), device.zeros::<u8>(10)];
        device.run("bit_casts", line(1, 2), &buffers.map(Pointer));
        assert_eq!(device.get::<u64>(buffers[1]), inputs.map(u64::swap_bytes));
        assert_eq!(device.get::<u8>(buffers[2]), [0, 6, 5, 4, 3, 0, 0xf6, 0xf5, 0xf4, 0xf3]);
    }
}

#[test]
fn ids_in_three_dimensions_with_an_offset() {
    let (groups, size, offset) = ([2, 1, 3], [4, 3, 2], [100, 1 << 40, 7]);
    for mut device in devices(LANGUAGE) {
        let out = device.zeros::<u64>(144 * 23);
        device.run("ids", Launch::new(groups, size).offset(offset), &[Pointer(out)]);
        let (groups, size) = (groups.map(u64::from), size.map(u64::from));
        for (linear, row) in (0..).zip(device.get::<u64>(out).chunks(23)) {
            let id = [linear % 8, linear / 8 % 3, linear / 24];
            let axes = (0..3).flat_map(|k| {
                [
                    id[k] + offset[k],
                    id[k] % size[k],
                    id[k] / size[k],
                    groups[k] * size[k],
                    size[k],
                    groups[k],
                    offset[k],
                ]
            });
            assert_eq!(
                row,
                axes.chain([id[0] % 4 + 4 * id[1] + 12 * (id[2] % 2), 3]).collect::<Vec<_>>()
            );
        }
    }
}

#[test]
fn globals_start_as_declared_and_outlive_a_launch() {
    for binary in LANGUAGE {
        let module = Module::parse(binary).unwrap();
        let totals =
            module.globals().iter().find(|global| global.name == "totals").unwrap().clone();
        let mut device = Device::linking(&[module]);
        device.run("globals", line(1, 5), &[]);
        device.run("globals", line(1, 2), &[]);
        assert_eq!(totals.size, 8);
        assert_eq!(device.get::<i32>(device.data[0] + totals.offset)[..2], [100, 200 + 28 + 5]);
    }
}
