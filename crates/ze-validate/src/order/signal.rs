//! The state behind an event or a fence, as far as commands have been ordered.
//!
//! An ordinary event goes through generations: a signal, then a reset. A wait binds to one
//! generation, and learns what that signaller knew and no more.
//!
//! A counter-based event is never reset. Each append that signals it gives it a new state, which
//! points at the latest submission of that command. A wait keeps the state that it found when it was
//! appended, as on Intel's driver.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::clock::Clock;
use super::uses::{Target, Use, Uses};
use super::work::Work;
use crate::names::{Id, Site};

/// How many generations that the device has reset are told apart: the latest, and the first whose
/// reset the host has not seen. A command that does not know of a reset is a finding whichever it
/// binds to.
const PAST_GENERATIONS: usize = 4;

/// What signalled an event.
#[derive(Clone, Debug)]
pub(super) enum Source {
    /// The host, with what it knew, at times of the device's clock.
    Host {
        clock: Clock,
        times: Range<u64>,
        site: Option<Site>,
    },
    Work(Arc<Work>),
}

impl Source {
    fn site(&self) -> Option<Site> {
        match self {
            Self::Host { site, .. } => *site,
            Self::Work(work) => Some(work.origin.appended_at),
        }
    }
}

#[derive(Debug)]
pub struct SignalState {
    pub is_counter_based: bool,
    generations: Mutex<Generations>,
}

#[derive(Debug, Default)]
struct Generations {
    current: Option<Source>,
    /// The commands that are bound to `current`. A reset has to come after their start.
    waiters: Uses,
    /// Earlier signals, oldest first, each with the command that reset it. Whoever does not know of
    /// that reset may still see the signal.
    past: VecDeque<(Source, Arc<Work>)>,
    last_reset: Option<Arc<Work>>,
}

impl Generations {
    /// The oldest signal whose reset `clock` does not know of, and that reset.
    fn stale_for(&self, clock: &Clock) -> Option<&(Source, Arc<Work>)> {
        self.past.iter().find(|(_, reset)| !reset.has_finished_for(clock))
    }
}

impl SignalState {
    pub(crate) fn new(is_counter_based: bool, is_signalled: bool) -> Arc<Self> {
        let birth = || Source::Host { clock: Clock::default(), times: 0..0, site: None };
        let generations = Generations { current: is_signalled.then(birth), ..Default::default() };
        Arc::new(Self { is_counter_based, generations: Mutex::new(generations) })
    }

    /// Resets it from the host.
    pub fn clear(&self) {
        *self.generations.lock() = Generations::default();
    }

    /// When what signalled it began and ended, if that has run.
    pub fn times(&self) -> Option<Range<u64>> {
        match self.generations.lock().current.as_ref()? {
            Source::Host { times, .. } => Some(times.clone()),
            Source::Work(work) => work.times(),
        }
    }

    /// A state that keeps the present signal through later resets. `None` unless that signal has
    /// happened for `clock`.
    pub(crate) fn frozen_for(&self, clock: &Clock) -> Option<Arc<Self>> {
        let is_late =
            |it: &Source| matches!(it, Source::Work(work) if !work.has_finished_for(clock));
        let current = Some(self.current().filter(|source| !is_late(source))?);
        let generations = Mutex::new(Generations { current, ..Default::default() });
        Some(Arc::new(Self { is_counter_based: self.is_counter_based, generations }))
    }

    /// Whether it is signalled only because it was made so.
    pub fn is_as_born(&self) -> bool {
        matches!(self.generations.lock().current, Some(Source::Host { site: None, .. }))
    }

    /// A reset on the device that `host` does not know of. Until it does, it cannot tell the signal
    /// before that reset from a later one.
    pub fn unseen_reset(&self, host: &Clock) -> Option<Arc<Work>> {
        self.generations.lock().stale_for(host).map(|(_, reset)| Arc::clone(reset))
    }

    pub(super) fn current(&self) -> Option<Source> {
        self.generations.lock().current.clone()
    }

