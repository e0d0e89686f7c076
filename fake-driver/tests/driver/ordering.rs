//! What orders commands, and what a wait teaches the host.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_report::Rule;

use crate::gpu::*;

/// Two fills of one buffer race unless `order`, given them as closures, orders them.
#[track_caller]
fn orders_two_writes(order: impl Fn(&Gpu, Memory, bool)) {
    twins(Rule::DataRace, |gpu, bug| order(gpu, gpu.memory(), bug));
}

#[test]
fn an_event_orders_two_lists() {
    orders_two_writes(|gpu, memory, bug| {
        let done = gpu.event();
        fill(gpu.in_order(), memory, done, &[]);
        fill(gpu.in_order(), memory, NO_EVENT, &[done][usize::from(bug)..]);
    });
}

#[test]
fn a_wait_may_be_submitted_before_its_signal() {
    orders_two_writes(|gpu, memory, bug| {
        let done = gpu.event();
        fill(gpu.in_order(), memory, NO_EVENT, &[done][usize::from(bug)..]);
        fill(gpu.in_order(), memory, done, &[]);
    });
}

#[test]
fn an_in_order_list_orders_its_commands() {
    orders_two_writes(|gpu, memory, bug| {
        let list = if bug { gpu.immediate() } else { gpu.in_order() };
        (0..2).for_each(|_| fill(list, memory, NO_EVENT, &[]));
    });
    orders_two_writes(|gpu, memory, bug| {
        let list = gpu.list_with(if bug { 0 } else { ZE_COMMAND_LIST_FLAG_IN_ORDER });
        (0..2).for_each(|_| fill(list, memory, NO_EVENT, &[]));
        submit(gpu.queue(), list);
    });
}

#[test]
fn a_barrier_with_a_wait_list_waits_for_those_events_alone() {
    orders_two_writes(|gpu, memory, bug| {
        let (list, unrelated) = (gpu.immediate(), gpu.event());
        ok!(zeEventHostSignal(unrelated));
        fill(list, memory, NO_EVENT, &[]);
        barrier(list, NO_EVENT, &[unrelated][..usize::from(bug)]);
        fill(list, memory, NO_EVENT, &[]);
    });
}

#[test]
fn a_barrier_covers_the_earlier_lists_of_its_queue() {
    orders_two_writes(|gpu, memory, bug| {
        let (queue, first, second) = (gpu.queue(), gpu.list(), gpu.list());
        fill(first, memory, NO_EVENT, &[]);
        if !bug {
            barrier(second, NO_EVENT, &[]);
        }
        fill(second, memory, NO_EVENT, &[]);
        submit(queue, first);
        submit(queue, second);
    });
}

#[test]
fn a_later_command_starts_after_what_an_earlier_one_waited_for() {
    orders_two_writes(|gpu, memory, bug| {
        let (list, done) = (gpu.immediate(), gpu.event());
        fill(gpu.immediate(), memory, done, &[]);
        fill(if bug { gpu.immediate() } else { list }, gpu.memory(), NO_EVENT, &[done]);
        fill(list, memory, NO_EVENT, &[]);
    });
}

#[test]
fn the_host_orders_only_what_it_submits_after_its_wait() {
    orders_two_writes(|gpu, memory, bug| {
        let (first, second) = (gpu.in_order(), gpu.in_order());
        fill(first, memory, NO_EVENT, &[]);
        if !bug {
            finish(first);
        }
        fill(second, memory, NO_EVENT, &[]);
        finish(first);
        finish(second);
    });
}

#[test]
fn a_host_signal_passes_on_what_the_host_has_seen() {
    orders_two_writes(|gpu, memory, bug| {
        let (first, gate) = (gpu.in_order(), gpu.event());
        fill(gpu.in_order(), memory, NO_EVENT, &[gate]);
        fill(first, memory, NO_EVENT, &[]);
        if !bug {
            finish(first);
        }
        ok!(zeEventHostSignal(gate));
    });
}

