//! Conversions, with rounding modes and saturation.

use std::cmp::Ordering;

use half::{bf16, f16};
use spirv::{FPRoundingMode as Rounding, Op};

use super::float::sign_bit;
use super::integer::{int, saturate_signed, saturate_unsigned, uint};
use super::{Formula, Shape, cold, signed};

/// The exact value of a float of `width` bits.
#[inline(always)]
pub(crate) fn decode(bits: u64, width: u8) -> f64 {
    match width {
        32 => f32::from_bits(bits as u32).into(),
        64 => f64::from_bits(bits),
        _ => decode_half(bits),
    }
}

/// The nearest float of `width` bits.
#[inline(always)]
pub(crate) fn encode(value: f64, width: u8) -> u64 {
    match width {
        32 => (value as f32).to_bits().into(),
        64 => value.to_bits(),
        _ => encode_half(value),
    }
}

#[inline(never)]
fn decode_half(bits: u64) -> f64 {
    f16::from_bits(bits as u16).to_f64()
}

#[inline(never)]
fn encode_half(value: f64) -> u64 {
    // Rounding twice is right only if the first step keeps a trace of what it dropped.
    let near = value as f32;
    let odd = match f64::from(near).abs().partial_cmp(&value.abs()) {
        Some(Ordering::Greater) => (near.to_bits() - 1) | 1,
        Some(Ordering::Less) => near.to_bits() | 1,
        _ => near.to_bits(),
    };
    f16::from_f32(f32::from_bits(odd)).to_bits().into()
}

/// Moves the nearest float to its neighbour if the rounding mode wants the other side.
///
/// `error` compares the nearest float with the exact value.
#[inline(always)]
fn direct(nearest: u64, error: Option<Ordering>, shape: Shape) -> u64 {
    let negative = nearest & sign_bit(shape.to) != 0;
    let upward = match (shape.rounding, error) {
        (Some(Rounding::RTP), Some(Ordering::Less)) => true,
        (Some(Rounding::RTN), Some(Ordering::Greater)) => false,
        (Some(Rounding::RTZ), Some(Ordering::Less)) if negative => true,
        (Some(Rounding::RTZ), Some(Ordering::Greater)) if !negative => false,
        _ => return nearest,
    };
    if upward == negative { nearest.wrapping_sub(1) } else { nearest.wrapping_add(1) }
}

#[inline(always)]
fn from_integer(value: i128, shape: Shape) -> u64 {
    // Through a double, a float would be rounded twice. Every integer in range of a half is exact.
    let nearest = match (shape.to, i64::try_from(value)) {
        (32, Ok(value)) => (value as f32).to_bits().into(),
        (32, Err(_)) => (value as u64 as f32).to_bits().into(),
        (width, Ok(value)) => encode(value as f64, width),
        (width, Err(_)) => encode(value as u64 as f64, width),
    };
    match shape.rounding {
        None => nearest,
        Some(_) => direct(nearest, Some((decode(nearest, shape.to) as i128).cmp(&value)), shape),
    }
}

/// A value out of range saturates whether or not the instruction asks for it, as on a GPU.
fn to_integer(bits: u64, shape: Shape) -> i128 {
    let value = decode(bits, shape.from);
    (match shape.rounding {
        None | Some(Rounding::RTZ) => value,
        Some(Rounding::RTE) => value.round_ties_even(),
        Some(Rounding::RTP) => value.ceil(),
        Some(Rounding::RTN) => value.floor(),
    }) as i128
}

pub(super) fn core(op: Op, shape: Shape) -> Option<Formula> {
    Some(match op {
        Op::UConvert if shape.saturated => cold(|a, _, _, s| a.min(s.mask)),
        Op::SConvert if shape.saturated => cold(|a, _, _, s| saturate_signed(int(a, s), s)),
        Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => {
            hot!([Narrow 64 => 32, Narrow 32 => 16, Narrow 32 => 8, Narrow 8 => 1] |a, _, _, s| a & s.mask)
        }
        Op::SConvert => {
            hot!([Widening 32 => 64, Narrow 16 => 32, Narrow 8 => 32] |a, _, _, s| signed(a, s.from) as u64 & s.mask)
        }
        Op::SatConvertSToU => cold(|a, _, _, s| saturate_unsigned(int(a, s), s)),
        Op::SatConvertUToS => cold(|a, _, _, s| saturate_signed(uint(a), s)),
        Op::ConvertFToS if shape.to == 32 && shape.rounding.is_none() => {
            hot!([Narrow 32 => 32, Narrowing 64 => 32] |a, _, _, s| (decode(a, s.from) as i32).cast_unsigned().into())
        }
        Op::ConvertFToU if shape.to == 32 && shape.rounding.is_none() => {
            hot!([Narrow 32 => 32, Narrowing 64 => 32] |a, _, _, s| (decode(a, s.from) as u32).into())
        }
        Op::ConvertFToS => cold(|a, _, _, s| saturate_signed(to_integer(a, s), s)),
        Op::ConvertFToU => cold(|a, _, _, s| saturate_unsigned(to_integer(a, s), s)),
        Op::ConvertSToF => hot!(number | a, _, _, s | from_integer(int(a, s), s)),
        Op::ConvertUToF => hot!(number | a, _, _, s | from_integer(uint(a), s)),
        Op::FConvert => hot!([Widening 32 => 64, Narrowing 64 => 32] |a, _, _, s| {
            let exact = decode(a, s.from);
            let nearest = encode(exact, s.to);
            direct(nearest, decode(nearest, s.to).partial_cmp(&exact), s)
        }),
        Op::QuantizeToF16 => cold(|a, _, _, s| {
            let near = decode_half(encode_half(decode(a, s.from)));
            encode(
                if near.abs() < f16::MIN_POSITIVE.to_f64() { 0.0_f64.copysign(near) } else { near },
                s.to,
            )
        }),
        Op::ConvertFToBF16INTEL => {
            cold(|a, _, _, _| bf16::from_f32(f32::from_bits(a as u32)).to_bits().into())
        }
        Op::ConvertBF16ToFINTEL => cold(|a, _, _, s| (a << 16) & s.mask),
        Op::RoundFToTF32INTEL => cold(|a, _, _, _| match f32::from_bits(a as u32) {
            value if value.is_finite() => a.wrapping_add(0xfff + (a >> 13 & 1)) & 0xffff_e000,
            _ => a,
        }),
        _ => return None,
    })
}
