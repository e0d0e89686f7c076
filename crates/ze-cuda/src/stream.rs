//! The stream behind a queue or an immediate list.

use std::ptr;

use cudarc::driver::sys::{CUstream, CUstream_flags};
use level_zero_sys::*;

use crate::command::Command;
use crate::context::Primary;
use crate::error::Result;

pub(crate) struct Stream {
    pub(crate) primary: &'static Primary,
    raw: CUstream,
    synchronous: bool,
}

impl Stream {
    pub(crate) fn new(primary: &'static Primary, desc: &ze_command_queue_desc_t) -> Result<Self> {
        let (ordinal, index) = (desc.ordinal, desc.index);
        ensure!(
            (ordinal, index) == (0, 0),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "there is no queue {index} in group {ordinal}"
        );
        // A lower number is a higher priority, and the default is the lowest.
        let priority =
            if desc.priority == ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH { -1 } else { 0 };
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let mut raw = ptr::null_mut();
        primary.enter()?;
        // SAFETY: CUDA writes one handle.
        unsafe { cuda!(cuStreamCreateWithPriority(&mut raw, flags, priority)) }?;
        Ok(Self { primary, raw, synchronous: desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS })
    }

    pub(crate) fn raw(&self) -> CUstream {
        self.raw
    }

    pub(crate) fn submit(&self, commands: &[Command]) -> Result {
        self.primary.enter()?;
        commands.iter().try_for_each(|command| command.enqueue(self))?;
        if self.synchronous { self.synchronize(u64::MAX) } else { Ok(()) }
    }

    pub(crate) fn synchronize(&self, timeout: u64) -> Result {
        self.primary.enter()?;
        // SAFETY: the stream is alive.
        self.primary.poll(timeout, || unsafe { cuda!(cuStreamQuery(self.raw)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the stream's last use; CUDA lets its work finish. It fails only after a
        // fault, when there is nothing left to give back.
        let _ = self.primary.enter().and_then(|()| unsafe { cuda!(cuStreamDestroy_v2(self.raw)) });
    }
}
