//! Arithmetic on the bits of scalars.
//!
//! A scalar is kept in a `u64`, zero-extended. Every operation takes three and gives one, and
//! never panics: where SPIR-V leaves the result undefined, it gives some value.

/// An operation with a loop of its own, for those that most kernels spend their time in.
macro_rules! hot {
    (|$a:pat_param, $b:pat_param, $c:pat_param, $shape:pat_param| $body:expr) => {
        $crate::ops::Formula {
            one: |$a, $b, $c, $shape| $body,
            many: Some(|results, [a, b, c], shape| {
                let count = results.len();
                let (a, b, c) = (&a[..count], &b[..count], &c[..count]);
                // Unlike an iterator, this is also quick in an unoptimised build.
                let mut lane = 0;
                while lane < count {
                    results[lane] = {
                        let $a = a[lane];
                        let $b = b[lane];
                        let $c = c[lane];
                        let $shape = shape;
                        $body
                    };
                    lane += 1;
                }
            }),
        }
    };
}

mod convert;
mod float;
mod integer;
mod math;

use spirv::{FPRoundingMode, Op, OpenclStd100Op};

pub(crate) use self::convert::{decode, encode};
pub(crate) use self::integer::{mask, signed};
pub(crate) use self::math::second_result;

/// The widths that an operation works on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// The bits of the result that may be set.
    mask: u64,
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

    pub(crate) fn converting(from: u8, to: u8) -> Self {
        Self { mask: mask(to), from, to, rounding: None, saturated: false }
    }
}

pub(crate) type One = fn(u64, u64, u64, Shape) -> u64;
type Many = fn(&mut [u64], [&[u64]; 3], Shape);

#[derive(Clone, Copy, Debug)]
struct Formula {
    one: One,
    many: Option<Many>,
}

fn cold(one: One) -> Formula {
    Formula { one, many: None }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    formula: Formula,
    shape: Shape,
    /// Whether it is `and`, `or` or `select`, in which one operand can make another irrelevant.
    is_gate: bool,
}

impl Operation {
    pub(crate) fn new(shape: Shape, one: One) -> Self {
        Self { formula: cold(one), shape, is_gate: false }
    }

    /// Gives its first operand.
    pub(crate) fn copy() -> Self {
        let many: Many = |results, [a, ..], _| results.copy_from_slice(a);
        Self {
            formula: Formula { one: |a, _, _, _| a, many: Some(many) },
            shape: Shape::of(64),
            is_gate: false,
        }
    }

    /// Adds to an address a signed index of `bits` bits times a stride.
    pub(crate) fn index(bits: u8) -> Self {
        let formula = hot!(|address, index, stride, s| address
            .wrapping_add((signed(index, s.from) as u64).wrapping_mul(stride)));
        Self { formula, shape: Shape::converting(bits, 64), is_gate: false }
    }

    #[inline(always)]
    pub(crate) fn apply(&self, [a, b, c]: [u64; 3]) -> u64 {
        (self.formula.one)(a, b, c, self.shape)
    }

    /// Whether the operands that are given fix the result, whatever the others are.
    pub(crate) fn is_decided_by(&self, operands: [Option<u64>; 3]) -> bool {
        let with = |others| self.apply(operands.map(|operand| operand.unwrap_or(others)));
        self.is_gate && with(0) == with(self.shape.mask)
    }

    /// Applies it to slices of equal length.
    #[inline]
    pub(crate) fn apply_to_all(&self, results: &mut [u64], operands: [&[u64]; 3]) {
        if let Some(many) = self.formula.many {
            return many(results, operands, self.shape);
        }
        let [a, b, c] = operands;
        for (lane, result) in results.iter_mut().enumerate() {
            *result = self.apply([a[lane], b[lane], c[lane]]);
        }
    }
}

/// The core instruction `op`, if it works on each component by itself.
pub(crate) fn core(op: Op, shape: Shape) -> Option<Operation> {
    let formula = integer::core(op)
        .or_else(|| float::core(op, shape))
        .or_else(|| convert::core(op, shape))?;
    let is_gate =
        matches!(op, Op::LogicalAnd | Op::LogicalOr | Op::BitwiseAnd | Op::BitwiseOr | Op::Select);
    Some(Operation { formula, shape, is_gate })
}

/// The OpenCL.std instruction `op`, if it works on each component by itself.
pub(crate) fn opencl(op: OpenclStd100Op, shape: Shape) -> Option<Operation> {
    let formula = match op {
        // GPUs fuse `mad`.
        OpenclStd100Op::fma | OpenclStd100Op::mad => float::core(Op::FmaKHR, shape),
        _ => integer::opencl(op).or_else(|| math::opencl(op)),
    };
    Some(Operation { formula: formula?, shape, is_gate: false })
}

/// Whether `op` gives the bits of its operand unchanged.
pub(crate) fn keeps_bits(op: Op, shape: Shape) -> bool {
    match op {
        Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr => shape.from == shape.to,
        Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => shape.from <= shape.to,
        _ => false,
    }
}
