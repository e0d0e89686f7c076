//! Instructions that other compilers emit and clang 15 does not.

use spirv::{BuiltIn, Decoration, LinkageType, Op, Scope, StorageClass};
use ze_spirv::Argument::Pointer;
use ze_spirv::{FaultKind, Outcome};

use crate::assembler::Type::{Float, Int};
use crate::assembler::{Assembler, Id, string};
use crate::device::{Device, line, only_fault};

fn launch(kernel: Assembler) -> Outcome {
    let mut device = Device::new(&kernel.finish());
    let cells = device.zeros::<u64>(4);
    device.launch("main", line(1, 1), &[Pointer(cells)])
}

fn import(kernel: &mut Assembler, name: &str, ty: Id) -> Id {
    let function = kernel.function(ty, None);
    kernel.decorate(
        function,
        Decoration::LinkageAttributes,
        &[string(name), vec![LinkageType::Import as u32]].concat(),
    );
    function
}

#[test]
fn wide_arithmetic_gives_both_halves() {
    let (a, b) = (0xf000_0003_u32, 0xf800_0005_u32);
    let cases = [
        (Op::IAddCarry, u64::from(a) + u64::from(b)),
        (Op::ISubBorrow, 1 << 32 | u64::from(a.wrapping_sub(b))),
        (Op::UMulExtended, u64::from(a) * u64::from(b)),
        (
            Op::SMulExtended,
            (i64::from(a.cast_signed()) * i64::from(b.cast_signed())).cast_unsigned(),
        ),
    ];
    for (op, expected) in cases {
        let mut kernel = Assembler::new();
        let uint = kernel.ty(Int(32));
        let pair = kernel.declare(Op::TypeStruct, &[uint, uint]);
        let operands = [0, 1].map(|cell| kernel.load(cell, uint));
        let result = kernel.compute(op, pair, &operands);
        kernel.give(pair, result);
        assert_eq!(kernel.evaluate(&[[a.into(), b.into(), 0]]), [expected], "{op:?}");
    }
}

#[test]
fn bit_fields_and_packed_dot_products() {
    let cases: [(Op, &[u64], u64); 6] = [
        (Op::BitFieldUExtract, &[0x1234_a678, 12, 4], 0xa),
        (Op::BitFieldSExtract, &[0x1234_a678, 12, 4], 0xffff_fffa),
        (Op::BitFieldInsert, &[0x1234_5678, 0xfab, 8, 8], 0x1234_ab78),
        (Op::UDot, &[0x0102_03ff, 0x0101_0102], 1 + 2 + 3 + 510),
        (Op::SDot, &[0x0102_03ff, 0x0101_0102], 1 + 2 + 3 - 2),
        (Op::SDotAccSat, &[0x7f, 0x7f, 0x7fff_ff00], 0x7fff_ffff),
    ];
    for (op, operands, expected) in cases {
        let mut kernel = Assembler::new();
        let uint = kernel.ty(Int(32));
        let mut ids = vec![kernel.load(0, uint)];
        ids.extend(operands[1..].iter().map(|&operand| kernel.constant(32, operand)));
        let result = kernel.compute(op, uint, &ids);
        kernel.give(uint, result);
        assert_eq!(kernel.evaluate(&[[operands[0], 0, 0]]), [expected], "{op:?}");
    }
}

#[test]
fn atomics_on_floats() {
    for (op, expected) in
        [(Op::AtomicFAddEXT, -1.0_f64), (Op::AtomicFMinEXT, -2.5), (Op::AtomicFMaxEXT, 1.5)]
    {
        let mut kernel = Assembler::new();
        let double = kernel.ty(Float(64));
        let [start, operand] = [0, 1].map(|cell| kernel.load(cell, double));
        kernel.give(double, start);
        let operands =
            [kernel.cell(3, double), kernel.constant(32, 1), kernel.constant(32, 0), operand];
        kernel.compute(op, double, &operands);
        assert_eq!(
            kernel.evaluate(&[[1.5, -2.5, 0.0].map(f64::to_bits)]),
            [expected.to_bits()],
            "{op:?}"
        );
    }
}

