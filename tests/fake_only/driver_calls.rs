//! The driver calls that each benchmarked operation makes once the runtime is warm. Times vary and
//! these do not, so a change that adds a call fails here.

use std::collections::BTreeMap;

use level_zero_sys::Function::{self, *};
use rstest::rstest;
use ze_runtime::{
    DeviceBuffer, FreePolicy, IndirectAccess, Kernel, Launch, Queue, QueueMode, Result,
};
use ze_suite::{Rig, Setup};
use ze_testing::{Capability, Schedule, Settings};

use crate::setup;

type Calls = BTreeMap<Function, u64>;

/// A device that is never behind, and events that need resets.
fn eager() -> Setup {
    setup(
        Settings::default()
            .schedule(Schedule::Eager)
            .capability(Capability::CounterBasedEvents, false),
    )
}

fn calls_of(rig: &Rig, operation: impl FnOnce() -> Result<()>) -> Calls {
    let count = |&function: &Function| (function, rig.fake().calls(function));
    let before: Calls = Function::ALL.iter().map(count).collect();
    operation().unwrap();
    let made =
        Function::ALL.iter().map(count).map(|(function, now)| (function, now - before[&function]));
    made.filter(|&(_, calls)| calls > 0).collect()
}

/// The calls of the third time, when pools and caches hold all that it needs.
fn warm_calls_of(rig: &Rig, mut operation: impl FnMut() -> Result<()>) -> Calls {
    operation().and_then(|()| operation()).unwrap();
    calls_of(rig, operation)
}

/// A launch sets only the arguments that have changed.
fn launches<const N: usize>(count: u64, others: [(Function, u64); N]) -> Calls {
    [(zeCommandListAppendLaunchKernel, count)].into_iter().chain(others).collect()
}

/// The indirect kernel of the benchmarks.
struct Watch {
    queue: Queue,
    kernel: Kernel,
    /// It holds its own address.
    table: DeviceBuffer<u64>,
}

impl Watch {
    fn new(rig: &Rig) -> Result<Self> {
        let (queue, mut table) = (rig.queue()?, rig.device_buffer(1)?);
        let address = table.address();
        queue.fill(&mut table, address)?;
        queue.finish()?;
        Ok(Self {
            queue,
            kernel: rig.module()?.indirect_kernel("watch", IndirectAccess::DEVICE)?,
            table,
        })
    }

    fn launch(&self, out: &mut DeviceBuffer<u32>) -> Result<ze_runtime::Event> {
        // SAFETY: the one item follows an address in a live buffer, and writes the start of `out`.
        unsafe {
            self.queue.launch(Launch::new(&self.kernel, 1).arg(&self.table).arg(out).arg(1_u32))
        }
    }
}

#[test]
fn an_event_costs_no_call_and_a_reset_only_if_it_fired() {
    let rig = eager().rig();
    assert_eq!(warm_calls_of(&rig, || rig.user_event().map(drop)), Calls::new());
    let signalled = Calls::from([(zeEventHostSignal, 1), (zeEventHostReset, 1)]);
    assert_eq!(warm_calls_of(&rig, || rig.user_event()?.signal()), signalled);
}

#[rstest]
fn a_cycle_is_a_launch_a_wait_and_any_reset(#[values(false, true)] counters: bool) -> Result<()> {
    let rig = setup(Settings::default().capability(Capability::CounterBasedEvents, counters)).rig();
    let (watch, mut out) = (Watch::new(&rig)?, rig.device_buffer(1)?);
    let mut expected = launches(1, [(zeEventHostSynchronize, 1)]);
    expected.extend((!counters).then_some((zeEventHostReset, 1)));
    assert_eq!(warm_calls_of(&rig, || watch.launch(&mut out)?.wait()), expected);
    Ok(())
}

#[rstest]
fn a_warm_allocation_and_its_free_cost_no_call(#[values(1, 4 << 10, 1 << 20)] bytes: usize) {
    let rig = eager().rig();
    assert_eq!(warm_calls_of(&rig, || rig.device_buffer::<u8>(bytes).map(drop)), Calls::new());
}

#[rstest]
#[case(FreePolicy::Deferred, &[])]
#[case(FreePolicy::Blocking, &[(zeEventHostSynchronize, 1), (zeEventHostReset, 1), (zeMemFreeExt, 1)])]
fn a_drop_under_an_indirect_kernel_calls_the_driver_only_to_block(
    #[case] policy: FreePolicy,
    #[case] expected: &[(Function, u64)],
) -> Result<()> {
    let rig = Setup { policy, ..eager() }.rig();
    let (watch, mut out) = (Watch::new(&rig)?, rig.device_buffer(1)?);
    let bystander = rig.device_buffer::<u8>(4096)?;
    watch.launch(&mut out)?;
    let calls = calls_of(&rig, || {
        drop(bystander);
        Ok(())
    });
    assert_eq!(calls, expected.iter().copied().collect());
    Ok(())
}

#[rstest]
fn sixty_four_launches_share_one_poll_however_many_buffers_live(
    #[values(10, 1000)] live: usize,
) -> Result<()> {
    let rig = eager().rig();
    let watch = Watch::new(&rig)?;
    let mut buffers = (0..live).map(|_| rig.device_buffer(1)).collect::<Result<Vec<_>>>()?;
    let calls =
        warm_calls_of(&rig, || (0..128).try_for_each(|_| watch.launch(&mut buffers[0]).map(drop)));
    assert_eq!(calls, launches(128, [(zeEventQueryStatus, 2), (zeEventHostReset, 128)]));
    Ok(())
}

#[test]
fn a_device_that_is_behind_is_polled_no_more_often() -> Result<()> {
    let rig = eager().rig();
    let (watch, mut out) = (Watch::new(&rig)?, rig.device_buffer(1)?);
    rig.fake().hold();
    let mut launch_128 = || (0..128).try_for_each(|_| watch.launch(&mut out).map(drop));
    assert_eq!(warm_calls_of(&rig, &mut launch_128)[&zeEventQueryStatus], 2);
    Ok(())
}

#[test]
fn the_steady_state_allocates_and_creates_nothing() -> Result<()> {
    let rig = eager().rig();
    let watch = Watch::new(&rig)?;
    let step = |_| watch.launch(&mut rig.device_buffer(1024)?).map(drop);
    let calls = warm_calls_of(&rig, || (0..256).try_for_each(step));
    let others =
        [(zeKernelSetArgumentValue, 256), (zeEventQueryStatus, 4), (zeEventHostReset, 256)];
    assert_eq!(calls, launches(256, others));
    Ok(())
}

#[test]
fn a_batch_reuses_its_list_and_fence() -> Result<()> {
    let rig = Setup { mode: QueueMode::Batched, ..eager() }.rig();
    let (watch, mut out) = (Watch::new(&rig)?, rig.device_buffer(1)?);
    let calls = warm_calls_of(&rig, || {
        (0..4).try_for_each(|_| watch.launch(&mut out).map(drop))?;
        watch.queue.finish()
    });
    let once = [
        zeCommandListClose,
        zeCommandQueueExecuteCommandLists,
        zeFenceHostSynchronize,
        zeFenceReset,
        zeCommandListReset,
    ];
    let mut expected = launches(4, once.map(|function| (function, 1)));
    expected.insert(zeEventHostReset, 4);
    assert_eq!(calls, expected);
    Ok(())
}
