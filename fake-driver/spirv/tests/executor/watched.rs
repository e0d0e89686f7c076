//! Memory that makes sure that a second thread takes part in a round.

use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};

use ze_spirv::{Resolved, SharedMemory};

use crate::shared::Shared;

/// Calls `on_other` when a second thread asks. The first waits for that in a round, so that there is one.
pub(crate) struct Watched<M = Shared> {
    pub(crate) memory: M,
    caller: ThreadId,
    /// Whether a round has begun, and whether another thread has asked.
    seen: Mutex<(bool, bool)>,
    asked: Condvar,
    on_other: fn(),
}

impl<M> Watched<M> {
    pub(crate) fn new(memory: M, on_other: fn()) -> Self {
        let (caller, seen) = (thread::current().id(), Mutex::default());
        Self { memory, caller, seen, asked: Condvar::new(), on_other }
    }

    pub(crate) fn had_another_thread(&self) -> bool {
        self.seen.lock().unwrap().1
    }
}

impl<M: SharedMemory> SharedMemory for Watched<M> {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        if thread::current().id() == self.caller {
            let is_alone = |&mut (has_begun, has_asked): &mut (bool, bool)| has_begun && !has_asked;
            drop(self.asked.wait_while(self.seen.lock().unwrap(), is_alone));
        } else {
            self.seen.lock().unwrap().1 = true;
            self.asked.notify_all();
            (self.on_other)();
        }
        self.memory.resolve(address)
    }

    fn start_threads(&self, start: &mut dyn FnMut()) {
        self.seen.lock().unwrap().0 = true;
        start();
    }
}
