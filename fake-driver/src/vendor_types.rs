//! The types of Intel's own extensions, which the specification's headers lack.

#![allow(non_camel_case_types, non_snake_case, reason = "the names are those of the C API")]

use std::ffi::c_void;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr;

use level_zero_sys::*;

use crate::callbacks;

/// Defines a structure whose further fields start as their defaults.
macro_rules! structure {
    ($name:ident = $stype:literal { $($field:ident: $type:ty),* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub(crate) struct $name {
            stype: ze_structure_type_t,
            pNext: *const c_void,
            $(pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { stype: Self::STYPE, pNext: ptr::null(), $($field: Default::default()),* }
            }
        }

        impl Structure for $name {
            const STYPE: ze_structure_type_t = ze_structure_type_t($stype);
            const FIELDS: &[Range<usize>] =
                &[$(offset_of!(Self, $field)..offset_of!(Self, $field) + size_of::<$type>()),*];
        }
    };
}

structure!(ze_intel_device_module_dp_exp_properties_t = 0x3_0013 { flags: u32 });
structure!(ze_record_replay_graph_exp_properties_t = 0x3_0029 { graphFlags: u32 });
structure!(zex_memory_free_callback_ext_desc_t = 0x3_0030 {
    pfnCallback: Option<callbacks::Function>,
    pUserData: *mut c_void
});

/// What the experimental functions of graphs return for true, false and an invalid graph.
pub(crate) const GRAPH_RESULTS_EXP: [(ze_result_t, ze_result_t); 3] = [
    (ZE_RESULT_QUERY_TRUE, ze_result_t(0x7fff_0000)),
    (ZE_RESULT_QUERY_FALSE, ze_result_t(0x7fff_0001)),
    (ZE_RESULT_ERROR_INVALID_GRAPH, ze_result_t(0x7fff_0002)),
];
