//! The commands that a queue has in flight.
//!
//! Commands have positions 1, 2, 3.. and complete in that order. Each owns its claims. It
//! retires once, when the host has seen it complete, whether or not any user waits for it.

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;

use smallvec::SmallVec;

use super::Lease;
use super::command::{Claims, Command, Hold, IndirectLaunch, Traits};
use super::engine::Engine;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::raw::{Edges, RawFence, RawList};
use crate::{Error, Result};

/// With this many commands in flight, the next one waits for a quarter of them.
pub(super) const DEPTH: usize = 512;

#[derive(Debug)]
pub(super) struct Backlog {
    /// Dropped only if nothing is pending.
    pub(super) engine: ManuallyDrop<Engine>,
    /// Filled by `push`; drained from the front by `pass`.
    pub(super) pending: VecDeque<Command>,
    /// The position of the last command that has left `pending`.
    pub(super) retired: u64,
    pub(super) last_indirect: u64,
    /// The last command that did not flush the cache.
    pub(super) last_unflushed: u64,
    pub(super) depth: usize,
    pub(super) closed: bool,
    /// A driver writes a command's waits before the part that can fail, and leaves them there. So
    /// an append that fails puts its waits and gates here, and the next command takes them over.
    stranded: (Vec<Lease>, Vec<Lease>),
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

impl Backlog {
    pub(super) fn new(engine: Engine) -> Self {
        Self {
            engine: ManuallyDrop::new(engine),
            pending: VecDeque::new(),
            retired: 0,
            last_indirect: 0,
            last_unflushed: 0,
            depth: DEPTH,
            closed: false,
            stranded: Default::default(),
        }
    }

    pub(super) fn last(&self) -> u64 {
        self.retired + self.pending.len() as u64
    }

    pub(super) fn is_full(&self) -> bool {
        self.pending.len() >= self.depth
    }

    pub(super) fn command(&self, position: u64) -> Option<&Command> {
        self.pending.get(position.checked_sub(self.retired + 1)? as usize)
    }

    /// The claim of the last launch with indirect access, while that is pending.
    #[inline]
    pub(super) fn last_launch(&mut self) -> Option<&mut Option<IndirectLaunch>> {
        let index = self.last_indirect.checked_sub(self.retired + 1)?;
        Some(&mut self.pending.get_mut(index as usize)?.claims.indirect)
    }

    /// Appends a command with `record`. It takes the claims unless the command is sure not to run,
    /// which a failure that poisons the context is not.
    #[inline]
    pub(super) fn push<'a>(
        &mut self,
        claims: &mut Claims,
        (signal, traits, origin): (&Lease, Traits, Origin),
        objects: impl Iterator<Item = &'a dyn Hold> + Clone,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.closed {
            return Err(Error::closed());
        }
        let (list, is_ordered) = self.engine.list(origin)?;
        if !is_ordered {
            claims.waits.extend(self.pending.back().map(|previous| previous.signal.clone()));
        }
        let mut waits = SmallVec::<[_; 4]>::new();
        claims.waits.iter().for_each(|event| waits.push(event.raw().handle()));
        let recorded = record(list, Edges { waits: &waits, signal: signal.raw().handle() });
        let (waits, gates) = &mut self.stranded;
        if recorded.is_err() && signal.raw().context().caller().check_health().is_ok() {
            waits.extend(claims.waits.drain(..));
            gates.append(&mut claims.gates);
            return recorded;
        }
        if !waits.is_empty() {
            claims.waits.extend(waits.drain(..));
            claims.gates.append(gates);
        }

        let position = self.last() + 1;
        claims.hold(objects, self.pending.back_mut().map(|previous| &mut previous.claims));
        if traits.is_indirect {
            claims.indirect = claims.indirect.take().or_else(|| self.last_launch()?.take());
            self.last_indirect = position;
        }
        if !traits.flushes {
            self.last_unflushed = position;
        }
        signal.will_fire();
        self.pending.push_back(Command { signal: signal.clone(), claims: mem::take(claims) });
        recorded.map(|()| self.engine.recorded(position))
    }

    /// The position that the host must see complete before `position` has retired.
    pub(super) fn retires_at(&self, position: u64) -> u64 {
        match &*self.engine {
            Engine::Batched(batcher) if position > self.retired => batcher.end_of_batch(position),
            _ => position,
        }
    }

    /// The milestone that retires the oldest `stride` commands, or the oldest batch.
    pub(super) fn oldest(&self, stride: u64) -> Option<Milestone> {
        match &*self.engine {
            Engine::Immediate { .. } => self.event_at(self.retired + stride),
            Engine::Batched(batcher) => (batcher.oldest()).map(|(position, fence)| Milestone {
                position,
                proof: Proof::Fence(fence.clone()),
            }),
        }
    }

    /// Never one past `position`: a later command may wait for something that comes after this wait.
    pub(super) fn next_towards(&mut self, position: u64) -> Result<Option<Milestone>> {
        self.engine.flush_through(position)?;
        let fence = match &*self.engine {
            Engine::Immediate { .. } => None,
            Engine::Batched(_) => self.oldest(1).filter(|oldest| oldest.position <= position),
        };
        Ok(fence.or_else(|| self.event_at(position)))
    }

    fn event_at(&self, position: u64) -> Option<Milestone> {
        Some(Milestone { position, proof: Proof::Event(self.command(position)?.signal.clone()) })
    }

    /// The host has seen the milestone. Gives the commands that retire with it.
    pub(super) fn pass(
        &mut self,
        Milestone { position, proof }: Milestone,
    ) -> SmallVec<[Command; 1]> {
        let is_fence = matches!(proof, Proof::Fence(_));
        drop(proof);
        match &mut *self.engine {
            // The driver may use all that a list names until the whole list has run.
            Engine::Batched(_) if !is_fence => return SmallVec::new(),
            Engine::Batched(batcher) => batcher.retire(position),
            Engine::Immediate { .. } => {}
        }
        let count = position.saturating_sub(self.retired);
        let retired = self.pending.drain(..count as usize).collect();
        self.retired += count;
        if self.pending.len() < DEPTH {
            self.depth = DEPTH;
        }
        retired
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        if self.pending.is_empty() {
            // SAFETY: nothing uses the field after this.
            unsafe { ManuallyDrop::drop(&mut self.engine) };
        } else {
            // Only a poisoned context ends with work pending, and that work may still run.
            mem::forget((mem::take(&mut self.pending), mem::take(&mut self.stranded)));
        }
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
