//! Every integer instruction at every width, against Rust's own integers.

use spirv::{Op, OpenclStd100Op as Cl};

use crate::assembler::Instruction::{self, Core, OpenCl};
use crate::assembler::Type;
use crate::random;

/// `expected` gives `None` where the result is undefined.
#[track_caller]
fn check(
    instruction: Instruction,
    arity: usize,
    bits: u32,
    result: Type,
    expected: &dyn Fn([u64; 3]) -> Option<u64>,
) {
    let mut random = random::generator();
    let inputs: Vec<[u64; 3]> = (0..random::rounds(256))
        .map(|_| [(); 3].map(|()| random::bits(&mut random, bits)))
        .collect();
    let results = instruction.evaluate(&vec![Type::Int(bits); arity], result, &inputs);
    for (input, result) in inputs.into_iter().zip(results) {
        assert_eq!(
            result,
            expected(input).unwrap_or(result),
            "{instruction:?} of {input:x?} at {bits} bits"
        );
    }
}

macro_rules! width {
    ($name:ident, $u:ty, $i:ty) => {
        #[test]
        fn $name() {
            const BITS: u32 = <$u>::BITS;
            let unsigned: &[(Instruction, usize, fn($u, $u, $u) -> Option<$u>)] = &[
                (Core(Op::IAdd), 2, |a, b, _| Some(a.wrapping_add(b))),
                (Core(Op::ISub), 2, |a, b, _| Some(a.wrapping_sub(b))),
                (Core(Op::IMul), 2, |a, b, _| Some(a.wrapping_mul(b))),
                (Core(Op::UDiv), 2, |a, b, _| a.checked_div(b)),
                (Core(Op::UMod), 2, |a, b, _| a.checked_rem(b)),
                (Core(Op::ShiftLeftLogical), 2, |a, b, _| a.checked_shl(b.try_into().ok()?)),
                (Core(Op::ShiftRightLogical), 2, |a, b, _| a.checked_shr(b.try_into().ok()?)),
                (Core(Op::BitwiseAnd), 2, |a, b, _| Some(a & b)),
                (Core(Op::BitwiseOr), 2, |a, b, _| Some(a | b)),
                (Core(Op::BitwiseXor), 2, |a, b, _| Some(a ^ b)),
                (Core(Op::Not), 1, |a, _, _| Some(!a)),
                (Core(Op::BitCount), 1, |a, _, _| Some(a.count_ones() as $u)),
                (Core(Op::BitReverse), 1, |a, _, _| Some(a.reverse_bits())),
                (Core(Op::UAddSatINTEL), 2, |a, b, _| Some(a.saturating_add(b))),
                (OpenCl(Cl::u_abs_diff), 2, |a, b, _| Some(a.abs_diff(b))),
                (OpenCl(Cl::u_sub_sat), 2, |a, b, _| Some(a.saturating_sub(b))),
                (OpenCl(Cl::u_hadd), 2, |a, b, _| Some(a.midpoint(b))),
                (OpenCl(Cl::u_rhadd), 2, |a, b, _| Some(a.midpoint(b) + ((a ^ b) & 1))),
                (OpenCl(Cl::u_min), 2, |a, b, _| Some(a.min(b))),
                (OpenCl(Cl::u_max), 2, |a, b, _| Some(a.max(b))),
                (OpenCl(Cl::u_clamp), 3, |a, b, c| (b <= c).then(|| a.clamp(b, c))),
                (OpenCl(Cl::clz), 1, |a, _, _| Some(a.leading_zeros() as $u)),
                (OpenCl(Cl::ctz), 1, |a, _, _| Some(a.trailing_zeros() as $u)),
                (OpenCl(Cl::rotate), 2, |a, b, _| Some(a.rotate_left(b as u32))),
                (OpenCl(Cl::u_mul_hi), 2, |a, b, _| Some(a.carrying_mul(b, 0).1)),
                (OpenCl(Cl::u_mad_hi), 3, |a, b, c| Some(a.carrying_mul(b, 0).1.wrapping_add(c))),
                (OpenCl(Cl::u_mad_sat), 3, |a, b, c| {
                    Some((a as u128 * b as u128 + c as u128).try_into().unwrap_or(<$u>::MAX))
                }),
                (OpenCl(Cl::bitselect), 3, |a, b, c| Some(a ^ ((a ^ b) & c))),
            ];
            let signed: &[(Instruction, usize, fn($i, $i, $i) -> Option<$i>)] = &[
                (Core(Op::SNegate), 1, |a, _, _| Some(a.wrapping_neg())),
                (Core(Op::SDiv), 2, |a, b, _| a.checked_div(b)),
                (Core(Op::SRem), 2, |a, b, _| a.checked_rem(b)),
                (Core(Op::SMod), 2, |a, b, _| {
                    a.checked_rem_euclid(b)
                        .map(|rest| if b < 0 && rest != 0 { rest + b } else { rest })
                }),
                (Core(Op::ShiftRightArithmetic), 2, |a, b, _| a.checked_shr(b.try_into().ok()?)),
                (OpenCl(Cl::s_abs), 1, |a, _, _| Some(a.wrapping_abs())),
                (OpenCl(Cl::s_abs_diff), 2, |a, b, _| Some(a.abs_diff(b) as $i)),
                (OpenCl(Cl::s_add_sat), 2, |a, b, _| Some(a.saturating_add(b))),
                (OpenCl(Cl::s_sub_sat), 2, |a, b, _| Some(a.saturating_sub(b))),
                (OpenCl(Cl::s_hadd), 2, |a, b, _| Some((a >> 1) + (b >> 1) + (a & b & 1))),
                (OpenCl(Cl::s_rhadd), 2, |a, b, _| Some((a >> 1) + (b >> 1) + ((a | b) & 1))),
                (OpenCl(Cl::s_min), 2, |a, b, _| Some(a.min(b))),
                (OpenCl(Cl::s_max), 2, |a, b, _| Some(a.max(b))),
                (OpenCl(Cl::s_clamp), 3, |a, b, c| (b <= c).then(|| a.clamp(b, c))),
                (OpenCl(Cl::s_mul_hi), 2, |a, b, _| {
                    Some((a as i128 * b as i128).div_euclid(1 << BITS) as $i)
                }),
                (OpenCl(Cl::s_mad_sat), 3, |a, b, c| {
                    Some(
                        (a as i128 * b as i128 + c as i128)
                            .clamp(<$i>::MIN.into(), <$i>::MAX.into()) as $i,
                    )
                }),
            ];
            for &(instruction, arity, expected) in unsigned {
                check(instruction, arity, BITS, Type::Int(BITS), &|[a, b, c]| {
                    expected(a as $u, b as $u, c as $u).map(u64::from)
                });
            }
            for &(instruction, arity, expected) in signed {
                check(instruction, arity, BITS, Type::Int(BITS), &|[a, b, c]| {
                    expected(a as $i, b as $i, c as $i).map(|value| value as $u as u64)
                });
            }
            comparisons(BITS, |a, b| (a as $i).cmp(&(b as $i)));
        }
    };
}

