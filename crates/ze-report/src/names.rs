//! The stable names that reports and suppression files use.

use std::str::FromStr;
use std::{error, fmt};

use serde::{Deserialize, Serialize};

/// Defines an enum whose variants each have one stable name, for text and for serde alike.
macro_rules! named_enum {
    (
        $(#[$doc:meta])* $type:ident, $what:literal:
        $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$variant_doc])* #[serde(rename = $name)] $variant,)*
        }

        impl $type {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The stable name.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(name: &str) -> Result<Self, UnknownName> {
                match name {
                    $($name => Ok(Self::$variant),)*
                    _ => Err(UnknownName { what: $what, name: name.into(), known: &[$($name,)*] }),
                }
            }
        }
    };
}

named_enum! {
    /// A kind of mistake.
    Rule, "rule":
    /// An object was still alive at the end.
    Leak = "leak",
    /// An object was destroyed or freed twice.
    DoubleDestroy = "double-destroy",
    /// A dead handle or freed memory was used.
    UseAfterDestroy = "use-after-destroy",
    /// An object was destroyed before the host had seen all its uses complete.
    DestroyInFlight = "destroy-in-flight",
    /// Memory was freed, evicted or unmapped before the host had seen all its uses complete.
    FreeInFlight = "free-in-flight",
    /// An event, fence or list was reset with a signaller, waiter or run pending.
    ResetInFlight = "reset-in-flight",
    /// A pool, queue or module was destroyed before its events, fences or kernels.
    ParentBeforeChild = "parent-before-child",
    /// An interior or foreign pointer was freed.
    InvalidFree = "invalid-free",
    /// A handle, flag, size, index or alignment that the specification forbids.
    InvalidArgument = "invalid-argument",
    /// A command list was appended to or submitted in the wrong state.
    ListState = "list-state",
    /// Two live events share one index of a pool.
    EventSlotInUse = "event-slot-in-use",
    /// The objects of one operation are not of one context, queue or device.
    WrongContext = "wrong-context",
    /// A command or kernel ran past an allocation.
    OutOfBounds = "out-of-bounds",
    /// Two commands touch the same bytes, one writes, and nothing orders them.
    DataRace = "data-race",
    /// An endless wait that nothing can end.
    Deadlock = "deadlock",
    /// Two threads were inside calls that are exclusive on one handle.
    ConcurrentUse = "concurrent-use",
    /// A child process used its parent's handle.
    UsedAfterFork = "used-after-fork",
    /// A kernel reached memory that is not an argument, resident or covered by its flags.
    NotResident = "not-resident",
    /// Only part of a group or sub-group reached an operation for all, or a lane read an absent one.
    BarrierDivergence = "barrier-divergence",
    /// A kernel passed the step limit.
    EndlessKernel = "endless-kernel",
    /// A context was destroyed before objects in it.
    ContextBeforeChild = "context-before-child",
    /// An ordinary event was signalled twice.
    SignalWithoutReset = "signal-without-reset",
    /// A descriptor has the wrong `stype`.
    WrongStype = "wrong-stype",
    /// The program needs something that the fake lacks, so the verdict is partial.
    Unsupported = "unsupported",
    /// A limit cut checking or reporting short. It is an error if findings may have been lost.
    Incomplete = "incomplete",
    /// A kernel's argument has another type than its parameter.
    ArgumentType = "argument-type",
    /// A kernel wrote through an argument that was passed as read-only.
    ReadOnlyWrite = "read-only-write",
    /// Two work-items of a launch touch the same bytes, one writes, and nothing orders them.
    KernelRace = "kernel-race",
    /// A kernel used a value that nothing had written.
    UninitializedRead = "uninitialized-read",
    /// A kernel's address lacks the alignment that its instruction states.
    MisalignedAccess = "misaligned-access",
    /// A kernel did what the device's memory access capabilities deny.
    UnsupportedAccess = "unsupported-access",
    /// The host used bytes that a command was using, before a wait had seen it finish.
    HostRace = "host-race",
    /// The host loaded from or stored to device memory.
    HostAccess = "host-access",
    /// The host read what a command wrote, and no event had made that visible to it.
    MissingScope = "missing-scope",
}

named_enum! {
    /// Whether a finding fails a run.
    Severity, "severity":
    /// Worth a look, but correct programs do it.
    Warning = "warning",
    /// Fails the run.
    Error = "error",
}

named_enum! {
    /// A kind of object that has a create/destroy pair.
    ObjectKind, "kind":
    /// A context.
    Context = "context",
    /// A command queue.
    Queue = "queue",
    /// A module.
    Module = "module",
    /// A kernel.
    Kernel = "kernel",
    /// An event pool.
    EventPool = "event-pool",
    /// A command list, regular or immediate.
    CommandList = "command-list",
    /// An event.
    Event = "event",
    /// A fence.
    Fence = "fence",
    /// An image.
    Image = "image",
    /// A sampler.
    Sampler = "sampler",
    /// A device, host or shared allocation.
    Memory = "memory",
    /// A module's build log.
    BuildLog = "build-log",
    /// A reserved range of virtual addresses.
    VirtualMemory = "virtual-memory",
    /// A physical memory object.
    PhysicalMemory = "physical-memory",
    /// Memory opened from an IPC handle.
    IpcMemory = "ipc-memory",
    /// A range of the program's own memory that the driver has imported.
    ImportedMemory = "imported-memory",
    /// A graph of captured commands.
    Graph = "graph",
    /// An instance of a graph, which can run.
    ExecutableGraph = "executable-graph",
}

impl Rule {
    /// The severity that its findings have unless they say otherwise.
    pub const fn severity(self) -> Severity {
        match self {
            Self::ContextBeforeChild
            | Self::SignalWithoutReset
            | Self::WrongStype
            | Self::Unsupported
            | Self::Incomplete => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

/// A string that names no rule, severity or kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownName {
    what: &'static str,
    name: String,
    known: &'static [&'static str],
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, name, known } = self;
        write!(f, "unknown {what} `{name}`; expected one of {}", known.join(", "))
    }
}

impl error::Error for UnknownName {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_json_use_one_name() {
        for &rule in Rule::ALL {
            assert_eq!(rule.name().parse(), Ok(rule));
            assert_eq!(serde_json::to_value(rule).unwrap(), rule.name());
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let error = "fatal".parse::<Severity>().unwrap_err();
        assert_eq!(error.to_string(), "unknown severity `fatal`; expected one of warning, error");
    }
}
