//! How C's handles, enums and structures look in Rust. The generated code is calls of these macros.

use std::fmt::Debug;
use std::hash::Hash;

use crate::ze_structure_type_t;

/// An opaque handle, which only the driver that made it may look behind.
pub trait Handle: Copy + Debug + Default + Eq + Hash + Send + Sync + 'static {
    /// The handle of nothing.
    const NULL: Self;

    /// The handle with this integer value.
    fn from_addr(addr: usize) -> Self;

    /// The handle's integer value.
    fn addr(self) -> usize;

    /// Whether this is [`Self::NULL`].
    fn is_null(self) -> bool {
        self == Self::NULL
    }
}

/// A structure that starts with `stype` and `pNext`.
pub trait Structure: Copy + Default + 'static {
    /// The value that its `stype` must have.
    const STYPE: ze_structure_type_t;

    /// The bytes of each field, which leave out the padding. If empty, all bytes count.
    #[doc(hidden)]
    const FIELDS: &'static [core::ops::Range<usize>] = &[];
}

macro_rules! c_handle {
    ($name:ident) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub *mut ::core::ffi::c_void);

        // SAFETY: a handle is only a name; every use of it is an unsafe call with its own rules.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl crate::Handle for $name {
            const NULL: Self = Self(::core::ptr::null_mut());

            #[inline]
            fn from_addr(addr: usize) -> Self {
                Self(::core::ptr::with_exposed_provenance_mut(addr))
            }

            #[inline]
            fn addr(self) -> usize {
                self.0.expose_provenance()
            }
        }
    };
}

macro_rules! c_enum {
    ($name:ident: $($enumerator:ident = $value:literal,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        $(pub const $enumerator: $name = $name($value);)*

        impl $name {
            /// The C name of this value, if these bindings know it.
            #[allow(unreachable_patterns, reason = "some values have two names")]
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($enumerator)),)*
                    _ => None,
                }
            }

            /// The value that has this C name.
            #[inline]
            pub fn from_name(name: &str) -> Option<Self> {
                let values = [$((stringify!($enumerator), $enumerator),)*];
                values.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({:#x})", stringify!($name), self.0),
                }
            }
        }
    };
}

macro_rules! c_struct {
    ($name:ident $(= $stype:ident)?: $($field:ident: $type:ty,)*) => {
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: every field is a number, a pointer or an optional function pointer.
                Self { $(stype: $stype,)? ..unsafe { ::core::mem::zeroed() } }
            }
        }

        c_struct!(@structure $name $(= $stype)? { $($field: $type,)* });
    };
    (@structure $name:ident $fields:tt) => {};
    (@structure $name:ident = $stype:ident { $($field:ident: $type:ty,)* }) => {
        impl crate::Structure for $name {
            const STYPE: crate::ze_structure_type_t = crate::ze_structure_type_t($stype.0);
            const FIELDS: &'static [::core::ops::Range<usize>] = &[$({
                let start = ::core::mem::offset_of!(Self, $field);
                start..start + size_of::<$type>()
            },)*];
        }
    };
}
