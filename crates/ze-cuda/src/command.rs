//! What a list is told to do, and the CUDA calls that do it.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CUdeviceptr,
    CUfunction,
};

use crate::abi::SmallVec;
use crate::arguments::Bytes;
use crate::error::Result;
use crate::event::Event;
use crate::stream::Stream;

pub(crate) struct Command {
    pub(crate) waits: SmallVec<Event>,
    pub(crate) work: Work,
    pub(crate) signal: Option<Event>,
}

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

impl Command {
    pub(crate) fn enqueue(&self, stream: &Stream) -> Result {
        self.waits.iter().try_for_each(|event| event.enqueue_wait(stream))?;
        match &self.signal {
            Some(event) => event.enqueue_signal_after(stream, || self.work.enqueue(stream)),
            None => self.work.enqueue(stream),
        }
    }
}

impl Work {
    fn enqueue(&self, stream: &Stream) -> Result {
        match *self {
            Self::Nothing => Ok(()),
            // SAFETY: whoever appended the copy keeps both ranges alive until it has run.
            Self::Copy { to, from, size } => unsafe {
                cuda!(cuMemcpyAsync(to, from, size, stream.raw()))
            },
            Self::Launch(ref launch) => launch.enqueue(stream),
        }
    }
}

impl Launch {
    pub(crate) fn enqueue(&self, stream: &Stream) -> Result {
        let &Self { function, groups: [gx, gy, gz], group_size: [x, y, z], local_bytes, .. } = self;
        let mut size = self.parameters.len();
        let mut extra: [*mut c_void; 5] = [
            ptr::without_provenance_mut(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize),
            self.parameters.as_ptr().cast_mut().cast(),
            ptr::without_provenance_mut(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize),
            (&raw mut size).cast(),
            ptr::null_mut(),
        ];
        let extra = if size == 0 { ptr::null_mut() } else { extra.as_mut_ptr() };
        // SAFETY: CUDA copies `size` bytes of parameters before it returns. Whoever appended the
        // launch answers for what the kernel does with them.
        unsafe {
            cuda!(cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                x,
                y,
                z,
                local_bytes,
                stream.raw(),
                ptr::null_mut(),
                extra
            ))
        }
    }
}
