//! What a backend says about itself.

use rstest::rstest;
use ze_runtime::{Backend, DeviceKind, ErrorKind, Result, sys};
use ze_testing::{Gpu, gpu};

#[rstest]
fn the_default_device_is_a_usable_gpu(gpu: Gpu) {
    let device = gpu.device();
    assert_eq!(device.kind(), DeviceKind::Gpu);
    assert!(gpu.backend().devices().contains(device));
    assert!(device.driver().devices().contains(device));
    assert!(device.driver().api_version() >= (1, 0));
    assert!(!device.name().is_empty());
    assert!(device.max_allocation() >= 1 << 20 && device.memory_size() >= 1 << 20);
    assert!(device.max_group_size() >= 64 && device.local_memory_size() >= 1024);
    assert!(
        device.max_group_extent().iter().all(|side| (1..=device.max_group_size()).contains(side))
    );
    assert!(device.compute_units() > 0 && device.has_f16());
    assert!(device.sub_group_sizes().iter().all(|size| size.is_power_of_two()));
    assert!(device.engine_groups().iter().any(|group| group.runs_kernels && group.engines > 0));
}

#[rstest]
fn every_group_of_engines_takes_commands(gpu: Gpu) -> Result<()> {
    let mut buffer = gpu.device_buffer::<u32>(100)?;
    for (index, group) in (0..).zip(gpu.device().engine_groups()) {
        let queue = gpu.queue_builder().engine(index, group.engines - 1).build()?;
        let filled = queue.fill(&mut buffer, 0x0102_0304)?;
        filled.wait()?;
        assert!(filled.is_complete()?);
    }
    Ok(())
}

#[test]
fn a_missing_loader_is_named() {
    // SAFETY: there is no such library.
    let error = unsafe { Backend::load("libze_absent.so") }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("`libze_absent.so`"), "{error}");
}

#[test]
fn a_missing_function_is_an_error() {
    // SAFETY: an empty table calls nothing.
    let error = unsafe { Backend::from_table("empty", sys::Table::default()) }.unwrap_err();
    assert_eq!((error.kind(), error.call()), (ErrorKind::Unsupported, Some(sys::Function::zeInit)));
}
