//! One call of the API: its hold on the lock, and its way to the driver.

mod reporting;

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use level_zero_sys::ze_result_t;

use super::entry::Entry;
use super::sleepers::Alarm;
use super::state::{Checker, State};
use crate::names::Site;
use crate::system::unwind::StackMark;

/// How a handler ends. `ZE_RESULT_NOT_READY` is an `Err` too.
pub type Outcome<T = ()> = Result<T, ze_result_t>;

/// Passes a call on to the driver. It gives what the function returns, if that is no result code.
pub type Below<'a, D> = &'a dyn Fn(&mut Call<D>) -> Outcome<usize>;

/// The locked state, for as long as a handler runs.
pub struct Call<'a, D> {
    checker: &'a Checker<D>,
    /// `None` only while the thread has given up the lock.
    state: Option<MutexGuard<'a, State<D>>>,
    entry: &'a Entry,
    /// The function's number among the counts of calls.
    number: usize,
    /// `None` if the program did not make the call.
    mark: Option<StackMark>,
    /// Captured when first needed, since most calls need none.
    site: Option<Site>,
    /// `None` once the driver has been called.
    below: Option<Below<'a, D>>,
    returned: usize,
    is_contained: bool,
    /// Whether the thread's last error is of this call.
    has_cause: bool,
}

const LOCKED: &str = "a call holds the lock whenever its handler runs";

impl<'a, D> Call<'a, D> {
    /// Takes the lock for something that the program did not call.
    pub fn internal(checker: &'a Checker<D>) -> Self {
        const ENTRY: &Entry = &Entry::new("the checker", None, &[]);
        Self::new(checker, ENTRY, None, None)
    }

    #[inline]
    pub(crate) fn new(
        checker: &'a Checker<D>,
        entry: &'a Entry,
        mark: Option<StackMark>,
        below: Option<Below<'a, D>>,
    ) -> Self {
        let mut state = checker.lock();
        let number =
            entry.function.map_or_else(|| state.calls.number_of(entry.name), |it| it as usize);
        let state = Some(state);
        Self {
            checker,
            state,
            entry,
            number,
            mark,
            site: None,
            below,
            returned: 0,
            is_contained: false,
            has_cause: false,
        }
    }

    pub fn checker(&self) -> &'a Checker<D> {
        self.checker
    }

    #[inline]
    pub fn entry(&self) -> &'a Entry {
        self.entry
    }

    #[inline]
    pub(crate) fn number(&self) -> usize {
        self.number
    }

    /// Where the program made the call.
    #[inline]
    pub fn here(&mut self) -> Site {
        let (number, mark) = (self.number, self.mark);
        let site = self.site.unwrap_or_else(|| self.log.site(number, mark));
        *self.site.insert(site)
    }

    /// Passes the call on to the driver, unless that has been done. Other threads may have changed
    /// anything by its return.
    #[inline]
    pub(crate) fn forward(&mut self) -> Outcome {
        if let Some(below) = self.below.take() {
            self.returned = below(self)?;
        }
        Ok(())
    }

    /// Whether the driver has a function for the call, which it has not been given yet.
    pub(crate) fn may_forward(&self) -> bool {
        self.below.is_some()
    }

    /// What the driver's function returned, if that is no result code.
    #[inline]
    pub(crate) fn returned(&self) -> usize {
        self.returned
    }

    /// Runs `body` without the lock.
    pub fn unlocked<R>(&mut self, body: impl FnOnce() -> R) -> R {
        /// Takes the lock again after a panic too, so that whoever catches that can go on.
        struct Relock<'c, 'a, D>(&'c mut Call<'a, D>);

        impl<D> Drop for Relock<'_, '_, D> {
            fn drop(&mut self) {
                self.0.state = Some(self.0.checker.lock());
            }
        }

        self.state = None;
        let _relock = Relock(self);
        body()
    }

    /// Gives up the lock until `alarm` rings, or for `limit`. Says whether it rang.
    pub fn sleep(&mut self, alarm: Alarm, limit: Duration) -> bool {
        self.sleep_as(alarm, limit, false)
    }

    /// Like [`Self::sleep`]. A thread `is_stuck` if it can do nothing until another one acts.
    pub(crate) fn sleep_as(&mut self, alarm: Alarm, limit: Duration, is_stuck: bool) -> bool {
        let condition = self.sleepers.add(alarm, is_stuck);
        let wait =
            |state| condition.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner);
        self.state = self.state.take().map(|state| wait(state).0);
        self.sleepers.remove(alarm, &condition)
    }
}

impl<D> Deref for Call<'_, D> {
    type Target = State<D>;

    #[inline]
    fn deref(&self) -> &State<D> {
        self.state.as_ref().expect(LOCKED)
    }
}

impl<D> DerefMut for Call<'_, D> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State<D> {
        self.state.as_mut().expect(LOCKED)
    }
}

impl<D> fmt::Debug for Call<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("function", &self.entry.name).finish_non_exhaustive()
    }
}
