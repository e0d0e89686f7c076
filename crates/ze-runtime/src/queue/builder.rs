//! Choosing how a queue works.

use std::panic::Location;

use super::track::Track;
use super::{Batcher, Engine};
use crate::event::Clock;
use crate::raw::{EngineAddress, Flavor, RawList, RawQueue};
use crate::{Context, Error, ErrorKind, Queue, Result};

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

/// The settings of a new [`Queue`], from [`Context::queue_builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueBuilder<'a> {
    pub(crate) context: &'a Context,
    mode: QueueMode,
    pub(crate) batch_size: usize,
    profiling: bool,
    engine: Option<(u32, u32)>,
}

impl<'a> QueueBuilder<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self { context, mode: QueueMode::default(), batch_size: 32, profiling: false, engine: None }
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
        let (raw, in_order) = (&self.context.shared.raw, self.has_in_order_lists());
        let engine = match self.mode {
            QueueMode::Immediate => Engine::Immediate {
                list: RawList::immediate(raw, address, in_order, origin)?,
                in_order,
            },
            QueueMode::Batched => {
                let queue = RawQueue::create(raw, address, origin)?;
                Engine::Batched(Batcher::new(queue, address, in_order, self.batch_size))
            }
        };
        let queue = self.around(engine, address);
        queue.join_context().map(|()| queue)
    }

    /// The loader must know version 1.9 too, or its validation layer refuses the flag. One that does
    /// has that version's functions.
    pub(crate) fn has_in_order_lists(&self) -> bool {
        let driver = self.context.device().driver();
        driver.api_version() >= (1, 9) && driver.0.api.table.zeCommandListIsImmediate.is_some()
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
        Ok(EngineAddress { device: device.native(), group, index })
    }

    pub(crate) fn around(&self, engine: Engine, address: EngineAddress) -> Queue {
        let (context, facts) = (self.context.clone(), self.context.device().facts());
        let flavor = match engine {
            _ if self.profiling => Flavor::Timed,
            Engine::Immediate { in_order: true, .. } if context.shared.has_counter_events => {
                Flavor::Counter
            }
            _ => Flavor::Plain,
        };
        let clock = self.profiling.then(|| Clock::of(&facts.general));
        let group = &facts.queue_groups[address.group as usize];
        Queue {
            track: Track::new(engine, context.shared.raw.caller(), clock),
            flavor,
            widest_pattern: group.maxMemoryFillPatternSize,
            runs_kernels: context.device().engine_groups()[address.group as usize].runs_kernels,
            context,
        }
    }
}

impl Queue {
    /// From now on the context finishes this queue's work, even if the queue is dropped.
    pub(crate) fn join_context(&self) -> Result<()> {
        self.context.shared.queues.add(&self.track)
    }
}
