//! Timelines, and the ordering of their commands by happens-before.
//!
//! A timeline holds the commands of one stream, which is a queue or an immediate list. A stream has
//! one only while the host has not seen all of its commands.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ze_report::ObjectKind;

use super::clock::{Clock, HOST, TimelineId};
use super::signal::{Goal, Hazard, Signal, Source};
use super::uses::{Target, Use, Uses};
use super::work::{Progress, Work};
use crate::names::{Id, Origin, Site};

/// How a command stands to the earlier commands of its stream. It always starts after they have.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Sequence {
    /// They may still be running.
    #[default]
    Unordered,
    /// They may, though Intel's driver lets them finish first.
    OrderedInPractice,
    /// The one just before it has finished: it is of the same in-order regular list.
    AfterPrevious,
    /// They have all finished.
    AfterAll,
}

/// All that ties a command to others.
#[derive(Clone, Debug, Default)]
pub struct Links {
    pub sequence: Sequence,
    /// Whether it finishes as it starts, so that every later command comes after it.
    pub is_instant: bool,
    /// Whether the next command may be [`Sequence::AfterPrevious`].
    pub may_be_followed: bool,
    pub waits: SmallVec<[Signal; 1]>,
    pub signal: Option<Signal>,
    pub reset: Option<Signal>,
}

impl Links {
    /// Whether the command signals the same state as `other`.
    pub(crate) fn signals(&self, other: &Signal) -> bool {
        self.signal.as_ref().is_some_and(|own| Arc::ptr_eq(&own.state, &other.state))
    }
}

/// Something that lets a blocked command, or a waiting thread, go on.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Trigger {
    /// The event whose state is at this address gets a signal that is ordered.
    Signal(usize),
    /// A command of this timeline is ordered.
    Timeline(TimelineId),
}

impl Trigger {
    #[inline]
    pub(crate) fn of(signal: &Signal) -> Self {
        Self::Signal(Arc::as_ptr(&signal.state).addr())
    }
}

pub type Targets = SmallVec<[Target; 1]>;

/// A command that has just got its clock.
#[derive(Debug)]
pub struct Ordered<C> {
    pub command: C,
    pub work: Arc<Work>,
    /// The commands whose end it waits for, besides a prefix of its timeline.
    pub unblocked_by: SmallVec<[Arc<Work>; 1]>,
    /// What the host knew when it submitted the command.
    pub(crate) host: Clock,
}

/// A wait that is not bound yet.
#[derive(Debug)]
pub(super) struct Awaited {
    pub signal: Signal,
    /// For a counter-based event, what it pointed at when the waiter was submitted.
    pub work: Option<Arc<Work>>,
}

#[derive(Debug)]
pub(super) struct Blocked<C> {
    pub so_far: Ordered<C>,
    /// Last first.
    pub awaited: SmallVec<[Awaited; 1]>,
}

#[derive(Debug)]
pub(super) struct Timeline<C> {
    stream: Option<Id>,
    /// Filled by submissions and drained by ordering. Its head waits for a signal.
    pub blocked: VecDeque<Blocked<C>>,
    last: Option<Arc<Work>>,
    /// The position up to which its commands finish before the next one starts.
    barrier: u64,
    /// The same on Intel's driver.
    stall: u64,
    /// Its commands since the last fence, to tell whether the host has seen them.
    uses: Uses,
    /// Its fences that the host has not seen, each with the commands since the one before.
    fences: VecDeque<(Arc<Work>, Uses)>,
    /// What happens before the start of the latest command to be ordered. It only advances, since
    /// commands start in order.
    clock: Clock,
}

impl<C> Default for Timeline<C> {
    fn default() -> Self {
        let (blocked, uses, fences, clock) = Default::default();
        Self { stream: None, blocked, last: None, barrier: 0, stall: 0, uses, fences, clock }
    }
}

/// The order of all commands. A `C` is a command, of which only its [`Links`] matter here.
#[derive(Debug)]
pub struct Order<C> {
    /// By [`TimelineId`]. The host's is never used.
    timelines: Vec<Timeline<C>>,
    free: Vec<TimelineId>,
    taken: FxHashMap<Id, TimelineId>,
    /// The blocked timelines, by what they wait for.
    asleep: FxHashMap<Trigger, Vec<TimelineId>>,
    /// The timelines whose heads may be free to go.
    awake: VecDeque<TimelineId>,
    hazards: Vec<Hazard>,
    ranks: u64,
    sightings: u64,
    host: Clock,
}

impl<C> Default for Order<C> {
    fn default() -> Self {
        let (free, taken, asleep, awake, hazards) = Default::default();
        let (timelines, host) = (vec![Timeline::default()], Clock::owned_by(HOST));
        Self { timelines, free, taken, asleep, awake, hazards, ranks: 0, sightings: 0, host }
    }
}

impl<C: AsRef<Links>> Order<C> {
    /// What the host has seen.
    #[inline]
    pub fn host(&self) -> &Clock {
        &self.host
    }

