//! Writes small modules, for what no compiler at hand emits and for every width of an instruction.

use spirv::{BuiltIn, Decoration, Op, OpenclStd100Op, StorageClass};
use ze_spirv::Argument::Pointer;

use crate::device::{Device, line};

pub(crate) type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    Bool,
    Int(u32),
    Float(u32),
}

/// A module with one kernel, `main(global ulong *cells)`, in which each work-item has four cells.
#[derive(Default)]
pub(crate) struct Assembler {
    ids: Id,
    annotations: Vec<u32>,
    globals: Vec<u32>,
    functions: Vec<u32>,
    body: Vec<u32>,
    /// The work-item's first cell.
    cells: Id,
}

/// Given a function's id and its parameter, computes its result.
type Body<'a> = &'a dyn Fn(&mut Assembler, Id, Id) -> Id;

const OPENCL: Id = 1;
const KERNEL: Id = 2;

pub(crate) fn encode(words: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | opcode);
    words.extend(operands);
}

pub(crate) fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Assembler {
    pub(crate) fn new() -> Self {
        let mut this = Self { ids: KERNEL, ..Self::default() };
        let (void, ulong) = (this.declare(Op::TypeVoid, &[]), this.ty(Type::Int(64)));
        let pointer = this.pointer(StorageClass::CrossWorkgroup, ulong);
        let input = this.pointer(StorageClass::Input, ulong);
        let built_in = this.global(Op::Variable, input, &[StorageClass::Input as u32]);
        this.decorate(built_in, Decoration::BuiltIn, &[BuiltIn::GlobalLinearId as u32]);
        let signature = this.declare(Op::TypeFunction, &[void, pointer]);
        this.effect(Op::Function, &[void, KERNEL, 0, signature]);
        let parameter = this.compute(Op::FunctionParameter, pointer, &[]);
        let entry = this.id();
        this.effect(Op::Label, &[entry]);
        let operands = [this.compute(Op::Load, ulong, &[built_in]), this.constant(64, 4)];
        let first = this.compute(Op::IMul, ulong, &operands);
        this.cells = this.compute(Op::PtrAccessChain, pointer, &[parameter, first]);
        this
    }

    pub(crate) fn id(&mut self) -> Id {
        self.ids += 1;
        self.ids
    }

    /// Something outside functions that has an id and no type.
    pub(crate) fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        encode(&mut self.globals, op as u32, &[&[id], operands].concat());
        id
    }

    pub(crate) fn global(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        encode(&mut self.globals, op as u32, &[&[ty, id], operands].concat());
        id
    }

    pub(crate) fn ty(&mut self, ty: Type) -> Id {
        match ty {
            Type::Bool => self.declare(Op::TypeBool, &[]),
            Type::Int(bits) => self.declare(Op::TypeInt, &[bits, 0]),
            Type::Float(bits) => self.declare(Op::TypeFloat, &[bits]),
        }
    }

    pub(crate) fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, &[class as u32, pointee])
    }

    pub(crate) fn constant(&mut self, bits: u32, value: u64) -> Id {
        let ty = self.ty(Type::Int(bits));
        self.global(
            Op::Constant,
            ty,
            &[value as u32, (value >> 32) as u32][..bits.div_ceil(32) as usize],
        )
    }

    pub(crate) fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        encode(
            &mut self.annotations,
            Op::Decorate as u32,
            &[&[id, decoration as u32], operands].concat(),
        );
    }

    pub(crate) fn raw(&mut self, opcode: u32, operands: &[u32]) {
        encode(&mut self.body, opcode, operands);
    }

    pub(crate) fn effect(&mut self, op: Op, operands: &[u32]) {
        self.raw(op as u32, operands);
    }

    pub(crate) fn compute(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.effect(op, &[&[ty, id], operands].concat());
        id
    }

    /// A function of one `ty` to another. Without a body it is an import.
    pub(crate) fn function(&mut self, ty: Id, body: Option<Body<'_>>) -> Id {
        let outer = std::mem::take(&mut self.body);
        let signature = self.declare(Op::TypeFunction, &[ty, ty]);
        let id = self.compute(Op::Function, ty, &[0, signature]);
        let parameter = self.compute(Op::FunctionParameter, ty, &[]);
        if let Some(body) = body {
            let entry = self.id();
            self.effect(Op::Label, &[entry]);
            let result = body(self, id, parameter);
            self.effect(Op::ReturnValue, &[result]);
        }
        self.effect(Op::FunctionEnd, &[]);
        self.functions.extend(std::mem::replace(&mut self.body, outer));
        id
    }

    /// The address of one of the work-item's cells, as a pointer to `ty`.
    pub(crate) fn cell(&mut self, index: u64, ty: Id) -> Id {
        let ulong = self.ty(Type::Int(64));
        let [cell, typed] =
            [ulong, ty].map(|pointee| self.pointer(StorageClass::CrossWorkgroup, pointee));
        let operands = [self.cells, self.constant(64, index)];
        let address = self.compute(Op::PtrAccessChain, cell, &operands);
        self.compute(Op::Bitcast, typed, &[address])
    }

    pub(crate) fn load(&mut self, index: u64, ty: Id) -> Id {
        let address = self.cell(index, ty);
        self.compute(Op::Load, ty, &[address])
    }

    /// Stores into the last cell.
    pub(crate) fn give(&mut self, ty: Id, value: Id) {
        let address = self.cell(3, ty);
        self.effect(Op::Store, &[address, value]);
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.effect(Op::Return, &[]);
        self.effect(Op::FunctionEnd, &[]);
        let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0400, 0, self.ids + 1, 0];
        encode(
            &mut words,
            Op::ExtInstImport as u32,
            &[vec![OPENCL], string("OpenCL.std")].concat(),
        );
        encode(
            &mut words,
            Op::MemoryModel as u32,
            &[spirv::AddressingModel::Physical64 as u32, spirv::MemoryModel::OpenCL as u32],
        );
        encode(
            &mut words,
            Op::EntryPoint as u32,
            &[vec![spirv::ExecutionModel::Kernel as u32, KERNEL], string("main")].concat(),
        );
        [words, self.annotations, self.globals, self.functions, self.body]
            .concat()
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect()
    }

    /// Runs one work-item for each input, and returns their last cells.
    #[track_caller]
    pub(crate) fn evaluate(self, inputs: &[[u64; 3]]) -> Vec<u64> {
        let mut device = Device::new(&self.finish());
        let cells = device.put(&inputs.iter().map(|&[a, b, c]| [a, b, c, 0]).collect::<Vec<_>>());
        let size = (1..=64).rfind(|size| inputs.len().is_multiple_of(*size)).unwrap();
        device.run("main", line((inputs.len() / size) as u32, size as u32), &[Pointer(cells)]);
        device.get::<[u64; 4]>(cells).iter().map(|cells| cells[3]).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Instruction {
    Core(Op),
    OpenCl(OpenclStd100Op),
}

impl Instruction {
    /// A kernel that gives the result of this on the first cells, and that result's id.
    pub(crate) fn kernel(self, operands: &[Type], result: Type) -> (Assembler, Id) {
        let mut kernel = Assembler::new();
        let (op, mut words) = match self {
            Self::Core(op) => (op, Vec::new()),
            Self::OpenCl(op) => (Op::ExtInst, vec![OPENCL, op as u32]),
        };
        for (index, &operand) in (0..).zip(operands) {
            let ty = kernel.ty(operand);
            words.push(kernel.load(index, ty));
        }
        let ty = kernel.ty(result);
        let value = kernel.compute(op, ty, &words);
        kernel.give(ty, value);
        (kernel, value)
    }

    pub(crate) fn evaluate(self, operands: &[Type], result: Type, inputs: &[[u64; 3]]) -> Vec<u64> {
        self.kernel(operands, result).0.evaluate(inputs)
    }
}
