//! The decorations that change what a kernel does. All others are skipped.

use std::sync::Arc;

use spirv::{Decoration, FPRoundingMode, FunctionParameterAttribute, LinkageType};

use super::Instruction;
use crate::error::{Result, malformed};

/// `HostAccessINTEL` had this number before it was registered, and icpx still emits it.
const EARLY_HOST_ACCESS: u32 = 6147;

/// llvm-spirv 15 gives this to the helpers that it adds for a fence. It means no linkage at all.
const INTERNAL_LINKAGE: u32 = 0x7fff_fffe;

#[derive(Clone, Debug)]
pub(crate) struct Decorations {
    pub(crate) built_in: Option<u32>,
    pub(crate) linkage: Option<(Arc<str>, LinkageType)>,
    /// The name by which the host looks a variable up.
    pub(crate) host_name: Option<Arc<str>>,
    pub(crate) spec_id: Option<u32>,
    pub(crate) alignment: Option<u32>,
    pub(crate) rounding: Option<FPRoundingMode>,
    pub(crate) saturated: bool,
    pub(crate) packed: bool,
    pub(crate) by_value: bool,
    /// Whether a parameter is a signed integer that is narrower than a word.
    pub(crate) signed: bool,
}

impl Decorations {
    pub(super) const NONE: Self = Self {
        built_in: None,
        linkage: None,
        host_name: None,
        spec_id: None,
        alignment: None,
        rounding: None,
        saturated: false,
        packed: false,
        by_value: false,
        signed: false,
    };

    /// What an `OpDecorate` says, if it matters.
    pub(super) fn read(inst: Instruction<'_>) -> Result<Option<Self>> {
        let mut found = Self::NONE;
        let decoration = match inst.word(1)? {
            EARLY_HOST_ACCESS => Some(Decoration::HostAccessINTEL),
            number => Decoration::from_u32(number),
        };
        match decoration {
            Some(Decoration::BuiltIn) => found.built_in = Some(inst.word(2)?),
            Some(Decoration::SpecId) => found.spec_id = Some(inst.word(2)?),
            Some(Decoration::Alignment) => found.alignment = Some(inst.word(2)?),
            Some(Decoration::FPRoundingMode) => {
                found.rounding = FPRoundingMode::from_u32(inst.word(2)?);
            }
            Some(Decoration::SaturatedConversion) => found.saturated = true,
            Some(Decoration::CPacked) => found.packed = true,
            Some(Decoration::HostAccessINTEL) => found.host_name = Some(inst.string(3)?.0.into()),
            Some(Decoration::FuncParamAttr) => {
                match FunctionParameterAttribute::from_u32(inst.word(2)?) {
                    Some(FunctionParameterAttribute::ByVal) => found.by_value = true,
                    Some(FunctionParameterAttribute::Sext) => found.signed = true,
                    _ => return Ok(None),
                }
            }
            Some(Decoration::LinkageAttributes) => {
                let (name, next) = inst.string(2)?;
                let kind = match inst.word(next)? {
                    INTERNAL_LINKAGE => return Ok(None),
                    number => LinkageType::from_u32(number),
                };
                let kind =
                    kind.ok_or_else(|| malformed!("`{name}` has an unknown kind of linkage"))?;
                found.linkage = Some((name.into(), kind));
            }
            _ => return Ok(None),
        }
        Ok(Some(found))
    }

    pub(super) fn add(&mut self, other: Self) {
        self.built_in = other.built_in.or(self.built_in);
        self.linkage = other.linkage.or(self.linkage.take());
        self.host_name = other.host_name.or(self.host_name.take());
        self.spec_id = other.spec_id.or(self.spec_id);
        self.alignment = other.alignment.or(self.alignment);
        self.rounding = other.rounding.or(self.rounding);
        self.saturated |= other.saturated;
        self.packed |= other.packed;
        self.by_value |= other.by_value;
        self.signed |= other.signed;
    }
}
