//! What an instance does while the program makes no call.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::Schedule;
use crate::call::Call;
use crate::state::State;

/// Runs commands that have been put off for too long: the program may be watching memory for them.
#[derive(Default)]
pub(crate) struct Watchdog {
    pub(super) has_thread: bool,
    /// The tick at which it last looked.
    looked: u64,
}

impl Call<'_> {
    /// Starts a thread that calls `step` after each `period`, until that returns `false` or the
    /// instance is gone. Says whether the system had a thread to give.
    pub(super) fn repeat(&self, period: Duration, step: fn(&mut State) -> bool) -> bool {
        let instance = Arc::downgrade(self.instance());
        let body = move || loop {
            thread::sleep(period);
            let Some(instance) = instance.upgrade() else { break };
            if !step(&mut Call::internal(&instance, "the device")) {
                break;
            }
        };
        thread::Builder::new().name("ze-fake".into()).spawn(body).is_ok()
    }

    /// Starts the watchdog's thread, if one is needed and there is none.
    pub(crate) fn serve_watchdog(&mut self) {
        let Some(delay) = self.settings.longest_delay else { return };
        if self.watchdog.has_thread
            || self.scheduler.schedule == Schedule::Manual
            || self.pending() == 0
        {
            return;
        }
        self.watchdog.looked = self.tick();
        self.watchdog.has_thread = self.repeat(delay / 2, |state| {
            let mut heads = state.engine.lanes.iter().filter_map(|lane| lane.ready.front());
            if heads.any(|head| head.work.submitted <= state.watchdog.looked) {
                state.run_all();
            }
            state.watchdog = Watchdog { has_thread: state.pending() > 0, looked: state.tick() };
            state.watchdog.has_thread
        });
    }
}
