//! Shorthand for the tests of this module: an order whose commands are nothing but their links.

use std::sync::Arc;

use ze_report::ObjectKind;

use super::{Links, Order, Sequence, Signal, SignalState, Target, Work};
use crate::names::{Id, Origin, Site, What};

#[derive(Debug)]
pub(super) struct Command(Links);

impl AsRef<Links> for Command {
    fn as_ref(&self) -> &Links {
        &self.0
    }
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub order: Order<Command>,
    tick: u64,
}

impl Program {
    pub(super) fn event(&mut self) -> Signal {
        self.tick += 1;
        let id = Id::new(ObjectKind::Event, self.tick);
        Signal { id, created: Site::THIS_CALL, state: SignalState::new(false, false) }
    }

    /// Submits a command to the list with this number, and orders all that can be.
    pub(super) fn submit(&mut self, list: u64, links: Links) -> Arc<Work> {
        self.tick += 1;
        let origin = Origin {
            what: What::Plain("a command"),
            stream: Id::new(ObjectKind::CommandList, list),
            appended_at: Site::THIS_CALL,
            submitted_at: Site::THIS_CALL,
        };
        let work = self.order.push(Command(links), (origin, self.tick), false);
        while self.order.next_ordered().is_some() {}
        work
    }

    /// Submits a command with no events, which may overlap the earlier ones of its list.
    pub(super) fn unordered(&mut self, list: u64) -> Arc<Work> {
        self.submit(list, Links::default())
    }

    /// Submits a command with no events, which follows the earlier ones of its list.
    pub(super) fn in_order(&mut self, list: u64) -> Arc<Work> {
        self.submit(list, Links { sequence: Sequence::AfterAll, ..Links::default() })
    }

    /// Lets the host see the end of one command.
    pub(super) fn see(&mut self, work: &Arc<Work>) {
        self.order.learn(&Target::alone(work));
    }
}

pub(super) fn signals(event: &Signal) -> Links {
    Links { signal: Some(event.clone()), ..Links::default() }
}

pub(super) fn waits_for(event: &Signal) -> Links {
    Links { waits: [event.clone()].into(), ..Links::default() }
}
