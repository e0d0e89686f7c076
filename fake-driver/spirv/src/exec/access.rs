//! Loads, stores, atomics and copies, each checked.
//!
//! The first lane's address is looked up. The lanes after it that fall in the same allocation or
//! variable, which is usually all of them, then need only a comparison each.

use super::Lane;
use super::group::Runner;
use super::regions::Attempt;
use super::registers::Registers;
use super::strands::Strand;
use super::touched::ByteSet;
use crate::code::{Manner, Place, Pointer, Register, Site};
use crate::ops::Operation;
use crate::{Access, FaultKind, Space, address};

/// An allocation or variable that may be accessed.
#[derive(Clone, Copy)]
struct Window {
    base: u64,
    size: u64,
    /// Where it starts in its backing, and how far apart the lanes' copies are.
    start: usize,
    stride: usize,
    backing: Backing,
}

#[derive(Clone, Copy, PartialEq)]
enum Backing {
    Private,
    Local,
    Region(usize),
}

/// A window opened for one instruction.
struct View<'v> {
    registers: &'v mut Registers,
    bytes: &'v mut [u8],
    touched: Option<&'v mut ByteSet>,
    window: Window,
}

impl View<'_> {
    /// Calls `access` with the bytes of each lane up to the first that leaves the window.
    /// Returns how many that were.
    #[inline(always)]
    fn each<const SIZE: usize>(
        self,
        place: &Place,
        lanes: &[Lane],
        mut access: impl FnMut(&mut Registers, Lane, &mut [u8; SIZE]),
    ) -> usize {
        let Self { registers, bytes, mut touched, window } = self;
        let (bias, last) = (place.offset.wrapping_sub(window.base), window.size - SIZE as u64);
        let (mut done, mut run) = (0, 0..0);
        while done < lanes.len() {
            let lane = lanes[done];
            let offset = registers.get(place.pointer.address, lane).wrapping_add(bias);
            if offset > last {
                break;
            }
            let offset = offset as usize;
            let Some(cell) =
                bytes[window.start + window.stride * lane as usize + offset..].first_chunk_mut()
            else {
                break;
            };
            access(registers, lane, cell);
            if let Some(touched) = &mut touched {
                if offset == run.end {
                    run.end += SIZE;
                } else if offset < run.start || offset + SIZE > run.end {
                    touched.insert(std::mem::replace(&mut run, offset..offset + SIZE));
                }
            }
            done += 1;
        }
        if let Some(touched) = touched {
            touched.insert(run);
        }
        done
    }
}

/// Calls `View::each` for the size of the place.
macro_rules! each {
    ($view:expr, $place:expr, $lanes:expr, $access:expr) => {
        match $place.size {
            1 => $view.each::<1>($place, $lanes, $access),
            2 => $view.each::<2>($place, $lanes, $access),
            4 => $view.each::<4>($place, $lanes, $access),
            _ => $view.each::<8>($place, $lanes, $access),
        }
    };
}

/// The value of up to eight bytes.
#[inline(always)]
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a as u64,
        [a, b] => u16::from_le_bytes([a, b]) as u64,
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]) as u64,
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => 0,
    }
}

#[inline(always)]
fn write<const SIZE: usize>(cell: &mut [u8; SIZE], value: u64) {
    if let Some(low) = value.to_le_bytes().first_chunk() {
        *cell = *low;
    }
}

impl Runner<'_, '_> {
    pub(super) fn load(&mut self, result: Register, place: &Place, strand: &Strand) {
        let access = if place.manner == Manner::Atomic { Access::AtomicRead } else { Access::Read };
        self.sweep(place, access, Some(result), strand, |view, lanes| {
            each!(
                view,
                place,
                lanes,
                #[inline(always)]
                |registers, lane, cell| registers.set(result, lane, little_endian(cell))
            )
        });
        if place.manner != Manner::Plain {
            self.note_poll(result, place, strand);
        }
    }

    pub(super) fn store(&mut self, value: Register, place: &Place, strand: &Strand) {
        let access =
            if place.manner == Manner::Atomic { Access::AtomicWrite } else { Access::Write };
        let mut shared = false;
        self.sweep(place, access, None, strand, |view, lanes| {
            shared |= view.window.backing != Backing::Private;
            each!(
                view,
                place,
                lanes,
                #[inline(always)]
                |registers, lane, cell| write(cell, registers.get(value, lane))
            )
        });
        self.shared.progress.changes += u64::from(shared);
    }

    pub(super) fn update(
        &mut self,
        result: Register,
        place: &Place,
        operation: &Operation,
        [a, b]: [Register; 2],
        strand: &Strand,
    ) {
        let mut changed = false;
        self.sweep(place, Access::AtomicWrite, Some(result), strand, |view, lanes| {
            each!(view, place, lanes, |registers, lane, cell| {
                let old = little_endian(cell);
                let new = operation.apply([old, registers.get(a, lane), registers.get(b, lane)]);
                write(cell, new);
                registers.set(result, lane, old);
                changed |= new != old;
            })
        });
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
        let view = self.open(window, attempt.access);
        let (offset, size) = ((attempt.address - window.base) as usize, attempt.size as usize);
        if let Some(touched) = view.touched {
            touched.insert(offset..offset + size);
        }
        view.bytes[window.start + window.stride * usize::from(lane) + offset..].get_mut(..size)
    }

    /// Gives `run` each stretch of lanes that starts with a sound access. A faulty lane's result is 0.
    #[inline(always)]
    fn sweep(
        &mut self,
        place: &Place,
        access: Access,
        result: Option<Register>,
        strand: &Strand,
        mut run: impl FnMut(View<'_>, &[Lane]) -> usize,
    ) {
        let mut lanes = &strand.lanes[..];
        while let Some(&lane) = lanes.first() {
            let attempt =
                self.attempt(place.pointer, place.offset, place.size.into(), access, lane);
            let done = match self.locate(attempt, place.site, strand, lane) {
                Ok(window) => run(self.open(window, access), lanes),
                Err(kind) => {
                    match (&kind, place.manner, result) {
                        (
                            FaultKind::OutOfBounds { space: Space::Local, .. },
                            Manner::Plain,
                            Some(result),
                        ) => self.doubt(result, kind, place.site, strand, lane),
                        _ => self.fault(kind, place.site, strand, lane),
                    }
                    0
                }
            };
            if let (0, Some(result)) = (done, result) {
                self.group.registers.set(result, lane, 0);
            }
            lanes = &lanes[done.max(1)..];
        }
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
    fn open(&mut self, window: Window, access: Access) -> View<'_> {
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
        View { registers: &mut self.group.registers, bytes, touched, window }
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