width!(bytes, u8, i8);
width!(shorts, u16, i16);
width!(ints, u32, i32);
width!(longs, u64, i64);

fn comparisons(bits: u32, signed: fn(u64, u64) -> std::cmp::Ordering) {
    use std::cmp::Ordering;
    let compare = |unsigned_op, signed_op, holds: fn(Ordering) -> bool| {
        check(Core(unsigned_op), 2, bits, Type::Bool, &|[a, b, _]| Some(holds(a.cmp(&b)).into()));
        check(Core(signed_op), 2, bits, Type::Bool, &|[a, b, _]| Some(holds(signed(a, b)).into()));
    };
    compare(Op::IEqual, Op::IEqual, Ordering::is_eq);
    compare(Op::INotEqual, Op::INotEqual, Ordering::is_ne);
    compare(Op::ULessThan, Op::SLessThan, Ordering::is_lt);
    compare(Op::ULessThanEqual, Op::SLessThanEqual, Ordering::is_le);
    compare(Op::UGreaterThan, Op::SGreaterThan, Ordering::is_gt);
    compare(Op::UGreaterThanEqual, Op::SGreaterThanEqual, Ordering::is_ge);
}

/// LLVM narrows a value to the bits that a `switch` looks at.
#[test]
fn odd_widths_wrap_at_their_own_size() {
    for bits in [2, 24, 33] {
        check(Core(Op::IMul), 2, bits, Type::Int(bits), &|[a, b, _]| {
            Some(a.wrapping_mul(b) % (1 << bits))
        });
    }
}

#[test]
fn upsample_joins_two_halves() {
    check(OpenCl(Cl::s_upsample), 2, 16, Type::Int(32), &|[high, low, _]| Some(high * 65536 + low));
}
