//! Constants, with specialisation applied and expressions evaluated.

use std::sync::Arc;

use spirv::{Op, SamplerAddressingMode};

use super::{Contents, Definition, Id, Instruction};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::ops::{self, Shape};
use crate::{Addressing, Sampler};

/// Gives the bits of the specialisation constant with this id and size.
pub(super) type Specialization<'a> = &'a mut dyn FnMut(u32, usize) -> Option<u64>;

#[derive(Clone, Debug)]
pub(crate) enum Constant {
    /// Zero in every scalar. It also stands for an undefined value.
    Zero,
    Bits(u64),
    /// So many bytes past a variable or function.
    Address {
        of: Id,
        offset: u64,
    },
    /// One constant or variable for each member of the type, each of that member's layout.
    Composite(Arc<[Id]>),
}

impl Contents {
    /// The type and value of a constant, or of the address of a variable.
    pub(crate) fn constant(&self, id: Id) -> Result<(Id, Constant)> {
        match self.definition(id)? {
            Definition::Constant { ty, value } => Ok((*ty, value.clone())),
            Definition::Variable(variable) => {
                Ok((variable.pointer, Constant::Address { of: id, offset: 0 }))
            }
            _ => Err(malformed!("%{id} is not a value")),
        }
    }

    pub(crate) fn constant_bits(&self, id: Id) -> Result<u64> {
        match self.constant(id)?.1 {
            Constant::Zero => Ok(0),
            Constant::Bits(bits) => Ok(bits),
            _ => Err(unsupported!("an address or composite where a constant number is needed")),
        }
    }

    pub(super) fn signed_constant(&self, id: Id) -> Result<i64> {
        let bits = self.component(self.constant(id)?.0)?.bits;
        Ok(ops::signed(self.constant_bits(id)?, bits))
    }

    pub(super) fn read_constant(
        &self,
        op: Op,
        inst: Instruction<'_>,
        specialization: Specialization<'_>,
    ) -> Result<Constant> {
        let ty = inst.word(0)?;
        let simple = self.ty(ty)?.is_simple();
        let value = match op {
            Op::Undef | Op::ConstantNull => return Ok(Constant::Zero),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                return self.composite(ty, inst.rest(2));
            }
            Op::SpecConstantOp => self.expression(
                ty,
                Instruction { opcode: inst.word(2)?, operands: inst.rest(3), ..inst },
            )?,
            Op::ConstantFunctionPointerINTEL => Constant::Address { of: inst.word(2)?, offset: 0 },
            Op::ConstantSampler => {
                let addressing = match SamplerAddressingMode::from_u32(inst.word(2)?) {
                    Some(SamplerAddressingMode::ClampToEdge) => Addressing::Edge,
                    Some(SamplerAddressingMode::Repeat) => Addressing::Repeat,
                    Some(SamplerAddressingMode::RepeatMirrored) => Addressing::Mirror,
                    _ => Addressing::Border,
                };
                Constant::Bits(
                    Sampler::new(addressing)
                        .normalized(inst.word(3)? != 0)
                        .linear(inst.word(4)? != 0)
                        .to_bits(),
                )
            }
            Op::ConstantFalse | Op::SpecConstantFalse => self.literal(inst, 0, specialization)?,
            Op::ConstantTrue | Op::SpecConstantTrue => self.literal(inst, 1, specialization)?,
            Op::Constant | Op::SpecConstant => {
                let high = inst.word(3).map_or(0, u64::from);
                self.literal(inst, high << 32 | u64::from(inst.word(2)?), specialization)?
            }
            _ => return Err(Problem::Unsupported(inst.name())),
        };
        match value {
            Constant::Composite(members) => self.composite(ty, &members),
            Constant::Bits(_) | Constant::Address { .. } if !simple => {
                Err(malformed!("a scalar constant has the type %{ty}"))
            }
            value => Ok(value),
        }
    }

    fn literal(
        &self,
        inst: Instruction<'_>,
        default: u64,
        specialization: Specialization<'_>,
    ) -> Result<Constant> {
        let scalar = self.component(inst.word(0)?)?;
        let spec_id = self.decorations(inst.word(1)?).spec_id;
        let bits =
            spec_id.and_then(|id| specialization(id, scalar.size().into())).unwrap_or(default);
        Ok(Constant::Bits(if scalar.bits == 1 {
            u64::from(bits as u8 != 0)
        } else {
            bits & ops::mask(scalar.bits)
        }))
    }

    fn composite(&self, ty: Id, members: &[Id]) -> Result<Constant> {
        let whole = self.ty(ty)?;
        if whole.is_simple() || whole.members() != members.len() as u64 {
            return Err(malformed!("a constant of type %{ty} has {} members", members.len()));
        }
        for (index, &member) in (0..).zip(members) {
            let (given, wanted) =
                (self.ty(self.constant(member)?.0)?, self.ty(self.member(ty, index)?.ty)?);
            if !given.is_like(wanted) {
                return Err(malformed!(
                    "member {index} of a constant of type %{ty} has the wrong type"
                ));
            }
        }
        let all_zero = members.iter().all(|&member| matches!(self.constant_bits(member), Ok(0)));
        Ok(if all_zero { Constant::Zero } else { Constant::Composite(members.into()) })
    }

    fn expression(&self, ty: Id, inst: Instruction<'_>) -> Result<Constant> {
        let refuse = || unsupported!("{} in this OpSpecConstantOp", inst.name());
        let op = inst.op().ok_or_else(refuse)?;
        let (first_ty, first) = self.constant(inst.word(0)?)?;
        let displaced = |by: u64| match first {
            Constant::Address { of, offset } => {
                Ok(Constant::Address { of, offset: offset.wrapping_add(by) })
            }
            _ => Ok(Constant::Bits(self.constant_bits(inst.word(0)?)?.wrapping_add(by))),
        };
        match op {
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                match self.chain(op, self.pointee(first_ty)?, inst.rest(1))? {
                    (offset, scaled) if scaled.is_empty() => displaced(offset),
                    _ => Err(refuse()),
                }
            }
            Op::Select => {
                let chosen = if self.constant_bits(inst.word(0)?)? == 0 { 2 } else { 1 };
                Ok(self.constant(inst.word(chosen)?)?.1)
            }
            Op::CompositeExtract => {
                inst.rest(1).iter().try_fold(first.clone(), |whole, &index| match whole {
                    Constant::Composite(members) => {
                        Ok(self.constant(*members.get(index as usize).ok_or_else(refuse)?)?.1)
                    }
                    Constant::Zero => Ok(Constant::Zero),
                    _ => Err(refuse()),
                })
            }
            _ if !self.ty(ty)?.is_simple() => Err(refuse()),
            _ => {
                let shape =
                    Shape::converting(self.component(first_ty)?.bits, self.component(ty)?.bits);
                if ops::keeps_bits(op, shape) {
                    return displaced(0);
                }
                if op == Op::IAdd && shape.to == 64 {
                    return displaced(self.constant_bits(inst.word(1)?)?);
                }
                let mut operands = [0; 3];
                for (operand, &id) in operands.iter_mut().zip(inst.operands) {
                    *operand = self.constant_bits(id)?;
                }
                Ok(Constant::Bits(ops::core(op, shape).ok_or_else(refuse)?.apply(operands)))
            }
        }
    }
}
