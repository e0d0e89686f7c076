//! What the host does to the device: submitting commands and signalling events.

use std::ops::Range;
use std::sync::Arc;

use ze_report::{ObjectKind, Rule};

use super::signal::Source;
use super::{Command, SignalRef, Stream, Use, Work};
use crate::objects::Id;
use crate::state::State;

impl State {
    /// Submits one command, which `list` recorded if it is not the stream's own.
    pub(crate) fn submit(&mut self, stream: Stream, command: &Arc<Command>, list: Option<Id>) {
        let mut is_faulty = command.is_faulty || !self.check_pages(command);
        if list.is_some() {
            let flags = command.waits.iter().chain(&command.signal).chain(&command.reset);
            for id in flags.map(|flag| flag.id).chain(command.uses.iter().copied()) {
                // A kernel looks up each address as it runs, so it can go on.
                let is_usable = self.check_recorded(id, Some(command.site));
                let is_flag = id.kind() == Some(ObjectKind::Event);
                is_faulty |= !is_usable && !is_flag && command.indirect.is_none();
            }
        }
        match command.callback {
            Some(function) => self.push_callback(stream, command, function, list),
            None => drop(self.push(stream, command, list, is_faulty)),
        }
        self.engine.order(&mut self.log);
        self.run_as_scheduled();
    }

    /// Puts a command in its lane, and makes it a use of everything that it names.
    pub(super) fn push(
        &mut self,
        stream: Stream,
        command: &Arc<Command>,
        list: Option<Id>,
        is_faulty: bool,
    ) -> Arc<Work> {
        let submission = (self.next_tick(), self.here());
        let work = self.engine.push(stream, command, submission, is_faulty);
        // A counter-based event may be reused or destroyed at any time.
        let ordinary = |flag: &&SignalRef| !flag.signal.is_counter_based;
        let waits = command.waits.iter().filter(ordinary).map(|flag| (flag.id, true));
        let flags =
            command.signal.iter().chain(&command.reset).filter(ordinary).map(|flag| flag.id);
        let others = flags.chain(command.uses.iter().copied()).chain([stream.id]).chain(list);
        for (id, is_wait) in waits.chain(others.map(|id| (id, false))) {
            if let Some(object) = self.objects.get_mut(id) {
                object.uses.add(Use { work: Arc::clone(&work), is_wait }, self.engine.host());
            }
        }
        command.pages.iter().for_each(|(_, range)| self.claim_pages(range.clone(), &work));
        if let Some(flags) = command.indirect {
            for uses in self.space.launches.reaching(flags) {
                uses.add(Use::by(&work), self.engine.host());
            }
        }
        work
    }

    pub(crate) fn signal_from_host(&mut self, flag: &SignalRef) {
        let now = self.scheduler.now();
        self.signal_with_times(flag, now..now);
    }

    pub(super) fn signal_with_times(&mut self, flag: &SignalRef, times: Range<u64>) {
        let clock = Arc::clone(self.engine.host());
        let source = Source::Host { clock, times, site: Some(self.here()) };
        self.next_tick();
        self.engine.signal_from_host(flag, source, &mut self.log);
        self.engine.order(&mut self.log);
        self.run_as_scheduled();
    }

    pub(crate) fn reset_from_host(&mut self, flag: &SignalRef) {
        self.check_idle(flag.id, Rule::ResetInFlight);
        flag.signal.clear();
    }

    /// Lets go of a queue or an immediate list that is being destroyed.
    pub(crate) fn close_stream(&mut self, stream: Id) {
        // Any work that is left has been reported, and Intel's driver would finish it.
        if let Some(target) = self.engine.all_of(stream)
            && target.work.clock().is_some()
            && !self.scheduler.is_stopped()
        {
            self.run_for(&target);
            self.learn(&target);
        }
    }
}
