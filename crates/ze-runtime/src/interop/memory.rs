//! Native memory.

use std::panic::Location;

use bytemuck::Pod;

use super::Ownership;
use crate::raw::{Place, RawBlock};
use crate::{Buffer, Context, Error, Result, Slice, location};

impl Context {
    /// A buffer of the `len` elements at `pointer`. It is never cached for reuse.
    ///
    /// # Errors
    ///
    /// If they do not lie in one allocation of the kind `L`, are not aligned, or are owned and not
    /// at its start.
    ///
    /// # Safety
    ///
    /// The allocation must be of this context. Nothing but the result may use the elements, unless
    /// it is ordered with the result's uses. If it is borrowed, it must not be freed until the
    /// result is dropped and the queues that used it are finished.
    #[track_caller]
    pub unsafe fn import_buffer<T: Pod, L: location::Location>(
        &self,
        pointer: *mut T,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T, L>> {
        self.shared.check_open()?;
        let bytes = Buffer::<T, L>::bytes_for(len)?;
        let refuse = |problem: String| {
            Err(Error::misuse(format_args!("cannot import {pointer:p}: {problem}")))
        };
        if pointer.is_null() || !pointer.is_aligned() {
            return refuse(format!("it is null, or not aligned to {} bytes", align_of::<T>()));
        }
        let Some((place @ Place { kind, .. }, start, size)) =
            RawBlock::describe(&self.shared.raw, pointer.cast())?
        else {
            return refuse("it lies in no allocation of the driver".to_owned());
        };
        let offset = pointer.addr().saturating_sub(start);
        if kind != L::KIND {
            return refuse(format!("it is {kind:?} memory, not {:?} memory", L::KIND));
        }
        if bytes > size.saturating_sub(offset) {
            return refuse(format!("{bytes} bytes at offset {offset} pass the end of its {size}"));
        }
        if ownership == Ownership::Owned && offset != 0 {
            return refuse("only the start of an allocation can be owned".to_owned());
        }
        // SAFETY: the caller's promise, and the checks above.
        let raw = unsafe {
            RawBlock::import(&self.shared.raw, pointer.cast(), place, ownership, Location::caller())
        };
        Ok(Buffer::new(self.allocator().import(raw, size), len))
    }
}

impl<T: Pod, L: location::Location> Buffer<T, L> {
    /// The native pointer, which is valid while the buffer lives. Nothing orders uses of it.
    ///
    /// A small buffer may lie inside a larger allocation. If the memory comes from a dropped buffer
    /// whose commands are in flight, this waits for those.
    pub fn native(&self) -> *mut T {
        self.storage.wait_for_earlier_owners();
        self.storage.pointer().cast()
    }

    /// Waits for the work that can reach the buffer, and leaves its memory for the caller to free.
    /// A small buffer that shares an allocation is first copied into one of its own, at another address.
    ///
    /// # Errors
    ///
    /// If a graph or a module also holds the memory, or the driver fails. The memory then stays the runtime's.
    ///
    /// # Safety
    ///
    /// The context must be kept until the memory is freed.
    #[track_caller]
    pub unsafe fn into_native(self) -> Result<*mut T> {
        self.storage.prepare_export()?;
        if self.storage.is_part() { self.copy_out() } else { Ok(self.storage.export().cast()) }
    }

    /// A new allocation with the elements of this idle buffer. Its context may have been closed, so
    /// the copy is made in another one around the same handle.
    #[track_caller]
    fn copy_out(self) -> Result<*mut T> {
        let (owner, device) = (self.storage.allocation().context(), self.storage.any_device());
        // SAFETY: the buffer keeps its context alive until the end of this function.
        let context = unsafe {
            Context::builder(&device)
                .reuse_memory(false)
                .import(owner.handle(), Ownership::Borrowed)
        }?;
        // SAFETY: the buffer is idle, and outlives the context.
        let source: Self =
            unsafe { context.import_buffer(self.native(), self.len(), Ownership::Borrowed) }?;
        let mut copy = Self::allocate(context.allocator(), self.len(), Location::caller())?;
        let copied = context.queue().and_then(|queue| queue.copy(Slice::from(&source), &mut copy));
        if let Err(failure) = copied.and_then(|_| context.finish()) {
            if context.shared.raw.caller().check_health().is_err() {
                // The copy may still be reading it.
                owner.caller().poison(&failure);
                std::mem::forget(self);
            }
            return Err(failure);
        }
        Ok(copy.storage.export().cast())
    }
}
