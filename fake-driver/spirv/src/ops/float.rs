//! The core floating-point operations.

use spirv::Op;

use super::{Formula, cold, decode, encode};

/// Arithmetic in the operands' own type. For `half`, a double is exact enough to round again.
macro_rules! arithmetic {
    (|$a:ident, $b:ident, $c:pat_param| $body:expr) => {
        hot!(
            word | a,
            b,
            c,
            s | if s.from == 32 {
                let ($a, $b, $c) =
                    (f32::from_bits(a as u32), f32::from_bits(b as u32), f32::from_bits(c as u32));
                f32::to_bits($body).into()
            } else {
                let ($a, $b, $c) = (decode(a, s.from), decode(b, s.from), decode(c, s.from));
                encode($body, s.from)
            }
        )
    };
}

macro_rules! predicate {
    (|$a:ident, $b:pat_param| $body:expr) => {
        hot!(
            test | a,
            b,
            _,
            s | {
                let ($a, $b) = (decode(a, s.from), decode(b, s.from));
                u64::from($body)
            }
        )
    };
}

#[inline(always)]
pub(super) fn sign_bit(bits: u8) -> u64 {
    1 << (bits - 1)
}

pub(super) fn core(op: Op) -> Option<Formula> {
    use std::cmp::Ordering::{Equal, Greater, Less};
    Some(match op {
        Op::FAdd => arithmetic!(|a, b, _| a + b),
        Op::FSub => arithmetic!(|a, b, _| a - b),
        Op::FMul | Op::VectorTimesScalar => arithmetic!(|a, b, _| a * b),
        Op::FDiv => arithmetic!(|a, b, _| a / b),
        Op::FmaKHR => arithmetic!(|a, b, c| a.mul_add(b, c)),
        Op::FNegate => hot!(word | a, _, _, s | a ^ sign_bit(s.from)),
        Op::FRem => {
            cold(|a, b, _, s| encode(libm::fmod(decode(a, s.from), decode(b, s.from)), s.to))
        }
        Op::FMod => cold(|a, b, _, s| {
            let divisor = decode(b, s.from);
            let rest = libm::fmod(decode(a, s.from), divisor);
            let differs = rest != 0.0 && (rest < 0.0) != (divisor < 0.0);
            encode(if differs { rest + divisor } else { rest.copysign(divisor) }, s.to)
        }),
        Op::FOrdEqual => predicate!(|a, b| a == b),
        Op::FOrdNotEqual | Op::LessOrGreater => {
            predicate!(|a, b| matches!(a.partial_cmp(&b), Some(Less | Greater)))
        }
        Op::FOrdLessThan => predicate!(|a, b| a < b),
        Op::FOrdLessThanEqual => predicate!(|a, b| a <= b),
        Op::FOrdGreaterThan => predicate!(|a, b| a > b),
        Op::FOrdGreaterThanEqual => predicate!(|a, b| a >= b),
        Op::FUnordEqual => predicate!(|a, b| a.partial_cmp(&b).is_none_or(|order| order == Equal)),
        Op::FUnordNotEqual => predicate!(|a, b| a != b),
        Op::FUnordLessThan => {
            predicate!(|a, b| a.partial_cmp(&b).is_none_or(|order| order == Less))
        }
        Op::FUnordLessThanEqual => predicate!(|a, b| a.partial_cmp(&b) != Some(Greater)),
        Op::FUnordGreaterThan => {
            predicate!(|a, b| a.partial_cmp(&b).is_none_or(|order| order == Greater))
        }
        Op::FUnordGreaterThanEqual => predicate!(|a, b| a.partial_cmp(&b) != Some(Less)),
        Op::Ordered => predicate!(|a, b| a.partial_cmp(&b).is_some()),
        Op::Unordered => predicate!(|a, b| a.partial_cmp(&b).is_none()),
        Op::IsNan => predicate!(|a, _| a.is_nan()),
        Op::IsInf => predicate!(|a, _| a.is_infinite()),
        Op::IsFinite => predicate!(|a, _| a.is_finite()),
        Op::IsNormal => cold(|a, _, _, s| {
            u64::from(match s.from {
                16 => half::f16::from_bits(a as u16).is_normal(),
                32 => f32::from_bits(a as u32).is_normal(),
                _ => f64::from_bits(a).is_normal(),
            })
        }),
        Op::SignBitSet => cold(|a, _, _, s| u64::from(a & sign_bit(s.from) != 0)),
        _ => return None,
    })
}
