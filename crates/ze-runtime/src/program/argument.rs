//! What can be passed to a kernel.

use std::any::TypeId;
use std::marker::PhantomData;

use bytemuck::Pod;
use level_zero_sys::Handle;
use level_zero_sys::annotations::*;

use crate::image::Pixel;
use crate::location::Location;
use crate::progress::Access;
use crate::raw::RawArgument;
use crate::{Buffer, Image, Launch, Sampler, Slice, SliceMut};

/// An argument of a [`Launch`].
///
/// | Argument | Parameter |
/// |---|---|
/// | `&buffer`, a [`Slice`] | A global pointer that the kernel only reads through |
/// | `&mut buffer`, a [`SliceMut`] | A global pointer that it may write through |
/// | An integer, an `f32` | A value of that type; [`Launch::value`] takes `f64`, vectors and structs |
/// | [`Local`] | A local pointer |
/// | `&image`, `&mut image`, `&sampler` | An image that it reads or writes; a sampler |
///
/// A type of your own may stand for one parameter or for several:
///
/// ```
/// use ze_runtime::{Argument, DeviceBuffer, Launch};
///
/// struct Vector(DeviceBuffer<f32>);
///
/// // global const float *elements, uint count
/// impl<'a> Argument<'a> for &'a Vector {
///     fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
///         launch.arg(&self.0).arg(self.0.len() as u32)
///     }
/// }
/// ```
pub trait Argument<'a> {
    /// Adds the arguments that it stands for.
    fn add_to(self, launch: Launch<'a>) -> Launch<'a>;
}

/// Room for some `T`s in each group's local memory.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Local<T> {
    /// Room for `len` elements.
    pub fn new(len: usize) -> Self {
        Self { len, element: PhantomData }
    }
}

/// An argument as the driver takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Value {
    /// Bytes are kept in words, because the driver reads pointers and handles in place.
    Short {
        word: u64,
        len: usize,
        /// What a checker is told that it is.
        kind: u32,
    },
    Long {
        words: Box<[u64]>,
        len: usize,
    },
    Local(usize),
    /// A part of a buffer.
    Memory {
        address: u64,
        /// Of its allocation, if that is the runtime's.
        serial: Option<u64>,
    },
}

/// The `ZEX_CHECK_ARGUMENT` constant for a value of type `T`.
#[inline]
fn kind_of<T: 'static>() -> u32 {
    macro_rules! is_one_of {
        ($($type:ty),*) => { $(TypeId::of::<T>() == TypeId::of::<$type>())||* };
    }
    if is_one_of!(f32, f64) {
        ZEX_CHECK_ARGUMENT_FLOAT
    } else if is_one_of!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize) {
        ZEX_CHECK_ARGUMENT_INTEGER
    } else {
        ZEX_CHECK_ARGUMENT_BYTES
    }
}

impl Value {
    #[inline]
    pub(super) fn of<T: Pod>(value: &T) -> Self {
        let len = size_of::<T>();
        let store = |words: &mut [u64]| {
            bytemuck::cast_slice_mut(words)[..len].copy_from_slice(bytemuck::bytes_of(value));
        };
        if len <= size_of::<u64>() {
            let mut word = [0];
            store(&mut word);
            return Self::Short { word: word[0], len, kind: kind_of::<T>() };
        }
        let mut words = vec![0; len.div_ceil(size_of::<u64>())].into_boxed_slice();
        store(&mut words);
        Self::Long { words, len }
    }

    /// Whether it means the same whenever it is given. The driver looks up a pointer or a handle when
    /// it is set, and by the next launch another object may have the same.
    #[inline]
    pub(super) fn is_timeless(&self) -> bool {
        match self {
            Self::Short { len, .. } => *len < size_of::<u64>(),
            Self::Long { .. } | Self::Local(_) => true,
            Self::Memory { serial, .. } => serial.is_some(),
        }
    }

    #[inline]
    fn memory<T: Pod>(slice: Slice<'_, T>) -> Self {
        let (storage, _) = slice.span(Access::Read);
        Self::Memory { address: slice.address(), serial: storage.allocation().serial() }
    }

    pub(super) fn local_bytes(&self) -> usize {
        if let Self::Local(bytes) = self { *bytes } else { 0 }
    }

    pub(super) fn as_raw(&self) -> RawArgument<'_> {
        match self {
            Self::Short { word, len, .. } => RawArgument::Bytes(&bytemuck::bytes_of(word)[..*len]),
            Self::Long { words, len } => RawArgument::Bytes(&bytemuck::cast_slice(words)[..*len]),
            Self::Memory { address, .. } => RawArgument::Bytes(bytemuck::bytes_of(address)),
            Self::Local(bytes) => RawArgument::Local(*bytes),
        }
    }
}

macro_rules! numbers_are_arguments {
    ($($number:ty),*) => {$(
        impl<'a> Argument<'a> for $number {
            #[inline]
            fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
                launch.value(self)
            }
        }
    )*};
}

// With `f64` here, `3.0` would be one, and a `float` parameter would silently get half of it.
numbers_are_arguments!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32);

impl<'a, T: Pod> Argument<'a> for Local<T> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.with_value(Value::Local(self.len.saturating_mul(size_of::<T>())))
    }
}

impl<'a, T: Pod> Argument<'a> for Slice<'a, T> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.with_value(Value::memory(self)).reads(self)
    }
}

impl<'a, T: Pod> Argument<'a> for SliceMut<'a, T> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.with_value(Value::memory(self.as_slice())).writes(self)
    }
}

impl<'a, T: Pod, L: Location> Argument<'a> for &'a Buffer<T, L> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        Slice::from(self).add_to(launch)
    }
}

impl<'a, T: Pod, L: Location> Argument<'a> for &'a mut Buffer<T, L> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        SliceMut::from(self).add_to(launch)
    }
}

impl<'a, P: Pixel> Argument<'a> for &'a Image<P> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.native().addr()).with_uses(self.as_uses(Access::Read))
    }
}

impl<'a, P: Pixel> Argument<'a> for &'a mut Image<P> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.native().addr()).with_uses(self.as_uses(Access::Write))
    }
}

impl<'a> Argument<'a> for &'a Sampler {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.native().addr()).with_uses([self.as_use()])
    }
}
