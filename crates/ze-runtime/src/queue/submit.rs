//! The one path by which every command reaches a list.

use std::fmt::Debug;
use std::sync::Arc;

use super::Dependencies;
use super::catch_up::CatchUp;
use super::dependencies::UseSummary;
use crate::event::Signaller;
use crate::progress::{Claims, CommandFlags, Source, Ticket, Tickets, Wait};
use crate::raw::{Edges, Operation, RawList};
use crate::{Error, Event, Queue, Result};

/// What a command does, apart from what it waits for and signals.
pub(crate) trait Work: Debug {
    /// # Safety
    ///
    /// As for [`RawList::append`].
    unsafe fn append(&self, list: &mut RawList, edges: Edges<'_>) -> Result<()>;

    /// The same as an owned value, for a graph.
    fn keep(&self) -> KeptWork;
}

pub(crate) type KeptWork = Arc<dyn Work + Send + Sync>;

impl Work for Operation {
    #[inline]
    unsafe fn append(&self, list: &mut RawList, edges: Edges<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { list.append(self, edges) }
    }

    fn keep(&self) -> KeptWork {
        Arc::new(*self)
    }
}

impl Queue {
    /// Runs `work`, or adds it to the graph that is being recorded.
    ///
    /// # Safety
    ///
    /// `deps` must cover all that `work` names, and the work must stay within it.
    #[inline]
    pub(crate) unsafe fn submit(&self, deps: Dependencies<'_>, work: &impl Work) -> Result<Event> {
        match &self.recording {
            Some(recording) => recording.add(&self.context, deps, work),
            // SAFETY: what `deps` lists will be kept alive, and conflicting work waited for.
            None => self.submit_with(deps, |list, edges| unsafe { work.append(list, edges) }),
        }
    }

    /// Orders a command after its conflicts and makes it own `deps`. `record` appends it.
    #[inline]
    pub(crate) fn submit_with(
        &self,
        deps: Dependencies<'_>,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<Event> {
        let shared = &*self.context.shared;
        shared.raw.caller().check_health()?;
        let summary = deps.check(&self.context)?;
        let may_block = deps.may_block && self.context.may_block;
        self.make_room(may_block)?;
        if deps.is_indirect && may_block {
            shared.heap.yield_to_frees();
        }
        let _one_at_a_time = summary.is_aliased.then(|| shared.aliased_submissions.lock());

        let catch_up = if self.runs_kernels { None } else { self.catch_up.lock().clone() };
        match catch_up {
            None => self.append(&deps, &deps, summary, record),
            Some(catch_up) => self.append_after_flush(&catch_up, deps, summary, record),
        }
    }

    #[cold]
    fn append_after_flush(
        &self,
        catch_up: &CatchUp,
        deps: Dependencies<'_>,
        summary: UseSummary,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<Event> {
        let is_last = catch_up.is_last();
        catch_up.flusher.make_room(false)?;
        let flush = Dependencies { uses: &[], flushes: true, ..deps };
        // SAFETY: a barrier names nothing but its events.
        let barrier = |list: &mut RawList, edges: Edges<'_>| unsafe {
            list.append(&Operation::Barrier, edges)
        };
        let flushed =
            catch_up.flusher.append(&deps, &flush, flush.check(&self.context)?, barrier)?;
        let event = self.append(
            &Dependencies { uses: &[], after: &[&flushed], ..deps },
            &deps,
            summary,
            record,
        )?;
        let _finished = self.catch_up.lock().take_if(|_| is_last);
        Ok(event)
    }

    #[inline]
    fn make_room(&self, may_block: bool) -> Result<()> {
        let shared = &*self.context.shared;
        let may_wait = || may_block && shared.heap.may_wait();
        if self.state.make_room(may_wait)? || !shared.reuse_memory {
            shared.heap.release_surplus();
        }
        Ok(())
    }

    /// Appends a command that waits for what `follows` would, and has these `deps`.
    #[inline]
    fn append(
        &self,
        follows: &Dependencies<'_>,
        deps: &Dependencies<'_>,
        summary: UseSummary,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<Event> {
        let shared = &*self.context.shared;
        // Declared before the appender, so that refused claims are dropped after the unlock.
        let (mut claims, mut conflicts) = (Claims::default(), Tickets::default());
        self.find_dependencies(follows, &mut claims, &mut conflicts)?;

        let appender = self.state.appender();
        let flushing = self.flavor.flushing();
        let must_flush = summary.must_flush || shared.caches.flush_always();
        let flavor = if must_flush { flushing } else { self.flavor };
        let signal = shared.events(flavor).take(deps.origin)?;
        if deps.is_indirect && !appender.launch_epoch().is_some_and(|it| shared.heap.is_open(it)) {
            claims.indirect = Some(shared.heap.begin_launch());
        }
        let flags = CommandFlags {
            is_indirect: deps.is_indirect,
            flushes: flavor == flushing,
            // The host waits for a command on its memory in particular, which may itself be polling it.
            may_be_silent: deps.is_detached && !summary.reaches_host,
        };
        let note = |ticket: &Ticket| deps.accesses().for_each(|(it, span)| it.record(span, ticket));
        let command = (&signal, flags, deps.origin);
        let ticket = appender.push(&mut claims, command, deps.objects(), record, note)?;

        conflicts.iter().for_each(|conflict| self.followed.lock().add(conflict));
        self.state.id().note_use();
        Ok(Event { lease: signal, signaller: Signaller::Command(ticket) })
    }

    /// Finds the commands of other queues that `deps` conflicts with, and claims all events to wait for.
    #[inline]
    fn find_dependencies(
        &self,
        deps: &Dependencies<'_>,
        claims: &mut Claims,
        commands: &mut Tickets,
    ) -> Result<()> {
        let (heap, queue) = (&self.context.shared.heap, self.state.id());
        deps.after.iter().try_for_each(|event| self.put_after(event, claims, commands))?;
        deps.accesses().for_each(|(hazards, span)| hazards.add_conflicts(span, queue, commands));
        if deps.is_indirect {
            heap.add_inherited(queue, commands);
        }
        commands.iter().try_for_each(|command| self.follow(command, claims))
    }

    #[inline(never)]
    fn follow(&self, command: &Ticket, claims: &mut Claims) -> Result<()> {
        if !self.followed.lock().covers(command) {
            claims.waits.extend(command.pending_signal()?.map(Wait::for_command));
        }
        Ok(())
    }

    #[inline(never)]
    fn put_after(&self, event: &Event, claims: &mut Claims, commands: &mut Tickets) -> Result<()> {
        let pending_host_events = self.context.shared.heap.pending_host_events();
        let source = match &event.signaller {
            Signaller::Command(ticket) if ticket.queue() == self.state.id() => return Ok(()),
            Signaller::Command(ticket) => {
                commands.add(ticket);
                return Ok(());
            }
            Signaller::Recorded => return Err(Error::recorded_event()),
            Signaller::User => {
                // Before the device waits for it, or another thread might begin to wait for the device.
                event.lease.note_awaited(|| pending_host_events.add());
                Source::User
            }
            Signaller::Foreign => Source::Foreign(pending_host_events.add()),
        };
        claims.waits.push(Wait { event: event.lease.clone(), source });
        Ok(())
    }
}
