//! What a test can make the fake do: fail, run out, stall, lack things and count.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_fake::{Capability, Fault, Profile, Schedule};
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;

const OK: ze_result_t = ZE_RESULT_SUCCESS;
const NO_MEMORY: ze_result_t = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
const NO_DEVICE_MEMORY: ze_result_t = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
const BLOCKING: u32 = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
const DEFERRED: u32 = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;

#[test]
fn a_fault_hits_the_chosen_calls_and_they_do_nothing() {
    let named = Fault::on(Function::zeMemAllocDevice);
    for (fault, expected) in [
        (Fault::nth_call(1), [NO_MEMORY, OK, OK, OK]),
        (Fault::nth_call(3), [OK, OK, NO_MEMORY, OK]),
        (Fault::nth_fallible_call(2), [OK, OK, NO_MEMORY, OK]),
        (named.clone().nth(2).result(NO_DEVICE_MEMORY), [OK, OK, OK, NO_DEVICE_MEMORY]),
        (named.times(u64::MAX), [OK, OK, NO_MEMORY, NO_MEMORY]),
    ] {
        let gpu = Gpu::default();
        let list = gpu.list();
        gpu.fake.inject(fault);
        let (status, destroy) =
            (ze!(zeContextGetStatus(gpu.context)), ze!(zeCommandListDestroy(list)));
        assert_eq!([status, destroy, gpu.try_allocate(1, 0), gpu.try_allocate(1, 0)], expected);
        let succeeded = |results: &[_]| results.iter().filter(|&&it| it == OK).count() as u64;
        assert_eq!(gpu.fake.live(ObjectKind::Memory), succeeded(&expected[2..]));
        assert_eq!(gpu.fake.injected_faults(), 4 - succeeded(&expected));
        assert_eq!(gpu.fake.findings(), []);
        gpu.fake.clear_faults();
        assert_eq!(gpu.try_allocate(1, 0), OK);
    }
}

#[test]
fn a_wait_that_is_made_to_fail_proves_nothing() {
    breaks(&[Rule::FreeInFlight], &settings(), |gpu| {
        let (list, memory) = (gpu.in_order(), gpu.memory());
        fill(list, memory, NO_EVENT, &[]);
        gpu.fake.inject(Fault::nth_call(1));
        assert_eq!(ze!(zeCommandListHostSynchronize(list, FOREVER)), NO_MEMORY);
        gpu.free(memory);
    });
}

#[test]
fn after_the_device_is_lost_only_cleaning_up_works() {
    let gpu = Gpu::default();
    let (list, from, to) = (gpu.in_order(), gpu.memory(), gpu.memory());
    copy(list, to, from, NO_EVENT, &[]);
    gpu.fake.inject(Fault::nth_call(1).lose_device());
    let results = [
        ze!(zeCommandListHostSynchronize(list, 0)),
        ze!(zeContextGetStatus(gpu.context)),
        gpu.try_allocate(1, 0),
    ];
    assert_eq!(results, [ZE_RESULT_ERROR_DEVICE_LOST; 3]);
    assert_eq!(gpu.free_with(BLOCKING, from), OK);
    gpu.free(to);
    ok!(zeCommandListDestroy(list));
    ok!(zeContextDestroy(gpu.context));
    assert_eq!((gpu.fake.finish().findings, gpu.fake.device_bytes()), (vec![], 0));
}

#[test]
fn a_deferred_free_returns_its_bytes_to_the_budget_only_after_its_users() {
    breaks(&[], &settings().memory_budget(BYTES as u64), |gpu| {
        let (list, gate, memory) = (gpu.in_order(), gpu.event(), gpu.memory());
        assert_eq!(gpu.try_allocate(1, 0), NO_DEVICE_MEMORY);
        fill(list, memory, NO_EVENT, &[gate]);
        assert_eq!(gpu.free_with(DEFERRED, memory), OK);
        assert_eq!(gpu.try_allocate(1, 0), NO_DEVICE_MEMORY);
        ok!(zeEventHostSignal(gate));
        assert_eq!(gpu.try_allocate(BYTES, 0), OK);
        gpu.fake.set_memory_budget(BYTES as u64 + 1);
        assert_eq!([gpu.try_allocate(1, 0), gpu.try_allocate(1, 0)], [OK, NO_DEVICE_MEMORY]);
    });
}

