//! A group's local and private variables. Each gets its first contents when the group first uses it.

use super::backing::Plain;
use super::setup::Setup;
use crate::batch::Lanes;
use crate::checks::undefined::VariableMarks;
use crate::code::Start;
use crate::{Checks, Space};

/// Local memory starts as this, so that a kernel that counts on zeros gives wrong values.
const POISON: u8 = 0xcd;

pub(super) struct Variables {
    list: Vec<Variable>,
    /// Those that this group has used.
    used: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Variable {
    /// For a private one, each lane's copy in turn.
    pub(super) bytes: Plain<Vec<u8>>,
    pub(super) marks: VariableMarks,
    is_used: bool,
    pub(super) is_written: bool,
}

impl Variables {
    pub(super) fn new(count: usize) -> Self {
        Self { list: (0..count).map(|_| Variable::default()).collect(), used: Vec::new() }
    }

    pub(super) fn start_group(&mut self) {
        for index in self.used.drain(..) {
            (self.list[index].is_used, self.list[index].is_written) = (false, false);
        }
    }

    /// One that has been [opened](Self::open).
    #[inline]
    pub(super) fn get(&mut self, index: usize) -> &mut Variable {
        &mut self.list[index]
    }

    #[inline]
    pub(super) fn open(&mut self, index: usize, setup: &Setup<'_>, group: [u64; 3]) {
        if !self.list[index].is_used {
            self.initialize(index, setup, group);
        }
    }

    fn initialize(&mut self, index: usize, setup: &Setup<'_>, group: [u64; 3]) {
        let (object, variable) = (setup.objects[index], &mut self.list[index]);
        let (size, bytes) = (object.size as usize, &mut variable.bytes.0);
        let is_local = object.space == Space::Local;
        let is_undefined = object.start == Start::Undefined;
        bytes.clear();
        bytes.resize(
            if is_local { size } else { size * setup.geometry.lanes() },
            if is_local && is_undefined { POISON } else { 0 },
        );
        match object.start {
            Start::Undefined | Start::Zero => {}
            Start::Argument(position) => {
                let value = &setup.argument_bytes(position)[..size];
                bytes.chunks_exact_mut(size).for_each(|copy| copy.copy_from_slice(value));
            }
            Start::BuiltIn { which, component_size } => {
                for (lane, copy) in bytes.chunks_exact_mut(size).enumerate() {
                    for (component, part) in
                        copy.chunks_exact_mut(component_size.into()).take(4).enumerate()
                    {
                        let value =
                            setup.geometry.built_in(which, component, group, lane).unwrap_or(0);
                        part.copy_from_slice(&value.to_le_bytes()[..part.len()]);
                    }
                }
            }
        }
        variable.marks.reset(if is_undefined && setup.launch.checks == Checks::All {
            bytes.len()
        } else {
            0
        });
        variable.is_used = true;
        self.used.push(index);
    }

    /// Makes the copies of `lanes` of a private variable of `size` bytes undefined.
    pub(super) fn forget(&mut self, index: usize, size: usize, lanes: &Lanes) {
        let variable = &mut self.list[index];
        if !variable.is_used {
        } else if lanes.len() * size == variable.bytes.0.len() {
            variable.marks.reset(variable.bytes.0.len());
        } else {
            lanes.iter().for_each(|lane| variable.marks.forget(lane * size..(lane + 1) * size));
        }
    }
}
