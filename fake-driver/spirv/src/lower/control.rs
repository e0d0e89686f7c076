//! Functions, blocks and branches. A phi becomes a copy on each edge that leads to it.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::order::{self, Step};
use super::promote::Promoted;
use super::{Registers, Translator};
use crate::FaultKind;
use crate::code::{Exit, Target};
use crate::error::{Problem, Result, malformed};
use crate::module::{Function, Id, Instruction, Position};

/// The blocks of the function being lowered, by their index in it.
struct Graph<'a> {
    function: &'a Function,
    index: FxHashMap<Id, usize>,
    phis: Vec<Vec<Instruction<'a>>>,
    /// The label that a jump to each block goes to: its start, and once that is passed, its latch.
    ways_in: Vec<Target>,
}

/// Where a terminator leads. The last successor is the default.
struct Ways {
    cases: Vec<u64>,
    successors: Vec<usize>,
}

impl<'a> Translator<'a> {
    pub(super) fn lower_function(&mut self, is_kernel: bool) -> Result<()> {
        self.position = Position::in_function(self.function.symbol.id);
        let function = self.module.function(self.function.symbol.id)?;
        self.promoted = Promoted::find(self.module, function);
        let outline = self.enter(function, is_kernel).and_then(|()| self.outline(function));
        let (mut graph, ways, steps) = match outline {
            Ok(outline) => outline,
            Err(problem) => return self.trap(problem),
        };
        let starts = graph.ways_in.clone();
        for step in steps {
            match step {
                Step::Block(block) => {
                    self.builder.place(starts[block]);
                    graph.ways_in[block] = self.builder.label();
                    self.position = Position::in_function(self.function.symbol.id);
                    self.block(&graph, block, &ways[block])
                        .or_else(|problem| self.trap(problem))?;
                }
                Step::Latch(head) => {
                    self.builder.place(graph.ways_in[head]);
                    self.repeat(starts[head]);
                }
            }
        }
        Ok(())
    }

    /// Ends the block with a fault. Only running out of budget fails the whole kernel.
    pub(super) fn trap(&mut self, problem: Problem) -> Result<()> {
        self.stop(problem.into());
        self.builder.spend(0)
    }

    pub(super) fn repeat(&mut self, head: Target) {
        let site = self.site();
        self.builder.end(Exit::Repeat { head, site });
    }

    /// Ends the block where a right program never gets.
    pub(super) fn abort(&mut self, reason: &str) {
        self.stop(FaultKind::Aborted { reason: reason.to_owned() });
    }

    fn stop(&mut self, kind: FaultKind) {
        let site = self.site();
        self.builder.end(Exit::Trap { kind: Box::new(kind), site });
    }

    fn outline(&mut self, function: &'a Function) -> Result<(Graph<'a>, Vec<Ways>, Vec<Step>)> {
        let mut graph = Graph {
            function,
            index: function
                .blocks
                .iter()
                .enumerate()
                .map(|(index, block)| (block.label, index))
                .collect(),
            phis: vec![Vec::new(); function.blocks.len()],
            ways_in: function.blocks.iter().map(|_| self.builder.label()).collect(),
        };
        let mut types: FxHashMap<Id, Id> =
            function.parameters.iter().map(|&(ty, id)| (id, ty)).collect();
        for (block, phis) in function.blocks.iter().zip(&mut graph.phis) {
            for inst in self.module.instructions(block.body.clone()) {
                types.extend(self.module.result_of(inst).map(|(ty, id)| (id, ty)));
                if inst.op() == Some(Op::Phi) {
                    // One of an unusable type stays undefined, and traps the edges to it.
                    if let Ok(registers) = self.builder.variable(self.module, inst.word(0)?) {
                        self.define(inst.word(0)?, inst.word(1)?, registers)?;
                    }
                    phis.push(inst);
                }
            }
        }
        let ways = function
            .blocks
            .iter()
            .map(|block| self.ways(&graph, &types, self.module.instruction(block.body.end)));
        let ways = ways.collect::<Result<Vec<_>>>()?;
        let steps =
            order::order(&ways.iter().map(|ways| ways.successors.clone()).collect::<Vec<_>>())?;
        Ok((graph, ways, steps))
    }

