//! A group's registers.
//!
//! A register holds an [`Affine`] value for as long as it can, and otherwise a column of 32-bit or
//! 64-bit values. It keeps whichever other forms have been asked for until it is next written.
//!
//! A result is computed for whole lines into a spare column. If the other lanes have no use for the
//! register, the two columns then change places. If they have, the result is blended in.

use std::mem::swap;
use std::ops::Range;

use super::column::{self, Column, lines};
use crate::batch::{Affine, Grid, Lane, Lanes};
use crate::code::Register;
use crate::ops::Element;

/// The forms that a register has. `NARROW` beside another may be just the low half of the value.
const UNIFORM: u8 = 1;
const AFFINE: u8 = 2;
const NARROW: u8 = 4;
const WIDE: u8 = 8;
/// A condition that is the same for a run of lanes, and the opposite for all others.
const DIVIDED: u8 = 16;

pub(super) struct Registers<'a> {
    pub(super) grid: &'a Grid,
    slots: Vec<Slot>,
    spare: Slot,
    /// Counts the groups that have used these registers.
    generation: u64,
}

#[derive(Default)]
pub(super) struct Slot {
    forms: u8,
    is_temporary: bool,
    /// The last generation that wrote it.
    written: u64,
    affine: Affine,
    /// The run of a `DIVIDED` condition, and its value there.
    division: (Range<Lane>, bool),
    narrow: Column<u32>,
    wide: Column<u64>,
}

/// An element of one of a register's two columns.
pub(super) trait Width: Element {
    const FORM: u8;

    fn column(slot: &Slot) -> &Column<Self>;

    fn column_mut(slot: &mut Slot) -> &mut Column<Self>;
}

impl Width for u32 {
    const FORM: u8 = NARROW;

    #[inline(always)]
    fn column(slot: &Slot) -> &Column<Self> {
        &slot.narrow
    }

    #[inline(always)]
    fn column_mut(slot: &mut Slot) -> &mut Column<Self> {
        &mut slot.narrow
    }
}

impl Width for u64 {
    const FORM: u8 = WIDE;

    #[inline(always)]
    fn column(slot: &Slot) -> &Column<Self> {
        &slot.wide
    }

    #[inline(always)]
    fn column_mut(slot: &mut Slot) -> &mut Column<Self> {
        &mut slot.wide
    }
}

impl Slot {
    #[inline(always)]
    fn need<T: Width>(&mut self, grid: &Grid) {
        if self.forms & T::FORM == 0 {
            self.make::<T>(grid);
        }
    }

    fn make<T: Width>(&mut self, grid: &Grid) {
        let mut made = std::mem::take(T::column_mut(self));
        let values = made.prepare(grid);
        if self.forms & AFFINE != 0 {
            column::expand(values, 0..values.len(), &self.affine, grid);
        } else if self.forms & DIVIDED != 0 {
            let (run, inside) = self.division.clone();
            column::fill(values, T::truncate((!inside).into()));
            column::fill(&mut values[run], T::truncate(inside.into()));
        } else if self.forms & WIDE != 0 {
            column::convert(values, &self.wide);
        } else {
            column::convert(values, &self.narrow);
        }
        *T::column_mut(self) = made;
        self.forms |= T::FORM;
    }

    #[inline]
    fn is_narrow(&self, grid: &Grid) -> bool {
        self.forms == NARROW
            || self.forms & DIVIDED != 0
            || (self.forms & AFFINE != 0 && fits_narrow(&self.affine, grid))
    }

    /// Takes the values of `lanes` from `source`, and keeps the others.
    #[inline]
    fn blend<T: Width>(&mut self, source: &[T], lanes: &Lanes, grid: &Grid) {
        if T::FORM == NARROW && self.is_narrow(grid) {
            self.need::<u32>(grid);
            column::blend(&mut self.narrow, source, lanes);
            self.forms = NARROW;
        } else {
            self.need::<u64>(grid);
            column::blend(&mut self.wide, source, lanes);
            self.forms = WIDE;
        }
    }
}

#[inline]
fn fits_narrow(value: &Affine, grid: &Grid) -> bool {
    match value.uniform() {
        Some(value) => value <= u32::MAX.into(),
        None => grid.bounds(value).is_some_and(|[_, most]| most <= u32::MAX.into()),
    }
}

impl<'a> Registers<'a> {
    pub(super) fn new(grid: &'a Grid, temporary: &[bool]) -> Self {
        let slot =
            |&is_temporary| Slot { forms: UNIFORM | AFFINE, is_temporary, ..Slot::default() };
        Self {
            grid,
            slots: temporary.iter().map(slot).collect(),
            spare: Slot::default(),
            generation: 1,
        }
    }

    pub(super) fn start_group(&mut self) {
        self.generation += 1;
    }

