//! The checkers of the process: which of them a call is for, and how they get through `fork`.
//!
//! The forking thread holds every lock across that call, so the child inherits no lock of a thread
//! that it does not have.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, MutexGuard, Once, PoisonError, RwLock, RwLockWriteGuard};

use super::driver::Driver;
use crate::checker::{Checker, Options, State, busy};
use crate::diagnostics::symbols::{self, Symbols};

/// A checker's number has this many bits, and comes round again only after all the others.
pub const NUMBER_BITS: u32 = 21;

/// A checker over any driver.
trait Instance: Any + Send + Sync {
    fn hold(&self) -> Box<dyn Held + '_>;
}

/// The lock of one.
trait Held {
    fn become_child(&mut self);
}

impl<D: Driver> Instance for Checker<D> {
    fn hold(&self) -> Box<dyn Held + '_> {
        Box::new(self.lock())
    }
}

impl<D: Driver> Held for MutexGuard<'_, State<D>> {
    fn become_child(&mut self) {
        let driver = self.driver.for_child();
        State::become_child(self, driver);
    }
}

struct Registry {
    instances: BTreeMap<u32, Arc<dyn Instance>>,
    last_number: u32,
}

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { instances: BTreeMap::new(), last_number: 0 });

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// The locks that are held across `fork`, in the order in which they are released.
struct Fork {
    _symbols: MutexGuard<'static, Symbols>,
    states: Vec<Box<dyn Held>>,
    _registry: RwLockWriteGuard<'static, Registry>,
}

thread_local! {
    /// These two have no destructors, so they still work while a thread exits.
    static ENTERED: Cell<Option<u32>> = const { Cell::new(None) };
    static FORK: Cell<Option<ManuallyDrop<Fork>>> = const { Cell::new(None) };
    /// The checker of the thread's last call, which spares most calls the registry's lock.
    static LAST_USED: Cell<Option<Arc<dyn Any + Send + Sync>>> = const { Cell::new(None) };
}

fn write() -> RwLockWriteGuard<'static, Registry> {
    REGISTRY.write().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a checker, over the driver that `make` gives for its number.
pub fn add<D: Driver>(options: Options, make: impl FnOnce(u32) -> D) -> Arc<Checker<D>> {
    static WATCHES_FORK: Once = Once::new();
    // SAFETY: the handlers take no arguments and do not unwind. The C library drops them if this
    // library is unloaded.
    WATCHES_FORK.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    });
    let mut registry = write();
    let number = loop {
        registry.last_number = (registry.last_number + 1) % (1 << NUMBER_BITS);
        if !registry.instances.contains_key(&registry.last_number) {
            break registry.last_number;
        }
    };
    let checker = Checker::new(number, options, make(number));
    registry.instances.insert(number, checker.clone());
    COUNT.fetch_add(1, Ordering::Relaxed);
    checker
}

pub fn remove<D: Driver>(checker: &Checker<D>) {
    checker.close();
    COUNT.fetch_sub(1, Ordering::Relaxed);
    write().instances.remove(&checker.number());
    let is_another =
        |last: &Arc<dyn Any + Send + Sync>| !std::ptr::addr_eq(Arc::as_ptr(last), checker);
    let _ = LAST_USED.try_with(|last| last.set(last.take().filter(is_another)));
}

/// Makes `checker` this thread's [`entered`] one while `body` runs.
pub fn enter<D, R>(checker: &Checker<D>, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<u32>);

    impl Drop for Restore {
        fn drop(&mut self) {
            ENTERED.set(self.0);
        }
    }

    let _restore = Restore(ENTERED.replace(Some(checker.number())));
    body()
}

#[inline]
pub(crate) fn has_entered() -> bool {
    ENTERED.get().is_some()
}

/// How many checkers there are.
#[inline]
pub(crate) fn count() -> usize {
    COUNT.load(Ordering::Relaxed)
}

pub fn entered<D: Driver>() -> Option<Arc<Checker<D>>> {
    numbered(ENTERED.get()?)
}

pub fn numbered<D: Driver>(number: u32) -> Option<Arc<Checker<D>>> {
    let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
    downcast(registry.instances.get(&number)?)
}

/// Those over a `D`, by their numbers.
pub(crate) fn all<D: Driver>() -> Vec<Arc<Checker<D>>> {
    let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
    registry.instances.values().filter_map(downcast).collect()
}

fn downcast<D: Driver>(instance: &Arc<dyn Instance>) -> Option<Arc<Checker<D>>> {
    (instance.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
}

/// Runs `body` on the checker that the thread used last if that `is_right`, and otherwise on the one
/// that `find` gives, which is told the last.
#[inline]
pub fn route<D: Driver, R>(
    is_right: impl FnOnce(&Checker<D>) -> bool,
    find: impl FnOnce(Option<Arc<Checker<D>>>) -> Option<Arc<Checker<D>>>,
    body: impl FnOnce(&Checker<D>) -> R,
) -> Option<R> {
    let last = LAST_USED.try_with(Cell::take).ok().flatten();
    let last = last.and_then(|it| it.downcast::<Checker<D>>().ok()).filter(|it| it.is_open());
    let checker = match last {
        Some(last) if is_right(&last) => last,
        last => find(last)?,
    };
    let result = body(&checker);
    let _ = LAST_USED.try_with(|last| last.set(Some(checker)));
    Some(result)
}

extern "C" fn before_fork() {
    let registry = write();
    let hold = |instance: &Arc<dyn Instance>| {
        // SAFETY: the registry owns the instance, and stays locked for longer than this guard.
        unsafe { &*Arc::as_ptr(instance) }.hold()
    };
    let states = registry.instances.values().map(hold).collect();
    let fork = Fork { _symbols: symbols::lock(), states, _registry: registry };
    FORK.set(Some(ManuallyDrop::new(fork)));
}

extern "C" fn in_parent() {
    drop(FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    busy::clear();
    if let Some(mut fork) = FORK.take().map(ManuallyDrop::into_inner) {
        fork.states.iter_mut().for_each(|state| state.become_child());
    }
}
