//! What the program has made and submitted so far. It judges nothing: that is for the rules.

mod blocks;
mod command;
mod graph;
mod image;
mod imports;
mod kernel;
mod kinds;
mod launch;
mod mutable;
mod objects;
mod pages;
mod placement;
mod races;
mod regions;
mod rows;

use std::mem;
use std::ops::Range;
use std::sync::Arc;

pub use blocks::{Block, Blocks, Moment};
pub use command::{Command, CopiedRows, HostFunction, Operation, Submission};
pub use graph::{Capture, ExecutableGraph, Graph, Node};
pub use image::{Image, Sampler, Shape};
pub use imports::{Import, Imports};
pub use kernel::Kernel;
pub use kinds::{
    Allocation, BuildLog, Context, Event, Fence, IpcMemory, List, Module, Physical, Pool, Queue,
    QueueOptions, Reservation, Tracked, Visibility,
};
pub use launch::{Argument, Dispatch, GroupCounts, Launch, Number, Parameter, Signature, Slice};
pub use mutable::{MutableCommand, MutableCommands, MutableLaunch};
pub use objects::{Key, Object, Objects, Provenance};
pub use placement::{Placement, QueueGroup};
pub(crate) use races::MOST_RANGES;
pub use races::Races;
pub use regions::{Device, Freed, Mapping, MemoryKind, Protection, Region, Regions};
pub use rows::Rows;

use crate::names::{Id, Origin};
use crate::order::{Goal, Order, Signal, SignalState, Target, Use, Uses, Work};

/// Everything that the rules read. Each part keeps its own state; the methods here are the few
/// questions and changes that span several.
#[derive(Debug, Default)]
pub struct Tracker {
    pub objects: Objects,
    pub regions: Regions,
    pub order: Order<Submission>,
    pub races: Races,
    pub imports: Imports,
    /// The graphs whose capture has begun and not ended.
    pub(crate) captures: Vec<Id>,
    /// The kernels in flight that may reach any memory of a kind, by [`MemoryKind`].
    indirect_launches: [Uses; 3],
    /// All kernels in flight. Any of them may reach resident memory.
    launches: Uses,
    /// The default context of each driver, which is that driver's own.
    pub default_contexts: Vec<Id>,
    /// Whether a real driver may have objects that the checker never saw being made, under the
    /// handles and at the addresses of dead ones.
    pub(crate) misses_objects: bool,
    tick: u64,
    /// Work that was submitted up to this tick is not held against the program, which has no way
    /// left to see it end.
    forgiven_until: u64,
    has_lost_track: bool,
}

/// A command in flight that keeps a region from being released.
#[derive(Debug)]
pub struct RegionUser<'a> {
    pub user: &'a Use,
    /// Whether it does not name the region, and only declares indirect access to its kind.
    pub is_indirect: bool,
}

impl Tracker {
    /// The empty tracker of a child process, which owes nothing for its parent's objects.
    pub(crate) fn for_child(parent: &mut Self) -> Self {
        Self {
            tick: parent.tick,
            objects: Objects::child_of(mem::take(&mut parent.objects)),
            ..Self::default()
        }
    }

    /// A count of the steps that change anything: creations, frees, submissions and signals.
    #[inline]
    pub fn tick(&self) -> u64 {
        self.tick
    }

    #[inline]
    pub fn next_tick(&mut self) -> u64 {
        self.tick += 1;
        self.tick
    }

    /// Stops holding the work up to `tick` against the program.
    pub(crate) fn forgive(&mut self, tick: u64) {
        self.forgiven_until = self.forgiven_until.max(tick);
    }

    pub fn is_forgiven(&self, work: &Work) -> bool {
        work.submitted <= self.forgiven_until
    }

    /// Changes whenever some work may have stopped counting as in flight.
    #[inline]
    pub fn progress(&self) -> (u64, u64) {
        (self.order.sightings(), self.forgiven_until)
    }

    /// Forgives all work, and stops relying on its order.
    pub(crate) fn lose_track(&mut self) {
        self.forgive(u64::MAX);
        self.has_lost_track = true;
    }

