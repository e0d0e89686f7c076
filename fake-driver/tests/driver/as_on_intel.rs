//! Where the specification leaves room, the fake orders and binds as Intel's driver does.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_report::Rule;

use crate::gpu::*;

const NO_FENCE: ze_fence_handle_t = Handle::NULL;

fn closed(list: List) -> List {
    ok!(zeCommandListClose(list));
    list
}

#[test]
fn an_in_order_list_is_no_barrier_for_its_queue() {
    for is_one_call in [true, false] {
        twins(Rule::DataRace, |gpu, bug| {
            let (queue, first, second) = (gpu.queue(), gpu.list(), gpu.in_order_list());
            let (from, to, filled) = (gpu.memory(), gpu.memory(), gpu.event());
            fill(first, from, filled, &[]);
            (0..20).for_each(|_| fill(second, to, NO_EVENT, &[]));
            copy(second, to, from, NO_EVENT, &[filled][usize::from(bug)..]);
            let lists = [first, second].map(closed);
            let calls = lists.chunks(if is_one_call { 2 } else { 1 });
            calls.for_each(|lists| execute(queue, lists, NO_FENCE));
        });
    }
}

#[test]
fn the_end_of_an_in_order_list_speaks_for_that_list_alone() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (lists, done) = ([gpu.in_order_list(), gpu.in_order_list()], gpu.event());
        let memory = [gpu.memory(), gpu.memory()];
        fill(lists[0], memory[0], NO_EVENT, &[]);
        fill(lists[1], memory[1], NO_EVENT, &[]);
        fill(lists[1], gpu.memory(), done, &[]);
        execute(gpu.queue(), &lists.map(closed), NO_FENCE);
        wait(done);
        gpu.free(memory[usize::from(!bug)]);
    });
}

/// Events whose signal and reset wait for earlier commands, and their twin that does not.
fn flushing_twins(rule: Rule, program: impl Fn(&Gpu, Event)) {
    let scopes =
        [ZE_EVENT_SCOPE_FLAG_SUBDEVICE, ZE_EVENT_SCOPE_FLAG_DEVICE, ZE_EVENT_SCOPE_FLAG_HOST];
    let kinds = scopes.map(|scope| (0, scope));
    for (flags, scope) in kinds.into_iter().chain([(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, 0)]) {
        clean(|gpu| program(gpu, gpu.event_with(flags, scope)));
    }
    breaks(&[rule], &settings(), |gpu| program(gpu, gpu.event_with(0, 0)));
}

#[test]
fn a_signal_with_a_scope_or_timestamps_follows_the_earlier_commands_of_its_queue() {
    flushing_twins(Rule::DataRace, |gpu, event| {
        let (lists, from) = ([gpu.list(), gpu.list()], gpu.memory());
        fill(lists[0], from, NO_EVENT, &[]);
        ok!(zeCommandListAppendSignalEvent(lists[1], event));
        copy(gpu.in_order(), gpu.memory(), from, NO_EVENT, &[event]);
        execute(gpu.queue(), &lists.map(closed), NO_FENCE);
    });
}

#[test]
fn a_reset_with_a_scope_or_timestamps_follows_them_too() {
    flushing_twins(Rule::ResetInFlight, |gpu, event| {
        let list = gpu.immediate();
        fill(list, gpu.memory(), event, &[]);
        ok!(zeCommandListAppendEventReset(list, event));
    });
}

#[test]
fn the_scope_of_a_commands_own_event_orders_nothing() {
    breaks(&[Rule::FreeInFlight], &settings(), |gpu| {
        let (list, memory) = (gpu.immediate(), gpu.memory());
        let done = gpu.event_with(0, ZE_EVENT_SCOPE_FLAG_HOST);
        fill(list, memory, NO_EVENT, &[]);
        fill(list, gpu.memory(), done, &[]);
        wait(done);
        gpu.free(memory);
    });
}

