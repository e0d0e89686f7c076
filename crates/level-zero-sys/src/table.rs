//! The table of function pointers that is the seam between callers and implementations.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::{fmt, mem};

use crate::{Handle, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, ze_context_handle_t, ze_result_t};

/// What a call returns when the table lacks the function.
trait Absent {
    const ABSENT: Self;
}

impl Absent for ze_result_t {
    const ABSENT: Self = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

impl Absent for ze_context_handle_t {
    const ABSENT: Self = Self::NULL;
}

macro_rules! define_table {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty;)*) => {
        /// One implementation of the API: a loader, a driver or a fake.
        ///
        /// Each function is a field, and a method that calls it. The method of an absent function
        /// returns `ZE_RESULT_ERROR_UNSUPPORTED_FEATURE`.
        #[derive(Clone, Default)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the Level Zero specification documents these")]
        pub struct Table {
            $(pub $name: Option<unsafe extern "C" fn($($type),*) -> $returns>,)*
        }

        /// A function of the API, by name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the Level Zero specification documents these")]
        pub enum Function {
            $($name,)*
        }

        impl Function {
            /// Every function, in the order of the header.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The function's C name.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// The function with this C name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|function| function.name() == name)
            }
        }

        #[allow(clippy::too_many_arguments, reason = "the signatures are those of the C API")]
        impl Table {
            /// Fills a table by asking `lookup` for each function; null means absent.
            ///
            /// # Safety
            ///
            /// Each address must be that of the named function, and stay valid while the table
            /// or a clone of it is in use.
            #[allow(clippy::missing_transmute_annotations, reason = "the field gives the type")]
            pub unsafe fn from_lookup(mut lookup: impl FnMut(&CStr) -> *const c_void) -> Self {
                Self {
                    $($name: {
                        let address = lookup(const { c_name(concat!(stringify!($name), "\0")) });
                        // SAFETY: the caller vouches for the signature, and null is `None`.
                        unsafe { mem::transmute(address) }
                    },)*
                }
            }

            /// Where `function` is, if the table has it.
            pub fn address_of(&self, function: Function) -> Option<NonNull<c_void>> {
                NonNull::new(match function {
                    $(Function::$name => self.$name? as *mut c_void,)*
                })
            }

            $(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                ///
                /// The call must keep the rules that the Level Zero specification gives for it.
                #[inline]
                pub unsafe fn $name(&self, $($parameter: $type),*) -> $returns {
                    match self.$name {
                        // SAFETY: the caller keeps the function's rules.
                        Some(function) => unsafe { function($($parameter),*) },
                        None => Absent::ABSENT,
                    }
                }
            )*
        }

        impl fmt::Display for Function {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl fmt::Debug for Table {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let present = Function::ALL.iter().filter_map(|&it| self.address_of(it)).count();
                write!(f, "Table({present} of {} functions)", Function::ALL.len())
            }
        }
    };
}

for_each_function!(define_table);

pub(crate) mod sysman {
    use super::{Absent, CStr, NonNull, c_name, c_void, fmt, mem};

    for_each_sysman_function!(define_table);
}

const fn c_name(terminated: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("a function's name has one NUL, at its end"),
    }
}
