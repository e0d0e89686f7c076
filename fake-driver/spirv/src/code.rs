//! A lowered kernel: blocks of instructions on scalar registers.
//!
//! A register has one `u64` for each work-item of a group. Each function has its own registers
//! and private variables, so a call saves nothing. A recursive one has a copy for each depth.

use spirv::BuiltIn;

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
    pub(crate) registers: usize,
    /// Registers that no instruction writes.
    pub(crate) presets: Vec<(Register, Preset)>,
    /// One for each parameter of the kernel.
    pub(crate) bindings: Vec<Binding>,
    pub(crate) objects: Vec<Object>,
    pub(crate) local_bytes: u64,
    pub(crate) private_bytes: u64,
    /// The module and source position of each instruction that can fault.
    pub(crate) sites: Vec<(usize, Position)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Constant(u64),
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
    /// Each work-item's own copy, in this object.
    Private(usize),
}

/// A local or private variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub(crate) space: Space,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) start: Start,
}

/// What an object holds when a group starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Undefined,
    Zero,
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
    },
    /// The cases are in order of value.
    Switch {
        selector: Register,
        cases: Vec<(u64, Target)>,
        default: Target,
    },
    /// Returns to the next block.
    Call {
        function: Target,
        site: Site,
    },
    Return,
    /// Goes on to the next block when the whole group is here.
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

/// The register that an instruction writes is never one that it reads.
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
    },
    Copy {
        to: Pointer,
        from: Pointer,
        size: Register,
        site: Site,
    },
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
    Volatile,
    Atomic,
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

impl Inst {
    /// Visits the registers that it reads, and returns the one that it writes.
    pub(crate) fn registers(
        &mut self,
        read: &mut dyn FnMut(&mut Register),
    ) -> Option<&mut Register> {
        if let Self::Load { place, .. } | Self::Store { place, .. } | Self::Update { place, .. } =
            self
        {
            read(&mut place.pointer.address);
            read(&mut place.pointer.origin);
        }
        if let Self::ReadImage { texel, .. } | Self::WriteImage { texel, .. } = self {
            read(&mut texel.image);
            texel.coordinates.iter_mut().for_each(&mut *read);
        }
        match self {
            Self::Compute { operands, .. } => operands.iter_mut().for_each(read),
            Self::Update { operands, .. } => operands.iter_mut().for_each(read),
            Self::Load { .. } | Self::ReadImage { .. } => {}
            Self::WriteImage { components, .. } => components.iter_mut().for_each(read),
            Self::QueryImage { image, .. } => read(image),
            Self::Store { value, .. } | Self::Fold { value, .. } => read(value),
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
            | Self::Update { result, .. }
            | Self::Fold { result, .. }
            | Self::Shuffle { result, .. }
            | Self::ReadImage { result, .. }
            | Self::QueryImage { result, .. }
            | Self::Print { result, .. } => Some(result),
            Self::Store { .. } | Self::Copy { .. } | Self::WriteImage { .. } | Self::Abort(_) => {
                None
            }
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
