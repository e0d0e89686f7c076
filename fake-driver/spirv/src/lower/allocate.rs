//! Lays out registers and variables, which every work-item pays for.
//!
//! A value that lives within one block borrows a shared register. Presets that nothing reads go.

use rustc_hash::FxHashSet;

use crate::code::{Binding, Block, Code, Inst, Preset, Register, Start};
use crate::{Space, address};

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unseen,
    /// Written once in this block, and last read by the instruction at this index.
    Within {
        block: usize,
        until: usize,
    },
    Lasting,
}

pub(super) fn registers(code: &mut Code) {
    let mut allocator = Allocator {
        lives: lives(code),
        assigned: vec![None; code.temporary.len()],
        temporary: Vec::new(),
        spare: Vec::new(),
    };
    for binding in &mut code.bindings {
        for register in bound(binding) {
            allocator.rename(register);
        }
    }
    code.blocks.iter_mut().for_each(|block| allocator.block(block));
    code.temporary = allocator.temporary;
    code.presets.retain_mut(|(register, _)| {
        allocator.assigned[*register as usize].map(|new| *register = new).is_some()
    });
}

/// Gives room to the objects whose address is still in use.
pub(super) fn objects(code: &mut Code) {
    let reached: FxHashSet<usize> =
        (code.presets.iter())
            .filter_map(|(_, preset)| {
                if let Preset::Constant(bits) = preset { address::object(*bits) } else { None }
            })
            .collect();
    for (index, object) in code.objects.iter_mut().enumerate() {
        if !reached.contains(&index) {
            (object.size, object.start) = (0, Start::Undefined);
        }
        let used = if object.space == Space::Local {
            &mut code.local_bytes
        } else {
            &mut code.private_bytes
        };
        *used += object.size;
    }
}

fn bound(binding: &mut Binding) -> Vec<&mut Register> {
    match binding {
        Binding::Registers(registers) => {
            registers.iter_mut().map(|(register, _)| register).collect()
        }
        Binding::Local(register) => vec![register],
        Binding::Private => Vec::new(),
    }
}

fn lives(code: &mut Code) -> Vec<Life> {
    let mut lives = vec![Life::Unseen; code.temporary.len()];
    for register in code.bindings.iter_mut().flat_map(bound) {
        lives[*register as usize] = Life::Lasting;
    }
    for (block, Block { body, exit }) in code.blocks.iter_mut().enumerate() {
        let read = |life: &mut Life, until| {
            *life = match *life {
                Life::Within { block: home, .. } if home == block => Life::Within { block, until },
                _ => Life::Lasting,
            };
        };
        for (index, inst) in body.iter_mut().enumerate() {
            if let Some(result) =
                inst.registers(&mut |register| read(&mut lives[*register as usize], index))
            {
                let life = &mut lives[*result as usize];
                *life = if *life == Life::Unseen {
                    Life::Within { block, until: index }
                } else {
                    Life::Lasting
                };
            }
        }
        if let Some(register) = exit.register() {
            read(&mut lives[*register as usize], body.len());
        }
    }
    lives
}

struct Allocator {
    lives: Vec<Life>,
    assigned: Vec<Option<Register>>,
    temporary: Vec<bool>,
    /// Shared registers that hold nothing now.
    spare: Vec<Register>,
}

impl Allocator {
    fn block(&mut self, block: &mut Block) {
        let mut seen = Vec::new();
        for (index, inst) in block.body.iter_mut().enumerate() {
            if let Inst::Update { result, is_used, .. } = inst {
                *is_used = !self.ends_at(*result as usize, index);
            }
            let result = inst.registers(&mut |register| seen.push(self.rename(register)));
            seen.extend(result.map(|register| self.rename(register)));
            // Only now, so that the result is never put in an operand's register.
            seen.drain(..).for_each(|old| self.free_if_dead(old, index));
        }
        if let Some(register) = block.exit.register() {
            let old = self.rename(register);
            self.free_if_dead(old, block.body.len());
        }
    }

    /// Returns the old number.
    fn rename(&mut self, register: &mut Register) -> usize {
        let old = *register as usize;
        *register = *self.assigned[old].get_or_insert_with(|| {
            let shared = if self.lives[old] == Life::Lasting { None } else { self.spare.pop() };
            shared.unwrap_or_else(|| {
                self.temporary.push(self.lives[old] != Life::Lasting);
                self.temporary.len() as Register - 1
            })
        });
        old
    }

    fn ends_at(&self, old: usize, index: usize) -> bool {
        matches!(self.lives[old], Life::Within { until, .. } if until == index)
    }

    fn free_if_dead(&mut self, old: usize, index: usize) {
        if self.ends_at(old, index) {
            self.spare.extend(self.assigned[old].take());
        }
    }
}
