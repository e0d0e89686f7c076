//! Plays a program on the fake. Each command is appended, and each buffer allocated and freed, at
//! the place of its number.

use std::ptr::{from_ref, null_mut};

use level_zero_sys::*;

use super::program::*;
use crate::gpu::*;
use crate::places::at_place;

#[derive(Clone, Copy)]
enum AnyQueue {
    Regular(Queue),
    Immediate(List),
}

#[derive(Clone, Copy)]
enum AnyEvent {
    Event(Event),
    Fence(ze_fence_handle_t),
}

pub(super) struct Player<'a> {
    gpu: &'a Gpu,
    queues: Vec<AnyQueue>,
    events: Vec<AnyEvent>,
    lists: Vec<List>,
    buffers: Vec<Memory>,
    gather: Kernel,
    count: Kernel,
    appended: usize,
}

impl<'a> Player<'a> {
    pub(super) fn new(gpu: &'a Gpu, queues: &[QueueKind], events: &[EventKind]) -> Self {
        let queues = Vec::from_iter(queues.iter().map(|kind| match kind {
            QueueKind::Regular => AnyQueue::Regular(gpu.queue()),
            QueueKind::Ordinary => AnyQueue::Immediate(gpu.immediate()),
            QueueKind::InOrder => AnyQueue::Immediate(gpu.in_order()),
            QueueKind::CopyEngine => AnyQueue::Immediate(gpu.copy_engine()),
            QueueKind::Synchronous => {
                AnyQueue::Immediate(gpu.immediate_with(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS))
            }
        }));
        let events = Vec::from_iter(events.iter().map(|&kind| match kind {
            EventKind::Plain => AnyEvent::Event(gpu.event_with(0, 0)),
            EventKind::Scoped => AnyEvent::Event(gpu.event_with(0, ZE_EVENT_SCOPE_FLAG_HOST)),
            EventKind::Timestamped => {
                AnyEvent::Event(gpu.event_with(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, 0))
            }
            EventKind::CounterBased => AnyEvent::Event(gpu.counter_event_with(ANY_LIST)),
            EventKind::Fence { queue } => match queues[queue] {
                AnyQueue::Regular(queue) => AnyEvent::Fence(fence(queue)),
                AnyQueue::Immediate(_) => unreachable!("only a queue has fences"),
            },
        }));
        let module = gpu.module(WORK);
        let [gather, count] = [c"gather", c"count"].map(|name| kernel_in(module, name, &[]));
        let (lists, buffers) = Default::default();
        Self { gpu, queues, events, lists, buffers, gather, count, appended: 0 }
    }

    /// Says whether the step had an effect, as all do but a poll that gives up.
    pub(super) fn play(&mut self, step: &Step) -> bool {
        match *step {
            Step::Append { queue, ref command } => match self.queues[queue] {
                AnyQueue::Immediate(list) => self.append(list, command),
                AnyQueue::Regular(_) => unreachable!("a queue is not appended to"),
            },
            Step::Record { is_in_order, ref commands } => {
                let list = if is_in_order { self.gpu.in_order_list() } else { self.gpu.list() };
                commands.iter().for_each(|command| self.append(list, command));
                ok!(zeCommandListClose(list));
                self.lists.push(list);
            }
            Step::Execute { queue, ref lists, fence } => {
                let AnyQueue::Regular(queue) = self.queues[queue] else { unreachable!() };
                let fence = match fence.map(|fence| self.events[fence]) {
                    Some(AnyEvent::Fence(fence)) => fence,
                    _ => Handle::NULL,
                };
                execute(queue, &Vec::from_iter(lists.iter().map(|&it| self.lists[it])), fence);
            }
            Step::Signal(event) => ok!(zeEventHostSignal(self.event(event))),
            Step::Reset(event) => match self.events[event] {
                AnyEvent::Event(event) => ok!(zeEventHostReset(event)),
                AnyEvent::Fence(fence) => ok!(zeFenceReset(fence)),
            },
            Step::Wait(event) => assert_eq!(self.wait(event, FOREVER), ZE_RESULT_SUCCESS),
            Step::Poll(event) => return self.wait(event, 0) == ZE_RESULT_SUCCESS,
            Step::Synchronize(queue) => match self.queues[queue] {
                AnyQueue::Regular(queue) => drain(queue),
                AnyQueue::Immediate(list) => finish(list),
            },
            Step::SynchronizeDevice => ok!(zeDeviceSynchronize(self.gpu.device)),
            Step::Allocate => {
                at_place(self.buffers.len(), &mut || self.buffers.push(self.gpu.shared(SIZE)));
            }
            Step::Free(buffer, policy) => at_place(buffer, &mut || self.free(buffer, policy)),
        }
        true
    }

