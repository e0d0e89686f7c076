//! Each rule about objects and memory, with a program that breaks it and the nearest that does not.
//!
//! The rules about order, threads and kernels are in the modules of those names.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_fake::embed;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;

#[test]
fn every_kind_of_object_leaks_until_it_is_destroyed() {
    for schedule in SCHEDULES {
        let gpu = Gpu::new(settings().schedule(schedule));
        let (queue, list, pool, memory) = (gpu.queue(), gpu.list(), gpu.pool(1), gpu.memory());
        let (fence, event) = (fence(queue), event_in(pool, 0));
        let (mut module, mut log) = Default::default();
        ok!(zeModuleCreate(gpu.context, gpu.device, &module_desc(KERNELS), &mut module, &mut log));
        let kernel = kernel_in(module, c"idle", &[]);

        let report = gpu.fake.finish();
        assert!(report.findings.iter().all(|finding| finding.rule == Rule::Leak));
        use ObjectKind as Kind;
        assert_eq!(
            Vec::from_iter(report.findings.iter().filter_map(|finding| finding.kind)),
            [
                [Kind::Context, Kind::Queue, Kind::CommandList, Kind::EventPool, Kind::Memory],
                [Kind::Fence, Kind::Event, Kind::BuildLog, Kind::Module, Kind::Kernel],
            ]
            .concat()
        );
        assert!(!report.balance.is_balanced());

        ok!(zeKernelDestroy(kernel));
        ok!(zeModuleDestroy(module));
        ok!(zeModuleBuildLogDestroy(log));
        ok!(zeEventDestroy(event));
        ok!(zeFenceDestroy(fence));
        gpu.free(memory);
        ok!(zeEventPoolDestroy(pool));
        ok!(zeCommandListDestroy(list));
        ok!(zeCommandQueueDestroy(queue));
        ok!(zeContextDestroy(gpu.context));
        let report = gpu.fake.finish();
        assert_eq!(report.findings, []);
        assert!(report.balance.is_balanced());
    }
}

#[test]
fn the_default_context_is_the_drivers_own() {
    let gpu = Gpu::default();
    let context = ze!(zeDriverGetDefaultContext(gpu.driver));
    assert_eq!(ze!(zeDriverGetDefaultContext(gpu.driver)), context);
    ok!(zeContextGetStatus(context));
    ok!(zeContextDestroy(gpu.context));
    assert_eq!(gpu.fake.finish().findings, []);
    assert_eq!(ze!(zeContextDestroy(context)), ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

#[test]
fn double_destroy_of_a_handle_whose_slot_is_taken_again() {
    twins(Rule::DoubleDestroy, |gpu, bug| {
        let pool = gpu.pool(1);
        let first = event_in(pool, 0);
        ok!(zeEventDestroy(first));
        let second = event_in(pool, 0);
        let result = ze!(zeEventDestroy(if bug { first } else { second }));
        assert_eq!(result == ZE_RESULT_ERROR_INVALID_NULL_HANDLE, bug);
    });
}

#[test]
fn double_free_after_an_allocation_of_the_same_size() {
    twins(Rule::DoubleDestroy, |gpu, bug| {
        let first = gpu.memory();
        gpu.free(first);
        let second = gpu.memory();
        let result = ze!(zeMemFree(gpu.context, if bug { first } else { second }));
        assert_eq!(result == ZE_RESULT_ERROR_INVALID_ARGUMENT, bug);
    });
}

#[test]
fn use_after_destroy_by_a_call() {
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let event = gpu.event();
        ok!(zeEventDestroy(if bug { event } else { gpu.event() }));
        ze!(zeEventHostSignal(event));
    });
}

#[test]
fn use_after_free_by_an_append() {
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let (list, memory) = (gpu.in_order(), gpu.memory());
        gpu.free(if bug { memory } else { gpu.memory() });
        fill(list, memory, NO_EVENT, &[]);
        finish(list);
    });
}

#[test]
fn use_after_destroy_by_a_list_only_if_it_is_submitted() {
    for destroys_event in [false, true] {
        twins(Rule::UseAfterDestroy, |gpu, bug| {
            let (queue, list, memory, event) = (gpu.queue(), gpu.list(), gpu.memory(), gpu.event());
            fill(list, memory, event, &[]);
            if destroys_event {
                ok!(zeEventDestroy(event));
            } else {
                gpu.free(memory);
            }
            if bug {
                submit(queue, list);
                drain(queue);
            }
            ok!(zeCommandListDestroy(list));
        });
    }
}