    /// Whether the program has used something that the checker cannot follow.
    #[inline]
    pub(crate) fn has_lost_track(&self) -> bool {
        self.has_lost_track
    }

    /// Where a queue or a list runs its commands, if it is alive.
    pub fn placement_of(&self, stream: Id) -> Option<Placement> {
        let stream = self.objects.get(stream)?;
        let of_queue = stream.body::<Queue>().map(|queue| queue.placement);
        of_queue.or_else(|| Some(stream.body::<List>()?.placement))
    }

    /// An event as a command or a wait names it now.
    #[inline]
    pub fn event_signal(&self, event: Key<Event>) -> Signal {
        let object = self.objects.object(event);
        let Event { state, counter_based, .. } = &self.objects[event];
        let is_counter_based = counter_based.is_some();
        let state = state.get_or_init(|| SignalState::new(is_counter_based, is_counter_based));
        Signal { id: event.id, created: object.created, state: Arc::clone(state) }
    }

    pub(crate) fn fence_signal(&self, fence: Key<Fence>) -> Signal {
        let state = Arc::clone(&self.objects[fence].state);
        Signal { id: fence.id, created: self.objects.object(fence).created, state }
    }

    /// The latest use of `id` that the host has not seen complete.
    #[inline]
    pub fn unseen_use(&self, id: Id) -> Option<&Use> {
        self.objects.get(id)?.uses.latest_unseen(self.order.host())
    }

    pub(crate) fn add_use(&mut self, id: Id, new: Use) {
        if let Some(object) = self.objects.get_mut(id) {
            object.uses.add(new, self.order.host());
        }
    }

    /// Whether the host has yet to see some kernel finish.
    pub fn has_launches(&self) -> bool {
        self.launches.latest_unseen(self.order.host()).is_some()
    }

    /// The latest command in flight that names `region`, or else that may reach it indirectly.
    pub fn unseen_user<'a>(&'a self, region: &'a Region) -> Option<RegionUser<'a>> {
        let named = match &region.mapping {
            Some(mapping) => mapping.uses.latest_unseen(self.order.host()),
            None => self.unseen_use(region.owner),
        };
        named.map(|user| RegionUser { user, is_indirect: false }).or_else(|| {
            let launches = &self.indirect_launches[region.kind as usize];
            let user = launches.latest_unseen(self.order.host())?;
            (user.work.submitted > region.born).then_some(RegionUser { user, is_indirect: true })
        })
    }

    /// The commands that name `region`.
    pub(crate) fn named_users(&self, region: &Region) -> impl Iterator<Item = Target> {
        self.objects.get(region.owner).into_iter().flat_map(|owner| owner.uses.targets_since(0))
    }

    /// What a blocking free of `region` waits for.
    pub(crate) fn users_of(&self, region: &Region) -> Goal {
        let mut targets = Vec::from_iter(self.named_users(region));
        if region.resident.contains(&self.tick) {
            targets.extend(self.launches.targets_since(region.resident.start));
        }
        targets.extend(self.indirect_launches[region.kind as usize].targets_since(region.born));
        Goal::Work(targets)
    }

    /// The blocks of `region`, if they say what a command that was appended at `tick` may use.
    #[inline]
    pub fn blocks(&self, region: &Region, tick: u64) -> Option<&Blocks> {
        let Allocation { blocks, .. } = self.objects.body(region.owner)?;
        blocks.are_known_at(tick).then_some(blocks)
    }

    /// The bytes around `address` in `region` that belong together, for a command that was appended
    /// at `tick`: its block, or else all. They do not hold `address` if it is no block's.
    pub fn bounds_at(&self, region: &Region, address: usize, tick: u64) -> Range<usize> {
        match self.blocks(region, tick) {
            Some(blocks) => {
                blocks.at(address).map_or(address..address, |block| block.bounds_at(tick))
            }
            None => region.range.clone(),
        }
    }

