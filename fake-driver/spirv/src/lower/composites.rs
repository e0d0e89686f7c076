//! Building and taking apart vectors, arrays and structs. Most of it only renames registers.

use spirv::Op;

use super::{Lowered, Registers, Translator};
use crate::code::Register;
use crate::error::{Result, malformed};
use crate::module::{Id, Instruction};
use crate::ops::{self, Opcode, Operation, Shape};

impl Translator<'_> {
    pub(super) fn composite(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(Lowered::Value(match op {
            Op::Undef => self.undefined(inst.word(0)?)?,
            Op::CopyObject | Op::CopyLogical | Op::CompositeConstruct => {
                self.concatenate(inst.rest(2))?
            }
            Op::CompositeExtract => {
                let whole = self.value(inst.word(2)?)?;
                whole.registers[self.module.part(whole.ty, inst.rest(3))?].into()
            }
            Op::CompositeInsert => {
                let (new, mut whole) = (self.registers(inst.word(2)?)?, self.value(inst.word(3)?)?);
                let part = &mut whole.registers[self.module.part(whole.ty, inst.rest(4))?];
                if part.len() != new.len() {
                    return Err(malformed!("OpCompositeInsert of a part that does not fit"));
                }
                part.copy_from_slice(&new);
                whole.registers
            }
            Op::VectorShuffle => {
                let both = self.concatenate(&[inst.word(2)?, inst.word(3)?])?;
                let undefined = self.builder.undefined(self.module.component(inst.word(0)?)?.bits);
                inst.rest(4)
                    .iter()
                    .map(|&index| both.get(index as usize).copied().unwrap_or(undefined))
                    .collect()
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (self.registers(inst.word(2)?)?, self.scalar(inst.word(3)?)?);
                return Ok(self.builder.choose(&vector, index)?.into());
            }
            Op::VectorInsertDynamic => {
                let vector = self.registers(inst.word(2)?)?;
                let (new, index) = (self.scalar(inst.word(3)?)?, self.scalar(inst.word(4)?)?);
                let insert = |(position, old)| {
                    let here = self.builder.equals(index, position);
                    self.builder.select(here, new, old)
                };
                (0..).zip(vector).map(insert).collect()
            }
            Op::Select => {
                let conditions = self.components(inst.word(2)?)?.0;
                let (then, otherwise) =
                    (self.registers(inst.word(3)?)?, self.registers(inst.word(4)?)?);
                let choices = conditions.iter().cycle().zip(then.into_iter().zip(otherwise));
                choices
                    .map(|(&condition, (then, otherwise))| {
                        self.builder.select(condition, then, otherwise)
                    })
                    .collect()
            }
            Op::Bitcast => {
                self.casts.insert(inst.word(1)?);
                let (parts, from) = self.components(inst.word(2)?)?;
                self.regroup(&parts, from.bits, self.module.component(inst.word(0)?)?.bits)?
            }
            _ => return Ok(Lowered::NotMine),
        }))
    }

    pub(super) fn concatenate(&mut self, ids: &[Id]) -> Result<Registers> {
        let mut all = Registers::new();
        for &id in ids {
            all.extend(self.registers(id)?);
        }
        Ok(all)
    }

    /// Cuts the bits of `parts`, lowest first, into parts of another width.
    pub(super) fn regroup(&mut self, parts: &[Register], from: u8, to: u8) -> Result<Registers> {
        if from == to {
            return Ok(parts.into());
        }
        let (from, to) = (usize::from(from), usize::from(to));
        self.builder.spend(parts.len() * from / 8)?;
        let low: ops::One = |part, shift, _, shape| (part >> shift) & ops::mask(shape.to);
        let high: ops::One =
            |part, shift, below, shape| (part << shift | below) & ops::mask(shape.to);
        let [low, high] =
            [low, high].map(|one| Operation::named(Opcode::Regroup, Shape::of(to as u8), one));
        let cut = |start: usize| {
            let shift = self.builder.constant((start % from) as u64);
            let first = self.builder.compute(low, &[parts[start / from], shift]);
            (start / from + 1..(start + to).div_ceil(from)).fold(first, |below, index| {
                let shift = self.builder.constant((index * from - start) as u64);
                self.builder.compute(high, &[parts[index], shift, below])
            })
        };
        Ok((0..parts.len() * from / to).map(|index| index * to).map(cut).collect())
    }
}