#[test]
fn later_commands_see_a_timestamp_only_on_a_copy_engine() {
    twins(Rule::DataRace, |gpu, bug| {
        let list = if bug { gpu.immediate() } else { gpu.copy_engine() };
        let (stamp, to, done) = (gpu.memory(), gpu.memory(), gpu.event());
        ok!(zeCommandListAppendWriteGlobalTimestamp(list, stamp.cast(), NO_EVENT, 0, null_mut()));
        copy(list, to, stamp, done, &[]);
        wait(done);
        assert!(bug || read::<u32>(to, 0) != 0xcdcd_cdcd);
    });
}

/// Runs a fill of the first memory and a copy of it to the second, which signals the event.
type FillAndCopy = fn(&Gpu, Memory, Memory, Event);

/// Under each schedule: whether the race is said to be tolerated, and whether the copy got the fill.
fn outcomes(program: FillAndCopy) -> [(bool, bool); SCHEDULES.len()] {
    SCHEDULES.map(|schedule| {
        let gpu = Gpu::new(settings().schedule(schedule));
        let (from, to, done) = (gpu.memory(), gpu.memory(), gpu.event());
        program(&gpu, from, to, done);
        wait(done);
        let has_value = last(to) == 7;
        assert_eq!(gpu.rules(), [Rule::DataRace].into());
        (gpu.fake.findings()[0].notes.iter().any(|note| note.contains("Intel")), has_value)
    })
}

#[test]
fn a_race_that_intels_driver_orders_says_so_and_gives_its_values() {
    let programs: [FillAndCopy; 3] = [
        |gpu, from, to, done| {
            let (queue, first, second) = (gpu.queue(), gpu.list(), gpu.list());
            fill(first, from, NO_EVENT, &[]);
            copy(second, to, from, done, &[]);
            submit(queue, first);
            submit(queue, second);
        },
        |gpu, from, to, done| {
            let (list, gate) = (gpu.immediate(), gpu.event());
            fill(list, from, NO_EVENT, &[]);
            barrier(list, NO_EVENT, &[gate]);
            copy(list, to, from, done, &[]);
            ok!(zeEventHostSignal(gate));
        },
        |gpu, from, to, done| {
            let (list, open) = (gpu.list(), gpu.event());
            ok!(zeEventHostSignal(open));
            fill(list, from, NO_EVENT, &[]);
            barrier(list, NO_EVENT, &[open]);
            (0..20).for_each(|_| fill(list, gpu.memory(), NO_EVENT, &[]));
            copy(list, to, from, done, &[]);
            submit(gpu.queue(), list);
        },
    ];
    for program in programs {
        assert_eq!(outcomes(program), [(true, true); SCHEDULES.len()]);
    }
}

#[test]
fn a_race_that_it_does_not_order_has_no_such_note_and_shows_in_the_values() {
    let programs: [FillAndCopy; 3] = [
        |gpu, from, to, done| {
            let lists = [gpu.list(), gpu.list()];
            fill(lists[0], from, NO_EVENT, &[]);
            copy(lists[1], to, from, done, &[]);
            execute(gpu.queue(), &lists.map(closed), NO_FENCE);
        },
        |gpu, from, to, done| {
            let lists = [gpu.list(), gpu.list()];
            fill(lists[0], from, NO_EVENT, &[]);
            copy(lists[1], to, from, done, &[]);
            lists.into_iter().for_each(|list| submit(gpu.queue(), list));
        },
        |gpu, from, to, done| {
            let (list, open) = (gpu.immediate(), gpu.event());
            ok!(zeEventHostSignal(open));
            fill(list, from, NO_EVENT, &[]);
            copy(list, to, from, done, &[open]);
        },
    ];
    for program in programs {
        let outcomes = outcomes(program);
        assert_eq!(outcomes.map(|(is_tolerated, _)| is_tolerated), [false; SCHEDULES.len()]);
        assert!(outcomes.iter().any(|(_, has_value)| !has_value));
    }
}

