//! Reads past the end of memory that are faults only once their value matters.
//!
//! Libraries read ahead and discard what they get: dpnp does in local memory for every small mask,
//! and oneMKL's matrix product in global memory. That does no harm on a GPU. So the value is followed
//! through arithmetic and shuffles, and the read is reported when it gets anywhere else.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Lane;
use super::group::Runner;
use super::strands::Strand;
use crate::code::{Inst, Register, Site, Target};
use crate::{FaultKind, Space};

/// How far past the end of an allocation a read may go and still be a mere look ahead.
const LOOK_AHEAD: u64 = 4096;

/// The values that stem from such a read, by where they are.
#[derive(Default)]
pub(super) struct Doubts(FxHashMap<Register, FxHashMap<Lane, Rc<Doubt>>>);

/// A fault that is held back. It is taken when it is reported.
struct Doubt {
    kind: Cell<Option<FaultKind>>,
    site: Site,
    calls: Vec<Target>,
    lane: Lane,
}

impl Doubts {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn touches(&self, registers: &[Register]) -> bool {
        registers.iter().any(|register| self.0.contains_key(register))
    }

    fn get(&self, register: Register, lane: Lane) -> Option<Rc<Doubt>> {
        self.0.get(&register)?.get(&lane).cloned()
    }

    fn set(&mut self, register: Register, lane: Lane, doubt: Option<Rc<Doubt>>) {
        if let Some(doubt) = doubt {
            self.0.entry(register).or_default().insert(lane, doubt);
        } else if let Some(lanes) = self.0.get_mut(&register) {
            lanes.remove(&lane);
            if lanes.is_empty() {
                self.0.remove(&register);
            }
        }
    }
}

/// Whether a plain load with this fault may be held back.
pub(super) fn is_harmless(kind: &FaultKind) -> bool {
    match *kind {
        FaultKind::OutOfBounds { space: Space::Local, .. } => true,
        FaultKind::OutOfBounds { space: Space::Global, address, base, extent, .. } => {
            address.wrapping_sub(base) < extent + LOOK_AHEAD
        }
        _ => false,
    }
}

impl Runner<'_, '_> {
    #[cold]
    pub(super) fn doubt(
        &mut self,
        result: Register,
        kind: FaultKind,
        site: Site,
        strand: &Strand,
        lane: Lane,
    ) {
        self.group.steps += 16;
        let doubt = Doubt { kind: Cell::new(Some(kind)), site, calls: strand.calls.clone(), lane };
        self.group.doubts.set(result, lane, Some(Rc::new(doubt)));
    }

    /// Called before each instruction for as long as there are doubts.
    #[cold]
    pub(super) fn follow_doubts(&mut self, inst: &Inst, lanes: &[Lane]) {
        match *inst {
            Inst::Compute { result, ref operation, operands } => {
                for &lane in self.concerned(&[result, operands[0], operands[1], operands[2]], lanes)
                {
                    let doubts = operands.map(|operand| self.group.doubts.get(operand, lane));
                    let sure = [0, 1, 2].map(|index| {
                        doubts[index]
                            .is_none()
                            .then(|| self.group.registers.get(operands[index], lane))
                    });
                    let inherited = doubts.into_iter().flatten().next();
                    self.group.doubts.set(
                        result,
                        lane,
                        inherited.filter(|_| !operation.is_decided_by(sure)),
                    );
                }
            }
            Inst::Shuffle { result, value, index, team } => {
                self.confirm_doubts(index, lanes);
                for &lane in self.concerned(&[result, value], lanes) {
                    let inherited =
                        self.group.doubts.get(value, self.shuffle_source(index, team, lane));
                    self.group.doubts.set(result, lane, inherited);
                }
            }
            _ => {
                let mut inst = inst.clone();
                if let Some(&mut result) =
                    inst.registers(&mut |register| self.confirm_doubts(*register, lanes))
                {
                    for &lane in self.concerned(&[result], lanes) {
                        self.group.doubts.set(result, lane, None);
                    }
                }
            }
        }
    }

    /// The value of `register` is about to matter.
    #[cold]
    pub(super) fn confirm_doubts(&mut self, register: Register, lanes: &[Lane]) {
        for &lane in self.concerned(&[register], lanes) {
            if let Some(doubt) = self.group.doubts.get(register, lane)
                && let Some(kind) = doubt.kind.take()
            {
                let work_item = self.setup.geometry.global_id(self.group.id, doubt.lane);
                self.shared.faults.add(kind, doubt.site, &doubt.calls, work_item);
            }
            self.group.doubts.set(register, lane, None);
        }
    }

    /// All of `lanes` if any of `registers` holds a doubt, and otherwise none.
    fn concerned<'l>(&mut self, registers: &[Register], lanes: &'l [Lane]) -> &'l [Lane] {
        let lanes = if self.group.doubts.touches(registers) { lanes } else { &[] };
        self.group.steps += lanes.len() as u64;
        lanes
    }
}
