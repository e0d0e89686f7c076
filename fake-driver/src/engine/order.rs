//! Lanes, and the ordering of their commands by happens-before.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ze_report::ObjectKind;

use super::clock::{HOST, LaneId};
use super::signal::Source;
use super::work::Progress;
use super::{Clock, Command, Ordering, SignalRef, Target, Use, Uses, Work};
use crate::findings::{Log, Site};
use crate::objects::{Device, Id};

/// A lane's older fences can be seen only by waiting for them or for something later.
const MOST_FENCES: usize = 4096;

/// A queue or an immediate list: something that commands are submitted to.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    pub id: Id,
    pub context: Id,
    pub device: Device,
}

/// Something that a command waits for.
#[derive(Clone)]
pub(super) enum Awaited {
    /// Whatever signals an ordinary event.
    Flag(SignalRef),
    /// The work that a counter-based event pointed at when the waiter was submitted.
    Work(Arc<Work>),
}

/// A command that has not run.
pub(super) struct Pending {
    pub command: Arc<Command>,
    pub work: Arc<Work>,

    /// The waits that are not bound yet, last first.
    pub awaited: SmallVec<[Awaited; 1]>,
    /// Whether it names memory that it may not touch, so that its action is left out.
    pub is_faulty: bool,
}

/// The commands of one stream. A stream has a lane only while the host has not seen all of them.
#[derive(Default)]
pub(super) struct Lane {
    pub stream: Option<Stream>,
    /// Filled by submissions and drained by ordering. Its head waits for a signal.
    pub blocked: VecDeque<Pending>,
    /// Filled by ordering and drained by the schedule.
    pub ready: VecDeque<Pending>,
    pub last: Option<Arc<Work>>,
    /// The position up to which its commands finish before the next one starts.
    barrier: u64,
    /// All of its commands, to tell whether the host has seen them.
    uses: Uses,
    /// Its fences that the host has not seen, each with the commands since the one before.
    fences: VecDeque<(Arc<Work>, Uses)>,
    /// What happens before the start of the latest command to be ordered. It only advances, since
    /// commands start in order.
    clock: Clock,
}

#[derive(Default)]
pub(crate) struct Engine {
    /// By [`LaneId`].
    pub(super) lanes: Vec<Lane>,
    free: Vec<LaneId>,
    taken: FxHashMap<Id, LaneId>,
    /// The blocked lanes, by the address of the flag or the work that they wait for.
    sleepers: FxHashMap<usize, Vec<LaneId>>,
    /// The lanes whose heads may be free to go.
    woken: VecDeque<LaneId>,
    /// The lanes that have had commands ordered since the scheduler last looked.
    pub(super) grown: Vec<LaneId>,
    /// For each command that has not run, by the tick of its submission, what the host knew then.
    pub(super) pending: BTreeMap<u64, Arc<Clock>>,
    /// The ticks of those that launch kernels.
    pub(super) pending_launches: BTreeSet<u64>,
    /// Fences that the host has seen by inference, and that have still to be run.
    pub(super) inferred: Vec<Arc<Work>>,
    /// The tick of the latest submission.
    latest: u64,
    ordered: u64,
    host: Arc<Clock>,
}

fn address<T>(value: &Arc<T>) -> usize {
    Arc::as_ptr(value).addr()
}

impl Engine {
    /// What the host has seen.
    pub(crate) fn host(&self) -> &Arc<Clock> {
        &self.host
    }

    fn lane_for(&mut self, stream: Stream) -> LaneId {
        *self.taken.entry(stream.id).or_insert_with(|| {
            let lane = self.free.pop().unwrap_or_else(|| {
                self.lanes.push(Lane::default());
                self.lanes.len() - 1
            });
            let Lane { stream: owner, clock, barrier, last, .. } = &mut self.lanes[lane];
            // The host has seen all that the lane had before, and each submission brings that in.
            (*owner, *clock) = (Some(stream), Clock::default());
            *barrier = last.as_ref().map_or(0, |last| last.position);
            lane
        })
    }

    /// Puts a command at the end of its stream. [`Self::order`] takes it from there.
    pub(super) fn push(
        &mut self,
        stream: Stream,
        command: &Arc<Command>,
        (submitted, submitted_at): (u64, Site),
        is_faulty: bool,
    ) -> Arc<Work> {
        let id = self.lane_for(stream);
        let lane = &mut self.lanes[id];
        let before = lane.last.as_ref().map_or(0, |last| last.position);
        if command.ordering == Ordering::AfterFinish {
            lane.barrier = before;
        }
        let work = Arc::new(Work {
            what: command.what.clone(),
            stream: stream.id,
            submitted,
            appended_at: command.site,
            submitted_at,
            lane: id,
            position: before + 1,
            after: lane.barrier,
            is_instant: command.is_instant,
            is_silent: command.signal.is_none(),
            progress: Progress::default(),
        });
        let awaited = command.waits.iter().rev().filter_map(Awaited::of).collect();
        if let Some(flag) = command.signal.as_ref().filter(|flag| flag.signal.is_counter_based) {
            flag.signal.lock().current = Some(Source::Work(Arc::clone(&work)));
        }
        if command.signal.as_ref().is_some_and(|flag| flag.id.kind() == Some(ObjectKind::Fence)) {
            if lane.fences.len() == MOST_FENCES {
                lane.fences.pop_front();
            }
            lane.fences.push_back((Arc::clone(&work), std::mem::take(&mut lane.uses)));
        }
        lane.uses.add(Use::by(&work), &self.host);
        lane.last = Some(Arc::clone(&work));
        if lane.blocked.is_empty() {
            self.woken.push_back(id);
        }
        self.latest = submitted;
        self.pending_launches.extend(command.indirect.map(|_| submitted));
        self.pending.insert(submitted, Arc::clone(&self.host));
        let command = Arc::clone(command);
        lane.blocked.push_back(Pending { command, work: Arc::clone(&work), awaited, is_faulty });
        work
    }

