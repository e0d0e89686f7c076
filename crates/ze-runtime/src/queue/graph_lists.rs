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

/// With this many replays of one graph in flight, the next waits for the first.
const DEPTH: usize = 4;

#[derive(Debug)]
pub(super) struct GraphLists(Mutex<State>);

#[derive(Debug)]
struct State {
    /// Each with its last run, oldest first. One that a thread is submitting is not here.
    lists: VecDeque<(RawList, Option<Ticket>)>,
    depth: usize,
}

impl GraphLists {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { lists: VecDeque::new(), depth: DEPTH }))
    }

    /// A list whose last run has retired, or None if a new one is called for.
    pub(super) fn take_idle(&self, may_wait: bool) -> Result<Option<RawList>> {
        let state = self.0.lock();
        let oldest = state.lists.front().and_then(|(_, run)| run.clone());
        let must_wait = may_wait && state.lists.len() >= state.depth;
        drop(state);
        if let Some(run) = oldest.filter(|run| !run.is_known_retired()) {
            if !must_wait {
                run.try_retire()?;
            } else if !run.retire(Deadline::patience())? {
                // The device may be waiting for this thread, so do not stall every replay.
                self.0.lock().depth *= 2;
            }
        }
        let is_idle = |(_, run): &mut (_, Option<Ticket>)| run.iter().all(Ticket::is_known_retired);
        Ok(self.0.lock().lists.pop_front_if(is_idle).map(|(list, _)| list))
    }

    pub(super) fn give_back(&self, list: RawList, run: Option<Ticket>) {
        let lists = &mut self.0.lock().lists;
        if run.is_some() { lists.push_back((list, run)) } else { lists.push_front((list, None)) }
    }
}
