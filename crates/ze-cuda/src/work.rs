//! What a command does besides waiting and signalling, and the CUDA calls that do it.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CUdeviceptr,
    CUfunction, CUstream,
};

use crate::error::Result;

pub(crate) type Bytes = smallvec::SmallVec<[u8; 64]>;

pub(crate) enum Work {
    /// A barrier needs nothing more, since a stream is in order.
    Nothing,
    Copy {
        to: CUdeviceptr,
        from: CUdeviceptr,
        size: usize,
    },
    Launch(Launch),
}

pub(crate) struct Launch {
    pub(crate) function: CUfunction,
    pub(crate) groups: [u32; 3],
    pub(crate) group_size: [u32; 3],
    pub(crate) local_bytes: u32,
    /// The parameters, laid out as the function expects them.
    pub(crate) parameters: Bytes,
}

impl Work {
    #[inline]
    pub(crate) fn enqueue(&self, stream: CUstream) -> Result {
        match *self {
            Self::Nothing => Ok(()),
            // SAFETY: whoever appended the copy keeps both ranges alive until it has run.
            Self::Copy { to, from, size } => unsafe {
                cuda!(cuMemcpyAsync(to, from, size, stream))
            },
            Self::Launch(ref launch) => launch.enqueue(stream),
        }
    }
}

impl Launch {
    #[inline]
    pub(crate) fn enqueue(&self, stream: CUstream) -> Result {
        let &Self { function, groups: [gx, gy, gz], group_size: [x, y, z], local_bytes, .. } = self;
        let none = ptr::null_mut();
        // SAFETY: CUDA copies the parameters before it returns. Whoever appended the launch
        // answers for what the kernel does with them.
        self.with_extra(|extra| unsafe {
            cuda!(cuLaunchKernel(function, gx, gy, gz, x, y, z, local_bytes, stream, none, extra))
        })
    }

    /// Lends the parameters in the form that CUDA calls `extra`.
    #[inline]
    pub(crate) fn with_extra<T>(&self, call: impl FnOnce(*mut *mut c_void) -> T) -> T {
        let mut size = self.parameters.len();
        let mut extra: [*mut c_void; 5] = [
            ptr::without_provenance_mut(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize),
            self.parameters.as_ptr().cast_mut().cast(),
            ptr::without_provenance_mut(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize),
            (&raw mut size).cast(),
            ptr::null_mut(),
        ];
        call(if self.parameters.is_empty() { ptr::null_mut() } else { extra.as_mut_ptr() })
    }
}
