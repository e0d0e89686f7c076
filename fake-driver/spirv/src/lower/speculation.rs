//! Finds the loads that an optimiser may have taken out of their branches.
//!
//! A load from a fixed place in a variable cannot fail. So `if (id == 0) sum += total` becomes a load
//! by every work-item and a select, and in a loop that load moves to before the loop. A work-item
//! that discards the value races with nobody. So the race check sees such a load only where a
//! work-item first needs the value. As long as nothing synchronises between the two places, that
//! orders it alike against other work-items. It may now follow a store of its own, though, and then
//! pass for reading back a value that all have stored.
//!
//! Intel's unoptimised OpenMP has the same shape in a reduction over an array: every work-item loads
//! the team's sum and adds to it, and only the first stores that back.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirv::Op;

use crate::code::{Block, Code, Dialect, Exit, Gate, Inst, Manner, Place, Preset, Register};
use crate::linked::Linked;
use crate::ops::{Opcode, Operation};
use crate::{Space, address};

/// The most registers that are followed from one load. Computing any other counts as a use.
const DERIVED: usize = 256;
/// The registers and instructions that are visited for a kernel. Further loads stay as they are.
const WORK: usize = 1 << 22;

/// An instruction, or the exit if `index` is the length of the body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct At {
    block: usize,
    index: usize,
}

/// Where a value is needed: by all that get there, or by those that a gate lets through.
type Use = (At, Option<Gate>);

/// It runs before registers are shared.
pub(super) fn find(code: &mut Code, linked: &Linked) {
    let fixed = fixed_addresses(code, linked);
    let stored: FxHashSet<Register> = (code.blocks.iter().flat_map(|block| &block.body))
        .filter_map(stores_to)
        .filter(|_| code.dialect == Dialect::OpenMp)
        .collect();
    let mut loads = Vec::new();
    for (block, Block { body, .. }) in code.blocks.iter().enumerate() {
        for (index, inst) in body.iter().enumerate() {
            if let Inst::Load { result, place } = *inst
                && place.manner == Manner::Plain
                && [&fixed, &stored].iter().any(|it| it.contains(&place.pointer.address))
            {
                loads.push((At { block, index }, result, place));
            }
        }
    }
    if loads.is_empty() {
        return;
    }
    let (mut flow, mut added) = (Flow::survey(code), Vec::new());
    for (load, result, place) in loads {
        let Some(uses) = flow.later_uses(&code.blocks, load, result) else { continue };
        let address = place.pointer.address;
        let stores_back = |(at, _): &Use| {
            code.blocks[at.block].body.get(at.index).and_then(stores_to) == Some(address)
        };
        if !fixed.contains(&address) && !uses.iter().all(stores_back) {
            continue;
        }
        let pending = code.temporary.len() as Register;
        code.temporary.push(false);
        code.blocks[load.block].body[load.index] =
            Inst::Load { result, place: Place { manner: Manner::Speculative, ..place } };
        // No variable is at address 0.
        let (operation, operands) = (Operation::copy(), [address; 3]);
        added.push((load, Inst::Compute { result: pending, operation, operands }));
        let need = |gate| Inst::Need { result: pending, pending, place, gate };
        added.extend(uses.into_iter().map(|(at, gate)| (at, need(gate))));
    }
    added.sort_by_key(|it| it.0);
    for (at, inst) in added.into_iter().rev() {
        code.blocks[at.block].body.insert(at.index, inst);
    }
}

/// The registers that hold a constant address in a local variable, or in a writable one of a module.
fn fixed_addresses(code: &Code, linked: &Linked) -> FxHashSet<Register> {
    let (mut fixed, mut constants) = (FxHashSet::default(), FxHashSet::default());
    for &(register, preset) in &code.presets {
        match preset {
            Preset::Constant(at) if address::space(at) == Space::Local => fixed.insert(register),
            Preset::Constant(_) => constants.insert(register),
            Preset::Data { module, offset }
                if linked.module(module).extent_at(offset).is_some_and(|it| it.writable) =>
            {
                fixed.insert(register)
            }
            _ => false,
        };
    }
    for inst in code.blocks.iter().flat_map(|block| &block.body) {
        if let Inst::Compute { result, operation, operands: [base, offset, _] } = *inst
            && matches!(operation.opcode, Opcode::Index | Opcode::Core(Op::IAdd))
            && fixed.contains(&base)
            && constants.contains(&offset)
        {
            fixed.insert(result);
        }
    }
    fixed
}

/// Who reads and writes each register.
struct Flow {
    readers: Vec<SmallVec<[At; 1]>>,
    writers: Vec<SmallVec<[At; 1]>>,
    work: usize,
}

impl Flow {
    fn survey(code: &mut Code) -> Self {
        let [mut readers, mut writers] =
            [(); 2].map(|()| vec![SmallVec::new(); code.temporary.len()]);
        for (block, Block { body, exit }) in code.blocks.iter_mut().enumerate() {
            for (index, inst) in body.iter_mut().enumerate() {
                let at = At { block, index };
                if let Some(result) = inst.registers(&mut |it| readers[*it as usize].push(at)) {
                    writers[*result as usize].push(at);
                }
            }
            if let Some(register) = exit.register() {
                readers[*register as usize].push(At { block, index: body.len() });
            }
        }
        Self { readers, writers, work: 0 }
    }