#[test]
fn an_object_of_a_dead_context_may_only_be_destroyed() {
    let program = |gpu: &Gpu, bug| {
        let queue = gpu.queue();
        ok!(zeContextDestroy(gpu.context));
        if bug {
            drain(queue);
        }
        ok!(zeCommandQueueDestroy(queue));
    };
    breaks(&[Rule::ContextBeforeChild, Rule::UseAfterDestroy], &settings(), |gpu| {
        program(gpu, true);
    });
    breaks(&[Rule::ContextBeforeChild], &settings(), |gpu| program(gpu, false));
}

#[test]
fn context_before_child() {
    twins(Rule::ContextBeforeChild, |gpu, bug| {
        let memory = gpu.memory();
        if !bug {
            gpu.free(memory);
        }
        ok!(zeContextDestroy(gpu.context));
        if bug {
            ok!(zeMemFree(get!(zeContextCreate(gpu.driver, &Default::default())), memory));
        }
    });
}

#[test]
fn destroy_in_flight_of_everything_that_a_submission_names() {
    for victim in 0..6 {
        twins(Rule::DestroyInFlight, |gpu, bug| {
            let (queue, list, done, gate) = (gpu.queue(), gpu.list(), gpu.event(), gpu.event());
            let (kernel, fence) = (gpu.kernel(c"idle", &[]), fence(queue));
            ok!(zeEventHostSignal(gate));
            launch(list, kernel, 64);
            fill(list, gpu.memory(), done, &[gate]);
            if victim == 5 {
                ok!(zeFenceDestroy(fence));
            }
            submit_with(queue, list, if victim == 5 { Handle::NULL } else { fence });
            if !bug {
                drain(queue);
            }
            match victim {
                0 => ok!(zeEventDestroy(done)),
                1 => ok!(zeEventDestroy(gate)),
                2 => ok!(zeKernelDestroy(kernel)),
                3 => ok!(zeFenceDestroy(fence)),
                4 => ok!(zeCommandListDestroy(list)),
                _ => ok!(zeCommandQueueDestroy(queue)),
            }
        });
    }
}

#[test]
fn destroy_in_flight_of_an_immediate_list_and_of_an_empty_one() {
    twins(Rule::DestroyInFlight, |gpu, bug| {
        let (list, memory) = (gpu.immediate(), gpu.memory());
        fill(list, memory, NO_EVENT, &[]);
        if !bug {
            finish(list);
        }
        ok!(zeCommandListDestroy(list));
        assert_eq!(last(memory), 7);
    });
    twins(Rule::DestroyInFlight, |gpu, bug| {
        let (queue, list) = (gpu.queue(), gpu.list());
        submit(queue, list);
        if !bug {
            drain(queue);
        }
        ok!(zeCommandListDestroy(list));
    });
}

#[test]
fn destroy_in_flight_of_a_context() {
    breaks(&[Rule::ContextBeforeChild, Rule::DestroyInFlight], &settings(), |gpu| {
        barrier(gpu.immediate(), NO_EVENT, &[]);
        ok!(zeContextDestroy(gpu.context));
    });
}

#[test]
fn free_in_flight_unless_a_policy_covers_it() {
    for policy in [
        ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
        ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
    ] {
        twins(Rule::FreeInFlight, |gpu, bug| {
            let (list, from, to) = (gpu.in_order(), gpu.memory(), gpu.memory());
            write(from, WORDS - 1, 55_u32);
            copy(list, to, from, NO_EVENT, &[]);
            assert_eq!(gpu.free_with(if bug { 0 } else { policy }, from), ZE_RESULT_SUCCESS);
            finish(list);
            assert_eq!(last(to), 55);
        });
    }
}

#[test]
fn free_in_flight_by_an_eviction() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, memory) = (gpu.in_order(), gpu.memory());
        ok!(zeContextMakeMemoryResident(gpu.context, gpu.device, memory, BYTES));
        fill(list, memory, NO_EVENT, &[]);
        if !bug {
            finish(list);
        }
        ok!(zeContextEvictMemory(gpu.context, gpu.device, memory, BYTES));
    });
}

