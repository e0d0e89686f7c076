//! Follows a wait that cannot end yet to its cause.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::signal::{Goal, Signal, Source};
use super::timelines::{Awaited, Links, Order};
use super::work::Work;

/// The chain of waits that a goal hangs on.
#[derive(Debug)]
pub(crate) struct Blockage {
    pub links: Vec<Link>,
    pub cause: Cause,
}

#[derive(Debug)]
pub(crate) enum Link {
    /// A blocked command would signal this event.
    SignalledBy(Signal, Arc<Work>),
    /// The first blocked command of a stream waits for an event.
    WaitsForSignal(Arc<Work>, Signal),
    /// It waits for the command that a counter-based event pointed at.
    WaitsForWork(Arc<Work>, Arc<Work>),
}

#[derive(Debug)]
pub(crate) enum Cause {
    /// Nothing that is submitted signals this event.
    NeverSignalled(Signal),
    Cycle,
    /// Everything is ordered, so it is the device that does not go on.
    Device,
}

impl Blockage {
    pub(crate) fn of<C: AsRef<Links>>(order: &Order<C>, goal: &Goal) -> Self {
        let mut links = Vec::new();
        let mut next = match goal {
            Goal::Signal(signal) => signaller(order, signal, &mut links),
            Goal::Work(targets) => {
                let blocked = targets.iter().find(|target| target.work.clock().is_none());
                blocked.map(|target| Arc::clone(&target.work)).ok_or(Cause::Device)
            }
        };
        let mut visited = FxHashSet::default();
        let cause = loop {
            let timeline = match next {
                Ok(work) if visited.insert(work.timeline) => &order.timelines()[work.timeline],
                Ok(_) => break Cause::Cycle,
                Err(cause) => break cause,
            };
            let Some(head) = timeline.blocked.front() else { break Cause::Device };
            let waiter = Arc::clone(&head.so_far.work);
            next = match head.awaited.last() {
                Some(Awaited { work: Some(work), .. }) => {
                    links.push(Link::WaitsForWork(waiter, Arc::clone(work)));
                    Ok(Arc::clone(work))
                }
                Some(Awaited { signal, .. }) => {
                    links.push(Link::WaitsForSignal(waiter, signal.clone()));
                    signaller(order, signal, &mut links)
                }
                None => Err(Cause::Device),
            };
        };
        Self { links, cause }
    }

    /// Changes whenever one of the chain's commands gets past a wait.
    pub(crate) fn fingerprint(&self) -> Vec<(u64, u64)> {
        let mark = |link: &Link| match link {
            Link::SignalledBy(signal, work) | Link::WaitsForSignal(work, signal) => {
                (work.submitted, signal.id.bits())
            }
            Link::WaitsForWork(waiter, work) => (waiter.submitted, work.submitted),
        };
        self.links.iter().map(mark).collect()
    }
}

/// The blocked command that would signal `signal`.
fn signaller<C: AsRef<Links>>(
    order: &Order<C>,
    signal: &Signal,
    links: &mut Vec<Link>,
) -> Result<Arc<Work>, Cause> {
    let work = match signal.state.current() {
        Some(Source::Work(work)) if work.clock().is_none() => work,
        Some(_) => return Err(Cause::Device),
        None => {
            let blocked = order.timelines().iter().flat_map(|timeline| &timeline.blocked);
            let found = blocked.map(|it| &it.so_far).find(|it| it.command.as_ref().signals(signal));
            Arc::clone(&found.ok_or_else(|| Cause::NeverSignalled(signal.clone()))?.work)
        }
    };
    links.push(Link::SignalledBy(signal.clone(), Arc::clone(&work)));
    Ok(work)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::SignalState;
    use crate::order::testing::{Program, signals};

    #[test]
    fn a_counter_based_event_leads_to_each_wait_of_its_command_in_turn() {
        let mut program = Program::default();
        let gates = [program.event(), program.event()];
        let counter = Signal { state: SignalState::new(true, true), ..program.event() };
        program.submit(0, Links { waits: gates.iter().cloned().collect(), ..signals(&counter) });
        let goal = Goal::Signal(counter);
        let [first, second] = gates.map(|gate| {
            let blockage = Blockage::of(&program.order, &goal);
            assert!(matches!(&blockage.cause, Cause::NeverSignalled(it) if it.id == gate.id));
            program.submit(1, signals(&gate));
            blockage.fingerprint()
        });
        assert_ne!(first, second);
        let Blockage { links, cause } = Blockage::of(&program.order, &goal);
        assert!(links.is_empty() && matches!(cause, Cause::Device));
    }
}