    fn ways(
        &self,
        graph: &Graph<'_>,
        types: &FxHashMap<Id, Id>,
        terminator: Instruction<'_>,
    ) -> Result<Ways> {
        let (mut cases, mut labels) = (Vec::new(), Vec::new());
        match terminator.op() {
            Some(Op::Branch) => labels.push(terminator.word(0)?),
            Some(Op::BranchConditional) => {
                labels.extend([terminator.word(1)?, terminator.word(2)?]);
            }
            Some(Op::Switch) => {
                let selector = terminator.word(0)?;
                let ty = types.get(&selector).map_or_else(
                    || self.module.constant(selector).map(|(ty, _)| ty),
                    |&ty| Ok(ty),
                )?;
                let bits = self.module.component(ty)?.bits;
                let words = if bits > 32 { 2 } else { 1 };
                for case in terminator.rest(2).chunks_exact(words + 1) {
                    let value =
                        case[..words].iter().rfold(0, |value, &word| value << 32 | u64::from(word));
                    cases.push(value & crate::ops::mask(bits));
                    labels.push(case[words]);
                }
                labels.push(terminator.word(1)?);
            }
            _ => {}
        }
        let successors = labels.iter().map(|label| {
            graph.index.get(label).copied().ok_or_else(|| malformed!("%{label} is not a block"))
        });
        Ok(Ways { cases, successors: successors.collect::<Result<_>>()? })
    }

    fn block(&mut self, graph: &Graph<'_>, block: usize, ways: &Ways) -> Result<()> {
        let body = graph.function.blocks[block].body.clone();
        let terminator = self.module.instruction(body.end);
        self.module.instructions(body).try_for_each(|inst| self.instruction(inst))?;
        match terminator.op() {
            Some(Op::Branch) => self.edge(graph, block, ways.successors[0])?,
            Some(Op::BranchConditional | Op::Switch) => {
                self.branch(graph, block, ways, terminator)?;
            }
            Some(Op::Return) => self.builder.end(Exit::Return),
            Some(Op::ReturnValue) => self.return_value(terminator.word(0)?)?,
            Some(Op::Unreachable) => self.abort("reached code that is marked unreachable"),
            _ => return Err(Problem::Unsupported(terminator.name())),
        }
        Ok(())
    }

    fn branch(
        &mut self,
        graph: &Graph<'_>,
        block: usize,
        ways: &Ways,
        terminator: Instruction<'_>,
    ) -> Result<()> {
        let selector = self.scalar(terminator.word(0)?)?;
        // An edge with copies to make gets a block of its own, straight after this one.
        let mut detours: std::collections::BTreeMap<usize, Target> =
            std::collections::BTreeMap::new();
        let mut targets: Vec<Target> = Vec::new();
        for &to in &ways.successors {
            let direct = graph.phis[to].is_empty();
            targets.push(if direct {
                graph.ways_in[to]
            } else {
                *detours.entry(to).or_insert_with(|| self.builder.label())
            });
        }
        let (default, site) = (targets[targets.len() - 1], self.site());
        self.builder.end(if terminator.op() == Some(Op::Switch) {
            let mut cases: Vec<_> = ways.cases.iter().copied().zip(targets).collect();
            cases.sort_unstable();
            Exit::Switch { selector, cases, default, site }
        } else {
            Exit::Branch { condition: selector, then: targets[0], otherwise: default, site }
        });
        for (to, label) in detours {
            self.builder.place(label);
            self.edge(graph, block, to).or_else(|problem| self.trap(problem))?;
        }
        Ok(())
    }

    fn edge(&mut self, graph: &Graph<'_>, from: usize, to: usize) -> Result<()> {
        let label = graph.function.blocks[from].label;
        let (mut destinations, mut sources) = (Registers::new(), Registers::new());
        for phi in &graph.phis[to] {
            let (ty, id) = (phi.word(0)?, phi.word(1)?);
            self.module.scalars(ty)?;
            self.builder.spend(1 + phi.operands.len() / 64)?;
            let pair = phi.rest(2).chunks_exact(2).find(|pair| pair[1] == label);
            sources.extend(self.registers(
                pair.ok_or_else(|| malformed!("phi %{id} has no value for %{label}"))?[0],
            )?);
            destinations.extend(self.registers(id)?);
        }
        self.builder.assign(&destinations, &sources)?;
        self.builder.end(Exit::Jump(graph.ways_in[to]));
        Ok(())
    }
}