#[test]
fn a_built_in_can_be_indexed_through_a_pointer() {
    let mut kernel = Assembler::new();
    let ulong = kernel.ty(Int(64));
    let vector = kernel.declare(Op::TypeVector, &[ulong, 3]);
    let [whole, part] = [vector, ulong].map(|ty| kernel.pointer(StorageClass::CrossWorkgroup, ty));
    let size = kernel.global(Op::Variable, whole, &[StorageClass::CrossWorkgroup as u32]);
    kernel.decorate(size, Decoration::BuiltIn, &[BuiltIn::GlobalSize as u32]);
    let axis = kernel.load(0, ulong);
    let address = kernel.compute(Op::InBoundsAccessChain, part, &[size, axis]);
    let value = kernel.compute(Op::Load, ulong, &[address]);
    kernel.give(ulong, value);
    assert_eq!(kernel.evaluate(&[[1, 0, 0], [0, 0, 0], [2, 0, 0]]), [1, 3, 1]);
}

#[test]
fn openmp_imports_the_work_item_functions() {
    let mut kernel = Assembler::new();
    let ulong = kernel.ty(Int(64));
    let operands = [import(&mut kernel, "_Z14get_local_sizej", ulong), kernel.load(0, ulong)];
    let value = kernel.compute(Op::FunctionCall, ulong, &operands);
    kernel.give(ulong, value);
    assert_eq!(kernel.evaluate(&[[0, 0, 0], [1, 0, 0], [7, 0, 0]]), [3, 1, 1]);
}

#[test]
fn each_work_item_calls_through_its_own_pointer() {
    let mut kernel = Assembler::new();
    let (ulong, bool) = (kernel.ty(Int(64)), kernel.ty(crate::assembler::Type::Bool));
    let pointer = kernel.pointer(StorageClass::CodeSectionINTEL, ulong);
    let [twice, square] = [Op::IAdd, Op::IMul].map(|op| {
        let function =
            kernel.function(ulong, Some(&|kernel, _, x| kernel.compute(op, ulong, &[x, x])));
        kernel.global(Op::ConstantFunctionPointerINTEL, pointer, &[function])
    });
    let (x, wanted) = (kernel.load(0, ulong), kernel.load(1, bool));
    let chosen = kernel.compute(Op::Select, pointer, &[wanted, square, twice]);
    let value = kernel.compute(Op::FunctionPointerCallINTEL, ulong, &[chosen, x]);
    kernel.give(ulong, value);
    assert_eq!(kernel.evaluate(&[[5, 0, 0], [6, 1, 0], [7, 0, 0]]), [10, 36, 14]);
}

#[test]
fn a_barrier_for_the_whole_device() {
    let mut kernel = Assembler::new();
    let (ulong, device, relaxed) =
        (kernel.ty(Int(64)), kernel.constant(32, Scope::Device as u64), kernel.constant(32, 0));
    let pointer = kernel.pointer(StorageClass::CrossWorkgroup, ulong);
    let count = kernel.global(Op::Variable, pointer, &[StorageClass::CrossWorkgroup as u32]);
    kernel.compute(Op::AtomicIIncrement, ulong, &[count, device, relaxed]);
    kernel.effect(Op::ControlBarrier, &[device, device, relaxed]);
    let arrived = kernel.compute(Op::Load, ulong, &[count]);
    kernel.give(ulong, arrived);
    assert_eq!(kernel.evaluate(&[[0; 3]; 192]), [192; 192]);
}

