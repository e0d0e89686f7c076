//! Lists whose launches are updated between runs.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_report::Rule;

use crate::gpu::*;

const ONE_GROUP: ze_group_count_t =
    ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
const ALL: u32 = ZE_MUTABLE_COMMAND_EXP_FLAG_GRAPH_ARGUMENTS - 1;

/// A closed mutable list with one launch, and a queue for it.
struct Recorded {
    queue: Queue,
    list: List,
    id: u64,
}

impl Recorded {
    /// It launches the first of `kernels`, and may change what `flags` say.
    fn new(gpu: &Gpu, flags: u32, kernels: &[Kernel], signal: Event, waits: &[Event]) -> Self {
        let mut mutable = ze_mutable_command_list_exp_desc_t::default();
        let desc = ze_command_list_desc_t { pNext: next(&mut mutable), ..Default::default() };
        let list = get!(zeCommandListCreate(gpu.context, gpu.device, &desc));
        let desc = ze_mutable_command_id_exp_desc_t { flags, ..Default::default() };
        let (count, all) = (kernels.len() as u32, kernels.as_ptr().cast_mut());
        let id = get!(zeCommandListGetNextCommandIdWithKernelsExp(list, &desc, count, all));
        let (count, waits) = wait_list(waits);
        ok!(zeCommandListAppendLaunchKernel(list, kernels[0], &ONE_GROUP, signal, count, waits));
        ok!(zeCommandListClose(list));
        Self { queue: gpu.queue(), list, id }
    }

    fn numbering(gpu: &Gpu, flags: u32, memory: Memory) -> Self {
        Self::new(gpu, flags, &[gpu.kernel(c"number", &[memory])], NO_EVENT, &[])
    }

    fn update<T>(&self, mut change: T) -> ze_result_t {
        let desc =
            ze_mutable_commands_exp_desc_t { pNext: next(&mut change), ..Default::default() };
        ze!(zeCommandListUpdateMutableCommandsExp(self.list, &desc))
    }

    fn argument<T>(&self, index: u32, value: &T) -> ze_mutable_kernel_argument_exp_desc_t {
        ze_mutable_kernel_argument_exp_desc_t {
            commandId: self.id,
            argIndex: index,
            argSize: size_of::<T>(),
            pArgValue: std::ptr::from_ref(value).cast(),
            ..Default::default()
        }
    }

    fn run(&self) {
        submit(self.queue, self.list);
        drain(self.queue);
    }
}

#[test]
fn arguments_and_ranges_change_and_old_memory_may_go() {
    clean(|gpu| {
        let (old, new) = (gpu.memory(), gpu.memory());
        let recorded = Recorded::numbering(gpu, 0, old);
        recorded.run();
        gpu.free(old);
        (0..WORDS).for_each(|at| write(new, at, 0_u32));
        let (id, groups) = (recorded.id, &ze_group_count_t { groupCountX: 3, ..ONE_GROUP });
        let mut offset = ze_mutable_global_offset_exp_desc_t {
            commandId: id,
            offsetX: 100,
            ..Default::default()
        };
        let mut size = ze_mutable_group_size_exp_desc_t {
            pNext: next(&mut offset),
            commandId: id,
            groupSizeX: 2,
            groupSizeY: 1,
            groupSizeZ: 1,
            ..Default::default()
        };
        let count = ze_mutable_group_count_exp_desc_t {
            pNext: next(&mut size),
            commandId: id,
            pGroupCount: groups,
            ..Default::default()
        };
        assert_eq!(
            [recorded.update(count), recorded.update(recorded.argument(0, &new))],
            [ZE_RESULT_SUCCESS; 2]
        );
        recorded.run();
        assert_eq!([99, 100, 105, 106].map(|at| read::<u32>(new, at)), [0, 100, 105, 0]);
    });
}

#[test]
fn one_update_may_have_hundreds_of_links() {
    clean(|gpu| {
        let (first, last) = (gpu.memory(), gpu.memory());
        let recorded = Recorded::numbering(gpu, 0, first);
        let mut links = vec![recorded.argument(0, &first); 300];
        links[299] = recorded.argument(0, &last);
        (1..300).for_each(|at| links[at - 1].pNext = next(&mut links[at]));
        assert_eq!(recorded.update(links[0]), ZE_RESULT_SUCCESS);
        recorded.run();
        assert_eq!(read::<u32>(last, 63), 63);
    });
}

