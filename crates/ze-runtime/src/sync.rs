//! The locks and atomics that threads meet on. Under `cfg(shuttle)` they are the model checker's,
//! so that it explores this very code.

#[cfg(not(shuttle))]
pub(crate) use {
    parking_lot::{Mutex, RwLock},
    std::sync::atomic,
    std::thread,
    std::thread::yield_now,
};

/// Whether `share` is the only one, and all that was done through the others is visible. There must
/// be no `Weak` to it; `Arc::get_mut` allows those, and pays an atomic exchange for that.
#[inline]
pub(crate) fn is_only<T>(share: &std::sync::Arc<T>) -> bool {
    let is_only = std::sync::Arc::strong_count(share) == 1;
    std::sync::atomic::fence(atomic::Ordering::Acquire);
    is_only
}

/// Runs the user's code where nothing may unwind. A panic stops here, after the hook has shown it.
#[inline]
pub(crate) fn contain_panic(code: impl FnOnce()) {
    // Dropping the payload could panic again.
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).unwrap_or_else(std::mem::forget);
}

/// For the few instructions of a hot path, which take no other lock, and call the driver at most to
/// store to an event. It unlocks with a plain store, so it costs one atomic exchange where a [`Mutex`]
/// costs two.
#[cfg(not(shuttle))]
pub(crate) type SpinLock<T> = spin::mutex::SpinMutex<T, spin::relax::Yield>;

#[cfg(shuttle)]
pub(crate) type SpinLock<T> = Mutex<T>;

#[cfg(shuttle)]
pub(crate) use shuttle::{sync::atomic, thread, thread::yield_now};

#[cfg(not(shuttle))]
pub(crate) use parking_lot::MutexGuard;
#[cfg(shuttle)]
pub(crate) use shuttle::sync::MutexGuard;

#[cfg(shuttle)]
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(shuttle::sync::Mutex<T>);

#[cfg(shuttle)]
impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub(crate) fn lock(&self) -> shuttle::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

#[cfg(shuttle)]
#[derive(Debug)]
pub(crate) struct RwLock<T>(shuttle::sync::RwLock<T>);

#[cfg(shuttle)]
impl<T> RwLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(shuttle::sync::RwLock::new(value))
    }

    pub(crate) fn try_read(&self) -> Option<shuttle::sync::RwLockReadGuard<'_, T>> {
        self.0.try_read().ok()
    }

    pub(crate) fn write(&self) -> shuttle::sync::RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
