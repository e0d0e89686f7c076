//! Borrows that reach the runtime by the less usual ways.

use rstest::{fixture, rstest};
use ze_runtime::{Argument, DeviceBuffer, FreePolicy, Launch, QueueMode, Result};
use ze_suite::{Rig, Setup};
use ze_testing::Need;

#[fixture]
fn rig() -> Rig {
    let rig = Setup::new(QueueMode::Immediate, FreePolicy::Deferred).rig();
    rig.require(Need::Execution);
    rig
}

#[rstest]
fn a_users_argument_is_ordered_like_the_buffer_in_it(rig: Rig) -> Result<()> {
    struct Counter(DeviceBuffer<u32>, u32);
    impl<'a> Argument<'a> for &'a mut Counter {
        fn add_to(self, launch: Launch<'a>) -> Launch<'a> {
            launch.arg(&mut self.0).arg(self.1)
        }
    }
    let (first, second, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let mut counter = Counter(first.upload(&[1, 2])?, 10);
    // SAFETY: the arguments match, and each work-item changes its own word.
    unsafe { second.launch(Launch::new(&kernels.add_scalar, 2).arg(&mut counter)) }?;
    assert_eq!(first.read(&counter.0)?, [11, 12]);
    Ok(())
}

#[rstest]
fn an_exclusive_read_waits_for_readers_too(rig: Rig) -> Result<()> {
    let (queue, mut shared) = (rig.queue()?, rig.shared_buffer::<u8>(2)?);
    shared.write()?.fill(7);
    let reader = queue.copy(&shared, &mut rig.device_buffer(2)?)?;
    assert_eq!(shared.read_exclusive()?, [7; 2]);
    assert!(reader.is_complete()?);
    Ok(())
}
