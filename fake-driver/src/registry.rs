//! The instances of the process, and which of them a call is for.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use crate::abi::fork;
use crate::instance::Instance;
use crate::objects::{INSTANCE_BITS, Id};
use crate::state::State;
use crate::{Settings, embed};

pub(crate) struct Registry {
    instances: BTreeMap<u32, Arc<Instance>>,
    last_number: u32,
}

impl Registry {
    pub(crate) fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.instances.values()
    }
}

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { instances: BTreeMap::new(), last_number: 0 });

thread_local! {
    /// Has no destructor, so it still works while a thread exits.
    static ENTERED: Cell<Option<u32>> = const { Cell::new(None) };
    /// The instance of the thread's last call, which spares most calls the registry's lock.
    static LAST_USED: Cell<Option<Numbered>> = const { Cell::new(None) };
}

type Numbered = (u32, Arc<Instance>);

pub(crate) fn write() -> RwLockWriteGuard<'static, Registry> {
    REGISTRY.write().unwrap_or_else(PoisonError::into_inner)
}

/// Makes an instance, under a number that comes round again only after two million others.
pub(crate) fn add(settings: Settings) -> (u32, Arc<Instance>) {
    fork::watch();
    let mut registry = write();
    let number = loop {
        registry.last_number = (registry.last_number + 1) % (1 << INSTANCE_BITS);
        if !registry.instances.contains_key(&registry.last_number) {
            break registry.last_number;
        }
    };
    let instance = Arc::new(Instance::new(State::new(number, settings)));
    registry.instances.insert(number, Arc::clone(&instance));
    (number, instance)
}

pub(crate) fn remove(number: u32, instance: &Instance) {
    instance.is_registered.store(false, Ordering::Relaxed);
    write().instances.remove(&number);
    let _ = LAST_USED.try_with(|last| last.set(last.take().filter(|last| last.0 != number)));
}

/// Sends this thread's root calls to instance `number` while `body` runs.
pub(crate) fn enter<R>(number: u32, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<u32>);

    impl Drop for Restore {
        fn drop(&mut self) {
            ENTERED.set(self.0);
        }
    }

    let _restore = Restore(ENTERED.replace(Some(number)));
    body()
}

/// Runs `body` on the instance that made `handle`. A call with no such handle goes to the instance
/// that the thread has entered, to the process's default, or to the one that the thread used last.
pub(crate) fn route<R>(handle: Option<Id>, body: impl FnOnce(&Arc<Instance>) -> R) -> Option<R> {
    let last = LAST_USED.try_with(Cell::take).ok().flatten();
    let last = last.filter(|(_, instance)| instance.is_registered.load(Ordering::Relaxed));
    let (number, instance) = match (last, handle.map(Id::instance)) {
        (Some(last), Some(number)) if last.0 == number => last,
        (last, number) => find(number)
            .or_else(|| find(ENTERED.get()))
            .or_else(|| find(embed::default_instance().map(|fake| fake.number)))
            // The handle of a dropped instance is no business of the next one.
            .or(last.filter(|_| handle.is_none()))?,
    };
    let result = body(&instance);
    let _ = LAST_USED.try_with(|last| last.set(Some((number, instance))));
    Some(result)
}

fn find(number: Option<u32>) -> Option<Numbered> {
    let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
    registry
        .instances
        .get_key_value(&number?)
        .map(|(&number, instance)| (number, Arc::clone(instance)))
}

/// Tells the live threads apart, and is reused after they end.
pub(crate) fn thread_token() -> usize {
    ENTERED.with(|cell| std::ptr::from_ref(cell).addr())
}
