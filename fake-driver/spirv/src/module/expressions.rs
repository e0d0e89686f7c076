//! `OpSpecConstantOp`, evaluated as the module is read.

use spirv::Op;

use super::{Constant, Contents, Definition, Id, Instruction, Kind};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::limits;
use crate::ops::{self, Shape};

impl Contents {
    /// `inst` has the opcode and operands of the expression.
    pub(super) fn expression(&mut self, ty: Id, inst: Instruction<'_>) -> Result<Constant> {
        let op = inst.op().ok_or_else(|| refusal(inst))?;
        match op {
            Op::CompositeExtract => {
                let part = inst
                    .rest(1)
                    .iter()
                    .try_fold(inst.word(0)?, |whole, &index| self.member_of(whole, index))?;
                Ok(self.constant(part)?.1)
            }
            Op::CompositeInsert => self.insert(inst.word(0)?, inst.word(1)?, inst.rest(2)),
            Op::VectorShuffle => {
                let both =
                    [self.members_of(inst.word(0)?)?, self.members_of(inst.word(1)?)?].concat();
                let chosen = inst
                    .rest(2)
                    .iter()
                    .filter_map(|&index| both.get(index as usize).or(both.first()));
                Ok(Constant::Composite(chosen.copied().collect()))
            }
            Op::Select if self.is_simple(inst.word(0)?)? => {
                let chosen = if self.constant_bits(inst.word(0)?)? == 0 { 2 } else { 1 };
                Ok(self.constant(inst.word(chosen)?)?.1)
            }
            _ if self.ty(ty)?.is_simple() => self.scalar_expression(op, ty, inst),
            _ => {
                let (Kind::Vector { count, .. }, false) = (&self.ty(ty)?.kind, op == Op::Bitcast)
                else {
                    return Err(refusal(inst));
                };
                let count = *count;
                let component = |index| {
                    let operands = inst
                        .operands
                        .iter()
                        .take(3)
                        .map(|&id| self.member_of(id, index as u32))
                        .collect::<Result<Vec<_>>>()?;
                    let element = self.member(ty, index)?.ty;
                    let value =
                        self.expression(element, Instruction { operands: &operands, ..inst })?;
                    self.make_up(element, value)
                };
                Ok(Constant::Composite((0..count).map(component).collect::<Result<_>>()?))
            }
        }
    }

    fn scalar_expression(&self, op: Op, ty: Id, inst: Instruction<'_>) -> Result<Constant> {
        let (first_ty, first) = self.constant(inst.word(0)?)?;
        let displaced = |by: u64| match first {
            Constant::Address { of, offset } => {
                Ok(Constant::Address { of, offset: offset.wrapping_add(by) })
            }
            _ => Ok(Constant::Bits(self.constant_bits(inst.word(0)?)?.wrapping_add(by))),
        };
        let shape = Shape::converting(self.component(first_ty)?.bits, self.component(ty)?.bits);
        match op {
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                match self.chain(op, self.pointee(first_ty)?, inst.rest(1))? {
                    (offset, scaled) if scaled.is_empty() => displaced(offset),
                    _ => Err(refusal(inst)),
                }
            }
            Op::IAdd if shape.to == 64 => displaced(self.constant_bits(inst.word(1)?)?),
            _ if ops::keeps_bits(op, shape) => displaced(0),
            _ => {
                let mut operands = [0; 3];
                for (operand, &id) in operands.iter_mut().zip(inst.operands) {
                    *operand = self.constant_bits(id)?;
                }
                Ok(Constant::Bits(
                    ops::core(op, shape).ok_or_else(|| refusal(inst))?.apply(operands),
                ))
            }
        }
    }

    fn insert(&mut self, new: Id, whole: Id, path: &[u32]) -> Result<Constant> {
        let Some((&index, rest)) = path.split_first() else { return Ok(self.constant(new)?.1) };
        let (mut members, old) = (self.members_of(whole)?, self.member_of(whole, index)?);
        let value = self.insert(new, old, rest)?;
        members[index as usize] = self.make_up(self.constant(old)?.0, value)?;
        Ok(Constant::Composite(members.into()))
    }

    fn is_simple(&self, constant: Id) -> Result<bool> {
        Ok(self.ty(self.constant(constant)?.0)?.is_simple())
    }

    fn members_of(&mut self, whole: Id) -> Result<Vec<Id>> {
        (0..self.ty(self.constant(whole)?.0)?.members())
            .map(|index| self.member_of(whole, index as u32))
            .collect()
    }

    fn member_of(&mut self, whole: Id, index: u32) -> Result<Id> {
        let (ty, value) = self.constant(whole)?;
        let member = self.member(ty, index.into())?.ty;
        let value = match value {
            Constant::Composite(members) => self.constant(members[index as usize])?.1,
            _ => Constant::Zero,
        };
        self.make_up(member, value)
    }

    /// Gives a constant an id past all of the module's own.
    fn make_up(&mut self, ty: Id, value: Constant) -> Result<Id> {
        self.made_up +=
            if let Constant::Composite(members) = &value { 1 + members.len() as u32 } else { 1 };
        if self.made_up > limits::EXPRESSION_PARTS {
            return Err(malformed!(
                "its constant expressions have more than {} parts",
                limits::EXPRESSION_PARTS
            ));
        }
        let (id, value) = (limits::IDS + self.made_up, self.checked(ty, value)?);
        self.definitions.insert(id, Definition::Constant { ty, value });
        Ok(id)
    }
}

fn refusal(inst: Instruction<'_>) -> Problem {
    unsupported!("{} in this OpSpecConstantOp", inst.name())
}