    /// Orders every command that can be.
    pub(super) fn order(&mut self, log: &mut Log) {
        while let Some(lane) = self.woken.pop_front() {
            while self.order_head(lane, log) {}
            self.grown.push(lane);
        }
    }

    /// Orders the first blocked command of a lane, or puts the lane to sleep and returns `false`.
    fn order_head(&mut self, id: LaneId, log: &mut Log) -> bool {
        let Lane { blocked, ready, clock, .. } = &mut self.lanes[id];
        let Some(head) = blocked.front_mut() else { return false };
        let (work, command) = (Arc::clone(&head.work), Arc::clone(&head.command));
        clock.join(&self.pending[&work.submitted]);
        clock.advance(id, work.position, work.after);
        while let Some(awaited) = head.awaited.last() {
            let (source, key) = match awaited {
                Awaited::Flag(flag) => (flag.bind(&work, clock, log), address(&flag.signal)),
                Awaited::Work(it) => {
                    (it.clock().map(|_| Source::Work(Arc::clone(it))), address(it))
                }
            };
            match source {
                Some(Source::Host { clock: host, .. }) => clock.join(&host),
                Some(Source::Work(signaller)) => clock.observe(id, &signaller),
                None => {
                    self.sleepers.entry(key).or_default().push(id);
                    return false;
                }
            }
            head.awaited.pop();
        }
        if work.is_instant && clock.of(id).finished + 1 == work.position {
            clock.advance(id, work.position, work.position);
        }
        self.ordered += 1;
        work.progress.ordered.get_or_init(|| (self.ordered, clock.clone()));
        ready.extend(blocked.pop_front());
        command.reset.iter().for_each(|flag| flag.lower(&work, clock, log));
        match &command.signal {
            Some(flag) if flag.signal.is_counter_based => self.wake(address(&work)),
            Some(flag) => {
                flag.raise(Source::Work(work), clock, log);
                self.wake(address(&flag.signal));
            }
            None => {}
        }
        true
    }

    fn wake(&mut self, key: usize) {
        self.woken.extend(self.sleepers.remove(&key).into_iter().flatten());
    }

    pub(super) fn signal_from_host(&mut self, flag: &SignalRef, source: Source, log: &mut Log) {
        flag.raise(source, &self.host, log);
        self.wake(address(&flag.signal));
    }

    /// Lets the host learn that `target` has finished.
    pub(super) fn learn(&mut self, Target { work, prefix }: &Target) {
        if self.host.knows_finished(work) && self.host.knows_prefix(work, *prefix) {
            return;
        }
        let host = Arc::make_mut(&mut self.host);
        work.clock().into_iter().for_each(|clock| host.join(clock));
        host.advance(work.lane, work.position, *prefix);
        host.observe(HOST, work);
        for reading in work.clock().map_or(&[][..], Clock::readings) {
            self.infer_fences(reading.lane);
            self.release_if_seen(reading.lane);
        }
    }

    /// A fence is only a count of finished submissions, so whoever has seen all the commands before
    /// it has seen it too. Unified Runtime waits for their events, and then recycles the fence.
    fn infer_fences(&mut self, id: LaneId) {
        let fences = &mut self.lanes[id].fences;
        while let Some((fence, _)) = fences.pop_front_if(|(fence, before)| {
            self.host.knows_finished(fence) || before.latest_unseen(&self.host).is_none()
        }) {
            if !self.host.knows_finished(&fence) {
                Arc::make_mut(&mut self.host).observe(HOST, &fence);
                self.inferred.push(fence);
            }
        }
    }

    fn release_if_seen(&mut self, id: LaneId) {
        let lane = &mut self.lanes[id];
        if lane.stream.is_some()
            && lane.uses.latest_unseen(&self.host).is_none()
            && let (Some(stream), Some(last)) = (lane.stream.take(), &lane.last)
        {
            let host = Arc::make_mut(&mut self.host);
            host.advance(id, last.position, last.position);
            self.taken.remove(&stream.id);
            self.free.push(id);
            if self.taken.is_empty() {
                host.move_horizon(self.latest);
            }
        }
    }

    /// Everything that has been submitted to a stream, unless the host has seen it.
    pub(crate) fn all_of(&self, stream: Id) -> Option<Target> {
        self.lanes[*self.taken.get(&stream)?].last.as_ref().map(Target::with_all_before)
    }

    /// Like [`Self::all_of`], for each stream that `matches`.
    pub(crate) fn all_where(&self, matches: impl Fn(&Stream) -> bool) -> Vec<Target> {
        let streams = self.lanes.iter().filter_map(|lane| lane.stream).filter(matches);
        streams.filter_map(|stream| self.all_of(stream.id)).collect()
    }

    /// A command in `context` that the host has not seen finish.
    pub(crate) fn unseen_use_in(&mut self, context: Id) -> Option<Use> {
        let is_in = |lane: &&mut Lane| lane.stream.is_some_and(|stream| stream.context == context);
        let mut lanes = self.lanes.iter_mut().filter(is_in);
        lanes.find_map(|lane| lane.uses.latest_unseen(&self.host).cloned())
    }
}

impl Awaited {
    /// What a wait for `flag` that begins now waits for. `None` if that is nothing.
    pub(super) fn of(flag: &SignalRef) -> Option<Self> {
        if !flag.signal.is_counter_based {
            return Some(Self::Flag(flag.clone()));
        }
        match &flag.signal.lock().current {
            Some(Source::Work(work)) => Some(Self::Work(Arc::clone(work))),
            _ => None,
        }
    }
}
