//! What the layer asks of the driver below it, besides passing calls on.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use crate::checker::{Call, Outcome};
use crate::names::Id;
use crate::order::{Goal, Ordered, Target, Targets, Work};
use crate::rules::Outside;
use crate::tracker::{Command, Device, Image, MemoryKind, QueueGroup, Signature, Submission};

/// What a handle is to the driver.
#[derive(Clone, Copy, Debug)]
pub enum Identity {
    /// An object, which may be dead.
    Object(Id),
    Driver,
    Device,
    /// A part of a device, such as a "fan".
    Part(&'static str),
    /// Nothing that the driver made.
    Foreign,
    /// Perhaps something that the driver made in a call that did not come through the checker.
    Untracked,
}

/// Something that not every driver has.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Feature {
    InOrderLists,
    ListSynchronize,
    BlockingFree,
    DeferredFree,
    CounterBasedEvents,
    MutableLists,
    Graphs,
    /// Commands and kernels reach all of the program's own memory.
    SharedSystemMemory,
    /// Each device reaches the memory of the others.
    PeerAccess,
    /// Executing a list that is not closed.
    OpenLists,
}

/// What a device can do. What the driver does not tell is not checked.
#[derive(Debug, Default)]
pub struct Limits {
    pub queue_groups: Vec<QueueGroup>,
    pub max_group_size: Option<u32>,
    pub images: Option<ImageLimits>,
}

/// The most pixels along each axis of an image, by its type.
#[derive(Clone, Copy, Debug)]
pub struct ImageLimits {
    pub(super) buffer: u64,
    pub(super) line: u64,
    pub(super) plane: u64,
    pub(super) volume: u64,
    pub(super) layers: u64,
}

impl ImageLimits {
    /// `None` for a device that has no images.
    pub fn of(properties: ze_device_image_properties_t) -> Option<Self> {
        (properties.maxImageDims1D > 0).then(|| Self {
            buffer: properties.maxImageBufferSize,
            line: properties.maxImageDims1D.into(),
            plane: properties.maxImageDims2D.into(),
            volume: properties.maxImageDims3D.into(),
            layers: properties.maxImageArraySlices.into(),
        })
    }
}

/// How long a wait may take.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Deadline {
    /// It is a poll.
    Now,
    At(Instant),
    Never,
}

impl Deadline {
    /// A timeout of a day or more is meant as no limit too.
    const ENDLESS: Duration = Duration::from_secs(24 * 60 * 60);

    #[inline]
    pub(super) fn after(nanoseconds: u64) -> Self {
        match Duration::from_nanos(nanoseconds) {
            Duration::ZERO => Self::Now,
            timeout if timeout >= Self::ENDLESS => Self::Never,
            timeout => Self::At(Instant::now() + timeout),
        }
    }

    /// The time that is left, or `None` once it has passed.
    pub fn remaining(self) -> Option<Duration> {
        match self {
            Self::Now => None,
            Self::At(moment) => moment.checked_duration_since(Instant::now()),
            Self::Never => Some(Duration::MAX),
        }
    }
}

/// A region that the program has given back.
#[derive(Debug)]
pub struct Ended {
    pub range: Range<usize>,
    /// The commands that name it and may not have run.
    pub users: Vec<Target>,
    /// Kernels that were submitted between these ticks may reach it without naming it.
    pub reachable: Range<u64>,
}

