//! The `extern "C"` functions, which route a call to its instance and run its safe handler.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, LazyLock};

use level_zero_sys::*;

use super::busy::Busy;
use super::unwind::StackMark;
use super::{Entry, In};
use crate::call::{Call, Outcome};
use crate::instance::Instance;
use crate::objects::Id;
use crate::registry;

/// Defines a shim for each function, and `fn lookup(name: &str) -> Option<NonNull<c_void>>`.
///
/// A shim calls the function of its own name in [`crate::api`], with each argument turned into the
/// type that the handler asks for (see [`Argument`](super::arguments::Argument)). A function with
/// no handler is reported as unsupported.
macro_rules! shims {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $returns:ty;)*) => {
        $(
            #[allow(non_snake_case, unused_imports, dead_code, clippy::too_many_arguments)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> $returns {
                use $crate::abi::shims::{Argument, NoRoute, Reply, Route, dispatch};
                type Success = <$returns as Reply>::Success;
                fn $name(call: &mut $crate::call::Call, $(_: $type),*) -> $crate::call::Outcome<Success> {
                    Err(call.unsupported())
                }
                let handle = None$(.or_else(|| (&$parameter).route()))*;
                dispatch(const { $crate::abi::Entry::new(stringify!($name)) }, handle, &|call| {
                    // A handler shadows the fallback above.
                    use $crate::api::*;
                    // SAFETY: the caller keeps the specification's rules for these arguments.
                    $name(call, $(unsafe { Argument::from_raw($parameter, stringify!($parameter)) }),*)
                })
            }
        )*

        /// The address of the function called `name`.
        pub(crate) fn lookup(name: &str) -> Option<::std::ptr::NonNull<::std::ffi::c_void>> {
            ::std::ptr::NonNull::new(match name {
                $(stringify!($name) => $name as *mut ::std::ffi::c_void,)*
                _ => return None,
            })
        }
    };
}
pub(crate) use super::arguments::Argument;
pub(crate) use shims;

for_each_function!(shims);

/// Every function of the core API.
pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let address = |name: &std::ffi::CStr| {
        let found = name.to_str().ok().and_then(lookup);
        found.map_or(std::ptr::null(), |address| address.as_ptr().cast_const())
    };
    // SAFETY: the shims and the table come from one list of signatures.
    unsafe { Table::from_lookup(address) }
});

/// Runs `handler` on the instance that `handle` belongs to.
pub(crate) fn dispatch<R: Reply>(
    entry: Entry,
    handle: Option<Id>,
    handler: &dyn Fn(&mut Call) -> Outcome<R::Success>,
) -> R {
    let mark = StackMark::here();
    let busy = handle.filter(|_| entry.is_exclusive).map(Busy::mark).transpose();
    let run = |instance: &Arc<Instance>| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut call = Call::begin(instance, entry, mark)?;
            if let Err(id) = busy {
                call.report_concurrent_use(id);
            }
            let outcome = handler(&mut call);
            call.end();
            outcome
        }));
        outcome.unwrap_or_else(|_| Err(instance.lock().report_panic(entry.name)))
    };
    // Making the default instance and reporting a panic run the embedder's code, which may panic too.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| registry::route(handle, run)));
    R::from_outcome(
        outcome
            .unwrap_or(Some(Err(ZE_RESULT_ERROR_UNKNOWN)))
            .unwrap_or(Err(ZE_RESULT_ERROR_UNINITIALIZED)),
    )
}

/// A type that a C function returns.
pub(crate) trait Reply {
    /// What its handler returns when all is well.
    type Success;

    fn from_outcome(outcome: Outcome<Self::Success>) -> Self;
}

impl Reply for ze_result_t {
    type Success = ();

    fn from_outcome(outcome: Outcome) -> Self {
        outcome.err().unwrap_or(ZE_RESULT_SUCCESS)
    }
}

/// The few functions that return a value say by a special one that they failed.
macro_rules! value_replies {
    ($($type:ty = $failure:expr;)*) => {$(
        impl Reply for $type {
            type Success = Self;

            fn from_outcome(outcome: Outcome<Self>) -> Self {
                outcome.unwrap_or($failure)
            }
        }
    )*};
}

value_replies! {
    ze_context_handle_t = Self::NULL;
    ze_device_handle_t = Self::NULL;
    u32 = Self::MAX;
}

/// An argument that may say which instance a call is for.
pub(crate) trait Route {
    fn route(&self) -> Option<Id>;
}

impl<H: Handle> Route for H {
    fn route(&self) -> Option<Id> {
        Id::decode(self.addr())
    }
}

/// Method resolution tries this only for the types that are not [`Route`].
pub(crate) trait NoRoute {
    fn route(&self) -> Option<Id>;
}

impl<T: 'static> NoRoute for &T {
    fn route(&self) -> Option<Id> {
        // The linking functions have their handles in an array, and no other.
        let modules = (*self as &dyn std::any::Any).downcast_ref::<*mut ze_module_handle_t>()?;
        Route::route(&In::nested(modules.cast_const(), "phModules").optional()?)
    }
}