#[test]
fn a_recorded_wait_binds_to_what_a_counter_based_event_pointed_at_then() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (event, queue, waiter) = (gpu.counter_event(), gpu.queue(), gpu.list());
        let memory = [gpu.memory(), gpu.memory()];
        fill(gpu.in_order(), memory[0], event, &[]);
        barrier(waiter, NO_EVENT, &[event]);
        fill(gpu.in_order(), memory[1], event, &[]);
        submit(queue, waiter);
        drain(queue);
        gpu.free(memory[usize::from(bug)]);
    });
}

#[test]
fn a_wait_for_a_recorded_signal_follows_each_new_run_of_its_list() {
    clean(|gpu| {
        let (event, from, to) = (gpu.counter_event_with(ANY_LIST), gpu.memory(), gpu.memory());
        let (lists, queues) = ([gpu.in_order_list(), gpu.list()], [gpu.queue(), gpu.queue()]);
        fill(lists[0], from, event, &[]);
        copy(lists[1], to, from, NO_EVENT, &[event]);
        let lists = lists.map(closed);
        for _ in 0..3 {
            execute(queues[0], &lists[..1], NO_FENCE);
            // The event points elsewhere now, and the recorded wait does not.
            fill(gpu.in_order(), gpu.memory(), event, &[]);
            execute(queues[1], &lists[1..], NO_FENCE);
            drain(queues[1]);
        }
        gpu.free(from);
    });
}

#[test]
fn executing_a_list_points_its_counter_based_events_at_it_again() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (event, list) = (gpu.counter_event_with(ANY_LIST), gpu.in_order_list());
        let memory = [gpu.memory(), gpu.memory()];
        fill(list, memory[0], event, &[]);
        fill(gpu.in_order(), memory[1], event, &[]);
        submit(gpu.queue(), list);
        wait(event);
        gpu.free(memory[usize::from(bug)]);
    });
}

#[test]
fn a_wait_for_a_counter_based_event_that_nothing_has_signalled_is_refused() {
    for list in [Gpu::in_order, Gpu::list] {
        let gpu = Gpu::default();
        let (list, mut event) = (list(&gpu), gpu.counter_event());
        let result = ze!(zeCommandListAppendWaitOnEvents(list, 1, &mut event));
        assert_eq!(result, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        let found = Vec::from_iter(gpu.fake.findings().iter().map(|it| (it.rule, it.is_error())));
        assert_eq!(found, [(Rule::InvalidArgument, false)]);
        assert_eq!(gpu.fake.pending(), 0);
        ok!(zeEventQueryStatus(event));
    }
}

#[test]
fn a_regular_list_cannot_signal_an_event_that_is_for_immediate_lists() {
    for flags in [0, ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE] {
        let gpu = Gpu::default();
        let event = gpu.counter_event_with(flags);
        let result = ze!(zeCommandListAppendSignalEvent(gpu.in_order_list(), event));
        assert_eq!(result, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        let found = Vec::from_iter(gpu.fake.findings().iter().map(|it| (it.rule, it.is_error())));
        assert_eq!(found, [(Rule::InvalidArgument, true)]);
    }
}

#[test]
fn indirect_access_flags_add_up() {
    const HOST: u32 = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST;
    const SHARED: u32 = ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, table, target) = (gpu.in_order(), gpu.memory(), gpu.memory());
        write(table, 0, target);
        let kernel = gpu.kernel(c"number_through", &[table]);
        [SHARED, HOST, 0].into_iter().for_each(|it| ok!(zeKernelSetIndirectAccess(kernel, it)));
        let flags: u32 = get!(zeKernelGetIndirectAccess(kernel));
        assert_eq!(flags, HOST | SHARED);
        launch(list, kernel, WORDS);
        if !bug {
            finish(list);
        }
        gpu.free(target);
    });
}
