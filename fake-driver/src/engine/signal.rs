//! The state behind an event or a fence, as far as commands have been ordered.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use ze_report::Rule;

use super::{Clock, Use, Uses, Work};
use crate::findings::{Draft, Log, Site, a};
use crate::objects::Id;

/// How many generations that the device has reset are remembered.
const PAST_GENERATIONS: usize = 4;

/// What signalled a flag. A wait learns this and no more, whatever has signalled it since.
#[derive(Clone)]
pub(super) enum Source {
    /// The host, with what it knew, at times of the device's clock.
    Host {
        clock: Arc<Clock>,
        times: Range<u64>,
        site: Option<Site>,
    },
    Work(Arc<Work>),
}

impl Source {
    /// For a flag that is born signalled.
    fn birth() -> Self {
        Self::Host { clock: Arc::default(), times: 0..0, site: None }
    }

    fn site(&self) -> Option<Site> {
        match self {
            Self::Host { site, .. } => *site,
            Self::Work(work) => Some(work.appended_at),
        }
    }
}

pub(crate) struct Signal {
    /// Whether each submission points it at new work, in place of being signalled and reset.
    pub is_counter_based: bool,
    state: Mutex<Generations>,
}

#[derive(Default)]
pub(super) struct Generations {
    pub current: Option<Source>,
    /// The commands that are bound to `current`. A reset has to come after their start.
    waiters: Uses,
    /// Earlier signals, oldest first, each with the command that reset it. Whoever does not know of
    /// that reset may still see the signal.
    past: VecDeque<(Source, Arc<Work>)>,
    last_reset: Option<Arc<Work>>,
}

impl Generations {
    /// The oldest signal whose reset `clock` does not know of, and that reset.
    pub(super) fn stale_for(&self, clock: &Clock) -> Option<(Source, Arc<Work>)> {
        self.past.iter().find(|(_, reset)| !clock.knows_finished(reset)).cloned()
    }
}

impl Signal {
    pub(crate) fn ordinary(is_signalled: bool) -> Arc<Self> {
        let state = Generations { current: is_signalled.then(Source::birth), ..Default::default() };
        Arc::new(Self { is_counter_based: false, state: Mutex::new(state) })
    }

    /// It points at no work yet, so a wait for it is over at once.
    pub(crate) fn counter_based() -> Arc<Self> {
        Arc::new(Self { is_counter_based: true, state: Mutex::default() })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Generations> {
        self.state.lock()
    }

    pub(super) fn clear(&self) {
        *self.lock() = Generations::default();
    }

    /// When what signalled it began and ended, if that has run.
    pub(crate) fn times(&self) -> Option<Range<u64>> {
        match self.lock().current.as_ref()? {
            Source::Host { times, .. } => Some(times.clone()),
            Source::Work(work) => work.times(),
        }
    }
}

/// An event or a fence as a command names it. The flag outlives the handle.
#[derive(Clone)]
pub(crate) struct SignalRef {
    pub id: Id,
    pub created: Site,
    pub signal: Arc<Signal>,
}

impl SignalRef {
    /// Signals an ordinary flag, for a signaller that knows `clock`.
    pub(super) fn raise(&self, source: Source, clock: &Clock, log: &mut Log) {
        let mut state = self.signal.lock();
        if let Some(reset) = state.last_reset.as_ref().filter(|it| !clock.knows_finished(it)) {
            log.add(self.unordered_reset(reset, "a signal", source.site()));
        }
        if let Some(first) = &state.current {
            let message = format!("{} was signalled again without a reset", a(self.id.noun()));
            let draft = Draft::new(Rule::SignalWithoutReset, message)
                .object(self.id)
                .site("signalled again at", source.site())
                .site("signalled at", first.site())
                .site("created at", self.created)
                .note("a wait for it returns at once, and proves nothing about the later work")
                .help("reset it before each new signal");
            log.add(draft);
        }
        // The host's signal is there at once, while the device's may still be to come.
        if state.current.is_none() || matches!(source, Source::Host { .. }) {
            state.current = Some(source);
        }
    }

    /// Resets an ordinary flag from the device, for a command that knows `clock`.
    pub(super) fn lower(&self, reset: &Arc<Work>, clock: &Clock, log: &mut Log) {
        let mut state = self.signal.lock();
        if let Some(waiter) = std::mem::take(&mut state.waiters).unknown_to(clock).next() {
            log.add(self.unordered_reset(reset, "a wait", Some(waiter.work.appended_at)));
        }
        if let Some(source) = state.current.take() {
            if matches!(&source, Source::Work(work) if !clock.knows_finished(work)) {
                log.add(self.unordered_reset(reset, "a signal", source.site()));
            }
            if state.past.len() == PAST_GENERATIONS {
                state.past.pop_front();
            }
            state.past.push_back((source, Arc::clone(reset)));
        }
        state.last_reset = Some(Arc::clone(reset));
    }

    /// The signal that `waiter`, which knows `clock`, is released by. `None` if there is none yet.
    pub(super) fn bind(&self, waiter: &Arc<Work>, clock: &Clock, log: &mut Log) -> Option<Source> {
        let mut state = self.signal.lock();
        if let Some((source, reset)) = state.stale_for(clock) {
            log.add(self.unordered_reset(&reset, "a wait", Some(waiter.appended_at)));
            return Some(source);
        }
        let source = state.current.clone()?;
        state.waiters.add(Use { work: Arc::clone(waiter), is_wait: true }, &Clock::default());
        Some(source)
    }

    fn unordered_reset(&self, reset: &Work, other: &str, site: Option<Site>) -> Draft {
        let message = format!("the device resets an event in no order with {other} of it");
        Draft::new(Rule::ResetInFlight, message)
            .object(self.id)
            .site("reset at", reset.appended_at)
            .site("used at", site)
            .site("created at", self.created)
            .help("order the two with a barrier, another event or a wait on the host")
    }
}
