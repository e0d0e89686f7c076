//! Peer access, shared system memory, and the hierarchy of devices.

use std::ptr::null_mut;

use level_zero_sys::*;
use ze_fake::{Capability, Hierarchy, Profile, Settings};
use ze_report::Rule;

use crate::answers::image;
use crate::gpu::*;

fn devices(gpu: &Gpu) -> Vec<ze_device_handle_t> {
    let (mut count, mut devices) = (8, vec![Handle::NULL; 8]);
    ok!(zeDeviceGet(gpu.driver, &mut count, devices.as_mut_ptr()));
    devices[..count as usize].to_vec()
}

fn peer_memory(gpu: &Gpu) -> Memory {
    get!(zeMemAllocDevice(gpu.context, &Default::default(), BYTES, 0, devices(gpu)[1]))
}

/// `program` breaks `rule` unless the driver has `capability`.
#[track_caller]
fn needs(capability: Capability, rule: Rule, program: impl Fn(&Gpu, List)) {
    for (is_present, rules) in [(true, &[][..]), (false, &[rule])] {
        breaks(rules, &settings().devices(2).capability(capability, is_present), |gpu| {
            let list = gpu.in_order();
            program(gpu, list);
            finish(list);
        });
    }
}

#[test]
fn only_peers_reach_each_others_memory_and_images() {
    needs(Capability::PeerAccess, Rule::WrongContext, |gpu, list| {
        copy(list, peer_memory(gpu), gpu.memory(), NO_EVENT, &[]);
    });
    needs(Capability::PeerAccess, Rule::WrongContext, |gpu, list| {
        launch(list, gpu.kernel(c"number", &[peer_memory(gpu)]), WORDS);
    });
    needs(Capability::PeerAccess, Rule::WrongContext, |gpu, list| {
        let (table, kernel) = (gpu.memory(), gpu.kernel(c"number_through", &[]));
        write(table, 0, peer_memory(gpu));
        set_argument(kernel, 0, &table);
        ok!(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
        launch(list, kernel, WORDS);
    });
    needs(Capability::PeerAccess, Rule::WrongContext, |gpu, list| {
        let [to, from] = [0, 1].map(|it| image(gpu, devices(gpu)[it], ZE_IMAGE_FORMAT_TYPE_UINT));
        ok!(zeCommandListAppendImageCopy(list, to, from, NO_EVENT, 0, null_mut()));
    });
}

#[test]
fn devices_say_whether_they_are_peers() {
    for is_present in [true, false] {
        let gpu = Gpu::new(settings().devices(2).capability(Capability::PeerAccess, is_present));
        let reaches = |peer: usize| get!(zeDeviceCanAccessPeer(gpu.device, devices(&gpu)[peer]));
        assert_eq!([0, 1].map(reaches), [1, u8::from(is_present)]);
    }
}

#[test]
fn a_sampler_is_for_its_own_device() {
    for (owner, rules) in [(0, &[][..]), (1, &[Rule::WrongContext])] {
        breaks(rules, &settings().devices(2), |gpu| {
            let sampler: ze_sampler_handle_t =
                get!(zeSamplerCreate(gpu.context, devices(gpu)[owner], &Default::default()));
            let (image, list) =
                (image(gpu, gpu.device, ZE_IMAGE_FORMAT_TYPE_FLOAT), gpu.in_order());
            ok!(zeCommandListAppendImageCopyFromMemory(
                list,
                image,
                gpu.memory(),
                std::ptr::null(),
                NO_EVENT,
                0,
                null_mut()
            ));
            let arguments = [image.0, sampler.0, gpu.memory()];
            launch(list, kernel_in(gpu.module(FEATURES), c"sample", &arguments), 64);
            finish(list);
        });
    }
}

#[test]
fn kernels_and_fills_reach_the_heap_only_as_shared_system_memory() {
    needs(Capability::SharedSystemMemory, Rule::OutOfBounds, |gpu, list| {
        let mut heap = vec![0_u32; WORDS];
        launch(list, gpu.kernel(c"number", &[heap.as_mut_ptr().cast()]), WORDS);
        finish(list);
        assert_eq!(heap[WORDS - 1] == 255, gpu.rules().is_empty());
    });
    needs(Capability::SharedSystemMemory, Rule::InvalidArgument, |gpu, list| {
        let (mut stack, seven) = ([0_u8; 16], std::ptr::from_ref(&7_u8).cast());
        let to = stack.as_mut_ptr().cast();
        ze!(zeCommandListAppendMemoryFill(list, to, seven, 1, 16, NO_EVENT, 0, null_mut()));
        finish(list);
        assert_eq!(stack == [7; 16], gpu.rules().is_empty());
    });
}

#[test]
fn shared_system_memory_still_has_races_and_holes() {
    let settings = settings().capability(Capability::SharedSystemMemory, true);
    breaks(&[Rule::DataRace], &settings, |gpu| {
        let (mut heap, list) = (vec![0_u32; WORDS], gpu.immediate());
        launch(list, gpu.kernel(c"number", &[heap.as_mut_ptr().cast()]), WORDS);
        fill(list, heap.as_mut_ptr().cast(), NO_EVENT, &[]);
        finish(list);
    });
    static CONSTANT: [u32; WORDS] = [1; WORDS];
    for stray in [std::ptr::without_provenance_mut(0x1000), CONSTANT.as_ptr().cast_mut().cast()] {
        breaks(&[Rule::OutOfBounds], &settings, |gpu| {
            let list = gpu.in_order();
            launch(list, gpu.kernel(c"number", &[stray]), WORDS);
            finish(list);
        });
    }
}

#[test]
fn the_hierarchy_decides_what_is_listed() {
    // The number of devices, and whether the first has sub-devices and a root.
    let listed = |settings: Settings| {
        let gpu = Gpu::new(settings.devices(2).sub_devices(2));
        let mut subs = 0;
        ok!(zeDeviceGetSubDevices(gpu.device, &mut subs, null_mut()));
        let root: ze_device_handle_t = get!(zeDeviceGetRootDevice(gpu.device));
        (devices(&gpu).len(), subs > 0, !root.is_null())
    };
    assert_eq!(listed(settings()), (2, true, false));
    assert_eq!(listed(settings().profile(Profile::Pvc)), (2, true, false));
    assert_eq!(listed(settings().hierarchy(Hierarchy::Flat)), (4, false, false));
    assert_eq!(listed(settings().hierarchy(Hierarchy::Combined)), (4, false, true));
    assert_eq!(
        listed(settings().hierarchy(Hierarchy::Flat).affinity_mask("3,0.1,4")),
        (1, false, false)
    );
}
