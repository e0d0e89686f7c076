//! For tests that involve other threads, or need a process to themselves.

use std::ffi::c_void;
use std::process::Command;
use std::ptr::{from_ref, null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use level_zero_sys::*;

use crate::gpu::*;

/// After this long a test counts as hung.
pub(crate) const LIMIT: Duration = Duration::from_secs(30);

#[track_caller]
pub(crate) fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LIMIT, "it never happened");
        thread::yield_now();
    }
}

/// Returns once `function` has been called this often. A call that blocks is then asleep.
#[track_caller]
pub(crate) fn until_called(gpu: &Gpu, function: Function, times: u64) {
    until(|| gpu.fake.calls(function) >= times);
}

/// Runs `body` in a child process, which has just one thread, and gives its answer.
pub(crate) fn in_child(body: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child uses only the fake, which is ready for a fork, and never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(LIMIT.as_secs() as u32);
            let holds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
            libc::_exit(i32::from(!holds.unwrap_or(false)));
        }
        let mut status = 1;
        libc::waitpid(child, &mut status, 0);
        status == 0
    }
}

/// Runs `body` as the only thread of a new process, which no other test has left anything in, by
/// starting the calling test again. The first process gets the standard output of the second.
pub(crate) fn alone<F: FnOnce()>(body: F) -> Option<String> {
    const MARK: &str = "ZE_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        // The harness has a thread of its own.
        assert!(in_child(|| {
            body();
            true
        }));
        return None;
    }
    // A closure is named after its crate, its modules and its function.
    let (_, test) = std::any::type_name::<F>().split_once("::").unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--nocapture", "--include-ignored", "--exact"]).env(MARK, "1");
    let output = child.arg(test.trim_end_matches("::{{closure}}")).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(stdout.contains("ok. 1 passed"), "{}\n{stdout}{stderr}", output.status);
    Some(stdout.into_owned())
}

pub(crate) fn append_host_function(
    list: List,
    function: &'static (dyn Fn() + Sync),
    signal: Event,
) {
    unsafe extern "C" fn call(data: *mut c_void) {
        // SAFETY: the data is the reference that is leaked below.
        unsafe { (*data.cast::<&dyn Fn()>())() }
    }
    let data = from_ref(Box::leak(Box::new(function as &dyn Fn()))).cast_mut().cast();
    ok!(zeCommandListAppendHostFunction(list, Some(call), data, null(), signal, 0, null_mut()));
}

/// A kernel that runs for as long as the test likes.
pub(crate) struct Spinner<'a> {
    flags: &'a [AtomicU32; 2],
    pub list: List,
    pub done: Event,
}

impl<'a> Spinner<'a> {
    /// Submits it to an in-order list of its own.
    pub(crate) fn submit(gpu: &'a Gpu) -> Self {
        let memory: Memory = get!(zeMemAllocHost(gpu.context, &Default::default(), 8, 0));
        write(memory, 0, [1_u32, 0]);
        let kernel = kernel_in(gpu.module(WORK), c"spin", &[memory]);
        let (list, done) = (gpu.in_order(), gpu.event());
        let groups = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        ok!(zeKernelSetGroupSize(kernel, 1, 1, 1));
        ok!(zeCommandListAppendLaunchKernel(list, kernel, &groups, done, 0, null_mut()));
        // SAFETY: the memory is aligned, and lives as long as the fake.
        Self { flags: unsafe { &*memory.cast() }, list, done }
    }

    pub(crate) fn memory(&self) -> Memory {
        from_ref(self.flags).cast_mut().cast()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.flags[1].load(Ordering::Acquire) == 1
    }

    pub(crate) fn let_go(&self) {
        self.flags[0].store(0, Ordering::Release);
    }
}
