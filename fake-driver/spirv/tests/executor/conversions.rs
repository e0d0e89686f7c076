//! Conversions between every pair of widths, in every rounding mode.

use spirv::{Decoration, FPRoundingMode as Mode, Op};

use crate::assembler::Instruction::Core;
use crate::assembler::Type::{self, Float, Int};
use crate::floats::{from_bits, to_bits};
use crate::random;

const MODES: [Mode; 4] = [Mode::RTE, Mode::RTZ, Mode::RTP, Mode::RTN];

fn convert(
    op: Op,
    from: Type,
    to: Type,
    mode: Option<Mode>,
    saturated: bool,
    inputs: &[u64],
) -> Vec<u64> {
    let (mut kernel, result) = Core(op).kernel(&[from], to);
    if let Some(mode) = mode {
        kernel.decorate(result, Decoration::FPRoundingMode, &[mode as u32]);
    }
    if saturated {
        kernel.decorate(result, Decoration::SaturatedConversion, &[]);
    }
    kernel.evaluate(&inputs.iter().map(|&input| [input, 0, 0]).collect::<Vec<_>>())
}

fn samples(width: u32) -> Vec<u64> {
    let mut random = random::generator();
    (0..random::rounds(128)).map(|_| random::bits(&mut random, width)).collect()
}

fn number(bits: u64, width: u32, signed: bool) -> i128 {
    i128::from(bits) - if signed && bits >> (width - 1) == 1 { 1 << width } else { 0 }
}

fn clamped(value: i128, width: u32, signed: bool) -> i128 {
    if signed {
        value.clamp(-(1 << (width - 1)), (1 << (width - 1)) - 1)
    } else {
        value.clamp(0, (1 << width) - 1)
    }
}

/// Rounds by searching the floats of `width` for the two around a magnitude.
///
/// `compare` orders a finite float against the exact magnitude.
fn round(
    negative: bool,
    width: u32,
    mode: Mode,
    compare: &dyn Fn(f64) -> std::cmp::Ordering,
) -> u64 {
    let (mut below, mut above) = (0, to_bits(f64::INFINITY, width));
    while above - below > 1 {
        let middle = below.midpoint(above);
        if compare(from_bits(middle, width)).is_le() { below = middle } else { above = middle }
    }
    let low = from_bits(below, width);
    let up = match mode {
        _ if compare(low).is_eq() => false,
        Mode::RTZ => false,
        Mode::RTP => !negative,
        Mode::RTN => negative,
        Mode::RTE => {
            let gap = match from_bits(above, width) {
                f64::INFINITY => low - from_bits(below - 1, width),
                high => high - low,
            };
            compare(low + gap / 2.0)
                .then(if below % 2 == 1 {
                    std::cmp::Ordering::Less
                } else {
                    std::cmp::Ordering::Greater
                })
                .is_lt()
        }
    };
    (if up { above } else { below }) | u64::from(negative) << (width - 1)
}

#[test]
fn integers_wrap_or_saturate() {
    let cases = [
        (Op::UConvert, false, false),
        (Op::SConvert, true, true),
        (Op::SatConvertSToU, true, false),
        (Op::SatConvertUToS, false, true),
    ];
    for (from, to) in
        [8, 16, 32, 64].into_iter().flat_map(|from| [8, 16, 32, 64].map(|to| (from, to)))
    {
        let inputs = samples(from);
        for ((op, from_signed, to_signed), saturated) in
            cases.into_iter().flat_map(|case| [(case, false), (case, true)])
        {
            let expected = inputs.iter().map(|&bits| {
                let value = number(bits, from, from_signed);
                let value = if saturated || from_signed != to_signed {
                    clamped(value, to, to_signed)
                } else {
                    value
                };
                value.rem_euclid(1 << to) as u64
            });
            assert!(
                convert(op, Int(from), Int(to), None, saturated, &inputs).into_iter().eq(expected),
                "{op:?} from {from} to {to}"
            );
        }
    }
}

#[test]
fn floats_round_to_integers_and_saturate() {
    let roundings = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor];
    for (from, to) in [(16, 8), (32, 16), (32, 32), (32, 64), (64, 32), (64, 64)] {
        let mut inputs = samples(from);
        inputs.extend((-32..32).map(|quarters| to_bits(f64::from(quarters) / 4.0, from)));
        for (mode, rounding) in MODES.into_iter().zip(roundings) {
            for (op, signed) in [(Op::ConvertFToS, true), (Op::ConvertFToU, false)] {
                let expected = inputs.iter().map(|&bits| {
                    clamped(rounding(from_bits(bits, from)) as i128, to, signed).rem_euclid(1 << to)
                        as u64
                });
                assert!(
                    convert(op, Float(from), Int(to), Some(mode), true, &inputs)
                        .into_iter()
                        .eq(expected),
                    "{op:?} {mode:?} from {from} to {to}"
                );
            }
        }
    }
}

#[test]
fn integers_round_to_floats() {
    for (from, to, mode) in [(16, 16), (32, 16), (32, 32), (64, 32), (64, 64)]
        .into_iter()
        .flat_map(|(from, to)| MODES.map(|mode| (from, to, mode)))
    {
        let inputs = samples(from);
        for (op, signed) in [(Op::ConvertSToF, true), (Op::ConvertUToF, false)] {
            for (&bits, got) in
                inputs.iter().zip(convert(op, Int(from), Float(to), Some(mode), false, &inputs))
            {
                let value = number(bits, from, signed);
                let compare = |float: f64| {
                    (float as i128).cmp(&value.abs()).then(float.fract().total_cmp(&0.0))
                };
                // The point between two doubles is no double, so here Rust's own conversion is the measure.
                let expected = if (to, mode) == (64, Mode::RTE) {
                    (value as f64).to_bits()
                } else {
                    round(value < 0, to, mode, &compare)
                };
                assert_eq!(got, expected, "{op:?} {mode:?} of {value} to {to} bits");
            }
        }
    }
}

#[test]
fn floats_round_to_narrower_floats() {
    for (from, to) in [(32, 16), (64, 16), (64, 32)] {
        // Values just off the middle between two results are those that rounding twice gets wrong.
        let between = samples(to)
            .into_iter()
            .map(|bits| to_bits(from_bits(bits, to).midpoint(from_bits(bits ^ 1, to)), from));
        let mut inputs: Vec<u64> = between
            .flat_map(|bits| [bits, bits.saturating_add(1), bits.saturating_sub(1)])
            .chain(samples(from))
            .collect();
        inputs.retain(|&bits| bits >> 1 >> (from - 1) == 0 && from_bits(bits, from).is_finite());
        for mode in MODES {
            for (&bits, got) in inputs.iter().zip(convert(
                Op::FConvert,
                Float(from),
                Float(to),
                Some(mode),
                false,
                &inputs,
            )) {
                let value = from_bits(bits, from);
                let expected = round(value.is_sign_negative(), to, mode, &|float| {
                    float.total_cmp(&value.abs())
                });
                assert_eq!(got, expected, "{mode:?} of {value:e} from {from} to {to} bits");
            }
        }
    }
}

#[test]
fn bfloat16_rounds_to_nearest_even() {
    let inputs = [0x3f80_8000, 0x3f81_8000, 0x3f80_8001, 0xff7f_ffff];
    assert_eq!(
        convert(Op::ConvertFToBF16INTEL, Float(32), Int(16), None, false, &inputs),
        [0x3f80, 0x3f82, 0x3f81, 0xff80]
    );
    assert_eq!(
        convert(Op::ConvertBF16ToFINTEL, Int(16), Float(32), None, false, &[0xc049]),
        [0xc049_0000]
    );
}
