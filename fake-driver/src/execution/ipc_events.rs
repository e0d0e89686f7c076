//! Keeps the events of pools that are shared with other processes in step with them.
//!
//! Another process may be waiting for work that this one never waits for. So that work runs as soon
//! as it can, and counts as seen: the other process may say that it is done.

use std::ops::Range;
use std::time::Duration;

use ze_validate::checker::{Alarm, State};
use ze_validate::layer::ordering;
use ze_validate::names::Id;
use ze_validate::order::{Goal, Signal};
use ze_validate::tracker::Pool;

use super::{host_functions, progress, threads};
use crate::host::{self, sightings};
use crate::ipc_pools::Exchange;
use crate::scheduling::Demand;
use crate::simulator::Call;

/// How often the files are read while the program makes no call.
const PERIOD: Duration = Duration::from_millis(1);

/// Takes in what other processes did to shared events, and publishes what this one did.
#[inline]
pub(crate) fn exchange(call: &mut Call) {
    // A signal that one event takes in may unblock the work that signals any other.
    while !call.driver.ipc_pools.is_empty() && exchange_once(call) {}
}

/// Exchanges events, and starts the thread that does so between calls if one is needed.
#[inline]
pub(super) fn serve(call: &mut Call) {
    exchange(call);
    if !call.driver.ipc_pools.is_empty() && !call.driver.threads.has_ipc_events && !call.is_lost {
        call.driver.threads.has_ipc_events = threads::spawn(call, |call| {
            while !call.driver.ipc_pools.is_empty() && !call.is_lost {
                call.sleep(Alarm::Driver("IPC events"), PERIOD);
                exchange(call);
                progress::start(call);
                host_functions::serve(call);
            }
            call.driver.threads.has_ipc_events = false;
        });
    }
}

/// Says whether any event changed, here or in its file.
fn exchange_once(call: &mut Call) -> bool {
    for (_, _, event) in shared_events(call) {
        let targets = call.tracker.order.resolve(&Goal::Signal(event)).unwrap_or_default();
        targets.iter().for_each(|target| call.driver.scheduler.want(target, Demand::default()));
    }
    progress::start(call);

    let mut has_changed = false;
    for (pool, slot, event) in shared_events(call) {
        let signalled = see_signal(call, &event);
        // The file has the host's times, which every process shares.
        let clock = &call.driver.clock;
        let signalled = signalled.map(|it| clock.on_host(it.start)..clock.on_host(it.end));
        let Some(pool) = call.driver.ipc_pools.get_mut(&pool) else { continue };
        match pool.exchange(slot, signalled).unwrap_or(Exchange::Same) {
            Exchange::Same => continue,
            Exchange::Published => {}
            Exchange::Reset => event.state.clear(),
            Exchange::Signalled(times) => {
                event.state.clear();
                let clock = &call.driver.clock;
                let times = clock.on_device(times.start)..clock.on_device(times.end);
                ordering::signal(call, &event, times);
            }
        }
        has_changed = true;
    }
    has_changed
}

/// The live events of the shared pools, each with its pool and its slot.
fn shared_events(call: &mut Call) -> Vec<(Id, u32, Signal)> {
    let State { driver, tracker, .. } = &mut **call;
    driver.ipc_pools.retain(|&id, _| tracker.objects.get(id).is_some());
    let pools =
        driver.ipc_pools.keys().filter_map(|&id| Some((id, tracker.objects.body::<Pool>(id)?)));
    let slots = pools
        .flat_map(|(id, pool)| pool.slots.iter().map(move |(&slot, events)| (id, slot, events)));
    let event = |events: &[Id]| Some(tracker.event_signal(tracker.objects.key(*events.first()?)?));
    slots.filter_map(|(pool, slot, events)| Some((pool, slot, event(events)?))).collect()
}

/// The times of what has signalled `event`, if that has run. The host has then seen it.
fn see_signal(call: &mut Call, event: &Signal) -> Option<Range<u64>> {
    let targets = call.tracker.order.resolve(&Goal::Signal(event.clone())).ok()?;
    if targets.iter().any(|target| call.driver.scheduler.still_to_run(target).is_some()) {
        return None;
    }
    targets.iter().for_each(|target| call.tracker.order.learn(target));
    if !targets.is_empty() {
        sightings::flushed(call);
        host::settle(call);
    }
    Some(event.state.times().unwrap_or_default())
}
