//! The built-in functions of Intel's compiler that programs call by name.
//!
//! `lsc` is the load and store cache. Its loads and stores take an offset in elements and a hint for
//! the caches. Programs use them to bypass those, so they count as volatile.

use spirv::{MemorySemantics, Op, Scope};

use super::memory::packed;
use super::{Lowered, Registers, Translator};
use crate::code::{Inst, Manner, Ordering, Register};
use crate::error::{Result, malformed};
use crate::module::{Id, Scalar};
use crate::ops::Shape;

pub(super) const CALL_THROUGH_POINTER: &str = "__builtin_IB_call_function_pointer";

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    Load(Element),
    Store(Element),
    Prefetch,
    Fence,
    CallThroughPointer,
}

/// A scalar or a vector in memory.
#[derive(Clone, Copy)]
pub(super) struct Element {
    scalar: Scalar,
    count: usize,
}

impl Element {
    /// From the end of a function's name, such as `global_uint4` or `local_uchar_to_uint`.
    fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("global_").or_else(|| name.strip_prefix("local_"))?;
        let name = name.trim_end_matches("_to_uint").trim_end_matches("_from_uint");
        let (scalar, count) = name.split_at(name.find(char::is_numeric).unwrap_or(name.len()));
        let bits = match scalar {
            "uchar" => 8,
            "ushort" => 16,
            "uint" => 32,
            "ulong" => 64,
            _ => return None,
        };
        let count = if count.is_empty() { 1 } else { count.parse().ok()? };
        (1..=16).contains(&count).then_some(Self { scalar: Scalar::integer(bits), count })
    }
}

impl Builtin {
    pub(super) fn named(name: &str) -> Option<Self> {
        if name == CALL_THROUGH_POINTER {
            return Some(Self::CallThroughPointer);
        }
        match name.strip_prefix("__builtin_IB_lsc_")?.split_once('_')? {
            ("load", element) => Element::named(element).map(Self::Load),
            ("store", element) => Element::named(element).map(Self::Store),
            ("prefetch", _) => Some(Self::Prefetch),
            ("fence", _) => Some(Self::Fence),
            _ => None,
        }
    }
}

impl Translator<'_> {
    pub(super) fn intel(&mut self, builtin: Builtin, ty: Id, arguments: &[Id]) -> Result<Lowered> {
        match (builtin, arguments) {
            (Builtin::Load(element @ Element { scalar, count }), &[base, offset, ..]) => {
                let address = self.element_address(element, base, offset)?;
                let shape = Shape::converting(scalar.bits, self.module.component(ty)?.bits);
                let parts = self.load(
                    address,
                    &packed(scalar, count),
                    Manner::Volatile,
                    scalar.size().into(),
                );
                let widen = |part| self.builder.convert(Op::UConvert, shape, part);
                return Ok(Lowered::Value(parts.into_iter().map(widen).collect()));
            }
            (Builtin::Store(element @ Element { scalar, count }), &[base, offset, value, ..]) => {
                let address = self.element_address(element, base, offset)?;
                let (parts, given) = self.components(value)?;
                let shape = Shape::converting(given.bits, scalar.bits);
                let narrow = |part| self.builder.convert(Op::UConvert, shape, part);
                let parts: Registers = parts.into_iter().map(narrow).collect();
                self.store(
                    address,
                    &packed(scalar, count),
                    &parts,
                    Manner::Volatile,
                    scalar.size().into(),
                )?;
            }
            (Builtin::Prefetch, _) => {}
            // The widest fence stands in for each.
            (Builtin::Fence, _) => {
                let semantics = MemorySemantics::ACQUIRE_RELEASE
                    | MemorySemantics::WORKGROUP_MEMORY
                    | MemorySemantics::CROSS_WORKGROUP_MEMORY;
                let ordering = Ordering {
                    scope: self.builder.constant(Scope::CrossDevice as u64),
                    semantics: self.builder.constant(semantics.bits().into()),
                };
                self.builder.emit(Inst::Fence { execution: Scope::Invocation, ordering });
            }
            (Builtin::CallThroughPointer, &[pointer, argument]) => {
                let argument = self.registers(argument)?;
                self.call_through(pointer, &argument, &Registers::new())?;
            }
            _ => return Err(malformed!("a built-in function of Intel's has the wrong arguments")),
        }
        Ok(Lowered::Effect)
    }

    fn element_address(&mut self, element: Element, base: Id, offset: Id) -> Result<Register> {
        let (base, (offset, bits)) = (self.scalar(base)?, self.integer(offset)?);
        let size = u64::from(element.scalar.size()) * element.count.next_power_of_two() as u64;
        Ok(self.builder.index(base, offset, bits, size))
    }
}
