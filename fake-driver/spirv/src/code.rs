//! A lowered kernel: blocks of instructions on scalar registers.
//!
//! A register has one value for each work-item of a group. Each function has its own registers
//! and private variables, so a call saves nothing. A recursive one has a copy for each depth.

use spirv::{BuiltIn, Scope};

use crate::error::Problem;
use crate::module::{Leaf, Position, Scalar};
use crate::ops::Operation;
use crate::{FaultKind, Space};

pub(crate) type Register = u32;
/// An index into [`Code::blocks`].
pub(crate) type Target = u32;
/// An index into [`Code::sites`].
pub(crate) type Site = u32;

#[derive(Debug, Default)]
pub(crate) struct Code {
    /// The kernel starts at the first. Within a function, a block comes after all that lead to it,
    /// except by [`Exit::Repeat`], and the blocks of a loop are together. So work-items that
    /// part meet again if those at the earliest block always run first.
    pub(crate) blocks: Vec<Block>,
    /// For each register, whether its values live within one block. No other work-item can then
    /// have a use for it while some are running that block.
    pub(crate) temporary: Vec<bool>,
    /// Registers that no instruction writes.
    pub(crate) presets: Vec<(Register, Preset)>,
    /// One for each parameter of the kernel.
    pub(crate) bindings: Vec<Binding>,
    pub(crate) objects: Vec<Object>,
    pub(crate) writes_atomically: bool,
    pub(crate) dialect: Dialect,
    pub(crate) local_bytes: u64,
    pub(crate) private_bytes: u64,
    /// The module and source position of each instruction that can fault.
    pub(crate) sites: Vec<(usize, Position)>,
}

/// What a kernel was written in, as far as its compiler relies on more than the memory model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    OpenCl,
    OpenMp,
    Sycl,
    /// SYCL's `parallel_for_work_group`, whose barriers are all the compiler's.
    Hierarchical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Constant(u64),
    /// An undefined value of so many bits. It reads as 0.
    Undefined(u8),
    /// An address in a module's data block.
    Data {
        module: usize,
        offset: u64,
    },
    BuiltIn {
        which: BuiltIn,
        component: u8,
    },
}

/// Where an argument goes.
#[derive(Debug)]
pub(crate) enum Binding {
    Registers(Vec<(Register, Leaf)>),
    /// The address of as much local memory as the launch asks for.
    Local(Register),
    /// Each work-item's own copy, in the object that starts as this argument.
    Private,
}

/// A local or private variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub(crate) space: Space,
    pub(crate) size: u64,
    pub(crate) start: Start,
}

/// What an object holds when a group starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Undefined,
    Zero,
    /// The bytes of the argument at this position, which is passed by value.
    Argument(usize),
    /// A built-in whose address is put to some use other than a load.
    BuiltIn {
        which: BuiltIn,
        component_size: u8,
    },
}

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) body: Vec<Inst>,
    pub(crate) exit: Exit,
}

