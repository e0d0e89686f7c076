//! The instances of the process, and which of them a call is for.

use std::cell::Cell;
use std::collections::BTreeMap;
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

// Neither has a destructor, so calls still work while a thread exits.
thread_local! {
    static ENTERED: Cell<Option<u32>> = const { Cell::new(None) };
    static LAST_USED: Cell<Option<u32>> = const { Cell::new(None) };
}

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

pub(crate) fn remove(number: u32) {
    write().instances.remove(&number);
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

/// The instance that made `handle`. A call with no such handle goes to the instance that the thread
/// has entered, to the process's default, or to the one that the thread used last.
pub(crate) fn route(handle: Option<Id>) -> Option<Arc<Instance>> {
    let find = |number: Option<u32>| {
        let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
        let instance = Arc::clone(registry.instances.get(&number?)?);
        LAST_USED.set(number);
        Some(instance)
    };
    find(handle.map(Id::instance))
        .or_else(|| find(ENTERED.get()))
        .or_else(|| find(embed::default_instance().map(|fake| fake.number)))
        // The handle of a dropped instance is no business of the next one.
        .or_else(|| find(LAST_USED.get().filter(|_| handle.is_none())))
}

/// Tells the live threads apart, and is reused after they end.
pub(crate) fn thread_token() -> usize {
    LAST_USED.with(|cell| std::ptr::from_ref(cell).addr())
}
