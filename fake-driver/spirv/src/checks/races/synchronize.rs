//! What barriers, fences and atomics do to the order of accesses.
//!
//! A barrier or fence orders the address spaces that its semantics name. An atomic orders both,
//! since compilers of OpenCL C leave them out. All that has been released at an address stays there
//! for later readers, until an atomic store replaces it. A relaxed atomic between fences reaches as
//! far as the fences do, since compilers give the atomics of OpenCL 1.2 the scope of a group.

use spirv::{MemorySemantics, Scope};

use super::order::{Order, Reach};
use super::{GroupRaces, Races};
use crate::batch::{Batch, Lane, Lanes};
use crate::code::Dialect;
use crate::{Access, Space};

/// The scope and semantics of one execution of an atomic or a fence.
#[derive(Clone, Copy)]
pub(crate) struct Semantics {
    scope: Scope,
    flags: MemorySemantics,
}

impl Semantics {
    pub(crate) fn new(scope: u64, flags: u64) -> Self {
        Self {
            scope: Scope::from_u32(scope as u32).unwrap_or(Scope::Device),
            flags: MemorySemantics::from_bits_retain(flags as u32),
        }
    }

    fn reach(self) -> Option<Reach> {
        match self.scope {
            Scope::Invocation => None,
            Scope::Subgroup => Some(Reach::SubGroup),
            Scope::Workgroup => Some(Reach::Group),
            _ => Some(Reach::Device),
        }
    }

    /// Whether it releases to the whole device.
    pub(crate) fn releases_widely(self) -> bool {
        self.reach_of(MemorySemantics::RELEASE) == Some(Reach::Device)
    }

    pub(crate) fn includes_host(self) -> bool {
        self.scope == Scope::CrossDevice
    }

    /// The reach with which it acquires or releases, if it does.
    fn reach_of(self, direction: MemorySemantics) -> Option<Reach> {
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        self.reach().filter(|_| self.flags.intersects(direction | both))
    }
}

