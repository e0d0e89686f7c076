//! Explores the interleavings of events, retirement, reclamation, reuse, futures and graphs with `shuttle`.
//!
//! Each model runs the real runtime on the fake, which judges every lifetime. A failure prints a
//! schedule that `shuttle::replay` repeats.

use std::pin::pin;
use std::task::{self, Waker};
use std::time::Duration;

use modelled_runtime::{
    Backend, Code, Context, ErrorKind, FreePolicy, IndirectAccess, Kernel, Launch, ObjectKind,
    Queue, QueueMode, Result,
};
use shuttle::future::block_on;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};
use ze_fake::Fake;
use ze_suite::{Setup, for_seeds};

/// For each setup and scheduler.
const ITERATIONS: usize = 6;

/// What the threads of a model share.
#[derive(Clone)]
struct World {
    context: Context,
    mode: QueueMode,
}

impl World {
    fn queue(&self) -> Result<Queue> {
        self.context.queue_builder().mode(self.mode).batch_size(2).build()
    }

    fn follow(&self) -> Result<Kernel> {
        // SAFETY: clang built the code.
        let module =
            unsafe { self.context.module(Code::spirv(include_bytes!("../kernels/suite.spv"))) }?;
        module.indirect_kernel("follow", IndirectAccess::ALL)
    }
}

/// Runs both at once.
fn race(
    left: impl FnOnce() -> Result<()> + Send,
    right: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    thread::scope(|scope| {
        let other = scope.spawn(right);
        left().and(other.join().unwrap())
    })
}

fn explore(policy: FreePolicy, model: fn(&World) -> Result<()>) {
    let mut explored = 0;
    for_seeds(1, |seed| {
        for settings in Setup::drivers() {
            for mode in [QueueMode::Immediate, QueueMode::Batched] {
                let settings = settings.clone();
                let run = move || run_once(&Fake::new(settings.clone()), mode, policy, model);
                let mut config = Config::new();
                config.stack_size = 1 << 20;
                config.silence_warnings = true;
                let random = RandomScheduler::new_from_seed(seed, ITERATIONS);
                explored += Runner::new(random, config.clone()).run(run.clone());
                explored +=
                    Runner::new(PctScheduler::new_from_seed(seed, 3, ITERATIONS), config).run(run);
            }
        }
    });
    println!("{explored} schedules");
}

fn run_once(fake: &Fake, mode: QueueMode, policy: FreePolicy, model: fn(&World) -> Result<()>) {
    // SAFETY: the fake outlives all that is made here.
    let backend =
        fake.enter(|| unsafe { Backend::from_table("fake", Fake::table().clone()) }).unwrap();
    let context = Context::builder(&backend.default_device().unwrap())
        // The threads are coroutines of one, so no wait may block in the driver.
        .wait_slice(Duration::ZERO)
        .event_pool_size(1)
        .cache_limit(256)
        .free_policy(policy);
    model(&World { context: context.build().unwrap(), mode }).unwrap();
    let report = fake.finish();
    assert!(report.findings.is_empty(), "{report}");
    assert!(backend.ledger().balance().is_balanced());
}

#[test]
fn a_recycled_event_is_never_seen_signalled() {
    explore(FreePolicy::Deferred, |world| {
        let churn = || {
            let mut gates = Vec::new();
            for _ in 0..3 {
                let gate = world.context.user_event()?;
                assert!(!gate.event().is_complete()?);
                gate.signal()?;
                gates.push(gate);
            }
            drop(gates);
            assert!(!world.context.user_event()?.event().is_complete()?);
            world.context.trim()
        };
        race(churn, churn)
    });
}

#[test]
fn a_gate_opens_once_for_all_who_wait() {
    explore(FreePolicy::Deferred, |world| {
        let (queue, gate) = (world.queue()?, world.context.user_event()?);
        let event = gate.event().clone();
        race(
            move || gate.signal(),
            || {
                let held = queue.wait_for([&event])?;
                drop(event);
                held.wait()
            },
        )
    });
}

#[test]
fn commands_retire_once_whoever_sees_them_first() {
    explore(FreePolicy::Deferred, |world| {
        let queue = world.queue()?;
        let round_trip = |value: u8| {
            let buffer = queue.upload(&[value; 4])?;
            queue.barrier()?.is_complete()?;
            assert_eq!(queue.read(&buffer)?, [value; 4]);
            queue.finish()
        };
        race(|| round_trip(1), || round_trip(2))
    });
}

#[test]
fn queues_depend_on_each_other_in_both_directions() {
    explore(FreePolicy::Deferred, |world| {
        let (first, second) = (world.queue()?, world.queue()?);
        let shared = first.upload(&[7_u8; 4])?;
        let relay = |from: &Queue, to: &Queue| {
            let mut copy = world.context.device_buffer(4)?;
            from.copy(&shared, &mut copy)?;
            assert_eq!(to.read(&copy)?, [7; 4]);
            Ok(())
        };
        race(|| relay(&first, &second), || relay(&second, &first))
    });
}

/// Each thread drops a word under its own indirect kernel, while the other allocates and trims.
fn reclaim(world: &World) -> Result<()> {
    let follow = world.follow()?;
    let gather = |value: u32| {
        let (context, queue) = (&world.context, world.queue()?);
        let (mut word, mut table, mut out) =
            (context.host_buffer(1)?, context.host_buffer(1)?, context.host_buffer::<u32>(1)?);
        word.write()?[0] = value;
        table.write()?[0] = word.address();
        // SAFETY: the arguments match, and the word is alive and never written again.
        unsafe { queue.launch(Launch::new(&follow, 1).arg(&table).arg(&mut out)) }?;
        drop((word, queue));
        context.host_buffer::<u32>(1)?.write()?[0] = 0;
        context.trim()?;
        assert_eq!(out.read()?, [value]);
        Ok(())
    };
    race(|| gather(1), || gather(2))
}

