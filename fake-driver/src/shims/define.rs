//! How a shim finds the simulator's part of its function.

use level_zero_sys::{Handle, ze_device_handle_t};
use ze_validate::checker::Outcome;
use ze_validate::layer::abi::Argument;

use crate::handles::DeviceIndex;
use crate::simulator::Call;

/// Defines a shim for each function, and `lookup` and `lacks` for their names.
///
/// The checker passes a call on to the function of the same name in [`crate::api`], if there is one,
/// with each argument turned into the type that it asks for (see [`Argument`]).
macro_rules! shims {
    ($($(#[$function:expr])? fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $returns:ty;)*) => {
        $(
            #[allow(non_snake_case, unused_imports, dead_code, clippy::too_many_arguments)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> $returns {
                use $crate::shims::define::{Absent, Answer, is_present};
                use $crate::simulator::{Call, Simulator};
                fn $name(_: &mut Call, $(_: $type),*) -> Absent {
                    Absent
                }
                let simulate = |call: &mut Call| {
                    use ::ze_validate::layer::abi::Argument;
                    // A function of the simulator shadows the fallback above.
                    use $crate::api::*;
                    // SAFETY: the caller keeps the specification's rules for these arguments.
                    $name(call, $(unsafe { Argument::from_raw($parameter, stringify!($parameter)) }),*)
                };
                let below = |call: &mut Call| simulate(call).into_outcome();
                ::ze_validate::checked_call!(
                    Simulator, $crate::shims::routing::route, ($($function,)? None::<Function>,).0,
                    fn $name($($parameter: $type),*) -> $returns,
                    if is_present(&simulate) { Some(&below) } else { None }
                )
            }
        )*

        /// Whether `name` has a shim, and neither the checker nor the simulator has a part of it.
        #[allow(non_snake_case, unused_imports, dead_code, clippy::too_many_arguments)]
        pub(super) fn lacks(name: &str) -> bool {
            use ::ze_validate::layer::abi::Argument;
            use $crate::shims::define::{Absent, is_present};
            use $crate::simulator::Call;

            /// Stands for an argument of a call that is never made.
            fn unused<Raw, T: Argument<Raw>>() -> T {
                unreachable!("only the type of the call is looked at")
            }

            match name {
                $(stringify!($name) => {
                    fn $name(_: &mut Call, $(_: $type),*) -> Absent {
                        Absent
                    }
                    !is_present(&|call: &mut Call| {
                        use ::ze_validate::layer::handlers::*;
                        $name(call, $(unused::<$type, _>()),*)
                    }) && !is_present(&|call: &mut Call| {
                        use $crate::api::*;
                        $name(call, $(unused::<$type, _>()),*)
                    })
                })*
                _ => false,
            }
        }

        /// The address of the function called `name`.
        pub(super) fn lookup(name: &str) -> Option<::std::ptr::NonNull<::std::ffi::c_void>> {
            ::std::ptr::NonNull::new(match name {
                $(stringify!($name) => $name as *mut ::std::ffi::c_void,)*
                _ => return None,
            })
        }
    };
}
pub(super) use shims;

/// What a function of the simulator returns.
pub(super) trait Answer {
    const IS_PRESENT: bool = true;

    fn into_outcome(self) -> Outcome<usize>;
}

/// The answer of a function that the simulator has nothing for.
pub(super) struct Absent;

impl Answer for Absent {
    const IS_PRESENT: bool = false;

    fn into_outcome(self) -> Outcome<usize> {
        Ok(0)
    }
}

impl Answer for Outcome {
    #[inline]
    fn into_outcome(self) -> Outcome<usize> {
        self.map(|()| 0)
    }
}

/// From one of the few functions that return a handle or a number, and no result code.
impl Answer for Outcome<usize> {
    fn into_outcome(self) -> Outcome<usize> {
        self
    }
}

#[inline]
pub(super) fn is_present<A: Answer>(_: &impl Fn(&mut Call) -> A) -> bool {
    A::IS_PRESENT
}

/// The checker has accepted the handle by the time that the simulator sees it.
impl Argument<ze_device_handle_t> for DeviceIndex {
    unsafe fn from_raw(handle: ze_device_handle_t, _: &'static str) -> Self {
        Self::of(handle.addr())
    }
}
