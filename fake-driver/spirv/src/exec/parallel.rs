//! Runs groups on several threads, with the outcome of running them in order.
//!
//! The threads try a round of groups in place, each as a fresh worker with an undo log. The round
//! stands if no group made a fault, printed or used a global atomic that cannot be put off, and none
//! touched a byte that another thread or an earlier round wrote, or the reverse. The order of its groups
//! then cannot have mattered. Otherwise it is rolled back, and the rest of the launch runs on one thread.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use super::backing::Global;
use super::regions::Accessed;
use super::setup::Setup;
use super::undo::{self, Log, Round, Undo};
use super::updates;
use super::worker::Worker;
use crate::SharedMemory;
use crate::checks::races::{Races, Record};

/// The steps that repay the start of a thread, and those that it takes on at a time.
const STEPS_PER_THREAD: u64 = 200_000;
const STEPS_PER_SHARE: u64 = 100_000;

thread_local! {
    /// Those of this thread's last launch. Fresh pages for them would cost as much as a dense kernel.
    static SPARE_LOGS: Cell<Vec<Log>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Rounds<'a> {
    /// It is taken once a round has failed.
    memory: Option<&'a dyn SharedMemory>,
    /// One for each thread, kept for their allocations.
    logs: Vec<Log>,
}

/// What the threads of a round are given.
struct Task<'t> {
    setup: &'t Setup<'t>,
    memory: &'t dyn SharedMemory,
    proven_origins: &'t [u64],
    round: Round,
    next: AtomicU64,
    end: u64,
    /// Groups that a thread takes at a time.
    share: u64,
}

/// What one thread did in a round.
struct Work {
    accessed: Vec<Accessed>,
    races: Option<Record>,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(memory: Global<'a>) -> Self {
        Self {
            memory: if let Global::Shared(memory) = memory { Some(memory) } else { None },
            logs: Vec::new(),
        }
    }

    /// Runs as many of `groups` as is worth while, after those that `main` has run, and takes them.
    #[inline]
    pub(super) fn run(&mut self, main: &mut Worker<'a>, groups: &mut Range<u64>) {
        while let Some(memory) = self.memory
            && main.setup.launch.threads > 1
            && !main.needs_order
            && main.faults.is_empty()
            // Threads that do little but scatter spend more on their logs and on shared cache lines than they save.
            && 2 * main.scattered <= main.steps
        {
            let (left, steps) =
                (groups.end - groups.start, (main.steps / main.finished.max(1)).max(1));
            let threads = (left.saturating_mul(steps) / STEPS_PER_THREAD)
                .min(left)
                .min(main.setup.launch.threads as u64);
            if threads < 2 {
                return;
            }
            let proven_origins = main.regions.proven_origins.clone();
            let task = Task {
                setup: main.setup,
                memory,
                proven_origins: &proven_origins,
                round: Round::new(threads as usize),
                next: AtomicU64::new(groups.start),
                end: groups.end,
                share: (STEPS_PER_SHARE / steps).min(left / (8 * threads)).max(1),
            };
            if self.logs.is_empty() {
                self.logs = SPARE_LOGS.try_with(Cell::take).unwrap_or_default();
            }
            self.logs.resize_with(threads as usize, Log::default);
            let works = task.run(&mut self.logs);
            if task.round.has_failed() || !commit(main, works) {
                undo::roll_back(&mut self.logs, &mut main.regions);
                self.memory = None;
            } else {
                updates::apply(self.logs.iter().map(|log| &log.updates), &mut main.regions);
                groups.start = task.next.into_inner().min(groups.end);
            }
        }
    }
}

impl Drop for Rounds<'_> {
    fn drop(&mut self) {
        if !self.logs.is_empty() {
            // A thread that is ending has no further use for them.
            let _ = SPARE_LOGS.try_with(|spare| spare.set(std::mem::take(&mut self.logs)));
        }
    }
}

impl Task<'_> {
    /// If the system will not start a thread, the others do its part.
    fn run(&self, logs: &mut [Log]) -> Vec<Work> {
        logs.iter_mut().for_each(Log::clear);
        let Some((own, others)) = logs.split_first_mut() else { return Vec::new() };
        thread::scope(|scope| {
            let start = |log| {
                thread::Builder::new()
                    .name("ze-kernel".into())
                    .spawn_scoped(scope, || self.work(log))
                    .ok()
            };
            let (mut waiting, mut started) = (others.iter_mut(), Vec::new());
            self.memory.start_threads(&mut || started.extend(waiting.by_ref().filter_map(start)));
            let mut works = vec![self.work(own)];
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            works.extend(started.into_iter().map(join));
            works
        })
    }

    fn work(&self, log: &mut Log) -> Work {
        let _guard = FailOnPanic(&self.round);
        let mut worker = Worker::new(self.setup, Global::Shared(self.memory));
        worker.regions.proven_origins = self.proven_origins.to_vec();
        worker.undo = Some(Undo { round: &self.round, log: std::mem::take(log) });
        let mut groups = 0..0;
        while !self.round.has_failed() {
            if groups.is_empty() && !worker.undo.as_ref().is_some_and(Undo::is_full) {
                let start = self.next.fetch_add(self.share, Ordering::Relaxed);
                groups = start..start.saturating_add(self.share).min(self.end);
            }
            if groups.is_empty() {
                break;
            }
            if worker.run_next(&mut groups).is_err()
                || worker.needs_order
                || !worker.faults.is_empty()
            {
                self.round.fail();
            }
        }
        *log = worker.undo.map(|undo| undo.log).unwrap_or_default();
        Work {
            accessed: worker.regions.into_accessed(),
            races: worker.races.map(Races::into_record),
        }
    }
}

/// Stops the other threads, so that the caller gets the panic at once.
struct FailOnPanic<'r>(&'r Round);

impl Drop for FailOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.fail();
        }
    }
}

/// Adds a round to the launch, unless the order of its groups may have mattered.
fn commit(main: &mut Worker<'_>, works: Vec<Work>) -> bool {
    main.regions.flush();
    let mut all: Vec<&Accessed> = works.iter().flat_map(|work| &work.accessed).collect();
    all.sort_by_key(|accessed| accessed.base);
    for region in all.chunk_by(|a, b| a.base == b.base) {
        let Some(index) = main.regions.find(region[0].base) else { return false };
        if region.iter().any(|ours| region.iter().any(|theirs| ours.sees_updates_of(theirs))) {
            return false;
        }
        let earlier = |count| {
            region[..count].iter().map(|it| &it.sets).chain([&main.regions.list[index].accessed])
        };
        if region
            .iter()
            .enumerate()
            .any(|(count, later)| earlier(count).any(|sets| later.conflicts_with(sets)))
        {
            return false;
        }
    }
    for Work { accessed, races } in works {
        let regions: Vec<usize> =
            accessed.iter().filter_map(|it| main.regions.find(it.base)).collect();
        regions.iter().zip(&accessed).for_each(|(&index, it)| main.regions.absorb(index, &it.sets));
        if let (Some(ours), Some(theirs)) = (&mut main.races, races) {
            ours.absorb(theirs, &regions);
        }
    }
    true
}
