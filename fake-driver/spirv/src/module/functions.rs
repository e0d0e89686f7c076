//! The outline of a function. Its instructions stay words until a kernel needs them.

use std::ops::Range;

use rustc_hash::FxHashSet;
use spirv::Op;

use super::reader::Ids;
use super::words::Instructions;
use super::{Contents, Definition, Id, Instruction};
use crate::error::{Result, malformed};

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) result: Id,
    /// The type and id of each.
    pub(crate) parameters: Vec<(Id, Id)>,
    /// An import has none.
    pub(crate) blocks: Vec<Block>,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) label: Id,
    /// The words between the label and the terminator.
    pub(crate) body: Range<usize>,
}

impl Contents {
    pub(crate) fn function(&self, id: Id) -> Result<&Function> {
        match self.definition(id)? {
            Definition::Function(function) => Ok(function),
            _ => Err(malformed!("%{id} is not a function")),
        }
    }

    /// The type and id of what an instruction in a function computes.
    ///
    /// Only such instructions start with a type, so this holds for unknown ones too.
    pub(crate) fn result_of(&self, inst: Instruction<'_>) -> Option<(Id, Id)> {
        let &[ty, id, ..] = inst.operands else { return None };
        let typed = matches!(
            self.definitions.get(&ty),
            Some(Definition::Type(_) | Definition::Unsupported(_))
        );
        let never = matches!(
            inst.op(),
            Some(
                Op::LoopControlINTEL
                    | Op::Store
                    | Op::CopyMemory
                    | Op::CopyMemorySized
                    | Op::Switch
                    | Op::BranchConditional
                    | Op::LifetimeStart
                    | Op::LifetimeStop
                    | Op::AtomicStore
            )
        );
        (typed && !never).then_some((ty, id))
    }

    /// Reads from after `header` to the end of the function.
    pub(super) fn read_function(
        &self,
        header: Instruction<'_>,
        stream: &mut Instructions<'_>,
        ids: &mut Ids,
    ) -> Result<Function> {
        let name = header.word(1)?;
        let mut function =
            Function { result: header.word(0)?, parameters: Vec::new(), blocks: Vec::new() };
        ids.require(function.result)?;
        let mut open: Option<Block> = None;
        let mut targets: Vec<Id> = Vec::new();
        for inst in stream {
            let op = inst.op();
            match (op, &mut open) {
                (Some(Op::FunctionEnd), None) => {
                    let labels: FxHashSet<Id> =
                        function.blocks.iter().map(|block| block.label).collect();
                    return match targets.iter().find(|target| !labels.contains(target)) {
                        Some(target) => Err(malformed!(
                            "function %{name} branches to %{target}, which is not its block"
                        )),
                        None => Ok(function),
                    };
                }
                (Some(Op::Label), None) => {
                    ids.define(inst.word(0)?)?;
                    open = Some(Block { label: inst.word(0)?, body: inst.end()..inst.end() });
                }
                (Some(Op::FunctionParameter), None) if function.blocks.is_empty() => {
                    ids.require(inst.word(0)?)?;
                    ids.define(inst.word(1)?)?;
                    function.parameters.push((inst.word(0)?, inst.word(1)?));
                }
                (Some(Op::Line | Op::NoLine | Op::Nop | Op::ExtInst), None) => {}
                (_, None)
                | (Some(Op::Function | Op::FunctionParameter | Op::FunctionEnd | Op::Label), _) => {
                    return Err(malformed!(
                        "{} at word {} is out of place in function %{name}",
                        inst.name(),
                        inst.at
                    ));
                }
                (_, Some(block)) => {
                    self.check_operands(inst, ids)?;
                    match op {
                        Some(Op::Branch) => targets.push(inst.word(0)?),
                        Some(Op::BranchConditional) => {
                            targets.extend([inst.word(1)?, inst.word(2)?]);
                        }
                        Some(Op::Switch) => targets.push(inst.word(1)?),
                        Some(
                            Op::Return
                            | Op::ReturnValue
                            | Op::Unreachable
                            | Op::Kill
                            | Op::TerminateInvocation,
                        ) => {}
                        _ => continue,
                    }
                    block.body.end = inst.at;
                    function.blocks.extend(open.take());
                }
            }
        }
        Err(malformed!("it is cut short inside function %{name}"))
    }

    fn check_operands(&self, inst: Instruction<'_>, ids: &mut Ids) -> Result<()> {
        if let Some((_, id)) = self.result_of(inst) {
            ids.define(id)?;
        }
        let (least, all_ids) = leading_ids(inst);
        if least > 0 {
            inst.word(least - 1)?;
        }
        let count = if all_ids { inst.operands.len() } else { least };
        inst.operands[..count].iter().try_for_each(|&id| ids.require(id))
    }
}

/// How many operands a common instruction has at least, all of them ids, and whether the rest are too.
fn leading_ids(inst: Instruction<'_>) -> (usize, bool) {
    let between = |first: Op, last: Op| (first as u32..=last as u32).contains(&inst.opcode);
    match inst.op() {
        Some(Op::BranchConditional | Op::Switch | Op::ReturnValue) => (1, false),
        Some(Op::Store | Op::CopyMemory | Op::Variable) => (2, false),
        Some(
            Op::Load
            | Op::CopyMemorySized
            | Op::CompositeExtract
            | Op::ExtInst
            | Op::GenericCastToPtrExplicit,
        ) => (3, false),
        Some(Op::CompositeInsert | Op::VectorShuffle) => (4, false),
        Some(Op::Phi | Op::CompositeConstruct) => (2, true),
        Some(Op::FunctionCall | Op::InBoundsPtrAccessChain | Op::ControlBarrier) => (3, true),
        Some(_)
            if between(Op::AccessChain, Op::PtrAccessChain)
                || between(Op::ConvertFToU, Op::BitCount)
                || between(Op::AtomicLoad, Op::AtomicXor) =>
        {
            (3, true)
        }
        _ => (0, false),
    }
}