impl Races<'_> {
    /// `lanes` pass a fence, having just met all others in the `execution` scope.
    pub(crate) fn fence(
        &mut self,
        group: &mut GroupRaces,
        execution: Scope,
        mut semantics: Semantics,
        lanes: &Lanes,
    ) {
        let (now, joins) = (self.timeline.tick(), &mut self.joins);
        if execution == Scope::Workgroup && !group.global.order.is_only_barriers() {
            group.global.order.share_fences(now, joins);
        }
        // SYCL's headers and compiler name only local memory in barriers that stand for more.
        match (execution, self.traits.dialect) {
            (Scope::Workgroup, Dialect::Sycl) => group.global.order.share_acquired(joins),
            (Scope::Workgroup, Dialect::Hierarchical) => {
                semantics.flags |= MemorySemantics::CROSS_WORKGROUP_MEMORY;
                group.is_in_prologue = false;
            }
            _ => {}
        }
        let spaces = [
            (&mut group.local.order, MemorySemantics::WORKGROUP_MEMORY),
            (
                &mut group.global.order,
                MemorySemantics::CROSS_WORKGROUP_MEMORY | MemorySemantics::IMAGE_MEMORY,
            ),
        ];
        let reaches =
            [MemorySemantics::ACQUIRE, MemorySemantics::RELEASE].map(|it| semantics.reach_of(it));
        // A group's barrier already orders all that a fence for the group could.
        let [acquires, releases] = reaches
            .map(|reach| reach.filter(|&it| it == Reach::Device || execution != Scope::Workgroup));
        for (order, _) in spaces.into_iter().filter(|(_, flags)| semantics.flags.intersects(*flags))
        {
            if let Some(reach) = acquires.filter(|_| !order.is_only_barriers()) {
                lanes.iter().for_each(|lane| order.acquire_fence(lane, reach, joins));
            }
            match (execution, semantics.scope) {
                // SYCL's barrier for a part of a sub-group is no more than such a fence.
                (_, Scope::Subgroup) | (Scope::Subgroup, _) => {
                    order.pass_sub_group_barrier(lanes, now, joins);
                }
                (Scope::Invocation, _) | (_, Scope::Invocation) => {}
                _ => order.pass_barrier(now, joins),
            }
            if let Some(reach) = releases.filter(|_| self.traits.has_atomics) {
                lanes.iter().for_each(|lane| order.release_fence(lane, reach, now));
            }
        }
        if group.local.order.has_just_passed_barrier(now) {
            group.forget_local_accesses();
        }
        if execution == Scope::Device
            && semantics.reach() == Some(Reach::Device)
            && semantics.flags.contains(MemorySemantics::CROSS_WORKGROUP_MEMORY)
        {
            self.timeline.met = self.last_meeting;
        }
    }

    /// Every group has reached a barrier for all.
    pub(crate) fn meet(&mut self) {
        self.last_meeting = self.timeline.tick();
    }

    /// An atomic of `lane` reads or writes `address`, or both.
    #[inline]
    pub(crate) fn atomic(
        &mut self,
        group: &mut GroupRaces,
        lane: Lane,
        (space, address): (Space, u64),
        semantics: Semantics,
        [reads, writes]: [bool; 2],
    ) {
        let (acquires, releases) = (
            semantics.reach_of(MemorySemantics::ACQUIRE),
            semantics.reach_of(MemorySemantics::RELEASE),
        );
        let (now, is_global) = (self.timeline.now, space == Space::Global);
        let joins = &mut self.joins;
        if self.gave_up || joins.are_too_slow() {
            return;
        }
        if reads {
            group.local.order.read(lane, address, acquires, None, joins);
            group.global.order.read(
                lane,
                address,
                acquires,
                is_global.then_some(&self.timeline),
                joins,
            );
        }
        if writes && !reads {
            group.local.order.overwrite(lane, address, None);
            group.global.order.overwrite(lane, address, is_global.then_some(&mut self.timeline));
        }
        if writes {
            if self.traits.has_local_memory {
                group.local.order.write(lane, address, releases, now, None, joins);
            }
            group.global.order.write(
                lane,
                address,
                releases,
                now,
                is_global.then_some(&mut self.timeline),
                joins,
            );
            // So that a barrier passes on the lane's own writes too, with those that it has acquired.
            if reads && self.traits.dialect == Dialect::Sycl {
                group.global.order.read(lane, address, acquires, None, joins);
            }
        }
    }

    /// A volatile load stands for a relaxed atomic one, so a fence after it acquires.
    #[cold]
    pub(crate) fn poll(&mut self, group: &mut GroupRaces, batch: &Batch<'_>) {
        if self.as_judged(batch).access == Access::AtomicRead {
            let relaxed = Semantics { scope: Scope::Device, flags: MemorySemantics::RELAXED };
            batch.footprint.each(|lane, offset| {
                let at = (batch.window.space, batch.window.address(lane, offset));
                self.atomic(group, lane, at, relaxed, [true, false]);
            });
        }
    }

    /// Starts an atomic instruction, and says whether its lanes may acquire or release anything.
    #[inline]
    pub(crate) fn begin_atomic(
        &mut self,
        group: &mut GroupRaces,
        semantics: Semantics,
        lanes: &Lanes,
    ) -> bool {
        let releases = semantics.reach_of(MemorySemantics::RELEASE).is_some();
        if releases {
            self.keep_in_step(group, lanes);
        }
        let is_idle = |order: &Order| order.is_only_barriers() && order.release_count() == 0;
        releases
            || !(self.timeline.released.is_empty()
                && is_idle(&group.local.order)
                && is_idle(&group.global.order))
    }

    /// Ends it, so that what follows it is not among what it released.
    #[inline]
    pub(crate) fn end_atomic(
        &mut self,
        group: &mut GroupRaces,
        semantics: Semantics,
        lanes: &Lanes,
    ) {
        if semantics.reach_of(MemorySemantics::RELEASE).is_some() {
            self.timeline.tick();
        }
        if semantics.reach_of(MemorySemantics::ACQUIRE).is_some() {
            self.has_locked = self.traits.dialect == Dialect::OpenMp;
            self.keep_in_step(group, lanes);
        }
    }

    /// OpenMP relies on sub-groups running in step: a lane acquires and releases for all of its own.
    fn keep_in_step(&mut self, group: &mut GroupRaces, lanes: &Lanes) {
        if self.traits.dialect == Dialect::OpenMp {
            let (now, joins) = (self.timeline.tick(), &mut self.joins);
            group.local.order.pass_sub_group_barrier(lanes, now, joins);
            group.global.order.pass_sub_group_barrier(lanes, now, joins);
        }
    }
}
