//! Reading, specialising and linking modules.

use spirv::{Decoration, Op, StorageClass};
use ze_spirv::Argument::Pointer;
use ze_spirv::{Module, Parameter, Program};

use crate::assembler::Assembler;
use crate::assembler::Type::{Bool, Int};
use crate::device::{ALGEBRA, Device, GROUPS, IMAGES, LANGUAGE, line, only_fault};

const IMPORTER: &[u8] = include_bytes!("../kernels/importer.spv");
const EXPORTER: &[u8] = include_bytes!("../kernels/exporter.spv");

fn log(binary: &[u8]) -> String {
    Module::parse(binary).unwrap_err().to_string()
}

#[test]
fn signatures() {
    for build in 0..2 {
        let program = Program::link(
            &[ALGEBRA, LANGUAGE, GROUPS, IMAGES]
                .map(|builds| Module::parse(builds[build]).unwrap()),
        );
        let kernel = |name| program.kernel(name).unwrap();
        assert_eq!(
            kernel("by_value").parameters(),
            [64, 16, 1].map(|size| Parameter::Value { size })
        );
        assert_eq!(
            kernel("tree_sum").parameters(),
            [Parameter::Pointer, Parameter::Pointer, Parameter::Local]
        );
        assert_eq!(kernel("sample").parameters()[..2], [Parameter::Image, Parameter::Sampler]);
        assert_eq!(
            (kernel("ids").required_group_size(), kernel("saxpy").required_group_size()),
            (Some([4, 3, 2]), None)
        );
        assert_eq!(
            (kernel("intel").required_sub_group_size(), kernel("saxpy").required_sub_group_size()),
            (Some(8), None)
        );
        assert_eq!(
            (kernel("matmul").local_memory_size(), kernel("tree_sum").local_memory_size()),
            (2048, 0)
        );
        assert!(kernel("private_sort").private_memory_size() >= 32);
        assert!(program.kernel("put").is_none());
    }
}

#[test]
fn imports_are_resolved_in_either_order() {
    for binaries in [[IMPORTER, EXPORTER], [EXPORTER, IMPORTER]] {
        let mut device = Device::linking(&binaries.map(|binary| Module::parse(binary).unwrap()));
        assert!(device.program.unresolved().is_empty());
        let out = device.zeros::<i32>(3);
        device.run("linked", line(1, 3), &[Pointer(out)]);
        assert_eq!(device.get::<i32>(out), [1000, 1007, 1014]);
    }
}

#[test]
fn a_missing_import_fails_only_the_kernel_that_needs_it() {
    let mut device = Device::new(IMPORTER);
    assert_eq!(device.program.unresolved(), ["base", "scaled"]);
    let out = device.zeros::<i32>(1);
    let outcome = device.launch("linked", line(1, 1), &[Pointer(out)]);
    assert_eq!(
        only_fault(&outcome).to_string(),
        "cannot run a call to `scaled`, which no module defines"
    );
    device.run("alone", line(1, 1), &[Pointer(out)]);
}

#[test]
fn specialisation_reaches_expressions_and_array_lengths() {
    let mut kernel = Assembler::new();
    let (bool, ulong, two) = (kernel.ty(Bool), kernel.ty(Int(64)), kernel.constant(64, 2));
    let (flag, count) = (
        kernel.global(Op::SpecConstantFalse, bool, &[]),
        kernel.global(Op::SpecConstant, ulong, &[3, 0]),
    );
    kernel.decorate(flag, Decoration::SpecId, &[10]);
    kernel.decorate(count, Decoration::SpecId, &[20]);
    let doubled = kernel.global(Op::SpecConstantOp, ulong, &[Op::IMul as u32, count, two]);
    let length =
        kernel.global(Op::SpecConstantOp, ulong, &[Op::Select as u32, flag, doubled, count]);
    let array = kernel.declare(Op::TypeArray, &[ulong, length]);
    let pointer = kernel.pointer(StorageClass::Function, array);
    let zeros = kernel.global(Op::ConstantNull, array, &[]);
    kernel.compute(Op::Variable, pointer, &[StorageClass::Function as u32, zeros]);
    kernel.give(ulong, length);
    let binary = kernel.finish();

    for (flag, count, expected) in [(None, None, 3), (Some(1), None, 6), (Some(1), Some(50), 100)] {
        let given = |id, size| match (id, size) {
            (10, 1) => flag,
            (20, 8) => count,
            other => panic!("asked for {other:?}"),
        };
        let mut device = Device::linking(&[Module::parse_specialized(&binary, given).unwrap()]);
        let cells = device.zeros::<u64>(4);
        device.run("main", line(1, 1), &[Pointer(cells)]);
        assert_eq!(device.get::<u64>(cells)[3], expected);
        assert_eq!(device.program.kernels()[0].private_memory_size(), 8 * expected);
    }
}

