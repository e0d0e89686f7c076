//! The commands that a queue has in flight.
//!
//! Commands have positions 1, 2, 3.. and complete in that order. Each owns its claims. It
//! retires once, when the host has seen it complete, whether or not any user waits for it.
//!
//! A *silent* command signals no event, so the next event of the queue has to speak for it. A run of
//! them is given one as soon as anyone asks about it, and before any other kind of command. So a wait
//! for a silent command covers only others like it, and none of those waits for anything.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, OnceLock};

use level_zero_sys::Handle;
use smallvec::SmallVec;

use super::Lease;
use super::command::{Claims, CommandFlags, Held, Hold, IndirectLaunch, Kept, Source, Wait};
use super::submitter::Submitter;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::raw::{Edges, Operation, RawFence, RawList};
use crate::{Error, Result};

/// With this many commands in flight, the next one waits for a quarter of them.
pub(super) const DEPTH: usize = 512;
/// Every this-many-th command signals, which bounds how much later work a wait can cover.
const SIGNAL_INTERVAL: u64 = 32;

#[derive(Debug)]
pub(super) struct InFlight {
    /// Let go of only if nothing is pending.
    pub(super) submitter: ManuallyDrop<Submitter>,
    /// Takes the submitter when the queue ends. Events that must not outlive its list hold a share.
    remains: Arc<OnceLock<Submitter>>,
    /// The event of each command, or None if it is silent. Filled by `push`; drained from the front
    /// by `pass`.
    pub(super) pending: VecDeque<Option<Lease>>,
    owned: Owned,
    /// The position of the last command that has left `pending`.
    pub(super) retired: u64,
    pub(super) last_indirect: u64,
    /// The last command that did not flush the cache.
    pub(super) last_unflushed: u64,
    pub(super) depth: usize,
    pub(super) closed: bool,
    /// While the last command is silent, the event that `signal_last` would give it.
    unsent_signal: Option<Lease>,
}

/// What the pending commands own besides their events.
#[derive(Debug, Default)]
struct Owned {
    waits: Kept<Wait>,
    objects: Kept<Held>,
    launches: Kept<IndirectLaunch>,
}

/// What some commands owned until they retired. Dropping it takes other locks.
#[derive(Debug, Default)]
pub(super) struct Retired {
    signals: SmallVec<[Lease; 1]>,
    /// The immediate list that signalled those, if one did.
    list: Option<Held>,
    _waits: SmallVec<[Wait; 1]>,
    _objects: SmallVec<[Held; 1]>,
    _launches: SmallVec<[IndirectLaunch; 1]>,
}

/// Something to wait for, without the lock, that proves a position complete.
#[derive(Debug)]
pub(super) struct Milestone {
    pub(super) position: u64,
    proof: Proof,
}

#[derive(Debug)]
enum Proof {
    Event(Lease),
    Fence(Arc<RawFence>),
}

impl InFlight {
    pub(super) fn new(submitter: Submitter) -> Self {
        Self {
            submitter: ManuallyDrop::new(submitter),
            remains: Arc::default(),
            pending: VecDeque::new(),
            retired: 0,
            last_indirect: 0,
            last_unflushed: 0,
            depth: DEPTH,
            closed: false,
            owned: Owned::default(),
            unsent_signal: None,
        }
    }

    pub(super) fn last(&self) -> u64 {
        self.retired + self.pending.len() as u64
    }

    pub(super) fn is_full(&self) -> bool {
        self.pending.len() >= self.depth
    }

    /// None unless the command is pending.
    fn signal_at(&self, position: u64) -> Option<&Option<Lease>> {
        self.pending.get(position.checked_sub(self.retired + 1)? as usize)
    }

    /// The epoch of the last launch with indirect access, while that is pending.
    #[inline]
    pub(super) fn launch_epoch(&self) -> Option<u64> {
        self.owned.launches.newest().map(|launch| launch.epoch)
    }

