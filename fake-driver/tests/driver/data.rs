//! The bytes that commands move, and what memory holds when it is read too early or too late.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use ze_report::Rule;

use crate::gpu::*;

#[test]
fn bytes_travel_from_the_heap_through_the_device_and_back() {
    const SIZE: usize = 200_001;
    let sent = Vec::from_iter((0..SIZE).map(|index| (index % 251) as u8));
    clean(|gpu| {
        let (list, mut received) = (gpu.in_order(), vec![0_u8; SIZE]);
        let device = get!(zeMemAllocDevice(gpu.context, &Default::default(), SIZE, 0, gpu.device));
        for (to, from) in
            [(device, sent.as_ptr().cast()), (received.as_mut_ptr().cast(), device.cast_const())]
        {
            ok!(zeCommandListAppendMemoryCopy(list, to, from, SIZE, NO_EVENT, 0, null_mut()));
        }
        finish(list);
        assert!(received == sent);
    });
}

#[test]
fn a_fill_copies_its_pattern_and_may_end_within_it() {
    let gpu = Gpu::default();
    let (list, memory, mut pattern) = (gpu.in_order(), gpu.shared(70_004), [1_u8, 2, 3, 4]);
    let start = pattern.as_ptr().cast();
    ok!(zeCommandListAppendMemoryFill(list, memory, start, 4, 70_002, NO_EVENT, 0, null_mut()));
    pattern.fill(0);
    finish(list);
    assert_eq!(
        [0, 17_499, 17_500].map(|at| read::<[u8; 4]>(memory, at)),
        [[1_u8, 2, 3, 4], [1, 2, 3, 4], [1, 2, 0xcd, 0xcd]]
    );
}

#[test]
fn writes_arrive_late_and_new_and_freed_memory_is_poisoned() {
    let gpu = Gpu::default();
    let (list, done, needed, unneeded) = (gpu.immediate(), gpu.event(), gpu.memory(), gpu.memory());
    fill(list, unneeded, NO_EVENT, &[]);
    fill(list, needed, done, &[]);
    assert_eq!(last(needed), 0xcdcd_cdcd);
    wait(done);
    assert_eq!([last(needed), last(unneeded)], [7, 0xcdcd_cdcd]);
    gpu.free(needed);
    assert_eq!(last(needed), 0xdddd_dddd);
}

#[test]
fn the_end_of_a_run_writes_nothing_to_memory_that_may_be_gone() {
    let (gpu, mut host) = (Gpu::default(), [0_u32; WORDS]);
    copy(gpu.in_order(), host.as_mut_ptr().cast(), gpu.memory(), NO_EVENT, &[]);
    gpu.fake.finish();
    assert_eq!((gpu.fake.pending(), last(host.as_mut_ptr().cast())), (0, 0));
}

/// Copies a box of 2 x 2 x 2 between origins in arrays of 4 x 4 x any.
fn copy_box(list: List, to: (Memory, [u32; 3]), from: (Memory, [u32; 3])) -> ze_result_t {
    let [to_region, from_region] = [to.1, from.1].map(|[x, y, z]| ze_copy_region_t {
        originX: x,
        originY: y,
        originZ: z,
        width: 2,
        height: 2,
        depth: 2,
    });
    let none = null_mut();
    ze!(zeCommandListAppendMemoryCopyRegion(
        list,
        to.0,
        &to_region,
        4,
        16,
        from.0,
        &from_region,
        4,
        16,
        NO_EVENT,
        0,
        none
    ))
}

#[test]
fn a_region_copy_moves_a_box_and_nothing_around_it() {
    let gpu = Gpu::default();
    let (list, from, to) = (gpu.in_order(), gpu.shared(64), gpu.shared(64));
    write(from, 0, std::array::from_fn::<u8, 64, _>(|index| index as u8));
    write(to, 0, [0_u8; 64]);
    assert_eq!(copy_box(list, (to, [0, 0, 0]), (from, [2, 2, 2])), ZE_RESULT_SUCCESS);
    finish(list);
    let mut expected = [0_u8; 64];
    [0, 1, 4, 5, 16, 17, 20, 21].into_iter().for_each(|at| expected[at] = at as u8 + 42);
    assert_eq!(read::<[u8; 64]>(to, 0), expected);
}

