//! Runs groups on several threads, with the outcome of running them in order.
//!
//! The threads try a round of groups in place, each as a fresh worker with an undo log. The round
//! stands if no group made a fault, printed or used a global atomic that cannot be put off, and none
//! touched a byte that another thread or an earlier round wrote, or the reverse. The order of its groups
//! then cannot have mattered. Otherwise it is rolled back, and the rest of the launch runs on one thread.
//!
//! A round ends when no group is left or the logs are full.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use rustc_hash::FxHashMap;

use super::backing::Global;
use super::regions::Accessed;
use super::setup::Setup;
use super::undo::{Log, Round, Undo};
use super::updates;
use super::worker::Worker;
use crate::batch::ByteSet;
use crate::checks::races::{Races, Record};
use crate::{Access, SharedMemory};

/// The steps that repay the start of a thread, and those that it takes on at a time.
const STEPS_PER_THREAD: u64 = 200_000;
const STEPS_PER_SHARE: u64 = 100_000;
/// Logs of more bytes than this for each step cost more than threads save. Stores that are few and far
/// apart make such logs.
const SAVED_PER_STEP: u64 = 64;

thread_local! {
    /// Those of this thread's last launch. Fresh pages for them would cost as much as a dense kernel.
    static SPARE_LOGS: Cell<Vec<Log>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Rounds<'a> {
    /// It is taken once a round has failed, or has not paid.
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
    threads: u64,
    /// The most groups that a thread takes at a time.
    share: u64,
}

/// What one thread did in a round.
struct Work {
    accessed: Vec<Accessed>,
    races: Option<Record>,
    steps: u64,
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
            && main.is_order_free()
        {
            let (left, steps) =
                (groups.end - groups.start, (main.steps / main.finished.max(1)).max(1));
            let steps_left = left.saturating_mul(steps);
            let threads =
                (steps_left / STEPS_PER_THREAD).min(left).min(main.setup.launch.threads as u64);
            if threads < 2 {
                return;
            }
            let proven_origins = main.regions.proven_origins.clone();
            let task = Task {
                setup: main.setup,
                memory,
                proven_origins: &proven_origins,
                round: Round::new(threads, steps_left.saturating_mul(SAVED_PER_STEP)),
                next: AtomicU64::new(groups.start),
                end: groups.end,
                threads,
                share: STEPS_PER_SHARE / steps,
            };
            if self.logs.is_empty() {
                self.logs = SPARE_LOGS.try_with(Cell::take).unwrap_or_default();
            }
            self.logs.resize_with(threads as usize, Log::default);
            let works = task.run(&mut self.logs);
            if task.round.has_failed() || !are_independent(main, &works) {
                roll_back(main, &works, &self.logs);
                self.memory = None;
                return;
            }
            let saved: u64 = self.logs.iter().map(|log| log.size() as u64).sum();
            if saved > SAVED_PER_STEP * works.iter().map(|work| work.steps).sum::<u64>() {
                self.memory = None;
            }
            commit(main, works);
            updates::apply(self.logs.iter().map(|log| &log.updates), &mut main.regions);
            groups.start = task.next.into_inner();
        }
    }
}

impl Drop for Rounds<'_> {
    fn drop(&mut self) {
        if !self.logs.is_empty() && Log::can_be_kept(&self.logs) {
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
        worker.regions.is_trying = true;
        worker.undo = Some(Undo::new(&self.round, std::mem::take(log)));
        let mut groups = 0..0;
        while !self.round.has_failed() {
            if groups.is_empty() && !worker.undo.as_ref().is_some_and(Undo::is_full) {
                groups = self.take_share(worker.finished);
            }
            if groups.is_empty() {
                break;
            }
            if worker.run_next(&mut groups).is_err()
                || !worker.is_order_free()
                || worker.undo.as_ref().is_some_and(Undo::should_stop)
            {
                self.round.fail();
            }
        }
        *log = worker.undo.map(|undo| undo.log).unwrap_or_default();
        Work {
            accessed: worker.regions.into_accessed(),
            races: worker.races.map(Races::into_record),
            steps: worker.steps,
        }
    }

    /// The next groups for a thread that has `finished` so many.
    ///
    /// A share cannot be given back, so the first are small: no log should grow far past its part.
    /// Shares shrink again towards the end, so that the threads finish together.
    fn take_share(&self, finished: u64) -> Range<u64> {
        let most = self.share.min(finished / 2);
        let end_of = |start: u64| {
            let count = most.min((self.end - start) / (2 * self.threads)).max(1);
            self.end.min(start.saturating_add(count))
        };
        let start = self.next.update(Ordering::Relaxed, Ordering::Relaxed, end_of);
        start..end_of(start)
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

/// Whether the order of a round's groups cannot have mattered.
fn are_independent(main: &mut Worker<'_>, works: &[Work]) -> bool {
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
    true
}

/// Adds a round to the launch.
fn commit(main: &mut Worker<'_>, works: Vec<Work>) {
    for Work { accessed, races, .. } in works {
        let regions: Vec<usize> =
            accessed.iter().filter_map(|it| main.regions.find(it.base)).collect();
        regions.iter().zip(accessed).for_each(|(&index, it)| main.regions.absorb(index, it.sets));
        if let (Some(ours), Some(theirs)) = (&mut main.races, races) {
            ours.absorb(theirs, &regions);
        }
    }
}

fn roll_back(main: &mut Worker<'_>, works: &[Work], logs: &[Log]) {
    let mut written = FxHashMap::<u64, ByteSet>::default();
    for Accessed { base, sets } in works.iter().flat_map(|work| &work.accessed) {
        written.entry(*base).or_default().absorb(sets[Access::Write as usize].clone());
    }
    logs.iter().for_each(|log| log.roll_back(&written, &mut main.regions));
}