    /// How often the host has learnt something.
    #[inline]
    pub fn sightings(&self) -> u64 {
        self.sightings
    }

    pub(super) fn timelines(&self) -> &[Timeline<C>] {
        &self.timelines
    }

    fn timeline_for(&mut self, stream: Id) -> TimelineId {
        *self.taken.entry(stream).or_insert_with(|| {
            let id = self.free.pop().unwrap_or_else(|| {
                self.timelines.push(Timeline::default());
                self.timelines.len() - 1
            });
            let Timeline { stream: owner, clock, barrier, last, .. } = &mut self.timelines[id];
            // The host has seen all that it had before, and each submission brings that in.
            (*owner, *clock) = (Some(stream), Clock::owned_by(id));
            *barrier = last.as_ref().map_or(0, |last| last.position);
            id
        })
    }

    /// Puts a command at the end of its stream. [`Self::next_ordered`] takes it from there.
    ///
    /// It `begins_submission` if it is the first of a call that executes lists.
    pub(crate) fn push(
        &mut self,
        command: C,
        (origin, submitted): (Origin, u64),
        begins_submission: bool,
    ) -> Arc<Work> {
        let id = self.timeline_for(origin.stream);
        let (timeline, links) = (&mut self.timelines[id], command.as_ref());
        let before = timeline.last.as_ref().map_or(0, |last| last.position);
        let mut unblocked_by = SmallVec::new();
        match links.sequence {
            Sequence::AfterPrevious if timeline.barrier + 1 < before => {
                unblocked_by.extend(timeline.last.clone());
            }
            Sequence::AfterPrevious | Sequence::AfterAll => timeline.barrier = before,
            Sequence::OrderedInPractice => timeline.stall = before,
            Sequence::Unordered => {}
        }
        if begins_submission {
            timeline.stall = before;
        }
        let work = Arc::new(Work {
            origin,
            submitted,
            timeline: id,
            position: before + 1,
            after: timeline.barrier,
            after_in_practice: timeline.barrier.max(timeline.stall),
            is_instant: links.is_instant,
            is_silent: links.signal.is_none() && !links.may_be_followed,
            progress: Progress::default(),
        });
        let awaited = links.waits.iter().rev().map(Awaited::new).collect();
        match &links.signal {
            Some(signal) if signal.state.is_counter_based => signal.state.point_at(&work),
            Some(signal) if signal.id.kind() == ObjectKind::Fence => {
                timeline.fences.push_back((Arc::clone(&work), mem::take(&mut timeline.uses)));
            }
            _ => {}
        }
        timeline.uses.add(Use::by(&work), &self.host);
        timeline.last = Some(Arc::clone(&work));
        if timeline.blocked.is_empty() {
            self.awake.push_back(id);
        }
        let so_far =
            Ordered { command, work: Arc::clone(&work), unblocked_by, host: self.host.clone() };
        timeline.blocked.push_back(Blocked { so_far, awaited });
        work
    }

    /// Orders one more command, if any can be.
    pub(crate) fn next_ordered(&mut self) -> Option<Ordered<C>> {
        loop {
            let id = *self.awake.front()?;
            let ordered = self.order_head(id);
            if ordered.is_none() || self.timelines[id].blocked.is_empty() {
                self.awake.pop_front();
            }
            if ordered.is_some() {
                return ordered;
            }
        }
    }

    /// Orders the first blocked command of a timeline, or puts the timeline to sleep.
    fn order_head(&mut self, id: TimelineId) -> Option<Ordered<C>> {
        let Timeline { blocked, clock, .. } = &mut self.timelines[id];
        let Blocked { so_far: Ordered { work, unblocked_by, host, .. }, awaited } =
            blocked.front_mut()?;
        clock.join(host);
        clock.advance(id, work.position, work.after);
        while let Some(Awaited { signal, work: bound }) = awaited.last() {
            let source = bound.clone().map(Source::Work);
            match source.or_else(|| signal.bind(work, clock, &mut self.hazards)) {
                Some(Source::Host { clock: host, .. }) => clock.join(&host),
                Some(Source::Work(signaller)) if signaller.clock().is_some() => {
                    observe(clock, &signaller);
                    unblocked_by.push(signaller);
                }
                _ => {
                    self.asleep.entry(Trigger::of(signal)).or_default().push(id);
                    return None;
                }
            }
            awaited.pop();
        }
        unblocked_by.first().into_iter().for_each(|previous| observe(clock, previous));
        if work.is_instant && clock.of(id).finished + 1 == work.position {
            clock.advance(id, work.position, work.position);
        }
        self.ranks += 1;
        work.set_ordered(self.ranks, clock.clone());

        let ordered = blocked.pop_front()?.so_far;
        let Links { signal, reset, .. } = ordered.command.as_ref();
        reset.iter().for_each(|it| it.lower(&ordered.work, [clock, &self.host], &mut self.hazards));
        if let Some(signal) = signal {
            if !signal.state.is_counter_based {
                signal.raise(Source::Work(Arc::clone(&ordered.work)), clock, &mut self.hazards);
            }
            self.wake(signal);
        }
        Some(ordered)
    }

