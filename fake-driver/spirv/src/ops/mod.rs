//! Arithmetic on the bits of scalars.
//!
//! A scalar is kept in a `u64`, zero-extended. Every operation takes three and gives one, and
//! never panics: where SPIR-V leaves the result undefined, it gives some value.

#[macro_use]
pub(crate) mod columns;
mod convert;
mod float;
mod integer;
mod math;

use spirv::{FPRoundingMode, Op, OpenclStd100Op};

pub(crate) use self::columns::{Columns, Element, LINE, vectorized};
pub(crate) use self::convert::{decode, encode};
pub(crate) use self::integer::{mask, signed};
pub(crate) use self::math::second_result;

/// The widths that an operation works on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// The bits of the result that may be set.
    pub(crate) mask: u64,
    /// The width of the first operand.
    pub(crate) from: u8,
    /// The width of the result.
    pub(crate) to: u8,
    pub(crate) rounding: Option<FPRoundingMode>,
    pub(crate) saturated: bool,
}

impl Shape {
    pub(crate) fn of(bits: u8) -> Self {
        Self::converting(bits, bits)
    }

    pub(crate) const fn converting(from: u8, to: u8) -> Self {
        Self { mask: mask(to), from, to, rounding: None, saturated: false }
    }
}

pub(crate) type One = fn(u64, u64, u64, Shape) -> u64;

#[derive(Clone, Copy, Debug)]
struct Formula {
    one: One,
    columns: fn(Shape) -> Option<Columns>,
}

fn cold(one: One) -> Formula {
    Formula { one, columns: |_| None }
}

/// What an operation is, for those who reason about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opcode {
    Core(Op),
    OpenCl(OpenclStd100Op),
    /// Gives its first operand.
    Copy,
    /// Adds to an address a signed index times a stride.
    Index,
    /// Moves the bits of its first operand by its second, and may add those of its third.
    Regroup,
    /// A step of some longer instruction. Its result may depend on every bit of its operands.
    Other,
}

/// An opcode at given widths, with the code that computes it for one lane and for many.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    pub(crate) opcode: Opcode,
    pub(crate) shape: Shape,
    pub(crate) columns: Option<Columns>,
    one: One,
}

impl Operation {
    pub(crate) fn new(shape: Shape, one: One) -> Self {
        Self::named(Opcode::Other, shape, one)
    }

    pub(crate) fn named(opcode: Opcode, shape: Shape, one: One) -> Self {
        Self::of(opcode, shape, cold(one))
    }

    fn of(opcode: Opcode, shape: Shape, formula: Formula) -> Self {
        Self { opcode, shape, columns: (formula.columns)(shape), one: formula.one }
    }

    pub(crate) fn copy() -> Self {
        Self::named(Opcode::Copy, Shape::of(64), |a, _, _, _| a)
    }

    /// [`Opcode::Index`] for an index of `bits` bits.
    pub(crate) fn index(bits: u8) -> Self {
        let formula = hot!([Wide 32 => 64, Wide 64 => 64] |address, index, stride, s| {
            address.wrapping_add((signed(index, s.from) as u64).wrapping_mul(stride))
        });
        Self::of(Opcode::Index, Shape::converting(bits, 64), formula)
    }

    #[inline(always)]
    pub(crate) fn apply(&self, [a, b, c]: [u64; 3]) -> u64 {
        (self.one)(a, b, c, self.shape)
    }
}

/// The core instruction `op`, if it works on each component by itself.
pub(crate) fn core(op: Op, shape: Shape) -> Option<Operation> {
    let formula =
        integer::core(op).or_else(|| float::core(op)).or_else(|| convert::core(op, shape))?;
    Some(Operation::of(Opcode::Core(op), shape, formula))
}

/// The OpenCL.std instruction `op`, if it works on each component by itself.
pub(crate) fn opencl(op: OpenclStd100Op, shape: Shape) -> Option<Operation> {
    let formula = match op {
        // GPUs fuse `mad`.
        OpenclStd100Op::fma | OpenclStd100Op::mad => float::core(Op::FmaKHR),
        _ => integer::opencl(op).or_else(|| math::opencl(op)),
    };
    Some(Operation::of(Opcode::OpenCl(op), shape, formula?))
}

/// Whether `op` gives the bits of its operand unchanged.
pub(crate) fn keeps_bits(op: Op, shape: Shape) -> bool {
    match op {
        Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr => shape.from == shape.to,
        Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => shape.from <= shape.to,
        _ => false,
    }
}