#[test]
fn a_cap_refuses_a_create_until_one_is_destroyed() {
    let gpu = Gpu::new(settings().cap(ObjectKind::Memory, 1));
    let memory = gpu.memory();
    assert_eq!(gpu.try_allocate(1, 0), NO_MEMORY);
    gpu.free(memory);
    assert_eq!(gpu.try_allocate(1, 0), OK);
    assert_eq!(gpu.fake.findings(), []);
}

#[test]
fn freed_addresses_come_back_only_on_request() {
    for is_reused in [false, true] {
        let gpu = Gpu::new(settings().reuse_addresses(is_reused));
        let first = gpu.memory();
        gpu.free(first);
        let second = gpu.memory();
        assert_eq!((second == first, last(second)), (is_reused, 0xcdcd_cdcd));
    }
}

#[test]
fn a_recorded_list_is_not_fooled_by_a_reused_address() {
    breaks(&[Rule::UseAfterDestroy], &settings().reuse_addresses(true), |gpu| {
        let (queue, list, memory) = (gpu.queue(), gpu.list(), gpu.memory());
        fill(list, memory, NO_EVENT, &[]);
        gpu.free(memory);
        assert_eq!(gpu.memory(), memory);
        submit(queue, list);
    });
}

#[test]
fn a_held_device_runs_one_command_for_each_step() {
    clean(|gpu| {
        gpu.fake.hold();
        let (list, done, memory) = (gpu.in_order(), gpu.event(), [(); 3].map(|()| gpu.memory()));
        memory
            .into_iter()
            .zip([done, NO_EVENT, NO_EVENT])
            .for_each(|(to, signal)| fill(list, to, signal, &[]));
        assert_eq!(ze!(zeEventHostSynchronize(done, 1000)), ZE_RESULT_NOT_READY);
        assert!(gpu.fake.step());
        assert_eq!((gpu.fake.pending(), memory.map(|it| last(it) == 7)), (2, [true, false, false]));
        ok!(zeEventQueryStatus(done));
        gpu.fake.release();
        finish(list);
        assert!(!gpu.fake.step());
    });
}

/// After each of 40 fills, how many commands have not run.
fn backlog(schedule: Schedule) -> Vec<usize> {
    let gpu = Gpu::new(settings().schedule(schedule));
    let (list, memory) = (gpu.in_order(), gpu.memory());
    let submit_one = |_| {
        fill(list, memory, NO_EVENT, &[]);
        gpu.fake.pending()
    };
    (0..40).map(submit_one).collect()
}

#[test]
fn schedules_differ_and_a_seed_replays() {
    assert_eq!(backlog(Schedule::Eager), [0; 40]);
    assert_eq!(backlog(Schedule::Lazy), Vec::from_iter(1..=40));
    assert_eq!(backlog(Schedule::Random(5)), backlog(Schedule::Random(5)));
    assert_ne!(backlog(Schedule::Random(5)), backlog(Schedule::Random(6)));
}

#[test]
fn a_manual_schedule_runs_nothing_for_a_poll() {
    let gpu = Gpu::new(settings().schedule(Schedule::Manual));
    let done = gpu.event();
    barrier(gpu.in_order(), done, &[]);
    assert_eq!([(); 3].map(|()| ze!(zeEventQueryStatus(done))), [ZE_RESULT_NOT_READY; 3]);
    assert!(gpu.fake.step());
    ok!(zeEventQueryStatus(done));
}

#[test]
fn work_that_nobody_waits_for_is_run_and_still_counts_as_in_flight() {
    let gpu = Gpu::default();
    let (list, first, other) = (gpu.in_order(), gpu.memory(), gpu.memory());
    fill(list, first, NO_EVENT, &[]);
    (0..1000).for_each(|_| fill(list, other, NO_EVENT, &[]));
    assert!(gpu.fake.pending() <= 256 && last(first) == 7);
    gpu.free(first);
    assert_eq!(gpu.rules(), [Rule::FreeInFlight].into());
}

