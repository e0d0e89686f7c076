//! Atomics. The lanes of a strand take their turns in order.

use spirv::Op;

use super::locate::Located;
use super::observe::Stored;
use super::registers::Registers;
use super::runner::Runner;
use super::strands::Strand;
use super::worker::Stopped;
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

impl Atomic<'_> {
    /// The value that a comparison expects.
    fn expected(self) -> Option<Register> {
        match self {
            Self::Update(operation, [_, expected]) => {
                (operation.opcode == Opcode::Core(Op::AtomicCompareExchange)).then_some(expected)
            }
            _ => None,
        }
    }

    /// Appends each lane's offset and operands.
    fn list(
        self,
        batch: &Batch<'_>,
        registers: &Registers<'_>,
        offsets: &mut Vec<u64>,
        operands: &mut Vec<[u64; 2]>,
    ) {
        let [first, second] = match self {
            Self::Load => [None; 2],
            Self::Store(value) => [Some(value), None],
            Self::Update(_, [first, second]) => {
                [Some(first), Some(second).filter(|&it| it != first)]
            }
        };
        batch.footprint.each(|lane, offset| {
            let first = first.map_or(0, |register| registers.get(register, lane));
            offsets.push(offset);
            operands.push([first, second.map_or(first, |register| registers.get(register, lane))]);
        });
    }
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
        let synchronizes = (self.worker.races.as_mut())
            .is_some_and(|races| races.begin_atomic(&mut self.group.races, semantics, lanes));
        let is_release =
            semantics.releases_widely() || semantics.includes_host() || self.group.has_fenced;
        // Such an update tells the kernel nothing, so it can wait unless it orders something.
        let is_blind =
            matches!(atomic, Atomic::Update(..)) && result.is_none() && atomic.expected().is_none();
        let can_wait = is_blind && !synchronizes && !is_release;
        self.locate(&request, |this, located| match located {
            Located::All(batch) | Located::One(batch, _) => {
                let is_global = batch.window.space == Space::Global;
                if is_global && !can_wait && this.keep_order().is_err() {
                    order = Err(Stopped);
                    return;
                }
                this.worker.has_released |= is_release && access.writes() && is_global;
                this.follow_atomic_marks(atomic, batch, &mut found);
                let start = found.values.len();
                match (atomic, &mut this.worker.undo) {
                    (Atomic::Update(&operation, _), Some(undo)) if is_global => {
                        let (updates, size) = (&mut undo.log.updates, batch.footprint.size as u8);
                        atomic.list(
                            batch,
                            &this.group.registers,
                            &mut updates.offsets,
                            &mut updates.operands,
                        );
                        updates.end_batch(this.group.number, &batch.window, size, operation);
                    }
                    _ => this.apply_atomic(atomic, batch, &mut found),
                }
                // Whether or not it is put off, so that work-items take the same turns.
                found.changed |= is_global && is_blind;
                let semantics = synchronizes.then_some(semantics);
                this.observe_atomic(
                    atomic,
                    batch,
                    place.pointer.alignment,
                    semantics,
                    &found.values[start..],
                );
            }
            Located::Strayed(kind, lane) => this.fault(kind, request.point, lane),
            Located::Refused(kind, lane) => {
                found.values.push(0);
                this.fault(kind, request.point, lane);
            }
        });
        order?;
        if let Some(races) = &mut self.worker.races {
            races.end_atomic(&mut self.group.races, semantics, lanes);
        }
        self.group.steps.count += lanes.len() as u64;
        if found.changed {
            self.worker.progress.changes += 1;
            self.group.steps.change(address);
        }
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

    fn apply_atomic(&mut self, atomic: Atomic<'_>, batch: &Batch<'_>, found: &mut Found) {
        let lanes = found.values.capacity() - found.values.len();
        let (mut offsets, mut operands) = (Vec::with_capacity(lanes), Vec::with_capacity(lanes));
        atomic.list(batch, &self.group.registers, &mut offsets, &mut operands);
        let new = |index: usize, old: u64| match atomic {
            Atomic::Load => old,
            Atomic::Store(_) => operands[index][0],
            Atomic::Update(operation, _) => {
                operation.apply([old, operands[index][0], operands[index][1]])
            }
        };
        let start = found.values.len();
        found.values.resize(start + offsets.len(), 0);
        let size = batch.footprint.size as u8;
        found.changed |=
            self.bytes(&batch.window).update(&offsets, size, &mut found.values[start..], &new);
    }

    /// Shows the checks an atomic that has found these `old` values. It has `semantics` only if they
    /// may order anything.
    fn observe_atomic(
        &mut self,
        atomic: Atomic<'_>,
        batch: &Batch<'_>,
        alignment: u32,
        semantics: Option<Semantics>,
        old: &[u64],
    ) {
        let expected = atomic.expected();
        let (window, mut old) = (&batch.window, old.iter());
        let semantics = semantics.filter(|_| window.space != Space::Private);
        // A comparison that fails makes the instruction a load. These are its lanes and offsets by outcome.
        let mut outcomes: [(Vec<Lane>, Vec<u64>); 2] = Default::default();
        if expected.is_some() || semantics.is_some() {
            batch.footprint.each(|lane, offset| {
                let matches =
                    |expected| old.next() == Some(&self.group.registers.get(expected, lane));
                let writes = batch.access.writes() && expected.is_none_or(matches);
                if expected.is_some() {
                    outcomes[usize::from(writes)].0.push(lane);
                    outcomes[usize::from(writes)].1.push(offset);
                }
                if let (Some(races), Some(semantics)) = (&mut self.worker.races, semantics) {
                    let (at, reads) = (
                        (window.space, window.address(lane, offset)),
                        !matches!(atomic, Atomic::Store(_)),
                    );
                    races.atomic(&mut self.group.races, lane, at, semantics, [reads, writes]);
                }
            });
        }
        // Only now, since an atomic itself follows what it acquires.
        if expected.is_none() {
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
