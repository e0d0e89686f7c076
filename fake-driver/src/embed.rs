//! What a library needs to offer the fake as a whole process's Level Zero. Not a stable interface.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use level_zero_sys::ze_result_t;
use ze_report::{Finding, Frame};

use crate::abi::{Entry, shims};
use crate::{Fake, api};

static MAKE_DEFAULT: OnceLock<fn() -> Fake> = OnceLock::new();
static DEFAULT: OnceLock<Fake> = OnceLock::new();

/// Is told of things as they happen, under the instance's lock: it must not call the fake.
///
/// It carries over into a child process, whose findings are numbered from 0 again.
pub trait Observer: Send + Sync {
    /// A finding was made for the first time.
    fn finding(&self, index: usize, finding: &Finding);

    /// The finding with this index has now been made `count` times.
    fn repeated(&self, index: usize, count: u64);

    /// An injected fault hit a call of `function`.
    fn injected(&self, _function: &str, _frames: &[Frame]) {}

    /// Whether [`Self::span`] is to be called.
    fn wants_spans(&self) -> bool {
        false
    }

    /// A command ran on the queue or list that `track` names, or a thread waited on track `host`.
    fn span(&self, _track: &str, _name: &str, _time: Range<Instant>) {}
}

/// Sets how the process's default instance is made, at the first call that needs it.
pub fn install(make: fn() -> Fake) {
    MAKE_DEFAULT.get_or_init(|| make);
}

/// The default instance, if it has been made.
pub fn current() -> Option<&'static Fake> {
    DEFAULT.get()
}

/// The default instance, which is made now if need be. `None` before [`install`].
pub fn default_instance() -> Option<&'static Fake> {
    MAKE_DEFAULT.get().map(|make| DEFAULT.get_or_init(make))
}

/// Sets the observer of an instance.
pub fn observe(fake: &Fake, observer: Arc<dyn Observer>) {
    fake.lock().log.observer = Some(observer);
}

/// The address of a function: one of the core API, or a vendor or sysman one that the fake has.
pub fn lookup(name: &str) -> Option<NonNull<c_void>> {
    shims::lookup(name).or_else(|| api::lookup_extension(name))
}

/// Reports a call of a function that the fake lacks, and returns what that call should.
pub fn unsupported(function: &'static str) -> ze_result_t {
    shims::dispatch(Entry::new(function), None, &|call| Err(call.unsupported()))
}
