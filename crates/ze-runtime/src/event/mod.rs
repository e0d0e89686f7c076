//! Events as users see them.

mod clock;
mod pool;
mod supply;

use std::time::Duration;

pub(crate) use clock::Clock;
pub use clock::Timing;
pub(crate) use pool::{EventPool, Lease};

use crate::deadline::Deadline;
use crate::queue::Ticket;
use crate::{Error, Result};

/// The completion of a command, or of something that the host signals.
///
/// An event only observes. Dropping or forgetting it changes nothing about the work, and its clones
/// may go to any thread.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) lease: Lease,
    pub(crate) signaller: Signaller,
}

#[derive(Clone, Debug)]
pub(crate) enum Signaller {
    Command(Ticket),
    User,
    Foreign,
}

/// An event that the host signals, to hold commands back until then.
///
/// Dropping it signals it, so that nothing waits for ever. The end of its context does too, if a
/// command waits for it.
///
/// ```
/// # ze_testing::run(|context| {
/// let queue = context.queue()?;
/// let gate = context.user_event()?;
/// let held = queue.wait_for([gate.event()])?;
/// assert!(!held.is_complete()?);
/// gate.signal()?;
/// held.wait()?;
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct UserEvent(Event);

impl Event {
    /// Blocks until the event is complete.
    ///
    /// # Errors
    ///
    /// If the driver fails. Nothing is known about the device after that, so the context is poisoned.
    pub fn wait(&self) -> Result<()> {
        self.wait_until(Deadline::Never).map(drop)
    }

    /// Blocks until the event is complete or `timeout` has passed, and says whether it is complete.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait).
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.wait_until(Deadline::after(timeout))
    }

    fn wait_until(&self, deadline: Deadline) -> Result<bool> {
        match &self.signaller {
            Signaller::Command(ticket) => ticket.wait(deadline),
            Signaller::User | Signaller::Foreign => self.lease.raw().wait(deadline),
        }
    }

    /// Says whether the event is complete, without blocking.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait).
    pub fn is_complete(&self) -> Result<bool> {
        match &self.signaller {
            Signaller::Command(ticket) => ticket.query(),
            Signaller::User | Signaller::Foreign => self.lease.raw().query(),
        }
    }

    /// Waits for the command, and says when the device ran it.
    ///
    /// # Errors
    ///
    /// If the event is not from a queue with [`profiling`](crate::QueueBuilder::profiling), or the
    /// driver fails.
    pub fn timing(&self) -> Result<Timing> {
        let clock = match &self.signaller {
            Signaller::Command(ticket) => ticket.clock(),
            Signaller::User | Signaller::Foreign => None,
        };
        let clock = clock.ok_or_else(|| {
            Error::misuse("only the events of a queue that was built with `profiling` have times")
        })?;
        // Until the command has run, a recycled event still holds the times of its last use.
        self.wait()?;
        Ok(clock.timing(self.lease.raw().timestamps()?))
    }
}

impl UserEvent {
    #[inline]
    pub(crate) fn new(lease: Lease) -> Self {
        Self(Event { lease, signaller: Signaller::User })
    }

    /// The side that commands and threads wait for.
    pub fn event(&self) -> &Event {
        &self.0
    }

    /// Completes the event. Doing so again has no effect.
    ///
    /// # Errors
    ///
    /// If the driver fails; the event can then be signalled again.
    pub fn signal(&self) -> Result<()> {
        self.0.lease.signal_from_host()
    }
}

impl Drop for UserEvent {
    #[inline]
    fn drop(&mut self) {
        if self.0.lease.is_watched()
            && let Err(failure) = self.signal()
        {
            // Those who wait for it would wait for ever.
            self.0.lease.raw().context().caller().poison(&failure);
        }
    }
}
