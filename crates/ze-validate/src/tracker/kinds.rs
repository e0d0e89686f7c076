//! What is known of an object of each kind.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ze_report::ObjectKind;

use super::blocks::Blocks;
use super::command::Command;
use super::graph::{ExecutableGraph, Graph};
use super::image::{Image, Sampler};
use super::imports::Import;
use super::kernel::Kernel;
use super::mutable::MutableCommands;
use super::placement::Placement;
use super::regions::{Device, MemoryKind};
use crate::names::Id;
use crate::order::SignalState;

/// The part of an object that depends on its kind.
pub trait Tracked: Sized {
    const KIND: ObjectKind;

    fn into_body(self) -> Body;
    fn of(body: &Body) -> Option<&Self>;
    fn of_mut(body: &mut Body) -> Option<&mut Self>;
}

macro_rules! bodies {
    ($($kind:ident: $type:ident as $stored:ty,)*) => {
        /// Events come and go by the million, so the larger and rarer kinds are boxed.
        #[derive(Debug)]
        pub enum Body {
            $($kind($stored),)*
        }

        $(impl Tracked for $type {
            const KIND: ObjectKind = ObjectKind::$kind;

            #[inline]
            fn into_body(self) -> Body {
                Body::$kind(self.into())
            }

            #[inline]
            fn of(body: &Body) -> Option<&Self> {
                if let Body::$kind(it) = body { Some(it) } else { None }
            }

            #[inline]
            fn of_mut(body: &mut Body) -> Option<&mut Self> {
                if let Body::$kind(it) = body { Some(it) } else { None }
            }
        })*
    };
}

bodies! {
    Context: Context as Context,
    Queue: Queue as Box<Queue>,
    Module: Module as Module,
    Kernel: Kernel as Box<Kernel>,
    EventPool: Pool as Box<Pool>,
    CommandList: List as Box<List>,
    Event: Event as Event,
    Fence: Fence as Fence,
    Image: Image as Box<Image>,
    Sampler: Sampler as Sampler,
    Memory: Allocation as Allocation,
    BuildLog: BuildLog as BuildLog,
    VirtualMemory: Reservation as Reservation,
    PhysicalMemory: Physical as Box<Physical>,
    IpcMemory: IpcMemory as IpcMemory,
    ImportedMemory: Import as Import,
    Graph: Graph as Box<Graph>,
    ExecutableGraph: ExecutableGraph as Box<ExecutableGraph>,
}

/// The devices that something was made for, each with its relatives. None means all.
#[derive(Debug, Default)]
pub struct Visibility(pub Vec<Device>);

impl Visibility {
    #[inline]
    pub(crate) fn includes(&self, device: Device) -> bool {
        self.0.is_empty() || self.0.iter().any(|own| own.is_related_to(device))
    }
}

#[derive(Debug, Default)]
pub struct Context {
    pub devices: Visibility,
}

/// The rest of a `ze_command_queue_desc_t`.
#[derive(Clone, Copy, Debug)]
pub struct QueueOptions {
    pub index: u32,
    pub flags: u32,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
}

#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub placement: Placement,
    pub options: QueueOptions,
}

#[derive(Clone, Debug)]
pub struct List {
    pub placement: Placement,
    /// `None` for a regular list.
    pub immediate: Option<QueueOptions>,
    /// The `ze_command_list_flags_t` of a regular list.
    pub flags: u32,
    pub is_in_order: bool,
    pub is_closed: bool,
    /// What a regular list has recorded.
    pub commands: Vec<Arc<Command>>,
    /// `None` unless it was made mutable.
    pub mutable: Option<Box<MutableCommands>>,
}

#[derive(Debug)]
pub struct Pool {
    pub flags: u32,
    pub count: u32,
    /// The `ze_event_counter_based_flags_t` of its events, if they are counter-based.
    pub counter_based: Option<u32>,
    pub devices: Visibility,
    /// Whether another process made it.
    pub is_opened: bool,
    /// The live events by index. There are more than one only after a finding.
    pub slots: FxHashMap<u32, SmallVec<[Id; 1]>>,
}

impl Pool {
    /// The live event that has `index`.
    #[inline]
    pub(crate) fn holder(&self, index: u32) -> Option<Id> {
        self.slots.get(&index)?.first().copied()
    }
}

#[derive(Debug)]
pub struct Event {
    /// Made when it is first needed, so that a spare event costs little.
    pub state: OnceCell<Arc<SignalState>>,
    /// Its pool and its index there.
    pub slot: Option<(Id, u32)>,
    /// Its `ze_event_scope_flags_t` for a signal and for a wait.
    pub scopes: (u32, u32),
    pub has_timestamps: bool,
    /// Its `ze_event_counter_based_flags_t`, if it is counter-based.
    pub counter_based: Option<u32>,
}

impl Event {
    /// Whether a host that has seen it also sees what was written before it.
    #[inline]
    pub fn has_host_scope(&self) -> bool {
        (self.scopes.0 | self.scopes.1) & ZE_EVENT_SCOPE_FLAG_HOST != 0
    }

    /// Whether signalling it flushes anything.
    #[inline]
    pub(crate) fn has_signal_scope(&self) -> bool {
        self.scopes.0 != 0
    }
}

#[derive(Debug)]
pub struct Fence {
    pub state: Arc<SignalState>,
}

#[derive(Debug)]
pub struct Module {
    pub device: Device,
}

#[derive(Debug)]
pub struct BuildLog;

/// What `zeMemAllocDevice`, `zeMemAllocHost` or `zeMemAllocShared` made.
#[derive(Debug)]
pub struct Allocation {
    pub kind: MemoryKind,
    pub size: usize,
    pub blocks: Blocks,
    /// Its `ze_memory_atomic_attr_exp_flags_t`, once the program has set them.
    pub atomics: Option<u32>,
}

/// What `zeMemOpenIpcHandle` made.
#[derive(Debug)]
pub struct IpcMemory;

/// What `zeVirtualMemReserve` made.
#[derive(Debug)]
pub struct Reservation {
    pub range: Range<usize>,
}

/// What `zePhysicalMemCreate` made.
#[derive(Debug)]
pub struct Physical {
    pub size: usize,
    /// `None` for host memory.
    pub device: Option<Device>,
    /// Every range that it is mapped at, and some that it no longer is.
    pub ranges: Vec<Range<usize>>,
}
