//! Carries every instance safely through `fork`.
//!
//! The forking thread holds every lock across the call, so the child inherits no lock of a thread
//! that it does not have.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, MutexGuard, Once, RwLockWriteGuard};

use super::busy;
use crate::findings::symbols::{self, Symbols};
use crate::instance::Instance;
use crate::registry::{self, Registry};
use crate::state::State;

/// The locks, in the order in which they are released.
struct Held {
    _symbols: MutexGuard<'static, Symbols>,
    states: Vec<MutexGuard<'static, State>>,
    _registry: RwLockWriteGuard<'static, Registry>,
}

thread_local! {
    /// Has no destructor, so that a thread can still fork while it exits.
    static HELD: Cell<Option<ManuallyDrop<Held>>> = const { Cell::new(None) };
}

/// Registers the handlers, once. The C library drops them if this library is unloaded.
pub(crate) fn watch() {
    static REGISTERED: Once = Once::new();
    // SAFETY: the handlers take no arguments and do not unwind.
    REGISTERED.call_once(|| unsafe {
        libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child));
    });
}

extern "C" fn prepare() {
    let registry = registry::write();
    let lock = |instance: &Arc<Instance>| {
        // SAFETY: the registry owns the instance, and stays locked for longer than this guard.
        unsafe { &*Arc::as_ptr(instance) }.lock()
    };
    let states = registry.instances().map(lock).collect();
    let held = Held { _symbols: symbols::lock(), states, _registry: registry };
    HELD.set(Some(ManuallyDrop::new(held)));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    busy::clear();
    if let Some(mut held) = HELD.take().map(ManuallyDrop::into_inner) {
        held.states.iter_mut().for_each(|state| state.become_child());
    }
}
