//! Running ordered commands, as early or as late as the schedule says.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::clock::LaneId;
use super::order::Pending;
use super::{Bus, Clock, Target};
use crate::Schedule;
use crate::profile::Spec;
use crate::state::State;

/// A lane's oldest commands run once this many are ready, so that memory stays flat.
const BACKLOG: usize = 256;

pub(crate) struct Scheduler {
    pub schedule: Schedule,
    /// Whether nothing runs but by a step.
    pub is_held: bool,
    pub is_lost: bool,
    /// Whether the program is ending, so that its heap and stacks are no longer to be written.
    pub(super) is_winding_down: bool,
    random: fastrand::Rng,
    /// The moment at which the device's clock read 0.
    pub epoch: Instant,
    latest: u64,
}

impl Scheduler {
    pub(crate) fn new(schedule: Schedule) -> Self {
        let seed = if let Schedule::Random(seed) = schedule { seed } else { 0 };
        let (random, epoch) = (fastrand::Rng::with_seed(seed), Instant::now());
        let (is_held, is_lost, is_winding_down) = (false, false, false);
        Self { schedule, is_held, is_lost, is_winding_down, random, epoch, latest: 0 }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_held || self.is_lost
    }

    /// The device's clock, in nanoseconds. Every reading is at least one tick after the last.
    pub(crate) fn now(&mut self) -> u64 {
        let elapsed = self.epoch.elapsed().as_nanos() as u64;
        self.latest = elapsed.max(self.latest + Spec::TIMER_RESOLUTION);
        self.latest
    }
}

impl State {
    /// Runs what the schedule asks for now that more commands may be ready.
    pub(crate) fn run_as_scheduled(&mut self) {
        let backlog = match self.scheduler.schedule {
            _ if self.scheduler.is_stopped() => usize::MAX,
            Schedule::Manual => usize::MAX,
            Schedule::Eager => 0,
            Schedule::Lazy => BACKLOG,
            Schedule::Random(_) => {
                while self.scheduler.random.u8(..3) == 0 && self.run_any() {}
                BACKLOG
            }
        };
        while let Some(lane) = self.engine.grown.pop() {
            self.trim(lane, backlog);
        }
    }

    /// Lets a held device go on.
    pub(crate) fn resume(&mut self) {
        self.scheduler.is_held = false;
        self.next_tick();
        self.engine.grown.extend(0..self.engine.lanes.len());
        self.run_as_scheduled();
    }

    fn trim(&mut self, lane: LaneId, backlog: usize) {
        let ready = &self.engine.lanes[lane].ready;
        if ready.len() > backlog {
            let newest_surplus = &ready[ready.len() - backlog - 1].work;
            self.run_for(&Target::with_all_before(newest_surplus));
        }
    }

    /// Runs a command that is picked at random, after what it needs.
    fn run_any(&mut self) -> bool {
        let lanes = self.engine.lanes.iter().filter(|lane| !lane.ready.is_empty());
        let random = &mut self.scheduler.random;
        let picked = random.choice(Vec::from_iter(lanes)).and_then(|it| random.choice(&it.ready));
        picked.map(|pending| Target::alone(&pending.work)).map(|it| self.run_for(&it)).is_some()
    }

    /// Runs the command that was ordered first, and says whether there was one.
    pub(crate) fn step(&mut self) -> bool {
        let heads = self.engine.lanes.iter().filter_map(|lane| lane.ready.front());
        let first = heads.min_by_key(|pending| rank(pending)).filter(|_| !self.scheduler.is_lost);
        first.map(|pending| Target::alone(&pending.work)).map(|it| self.run_for(&it)).is_some()
    }

    /// Runs every command that is ready, unless the device is stopped.
    pub(crate) fn run_all(&mut self) {
        if !self.scheduler.is_stopped() {
            (0..self.engine.lanes.len()).for_each(|lane| self.trim(lane, 0));
        }
    }

    /// Runs the work that nobody waited for, for its findings alone.
    pub(crate) fn wind_down(&mut self) {
        self.scheduler.is_winding_down = true;
        self.run_all();
        self.scheduler.is_winding_down = false;
    }

