//! Floating-point instructions against the standard library, which uses the host's C library.

use std::f64::consts::PI;

use half::f16;
use spirv::{Op, OpenclStd100Op as Cl};

use crate::assembler::Instruction::{self, Core, OpenCl};
use crate::assembler::Type;
use crate::random;

pub(crate) fn to_bits(value: f64, width: u32) -> u64 {
    match width {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub(crate) fn from_bits(bits: u64, width: u32) -> f64 {
    match width {
        16 => f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn inputs(width: u32) -> Vec<[u64; 3]> {
    const EDGES: [f64; 9] =
        [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let mut random = random::generator();
    let mut next = || match random.u8(..4) {
        0 => to_bits(EDGES[random.usize(..EDGES.len())], width),
        1 => to_bits(random.f64() * 2.0 - 1.0, width),
        2 => to_bits(random.f64() * 40.0 - 20.0, width),
        _ => random::bits(&mut random, width),
    };
    (0..random::rounds(192)).map(|_| [next(), next(), next()]).collect()
}

fn is_close(got: u64, expected: f64, width: u32, ulps: u64) -> bool {
    if expected.is_nan() {
        from_bits(got, width).is_nan()
    } else {
        got.abs_diff(to_bits(expected, width)) <= ulps
    }
}

/// An instruction, its arity, the error allowed in units of the last place, and its value.
type Case = (Instruction, usize, u64, fn(f64, f64, f64) -> f64);

#[track_caller]
fn check(cases: &[Case]) {
    for width in [16, 32, 64] {
        let inputs = inputs(width);
        for &(instruction, arity, ulps, function) in cases {
            let results =
                instruction.evaluate(&vec![Type::Float(width); arity], Type::Float(width), &inputs);
            for (input, got) in inputs.iter().zip(results) {
                let [x, y, z] = input.map(|bits| from_bits(bits, width));
                let (expected, shown) = (function(x, y, z), from_bits(got, width));
                // `half` itself rounds a double twice.
                let ulps = ulps.max(u64::from(width == 16));
                assert!(
                    is_close(got, expected, width, ulps),
                    "{instruction:?}({x:e}, {y:e}, {z:e}) at {width} bits: {shown:e}, not {expected:e}"
                );
            }
        }
    }
}

#[test]
fn exact_operations() {
    check(&[
        (Core(Op::FAdd), 2, 0, |x, y, _| x + y),
        (Core(Op::FSub), 2, 0, |x, y, _| x - y),
        (Core(Op::FMul), 2, 0, |x, y, _| x * y),
        (Core(Op::FDiv), 2, 0, |x, y, _| x / y),
        (Core(Op::FRem), 2, 0, |x, y, _| x % y),
        (Core(Op::FNegate), 1, 0, |x, _, _| -x),
        (OpenCl(Cl::fma), 3, 1, f64::mul_add),
        (OpenCl(Cl::fmod), 2, 0, |x, y, _| x % y),
        (OpenCl(Cl::sqrt), 1, 0, |x, _, _| x.sqrt()),
        (OpenCl(Cl::fabs), 1, 0, |x, _, _| x.abs()),
        (OpenCl(Cl::copysign), 2, 0, |x, y, _| x.copysign(y)),
        (OpenCl(Cl::floor), 1, 0, |x, _, _| x.floor()),
        (OpenCl(Cl::ceil), 1, 0, |x, _, _| x.ceil()),
        (OpenCl(Cl::trunc), 1, 0, |x, _, _| x.trunc()),
        (OpenCl(Cl::round), 1, 0, |x, _, _| x.round()),
        (OpenCl(Cl::rint), 1, 0, |x, _, _| x.round_ties_even()),
        (OpenCl(Cl::fmax), 2, 0, |x, y, _| if x >= y || y.is_nan() { x } else { y }),
        (OpenCl(Cl::fmin), 2, 0, |x, y, _| if x <= y || y.is_nan() { x } else { y }),
    ]);
}

/// The errors allowed are those of OpenCL's full profile.
#[test]
fn functions_are_within_their_accuracy() {
    check(&[
        (OpenCl(Cl::sin), 1, 4, |x, _, _| x.sin()),
        (OpenCl(Cl::cos), 1, 4, |x, _, _| x.cos()),
        (OpenCl(Cl::tan), 1, 5, |x, _, _| x.tan()),
        (OpenCl(Cl::asin), 1, 4, |x, _, _| x.asin()),
        (OpenCl(Cl::acos), 1, 4, |x, _, _| x.acos()),
        (OpenCl(Cl::atan), 1, 5, |x, _, _| x.atan()),
        (OpenCl(Cl::atan2), 2, 6, |x, y, _| x.atan2(y)),
        (OpenCl(Cl::asinpi), 1, 5, |x, _, _| x.asin() / PI),
        (OpenCl(Cl::acospi), 1, 5, |x, _, _| x.acos() / PI),
        (OpenCl(Cl::atanpi), 1, 5, |x, _, _| x.atan() / PI),
        (OpenCl(Cl::atan2pi), 2, 6, |x, y, _| x.atan2(y) / PI),
        (OpenCl(Cl::sinh), 1, 4, |x, _, _| x.sinh()),
        (OpenCl(Cl::cosh), 1, 4, |x, _, _| x.cosh()),
        (OpenCl(Cl::tanh), 1, 5, |x, _, _| x.tanh()),
        (OpenCl(Cl::exp), 1, 3, |x, _, _| x.exp()),
        (OpenCl(Cl::exp2), 1, 3, |x, _, _| x.exp2()),
        (OpenCl(Cl::exp10), 1, 3, |x, _, _| if x.is_nan() { x } else { 10_f64.powf(x) }),
        (OpenCl(Cl::expm1), 1, 3, |x, _, _| x.exp_m1()),
        (OpenCl(Cl::log), 1, 3, |x, _, _| x.ln()),
        (OpenCl(Cl::log2), 1, 3, |x, _, _| x.log2()),
        (OpenCl(Cl::log10), 1, 3, |x, _, _| x.log10()),
        (OpenCl(Cl::log1p), 1, 2, |x, _, _| x.ln_1p()),
        (OpenCl(Cl::pow), 2, 16, |x, y, _| if x == 1.0 || y == 0.0 { 1.0 } else { x.powf(y) }),
        (OpenCl(Cl::cbrt), 1, 2, |x, _, _| x.cbrt()),
        (OpenCl(Cl::rsqrt), 1, 2, |x, _, _| 1.0 / x.sqrt()),
        (OpenCl(Cl::hypot), 2, 4, |x, y, _| {
            if x.is_infinite() || y.is_infinite() { f64::INFINITY } else { x.hypot(y) }
        }),
        (OpenCl(Cl::degrees), 1, 2, |x, _, _| x * (180.0 / PI)),
        (OpenCl(Cl::radians), 1, 2, |x, _, _| x * (PI / 180.0)),
    ]);
}

/// What the standard library lacks, at the points that the specification or a textbook gives.
#[test]
fn known_values() {
    const INF: f64 = f64::INFINITY;
    let cases: &[(Cl, &[f64], f64)] = &[
        (Cl::sinpi, &[1.0], 0.0),
        (Cl::sinpi, &[-3.0], -0.0),
        (Cl::sinpi, &[1e15 + 1.5], -1.0),
        (Cl::sinpi, &[-0.25], -(0.5_f64.sqrt())),
        (Cl::cospi, &[1.5], 0.0),
        (Cl::cospi, &[-3.0], -1.0),
        (Cl::cospi, &[INF], f64::NAN),
        (Cl::tanpi, &[0.5], INF),
        (Cl::tanpi, &[1.5], -INF),
        (Cl::tanpi, &[1.0], -0.0),
        (Cl::tanpi, &[0.75], -1.0),
        (Cl::asinh, &[0.75], std::f64::consts::LN_2),
        (Cl::acosh, &[1.25], std::f64::consts::LN_2),
        (Cl::acosh, &[-1e30], f64::NAN),
        (Cl::atanh, &[0.6], std::f64::consts::LN_2),
        (Cl::erf, &[1.0], 0.842_700_792_949_714_9),
        (Cl::erfc, &[1.0], 0.157_299_207_050_285_13),
        (Cl::tgamma, &[0.5], PI.sqrt()),
        (Cl::lgamma, &[5.0], 24_f64.ln()),
        (Cl::powr, &[4.0, 1.5], 8.0),
        (Cl::powr, &[-2.0, 2.0], f64::NAN),
        (Cl::powr, &[0.0, 0.0], f64::NAN),
        (Cl::powr, &[1.0, INF], f64::NAN),
        (Cl::powr, &[-0.0, -1.0], INF),
        (Cl::logb, &[-10.0], 3.0),
        (Cl::logb, &[0.0], -INF),
        (Cl::remainder, &[7.0, 2.0], -1.0),
        (Cl::fdim, &[1.0, 3.0], 0.0),
        (Cl::maxmag, &[-3.0, 2.0], -3.0),
        (Cl::minmag, &[-3.0, 2.0], 2.0),
        (Cl::fclamp, &[5.0, 1.0, 2.0], 2.0),
        (Cl::mix, &[2.0, 6.0, 0.25], 3.0),
        (Cl::step, &[1.0, 1.0], 1.0),
        (Cl::smoothstep, &[0.0, 4.0, 1.0], 0.156_25),
        (Cl::sign, &[-0.0], -0.0),
        (Cl::sign, &[f64::NAN], 0.0),
        (Cl::native_recip, &[4.0], 0.25),
    ];
    let with_integer = [
        (Cl::rootn, -27.0, 3, -3.0),
        (Cl::rootn, 2_f64.powi(999), 3, 2_f64.powi(333)),
        (Cl::rootn, -4.0, 2, f64::NAN),
        (Cl::rootn, -0.0, -3, -INF),
        (Cl::pown, -2.0, -3, -0.125),
        (Cl::ldexp, 3.0, -1, 1.5),
    ];
    for &(op, operands, expected) in cases {
        let input =
            std::array::from_fn(|index| operands.get(index).map_or(0, |value| value.to_bits()));
        let got =
            OpenCl(op).evaluate(&vec![Type::Float(64); operands.len()], Type::Float(64), &[input])
                [0];
        assert!(is_close(got, expected, 64, 3), "{op:?}{operands:?} is {}", f64::from_bits(got));
    }
    for (op, x, n, expected) in with_integer {
        let input = [x.to_bits(), i32::cast_unsigned(n).into(), 0];
        let got =
            OpenCl(op).evaluate(&[Type::Float(64), Type::Int(32)], Type::Float(64), &[input])[0];
        assert!(is_close(got, expected, 64, 3), "{op:?}({x}, {n}) is {}", f64::from_bits(got));
    }
}

#[test]
fn nextafter_steps_by_one_float() {
    let inputs = inputs(32);
    let results = OpenCl(Cl::nextafter).evaluate(&[Type::Float(32); 2], Type::Float(32), &inputs);
    for (input, got) in inputs.iter().zip(results) {
        let [x, y, _] = input.map(|bits| f32::from_bits(bits as u32));
        let expected = x
            .partial_cmp(&y)
            .map_or(f32::NAN, |order| [x.next_up(), y, x.next_down()][(order as i8 + 1) as usize]);
        assert!(is_close(got, expected.into(), 32, 0), "nextafter({x:e}, {y:e})");
    }
}

#[test]
fn comparisons_treat_nan_as_their_names_say() {
    type Relation = fn(&f64, &f64) -> bool;
    let pairs: [(Op, Op, Relation); 6] = [
        (Op::FOrdEqual, Op::FUnordEqual, f64::eq),
        (Op::FOrdNotEqual, Op::FUnordNotEqual, f64::ne),
        (Op::FOrdLessThan, Op::FUnordLessThan, f64::lt),
        (Op::FOrdLessThanEqual, Op::FUnordLessThanEqual, f64::le),
        (Op::FOrdGreaterThan, Op::FUnordGreaterThan, f64::gt),
        (Op::FOrdGreaterThanEqual, Op::FUnordGreaterThanEqual, f64::ge),
    ];
    for width in [16, 32, 64] {
        let inputs = inputs(width);
        let check = |op, arity, expected: &dyn Fn(f64, f64) -> bool| {
            let wanted: Vec<u64> = inputs
                .iter()
                .map(|&[x, y, _]| expected(from_bits(x, width), from_bits(y, width)).into())
                .collect();
            assert_eq!(
                Core(op).evaluate(&vec![Type::Float(width); arity], Type::Bool, &inputs),
                wanted,
                "{op:?} at {width} bits"
            );
        };
        for (ordered, unordered, holds) in pairs {
            check(ordered, 2, &|x, y| !x.is_nan() && !y.is_nan() && holds(&x, &y));
            check(unordered, 2, &|x, y| x.is_nan() || y.is_nan() || holds(&x, &y));
        }
        check(Op::Unordered, 2, &|x, y| x.is_nan() || y.is_nan());
        check(Op::IsNan, 1, &|x, _| x.is_nan());
        check(Op::IsInf, 1, &|x, _| x.is_infinite());
        check(Op::IsFinite, 1, &|x, _| x.is_finite());
        check(Op::SignBitSet, 1, &|x, _| x.is_sign_negative());
    }
}