    fn wake(&mut self, signal: &Signal) {
        if !self.asleep.is_empty() {
            self.awake.extend(self.asleep.remove(&Trigger::of(signal)).into_iter().flatten());
        }
    }

    /// The hazards that have come to light since the last call.
    #[inline]
    pub(crate) fn take_hazards(&mut self) -> Vec<Hazard> {
        mem::take(&mut self.hazards)
    }

    pub(crate) fn signal_from_host(&mut self, signal: &Signal, site: Site, times: Range<u64>) {
        let source = Source::Host { clock: self.host.clone(), times, site: Some(site) };
        signal.raise(source, &self.host, &mut self.hazards);
        self.wake(signal);
    }

    /// The ordered commands whose end reaches `goal`, or else what has to happen first.
    pub fn resolve(&self, goal: &Goal) -> Result<Targets, Trigger> {
        match goal {
            Goal::Work(targets) => match targets.iter().find(|it| it.work.clock().is_none()) {
                Some(blocked) => Err(Trigger::Timeline(blocked.work.timeline)),
                None => Ok(targets.iter().cloned().collect()),
            },
            Goal::Signal(signal) => match signal.state.earliest_for(&self.host) {
                Some(Source::Host { .. }) => Ok(Targets::new()),
                Some(Source::Work(work)) if work.clock().is_some() => {
                    Ok([Target::alone(&work)].into())
                }
                _ => Err(Trigger::of(signal)),
            },
        }
    }

    /// Lets the host learn that `target`, which is ordered, has finished.
    pub fn learn(&mut self, Target { work, prefix }: &Target) {
        let Some(clock) = work.clock() else { return };
        if work.has_finished_for(&self.host) && self.host.of(work.timeline).finished >= *prefix {
            return;
        }
        self.sightings += 1;
        let mut advanced = SmallVec::<[TimelineId; 4]>::new();
        self.host.join_noting(clock, &mut |timeline| advanced.push(timeline));
        self.host.advance(work.timeline, work.position, *prefix);
        work.show_end_to(&mut self.host);
        for timeline in advanced {
            self.infer_fences(timeline);
            self.forget_if_seen(timeline);
        }
    }

    /// A fence is only a count of finished submissions, so whoever has seen all the commands before
    /// it has seen it too. Unified Runtime waits for their events, and then recycles the fence.
    fn infer_fences(&mut self, id: TimelineId) {
        let fences = &mut self.timelines[id].fences;
        while let Some((fence, _)) = fences.pop_front_if(|(fence, before)| {
            fence.has_finished_for(&self.host) || before.latest_unseen(&self.host).is_none()
        }) {
            observe(&mut self.host, &fence);
        }
    }

    fn forget_if_seen(&mut self, id: TimelineId) {
        let timeline = &mut self.timelines[id];
        if timeline.uses.latest_unseen(&self.host).is_none()
            && let (Some(stream), Some(last)) = (timeline.stream.take(), &timeline.last)
        {
            self.host.advance(id, last.position, last.position);
            self.taken.remove(&stream);
            self.free.push(id);
        }
    }

    /// Everything that has been submitted to a stream, unless the host has seen it.
    pub fn all_of(&self, stream: Id) -> Option<Target> {
        self.timelines[*self.taken.get(&stream)?].last.as_ref().map(Target::with_all_before)
    }

    /// The streams that have commands that the host has not seen, each with the latest of those.
    pub(crate) fn busy_streams(&self) -> impl Iterator<Item = (Id, &Use)> {
        let unseen = self.timelines.iter().map(|it| (it.stream, it.uses.latest_unseen(&self.host)));
        unseen.filter_map(|(stream, latest)| stream.zip(latest))
    }

    /// The oldest submission that is still blocked: its tick, and what the host knew then.
    pub(crate) fn oldest_blocked(&self) -> Option<(u64, &Clock)> {
        let heads = self.timelines.iter().filter_map(|timeline| timeline.blocked.front());
        heads.map(|head| (head.so_far.work.submitted, &head.so_far.host)).min_by_key(|it| it.0)
    }

    /// How many timelines there have been at once.
    pub(crate) fn width(&self) -> usize {
        self.timelines.len()
    }
}

impl Awaited {
    fn new(signal: &Signal) -> Self {
        let work = match signal.state.is_counter_based.then(|| signal.state.current()) {
            Some(Some(Source::Work(work))) => Some(work),
            _ => None,
        };
        Self { signal: signal.clone(), work }
    }
}

/// Teaches `clock` that `work`, which is ordered, has finished.
fn observe(clock: &mut Clock, work: &Work) {
    if !work.has_finished_for(clock) {
        work.clock().into_iter().for_each(|before| clock.join(before));
        work.show_end_to(clock);
    }
}

#[cfg(test)]
mod tests;