    /// How many commands have been submitted and have not run.
    pub(crate) fn pending(&self) -> usize {
        self.engine.pending.len()
    }

    /// The tick of a command of `target` that has not run. `None` if all have.
    pub(crate) fn still_to_run(&self, Target { work, prefix }: &Target) -> Option<u64> {
        let oldest = self.engine.lanes[work.lane].ready.front().map(|pending| &pending.work);
        let earlier = || oldest.filter(|oldest| oldest.position <= *prefix);
        Some(work).filter(|work| work.times().is_none()).or_else(earlier).map(|work| work.submitted)
    }

    /// Runs `target`, which is ordered, with what happens before it and nothing else.
    pub(super) fn run_for(&mut self, target: &Target) {
        let (Some(clock), Some(oldest)) =
            (target.work.clock(), self.engine.pending.first_key_value())
        else {
            return;
        };
        let floor = Arc::clone(oldest.1);
        let mut needed = Vec::new();
        for reading in clock.readings() {
            let ready = &mut self.engine.lanes[reading.lane].ready;
            let prefix = if reading.lane == target.work.lane { target.prefix } else { 0 };
            let mut spared = Vec::new();
            while let Some(pending) = ready.pop_front_if(|it| it.work.position <= reading.started) {
                let is_needed = pending.work.position <= prefix
                    || Arc::ptr_eq(&pending.work, &target.work)
                    || clock.knows_finished(&pending.work);
                if is_needed { &mut needed } else { &mut spared }.push(pending);
            }
            spared.into_iter().rev().for_each(|pending| ready.push_front(pending));
        }
        needed.sort_by_key(rank);
        needed.iter().for_each(|pending| self.run(pending, &floor));
        self.next_tick();
        needed.iter().for_each(|pending| self.release_memory_of(pending.work.submitted));
    }

    /// Lets the host learn that `target`, which has run, has finished.
    pub(super) fn learn(&mut self, target: &Target) {
        self.engine.learn(target);
        // What the host has seen must have run, since it does not hold up later commands any more.
        while let Some(fence) = self.engine.inferred.pop() {
            self.run_for(&Target::alone(&fence));
        }
        let mut heads = self.engine.lanes.iter().filter_map(|lane| lane.ready.front());
        debug_assert!(!heads.any(|head| self.engine.host().knows_finished(&head.work)));
    }

    /// Runs one command. Every command still to run knows what `floor` knows.
    fn run(&mut self, Pending { command, work, is_faulty, .. }: &Pending, floor: &Clock) {
        let start = self.scheduler.now();
        self.engine.pending.remove(&work.submitted);
        self.engine.pending_launches.remove(&work.submitted);
        if let Some(action) = command.action.as_ref().filter(|_| !is_faulty) {
            let mut bus = Bus::new(self, work);
            action(&mut bus);
            let touched = bus.into_touched();
            self.shadow.record(work, &touched, floor, &self.space, &mut self.log);
        }
        let times = work.progress.ran.get_or_init(|| start..self.scheduler.now());
        self.trace(|| (work.stream.to_string(), work.what.to_string()), times.clone());
    }

    /// Sends a span to the timeline, if there is one. `names` gives its track and its name.
    pub(super) fn trace(&self, names: impl FnOnce() -> (String, String), times: Range<u64>) {
        if let Some(observer) = self.log.observer.as_ref().filter(|it| it.wants_spans()) {
            let (track, name) = names();
            let at = |time| self.scheduler.epoch + std::time::Duration::from_nanos(time);
            observer.span(&track, &name, at(times.start)..at(times.end));
        }
    }

    /// The tick of the last kernel that was submitted within `ticks` and has not run.
    pub(crate) fn launch_to_run(&self, ticks: Range<u64>) -> Option<u64> {
        self.engine.pending_launches.range(ticks).next_back().copied()
    }
}

fn rank(pending: &Pending) -> Option<u64> {
    pending.work.progress.ordered.get().map(|&(rank, _)| rank)
}
