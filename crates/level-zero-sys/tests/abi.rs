//! The bindings against the C compiler's layouts, and the table's behaviour.

use std::mem::offset_of;
use std::ptr;

use level_zero_sys::sysman::*;
use level_zero_sys::{Function, Table, *};

macro_rules! layouts {
    ($($name:ident($size:literal, $align:literal) { $($field:ident: $offset:literal,)* })*) => {
        /// What is measured, Rust's answer and C's.
        const LAYOUTS: &[(&str, usize, usize)] = &[$(
            (stringify!(size of $name), size_of::<$name>(), $size),
            (stringify!(alignment of $name), align_of::<$name>(), $align),
            $((stringify!(offset of $field in $name), offset_of!($name, $field), $offset),)*
        )*];
    };
}

include!("generated/layouts.rs");

#[test]
fn layouts_are_those_of_the_c_compiler() {
    for (what, in_rust, in_c) in LAYOUTS {
        assert_eq!(in_rust, in_c, "{what}");
    }
}

#[test]
fn an_enum_prints_its_name_or_its_number() {
    assert_eq!(format!("{ZE_RESULT_NOT_READY:?}"), "ZE_RESULT_NOT_READY");
    assert_eq!(format!("{:?}", ze_result_t(0x1234)), "ze_result_t(0x1234)");
}

#[test]
fn a_table_calls_what_the_lookup_found_and_refuses_the_rest() {
    extern "C" fn echo(flags: ze_init_flags_t) -> ze_result_t {
        ze_result_t(flags)
    }
    // SAFETY: `echo` has the signature of `zeInit`.
    let table = unsafe {
        Table::from_lookup(|name| if name == c"zeInit" { echo as *const _ } else { ptr::null() })
    };
    // SAFETY: `echo` takes any flags.
    assert_eq!(unsafe { table.zeInit(7) }, ze_result_t(7));
    // SAFETY: the function is absent.
    let absent = unsafe { table.zeEventDestroy(Handle::NULL) };
    assert_eq!(absent, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    assert!(table.address_of(Function::zeInit).is_some());
    assert!(table.address_of(Function::zeEventDestroy).is_none());
}

#[test]
fn functions_are_found_by_name() {
    assert_eq!(Function::from_name("zeMemFreeExt"), Some(Function::zeMemFreeExt));
    assert_eq!(Function::from_name("zeMemFreeExtra"), None);
}

#[test]
fn a_missing_loader_is_named_in_the_error() {
    // SAFETY: there is no such library.
    let error = unsafe { load("libze_absent.so") }.unwrap_err().to_string();
    assert!(error.starts_with("cannot load the Level Zero loader `libze_absent.so`: "), "{error}");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_that_is_no_loader_is_refused() {
    // SAFETY: the C library is loaded already.
    let error = unsafe { load("libc.so.6") }.unwrap_err().to_string();
    assert!(error.ends_with("it has no function zeInit"), "{error}");
}
