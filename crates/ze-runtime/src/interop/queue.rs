//! Native queues.

use std::panic::Location;

use level_zero_sys::*;

use super::{Ownership, check_not_null};
use crate::progress::{Batcher, Submitter};
use crate::raw::{RawList, RawQueue};
use crate::{Queue, QueueBuilder, Result};

/// The native object behind a [`Queue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NativeQueue {
    /// An immediate command list.
    Immediate(ze_command_list_handle_t),
    /// A command queue.
    Batched(ze_command_queue_handle_t),
}

impl QueueBuilder<'_> {
    /// Makes the queue around a native one, whose kind decides the mode. Its commands come after
    /// the native work so far.
    ///
    /// # Errors
    ///
    /// If the handle is null, a setting is wrong, or the driver fails.
    ///
    /// # Safety
    ///
    /// It must be asynchronous, and of this context, device and [`engine`](Self::engine) group.
    /// Native code must not use it during a call of the result. If it is borrowed, it must live
    /// until the result is finished and dropped.
    #[track_caller]
    pub unsafe fn import(self, native: NativeQueue, ownership: Ownership) -> Result<Queue> {
        let (address, origin) = (self.prepare()?, Location::caller());
        let context = &self.context.shared.raw;
        let submitter = match native {
            NativeQueue::Immediate(handle) => {
                check_not_null("command list", handle)?;
                // SAFETY: the caller's promise.
                let list = unsafe { RawList::import(context, handle, ownership, origin) };
                // Old drivers cannot be asked whether a list is in order.
                Submitter::Immediate { list, in_order: false }
            }
            NativeQueue::Batched(handle) => {
                check_not_null("command queue", handle)?;
                // SAFETY: the caller's promise.
                let queue = unsafe { RawQueue::import(context, handle, ownership, origin) };
                Submitter::Batched(Batcher::new(
                    queue,
                    address,
                    self.list_options(address),
                    self.batch_size,
                ))
            }
        };
        let queue = self.around(submitter, address, true);
        // The first command has no event to follow, so this barrier waits for all native work.
        let joined = queue.join_context().and_then(|()| queue.barrier());
        joined.inspect_err(|_| queue.give_up_handle())?;
        Ok(queue)
    }
}

impl Queue {
    /// The native handle, which is valid while the queue lives. Native code must not use it during a
    /// call of the queue, nor between a detached launch and the next [`flush`](Self::flush). It must see
    /// its own work complete before the queue is dropped.
    ///
    /// # Errors
    ///
    /// If the commands so far cannot be sent to the device.
    pub fn native(&self) -> Result<NativeQueue> {
        self.check_not_recording("lend the native queue")?;
        self.flush()?;
        Ok(self.with_submitter(|submitter| match submitter {
            Submitter::Immediate { list, .. } => NativeQueue::Immediate(list.handle()),
            Submitter::Batched(batcher) => NativeQueue::Batched(batcher.queue().handle()),
        }))
    }

    /// Finishes the queue, and leaves its handle for the caller to destroy.
    ///
    /// # Errors
    ///
    /// If its work cannot be finished. The handle then stays the runtime's.
    ///
    /// # Safety
    ///
    /// The context must be kept until the handle is destroyed.
    pub unsafe fn into_native(self) -> Result<NativeQueue> {
        self.finish()?;
        self.native().inspect(|_| self.give_up_handle())
    }

    fn give_up_handle(&self) {
        self.with_submitter(|submitter| {
            // Fences must not outlive their queue.
            submitter.trim();
            match submitter {
                Submitter::Immediate { list, .. } => list.export(),
                Submitter::Batched(batcher) => batcher.queue().export(),
            }
        });
    }
}