#[test]
fn reset_in_flight_of_an_event_a_fence_and_a_list() {
    for victim in 0..3 {
        twins(Rule::ResetInFlight, |gpu, bug| {
            let (queue, list, done) = (gpu.queue(), gpu.list(), gpu.event());
            let fence = fence(queue);
            fill(list, gpu.memory(), done, &[]);
            submit_with(queue, list, fence);
            if !bug {
                ok!(zeFenceHostSynchronize(fence, FOREVER));
            }
            match victim {
                0 => ok!(zeEventHostReset(done)),
                1 => ok!(zeFenceReset(fence)),
                _ => ok!(zeCommandListReset(list)),
            }
        });
    }
}

#[test]
fn parent_before_child_for_pools_queues_and_modules() {
    twins(Rule::ParentBeforeChild, |gpu, bug| {
        let pool = gpu.pool(1);
        let event = event_in(pool, 0);
        if !bug {
            ok!(zeEventDestroy(event));
        }
        ok!(zeEventPoolDestroy(pool));
    });
    twins(Rule::ParentBeforeChild, |gpu, bug| {
        let queue = gpu.queue();
        fence(if bug { queue } else { gpu.queue() });
        ok!(zeCommandQueueDestroy(queue));
    });
    twins(Rule::ParentBeforeChild, |gpu, bug| {
        let module = gpu.module(KERNELS);
        kernel_in(if bug { module } else { gpu.module(KERNELS) }, c"idle", &[]);
        ok!(zeModuleDestroy(module));
    });
}

#[test]
fn invalid_free_of_an_interior_pointer_frees_the_allocation() {
    twins(Rule::InvalidFree, |gpu, bug| {
        gpu.free(gpu.memory().wrapping_byte_add(if bug { 64 } else { 0 }));
        assert_eq!(gpu.fake.live(ObjectKind::Memory), 0);
    });
}

#[test]
fn invalid_free_of_the_programs_own_memory() {
    twins(Rule::InvalidFree, |gpu, bug| {
        let pointer = std::ptr::from_mut(&mut 0_u64).cast();
        let result = match bug {
            true => ze!(zeMemFree(gpu.context, pointer)),
            false => ze!(zeMemGetAddressRange(gpu.context, pointer, null_mut(), null_mut())),
        };
        assert_ne!(result, ZE_RESULT_SUCCESS);
    });
}

#[test]
fn invalid_argument() {
    twins(Rule::InvalidArgument, |gpu, bug| {
        let desc = ze_event_desc_t { index: if bug { 4 } else { 3 }, ..Default::default() };
        ze!(zeEventCreate(gpu.pool(4), &desc, &mut Default::default()));
    });
}

#[test]
fn list_state_when_closed_open_immediate_or_pending() {
    twins(Rule::ListState, |gpu, bug| {
        let list = gpu.list();
        ok!(zeCommandListClose(list));
        if !bug {
            ok!(zeCommandListReset(list));
        }
        barrier(list, NO_EVENT, &[]);
    });
    for is_immediate in [false, true] {
        twins(Rule::ListState, |gpu, bug| {
            let mut list = if is_immediate && bug { gpu.immediate() } else { gpu.list() };
            if is_immediate || !bug {
                ok!(zeCommandListClose(list));
            }
            let result =
                ze!(zeCommandQueueExecuteCommandLists(gpu.queue(), 1, &mut list, Handle::NULL));
            assert_eq!(result == ZE_RESULT_ERROR_INVALID_ARGUMENT, bug);
        });
    }
    twins(Rule::ListState, |gpu, bug| {
        let (queue, list) = (gpu.queue(), gpu.list());
        barrier(list, NO_EVENT, &[]);
        submit(queue, list);
        if !bug {
            drain(queue);
        }
        submit(queue, list);
    });
}

#[test]
fn event_slot_in_use_shares_one_state() {
    twins(Rule::EventSlotInUse, |gpu, bug| {
        let pool = gpu.pool(2);
        let (first, second) = (event_in(pool, 0), event_in(pool, u32::from(!bug)));
        ok!(zeEventHostSignal(first));
        assert_eq!(ze!(zeEventQueryStatus(second)) == ZE_RESULT_SUCCESS, bug);
    });
}

