//! Every function of the API, under its C name.

#![allow(clippy::too_many_arguments, reason = "the signatures are those of the C API")]

use std::ffi::c_void;
use std::{mem, ptr};

use level_zero_sys::{ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, for_each_function, ze_result_t};
use ze_fake::embed;

use crate::{calls, device, process};

macro_rules! export_core {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty;)*) => {$(
        #[unsafe(no_mangle)]
        pub(crate) unsafe extern "C" fn $name($($parameter: $type),*) -> $returns {
            // SAFETY: The caller keeps the contract of this very function.
            calls::make(stringify!($name), || unsafe { process::table().$name($($parameter),*) })
        }
    )*};
}

for_each_function!(export_core);

/// Exports the system management, tools, runtime and tracing APIs, of which the fake has a part.
/// On a device they are not checked.
/// The generator gives each parameter a type that is passed in the same way as the real one.
macro_rules! export_further {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty;)*) => {$(
        #[unsafe(no_mangle)]
        pub(crate) unsafe extern "C" fn $name($($parameter: $type),*) -> $returns {
            type Signature = unsafe extern "C" fn($($type),*) -> $returns;
            // SAFETY: Either function has this name, and so this C signature and contract.
            calls::make(stringify!($name), || unsafe {
                if device::is_in_use() {
                    let real = device::function::<Signature>(concat!(stringify!($name), "\0"));
                    let absent = || Refusal::from_result(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
                    return real.map_or_else(absent, |real| real($($parameter),*));
                }
                match embed::lookup(stringify!($name)) {
                    Some(address) => {
                        mem::transmute::<*mut c_void, Signature>(address.as_ptr())($($parameter),*)
                    }
                    None => Refusal::from_result(embed::unsupported(stringify!($name))),
                }
            })
        }
    )*};
}

include!("generated/further.rs");

type Pointer = *mut c_void;

/// A UUID or a thread's coordinates, passed by value.
#[repr(C)]
pub(crate) struct SixteenBytes([u32; 4]);

/// How a function says that it failed.
trait Refusal {
    fn from_result(result: ze_result_t) -> Self;
}

impl Refusal for ze_result_t {
    fn from_result(result: ze_result_t) -> Self {
        result
    }
}

impl Refusal for Pointer {
    fn from_result(_: ze_result_t) -> Self {
        ptr::null_mut()
    }
}

/// A device's identifier.
impl Refusal for u32 {
    fn from_result(_: ze_result_t) -> Self {
        Self::MAX
    }
}
