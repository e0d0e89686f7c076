//! Vector clocks over lanes whose commands start in order but may finish in any.
//!
//! A clock holds two prefixes of each lane: the commands known to have started, and those known to
//! have finished. A command that is seen to finish on its own, ahead of that prefix, records who saw
//! it and when (see [`Work`]). So a clock's size never depends on the number of commands.

use smallvec::SmallVec;

use super::Work;

/// The index of a lane. A lane is reused with its positions running on, so clocks stay small.
pub(super) type LaneId = usize;

/// The host, whose position counts the commands that it has seen on their own.
pub(super) const HOST: LaneId = LaneId::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub lane: LaneId,
    pub started: u64,
    pub finished: u64,
}

/// What is known to have happened before some point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    /// Sorted by lane.
    readings: SmallVec<[Reading; 2]>,
    /// Every command that was submitted up to this tick has finished, whatever the readings say.
    horizon: u64,
}

impl Clock {
    /// Learns that all work up to `tick` has finished, which makes the lanes' readings needless.
    pub(super) fn move_horizon(&mut self, tick: u64) {
        self.horizon = tick;
        self.readings.retain(|reading| reading.lane == HOST);
    }

    /// Whether the commands of the lane of `work` have finished up to `position`, at most its own.
    pub(super) fn knows_prefix(&self, work: &Work, position: u64) -> bool {
        work.submitted <= self.horizon || self.of(work.lane).finished >= position
    }
    /// The readings of the lanes, without the host's.
    pub(super) fn readings(&self) -> &[Reading] {
        &self.readings[..self.readings.partition_point(|reading| reading.lane != HOST)]
    }

    pub(super) fn of(&self, lane: LaneId) -> Reading {
        match self.readings.binary_search_by_key(&lane, |reading| reading.lane) {
            Ok(index) => self.readings[index],
            Err(_) => Reading { lane, started: 0, finished: 0 },
        }
    }

    pub(super) fn advance(&mut self, lane: LaneId, started: u64, finished: u64) {
        match self.readings.binary_search_by_key(&lane, |reading| reading.lane) {
            Ok(index) => {
                let reading = &mut self.readings[index];
                reading.started = reading.started.max(started);
                reading.finished = reading.finished.max(finished);
            }
            Err(index) => self.readings.insert(index, Reading { lane, started, finished }),
        }
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.horizon = self.horizon.max(other.horizon);
        other.readings.iter().for_each(|it| self.advance(it.lane, it.started, it.finished));
    }

    pub(super) fn knows_started(&self, work: &Work) -> bool {
        work.submitted <= self.horizon || self.of(work.lane).started >= work.position
    }

    pub(super) fn knows_finished(&self, work: &Work) -> bool {
        self.knows_prefix(work, work.position)
            || (work.is_instant && self.knows_started(work))
            || work.has_observer(|lane, position| self.of(lane).started >= position)
    }

    /// Learns that `work`, which is ordered, has finished. This is the clock of lane `owner`.
    pub(super) fn observe(&mut self, owner: LaneId, work: &Work) {
        if self.knows_finished(work) {
            return;
        }
        work.clock().into_iter().for_each(|clock| self.join(clock));
        if self.of(work.lane).finished + 1 >= work.position {
            self.advance(work.lane, work.position, work.position);
        } else if !work.is_instant {
            // A lane's position moves with its commands, and the host's has to be moved here.
            let position = self.of(owner).started + u64::from(owner == HOST);
            self.advance(owner, position, 0);
            work.add_observer(owner, position);
        }
    }
}
