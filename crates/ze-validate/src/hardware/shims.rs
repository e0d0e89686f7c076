//! The `extern "C"` functions, which find a call's layer and pass the call on to its driver.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are the C API's")]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::{mem, ptr};

use level_zero_sys::*;

use super::driver::{Functions, Hardware};
use crate::checker::{Checker, Outcome};
use crate::layer::dispatch::{self, Reply, Request};
use crate::layer::{Driver, Identity, Parameter, registry};

thread_local! {
    /// The driver that the thread is inside. A loader calls its own exports, and if ours are
    /// preloaded it finds those.
    static INSIDE: Cell<Option<&'static Functions>> = const { Cell::new(None) };
}

/// What a layer knows of a handle, least first.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
enum Claim {
    None,
    /// It is of an object that is being destroyed, so another layer may have got it since.
    Ending,
    /// An object is of one layer alone, while several may know its device.
    Live,
}

fn claim(layer: &Checker<Hardware>, handle: Option<usize>) -> Claim {
    let state = layer.lock();
    match handle.map(|handle| state.driver.identify(handle)) {
        Some(Identity::Object(id)) => match state.tracker.objects.get(id) {
            Some(object) if object.is_ending => Claim::Ending,
            Some(_) => Claim::Live,
            None => Claim::None,
        },
        Some(Identity::Driver | Identity::Device) => Claim::Live,
        _ => Claim::None,
    }
}

/// Runs a call on the layer that knows its first handle, or else on the thread's own.
fn route(request: &Request<Hardware>) -> Option<Outcome<usize>> {
    let handle = || Parameter::handles(request.entry, request.parameters).next();
    let find = |last: Option<Arc<Checker<Hardware>>>| {
        // Among equals the thread's own wins, and then the newest.
        let known = || registry::all().into_iter().chain(last).max_by_key(|it| claim(it, handle()));
        registry::entered().or_else(known)
    };
    let is_right = |last: &Checker<Hardware>| {
        !registry::has_entered() && (registry::count() == 1 || claim(last, handle()) == Claim::Live)
    };
    registry::route(is_right, find, |layer| dispatch::run(layer, request))
}

/// Calls `function` with the thread marked as inside the driver.
#[inline]
fn inside(
    functions: &'static Functions,
    function: &dyn Fn(&Functions) -> Outcome<usize>,
) -> Outcome<usize> {
    let earlier = INSIDE.replace(Some(functions));
    let outcome = function(functions);
    INSIDE.set(earlier);
    outcome
}

/// Defines one shim. With `BY_NAME` it stands for what `zeDriverGetExtensionFunctionAddress` gave.
macro_rules! shim {
    ($function:expr, $slot:expr, $core:expr, fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty) => {
        #[allow(unused_imports, dead_code)]
        pub(super) unsafe extern "C" fn $name<const BY_NAME: bool>($($parameter: $type),*) -> $returns {
            type Signature = unsafe extern "C" fn($($type),*) -> $returns;
            #[inline(never)]
            unsafe fn checked(slot: Option<usize>, $($parameter: $type),*) -> $returns {
                let driver = |functions: &Functions| {
                    let function: Option<Signature> = match slot {
                        // SAFETY: the driver gave this address for this name, and null is `None`.
                        Some(slot) => unsafe { mem::transmute::<*mut c_void, Option<Signature>>(functions.extensions[slot].load(Ordering::Acquire)) },
                        None => $core(&functions.core),
                    };
                    // SAFETY: the caller keeps the function's rules, as far as the checker has not.
                    unsafe { function.ok_or(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)?($($parameter),*) }.into_outcome()
                };
                if let Some(functions) = INSIDE.get() {
                    return Reply::from_outcome(driver(functions));
                }
                let run = |request: &Request<Hardware>| {
                    route(request).unwrap_or_else(|| inside(Functions::latest().ok_or(ZE_RESULT_ERROR_UNINITIALIZED)?, &driver))
                };
                crate::checked_call!(
                    Hardware, run, $function, fn $name($($parameter: $type),*) -> $returns,
                    Some(&|call| Hardware::forward(call, &|functions| inside(functions, &driver)))
                )
            }
            // SAFETY: the caller's promises are passed on.
            unsafe { checked(BY_NAME.then_some($slot), $($parameter),*) }
        }
    };
}

