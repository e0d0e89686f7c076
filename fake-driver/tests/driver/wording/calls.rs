//! Mistakes that one call shows: lifetimes, arguments, threads and processes.

use std::io::{Read, Write};
use std::ptr::{null, null_mut};
use std::thread;

use level_zero_sys::*;
use ze_fake::{Fake, Settings, embed};
use ze_report::Rule;

use super::{describe, expect, snapshot, snapshot_with};
use crate::gpu::*;
use crate::layered::Layered;

#[test]
fn leak() {
    snapshot(
        Rule::Leak,
        &[
            ("one object of each kind", &|gpu| {
                fence(gpu.queue());
                gpu.list();
                gpu.event();
                gpu.memory();
                let (mut module, mut log) = Default::default();
                let desc = module_desc(KERNELS);
                ok!(zeModuleCreate(gpu.context, gpu.device, &desc, &mut module, &mut log));
                kernel_in(module, c"idle", &[]);
            }),
            // An unrolled loop would be several places.
            ("several from one place", &|gpu| {
                (0..std::hint::black_box(3)).for_each(|_| _ = gpu.memory());
            }),
        ],
    );
}

#[test]
fn double_destroy() {
    snapshot(
        Rule::DoubleDestroy,
        &[
            ("an event", &|gpu| {
                [gpu.event(); 2].into_iter().for_each(|it| _ = ze!(zeEventDestroy(it)));
            }),
            ("memory", &|gpu| {
                let memory = gpu.memory();
                gpu.free(memory);
                gpu.free_with(0, memory);
            }),
        ],
    );
}

#[test]
fn use_after_destroy() {
    snapshot(
        Rule::UseAfterDestroy,
        &[
            ("a handle in a call", &|gpu| {
                let event = gpu.event();
                ok!(zeEventDestroy(event));
                ze!(zeEventHostSignal(event));
            }),
            ("memory in an append", &|gpu| {
                let memory = gpu.memory();
                gpu.free(memory);
                fill(gpu.in_order(), memory, NO_EVENT, &[]);
            }),
            ("memory in a recorded list", &|gpu| {
                let (list, memory) = (gpu.list(), gpu.memory());
                fill(list, memory, NO_EVENT, &[]);
                gpu.free(memory);
                submit(gpu.queue(), list);
            }),
            ("an event in a recorded list", &|gpu| {
                let (list, event) = (gpu.list(), gpu.event());
                barrier(list, event, &[]);
                ok!(zeEventDestroy(event));
                submit(gpu.queue(), list);
            }),
            ("a kernel's argument", &|gpu| {
                let memory = gpu.memory();
                let kernel = gpu.kernel(c"number", &[memory]);
                gpu.free(memory);
                launch(gpu.in_order(), kernel, 64);
            }),
            ("a pointer that a kernel follows", &|gpu| {
                let (table, target) = (gpu.memory(), gpu.memory());
                write(table, 0, target);
                gpu.free(target);
                launch(gpu.in_order(), gpu.kernel(c"number_through", &[table]), 64);
            }),
            ("an object whose context is gone", &|gpu| {
                let queue = gpu.queue();
                ok!(zeContextDestroy(gpu.context));
                drain(queue);
            }),
        ],
    );
}

#[test]
fn parent_before_child() {
    snapshot(
        Rule::ParentBeforeChild,
        &[
            ("a pool", &|gpu| {
                let pool = gpu.pool(2);
                (0..2).for_each(|index| _ = event_in(pool, index));
                ok!(zeEventPoolDestroy(pool));
            }),
            ("a queue", &|gpu| {
                let queue = gpu.queue();
                fence(queue);
                ok!(zeCommandQueueDestroy(queue));
            }),
            ("a module", &|gpu| {
                let module = gpu.module(KERNELS);
                kernel_in(module, c"idle", &[]);
                ok!(zeModuleDestroy(module));
            }),
        ],
    );
}

