//! Choosing how a queue works.

use std::panic::Location;
use std::sync::Arc;

use level_zero_sys::*;

use super::catch_up::CatchUp;
use crate::progress::{Batcher, Clock, QueueState, Submitter};
use crate::raw::{EngineAddress, Flavor, ListOptions, RawList, RawQueue};
use crate::sync::atomic::AtomicBool;
use crate::sync::{Mutex, SpinLock};
use crate::{Context, Error, ErrorKind, Queue, Result};

const INTEL: u32 = 0x8086;

/// When a queue's commands go to the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QueueMode {
    /// Each at once, through an immediate command list.
    #[default]
    Immediate,
    /// Several together: when the batch is full, on [`Queue::flush`] or drop, and before anything
    /// waits for, queries, exports or depends on one of them.
    Batched,
}

/// How a queue's commands rank with those of other queues. It is a hint to the driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// After the others.
    Low,
    /// With the others.
    #[default]
    Normal,
    /// Before the others.
    High,
}

/// The settings of a new [`Queue`], from [`Context::queue_builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueBuilder<'a> {
    pub(crate) context: &'a Context,
    mode: QueueMode,
    pub(crate) batch_size: usize,
    profiling: bool,
    priority: Priority,
    engine: Option<(u32, u32)>,
}

impl Context {
    /// A queue with the default settings.
    #[track_caller]
    pub fn queue(&self) -> Result<Queue> {
        self.queue_builder().build()
    }

    /// The settings of a new queue.
    pub fn queue_builder(&self) -> QueueBuilder<'_> {
        QueueBuilder::new(self)
    }
}

