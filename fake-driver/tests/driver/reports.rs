//! How findings read, merge and stay bounded.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use level_zero_sys::*;
use ze_fake::embed::{self, Observer};
use ze_fake::{Fault, Schedule, Settings};
use ze_report::{Finding, Frame};

use crate::gpu::*;

#[test]
fn a_finding_reads_like_a_compiler_error_and_starts_at_the_callers_line() {
    let gpu = Gpu::new(Settings::default().num_callers(1).schedule(Schedule::Random(9)));
    let (queue, mut list, kernel) = (gpu.queue(), gpu.list(), gpu.kernel(c"idle", &[]));
    let (desc, mut memory) = (Default::default(), std::ptr::null_mut());
    ok!(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
    launch(list, kernel, 64);
    ok!(zeCommandListClose(list));
    let first_line = line!();
    ok!(zeMemAllocDevice(gpu.context, &desc, 4096, 0, gpu.device, &mut memory));
    ok!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, Handle::NULL));
    ok!(zeMemFree(gpu.context, memory));

    let mut finding = gpu.fake.findings().remove(0);
    finding.sites.retain(|site| site.label != "appended at");
    for frame in finding.sites.iter_mut().flat_map(|site| &mut site.frames) {
        assert!(frame.function.as_ref().is_some_and(|name| name.contains("a_finding_reads_like")));
        assert!(frame.file.as_ref().is_some_and(|file| file.ends_with("driver/reports.rs")));
        *frame = Frame::new("main").with_source("app.rs", frame.line.unwrap() - first_line);
    }
    assert_eq!(
        finding.to_string(),
        "\
error[free-in-flight]: 4 KiB of device memory was freed while kernel `idle`, which has indirect access, may still use it
  freed at      main (app.rs:3)
  allocated at  main (app.rs:1)
  submitted at  main (app.rs:2)
  such a kernel uses all memory of that kind that exists when it is submitted
  `ze-check --indirect-access=touched` counts only real accesses
  kernel `idle` was submitted to queue #1; no wait has seen it finish
  the schedule was random, seed 9
  help: wait for queue #1 first, or free with zeMemFreeExt and the blocking policy
"
    );
}

#[test]
fn equal_findings_from_one_place_are_one_entry() {
    let gpu = Gpu::new(Settings::default());
    ok!(zeContextDestroy(get!(zeContextCreate(gpu.driver, &Default::default()))));
    let pool = gpu.pool(1000);
    for index in 0..500 {
        event_in(pool, index);
        ze!(zeEventCreate(
            pool,
            &ze_event_desc_t { index: 1000 + index, ..Default::default() },
            &mut Default::default()
        ));
    }
    event_in(pool, 500);
    let report = gpu.fake.finish();
    assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.count)), [500, 1, 1, 500, 1]);
}

#[derive(Default)]
struct Diary(Mutex<Vec<String>>);

impl Observer for Diary {
    fn finding(&self, index: usize, finding: &Finding) {
        self.0.lock().unwrap().push(format!("{index}: {}", finding.rule));
    }

    fn repeated(&self, index: usize, count: u64) {
        self.0.lock().unwrap().push(format!("{index}: {count} times"));
    }

    fn injected(&self, function: &str, _: &[Frame]) {
        self.0.lock().unwrap().push(format!("failed {function}"));
    }

    fn wants_spans(&self) -> bool {
        true
    }

    fn span(&self, track: &str, name: &str, time: Range<Instant>) {
        assert!(time.start < time.end);
        self.0.lock().unwrap().push(format!("{name} on {track}"));
    }
}

#[test]
fn an_observer_hears_of_things_as_they_happen() {
    let (gpu, diary) = (Gpu::default(), Arc::new(Diary::default()));
    embed::observe(&gpu.fake, diary.clone());
    let list = gpu.in_order();
    fill(list, gpu.memory(), NO_EVENT, &[]);
    gpu.fake.inject(Fault::nth_call(3));
    (0..3).for_each(|_| _ = gpu.try_allocate(0, 0));
    finish(list);
    assert_eq!(
        *diary.0.lock().unwrap(),
        [
            "0: invalid-argument",
            "0: 2 times",
            "failed zeMemAllocDevice",
            "a fill on command list #1",
            "zeCommandListHostSynchronize on host",
        ]
    );
}

#[test]
fn a_second_signal_is_shown_with_the_first() {
    let gpu = Gpu::new(Settings::default());
    let event = gpu.event();
    ok!(zeEventHostSignal(event));
    barrier(gpu.immediate(), event, &[]);
    let labels = Vec::from_iter(gpu.fake.findings().remove(0).sites.into_iter().map(|it| it.label));
    assert_eq!(labels, ["signalled again at", "signalled at", "created at"]);
}