#[test]
fn context_before_child() {
    snapshot(
        Rule::ContextBeforeChild,
        &[("memory and a list", &|gpu| {
            gpu.memory();
            gpu.list();
            ok!(zeContextDestroy(gpu.context));
        })],
    );
}

#[test]
fn invalid_free() {
    snapshot(
        Rule::InvalidFree,
        &[
            ("an interior pointer", &|gpu| gpu.free(gpu.memory().wrapping_byte_add(64))),
            ("the program's own memory", &|gpu| {
                gpu.free_with(0, std::ptr::from_mut(&mut 0_u64).cast());
            }),
        ],
    );
}

#[test]
fn invalid_argument() {
    snapshot(
        Rule::InvalidArgument,
        &[
            ("a null handle", &|gpu| {
                ze!(zeCommandListAppendSignalEvent(gpu.list(), NO_EVENT));
            }),
            ("a handle of another kind", &|gpu| {
                // SAFETY: all handles are pointers.
                let event = unsafe { std::mem::transmute::<List, Event>(gpu.list()) };
                ze!(zeEventHostSignal(event));
            }),
            ("a null descriptor", &|gpu| {
                ze!(zeFenceCreate(gpu.queue(), null(), &mut Default::default()));
            }),
            ("unknown flags", &|gpu| {
                let desc = ze_fence_desc_t { flags: 0x40, ..Default::default() };
                ze!(zeFenceCreate(gpu.queue(), &desc, &mut Default::default()));
            }),
            ("an index past the pool", &|gpu| {
                let desc = ze_event_desc_t { index: 4, ..Default::default() };
                ze!(zeEventCreate(gpu.pool(4), &desc, &mut Default::default()));
            }),
            ("a size of 0", &|gpu| _ = gpu.try_allocate(0, 0)),
            ("an alignment of 24", &|gpu| _ = gpu.try_allocate(64, 24)),
            ("a short kernel argument", &|gpu| set_argument(gpu.kernel(c"exotic", &[]), 0, &0_u16)),
            ("a kernel argument that was never set", &|gpu| {
                launch(gpu.in_order(), gpu.kernel(c"exotic", &[]), 64);
            }),
        ],
    );
}

#[test]
fn list_state() {
    let execute = |gpu: &Gpu, mut list| {
        ze!(zeCommandQueueExecuteCommandLists(gpu.queue(), 1, &mut list, Handle::NULL));
    };
    snapshot(
        Rule::ListState,
        &[
            ("an append to a closed list", &|gpu| {
                let list = gpu.list();
                ok!(zeCommandListClose(list));
                barrier(list, NO_EVENT, &[]);
            }),
            ("an open list is submitted", &|gpu| execute(gpu, gpu.list())),
            ("an immediate list is submitted", &|gpu| execute(gpu, gpu.immediate())),
            ("a pending list is submitted", &|gpu| {
                let (queue, list) = (gpu.queue(), gpu.list());
                barrier(list, NO_EVENT, &[]);
                (0..2).for_each(|_| submit(queue, list));
            }),
        ],
    );
}

#[test]
fn event_slot_in_use() {
    snapshot(
        Rule::EventSlotInUse,
        &[("two events", &|gpu| [gpu.pool(2); 2].into_iter().for_each(|it| _ = event_in(it, 1)))],
    );
}

