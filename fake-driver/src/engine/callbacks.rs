//! Host functions, which a thread of the instance calls as a driver's would.
//!
//! A host function is a marker followed by a gate. The thread waits for the marker as any host
//! thread would, calls the function, and opens the gate.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::wait::Patience;
use super::{Command, Goal, Ordering, Signal, SignalRef, Stream, Target, Work};
use crate::Schedule;
use crate::abi::host_function::HostFunction;
use crate::call::Call;
use crate::objects::Id;
use crate::state::State;

/// How long a function is put off if no wait needs it. The program may be waiting for it by means
/// that the fake cannot see, so it cannot be put off for ever.
const DELAY: Duration = Duration::from_millis(100);

struct Callback {
    function: HostFunction,
    marker: Arc<Work>,
    gate: SignalRef,
    due: Instant,
}

#[derive(Default)]
pub(crate) struct Callbacks {
    /// Filled by submissions and drained by the thread.
    waiting: VecDeque<Callback>,
    /// Callbacks that were submitted up to this tick are not put off.
    hurried_until: u64,
    has_thread: bool,
    is_calling: bool,
}

impl Callbacks {
    pub(super) fn has_thread(&self) -> bool {
        self.has_thread
    }

    /// Whether a function is running or about to.
    pub(super) fn is_busy(&self) -> bool {
        self.is_calling || self.waiting.iter().any(|callback| callback.marker.clock().is_some())
    }

    /// Drops the functions that have not been called.
    pub(crate) fn cancel(&mut self) {
        self.waiting.clear();
    }
}

impl State {
    /// Submits the marker and the gate of a host function.
    pub(super) fn push_callback(
        &mut self,
        stream: Stream,
        command: &Command,
        function: HostFunction,
        list: Option<Id>,
    ) {
        let gate =
            SignalRef { id: stream.id, created: command.site, signal: Signal::ordinary(false) };
        let part = || Command::instant("a host function", command.site, Ordering::AfterFinish);
        let marker = Command { waits: command.waits.clone(), ..part() };
        let end =
            Command { waits: [gate.clone()].into(), signal: command.signal.clone(), ..part() };
        let marker = self.push(stream, &Arc::new(marker), list, false);
        self.push(stream, &Arc::new(end), list, false);
        let delay = if self.scheduler.schedule == Schedule::Eager { Duration::ZERO } else { DELAY };
        self.callbacks.waiting.push_back(Callback {
            function,
            marker,
            gate,
            due: Instant::now() + delay,
        });
    }

    /// Notes that the host is waiting, perhaps for a host function.
    pub(super) fn hurry_callbacks(&mut self) {
        let newest = self.callbacks.waiting.back().map_or(0, |callback| callback.marker.submitted);
        if newest > self.callbacks.hurried_until {
            self.callbacks.hurried_until = self.next_tick();
        }
    }

    /// Takes a callback whose time has come, once all that is before it has run.
    fn take_due_callback(&mut self) -> Option<Callback> {
        let Callbacks { waiting, hurried_until, .. } = &self.callbacks;
        let now = Instant::now();
        let index = waiting.iter().position(|Callback { marker, due, .. }| {
            let is_due = *due <= now || marker.submitted <= *hurried_until;
            let may_run = marker.times().is_some() || (is_due && !self.scheduler.is_stopped());
            marker.clock().is_some() && may_run
        })?;
        let goal = Goal::from_iter([Target::alone(&waiting[index].marker)]);
        self.pursue(&goal, Patience::Wait).then(|| self.callbacks.waiting.remove(index))?
    }
}

impl Call<'_> {
    /// Starts the thread for host functions, if one is needed and there is none.
    pub(crate) fn serve_callbacks(&mut self) {
        if self.callbacks.waiting.is_empty() || self.callbacks.has_thread {
            return;
        }
        let instance = Arc::clone(self.instance());
        let thread = std::thread::Builder::new().name("ze-fake".into()).spawn(move || {
            Call::internal(&instance, "zeCommandListAppendHostFunction").call_host_functions();
        });
        self.callbacks.has_thread = thread.is_ok();
    }

    fn call_host_functions(&mut self) {
        while !self.callbacks.waiting.is_empty() {
            let Some(Callback { function, gate, .. }) = self.take_due_callback() else {
                self.sleep(DELAY / 4);
                continue;
            };
            self.callbacks.is_calling = true;
            self.unlocked(|| function.call());
            self.callbacks.is_calling = false;
            self.signal_from_host(&gate);
        }
        self.callbacks.has_thread = false;
    }
}
