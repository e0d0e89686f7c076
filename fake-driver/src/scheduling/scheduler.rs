//! Decides which commands are wanted, as early or as late as the schedule says.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ze_validate::order::{Clock, Ordered, Target, TimelineId, Work};
use ze_validate::tracker::{Operation, Submission};

use super::ready::{Demand, Job, Ready};
use super::wanted::{Running, Wanted};
use crate::settings::Schedule;

/// A timeline's oldest commands run once it has this many, so that memory stays flat.
const MOST_READY: usize = 256;

pub(crate) struct Scheduler {
    schedule: Schedule,
    random: fastrand::Rng,
    ready: Ready,
    wanted: Wanted,
    /// The timelines that hold more than [`MOST_READY`]. Filled by ordering, drained as a call ends.
    overfull: Vec<TimelineId>,
    /// How many commands have been submitted and have not run, and the ticks of the kernels.
    pending: usize,
    pending_kernels: BTreeSet<u64>,
    demands: u64,
    /// Whether nothing runs but by a step.
    is_held: bool,
    is_lost: bool,
}

impl Scheduler {
    pub(crate) fn new(schedule: Schedule) -> Self {
        let seed = if let Schedule::Random(seed) = schedule { seed } else { 0 };
        Self {
            schedule,
            random: fastrand::Rng::with_seed(seed),
            ready: Ready::default(),
            wanted: Wanted::default(),
            overfull: Vec::new(),
            pending: 0,
            pending_kernels: BTreeSet::new(),
            demands: 0,
            is_held: false,
            is_lost: false,
        }
    }

    pub(crate) fn hold(&mut self) {
        self.is_held = true;
    }

    pub(crate) fn resume(&mut self) {
        self.is_held = false;
    }

    pub(crate) fn lose(&mut self) {
        self.is_lost = true;
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.is_held || self.is_lost
    }

    /// Whether commands may run that no blocking wait or step has asked for.
    #[inline]
    pub(crate) fn runs_unasked(&self) -> bool {
        self.schedule != Schedule::Manual && !self.is_stopped()
    }

    #[inline]
    pub(crate) fn submitted(&mut self, work: &Work, submission: &Submission) {
        self.pending += 1;
        if let Operation::Launch(_) = submission.operation() {
            self.pending_kernels.insert(work.submitted);
        }
    }

    pub(crate) fn ordered(&mut self, ordered: Ordered<Submission>) {
        let timeline = ordered.work.timeline;
        let eager =
            (self.schedule == Schedule::Eager).then(|| Target::with_all_before(&ordered.work));
        if self.ready.add(ordered) > MOST_READY
            && self.schedule != Schedule::Manual
            && self.overfull.last() != Some(&timeline)
        {
            self.overfull.push(timeline);
        }
        eager.into_iter().for_each(|target| self.want(&target, Demand::default()));
        while matches!(self.schedule, Schedule::Random(_))
            && !self.is_stopped()
            && self.random.u8(..3) == 0
            && let Some(target) = self.ready.pick(&mut self.random)
        {
            self.want(&target, Demand::default());
        }
    }

    /// A demand that no other thread has made.
    pub(crate) fn demand(&mut self) -> Demand {
        self.demands += 1;
        Demand { serial: self.demands, is_winding_down: false }
    }

    /// Wants `target`, which is ordered, with what has to run before it and nothing else.
    pub(crate) fn want(&mut self, target: &Target, demand: Demand) {
        let wanted = &mut self.wanted;
        self.ready
            .take_for(target, |work, submission| wanted.add(Job { work, submission, demand }));
    }

    /// Wants every command that is ready, and gives them.
    pub(crate) fn want_all(&mut self, demand: Demand) -> Vec<Target> {
        let all = self.ready.all();
        all.iter().for_each(|target| self.want(target, demand));
        all
    }

    /// Wants the oldest commands of the timelines that have too many, if there are any.
    #[inline]
    pub(crate) fn want_surplus(&mut self) -> Option<Demand> {
        let demand = (!self.overfull.is_empty() && !self.is_stopped()).then(|| self.demand())?;
        while let Some(timeline) = self.overfull.pop() {
            self.ready.all_but(timeline, MOST_READY).iter().for_each(|it| self.want(it, demand));
        }
        Some(demand)
    }

    #[inline]
    pub(crate) fn has_wanted(&self) -> bool {
        self.wanted.has_any()
    }

    /// Takes a wanted command that can run now. The caller runs it, and says when it has.
    #[inline]
    pub(crate) fn next(&mut self) -> Option<Job> {
        if self.is_stopped() { None } else { self.wanted.next() }
    }

    /// Like [`Self::next`] for the command that was ordered first, even on a held device.
    pub(crate) fn oldest(&mut self) -> Option<Job> {
        let first = self.ready.heads().min_by_key(|work| work.rank()).filter(|_| !self.is_lost)?;
        self.want(&Target::alone(first), Demand::default());
        self.wanted.next()
    }

    /// Notes that the calling thread runs `kernel`.
    pub(crate) fn begin(&mut self, kernel: &Arc<Work>) {
        self.wanted.begin(kernel);
    }

    /// Notes that `job` has run between two `times`.
    #[inline]
    pub(crate) fn end(&mut self, job: &Job, times: Range<u64>) {
        job.work.set_times(times);
        self.ready.drop_finished(job.work.timeline);
        self.pending -= 1;
        if job.is_kernel() {
            self.pending_kernels.remove(&job.work.submitted);
            self.wanted.end(&job.work);
        }
    }

    pub(crate) fn running(&self) -> &[Running] {
        self.wanted.running()
    }

    /// Whether a kernel of this name has run before, and was short then.
    pub(crate) fn was_short(&self, kernel: &Work) -> bool {
        self.wanted.was_short(kernel)
    }

    /// The processor time that all kernels have taken so far.
    pub(crate) fn processor_time(&self) -> Duration {
        self.wanted.processor_time()
    }

    /// The tick of a command of `target` that has not run. `None` if all have.
    #[inline]
    pub(crate) fn still_to_run(&self, target: &Target) -> Option<u64> {
        self.ready.still_to_run(target).map(|work| work.submitted)
    }

    /// The tick of the last kernel that was submitted within `ticks` and has not run.
    pub(crate) fn kernel_to_run(&self, ticks: Range<u64>) -> Option<u64> {
        self.pending_kernels.range(ticks).next_back().copied()
    }

    /// Whether a command that was submitted by `tick` is ready and has not run.
    pub(crate) fn has_ready_since(&self, tick: u64) -> bool {
        self.ready.heads().any(|work| work.submitted <= tick)
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.pending == 0
    }

    /// How many commands have been submitted and have not run.
    pub(crate) fn pending(&self, host: &Clock) -> usize {
        self.pending - self.ready.implied(host)
    }
}
