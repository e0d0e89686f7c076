//! Atomics. Work-items take turns, so scopes and memory orders need no code.

use spirv::{Op, OpenclStd100Op as Cl};

use super::{Lowered, Translator};
use crate::code::{Inst, Manner};
use crate::error::Result;
use crate::module::{Instruction, Scalar};
use crate::ops::{self, Operation, Shape};

impl Translator<'_> {
    pub(super) fn atomic(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        match op {
            Op::AtomicLoad => {
                let address = self.scalar(inst.word(2)?)?;
                Ok(Lowered::Value(self.load(
                    address,
                    &self.module.leaves(inst.word(0)?)?,
                    Manner::Atomic,
                )))
            }
            Op::AtomicStore => {
                let address = self.scalar(inst.word(0)?)?;
                self.store_value(address, inst.word(3)?, Manner::Atomic)?;
                Ok(Lowered::Effect)
            }
            Op::AtomicFlagClear => {
                let address = self.scalar(inst.word(0)?)?;
                let clear = Inst::Store {
                    value: self.builder.constant(0),
                    place: self.place(address, FLAG, Manner::Atomic),
                };
                self.builder.emit(clear);
                Ok(Lowered::Effect)
            }
            _ if update(op, Shape::of(32)).is_some() => self.update(op, inst),
            _ => Ok(Lowered::NotMine),
        }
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
        let address = self.scalar(inst.word(2)?)?;
        let place = self.place(address, scalar, Manner::Atomic);
        let old =
            self.builder.produce(|result| Inst::Update { result, place, operation, operands });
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
            Some(Operation::new(shape, |_, new, _, _| new))
        }
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => Some(Operation::new(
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