#[test]
fn wrong_context() {
    let other = |gpu: &Gpu| get!(zeContextCreate(gpu.driver, &Default::default()));
    snapshot_with(
        Rule::WrongContext,
        "wrong-context",
        Settings::default().devices(2),
        &[
            ("memory in a command", &|gpu| {
                let memory = get!(zeMemAllocHost(other(gpu), &Default::default(), BYTES, 0));
                fill(gpu.list(), memory, NO_EVENT, &[]);
            }),
            ("an event in a command", &|gpu| {
                let desc = ze_event_pool_desc_t { count: 1, ..Default::default() };
                let pool = get!(zeEventPoolCreate(other(gpu), &desc, 0, null_mut()));
                barrier(gpu.list(), event_in(pool, 0), &[]);
            }),
            ("a free", &|gpu| ok!(zeMemFree(other(gpu), gpu.memory()))),
            ("a queue", &|gpu| {
                let queue = get!(zeCommandQueueCreate(other(gpu), gpu.device, &Default::default()));
                submit(queue, gpu.list());
            }),
            ("a fence", &|gpu| submit_with(gpu.queue(), gpu.list(), fence(gpu.queue()))),
            ("a device", &|gpu| {
                let mut devices = [Handle::NULL; 2];
                ok!(zeDeviceGet(gpu.driver, &mut 2, devices.as_mut_ptr()));
                let queue =
                    get!(zeCommandQueueCreate(gpu.context, devices[1], &Default::default()));
                submit(queue, gpu.list());
            }),
        ],
    );
}

#[test]
fn wrong_stype() {
    snapshot(
        Rule::WrongStype,
        &[("a descriptor", &|gpu| {
            let desc =
                ze_fence_desc_t { stype: ZE_STRUCTURE_TYPE_EVENT_DESC, ..Default::default() };
            ok!(zeFenceCreate(gpu.queue(), &desc, &mut Default::default()));
        })],
    );
}

#[test]
fn concurrent_use() {
    snapshot(
        Rule::ConcurrentUse,
        &[("a list", &|gpu| {
            let list = gpu.immediate_with(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
            gpu.fake.hold();
            thread::scope(|scope| {
                let appender = scope.spawn(|| barrier(list, NO_EVENT, &[]));
                while gpu.fake.pending() == 0 && !appender.is_finished() {
                    thread::yield_now();
                }
                ze!(zeCommandListClose(list));
                gpu.fake.release();
            });
        })],
    );
}

#[test]
fn used_after_fork() {
    let gpu = Gpu::new(Settings::default().num_callers(1));
    let (event, (mut reader, mut writer)) = (gpu.event(), std::io::pipe().unwrap());
    // SAFETY: the child uses only the fake, which is ready for a fork, and never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                ze!(zeEventHostSignal(event));
                writer.write_all(describe(gpu.fake.findings()).as_bytes())
            }));
            libc::_exit(0);
        }
        libc::waitpid(child, null_mut(), 0);
    }
    // Another test's child may hold the pipe open, so the text ends at a mark.
    writer.write_all(b"\0").unwrap();
    let mut text = [0; 4096];
    let length = reader.read(&mut text).unwrap();
    expect("used-after-fork", str::from_utf8(&text[..length - 1]).unwrap());
}

#[test]
fn unsupported() {
    snapshot(
        Rule::Unsupported,
        &[
            ("a query", &|gpu| {
                ze!(zeRTASParallelOperationCreateExp(gpu.driver, &mut Default::default()));
            }),
            ("an append", &|gpu| {
                gpu.fake.enter(|| embed::unsupported("zetCommandListAppendMetricQueryBegin"));
            }),
            ("a function that a kernel calls", &|gpu| {
                let kernel = gpu.kernel(c"exotic", &[]);
                set_argument(kernel, 0, &1_u32);
                launch(gpu.in_order(), kernel, 64);
            }),
        ],
    );
}

#[test]
fn incomplete() {
    let settings = Settings::default().num_callers(1);
    let gpu = Layered::with(settings.clone(), Fake::table().clone(), embed::options(&settings));
    let desc =
        ze_event_pool_desc_t { flags: ZE_EVENT_POOL_FLAG_IPC, count: 1, ..Default::default() };
    let pool = get!(zeEventPoolCreate(gpu.context, &desc, 0, null_mut()));
    let _: ze_ipc_event_pool_handle_t = get!(zeEventPoolGetIpcHandle(pool));
    expect(Rule::Incomplete.name(), &describe(gpu.layer.findings()));
}
