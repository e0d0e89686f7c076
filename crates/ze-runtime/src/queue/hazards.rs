//! Which commands a new use of a buffer or image must come after.
//!
//! A write borrows its buffer mutably, so no other use can slip in between asking for the conflicts
//! and recording the new command.

use smallvec::SmallVec;

use super::ticket::Ticket;
use super::track::Track;
use crate::Result;
use crate::deadline::Deadline;
use crate::sync::SpinLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Debug, Default)]
pub(crate) struct Hazards(SpinLock<Uses>);

#[derive(Debug, Default)]
struct Uses {
    writer: Option<Ticket>,
    /// The last reader on each queue since the writer.
    readers: Vec<Ticket>,
}

impl Hazards {
    /// The conflicting commands that a command of `track` does not follow anyway.
    #[inline]
    pub(super) fn conflicts(&self, access: Access, track: &Track) -> SmallVec<[Ticket; 2]> {
        self.select(access, |ticket| !track.issued(ticket) && !ticket.is_known_complete())
    }

    pub(super) fn record(&self, access: Access, ticket: &Ticket) {
        let Uses { writer, readers } = &mut *self.0.lock();
        match access {
            Access::Read => {
                if !readers.iter_mut().any(|old| old.advance_to(ticket)) {
                    readers.retain(|old| !old.is_known_complete());
                    readers.push(ticket.clone());
                }
            }
            Access::Write => {
                readers.clear();
                if !writer.as_mut().is_some_and(|old| old.advance_to(ticket)) {
                    *writer = Some(ticket.clone());
                }
            }
        }
    }

    /// Waits until the host may access the object.
    pub(crate) fn wait(&self, access: Access) -> Result<()> {
        let conflicts = self.select(access, |ticket| !ticket.is_known_complete());
        conflicts.iter().try_for_each(|it| it.wait(Deadline::Never).map(drop))
    }

    /// The last commands that used the object.
    pub(crate) fn last_uses(&self) -> SmallVec<[Ticket; 2]> {
        self.select(Access::Write, |_| true)
    }

    #[inline]
    fn select(&self, access: Access, wanted: impl Fn(&Ticket) -> bool) -> SmallVec<[Ticket; 2]> {
        let uses = self.0.lock();
        let readers = if access == Access::Write { &uses.readers[..] } else { &[] };
        let mut selected = SmallVec::new();
        for ticket in uses.writer.iter().chain(readers).filter(|ticket| wanted(ticket)) {
            selected.push(ticket.clone());
        }
        selected
    }
}
