//! One thread's part of a launch: it runs groups in order, and holds what outlasts each.

use std::collections::VecDeque;
use std::ops::Range;

use super::Stopped;
use super::backing::Global;
use super::group::{Group, Pause, Runner};
use super::progress::Progress;
use super::regions::Regions;
use super::setup::Setup;
use super::transfer::Scratch;
use super::undo::Undo;
use crate::batch::{Lane, Point};
use crate::checks::races::{Races, Traits};
use crate::fault_log::FaultLog;
use crate::{Checks, FaultKind, Outcome, Space, limits};

pub(super) struct Worker<'a> {
    pub(super) setup: &'a Setup<'a>,
    pub(super) regions: Regions<'a>,
    pub(super) faults: FaultLog<'a>,
    pub(super) output: Vec<u8>,
    pub(super) progress: Progress,
    /// It is there exactly under [`Checks::All`].
    pub(super) races: Option<Races<'a>>,
    /// It is there while the groups are only being tried, beside others.
    pub(super) undo: Option<Undo<'a>>,
    /// Whether a group has done what makes the order of groups matter.
    pub(super) needs_order: bool,
    pub(super) has_released: bool,
    /// The groups that it has run to their end, and their steps.
    pub(super) finished: u64,
    pub(super) steps: u64,
    /// The stores to global memory that followed no pattern.
    pub(super) scattered: u64,
    /// Counts the groups, calls and rounds of loops that it has begun.
    rounds: u32,

    /// Kept for their allocations.
    spare: Option<Box<Group<'a>>>,
    pub(super) buffer: Vec<u8>,
    pub(super) lists: (Vec<Lane>, Vec<u64>),
    pub(super) words: Vec<u64>,
    pub(super) scratch: Scratch,
}

impl<'a> Worker<'a> {
    pub(super) fn new(setup: &'a Setup<'a>, memory: Global<'a>) -> Self {
        let races = || {
            let traits = Traits {
                has_atomics: setup.code.writes_atomically,
                has_local_memory: setup.objects.iter().any(|object| object.space == Space::Local),
                dialect: setup.code.dialect,
            };
            Races::new(&setup.geometry, traits)
        };
        Self {
            setup,
            regions: Regions::new(memory, setup),
            faults: FaultLog::new(setup.linked, setup.code, &setup.geometry, setup.name),
            output: Vec::new(),
            progress: Progress::new(setup.code.sites.len()),
            races: (setup.launch.checks == Checks::All).then(races),
            undo: None,
            needs_order: false,
            has_released: false,
            finished: 0,
            steps: 0,
            scattered: 0,
            rounds: 0,
            spare: None,
            buffer: Vec::new(),
            lists: Default::default(),
            words: Vec::new(),
            scratch: Scratch::default(),
        }
    }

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
            } else if self.progress.is_stuck() {
                // One runs on alone, to its end or to the step limit.
                waiting.pop_back()
            } else {
                waiting.pop_front()
            };
            let Some(group) = next else { return Ok(()) };
            paused = self.resume(group)?;
        }
    }

    /// Asks the caller only now and then, since this is in every loop.
    #[inline]
    pub(super) fn check_cancelled(&mut self) -> Result<(), Stopped> {
        self.rounds = self.rounds.wrapping_add(1);
        if self.rounds.is_multiple_of(16) && self.regions.is_cancelled() {
            Err(Stopped)
        } else {
            Ok(())
        }
    }

    fn start(&mut self, number: u64) -> Box<Group<'a>> {
        let mut group = self.spare.take().unwrap_or_else(|| Box::new(self.setup.allocate()));
        self.setup.start(&mut group, number);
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

    pub(super) fn finish(mut self, completed: bool) -> Outcome {
        self.regions.flush();
        self.regions.publish_writes();
        Outcome {
            faults: self.faults.finish(),
            touched: self.regions.touched(),
            output: self.output,
            completed,
            has_released: self.has_released,
        }
    }
}