#[test]
fn synchronous_mode_waits_in_each_append() {
    orders_two_writes(|gpu, memory, bug| {
        let mode =
            if bug { ZE_COMMAND_QUEUE_MODE_DEFAULT } else { ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS };
        (0..2).for_each(|_| fill(gpu.immediate_with(0, mode), memory, NO_EVENT, &[]));
    });
}

#[test]
fn readers_race_only_with_a_writer_of_the_same_bytes() {
    twins(Rule::DataRace, |gpu, bug| {
        let source = gpu.shared(2 * BYTES);
        (0..40).for_each(|_| copy(gpu.immediate(), gpu.memory(), source, NO_EVENT, &[]));
        fill(
            gpu.immediate(),
            source.wrapping_byte_add(BYTES - 4 * usize::from(bug)),
            NO_EVENT,
            &[],
        );
    });
}

#[test]
fn commands_race_on_the_programs_own_memory_too() {
    twins(Rule::DataRace, |gpu, bug| {
        let (mut host, list) = ([0_u8; BYTES], gpu.immediate());
        copy(list, host.as_mut_ptr().cast(), gpu.memory(), NO_EVENT, &[]);
        if !bug {
            barrier(list, NO_EVENT, &[]);
        }
        copy(list, gpu.memory(), host.as_mut_ptr().cast(), NO_EVENT, &[]);
        finish(list);
    });
}

#[test]
fn an_event_of_an_ordinary_list_speaks_for_its_own_command_alone() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, done, earlier, own) = (gpu.immediate(), gpu.event(), gpu.memory(), gpu.memory());
        fill(list, earlier, NO_EVENT, &[]);
        fill(list, own, done, &[]);
        wait(done);
        gpu.free(if bug { earlier } else { own });
    });
}

#[test]
fn a_bare_signal_is_no_barrier() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, done, memory) = (gpu.immediate(), gpu.event_with(0, 0), gpu.memory());
        fill(list, memory, NO_EVENT, &[]);
        if bug {
            ok!(zeCommandListAppendSignalEvent(list, done));
        } else {
            barrier(list, done, &[]);
        }
        wait(done);
        gpu.free(memory);
    });
}

#[test]
fn the_host_learns_through_a_chain_of_lists() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (memory, events) = (gpu.memory(), [(); 3].map(|()| gpu.event()));
        let first = gpu.immediate();
        fill(first, gpu.memory(), NO_EVENT, &[]);
        fill(first, memory, events[0], &[]);
        let second = gpu.immediate();
        fill(second, gpu.memory(), NO_EVENT, &[]);
        fill(second, gpu.memory(), events[1], &events[usize::from(bug)..1]);
        barrier(gpu.immediate(), events[2], &events[1..2]);
        wait(events[2]);
        gpu.free(memory);
    });
}

#[test]
fn many_unordered_uses_each_have_to_be_seen() {
    for missed in [0, 57, 99] {
        twins(Rule::FreeInFlight, |gpu, bug| {
            let (list, source, pool) = (gpu.immediate(), gpu.memory(), gpu.pool(100));
            let events = Vec::from_iter((0..100).map(|index| event_in(pool, index)));
            events.iter().for_each(|&done| copy(list, gpu.memory(), source, done, &[]));
            events
                .iter()
                .rev()
                .filter(|&&it| !bug || it != events[missed])
                .for_each(|&it| wait(it));
            gpu.free(source);
        });
    }
}

#[test]
fn a_blocking_free_sees_the_users_of_that_memory_and_no_others() {
    for users in [1, 100] {
        twins(Rule::FreeInFlight, |gpu, bug| {
            let (list, source, first, other) =
                (gpu.immediate(), gpu.memory(), gpu.memory(), gpu.memory());
            copy(list, first, source, NO_EVENT, &[]);
            (1..users).for_each(|_| copy(list, gpu.memory(), source, NO_EVENT, &[]));
            fill(list, other, NO_EVENT, &[]);
            let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
            assert_eq!(gpu.free_with(policy, source), ZE_RESULT_SUCCESS);
            gpu.free(if bug { other } else { first });
        });
    }
}

