//! Collects the blocks, registers and objects of a [`Code`], and folds constants on the way.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Op, OpenclStd100Op, StorageClass};

use super::Registers;
use crate::code::{
    Block, Code, Exit, Inst, Object, Pointer, Preset, Register, Site, Start, Target,
};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Contents, Id, Kind, Position};
use crate::ops::{self, Operation, Shape};
use crate::{Space, address, limits};

#[derive(Default)]
pub(super) struct Builder {
    code: Code,
    /// The block being written.
    body: Vec<Inst>,
    /// The block at each label. Exits name labels until `finish`.
    labels: Vec<Target>,
    facts: Vec<Facts>,
    presets: FxHashMap<Preset, Register>,
    work: usize,
}

/// What is known about a register.
#[derive(Clone, Copy)]
struct Facts {
    constant: Option<u64>,
    origin: Register,
}

impl Builder {
    /// Counts work, and fails for good once there has been too much.
    pub(super) fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work + self.facts.len() > limits::LOWERING_WORK {
            return Err(unsupported!(
                "a kernel of more than {} scalar instructions",
                limits::LOWERING_WORK
            ));
        }
        Ok(())
    }

    pub(super) fn register(&mut self) -> Register {
        let register = self.facts.len() as Register;
        self.facts.push(Facts { constant: None, origin: register });
        register
    }

    /// Registers that values of a type are [assigned](Self::assign) to.
    ///
    /// A pointer that may be to global memory gets another register, for its origin.
    pub(super) fn variable(&mut self, module: &Contents, ty: Id) -> Result<Registers> {
        self.spend(0)?;
        let registers: Registers = (0..module.scalars(ty)?).map(|_| self.register()).collect();
        if let Kind::Pointer {
            class:
                Some(
                    StorageClass::CrossWorkgroup
                    | StorageClass::UniformConstant
                    | StorageClass::Generic,
                ),
            ..
        } = module.ty(ty)?.kind
        {
            self.facts[registers[0] as usize].origin = self.register();
        }
        Ok(registers)
    }

    pub(super) fn preset(&mut self, preset: Preset) -> Register {
        if let Some(&register) = self.presets.get(&preset) {
            return register;
        }
        let register = self.register();
        self.presets.insert(preset, register);
        self.code.presets.push((register, preset));
        if let Preset::Constant(bits) = preset {
            self.facts[register as usize].constant = Some(bits);
        }
        register
    }

    pub(super) fn constant(&mut self, bits: u64) -> Register {
        self.preset(Preset::Constant(bits))
    }

    pub(super) fn undefined(&mut self, bits: u8) -> Register {
        self.preset(Preset::Undefined(bits))
    }

    pub(super) fn built_in(&mut self, which: BuiltIn, component: u8) -> Register {
        self.preset(Preset::BuiltIn { which, component })
    }

    pub(super) fn known(&self, register: Register) -> Option<u64> {
        self.facts[register as usize].constant
    }

    pub(super) fn emit(&mut self, inst: Inst) {
        self.work += 1;
        self.body.push(inst);
    }

    /// Emits the instruction that `make` builds around a new register, and returns that.
    pub(super) fn produce(&mut self, make: impl FnOnce(Register) -> Inst) -> Register {
        let result = self.register();
        self.emit(make(result));
        result
    }

    /// Takes one to three operands.
    pub(super) fn compute(&mut self, operation: Operation, given: &[Register]) -> Register {
        let operands = [0, 1, 2].map(|index| *given.get(index).unwrap_or(&given[0]));
        match operands.map(|operand| self.known(operand)) {
            [Some(a), Some(b), Some(c)] => self.constant(operation.apply([a, b, c])),
            _ => self.produce(|result| Inst::Compute { result, operation, operands }),
        }
    }

    /// Computes with a core instruction that is known to work on scalars.
    pub(super) fn core(&mut self, op: Op, bits: u8, operands: &[Register]) -> Register {
        self.compute(ops::core(op, Shape::of(bits)).expect("a scalar instruction"), operands)
    }

    /// Computes with an OpenCL.std instruction that is known to work on scalars.
    pub(super) fn opencl(
        &mut self,
        op: OpenclStd100Op,
        bits: u8,
        operands: &[Register],
    ) -> Register {
        self.compute(ops::opencl(op, Shape::of(bits)).expect("a scalar instruction"), operands)
    }

    pub(super) fn convert(&mut self, op: Op, shape: Shape, value: Register) -> Register {
        if ops::keeps_bits(op, shape)
            || (shape.from == shape.to && matches!(op, Op::SConvert | Op::FConvert))
        {
            return value;
        }
        self.compute(ops::core(op, shape).expect("a conversion"), &[value])
    }

    pub(super) fn select(
        &mut self,
        condition: Register,
        then: Register,
        otherwise: Register,
    ) -> Register {
        match self.known(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.core(Op::Select, 64, &[condition, then, otherwise]),
        }
    }

    /// The item at `index`, or the first if there is none.
    pub(super) fn choose(&mut self, items: &[Register], index: Register) -> Result<Register> {
        self.spend(items.len())?;
        let (&first, rest) = items
            .split_first()
            .ok_or_else(|| malformed!("an index into a value with no components"))?;
        Ok((1..).zip(rest).fold(first, |chosen, (position, &item)| {
            let here = self.equals(index, position);
            self.select(here, item, chosen)
        }))
    }

    pub(super) fn equals(&mut self, value: Register, bits: u64) -> Register {
        let bits = self.constant(bits);
        self.core(Op::IEqual, 64, &[value, bits])
    }

    /// `address + index * stride`, where `index` is signed and has `bits` bits.
    pub(super) fn index(
        &mut self,
        address: Register,
        index: Register,
        bits: u8,
        stride: u64,
    ) -> Register {
        let stride = self.constant(stride);
        let result = self.compute(Operation::index(bits), &[address, index, stride]);
        self.derive(result, address)
    }

    pub(super) fn displace(&mut self, address: Register, bytes: u64) -> Register {
        if bytes == 0 {
            return address;
        }
        let bytes = self.constant(bytes);
        let result = self.core(Op::IAdd, 64, &[address, bytes]);
        self.derive(result, address)
    }

    /// The origin is still current wherever `result` is used, since its definition dominates.
    pub(super) fn derive(&mut self, result: Register, from: Register) -> Register {
        if self.known(result).is_none() {
            self.facts[result as usize].origin = self.facts[from as usize].origin;
        }
        result
    }

    pub(super) fn pointer(&self, address: Register) -> Pointer {
        Pointer { address, origin: self.facts[address as usize].origin, alignment: 1 }
    }

    /// Copies each source to its destination, as if all at once.
    pub(super) fn assign(&mut self, destinations: &[Register], sources: &[Register]) -> Result<()> {
        if destinations.len() != sources.len() {
            return Err(malformed!(
                "{} scalars are passed where {} are expected",
                sources.len(),
                destinations.len()
            ));
        }
        self.spend(sources.len())?;
        let mut moves = Vec::new();
        for (&to, &from) in destinations.iter().zip(sources) {
            let (to, from) = (self.pointer(to), self.pointer(from));
            moves.push((to.address, from.address));
            moves.extend((to.origin != to.address).then_some((to.origin, from.origin)));
        }
        moves.retain(|(to, from)| to != from);
        let written: rustc_hash::FxHashSet<Register> = moves.iter().map(|&(to, _)| to).collect();
        for (_, from) in &mut moves {
            if written.contains(from) {
                *from = self.compute(Operation::copy(), &[*from]);
            }
        }
        for (result, from) in moves {
            self.emit(Inst::Compute { result, operation: Operation::copy(), operands: [from; 3] });
        }
        Ok(())
    }

    /// Makes a local or private variable, and returns its address.
    pub(super) fn object(&mut self, space: Space, size: u64, start: Start) -> Result<u64> {
        let index = self.code.objects.len();
        if index >= limits::OBJECTS / 2 {
            return Err(unsupported!("a kernel with more than {} variables", limits::OBJECTS / 2));
        }
        self.code.objects.push(Object { space, size, start });
        Ok(address::of_object(space, index))
    }

    /// The object that `register` is known to point into, and how far.
    pub(super) fn pointed_at(&self, register: Register) -> Option<(Object, u64)> {
        let at = self.known(register)?;
        let index = address::object(at)?;
        let object = *self.code.objects.get(index)?;
        Some((object, at.wrapping_sub(address::of_object(object.space, index))))
    }

    pub(super) fn site(&mut self, module: usize, position: Position) -> Site {
        self.code.sites.push((module, position));
        self.code.sites.len() as Site - 1
    }

    pub(super) fn label(&mut self) -> Target {
        self.labels.push(0);
        self.labels.len() as Target - 1
    }

    /// Puts `label` on the block being written.
    pub(super) fn place(&mut self, label: Target) {
        self.labels[label as usize] = self.code.blocks.len() as Target;
    }

    /// Ends the block being written, and starts the next.
    pub(super) fn end(&mut self, exit: Exit) {
        self.work += 1;
        self.code.blocks.push(Block { body: std::mem::take(&mut self.body), exit });
    }

    pub(super) fn finish(mut self) -> Code {
        for block in &mut self.code.blocks {
            block.exit.visit_targets(|target| *target = self.labels[*target as usize]);
        }
        Code { temporary: vec![false; self.facts.len()], ..self.code }
    }
}
