//! Constants, with specialisation applied.

use std::sync::Arc;

use spirv::{Op, SamplerAddressingMode};

use super::{Contents, Definition, Id, Instruction};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::ops;
use crate::{Addressing, Sampler};

/// Gives the bits of the specialisation constant with this id and size.
pub(super) type Specialization<'a> = &'a mut dyn FnMut(u32, usize) -> Option<u64>;

#[derive(Clone, Debug)]
pub(crate) enum Constant {
    /// Zero in every scalar.
    Zero,
    /// Undefined in every scalar. Where a value is needed, it is zero.
    Undefined,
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
            Constant::Zero | Constant::Undefined => Ok(0),
            Constant::Bits(bits) => Ok(bits),
            _ => Err(unsupported!("an address or composite where a constant number is needed")),
        }
    }

    pub(super) fn signed_constant(&self, id: Id) -> Result<i64> {
        let bits = self.component(self.constant(id)?.0)?.bits;
        Ok(ops::signed(self.constant_bits(id)?, bits))
    }

    pub(super) fn read_constant(
        &mut self,
        op: Op,
        inst: Instruction<'_>,
        specialization: Specialization<'_>,
    ) -> Result<Constant> {
        let ty = inst.word(0)?;

        let value = match op {
            Op::Undef => Constant::Undefined,
            Op::ConstantNull => Constant::Zero,
            Op::ConstantComposite if self.is_matrix(ty) => {
                Constant::Composite(vec![inst.word(2)?; self.scalars(ty)?].into())
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                Constant::Composite(inst.rest(2).into())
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
        self.checked(ty, value)
    }

    /// `value`, if it fits `ty`.
    pub(super) fn checked(&self, ty: Id, value: Constant) -> Result<Constant> {
        let simple = self.ty(ty)?.is_simple();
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
        let is_undefined = |&member| matches!(self.constant(member), Ok((_, Constant::Undefined)));
        if members.iter().all(is_undefined) {
            return Ok(Constant::Undefined);
        }
        let all_zero = members.iter().all(|&member| matches!(self.constant_bits(member), Ok(0)));
        Ok(if all_zero { Constant::Zero } else { Constant::Composite(members.into()) })
    }
}
