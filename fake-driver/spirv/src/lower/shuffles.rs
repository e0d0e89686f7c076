//! Broadcasts and shuffles: each work-item takes the value of another.

use spirv::{BuiltIn, Op, Scope};

use super::{Lowered, Registers, Translator};
use crate::code::{Inst, Register, Scan, Team};
use crate::error::Result;
use crate::module::{Id, Instruction};
use crate::ops::Operation;

impl Translator<'_> {
    pub(super) fn exchange(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        Ok(Lowered::Value(match op {
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => {
                let (index, team) =
                    (self.linear_id(inst.word(4)?)?, self.gather(op, inst.word(2)?)?);
                self.shuffle(op, inst.word(3)?, index, team)?
            }
            Op::GroupNonUniformBroadcastFirst => {
                let (parts, team) =
                    (self.registers(inst.word(3)?)?, self.gather(op, inst.word(2)?)?);
                parts
                    .into_iter()
                    .map(|part| self.fold(part, Operation::copy(), Scan::Reduce, team))
                    .collect()
            }
            Op::GroupNonUniformShuffleXor
            | Op::GroupNonUniformShuffleUp
            | Op::GroupNonUniformShuffleDown => {
                let index = self.neighbour(op, inst.word(4)?)?;
                self.shuffle(op, inst.word(3)?, index, Team::SubGroup)?
            }
            Op::GroupNonUniformRotateKHR => {
                let team = inst.word(5).map_or(Ok(Team::SubGroup), |size| self.cluster(size))?;
                let index = self.neighbour(op, inst.word(4)?)?;
                self.shuffle(op, inst.word(3)?, index, team)?
            }
            Op::SubgroupShuffleINTEL => {
                let index = self.scalar(inst.word(3)?)?;
                self.shuffle(op, inst.word(2)?, index, Team::SubGroup)?
            }
            Op::SubgroupShuffleXorINTEL => {
                let index = self.neighbour(op, inst.word(3)?)?;
                self.shuffle(op, inst.word(2)?, index, Team::SubGroup)?
            }
            Op::SubgroupShuffleDownINTEL | Op::SubgroupShuffleUpINTEL => {
                // An index that runs off either end goes on in the other operand.
                let (current, other) =
                    if op == Op::SubgroupShuffleDownINTEL { (2, 3) } else { (3, 2) };
                let index = self.neighbour(op, inst.word(4)?)?;
                let size = self.builder.built_in(BuiltIn::SubgroupMaxSize, 0);
                let inside = self.builder.core(Op::ULessThan, 32, &[index, size]);
                let current = self.shuffle(op, inst.word(current)?, index, Team::SubGroup)?;
                let other = self.shuffle(op, inst.word(other)?, index, Team::SubGroup)?;
                current
                    .into_iter()
                    .zip(other)
                    .map(|(current, other)| self.builder.select(inside, current, other))
                    .collect()
            }
            _ => return Ok(Lowered::NotMine),
        }))
    }

    fn shuffle(&mut self, op: Op, value: Id, index: Register, team: Team) -> Result<Registers> {
        let (parts, site) = (self.registers(value)?, self.site());
        if !matches!(
            op,
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle
        ) {
            // These did not need to gather their team.
            self.order_group_function(Scope::Subgroup);
        }
        let wraps = matches!(
            op,
            Op::GroupNonUniformRotateKHR
                | Op::SubgroupShuffleDownINTEL
                | Op::SubgroupShuffleUpINTEL
        );
        Ok(parts
            .into_iter()
            .map(|value| {
                self.builder.produce(|result| Inst::Shuffle {
                    result,
                    value,
                    index,
                    team,
                    wraps,
                    site,
                })
            })
            .collect())
    }

    /// The index in the sub-group that `op` makes of the work-item's own and an operand.
    fn neighbour(&mut self, op: Op, operand: Id) -> Result<Register> {
        let step = match op {
            Op::GroupNonUniformShuffleXor | Op::SubgroupShuffleXorINTEL => Op::BitwiseXor,
            Op::GroupNonUniformShuffleUp | Op::SubgroupShuffleUpINTEL => Op::ISub,
            _ => Op::IAdd,
        };
        let operands =
            [self.builder.built_in(BuiltIn::SubgroupLocalInvocationId, 0), self.scalar(operand)?];
        Ok(self.builder.core(step, 32, &operands))
    }

    /// The place in the group of a local id of one to three dimensions.
    fn linear_id(&mut self, id: Id) -> Result<Register> {
        let parts = self.components(id)?.0;
        let zero = self.builder.constant(0);
        Ok((0..3).zip(parts).rfold(zero, |outer, (dimension, part)| {
            let size = self.builder.built_in(BuiltIn::WorkgroupSize, dimension);
            let before =
                if outer == zero { zero } else { self.builder.core(Op::IMul, 64, &[outer, size]) };
            self.builder.core(Op::IAdd, 64, &[before, part])
        }))
    }
}