    /// Destroys the events and then the regular lists, at places that count up from 0.
    pub(super) fn destroy_events_and_lists(&self) {
        for (place, &event) in self.events.iter().enumerate() {
            at_place(place, &mut || match event {
                AnyEvent::Event(event) => ok!(zeEventDestroy(event)),
                AnyEvent::Fence(fence) => ok!(zeFenceDestroy(fence)),
            });
        }
        for (place, &list) in (self.events.len()..).zip(&self.lists) {
            at_place(place, &mut || ok!(zeCommandListDestroy(list)));
        }
    }

    fn event(&self, event: usize) -> Event {
        let AnyEvent::Event(event) = self.events[event] else { unreachable!("it is a fence") };
        event
    }

    fn wait(&self, event: usize, timeout: u64) -> ze_result_t {
        match self.events[event] {
            AnyEvent::Event(event) => ze!(zeEventHostSynchronize(event, timeout)),
            AnyEvent::Fence(fence) => ze!(zeFenceHostSynchronize(fence, timeout)),
        }
    }

    fn free(&self, buffer: usize, policy: FreePolicy) {
        let policy = match policy {
            FreePolicy::AtOnce => return self.gpu.free(self.buffers[buffer]),
            FreePolicy::Blocking => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
            FreePolicy::Deferred => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
        };
        assert_eq!(self.gpu.free_with(policy, self.buffers[buffer]), ZE_RESULT_SUCCESS);
    }

    fn address(&self, rows: Rows) -> Memory {
        self.buffers[rows.buffer].wrapping_byte_add(rows.start)
    }

    fn append(&mut self, list: List, command: &Command) {
        at_place(self.appended, &mut || self.append_here(list, command));
        self.appended += 1;
    }

    fn append_here(&self, list: List, command: &Command) {
        let signal = command.signal.map_or(NO_EVENT, |event| self.event(event));
        let waits = Vec::from_iter(command.waits.iter().map(|&event| self.event(event)));
        let count = waits.len() as u32;
        let events = if waits.is_empty() { null_mut() } else { waits.as_ptr().cast_mut() };
        let launch = |kernel, width: usize, height: usize| {
            let groups =
                ze_group_count_t { groupCountX: 1, groupCountY: height as u32, groupCountZ: 1 };
            ok!(zeKernelSetGroupSize(kernel, width as u32, 1, 1));
            ok!(zeCommandListAppendLaunchKernel(list, kernel, &groups, signal, count, events));
        };
        match command.operation {
            Operation::Fill(rows) => {
                let (to, byte, size) = (self.address(rows), from_ref(&7_u8).cast(), rows.width);
                ok!(zeCommandListAppendMemoryFill(list, to, byte, 1, size, signal, count, events));
            }
            Operation::Copy { to, from } => {
                let (to, from, size) = (self.address(to), self.address(from), to.width);
                ok!(zeCommandListAppendMemoryCopy(list, to, from, size, signal, count, events));
            }
            Operation::CopyRegion { to, from } => {
                let shape = (to.width, to.height);
                let [to, from] = [to, from].map(|rows| (self.address(rows), rows.pitch));
                copy_rows(list, to, from, shape, signal, &waits);
            }
            Operation::Gather { to, from } => {
                for (index, rows) in [(0, to), (1, from)] {
                    set_argument(self.gather, index, &self.address(rows));
                    set_argument(self.gather, index + 2, &(rows.pitch as u32));
                }
                launch(self.gather, to.width, to.height);
            }
            Operation::Count(word) => {
                set_argument(self.count, 0, &self.address(word));
                launch(self.count, 2, 1);
            }
            Operation::Timestamp(rows) => {
                let to = self.address(rows).cast();
                ok!(zeCommandListAppendWriteGlobalTimestamp(list, to, signal, count, events));
            }
            Operation::Barrier => barrier(list, signal, &waits),
            Operation::Signal => ok!(zeCommandListAppendSignalEvent(list, signal)),
            Operation::Wait => ok!(zeCommandListAppendWaitOnEvents(list, count, events)),
            Operation::Reset(event) => ok!(zeCommandListAppendEventReset(list, self.event(event))),
        }
    }
}
