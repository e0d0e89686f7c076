//! The program's functions that are called just before an allocation or a graph ends.

use std::ffi::c_void;
use std::ptr;

use rustc_hash::FxHashMap;
use ze_validate::checker::Call;
use ze_validate::names::Id;

pub(crate) type Function = unsafe extern "C" fn(*mut c_void);

/// Each with its argument, by the object whose end it waits for.
#[derive(Default)]
pub(crate) struct Callbacks(FxHashMap<Id, Due>);

#[derive(Default)]
pub(crate) struct Due(Vec<(Function, usize)>);

impl Callbacks {
    pub(crate) fn add(&mut self, id: Id, function: Function, argument: usize) {
        self.0.entry(id).or_default().0.push((function, argument));
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn take(&mut self, id: Id) -> Due {
        self.0.remove(&id).unwrap_or_default()
    }
}

impl Due {
    /// Calls them without the lock, since they may call the API.
    pub(crate) fn call<D>(self, call: &mut Call<D>) {
        for (function, argument) in self.0 {
            // SAFETY: the program registered the function to be called with this argument.
            call.unlocked(|| unsafe { function(ptr::with_exposed_provenance_mut(argument)) });
        }
    }
}
