//! Reads past the end of local memory, which are faults only once their value matters.
//!
//! Such a read does no harm on a GPU, and libraries make it ahead of the test that discards the
//! value: dpnp does for every small mask. So the value is followed through arithmetic, and the read
//! is reported when it reaches memory, an address, a branch or another work-item.

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Lane;
use super::group::Runner;
use super::strands::Strand;
use crate::FaultKind;
use crate::code::{Inst, Register, Site, Target};

/// The values that stem from such a read, by where they are.
pub(super) type Doubts = FxHashMap<(Register, Lane), Rc<Doubt>>;

/// A fault that is held back. It is taken when it is reported.
pub(super) struct Doubt {
    kind: Cell<Option<FaultKind>>,
    site: Site,
    calls: Vec<Target>,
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
        let doubt = Doubt { kind: Cell::new(Some(kind)), site, calls: strand.calls.clone() };
        self.group.doubts.insert((result, lane), Rc::new(doubt));
    }

    /// Called before each instruction for as long as there are doubts.
    #[cold]
    pub(super) fn follow_doubts(&mut self, inst: &Inst, lanes: &[Lane]) {
        self.group.steps += lanes.len() as u64;
        let &Inst::Compute { result, ref operation, operands } = inst else {
            let mut inst = inst.clone();
            if let Some(&mut result) =
                inst.registers(&mut |register| self.confirm_doubts(*register, lanes))
            {
                lanes.iter().for_each(|&lane| drop(self.group.doubts.remove(&(result, lane))));
            }
            return;
        };
        for &lane in lanes {
            let doubts = operands.map(|operand| self.group.doubts.get(&(operand, lane)));
            let sure = [0, 1, 2].map(|index| {
                doubts[index].is_none().then(|| self.group.registers.get(operands[index], lane))
            });
            let inherited = doubts.into_iter().flatten().next().cloned();
            match inherited.filter(|_| !operation.is_decided_by(sure)) {
                Some(doubt) => self.group.doubts.insert((result, lane), doubt),
                None => self.group.doubts.remove(&(result, lane)),
            };
        }
    }

    /// The value of `register` is about to matter.
    #[cold]
    pub(super) fn confirm_doubts(&mut self, register: Register, lanes: &[Lane]) {
        for &lane in lanes {
            if let Some(doubt) = self.group.doubts.remove(&(register, lane))
                && let Some(kind) = doubt.kind.take()
            {
                self.shared.faults.add(
                    kind,
                    doubt.site,
                    &doubt.calls,
                    self.setup.geometry.global_id(self.group.id, lane),
                );
            }
        }
    }
}
