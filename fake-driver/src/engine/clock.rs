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
pub(super) const HOST: LaneId = 0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub lane: LaneId,
    pub started: u64,
    pub finished: u64,
}

/// What is known to have happened before some point. It is sorted by lane.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(SmallVec<[Reading; 2]>);

impl Clock {
    pub(super) fn readings(&self) -> &[Reading] {
        &self.0
    }

    pub(super) fn of(&self, lane: LaneId) -> Reading {
        match self.0.binary_search_by_key(&lane, |reading| reading.lane) {
            Ok(index) => self.0[index],
            Err(_) => Reading { lane, started: 0, finished: 0 },
        }
    }

    pub(super) fn advance(&mut self, lane: LaneId, started: u64, finished: u64) {
        match self.0.binary_search_by_key(&lane, |reading| reading.lane) {
            Ok(index) => {
                let reading = &mut self.0[index];
                reading.started = reading.started.max(started);
                reading.finished = reading.finished.max(finished);
            }
            Err(index) => self.0.insert(index, Reading { lane, started, finished }),
        }
    }

    pub(super) fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|it| self.advance(it.lane, it.started, it.finished));
    }

    pub(super) fn knows_started(&self, work: &Work) -> bool {
        self.of(work.lane).started >= work.position
    }

    pub(super) fn knows_finished(&self, work: &Work) -> bool {
        let reading = self.of(work.lane);
        reading.finished >= work.position
            || (work.is_instant && reading.started >= work.position)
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
