//! Seeded sequences of raw calls, valid and not.

use std::collections::BTreeMap;
use std::ptr::{from_ref, null_mut};
use std::time::Duration;

use fastrand::Rng;
use level_zero_sys::*;
use ze_fake::Schedule;
use ze_report::Rule;

use crate::gpu::*;

/// Makes calls whose arguments depend on the seed and on which creates have succeeded.
struct Program {
    gpu: Gpu,
    random: Rng,
    module: ze_module_handle_t,
    /// Everything that was ever made, dead or alive, by kind.
    made: [Vec<usize>; 7],
}

const QUEUE: usize = 0;
const LIST: usize = 1;
const FENCE: usize = 2;
const POOL: usize = 3;
const EVENT: usize = 4;
const KERNEL: usize = 5;
const MEMORY: usize = 6;

impl Program {
    /// Mostly one of the latest of a kind, and now and then null or a handle of another kind.
    fn pick(&mut self, kind: usize) -> usize {
        let is_confused = kind != MEMORY && self.random.u8(..50) == 0;
        let made = &self.made[if is_confused { self.random.usize(..MEMORY) } else { kind }];
        made.iter().rev().nth(self.random.usize(..4)).or(made.last()).copied().unwrap_or(0)
    }

    fn handle<H: Handle>(&mut self, kind: usize) -> H {
        H::from_addr(self.pick(kind))
    }

    fn maybe<H: Handle>(&mut self, kind: usize) -> H {
        if self.random.bool() { self.handle(kind) } else { H::NULL }
    }

    fn memory(&mut self) -> Memory {
        let offset = if self.random.u8(..8) == 0 { self.random.usize(..=BYTES) } else { 0 };
        std::ptr::with_exposed_provenance_mut(self.pick(MEMORY) + offset)
    }

    fn create(&mut self) -> ze_result_t {
        let Gpu { context, device, .. } = self.gpu;
        let (flags, index) = (self.random.u32(..2), self.random.u32(..9));
        let mode = ze_command_queue_mode_t(u32::from(self.random.u8(..8) == 0));
        let queue = ze_command_queue_desc_t { flags: flags << 1, mode, ..Default::default() };
        let list = ze_command_list_desc_t { flags: flags << 3, ..Default::default() };
        let pool = ze_event_pool_desc_t { count: 8, ..Default::default() };
        let event = ze_event_desc_t { index, ..Default::default() };
        let name = [c"idle", c"number", c"count"][self.random.usize(..3)];
        let kernel = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        let mut made = 0_usize;
        let out = &raw mut made;
        let (kind, result) = match self.random.u8(..12) {
            0 => (QUEUE, ze!(zeCommandQueueCreate(context, device, &queue, out.cast()))),
            1 => (LIST, ze!(zeCommandListCreate(context, device, &list, out.cast()))),
            2 | 3 => (LIST, ze!(zeCommandListCreateImmediate(context, device, &queue, out.cast()))),
            4 => (FENCE, ze!(zeFenceCreate(self.handle(QUEUE), &Default::default(), out.cast()))),
            5 => (POOL, ze!(zeEventPoolCreate(context, &pool, 0, null_mut(), out.cast()))),
            6 | 7 => (EVENT, ze!(zeEventCreate(self.handle(POOL), &event, out.cast()))),
            8 => (
                EVENT,
                ze!(zeEventCounterBasedCreate(context, device, &Default::default(), out.cast())),
            ),
            9 => (KERNEL, ze!(zeKernelCreate(self.module, &kernel, out.cast()))),
            _ => (MEMORY, ze!(zeMemAllocHost(context, &Default::default(), BYTES, 0, out.cast()))),
        };
        self.made[kind].extend((result == ZE_RESULT_SUCCESS).then_some(made));
        result
    }

    fn append(&mut self) -> ze_result_t {
        let (list, signal) = (self.handle(LIST), self.maybe(EVENT));
        let events: [Event; 2] = [self.handle(EVENT), self.handle(EVENT)];
        let (count, waits) = wait_list(&events[..self.random.usize(..6).saturating_sub(3)]);
        let (to, from, size) = (self.memory(), self.memory(), self.random.usize(..=BYTES));
        let groups = ze_group_count_t { groupCountX: 4, groupCountY: 1, groupCountZ: 1 };
        match self.random.u8(..8) {
            0 | 1 => ze!(zeCommandListAppendMemoryCopy(list, to, from, size, signal, count, waits)),
            2 => ze!(zeCommandListAppendMemoryFill(
                list,
                to,
                c"".as_ptr().cast(),
                1,
                size,
                signal,
                count,
                waits
            )),
            3 => ze!(zeCommandListAppendLaunchKernel(
                list,
                self.handle(KERNEL),
                &groups,
                signal,
                count,
                waits
            )),
            4 => ze!(zeCommandListAppendBarrier(list, signal, count, waits)),
            5 => ze!(zeCommandListAppendEventReset(list, events[0])),
            6 => ze!(zeCommandListAppendSignalEvent(list, events[0])),
            _ => ze!(zeCommandListImmediateAppendCommandListsExp(
                list,
                1,
                &mut self.handle(LIST),
                signal,
                count,
                waits
            )),
        }
    }

