//! The order in which a worker runs its groups: each to its end, unless it waits for another.

use std::collections::VecDeque;
use std::ops::Range;

use super::group::Group;
use super::interpret::Pause;
use super::runner::Runner;
use super::worker::{Stopped, Worker};
use crate::batch::Point;
use crate::checks::races::Races;
use crate::{FaultKind, limits};

impl<'a> Worker<'a> {
    /// Runs the first of `groups` to its end, and takes it from them, with any that it waited for.
    pub(super) fn run_next(&mut self, groups: &mut Range<u64>) -> Result<(), Stopped> {
        let Some(number) = groups.next() else { return Ok(()) };
        self.check_cancelled()?;
        self.progress.forget_reads();
        let group = self.start(number);
        if let Some((pause, group)) = self.resume(group)? {
            self.needs_order = true;
            if self.undo.is_some() {
                return Err(Stopped);
            }
            self.take_turns(pause, group, groups)?;
        }
        if let Some(races) = &mut self.races {
            races.end_groups();
        }
        Ok(())
    }

    /// A group that only polls is set aside, since it may be waiting for a later one.
    fn take_turns(
        &mut self,
        pause: Pause,
        group: Box<Group<'a>>,
        groups: &mut Range<u64>,
    ) -> Result<(), Stopped> {
        let bytes = self.setup.group_bytes();
        let room =
            (limits::WAITING_BYTES / bytes.max(1)).clamp(1, limits::WAITING_GROUPS as u64) as usize;
        let (mut waiting, mut meeting) = (VecDeque::new(), VecDeque::new());
        let mut paused = Some((pause, group));
        loop {
            match paused {
                Some((Pause::Meeting(site), _))
                    if (meeting.len() as u64 + 1) * bytes.max(4096) > limits::GROUP_BYTES =>
                {
                    let what = format!("a barrier for more than {} groups", meeting.len());
                    self.faults.add(FaultKind::Unsupported { what }, Point { site, calls: &[] }, 0);
                    return Err(Stopped);
                }
                Some((Pause::Meeting(_), group)) => meeting.push_back(group),
                Some((_, group)) => waiting.push_back(group),
                None => {}
            }
            let next = if waiting.is_empty() && meeting.is_empty() {
                None
            } else if waiting.len() < room
                && let Some(number) = groups.next()
            {
                Some(self.start(number))
            } else if waiting.is_empty() {
                std::mem::swap(&mut waiting, &mut meeting);
                self.races.iter_mut().for_each(Races::meet);
                waiting.pop_front()
            } else if self.progress.is_stuck(self.setup.launch.step_limit) {
                // One runs on alone, to its end or to the step limit.
                waiting.pop_back()
            } else {
                waiting.pop_front()
            };
            let Some(group) = next else { return Ok(()) };
            paused = self.resume(group)?;
        }
    }

    fn start(&mut self, number: u64) -> Box<Group<'a>> {
        let mut group = self.spare.take().unwrap_or_else(|| Box::new(Group::new(self.setup)));
        group.start(self.setup, number);
        if let Some(races) = &mut self.races {
            races.start(&mut group.races, number);
        }
        group
    }

    /// Gives the group back unless it has finished.
    fn resume(
        &mut self,
        mut group: Box<Group<'a>>,
    ) -> Result<Option<(Pause, Box<Group<'a>>)>, Stopped> {
        (self.faults.group, self.regions.group) = (group.id, group.number);
        if let Some(races) = &mut self.races {
            races.resume(&mut group.races);
        }
        match (Runner { setup: self.setup, worker: self, group: &mut group }).run()? {
            Pause::Finished => {
                (self.finished, self.steps) = (self.finished + 1, self.steps + group.steps.count);
                self.spare = Some(group);
                Ok(None)
            }
            pause => Ok(Some((pause, group))),
        }
    }
}
