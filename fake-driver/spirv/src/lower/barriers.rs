//! Barriers and fences. A barrier is a meeting, followed by the fence that its operands ask for.

use spirv::{MemorySemantics, Op, Scope};

use super::{Lowered, Translator};
use crate::code::{Exit, Inst, Ordering, Team};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Id, Instruction};
use crate::ops::{self, Operation, Shape};

impl Translator<'_> {
    pub(super) fn synchronize(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        let (execution, ordering) = match op {
            Op::MemoryBarrier => (Scope::Invocation, self.ordering(inst, 0)?),
            Op::ControlBarrier | Op::ControlBarrierWaitINTEL => {
                (self.execution_scope(inst.word(0)?)?, self.ordering(inst, 1)?)
            }
            // The copies that it waits for are then visible to the whole team.
            Op::GroupWaitEvents => {
                let execution = self.execution_scope(inst.word(0)?)?;
                (execution, self.all_memory(execution))
            }
            _ => return Ok(Lowered::NotMine),
        };
        self.barrier(execution, ordering);
        Ok(Lowered::Effect)
    }

    /// The scope at `operand`, and the semantics after it.
    pub(super) fn ordering(&mut self, inst: Instruction<'_>, operand: usize) -> Result<Ordering> {
        Ok(Ordering {
            scope: self.scalar(inst.word(operand)?)?,
            semantics: self.scalar(inst.word(operand + 1)?)?,
        })
    }

    /// A barrier or fence that is still a call of OpenCL C: flags first, and perhaps a scope last.
    pub(super) fn opencl_barrier(&mut self, execution: Scope, arguments: &[Id]) -> Result<()> {
        let semantics: ops::One = |flags, _, _, _| {
            let mut semantics = MemorySemantics::ACQUIRE_RELEASE;
            semantics.set(MemorySemantics::WORKGROUP_MEMORY, flags & 1 != 0);
            semantics.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, flags & 2 != 0);
            semantics.set(MemorySemantics::IMAGE_MEMORY, flags & 4 != 0);
            semantics.bits().into()
        };
        let scope: ops::One = |scope, _, _, _| match scope {
            0 => Scope::Invocation,
            1 => Scope::Workgroup,
            4 => Scope::Subgroup,
            _ => Scope::Device,
        } as u64;
        let [flags, rest @ ..] = arguments else {
            return Err(malformed!("a barrier has no flags"));
        };
        let operands = match rest.last() {
            Some(&scope) => [self.scalar(scope)?, self.scalar(*flags)?],
            None => [self.builder.constant(1), self.scalar(*flags)?],
        };
        let [scope, semantics] =
            [(scope, operands[0]), (semantics, operands[1])].map(|(one, operand)| {
                self.builder.compute(Operation::new(Shape::of(32), one), &[operand])
            });
        self.barrier(execution, Ordering { scope, semantics });
        Ok(())
    }

    /// Brings together the team that takes part in `op`.
    ///
    /// In OpenCL C that orders no memory. In SYCL, each work-item's call of a group function happens
    /// before any of them goes on, though the compiler emits no fence.
    pub(super) fn gather(&mut self, op: Op, scope: Id) -> Result<Team> {
        let may_diverge = (Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32)
            .contains(&(op as u32));
        let execution = match self.execution_scope(scope)? {
            Scope::Device => return Err(too_wide()),
            scope => scope,
        };
        if execution == Scope::Workgroup || !may_diverge {
            self.meet(execution);
        }
        if op != Op::GroupAsyncCopy {
            self.order_group_function(execution);
        }
        Ok(if execution == Scope::Workgroup { Team::Group } else { Team::SubGroup })
    }

    pub(super) fn order_group_function(&mut self, execution: Scope) {
        if self.module.is_cpp {
            let ordering = self.all_memory(execution);
            self.builder.emit(Inst::Fence { execution, ordering });
        }
    }

    /// Orders local and global memory among those in `scope`.
    fn all_memory(&mut self, scope: Scope) -> Ordering {
        let both = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        Ordering {
            scope: self.builder.constant(scope as u64),
            semantics: self.builder.constant(both.bits().into()),
        }
    }

    pub(super) fn converge(&mut self) {
        let site = self.site();
        self.builder.emit(Inst::Converge(site));
    }

    fn execution_scope(&mut self, scope: Id) -> Result<Scope> {
        match Scope::from_u32(self.known(scope, "an execution scope")? as u32) {
            Some(
                scope @ (Scope::Invocation | Scope::Subgroup | Scope::Workgroup | Scope::Device),
            ) => Ok(scope),
            _ => Err(too_wide()),
        }
    }

    fn barrier(&mut self, execution: Scope, ordering: Ordering) {
        self.meet(execution);
        self.builder.emit(Inst::Fence { execution, ordering });
    }

    /// The lanes of a sub-group run in step, so they have nothing to wait for.
    fn meet(&mut self, execution: Scope) {
        let site = self.site();
        match execution {
            Scope::Subgroup => self.converge(),
            Scope::Workgroup => self.builder.end(Exit::Barrier { site }),
            Scope::Device => {
                self.builder.end(Exit::Barrier { site });
                self.builder.end(Exit::Meet { site });
            }
            _ => {}
        }
    }
}

fn too_wide() -> crate::error::Problem {
    unsupported!("a group instruction with a scope wider than a work-group")
}
