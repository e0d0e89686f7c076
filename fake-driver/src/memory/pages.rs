//! Reserved addresses, and the mappings of physical memory in them.
//!
//! Regions tile a reservation from end to end, mapped or not, and the reservation owns them all.
//! A command finds its pages when it is submitted, so a recorded list survives a remapping.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use ze_report::{ObjectKind, Rule};

use super::region::Freed;
use super::{Access, Block, MemoryKind, Protection, Region, Release, SharedFile};
use crate::call::Outcome;
use crate::engine::{Command, Use, Uses, Work};
use crate::findings::Draft;
use crate::objects::{Device, Id, Key, Tracked};
use crate::state::State;

/// What `zeVirtualMemReserve` made.
pub(crate) struct Reservation {
    /// The system's pages, which stay accessible so that no mistake crashes the program.
    block: Block,
}

impl Tracked for Reservation {
    const KIND: ObjectKind = ObjectKind::VirtualMemory;
}

impl Reservation {
    pub(crate) fn range(&self) -> Range<usize> {
        self.block.range()
    }
}

/// What `zePhysicalMemCreate` made.
pub(crate) struct Physical {
    pub file: Arc<SharedFile>,
    /// `None` for host memory.
    pub device: Option<Device>,
    /// Every range that it is mapped at, and some that it no longer is.
    pub ranges: Vec<Range<usize>>,
}

impl Tracked for Physical {
    const KIND: ObjectKind = ObjectKind::PhysicalMemory;
}

/// The part of a region that only mapped pages have.
#[derive(Clone)]
pub(crate) struct Mapping {
    pub physical: Id,
    /// The commands that use these pages. Their owner, the reservation, has those of all its pages.
    pub uses: Uses,
}

impl State {
    pub(crate) fn reserve(&mut self, context: Id, block: Block) -> Outcome<usize> {
        let reservation = self.create(context, Reservation { block })?;
        let range = self[reservation].range();
        Ok(self
            .replace_pages(reservation, range, MemoryKind::Device, None, Protection::None)
            .base())
    }

    /// The live reservation that holds `address`.
    pub(crate) fn reservation_at(&self, address: usize) -> Option<Key<Reservation>> {
        self.objects.key(self.space.at(address)?.owner)
    }

    /// Puts one new region in place of those in `range`.
    fn replace_pages(
        &mut self,
        reservation: Key<Reservation>,
        range: Range<usize>,
        kind: MemoryKind,
        device: Option<Device>,
        protection: Protection,
    ) -> &mut Region {
        self.space.remove_within(range.clone());
        self.shadow.forget(range.clone());
        // SAFETY: `end_reservation` removes the regions before the reservation's block goes.
        let block = unsafe { self[reservation].block.view(range) };
        let base = self.map_region(reservation, block, kind, device);
        let region = self.space.at_mut(base).expect("the region was just inserted");
        region.protection = protection;
        region
    }

    pub(crate) fn map_pages(
        &mut self,
        reservation: Key<Reservation>,
        range: Range<usize>,
        (physical, offset): (Key<Physical>, usize),
        protection: Protection,
    ) -> io::Result<()> {
        let (file, device) = (Arc::clone(&self[physical].file), self[physical].device);
        self[reservation].block.show(range.clone(), &file, offset)?;
        let mut ranges = std::mem::take(&mut self[physical].ranges);
        if ranges.len().is_power_of_two() {
            ranges.retain(|range| !self.pages_of(physical.id, range).is_empty());
        }
        ranges.push(range.clone());
        self[physical].ranges = ranges;
        let kind = if device.is_some() { MemoryKind::Device } else { MemoryKind::Host };
        let region = self.replace_pages(reservation, range, kind, device, protection);
        region.mapping = Some(Mapping { physical: physical.id, uses: Uses::default() });
        region.file = Some(file);
        Ok(())
    }

    /// The addresses of the regions in `range` that `physical` is mapped at.
    pub(crate) fn pages_of(&self, physical: Id, range: &Range<usize>) -> Vec<usize> {
        let is_its = |it: &&Region| it.mapping.as_ref().is_some_and(|it| it.physical == physical);
        self.space.touching(range.clone()).filter(is_its).map(Region::base).collect()
    }

