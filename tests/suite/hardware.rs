//! What only a device that runs beside the host can get wrong. No gate holds the device here: it is
//! kept busy, and the values show whether anything was reused too soon.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rstest::rstest;
use ze_runtime::FreePolicy::{self, Blocking, Deferred};
use ze_runtime::QueueMode::{self, Batched, Immediate};
use ze_runtime::{DeviceBuffer, Event, IndirectAccess, Kernel, Launch, Queue, Result};
use ze_suite::{Rig, Setup};
use ze_testing::{Need, Target};

/// The kernel `watch`, set to take a while.
struct Watch {
    kernel: Kernel,
    rounds: u32,
}

impl Watch {
    /// The time is only what gives a bug its chance; no result depends on it.
    fn lasting(rig: &Rig, duration: Duration) -> Result<Self> {
        const MOST_ROUNDS: u32 = 1 << 24;

        let kernel = rig.module()?.indirect_kernel("watch", IndirectAccess::DEVICE)?;
        let mut watch = Self { kernel, rounds: 2 };
        let queue = rig.queue()?;
        let word = queue.upload(&[0_u32])?;
        let table = queue.upload(&[word.address()])?;
        let is_long_enough = |watch: &Self| -> Result<bool> {
            let start = Instant::now();
            watch.start(&queue, &table)?;
            queue.finish()?;
            Ok(start.elapsed() >= duration)
        };
        // The fake runs a kernel as late as it can, which is longer than any duration. Elsewhere
        // one slow run may be a first use or a busy machine.
        while rig.target() != Target::Fake
            && watch.rounds < MOST_ROUNDS
            && !(is_long_enough(&watch)? && is_long_enough(&watch)?)
        {
            watch.rounds *= 2;
        }
        Ok(watch)
    }

    /// Gives `rounds` times the word at each address, if no word changes meanwhile.
    fn start(&self, queue: &Queue, table: &DeviceBuffer<u64>) -> Result<DeviceBuffer<u32>> {
        let mut sums = queue.context().device_buffer(table.len())?;
        let launch = Launch::new(&self.kernel, table.len()).arg(table).arg(&mut sums);
        // SAFETY: the tests below name only words of live buffers, and never write those again.
        unsafe { queue.launch(launch.arg(self.rounds)) }?;
        Ok(sums)
    }
}

#[rstest]
fn buffers_dropped_and_reused_under_a_running_kernel_keep_their_data(
    #[values(Immediate, Batched)] mode: QueueMode,
    #[values(Deferred, Blocking)] policy: FreePolicy,
) -> Result<()> {
    const WORDS: usize = 1024;
    const INTRUDER: u32 = 0xdead_beef;

    let rig = Setup::new(mode, policy).rig();
    rig.require(Need::Execution);
    let watch = Watch::lasting(&rig, Duration::from_millis(20))?;
    let (busy, other) = (rig.queue()?, rig.queue()?);
    let values = Vec::from_iter(1..=8_u32);
    let filled = |queue: &Queue, value| {
        let mut buffer = rig.device_buffer::<u32>(WORDS)?;
        queue.fill(&mut buffer, value).map(|_| buffer)
    };

    // The kernel reaches some buffers without naming them, and a copy behind it names another.
    let watched = values.iter().map(|&value| filled(&busy, value)).collect::<Result<Vec<_>>>()?;
    let (source, mut copy) = (filled(&busy, 77)?, rig.device_buffer::<u32>(WORDS)?);
    let table = busy.upload(&Vec::from_iter(watched.iter().map(DeviceBuffer::address)))?;
    busy.finish()?;
    let sums = watch.start(&busy, &table)?;
    busy.copy(&source, &mut copy)?;
    busy.flush()?;
    drop((watched, source, table));

    let intruders = (0..2 * values.len()).map(|_| filled(&other, INTRUDER));
    let intruders = intruders.collect::<Result<Vec<_>>>()?;
    other.finish()?;

    assert_eq!(busy.read(&sums)?, Vec::from_iter(values.iter().map(|value| value * watch.rounds)));
    assert_eq!(busy.read(&copy)?, [77; WORDS]);
    for intruder in &intruders {
        assert_eq!(other.read(intruder)?, [INTRUDER; WORDS]);
    }
    Ok(())
}

