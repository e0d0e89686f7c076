//! The types of the system-management API.

#![allow(non_camel_case_types, non_snake_case, reason = "the names are those of the C API")]

use level_zero_sys::*;

macro_rules! sysman_struct {
    ($name:ident $(= $stype:literal)?: $($field:ident: $type:ty,)*) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub(crate) struct $name {
            $(pub $field: $type,)*
        }

        $(impl Structure for $name {
            const STYPE: ze_structure_type_t = ze_structure_type_t($stype);
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is a number or a pointer.
                Self { stype: Self::STYPE, ..unsafe { std::mem::zeroed() } }
            }
        })?
    };
}

include!("generated/sysman.rs");