    /// Where the result of a `load` is needed, unless the race check has to see the load itself.
    fn later_uses(&mut self, blocks: &[Block], load: At, result: Register) -> Option<Vec<Use>> {
        if self.work > WORK {
            return None;
        }
        let (derived, mut uses) = (self.derived(blocks, result), Vec::new());
        for &at in derived.iter().flat_map(|&register| &self.readers[register as usize]) {
            match blocks[at.block].body.get(at.index) {
                Some(Inst::Compute { result, .. }) if derived.contains(result) => {}
                inst => uses.push((at, inst.and_then(|inst| gate(inst, &derived)))),
            }
        }
        uses.sort_by_key(|it| it.0);
        uses.dedup_by_key(|it| it.0);
        let is_at_once = |&(at, gate): &Use| at.block == load.block && gate.is_none();
        (!uses.is_empty() && !uses.iter().any(is_at_once) && self.is_in_step(blocks, load, &uses))
            .then_some(uses)
    }

    /// `loaded`, and the registers whose every value depends on it.
    fn derived(&mut self, blocks: &[Block], loaded: Register) -> FxHashSet<Register> {
        let (mut all, mut order, mut next) = (FxHashSet::from_iter([loaded]), vec![loaded], 0);
        while let Some(&register) = order.get(next) {
            next += 1;
            for at in &self.readers[register as usize] {
                self.work += 1;
                if let Some(&Inst::Compute { result, .. }) = blocks[at.block].body.get(at.index)
                    && all.len() < DERIVED
                    && all.insert(result)
                {
                    order.push(result);
                }
            }
        }
        // A loop's variable depends on itself, so all are taken to be derived until they prove not to be.
        loop {
            let before = all.len();
            for register in &order[1..] {
                let writers = &self.writers[*register as usize];
                self.work += writers.len();
                if !writers.iter().all(|at| depends(&blocks[at.block].body[at.index], &all)) {
                    all.remove(register);
                }
            }
            if all.len() == before {
                return all;
            }
        }
    }

    /// Whether each of `uses`, which are in order, follows the `load` in its function, and on no
    /// path after anything that synchronises.
    fn is_in_step(&mut self, blocks: &[Block], load: At, uses: &[Use]) -> bool {
        let mut is_reached = vec![false; uses.len()];
        let (mut seen, mut open) =
            (FxHashSet::default(), vec![(At { index: load.index + 1, ..load }, false)]);
        while let Some((start, mut has_synchronized)) = open.pop() {
            let Block { body, exit } = &blocks[start.block];
            let is_back = start.block == load.block && start.index == 0;
            let end = if is_back { load.index } else { body.len() + 1 };
            self.work += end - start.index;
            for index in start.index..end {
                if let Ok(found) = uses.binary_search_by_key(&At { index, ..start }, |it| it.0) {
                    if has_synchronized {
                        return false;
                    }
                    is_reached[found] = true;
                }
                has_synchronized |= body.get(index).is_some_and(synchronizes);
            }
            let mut visit = |block, has_synchronized| {
                if seen.insert((block, has_synchronized)) {
                    open.push((At { block, index: 0 }, has_synchronized));
                }
            };
            match exit {
                _ if is_back => {}
                Exit::Call { .. } | Exit::Barrier { .. } | Exit::Meet { .. } => {
                    visit(start.block + 1, true);
                }
                _ => exit.clone().visit_targets(|&mut to| visit(to as usize, has_synchronized)),
            }
        }
        is_reached.into_iter().all(|it| it)
    }
}

/// Whether every work-item's result of `inst` depends on one of the `derived` registers.
fn depends(inst: &Inst, derived: &FxHashSet<Register>) -> bool {
    matches!(inst, Inst::Compute { operands, .. } if operands.iter().any(|it| derived.contains(it)))
        && gate(inst, derived).is_none()
}

/// The work-items for which `inst` needs a `derived` register, if the others discard it.
fn gate(inst: &Inst, derived: &FxHashSet<Register>) -> Option<Gate> {
    let Inst::Compute { operation, operands, .. } = *inst else { return None };
    let Opcode::Core(op) = operation.opcode else { return None };
    let (position, when) = match (op, operands.map(|it| derived.contains(&it))) {
        (Op::Select, [false, then, otherwise]) if then != otherwise => (0, then),
        (Op::LogicalAnd | Op::LogicalOr, [first, second, _]) if first != second => {
            (usize::from(first), op == Op::LogicalAnd)
        }
        _ => return None,
    };
    Some(Gate { condition: operands[position], when })
}

fn stores_to(inst: &Inst) -> Option<Register> {
    if let Inst::Store { place, .. } = inst { Some(place.pointer.address) } else { None }
}

fn synchronizes(inst: &Inst) -> bool {
    match inst {
        Inst::Fence { .. } | Inst::Update { .. } => true,
        Inst::Load { place, .. } | Inst::Store { place, .. } => {
            matches!(place.manner, Manner::Atomic(_))
        }
        _ => false,
    }
}
