//! Every block by its address, while it is live and for a while after, and physical memory.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use ze_spirv::Unwritten;
use ze_validate::names::Id;
use ze_validate::tracker::{MemoryKind, Region, Regions, Tracker};

use super::block::{Block, Exposure};
use super::budget::Budget;
use super::shared_file::{Contents, SharedFile};
use super::writes::Writes;

/// Freed addresses stay out of use until either limit is passed.
const QUARANTINE_BLOCKS: usize = 4096;
const QUARANTINE_BYTES: usize = 32 << 20;
/// Past this many blocks, new ones must add no mapping, since the system has a limit on those.
/// Small ones then share pages, and large ones go without poison.
const PAGED_BLOCKS: usize = 16 << 10;
const SMALL: usize = 64 << 10;

/// Where memory lies.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Place {
    Host,
    /// On this root device, whose budget it counts against.
    Device(u32),
}

impl Place {
    pub(crate) fn root(self) -> Option<u32> {
        if let Self::Device(root) = self { Some(root) } else { None }
    }

    fn contents(self) -> Contents {
        if self == Self::Host { Contents::HostMemory } else { Contents::DeviceMemory }
    }
}

/// How this process came by a block.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Origin {
    Allocated,
    /// It is valid only while its exporter has it.
    IpcHandle,
    /// As external memory, which lives while anyone has it.
    Descriptor,
}

struct Entry {
    /// A running kernel shares it, so that no free can unmap it meanwhile.
    block: Arc<Block>,
    place: Place,
    /// What backs it, once it is shared with other processes.
    file: Option<Arc<SharedFile>>,
    /// They are followed while only this process's commands can write to the block.
    writes: Writes,
    origin: Origin,
}

pub(crate) struct Memory {
    blocks: FxHashMap<usize, Entry>,
    physical: FxHashMap<Id, (Arc<SharedFile>, Place)>,
    /// Blocks that are poisoned and kept only to recognise their addresses, oldest first.
    quarantine: VecDeque<usize>,
    quarantined_bytes: usize,
    budget: Budget,
    /// How many blocks are live that were allocated for the host to use too, while it is watched.
    host_visible: usize,
    has_imported: bool,
}

