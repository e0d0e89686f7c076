//! The stream behind a queue or an immediate list.

use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{CUstream, CUstream_flags};
use level_zero_sys::*;

use crate::context::Primary;
use crate::error::{Failure, Result};
use crate::event::Event;
use crate::work::Work;

pub(crate) struct Stream {
    pub(crate) primary: &'static Primary,
    raw: CUstream,
    synchronous: bool,
    /// Set when a submission fails half-way.
    lost: OnceLock<Failure>,
}

/// The commands of one call, on their way into a stream.
pub(crate) struct Submission {
    stream: CUstream,
    /// Whether the stream has been given something that must not happen twice.
    has_begun: bool,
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
        // SAFETY: CUDA writes one handle.
        primary.with_room(|| unsafe {
            cuda!(cuStreamCreateWithPriority(&mut raw, flags, priority))
        })?;
        let synchronous = desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
        Ok(Self { primary, raw, synchronous, lost: OnceLock::new() })
    }

    /// A caller takes an ordinary failure to mean that nothing will run, and may try again. Work
    /// cannot be taken out of a stream, so a failure after some has gone in loses the stream.
    #[inline]
    pub(crate) fn submit(&self, commands: impl FnOnce(&mut Submission) -> Result) -> Result {
        if let Some(lost) = self.lost.get() {
            return Err(lost.clone());
        }
        self.primary.enter()?;
        let mut submission = Submission { stream: self.raw, has_begun: false };
        match commands(&mut submission) {
            Ok(()) if self.synchronous => self.synchronize(u64::MAX),
            Err(failure) if submission.has_begun => Err(self.lose(&failure)),
            outcome => outcome,
        }
    }

    #[cold]
    fn lose(&self, Failure { cause, .. }: &Failure) -> Failure {
        let cause = format!("only a part of the work was submitted, because {cause}");
        self.lost.get_or_init(|| Failure::new(ZE_RESULT_ERROR_DEVICE_LOST, cause)).clone()
    }

    pub(crate) fn synchronize(&self, timeout: u64) -> Result {
        self.primary.enter()?;
        // SAFETY: the stream is alive.
        self.primary.poll(timeout, || unsafe { cuda!(cuStreamQuery(self.raw)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the stream's last use; CUDA lets its work finish.
        self.primary.destroy(|| unsafe { cuda!(cuStreamDestroy_v2(self.raw)) });
    }
}

impl Submission {
    #[inline]
    pub(crate) fn command<'a>(
        &mut self,
        waits: impl IntoIterator<Item = &'a Event>,
        work: &Work,
        signal: Option<&Event>,
    ) -> Result {
        self.wait(waits)?;
        self.signal_after(signal, |submission| match work {
            Work::Nothing => Ok(()),
            work => submission.run(|stream| work.enqueue(stream)),
        })
    }

    #[inline]
    pub(crate) fn wait<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) -> Result {
        events.into_iter().try_for_each(|event| event.enqueue_wait(self.stream))
    }

    /// Signals the event after what `commands` submits, and times that if the event is timed.
    #[inline]
    pub(crate) fn signal_after(
        &mut self,
        event: Option<&Event>,
        commands: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let Some(event) = event else { return commands(self) };
        event.enqueue_start(self.stream)?;
        commands(self)?;
        self.run(|stream| event.enqueue_signal(stream))
    }

    /// Submits something that must not happen twice.
    #[inline]
    pub(crate) fn run(&mut self, enqueue: impl FnOnce(CUstream) -> Result) -> Result {
        enqueue(self.stream)?;
        self.has_begun = true;
        Ok(())
    }
}
