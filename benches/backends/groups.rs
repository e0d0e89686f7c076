//! The work of each group. Everything that an operation causes is inside its timing, except in
//! `free_in_flight`, which is about the caller's delay; `steady_state` has the cost of reclaiming.

use std::hint::black_box;
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};
use std::vec::Drain;

use criterion::Bencher;

use crate::contender::{Contender, MOST_READ, Policy};

pub(crate) const SMALL: usize = 4 << 10;
/// The launches of the graph in `replay`.
const RECORDED: u32 = 100;

#[derive(Clone, Copy)]
pub(crate) enum Statistic {
    Typical,
    Percentile99,
}

/// Whether each launch has an event.
#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Each,
    Detached,
}

impl Signal {
    fn launch<C: Contender>(self, contender: &mut C, out: &mut C::Block) {
        match self {
            Self::Each => contender.launch(out, 1),
            Self::Detached => contender.launch_detached(out, 1),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    EventChurn { threads: u64, signal: bool },
    EventCycle,
    FreeInFlight(Policy, Statistic),
    AllocFree { bytes: usize },
    Launch { live: usize, signal: Signal },
    SteadyState(Signal),
    Replay,
}

/// Takes one sample each time it is called. It keeps what is slow to set up between samples.
pub(crate) type Sampler<'a> = Box<dyn FnMut(&mut Bencher) + 'a>;

impl Work {
    pub(crate) fn policy(self) -> Policy {
        match self {
            Self::FreeInFlight(policy, _) => policy,
            _ => Policy::Deferred,
        }
    }

    /// Whether it frees under a kernel without waiting. A contender that cannot would do other work.
    pub(crate) fn defers_frees(self) -> bool {
        matches!(self, Self::FreeInFlight(Policy::Deferred, _) | Self::SteadyState(_))
    }

    /// The runtime's limit on the bytes of dropped buffers, where it is not the default. It is less
    /// than a full queue would hold, so that it has to act.
    pub(crate) fn cache_limit(self) -> Option<usize> {
        matches!(self, Self::SteadyState(_)).then_some(1 << 20)
    }

    pub(crate) fn prepare<'a>(self, contender: impl Contender + 'a) -> Sampler<'a> {
        let live = if let Self::Launch { live, .. } = self { live } else { 1 };
        let mut bench = Bench::new(contender, live);
        match self {
            Self::EventChurn { threads, signal } => {
                timed(move |count| bench.event_churn(threads, signal, count))
            }
            Self::EventCycle => {
                timed(move |count| bench.repeat(count, |it, out| it.launch_and_wait(out, 1)))
            }
            Self::FreeInFlight(policy, statistic) => {
                // A thousand quick frees end long before the kernel. After one that blocks, it has ended.
                let batch = if policy == Policy::Blocking { 1 } else { MOST_READ };
                let rounds = bench.rounds_for(Duration::from_millis(10), batch);
                timed(move |count| {
                    let seconds =
                        (0..count).map(|_| bench.free_in_flight(rounds, batch, statistic)).sum();
                    Duration::from_secs_f64(seconds)
                })
            }
            Self::AllocFree { bytes } => timed(move |count| {
                bench.repeat(count, |it, _| {
                    let block = it.allocate(black_box(bytes));
                    it.free_idle(black_box(block));
                })
            }),
            Self::Launch { signal, .. } => {
                timed(move |count| bench.repeat(count, |it, out| signal.launch(it, out)))
            }
            Self::SteadyState(signal) => timed(move |count| {
                bench.repeat(count, |it, _| {
                    let mut block = it.allocate(SMALL);
                    signal.launch(it, &mut block);
                    it.free(block);
                })
            }),
            Self::Replay => {
                bench.contender.record(&mut bench.live[0], RECORDED);
                timed(move |count| bench.repeat(count, |it, _| it.replay()) / RECORDED)
            }
        }
    }
}

pub(crate) fn timed<'a>(mut run: impl FnMut(u64) -> Duration + 'a) -> Sampler<'a> {
    Box::new(move |bencher| bencher.iter_custom(&mut run))
}

/// A contender with live allocations, of which kernels write the first.
struct Bench<C: Contender> {
    contender: C,
    live: Vec<C::Block>,
}

impl<C: Contender> Bench<C> {
    fn new(mut contender: C, live: usize) -> Self {
        let live = (0..live).map(|_| contender.allocate(SMALL)).collect();
        Self { contender, live }
    }