macro_rules! shims {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty;)*) => {
        $(shim!(
            Some(Function::$name), Function::$name as usize, |core: &Table| core.$name,
            fn $name($($parameter: $type),*) -> $returns
        );)*

        fn address_of<const BY_NAME: bool>(function: Function) -> *mut c_void {
            match function {
                $(Function::$name => $name::<BY_NAME> as *mut c_void,)*
                _ => ptr::null_mut(),
            }
        }
    };
}

for_each_function!(shims);

shim!(None, Function::ALL.len(), |_| None, fn zexCounterBasedEventCreate2(
    hContext: ze_context_handle_t,
    hDevice: ze_device_handle_t,
    desc: *const ze_event_counter_based_desc_t,
    phEvent: *mut ze_event_handle_t
) -> ze_result_t);

/// Defines the shims of the checker's own extension, which has no function in the driver.
macro_rules! annotations {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty;)*) => {
        $(shim!(None, 0, |_| None, fn $name($($parameter: $type),*) -> $returns);)*

        fn annotation(name: &str) -> Option<*mut c_void> {
            match name {
                $(stringify!($name) => Some($name::<false> as *mut c_void),)*
                _ => None,
            }
        }
    };
}

annotations! {
    fn zexCheckTakeBlock(
        hContext: ze_context_handle_t,
        ptr: *const c_void,
        size: usize,
        isIdle: ze_bool_t
    ) -> ze_result_t;
    fn zexCheckReturnBlock(hContext: ze_context_handle_t, ptr: *const c_void) -> ze_result_t;
    fn zexCheckTakeEvent(hEvent: ze_event_handle_t) -> ze_result_t;
    fn zexCheckDescribeArguments(
        hKernel: ze_kernel_handle_t,
        count: u32,
        pArguments: *const annotations::zex_check_argument_t
    ) -> ze_result_t;
}

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| table(|_| true));

/// The shims of the functions that `is_wanted`.
pub(super) fn table(is_wanted: impl Fn(Function) -> bool) -> Table {
    let lookup = |name: &CStr| match name
        .to_str()
        .ok()
        .and_then(Function::from_name)
        .filter(|&it| is_wanted(it))
    {
        Some(Function::zeDriverGetExtensionFunctionAddress) => extension_address as *const c_void,
        Some(function) => address_of::<false>(function).cast_const(),
        None => ptr::null(),
    };
    // SAFETY: the shims and the table come from one list of signatures.
    unsafe { Table::from_lookup(lookup) }
}

/// Gives a shim in place of each function that the checker knows, or its calls would go unseen.
unsafe extern "C" fn extension_address(
    driver: ze_driver_handle_t,
    name: *const c_char,
    out: *mut *mut c_void,
) -> ze_result_t {
    // SAFETY: the caller's promises are passed on.
    let result = unsafe { zeDriverGetExtensionFunctionAddress::<false>(driver, name, out) };
    if name.is_null() || out.is_null() || INSIDE.get().is_some() {
        return result;
    }
    // SAFETY: the caller vouches for both, and neither is null.
    let (name, address) = unsafe { (CStr::from_ptr(name).to_string_lossy(), &mut *out) };
    if result != ZE_RESULT_SUCCESS {
        // If the driver is itself the fake, it has these and sees more with them.
        let Some(own) = annotation(&name) else { return result };
        *address = own;
        return ZE_RESULT_SUCCESS;
    }
    let (slot, shim) = match Function::from_name(&name) {
        Some(function) => (function as usize, address_of::<true>(function)),
        None if name == "zexCounterBasedEventCreate2" => {
            (Function::ALL.len(), zexCounterBasedEventCreate2::<true> as *mut c_void)
        }
        None => return result,
    };
    // The call above has just made its layer the thread's last.
    let functions = registry::route(
        |_| true,
        |_| None,
        |layer: &Checker<Hardware>| layer.lock().driver.functions(),
    );
    if let Some(known) = functions.map(|it| &it.extensions[slot]) {
        // A loader with several drivers gives several addresses, and only the first has a shim.
        let first =
            known.compare_exchange(ptr::null_mut(), *address, Ordering::AcqRel, Ordering::Acquire);
        if first.is_ok() || first == Err(*address) {
            *address = shim;
        }
    }
    result
}
