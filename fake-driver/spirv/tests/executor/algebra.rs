//! The kernels of `algebra.cl`.

use ze_spirv::Argument::Pointer;
use ze_spirv::Launch;

use crate::device::{ALGEBRA, devices, line, value};
use crate::random::numbers;

#[test]
fn saxpy() {
    for mut device in devices(ALGEBRA) {
        let x: Vec<f32> = (0..512_u16).map(f32::from).collect();
        let (xs, ys) = (device.put(&x), device.put(&[0.25_f32; 512]));
        device.run("saxpy", line(2, 256), &[value(1.5_f32), Pointer(xs), Pointer(ys)]);
        assert!(device.get::<f32>(ys).into_iter().eq(x.iter().map(|x| 1.5 * x + 0.25)));
    }
}

#[test]
fn a_tiled_matrix_product() {
    const N: usize = 32;
    let values: Vec<f32> =
        numbers(2 * N * N, -9..10).into_iter().map(|value| value as f32).collect();
    let (a, b) = values.split_at(N * N);
    let expected: Vec<f32> =
        (0..N * N).map(|at| (0..N).map(|k| a[at / N * N + k] * b[k * N + at % N]).sum()).collect();
    for mut device in devices(ALGEBRA) {
        let [a, b, c] = [device.put(a), device.put(b), device.zeros::<f32>(N * N)];
        device.run(
            "matmul",
            Launch::new([2, 2, 1], [16, 16, 1]),
            &[Pointer(a), Pointer(b), Pointer(c), value(N as u32)],
        );
        assert_eq!(device.get::<f32>(c), expected);
    }
}
