//! Keeps a function's plain variables in registers.
//!
//! Unoptimised code puts every value in one. In a register it costs less, and a pointer keeps its origin.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::memory::manner;
use super::{Lowered, Registers, Translator};
use crate::code::Manner;
use crate::error::Result;
use crate::module::{Contents, Function, Id, Instruction};

/// The variables whose address is only ever loaded from and stored to.
#[derive(Default)]
pub(super) struct Promoted {
    /// The variable that each pointer names, and whether it does so by its own type.
    pointers: FxHashMap<Id, (Id, bool)>,
    variables: FxHashMap<Id, Variable>,
}

#[derive(Default)]
struct Variable {
    ty: Id,
    /// Whether it is stored to more than once, or anywhere but in the first block.
    changes: bool,
    stored: bool,
    /// Whether a load comes before the first store of the first block, if there is one.
    may_be_unset: bool,
    set_at_entry: bool,
    registers: Registers,
}

impl Promoted {
    pub(super) fn find(module: &Contents, function: &Function) -> Self {
        let mut found = Self::default();
        let blocks = || {
            function
                .blocks
                .iter()
                .map(|block| module.instructions(block.body.start..block.body.end + 1))
        };
        blocks().flatten().for_each(|inst| found.declare(module, inst));
        if !found.variables.is_empty() {
            for (index, block) in blocks().enumerate() {
                block
                    .filter(|&inst| !module.is_remark(inst))
                    .for_each(|inst| found.observe(inst, index == 0));
            }
        }
        found
    }

    fn declare(&mut self, module: &Contents, inst: Instruction<'_>) {
        match (inst.op(), inst.operands) {
            (Some(Op::Variable), &[pointer, id, _]) => {
                if let Some(ty) = module
                    .pointee(pointer)
                    .ok()
                    .filter(|&ty| module.component(ty).is_ok() && module.scalars(ty).is_ok())
                {
                    self.pointers.insert(id, (id, true));
                    self.variables.insert(id, Variable { ty, ..Variable::default() });
                }
            }
            (Some(Op::PtrCastToGeneric | Op::Bitcast), &[pointer, id, from]) => {
                if let Some(&(variable, _)) = self.pointers.get(&from) {
                    self.pointers.insert(
                        id,
                        (
                            variable,
                            module.pointee(pointer).ok() == Some(self.variables[&variable].ty),
                        ),
                    );
                }
            }
            _ => {}
        }
    }

    fn observe(&mut self, inst: Instruction<'_>, in_first_block: bool) {
        let typed = |pointer| self.pointers.get(pointer).is_none_or(|&(_, typed)| typed);
        let escaping = match (inst.op(), inst.operands) {
            (Some(Op::Variable), [_, _, _]) | (Some(Op::LifetimeStart | Op::LifetimeStop), _) => {
                &[]
            }
            (Some(Op::PtrCastToGeneric | Op::Bitcast), [_, id, _])
                if self.pointers.contains_key(id) =>
            {
                &[]
            }
            (Some(Op::Load), [_, _, pointer, flags @ ..])
                if typed(pointer) && manner(flags) == Manner::Plain =>
            {
                if let Some(variable) = self.variable(*pointer) {
                    variable.may_be_unset |= !variable.set_at_entry;
                }
                &[]
            }
            (Some(Op::Store), [pointer, value, flags @ ..])
                if typed(pointer) && manner(flags) == Manner::Plain =>
            {
                if let Some(variable) = self.variable(*pointer) {
                    variable.changes |=
                        std::mem::replace(&mut variable.stored, true) || !in_first_block;
                    variable.set_at_entry |= in_first_block;
                }
                std::slice::from_ref(value)
            }
            // A literal that happens to equal an id only keeps that variable in memory.
            (_, operands) => operands,
        };
        for (variable, _) in escaping.iter().filter_map(|id| self.pointers.get(id)) {
            self.variables.remove(variable);
        }
    }

    fn variable(&mut self, pointer: Id) -> Option<&mut Variable> {
        self.variables.get_mut(&self.pointers.get(&pointer)?.0)
    }
}

impl Translator<'_> {
    pub(super) fn promoted(&mut self, op: Op, inst: Instruction<'_>) -> Result<Lowered> {
        let pointer = match op {
            Op::Variable => inst.word(1)?,
            Op::Load => inst.word(2)?,
            Op::Store => inst.word(0)?,
            _ => return Ok(Lowered::NotMine),
        };
        let Some(&mut Variable { ty, changes, may_be_unset, ref registers, .. }) =
            self.promoted.variable(pointer)
        else {
            return Ok(Lowered::NotMine);
        };
        // One that never changes is just another name for the value stored.
        let (registers, lowered) = match (op, changes, registers.clone()) {
            (Op::Load, false, held) => return Ok(Lowered::Value(held)),
            (Op::Load, true, held) => {
                let copy = self.builder.variable(self.module, ty)?;
                self.builder.assign(&copy, &held)?;
                return Ok(Lowered::Value(copy));
            }
            (Op::Store, true, held) => {
                let value = self.registers(inst.word(1)?)?;
                self.builder.assign(&held, &value)?;
                return Ok(Lowered::Effect);
            }
            (Op::Store, false, _) => (self.registers(inst.word(1)?)?, Lowered::Effect),
            (_, false, _) => (self.undefined(ty)?, self.builder.constant(0).into()),
            (_, true, _) => {
                let held = self.builder.variable(self.module, ty)?;
                if may_be_unset {
                    let undefined = self.undefined(ty)?;
                    self.builder.assign(&held, &undefined)?;
                }
                (held, self.builder.constant(0).into())
            }
        };
        if let Some(variable) = self.promoted.variable(pointer) {
            variable.registers = registers;
        }
        Ok(lowered)
    }
}