impl<'a> QueueBuilder<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            mode: QueueMode::default(),
            batch_size: 32,
            profiling: false,
            priority: Priority::default(),
            engine: None,
        }
    }

    /// Sets when commands go to the device. The default is [`QueueMode::Immediate`].
    pub fn mode(self, mode: QueueMode) -> Self {
        Self { mode, ..self }
    }

    /// Sets how many commands fill a batch. The default is 32.
    pub fn batch_size(self, commands: usize) -> Self {
        Self { batch_size: commands, ..self }
    }

    /// Makes the queue's events record when their commands ran; see
    /// [`Event::timing`](crate::Event::timing).
    pub fn profiling(self, profiling: bool) -> Self {
        Self { profiling, ..self }
    }

    /// Sets its rank among the device's queues. The default is [`Priority::Normal`].
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Picks a hardware engine: the `index`th of the `group`th of
    /// [`Device::engine_groups`](crate::Device::engine_groups). The default is the first that runs
    /// kernels.
    pub fn engine(self, group: u32, index: u32) -> Self {
        Self { engine: Some((group, index)), ..self }
    }

    /// Creates the queue.
    ///
    /// # Errors
    ///
    /// If the batch size is 0, the device has no such engine, or the driver fails.
    #[track_caller]
    pub fn build(self) -> Result<Queue> {
        let (address, origin) = (self.prepare()?, Location::caller());
        let (raw, options) = (&self.context.shared.raw, self.list_options(address));
        let submitter = match self.mode {
            QueueMode::Immediate => Submitter::Immediate {
                list: RawList::immediate(raw, address, options, origin)?,
                in_order: options.in_order,
            },
            QueueMode::Batched => {
                let queue = RawQueue::create(raw, address, origin)?;
                Submitter::Batched(Batcher::new(queue, address, options, self.batch_size))
            }
        };
        let queue = self.around(submitter, address, false);
        queue.join_context().map(|()| queue)
    }

    /// The loader must know a flag's version too, or its validation layer refuses the flag. One that
    /// does has that version's functions.
    pub(crate) fn list_options(&self, address: EngineAddress) -> ListOptions {
        let driver = self.context.device().driver();
        let (version, table) = (driver.api_version(), &driver.0.api.table);
        let in_order = version >= (1, 9) && table.zeCommandListIsImmediate.is_some();
        let offloads_copies = in_order
            && version >= (1, 14)
            && table.zeCommandListAppendLaunchKernelWithArguments.is_some()
            && self.runs_kernels(address);
        ListOptions { in_order, offloads_copies }
    }

    fn runs_kernels(&self, address: EngineAddress) -> bool {
        self.context.device().engine_groups()[address.group as usize].runs_kernels
    }

    /// Checks the settings, and finds the engine.
    pub(crate) fn prepare(&self) -> Result<EngineAddress> {
        self.context.shared.check_open()?;
        // This bounds the number of dropped queues that wait for their work to be seen.
        self.context.shared.queues.poll()?;
        if self.batch_size == 0 {
            return Err(Error::misuse("a batch must hold at least one command"));
        }
        let device = self.context.device();
        let groups = device.engine_groups();
        let (group, index) = match self.engine {
            Some(engine) => engine,
            None => match groups.iter().position(|group| group.runs_kernels) {
                Some(group) => (group as u32, 0),
                None => {
                    return Err(Error::new(
                        ErrorKind::Unsupported,
                        format_args!("{device} runs no kernels"),
                    ));
                }
            },
        };
        if groups.get(group as usize).is_none_or(|group| index >= group.engines) {
            let sizes = Vec::from_iter(groups.iter().map(|group| group.engines));
            return Err(Error::misuse(format_args!(
                "{device} has no engine {index} in group {group}; its groups have {sizes:?} engines"
            )));
        }
        let priority = match self.priority {
            Priority::Low => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
            Priority::Normal => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
            Priority::High => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
        };
        Ok(EngineAddress { device: device.native(), group, index, priority })
    }

    /// Native code may read what a queue `is_shared` with it has written, so all its commands flush.
    pub(crate) fn around(
        &self,
        submitter: Submitter,
        address: EngineAddress,
        is_shared: bool,
    ) -> Queue {
        let (context, facts) = (self.context.clone(), self.context.device().facts());
        let is_immediate = matches!(submitter, Submitter::Immediate { .. });
        let flavor = match (self.profiling, is_immediate) {
            (true, _) => Flavor::UnscopedTimed,
            (false, true) if context.shared.has_counter_events => Flavor::Counter,
            (false, true) => Flavor::Plain,
            (false, false) => Flavor::Unscoped,
        };
        // In a list that is not in order, the events are also what hands bytes from one command on.
        let flushes = is_shared || !self.list_options(address).in_order;
        let flavor = if flushes { flavor.flushing() } else { flavor };
        let runs_lists = matches!(submitter, Submitter::Immediate { in_order: true, .. })
            && context.device().driver().runs_lists_from_lists();
        let is_discrete_intel =
            facts.general.vendorId == INTEL && !context.device().is_integrated();
        let clock = self.profiling.then(|| Clock::of(&facts.general));
        let group = &facts.queue_groups[address.group as usize];
        Queue {
            state: QueueState::new(submitter, context.shared.raw.caller(), clock),
            flavor,
            widest_pattern: group.maxMemoryFillPatternSize,
            runs_kernels: self.runs_kernels(address),
            copies_with_cpu: AtomicBool::new(is_immediate && is_discrete_intel),
            catch_up: Mutex::new(None),
            address,
            runs_lists,
            followed: SpinLock::default(),
            recording: None,
            context,
        }
    }
}

impl Queue {
    /// From now on the context finishes this queue's work, even if the queue is dropped.
    #[track_caller]
    pub(crate) fn join_context(&self) -> Result<()> {
        let shared = &self.context.shared;
        shared.raw.watch(self.context.device().native());
        if !self.runs_kernels {
            *self.catch_up.lock() = CatchUp::begin(&self.context)?.map(Arc::new);
        } else if self.flavor != self.flavor.flushing() {
            shared.caches.note_unflushed_queue();
        }
        shared.queues.add(&self.state)
    }
}
