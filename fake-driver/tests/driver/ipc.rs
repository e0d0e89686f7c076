//! IPC handles. Two instances stand for two processes: they share nothing else.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;
use crate::virtual_memory::{mapped, physical, reserve};

type Pool = ze_event_pool_handle_t;

fn export(gpu: &Gpu, memory: Memory) -> ze_ipc_mem_handle_t {
    get!(zeMemGetIpcHandle(gpu.context, memory))
}

fn open(gpu: &Gpu, handle: ze_ipc_mem_handle_t) -> Memory {
    get!(zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0))
}

/// A pool of two events in `owner`, and the same pool as `other` opens it.
fn shared_pool(owner: &Gpu, other: &Gpu) -> [Pool; 2] {
    let flags = ZE_EVENT_POOL_FLAG_IPC
        | ZE_EVENT_POOL_FLAG_HOST_VISIBLE
        | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    let desc = ze_event_pool_desc_t { flags, count: 2, ..Default::default() };
    let pool = get!(zeEventPoolCreate(owner.context, &desc, 0, null_mut()));
    [pool, get!(zeEventPoolOpenIpcHandle(other.context, get!(zeEventPoolGetIpcHandle(pool))))]
}

#[test]
fn both_sides_see_the_same_bytes_and_the_opener_keeps_them() {
    let (owner, other) = (Gpu::default(), Gpu::default());
    let memory = owner.memory();
    write(memory, 0, 1_u32);
    let opened = open(&other, export(&owner, memory));
    write(opened, 1, 2_u32);
    assert_eq!([read::<u32>(opened, 0), read(memory, 1)], [1, 2]);
    owner.free(memory);
    assert_eq!(read::<u32>(opened, 1), 2);
    assert_eq!(other.fake.live(ObjectKind::IpcMemory), 1);
}

#[test]
fn physical_memory_is_shared_by_its_address_or_its_handle() {
    let (owner, other) = (Gpu::default(), Gpu::default());
    let (start, [physical]) = mapped(&owner);
    write(start, 5, 9_u32);
    assert_eq!(
        [start, physical.0].map(|it| read::<u32>(open(&other, export(&owner, it)), 5)),
        [9; 2]
    );
}

#[test]
fn a_handle_of_mapped_pages_keeps_their_offset() {
    const PAGE: usize = 64 << 10;
    let (owner, other) = (Gpu::default(), Gpu::default());
    let (start, memory) = (reserve(&owner, 1), physical(&owner, 3));
    let access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
    ok!(zeVirtualMemMap(owner.context, start, PAGE, memory, PAGE, access));
    write(start, 5, 9_u32);
    let opened = open(&other, export(&owner, start));
    assert_eq!(read::<u32>(opened, 5), 9);
    assert_eq!(get!(zeMemGetAddressRange(other.context, opened, null_mut())), PAGE);
}

#[test]
fn a_handle_works_by_its_bytes_or_by_its_descriptor_alone() {
    let (owner, other) = (Gpu::default(), Gpu::default());
    let memory = owner.memory();
    write(memory, 0, 9_u32);
    let [mut by_bytes, mut by_descriptor] = [export(&owner, memory); 2];
    by_bytes.data[..4].fill(-1_i8 as _);
    by_descriptor.data[4..].fill(0);
    assert_eq!([by_bytes, by_descriptor].map(|it| read::<u32>(open(&other, it), 0)), [9; 2]);
}

#[test]
fn a_handle_ends_with_its_memory() {
    twins(Rule::InvalidArgument, |gpu, bug| {
        let memory = gpu.memory();
        let handle = export(gpu, memory);
        if bug {
            gpu.free(memory);
        }
        let result = ze!(zeMemOpenIpcHandle(gpu.context, gpu.device, handle, 0, &mut null_mut()));
        assert_eq!(result == ZE_RESULT_SUCCESS, !bug);
        ok!(zeMemPutIpcHandle(gpu.context, handle));
    });
}

#[test]
fn opened_memory_is_closed_once_and_when_idle() {
    let opened = |gpu: &Gpu| open(gpu, export(gpu, gpu.memory()));
    let close = |gpu: &Gpu, memory| ze!(zeMemCloseIpcHandle(gpu.context, memory));
    twins(Rule::FreeInFlight, |gpu, bug| {
        let (list, memory) = (gpu.in_order(), opened(gpu));
        fill(list, memory, NO_EVENT, &[]);
        if !bug {
            finish(list);
        }
        close(gpu, memory);
    });
    twins(Rule::DoubleDestroy, |gpu, bug| {
        let memory = [opened(gpu), opened(gpu)];
        close(gpu, memory[0]);
        close(gpu, memory[usize::from(!bug)]);
    });
    twins(Rule::InvalidFree, |gpu, bug| {
        let memory = opened(gpu);
        let result = if bug { ze!(zeMemFree(gpu.context, memory)) } else { close(gpu, memory) };
        assert_eq!(result == ZE_RESULT_SUCCESS, !bug);
    });
}

#[test]
fn events_order_work_across_processes_with_no_call_on_the_other_side() {
    clean(|owner| {
        let (other, memory) = (Gpu::default(), owner.memory());
        let opened = open(&other, export(owner, memory));
        let [[start, done], [remote_start, remote_done]] =
            shared_pool(owner, &other).map(|pool| [0, 1].map(|index| event_in(pool, index)));
        for round in 0..2 {
            fill(owner.in_order(), memory, done, &[start]);
            write(opened, WORDS - 1, round);
            ok!(zeEventHostSignal(remote_start));
            wait(remote_done);
            assert_eq!(last(opened), 7);
            let [here, there]: [ze_kernel_timestamp_result_t; 2] =
                [done, remote_done].map(|it| get!(zeEventQueryKernelTimestamp(it)));
            assert_eq!(here.global.kernelStart, there.global.kernelStart);
            ok!(zeEventHostReset(remote_start));
            ok!(zeEventHostReset(remote_done));
            assert_eq!(ze!(zeEventQueryStatus(done)), ZE_RESULT_NOT_READY);
        }
        // The other process may have said that the work is done.
        owner.free(memory);
        assert_eq!(other.rules(), [].into());
    });
}

#[test]
fn an_opened_pool_is_closed_and_an_own_one_destroyed() {
    twins(Rule::InvalidArgument, |gpu, bug| {
        let pools = shared_pool(gpu, gpu);
        ok!(zeEventPoolCloseIpcHandle(pools[usize::from(!bug)]));
        ok!(zeEventPoolDestroy(pools[usize::from(bug)]));
    });
    breaks(&[Rule::InvalidArgument], &settings(), |gpu| {
        ze!(zeEventPoolGetIpcHandle(gpu.pool(1), &mut Default::default()));
    });
}
