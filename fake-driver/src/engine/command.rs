//! A command as a list records it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Bus, SignalRef};
use crate::abi::host_function::HostFunction;
use crate::findings::{Site, symbols};
use crate::memory::Access;
use crate::objects::Id;

/// What a command is called in findings and timelines.
#[derive(Clone)]
pub(crate) enum What {
    /// With its article, as in "a copy".
    Plain(&'static str),
    Kernel(Arc<str>),
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(name) => f.write_str(name),
            Self::Kernel(name) => write!(f, "kernel `{}`", symbols::kernel_name(name)),
        }
    }
}

/// How a command stands to the earlier commands of its queue.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Ordering {
    /// It starts after they have started.
    AfterStart,
    /// It starts after they have finished.
    AfterFinish,
}

type Action = dyn Fn(&mut Bus) + Send + Sync;

pub(crate) struct Command {
    pub what: What,
    pub site: Site,
    pub ordering: Ordering,
    /// Whether it finishes as it starts, so that every later command comes after it.
    pub is_instant: bool,
    pub waits: SmallVec<[SignalRef; 1]>,
    pub signal: Option<SignalRef>,
    pub reset: Option<SignalRef>,
    /// The objects, other than those above, that have to live until it has finished.
    pub uses: SmallVec<[Id; 2]>,
    /// The reserved addresses that it names. What is mapped there counts only at its submission.
    pub pages: Vec<(Access, Range<usize>)>,
    /// For a kernel, its `ze_kernel_indirect_access_flags_t`.
    pub indirect: Option<u32>,
    pub callback: Option<HostFunction>,
    /// Whether it names memory that it may not touch, so that its action is left out.
    pub is_faulty: bool,
    pub action: Option<Box<Action>>,
}

impl Command {
    /// A command that takes time. `what` has its article, as in "a copy".
    pub(crate) fn new(what: &'static str, site: Site) -> Self {
        Self {
            what: What::Plain(what),
            site,
            ordering: Ordering::AfterStart,
            is_instant: false,
            waits: SmallVec::new(),
            signal: None,
            reset: None,
            uses: SmallVec::new(),
            pages: Vec::new(),
            indirect: None,
            callback: None,
            is_faulty: false,
            action: None,
        }
    }

    /// A command that only orders others.
    pub(crate) fn instant(what: &'static str, site: Site, ordering: Ordering) -> Self {
        Self { is_instant: true, ordering, ..Self::new(what, site) }
    }

    /// Sets what it does each time it runs.
    pub(crate) fn action(self, action: impl Fn(&mut Bus) + Send + Sync + 'static) -> Self {
        Self { action: Some(Box::new(action)), ..self }
    }

    /// Whether it signals the same flag as `flag`.
    pub(crate) fn signals(&self, flag: &SignalRef) -> bool {
        self.signal.as_ref().is_some_and(|own| Arc::ptr_eq(&own.signal, &flag.signal))
    }
}
