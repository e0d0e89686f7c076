//! Reductions and scans, and the copies that a team makes together.

use spirv::{BuiltIn, GroupOperation, Op, OpenclStd100Op as Cl, StorageClass};

use super::{Lowered, Registers, Translator};
use crate::code::{Exit, Inst, Manner, Register, Scan, Team};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Instruction, Kind, Leaf};
use crate::ops::{self, Operation, Shape};

impl Translator<'_> {
    pub(super) fn group(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        match op {
            Op::GroupAsyncCopy => self.copy_together(inst),
            Op::SubgroupBlockReadINTEL => {
                let (address, leaves) = self.block_layout(inst.word(2)?, inst.word(0)?)?;
                Ok(Lowered::Value(
                    address
                        .into_iter()
                        .flat_map(|address| {
                            self.load(
                                address,
                                &leaves,
                                Manner::Plain,
                                leaves[0].scalar.size().into(),
                            )
                        })
                        .collect(),
                ))
            }
            Op::SubgroupBlockWriteINTEL => {
                let value = self.value(inst.word(1)?)?;
                let (addresses, leaves) = self.block_layout(inst.word(0)?, value.ty)?;
                for (address, part) in addresses.into_iter().zip(value.registers) {
                    self.store(
                        address,
                        &leaves,
                        &[part],
                        Manner::Plain,
                        leaves[0].scalar.size().into(),
                    )?;
                }
                Ok(Lowered::Effect)
            }
            _ if combiner(op, 32).is_some() => self.combine(op, inst),
            _ => Ok(Lowered::NotMine),
        }
    }

    pub(super) fn fold(
        &mut self,
        value: Register,
        operation: Operation,
        scan: Scan,
        team: Team,
    ) -> Register {
        self.builder.produce(|result| Inst::Fold { result, value, operation, scan, team })
    }

    fn combine(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        let (parts, scalar) = self.components(inst.word(4)?)?;
        let Some((operation, identity)) = combiner(op, scalar.bits) else {
            return Ok(Lowered::NotMine);
        };
        let mut team = self.gather(op, inst.word(2)?)?;
        let scan = match GroupOperation::from_u32(inst.word(3)?) {
            Some(GroupOperation::Reduce) => Scan::Reduce,
            Some(GroupOperation::InclusiveScan) => Scan::Inclusive,
            Some(GroupOperation::ExclusiveScan) => Scan::Exclusive { identity },
            Some(GroupOperation::ClusteredReduce) => {
                team = self.cluster(inst.word(5)?)?;
                Scan::Reduce
            }
            _ => {
                return Err(unsupported!("{} with group operation {}", inst.name(), inst.word(3)?));
            }
        };
        Ok(Lowered::Value(
            parts.into_iter().map(|part| self.fold(part, operation, scan, team)).collect(),
        ))
    }

    pub(super) fn cluster(&mut self, size: Id) -> Result<Team> {
        match u32::try_from(self.known(size, "a cluster size")?) {
            Ok(size) if size.is_power_of_two() => Ok(Team::Cluster(size)),
            _ => Err(malformed!("a cluster size is not a power of two")),
        }
    }

    /// The address of each of a work-item's components in a sub-group's block, and their layout.
    fn block_layout(&mut self, pointer: Id, ty: Id) -> Result<(Registers, [Leaf; 1])> {
        let (scalar, mut address) = (self.module.component(ty)?, self.scalar(pointer)?);
        self.converge();
        let mut step = self.builder.built_in(BuiltIn::SubgroupLocalInvocationId, 0);
        let next = |_| {
            address = self.builder.index(address, step, 32, scalar.size().into());
            step = self.builder.built_in(BuiltIn::SubgroupMaxSize, 0);
            address
        };
        Ok(((0..self.module.scalars(ty)?).map(next).collect(), [Leaf { offset: 0, scalar }]))
    }

    /// A loop in which the team's work-items copy one element each at a time.
    fn copy_together(&mut self, inst: Instruction<'_>) -> Result<Lowered> {
        let (to, from) = (self.scalar(inst.word(3)?)?, self.scalar(inst.word(4)?)?);
        let (count, stride) = (self.scalar(inst.word(5)?)?, self.scalar(inst.word(6)?)?);
        let (size, to_ty) = (self.pointee_size(inst.word(3)?)?, self.value(inst.word(3)?)?.ty);
        let to_local = matches!(
            self.module.ty(to_ty)?.kind,
            Kind::Pointer { class: Some(StorageClass::Workgroup), .. }
        );
        let (event, team) =
            (self.registers(inst.word(7)?)?, self.gather(Op::GroupAsyncCopy, inst.word(2)?)?);
        let one = self.builder.constant(1);
        let add = ops::core(Op::IAdd, Shape::of(64)).expect("a scalar instruction");
        let (rank, step) = (
            self.fold(one, add, Scan::Exclusive { identity: 0 }, team),
            self.fold(one, add, Scan::Reduce, team),
        );
        let index = self.builder.register();
        self.builder.assign(&[index], &[rank])?;

        let [test, body, after] = [(); 3].map(|()| self.builder.label());
        self.builder.end(Exit::Jump(test));
        self.builder.place(test);
        let condition = self.builder.core(Op::ULessThan, 64, &[index, count]);
        let site = self.site();
        self.builder.end(Exit::Branch { condition, then: body, otherwise: after, site });
        self.builder.place(body);
        // The stride is always on the global side.
        let spread = self.builder.core(Op::IMul, 64, &[index, stride]);
        let (to_index, from_index) = if to_local { (index, spread) } else { (spread, index) };
        let (to, from) = (
            self.builder.index(to, to_index, 64, size),
            self.builder.index(from, from_index, 64, size),
        );
        let size = self.builder.constant(size);
        self.copy(to, from, size, [1; 2]);
        let next = self.builder.compute(add, &[index, step]);
        self.builder.assign(&[index], &[next])?;
        self.repeat(test);
        self.builder.place(after);
        Ok(Lowered::Value(event))
    }
}

