//! One thread's part of a launch: the state that outlasts each of its groups.

use super::backing::Global;
use super::group::Group;
use super::progress::Progress;
use super::regions::Regions;
use super::setup::Setup;
use super::transfer::Scratch;
use super::undo::Undo;
use crate::batch::Lane;
use crate::checks::races::{Races, Traits};
use crate::fault_log::FaultLog;
use crate::{Checks, Outcome, Space};

/// The groups cannot go on. The reason is among the faults, unless they were only being tried or
/// the caller has cancelled them.
pub(super) struct Stopped;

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
    /// Counts the groups, calls and rounds of loops that it has begun.
    rounds: u32,

    /// Kept for their allocations.
    pub(super) spare: Option<Box<Group<'a>>>,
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
            rounds: 0,
            spare: None,
            buffer: Vec::new(),
            lists: Default::default(),
            words: Vec::new(),
            scratch: Scratch::default(),
        }
    }

    /// Whether its groups have left no state that a later group would have to see.
    #[inline]
    pub(super) fn is_order_free(&self) -> bool {
        !self.needs_order
            && self.faults.is_empty()
            && !self.races.as_ref().is_some_and(Races::is_too_slow)
    }

    /// Asks the caller only now and then, since this is in every loop.
    #[inline]
    pub(super) fn check_cancelled(&mut self) -> Result<(), Stopped> {
        self.rounds = self.rounds.wrapping_add(1);
        let Some(memory) = self.regions.shared().filter(|_| self.rounds.is_multiple_of(16)) else {
            return Ok(());
        };
        // The faults of groups that are only being tried do not count.
        if self.undo.is_none() {
            self.faults.tell(memory);
        }
        if memory.is_cancelled() { Err(Stopped) } else { Ok(()) }
    }

    pub(super) fn finish(mut self, completed: bool) -> Outcome {
        self.regions.flush();
        self.regions.publish_writes();
        Outcome {
            faults: self.faults.faults(),
            touched: self.regions.touched(),
            output: self.output,
            completed,
            has_released: self.has_released,
        }
    }
}
