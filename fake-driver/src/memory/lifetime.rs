//! Allocating and freeing regions, and the rule that says when a free is too early.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::foreign::PAGE;
use super::region::Freed;
use super::{Block, MemoryKind, Protection, Region};
use crate::IndirectAccess;
use crate::call::Outcome;
use crate::engine::{Goal, Target, Use};
use crate::findings::{Bytes, Draft, Site};
use crate::objects::{Device, Id, Tracked};
use crate::profile::Spec;
use crate::state::State;

/// What `zeMemAllocDevice`, `zeMemAllocHost` or `zeMemAllocShared` made.
pub(crate) struct Allocation {
    pub kind: MemoryKind,
    pub size: usize,
}

impl Tracked for Allocation {
    const KIND: ObjectKind = ObjectKind::Memory;
}

/// What is known of the commands that use a region as it is freed.
pub(crate) enum Release {
    /// The host has seen all finish that are known to use it.
    Idle,
    /// Some may still run, and that is allowed or has been reported. These are those that name it.
    Deferred(Vec<Target>),
}

impl State {
    /// The bytes of device and shared memory that each root device has.
    pub(crate) fn memory_budget(&self) -> u64 {
        self.settings.memory_budget.unwrap_or(self.spec().memory)
    }

    /// Fails unless the budget of a root device has room for `size` more bytes.
    pub(crate) fn make_room(&mut self, root: u32, size: usize) -> Outcome {
        let left = |state: &Self| state.memory_budget().saturating_sub(state.space.charged(root));
        if left(self) < size as u64 && !self.doomed.is_empty() {
            // A device would have got round to these frees by itself.
            self.run_all();
        }
        if left(self) < size as u64 {
            let cause = format!("{} do not fit in the {} B that are left", Bytes(size), left(self));
            return Err(self.fail(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, &cause));
        }
        Ok(())
    }

