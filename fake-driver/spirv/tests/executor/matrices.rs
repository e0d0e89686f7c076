//! The matrices that a sub-group holds together.

use bytemuck::Pod;
use half::{bf16, f16};
use spirv::{Op, Scope, StorageClass};
use ze_spirv::Argument::Pointer;
use ze_spirv::{FaultKind, Outcome};

use crate::assembler::Type::{Float, Int};
use crate::assembler::{Assembler, Type};
use crate::device::{Device, line, only_fault};

#[derive(Clone, Copy, Debug)]
enum Layout {
    Rows,
    Columns,
    /// Each 32 bits hold a piece of a column.
    Packed,
}

/// `C = A * B + C`, where `A` has `m` rows of `k`, and `B` has `k` rows of `n` in this layout.
#[derive(Clone, Copy, Debug)]
struct Product {
    size: [usize; 3],
    layout: Layout,
    types: [Type; 2],
    flags: u32,
}

const SIGNED: u32 = 0xf;
const BFLOAT: u32 = 0x40;
const BYTES: Product =
    Product { size: [8, 16, 32], layout: Layout::Rows, types: [Int(8), Int(32)], flags: SIGNED };

impl Product {
    /// Where an element of `B` is, and the stride, with `packing` elements in 32 bits.
    fn place(self, row: usize, column: usize, packing: usize) -> (usize, usize) {
        let [_, n, k] = self.size;
        match self.layout {
            Layout::Rows => (row * n + column, n),
            Layout::Columns => (column * k + row, k),
            Layout::Packed => ((row / packing * n + column) * packing + row % packing, n * packing),
        }
    }

    /// The first three cells hold the addresses of the matrices, which are `char *` as in SYCL.
    fn kernel(self, stride_of_b: usize) -> Assembler {
        let (mut kernel, [m, n, k], [factor, sum]) = (Assembler::new(), self.size, self.types);
        let mut load = |cell, component, [rows, columns]: [usize; 2], layout: Layout, stride| {
            let (component, ulong) = (kernel.ty(component), kernel.ty(Int(64)));
            let [scope, rows, columns, role, layout, stride] =
                [Scope::Subgroup as usize, rows, columns, cell, layout as usize, stride]
                    .map(|number| kernel.constant(32, number as u64));
            let operands = [component, scope, rows, columns, role];
            let ty = kernel.declare(Op::TypeCooperativeMatrixKHR, &operands);
            let byte = kernel.ty(Int(8));
            let pointer = kernel.pointer(StorageClass::CrossWorkgroup, byte);
            let address = kernel.load(cell as u64, ulong);
            let place = [kernel.compute(Op::ConvertUToPtr, pointer, &[address]), layout, stride];
            (kernel.compute(Op::CooperativeMatrixLoadKHR, ty, &place), ty, place)
        };
        let (a, ..) = load(0, factor, [m, k], Layout::Rows, k);
        let (b, ..) = load(1, factor, [k, n], self.layout, stride_of_b);
        let (c, ty, [address, layout, stride]) = load(2, sum, [m, n], Layout::Rows, n);
        let result = kernel.compute(Op::CooperativeMatrixMulAddKHR, ty, &[a, b, c, self.flags]);
        kernel.effect(Op::CooperativeMatrixStoreKHR, &[address, result, layout, stride]);
        kernel
    }

    fn launch<F: Pod, S: Pod>(self, a: &[F], b: &[F], c: &[S], items: u32) -> (Outcome, Vec<S>) {
        let stride = self.place(0, 0, 4 / size_of::<F>()).1;
        let mut device = Device::new(&self.kernel(stride).finish());
        let addresses = [device.put(a), device.put(b), device.put(c), 0];
        let cells = device.put(&[addresses; 16]);
        (device.launch("main", line(1, items), &[Pointer(cells)]), device.get(addresses[2]))
    }

    /// The numbers are small, so that every type holds the factors and the sums exactly.
    #[track_caller]
    fn check<F: Pod, S: Pod>(self, factor: fn(i8) -> F, value: fn(F) -> i32, sum: fn(i32) -> S) {
        let [m, n, k] = self.size;
        let numbers = |count, step| (0..count).map(move |it| factor((it * step % 23) as i8 - 11));
        let (a, b) = (Vec::from_iter(numbers(m * k, 5)), Vec::from_iter(numbers(k * n, 7)));
        let c = Vec::from_iter((0..m * n).map(|it| sum(it as i32)));
        let expected = Vec::from_iter((0..m * n).map(|index| {
            let in_b = |step| self.place(step, index % n, 4 / size_of::<F>()).0;
            let term = |step| value(a[index / n * k + step]) * value(b[in_b(step)]);
            sum((0..k).map(term).sum::<i32>() + index as i32)
        }));
        let (outcome, result) = self.launch(&a, &b, &c, 16);
        assert_eq!(outcome.faults, [], "{self:?}");
        let bits = bytemuck::cast_slice::<S, u32>;
        assert_eq!(bits(&result), bits(&expected), "{self:?}");
    }
}

#[test]
fn products_in_every_layout_and_of_sizes_that_a_sub_group_does_not_divide() {
    for layout in [Layout::Rows, Layout::Columns, Layout::Packed] {
        for size in [[8, 16, 32], [2, 8, 8], [3, 5, 4], [1, 32, 4]] {
            Product { size, layout, ..BYTES }.check(|it| it, i32::from, |it| it);
        }
    }
}

#[test]
fn the_flags_and_the_types_say_what_the_elements_mean() {
    let of = |types, flags| Product { size: [4, 16, 8], layout: Layout::Packed, types, flags };
    let float = |it| it as f32;
    of([Int(8), Int(32)], 0).check(i8::cast_unsigned, i32::from, |it| it);
    of([Float(16), Float(32)], 0).check(
        |it| f16::from(it).to_bits(),
        |it| f16::from_bits(it).to_f32() as i32,
        float,
    );
    of([Int(16), Float(32)], BFLOAT).check(
        |it| bf16::from(it).to_bits(),
        |it| bf16::from_bits(it).to_f32() as i32,
        float,
    );
    of([Float(32), Float(32)], 0).check(f32::from, |it| it as i32, float);
}

#[test]
fn a_matrix_needs_all_its_memory_and_a_whole_sub_group() {
    let (a, b, c) = ([1_i8; 8 * 32], [1_i8; 32 * 16], [0_i32; 8 * 16]);
    let short = BYTES.launch(&a, &b, &c[1..], 16).0;
    assert!(short.faults.iter().any(|it| matches!(it.kind, FaultKind::OutOfBounds { .. })));
    let partial = BYTES.launch(&a, &b, &c, 12).0;
    assert!(format!("{:?}", only_fault(&partial)).contains("a full sub-group of 16"));
}
