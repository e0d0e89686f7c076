//! The core instructions that compute, one scalar operation for each component.

use spirv::{Op, OpenclStd100Op as Cl};

use super::{Lowered, Registers, Translator};
use crate::code::Register;
use crate::error::{Result, malformed};
use crate::module::{Id, Instruction};
use crate::ops::{self, Operation, Shape};

impl Translator<'_> {
    pub(super) fn arithmetic(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(match op {
            Op::Any | Op::All => {
                let flags = self.components(inst.word(2)?)?.0;
                self.reduce(if op == Op::Any { Op::LogicalOr } else { Op::LogicalAnd }, 1, &flags)
                    .into()
            }
            Op::Dot => {
                let bits = self.module.component(inst.word(0)?)?.bits;
                let products = self.each(ops::core(Op::FMul, Shape::of(bits)), inst.rest(2))?;
                self.reduce(Op::FAdd, bits, &products).into()
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(op, inst)?.into()
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let shape = Shape::of(self.components(inst.word(2)?)?.1.bits);
                let carry: ops::One =
                    |a, b, _, shape| u64::from(a.wrapping_add(b) & ops::mask(shape.to) < a);
                let (low, high) = match op {
                    Op::IAddCarry => (Op::IAdd, Some(Operation::new(shape, carry))),
                    Op::ISubBorrow => (Op::ISub, ops::core(Op::ULessThan, shape)),
                    Op::UMulExtended => (Op::IMul, ops::opencl(Cl::u_mul_hi, shape)),
                    _ => (Op::IMul, ops::opencl(Cl::s_mul_hi, shape)),
                };
                let mut both = self.each(ops::core(low, shape), inst.rest(2))?;
                both.extend(self.each(high, inst.rest(2))?);
                Lowered::Value(both)
            }
            Op::BitFieldInsert => Lowered::Value(self.insert_bits(inst)?),
            Op::PtrCastToGeneric | Op::GenericCastToPtr => {
                Lowered::Value(self.registers(inst.word(2)?)?)
            }
            _ if ops::core(op, Shape::of(32)).is_none() => Lowered::NotMine,
            _ => {
                let decorations = self.module.decorations(inst.word(1)?);
                let mut shape = self.shape(inst.word(0)?, inst.word(2)?)?;
                (shape.rounding, shape.saturated) = (decorations.rounding, decorations.saturated);
                Lowered::Value(if ops::keeps_bits(op, shape) {
                    self.registers(inst.word(2)?)?
                } else {
                    self.each(ops::core(op, shape), inst.rest(2))?
                })
            }
        })
    }

    /// The widths of an instruction with this result type and first operand.
    pub(super) fn shape(&mut self, result: Id, first: Id) -> Result<Shape> {
        Ok(Shape::converting(self.components(first)?.1.bits, self.module.component(result)?.bits))
    }

    /// Applies `operation` to each component. A scalar operand stands for all components.
    pub(super) fn each(&mut self, operation: Option<Operation>, ids: &[Id]) -> Result<Registers> {
        let (Some(operation), 1..=3) = (operation, ids.len()) else {
            return Err(malformed!("an arithmetic instruction has {} operands", ids.len()));
        };
        let operands =
            ids.iter().map(|&id| Ok(self.components(id)?.0)).collect::<Result<Vec<_>>>()?;
        let count = operands.iter().map(Registers::len).max().unwrap_or(0);
        let component = |index| {
            let scalars: Registers =
                operands.iter().map(|operand| *operand.get(index).unwrap_or(&operand[0])).collect();
            self.builder.compute(operation, &scalars)
        };
        Ok((0..count).map(component).collect())
    }

    /// Combines one or more values from left to right.
    pub(super) fn reduce(&mut self, op: Op, bits: u8, values: &[Register]) -> Register {
        values[1..].iter().fold(values[0], |sum, &value| self.builder.core(op, bits, &[sum, value]))
    }

    fn insert_bits(&mut self, inst: Instruction<'_>) -> Result<Registers> {
        let ((bases, scalar), inserts) =
            (self.components(inst.word(2)?)?, self.registers(inst.word(3)?)?);
        let (offset, count) = (self.scalar(inst.word(4)?)?, self.scalar(inst.word(5)?)?);
        let field: ops::One =
            |offset, count, _, _| (!u64::MAX.unbounded_shl(count.min(64) as u32)) << (offset & 63);
        let field =
            self.builder.compute(Operation::new(Shape::of(scalar.bits), field), &[offset, count]);
        let insert = |(base, insert)| {
            let moved = self.builder.core(Op::ShiftLeftLogical, scalar.bits, &[insert, offset]);
            self.builder.opencl(Cl::bitselect, scalar.bits, &[base, moved, field])
        };
        Ok(bases.into_iter().zip(inserts).map(insert).collect())
    }

    fn integer_dot(&mut self, op: Op, inst: Instruction<'_>) -> Result<Register> {
        let bits = self.module.component(inst.word(0)?)?.bits;
        let unsigned = matches!(op, Op::UDot | Op::UDotAccSat);
        let left = self.widen_factors(inst.word(2)?, !unsigned, bits)?;
        let right =
            self.widen_factors(inst.word(3)?, matches!(op, Op::SDot | Op::SDotAccSat), bits)?;
        let products: Registers = left
            .into_iter()
            .zip(right)
            .map(|(a, b)| self.builder.core(Op::IMul, bits, &[a, b]))
            .collect();
        if products.is_empty() {
            return Err(malformed!("{} of too narrow a scalar", inst.name()));
        }
        let sum = self.reduce(Op::IAdd, bits, &products);
        if matches!(op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let accumulator = self.scalar(inst.word(4)?)?;
        Ok(self.builder.opencl(
            if unsigned { Cl::u_add_sat } else { Cl::s_add_sat },
            bits,
            &[sum, accumulator],
        ))
    }

    /// A scalar is a packed vector of bytes.
    fn widen_factors(&mut self, id: Id, signed: bool, to: u8) -> Result<Registers> {
        let (parts, scalar) = self.components(id)?;
        let from = if parts.len() == 1 { 8 } else { scalar.bits };
        let op = if signed { Op::SConvert } else { Op::UConvert };
        let parts = self.regroup(&parts, scalar.bits, from)?;
        Ok(parts
            .into_iter()
            .map(|part| self.builder.convert(op, Shape::converting(from, to), part))
            .collect())
    }
}
