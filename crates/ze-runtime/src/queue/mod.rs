//! Queues, and the one path by which every command is submitted.

mod backlog;
mod builder;
mod caches;
mod command;
mod engine;
mod hazards;
mod needs;
mod set;
mod ticket;
mod track;
mod transfer;

use std::sync::Arc;

pub use builder::{QueueBuilder, QueueMode};
pub(crate) use caches::Caches;
use caches::CatchUp;
use command::Claims;
pub(crate) use command::{Held, Hold};
pub(crate) use engine::{Batcher, Engine};
pub(crate) use hazards::{Access, Hazards};
pub(crate) use needs::{Home, Needs, Use};
pub(crate) use set::QueueSet;
use smallvec::SmallVec;
pub(crate) use ticket::Ticket;
use track::Track;

use crate::event::Signaller;
use crate::raw::{Edges, Flavor, Operation, RawList};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::{Context, Event, Result};

/// A stream of commands that one device runs in order.
///
/// A command also waits for the commands of other queues that write what it uses, or read what it
/// writes. It keeps all that it uses alive, so buffers, events and the queue itself may be dropped
/// at any time. Threads may share a queue.
///
/// ```
/// # ze_testing::run(|context| {
/// let (upload, download) = (context.queue()?, context.queue()?);
/// let numbers = upload.upload(&[1_u32, 2, 3])?;
/// assert_eq!(download.read(&numbers)?, [1, 2, 3]);
/// # Ok(()) });
/// ```
///
/// With 512 commands in flight, the next one waits up to a second for room.
///
/// # Errors
///
/// A command that fails will not run, unless the failure poisons the context. Every method fails once
/// the context is poisoned or closed.
#[derive(Debug)]
pub struct Queue {
    track: Arc<Track>,
    /// Of the events of commands that need not flush.
    flavor: Flavor,
    /// The widest pattern that the engine fills with.
    widest_pattern: usize,
    runs_kernels: bool,
    /// Whether the driver may still do a small copy with the CPU, inside the append.
    copies_with_cpu: AtomicBool,
    /// Set when a copy-only queue is made; taken by the command that no longer needs it.
    catch_up: Mutex<Option<Arc<CatchUp>>>,
    context: Context,
}

impl Queue {
    /// The context, on this queue's device.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// An event that completes after every earlier command of this queue.
    #[track_caller]
    pub fn barrier(&self) -> Result<Event> {
        self.wait_for([])
    }

    /// Holds every later command back until `events` are complete. The host does not wait.
    #[track_caller]
    pub fn wait_for<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Result<Event> {
        let events = SmallVec::<[_; 4]>::from_iter(events);
        // A wait for a counter-based event flushes by itself.
        let flushes = self.flavor != Flavor::Counter;
        let needs = Needs { after: &events, flushes, ..Needs::new(&[]) };
        // SAFETY: a barrier names nothing but its events.
        unsafe { self.submit(needs, Operation::Barrier) }
    }

    /// Sends the commands that a batched queue has collected to the device.
    pub fn flush(&self) -> Result<()> {
        self.track.flush()
    }

    /// Blocks until every command so far is complete and has let go of what it used.
    pub fn finish(&self) -> Result<()> {
        self.track.finish()?;
        self.context.shared.heap.release_surplus();
        self.context.shared.raw.caller().check_health()
    }

    pub(crate) fn runs_kernels(&self) -> bool {
        self.runs_kernels
    }

    pub(crate) fn with_engine<T>(&self, visit: impl FnOnce(&mut Engine) -> T) -> T {
        self.track.with_engine(visit)
    }

    /// # Safety
    ///
    /// `needs` must cover all that `operation` names, and the operation must stay within it.
    unsafe fn submit(&self, needs: Needs<'_>, operation: Operation<'_>) -> Result<Event> {
        // SAFETY: the command will own what `needs` lists, and wait for conflicting work.
        self.submit_with(needs, |list, edges| unsafe { list.append(operation, edges) })
    }

