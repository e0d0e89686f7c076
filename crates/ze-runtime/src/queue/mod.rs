//! Queues, and the commands that they take.

mod builder;
mod catch_up;
mod dependencies;
mod graph;
mod graph_lists;
mod recording;
mod submit;
mod transfer;

use std::fmt;
use std::sync::Arc;

pub use builder::{Priority, QueueBuilder, QueueMode};
use catch_up::CatchUp;
pub(crate) use dependencies::{Dependencies, Object, Use};
pub use graph::{Graph, Replay};
use recording::Recording;
use smallvec::SmallVec;
pub(crate) use submit::{KeptWork, Work};
pub use transfer::ReadFuture;
pub(crate) use transfer::check_lengths;

use crate::progress::{QueueState, Submitter, Tickets};
use crate::raw::{EngineAddress, Flavor, Operation};
use crate::sync::atomic::AtomicBool;
use crate::sync::{Mutex, SpinLock};
use crate::{Context, Error, Event, Result};

/// A stream of commands that one device runs in order.
///
/// A command also waits for the commands of other queues that write the bytes that it uses, or read
/// those that it writes. It keeps all that it uses alive, so buffers, events and the queue itself may be dropped
/// at any time. Threads may share a queue.
///
/// ```
/// # ze_testing::run(|context| {
/// let (upload, download) = (context.queue()?, context.queue()?);
/// let numbers = upload.upload(&[1_u32, 2, 3])?;
/// assert_eq!(download.read(&numbers)?, [1, 2, 3]);
/// # Ok(()) });
/// ```
///
/// With 512 commands in flight, the next one waits up to a second for room. A queue of a
/// [`nonblocking`](Context::nonblocking) context never does, and has [`ready`](Self::ready) for that.
///
/// # Errors
///
/// A command that fails will not run, unless the failure poisons the context. Every method fails once
/// the context is poisoned or closed.
pub struct Queue {
    state: Arc<QueueState>,
    address: EngineAddress,
    /// Of the events of commands that need not flush.
    flavor: Flavor,
    /// The widest pattern that the engine fills with.
    widest_pattern: usize,
    runs_kernels: bool,
    /// Whether one call can run the list of a graph.
    runs_lists: bool,
    /// Whether the driver may still do a small copy with the CPU, inside the append.
    copies_with_cpu: AtomicBool,
    /// Set when a copy-only queue is made; taken by the command that no longer needs it.
    catch_up: Mutex<Option<Arc<CatchUp>>>,
    /// The commands of other queues that an earlier command of this one has waited for.
    followed: SpinLock<Tickets>,
    /// For the queue that `record` lends. It has the state of the real one, and submits nothing.
    recording: Option<Box<Recording>>,
    context: Context,
}

impl Queue {
    /// The context, on this queue's device.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// An event that completes after every earlier command of this queue.
    #[track_caller]
    pub fn barrier(&self) -> Result<Event> {
        self.wait_for([])
    }

    /// Holds every later command back until `events` are complete. The host does not wait.
    #[track_caller]
    pub fn wait_for<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Result<Event> {
        let events = SmallVec::<[_; 4]>::from_iter(events);
        // A wait for a counter-based event flushes by itself.
        let flushes = self.flavor != Flavor::Counter;
        let deps = Dependencies { after: &events, flushes, ..Dependencies::new(&[]) };
        // SAFETY: a barrier names nothing but its events.
        unsafe { self.submit(deps, &Operation::Barrier) }
    }

    /// Sends the commands that a batched queue has collected to the device, and ends a run of
    /// [detached](Self::launch_detached) launches.
    pub fn flush(&self) -> Result<()> {
        self.state.flush()
    }

    /// Blocks until every command so far is complete and has let go of what it used.
    pub fn finish(&self) -> Result<()> {
        self.check_not_recording("finish the queue")?;
        self.state.finish()?;
        self.context.shared.heap.release_surplus();
        self.context.shared.raw.caller().check_health()
    }

    /// Resolves when the queue has room for 256 more commands, at least. Awaiting it now and then
    /// keeps a [`nonblocking`](Context::nonblocking) queue from growing without end.
    ///
    /// While a command waits for an event of the host, it resolves at once.
    pub fn ready(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let (state, heap) = (Arc::clone(&self.state), Arc::clone(&self.context.shared.heap));
        self.context.shared.raw.caller().watcher().until(None, move || {
            Ok(state.has_room()? && heap.try_yield_to_frees() || !heap.may_wait())
        })
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    /// Fails for what a graph cannot do.
    pub(crate) fn check_not_recording(&self, action: &str) -> Result<()> {
        if self.is_recording() {
            return Err(Error::misuse(format_args!("cannot {action} while a graph is recorded")));
        }
        Ok(())
    }

    pub(crate) fn runs_kernels(&self) -> bool {
        self.runs_kernels
    }

    pub(crate) fn with_submitter<T>(&self, visit: impl FnOnce(&mut Submitter) -> T) -> T {
        self.state.with_submitter(visit)
    }
}

impl Drop for Queue {
    /// The context keeps the state until its work is done.
    fn drop(&mut self) {
        if self.is_recording() {
            return;
        }
        self.state.close();
        // If this fails, the next wait for one of the commands tries again, and reports.
        let _ = self.state.flush();
        self.context.shared.queues.prune();
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let EngineAddress { group, index, .. } = self.address;
        write!(f, "Queue(engine {index} of group {group} in {:?})", self.context)
    }
}
