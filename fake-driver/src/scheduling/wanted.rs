//! The commands that are to run, and the kernels that some of them wait for.
//!
//! A command is wanted together with all that it needs, and ranks agree with every dependency. So the
//! wanted command of the lowest rank can run, unless it follows a kernel that is running.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use ze_validate::names::What;
use ze_validate::order::Work;
use ze_validate::system::threads::{self, CpuTimer};

use super::ready::Job;

/// A kernel that takes less processor time than this is short.
const SHORT: Duration = Duration::from_millis(25);

/// The lowest rank is the greatest.
struct Ranked(u64, Job);

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Ranked {}

pub(crate) struct Running {
    work: Arc<Work>,
    pub since: Instant,
    /// The token and the timer of its thread. `None` until a worker has picked it up.
    thread: Option<(usize, CpuTimer)>,
}

impl Running {
    pub(crate) fn processor_time(&self) -> Duration {
        self.thread.map_or(Duration::ZERO, |(_, timer)| timer.elapsed())
    }

    pub(crate) fn is_on_this_thread(&self) -> bool {
        self.thread.is_some_and(|(token, _)| token == threads::token())
    }
}

#[derive(Default)]
pub(super) struct Wanted {
    queue: BinaryHeap<Ranked>,
    running: Vec<Running>,
    /// Taken from the queue because they follow a running kernel. They go back when one ends.
    behind: Vec<Ranked>,
    /// Those of them that only Intel's driver would hold back. No clock tells what follows these.
    stalled: Vec<Arc<Work>>,
    /// What all the kernels that have ended took.
    processor_time: Duration,
    /// The names of the kernels whose last run was short.
    short: FxHashSet<Arc<str>>,
}

impl Wanted {
    pub(super) fn add(&mut self, job: Job) {
        self.queue.push(Ranked(job.work.rank().unwrap_or_default(), job));
    }

    /// Whether [`Self::next`] has anything to look at.
    #[inline]
    pub(super) fn has_any(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn running(&self) -> &[Running] {
        &self.running
    }

    /// What all kernels have taken so far.
    pub(super) fn processor_time(&self) -> Duration {
        self.running.iter().map(Running::processor_time).sum::<Duration>() + self.processor_time
    }

    pub(super) fn was_short(&self, kernel: &Work) -> bool {
        matches!(&kernel.origin.what, What::Kernel(name) if self.short.contains(name))
    }

    /// Takes a command that can run now. A kernel counts as running from here on.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Job> {
        loop {
            let ranked = self.queue.pop()?;
            if !self.running.is_empty() && self.has_to_wait(&ranked.1.work) {
                self.behind.push(ranked);
                continue;
            }
            let Ranked(_, job) = ranked;
            if job.is_kernel() {
                let work = Arc::clone(&job.work);
                self.running.push(Running { work, since: Instant::now(), thread: None });
            }
            return Some(job);
        }
    }

    fn has_to_wait(&mut self, work: &Arc<Work>) -> bool {
        let Some(clock) = work.clock() else { return true };
        let mut kernels = self.running.iter().map(|it| &it.work);
        if kernels.clone().any(|kernel| kernel.has_finished_for(clock))
            || self.stalled.iter().any(|stalled| stalled.has_started_for(clock))
        {
            return true;
        }
        let is_stalled =
            kernels.any(|it| it.timeline == work.timeline && it.position <= work.after_in_practice);
        self.stalled.extend(is_stalled.then(|| Arc::clone(work)));
        is_stalled
    }

    /// Notes that the calling thread runs `kernel`.
    pub(super) fn begin(&mut self, kernel: &Arc<Work>) {
        if let Some(running) = self.running.iter_mut().find(|it| Arc::ptr_eq(&it.work, kernel)) {
            running.thread = Some((threads::token(), CpuTimer::start()));
        }
    }

    pub(super) fn end(&mut self, kernel: &Arc<Work>) {
        for ended in self.running.extract_if(.., |it| Arc::ptr_eq(&it.work, kernel)) {
            let time = ended.processor_time();
            self.processor_time += time;
            match &kernel.origin.what {
                What::Kernel(name) if time < SHORT => _ = self.short.insert(Arc::clone(name)),
                What::Kernel(name) => _ = self.short.remove(name),
                What::Plain(_) => {}
            }
        }
        self.queue.extend(self.behind.drain(..));
        self.stalled.clear();
    }
}
