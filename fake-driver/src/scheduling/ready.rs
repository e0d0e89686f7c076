//! The commands that have not run, by timeline, and what else has to run for one of them.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use ze_validate::order::{Clock, Ordered, Target, TimelineId, Work};
use ze_validate::tracker::{Operation, Submission};

/// One request to run commands.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) struct Demand {
    /// Tells a thread its own commands from those that others want. 0 is nobody's.
    pub(super) serial: u64,
    /// Whether the program is ending, so that its heap and stacks are no longer to be written.
    pub is_winding_down: bool,
}

/// A command that is wanted.
pub(crate) struct Job {
    pub work: Arc<Work>,
    pub submission: Submission,
    pub demand: Demand,
}

impl Job {
    #[inline]
    pub(crate) fn is_kernel(&self) -> bool {
        matches!(self.submission.operation(), Operation::Launch(_))
    }
}

struct Slot {
    work: Arc<Work>,
    /// `None` once it is wanted.
    submission: Option<Submission>,
    unblocked_by: SmallVec<[Arc<Work>; 1]>,
}

#[derive(Default)]
struct Timeline {
    /// Every position from the oldest that has not run.
    slots: VecDeque<Slot>,
    /// All that the commands up to this position need in order to start is wanted.
    started: u64,
    /// The commands up to this position are wanted.
    wanted: u64,
}

impl Timeline {
    /// The slots after position `from`, up to and with `to`.
    fn between(&mut self, from: u64, to: u64) -> impl Iterator<Item = &mut Slot> {
        let before = self.slots.front().map_or(0, |slot| slot.work.position - 1);
        let index =
            |position: u64| (position.saturating_sub(before) as usize).min(self.slots.len());
        let range = index(from.min(to))..index(to);
        self.slots.range_mut(range)
    }
}

#[derive(Default)]
pub(super) struct Ready {
    timelines: Vec<Timeline>,
}

impl Ready {
    /// Adds a command, and gives the number that its timeline then holds.
    pub(super) fn add(
        &mut self,
        Ordered { command, work, unblocked_by, .. }: Ordered<Submission>,
    ) -> usize {
        if self.timelines.len() <= work.timeline {
            self.timelines.resize_with(work.timeline + 1, Timeline::default);
        }
        let slots = &mut self.timelines[work.timeline].slots;
        slots.push_back(Slot { work, submission: Some(command), unblocked_by });
        slots.len()
    }

    /// Gives `want` each command that `target` needs and that is not wanted yet.
    ///
    /// Commands start in order. So one needs what unblocked any before it, and those before it that
    /// finish as they start, besides the prefix that Intel's driver would let finish first.
    pub(super) fn take_for(
        &mut self,
        target: &Target,
        mut want: impl FnMut(Arc<Work>, Submission),
    ) {
        let mut take = |slot: &mut Slot| {
            slot.submission.take().into_iter().for_each(|it| want(Arc::clone(&slot.work), it));
        };
        let mut needed: SmallVec<[Target; 4]> = smallvec![target.clone()];
        while let Some(Target { work, prefix }) = needed.pop() {
            let Some(timeline) = self.timelines.get_mut(work.timeline) else { continue };
            let prefix = prefix.max(work.after_in_practice);
            let (started, wanted) = (timeline.started, timeline.wanted);
            (timeline.started, timeline.wanted) = (started.max(work.position), wanted.max(prefix));
            for slot in timeline.between(started, work.position) {
                needed.extend(mem::take(&mut slot.unblocked_by).iter().map(Target::alone));
                if slot.work.is_instant {
                    take(slot);
                }
            }
            timeline.between(wanted, prefix).for_each(&mut take);
            timeline.between(work.position - 1, work.position).for_each(&mut take);
        }
    }

    /// Drops the oldest commands of a timeline for as long as they have run.
    pub(super) fn drop_finished(&mut self, timeline: TimelineId) {
        let slots = &mut self.timelines[timeline].slots;
        while slots.pop_front_if(|slot| slot.work.times().is_some()).is_some() {}
    }

    /// A command of `target` that has not run. `None` if all have.
    #[inline]
    pub(super) fn still_to_run<'a>(
        &'a self,
        Target { work, prefix }: &'a Target,
    ) -> Option<&'a Work> {
        let oldest = || Some(&self.timelines.get(work.timeline)?.slots.front()?.work);
        let earlier = || oldest().filter(|oldest| oldest.position <= *prefix);
        Some(work).filter(|work| work.times().is_none()).or_else(earlier).map(|work| &**work)
    }

    /// All of a timeline but its newest `spared` commands, if that leaves any.
    pub(super) fn all_but(&self, timeline: TimelineId, spared: usize) -> Option<Target> {
        let newest = self.timelines[timeline].slots.iter().nth_back(spared)?;
        Some(Target::with_all_before(&newest.work))
    }

    pub(super) fn all(&self) -> Vec<Target> {
        (0..self.timelines.len()).filter_map(|timeline| self.all_but(timeline, 0)).collect()
    }

    /// The oldest command of each timeline.
    pub(super) fn heads(&self) -> impl Iterator<Item = &Arc<Work>> {
        self.timelines.iter().filter_map(|timeline| Some(&timeline.slots.front()?.work))
    }

    /// How many commands `host` has seen finish although they have not run. They are the signals of
    /// fences whose commands it has all seen, and do nothing.
    pub(super) fn implied(&self, host: &Clock) -> usize {
        let slots = self.timelines.iter().flat_map(|timeline| &timeline.slots);
        slots.filter(|it| it.work.times().is_none() && it.work.has_finished_for(host)).count()
    }

    pub(super) fn pick(&self, random: &mut fastrand::Rng) -> Option<Target> {
        let busy = self.timelines.iter().filter(|timeline| !timeline.slots.is_empty());
        let timeline = random.choice(Vec::from_iter(busy))?;
        random.choice(&timeline.slots).map(|slot| Target::alone(&slot.work))
    }
}
