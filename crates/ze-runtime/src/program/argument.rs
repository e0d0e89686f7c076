//! What can be passed to a kernel.

use std::marker::PhantomData;

use bytemuck::Pod;
use level_zero_sys::Handle;

use crate::image::Pixel;
use crate::location::Location;
use crate::queue::Access;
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
pub trait Argument<'a>: sealed::Sealed<'a> {}

impl<'a, A: sealed::Sealed<'a>> Argument<'a> for A {}

pub(super) mod sealed {
    #[doc(hidden)]
    pub trait Sealed<'a> {
        fn add_to(self, launch: crate::Launch<'a>) -> crate::Launch<'a>;
    }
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
#[derive(Debug)]
pub(super) enum Value {
    /// Bytes are kept in words, because the driver reads pointers and handles in place.
    Short {
        word: u64,
        len: usize,
    },
    Long {
        words: Box<[u64]>,
        len: usize,
    },
    Local(usize),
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
            return Self::Short { word: word[0], len };
        }
        let mut words = vec![0; len.div_ceil(size_of::<u64>())].into_boxed_slice();
        store(&mut words);
        Self::Long { words, len }
    }

    pub(super) fn local_bytes(&self) -> usize {
        if let Self::Local(bytes) = self { *bytes } else { 0 }
    }

    pub(super) fn as_raw(&self) -> RawArgument<'_> {
        match self {
            Self::Short { word, len } => RawArgument::Bytes(&bytemuck::bytes_of(word)[..*len]),
            Self::Long { words, len } => RawArgument::Bytes(&bytemuck::cast_slice(words)[..*len]),
            Self::Local(bytes) => RawArgument::Local(*bytes),
        }
    }
}

macro_rules! numbers_are_arguments {
    ($($number:ty),*) => {$(
        impl<'a> sealed::Sealed<'a> for $number {
            #[inline]
            fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
                launch.value(self)
            }
        }
    )*};
}

// With `f64` here, `3.0` would be one, and a `float` parameter would silently get half of it.
numbers_are_arguments!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32);

impl<'a, T: Pod> sealed::Sealed<'a> for Local<T> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.with_value(Value::Local(self.len.saturating_mul(size_of::<T>())))
    }
}

impl<'a, T: Pod> sealed::Sealed<'a> for Slice<'a, T> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.address()).reads(self)
    }
}

impl<'a, T: Pod> sealed::Sealed<'a> for SliceMut<'a, T> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.as_slice().address()).writes(self)
    }
}

impl<'a, T: Pod, L: Location> sealed::Sealed<'a> for &'a Buffer<T, L> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        Slice::from(self).add_to(launch)
    }
}

impl<'a, T: Pod, L: Location> sealed::Sealed<'a> for &'a mut Buffer<T, L> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        SliceMut::from(self).add_to(launch)
    }
}

impl<'a, P: Pixel> sealed::Sealed<'a> for &'a Image<P> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.native().addr()).with_use(self.as_use(Access::Read))
    }
}

impl<'a, P: Pixel> sealed::Sealed<'a> for &'a mut Image<P> {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.native().addr()).with_use(self.as_use(Access::Write))
    }
}

impl<'a> sealed::Sealed<'a> for &'a Sampler {
    #[inline]
    fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.native().addr()).with_use(self.as_use())
    }
}