    #[inline(always)]
    pub(super) fn uniform(&self, register: Register) -> Option<u64> {
        let slot = &self.slots[register as usize];
        (slot.forms & UNIFORM != 0).then_some(slot.affine.base)
    }

    #[inline(always)]
    pub(super) fn affine(&self, register: Register) -> Option<&Affine> {
        let slot = &self.slots[register as usize];
        (slot.forms & AFFINE != 0).then_some(&slot.affine)
    }

    #[inline(always)]
    pub(super) fn division(&self, register: Register) -> Option<(Range<Lane>, bool)> {
        let slot = &self.slots[register as usize];
        (slot.forms & DIVIDED != 0).then(|| slot.division.clone())
    }

    /// Sets every lane.
    #[inline(always)]
    pub(super) fn divide(&mut self, register: Register, division: (Range<Lane>, bool)) {
        let slot = &mut self.slots[register as usize];
        (slot.forms, slot.division, slot.written) = (DIVIDED, division, self.generation);
    }

    /// Whether every lane's value is sure to fit in 32 bits.
    #[inline]
    pub(super) fn is_narrow(&self, register: Register) -> bool {
        self.slots[register as usize].is_narrow(self.grid)
    }

    #[inline(always)]
    pub(super) fn get(&self, register: Register, lane: Lane) -> u64 {
        let slot = &self.slots[register as usize];
        match slot.forms {
            NARROW => slot.narrow[lane].into(),
            forms if forms & UNIFORM != 0 => slot.affine.base,
            forms if forms & WIDE != 0 => slot.wide[lane],
            forms if forms & DIVIDED != 0 => {
                (slot.division.0.contains(&lane) == slot.division.1).into()
            }
            _ => self.grid.at(&slot.affine, lane),
        }
    }

    /// Every lane's value, cut to the width of `T`.
    #[inline]
    pub(super) fn column<T: Width>(&mut self, register: Register) -> &[T] {
        let slot = &mut self.slots[register as usize];
        slot.need::<T>(self.grid);
        T::column(slot)
    }

    /// Appends the values of `lanes`.
    #[inline]
    pub(super) fn list(&mut self, register: Register, lanes: &Lanes, values: &mut Vec<u64>) {
        if lanes.is_run() && lanes.len() > 4 {
            values.extend_from_slice(&self.column(register)[lanes.span()]);
        } else {
            values.extend(lanes.iter().map(|lane| self.get(register, lane)));
        }
    }

    /// Whether no lane outside `lanes` can have a use for what `register` holds.
    #[inline(always)]
    pub(super) fn is_free(&self, register: Register, lanes: &Lanes) -> bool {
        let slot = &self.slots[register as usize];
        lanes.len() == self.grid.lanes || slot.is_temporary || slot.written != self.generation
    }

    /// Sets every lane.
    #[inline(always)]
    pub(super) fn preset(&mut self, register: Register, value: Affine) {
        let slot = &mut self.slots[register as usize];
        slot.forms = if value.uniform().is_some() { UNIFORM | AFFINE } else { AFFINE };
        (slot.affine, slot.written) = (value, self.generation);
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, lanes: &Lanes, value: Affine) {
        if self.is_free(register, lanes) {
            self.preset(register, value);
        } else {
            let [x, y, z] = value.steps;
            self.set_among_others(register, lanes, value.base, x, y, z);
        }
    }

    /// Takes the value in parts, so that its caller can keep it in the processor's registers.
    #[inline(never)]
    fn set_among_others(
        &mut self,
        register: Register,
        lanes: &Lanes,
        base: u64,
        x: u64,
        y: u64,
        z: u64,
    ) {
        let value = &Affine { base, steps: [x, y, z] };
        let (grid, slot) = (self.grid, &mut self.slots[register as usize]);
        match (slot.forms, lanes.len()) {
            (forms, _) if forms & AFFINE != 0 && slot.affine == *value => {}
            (WIDE, 1) => slot.wide[lanes.first()] = grid.at(value, lanes.first()),
            (NARROW, 1) if let Ok(value) = grid.at(value, lanes.first()).try_into() => {
                slot.narrow[lanes.first()] = value;
            }
            _ if fits_narrow(value, grid) => {
                self.produce::<u32>(register, lanes, |values| {
                    column::expand(values, lines(lanes), value, grid);
                });
            }
            _ => self.produce::<u64>(register, lanes, |values| {
                column::expand(values, lines(lanes), value, grid);
            }),
        }
    }

    /// Makes a column that `lanes` have just written uniform again, if they agree.
    #[inline]
    pub(super) fn simplify(&mut self, register: Register, lanes: &Lanes) {
        let slot = &self.slots[register as usize];
        let common = match slot.forms {
            _ if !(lanes.is_run() && self.is_free(register, lanes)) => None,
            NARROW => column::common(&slot.narrow[lanes.span()]),
            WIDE => column::common(&slot.wide[lanes.span()]),
            _ => None,
        };
        if let Some(value) = common {
            self.preset(register, value.into());
        }
    }