#[derive(Clone, Debug)]
pub(crate) enum Exit {
    Jump(Target),
    /// Goes back to the start of a loop.
    Repeat {
        head: Target,
        site: Site,
    },
    Branch {
        condition: Register,
        then: Target,
        otherwise: Target,
        site: Site,
    },
    /// The cases are in order of value.
    Switch {
        selector: Register,
        cases: Vec<(u64, Target)>,
        default: Target,
        site: Site,
    },
    /// Returns to the next block.
    Call {
        function: Target,
        site: Site,
    },
    Return,
    /// Goes on to the next block when the whole group is here. Only a fence orders memory.
    Barrier {
        site: Site,
    },
    /// Goes on to the next block when every group is here.
    Meet {
        site: Site,
    },
    Trap {
        kind: Box<FaultKind>,
        site: Site,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Inst {
    Compute {
        result: Register,
        operation: Operation,
        operands: [Register; 3],
    },
    Load {
        result: Register,
        place: Place,
    },
    /// The value of a [speculative](Manner::Speculative) load from `place` is about to be used. The
    /// race check sees the load now, for the work-items for which it is still `pending`.
    Need {
        /// The same register as `pending`, which is cleared.
        result: Register,
        pending: Register,
        place: Place,
        gate: Option<Gate>,
    },
    Store {
        value: Register,
        place: Place,
    },
    /// Replaces the value in memory with `operation(value in memory, operands)`, and gives the old one.
    Update {
        result: Register,
        place: Place,
        operation: Operation,
        operands: [Register; 2],
        /// Whether anything reads the result.
        is_used: bool,
    },
    Copy {
        to: Pointer,
        from: Pointer,
        size: Register,
        site: Site,
    },
    /// Orders memory for each work-item. With an `execution` scope wider than one, all in that
    /// scope have just met, and it also orders memory among them.
    Fence {
        execution: Scope,
        ordering: Ordering,
    },
    /// All of a sub-group must be here, or none of it.
    Converge(Site),
    /// A number of so many bits is about to be passed to a function of the program's own, in C++.
    Pass {
        value: Register,
        bits: u8,
        site: Site,
    },
    /// A new call of its function, or a new round of its loop, makes this private object undefined again.
    Forget(usize),
    /// Combines the values of the work-items of a team that are here, in order.
    Fold {
        result: Register,
        value: Register,
        operation: Operation,
        scan: Scan,
        team: Team,
    },
    /// Gives the value of the work-item at `index` in the team.
    Shuffle {
        result: Register,
        value: Register,
        index: Register,
        team: Team,
        /// Whether an index past the team goes round it. If not, it gives an undefined value.
        wraps: bool,
        site: Site,
    },
    Print {
        result: Register,
        message: Box<Message>,
    },
    ReadImage {
        result: Register,
        texel: Box<Texel>,
        component: usize,
    },
    WriteImage {
        texel: Box<Texel>,
        components: [Register; 4],
    },
    QueryImage {
        result: Register,
        image: Register,
        query: ImageQuery,
    },
    /// Ends the launch with a message.
    Abort(Box<Message>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointer {
    pub(crate) address: Register,
    /// The pointer that arithmetic on `address` started from.
    pub(crate) origin: Register,
    /// What the instruction says that the address is a multiple of: a power of two.
    pub(crate) alignment: u32,
}

/// A scalar in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) pointer: Pointer,
    pub(crate) offset: u64,
    pub(crate) size: u8,
    pub(crate) manner: Manner,
    pub(crate) site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Manner {
    Plain,
    /// A plain store of what may be the padding of a struct or a vector.
    Padded,
    /// A plain load that the race check sees only if a work-item [needs](Inst::Need) its value.
    /// With no such instruction it never does.
    Speculative,
    Volatile,
    Atomic(Ordering),
}

/// The work-items whose `condition` is `when`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate {
    pub(crate) condition: Register,
    pub(crate) when: bool,
}

/// The memory scope and semantics of an atomic or a fence. Unoptimised code computes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ordering {
    pub(crate) scope: Register,
    pub(crate) semantics: Register,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scan {
    Reduce,
    Inclusive,
    Exclusive { identity: u64 },
}

/// The work-items that take part in a collective operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Team {
    Group,
    SubGroup,
    /// So many neighbours within a sub-group.
    Cluster(u32),
}

/// A point in an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Texel {
    pub(crate) image: Register,
    /// After the image's dimensions comes the layer.
    pub(crate) coordinates: [Register; 3],
    pub(crate) coordinate: Scalar,
    pub(crate) dimensions: usize,
    /// The type of what is read or written.
    pub(crate) component: Scalar,
    pub(crate) site: Site,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ImageQuery {
    Extent(usize),
    DataType,
    Order,
}

/// A call of `printf`.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) format: Format,
    /// The components of each argument.
    pub(crate) arguments: Vec<(Scalar, Vec<Register>)>,
    pub(crate) site: Site,
}

#[derive(Clone, Debug)]
pub(crate) enum Format {
    InMemory(Register),
    Fixed(&'static str),
}

impl Code {
    pub(crate) fn find_atomics(&mut self) {
        let is_atomic = |inst: &Inst| match inst {
            Inst::Store { place, .. } | Inst::Update { place, .. } => {
                matches!(place.manner, Manner::Atomic(_))
            }
            _ => false,
        };
        self.writes_atomically = self.blocks.iter().flat_map(|block| &block.body).any(is_atomic);
    }

