//! Every region by address, through its three stages: live, doomed and quarantined.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Block, MemoryKind, Region};
use crate::engine::Uses;

/// Freed addresses stay out of use until either limit is passed.
const QUARANTINE_REGIONS: usize = 4096;
const QUARANTINE_BYTES: usize = 32 << 20;
/// Past this many regions small ones share pages, to stay clear of the system's limit on mappings.
const PAGED_REGIONS: usize = 16 << 10;
const SMALL: usize = 64 << 10;

/// The kernels in flight, by the memory that they may reach without naming it.
#[derive(Default)]
pub(crate) struct Launches {
    /// By [`MemoryKind`].
    indirect: [Uses; 3],
    /// Any kernel may reach resident memory.
    pub all: Uses,
}

impl Launches {
    pub(crate) fn indirect(&mut self, kind: MemoryKind) -> &mut Uses {
        &mut self.indirect[kind as usize]
    }

    /// The sets that a launch with these indirect-access flags belongs in.
    pub(crate) fn reaching(&mut self, flags: u32) -> impl Iterator<Item = &mut Uses> {
        let kinds = self.indirect.iter_mut().zip(MemoryKind::ALL);
        let declared = kinds.filter(move |(_, kind)| flags & kind.indirect_flag() != 0);
        declared.map(|(uses, _)| uses).chain([&mut self.all])
    }
}

#[derive(Default)]
pub(crate) struct AddressSpace {
    regions: BTreeMap<usize, Box<Region>>,
    pub launches: Launches,
    /// Regions that are poisoned and kept only to recognise their addresses, oldest first.
    quarantine: VecDeque<usize>,
    quarantined_bytes: usize,
    /// The bytes that count against the budget of each root device.
    charged: FxHashMap<u32, u64>,
}

impl AddressSpace {
    /// The region, live or freed, that holds `address` or has it in the gap behind it.
    pub(crate) fn at(&self, address: usize) -> Option<&Region> {
        self.overlapping(address..address.checked_add(1)?)
    }

    pub(crate) fn at_mut(&mut self, address: usize) -> Option<&mut Region> {
        let (&base, region) = self.regions.range_mut(..=address).next_back()?;
        (address - base < region.block.extent()).then_some(&mut **region)
    }

    /// The live region that holds `address`.
    pub(crate) fn live_at(&self, address: usize) -> Option<&Region> {
        self.at(address).filter(|region| region.freed.is_none() && address < region.end())
    }

    /// The last region that reaches into `range`.
    pub(crate) fn overlapping(&self, range: Range<usize>) -> Option<&Region> {
        let (&base, region) = self.regions.range(..range.end).next_back()?;
        (base + region.block.extent() > range.start).then_some(region)
    }

    /// The regions that reach into `range`, in order.
    pub(crate) fn touching(&self, range: Range<usize>) -> impl Iterator<Item = &Region> {
        let start = self.at(range.start).map_or(range.start, Region::base);
        self.regions.range(start..range.end).map(|(_, region)| &**region)
    }

    /// Splits the regions of a reservation so that none crosses an end of `range`.
    pub(crate) fn split_around(&mut self, range: Range<usize>) {
        for address in [range.start, range.end] {
            let crossing =
                self.at_mut(address).filter(|it| it.block.is_borrowed() && it.base() < address);
            if let Some(rest) = crossing.map(|region| region.split_off(address)) {
                self.regions.insert(address, Box::new(rest));
            }
        }
    }

    /// The regions that start in `range`.
    pub(crate) fn within_mut(&mut self, range: Range<usize>) -> impl Iterator<Item = &mut Region> {
        self.regions.range_mut(range).map(|(_, region)| &mut **region)
    }

    /// Leaves `range` of a reservation without regions.
    pub(super) fn remove_within(&mut self, range: Range<usize>) {
        self.split_around(range.clone());
        self.regions.extract_if(range, |_, _| true).for_each(drop);
    }

    /// The bytes of a root device's memory that are taken.
    pub(crate) fn charged(&self, root: u32) -> u64 {
        self.charged.get(&root).copied().unwrap_or(0)
    }

    /// Counts bytes against a root device's memory, or gives them back if negative.
    pub(crate) fn charge(&mut self, root: u32, bytes: i64) {
        let charged = self.charged.entry(root).or_default();
        *charged = charged.saturating_add_signed(bytes);
    }

    /// Charges a region's own memory, with `sign` 1, or gives it back, with -1.
    fn account(&mut self, base: usize, sign: i64) {
        let region = &self.regions[&base];
        if region.kind != MemoryKind::Host && !region.block.is_borrowed() {
            let root = region.device.map_or(0, |device| device.root);
            self.charge(root, sign * region.block.size() as i64);
        }
    }

    /// A new block, or with `may_reuse` the latest freed one that fits exactly.
    pub(super) fn block(
        &mut self,
        size: usize,
        alignment: usize,
        may_reuse: bool,
    ) -> Option<Block> {
        let fits = |base: &usize| {
            base.is_multiple_of(alignment) && self.regions[base].block.size() == size
        };
        if may_reuse && let Some(index) = self.quarantine.iter().rposition(fits) {
            return self.leave_quarantine(index).map(Block::renewed);
        }
        if size < SMALL && self.regions.len() >= PAGED_REGIONS {
            Block::on_heap(size, alignment)
        } else {
            Block::in_pages(size, alignment)
        }
    }

    pub(super) fn insert(&mut self, region: Region) {
        let base = region.base();
        self.regions.insert(base, Box::new(region));
        self.account(base, 1);
    }

    /// Ends the contents of a freed region, and returns its addresses.
    pub(super) fn retire(&mut self, base: usize) -> Option<Range<usize>> {
        let range = base..self.regions.get(&base)?.end();
        self.account(base, -1);
        let Region { block, file, .. } = &mut **self.regions.get_mut(&base)?;
        *file = None;
        block.spoil();
        self.quarantined_bytes += block.footprint();
        self.quarantine.push_back(base);
        while self.quarantine.len() > QUARANTINE_REGIONS
            || self.quarantined_bytes > QUARANTINE_BYTES
        {
            self.leave_quarantine(0);
        }
        Some(range)
    }

    fn leave_quarantine(&mut self, index: usize) -> Option<Block> {
        let block = self.regions.remove(&self.quarantine.remove(index)?)?.block;
        self.quarantined_bytes -= block.footprint();
        Some(block)
    }
}
