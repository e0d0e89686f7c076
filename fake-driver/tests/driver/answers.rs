//! Answers that could be wrong in silence, and the mistakes that Intel's driver lets pass.

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use level_zero_sys::*;
use ze_fake::Schedule;
use ze_report::Rule;

use crate::gpu::*;

pub(crate) fn image_desc(
    layout: ze_image_format_layout_t,
    type_: ze_image_format_type_t,
) -> ze_image_desc_t {
    let format = ze_image_format_t { layout, type_, ..Default::default() };
    ze_image_desc_t { type_: ZE_IMAGE_TYPE_2D, format, width: 16, height: 16, ..Default::default() }
}

/// [`WORDS`] pixels of one word.
pub(crate) fn image(
    gpu: &Gpu,
    device: ze_device_handle_t,
    type_: ze_image_format_type_t,
) -> ze_image_handle_t {
    get!(zeImageCreate(gpu.context, device, &image_desc(ZE_IMAGE_FORMAT_LAYOUT_32, type_)))
}

fn query(list: List, mut event: Event, to: Memory, waits: &[Event]) {
    let (count, waits) = wait_list(waits);
    ok!(zeCommandListAppendQueryKernelTimestamps(
        list,
        1,
        &mut event,
        to,
        null(),
        NO_EVENT,
        count,
        waits
    ));
}

#[test]
fn a_query_reads_the_signal_before_it_though_a_reset_follows() {
    clean(|gpu| {
        let (queue, list, event) = (gpu.queue(), gpu.in_order_list(), gpu.event());
        let results = [(); 2].map(|()| gpu.memory());
        for result in results {
            fill(list, gpu.memory(), event, &[]);
            query(list, event, result, &[]);
            ok!(zeCommandListAppendEventReset(list, event));
        }
        submit(queue, list);
        drain(queue);
        let [first, second] = results.map(|it| read::<ze_kernel_timestamp_result_t>(it, 0).global);
        assert!(first.kernelStart < first.kernelEnd && first.kernelEnd <= second.kernelStart);
    });
}

#[test]
fn a_query_has_to_follow_its_signal() {
    twins(Rule::DataRace, |gpu, is_bug| {
        let (list, event) = (gpu.immediate(), [gpu.event()]);
        fill(list, gpu.memory(), event[0], &[]);
        query(list, event[0], gpu.memory(), if is_bug { &[] } else { &event });
        finish(list);
    });
}

#[test]
fn padding_stays_as_the_program_left_it() {
    type Group = ze_command_queue_group_properties_t;
    let (gpu, mut group) = (Gpu::default(), MaybeUninit::<Group>::uninit());
    let (group, bytes) = (group.as_mut_ptr(), size_of::<Group>());
    (0..bytes).for_each(|at| write(group.cast(), at, 0x5a_u8));
    write(group.cast(), 0, Group::STYPE);
    write(group.cast(), 1, null::<u8>());
    ok!(zeDeviceGetCommandQueueGroupProperties(gpu.device, &mut 1, group));
    let words = [1, 5, 8, 9].map(|at| read::<u32>(group.cast(), at));
    assert_eq!(words, [0x5a5a_5a5a, 0x5a5a_5a5a, 1, 0x5a5a_5a5a]);
}

#[test]
fn the_fake_leaves_room_for_a_huge_reservation() {
    const SIZE: usize = 60 << 40;
    let gpu = Gpu::default();
    gpu.memory();
    // The addresses hold only one such range, so the second needs those of the first.
    for _ in 0..2 {
        let start: Memory = get!(zeVirtualMemReserve(gpu.context, std::ptr::null(), SIZE));
        ok!(zeVirtualMemFree(gpu.context, start, SIZE));
    }
}

#[test]
fn a_kernel_tells_its_hints() {
    let gpu = Gpu::default();
    let (kernel, mut text) = (kernel_in(gpu.module(FEATURES), c"hinted", &[]), [0_u8; 128]);
    ok!(zeKernelGetSourceAttributes(kernel, &mut 128, &mut text.as_mut_ptr().cast()));
    let text = std::ffi::CStr::from_bytes_until_nul(&text).unwrap();
    assert_eq!(text, c"work_group_size_hint(2,1,1) vec_type_hint(float4)");
}

#[test]
fn a_depth_channel_is_the_first() {
    clean(|gpu| {
        let mut desc = image_desc(ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_FLOAT);
        desc.format.x = ZE_IMAGE_FORMAT_SWIZZLE_D;
        let image: ze_image_handle_t = get!(zeImageCreate(gpu.context, gpu.device, &desc));
        let (list, from, to) = (gpu.in_order(), gpu.memory(), gpu.memory());
        (0..WORDS).for_each(|at| write(from, at, 0.5_f32));
        ok!(zeCommandListAppendImageCopyFromMemory(
            list,
            image,
            from,
            null(),
            NO_EVENT,
            0,
            null_mut()
        ));
        launch(list, kernel_in(gpu.module(FEATURES), c"first_channel", &[image.0, to]), 64);
        finish(list);
        assert_eq!(read::<f32>(to, 0), 0.5);
    });
}

