//! The locks and atomics that threads meet on. Under `cfg(shuttle)` they are the model checker's,
//! so that it explores this very code.

#[cfg(not(shuttle))]
pub(crate) use {parking_lot::Mutex, std::sync::atomic, std::thread::yield_now};

#[cfg(shuttle)]
pub(crate) use shuttle::{sync::atomic, thread::yield_now};

#[cfg(shuttle)]
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(shuttle::sync::Mutex<T>);

#[cfg(shuttle)]
impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> shuttle::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