#[test]
fn a_region_copy_is_checked_by_its_rows() {
    twins(Rule::OutOfBounds, |gpu, bug| {
        copy_box(
            gpu.in_order(),
            (gpu.shared(64), [2, 2, 2 + u32::from(bug)]),
            (gpu.shared(64), [0; 3]),
        );
    });
    twins(Rule::DataRace, |gpu, bug| {
        let (to, from) = (gpu.shared(64), gpu.shared(64));
        copy_box(gpu.in_order(), (to, [0; 3]), (from, [0; 3]));
        copy_box(gpu.in_order(), (to, [2 - u32::from(bug), 0, 0]), (from, [0; 3]));
    });
    twins(Rule::InvalidArgument, |gpu, bug| {
        let memory = gpu.shared(64);
        let result =
            copy_box(gpu.in_order(), (memory, [0; 3]), (memory, [2 - u32::from(bug), 0, 0]));
        assert_eq!(result, ZE_RESULT_SUCCESS);
    });
}

#[test]
fn queries_resolve_interior_pointers_and_no_others() {
    let gpu = Gpu::default();
    let (memory, freed) = (gpu.shared(100), gpu.memory());
    gpu.free(freed);
    let ask = |pointer: Memory| {
        let (mut properties, mut device) =
            (ze_memory_allocation_properties_t::default(), Handle::NULL);
        ok!(zeMemGetAllocProperties(gpu.context, pointer, &mut properties, &mut device));
        let (mut base, mut size) = (null_mut(), 0);
        (
            properties.type_,
            device,
            ze!(zeMemGetAddressRange(gpu.context, pointer, &mut base, &mut size)),
            base,
            size,
        )
    };
    assert_eq!(
        ask(memory.wrapping_byte_add(99)),
        (ZE_MEMORY_TYPE_SHARED, gpu.device, ZE_RESULT_SUCCESS, memory, 100)
    );
    for pointer in [memory.wrapping_byte_add(100), freed, std::ptr::from_mut(&mut 0).cast()] {
        assert_eq!(
            ask(pointer),
            (
                ZE_MEMORY_TYPE_UNKNOWN,
                Handle::NULL,
                ZE_RESULT_ERROR_ADDRESS_NOT_FOUND,
                null_mut(),
                0
            )
        );
    }
    assert_eq!(gpu.fake.findings(), []);
}

#[test]
fn allocations_keep_their_alignment_however_many_there_are() {
    let gpu = Gpu::default();
    for index in 0..20_000 {
        let alignment = 1 << if index % 1000 == 0 { 20 } else { index % 13 };
        let memory: Memory = get!(zeMemAllocHost(gpu.context, &Default::default(), 1, alignment));
        assert!(memory.addr().is_multiple_of(alignment));
    }
}

#[test]
fn a_program_that_spins_on_memory_goes_on_after_the_longest_delay() {
    let gpu = Gpu::new(settings().longest_delay(Duration::from_millis(2)));
    let (memory, start) = (gpu.memory(), Instant::now());
    fill(gpu.in_order(), memory, NO_EVENT, &[]);
    while gpu.fake.pending() > 0 {
        assert!(start.elapsed() < Duration::from_secs(60), "the fill never ran");
        std::thread::yield_now();
    }
    assert_eq!(last(memory), 7);
    // That it ran is nothing that the program could have known.
    gpu.free(memory);
    assert_eq!(gpu.rules(), [Rule::FreeInFlight].into());
}

#[test]
fn a_command_behind_the_end_of_a_closed_list_moves_no_bytes() {
    breaks(&[Rule::ListState], &settings(), |gpu| {
        let (queue, list, memory) = (gpu.queue(), gpu.list(), gpu.memory());
        ok!(zeCommandListClose(list));
        fill(list, memory, NO_EVENT, &[]);
        submit(queue, list);
        drain(queue);
        assert_eq!(last(memory), 0xcdcd_cdcd);
    });
}

#[test]
fn a_clone_runs_the_commands_of_its_source_and_goes_first() {
    twins(Rule::ParentBeforeChild, |gpu, bug| {
        let (queue, memory) = (gpu.queue(), gpu.memory());
        let source = gpu.list_with(ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE);
        fill(source, memory, NO_EVENT, &[]);
        ok!(zeCommandListClose(source));
        let clone = get!(zeCommandListCreateCloneExp(source));
        submit(queue, clone);
        drain(queue);
        assert_eq!(last(memory), 7);
        ok!(zeCommandListDestroy(if bug { source } else { clone }));
    });
}

#[test]
fn a_barrier_names_only_live_ranges() {
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let memory = [gpu.memory(), gpu.memory()];
        gpu.free(memory[0]);
        let (list, mut range) = (gpu.list(), memory[usize::from(!bug)].cast_const());
        ok!(zeCommandListAppendMemoryRangesBarrier(
            list,
            1,
            &BYTES,
            &mut range,
            NO_EVENT,
            0,
            null_mut()
        ));
    });
}