    /// Orders a command after its conflicts and makes it own `needs`. `record` appends it.
    pub(crate) fn submit_with(
        &self,
        needs: Needs<'_>,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<Event> {
        let shared = &*self.context.shared;
        shared.raw.caller().check_health()?;
        needs.check(&self.context)?;
        if self.track.make_room(|| shared.heap.may_wait())? || !shared.reuse_memory {
            shared.heap.release_surplus();
        }

        let mut claims = Claims::default();
        let catch_up = if self.runs_kernels { None } else { self.catch_up.lock().clone() };
        let has_caught_up = catch_up.as_ref().is_some_and(|it| it.is_last());
        match catch_up {
            Some(catch_up) => self.put_after(&mut claims, &catch_up.flusher.flush_cache(needs)?)?,
            None => self.put_after_dependencies(&mut claims, needs)?,
        }
        claims.indirect = needs.is_indirect.then(|| shared.heap.begin_indirect_launch());

        let take_signal = || {
            let flushing = self.flavor.flushing();
            let must_flush = needs.must_flush() || shared.caches.flush_always();
            let flavor = if must_flush { flushing } else { self.flavor };
            Ok((shared.events(flavor).take(needs.origin)?, flavor == flushing))
        };
        let (ticket, signal) = self.track.submit(claims, needs, take_signal, record)?;
        let accesses = needs.uses.iter().filter_map(|used| used.access);
        accesses.for_each(|(hazards, access)| hazards.record(access, &ticket));
        if has_caught_up {
            let finished = self.catch_up.lock().take();
            drop(finished);
        }
        Ok(Event { lease: signal, signaller: Signaller::Command(ticket) })
    }

    /// Flushes the cache, once all that a command with these `needs` would wait for is complete.
    fn flush_cache(&self, needs: Needs<'_>) -> Result<Event> {
        let mut claims = Claims::default();
        self.track.make_room(|| self.context.shared.heap.may_wait())?;
        self.put_after_dependencies(&mut claims, needs)?;
        let take_signal =
            || Ok((self.context.shared.events(Flavor::Plain).take(needs.origin)?, true));
        let barrier = Needs { uses: &[], ..needs };
        // SAFETY: a barrier names nothing but its events.
        let record = |list: &mut RawList, edges: Edges<'_>| unsafe {
            list.append(Operation::Barrier, edges)
        };
        let (ticket, lease) = self.track.submit(claims, barrier, take_signal, record)?;
        Ok(Event { lease, signaller: Signaller::Command(ticket) })
    }

    fn put_after_dependencies(&self, command: &mut Claims, needs: Needs<'_>) -> Result<()> {
        needs.after.iter().try_for_each(|event| self.put_after(command, event))?;
        for (hazards, access) in needs.uses.iter().filter_map(|used| used.access) {
            for ticket in hazards.conflicts(access, &self.track).iter() {
                self.put_after_command(command, ticket)?;
            }
        }
        Ok(())
    }

    fn put_after(&self, command: &mut Claims, event: &Event) -> Result<()> {
        match &event.signaller {
            Signaller::Command(ticket) => return self.put_after_command(command, ticket),
            Signaller::User => {
                // Before the device waits for it, or another thread might begin to wait for the device.
                event.lease.hold_gate(|| self.context.shared.heap.close_gate());
                command.gates.push(event.lease.clone());
            }
            // Nobody tells us when it is signalled, so it counts as closed until the command retires.
            Signaller::Foreign => {
                command.held.push(Held::Object(Arc::new(self.context.shared.heap.close_gate())));
            }
        }
        command.waits.push(event.lease.clone());
        Ok(())
    }

    fn put_after_command(&self, command: &mut Claims, earlier: &Ticket) -> Result<()> {
        if !self.track.issued(earlier) {
            command.waits.extend(earlier.pending_signal()?);
        }
        Ok(())
    }
}

impl Drop for Queue {
    /// The context keeps the track until its work is done.
    fn drop(&mut self) {
        self.track.close();
        // If this fails, the next wait for one of the commands tries again, and reports.
        let _ = self.track.flush();
        self.context.shared.queues.prune();
    }
}
