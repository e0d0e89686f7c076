//! What a device says about itself, and old drivers' answers that need correcting.

use std::cell::Cell;
use std::fmt::Debug;

use level_zero_sys::*;
use rstest::rstest;
use ze_runtime::{Addressing, Backend, Context, Coordinates, ErrorKind, Filter, Launch, Result};
use ze_testing::{Fake, Profile, Settings};

use crate::setup;

#[test]
fn free_memory_follows_allocations() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let before = rig.device().available_memory()?;
    let buffer = rig.device_buffer::<u8>(8 << 20)?;
    assert_eq!(before - rig.device().available_memory()?, 8 << 20);
    drop(buffer);
    rig.trim()?;
    assert_eq!(rig.device().available_memory()?, before);
    Ok(())
}

#[test]
fn an_old_driver_does_not_tell_its_free_memory() {
    let rig = setup(Settings::default().profile(Profile::Tgllp)).rig();
    assert_eq!(rig.device().available_memory().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn only_devices_of_one_driver_are_peers() -> Result<()> {
    let (rig, other) =
        (setup(Settings::default().devices(2)).rig(), setup(Settings::default()).rig());
    let devices = rig.backend().devices();
    assert!(devices[0].can_access(&devices[0])? && devices[0].can_access(&devices[1])?);
    assert!(!devices[0].can_access(other.device())?);
    Ok(())
}

#[rstest]
#[case(ZE_API_VERSION_1_2, ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER)]
#[case(ZE_API_VERSION_1_3, ZE_SAMPLER_ADDRESS_MODE_CLAMP)]
fn the_clamping_modes_are_swapped_for_intels_oldest_drivers(
    #[case] version: ze_api_version_t,
    #[case] edge: ze_sampler_address_mode_t,
) -> Result<()> {
    thread_local! {
        static VERSION: Cell<ze_api_version_t> = Cell::default();
        static MODE: Cell<ze_sampler_address_mode_t> = Cell::default();
    }
    extern "C" fn api_version(_: ze_driver_handle_t, out: *mut ze_api_version_t) -> ze_result_t {
        // SAFETY: the runtime passes a place for the answer.
        unsafe { out.write(VERSION.get()) };
        ZE_RESULT_SUCCESS
    }
    extern "C" fn create_sampler(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        descriptor: *const ze_sampler_desc_t,
        out: *mut ze_sampler_handle_t,
    ) -> ze_result_t {
        // SAFETY: the runtime passes a descriptor.
        MODE.set(unsafe { *descriptor }.addressMode);
        // SAFETY: the arguments are passed on.
        unsafe { Fake::table().zeSamplerCreate(context, device, descriptor, out) }
    }
    let (fake, mut table) = (Fake::new(Settings::default()), Fake::table().clone());
    table.zeDriverGetApiVersion = Some(api_version);
    table.zeSamplerCreate = Some(create_sampler);
    VERSION.set(version);
    // SAFETY: the fake outlives the backend.
    let device = fake.enter(|| unsafe { Backend::from_table("fake", table) })?.default_device()?;
    Context::new(&device)?.sampler(
        Addressing::ClampToEdge,
        Filter::Nearest,
        Coordinates::Pixels,
    )?;
    assert_eq!(MODE.get(), edge);
    Ok(())
}

/// `unwrap_err` and `dbg!` print these, and each refers to the state of its whole context.
#[test]
fn objects_print_briefly() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, kernels, mut word) = (rig.queue()?, rig.kernels()?, rig.device_buffer(1)?);
    let graph = queue.record(|queue| kernels.add(queue, &mut word, 1).map(drop))?;
    let (event, launch) = (queue.barrier()?, Launch::new(&kernels.add_scalar, 1).arg(&word));
    let objects: [&dyn Debug; 6] =
        [&queue, &graph, &event, &launch, &rig.module()?, &rig.image::<u8>(1)?];
    for text in objects.map(|object| format!("{object:?}")) {
        assert!(text.len() < 4000, "{} bytes: {text:.80}", text.len());
    }
    Ok(())
}