    /// Backing for a region, within the budget. An `alignment` of 0 leaves it to the driver.
    pub(crate) fn new_block(
        &mut self,
        kind: MemoryKind,
        device: Option<Device>,
        size: usize,
        alignment: usize,
    ) -> Outcome<Block> {
        if kind != MemoryKind::Host {
            self.make_room(device.map_or(0, |device| device.root), size)?;
        }
        // Pools count on large allocations starting at a page of the device.
        let natural = [Spec::PAGE_SIZE, PAGE].into_iter().find(|&page| size >= page).unwrap_or(64);
        let block = alignment
            .max(natural)
            .checked_next_power_of_two()
            .and_then(|alignment| self.space.block(size, alignment, self.settings.reuse_addresses));
        let cause = "the system has no memory or addresses left";
        block.ok_or_else(|| self.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, cause))
    }

    /// Puts `block` in the address space for as long as `owner` lives, and returns its address.
    pub(crate) fn map_region(
        &mut self,
        owner: impl Into<Id>,
        block: Block,
        kind: MemoryKind,
        device: Option<Device>,
    ) -> usize {
        let (owner, base, protection) = (owner.into(), block.base(), Protection::ReadWrite);
        let (allocated, born) = (self.here(), self.next_tick());
        let (resident, freed) = (0..0, None);
        self.space.insert(Region {
            owner,
            block,
            kind,
            device,
            protection,
            allocated,
            born,
            resident,
            freed,
            file: None,
            mapping: None,
        });
        base
    }

    /// The latest command in flight that names the region at `base` or may reach it indirectly, and
    /// whether it is the latter.
    pub(crate) fn unseen_user(&mut self, base: usize) -> Option<(Use, bool)> {
        let &Region { owner, kind, born, .. } = self.space.at(base)?;
        let named = match &mut self.space.at_mut(base)?.mapping {
            Some(mapping) => mapping.uses.latest_unseen(self.engine.host()).cloned(),
            None => self.unseen_use(owner),
        };
        named.map(|user| (user, false)).or_else(|| {
            let launch = self.space.launches.indirect(kind).latest_unseen(self.engine.host())?;
            (launch.work.submitted > born).then(|| (launch.clone(), true))
        })
    }

    /// How the region at `base` can be released, with no finding.
    pub(crate) fn release_of(&mut self, base: usize) -> Release {
        if self.unseen_user(base).is_some() { self.deferral(base) } else { Release::Idle }
    }

    /// Releasing the region at `base` after whatever uses it.
    pub(crate) fn deferral(&self, base: usize) -> Release {
        Release::Deferred(self.named_users(base).collect())
    }

    fn named_users(&self, base: usize) -> impl Iterator<Item = Target> {
        let owner = self.space.at(base).and_then(|region| self.objects.get(region.owner));
        owner.into_iter().flat_map(|owner| owner.uses.targets_since(0))
    }

    /// Reports if the region at `base` is in use. `label` is "freed at", "evicted at" or the like.
    pub(crate) fn check_region_idle(&mut self, base: usize, label: &'static str) -> Release {
        let Some((user, is_indirect)) = self.unseen_user(base) else { return Release::Idle };
        let site = self.here();
        if is_indirect && self.settings.indirect_access == IndirectAccess::Touched {
            let message = "memory was released under a kernel that only declares indirect access";
            let draft = Draft::new(Rule::FreeInFlight, message).warning().site(label, site);
            self.report(draft.note("the specification forbids this; a real access is an error"));
            return Release::Idle;
        }
        if let Some(region) = self.space.at(base) {
            let mut draft = region.freed_in_flight(label, Some(site), &user);
            if is_indirect {
                let note = "the kernel has indirect access, so it uses all such memory that exists";
                draft = draft.note(format!("{note} when it is submitted")).note(
                    "if a runtime declares that for you, `ze-check --indirect-access=touched` \
                     counts only real accesses",
                );
            }
            self.report_in_flight(draft, &user);
        }
        self.deferral(base)
    }

    /// What a blocking free of the region at `base` waits for.
    pub(crate) fn users_of(&mut self, base: usize) -> Goal {
        let mut targets = Vec::from_iter(self.named_users(base));
        if let Some(&Region { kind, born, ref resident, .. }) = self.space.at(base) {
            if resident.contains(&self.tick()) {
                targets.extend(self.space.launches.all.targets_since(resident.start));
            }
            targets.extend(self.space.launches.indirect(kind).targets_since(born));
        }
        Goal::Work(targets)
    }

    /// Takes the region at `base` from the program. Commands that were submitted before keep it.
    pub(crate) fn unmap_region(&mut self, base: usize, release: Release) {
        let (site, tick) = (self.here(), self.next_tick());
        let has_launches = self.space.launches.all.latest_unseen(self.engine.host()).is_some();
        let goes_by_touch = self.settings.indirect_access == IndirectAccess::Touched;
        let Some(region) = self.space.at_mut(base) else { return };
        region.freed =
            Some(Freed { tick, site, is_settled: matches!(release, Release::Deferred(_)) });
        let (addresses, life) = (region.block.range(), region.born..tick);
        match release {
            Release::Deferred(users) => self.doom(addresses, life, users),
            // Only running a kernel tells whether it reaches memory that it did not name.
            Release::Idle if has_launches && (goes_by_touch || !region.resident.is_empty()) => {
                self.doom(addresses, life, Vec::new());
            }
            Release::Idle => self.retire(base),
        }
    }

    pub(super) fn retire(&mut self, base: usize) {
        self.space.retire(base).into_iter().for_each(|range| self.shadow.forget(range));
    }
}

impl Region {
    /// The start of a `free-in-flight`.
    pub(crate) fn freed_in_flight(
        &self,
        label: &'static str,
        site: Option<Site>,
        user: &Use,
    ) -> Draft {
        let (verb, work) = (label.trim_end_matches(" at"), &user.work);
        let policy = if verb == "freed" {
            ", or free with zeMemFreeExt and the blocking policy"
        } else {
            ""
        };
        Draft::new(
            Rule::FreeInFlight,
            format!("{self} was {verb} while {} may still use it", work.what),
        )
        .object(self.owner)
        .site(label, site)
        .site("allocated at", self.allocated)
        .help(format!("wait for {} first{policy}", work.stream))
    }
}
