//! What the program does, in the terms that the rules judge.

use std::ops::Range;

use level_zero_sys::ze_image_region_t;
use ze_report::ObjectKind;

use crate::names::{Id, Site};
use crate::order::{Access, Blockage, Goal, Hazard, Race, Use, Work};
use crate::tracker::{
    Command, Device, Event, ExecutableGraph, Graph, Image, Kernel, Key, List, Placement, Pool,
    Region, Rows, Shape,
};

/// A way in which memory stops being there for the device.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Release {
    Free,
    Evict,
    Unmap,
}

/// What an address is that lies in no known region.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Outside {
    /// The program's own memory.
    Mapped,
    /// Memory of the driver's that was freed so long ago that its region is forgotten.
    Freed,
    Unmapped,
    /// The driver has addresses that the checker was never told of, and this may be one.
    Unknown,
}

/// What the host does to memory by itself.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Act {
    Read,
    Write,
    /// It has written, and that shows only afterwards.
    Change,
    Free,
    /// It has left the scope of bytes on its stack.
    Leave,
}

impl Act {
    /// The label of its place in a finding.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Read => "read at",
            Self::Write => "written at",
            Self::Free => "freed at",
            Self::Change | Self::Leave => "noticed at",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct HostAccess {
    pub act: Act,
    pub address: usize,
    pub site: Site,
}

/// Why what a finished command wrote may still be in a cache.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Staleness {
    /// No event with host scope came after it.
    NoScope,
    /// The same, on a GPU that has no such cache.
    NoScopeTolerated,
    /// A counter-based one did, which was only queried.
    OnlyQueried,
    /// One did that has a scope only for its waits, on a GPU that flushes only at signals.
    OnlyWaitScope,
}