#[test]
fn a_missing_capability_is_refused_with_no_finding() {
    type Probe = fn(&Gpu) -> ze_result_t;
    let probes: [(Capability, Probe); 4] = [
        (Capability::BlockingFree, |gpu| gpu.free_with(BLOCKING, gpu.memory())),
        (Capability::DeferredFree, |gpu| gpu.free_with(DEFERRED, gpu.memory())),
        (Capability::ListSynchronize, |gpu| ze!(zeCommandListHostSynchronize(gpu.immediate(), 0))),
        (Capability::CounterBasedEvents, |gpu| {
            ze!(zeEventCounterBasedCreate(
                gpu.context,
                gpu.device,
                &Default::default(),
                &mut Default::default()
            ))
        }),
    ];
    let refused = |settings| {
        let gpu = Gpu::new(settings);
        let results = probes.map(|(capability, probe)| (capability, probe(&gpu)));
        assert_eq!(gpu.fake.findings(), []);
        Vec::from_iter(results.into_iter().filter(|&(_, result)| result != OK))
    };
    let refusals = probes.map(|(capability, _)| (capability, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
    for refusal in refusals {
        assert_eq!(refused(settings().capability(refusal.0, false)), [refusal]);
    }
    assert_eq!(refused(settings().profile(Profile::Tgllp)), refusals[1..]);
}

#[test]
fn a_driver_without_in_order_lists_ignores_the_flag() {
    let old = settings().capability(Capability::InOrderLists, false);
    breaks(&[Rule::InvalidArgument, Rule::DataRace], &old, |gpu| {
        let (list, memory) = (gpu.in_order(), gpu.memory());
        (0..2).for_each(|_| fill(list, memory, NO_EVENT, &[]));
    });
}

#[test]
fn counts_and_checkpoints_tell_growth_from_a_cache() {
    let gpu = Gpu::default();
    let pool = gpu.pool(8);
    event_in(pool, 0);
    let checkpoint = gpu.fake.checkpoint();
    let events = [1, 2, 3].map(|index| event_in(pool, index));
    ok!(zeEventDestroy(events[0]));
    ze!(zeEventCreate(pool, std::ptr::null(), null_mut()));

    let grown = gpu.fake.alive_since(u64::from(checkpoint).into());
    assert_eq!(
        Vec::from_iter(grown.iter().map(|it| (it.kind, it.count))),
        [(Some(ObjectKind::Event), 2)]
    );
    assert_eq!(gpu.fake.alive_since(gpu.fake.checkpoint()), []);
    assert_eq!((gpu.fake.live(ObjectKind::Event), gpu.fake.peak(ObjectKind::Event)), (3, 4));
    assert_eq!(
        (gpu.fake.calls(Function::zeEventCreate), gpu.fake.balance().calls("zeEventCreate")),
        (5, 4)
    );
    assert_eq!((gpu.fake.total_calls(), gpu.fake.fallible_calls()), (11, 10));
}

#[test]
fn a_deferred_free_does_not_wait_for_strangers() {
    let gpu = Gpu::default();
    let (gated, gate) = (gpu.in_order(), gpu.event());
    let kernel = gpu.kernel(c"idle", &[]);
    let held = gpu.fake.device_bytes();
    barrier(gated, NO_EVENT, &[gate]);
    launch(gated, kernel, 64);
    let (list, memory) = (gpu.in_order(), gpu.memory());
    fill(list, memory, NO_EVENT, &[]);
    assert_eq!(gpu.free_with(DEFERRED, memory), OK);
    assert_eq!(gpu.fake.device_bytes(), held + BYTES as u64);
    finish(list);
    assert_eq!(gpu.fake.device_bytes(), held);
}

#[test]
fn deferred_frees_do_not_pile_up() {
    let (gpu, size) = (Gpu::default(), 200 << 20);
    let list = gpu.in_order();
    for _ in 0..3 {
        let memory = gpu.shared(size);
        fill(list, memory, NO_EVENT, &[]);
        assert_eq!(gpu.free_with(DEFERRED, memory), OK);
        assert!(gpu.fake.device_bytes() <= size as u64);
    }
}
