//! What a library needs to offer the fake as a whole process's Level Zero. Not a stable interface.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use level_zero_sys::ze_result_t;
pub use ze_validate::Observer;
use ze_validate::diagnostics::hide_own_library;
use ze_validate::{Checked, Injection, Options};

use crate::fake::Fake;
use crate::faults::Fault;
use crate::host::process;
pub use crate::host::process::{Crash, freeing, is_watching, passing, unguard, wants_frees};
use crate::settings::{Capability, Settings};
use crate::shims;

static MAKE_DEFAULT: OnceLock<fn() -> Fake> = OnceLock::new();
static DEFAULT: OnceLock<Fake> = OnceLock::new();

/// Sets how the process's default instance is made, at the first call that needs it.
pub fn install(make: fn() -> Fake) {
    MAKE_DEFAULT.get_or_init(|| make);
    shims::set_default(|| default_instance().map(|fake| fake.checker().number()));
    hide_own_library();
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
    fake.checker().observe(observer);
}

/// Has an instance that has had no call yet catch the host's own accesses, and tell of a crash.
pub fn watch_host(fake: &Fake, on_crash: fn(&Crash)) {
    process::watch(fake.checker(), on_crash);
}

/// An instance as a checker, like one over any other driver.
pub fn checker(fake: &Fake) -> &(dyn Checked + 'static) {
    fake.checker()
}

/// Those of `settings` that hold on any driver.
pub fn options(settings: &Settings) -> Options {
    settings.options()
}

/// The capability that `ze-check` calls `name`.
pub fn capability(name: &str) -> Option<Capability> {
    Capability::NAMES.into_iter().find(|&(known, _)| known == name).map(|(_, it)| it)
}

/// `fault`, for a checker over any driver.
pub fn injection(fault: Fault) -> Injection {
    fault.into_injection()
}

/// The address of a function: one of the core API, or a vendor or sysman one that the fake has.
pub fn lookup(name: &str) -> Option<NonNull<c_void>> {
    shims::lookup(name)
}

/// Reports a call of a function that the fake lacks, and returns what that call should.
pub fn unsupported(function: &'static str) -> ze_result_t {
    shims::unsupported(function)
}
