//! Loads, stores, atomics and copies, each checked.
//!
//! The first lane's address is looked up. The lanes after it that fall in the same allocation or
//! variable, which is usually all of them, then need only a comparison each.

use super::group::Runner;
use super::regions::Attempt;
use super::registers::Registers;
use super::strands::Strand;
use super::window::{self, Backing, Scalars, View, Window};
use super::{Lane, doubts};
use crate::code::{Manner, Place, Pointer, Register, Site};
use crate::ops::Operation;
use crate::{Access, FaultKind, Space, address};

impl Runner<'_, '_> {
    pub(super) fn load(&mut self, result: Register, place: &Place, strand: &Strand) {
        let access = if place.manner == Manner::Atomic { Access::AtomicRead } else { Access::Read };
        self.transfer(result, place, access, strand);
        if place.manner != Manner::Plain {
            self.note_poll(result, place, strand);
        }
    }

    pub(super) fn store(&mut self, value: Register, place: &Place, strand: &Strand) {
        let access =
            if place.manner == Manner::Atomic { Access::AtomicWrite } else { Access::Write };
        self.transfer(value, place, access, strand);
    }

    /// Moves a scalar between `register` and memory, for one stretch of lanes after another.
    #[inline(always)]
    fn transfer(&mut self, register: Register, place: &Place, access: Access, strand: &Strand) {
        let (&Place { pointer, offset, size, site, .. }, mut lanes) = (place, &strand.lanes[..]);
        while let Some(&lane) = lanes.first() {
            let attempt = self.attempt(pointer, offset, size.into(), access, lane);
            let done = match self.locate(attempt, site, strand, lane) {
                Ok(window) if access.writes() => {
                    self.shared.progress.changes += u64::from(window.backing != Backing::Private);
                    let (view, registers) = self.open(window, access);
                    let addresses = registers.column(pointer.address);
                    view.scatter(
                        Scalars { lanes, addresses, offset, size },
                        registers.column(register),
                    )
                }
                Ok(window) => {
                    let (view, registers) = self.open(window, access);
                    let (results, addresses) =
                        registers.written_and_read(register, pointer.address);
                    view.gather(Scalars { lanes, addresses, offset, size }, results)
                }
                Err(kind) => {
                    self.refuse(kind, (!access.writes()).then_some(register), place, strand, lane);
                    1
                }
            };
            lanes = &lanes[done.max(1)..];
        }
    }

    /// A store is dropped, and a load gives 0 in its `result`.
    #[cold]
    fn refuse(
        &mut self,
        kind: FaultKind,
        result: Option<Register>,
        place: &Place,
        strand: &Strand,
        lane: Lane,
    ) {
        if let Some(result) = result {
            self.group.registers.set(result, lane, 0);
            if place.manner == Manner::Plain && doubts::is_harmless(&kind) {
                return self.doubt(result, kind, place.site, strand, lane);
            }
        }
        self.fault(kind, place.site, strand, lane);
    }

    pub(super) fn update(
        &mut self,
        result: Register,
        place: &Place,
        operation: &Operation,
        operands: [Register; 2],
        strand: &Strand,
    ) {
        let mut changed = false;
        for &lane in &strand.lanes {
            let [a, b] = operands.map(|operand| self.group.registers.get(operand, lane));
            let attempt = self.attempt(
                place.pointer,
                place.offset,
                place.size.into(),
                Access::AtomicWrite,
                lane,
            );
            let old = self.reach(attempt, place.site, strand, lane).map_or(0, |bytes| {
                let old = window::little_endian(bytes);
                let new = operation.apply([old, a, b]);
                bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
                changed |= new != old;
                old
            });
            self.group.registers.set(result, lane, old);
        }
        self.group.steps += strand.lanes.len() as u64;
        if changed {
            self.shared.progress.changes += 1;
        } else {
            self.note_poll(result, place, strand);
        }
    }