#[test]
fn deferred_reclamation_never_frees_or_reuses_early() {
    explore(FreePolicy::Deferred, reclaim);
}

#[test]
fn blocking_reclamation_never_frees_or_reuses_early() {
    explore(FreePolicy::Blocking, reclaim);
}

#[test]
fn closing_races_with_work() {
    explore(FreePolicy::Deferred, |world| {
        let work = || {
            let queue = world.queue()?;
            assert_eq!(queue.read(&queue.upload(&[5_u8])?)?, [5]);
            Ok(())
        };
        let worked = race(work, || world.context.clone().close());
        worked.or_else(|error| if error.kind() == ErrorKind::Closed { Ok(()) } else { Err(error) })
    });
}

#[test]
fn no_close_returns_before_the_work_is_done() {
    explore(FreePolicy::Deferred, |world| {
        world.queue()?.upload(&[5_u8])?;
        let close = || {
            world.context.clone().close()?;
            assert_eq!(world.context.statistics().bytes_pending, 0);
            Ok(())
        };
        race(close, close)
    });
}

#[test]
fn futures_are_woken_or_dropped_at_any_moment() {
    explore(FreePolicy::Deferred, |world| {
        let (queue, gate) = (world.queue()?, world.context.user_event()?);
        let byte = queue.upload(&[7_u8])?;
        queue.wait_for([gate.event()])?;
        let (awaited, dropped) = (queue.read_async(&byte), queue.read_async(&byte));
        race(
            || block_on(awaited).map(|bytes| assert_eq!(bytes, [7])),
            || {
                assert!(
                    pin!(dropped).poll(&mut task::Context::from_waker(Waker::noop())).is_pending()
                );
                gate.signal()
            },
        )
    });
}

/// No borrow keeps the copy from the buffer that the graph writes.
#[test]
fn a_replay_and_a_reader_of_its_buffer_take_turns() {
    explore(FreePolicy::Deferred, |world| {
        let (first, second) = (world.queue()?, world.queue()?);
        let mut pair = first.zeros::<u8>(2)?;
        let graph = first.record(|queue| {
            pair.chunks_mut(1)?.try_for_each(|half| queue.fill(half, 1).map(drop))
        })?;
        race(
            move || first.replay(&graph).map(drop),
            move || second.read(&pair).map(|pair| assert_eq!(pair[0], pair[1])),
        )
    });
}

#[test]
fn halves_are_written_at_once_and_read_as_one() {
    explore(FreePolicy::Deferred, |world| {
        let (first, second) = (world.queue()?, world.queue()?);
        let mut bytes = first.zeros::<u8>(2)?;
        let (left, right) = bytes.split_at_mut(1)?;
        race(|| first.fill(left, 1).map(drop), || second.fill(right, 2).map(drop))?;
        assert_eq!(world.queue()?.read(&bytes)?, [1, 2]);
        Ok(())
    });
}

/// The limit is one block, so each thread takes the other's pending ones.
#[test]
fn blocks_are_reused_in_flight_across_queues() {
    explore(FreePolicy::Deferred, |world| {
        let chain = |value: u8| {
            let queue = world.queue()?;
            let mut x = queue.upload(&[value])?;
            for _ in 0..2 {
                let mut y = world.context.device_buffer(1)?;
                queue.copy(&x, &mut y)?;
                x = y;
            }
            assert_eq!(queue.read(&x)?, [value]);
            Ok(())
        };
        race(|| chain(1), || chain(2))
    });
}

#[test]
fn detached_launches_are_given_an_event_by_whoever_asks() {
    explore(FreePolicy::Deferred, |world| {
        // SAFETY: clang built the code.
        let module =
            unsafe { world.context.module(Code::spirv(include_bytes!("../kernels/suite.spv"))) }?;
        let (queue, add) = (world.queue()?, module.kernel("add_scalar")?);
        let count = || {
            let mut word = queue.upload(&[0_u32])?;
            for _ in 0..2 {
                // SAFETY: the arguments match, and the one work-item changes the one word.
                unsafe { queue.launch_detached(Launch::new(&add, 1).arg(&mut word).arg(1_u32)) }?;
            }
            assert_eq!(world.queue()?.read(&word)?, [2]);
            Ok(())
        };
        race(count, count)
    });
}

/// The trim must wait for the other context's launch, and so looks into that context's queue.
#[test]
fn a_context_has_ended_although_another_was_waiting_for_its_launch() {
    explore(FreePolicy::Deferred, |world| {
        let context =
            Context::builder(world.context.device()).wait_slice(Duration::ZERO).build()?;
        let busy = World { context, mode: world.mode };
        drop(world.context.host_buffer::<u32>(1)?);
        {
            let (follow, queue) = (busy.follow()?, busy.queue()?);
            let (word, mut out) = (queue.upload(&[0_u32])?, busy.context.device_buffer::<u32>(1)?);
            let table = queue.upload(&[word.address()])?;
            // SAFETY: the arguments match, and the word is alive at the launch.
            unsafe { queue.launch(Launch::new(&follow, 1).arg(&table).arg(&mut out)) }?;
        }
        let close = move || {
            let ledger = busy.context.ledger();
            busy.context.close()?;
            let kinds = [ObjectKind::CommandList, ObjectKind::Kernel, ObjectKind::Event];
            assert_eq!(kinds.map(|kind| ledger.balance().live(kind)), [0; 3]);
            Ok(())
        };
        race(close, || world.context.trim())
    });
}
