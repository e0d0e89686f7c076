//! Integer and logical operations, for every width up to 64 bits.

use spirv::{Op, OpenclStd100Op as Cl};

use super::{Formula, One, Shape, cold};

/// The low `bits` bits.
#[inline(always)]
pub(crate) const fn mask(bits: u8) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Sign-extends the low `bits` bits.
#[inline(always)]
pub(crate) fn signed(value: u64, bits: u8) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

/// The exact value of a signed operand.
#[inline(always)]
pub(super) fn int(value: u64, shape: Shape) -> i128 {
    signed(value, shape.from).into()
}

/// The exact value of an unsigned operand.
#[inline(always)]
pub(super) fn uint(value: u64) -> i128 {
    value.into()
}

fn wrap(value: i128, shape: Shape) -> u64 {
    value as u64 & shape.mask
}

pub(super) fn saturate_signed(value: i128, shape: Shape) -> u64 {
    let max = i128::from(shape.mask >> 1);
    wrap(value.clamp(-max - 1, max), shape)
}

pub(super) fn saturate_unsigned(value: i128, shape: Shape) -> u64 {
    value.clamp(0, shape.mask.into()) as u64
}

/// A count past the width wraps, as on a GPU.
#[inline(always)]
fn shift(count: u64, shape: Shape) -> u64 {
    count & if shape.from > 32 { 63 } else { 31 }
}

fn high_signed(a: u64, b: u64, shape: Shape) -> u64 {
    wrap((int(a, shape) * int(b, shape)) >> shape.from, shape)
}

fn high_unsigned(a: u64, b: u64, shape: Shape) -> u64 {
    ((u128::from(a) * u128::from(b)) >> shape.from) as u64
}

#[inline(always)]
fn remainder(a: u64, b: u64, shape: Shape) -> i64 {
    signed(a, shape.from).checked_rem(signed(b, shape.from)).unwrap_or(0)
}

/// The `count` bits from `offset` on.
fn field(value: u64, offset: u64, count: u64) -> u64 {
    if count == 0 { 0 } else { (value >> (offset & 63)) & mask(count.min(64) as u8) }
}

pub(super) fn core(op: Op) -> Option<Formula> {
    Some(match op {
        Op::IAdd => hot!(same | a, b, _, s | a.wrapping_add(b) & s.mask),
        Op::ISub => hot!(same | a, b, _, s | a.wrapping_sub(b) & s.mask),
        Op::IMul => hot!(same | a, b, _, s | a.wrapping_mul(b) & s.mask),
        Op::SNegate => hot!(word | a, _, _, s | a.wrapping_neg() & s.mask),
        Op::UDiv => hot!(same | a, b, _, s | a.checked_div(b).unwrap_or(s.mask)),
        Op::UMod => hot!(same | a, b, _, _ | a.checked_rem(b).unwrap_or(0)),
        Op::SDiv => hot!(
            word | a,
            b,
            _,
            s | match signed(b, s.from) {
                0 => s.mask,
                b => signed(a, s.from).wrapping_div(b) as u64 & s.mask,
            }
        ),
        Op::SRem => hot!(word | a, b, _, s | remainder(a, b, s) as u64 & s.mask),
        Op::SMod => cold(|a, b, _, s| match (remainder(a, b, s), signed(b, s.from)) {
            (rest, b) if rest != 0 && (rest < 0) != (b < 0) => (rest + b) as u64 & s.mask,
            (rest, _) => rest as u64 & s.mask,
        }),
        Op::ShiftLeftLogical => hot!(same | a, b, _, s | (a << shift(b, s)) & s.mask),
        Op::ShiftRightLogical => hot!(same | a, b, _, s | a >> shift(b, s)),
        Op::ShiftRightArithmetic => {
            hot!(same | a, b, _, s | (signed(a, s.from) >> shift(b, s)) as u64 & s.mask)
        }
        Op::BitwiseAnd | Op::LogicalAnd => hot!(bits | a, b, _, _ | a & b),
        Op::BitwiseOr | Op::LogicalOr => hot!(bits | a, b, _, _ | a | b),
        Op::BitwiseXor | Op::LogicalNotEqual => hot!(bits | a, b, _, _ | a ^ b),
        Op::Not | Op::LogicalNot => {
            hot!([Narrow 32 => 32, Wide 64 => 64, Narrow 1 => 1] |a, _, _, s| !a & s.mask)
        }
        Op::BitCount => hot!(word | a, _, _, _ | a.count_ones().into()),
        Op::BitReverse => cold(|a, _, _, s| a.reverse_bits() >> (64 - s.from)),
        Op::BitFieldUExtract => cold(|a, b, c, _| field(a, b, c)),
        Op::BitFieldSExtract => {
            cold(|a, b, c, s| signed(field(a, b, c), c.clamp(1, 64) as u8) as u64 & s.mask)
        }
        Op::Select => cold(|condition, a, b, _| if condition != 0 { a } else { b }),
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => {
            hot!(unsigned | a, b, _, _ | (a == b) as u64)
        }
        Op::INotEqual | Op::PtrNotEqual => hot!(unsigned | a, b, _, _ | (a != b) as u64),
        Op::ULessThan => hot!(unsigned | a, b, _, _ | (a < b) as u64),
        Op::ULessThanEqual => hot!(unsigned | a, b, _, _ | (a <= b) as u64),
        Op::UGreaterThan => hot!(unsigned | a, b, _, _ | (a > b) as u64),
        Op::UGreaterThanEqual => hot!(unsigned | a, b, _, _ | (a >= b) as u64),
        Op::SLessThan => hot!(test | a, b, _, s | (signed(a, s.from) < signed(b, s.from)) as u64),
        Op::SLessThanEqual => {
            hot!(test | a, b, _, s | (signed(a, s.from) <= signed(b, s.from)) as u64)
        }
        Op::SGreaterThan => {
            hot!(test | a, b, _, s | (signed(a, s.from) > signed(b, s.from)) as u64)
        }
        Op::SGreaterThanEqual => {
            hot!(test | a, b, _, s | (signed(a, s.from) >= signed(b, s.from)) as u64)
        }
        Op::IMul32x16INTEL => cold(|a, b, _, s| a.wrapping_mul(signed(b, 16) as u64) & s.mask),
        Op::UMul32x16INTEL => cold(|a, b, _, s| a.wrapping_mul(b & 0xffff) & s.mask),
        _ => return opencl(opencl_twin(op)?),
    })
}

