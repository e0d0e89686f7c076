//! Shows each batch of accesses to the checks, before it is made.

use spirv::Scope;

use super::backing::little_endian;
use super::runner::Runner;
use super::worker::{Stopped, Worker};
use crate::batch::{Batch, Lane, Lanes, Point};
use crate::bytes::Bulk;
use crate::checks::races::Semantics;
use crate::checks::undefined::{self, MarkedBytes};
use crate::checks::{alignment, capabilities, convergence};
use crate::code::{Ordering, Register};
use crate::{Access, Space};

/// What a batch is about to store.
#[derive(Clone, Copy)]
pub(super) enum Stored<'s> {
    /// It stores nothing, or is atomic.
    Unknown,
    Register(Register),
    /// The bytes of each lane in turn, from this one on.
    Buffer(&'s [u8], Lane),
}

impl Runner<'_, '_> {
    #[inline]
    pub(super) fn observe(&mut self, batch: &Batch<'_>, alignment: u32, stored: Stored<'_>) {
        let (space, is_checked) = (batch.window.space, self.worker.races.is_some());
        if is_checked {
            self.check(batch, alignment, stored);
        }
        let Worker { regions, undo, progress, .. } = &mut *self.worker;
        progress.changes += u64::from(batch.access == Access::Write && space != Space::Private);
        if space == Space::Global {
            // The race check keeps the sets of accessed bytes up to date itself.
            if !is_checked {
                regions.defer(batch);
            }
            if let Some(undo) = undo.as_mut().filter(|_| batch.access == Access::Write) {
                undo.save(batch, &mut *regions.list[batch.window.index].bytes);
            }
        }
    }

    fn check(&mut self, batch: &Batch<'_>, alignment: u32, stored: Stored<'_>) {
        let Worker { regions, races: Some(races), faults, .. } = &mut *self.worker else { return };
        alignment::check(batch, alignment, faults);
        let (bytes, accessed): (&mut dyn Bulk, _) = match batch.window.space {
            Space::Private => return,
            Space::Local => (&mut self.group.variables.get(batch.window.index).bytes, None),
            _ => {
                let region = &mut regions.list[batch.window.index];
                capabilities::check(batch, &region.allocation, faults);
                (&mut *region.bytes, Some(&mut region.accessed))
            }
        };
        if batch.is_volatile {
            races.poll(&mut self.group.races, batch);
        }
        let (registers, size) = (&self.group.registers, batch.footprint.size as usize);
        // A lane before this one in the batch will have stored by the time that this one does.
        let mut unchanged = |lane: Lane, writer: Lane| {
            let offset = batch.footprint.offset_of(lane).unwrap_or(0);
            let follows = writer < lane && batch.footprint.offset_of(writer) == Some(offset);
            match stored {
                Stored::Unknown => false,
                Stored::Register(value) if follows => {
                    registers.get(value, writer) == registers.get(value, lane)
                }
                Stored::Register(value) => {
                    let mut old = [0; 8];
                    bytes.read(offset, &mut old[..size]);
                    u64::from_le_bytes(old)
                        == little_endian(&registers.get(value, lane).to_le_bytes()[..size])
                }
                Stored::Buffer(buffer, first) => {
                    let of = |lane: Lane| &buffer[(lane - first) * size..][..size];
                    if follows {
                        return of(writer) == of(lane);
                    }
                    let mut old = vec![0; size];
                    bytes.read(offset, &mut old);
                    old == of(lane)
                }
            }
        };
        match accessed {
            Some(accessed) => {
                races.access_global(&mut self.group.races, batch, accessed, &mut unchanged, faults);
            }
            None => races.access_local(&mut self.group.races, batch, &mut unchanged, faults),
        }
    }

    /// Adds the undefined bytes among those that a batch reads. It must not have been observed yet.
    #[inline]
    pub(super) fn read_marks(&mut self, batch: &Batch<'_>, found: &mut Vec<MarkedBytes>) {
        if self.worker.races.is_none() {
        } else if batch.window.space != Space::Global {
            self.group.variables.get(batch.window.index).marks.read(batch, found);
        } else {
            let region = &mut self.worker.regions.list[batch.window.index];
            if let Some(marks) = &mut region.marks {
                marks.read(batch, &region.accessed, found);
            }
        }
    }

    /// A batch stores defined bytes, but for those that are `marked`.
    #[inline]
    pub(super) fn write_marks(&mut self, batch: &Batch<'_>, marked: &[MarkedBytes]) {
        let lasting = (!marked.is_empty()).then(|| undefined::lasting(&batch.footprint, marked));
        let marked = lasting.as_deref().unwrap_or_default();
        if batch.window.space != Space::Global {
            let variable = self.group.variables.get(batch.window.index);
            variable.is_written = true;
            variable.marks.write(batch, marked, variable.bytes.0.len());
        } else if let Some(marks) = &mut self.worker.regions.list[batch.window.index].marks {
            marks.write(batch, marked);
            self.worker.needs_order |= !marked.is_empty();
        }
    }

    /// The group is about to do what must come after all that earlier groups do.
    #[inline]
    pub(super) fn keep_order(&mut self) -> Result<(), Stopped> {
        self.worker.needs_order = true;
        if self.worker.undo.is_some() { Err(Stopped) } else { Ok(()) }
    }

    pub(super) fn semantics(&self, ordering: Ordering, lane: Lane) -> Semantics {
        let registers = &self.group.registers;
        Semantics::new(registers.get(ordering.scope, lane), registers.get(ordering.semantics, lane))
    }

    #[inline]
    pub(super) fn fence(&mut self, execution: Scope, ordering: Ordering, lanes: &Lanes) {
        let semantics = self.semantics(ordering, lanes.first());
        self.group.has_fenced |= semantics.releases_widely();
        if let Some(races) = &mut self.worker.races {
            races.fence(&mut self.group.races, execution, semantics, lanes);
        }
    }

    /// Lanes that are parked may be the missing ones, on their way here.
    pub(super) fn converge(&mut self, point: Point<'_>, lanes: &Lanes) {
        let geometry = &self.setup.geometry;
        if self.worker.races.is_some()
            && lanes.len() != geometry.lanes()
            && !self.worker.progress.items_wait_alone()
        {
            convergence::check(lanes, point, geometry, &mut self.worker.faults);
        }
    }
}
