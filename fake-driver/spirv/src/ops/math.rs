//! The floating-point functions of OpenCL.std.
//!
//! All are computed as doubles by `libm`, which gives the same bits on every host, and are then
//! rounded to the result's width.

use std::f64::consts::PI;

use spirv::OpenclStd100Op as Cl;

use super::float::sign_bit;
use super::{Formula, One, Operation, Shape, cold, decode, encode, signed};

macro_rules! real {
    (|$($name:ident),+| $body:expr) => {
        |a, b, c, s| {
            let [$($name,)+ ..] = [a, b, c];
            $(let $name = decode($name, s.from);)+
            encode($body, s.to)
        }
    };
}

macro_rules! hot_real {
    (|$($name:ident),+| $body:expr) => {
        hot!(word |a, b, c, s| {
            let [$($name,)+ ..] = [a, b, c];
            $(let $name = decode($name, s.from);)+
            encode($body, s.to)
        })
    };
}

/// A function of a float and a 32-bit integer.
macro_rules! with_integer {
    ($function:expr) => {
        |a, b, _, s| encode($function(decode(a, s.from), signed(b, 32) as i32), s.to)
    };
}

pub(super) fn opencl(op: Cl) -> Option<Formula> {
    Some(match op {
        Cl::fabs => hot!(word | a, _, _, s | a & !sign_bit(s.from)),
        Cl::sqrt | Cl::half_sqrt | Cl::native_sqrt => hot_real!(|x| x.sqrt()),
        Cl::rsqrt | Cl::half_rsqrt | Cl::native_rsqrt => hot_real!(|x| x.sqrt().recip()),
        Cl::floor => hot_real!(|x| x.floor()),
        Cl::fmax | Cl::fmax_common => hot_real!(|x, y| fmax(x, y)),
        Cl::fmin | Cl::fmin_common => hot_real!(|x, y| fmin(x, y)),
        Cl::fclamp => hot_real!(|x, low, high| fmin(fmax(x, low), high)),
        Cl::half_divide | Cl::native_divide => hot_real!(|x, y| x / y),
        _ => cold(
            trigonometric(op)
                .or_else(|| exponential(op))
                .or_else(|| exact(op))
                .or_else(|| common(op))?,
        ),
    })
}

/// What `op` stores through its pointer, where it has one.
pub(crate) fn second_result(op: Cl, shape: Shape) -> Option<Operation> {
    let one: One = match op {
        Cl::sincos => real!(|x| libm::cos(x)),
        Cl::fract => real!(|x| x.floor()),
        Cl::modf => real!(|x| x.trunc()),
        Cl::frexp => |a, _, _, s| libm::frexp(decode(a, s.from)).1 as u64 & s.mask,
        Cl::lgamma_r => |a, _, _, s| libm::lgamma_r(decode(a, s.from)).1 as u64 & s.mask,
        Cl::remquo => |a, b, _, s| {
            (libm::remquo(decode(a, s.from), decode(b, s.from)).1 % 128) as u64 & s.mask
        },
        _ => return None,
    };
    Some(Operation::new(shape, one))
}

