//! The threads that run kernels which no thread of the program waits for without a limit.

use std::time::Duration;

use ze_validate::checker::Alarm;

use super::run::run;
use super::threads;
use crate::host;
use crate::scheduling::Job;
use crate::simulator::Call;

const HANDED_OVER: Alarm = Alarm::Driver("workers");

/// A worker that has had nothing to do for this long ends.
const LONGEST_IDLE: Duration = Duration::from_millis(200);

/// Has a worker run `kernel`, and after it whatever is wanted.
pub(super) fn hand_over(call: &mut Call, kernel: Job) {
    if call.driver.threads.idle_workers > 0 {
        call.driver.threads.idle_workers -= 1;
        call.sleepers.wake(HANDED_OVER);
    } else if !threads::spawn(call, work) {
        return run(call, &kernel);
    }
    call.driver.threads.handed_over.push_back(kernel);
}

fn work(call: &mut Call) {
    let mut is_in_demand = true;
    while !call.is_lost {
        if let Some(kernel) = call.driver.threads.handed_over.pop_front() {
            run(call, &kernel);
            while let Some(job) = call.driver.scheduler.next() {
                run(call, &job);
            }
            host::settle(call);
            call.driver.threads.idle_workers += 1;
            is_in_demand = true;
        } else if is_in_demand {
            is_in_demand = call.sleep(HANDED_OVER, LONGEST_IDLE);
        } else {
            call.driver.threads.idle_workers -= 1;
            return;
        }
    }
}
