//! Mistakes that are made on purpose through the native API fail a test on every backend, and their
//! correct twins do not.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{from_ref, null_mut};

use level_zero_sys::*;
use rstest::rstest;
use ze_suite::native::Native;
use ze_suite::ze;
use ze_testing::{Gpu, Rule, gpu};

const BYTES: usize = 1 << 20;

/// A list with one fill in flight.
struct Fill<'a> {
    native: Native<'a>,
    list: ze_command_list_handle_t,
    pool: ze_event_pool_handle_t,
    done: ze_event_handle_t,
    memory: *mut c_void,
}

impl<'a> Fill<'a> {
    fn submit(gpu: &'a Gpu) -> Self {
        let native = Native::of(gpu);
        let (list, pool) = (native.immediate_list(), native.pool(1));
        let (done, memory) = (native.event(pool, 0), native.device_memory(BYTES));
        let pattern = from_ref(&7_u8).cast();
        ze!(
            native,
            zeCommandListAppendMemoryFill(list, memory, pattern, 1, BYTES, done, 0, null_mut())
        );
        Self { native, list, pool, done, memory }
    }

    fn wait(&self) {
        ze!(self.native, zeEventHostSynchronize(self.done, u64::MAX));
    }

    /// Destroys all but the memory.
    fn destroy(self) {
        ze!(self.native, zeCommandListDestroy(self.list));
        ze!(self.native, zeEventDestroy(self.done));
        ze!(self.native, zeEventPoolDestroy(self.pool));
    }
}

fn rules(gpu: Gpu) -> Vec<Rule> {
    gpu.verdict().report.findings.iter().map(|finding| finding.rule).collect()
}

#[rstest]
fn an_early_free_fails_the_test(gpu: Gpu, #[values(true, false)] is_early: bool) {
    let fill = Fill::submit(&gpu);
    if !is_early {
        fill.wait();
    }
    ze!(fill.native, zeMemFree(gpu.native(), fill.memory));
    fill.wait();
    fill.destroy();

    let failure = panic::catch_unwind(AssertUnwindSafe(|| drop(gpu))).err();
    let message = failure.map(|it| *it.downcast::<String>().unwrap());
    assert_eq!(message.is_some(), is_early);
    let headline =
        "error[free-in-flight]: 1 MiB of device memory was freed while a fill may still use it";
    assert!(message.is_none_or(|it| it.contains(headline) && it.contains("planted.rs")));
}

#[rstest]
fn native_memory_that_is_never_freed_is_a_leak(gpu: Gpu) {
    let fill = Fill::submit(&gpu);
    fill.wait();
    fill.destroy();
    assert_eq!(rules(gpu), [Rule::ContextBeforeChild, Rule::Leak]);
}

#[rstest]
fn a_second_destroy_is_reported_and_does_not_crash_the_driver(gpu: Gpu) {
    let fill = Fill::submit(&gpu);
    let done = fill.done;
    fill.wait();
    ze!(fill.native, zeMemFree(gpu.native(), fill.memory));
    fill.destroy();
    // SAFETY: the checker keeps a dead handle from the driver.
    let result = unsafe { gpu.backend().table().zeEventDestroy(done) };
    assert_eq!(result, ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
    assert_eq!(rules(gpu), [Rule::DoubleDestroy]);
}
