//! The state of one work-group.

use super::progress::Steps;
use super::registers::Registers;
use super::setup::Setup;
use super::strands::Strands;
use super::variables::Variables;
use crate::batch::Lanes;
use crate::checks::races::GroupRaces;
use crate::checks::undefined::{Mark, RegisterMarks};
use crate::code::Preset;
use crate::{Checks, ops};

pub(super) struct Group<'a> {
    pub(super) number: u64,
    pub(super) id: [u64; 3],
    pub(super) registers: Registers<'a>,
    pub(super) variables: Variables,
    pub(super) strands: Strands,
    pub(super) steps: Steps,
    pub(super) marks: RegisterMarks,
    pub(super) races: GroupRaces,
    /// Whether it has passed a fence that releases to the whole device.
    pub(super) has_fenced: bool,
}

impl<'a> Group<'a> {
    /// A group with all that stays the same from one group to the next.
    pub(super) fn new(setup: &'a Setup<'a>) -> Self {
        let geometry = &setup.geometry;
        let mut registers = Registers::new(&geometry.grid, &setup.code.temporary);
        setup.uniform.iter().for_each(|&(register, bits)| registers.preset(register, bits.into()));
        for &(register, preset) in &setup.code.presets {
            let Preset::BuiltIn { which, component } = preset else { continue };
            match geometry.affine(which, component.into(), [0; 3]) {
                Some(value) => registers.preset(register, value),
                None => registers.set_each(register, &Lanes::all(geometry.lanes()), |_, lane| {
                    geometry.built_in(which, component.into(), [0; 3], lane).unwrap_or(0)
                }),
            }
        }
        Self {
            number: 0,
            id: [0; 3],
            registers,
            variables: Variables::new(setup.objects.len()),
            strands: Strands::new(geometry.lanes(), geometry.sub_group_size),
            steps: Steps::default(),
            marks: RegisterMarks::default(),
            races: GroupRaces::default(),
            has_fenced: false,
        }
    }

    pub(super) fn start(&mut self, setup: &Setup<'_>, number: u64) {
        (self.number, self.id, self.steps) =
            (number, setup.geometry.group_id(number), Steps::default());
        self.has_fenced = false;
        self.strands.start();
        self.variables.start_group();
        self.registers.start_group();
        for &(register, which, component) in &setup.varying {
            self.registers.preset(
                register,
                setup.geometry.affine(which, component, self.id).unwrap_or_default(),
            );
        }
        self.marks.clear();
        for &(register, bits) in
            setup.undefined.iter().filter(|_| setup.launch.checks == Checks::All)
        {
            self.marks.set_all(register, Mark::undefined(ops::mask(bits)));
        }
    }
}