#[test]
fn wrong_context_for_every_object_of_an_operation() {
    for stray in 0..5 {
        twins(Rule::WrongContext, |gpu, bug| {
            let other = get!(zeContextCreate(gpu.driver, &Default::default()));
            let context = |part| if bug && part == stray { other } else { gpu.context };
            let memory = get!(zeMemAllocHost(context(0), &Default::default(), BYTES, 0));
            let desc = ze_event_pool_desc_t { count: 1, ..Default::default() };
            let event = event_in(get!(zeEventPoolCreate(context(1), &desc, 0, null_mut())), 0);
            let queue = get!(zeCommandQueueCreate(context(2), gpu.device, &Default::default()));
            let (list, fence) =
                (gpu.list(), fence(if bug && stray == 3 { gpu.queue() } else { queue }));
            fill(list, memory, event, &[]);
            submit_with(queue, list, fence);
            drain(queue);
            ok!(zeMemFree(if stray == 4 { context(4) } else { context(0) }, memory));
        });
    }
}

#[test]
fn wrong_context_for_another_device() {
    for (rules, index) in [(&[Rule::WrongContext][..], 1), (&[], 0)] {
        breaks(rules, &settings().devices(2), |gpu| {
            let mut devices = [Handle::NULL; 2];
            ok!(zeDeviceGet(gpu.driver, &mut 2, devices.as_mut_ptr()));
            submit(
                get!(zeCommandQueueCreate(gpu.context, devices[index], &Default::default())),
                gpu.list(),
            );
        });
    }
}

#[test]
fn out_of_bounds_on_either_side_of_either_operand() {
    for (to_offset, from_offset) in [(1, 0), (0, 1), (-1, 0), (0, BYTES as isize)] {
        twins(Rule::OutOfBounds, |gpu, bug| {
            let at = |offset| gpu.memory().wrapping_byte_offset(if bug { offset } else { 0 });
            let list = gpu.in_order();
            copy(list, at(to_offset), at(from_offset), NO_EVENT, &[]);
            finish(list);
        });
    }
}

#[test]
fn wrong_stype() {
    twins(Rule::WrongStype, |gpu, bug| {
        let stype = if bug { ZE_STRUCTURE_TYPE_EVENT_DESC } else { ZE_STRUCTURE_TYPE_FENCE_DESC };
        let _: ze_fence_handle_t =
            get!(zeFenceCreate(gpu.queue(), &ze_fence_desc_t { stype, ..Default::default() }));
    });
}

#[test]
fn unsupported_is_an_error_only_if_work_was_skipped() {
    twins(Rule::Unsupported, |gpu, bug| {
        let result = match bug {
            true => ze!(zeRTASParallelOperationCreateExp(gpu.driver, &mut Default::default())),
            false => ze!(zeContextGetStatus(gpu.context)),
        };
        assert_eq!(result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, bug);
    });
    let gpu = Gpu::default();
    gpu.fake
        .enter(|| ["zetMetricGet", "zetCommandListAppendMetricQueryBegin"].map(embed::unsupported));
    let findings = gpu.fake.findings();
    assert_eq!(Vec::from_iter(findings.iter().map(|it| it.is_error())), [false, true]);
    assert!(findings[0].message.contains("zetMetricGet"));
}

#[test]
fn memory_that_was_freed_long_ago_is_still_known_to_be_dead() {
    let gpu = Gpu::default();
    let stale = gpu.memory();
    gpu.free(stale);
    (0..200).for_each(|_| gpu.free(gpu.shared(256 << 10)));
    let list = gpu.in_order();
    fill(list, stale, NO_EVENT, &[]);
    launch(list, gpu.kernel(c"number", &[stale]), 64);
    finish(list);
    assert_eq!(ze!(zeMemFree(gpu.context, stale)), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    let findings = gpu.fake.findings();
    assert!(findings.iter().all(|finding| finding.message.contains("freed long ago")));
    let rules = Vec::from_iter(findings.iter().map(|finding| finding.rule));
    assert_eq!(rules, [Rule::UseAfterDestroy, Rule::UseAfterDestroy, Rule::DoubleDestroy]);
}