    /// The user events that pending commands wait for.
    pub(super) fn user_events(&self) -> impl Iterator<Item = &Lease> {
        let waits = self.owned.waits.iter();
        waits.filter(|wait| matches!(wait.source, Source::User)).map(|wait| &wait.event)
    }

    /// Appends a command with `record`. It takes the claim of a launch unless the command is sure not
    /// to run, which a failure that poisons the context is not.
    #[inline]
    pub(super) fn push<'a>(
        &mut self,
        claims: &mut Claims,
        (signal, flags, origin): (&Lease, CommandFlags, Origin),
        objects: impl Iterator<Item = &'a dyn Hold>,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.closed {
            return Err(Error::closed());
        }
        let joins_run = flags.may_be_silent
            && claims.waits.is_empty()
            && self.submitter.in_order_list().is_some();
        if !joins_run && self.unsent_signal.is_some() {
            self.signal_last()?;
        }
        let position = self.last() + 1;
        let is_silent = joins_run && !position.is_multiple_of(SIGNAL_INTERVAL);
        let (list, is_ordered) = self.submitter.list(origin)?;
        if !is_ordered && let Some(Some(previous)) = self.pending.back() {
            claims.waits.push(Wait::for_command(previous.clone()));
        }
        // A driver writes a command's waits before the part that can fail, and leaves them there. So
        // if this append fails, they belong to the next command, which has the same position.
        let mut waits = SmallVec::<[_; 4]>::new();
        while let Some(wait) = claims.waits.pop() {
            waits.push(wait.event.raw().handle());
            self.owned.waits.push(position, wait);
        }
        let handle = if is_silent { Handle::NULL } else { signal.raw().handle() };
        let recorded = record(list, Edges { waits: &waits, signal: handle });
        if recorded.is_err() && signal.raw().context().caller().check_health().is_ok() {
            return recorded;
        }

        for object in objects {
            match self.owned.objects.newest() {
                Some(held) if object.is_kept_by(held) => self.owned.objects.extend_newest(position),
                _ => self.owned.objects.push(position, object.hold()),
            }
        }
        if flags.is_indirect {
            match claims.indirect.take() {
                Some(launch) => self.owned.launches.push(position, launch),
                None => self.owned.launches.extend_newest(position),
            }
            self.last_indirect = position;
        }
        if !flags.flushes {
            self.last_unflushed = position;
        }
        if is_silent {
            self.unsent_signal = Some(signal.clone());
            self.pending.push_back(None);
        } else {
            signal.will_fire();
            self.unsent_signal = None;
            self.pending.push_back(Some(signal.clone()));
        }
        recorded.map(|()| self.submitter.recorded(position))
    }

    /// Makes sure that the device has the command at `position`, and an event that speaks for it.
    pub(super) fn flush_through(&mut self, position: u64) -> Result<()> {
        if self.signal_at(position).is_some() && self.next_signal(position).is_none() {
            self.signal_last()?;
        }
        self.submitter.flush_through(position)
    }

    /// Gives the last command an event, if it is silent.
    pub(super) fn signal_last(&mut self) -> Result<()> {
        let (Some(signal), Some(last), Some(list)) =
            (&self.unsent_signal, self.pending.back_mut(), self.submitter.in_order_list())
        else {
            return Ok(());
        };
        list.caller().check_health()?;
        let edges = Edges { signal: signal.raw().handle(), ..Edges::NONE };
        // SAFETY: the list is immediate, and the event is kept until the last command retires.
        unsafe { list.append(&Operation::Barrier, edges) }?;
        signal.will_fire();
        *last = self.unsent_signal.take();
        Ok(())
    }

    /// The first event that speaks for the pending command at `position`, and whose it is.
    pub(super) fn next_signal(&self, position: u64) -> Option<(u64, &Lease)> {
        (position..)
            .map_while(|position| Some((position, self.signal_at(position)?)))
            .find_map(|(position, signal)| Some((position, signal.as_ref()?)))
    }

    /// The position that the host must see complete before `position` has retired.
    pub(super) fn retires_at(&self, position: u64) -> u64 {
        match &*self.submitter {
            Submitter::Batched(batcher) if position > self.retired => {
                batcher.end_of_batch(position)
            }
            _ => position,
        }
    }

    /// The milestone that retires the oldest `stride` commands, or the oldest batch.
    pub(super) fn oldest(&self, stride: u64) -> Option<Milestone> {
        match &*self.submitter {
            Submitter::Immediate { .. } => self.event_at(self.retired + stride),
            Submitter::Batched(batcher) => (batcher.oldest()).map(|(position, fence)| Milestone {
                position,
                proof: Proof::Fence(fence.clone()),
            }),
        }
    }

    /// Never one past `position` and its silent run: a later command may wait for something that
    /// comes after this wait.
    pub(super) fn next_towards(&mut self, position: u64) -> Result<Option<Milestone>> {
        self.flush_through(position)?;
        let fence = match &*self.submitter {
            Submitter::Immediate { .. } => None,
            Submitter::Batched(_) => self.oldest(1).filter(|oldest| oldest.position <= position),
        };
        Ok(fence.or_else(|| self.event_at(position)))
    }

    fn event_at(&self, position: u64) -> Option<Milestone> {
        let (position, signal) = self.next_signal(position)?;
        Some(Milestone { position, proof: Proof::Event(signal.clone()) })
    }

    /// The host has seen the milestone. Gives what the commands that retire with it owned.
    pub(super) fn pass(&mut self, Milestone { position, proof }: Milestone) -> Retired {
        let is_fence = matches!(proof, Proof::Fence(_));
        drop(proof);
        match &mut *self.submitter {
            // The driver may use all that a list names until the whole list has run.
            Submitter::Batched(_) if !is_fence => return Retired::default(),
            Submitter::Batched(batcher) => batcher.retire(position),
            Submitter::Immediate { .. } => {}
        }
        let count = position.saturating_sub(self.retired);
        let mut signals = SmallVec::with_capacity(count as usize);
        self.pending.drain(..count as usize).flatten().for_each(|signal| signals.push(signal));
        self.retired += count;
        if self.pending.len() < DEPTH {
            self.depth = DEPTH;
        }
        Retired {
            signals,
            list: matches!(*self.submitter, Submitter::Immediate { .. })
                .then(|| self.remains.hold()),
            _waits: self.owned.waits.release_through(self.retired),
            _objects: self.owned.objects.release_through(self.retired),
            _launches: self.owned.launches.release_through(self.retired),
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if self.pending.is_empty() {
            // SAFETY: nothing uses the field after this.
            let submitter = unsafe { ManuallyDrop::take(&mut self.submitter) };
            self.remains.get_or_init(|| submitter);
        } else {
            // Only a poisoned context ends with work pending, and that work may still run.
            mem::forget((mem::take(&mut self.pending), mem::take(&mut self.owned)));
            mem::forget(self.unsent_signal.take());
        }
    }
}

impl Retired {
    /// The device has written the events, so each reset misses the cache. Together, with no atomic
    /// operation between them, the misses overlap.
    pub(super) fn reset_signals(&self) {
        self.signals.iter().for_each(|signal| signal.retire(self.list.as_ref()));
    }
}

impl Milestone {
    pub(super) fn query(&self) -> Result<bool> {
        match &self.proof {
            Proof::Event(event) => event.raw().query(),
            Proof::Fence(fence) => fence.query(),
        }
    }

    pub(super) fn wait(&self, deadline: Deadline) -> Result<bool> {
        match &self.proof {
            Proof::Event(event) => event.raw().wait(deadline),
            Proof::Fence(fence) => fence.wait(deadline),
        }
    }
}