#[test]
fn a_kernel_refuses_a_format_that_opencl_has_no_name_for() {
    clean(|gpu| {
        let kernel = kernel_in(gpu.module(FEATURES), c"first_channel", &[]);
        let image = image(gpu, gpu.device, ZE_IMAGE_FORMAT_TYPE_UNORM);
        let result = ze!(zeKernelSetArgumentValue(kernel, 0, 8, (&raw const image).cast()));
        assert_eq!(result, ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT);
    });
}

#[test]
fn a_pitch_has_to_hold_a_row_in_both_directions() {
    for is_upload in [true, false] {
        twins(Rule::InvalidArgument, |gpu, is_bug| {
            let (list, memory) = (gpu.in_order(), gpu.memory());
            let (image, pitch) =
                (image(gpu, gpu.device, ZE_IMAGE_FORMAT_TYPE_UINT), if is_bug { 16 } else { 64 });
            if is_upload {
                ok!(zeCommandListAppendImageCopyFromMemoryExt(
                    list,
                    image,
                    memory,
                    null(),
                    pitch,
                    0,
                    NO_EVENT,
                    0,
                    null_mut()
                ));
            } else {
                ok!(zeCommandListAppendImageCopyToMemoryExt(
                    list,
                    memory,
                    image,
                    null(),
                    pitch,
                    0,
                    NO_EVENT,
                    0,
                    null_mut()
                ));
            }
            finish(list);
        });
    }
}

#[test]
fn a_copy_of_an_image_keeps_its_format() {
    twins(Rule::InvalidArgument, |gpu, is_bug| {
        let other = if is_bug { ZE_IMAGE_FORMAT_TYPE_FLOAT } else { ZE_IMAGE_FORMAT_TYPE_UINT };
        let [to, from] = [ZE_IMAGE_FORMAT_TYPE_UINT, other].map(|it| image(gpu, gpu.device, it));
        let list = gpu.in_order();
        ok!(zeCommandListAppendImageCopy(list, to, from, NO_EVENT, 0, null_mut()));
        finish(list);
    });
}

#[test]
fn a_fill_starts_at_a_multiple_of_its_pattern() {
    twins(Rule::InvalidArgument, |gpu, is_bug| {
        let (list, memory) = (gpu.in_order(), gpu.shared(2 * BYTES));
        fill(list, memory.wrapping_byte_add(if is_bug { 2 } else { 4 }), NO_EVENT, &[]);
        finish(list);
    });
}

#[test]
fn the_device_cannot_write_host_memory_that_is_read_only() {
    twins(Rule::OutOfBounds, |gpu, is_bug| {
        let flags = ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY;
        let desc = ze_host_mem_alloc_desc_t { flags, ..Default::default() };
        let (fixed, list) = (get!(zeMemAllocHost(gpu.context, &desc, BYTES, 0)), gpu.in_order());
        let (to, from) = if is_bug { (fixed, gpu.memory()) } else { (gpu.memory(), fixed) };
        copy(list, to, from, NO_EVENT, &[]);
        finish(list);
    });
}

#[test]
fn a_structure_that_is_passed_over_is_a_finding() {
    twins(Rule::Unsupported, |gpu, is_ignored| {
        let mut ignored = ze_device_luid_ext_properties_t::default();
        let mut heeded = ze_eu_count_ext_t::default();
        let link = if is_ignored { next(&mut ignored) } else { next(&mut heeded) };
        let mut properties = ze_device_properties_t { pNext: link, ..Default::default() };
        ok!(zeDeviceGetProperties(gpu.device, &mut properties));
    });
}

#[test]
fn two_threads_may_not_free_one_pointer_at_once() {
    let gpu = Gpu::new(settings().schedule(Schedule::Lazy));
    let (list, gate, memory) = (gpu.in_order(), gpu.event(), gpu.memory());
    fill(list, memory, NO_EVENT, &[gate]);
    let address = memory.expose_provenance();
    let free = |policy| gpu.free_with(policy, std::ptr::with_exposed_provenance_mut(address));
    std::thread::scope(|scope| {
        scope.spawn(|| free(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE));
        while gpu.fake.calls(Function::zeMemFreeExt) == 0 {
            std::thread::yield_now();
        }
        free(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE);
        ok!(zeEventHostSignal(gate));
    });
    assert!(gpu.rules().contains(&Rule::ConcurrentUse));
}
