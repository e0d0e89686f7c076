//! Events as users see them.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};
use std::time::Duration;

use crate::deadline::Deadline;
use crate::progress::{Lease, Ticket};
use crate::watcher::Until;
use crate::{Error, Result, Timing};

/// The completion of a command, or of something that the host signals.
///
/// An event only observes. Dropping or forgetting it changes nothing about the work, and its clones
/// may go to any thread. `event.await` and `(&event).await` wait without blocking, on any executor.
#[derive(Clone)]
pub struct Event {
    pub(crate) lease: Lease,
    pub(crate) signaller: Signaller,
}

#[derive(Clone, Debug)]
pub(crate) enum Signaller {
    Command(Ticket),
    User,
    Foreign,
    /// A command of a graph, which has no completion of its own.
    Recorded,
}

/// The future that awaiting an [`Event`] gives. Dropping or forgetting it changes nothing about the work.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct EventFuture(Until);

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

    pub(crate) fn command(&self) -> Option<&Ticket> {
        if let Signaller::Command(ticket) = &self.signaller { Some(ticket) } else { None }
    }

    fn wait_until(&self, deadline: Deadline) -> Result<bool> {
        match &self.signaller {
            Signaller::Command(ticket) => ticket.wait(deadline),
            Signaller::User | Signaller::Foreign => self.lease.raw().wait(deadline),
            Signaller::Recorded => Err(Error::recorded_event()),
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
            Signaller::Recorded => Err(Error::recorded_event()),
        }
    }

    /// Waits for the command, and says when the device ran it.
    ///
    /// # Errors
    ///
    /// If the event is not from a queue with [`profiling`](crate::QueueBuilder::profiling), or the
    /// driver fails.
    pub fn timing(&self) -> Result<Timing> {
        let clock = self.command().and_then(Ticket::clock).ok_or_else(|| {
            Error::misuse("only the events of a queue that was built with `profiling` have times")
        })?;
        // Until the command has run, a recycled event still holds the times of its last use.
        self.wait()?;
        Ok(clock.timing(self.lease.raw().timestamps()?))
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture(match &self.signaller {
            Signaller::Command(ticket) => ticket.completion(),
            Signaller::User | Signaller::Foreign | Signaller::Recorded => {
                let (watcher, event) =
                    (self.lease.raw().context().caller().watcher(), self.clone());
                watcher.until(None, move || event.is_complete())
            }
        })
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        (&self).into_future()
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(context)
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
    #[inline]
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

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:p})", self.lease.raw().handle().0)
    }
}