#[test]
fn a_deferred_free_teaches_nothing() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, from, to) = (gpu.in_order(), gpu.memory(), gpu.memory());
        copy(list, to, from, NO_EVENT, &[]);
        let policy = match bug {
            true => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
            false => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
        };
        assert_eq!(gpu.free_with(policy, from), ZE_RESULT_SUCCESS);
        gpu.free(to);
    });
}

#[test]
fn a_wait_that_times_out_teaches_nothing() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, memory, gate) = (gpu.in_order(), gpu.memory(), gpu.event());
        fill(list, memory, NO_EVENT, &[]);
        barrier(list, NO_EVENT, &[gate]);
        if !bug {
            ok!(zeEventHostSignal(gate));
        }
        assert_eq!(ze!(zeCommandListHostSynchronize(list, 1000)) == ZE_RESULT_NOT_READY, bug);
        gpu.free(memory);
    });
}

#[test]
fn a_fence_does_not_speak_for_later_submissions() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (queue, lists, memory) =
            (gpu.queue(), [gpu.list(), gpu.list()], [gpu.memory(), gpu.memory()]);
        let fence = fence(queue);
        lists.into_iter().zip(memory).for_each(|(list, to)| fill(list, to, NO_EVENT, &[]));
        submit_with(queue, lists[0], fence);
        submit(queue, lists[1]);
        ok!(zeFenceHostSynchronize(fence, FOREVER));
        gpu.free(memory[usize::from(bug)]);
    });
}

#[test]
fn synchronizing_a_device_covers_all_its_queues() {
    clean(|gpu| {
        let memory = [gpu.memory(), gpu.memory()];
        memory.into_iter().for_each(|to| fill(gpu.immediate(), to, NO_EVENT, &[]));
        ok!(zeDeviceSynchronize(gpu.device));
        assert_eq!(memory.map(last), [7, 7]);
        memory.into_iter().for_each(|it| gpu.free(it));
    });
}

#[test]
fn lists_that_run_from_an_immediate_list_are_between_its_events() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (from, to, ready, done) = (gpu.memory(), gpu.memory(), gpu.event(), gpu.event());
        let mut list = gpu.list();
        copy(list, to, from, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        let (count, waits) = (1, std::ptr::from_ref(&ready).cast_mut());
        ok!(zeCommandListImmediateAppendCommandListsExp(
            gpu.immediate(),
            1,
            &mut list,
            done,
            count,
            waits
        ));
        fill(gpu.immediate(), from, ready, &[]);
        wait(if bug { ready } else { done });
        assert!(bug || last(to) == 7);
        gpu.free(to);
    });
}

#[test]
fn a_list_that_follows_a_destroyed_one_inherits_no_order() {
    orders_two_writes(|gpu, memory, bug| {
        let (other, earlier) = (gpu.in_order(), gpu.in_order());
        fill(earlier, gpu.memory(), NO_EVENT, &[]);
        fill(other, memory, NO_EVENT, &[]);
        finish(earlier);
        ok!(zeCommandListDestroy(earlier));
        fill(if bug { gpu.in_order() } else { other }, memory, NO_EVENT, &[]);
        ok!(zeCommandListAppendWaitOnEvents(other, 0, null_mut()));
    });
}

#[test]
fn a_fence_is_done_once_every_command_before_it_has_been_seen() {
    twins(Rule::ResetInFlight, |gpu, bug| {
        let (queue, list, events) = (gpu.queue(), gpu.list(), [gpu.event(), gpu.event()]);
        let fence = fence(queue);
        events.into_iter().for_each(|done| fill(list, gpu.memory(), done, &[]));
        submit_with(queue, list, fence);
        events[usize::from(bug)..].iter().rev().for_each(|&done| wait(done));
        ok!(zeFenceReset(fence));
        if !bug {
            ok!(zeFenceDestroy(fence));
            ok!(zeCommandQueueDestroy(queue));
        }
    });
}

