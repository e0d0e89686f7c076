//! Variables, pointers, loads and stores.

use spirv::{MemoryAccess, MemorySemantics, Op, StorageClass};

use super::{Lowered, Registers, Translator};
use crate::code::{Exit, Inst, Manner, Object, Place, Pointer, Register, Start};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Instruction, Kind, Leaf, Scalar};
use crate::ops::{self, Opcode, Operation, Shape};
use crate::{Space, address, limits};

impl Translator<'_> {
    pub(super) fn memory(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(match op {
            Op::Variable => self.variable(inst)?.into(),
            Op::VariableLengthArrayINTEL => self.variable_length_array(inst)?.into(),
            Op::LifetimeStart => {
                let address = self.scalar(inst.word(0)?)?;
                self.forget(address);
                Lowered::Effect
            }
            Op::SaveMemoryINTEL => self.builder.constant(0).into(),
            Op::Load => {
                let address = self.scalar(inst.word(2)?)?;
                let manner = match manner(inst.rest(3)) {
                    // Without optimisation every team loads the result, and all but the last discard it.
                    Manner::Plain if self.combines_teams => Manner::Speculative,
                    manner => manner,
                };
                Lowered::Value(self.load(
                    address,
                    &self.module.leaves(inst.word(0)?)?,
                    manner,
                    alignment(inst.rest(3)),
                ))
            }
            Op::Store => {
                let address = self.scalar(inst.word(0)?)?;
                let manner = match manner(inst.rest(2)) {
                    Manner::Plain if self.may_store_padding(inst)? => Manner::Padded,
                    manner => manner,
                };
                self.store_value(address, inst.word(1)?, manner, alignment(inst.rest(2)))?;
                Lowered::Effect
            }
            Op::CopyMemory | Op::CopyMemorySized => {
                let (to, from) = (self.scalar(inst.word(0)?)?, self.scalar(inst.word(1)?)?);
                let size = if op == Op::CopyMemory {
                    let size = self.pointee_size(inst.word(0)?)?;
                    self.builder.constant(size)
                } else {
                    self.scalar(inst.word(2)?)?
                };
                // A second set of memory operands is for the source.
                let operands = inst.rest(if op == Op::CopyMemory { 2 } else { 3 });
                let second = operands.get(length(operands)..).filter(|rest| !rest.is_empty());
                self.copy(to, from, size, [operands, second.unwrap_or(operands)].map(alignment));
                Lowered::Effect
            }
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                self.access_chain(op, inst.word(2)?, inst.rest(3))?.into()
            }
            Op::GenericCastToPtrExplicit | Op::GenericPtrMemSemantics => {
                self.ask_space(op, inst)?.into()
            }
            Op::PtrDiff => {
                let operands = [self.scalar(inst.word(2)?)?, self.scalar(inst.word(3)?)?];
                let size = self.pointee_size(inst.word(2)?)?;
                let operands =
                    [self.builder.core(Op::ISub, 64, &operands), self.builder.constant(size)];
                let elements = self.builder.core(Op::SDiv, 64, &operands);
                let shape = Shape::converting(64, self.module.component(inst.word(0)?)?.bits);
                self.builder.convert(Op::UConvert, shape, elements).into()
            }
            Op::SizeOf => {
                let size = self.pointee_size(inst.word(2)?)?;
                self.builder.constant(size).into()
            }
            _ => Lowered::NotMine,
        })
    }

    /// Compilers store a vector of three as one of four, and a struct's padding through a cast.
    fn may_store_padding(&mut self, store: Instruction<'_>) -> Result<bool> {
        let ty = self.value(store.word(1)?)?.ty;
        Ok(self.casts.contains(&store.word(0)?)
            || matches!(self.module.ty(ty)?.kind, Kind::Vector { count: 4, .. }))
    }

    pub(super) fn pointee_size(&mut self, pointer: Id) -> Result<u64> {
        let ty = self.value(pointer)?.ty;
        Ok(self.module.ty(self.module.pointee(ty)?)?.size)
    }

    pub(super) fn private_variable(&mut self, size: u64) -> Result<Register> {
        let address = self.builder.object(Space::Private, size, Start::Undefined)?;
        Ok(self.builder.constant(address))
    }

    fn variable(&mut self, inst: Instruction<'_>) -> Result<Register> {
        let address =
            self.private_variable(self.module.ty(self.module.pointee(inst.word(0)?)?)?.size)?;
        if let Ok(initializer) = inst.word(3) {
            self.store_value(address, initializer, Manner::Plain, 1)?;
        } else {
            self.forget(address);
        }
        Ok(address)
    }

    /// Makes the private variable at `address` undefined, if that is known to be the start of one.
    fn forget(&mut self, address: Register) {
        if let Some((Object { space: Space::Private, start: Start::Undefined, .. }, 0)) =
            self.builder.pointed_at(address)
            && let Some(object) = self.builder.known(address).and_then(address::object)
        {
            self.builder.emit(Inst::Forget(object));
        }
    }

    /// One whose length is not constant gets a fixed room, and only that is checked.
    fn variable_length_array(&mut self, inst: Instruction<'_>) -> Result<Register> {
        let element = self.module.ty(self.module.pointee(inst.word(0)?)?)?.size;
        let length = self.scalar(inst.word(2)?)?;
        if let Some(length) = self.builder.known(length) {
            return self.private_variable(element.saturating_mul(length).min(limits::TYPE_BYTES));
        }
        let most = self.builder.constant(limits::ARRAY_BYTES / element.max(1));
        let condition = self.builder.core(Op::UGreaterThan, 64, &[length, most]);
        let (then, otherwise) = (self.builder.label(), self.builder.label());
        let site = self.site();
        self.builder.end(Exit::Branch { condition, then, otherwise, site });
        self.builder.place(then);
        self.trap(unsupported!("{} of more than {} bytes", inst.name(), limits::ARRAY_BYTES))?;
        self.builder.place(otherwise);
        self.private_variable(limits::ARRAY_BYTES)
    }

    fn access_chain(&mut self, op: Op, base: Id, indices: &[Id]) -> Result<Register> {
        let pointee = self.module.pointee(self.value(base)?.ty)?;
        let (offset, scaled) = self.module.chain(op, pointee, indices)?;
        let mut address = self.scalar(base)?;
        for (index, stride) in scaled {
            let (index, bits) = self.integer(index)?;
            address = self.builder.index(address, index, bits, stride);
        }
        Ok(self.builder.displace(address, offset))
    }

    fn ask_space(&mut self, op: Op, inst: Instruction<'_>) -> Result<Register> {
        let pointer = self.scalar(inst.word(2)?)?;
        let one: ops::One = match (op, inst.word(3).ok().and_then(StorageClass::from_u32)) {
            (Op::GenericPtrMemSemantics, _) => |pointer, _, _, _| match address::space(pointer) {
                Space::Local => MemorySemantics::WORKGROUP_MEMORY.bits().into(),
                _ => MemorySemantics::CROSS_WORKGROUP_MEMORY.bits().into(),
            },
            (_, Some(StorageClass::Workgroup)) => |pointer, _, _, _| only_in(Space::Local, pointer),
            (_, Some(StorageClass::Function)) => {
                |pointer, _, _, _| only_in(Space::Private, pointer)
            }
            _ => |pointer, _, _, _| only_in(Space::Global, pointer),
        };
        let result = self
            .builder
            .compute(Operation::named(Opcode::Core(op), Shape::of(64), one), &[pointer]);
        Ok(if op == Op::GenericCastToPtrExplicit {
            self.builder.derive(result, pointer)
        } else {
            result
        })
    }

    /// The first byte at `address`. Its site stands for all the scalars of one instruction.
    pub(super) fn place(
        &mut self,
        address: Register,
        scalar: Scalar,
        manner: Manner,
        alignment: u32,
    ) -> Place {
        Place {
            pointer: Pointer { alignment, ..self.builder.pointer(address) },
            offset: 0,
            size: scalar.size(),
            manner,
            site: self.site(),
        }
    }

    pub(super) fn load(
        &mut self,
        address: Register,
        leaves: &[Leaf],
        manner: Manner,
        alignment: u32,
    ) -> Registers {
        let first = self.place(address, Scalar::integer(8), manner, alignment);
        let load = |&Leaf { offset, scalar }: &Leaf| {
            let place = part(first, offset, scalar);
            let loaded = self
                .built_in_at(place)
                .unwrap_or_else(|| self.builder.produce(|result| Inst::Load { result, place }));
            self.builder.convert(
                Op::UConvert,
                Shape::converting(8 * place.size, scalar.bits),
                loaded,
            )
        };
        leaves.iter().map(load).collect()
    }

    /// The register of the built-in that `place` is known to hold.
    fn built_in_at(&mut self, place: Place) -> Option<Register> {
        let (object, offset) = self.builder.pointed_at(place.pointer.address)?;
        let Start::BuiltIn { which, component_size } = object.start else { return None };
        let (offset, size) = (offset.wrapping_add(place.offset), u64::from(place.size));
        let whole = place.size == component_size && offset < object.size && offset % size == 0;
        whole.then(|| self.builder.built_in(which, (offset / size) as u8))
    }

    pub(super) fn store(
        &mut self,
        address: Register,
        leaves: &[Leaf],
        values: &[Register],
        manner: Manner,
        alignment: u32,
    ) -> Result<()> {
        if leaves.len() != values.len() {
            return Err(malformed!("a stored value does not fit its type"));
        }
        let first = self.place(address, Scalar::integer(8), manner, alignment);
        for (&Leaf { offset, scalar }, &value) in leaves.iter().zip(values) {
            self.builder.emit(Inst::Store { value, place: part(first, offset, scalar) });
        }
        Ok(())
    }

    pub(super) fn store_value(
        &mut self,
        address: Register,
        id: Id,
        manner: Manner,
        alignment: u32,
    ) -> Result<()> {
        let value = self.value(id)?;
        self.store(address, &self.module.leaves(value.ty)?, &value.registers, manner, alignment)
    }

    pub(super) fn copy(
        &mut self,
        to: Register,
        from: Register,
        size: Register,
        alignments: [u32; 2],
    ) {
        let copy = Inst::Copy {
            to: Pointer { alignment: alignments[0], ..self.builder.pointer(to) },
            from: Pointer { alignment: alignments[1], ..self.builder.pointer(from) },
            size,
            site: self.site(),
        };
        self.builder.emit(copy);
    }
}

