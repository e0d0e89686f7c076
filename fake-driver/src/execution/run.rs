//! Runs one command, and all that follows from its end.

use std::panic::{self, AssertUnwindSafe};

use ze_validate::checker::{Alarm, State};
use ze_validate::layer::{dispatch, losses, ordering};

use super::{frees, imports, operations};
use crate::host::claims;
use crate::kernels::Effects;
use crate::scheduling::Job;
use crate::simulator::Call;

/// It gives up the lock if `job` is a kernel.
pub(super) fn run(call: &mut Call, job: &Job) {
    contain_panic(call, |call| {
        let Job { work, submission, .. } = job;
        if job.is_kernel() {
            call.driver.scheduler.begin(work);
        }
        let start = call.driver.clock.now();
        let State { driver, tracker, .. } = &mut **call;
        let engine = driver.sysman.activity.begin(tracker, job, start);
        claims::before_run(call, job);
        let Effects { accesses, has_released } = operations::perform(call, job);
        if let Some(engine) = engine {
            let (State { driver, tracker, .. }, named) =
                (&mut **call, submission.operation().accesses());
            driver.sysman.activity.count(engine, &tracker.regions, named.iter().chain(&accesses));
        }
        imports::check(call, job, &accesses);
        claims::after_run(call, job, &accesses, has_released);
        ordering::ran(call, work, submission, accesses);
        let end = call.driver.clock.now();
        engine.into_iter().for_each(|engine| call.driver.sysman.activity.end(engine, end));
        call.driver.scheduler.end(job, start..end);
        frees::release_after(call, work.submitted);
        call.sleepers.wake(Alarm::Device);
        if let Some(observer) = call.log.timeline() {
            let (clock, origin) = (&call.driver.clock, &work.origin);
            let time = clock.instant(start)..clock.instant(end);
            observer.span(&origin.stream.to_string(), &origin.what.to_string(), time);
        }
    });
}

/// A panic leaves a command half done, and others waiting for it. So the device is lost with it.
#[inline]
pub(super) fn contain_panic(call: &mut Call, body: impl FnOnce(&mut Call)) {
    if let Err(cause) = panic::catch_unwind(AssertUnwindSafe(|| body(call))) {
        losses::lose_device(call);
        dispatch::report_panic(call, "the simulated device", &*cause);
    }
}