    /// What the next launch of `kernel` is lent, by the descriptions of its arguments.
    #[inline]
    pub(crate) fn slices(&self, kernel: &Kernel) -> Vec<Slice> {
        let buffer_at = |address| {
            let region = self.regions.at(address).filter(|region| !region.is_reserved)?;
            Some(self.bounds_at(region, address, self.tick))
        };
        Slice::of(&kernel.arguments, &kernel.descriptions, buffer_at)
    }

    /// Whether the program has told the driver that no device uses atomics on `region`.
    pub fn forbids_device_atomics(&self, region: &Region) -> bool {
        const FORBIDDING: u32 = level_zero_sys::ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_NO_ATOMICS
            | level_zero_sys::ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_NO_DEVICE_ATOMICS;
        let flags = self.objects.body::<Allocation>(region.owner).and_then(|it| it.atomics);
        flags.is_some_and(|flags| flags & FORBIDDING != 0)
    }

    /// The graph that is being captured and that [involves](Graph::involves) `id`, even if paused.
    pub fn capture_of(&self, id: Id) -> Option<Key<Graph>> {
        let mut graphs = self.captures.iter().filter_map(|&graph| self.objects.key::<Graph>(graph));
        graphs.find(|&graph| self.objects[graph].involves(id))
    }

    /// [`Self::capture_of`], unless that is paused.
    #[inline]
    pub fn active_capture_of(&self, id: Id) -> Option<Key<Graph>> {
        self.capture_of(id).filter(|&graph| self.objects[graph].capture == Capture::Active)
    }

    /// The graph that takes `command`: that of its list, or else one that it forks from.
    pub(crate) fn capturer(&self, list: Id, command: &Command) -> Option<Key<Graph>> {
        let events = command.links.waits.iter().map(|event| event.id);
        [list].into_iter().chain(events).find_map(|id| self.active_capture_of(id))
    }

    /// The live reservation that holds `address`.
    pub fn reservation_at(&self, address: usize) -> Option<Key<Reservation>> {
        self.objects.key(self.regions.at(address)?.owner)
    }

    /// Puts a command in its timeline, and makes it a use of everything that it names.
    ///
    /// `list` has recorded it, if it is not the stream's own.
    pub(crate) fn submit(
        &mut self,
        submission: Submission,
        origin: Origin,
        list: Option<Id>,
        begins_submission: bool,
    ) -> Arc<Work> {
        let (command, stream) = (Arc::clone(&submission.command), origin.stream);
        let tick = self.next_tick();
        let work = self.order.push(submission, (origin, tick), begins_submission);

        // A counter-based event may be reused or destroyed at any time.
        let ordinary = |it: &&Signal| !it.state.is_counter_based;
        for wait in command.links.waits.iter().filter(ordinary) {
            self.add_use(wait.id, Use { work: Arc::clone(&work), is_wait: true });
        }
        let changed = command.links.signal.iter().chain(&command.links.reset).filter(ordinary);
        let others = command.uses.iter().copied().chain([stream]).chain(list);
        changed.map(|it| it.id).chain(others).for_each(|id| self.add_use(id, Use::by(&work)));
        command.pages.iter().for_each(|(_, range)| self.claim_pages(range.clone(), &work));

        if let Operation::Launch(dispatch) = &command.operation {
            let flags = dispatch.indirect_flags();
            let kinds = self.indirect_launches.iter_mut().zip(MemoryKind::ALL);
            let declared = kinds.filter(|(_, kind)| flags & kind.indirect_flag() != 0);
            for uses in declared.map(|(uses, _)| uses).chain([&mut self.launches]) {
                uses.add(Use::by(&work), self.order.host());
            }
        }
        work
    }

    /// Makes `work` a user of the mapped pages in `range`, or at its start if it is empty.
    pub(crate) fn claim_pages(&mut self, range: Range<usize>, work: &Arc<Work>) {
        let range = range.start..range.end.max(range.start + 1);
        for mapping in self.regions.touching_mut(range).filter_map(|it| it.mapping.as_mut()) {
            mapping.uses.add(Use::by(work), self.order.host());
        }
    }
}
