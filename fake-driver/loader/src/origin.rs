//! Which test, and which lines of a script, the process is in.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ze_report::{Finding, Frame};

use crate::per_process::PerProcess;
use crate::{environment, python};

static HISTORY: PerProcess<Mutex<History>> = PerProcess::new();

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(crate) test: Option<Arc<str>>,
    pub(crate) script: Vec<Frame>,
}

/// Objects that are created after this checkpoint, and before the next mark's, have this origin.
pub(crate) type Mark = (u64, Arc<Origin>);

struct History {
    test: Option<Arc<str>>,
    marks: Vec<Mark>,
    /// Each origin once, since a loop makes the same marks again and again.
    origins: HashSet<Arc<Origin>>,
}

fn lock() -> MutexGuard<'static, History> {
    let start = || {
        let test = environment::test().map(Arc::from);
        let first = Arc::new(Origin { test: test.clone(), script: Vec::new() });
        Mutex::new(History { test, marks: vec![(0, first)], origins: HashSet::new() })
    };
    HISTORY.get_or_init(start).lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn current() -> Origin {
    let test = lock().test.clone();
    Origin { test, script: python::frames() }
}

pub(crate) fn set_test(name: Option<&str>, checkpoint: u64) {
    let test = name.map(Arc::from);
    lock().test.clone_from(&test);
    mark(Origin { test, script: Vec::new() }, checkpoint);
}

/// Gives `origin` to the objects that are created from `checkpoint` on.
pub(crate) fn mark(origin: Origin, checkpoint: u64) {
    let History { marks, origins, .. } = &mut *lock();
    if marks.last().is_none_or(|(since, last)| **last != origin && *since <= checkpoint) {
        let origin = origins.get(&origin).cloned().unwrap_or_else(|| Arc::new(origin));
        origins.insert(origin.clone());
        marks.push((checkpoint, origin));
    }
}

/// The marks from `checkpoint` on. The first is at that very checkpoint.
pub(crate) fn marks_since(checkpoint: u64) -> Vec<Mark> {
    let marks = &lock().marks;
    let first = marks.partition_point(|(since, _)| *since <= checkpoint) - 1;
    Vec::from_iter(marks[first..].iter().map(|(since, it)| (checkpoint.max(*since), it.clone())))
}

impl Origin {
    pub(crate) fn stamp(&self, mut finding: Finding) -> Finding {
        finding.test = self.test.as_deref().map(str::to_owned);
        finding.with_site("in Python at", self.script.clone())
    }
}