#[rstest]
fn events_recycled_across_queues_never_release_a_waiter_early(
    #[values(Immediate, Batched)] mode: QueueMode,
    #[values(true, false)] counter_events: bool,
) -> Result<()> {
    const STEPS: u32 = 60;
    /// How many steps the host stays ahead of the device.
    const LEAD: usize = 3;

    let rig = Setup::new(mode, Deferred).rig_with(|it| it.counter_events(counter_events));
    rig.require(Need::Execution);
    let (watch, kernels) = (Watch::lasting(&rig, Duration::from_micros(500))?, rig.kernels()?);
    let (producer, consumer) = (rig.queue()?, rig.queue()?);
    let (mut counter, idle) = (producer.upload(&[0_u32])?, producer.upload(&[0_u32])?);
    let idle_table = producer.upload(&[idle.address()])?;
    let events_made = || rig.ledger().balance().calls("zeEventCreate");
    let made_before = events_made();

    let (mut seen, mut in_flight) = (Vec::new(), VecDeque::new());
    for _ in 0..STEPS {
        watch.start(&producer, &idle_table)?;
        consumer.wait_for([&kernels.add(&producer, &mut counter, 1)?])?;
        // SAFETY: the waits on either side keep writers away. They are all that does, since the
        // runtime does not know that this reads the counter.
        seen.push(unsafe { kernels.follow(&consumer, &[counter.address()]) }?);
        let consumed = consumer.barrier()?;
        in_flight.push_back([producer.wait_for([&consumed])?, consumed]);
        if in_flight.len() > LEAD {
            in_flight.pop_front().iter().flatten().try_for_each(Event::wait)?;
        }
    }

    let seen = seen.iter().map(|word| Ok(consumer.read(word)?[0])).collect::<Result<Vec<_>>>()?;
    assert_eq!(seen, Vec::from_iter(1..=STEPS));
    let made = events_made() - made_before;
    assert!(made < STEPS.into(), "{made} events were made, so few were recycled");
    Ok(())
}

/// These measure the whole device, so `cargo xtask hw-test` runs nothing beside them.
mod alone {
    use ze_runtime::ErrorKind;

    use super::*;

    fn free_bytes(rig: &Rig) -> u64 {
        match rig.device().available_memory() {
            Err(lack) if lack.kind() == ErrorKind::Unsupported => {
                panic!(
                    "cannot run on this backend: `{}` does not report its free memory",
                    rig.target()
                )
            }
            bytes => bytes.unwrap(),
        }
    }

    #[rstest]
    fn device_memory_in_use_returns_to_its_starting_level(
        #[values(Deferred, Blocking)] policy: FreePolicy,
    ) -> Result<()> {
        const BLOCK: u64 = 4 << 20;
        const BLOCKS: u64 = 4;

        let rig = Setup::new(Immediate, policy).rig();
        rig.require(Need::Execution);
        let (watch, queue) = (Watch::lasting(&rig, Duration::from_millis(2))?, rig.queue()?);
        let work = || {
            let mut block = rig.device_buffer::<u32>(BLOCK as usize / 4)?;
            queue.fill(block.slice_mut(..1)?, 1)?;
            watch.start(&queue, &queue.upload(&[block.address()])?).map(|_| block)
        };
        let settled = || rig.finish().and_then(|()| rig.trim()).map(|()| free_bytes(&rig));
        // A driver keeps what it needed for the first use of a queue or a kernel.
        work()?;
        let at_start = settled()?;

        let blocks = (0..BLOCKS).map(|_| work()).collect::<Result<Vec<_>>>()?;
        let used = at_start.saturating_sub(free_bytes(&rig));
        assert!(used >= BLOCK * BLOCKS / 2, "the driver shows only {used} bytes of the blocks");
        drop(blocks);
        (0..BLOCKS).try_for_each(|_| work().map(drop))?;

        // A display or the driver itself may have taken a little, but not a block.
        let kept = at_start.saturating_sub(settled()?);
        assert!(kept < BLOCK, "{kept} bytes have not come back");
        Ok(())
    }
}
