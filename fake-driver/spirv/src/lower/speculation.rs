//! Finds the loads that an optimiser has taken out of their branches.
//!
//! A load from a fixed place in local memory cannot fail, so `if (id == 0) sum += tile[0]` becomes a
//! load by every work-item and a select. Those that discard the value race with nobody.

use rustc_hash::FxHashSet;
use spirv::Op;

use crate::code::{Block, Code, Inst, Manner, Preset, Register};
use crate::ops::Opcode;
use crate::{Space, address};

/// The instructions that read a register, or those that write it.
#[derive(Clone, Copy, PartialEq)]
enum Users {
    None,
    One { block: usize, index: usize },
    Several,
}

/// It runs before registers are shared.
pub(super) fn find(code: &mut Code) {
    let is_local =
        |preset| matches!(preset, Preset::Constant(at) if address::space(at) == Space::Local);
    let fixed: FxHashSet<Register> =
        code.presets.iter().filter(|it| is_local(it.1)).map(|it| it.0).collect();
    if fixed.is_empty() {
        return;
    }
    let [readers, writers] = survey(code);
    for (block, body) in code.blocks.iter_mut().map(|it| &mut it.body).enumerate() {
        // Backwards, since a value matters only where the one that is computed from it does.
        let mut needed_if = vec![None; body.len()];
        for index in (0..body.len()).rev() {
            let (Inst::Load { result, .. } | Inst::Compute { result, .. }) = body[index] else {
                continue;
            };
            needed_if[index] = match readers[result as usize] {
                Users::One { block: home, index: at } if home == block && at > index => {
                    chosen_if(&body[at], result).or(needed_if[at])
                }
                _ => None,
            };
            if let Inst::Load { place, .. } = body[index]
                && let Some((condition, when)) = needed_if[index].take()
                && place.manner == Manner::Plain
                && fixed.contains(&place.pointer.address)
                && let Users::One { block: home, index: at } = writers[condition as usize]
                && (home != block || at < index)
            {
                body[index] = Inst::SpeculativeLoad { result, place, condition, when };
            }
        }
    }
}

/// If `inst` may select `value`, its condition and what that is then.
fn chosen_if(inst: &Inst, value: Register) -> Option<(Register, bool)> {
    let Inst::Compute { operation, operands: [condition, then, otherwise], .. } = *inst else {
        return None;
    };
    (operation.opcode == Opcode::Core(Op::Select) && condition != value && then != otherwise)
        .then_some((condition, then == value))
}

/// The readers and the writers of each register.
fn survey(code: &mut Code) -> [Vec<Users>; 2] {
    let [mut readers, mut writers] = [(); 2].map(|()| vec![Users::None; code.temporary.len()]);
    for (block, Block { body, exit }) in code.blocks.iter_mut().enumerate() {
        for (index, inst) in body.iter_mut().enumerate() {
            let add = |users: &mut Users| {
                let this = Users::One { block, index };
                *users = if [Users::None, this].contains(users) { this } else { Users::Several };
            };
            if let Some(result) = inst.registers(&mut |it| add(&mut readers[*it as usize])) {
                add(&mut writers[*result as usize]);
            }
        }
        if let Some(register) = exit.register() {
            readers[*register as usize] = Users::Several;
        }
    }
    [readers, writers]
}
