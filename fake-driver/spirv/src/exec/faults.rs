//! Collects a launch's faults: one for each kind of mistake at each instruction and chain of calls.

use std::mem::discriminant;

use crate::code::{Code, Exit, Site, Target};
use crate::program::Linked;
use crate::{Fault, FaultKind, Frame, limits};

pub(super) struct Faults<'a> {
    linked: &'a Linked,
    code: &'a Code,
    kernel: &'a str,
    found: Vec<Found>,
}

struct Found {
    site: Site,
    calls: Vec<Target>,
    fault: Fault,
}

impl<'a> Faults<'a> {
    pub(super) fn new(linked: &'a Linked, code: &'a Code, kernel: &'a str) -> Self {
        Self { linked, code, kernel, found: Vec::new() }
    }

    pub(super) fn add(
        &mut self,
        kind: FaultKind,
        site: Site,
        calls: &[Target],
        work_item: [u64; 3],
    ) {
        // Each allocation that is not resident is its own mistake, and comes only once.
        let repeats = !matches!(kind, FaultKind::NotResident { .. });
        let mut alike = 0;
        for found in self
            .found
            .iter_mut()
            .filter(|found| discriminant(&found.fault.kind) == discriminant(&kind))
        {
            if repeats && found.site == site && found.calls == calls {
                found.fault.count += 1;
                return;
            }
            alike += 1;
        }
        if alike < limits::FAULTS {
            let frames = self.frames(site, calls);
            let fault = Fault { kind, kernel: self.kernel.to_owned(), work_item, frames, count: 1 };
            self.found.push(Found { site, calls: calls.to_vec(), fault });
        }
    }

    pub(super) fn finish(self) -> Vec<Fault> {
        self.found.into_iter().map(|found| found.fault).collect()
    }

    fn frames(&self, site: Site, calls: &[Target]) -> Vec<Frame> {
        let callers =
            calls.iter().rev().filter_map(|&call| match self.code.blocks[call as usize].exit {
                Exit::Call { site, .. } => Some(site),
                _ => None,
            });
        let positions =
            [site].into_iter().chain(callers).map(|site| self.code.sites[site as usize]);
        // A frame that says nothing is usually the entry point that a compiler wraps a kernel in.
        (positions.flat_map(|(module, position)| self.linked.module(module).frames(position)))
            .filter(|frame| *frame != Frame::default())
            .collect()
    }
}
