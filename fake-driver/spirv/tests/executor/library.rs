//! The kernels of `library.cl`.

use half::f16;
use ze_spirv::Argument::Pointer;

use crate::device::{LIBRARY, devices, line};

#[test]
fn vector_loads_shuffles_and_selects() {
    for mut device in devices(LIBRARY) {
        let buffers = [device.put(&[10_i16, -11, 12, -13, 6, 1, 11, 4]), device.zeros::<i16>(16)];
        device.run("vectors", line(1, 1), &buffers.map(Pointer));
        assert_eq!(
            device.get::<i16>(buffers[1]),
            [-11, 1, 0, 1, 6, -13, 0, 0, 11, -11, -13, 6, 10, 1, 12, 4]
        );
    }
}

#[test]
fn halves_in_memory() {
    for mut device in devices(LIBRARY) {
        // Halves from 2048 on are 2 apart, and the largest is 65504.
        let buffers = [
            device.put(&[2049.5_f32, -2048.5, 1e6]),
            device.zeros::<u16>(11),
            device.zeros::<f32>(4),
        ];
        device.run("halves", line(1, 1), &buffers.map(Pointer));
        let stored: Vec<f32> =
            device.get(buffers[1]).into_iter().map(|bits| f16::from_bits(bits).into()).collect();
        let infinity = f32::INFINITY;
        assert_eq!(
            stored,
            [
                2050.0, -2048.0, infinity, 2048.0, -2048.0, 65504.0, -2050.0, 0.0, 2050.0, -2048.0,
                infinity
            ]
        );
        assert_eq!(device.get::<f32>(buffers[2]), [2050.0, -2048.0, infinity, -2050.0]);
    }
}

#[test]
fn geometry() {
    let huge = 2_f32.powi(100);
    for mut device in devices(LIBRARY) {
        let input = [
            [2.0, -3.0, 6.0, 0.0],
            [3.0, -1.0, 4.0, 0.0],
            [3.0 * huge, 4.0 * huge, 0.0, 0.0],
            [f32::NEG_INFINITY, 5.0, 0.0, 0.0],
        ];
        let buffers = [device.put(&input), device.zeros::<[f32; 4]>(4)];
        device.run("geometry", line(1, 1), &buffers.map(Pointer));
        let expected = [
            [-6.0, 10.0, 7.0, 0.0],
            [2.0 / 7.0, -3.0 / 7.0, 6.0 / 7.0, 0.0],
            [33.0, 7.0, 3.0, 5.0 * huge],
            [-1.0, 0.0, 0.0, 0.0],
        ];
        assert_eq!(device.get::<[f32; 4]>(buffers[1]), expected);
    }
}

#[test]
fn functions_with_two_results() {
    let (input, root_pi) = ([5.5, -0.5], std::f64::consts::PI.sqrt());
    let gammas = [(945.0 / 32.0 * root_pi).ln(), (2.0 * root_pi).ln()];
    let expected = [
        [0.5, 0.5],
        [5.0, -1.0],
        [0.5, -0.5],
        [5.0, -0.0],
        input.map(f64::sin),
        input.map(f64::cos),
        [0.6875, -0.5],
        [-0.5, -0.5],
        gammas,
    ];
    for mut device in devices(LIBRARY) {
        let buffers = [device.put(&input), device.zeros::<f64>(18), device.zeros::<i32>(6)];
        device.run("two_results", line(1, 1), &buffers.map(Pointer));
        let got = device.get::<f64>(buffers[1]);
        assert!(
            got.iter()
                .zip(expected.as_flattened())
                .all(|(got, expected)| (got - expected).abs() < 1e-14),
            "{got:?}"
        );
        assert_eq!(device.get::<i32>(buffers[2]), [3, 0, 3, 0, 1, -1]);
    }
}

#[test]
fn work_items_print_in_order() {
    for mut device in devices(LIBRARY) {
        assert_eq!(
            device.run("greet", line(1, 3), &[]).output,
            b"item 0 of three\nitem 1 of three\nitem 2 of three\n"
        );
    }
}

/// All but the vectors are as glibc prints them.
#[test]
fn printf_formats() {
    let expected = [
        "[   42|42   |-0042|+42| 42|007|]",
        "[4294967295|0xff|0XFF|010|-56|65535|-5000000000|10000000000]",
        "[1.500000|2.67|  -3.142|+2.2    |3.|1.234568e+04|1.2E-04]",
        "[100000|1e+06|0.0001|1.234e-05|1.50000|1E-10]",
        "[0x1.8p+0|0x1.0p+0|0X1.FEP+7|0x0p+0|inf| -INF|  nan]",
        "[a|  b|xy|k   |%]",
        "[1,-2,3,4|0.5,2.0|0xa,0xff]",
    ];
    for mut device in devices(LIBRARY) {
        assert_eq!(
            String::from_utf8(device.run("formats", line(1, 1), &[]).output).unwrap(),
            expected.concat()
        );
    }
}