/// How a reduction or scan combines two values, and the value that changes nothing.
fn combiner(op: Op, bits: u8) -> Option<(Operation, u64)> {
    let (shape, ones) = (Shape::of(bits), ops::mask(bits));
    let float = |value| ops::encode(value, bits);
    let (operation, identity) = match op {
        Op::GroupIAdd | Op::GroupNonUniformIAdd => (ops::core(Op::IAdd, shape), 0),
        Op::GroupFAdd | Op::GroupNonUniformFAdd => (ops::core(Op::FAdd, shape), 0),
        Op::GroupIMulKHR | Op::GroupNonUniformIMul => (ops::core(Op::IMul, shape), 1),
        Op::GroupFMulKHR | Op::GroupNonUniformFMul => (ops::core(Op::FMul, shape), float(1.0)),
        Op::GroupUMin | Op::GroupNonUniformUMin => (ops::opencl(Cl::u_min, shape), ones),
        Op::GroupSMin | Op::GroupNonUniformSMin => (ops::opencl(Cl::s_min, shape), ones >> 1),
        Op::GroupFMin | Op::GroupNonUniformFMin => {
            (ops::opencl(Cl::fmin, shape), float(f64::INFINITY))
        }
        Op::GroupUMax | Op::GroupNonUniformUMax => (ops::opencl(Cl::u_max, shape), 0),
        Op::GroupSMax | Op::GroupNonUniformSMax => {
            (ops::opencl(Cl::s_max, shape), ones ^ ones >> 1)
        }
        Op::GroupFMax | Op::GroupNonUniformFMax => {
            (ops::opencl(Cl::fmax, shape), float(f64::NEG_INFINITY))
        }
        Op::GroupBitwiseAndKHR
        | Op::GroupLogicalAndKHR
        | Op::GroupNonUniformBitwiseAnd
        | Op::GroupNonUniformLogicalAnd => (ops::core(Op::BitwiseAnd, shape), ones),
        Op::GroupBitwiseOrKHR
        | Op::GroupLogicalOrKHR
        | Op::GroupNonUniformBitwiseOr
        | Op::GroupNonUniformLogicalOr => (ops::core(Op::BitwiseOr, shape), 0),
        Op::GroupBitwiseXorKHR
        | Op::GroupLogicalXorKHR
        | Op::GroupNonUniformBitwiseXor
        | Op::GroupNonUniformLogicalXor => (ops::core(Op::BitwiseXor, shape), 0),
        _ => return None,
    };
    Some((operation?, identity))
}