/// The state of a driver, under the checker's lock.
///
/// A real driver needs little more than its functions, so most methods do nothing unless a simulator
/// overrides them. Those that take a [`Call`] may give up the lock where they say so.
pub trait Driver: Send + Sized + 'static {
    /// Whether it makes nothing behind the checker's back, and reuses no handle or address unasked.
    const IS_EXHAUSTIVE: bool = false;
    /// Whether it can be given a call that a finding has shown to be dangerous.
    const SURVIVES_MISUSE: bool = false;
    /// Whether it calls [`ran`](super::ordering::ran) for every command that it runs.
    const REPORTS_RUNS: bool = false;

    /// The state for a child process.
    fn for_child(&mut self) -> Self;

    fn identify(&self, handle: usize) -> Identity;

    /// Whether `handle` can be the driver's own.
    fn accepts_driver(&mut self, handle: usize) -> bool;

    /// `None` if `handle` is no device.
    fn device(&mut self, handle: usize) -> Option<Device>;

    fn limits(&mut self, device: Device) -> &Limits;

    fn has(&self, feature: Feature) -> bool;

    /// Ends a call of a function that neither it nor the layer has anything for.
    fn lacks_function(call: &mut Call<Self>) -> ze_result_t {
        call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the driver lacks this function")
    }

    /// Refuses or reports a structure of this type in a `pNext` chain, if it would not heed it.
    fn accept_extension(_call: &mut Call<Self>, _stype: ze_structure_type_t) -> Outcome {
        Ok(())
    }

    /// The handle of the new object `id`, for which the driver's function has `written` this.
    fn adopt(call: &mut Call<Self>, id: Id, written: usize) -> usize;

    /// What it knows of the kernel that it has just made, and `written` the handle of.
    fn signature(
        call: &mut Call<Self>,
        module: Id,
        name: &str,
        written: ze_kernel_handle_t,
    ) -> Outcome<Signature>;

    /// The flags and the number of slots of a pool that it has opened from an IPC handle.
    fn opened_pool(&self, _pool: Id) -> Option<(u32, u32)> {
        None
    }

    /// The addresses and the kind of the memory that it has opened from an IPC handle.
    fn opened_memory(
        call: &mut Call<Self>,
        context: Id,
        address: usize,
    ) -> Option<(Range<usize>, MemoryKind)>;

    /// An address for the `size` bytes of a new image. It may give up the lock.
    fn place_image(
        call: &mut Call<Self>,
        desc: &ze_image_desc_t,
        device: Device,
        size: usize,
    ) -> Outcome<usize>;

    /// The end of the addresses after a new region that are sure to stay unused.
    fn gap_end(&self, range: &Range<usize>) -> usize {
        range.end.max(range.start + 1)
    }

    /// What `size` bytes at `address` are, which no region holds.
    fn locate(address: usize, size: usize) -> Outside;

    /// Takes back a region, and calls `Regions::forget` when it may reuse the addresses.
    fn release(call: &mut Call<Self>, ended: Ended);

    /// Takes the physical memory away from the reserved region at `base`.
    fn withdraw_pages(_call: &mut Call<Self>, _base: usize) {}

    /// Refuses an image that is about to become a kernel's argument, if the driver would.
    fn accept_image(_call: &mut Call<Self>, _image: &Image) -> Outcome {
        Ok(())
    }

    /// Refuses a command that is about to be appended, if the driver would.
    fn accept(_call: &mut Call<Self>, _command: &Command) -> Outcome {
        Ok(())
    }

    fn submitted(&mut self, _work: &Arc<Work>, _submission: &Submission) {}

    /// A command has been ordered, after all that it has to follow.
    fn ordered(&mut self, _ordered: Ordered<Submission>) {}

    /// The device's clock in nanoseconds, if that costs nothing to read.
    fn now(&mut self) -> u64 {
        0
    }

    /// Waits for `goal`, and gives the commands that the host has then seen. It gives `None` if the
    /// goal is blocked and the layer is to sleep. It may give up the lock.
    fn wait(call: &mut Call<Self>, goal: &Goal, deadline: Deadline) -> Outcome<Option<Targets>>;

    /// Finishes `target`, which is ordered, if it can do so unasked. It may give up the lock.
    fn drain(_call: &mut Call<Self>, _target: &Target) -> bool {
        false
    }

    /// Runs every ordered command, so that what its kernels touch is known. It may give up the lock.
    fn run_ready(_call: &mut Call<Self>) {}

    /// Like [`Self::run_ready`] as the program ends, when its heap and stacks are not to be written.
    fn wind_down(_call: &mut Call<Self>) {}

    /// Whether the device is in the middle of something long, after which a thread may go on.
    fn is_busy(&self) -> bool;

    /// How many threads it has that will do nothing unless the program does.
    fn idle_threads(&self) -> usize {
        0
    }

    /// Whether an event or a fence is signalled although nothing that the checker saw has done that.
    fn is_signalled_unseen(_call: &mut Call<Self>, _id: Id) -> bool {
        false
    }

    /// The device has been lost for good.
    fn lose(_call: &mut Call<Self>) {}

    /// Come before each handler, and after it. They may give up the lock.
    fn begin_call(_call: &mut Call<Self>) {}
    fn end_call(_call: &mut Call<Self>) {}
}

/// Fails, with no finding, as a driver that lacks `feature` does.
pub fn require<D: Driver>(call: &mut Call<D>, feature: Feature) -> Outcome {
    if call.driver.has(feature) {
        return Ok(());
    }
    let cause = format!("this driver lacks the capability {feature:?}");
    Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, &cause))
}