fn opencl_twin(op: Op) -> Option<Cl> {
    Some(match op {
        Op::UCountLeadingZerosINTEL => Cl::clz,
        Op::UCountTrailingZerosINTEL => Cl::ctz,
        Op::AbsISubINTEL => Cl::s_abs_diff,
        Op::AbsUSubINTEL => Cl::u_abs_diff,
        Op::IAddSatINTEL => Cl::s_add_sat,
        Op::UAddSatINTEL => Cl::u_add_sat,
        Op::ISubSatINTEL => Cl::s_sub_sat,
        Op::USubSatINTEL => Cl::u_sub_sat,
        Op::IAverageINTEL => Cl::s_hadd,
        Op::UAverageINTEL => Cl::u_hadd,
        Op::IAverageRoundedINTEL => Cl::s_rhadd,
        Op::UAverageRoundedINTEL => Cl::u_rhadd,
        _ => return None,
    })
}

pub(super) fn opencl(op: Cl) -> Option<Formula> {
    Some(match op {
        Cl::s_max => {
            hot!(word | a, b, _, s | if signed(a, s.from) < signed(b, s.from) { b } else { a })
        }
        Cl::s_min => {
            hot!(word | a, b, _, s | if signed(b, s.from) < signed(a, s.from) { b } else { a })
        }
        Cl::u_max => hot!(word | a, b, _, _ | a.max(b)),
        Cl::u_min => hot!(word | a, b, _, _ | a.min(b)),
        Cl::s_abs => hot!(word | a, _, _, s | signed(a, s.from).unsigned_abs() & s.mask),
        _ => cold(rare(op)?),
    })
}

fn rare(op: Cl) -> Option<One> {
    Some(match op {
        Cl::u_abs => |a, _, _, _| a,
        Cl::s_abs_diff => |a, b, _, s| wrap((int(a, s) - int(b, s)).abs(), s),
        Cl::u_abs_diff => |a, b, _, _| a.abs_diff(b),
        Cl::s_add_sat => |a, b, _, s| saturate_signed(int(a, s) + int(b, s), s),
        Cl::u_add_sat => |a, b, _, s| saturate_unsigned(uint(a) + uint(b), s),
        Cl::s_sub_sat => |a, b, _, s| saturate_signed(int(a, s) - int(b, s), s),
        Cl::u_sub_sat => |a, b, _, _| a.saturating_sub(b),
        Cl::s_hadd => |a, b, _, s| wrap((int(a, s) + int(b, s)) >> 1, s),
        Cl::u_hadd => |a, b, _, s| wrap((uint(a) + uint(b)) >> 1, s),
        Cl::s_rhadd => |a, b, _, s| wrap((int(a, s) + int(b, s) + 1) >> 1, s),
        Cl::u_rhadd => |a, b, _, s| wrap((uint(a) + uint(b) + 1) >> 1, s),
        Cl::s_clamp => |a, b, c, s| wrap(int(a, s).max(int(b, s)).min(int(c, s)), s),
        Cl::u_clamp => |a, b, c, _| a.max(b).min(c),
        Cl::clz => |a, _, _, s| (a << (64 - s.from)).leading_zeros().min(s.from.into()).into(),
        Cl::ctz => |a, _, _, s| a.trailing_zeros().min(s.from.into()).into(),
        Cl::popcount => |a, _, _, _| a.count_ones().into(),
        Cl::s_mul_hi => |a, b, _, s| high_signed(a, b, s),
        Cl::u_mul_hi => |a, b, _, s| high_unsigned(a, b, s),
        Cl::s_mad_hi => |a, b, c, s| high_signed(a, b, s).wrapping_add(c) & s.mask,
        Cl::u_mad_hi => |a, b, c, s| high_unsigned(a, b, s).wrapping_add(c) & s.mask,
        Cl::s_mad_sat => |a, b, c, s| saturate_signed(int(a, s) * int(b, s) + int(c, s), s),
        Cl::u_mad_sat => |a, b, c, s| a.saturating_mul(b).saturating_add(c).min(s.mask),
        Cl::s_mul24 | Cl::u_mul24 => |a, b, _, s| a.wrapping_mul(b) & s.mask,
        Cl::s_mad24 | Cl::u_mad24 => |a, b, c, s| a.wrapping_mul(b).wrapping_add(c) & s.mask,
        Cl::s_upsample | Cl::u_upsample => {
            |a, b, _, s| (a.unbounded_shl(s.from.into()) | b) & s.mask
        }
        Cl::rotate => |a, b, _, s| {
            let count = (b % u64::from(s.from)) as u32;
            (a << count | a.unbounded_shr(u32::from(s.from) - count)) & s.mask
        },
        Cl::bitselect => |a, b, c, _| a & !c | b & c,
        _ => return None,
    })
}
