//! Kernels for the commands that CUDA has no asynchronous call for. Their source is `builtin.cu`.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::{CUdeviceptr, CUfunction};

use crate::error::Result;
use crate::region::Rows;
use crate::work::{Bytes, Launch};

/// The size of `Pattern` in `builtin.cu`.
pub(crate) const MAX_PATTERN: usize = 128;

const PTX: &str = concat!(include_str!("builtin.ptx"), "\0");

pub(crate) struct Builtins {
    copy: CUfunction,
    copy_rows: CUfunction,
    fill: CUfunction,
    stamp: CUfunction,
}

impl Builtins {
    /// Loads the kernels into the current context, for good.
    pub(crate) fn load() -> Result<Self> {
        let mut module = ptr::null_mut();
        // SAFETY: the text ends with a NUL, and CUDA writes one handle.
        unsafe { cuda!(cuModuleLoadData(&mut module, PTX.as_ptr().cast())) }?;
        let find = |name: &CStr| {
            let mut function = ptr::null_mut();
            // SAFETY: the module is loaded, and CUDA writes one handle.
            unsafe { cuda!(cuModuleGetFunction(&mut function, module, name.as_ptr())) }
                .map(|()| function)
        };
        Ok(Self {
            copy: find(c"copy")?,
            copy_rows: find(c"copy_rows")?,
            fill: find(c"fill")?,
            stamp: find(c"stamp")?,
        })
    }

    /// Copies within pinned memory. CUDA's own copy would do that on the calling thread.
    pub(crate) fn copy(&self, to: CUdeviceptr, from: CUdeviceptr, size: usize) -> Launch {
        over_bytes(self.copy, size, words(&[to, from, size as u64]))
    }

    /// Copies a box of bytes. CUDA's own copy would also refuse some pitches.
    pub(crate) fn copy_rows(&self, to: Rows, from: Rows, extent: [u64; 3]) -> Launch {
        let ends = [to, from].map(|Rows { start, pitch, slice_pitch }| [start, pitch, slice_pitch]);
        let size = extent.into_iter().fold(1, u64::saturating_mul);
        over_bytes(self.copy_rows, size as usize, words([ends[0], ends[1], extent].as_flattened()))
    }

    /// Fills with a pattern whose length divides [`MAX_PATTERN`]. CUDA's own fills stop at 4 bytes.
    pub(crate) fn fill(&self, to: CUdeviceptr, size: usize, pattern: &[u8]) -> Launch {
        let mut parameters = words(&[to, size as u64]);
        parameters.extend(pattern.iter().copied().cycle().take(MAX_PATTERN));
        over_bytes(self.fill, size, parameters)
    }

    /// Stores the GPU's time in nanoseconds. CUDA's own events give only 24-bit differences.
    pub(crate) fn stamp(&self, to: CUdeviceptr) -> Launch {
        let parameters = words(&[to]);
        Launch {
            function: self.stamp,
            groups: [1; 3],
            group_size: [1; 3],
            local_bytes: 0,
            parameters,
        }
    }
}

fn words(words: &[u64]) -> Bytes {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn over_bytes(function: CUfunction, size: usize, parameters: Bytes) -> Launch {
    const GROUP_SIZE: u32 = 256;
    const BYTES_PER_GROUP: usize = 16 << 10;
    /// Enough to fill the largest GPUs.
    const MOST_GROUPS: usize = 1024;

    let groups = size.div_ceil(BYTES_PER_GROUP).clamp(1, MOST_GROUPS) as u32;
    Launch {
        function,
        groups: [groups, 1, 1],
        group_size: [GROUP_SIZE, 1, 1],
        local_bytes: 0,
        parameters,
    }
}
