//! Generations, device-side resets, counter-based events, timestamps and deadlocks.

use std::ptr::{from_ref, null_mut};
use std::time::Duration;

use level_zero_sys::*;
use ze_fake::{Settings, embed};
use ze_report::Rule;

use crate::gpu::*;

#[test]
fn signal_without_reset() {
    twins(Rule::SignalWithoutReset, |gpu, bug| {
        let event = gpu.event();
        ok!(zeEventHostSignal(event));
        if !bug {
            ok!(zeEventHostReset(event));
        }
        barrier(gpu.immediate(), event, &[]);
    });
}

#[test]
fn a_stale_signal_teaches_nothing_about_later_work() {
    breaks(&[Rule::SignalWithoutReset, Rule::FreeInFlight], &settings(), |gpu| {
        let (list, done, memory) = (gpu.in_order(), gpu.event(), gpu.memory());
        for _ in 0..2 {
            fill(list, memory, done, &[]);
            wait(done);
        }
        gpu.free(memory);
    });
}

#[test]
fn an_event_that_has_fired_still_has_its_waiters() {
    twins(Rule::ResetInFlight, |gpu, bug| {
        let (waiter, done) = (gpu.immediate(), gpu.event());
        barrier(gpu.immediate(), done, &[]);
        barrier(waiter, NO_EVENT, &[done]);
        if bug {
            wait(done);
        } else {
            finish(waiter);
        }
        ok!(zeEventHostReset(done));
    });
}

#[test]
fn a_wait_is_over_once_its_command_has_started() {
    clean(|gpu| {
        let (list, gate, later) = (gpu.immediate(), gpu.event(), gpu.event());
        fill(list, gpu.memory(), NO_EVENT, &[gate]);
        fill(list, gpu.memory(), later, &[]);
        ok!(zeEventHostSignal(gate));
        wait(later);
        ok!(zeEventDestroy(gate));
    });
}

#[test]
fn the_device_resets_an_event_only_after_its_signaller() {
    twins(Rule::ResetInFlight, |gpu, bug| {
        let (list, done) = (gpu.immediate(), gpu.event_with(0, 0));
        fill(list, gpu.memory(), done, &[]);
        if !bug {
            fill(list, gpu.memory(), NO_EVENT, &[done]);
        }
        ok!(zeCommandListAppendEventReset(list, done));
        finish(list);
        assert_eq!(ze!(zeEventQueryStatus(done)), ZE_RESULT_NOT_READY);
    });
}

#[test]
fn the_device_resets_an_event_only_after_its_waiters_whichever_comes_first() {
    for is_waiter_first in [false, true] {
        twins(Rule::ResetInFlight, |gpu, bug| {
            let (owner, waiter, done, seen) =
                (gpu.in_order(), gpu.in_order(), gpu.event(), gpu.event());
            barrier(owner, done, &[]);
            if is_waiter_first {
                barrier(waiter, seen, &[done]);
            }
            barrier(owner, NO_EVENT, &[seen][usize::from(bug)..]);
            ok!(zeCommandListAppendEventReset(owner, done));
            if !is_waiter_first {
                barrier(waiter, seen, &[done]);
            }
            finish(owner);
            finish(waiter);
        });
    }
}

/// This is how Unified Runtime replays a graph.
#[test]
fn a_wait_that_races_with_a_reset_ends_with_the_next_signal_as_on_a_gpu() {
    breaks(&[Rule::ResetInFlight], &settings(), |gpu| {
        let (graph, waiter, done, memory) =
            (gpu.in_order(), gpu.in_order(), gpu.event(), gpu.memory());
        ok!(zeEventHostSignal(done));
        ok!(zeCommandListAppendEventReset(graph, done));
        fill(graph, memory, done, &[]);
        barrier(waiter, NO_EVENT, &[done]);
        finish(waiter);
        assert_ne!(last(memory), 0);
        gpu.free(memory);
    });
}

#[test]
fn two_lists_can_take_turns_with_two_events() {
    clean(|gpu| {
        let (lists, events, memory) =
            ([gpu.in_order(), gpu.in_order()], [gpu.event(), gpu.event()], gpu.memory());
        for side in [1, 0] {
            for _ in 0..20 {
                fill(lists[side], memory, NO_EVENT, &[events[side]]);
                ok!(zeCommandListAppendEventReset(lists[side], events[side]));
                ok!(zeCommandListAppendSignalEvent(lists[side], events[1 - side]));
            }
        }
        ok!(zeEventHostSignal(events[0]));
        finish(lists[1]);
        gpu.free(memory);
    });
}

