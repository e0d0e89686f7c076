//! Explains a wait that nothing can end.

use level_zero_sys::*;
use ze_report::Rule;

use super::order::Awaited;
use super::signal::Source;
use super::{Goal, SignalRef};
use crate::api::List;
use crate::findings::Draft;
use crate::state::State;

impl State {
    /// Reports the chain that `goal` hangs on, and returns the wait's result.
    pub(super) fn report_deadlock(&mut self, goal: &Goal) -> ze_result_t {
        let message = format!("{} waits for ever", self.function());
        let mut draft = Draft::new(Rule::Deadlock, message).site("waiting at", self.here());
        let mut link = match goal {
            Goal::Flag(flag) => {
                draft = draft.note(format!("the host waits for {}", flag.id));
                Some(Awaited::Flag(flag.clone()))
            }
            Goal::Work(targets) => {
                let stuck = targets.iter().find(|target| target.work.clock().is_none());
                stuck.map(|target| Awaited::Work(target.work.clone()))
            }
        };
        let mut visited = Vec::new();
        let draft = loop {
            let work = match link {
                Some(Awaited::Work(work)) => work,
                Some(Awaited::Flag(flag)) => {
                    if matches!(flag.signal.lock().current, Some(Source::Work(_))) {
                        link = None;
                        continue;
                    }
                    let mut blocked = self.engine.lanes.iter().flat_map(|lane| &lane.blocked);
                    let Some(signaller) = blocked.find(|it| it.command.signals(&flag)) else {
                        break self.never_signalled(draft, &flag);
                    };
                    let work = signaller.work.clone();
                    let note =
                        format!("{} is signalled by {} on {}", flag.id, work.what, work.stream);
                    draft = draft.object(flag.id).note(note);
                    work
                }
                None => break draft.note("the device is held").help("release or step the fake"),
            };
            if visited.contains(&work.lane) {
                break draft.note("that closes a cycle").help("submit each signal before its wait");
            }
            visited.push(work.lane);
            let head = self.engine.lanes[work.lane].blocked.front();
            link = head.and_then(|head| head.awaited.last().cloned());
            if let (Some(head), Some(awaited)) = (head, &link) {
                let awaited = match awaited {
                    Awaited::Flag(flag) => format!("{} is signalled", flag.id),
                    Awaited::Work(work) => format!("{} on {} ends", work.what, work.stream),
                };
                let note =
                    format!("{} is held up by {} until {awaited}", work.stream, head.work.what);
                draft =
                    draft.object(work.stream).site("held up at", head.work.appended_at).note(note);
            }
        };
        self.abandoned_until = self.tick();
        self.refuse(draft, ZE_RESULT_ERROR_DEVICE_LOST)
    }

    fn never_signalled(&self, draft: Draft, flag: &SignalRef) -> Draft {
        let draft = draft.object(flag.id).site("created at", flag.created);
        let recorded = self.objects.iter().filter_map(|(id, object)| {
            let commands = &object.body::<List>()?.commands;
            Some((id, commands.iter().find(|command| command.signals(flag))?.site))
        });
        match recorded.min() {
            Some((list, site)) => draft
                .site("signal appended at", site)
                .note(format!("{list} would signal {}, but is not submitted", flag.id))
                .help(format!("close and execute {list} before the wait")),
            None => draft
                .note(format!("nothing that is submitted signals {}", flag.id))
                .help("signal it from the host, or submit what signals it, before the wait"),
        }
    }
}