    /// Sets each of `lanes`, in order, to what `value` gives for it.
    #[inline]
    pub(super) fn set_each(
        &mut self,
        register: Register,
        lanes: &Lanes,
        mut value: impl FnMut(&Self, Lane) -> u64,
    ) {
        if lanes.len() == 1 {
            let value = value(self, lanes.first());
            return self.set(register, lanes, value.into());
        }
        let mut spare = std::mem::take(&mut self.spare.wide);
        let (values, mut all) = (spare.prepare(self.grid), 0);
        for lane in lanes.iter() {
            values[lane] = value(self, lane);
            all |= values[lane];
        }
        self.spare.wide = spare;
        if all > u32::MAX.into() {
            return self.commit::<u64>(register, lanes);
        }
        let narrow = self.spare.narrow.prepare(self.grid);
        column::convert(&mut narrow[lines(lanes)], &self.spare.wide[lines(lanes)]);
        self.commit::<u32>(register, lanes);
    }

    /// Sets `lanes` to `values`, of which there is one for each.
    pub(super) fn set_from(&mut self, register: Register, lanes: &Lanes, values: &[u64]) {
        if lanes.is_run() && lanes.len() > 1 {
            return match values.iter().fold(0, |all, value| all | value) >> 32 {
                0 => self.produce::<u32>(register, lanes, |all| {
                    column::convert(&mut all[lanes.span()], values);
                }),
                _ => self.produce::<u64>(register, lanes, |all| {
                    column::convert(&mut all[lanes.span()], values);
                }),
            };
        }
        let mut values = values.iter();
        self.set_each(register, lanes, |_, _| values.next().copied().unwrap_or(0));
    }

    /// Sets `lanes` to what `fill` puts in their places of a column.
    #[inline(always)]
    pub(super) fn produce<T: Width>(
        &mut self,
        register: Register,
        lanes: &Lanes,
        fill: impl FnOnce(&mut [T]),
    ) {
        fill(T::column_mut(&mut self.spare).prepare(self.grid));
        self.commit::<T>(register, lanes);
    }

    /// Sets `lanes` to what `compute` makes of the lines of three operands.
    #[inline(always)]
    pub(super) fn map<From: Width, To: Width>(
        &mut self,
        result: Register,
        [a, b, c]: [Register; 3],
        lanes: &Lanes,
        compute: impl FnOnce(&mut [To], [&[From]; 3]),
    ) {
        self.slots[a as usize].need::<From>(self.grid);
        self.slots[b as usize].need::<From>(self.grid);
        self.slots[c as usize].need::<From>(self.grid);
        let lines = lines(lanes);
        let operand =
            |register: Register| &From::column(&self.slots[register as usize])[lines.clone()];
        compute(
            &mut To::column_mut(&mut self.spare).prepare(self.grid)[lines.clone()],
            [operand(a), operand(b), operand(c)],
        );
        self.commit::<To>(result, lanes);
    }

    pub(super) fn copy(&mut self, to: Register, from: Register, lanes: &Lanes) {
        match self.slots[from as usize].forms {
            forms if forms & AFFINE != 0 => self.set(to, lanes, self.slots[from as usize].affine),
            _ if lanes.len() == 1 => self.set(to, lanes, self.get(from, lanes.first()).into()),
            NARROW => self.copy_column::<u32>(to, from, lanes),
            forms if forms & DIVIDED != 0 => {
                self.column::<u32>(from);
                self.copy_column::<u32>(to, from, lanes);
            }
            _ => self.copy_column::<u64>(to, from, lanes),
        }
    }

    #[inline]
    fn copy_column<T: Width>(&mut self, to: Register, from: Register, lanes: &Lanes) {
        let is_free = self.is_free(to, lanes);
        let Ok([to, from]) = self.slots.get_disjoint_mut([to as usize, from as usize]) else {
            return;
        };
        if is_free {
            T::column_mut(to).prepare(self.grid)[lines(lanes)]
                .copy_from_slice(&T::column(from)[lines(lanes)]);
            (to.forms, to.written) = (T::FORM, self.generation);
        } else {
            to.blend(T::column(from), lanes, self.grid);
        }
    }

    #[inline(always)]
    fn commit<T: Width>(&mut self, register: Register, lanes: &Lanes) {
        let is_free = self.is_free(register, lanes);
        let slot = &mut self.slots[register as usize];
        if is_free {
            swap(T::column_mut(slot), T::column_mut(&mut self.spare));
            (slot.forms, slot.written) = (T::FORM, self.generation);
        } else {
            slot.blend(T::column(&self.spare), lanes, self.grid);
        }
    }
}
