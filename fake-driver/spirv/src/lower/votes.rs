//! Votes and ballots.

use spirv::{BuiltIn, GroupOperation, Op, OpenclStd100Op as Cl};

use super::{Lowered, Translator};
use crate::code::{Register, Scan, Team};
use crate::error::{Result, malformed};
use crate::module::Instruction;
use crate::ops::{self, Operation, Shape};

impl Translator<'_> {
    pub(super) fn vote(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        let any = Operation::new(Shape::of(64), |a, b, _, _| a | b);
        let all = Operation::new(Shape::of(64), |a, b, _, _| a & b);
        Ok(match op {
            Op::GroupAll | Op::GroupNonUniformAll | Op::GroupAny | Op::GroupNonUniformAny => {
                let (flag, team) = (self.scalar(inst.word(3)?)?, self.gather(op, inst.word(2)?)?);
                let operation =
                    if matches!(op, Op::GroupAll | Op::GroupNonUniformAll) { all } else { any };
                self.fold(flag, operation, Scan::Reduce, team).into()
            }
            Op::GroupNonUniformElect => {
                let (yes, team) = (self.builder.constant(1), self.gather(op, inst.word(2)?)?);
                let someone_before = self.fold(yes, any, Scan::Exclusive { identity: 0 }, team);
                self.builder.equals(someone_before, 0).into()
            }
            Op::GroupNonUniformAllEqual => {
                let ((parts, scalar), team) =
                    (self.components(inst.word(3)?)?, self.gather(op, inst.word(2)?)?);
                let mut equal = self.builder.constant(1);
                for part in parts {
                    let first = self.fold(part, Operation::copy(), Scan::Reduce, team);
                    let same = self.builder.core(
                        if scalar.float { Op::FOrdEqual } else { Op::IEqual },
                        scalar.bits,
                        &[part, first],
                    );
                    equal = self.builder.compute(all, &[equal, same]);
                }
                self.fold(equal, all, Scan::Reduce, team).into()
            }
            Op::GroupNonUniformBallot => {
                let operands = [
                    self.scalar(inst.word(3)?)?,
                    self.builder.built_in(BuiltIn::SubgroupLocalInvocationId, 0),
                ];
                let own = self.builder.core(Op::ShiftLeftLogical, 64, &operands);
                let ballot =
                    [self.fold(own, any, Scan::Reduce, Team::SubGroup), self.builder.constant(0)];
                Lowered::Value(self.regroup(&ballot, 64, 32)?)
            }
            Op::GroupNonUniformInverseBallot
            | Op::GroupNonUniformBallotBitExtract
            | Op::GroupNonUniformBallotBitCount
            | Op::GroupNonUniformBallotFindLSB
            | Op::GroupNonUniformBallotFindMSB => self.read_ballot(op, inst)?.into(),
            _ => Lowered::NotMine,
        })
    }

    fn read_ballot(&mut self, op: Op, inst: Instruction<'_>) -> Result<Register> {
        let counting = op == Op::GroupNonUniformBallotBitCount;
        let words = self.registers(inst.word(if counting { 4 } else { 3 })?)?;
        let ballot = *self
            .regroup(&words, 32, 64)?
            .first()
            .ok_or_else(|| malformed!("a ballot is not a vector"))?;
        let [zero, one] = [0, 1].map(|bits| self.builder.constant(bits));
        let own = self.builder.built_in(BuiltIn::SubgroupLocalInvocationId, 0);
        let (first, count) =
            match (op, GroupOperation::from_u32(inst.word(3)?).filter(|_| counting)) {
                (Op::GroupNonUniformInverseBallot, _) => (own, one),
                (Op::GroupNonUniformBallotBitExtract, _) => (self.scalar(inst.word(4)?)?, one),
                (_, Some(GroupOperation::ExclusiveScan)) => (zero, own),
                (_, Some(GroupOperation::InclusiveScan)) => {
                    (zero, self.builder.core(Op::IAdd, 32, &[own, one]))
                }
                _ => (zero, self.builder.built_in(BuiltIn::SubgroupSize, 0)),
            };
        let bits = self.builder.core(Op::BitFieldUExtract, 64, &[ballot, first, count]);
        let highest: ops::One = |bits, _, _, _| bits.checked_ilog2().unwrap_or(u32::MAX).into();
        Ok(match op {
            Op::GroupNonUniformBallotBitCount => self.builder.core(Op::BitCount, 64, &[bits]),
            Op::GroupNonUniformBallotFindLSB => self.builder.opencl(Cl::ctz, 64, &[bits]),
            Op::GroupNonUniformBallotFindMSB => {
                self.builder.compute(Operation::new(Shape::of(64), highest), &[bits])
            }
            _ => bits,
        })
    }
}