impl Memory {
    pub(crate) fn new(bytes_per_device: u64) -> Self {
        let (blocks, physical, quarantine) = Default::default();
        Self {
            blocks,
            physical,
            quarantine,
            quarantined_bytes: 0,
            host_visible: 0,
            has_imported: false,
            budget: Budget::new(bytes_per_device),
        }
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(crate) fn budget_mut(&mut self) -> &mut Budget {
        &mut self.budget
    }

    #[inline]
    pub(crate) fn block_at(&self, base: usize) -> Option<&Arc<Block>> {
        self.blocks.get(&base).map(|entry| &entry.block)
    }

    /// The block that holds `region`. All the regions of a reservation have one.
    #[inline]
    pub(crate) fn block_of(&self, tracker: &Tracker, region: &Region) -> Option<&Arc<Block>> {
        let reservation = || Some(tracker.objects.get(region.owner)?.handle);
        self.block_at(if region.is_reserved { reservation()? } else { region.base() })
    }

    pub(crate) fn kind_at(&self, base: usize) -> Option<MemoryKind> {
        let is_host = self.blocks.get(&base)?.place == Place::Host;
        Some(if is_host { MemoryKind::Host } else { MemoryKind::Device })
    }

    /// Adds a poisoned block, or with `may_reuse` the latest freed one that fits exactly.
    pub(crate) fn allocate(
        &mut self,
        (place, exposure): (Place, Exposure),
        size: usize,
        alignment: usize,
        may_reuse: bool,
    ) -> Option<usize> {
        let fits = |base: &usize| {
            let block = &self.blocks[base].block;
            base.is_multiple_of(alignment) && (block.size(), block.exposure()) == (size, exposure)
        };
        let reused = may_reuse.then(|| self.quarantine.iter().rposition(fits)).flatten();
        let block = match reused {
            Some(index) => self.leave_quarantine(index).inspect(|block| block.renew())?,
            None if self.blocks.len() < PAGED_BLOCKS => {
                Block::exposed(size, alignment, exposure).inspect(Block::poison)?.into()
            }
            None if size < SMALL => Block::on_heap(size, alignment)?.into(),
            None => Block::in_pages(size, alignment)?.into(),
        };
        Some(self.add(block, place))
    }

    /// Keeps `block` until it is retired, and gives its address.
    pub(crate) fn add(&mut self, block: Arc<Block>, place: Place) -> usize {
        let base = block.base();
        self.budget.take(place.root(), block.size());
        self.host_visible += usize::from(block.exposure() == Exposure::Fenced);
        self.blocks.insert(
            base,
            Entry {
                block,
                place,
                file: None,
                writes: Writes::not_followed(),
                origin: Origin::Allocated,
            },
        );
        base
    }

    /// Starts to follow which bytes of the new block at `base` nothing has written.
    pub(crate) fn follow_writes(&mut self, base: usize) {
        if let Some(entry) = self.blocks.get_mut(&base) {
            entry.writes = Writes::followed();
        }
    }

    /// What knows which of these `bytes` nothing has written, and their offset there.
    #[inline]
    pub(crate) fn unwritten(
        &self,
        tracker: &Tracker,
        bytes: Range<usize>,
    ) -> Option<(Arc<Unwritten>, u64)> {
        let region = tracker.regions.at(bytes.start)?;
        self.blocks.get(&region.base())?.writes.part(tracker, region, bytes)
    }

    /// Ends the contents of a freed block. `regions` forgets it when it leaves the quarantine.
    pub(crate) fn retire(&mut self, base: usize, regions: &mut Regions) {
        let Some(Entry { block, place, file, writes, .. }) = self.blocks.get_mut(&base) else {
            return;
        };
        self.budget.give_back(place.root(), block.size());
        (*file, *writes) = (None, Writes::not_followed());
        self.host_visible -= usize::from(block.exposure() == Exposure::Fenced);
        block.spoil();
        // A kernel that had no right to it may still be running there.
        if Arc::strong_count(block) == 1 {
            block.seal();
        }
        self.quarantined_bytes += block.footprint();
        self.quarantine.push_back(base);
        while (self.quarantine.len() > QUARANTINE_BLOCKS
            || self.quarantined_bytes > QUARANTINE_BYTES)
            && let Some(oldest) = self.leave_quarantine(0)
        {
            regions.forget(oldest.base());
        }
    }

    /// Gives the addresses of all freed blocks back to the system.
    pub(crate) fn empty_quarantine(&mut self, regions: &mut Regions) {
        while let Some(oldest) = self.leave_quarantine(0) {
            regions.forget(oldest.base());
        }
    }

    fn leave_quarantine(&mut self, index: usize) -> Option<Arc<Block>> {
        let block = self.blocks.remove(&self.quarantine.remove(index)?)?.block;
        self.quarantined_bytes -= block.footprint();
        Some(block)
    }

    /// The file behind the block at `base`, which is moved into one if need be. `None` if it has no
    /// pages of its own.
    pub(crate) fn export(&mut self, base: usize) -> Option<io::Result<Arc<SharedFile>>> {
        let Entry { block, place, file, writes, .. } =
            self.blocks.get_mut(&base).filter(|it| it.block.owns_pages())?;
        // Another process may now write any of it.
        writes.give_up();
        Some(match file {
            Some(file) => Ok(Arc::clone(file)),
            None => {
                block.move_into_file(place.contents()).map(|it| Arc::clone(file.insert(it.into())))
            }
        })
    }

    /// Maps a `part` of what another process has exported, and gives its address.
    pub(crate) fn import(
        &mut self,
        (file, part): (SharedFile, Range<usize>),
        (place, exposure): (Place, Exposure),
        origin: Origin,
        alignment: usize,
    ) -> io::Result<usize> {
        let block =
            Block::exposed(part.len(), alignment, exposure).ok_or(io::ErrorKind::OutOfMemory)?;
        block.share(block.range(), &file, part.start)?;
        let base = self.add(block.into(), place);
        self.blocks.entry(base).and_modify(|it| (it.file, it.origin) = (Some(file.into()), origin));
        self.has_imported = true;
        Ok(base)
    }

    /// The file behind the block at `base`, if it is shared with other processes.
    pub(crate) fn file_at(&self, base: usize) -> Option<&SharedFile> {
        self.blocks.get(&base)?.file.as_deref()
    }

    /// Tells those who have imported the block at `base` that it has been freed.
    pub(crate) fn disown(&self, base: usize) {
        self.file_at(base)
            .filter(|_| self.blocks[&base].origin == Origin::Allocated)
            .inspect(|file| file.disown());
    }

    /// Whether the block at `base` was opened by a handle, and its exporter has freed it.
    pub(crate) fn is_orphan(&self, base: usize) -> bool {
        self.file_at(base).is_some_and(|file| {
            self.blocks[&base].origin == Origin::IpcHandle && file.is_disowned()
        })
    }

    #[inline]
    pub(crate) fn has_imported(&self) -> bool {
        self.has_imported
    }

    pub(crate) fn has_host_visible(&self) -> bool {
        self.host_visible > 0
    }

    /// Adds physical memory of `size` bytes, which is new unless it is `imported`.
    pub(crate) fn add_physical(
        &mut self,
        id: Id,
        place: Place,
        size: usize,
        imported: Option<SharedFile>,
    ) -> io::Result<()> {
        let file = imported.map_or_else(|| SharedFile::new(place.contents(), size), Ok)?;
        self.budget.take(place.root(), file.size);
        self.physical.insert(id, (file.into(), place));
        Ok(())
    }

    pub(crate) fn physical(&self, id: Id) -> Option<&Arc<SharedFile>> {
        self.physical.get(&id).map(|(file, _)| file)
    }

    pub(crate) fn remove_physical(&mut self, id: Id) {
        if let Some((file, place)) = self.physical.remove(&id) {
            self.budget.give_back(place.root(), file.size);
        }
    }
}