#[test]
fn the_new_argument_is_in_flight() {
    twins(Rule::FreeInFlight, |gpu, is_bug| {
        let (old, new) = (gpu.memory(), gpu.memory());
        let recorded = Recorded::numbering(gpu, 0, old);
        recorded.update(recorded.argument(0, &new));
        submit(recorded.queue, recorded.list);
        gpu.free(if is_bug { new } else { old });
        drain(recorded.queue);
    });
}

#[test]
fn an_update_comes_after_a_wait_and_before_a_close() {
    twins(Rule::ListState, |gpu, is_bug| {
        let recorded = Recorded::numbering(gpu, 0, gpu.memory());
        submit(recorded.queue, recorded.list);
        if !is_bug {
            drain(recorded.queue);
        }
        recorded.update(recorded.argument(0, &gpu.memory()));
        drain(recorded.queue);
    });
    breaks(&[Rule::ListState], &settings(), |gpu| {
        let mut recorded = Recorded::numbering(gpu, 0, gpu.memory());
        recorded.update(recorded.argument(0, &gpu.memory()));
        ze!(zeCommandQueueExecuteCommandLists(recorded.queue, 1, &mut recorded.list, Handle::NULL));
    });
}

#[test]
fn only_what_was_declared_can_change() {
    breaks(&[Rule::InvalidArgument], &settings(), |gpu| {
        let recorded =
            Recorded::numbering(gpu, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT, gpu.memory());
        assert_eq!(
            recorded.update(recorded.argument(0, &gpu.memory())),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
    });
    breaks(&[Rule::InvalidArgument], &settings(), |gpu| {
        let recorded = Recorded { id: 2, ..Recorded::numbering(gpu, 0, gpu.memory()) };
        assert_eq!(
            recorded.update(recorded.argument(0, &gpu.memory())),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
    });
    breaks(&[Rule::ListState], &settings(), |gpu| {
        ze!(zeCommandListGetNextCommandIdExp(gpu.list(), &Default::default(), &mut 0));
    });
}

#[test]
fn a_new_kernel_needs_all_its_arguments_again() {
    twins(Rule::InvalidArgument, |gpu, is_bug| {
        let memory = gpu.memory();
        let mut kernels = [gpu.kernel(c"number", &[memory]), gpu.kernel(c"every_other", &[memory])];
        let mut recorded = Recorded::new(gpu, ALL, &kernels, NO_EVENT, &[]);
        ok!(zeCommandListUpdateMutableCommandKernelsExp(
            recorded.list,
            1,
            &mut recorded.id,
            &mut kernels[1]
        ));
        recorded.update(recorded.argument(0, &memory));
        if !is_bug {
            recorded.update(recorded.argument(1, &1_u32));
        }
        recorded.run();
        assert!(is_bug || read::<u32>(memory, 127) == 1);
    });
}

#[test]
fn events_are_replaced() {
    clean(|gpu| {
        let [old_signal, old_gate, signal, mut gate] = [(); 4].map(|()| gpu.event());
        let kernel = [gpu.kernel(c"number", &[gpu.memory()])];
        let Recorded { queue, list, id } = Recorded::new(gpu, 0, &kernel, old_signal, &[old_gate]);
        ok!(zeCommandListUpdateMutableCommandSignalEventExp(list, id, signal));
        ok!(zeCommandListUpdateMutableCommandWaitEventsExp(list, id, 1, &mut gate));
        ok!(zeEventDestroy(old_gate));
        submit(queue, list);
        assert_eq!(ze!(zeEventHostSynchronize(signal, 1000)), ZE_RESULT_NOT_READY);
        ok!(zeEventHostSignal(gate));
        wait(signal);
        assert_eq!(ze!(zeEventQueryStatus(old_signal)), ZE_RESULT_NOT_READY);
        drain(queue);
        [gate, signal].into_iter().for_each(|event| ok!(zeEventHostReset(event)));
        ok!(zeCommandListUpdateMutableCommandWaitEventsExp(list, id, 0, null_mut()));
        submit(queue, list);
        wait(signal);
    });
}