fn trigonometric(op: Cl) -> Option<One> {
    Some(match op {
        Cl::sin | Cl::half_sin | Cl::native_sin | Cl::sincos => real!(|x| libm::sin(x)),
        Cl::cos | Cl::half_cos | Cl::native_cos => real!(|x| libm::cos(x)),
        Cl::tan | Cl::half_tan | Cl::native_tan => real!(|x| libm::tan(x)),
        Cl::sinpi => real!(|x| sinpi(x)),
        Cl::cospi => real!(|x| cospi(x)),
        Cl::tanpi => real!(|x| sinpi(x) / cospi(x)),
        Cl::asin => real!(|x| libm::asin(x)),
        Cl::acos => real!(|x| libm::acos(x)),
        Cl::atan => real!(|x| libm::atan(x)),
        Cl::atan2 => real!(|y, x| libm::atan2(y, x)),
        Cl::asinpi => real!(|x| libm::asin(x) / PI),
        Cl::acospi => real!(|x| libm::acos(x) / PI),
        Cl::atanpi => real!(|x| libm::atan(x) / PI),
        Cl::atan2pi => real!(|y, x| libm::atan2(y, x) / PI),
        Cl::sinh => real!(|x| libm::sinh(x)),
        Cl::cosh => real!(|x| libm::cosh(x)),
        Cl::tanh => real!(|x| libm::tanh(x)),
        Cl::asinh => real!(|x| libm::asinh(x)),
        Cl::acosh => real!(|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        Cl::atanh => real!(|x| libm::atanh(x)),
        _ => return None,
    })
}

fn exponential(op: Cl) -> Option<One> {
    Some(match op {
        Cl::exp | Cl::half_exp | Cl::native_exp => real!(|x| libm::exp(x)),
        Cl::exp2 | Cl::half_exp2 | Cl::native_exp2 => real!(|x| libm::exp2(x)),
        Cl::exp10 | Cl::half_exp10 | Cl::native_exp10 => real!(|x| libm::pow(10.0, x)),
        Cl::expm1 => real!(|x| libm::expm1(x)),
        Cl::log | Cl::half_log | Cl::native_log => real!(|x| libm::log(x)),
        Cl::log2 | Cl::half_log2 | Cl::native_log2 => real!(|x| libm::log2(x)),
        Cl::log10 | Cl::half_log10 | Cl::native_log10 => real!(|x| libm::log10(x)),
        Cl::log1p => real!(|x| libm::log1p(x)),
        Cl::pow => real!(|x, y| libm::pow(x, y)),
        Cl::powr | Cl::half_powr | Cl::native_powr => real!(|x, y| powr(x, y)),
        Cl::pown => with_integer!(|x, n| libm::pow(x, f64::from(n))),
        Cl::rootn => with_integer!(rootn),
        Cl::cbrt => real!(|x| libm::cbrt(x)),
        Cl::hypot => real!(|x, y| libm::hypot(x, y)),
        Cl::erf => real!(|x| libm::erf(x)),
        Cl::erfc => real!(|x| libm::erfc(x)),
        Cl::tgamma => real!(|x| libm::tgamma(x)),
        Cl::lgamma | Cl::lgamma_r => real!(|x| libm::lgamma(x)),
        _ => return None,
    })
}

fn exact(op: Cl) -> Option<One> {
    Some(match op {
        Cl::copysign => |a, b, _, s| a & !sign_bit(s.from) | b & sign_bit(s.from),
        Cl::ceil => real!(|x| x.ceil()),
        Cl::trunc => real!(|x| x.trunc()),
        Cl::round => real!(|x| x.round()),
        Cl::rint => real!(|x| x.round_ties_even()),
        Cl::fdim => real!(|x, y| libm::fdim(x, y)),
        Cl::fmod => real!(|x, y| libm::fmod(x, y)),
        Cl::remainder | Cl::remquo => real!(|x, y| libm::remainder(x, y)),
        Cl::modf => real!(|x| libm::modf(x).0),
        Cl::frexp => real!(|x| libm::frexp(x).0),
        Cl::ldexp => with_integer!(libm::scalbn),
        Cl::logb => real!(|x| match x {
            0.0 => f64::NEG_INFINITY,
            _ if x.is_finite() => libm::ilogb(x).into(),
            _ => x.abs(),
        }),
        Cl::ilogb => |a, _, _, s| match decode(a, s.from) {
            x if x.is_nan() => i32::MAX as u64 & s.mask,
            x => libm::ilogb(x) as u64 & s.mask,
        },
        Cl::fract => |a, _, _, s| match decode(a, s.from) {
            x if x.is_nan() || x == 0.0 => a,
            x if x.is_infinite() => a & sign_bit(s.from),
            x => encode(x - x.floor(), s.to).min(encode(1.0, s.to) - 1),
        },
        Cl::nextafter => |a, b, _, s| match (decode(a, s.from), decode(b, s.from)) {
            (x, y) if x.is_nan() || y.is_nan() => encode(f64::NAN, s.to),
            (x, y) if x == y => b,
            (0.0, _) => b & sign_bit(s.from) | 1,
            (x, y) if (x < y) == (x > 0.0) => a.wrapping_add(1),
            _ => a.wrapping_sub(1),
        },
        Cl::nan => |code, _, _, s| encode(f64::NAN, s.to) | code & s.mask >> 1,
        _ => return None,
    })
}

fn common(op: Cl) -> Option<One> {
    Some(match op {
        Cl::maxmag => real!(|x, y| if x.abs() > y.abs() {
            x
        } else if y.abs() > x.abs() {
            y
        } else {
            fmax(x, y)
        }),
        Cl::minmag => real!(|x, y| if x.abs() < y.abs() {
            x
        } else if y.abs() < x.abs() {
            y
        } else {
            fmin(x, y)
        }),
        Cl::half_recip | Cl::native_recip => real!(|x| x.recip()),
        Cl::degrees => real!(|x| x.to_degrees()),
        Cl::radians => real!(|x| x.to_radians()),
        Cl::mix => real!(|x, y, share| x + (y - x) * share),
        Cl::step => real!(|edge, x| if x < edge { 0.0 } else { 1.0 }),
        Cl::smoothstep => real!(|low, high, x| {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }),
        Cl::sign => real!(|x| match x {
            0.0 => x,
            _ if x.is_nan() => 0.0,
            _ => x.signum(),
        }),
        _ => return None,
    })
}

/// Unlike `f64::max`, this is the same in every build for zeros of different signs.
#[inline(always)]
fn fmax(x: f64, y: f64) -> f64 {
    if x < y || x.is_nan() { y } else { x }
}

#[inline(always)]
fn fmin(x: f64, y: f64) -> f64 {
    if y < x || x.is_nan() { y } else { x }
}

/// Reduces the argument exactly, to at most a quarter turn, before it multiplies by π.
fn sinpi(x: f64) -> f64 {
    let turn = libm::fmod(x.abs(), 2.0);
    let half_turn = if turn >= 1.0 { turn - 1.0 } else { turn };
    let size = libm::sin(PI * half_turn.min(1.0 - half_turn));
    (if turn > 1.0 { -size } else { size }) * 1.0_f64.copysign(x)
}

fn cospi(x: f64) -> f64 {
    let turn = libm::fmod(x.abs(), 2.0);
    let folded = turn.min(2.0 - turn);
    if folded < 0.25 { libm::cos(PI * folded) } else { libm::sin(PI * (0.5 - folded)) }
}

/// `pow` as `exp(y * log(x))` defines it, so without the special cases for integers and 1.
fn powr(x: f64, y: f64) -> f64 {
    if (y * libm::log(x)).is_nan() { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn rootn(x: f64, n: i32) -> f64 {
    let odd = n % 2 != 0;
    if n == 0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    let (size, degree) = (x.abs(), f64::from(n));
    let mut root = libm::pow(size, degree.recip());
    if root.is_normal() {
        // The error of 1/n is multiplied by log(x), which for a double is far too much.
        root += root * (libm::log(size) * (-degree.recip()).mul_add(degree, 1.0) / degree);
    }
    if odd { root.copysign(x) } else { root }
}
