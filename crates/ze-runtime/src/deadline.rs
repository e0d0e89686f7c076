//! When a wait gives up.

use std::time::{Duration, Instant};

/// How long the runtime waits of its own accord, for memory or for room in a queue. The bound
/// keeps a device that waits for this very thread from hanging it.
const BOUND: Duration = Duration::from_secs(1);
/// How often a longer wait asks whether it may go on.
const SLICE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) fn after(duration: Duration) -> Self {
        Instant::now().checked_add(duration).map_or(Self::Never, Self::At)
    }

    /// For a wait that the user did not ask for.
    pub(crate) fn bounded() -> Self {
        Self::after(BOUND)
    }

    /// For one round of a long wait that must end if the device comes to wait for the host.
    pub(crate) fn slice() -> Self {
        Self::after(SLICE)
    }

    pub(crate) fn remaining(self) -> Duration {
        match self {
            Self::At(instant) => instant.saturating_duration_since(Instant::now()),
            Self::Never => Duration::MAX,
        }
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }
}
