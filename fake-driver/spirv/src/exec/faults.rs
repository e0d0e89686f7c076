//! Collects a launch's faults: one for each kind of mistake at each instruction.

use std::mem::{Discriminant, discriminant};

use crate::code::{Code, Exit, Site, Target};
use crate::program::Linked;
use crate::{Fault, FaultKind, limits};

pub(super) struct Faults<'a> {
    linked: &'a Linked,
    code: &'a Code,
    kernel: &'a str,
    found: Vec<(Site, Discriminant<FaultKind>, Fault)>,
    room: usize,
}

impl<'a> Faults<'a> {
    pub(super) fn new(linked: &'a Linked, code: &'a Code, kernel: &'a str) -> Self {
        Self { linked, code, kernel, found: Vec::new(), room: limits::FAULTS }
    }

    /// For the fault that ends the launch, which must never be dropped.
    pub(super) fn make_room(&mut self) {
        self.room += 1;
    }

    pub(super) fn add(
        &mut self,
        kind: FaultKind,
        site: Site,
        calls: &[Target],
        work_item: [u64; 3],
    ) {
        let key = discriminant(&kind);
        // Each allocation that is not resident is its own mistake, and comes only once.
        let repeats = !matches!(kind, FaultKind::NotResident { .. });
        if let Some((.., fault)) =
            self.found.iter_mut().find(|found| repeats && (found.0, found.1) == (site, key))
        {
            fault.count += 1;
        } else if self.found.len() < self.room {
            let callers =
                calls.iter().rev().filter_map(|&call| match self.code.blocks[call as usize].exit {
                    Exit::Call { site, .. } => Some(site),
                    _ => None,
                });
            let positions =
                [site].into_iter().chain(callers).map(|site| self.code.sites[site as usize]);
            let mut frames: Vec<_> = positions
                .flat_map(|(module, position)| self.linked.module(module).frames(position))
                .collect();
            // Compilers wrap each kernel in an entry point that only calls it.
            if frames.len() > 1
                && frames
                    .last()
                    .is_some_and(|frame| frame.function.is_none() && frame.line.is_none())
            {
                frames.pop();
            }
            self.found.push((
                site,
                key,
                Fault { kind, kernel: self.kernel.to_owned(), work_item, frames, count: 1 },
            ));
        }
    }

    pub(super) fn finish(self) -> Vec<Fault> {
        self.found.into_iter().map(|(.., fault)| fault).collect()
    }
}