#[test]
fn an_array_of_variable_length() {
    for (length, fits) in [(100_u64, true), (100_000, false)] {
        let mut kernel = Assembler::new();
        let ulong = kernel.ty(Int(64));
        let pointer = kernel.pointer(StorageClass::Function, ulong);
        let (count, last) = (kernel.load(0, ulong), kernel.constant(64, length - 1));
        let array = kernel.compute(Op::VariableLengthArrayINTEL, pointer, &[count]);
        let element = kernel.compute(Op::PtrAccessChain, pointer, &[array, last]);
        kernel.effect(Op::Store, &[element, count]);
        let mut device = Device::new(&kernel.finish());
        let cells = device.put(&[length]);
        let outcome = device.launch("main", line(1, 1), &[Pointer(cells)]);
        assert_eq!((outcome.completed, outcome.faults.is_empty()), (fits, fits));
    }
}

#[test]
fn a_failed_assertion_ends_the_launch_with_its_text() {
    let mut kernel = Assembler::new();
    let (ulong, line_number) = (kernel.ty(Int(64)), kernel.constant(32, 12));
    let operands = [
        import(&mut kernel, "__devicelib_assert_fail", ulong),
        kernel.cell(0, ulong),
        kernel.cell(1, ulong),
        line_number,
    ];
    kernel.compute(Op::FunctionCall, ulong, &operands);
    let mut device = Device::new(&kernel.finish());
    let cells = device.put(b"n > 0\0\0\0a.cpp\0");
    let outcome = device.launch("main", line(1, 1), &[Pointer(cells)]);
    assert_eq!(only_fault(&outcome).to_string(), "assertion `n > 0` failed at a.cpp:12");
}

#[test]
fn what_cannot_run_is_named() {
    type Write = fn(&mut Assembler, Id);
    let cases: [(&str, Write); 5] = [
        ("opcode 65000", |kernel, _| kernel.raw(65000, &[])),
        ("OpEmitVertex", |kernel, _| kernel.effect(Op::EmitVertex, &[])),
        ("OpTypeInt of 128 bits", |kernel, _| {
            let wide = kernel.ty(Int(128));
            kernel.load(0, wide);
        }),
        ("a call to `missing`, which no module defines", |kernel, ulong| {
            let operands = [import(kernel, "missing", ulong), kernel.load(0, ulong)];
            kernel.compute(Op::FunctionCall, ulong, &operands);
        }),
        ("recursion more than 256 calls deep", |kernel, ulong| {
            let function = kernel.function(
                ulong,
                Some(&|kernel, itself, x| kernel.compute(Op::FunctionCall, ulong, &[itself, x])),
            );
            let operands = [function, kernel.load(0, ulong)];
            kernel.compute(Op::FunctionCall, ulong, &operands);
        }),
    ];
    for (name, write) in cases {
        let mut kernel = Assembler::new();
        let ulong = kernel.ty(Int(64));
        write(&mut kernel, ulong);
        let outcome = launch(kernel);
        assert!(
            matches!(only_fault(&outcome), FaultKind::Unsupported { what, .. } if what == name),
            "{outcome:?}"
        );
        assert!(!outcome.completed);
    }
}

/// Inlining this would take 2^40 instructions.
#[test]
fn a_function_is_lowered_once_however_often_it_is_called() {
    let mut kernel = Assembler::new();
    let ulong = kernel.ty(Int(64));
    let leaf = kernel.function(ulong, Some(&|_, _, x| x));
    let root = (0..40).fold(leaf, |callee, _| {
        kernel.function(
            ulong,
            Some(&|kernel, _, x| {
                (0..2).fold(x, |x, _| kernel.compute(Op::FunctionCall, ulong, &[callee, x]))
            }),
        )
    });
    let operands = [root, kernel.load(0, ulong)];
    kernel.compute(Op::FunctionCall, ulong, &operands);
    let mut device = Device::new(&kernel.finish());
    let cells = device.zeros::<u64>(4);
    let outcome = device.launch("main", line(1, 1).step_limit(1000), &[Pointer(cells)]);
    assert!(matches!(only_fault(&outcome), FaultKind::StepLimit { limit: 1000, .. }));
}
