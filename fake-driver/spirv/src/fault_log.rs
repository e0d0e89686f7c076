//! Collects a launch's faults: one for each kind of mistake at each instruction and chain of calls.

use std::mem::discriminant;

use crate::batch::{Lane, Point};
use crate::code::{Code, Exit, Inst, Manner, Site, Target};
use crate::geometry::Geometry;
use crate::linked::Linked;
use crate::{Fault, FaultKind, Frame, SharedMemory, Usage, limits};

pub(crate) struct FaultLog<'a> {
    linked: &'a Linked,
    code: &'a Code,
    geometry: &'a Geometry,
    kernel: &'a str,
    /// The id of the group that is running.
    pub(crate) group: [u64; 3],
    found: Vec<Found>,
    /// Whether it has had to drop a fault.
    is_full: bool,
    /// How many it had when it last told of them.
    told: usize,
}

struct Found {
    site: Site,
    calls: Vec<Target>,
    fault: Fault,
}

impl Found {
    /// Whether it is a milder sign of the same mistake as one of `all`.
    ///
    /// Its own kind is matched outside the loops. Otherwise the optimiser tests the fields of kinds
    /// that it is not, and Valgrind reports that in the user's run.
    fn is_outweighed(&self, all: &[Self]) -> bool {
        use FaultKind::{Race, Uninitialized};
        match &self.fault.kind {
            Race { within_sub_group: true, .. } => all.iter().any(|other| {
                (self.site, &self.calls) == (other.site, &other.calls)
                    && matches!(other.fault.kind, Race { within_sub_group: false, .. })
            }),
            Uninitialized { usage: Usage::Argument, origin, .. } => all.iter().any(|other| {
                matches!(&other.fault.kind, Uninitialized { usage, origin: same, .. }
                    if *usage != Usage::Argument && origin == same)
            }),
            _ => false,
        }
    }
}

impl<'a> FaultLog<'a> {
    pub(crate) fn new(
        linked: &'a Linked,
        code: &'a Code,
        geometry: &'a Geometry,
        kernel: &'a str,
    ) -> Self {
        Self {
            linked,
            code,
            geometry,
            kernel,
            group: [0; 3],
            found: Vec::new(),
            is_full: false,
            told: 0,
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    #[cold]
    pub(crate) fn add(&mut self, kind: FaultKind, point: Point<'_>, lane: Lane) {
        if !self.count_again(&kind, point, 1) {
            let (kernel, frames) = (self.kernel.to_owned(), self.frames(point));
            let work_item = self.geometry.global_id(self.group, lane);
            let fault = Fault { kind, kernel, work_item, frames, count: 1 };
            self.found.push(Found { site: point.site, calls: point.calls.to_vec(), fault });
        }
    }

    /// Says once that `what` was not checked.
    #[cold]
    pub(crate) fn incomplete(&mut self, what: &str, point: Point<'_>) {
        let kind = FaultKind::Incomplete { what: what.to_owned() };
        if self.found.iter().all(|found| found.fault.kind != kind) {
            self.add(kind, point, 0);
        }
    }

    /// Counts a fault like one that is known, or like too many, and says whether it was. That
    /// spares the caller the work of describing it.
    pub(crate) fn count_again(&mut self, kind: &FaultKind, point: Point<'_>, count: u64) -> bool {
        // Each allocation that is not resident is its own mistake, and comes only once.
        let repeats = !matches!(kind, FaultKind::NotResident { .. } | FaultKind::Incomplete { .. });
        let mut alike = 0;
        for found in self.found.iter_mut().filter(|found| is_alike(&found.fault.kind, kind)) {
            if repeats && found.site == point.site && found.calls == point.calls {
                found.fault.count += count;
                return true;
            }
            alike += 1;
        }
        if alike >= limits::FAULTS && !std::mem::replace(&mut self.is_full, true) {
            self.incomplete(&format!("for more than {alike} mistakes of one kind"), point);
        }
        alike >= limits::FAULTS
    }

    /// Tells `memory` of the faults so far, if there are new ones and it wants them.
    #[inline]
    pub(crate) fn tell(&mut self, memory: &dyn SharedMemory) {
        if self.told != self.found.len() && memory.wants_faults() {
            self.told = self.found.len();
            memory.faults_so_far(&self.faults());
        }
    }

    pub(crate) fn faults(&self) -> Vec<Fault> {
        let is_news = |found: &&Found| !found.is_outweighed(&self.found);
        self.found.iter().filter(is_news).map(|found| found.fault.clone()).collect()
    }

    pub(crate) fn is_volatile(&self, site: Site) -> bool {
        self.code.blocks.iter().flat_map(|block| &block.body).any(|inst| {
            matches!(inst, Inst::Load { place, .. } if place.site == site && place.manner == Manner::Volatile)
        })
    }

    pub(crate) fn frames(&self, Point { site, calls }: Point<'_>) -> Vec<Frame> {
        let callers =
            calls.iter().rev().filter_map(|&call| match self.code.blocks[call as usize].exit {
                Exit::Call { site, .. } => Some(site),
                _ => None,
            });
        let positions = [site]
            .into_iter()
            .chain(callers)
            .filter_map(|site| self.code.sites.get(site as usize).copied());
        // A frame that says nothing is usually the entry point that a compiler wraps a kernel in.
        (positions.flat_map(|(module, position)| self.linked.module(module).frames(position)))
            .filter(|frame| *frame != Frame::default())
            .collect()
    }
}

/// The mild forms of a fault are kinds of their own, so that they cannot crowd out the others.
fn is_alike(a: &FaultKind, b: &FaultKind) -> bool {
    match (a, b) {
        (
            FaultKind::Race { within_sub_group: a, .. },
            FaultKind::Race { within_sub_group: b, .. },
        ) => a == b,
        (FaultKind::Uninitialized { usage: a, .. }, FaultKind::Uninitialized { usage: b, .. }) => {
            (*a == Usage::Argument) == (*b == Usage::Argument)
        }
        _ => discriminant(a) == discriminant(b),
    }
}
