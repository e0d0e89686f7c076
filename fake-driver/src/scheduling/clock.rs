//! The device's clock, and how it stands to the host's.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ze_validate::system::threads::read_clock;

use crate::profile::Spec;

/// One reading of two clocks, so that a moment converts to the same number every time.
static ORIGIN: LazyLock<(Instant, Duration)> =
    LazyLock::new(|| (Instant::now(), read_clock(libc::CLOCK_MONOTONIC_RAW)));

/// It counts nanoseconds from its making.
pub(crate) struct DeviceClock {
    epoch: Instant,
    latest: u64,
}

impl DeviceClock {
    pub(crate) fn new() -> Self {
        LazyLock::force(&ORIGIN);
        Self { epoch: Instant::now(), latest: 0 }
    }

    /// Every reading is at least one tick after the last.
    #[inline]
    pub(crate) fn now(&mut self) -> u64 {
        let elapsed = self.epoch.elapsed().as_nanos() as u64;
        self.latest = elapsed.max(self.latest + Spec::TIMER_RESOLUTION);
        self.latest
    }

    pub(crate) fn instant(&self, time: u64) -> Instant {
        self.epoch + Duration::from_nanos(time)
    }

    /// `time` on `CLOCK_MONOTONIC_RAW`, which Intel's driver reports as the host's clock.
    pub(crate) fn on_host(&self, time: u64) -> u64 {
        let (origin, reading) = *ORIGIN;
        (reading + self.instant(time).duration_since(origin)).as_nanos() as u64
    }
}
