//! Making buffers.

use std::panic::Location;
use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::Allocator;
use crate::sync::Mutex;
use crate::{
    Buffer, Context, DeviceBuffer, ErrorKind, FreePolicy, HostBuffer, Result, SharedBuffer,
    location,
};

impl Context {
    /// A buffer of `len` elements in the device's memory. Their values are unspecified: they may be
    /// those of an earlier buffer. [`Queue::zeros`](crate::Queue::zeros) clears them.
    #[inline]
    #[track_caller]
    pub fn device_buffer<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        Buffer::allocate(self.allocator(), len, Location::caller())
    }

    /// A buffer of `len` elements in host memory. Their values are unspecified.
    #[inline]
    #[track_caller]
    pub fn host_buffer<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        Buffer::allocate(self.allocator(), len, Location::caller())
    }

    /// A buffer of `len` elements in shared memory. Their values are unspecified.
    #[inline]
    #[track_caller]
    pub fn shared_buffer<T: Pod>(&self, len: usize) -> Result<SharedBuffer<T>> {
        Buffer::allocate(self.allocator(), len, Location::caller())
    }

    /// A buffer of any kind. If the device is full, this awaits the work that holds dropped memory,
    /// where the other methods would block for it.
    ///
    /// ```
    /// # use ze_runtime::{Context, DeviceBuffer, Result};
    /// async fn scratch(context: &Context) -> Result<DeviceBuffer<f32>> {
    ///     context.buffer_async(1 << 20).await
    /// }
    /// ```
    #[track_caller]
    pub fn buffer_async<T: Pod, L: location::Location>(
        &self,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T, L>>> + Send + use<T, L> {
        let (context, origin) = (self.nonblocking(), Location::caller());
        async move {
            let (heap, mut budget) = (&context.shared.heap, None);
            loop {
                // Before the attempt too, or memory that another thread retires after it would be missed.
                let was_awaited = budget.is_some() && heap.awaited().is_some();
                let failure = match Buffer::allocate(context.allocator(), len, origin) {
                    Err(failure)
                        if failure.kind() == ErrorKind::OutOfMemory && failure.call().is_some() =>
                    {
                        failure
                    }
                    allocated => return allocated,
                };
                let is_first = budget.is_none();
                let budget =
                    budget.get_or_insert_with(|| Arc::new(Mutex::new(heap.retry_budget())));
                if !heap.may_retry(&mut budget.lock()) {
                    return Err(failure);
                }
                match heap.awaited() {
                    Some(awaited) => {
                        let (heap, budget) = (Arc::clone(heap), Arc::clone(budget));
                        let has_changed = move || heap.poll_awaited(awaited, &mut budget.lock());
                        context.shared.raw.caller().watcher().until(None, has_changed).await?;
                    }
                    None if is_first || was_awaited => {}
                    None => return Err(failure),
                }
            }
        }
    }

    /// The runtime's own buffers never block on drop, or `Queue::write` would be synchronous.
    #[track_caller]
    pub(crate) fn staging_buffer<T: Pod>(
        &self,
        len: usize,
        may_block: bool,
    ) -> Result<HostBuffer<T>> {
        let (policy, may_block) = (FreePolicy::Deferred, may_block && self.may_block);
        Buffer::allocate(
            Allocator { policy, may_block, ..self.allocator() },
            len,
            Location::caller(),
        )
    }

    #[inline]
    pub(crate) fn allocator(&self) -> Allocator<'_> {
        Allocator {
            heap: &self.shared.heap,
            device: self.device(),
            policy: if self.may_block { self.shared.free_policy } else { FreePolicy::Deferred },
            reuses_memory: self.shared.reuse_memory,
            may_block: self.may_block,
        }
    }
}