    fn change(&mut self) -> ze_result_t {
        let Gpu { context, device, .. } = self.gpu;
        match self.random.u8(..12) {
            0..3 => {
                let mut list = self.handle(LIST);
                ze!(zeCommandListClose(list));
                ze!(zeCommandQueueExecuteCommandLists(
                    self.handle(QUEUE),
                    1,
                    &mut list,
                    self.maybe(FENCE)
                ))
            }
            3 => ze!(zeCommandListReset(self.handle(LIST))),
            4 | 5 => ze!(zeEventHostSignal(self.handle(EVENT))),
            6 => ze!(zeEventHostReset(self.handle(EVENT))),
            7 => ze!(zeFenceReset(self.handle(FENCE))),
            8 => ze!(zeKernelSetIndirectAccess(self.handle(KERNEL), self.random.u32(..9))),
            9 => ze!(zeContextMakeMemoryResident(context, device, self.memory(), 1)),
            _ => ze!(zeKernelSetArgumentValue(
                self.handle(KERNEL),
                0,
                8,
                from_ref(&self.memory()).cast()
            )),
        }
    }

    fn wait(&mut self, timeouts: &[u64]) -> ze_result_t {
        let timeout = timeouts[self.random.usize(..timeouts.len())];
        match self.random.u8(..5) {
            0 => ze!(zeCommandQueueSynchronize(self.handle(QUEUE), timeout)),
            1 => ze!(zeCommandListHostSynchronize(self.handle(LIST), timeout)),
            2 => ze!(zeFenceHostSynchronize(self.handle(FENCE), timeout)),
            _ => ze!(zeEventHostSynchronize(self.handle(EVENT), timeout)),
        }
    }

    fn destroy(&mut self) -> ze_result_t {
        match self.random.usize(..=MEMORY + 1) {
            QUEUE => ze!(zeCommandQueueDestroy(self.handle(QUEUE))),
            LIST => ze!(zeCommandListDestroy(self.handle(LIST))),
            FENCE => ze!(zeFenceDestroy(self.handle(FENCE))),
            POOL => ze!(zeEventPoolDestroy(self.handle(POOL))),
            EVENT => ze!(zeEventDestroy(self.handle(EVENT))),
            KERNEL => ze!(zeKernelDestroy(self.handle(KERNEL))),
            _ => {
                let memory = self.memory();
                self.gpu.free_with(self.random.u32(..3), memory)
            }
        }
    }
}

/// Runs the program of a seed, and gives every result and how often each rule was broken.
fn run(seed: u64, schedule: Schedule, timeouts: &[u64]) -> (Vec<ze_result_t>, BTreeMap<Rule, u64>) {
    let gpu = Gpu::new(settings().schedule(schedule).deadlock_grace(Duration::ZERO));
    let (module, random) = (gpu.module(KERNELS), Rng::with_seed(seed));
    let mut program = Program { gpu, random, module, made: Default::default() };
    let call = |index| match if index < 25 { 0 } else { program.random.u8(..20) } {
        0..4 => program.create(),
        4..12 => program.append(),
        12..16 => program.change(),
        16..19 => program.wait(timeouts),
        _ => program.destroy(),
    };
    let results = Vec::from_iter((0..250).map(call));
    assert!(!results.contains(&ZE_RESULT_ERROR_UNKNOWN), "the fake panicked");
    let mut counts = BTreeMap::new();
    for finding in program.gpu.fake.finish().findings {
        // Which of several races comes to light depends on what has overwritten what.
        let count = counts.entry(finding.rule).or_default();
        *count = if finding.rule == Rule::DataRace { 1 } else { *count + finding.count };
    }
    (results, counts)
}

#[test]
fn a_program_that_does_not_poll_gets_the_same_answers_under_every_schedule() {
    for_seeds(25, |seed| {
        let lazy = run(seed, Schedule::Lazy, &[1, FOREVER]);
        for schedule in [Schedule::Eager, Schedule::Manual, Schedule::Random(seed)] {
            assert_eq!(run(seed, schedule, &[1, FOREVER]), lazy, "{schedule:?} differs from Lazy");
        }
    });
}

#[test]
fn a_program_that_polls_neither_panics_nor_hangs_and_replays() {
    for_seeds(15, |seed| {
        let polling = || run(seed, Schedule::Random(seed), &[0, 0, FOREVER]);
        assert_eq!(polling(), polling());
    });
}