    /// Ends every mapping in `range`, and reports those in use as `label`.
    pub(crate) fn unmap_pages(
        &mut self,
        reservation: Key<Reservation>,
        range: Range<usize>,
        label: &'static str,
    ) {
        self.run_users_of(reservation.id);
        self.space.split_around(range.clone());
        let mapped = self.space.touching(range).filter(|region| region.mapping.is_some());
        for base in Vec::from_iter(mapped.map(Region::base)) {
            if self.space.live_at(base).is_some() {
                self.check_region_idle(base, label);
            }
            self.withdraw_pages(base);
            if let Some(region) = self.space.at_mut(base) {
                region.mapping = None;
            }
        }
    }

    /// Runs the commands that may use a reservation, since only that tells which of its pages a
    /// kernel touches, and since pages cannot be kept for them as freed memory is.
    pub(crate) fn run_users_of(&mut self, reservation: Id) {
        let has_launches = self.space.launches.all.latest_unseen(self.engine.host()).is_some();
        if has_launches || self.unseen_use(reservation).is_some() {
            self.run_all();
        }
    }

    /// Takes the physical memory away from the region at `base`.
    pub(crate) fn withdraw_pages(&mut self, base: usize) {
        let (site, tick) = (self.here(), self.next_tick());
        let Some(region) = self.space.at_mut(base) else { return };
        region.freed.get_or_insert(Freed { tick, site, is_settled: true });
        (region.protection, region.file) = (Protection::None, None);
        region.block.clear();
    }

    /// Destroys a reservation. Its addresses are quarantined like those of an allocation.
    pub(crate) fn end_reservation(&mut self, reservation: Key<Reservation>) -> Outcome {
        let range = self[reservation].range();
        self.unmap_pages(reservation, range.clone(), "freed at");
        self.space.remove_within(range);
        let object = self.remove(reservation.id)?;
        let created = object.created;
        if let Some(Reservation { block }) = object.into_body() {
            let base = self.map_region(reservation, block, MemoryKind::Device, None);
            self.space.at_mut(base).into_iter().for_each(|region| region.allocated = created);
            self.unmap_region(base, Release::Idle);
        }
        Ok(())
    }

    /// Whether the pages that `command` names are there for it. It reports if not.
    pub(crate) fn check_pages(&mut self, command: &Command) -> bool {
        let mut named = command.pages.iter().filter(|(_, range)| !range.is_empty());
        let draft = named.find_map(|(access, range)| {
            let mut pages = self.space.touching(range.clone()).filter(|it| it.block.is_borrowed());
            pages.find_map(|region| region.refusal(command, *access))
        });
        let Some(draft) = draft else { return true };
        let submitted = Some(self.here()).filter(|&site| site != command.site);
        self.report(draft.first_site("appended at", command.site).site("submitted at", submitted));
        false
    }

    /// Makes `work` a user of the mapped pages in `range`, or at its start if it is empty.
    pub(crate) fn claim_pages(&mut self, range: Range<usize>, work: &Arc<Work>) {
        let mut next = range.start;
        while let Some(region) = self.space.at_mut(next).filter(|it| it.block.is_borrowed()) {
            if let Some(mapping) = &mut region.mapping {
                mapping.uses.add(Use::by(work), self.engine.host());
            }
            next = region.end();
            if next >= range.end {
                break;
            }
        }
    }
}

impl Region {
    /// Why `command` cannot access these pages of a reservation so, if it cannot.
    fn refusal(&self, command: &Command, access: Access) -> Option<Draft> {
        let (problem, help) = match &self.mapping {
            _ if self.freed.is_some() => return Some(self.used_after_free(&command.what)),
            None => ("names reserved addresses that are not mapped", "map them first"),
            Some(_) if self.protection.allows(access) => return None,
            Some(_) => {
                ("accesses memory against its access attribute", "change the attribute first")
            }
        };
        let draft = Draft::new(Rule::OutOfBounds, format!("{} {problem}", command.what));
        Some(self.named_in(draft).help(help))
    }
}
