//! The closed lists that run a graph.
//!
//! A driver may rewrite a list when it is submitted, so a list must not be submitted while its last
//! run is pending. Replays that are in flight together therefore take turns with a few copies.

use std::collections::VecDeque;

use crate::Result;
use crate::deadline::Deadline;
use crate::progress::Ticket;
use crate::raw::RawList;
use crate::sync::Mutex;

/// With this many replays of one graph in flight, the next waits for the first if it may.
const DEPTH: usize = 4;
/// Each copy holds all the commands, and stays until the graph goes.
const MOST_COPIES: usize = 32;

#[derive(Debug)]
pub(super) struct GraphLists(Mutex<State>);

#[derive(Debug)]
struct State {
    /// Each with its last run, oldest first. One that a thread is submitting is not here.
    lists: VecDeque<(RawList, Option<Ticket>)>,
    /// Whether a wait for the oldest run has timed out. The device may be waiting for this thread,
    /// so later replays do not stall again.
    is_stalled: bool,
}

impl GraphLists {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { lists: VecDeque::new(), is_stalled: false }))
    }

    /// A list whose last run has retired, or else a `new` one. None if there are too many.
    pub(super) fn take(
        &self,
        may_wait: bool,
        new: impl FnOnce() -> Result<RawList>,
    ) -> Result<Option<RawList>> {
        let state = self.0.lock();
        let oldest = state.lists.front().and_then(|(_, run)| run.clone());
        let must_wait = may_wait && !state.is_stalled && state.lists.len() >= DEPTH;
        drop(state);
        if let Some(run) = oldest.filter(|run| !run.is_known_retired()) {
            if !must_wait {
                run.try_retire()?;
            } else if !run.retire(Deadline::bounded())? {
                self.0.lock().is_stalled = true;
            }
        }

        let mut state = self.0.lock();
        let is_idle = |(_, run): &mut (_, Option<Ticket>)| run.iter().all(Ticket::is_known_retired);
        if let Some((list, _)) = state.lists.pop_front_if(is_idle) {
            state.is_stalled = false;
            return Ok(Some(list));
        }
        let has_room = state.lists.len() < MOST_COPIES;
        drop(state);
        has_room.then(new).transpose()
    }

    pub(super) fn give_back(&self, list: RawList, run: Option<Ticket>) {
        let lists = &mut self.0.lock().lists;
        if run.is_some() { lists.push_back((list, run)) } else { lists.push_front((list, None)) }
    }
}