#[test]
fn several_fences_are_each_done_with_their_own_commands() {
    twins(Rule::ResetInFlight, |gpu, bug| {
        let queue = gpu.queue();
        let submissions = [(); 3].map(|()| {
            let (list, done, fence) = (gpu.list(), gpu.event(), fence(queue));
            fill(list, gpu.memory(), done, &[]);
            submit_with(queue, list, fence);
            (done, fence)
        });
        wait(submissions[0].0);
        ok!(zeFenceReset(submissions[usize::from(bug)].1));
    });
}

#[test]
fn seeing_a_command_out_of_turn_orders_only_later_submissions() {
    orders_two_writes(|gpu, memory, bug| {
        let (list, done) = (gpu.immediate(), gpu.event());
        fill(list, gpu.memory(), NO_EVENT, &[]);
        fill(list, memory, done, &[]);
        if !bug {
            wait(done);
        }
        fill(gpu.immediate(), memory, NO_EVENT, &[]);
        wait(done);
    });
}

#[test]
fn many_hints_do_not_hide_an_earlier_use() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, memory, done) = (gpu.immediate(), gpu.memory(), gpu.event_with(0, 0));
        fill(list, if bug { memory } else { gpu.memory() }, NO_EVENT, &[]);
        (0..40).for_each(|_| ok!(zeCommandListAppendMemoryPrefetch(list, memory, BYTES)));
        ok!(zeCommandListAppendSignalEvent(list, done));
        wait(done);
        gpu.free(memory);
    });
}

#[test]
fn a_blocking_free_under_indirect_kernels_does_not_see_an_earlier_stranger() {
    twins(Rule::DestroyInFlight, |gpu, bug| {
        let (list, kernels) =
            (gpu.immediate(), [gpu.kernel(c"idle", &[]), gpu.kernel(c"idle", &[])]);
        ok!(zeKernelSetIndirectAccess(kernels[0], ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
        let memory = gpu.memory();
        [1, 0, 0].into_iter().for_each(|index| launch(list, kernels[index], 64));
        gpu.free(gpu.memory());
        let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
        assert_eq!(gpu.free_with(policy, memory), ZE_RESULT_SUCCESS);
        ok!(zeKernelDestroy(kernels[usize::from(bug)]));
    });
}

#[test]
fn a_blocking_free_sees_every_one_of_many_indirect_kernels() {
    clean(|gpu| {
        let (list, memory) = (gpu.immediate(), gpu.memory());
        let kernels = [gpu.kernel(c"idle", &[]), gpu.kernel(c"idle", &[])];
        for (kernel, launches) in kernels.into_iter().zip([1, 40]) {
            ok!(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
            (0..launches).for_each(|_| launch(list, kernel, 64));
        }
        gpu.free(gpu.memory());
        let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
        assert_eq!(gpu.free_with(policy, memory), ZE_RESULT_SUCCESS);
        ok!(zeKernelDestroy(kernels[0]));
    });
}

#[test]
fn a_blocking_free_does_not_make_a_later_wait_skip_work() {
    for count in 1..40 {
        let gpu = Gpu::default();
        let (list, mut memory) =
            (gpu.immediate(), Vec::from_iter((0..count).map(|_| gpu.memory())));
        memory.iter().for_each(|&to| fill(list, to, NO_EVENT, &[]));
        let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
        assert_eq!(gpu.free_with(policy, memory.pop().unwrap()), ZE_RESULT_SUCCESS);
        finish(list);
        assert!(memory.into_iter().all(|it| last(it) == 7), "of {count}");
    }
}