#[test]
fn constant_expressions_work_on_vectors() {
    let mut kernel = Assembler::new();
    let short = kernel.ty(Int(16));
    let vector = kernel.declare(Op::TypeVector, &[short, 4]);
    let members = [1, 2, 3, 4].map(|value| kernel.constant(16, value));
    let (counting, zeros) = (
        kernel.global(Op::SpecConstantComposite, vector, &members),
        kernel.global(Op::ConstantNull, vector, &[]),
    );
    let mut expression = |ty, op: Op, operands: &[u32]| {
        kernel.global(Op::SpecConstantOp, ty, &[&[op as u32], operands].concat())
    };
    let squares = expression(vector, Op::IMul, &[counting, counting]);
    let nine = expression(short, Op::CompositeExtract, &[squares, 2]);
    let sparse = expression(vector, Op::CompositeInsert, &[nine, zeros, 1]);
    let mixed = expression(vector, Op::VectorShuffle, &[squares, sparse, 3, 5, 4, 1]);
    kernel.give(vector, mixed);
    assert_eq!(kernel.evaluate(&[[0; 3]]), [bytemuck::cast::<_, u64>([16_u16, 9, 0, 4])]);
}

#[test]
fn a_small_module_cannot_ask_for_endless_work() {
    let mut kernel = Assembler::new();
    let (byte, wide) = (kernel.ty(Int(8)), kernel.constant(64, 50_000));
    let array = kernel.declare(Op::TypeArray, &[byte, wide]);
    for _ in 0..2000 {
        kernel.compute(Op::Undef, array, &[]);
    }
    let unsupported = Device::new(&kernel.finish()).program.kernels()[0].unsupported();
    assert_eq!(unsupported, ["a kernel of more than 4194304 scalar instructions"]);

    let mut kernel = Assembler::new();
    let byte = (kernel.ty(Int(8)), kernel.constant(8, 1));
    let (ty, value) = (0..29).fold(byte, |(ty, value), _| {
        let pair = kernel.declare(Op::TypeStruct, &[ty, ty]);
        (pair, kernel.global(Op::ConstantComposite, pair, &[value, value]))
    });
    let pointer = kernel.pointer(StorageClass::CrossWorkgroup, ty);
    kernel.global(Op::Variable, pointer, &[StorageClass::CrossWorkgroup as u32, value]);
    assert!(log(&kernel.finish()).contains("more than 67108864 initial values"));
}

#[test]
fn either_byte_order_is_read() {
    let swapped: Vec<u8> = IMPORTER.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(Device::new(&swapped).program.kernels()[0].name(), "linked");
}

#[test]
fn a_module_cut_short_anywhere_is_refused() {
    for length in 0..IMPORTER.len() {
        assert!(
            log(&IMPORTER[..length]).starts_with("error: malformed SPIR-V: "),
            "at {length} bytes"
        );
    }
}

#[test]
fn the_log_names_the_cause() {
    let patched = |word: usize, value: u32| {
        let mut binary = IMPORTER.to_vec();
        binary[4 * word..][..4].copy_from_slice(&value.to_le_bytes());
        log(&binary)
    };
    assert!(log(b"kernel void source(void) {}").contains("magic number"));
    assert!(patched(1, 0x0002_0000).contains("version 2.0"));
    assert!(patched(3, u32::MAX).contains("more than 67108864 ids"));
    assert!(patched(3, 5).contains("outside the module's 5 ids"));
    assert!(patched(5, 17).contains("at word 5 has length 0"));

    type Write = fn(&mut Assembler);
    let cases: [(&str, Write); 6] = [
        ("types nest more than 256 deep", |kernel| {
            let byte = kernel.ty(Int(8));
            (0..300).fold(byte, |inner, _| kernel.declare(Op::TypeStruct, &[inner]));
        }),
        ("a type is larger than", |kernel| {
            let operands = [kernel.ty(Int(64)), kernel.constant(64, u64::MAX)];
            kernel.declare(Op::TypeArray, &operands);
        }),
        ("is used before it is defined", |kernel| {
            let itself = kernel.id() + 1;
            kernel.declare(Op::TypeStruct, &[itself]);
        }),
        ("is used and never defined", |kernel| {
            let (ty, nothing) = (kernel.ty(Int(8)), kernel.id());
            kernel.give(ty, nothing);
        }),
        ("which is not its block", |kernel| {
            let [nowhere, next] = [kernel.id(), kernel.id()];
            kernel.effect(Op::Branch, &[nowhere]);
            kernel.effect(Op::Label, &[next]);
        }),
        ("OpStore has too few operands", |kernel| kernel.effect(Op::Store, &[1])),
    ];
    for (cause, write) in cases {
        let mut kernel = Assembler::new();
        write(&mut kernel);
        let log = log(&kernel.finish());
        assert!(log.contains(cause), "{log}");
    }
}
