//! All that an instruction needs at hand.

use super::group::Group;
use super::progress::LANES_PER_STEP;
use super::setup::Setup;
use super::transfer::Ends;
use super::worker::Worker;
use crate::batch::{Lane, Point, Window};
use crate::bytes::Bulk;
use crate::{FaultKind, Space};

/// A group while it runs. Each family of instructions adds its methods in a file of its own.
pub(super) struct Runner<'r, 'a> {
    pub(super) setup: &'a Setup<'a>,
    pub(super) worker: &'r mut Worker<'a>,
    pub(super) group: &'r mut Group<'a>,
}

impl<'a> Runner<'_, 'a> {
    #[inline(always)]
    pub(super) fn ends(&mut self, window: &Window) -> Ends<'_, 'a> {
        let bytes: &mut dyn Bulk = match window.space {
            Space::Global => &mut *self.worker.regions.list[window.index].bytes,
            _ => &mut self.group.variables.get(window.index).bytes,
        };
        Ends { bytes, registers: &mut self.group.registers, scratch: &mut self.worker.scratch }
    }

    #[inline]
    pub(super) fn bytes(&mut self, window: &Window) -> &mut dyn Bulk {
        self.ends(window).bytes
    }

    #[cold]
    pub(super) fn fault(&mut self, kind: FaultKind, point: Point<'_>, lane: Lane) {
        // A fault costs far more than an instruction, and often makes a loop endless.
        self.group.steps.count += LANES_PER_STEP as u64;
        self.worker.faults.add(kind, point, lane);
    }
}