    /// The faults of the traps that the kernel may get to. A trap hides those behind it.
    pub(crate) fn traps(&self) -> Vec<FaultKind> {
        let (mut seen, mut open, mut traps) = (vec![false; self.blocks.len()], vec![0], Vec::new());
        while let Some(block) = open.pop() {
            if std::mem::replace(&mut seen[block as usize], true) {
                continue;
            }
            let mut exit = self.blocks[block as usize].exit.clone();
            exit.visit_targets(|target| open.push(*target));
            match exit {
                Exit::Call { .. } | Exit::Barrier { .. } | Exit::Meet { .. } => {
                    open.push(block + 1);
                }
                Exit::Trap { kind, .. } => traps.push(*kind),
                _ => {}
            }
        }
        traps
    }
}

impl Block {
    /// Whether it needs the rest of a sub-group, before it has stored what could end their waiting.
    pub(crate) fn needs_sub_group(&self) -> bool {
        let verdict = |inst: &Inst| match inst {
            Inst::Converge(_) | Inst::Fold { .. } | Inst::Shuffle { .. } => Some(true),
            Inst::Store { place, .. } | Inst::Update { place, .. } => {
                matches!(place.manner, Manner::Volatile | Manner::Atomic(_)).then_some(false)
            }
            _ => None,
        };
        self.body.iter().find_map(verdict).unwrap_or(false)
    }
}

impl Inst {
    /// Visits the registers that it reads, and returns the one that it writes.
    pub(crate) fn registers(
        &mut self,
        read: &mut dyn FnMut(&mut Register),
    ) -> Option<&mut Register> {
        if let Self::Load { place, .. }
        | Self::Need { place, .. }
        | Self::Store { place, .. }
        | Self::Update { place, .. } = self
        {
            read(&mut place.pointer.address);
            read(&mut place.pointer.origin);
            if let Manner::Atomic(ordering) = &mut place.manner {
                read(&mut ordering.scope);
                read(&mut ordering.semantics);
            }
        }
        if let Self::ReadImage { texel, .. } | Self::WriteImage { texel, .. } = self {
            read(&mut texel.image);
            texel.coordinates.iter_mut().for_each(&mut *read);
        }
        match self {
            Self::Compute { operands, .. } => operands.iter_mut().for_each(read),
            Self::Update { operands, .. } => operands.iter_mut().for_each(read),
            Self::Fence { ordering, .. } => {
                [&mut ordering.scope, &mut ordering.semantics].into_iter().for_each(read);
            }
            Self::Load { .. } | Self::ReadImage { .. } | Self::Converge(_) | Self::Forget(_) => {}
            Self::WriteImage { components, .. } => components.iter_mut().for_each(read),
            Self::QueryImage { image, .. } => read(image),
            Self::Need { pending, gate, .. } => {
                read(pending);
                gate.iter_mut().for_each(|gate| read(&mut gate.condition));
            }
            Self::Store { value, .. } | Self::Fold { value, .. } | Self::Pass { value, .. } => {
                read(value);
            }
            Self::Copy { to, from, size, .. } => {
                [&mut to.address, &mut to.origin, &mut from.address, &mut from.origin, size]
                    .into_iter()
                    .for_each(read);
            }
            Self::Shuffle { value, index, .. } => [value, index].into_iter().for_each(read),
            Self::Print { message, .. } | Self::Abort(message) => {
                if let Format::InMemory(format) = &mut message.format {
                    read(format);
                }
                message.arguments.iter_mut().flat_map(|(_, components)| components).for_each(read);
            }
        }
        match self {
            Self::Compute { result, .. }
            | Self::Load { result, .. }
            | Self::Need { result, .. }
            | Self::Update { result, .. }
            | Self::Fold { result, .. }
            | Self::Shuffle { result, .. }
            | Self::ReadImage { result, .. }
            | Self::QueryImage { result, .. }
            | Self::Print { result, .. } => Some(result),
            _ => None,
        }
    }
}

impl Exit {
    /// The register that it reads.
    pub(crate) fn register(&mut self) -> Option<&mut Register> {
        match self {
            Self::Branch { condition: register, .. } | Self::Switch { selector: register, .. } => {
                Some(register)
            }
            _ => None,
        }
    }

    pub(crate) fn visit_targets(&mut self, visit: impl FnMut(&mut Target)) {
        match self {
            Self::Jump(target)
            | Self::Repeat { head: target, .. }
            | Self::Call { function: target, .. } => {
                [target].into_iter().for_each(visit);
            }
            Self::Branch { then, otherwise, .. } => [then, otherwise].into_iter().for_each(visit),
            Self::Switch { cases, default, .. } => {
                cases.iter_mut().map(|case| &mut case.1).chain([default]).for_each(visit);
            }
            Self::Return | Self::Barrier { .. } | Self::Meet { .. } | Self::Trap { .. } => {}
        }
    }
}

impl From<Problem> for FaultKind {
    fn from(problem: Problem) -> Self {
        let what = match problem {
            Problem::Malformed(why) => format!("malformed SPIR-V: {why}"),
            Problem::Unsupported(what) => what,
        };
        Self::Unsupported { what }
    }
}
