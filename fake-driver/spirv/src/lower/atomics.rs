//! Atomics. Each must be aligned to its size.

use spirv::{Op, OpenclStd100Op as Cl};

use super::{Lowered, Translator};
use crate::code::{Inst, Manner, Place};
use crate::error::Result;
use crate::module::{Instruction, Scalar};
use crate::ops::{self, Opcode, Operation, Shape};

impl Translator<'_> {
    pub(super) fn atomic(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        match op {
            Op::AtomicLoad => {
                let (ty, address) = (inst.word(0)?, self.scalar(inst.word(2)?)?);
                let manner = Manner::Atomic(self.ordering(inst, 3)?);
                let size = self.module.component(ty)?.size().into();
                Ok(Lowered::Value(self.load(address, &self.module.leaves(ty)?, manner, size)))
            }
            Op::AtomicStore | Op::AtomicFlagClear => {
                let (value, scalar) = match op {
                    Op::AtomicStore => {
                        (self.scalar(inst.word(3)?)?, self.components(inst.word(3)?)?.1)
                    }
                    _ => (self.builder.constant(0), FLAG),
                };
                let place = self.atomic_place(inst, 0, scalar)?;
                self.builder.emit(Inst::Store { value, place });
                Ok(Lowered::Effect)
            }
            _ if update(op, Shape::of(32)).is_some() => self.update(op, inst),
            _ => Ok(Lowered::NotMine),
        }
    }

    /// The operand at `pointer` is followed by a scope and semantics.
    fn atomic_place(
        &mut self,
        inst: Instruction<'_>,
        pointer: usize,
        scalar: Scalar,
    ) -> Result<Place> {
        let (address, ordering) =
            (self.scalar(inst.word(pointer)?)?, self.ordering(inst, pointer + 1)?);
        Ok(self.place(address, scalar, Manner::Atomic(ordering), scalar.size().into()))
    }

    fn update(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        let is_flag = op == Op::AtomicFlagTestAndSet;
        let scalar = if is_flag { FLAG } else { self.module.component(inst.word(0)?)? };
        let operands = match op {
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                [self.scalar(inst.word(6)?)?, self.scalar(inst.word(7)?)?]
            }
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet => {
                [self.builder.constant(1); 2]
            }
            _ => [self.scalar(inst.word(5)?)?; 2],
        };
        let Some(operation) = update(op, Shape::of(scalar.bits)) else {
            return Ok(Lowered::NotMine);
        };
        let place = self.atomic_place(inst, 2, scalar)?;
        let old = self.builder.produce(|result| Inst::Update {
            result,
            place,
            operation,
            operands,
            is_used: true,
        });
        let zero = self.builder.constant(0);
        Ok(if is_flag { self.builder.core(Op::INotEqual, FLAG.bits, &[old, zero]) } else { old }
            .into())
    }
}

const FLAG: Scalar = Scalar::integer(32);

/// What an atomic makes of the value in memory and its operands.
fn update(op: Op, shape: Shape) -> Option<Operation> {
    match op {
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => {
            Some(Operation::named(Opcode::Core(op), shape, |_, new, _, _| new))
        }
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => Some(Operation::named(
            Opcode::Core(Op::AtomicCompareExchange),
            shape,
            |old, new, expected, _| if old == expected { new } else { old },
        )),
        Op::AtomicIAdd | Op::AtomicIIncrement => ops::core(Op::IAdd, shape),
        Op::AtomicISub | Op::AtomicIDecrement => ops::core(Op::ISub, shape),
        Op::AtomicAnd => ops::core(Op::BitwiseAnd, shape),
        Op::AtomicOr => ops::core(Op::BitwiseOr, shape),
        Op::AtomicXor => ops::core(Op::BitwiseXor, shape),
        Op::AtomicFAddEXT => ops::core(Op::FAdd, shape),
        Op::AtomicSMin => ops::opencl(Cl::s_min, shape),
        Op::AtomicUMin => ops::opencl(Cl::u_min, shape),
        Op::AtomicSMax => ops::opencl(Cl::s_max, shape),
        Op::AtomicUMax => ops::opencl(Cl::u_max, shape),
        Op::AtomicFMinEXT => ops::opencl(Cl::fmin, shape),
        Op::AtomicFMaxEXT => ops::opencl(Cl::fmax, shape),
        _ => None,
    }
}