    pub(super) fn copy(
        &mut self,
        to: Pointer,
        from: Pointer,
        size: Register,
        site: Site,
        strand: &Strand,
    ) {
        let mut buffer = std::mem::take(&mut self.shared.buffer);
        for &lane in &strand.lanes {
            let size = self.group.registers.get(size, lane);
            if size == 0 {
                continue;
            }
            buffer.clear();
            let [read, write] = [(from, Access::Read), (to, Access::Write)]
                .map(|(pointer, access)| self.attempt(pointer, 0, size, access, lane));
            if let Some(bytes) = self.reach(read, site, strand, lane) {
                buffer.extend_from_slice(bytes);
            }
            if let Some(bytes) = self.reach(write, site, strand, lane) {
                buffer.resize(bytes.len(), 0);
                bytes.copy_from_slice(&buffer);
                self.shared.progress.changes +=
                    u64::from(address::space(write.address) != Space::Private);
            }
            self.group.steps += 1 + buffer.len() as u64 / 64;
        }
        self.shared.buffer = buffer;
    }

    /// The bytes of one lane's access, unless it is a fault.
    pub(super) fn reach(
        &mut self,
        attempt: Attempt,
        site: Site,
        strand: &Strand,
        lane: Lane,
    ) -> Option<&mut [u8]> {
        let window = self
            .locate(attempt, site, strand, lane)
            .map_err(|kind| self.fault(kind, site, strand, lane))
            .ok()?;
        self.open(window, attempt.access).0.one(lane, attempt.address, attempt.size)
    }

    #[inline]
    fn attempt(
        &self,
        pointer: Pointer,
        offset: u64,
        size: u64,
        access: Access,
        lane: Lane,
    ) -> Attempt {
        let registers = &self.group.registers;
        let address = registers.get(pointer.address, lane).wrapping_add(offset);
        Attempt { access, address, size, origin: registers.get(pointer.origin, lane) }
    }

    /// Where an access may be made.
    #[inline]
    fn locate(
        &mut self,
        attempt: Attempt,
        site: Site,
        strand: &Strand,
        lane: Lane,
    ) -> Result<Window, FaultKind> {
        let Attempt { access, address, size, .. } = attempt;
        if let Some(index) = address::object(address)
            && let Some(object) = self.setup.objects.get(index)
        {
            let (space, base, extent) =
                (object.space, address::of_object(object.space, index), object.size);
            if extent.checked_sub(size).is_none_or(|last| address.wrapping_sub(base) > last) {
                return Err(FaultKind::OutOfBounds { access, address, size, space, base, extent });
            }
            let (start, stride, backing) = match space {
                Space::Local => (object.offset as usize, 0, Backing::Local),
                _ => (
                    object.offset as usize * self.setup.geometry.lanes(),
                    extent as usize,
                    Backing::Private,
                ),
            };
            return Ok(Window { base, size: extent, start, stride, backing });
        }
        let index = self.shared.regions.check(attempt, site)?;
        let region = &mut self.shared.regions.list[index];
        let start = (region.base - region.allocation.base) as usize;
        let window = Window {
            base: region.base,
            size: region.size,
            start,
            stride: 0,
            backing: Backing::Region(index),
        };
        if !std::mem::replace(&mut region.allocation.resident, true) {
            self.fault(
                FaultKind::NotResident { access, address, base: window.base },
                site,
                strand,
                lane,
            );
        }
        Ok(window)
    }

    #[inline]
    fn open(&mut self, window: Window, access: Access) -> (View<'_>, &mut Registers) {
        let (bytes, touched) = match window.backing {
            Backing::Private => (&mut self.group.private[..], None),
            Backing::Local => (&mut self.group.local[..], None),
            Backing::Region(index) => {
                let region = &mut self.shared.regions.list[index];
                (
                    self.shared.regions.memory.bytes(region.allocation.key),
                    Some(&mut region.touched[access as usize]),
                )
            }
        };
        (View { window, bytes, touched }, &mut self.group.registers)
    }

    /// Counts a read that saw the same as the last time, which is what waiting looks like.
    fn note_poll(&mut self, result: Register, place: &Place, strand: &Strand) {
        let (registers, lane) = (&self.group.registers, strand.lanes[0]);
        let (address, value) =
            (registers.get(place.pointer.address, lane), registers.get(result, lane));
        if address::space(address) != Space::Private
            && self.shared.progress.saw_again(place.site, address, value)
        {
            self.group.idle_polls = self.group.idle_polls.saturating_add(1);
        }
    }
}
