//! Atomics. The lanes of a strand take their turns in order.

use spirv::Op;

use super::Stopped;
use super::group::Runner;
use super::locate::Located;
use super::observe::Stored;
use super::strands::Strand;
use crate::batch::{Batch, Footprint, Lane, Pattern};
use crate::checks::races::Semantics;
use crate::checks::undefined::{self, Mark};
use crate::code::{Ordering, Place, Register};
use crate::ops::{self, Opcode, Operation};
use crate::{Access, Space, Usage};

/// What an atomic instruction does to its value in memory.
#[derive(Clone, Copy)]
pub(super) enum Atomic<'c> {
    Load,
    Store(Register),
    Update(&'c Operation, [Register; 2]),
}

/// What the lanes of an instruction have found so far, in order.
#[derive(Default)]
struct Found {
    values: Vec<u64>,
    marks: Vec<(Lane, Mark)>,
    changed: bool,
}

impl Runner<'_, '_> {
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic<'_>,
        result: Option<Register>,
        (place, ordering): (&Place, Ordering),
        strand: &Strand,
    ) -> Result<(), Stopped> {
        let (access, operands) = match atomic {
            Atomic::Load => (Access::AtomicRead, None),
            Atomic::Store(value) => (Access::AtomicWrite, Some([value; 2])),
            Atomic::Update(_, operands) => (Access::AtomicWrite, Some(operands)),
        };
        let (request, lanes) = (self.request(place, access, strand), &strand.lanes);
        if let Some([first, second]) = operands {
            self.require(first, Usage::Atomic, request.point, lanes);
            if second != first {
                self.require(second, Usage::Atomic, request.point, lanes);
            }
        }
        let (address, semantics) =
            (self.first_address(&request), self.semantics(ordering, lanes.first()));
        let (mut found, mut order) = (Found::default(), Ok(()));
        found.values.reserve(lanes.len());
        self.locate(&request, |this, located| match located {
            Located::All(batch) | Located::One(batch, _) => {
                if batch.window.space == Space::Global && this.keep_order().is_err() {
                    order = Err(Stopped);
                    return;
                }
                this.follow_atomic_marks(atomic, batch, &mut found);
                this.apply_atomic(atomic, batch, place.pointer.alignment, semantics, &mut found);
            }
            Located::Strayed(kind, lane) => this.fault(kind, request.point, lane),
            Located::Refused(kind, lane) => {
                found.values.push(0);
                this.fault(kind, request.point, lane);
            }
        });
        order?;
        if let Some(races) = &mut self.worker.races {
            races.end_atomic(semantics);
        }
        self.group.steps.count += lanes.len() as u64;
        self.worker.progress.changes += u64::from(found.changed);
        if let Some(result) = result {
            self.set_marks(result, lanes, found.marks);
            self.group.registers.set_from(result, lanes, &found.values);
            if !found.changed {
                self.note_poll(place.site, address, found.values[0]);
            }
        }
        Ok(())
    }

    /// A load or an exchange only passes the old value on. Any other update uses it.
    fn follow_atomic_marks(&mut self, atomic: Atomic<'_>, batch: &Batch<'_>, found: &mut Found) {
        let mut bytes = Vec::new();
        if !matches!(atomic, Atomic::Store(_)) {
            self.read_marks(batch, &mut bytes);
        }
        let all = ops::mask(8 * batch.footprint.size as u8);
        let mut exchanged = Vec::new();
        for (lane, mark) in undefined::assemble(&bytes) {
            match atomic {
                Atomic::Update(operation, _)
                    if operation.opcode == Opcode::Core(Op::AtomicExchange) =>
                {
                    let offset = batch.footprint.offset_of(lane);
                    if !exchanged.contains(&offset) {
                        exchanged.push(offset);
                        found.marks.push((lane, mark));
                    }
                }
                // An atomic on a byte or a half word is made as one on the word around it.
                Atomic::Update(..) if mark.bits != all => {}
                Atomic::Update(..) => {
                    mark.report(Usage::Atomic, batch.point, lane, &mut self.worker.faults);
                }
                _ => found.marks.push((lane, mark)),
            }
        }
        if batch.access.writes() {
            self.write_marks(batch, &[]);
        }
    }

    fn apply_atomic(
        &mut self,
        atomic: Atomic<'_>,
        batch: &Batch<'_>,
        alignment: u32,
        semantics: Semantics,
        found: &mut Found,
    ) {
        let (window, size) = (&batch.window, batch.footprint.size as u8);
        let compares = matches!(atomic, Atomic::Update(operation, _) if operation.opcode == Opcode::Core(Op::AtomicCompareExchange));
        // A comparison that fails makes the instruction a load. These are its lanes and offsets by outcome.
        let mut outcomes: [(Vec<Lane>, Vec<u64>); 2] = Default::default();
        batch.footprint.each(|lane, offset| {
            let operands = match atomic {
                Atomic::Load => [0; 2],
                Atomic::Store(value) => [self.group.registers.get(value, lane), 0],
                Atomic::Update(_, operands) => {
                    operands.map(|operand| self.group.registers.get(operand, lane))
                }
            };
            let bytes = self.bytes(window);
            let mut old = bytes.load(offset, size);
            loop {
                let new = match atomic {
                    Atomic::Load => old,
                    Atomic::Store(_) => operands[0],
                    Atomic::Update(operation, _) => {
                        operation.apply([old, operands[0], operands[1]])
                    }
                };
                // The host or another launch may have come between.
                match if new == old { old } else { bytes.compare_exchange(offset, size, old, new) }
                {
                    seen if seen == old => break found.changed |= new != old,
                    seen => old = seen,
                }
            }
            found.values.push(old);
            let writes = batch.access.writes() && (!compares || old == operands[1]);
            if compares {
                outcomes[usize::from(writes)].0.push(lane);
                outcomes[usize::from(writes)].1.push(offset);
            }
            if let Some(races) =
                self.worker.races.as_mut().filter(|_| window.space != Space::Private)
            {
                let (at, reads) = (
                    (window.space, window.address(lane, offset)),
                    !matches!(atomic, Atomic::Store(_)),
                );
                races.atomic(&mut self.group.races, lane, at, semantics, [reads, writes]);
            }
        });
        // Only now, since an atomic itself follows what it acquires.
        if !compares {
            return self.observe(batch, alignment, Stored::Unknown);
        }
        for ((lanes, offsets), access) in
            outcomes.iter().zip([Access::AtomicRead, Access::AtomicWrite])
        {
            if !lanes.is_empty() {
                let footprint =
                    Footprint { pattern: Pattern::Listed { lanes, offsets }, ..batch.footprint };
                self.observe(&Batch { access, footprint, ..*batch }, alignment, Stored::Unknown);
            }
        }
    }
}
