//! Five bugs of Intel's SYCL runtime (intel/llvm) as raw calls, which the fake must report.
//! `suite/upstream.rs` has the same scenarios through the runtime.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::thread;

use level_zero_sys::*;
use rstest::rstest;
use ze_suite::native::Native;
use ze_suite::{Rig, create, ze};
use ze_testing::{ObjectKind, Rule, Schedule, Settings};

const NO_EVENT: ze_event_handle_t = Handle::NULL;
const ONE_GROUP: ze_group_count_t =
    ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };

fn rig(schedule: Schedule) -> Rig {
    crate::setup(Settings::default().schedule(schedule)).rig()
}

/// The rule, kind and count of each error.
fn errors(rig: Rig) -> Vec<(Rule, ObjectKind, u64)> {
    let mut errors = Vec::from_iter(
        rig.verdict().report.errors().map(|it| (it.rule, it.kind.unwrap(), it.count)),
    );
    errors.sort();
    errors
}

/// intel/llvm#2838: a pool is destroyed when its count of unreleased slots reaches zero.
#[rstest]
fn a_partly_used_pool_leaks(
    #[values(0, 1, 255, 256, 257, 2000)] events: usize,
    #[values(1, 8)] threads: usize,
) {
    let rig = rig(Schedule::Lazy);
    let native = Native::of(&rig);
    // Each pool, with its used and its unreleased slots.
    let pools = Mutex::new(Vec::<(ze_event_pool_handle_t, u32, u32)>::new());
    let use_one_event = || {
        let mut pools = pools.lock().unwrap();
        if pools.last().is_none_or(|&(_, used, _)| used == 256) {
            pools.push((native.pool(256), 0, 256));
        }
        let (pool, used, unreleased) = pools.last_mut().unwrap();
        ze!(native, zeEventDestroy(native.event(*pool, *used)));
        (*used, *unreleased) = (*used + 1, *unreleased - 1);
        if *unreleased == 0 {
            ze!(native, zeEventPoolDestroy(*pool));
        }
    };
    thread::scope(|scope| {
        for first in 0..threads {
            scope.spawn(move || (first..events).step_by(threads).for_each(|_| use_one_event()));
        }
    });
    let leak = (!events.is_multiple_of(256)).then_some((Rule::Leak, ObjectKind::EventPool, 1));
    assert_eq!(errors(rig), Vec::from_iter(leak));
}

/// intel/llvm#6073: only a wait on the event released its kernel, list and wait list.
#[rstest]
fn an_event_that_nobody_waits_on_keeps_its_kernel_list_and_wait_list(
    #[values(Schedule::Lazy, Schedule::Eager, Schedule::Manual, Schedule::Random(1))]
    schedule: Schedule,
) {
    let rig = rig(schedule);
    let (native, module) = (Native::of(&rig), rig.module().unwrap());
    let (pool, list, kernel) =
        (native.pool(2), native.immediate_list(), native.kernel(module.native(), c"empty"));
    let (mut awaited, signal) = (native.event(pool, 0), native.event(pool, 1));
    ze!(native, zeEventHostSignal(awaited));
    ze!(native, zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, signal, 1, &mut awaited));
    ze!(native, zeCommandListHostSynchronize(list, u64::MAX));
    ze!(native, zeEventDestroy(signal));
    let leaks =
        Vec::from_iter(rig.fake().finish().findings.iter().map(|it| (it.rule, it.kind.unwrap())));
    for kind in [ObjectKind::Kernel, ObjectKind::CommandList, ObjectKind::Event] {
        assert!(leaks.contains(&(Rule::Leak, kind)), "{kind}: {leaks:?}");
    }
    drop(module);
    assert!(errors(rig).contains(&(Rule::ParentBeforeChild, ObjectKind::Module, 1)));
}

/// intel/llvm#8792: memory that was only borrowed retains the context, and nothing releases it.
#[test]
fn borrowed_memory_keeps_the_context_for_ever() {
    let rig = rig(Schedule::Lazy);
    let driver = rig.device().driver().native();
    let context = create!(Native::of(&rig), zeContextCreate(driver, &Default::default()));
    let native = Native { context, ..Native::of(&rig) };
    let (memory, mut references) = (native.device_memory(64), 1);

    references += 1; // The import tracks the memory for a deferred release, which never comes.
    ze!(native, zeMemFree(context, memory));
    references -= 1;
    if references == 0 {
        ze!(native, zeContextDestroy(context));
    }
    assert_eq!(errors(rig), [(Rule::Leak, ObjectKind::Context, 1)]);
}

/// intel/llvm#3334: a wait takes a list from the cache and never gives it back.
#[test]
fn a_list_that_a_wait_took_shows_in_the_table() {
    let rig = rig(Schedule::Lazy);
    let native = Native::of(&rig);
    let mut cache = vec![native.list(), native.list(), native.list()];
    cache.pop();
    cache.into_iter().for_each(|list| ze!(native, zeCommandListDestroy(list)));
    let table = rig.fake().balance().to_string();
    assert!(
        table.contains(r"= 3     \--->          zeCommandListDestroy = 2     ---> LEAK = 1"),
        "{table}"
    );
    assert_eq!(errors(rig), [(Rule::Leak, ObjectKind::CommandList, 1)]);
}

/// intel/llvm#17375: the free waits for the kernels before the release, and not for a later one.
#[rstest]
fn a_free_under_a_later_indirect_kernel_is_in_flight(
    #[values(Schedule::Lazy, Schedule::Eager, Schedule::Manual, Schedule::Random(1))]
    schedule: Schedule,
) {
    let rig = rig(schedule);
    let (native, module) = (Native::of(&rig), rig.module().unwrap());
    let (list, kernel) = (native.immediate_list(), native.kernel(module.native(), c"empty"));
    let memory = native.device_memory(4096);
    ze!(native, zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
    let launch = || {
        ze!(
            native,
            zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, NO_EVENT, 0, null_mut())
        );
    };

    launch();
    ze!(native, zeCommandListHostSynchronize(list, u64::MAX));
    launch();
    ze!(native, zeMemFree(native.context, memory));

    ze!(native, zeCommandListHostSynchronize(list, u64::MAX));
    ze!(native, zeCommandListDestroy(list));
    ze!(native, zeKernelDestroy(kernel));
    drop(module);
    assert_eq!(errors(rig), [(Rule::FreeInFlight, ObjectKind::Memory, 1)]);
}
