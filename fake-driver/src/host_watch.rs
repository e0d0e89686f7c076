//! What is kept to catch the host's own accesses: plain data, which `host` works on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use ze_guard::{Index, Watch};
use ze_validate::names::Id;
use ze_validate::order::{Clock, Work};
use ze_validate::rules::Staleness;
use ze_validate::tracker::{Operation, Submission};

use crate::memory::Block;

/// The claims of the one instance in a process that watches the host.
pub(crate) static CLAIMS: Index = Index::new();

/// The command that has a claim.
#[derive(Clone)]
pub(crate) struct User {
    pub work: Arc<Work>,
    /// The event that it signals.
    pub signal: Option<Id>,
    /// The commands at or after it that flush its writes to the host. Filled as they run.
    pub flushes: SmallVec<[Flush; 1]>,
}

#[derive(Clone)]
pub(crate) struct Flush {
    pub work: Arc<Work>,
    /// Why this GPU may flush nothing there, though the specification says that it does.
    pub staleness: Option<Staleness>,
}

impl User {
    pub(crate) fn new(work: &Arc<Work>, submission: &Submission) -> Self {
        let signal = submission.command.links.signal.as_ref().map(|signal| signal.id);
        Self { work: Arc::clone(work), signal, flushes: SmallVec::new() }
    }

    /// Whether it is `work`, or finishes before that starts.
    pub(crate) fn is_at_or_before(&self, work: &Arc<Work>) -> bool {
        Arc::ptr_eq(&self.work, work)
            || work.clock().is_some_and(|it| self.work.has_finished_for(it))
    }

    pub(crate) fn seen_flushes(&self, host: &Clock) -> impl Iterator<Item = &Flush> {
        self.flushes.iter().filter(|flush| flush.work.has_finished_for(host))
    }
}

pub(crate) type Pending = (Arc<Work>, Submission);

pub(crate) struct HostWatch {
    pub watch: Watch<User>,
    /// Filled by submitting, and drained as the call ends.
    pub submitted: Vec<Pending>,
    /// The commands that are ordered and have yet to claim the bytes that they name, by their ticks.
    pub unclaimed: BTreeMap<u64, Pending>,
    /// Filled by ordering, and drained as the call ends.
    pub new_kernels: Vec<Pending>,
    /// The kernels that were started at their submission, from the oldest that has not finished.
    pub early_kernels: VecDeque<Arc<Work>>,
    /// The names of kernels that were not worth waiting for.
    pub slow_kernels: FxHashSet<String>,
    /// The ticks of the commands that may have run early, and that no poll has asked about.
    pub unasked: Range<u64>,
    /// The ticks of the commands whose memory the host has taken back. They write none of the host's.
    pub abandoned: FxHashSet<u64>,
    /// The tracker's progress when the claims were last compared with it.
    pub progress: (u64, u64),
    /// Whether a wait since then has flushed all that the host has seen.
    pub has_flushed: bool,
    /// The live blocks that have a pattern after them, and the one that was checked last.
    pub fenced: BTreeSet<usize>,
    pub last_checked: usize,
    /// Device memory that was opened to let an access go on. The next call closes it.
    pub opened: Vec<(Arc<Block>, Range<usize>)>,
    /// The limits that have been reported.
    pub limits: Vec<&'static str>,
}

impl HostWatch {
    pub(crate) fn new() -> Self {
        Self {
            watch: Watch::new(&CLAIMS),
            submitted: Vec::new(),
            unclaimed: BTreeMap::new(),
            new_kernels: Vec::new(),
            early_kernels: VecDeque::new(),
            slow_kernels: FxHashSet::default(),
            unasked: 0..0,
            abandoned: FxHashSet::default(),
            progress: (0, 0),
            has_flushed: false,
            fenced: BTreeSet::new(),
            last_checked: 0,
            opened: Vec::new(),
            limits: Vec::new(),
        }
    }

    pub(crate) fn ordered(&mut self, work: &Arc<Work>, submission: &Submission) {
        let pending = || (Arc::clone(work), submission.clone());
        match submission.operation() {
            Operation::Nothing | Operation::HostFunction(_) => {}
            Operation::Launch(_) => self.new_kernels.push(pending()),
            _ => drop(self.unclaimed.insert(work.submitted, pending())),
        }
    }

    /// Whether a kernel that may reach the host's memory is under way. It may be talking to the host.
    pub(crate) fn has_early_kernels(&mut self) -> bool {
        while self.early_kernels.pop_front_if(|kernel| kernel.times().is_some()).is_some() {}
        !self.early_kernels.is_empty()
    }

    /// Whether results that exist are being kept from the host.
    pub(crate) fn is_holding_back(&self) -> bool {
        !self.unasked.is_empty() || self.watch.is_withholding()
    }
}