#[test]
fn the_host_may_see_the_signal_from_before_a_reset_that_it_has_not_seen() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, done, memory) = (gpu.in_order(), gpu.event(), gpu.memory());
        ok!(zeEventHostSignal(done));
        ok!(zeCommandListAppendEventReset(list, done));
        if !bug {
            finish(list);
        }
        fill(list, memory, done, &[]);
        wait(done);
        gpu.free(memory);
    });
}

#[test]
fn polling_sees_a_signal_and_a_reset_in_the_end() {
    let gpu = Gpu::default();
    let (list, event) = (gpu.in_order(), gpu.event());
    barrier(list, event, &[]);
    assert_eq!(
        [(); 2].map(|()| ze!(zeEventQueryStatus(event))),
        [ZE_RESULT_NOT_READY, ZE_RESULT_SUCCESS]
    );
    ok!(zeCommandListAppendEventReset(list, event));
    assert_eq!(
        [(); 2].map(|()| ze!(zeEventQueryStatus(event))),
        [ZE_RESULT_SUCCESS, ZE_RESULT_NOT_READY]
    );
    ok!(zeEventDestroy(event));
    assert_eq!(gpu.fake.findings(), []);
}

/// A counter-based event by each of the three routes.
fn counter_events(gpu: &Gpu) -> [Event; 3] {
    type Create = unsafe extern "C" fn(
        ze_context_handle_t,
        ze_device_handle_t,
        *const ze_event_counter_based_desc_t,
        *mut Event,
    ) -> ze_result_t;
    let extension = ze_event_pool_counter_based_exp_desc_t::default();
    let (next, flags) = (from_ref(&extension).cast(), ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
    let desc = ze_event_pool_desc_t { pNext: next, flags, count: 1, ..Default::default() };
    let pool = get!(zeEventPoolCreate(gpu.context, &desc, 0, null_mut()));
    let desc =
        ze_event_counter_based_desc_t { stype: ze_structure_type_t(0x3001c), ..Default::default() };
    let mut intel = NO_EVENT;
    // SAFETY: this is the function's signature, and the pointers are valid.
    let result = unsafe {
        let create: Create =
            std::mem::transmute(embed::lookup("zexCounterBasedEventCreate2").unwrap());
        create(gpu.context, gpu.device, &desc, &mut intel)
    };
    assert_eq!(result, ZE_RESULT_SUCCESS);
    [event_in(pool, 0), intel, gpu.counter_event()]
}

#[test]
fn a_counter_based_event_is_born_complete_and_may_be_reused_or_destroyed_at_any_time() {
    clean(|gpu| {
        for event in counter_events(gpu) {
            ok!(zeEventQueryStatus(event));
            let (list, waiter, memory) = (gpu.in_order(), gpu.in_order(), gpu.memory());
            fill(list, memory, event, &[]);
            fill(list, memory, event, &[event]);
            barrier(waiter, NO_EVENT, &[event]);
            ok!(zeEventDestroy(event));
            finish(waiter);
            gpu.free(memory);
        }
    });
}

#[test]
fn a_counter_based_event_refuses_what_intels_driver_refuses() {
    breaks(&[Rule::InvalidArgument], &settings(), |gpu| {
        for event in counter_events(gpu) {
            assert_eq!(ze!(zeEventHostSignal(event)), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
            assert_eq!(ze!(zeEventHostReset(event)), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
            let signal = ze!(zeCommandListAppendSignalEvent(gpu.immediate(), event));
            let reset = ze!(zeCommandListAppendEventReset(gpu.in_order(), event));
            assert_eq!([signal, reset], [ZE_RESULT_ERROR_INVALID_ARGUMENT; 2]);
        }
    });
}

#[test]
fn timestamps_follow_the_order_of_commands() {
    clean(|gpu| {
        let (list, events, memory) = (gpu.in_order(), [gpu.event(), gpu.event()], gpu.memory());
        events.into_iter().for_each(|done| fill(list, memory, done, &[]));
        let (count, queried) = wait_list(&events);
        let none = null_mut();
        ok!(zeCommandListAppendQueryKernelTimestamps(
            list,
            count,
            queried,
            memory,
            none,
            NO_EVENT,
            0,
            none.cast()
        ));
        let clock = memory.cast::<u64>().wrapping_add(8);
        ok!(zeCommandListAppendWriteGlobalTimestamp(list, clock, NO_EVENT, 0, null_mut()));
        finish(list);
        let times = events.map(|event| {
            let time: ze_kernel_timestamp_result_t = get!(zeEventQueryKernelTimestamp(event));
            [time.global.kernelStart, time.global.kernelEnd]
        });
        assert_eq!([0, 2].map(|at| read::<[u64; 2]>(memory, at)), times);
        assert!([times.as_flattened(), &[read(memory, 8)]].concat().is_sorted_by(|a, b| a < b));
    });
}

/// The test's process has other threads, which could still open a gate.
fn impatient() -> Settings {
    settings().deadlock_grace(Duration::ZERO)
}

#[test]
fn deadlock_on_a_gate_that_nobody_opens() {
    for (rules, result) in
        [(&[Rule::Deadlock][..], ZE_RESULT_ERROR_DEVICE_LOST), (&[], ZE_RESULT_SUCCESS)]
    {
        breaks(rules, &impatient(), |gpu| {
            let (list, gate) = (gpu.in_order(), gpu.event());
            barrier(list, NO_EVENT, &[gate]);
            if rules.is_empty() {
                ok!(zeEventHostSignal(gate));
            }
            assert_eq!(ze!(zeCommandListHostSynchronize(list, FOREVER)), result);
            ok!(zeEventDestroy(gate));
        });
    }
}

#[test]
fn a_deadlock_shows_its_chain() {
    let gpu = Gpu::new(impatient());
    let (first, second, events) = (gpu.in_order(), gpu.in_order(), [gpu.event(), gpu.event()]);
    fill(first, gpu.memory(), events[0], &events[1..]);
    barrier(second, events[1], &events[..1]);
    assert_eq!(ze!(zeEventHostSynchronize(events[0], FOREVER)), ZE_RESULT_ERROR_DEVICE_LOST);
    assert_eq!(
        gpu.fake.findings()[0].notes,
        [
            "the host waits for event #1",
            "event #1 is signalled by a fill on command list #1",
            "command list #1 is held up by a fill until event #2 is signalled",
            "event #2 is signalled by a barrier on command list #2",
            "command list #2 is held up by a barrier until event #1 is signalled",
            "event #1 is signalled by a fill on command list #1",
            "that closes a cycle",
        ]
    );
}

#[test]
fn a_deadlock_names_the_list_that_was_not_submitted() {
    let gpu = Gpu::new(impatient());
    let done = gpu.event();
    barrier(gpu.list(), done, &[]);
    assert_eq!(ze!(zeEventHostSynchronize(done, FOREVER)), ZE_RESULT_ERROR_DEVICE_LOST);
    let help = gpu.fake.findings().remove(0).help;
    assert_eq!(help.as_deref(), Some("close and execute command list #1 before the wait"));
}

#[test]
fn a_signal_behind_its_wait_in_one_list_is_a_deadlock() {
    breaks(&[Rule::Deadlock], &impatient(), |gpu| {
        let (list, event) = (gpu.immediate(), gpu.event());
        fill(list, gpu.memory(), NO_EVENT, &[event]);
        fill(list, gpu.memory(), event, &[]);
        assert_eq!(ze!(zeCommandListHostSynchronize(list, FOREVER)), ZE_RESULT_ERROR_DEVICE_LOST);
    });
}

#[test]
fn a_fence_can_be_born_signalled() {
    let gpu = Gpu::default();
    let desc = ze_fence_desc_t { flags: ZE_FENCE_FLAG_SIGNALED, ..Default::default() };
    let fence = get!(zeFenceCreate(gpu.queue(), &desc));
    ok!(zeFenceQueryStatus(fence));
    ok!(zeFenceReset(fence));
    assert_eq!(ze!(zeFenceQueryStatus(fence)), ZE_RESULT_NOT_READY);
}

#[test]
fn of_several_generations_that_it_has_not_seen_the_host_learns_the_first() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, done, memory) = (gpu.in_order(), gpu.event(), [(); 3].map(|()| gpu.memory()));
        for to in memory {
            fill(list, to, done, &[]);
            ok!(zeCommandListAppendEventReset(list, done));
        }
        wait(done);
        gpu.free(memory[usize::from(bug)]);
    });
}

#[test]
fn a_command_that_waits_for_its_own_event_uses_it_to_the_end() {
    breaks(&[Rule::SignalWithoutReset, Rule::DestroyInFlight], &settings(), |gpu| {
        let (list, event, later) = (gpu.immediate(), gpu.event(), gpu.event());
        ok!(zeEventHostSignal(event));
        fill(list, gpu.memory(), event, &[event]);
        fill(list, gpu.memory(), later, &[]);
        wait(later);
        ok!(zeEventDestroy(event));
    });
}