/// What a [`HostAccess`] has met.
#[derive(Clone, Copy, Debug)]
pub enum HostStep<'a> {
    /// Bytes that a command accesses in this way. It has this `signal`, and the host has not seen it.
    Race { work: &'a Work, device: Access, signal: Option<Id> },
    /// Bytes that a command has written, and that nothing has flushed.
    Unflushed { work: &'a Work, staleness: Staleness },
    /// Addresses in or beside a region that are closed to the host. With none, it was freed long ago.
    Stray { region: Option<&'a Region> },
}

/// Each is judged before it takes effect, but for those that only ordering or running shows.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step<'a> {
    /// A call uses an object, or a list is submitted whose command, `appended` there, does.
    Use {
        id: Id,
        appended: Option<Site>,
    },
    /// A call uses an object of the parent process.
    UseInherited(Id),
    /// A call uses the driver or a device, as named, that only the parent process has initialised.
    UseInheritedRoot(&'static str),
    /// A call is exclusive on an object, and another thread is in such a call.
    Overlap(Id),
    /// A call uses an object in a context.
    UseIn {
        id: Id,
        context: Id,
    },
    /// A call uses an object on a device.
    UseOn {
        id: Id,
        device: Device,
    },
    /// A command of a device that has no peer access names the memory or the image of `owner`.
    PeerAccess {
        owner: Id,
        home: Device,
        device: Device,
    },
    /// The same for a kernel that has turned out to touch the region at `base`.
    IndirectPeerAccess {
        work: &'a Work,
        base: usize,
        home: Device,
    },
    Destroy(Id),
    /// The host resets an event, a fence or a list.
    Reset(Id),
    CreateEvent {
        pool: Key<Pool>,
        index: u32,
    },
    /// A pool ends by `zeEventPoolDestroy`, or else by closing its IPC handle.
    EndPool {
        pool: Key<Pool>,
        is_close: bool,
    },
    ReadTimestamps(Key<Event>),
    /// The host waits for an event, or queries it.
    Await(Key<Event>),

    /// A pointer is given back that should be of an object of this kind. It `is_forgotten` if it is
    /// [`Outside::Freed`].
    Free {
        pointer: usize,
        kind: ObjectKind,
        is_forgotten: bool,
    },
    /// A runtime above the driver is asked to free a pointer.
    FreeAbove(usize),
    /// A range is given back that should be a reservation.
    FreeReservation {
        start: usize,
        size: usize,
    },
    /// The region at `base` is released. With `counts_only_touches`, a kernel that only declares
    /// indirect access is no error.
    Release {
        base: usize,
        how: Release,
        counts_only_touches: bool,
    },
    /// Physical memory is destroyed that is mapped at `base`.
    DestroyMapped {
        physical: Id,
        base: usize,
    },
    EvictImage(Id),
    /// A call names the memory at this address.
    NameMemory(usize),

    /// A command is about to be appended.
    Append(Key<List>),
    /// A command names `size` bytes. `outside` says what they are if no region holds the first.
    Operand {
        command: &'a Command,
        address: usize,
        size: usize,
        outside: Outside,
    },
    /// A command names a region of an image.
    ImageRegion {
        image: Key<Image>,
        region: ze_image_region_t,
    },
    CopyRows {
        to: Rows,
        from: Rows,
    },
    CopyImage {
        to: Shape,
        from: Shape,
    },
    /// The attribute for atomics on the region at this address is about to change.
    SetAtomics(usize),
    Launch {
        kernel: Key<Kernel>,
    },
    /// A command of a list signals an event.
    Signal {
        list: Key<List>,
        event: Key<Event>,
    },
    Clone(Key<List>),
    Close(Key<List>),
    /// A mutable list is asked for the identifier of its next command.
    NameCommand(Key<List>),
    /// The part of a command is updated that this `ze_mutable_command_exp_flag_t` stands for.
    Mutate {
        list: Key<List>,
        command: u64,
        flag: u32,
    },
    /// A list begins to capture, into a new graph or into this one.
    BeginCapture {
        list: Key<List>,
        graph: Option<Key<Graph>>,
    },
    /// A command is appended while some graph is being captured.
    AppendBesideCapture {
        list: Key<List>,
        command: &'a Command,
    },
    /// A call needs a list or an event to be outside any capture, since it waits or runs lists.
    UseLive(Id),
    EndCapture(Key<List>),
    Instantiate(Key<Graph>),
    Replay {
        graph: Key<ExecutableGraph>,
        list: Key<List>,
    },
    /// A list is given to a queue or an immediate list, whose driver may run an open one.
    Execute {
        list: Key<List>,
        placement: &'a Placement,
        runs_open_lists: bool,
    },
    /// A list's commands are about to be submitted.
    Submit(Key<List>),
    /// A fence is given to a queue.
    Fence {
        fence: Id,
        queue: Id,
    },
    /// A command that names reserved addresses is submitted at a site.
    Pages {
        command: &'a Command,
        access: Access,
        range: &'a Range<usize>,
        site: Site,
    },

    /// Ordering has shown a use of an event that leaves its state open.
    Hazard(&'a Hazard),
    Race(&'a Race),
    /// A query of timestamps is ordered, and the signal of one of its events is not before it.
    EarlyQuery(&'a Work),
    /// The history of accesses was full.
    HistoryOverflow,
    /// A kernel has turned out to touch the region at `base`, which it did not name.
    Touch {
        user: &'a Use,
        base: usize,
    },
    /// The host uses memory by itself.
    Host(&'a HostAccess, HostStep<'a>),
    /// A wait at `site`, or a loop of polls, has lasted. It is a finding if the run is cut short now.
    Stalled {
        goal: &'a Goal,
        blockage: &'a Blockage,
        site: Site,
        is_poll: bool,
    },
    /// Nothing can end a wait.
    Stuck {
        goal: &'a Goal,
        blockage: &'a Blockage,
    },
    /// The program ends, or asks what it has made since this tick and not destroyed.
    End {
        since: u64,
    },
}
