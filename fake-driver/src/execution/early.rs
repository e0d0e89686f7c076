//! Runs a kernel at its submission if it may reach the host's memory, while the host is watched.
//!
//! Only a run tells which bytes a kernel uses, and so which the host must leave alone. The program
//! does not get to profit by it: it sees old bytes and fails its first poll, as if nothing had run.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ze_validate::checker::Alarm;
use ze_validate::order::{Target, Work};
use ze_validate::tracker::Operation;

use super::progress;
use crate::host::{claims, sightings};
use crate::host_watch::Pending;
use crate::scheduling::Demand;
use crate::settings::Schedule;
use crate::simulator::Call;

/// A kernel that takes more processor time than this may be waiting for the host, and is left to go
/// on in the background.
const PATIENCE: Duration = Duration::from_millis(400);
/// The same by the wall clock.
const LONGEST_PATIENCE: Duration = Duration::from_secs(5);

/// It may give up the lock.
#[inline]
pub(super) fn serve(call: &mut Call) {
    if let Some(host) = call.driver.host.as_mut().filter(|host| !host.new_kernels.is_empty()) {
        let kernels = mem::take(&mut host.new_kernels).into_iter().filter(|it| is_due(call, it));
        let kernels = Vec::from_iter(kernels.map(|(work, _)| work));
        if !kernels.is_empty() {
            run(call, &kernels);
        }
    }
}

fn is_due(call: &Call, (work, submission): &Pending) -> bool {
    let Operation::Launch(dispatch) = submission.operation() else { return false };
    work.times().is_none()
        && call.driver.scheduler.runs_unasked()
        && dispatch.launches.iter().any(|launch| claims::may_reach_host(call, launch))
}

fn run(call: &mut Call, kernels: &[Arc<Work>]) {
    let (driver, name) = (&mut call.driver, |kernel: &Arc<Work>| kernel.origin.what.to_string());
    let Some(host) = &mut driver.host else { return };
    let is_slow =
        |kernel| !host.slow_kernels.is_empty() && host.slow_kernels.contains(&name(kernel));
    let is_patient = !kernels.iter().any(is_slow) && !host.has_early_kernels();
    for kernel in kernels {
        driver.scheduler.want(&Target::alone(kernel), Demand::default());
        host.early_kernels.push_back(Arc::clone(kernel));
        if driver.settings.schedule != Schedule::Eager {
            host.unasked.end = host.unasked.end.max(kernel.submitted + 1);
        }
    }

    let (limit, start) = (driver.scheduler.processor_time() + PATIENCE, Instant::now());
    let unfinished = || kernels.iter().filter(|kernel| kernel.times().is_none());
    loop {
        progress::start(call);
        let scheduler = &call.driver.scheduler;
        let has_time = scheduler.processor_time() < limit && start.elapsed() < LONGEST_PATIENCE;
        if unfinished().next().is_none() || !is_patient || !has_time || scheduler.is_stopped() {
            break;
        }
        call.sleep(Alarm::Device, PATIENCE / 16);
    }
    for kernel in unfinished() {
        sightings::published(call, kernel);
    }
    if let Some(host) = call.driver.host.as_mut().filter(|_| is_patient) {
        host.slow_kernels.extend(unfinished().next().map(name));
    }
}

/// Whether a poll of `targets` is to fail, since it is the first and they may have run only early.
pub(super) fn fails_first_poll(call: &mut Call, targets: &[Target]) -> bool {
    let unseen = targets.iter().filter(|it| !it.work.has_finished_for(call.tracker.order.host()));
    let latest = unseen.map(|target| target.work.submitted).max();
    let Some((host, tick)) = call.driver.host.as_mut().zip(latest) else { return false };
    let fails = host.unasked.contains(&tick);
    host.unasked.start = host.unasked.start.max(tick + 1);
    fails
}
