//! When no cached block will do: whether to wait, to take a pending one, or to ask the driver.

use super::{DroppedImage, Heap, Progress, Request, SEARCH_DEPTH, Supplier};
use crate::deadline::Deadline;
use crate::memory::block::Block;
use crate::memory::cache::serves;
use crate::progress::Ticket;
use crate::{Error, ErrorKind, Result, sync};

/// How long a full device is waited for: as long as work from before the request is in flight. For
/// later work, and while the device may be waiting for the host, the wait is bounded.
#[derive(Debug)]
pub(crate) struct RetryBudget {
    earlier: Vec<Ticket>,
    deadline: Deadline,
}

impl<S: Supplier, P: Progress> Heap<S, P> {
    #[cold]
    pub(super) fn allocate_after_miss(&self, request: &Request) -> Result<Block<S::Raw>> {
        if let Some(block) = self.reuse_cached(request, SEARCH_DEPTH)? {
            return Ok(block);
        }
        // Leave room under the limit for this block, unless it could never fit.
        let size = request.rounded.unwrap_or(request.size);
        let room = self.limit.checked_sub(size).unwrap_or(self.limit);
        // Spare room costs less than asking the device anything.
        if self.dropped_bytes() <= room
            && let Some(raw) = self.supplier.allocate_spare(request)
        {
            return Ok(self.new_block(raw, request));
        }
        self.progress.poll()?;
        let deadline = Deadline::bounded();
        loop {
            if let Some(block) = self.reuse_cached(request, SEARCH_DEPTH)? {
                return Ok(block);
            }
            if self.dropped_bytes() <= room
                || !self.supplier.may_wait()
                || self.account().bytes_pending <= room
            {
                break;
            }
            if let Some(block) = self.reuse_pending(request)? {
                return Ok(block);
            }
            if !request.may_block || !self.progress.retire_some(deadline)? {
                break;
            }
        }
        self.release_down_to(room, SEARCH_DEPTH, request.may_block.then(Deadline::bounded));
        self.allocate_new(request)
    }

    fn allocate_new(&self, request: &Request) -> Result<Block<S::Raw>> {
        let allocate = |request: &Request| {
            self.supplier.allocate(request).map(|raw| self.new_block(raw, request))
        };
        match allocate(request) {
            Err(failure) if is_full(&failure) => {}
            allocated => return allocated,
        }
        if let Some(block) = self.reuse_pending(request)? {
            return Ok(block);
        }
        let exact = Request { rounded: request.rounded.map(|_| request.size), ..*request };
        self.retry_with_room(request.may_block, || allocate(&exact))
    }

    fn new_block(&self, raw: S::Raw, request: &Request) -> Block<S::Raw> {
        let size = request.rounded.unwrap_or(request.size);
        self.state.lock().misses += 1;
        self.adopt(size);
        Block::new(raw, size, Some(request.place))
    }

    /// A block that any queue is using, or that a kernel with indirect access may reach.
    fn reuse_pending(&self, request: &Request) -> Result<Option<Block<S::Raw>>> {
        let Request { place, size, .. } = *request;
        if !self.may_inherit(request) {
            return Ok(None);
        }
        if let Some(block) =
            self.reuse(|state| state.cache.take(place, size, SEARCH_DEPTH, |_| true))?
        {
            return Ok(Some(block));
        }
        let Some(block) = self.state.lock().epochs.take(|it| serves(it, place, size)) else {
            return Ok(None);
        };
        self.progress
            .last_launches()
            .iter()
            .for_each(|launch| block.hazards.record_indirect(launch));
        self.update(|state| state.cache.put(block));
        // A host event that has become pending meanwhile may hold one of those launches.
        self.reuse(|state| state.cache.take(place, size, 0, |_| self.may_inherit(request)))
    }

    /// Creates something in the driver's memory, making room if that is full.
    pub(crate) fn with_room<T>(
        &self,
        may_block: bool,
        create: impl Fn() -> Result<T>,
    ) -> Result<T> {
        match create() {
            Err(failure) if is_full(&failure) => self.retry_with_room(may_block, create),
            created => created,
        }
    }

    /// Gives back what is idle and tries again, for as long as work in flight holds dropped memory.
    fn retry_with_room<T>(&self, may_block: bool, create: impl Fn() -> Result<T>) -> Result<T> {
        let mut budget = self.retry_budget();
        loop {
            let slice = may_block.then(Deadline::slice);
            // Before the attempt, or memory that another thread retires after it would be missed.
            let expects_memory = self.expects_memory();
            self.dispose(slice);
            let expects_memory = self.supplier.drain(slice) || expects_memory;
            let result = create();
            let is_worth_a_wait = result.as_ref().is_err_and(is_full) && expects_memory;
            if !may_block || !is_worth_a_wait || !self.may_retry(&mut budget) {
                return result;
            }
            self.progress.retire_some(Deadline::slice())?;
            sync::yield_now();
        }
    }

    pub(crate) fn retry_budget(&self) -> RetryBudget {
        let earlier = [self.progress.last_commands(), self.supplier.launches()].concat();
        RetryBudget { earlier, deadline: Deadline::bounded() }
    }

    pub(crate) fn may_retry(&self, budget: &mut RetryBudget) -> bool {
        if budget.earlier.iter().any(Ticket::is_in_flight) && self.supplier.may_wait() {
            budget.deadline = Deadline::bounded();
        }
        !budget.deadline.has_passed()
    }

    /// Whether memory will come back as work retires.
    pub(crate) fn expects_memory(&self) -> bool {
        let has_images = self.state.lock().images.iter().any(DroppedImage::awaits_commands);
        has_images || self.account().bytes_pending > 0
    }

    /// Pending and cached together.
    fn dropped_bytes(&self) -> usize {
        let state = self.state.lock();
        state.held - state.in_use
    }

    /// Notes an image whose memory may come back as work retires.
    pub(crate) fn expect_release(&self, image: DroppedImage) {
        let images = &mut self.state.lock().images;
        images.retain(|it| it.object.strong_count() > 0);
        images.push(image);
    }
}

impl DroppedImage {
    fn awaits_commands(&self) -> bool {
        self.object.strong_count() > 0 && self.hazards.strong_count() == 0
    }
}

fn is_full(failure: &Error) -> bool {
    failure.kind() == ErrorKind::OutOfMemory
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::memory::heap::{MockProgress, MockSupplier};

    #[test]
    fn retries_end_at_the_deadline_once_no_earlier_work_is_in_flight() {
        let mut heap = Heap::new(MockSupplier::new(), MockProgress::new(), 0);
        heap.supplier.expect_may_wait().return_const(true);
        let may_retry = |deadline| heap.may_retry(&mut RetryBudget { earlier: vec![], deadline });
        assert!(may_retry(Deadline::Never) && !may_retry(Deadline::after(Duration::ZERO)));
    }
}
