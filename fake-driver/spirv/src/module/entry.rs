//! Entry points and their signatures.

use std::sync::Arc;

use spirv::{ExecutionMode, Op, StorageClass};

use super::{Contents, Id, Instruction, Kind};
use crate::error::{Problem, Result, malformed};

/// What a kernel takes at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Parameter {
    /// A pointer to global or constant memory.
    Pointer,
    /// A pointer to local memory, of a size that the launch chooses.
    Local,
    /// A scalar, vector or struct.
    Value {
        /// Its size in bytes.
        size: usize,
    },
    /// An image.
    Image,
    /// A sampler.
    Sampler,
}

impl Parameter {
    /// The size of the value, pointer or handle in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Value { size } => size,
            _ => 8,
        }
    }
}

/// The type of a [`Parameter::Value`] that is a single number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Number {
    /// An integer. SPIR-V does not say whether it is signed.
    Integer,
    /// A floating-point number.
    Float,
}

#[derive(Clone, Debug)]
pub(crate) struct EntryPoint {
    pub(crate) name: String,
    pub(crate) function: Id,
    pub(crate) parameters: Arc<[Parameter]>,
    pub(crate) numbers: Arc<[Option<Number>]>,
    pub(crate) group_size: Option<[u32; 3]>,
    pub(crate) sub_group_size: Option<u32>,
    pub(crate) hints: Hints,
}

/// What the source tells a compiler, and no launch has to keep to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hints {
    pub(crate) group_size: Option<[u32; 3]>,
    /// The number of components in the high half, and their type in the low half.
    vector_type: Option<u32>,
}

impl Hints {
    /// As OpenCL C spells it. SPIR-V does not keep the sign.
    pub(crate) fn vector_type(self) -> Option<String> {
        const TYPES: [&str; 7] = ["char", "short", "int", "long", "half", "float", "double"];
        let (count, index) = (self.vector_type? >> 16, self.vector_type? as u16);
        let name = TYPES.get(usize::from(index))?;
        Some(if count > 1 { format!("{name}{count}") } else { (*name).to_owned() })
    }
}

impl Contents {
    /// Reads the signature and execution modes of a kernel, once the whole module is known.
    pub(super) fn read_entry_point(
        &self,
        id: Id,
        name: String,
        modes: &[Instruction<'_>],
    ) -> Result<EntryPoint> {
        let function = self.function(id).ok().filter(|function| !function.blocks.is_empty());
        let function = function.ok_or_else(|| {
            malformed!("kernel `{name}` has no body; the module may be cut short")
        })?;
        let parameters = function.parameters.iter().map(|&(ty, _)| match self.parameter(ty) {
            // The kernel cannot run, and says why when it is launched.
            Err(Problem::Unsupported(_)) => Ok(Parameter::Value { size: 8 }),
            parameter => parameter,
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let numbers = function.parameters.iter().map(|&(ty, _)| self.number_type(ty)).collect();
        let mut entry = EntryPoint {
            name,
            function: id,
            parameters,
            numbers,
            group_size: None,
            sub_group_size: None,
            hints: Hints::default(),
        };
        for mode in modes {
            let number = |index| match mode.op() {
                Some(Op::ExecutionModeId) => Ok(self.constant_bits(mode.word(index)?)? as u32),
                _ => mode.word(index),
            };
            match ExecutionMode::from_u32(mode.word(1)?) {
                Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId) => {
                    entry.group_size = Some([number(2)?, number(3)?, number(4)?]);
                }
                Some(ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId) => {
                    entry.hints.group_size = Some([number(2)?, number(3)?, number(4)?]);
                }
                Some(ExecutionMode::VecTypeHint) => entry.hints.vector_type = Some(number(2)?),
                Some(ExecutionMode::SubgroupSize) => entry.sub_group_size = Some(number(2)?),
                _ => {}
            }
        }
        Ok(entry)
    }

    fn number_type(&self, id: Id) -> Option<Number> {
        let Kind::Scalar(scalar) = self.ty(id).ok()?.kind else { return None };
        Some(if scalar.float { Number::Float } else { Number::Integer })
    }

    fn parameter(&self, id: Id) -> Result<Parameter> {
        let ty = self.ty(id)?;
        Ok(match ty.kind {
            Kind::Pointer { class: Some(StorageClass::Workgroup), .. } => Parameter::Local,
            Kind::Pointer { class: Some(StorageClass::Function), pointee } => {
                Parameter::Value { size: self.ty(pointee)?.size as usize }
            }
            Kind::Pointer { .. } => Parameter::Pointer,
            Kind::Image { .. } => Parameter::Image,
            Kind::Sampler => Parameter::Sampler,
            _ => Parameter::Value { size: ty.size as usize },
        })
    }
}
