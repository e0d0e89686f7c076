//! The device's clock, and how it stands to the host's.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use level_zero_sys::{ze_kernel_timestamp_data_t, ze_kernel_timestamp_result_t};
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
        let epoch = reading + self.epoch.duration_since(origin);
        (epoch.as_nanos() as u64).wrapping_add(time)
    }

    /// The reverse of [`Self::on_host`]. Another process's time from before this clock wraps round.
    pub(crate) fn on_device(&self, on_host: u64) -> u64 {
        on_host.wrapping_sub(self.on_host(0))
    }

    /// What a timer of so many `bits` reads at `time`.
    ///
    /// A full one counts from the system's start, so that processes agree. A narrow one counts from
    /// this clock's, or it would wrap round in the middle of some runs and not others.
    pub(crate) fn ticks(&self, time: u64, bits: u32) -> u64 {
        let time = if bits == u64::BITS { self.on_host(time) } else { time };
        (time / Spec::TIMER_RESOLUTION) & (u64::MAX >> (u64::BITS - bits))
    }

    /// What an event records of work that ran at these `times`, if it has.
    pub(crate) fn kernel_timestamps(
        &self,
        spec: &Spec,
        times: Option<Range<u64>>,
    ) -> ze_kernel_timestamp_result_t {
        let data = times.map_or_else(Default::default, |times| ze_kernel_timestamp_data_t {
            kernelStart: self.ticks(times.start, spec.kernel_timestamp_bits),
            kernelEnd: self.ticks(times.end, spec.kernel_timestamp_bits),
        });
        ze_kernel_timestamp_result_t { global: data, context: data }
    }
}
