//! A program as data. Queues, events, lists and buffers are numbered in the order of their making.

/// The bytes in a buffer. A `u128` has a bit for each.
pub(super) const SIZE: usize = 128;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum QueueKind {
    /// A queue that executes regular lists. The others are immediate lists.
    Regular,
    Ordinary,
    InOrder,
    Synchronous,
    CopyEngine,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum EventKind {
    Plain,
    Scoped,
    Timestamped,
    CounterBased,
    Fence { queue: usize },
}

/// `height` runs of `width` bytes, `pitch` apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rows {
    pub buffer: usize,
    pub start: usize,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

impl Rows {
    pub(super) fn bytes(self) -> u128 {
        let row = (u128::MAX >> (SIZE - self.width)) << self.start;
        (0..self.height).fold(0, |bytes, index| bytes | row << (index * self.pitch))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Fill(Rows),
    Copy {
        to: Rows,
        from: Rows,
    },
    CopyRegion {
        to: Rows,
        from: Rows,
    },
    /// A kernel that copies one byte for each work-item.
    Gather {
        to: Rows,
        from: Rows,
    },
    /// A kernel that increments one word atomically.
    Count(Rows),
    Timestamp(Rows),
    Barrier,
    Signal,
    Wait,
    Reset(usize),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Atomic,
}

impl Operation {
    pub(super) fn accesses(self) -> Vec<(Access, Rows)> {
        match self {
            Self::Fill(to) | Self::Timestamp(to) => vec![(Access::Write, to)],
            Self::Copy { to, from } | Self::CopyRegion { to, from } | Self::Gather { to, from } => {
                vec![(Access::Write, to), (Access::Read, from)]
            }
            Self::Count(word) => vec![(Access::Atomic, word)],
            Self::Barrier | Self::Signal | Self::Wait | Self::Reset(_) => Vec::new(),
        }
    }

    pub(super) fn is_kernel(self) -> bool {
        matches!(self, Self::Gather { .. } | Self::Count(_))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Command {
    pub operation: Operation,
    pub signal: Option<usize>,
    pub waits: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum FreePolicy {
    AtOnce,
    Blocking,
    Deferred,
}

/// One thing that the host does.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Append {
        queue: usize,
        command: Command,
    },
    /// Makes a regular list, and closes it.
    Record {
        is_in_order: bool,
        commands: Vec<Command>,
    },
    Execute {
        queue: usize,
        lists: Vec<usize>,
        fence: Option<usize>,
    },
    Signal(usize),
    Reset(usize),
    Wait(usize),
    /// A wait that may give up at once, and then has done nothing.
    Poll(usize),
    Synchronize(usize),
    SynchronizeDevice,
    Allocate,
    Free(usize, FreePolicy),
}