    /// Times `count` operations, and the wait and clean-up after the last.
    fn repeat(&mut self, count: u64, operation: impl Fn(&mut C, &mut C::Block)) -> Duration {
        let start = Instant::now();
        for _ in 0..count {
            operation(&mut self.contender, &mut self.live[0]);
        }
        self.contender.finish();
        start.elapsed()
    }

    /// The time of `count` operations at the threads' total throughput.
    fn event_churn(&self, threads: u64, signal: bool, count: u64) -> Duration {
        let mut churners: Vec<_> =
            (0..threads).map(|_| self.contender.event_churner(signal)).collect();
        let (ready, start) = (&Barrier::new(churners.len()), &OnceLock::new());
        let tallies: Vec<_> = thread::scope(|scope| {
            let spawn = |churn| scope.spawn(move || repeat_for_a_period(churn, ready, start));
            let workers: Vec<_> = churners.iter_mut().map(spawn).collect();
            workers.into_iter().map(|worker| worker.join().expect("a thread failed")).collect()
        });
        let done: u64 = tallies.iter().map(|&(done, _)| done).sum();
        let took = tallies.iter().map(|&(_, took)| took).max().expect("there is a thread");
        took.mul_f64(count as f64 / done as f64)
    }

    /// How many rounds keep a kernel that reads `batch` blocks busy for `duration`.
    fn rounds_for(&mut self, duration: Duration, batch: usize) -> u32 {
        /// Reached on a simulator that executes nothing.
        const MOST: u32 = 1 << 26;

        let mut rounds = 1 << 8;
        loop {
            let time = |_| {
                self.under_kernel(rounds, batch, |contender, blocks| {
                    let start = Instant::now();
                    contender.finish();
                    let took = start.elapsed();
                    blocks.for_each(|block| contender.free_idle(block));
                    took
                })
            };
            let took = (0..3).map(time).min().expect("there are three times");
            if took >= duration / 4 {
                return (f64::from(rounds) * duration.div_duration_f64(took)).ceil() as u32;
            }
            if rounds >= MOST {
                return rounds;
            }
            rounds *= 2;
        }
    }

    /// The seconds that a free takes while a kernel of so many rounds is reading the block.
    fn free_in_flight(&mut self, rounds: u32, batch: usize, statistic: Statistic) -> f64 {
        match statistic {
            // Reading the clock takes as long as a quick free, so they are timed together.
            Statistic::Typical => self.under_kernel(rounds, batch, |contender, blocks| {
                let start = Instant::now();
                blocks.for_each(|block| contender.free(block));
                start.elapsed().as_secs_f64() / batch as f64
            }),
            Statistic::Percentile99 => self.under_kernel(rounds, batch, |contender, blocks| {
                let mut times = Vec::from_iter(blocks.map(|block| {
                    let start = Instant::now();
                    contender.free(block);
                    start.elapsed()
                }));
                times.sort();
                times[(batch * 99).div_ceil(100) - 1].as_secs_f64()
            }),
        }
    }

    fn under_kernel<T>(
        &mut self,
        rounds: u32,
        count: usize,
        free: impl FnOnce(&mut C, Drain<C::Block>) -> T,
    ) -> T {
        let mut blocks: Vec<_> = (0..count).map(|_| self.contender.allocate(SMALL)).collect();
        self.contender.launch_reading(&blocks, &mut self.live[0], rounds);
        let result = free(&mut self.contender, blocks.drain(..));
        self.contender.finish();
        result
    }
}

impl<C: Contender> Drop for Bench<C> {
    fn drop(&mut self) {
        self.live.drain(..).for_each(|block| self.contender.free_idle(block));
    }
}

/// Repeats `operation` for a fixed period from the first thread's `start`, and gives the count and
/// the time since then. A fixed count could be over before the other threads have woken.
fn repeat_for_a_period(
    mut operation: impl FnMut(),
    ready: &Barrier,
    start: &OnceLock<Instant>,
) -> (u64, Duration) {
    const PERIOD: Duration = Duration::from_millis(5);
    const BETWEEN_LOOKS_AT_THE_CLOCK: u64 = 256;

    operation();
    ready.wait();
    let (start, mut done) = (start.get_or_init(Instant::now), 0);
    loop {
        (0..BETWEEN_LOOKS_AT_THE_CLOCK).for_each(|_| operation());
        done += BETWEEN_LOOKS_AT_THE_CLOCK;
        let took = start.elapsed();
        if took >= PERIOD {
            return (done, took);
        }
    }
}
