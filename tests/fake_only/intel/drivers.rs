//! A machine with a second driver beside the GPU's, such as that of Intel's NPU.

use std::cell::Cell;

use level_zero_sys::*;
use rstest::rstest;
use ze_runtime::{Backend, Result};
use ze_testing::{Fake, Fault, Settings};

thread_local!(static DRIVERS: Cell<[ze_driver_handle_t; 2]> = const { Cell::new([Handle::NULL; 2]) });

unsafe extern "C" fn both_drivers(count: *mut u32, out: *mut ze_driver_handle_t) -> ze_result_t {
    // SAFETY: the runtime asks for the count, and then passes room for that many.
    unsafe {
        count.write(2);
        if !out.is_null() {
            out.cast::<[_; 2]>().write(DRIVERS.get());
        }
    }
    ZE_RESULT_SUCCESS
}

fn open(fake: &Fake, table: Table) -> Result<Backend> {
    // SAFETY: each test keeps its fakes longer than its backends.
    fake.enter(|| unsafe { Backend::from_table("fake", table) })
}

#[rstest]
#[case::an_npu(Function::zeDeviceGetModuleProperties, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, 2)]
#[case::a_broken_device(Function::zeDeviceGetProperties, ZE_RESULT_ERROR_UNKNOWN, 1)]
#[case::a_broken_driver(Function::zeDriverGetApiVersion, ZE_RESULT_ERROR_UNKNOWN, 1)]
fn a_driver_that_fails_hides_no_other(
    #[case] function: Function,
    #[case] result: ze_result_t,
    #[case] devices: usize,
) -> Result<()> {
    let [other, gpu] = [(); 2].map(|()| Fake::new(Settings::default()));
    let handle = |fake| Ok(open(fake, Fake::table().clone())?.drivers()[0].native());
    DRIVERS.set([handle(&other)?, handle(&gpu)?]);
    other.inject(Fault::on(function).result(result).times(u64::MAX));

    let mut table = Fake::table().clone();
    table.zeInitDrivers = None;
    table.zeDriverGet = Some(both_drivers);
    let backend = open(&gpu, table)?;
    assert_eq!(backend.devices().len(), devices);
    assert_eq!(backend.devices()[devices - 1].driver().native(), DRIVERS.get()[1]);
    Ok(())
}

/// The loader honours only the flags of the first `zeInit`, which may be another library's.
#[test]
fn drivers_are_initialised_by_their_own_call() -> Result<()> {
    let fake = Fake::new(Settings::default());
    open(&fake, Fake::table().clone())?;
    assert_eq!([Function::zeInit, Function::zeInitDrivers].map(|it| fake.calls(it)), [0, 2]);
    Ok(())
}