/// `count` scalars side by side.
pub(super) fn packed(scalar: Scalar, count: usize) -> Vec<Leaf> {
    (0..count as u64)
        .map(|index| Leaf { offset: index * u64::from(scalar.size()), scalar })
        .collect()
}

pub(super) fn manner(memory_operands: &[u32]) -> Manner {
    match memory_operands.first() {
        Some(flags) if flags & MemoryAccess::VOLATILE.bits() != 0 => Manner::Volatile,
        _ => Manner::Plain,
    }
}

/// The alignment that memory operands state, or 1.
fn alignment(memory_operands: &[u32]) -> u32 {
    match *memory_operands {
        [flags, bytes, ..]
            if flags & MemoryAccess::ALIGNED.bits() != 0 && bytes.is_power_of_two() =>
        {
            bytes
        }
        _ => 1,
    }
}

/// The words in the first set of memory operands: its flags, and one for each that takes a value.
fn length(memory_operands: &[u32]) -> usize {
    let bare = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL;
    memory_operands.first().map_or(0, |flags| 1 + (flags & !bare.bits()).count_ones() as usize)
}

/// One scalar of the value at `whole`. The first answers for the alignment of all.
fn part(whole: Place, offset: u64, scalar: Scalar) -> Place {
    let alignment = if offset == 0 { whole.pointer.alignment } else { 1 };
    Place { pointer: Pointer { alignment, ..whole.pointer }, offset, size: scalar.size(), ..whole }
}

fn only_in(space: Space, pointer: u64) -> u64 {
    if address::space(pointer) == space { pointer } else { 0 }
}