    /// The signal that a wait of the host may be ended by.
    pub(super) fn earliest_for(&self, host: &Clock) -> Option<Source> {
        let generations = self.generations.lock();
        generations
            .stale_for(host)
            .map(|(source, _)| source)
            .or(generations.current.as_ref())
            .cloned()
    }

    pub(super) fn point_at(&self, work: &Arc<Work>) {
        self.generations.lock().current = Some(Source::Work(Arc::clone(work)));
    }
}

/// An event or a fence as a command names it. The state outlives the handle.
#[derive(Clone, Debug)]
pub struct Signal {
    pub id: Id,
    pub created: Site,
    pub state: Arc<SignalState>,
}

/// A use of an event that leaves its state open.
#[derive(Debug)]
pub enum Hazard {
    /// It was signalled while it was signalled.
    SignalledTwice { signal: Signal, first: Option<Site>, second: Option<Site> },
    /// Nothing orders a reset on the device against a wait for it, or else a signal of it.
    UnorderedReset { signal: Signal, reset: Arc<Work>, other: Option<Site>, is_wait: bool },
}

impl Signal {
    /// Signals an ordinary event, for a signaller that knows `clock`.
    pub(super) fn raise(&self, source: Source, clock: &Clock, hazards: &mut Vec<Hazard>) {
        let mut state = self.state.generations.lock();
        if let Some(reset) = state.last_reset.as_ref().filter(|it| !it.has_finished_for(clock)) {
            hazards.push(self.unordered(reset, source.site(), false));
        }
        if let Some(first) = &state.current {
            let (signal, first, second) = (self.clone(), first.site(), source.site());
            hazards.push(Hazard::SignalledTwice { signal, first, second });
        }
        // The host's signal is there at once, while the device's may still be to come.
        if state.current.is_none() || matches!(source, Source::Host { .. }) {
            state.current = Some(source);
        }
    }

    /// Resets an ordinary event from the device, for a command that knows `clock`.
    pub(super) fn lower(
        &self,
        reset: &Arc<Work>,
        [clock, host]: [&Clock; 2],
        hazards: &mut Vec<Hazard>,
    ) {
        let mut state = self.state.generations.lock();
        if let Some(waiter) = mem::take(&mut state.waiters).unknown_to(clock).next() {
            hazards.push(self.unordered(reset, Some(waiter.work.origin.appended_at), true));
        }
        if let Some(source) = state.current.take() {
            if matches!(&source, Source::Work(work) if !work.has_finished_for(clock)) {
                hazards.push(self.unordered(reset, source.site(), false));
            }
            if state.past.len() == PAST_GENERATIONS {
                let is_first_unseen = !state.past[0].1.has_finished_for(host);
                state.past.remove(usize::from(is_first_unseen));
            }
            state.past.push_back((source, Arc::clone(reset)));
        }
        state.last_reset = Some(Arc::clone(reset));
    }

    /// The signal that `waiter`, which knows `clock`, is unblocked by. `None` if there is none yet.
    pub(super) fn bind(
        &self,
        waiter: &Arc<Work>,
        clock: &Clock,
        hazards: &mut Vec<Hazard>,
    ) -> Option<Source> {
        let mut state = self.state.generations.lock();
        if let Some((source, reset)) = state.stale_for(clock) {
            hazards.push(self.unordered(reset, Some(waiter.origin.appended_at), true));
            // That is the one finding. A GPU has begun the reset by now, since it was ordered
            // first, so the wait goes on to the later signal.
            return state.current.clone().or_else(|| Some(source.clone()));
        }
        let source = state.current.clone()?;
        if !self.state.is_counter_based {
            state.waiters.add(Use { work: Arc::clone(waiter), is_wait: true }, &Clock::default());
        }
        Some(source)
    }

    fn unordered(&self, reset: &Arc<Work>, other: Option<Site>, is_wait: bool) -> Hazard {
        Hazard::UnorderedReset { signal: self.clone(), reset: Arc::clone(reset), other, is_wait }
    }
}

/// What the host waits for.
#[derive(Clone, Debug)]
pub enum Goal {
    /// Whatever signals an event or a fence.
    Signal(Signal),
    Work(Vec<Target>),
}
