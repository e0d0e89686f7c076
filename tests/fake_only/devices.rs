//! Several devices, and what not every device has.

use level_zero_sys::*;
use ze_runtime::{Backend, Code, Context, ErrorKind, Launch, Result};
use ze_testing::{Fake, Profile, Settings};

use crate::setup;

#[test]
fn one_context_spans_devices_and_sub_devices() -> Result<()> {
    let rig = setup(Settings::default().devices(2).sub_devices(2)).rig();
    let devices = rig.backend().devices();
    let tiles = devices[0].sub_devices();
    assert_eq!((devices.len(), tiles.len()), (2, 2));
    assert_ne!(devices[0].uuid(), devices[1].uuid());

    let (on_tile, on_other) = (rig.on(&tiles[1])?.queue()?, rig.on(&devices[1])?.queue()?);
    let (kernels, mut words) = (rig.kernels()?, rig.host_buffer::<u32>(4)?);
    on_other.copy(&on_other.upload(&[1; 4])?, &mut words)?;
    kernels.add(&on_tile, &mut words, 1)?;
    assert_eq!(on_other.read(&on_tile.upload(words.read()?)?)?, [2; 4]);
    let refusal = kernels.add(&on_other, &mut words, 1).unwrap_err();
    assert!(refusal.to_string().contains("a kernel that was made for another device"), "{refusal}");
    Ok(())
}

#[test]
fn a_queue_refuses_what_its_device_cannot_reach() -> Result<()> {
    extern "C" fn no_peers(
        _: ze_device_handle_t,
        _: ze_device_handle_t,
        can: *mut u8,
    ) -> ze_result_t {
        // SAFETY: the runtime passes a place for the answer.
        unsafe { can.write(0) };
        ZE_RESULT_SUCCESS
    }
    let (fake, mut table) = (Fake::new(Settings::default().devices(2)), Fake::table().clone());
    table.zeDeviceCanAccessPeer = Some(no_peers);
    // SAFETY: the fake outlives the backend.
    let devices = fake.enter(|| unsafe { Backend::from_table("fake", table) })?.devices();
    let context = Context::new(&devices[0])?;
    let (queue, mut on_host) = (context.on(&devices[1])?.queue()?, context.host_buffer::<u8>(4)?);
    queue.fill(&mut on_host, 1)?;

    let refusal = queue.copy(&context.device_buffer(4)?, &mut on_host).unwrap_err();
    assert!(refusal.to_string().ends_with("copy it through a host buffer"), "{refusal}");
    let refusal = queue.copy_to_image(&on_host, &mut context.image(4)?).unwrap_err();
    assert!(refusal.to_string().contains("an image that was made for another"), "{refusal}");
    Ok(())
}

#[test]
fn a_cached_block_stays_with_its_device() -> Result<()> {
    let rig = setup(Settings::default().devices(2)).rig();
    let address = rig.device_buffer::<u8>(64)?.address();
    assert_ne!(rig.on(&rig.backend().devices()[1])?.device_buffer::<u8>(64)?.address(), address);
    assert_eq!(rig.device_buffer::<u8>(64)?.address(), address);
    Ok(())
}

#[test]
fn a_device_of_another_driver_is_refused() {
    let (one, other) = (setup(Settings::default()).rig(), setup(Settings::default()).rig());
    assert_eq!(one.on(other.device()).unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn a_copy_engine_runs_no_kernels() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let copiers = rig.device().engine_groups().iter().position(|it| !it.runs_kernels).unwrap();
    let queue = rig.queue_builder().engine(copiers as u32, 0).build()?;
    // SAFETY: the kernel does nothing.
    let refusal =
        unsafe { queue.launch(Launch::new(&rig.module()?.kernel("empty")?, 1)) }.unwrap_err();
    assert!(refusal.to_string().ends_with("the queue's engine only copies"), "{refusal}");
    Ok(())
}

#[test]
fn a_device_without_images_says_so() {
    let rig = setup(Settings::default().profile(Profile::Pvc)).rig();
    assert_eq!(rig.image::<u8>([1, 1]).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_failed_build_has_its_log() {
    let (rig, spirv) = (setup(Settings::default()).rig(), include_bytes!("../kernels/suite.spv"));
    // SAFETY: the fake takes any bytes.
    let error = unsafe { Context::module(&rig, Code::spirv(&spirv[..101])) }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Build);
    assert!(error.build_log().is_some_and(|log| error.to_string().ends_with(log)), "{error}");
}

#[test]
fn too_many_groups_are_refused_before_the_append() -> Result<()> {
    unsafe extern "C" fn few_groups(
        device: ze_device_handle_t,
        properties: *mut ze_device_compute_properties_t,
    ) -> ze_result_t {
        // SAFETY: the runtime passes a device and a place for the answer.
        unsafe {
            let result = Fake::table().zeDeviceGetComputeProperties(device, properties);
            (*properties).maxGroupCountY = 3;
            result
        }
    }
    let (fake, mut table) = (Fake::new(Settings::default()), Fake::table().clone());
    table.zeDeviceGetComputeProperties = Some(few_groups);
    // SAFETY: the fake outlives the backend.
    let device = fake.enter(|| unsafe { Backend::from_table("fake", table) })?.default_device()?;
    let context = Context::new(&device)?;
    // SAFETY: clang built the code.
    let module = unsafe { context.module(Code::spirv(include_bytes!("../kernels/suite.spv"))) }?;
    let (queue, empty) = (context.queue()?, module.kernel("empty")?);
    // SAFETY: the kernel does nothing.
    let launch = |rows| unsafe { queue.launch(Launch::new(&empty, [1, rows]).group_size(1)) };
    launch(3)?;
    let refusal = launch(4).unwrap_err();
    assert!(refusal.to_string().contains("[1, 4, 1] groups"), "{refusal}");
    Ok(())
}
