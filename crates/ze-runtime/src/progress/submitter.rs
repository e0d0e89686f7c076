//! How commands reach the device: at once, or in batches.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Result;
use crate::ledger::Origin;
use crate::raw::{EngineAddress, ListOptions, RawFence, RawList, RawQueue};

/// Finished batches beyond this many are destroyed.
const SPARE_BATCHES: usize = 8;
/// After this many fills, an immediate list that has never been seen idle is drained.
const FILLS_BEFORE_DRAIN: u32 = 4096;

#[derive(Debug)]
pub(crate) enum Submitter {
    Immediate { list: RawList, in_order: bool },
    Batched(Batcher),
}

#[derive(Debug)]
pub(crate) struct Batcher {
    queue: Arc<RawQueue>,
    address: EngineAddress,
    options: ListOptions,
    capacity: usize,
    /// Filled by `list`; leaves with a flush that succeeds, so a failed one loses nothing.
    recording: Option<Batch>,
    /// Filled by `flush`, oldest first; drained by `retire`.
    running: VecDeque<Batch>,
    /// Filled by `retire`; drained by `list` and `trim`.
    spare: Vec<Batch>,
}

#[derive(Debug)]
struct Batch {
    list: RawList,
    /// Shared with the threads that wait for it.
    fence: Arc<RawFence>,
    commands: usize,
    /// The position of its last command.
    last: u64,
    closed: bool,
}

impl Submitter {
    /// The list for the next command, and whether the list itself puts it after the previous one.
    #[inline]
    pub(super) fn list(&mut self, origin: Origin) -> Result<(&mut RawList, bool)> {
        match self {
            Self::Immediate { list, in_order } => Ok((list, *in_order)),
            Self::Batched(batcher) => batcher.list(origin),
        }
    }

    /// The list, if it is always open and an event on it covers all earlier commands.
    #[inline]
    pub(super) fn in_order_list(&mut self) -> Option<&mut RawList> {
        if let Self::Immediate { list, in_order: true } = self { Some(list) } else { None }
    }

    /// The command at `position` has gone into the list.
    #[inline]
    pub(super) fn recorded(&mut self, position: u64) {
        if let Self::Batched(batcher) = self
            && let Some(batch) = &mut batcher.recording
        {
            batch.commands += 1;
            batch.last = position;
            if batch.commands >= batcher.capacity {
                // The command is accepted either way. The next call tries again, and reports.
                let _ = batcher.flush();
            }
        }
    }

    /// Makes sure that the device has been given the command at `position`.
    pub(super) fn flush_through(&mut self, position: u64) -> Result<()> {
        match self {
            Self::Batched(batcher) if batcher.is_recording(position) => batcher.flush(),
            _ => Ok(()),
        }
    }

    /// Whether the list holds so much for its fills that it should run dry, for `release_if_idle`.
    pub(super) fn take_need_to_drain(&mut self) -> bool {
        self.in_order_list().is_some_and(|list| list.take_fills_if_above(FILLS_BEFORE_DRAIN))
    }

    /// Intel's driver keeps what an immediate list needed for its fills, and its kernels' `printf`
    /// output, until the list itself is seen idle. Drivers with in-order lists can all be asked.
    pub(super) fn release_if_idle(&mut self) -> Result<()> {
        self.in_order_list().map_or(Ok(()), |list| list.query().map(drop))
    }

    pub(crate) fn trim(&mut self) {
        if let Self::Batched(batcher) = self {
            batcher.spare.clear();
            batcher.recording.take_if(|batch| batch.commands == 0);
        }
    }
}

impl Batcher {
    pub(crate) fn new(
        queue: RawQueue,
        address: EngineAddress,
        options: ListOptions,
        capacity: usize,
    ) -> Self {
        let (queue, running, spare) = (Arc::new(queue), VecDeque::new(), Vec::new());
        Self { queue, address, options, capacity, recording: None, running, spare }
    }

    pub(crate) fn queue(&self) -> &RawQueue {
        &self.queue
    }

    fn list(&mut self, origin: Origin) -> Result<(&mut RawList, bool)> {
        if self.recording.as_ref().is_some_and(|it| it.closed || it.commands >= self.capacity) {
            self.flush()?;
        }
        let batch = match self.recording.take().or_else(|| self.spare.pop()) {
            Some(batch) => batch,
            None => Batch {
                list: RawList::regular(self.queue.context(), self.address, self.options, origin)?,
                fence: Arc::new(RawFence::create(&self.queue, origin)?),
                commands: 0,
                last: 0,
                closed: false,
            },
        };
        let batch = self.recording.insert(batch);
        // Nothing orders one list after another but an event.
        Ok((&mut batch.list, self.options.in_order && batch.commands > 0))
    }

    fn is_recording(&self, position: u64) -> bool {
        (self.recording.as_ref()).is_some_and(|batch| {
            batch.commands > 0 && position > batch.last - batch.commands as u64
        })
    }

    fn flush(&mut self) -> Result<()> {
        let Some(batch) = &mut self.recording else { return Ok(()) };
        self.queue.context().caller().check_health()?;
        if !batch.closed {
            batch.list.close()?;
            batch.closed = true;
        }
        // SAFETY: the list is closed and the fence is reset. The batch and its commands' resources
        // are kept until the fence has been seen.
        unsafe { self.queue.execute(&batch.list, &batch.fence) }?;
        self.running.extend(self.recording.take());
        Ok(())
    }

    /// The fence of the oldest batch that is running, and the position of its last command.
    pub(super) fn oldest(&self) -> Option<(u64, &Arc<RawFence>)> {
        self.running.front().map(|batch| (batch.last, &batch.fence))
    }

    /// The position of the last command in the batch that holds `position`.
    pub(super) fn end_of_batch(&self, position: u64) -> u64 {
        let mut ends = self.running.iter().chain(&self.recording).map(|batch| batch.last);
        ends.find(|&last| last >= position).unwrap_or(position)
    }

    /// The host has seen the fences of the batches up to `position`.
    pub(super) fn retire(&mut self, position: u64) {
        while let Some(mut batch) = self.running.pop_front_if(|batch| batch.last <= position) {
            // A fence that another thread still waits for must stay signalled.
            let Some(fence) = Arc::get_mut(&mut batch.fence) else { continue };
            // SAFETY: the fence has been seen, so the list's run is complete.
            let mut reset = || unsafe { fence.reset().and_then(|()| batch.list.reset()) };
            if self.spare.len() < SPARE_BATCHES && reset().is_ok() {
                self.spare.push(Batch { commands: 0, last: 0, closed: false, ..batch });
            }
        }
    }
}
