//! A parsed module: its types, constants, variables and the outline of its functions.

mod constants;
mod data;
mod decorations;
mod entry;
mod expressions;
mod functions;
mod matrices;
mod reader;
mod source;
mod types;
mod words;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::LinkageType;

pub(crate) use self::constants::Constant;
pub use self::data::Global;
pub(crate) use self::data::{Extent, Home, Variable};
pub(crate) use self::decorations::Decorations;
pub(crate) use self::entry::EntryPoint;
pub use self::entry::{Number, Parameter};
pub(crate) use self::functions::Function;
pub(crate) use self::matrices::{Matrix, SMALLEST_SUB_GROUP};
pub(crate) use self::source::Position;
pub(crate) use self::types::{Kind, Leaf, Scalar, Type};
pub(crate) use self::words::Instruction;
use crate::BuildError;
use crate::error::{Problem, Result, malformed};

pub(crate) type Id = u32;

/// A SPIR-V module, with its specialisation constants applied. Clones are cheap.
#[derive(Clone)]
pub struct Module(Arc<Contents>);

impl Module {
    /// The alignment of a [data block](Self::data_size).
    pub const DATA_ALIGNMENT: u64 = 4096;

    /// Reads a binary in either byte order.
    ///
    /// # Errors
    ///
    /// If it is malformed, past a limit, or not for 64-bit OpenCL. Unknown instructions are no
    /// error here: they fail only the launches that reach them.
    pub fn parse(bytes: &[u8]) -> Result<Self, BuildError> {
        Self::parse_specialized(bytes, |_, _| None)
    }

    /// Like [`parse`](Self::parse), and asks `value(spec_id, size_in_bytes)` for the bits of each
    /// specialisation constant. `None` keeps the default.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse).
    pub fn parse_specialized(
        bytes: &[u8],
        mut value: impl FnMut(u32, usize) -> Option<u64>,
    ) -> Result<Self, BuildError> {
        Ok(Self(Arc::new(reader::read(bytes, &mut value)?)))
    }

    /// The size of the one block that holds the module's global variables and constants.
    ///
    /// Unless it is 0, the caller allocates the block in its [`Memory`](crate::Memory), fills it
    /// with [`Program::initialize`](crate::Program::initialize) and names it in each
    /// [launch](crate::Launch::data).
    pub fn data_size(&self) -> u64 {
        self.0.data_size
    }

    /// The named variables in the data block.
    pub fn globals(&self) -> &[Global] {
        &self.0.globals
    }

    /// The names of the functions and variables that the module expects from elsewhere.
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.0.linked_names(|kind| kind == LinkageType::Import).map(|(_, name)| name)
    }

    /// The names of the functions and variables that the module offers to others.
    pub fn exports(&self) -> impl Iterator<Item = &str> {
        self.0.exports().map(|(_, name)| name)
    }

    pub(crate) fn contents(&self) -> &Contents {
        &self.0
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("words", &self.0.words.len()).finish_non_exhaustive()
    }
}

/// What an id outside any function stands for.
#[derive(Debug)]
pub(crate) enum Definition {
    Type(Type),
    Constant {
        ty: Id,
        value: Constant,
    },
    Variable(Variable),
    Function(Function),
    Set(InstructionSet),
    /// A string or a piece of debug information, read from this word when a fault needs it.
    Debug(usize),
    /// Something that fails whatever uses it, for this reason.
    Unsupported(Arc<str>),
}

/// A set of extended instructions.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum InstructionSet {
    OpenCl,
    /// Debug information whose numbers are literals.
    Debug,
    /// Debug information whose numbers are constants. Version 200 has columns in more places.
    ShaderDebug {
        columns: bool,
    },
    NonSemantic,
    Unknown(String),
}

#[derive(Debug, Default)]
pub(crate) struct Contents {
    words: Vec<u32>,
    definitions: FxHashMap<Id, Definition>,
    decorations: FxHashMap<Id, Decorations>,
    /// The types that are matrices.
    matrices: FxHashMap<Id, Matrix>,
    /// Where the `OpName` of an id starts.
    names: FxHashMap<Id, usize>,
    /// The ids with a linkage name, in order.
    linked: Vec<Id>,
    /// The first instruction outside a function that is not understood. It may define any id.
    unknown: Option<String>,
    /// Whether its source is C++, as that of SYCL is.
    pub(crate) is_cpp: bool,
    pub(crate) entry_points: Vec<EntryPoint>,
    /// The functions whose address is taken, or that are marked as called through pointers.
    function_pointers: Vec<Id>,
    /// The variables in the data block, by offset.
    pub(crate) extents: Vec<Extent>,
    globals: Vec<Global>,
    data_size: u64,
    /// How many initial values have been listed, and how many constants made up for expressions.
    data_parts: u64,
    made_up: u32,
}

impl Contents {
    pub(crate) fn definition(&self, id: Id) -> Result<&Definition> {
        match (self.definitions.get(&id), &self.unknown) {
            (Some(Definition::Unsupported(what)), _) => Err(Problem::Unsupported(what.to_string())),
            (Some(definition), _) => Ok(definition),
            (None, Some(unknown)) => Err(Problem::Unsupported(unknown.clone())),
            (None, None) => Err(malformed!("%{id} is used before it is defined")),
        }
    }

    pub(crate) fn decorations(&self, id: Id) -> &Decorations {
        self.decorations.get(&id).unwrap_or(const { &Decorations::NONE })
    }

    /// The name by which `id` is linked, or else its debug name.
    pub(crate) fn name(&self, id: Id) -> Option<String> {
        match &self.decorations(id).linkage {
            Some((name, _)) => Some(name.to_string()),
            None => Some(self.instruction(*self.names.get(&id)?).string(1).ok()?.0),
        }
    }

    /// The functions that a call through a pointer may reach.
    ///
    /// OpenCL C cannot take a function's address. There the host asks for that of an exported one.
    pub(crate) fn callable(&self) -> impl Iterator<Item = Id> {
        let is_by_name = !self.is_cpp && self.function_pointers.is_empty();
        let exports = self.exports().take_while(move |_| is_by_name).map(|(id, _)| id);
        let is_plain = |id: &Id| {
            self.function(*id).is_ok() && self.entry_points.iter().all(|it| it.function != *id)
        };
        self.function_pointers.iter().copied().chain(exports.filter(is_plain))
    }

    pub(crate) fn exports(&self) -> impl Iterator<Item = (Id, &str)> {
        self.linked_names(|kind| kind != LinkageType::Import)
    }

    /// The linkage name of `id`, if another module's definition may stand in for it.
    pub(crate) fn replaceable_name(&self, id: Id) -> Option<&str> {
        let (name, kind) = self.decorations(id).linkage.as_ref()?;
        (*kind != LinkageType::Export).then_some(name)
    }

    fn linked_names(&self, wanted: fn(LinkageType) -> bool) -> impl Iterator<Item = (Id, &str)> {
        self.linked.iter().filter_map(move |&id| {
            let decorations = self.decorations(id);
            let (name, kind) = decorations.linkage.as_ref()?;
            (wanted(*kind) && decorations.built_in.is_none()).then_some((id, &**name))
        })
    }

    /// The instruction that the reader found at word `at`.
    pub(crate) fn instruction(&self, at: usize) -> Instruction<'_> {
        Instruction::at(&self.words, at)
    }

    /// The instructions in a range of words that the reader found.
    pub(crate) fn instructions(&self, range: std::ops::Range<usize>) -> words::Instructions<'_> {
        words::Instructions::new(&self.words, range)
    }
}
