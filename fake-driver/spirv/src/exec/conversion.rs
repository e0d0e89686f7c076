//! One `%` conversion of `printf`.

use crate::module::Scalar;
use crate::ops;

/// A larger width or precision is cut to this.
const LONGEST: usize = 4096;

#[derive(Debug)]
pub(super) struct Conversion<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    /// The width of an integer, where a length modifier gives it.
    bits: u8,
    letter: u8,
}

impl<'a> Conversion<'a> {
    /// Reads what follows a `%`, and returns the rest of the format too.
    pub(super) fn parse(mut text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let flags = take(&mut text, |byte| b"-+ #0".contains(&byte));
        let width = number(&mut text);
        let precision =
            (!take(&mut text, |byte| byte == b'.').is_empty()).then(|| number(&mut text));
        // The argument itself says how many components it has.
        if !take(&mut text, |byte| byte == b'v').is_empty() {
            number(&mut text);
        }
        let bits = match take(&mut text, |byte| b"hlzjtL".contains(&byte)) {
            b"hh" => 8,
            b"h" => 16,
            b"" | b"hl" => 32,
            _ => 64,
        };
        let (&letter, rest) =
            text.split_first().filter(|(letter, _)| b"diouxXfFeEgGaAcsp".contains(letter))?;
        Some((Self { flags, width, precision, bits, letter }, rest))
    }

    /// For `%s`, how many bytes it prints at most.
    pub(super) fn string_limit(&self) -> Option<usize> {
        (self.letter == b's').then(|| self.precision.unwrap_or(usize::MAX))
    }

    pub(super) fn pad(&self, mut text: Vec<u8>) -> Vec<u8> {
        let at = if self.has(b'-') { text.len() } else { 0 };
        text.splice(at..at, std::iter::repeat_n(b' ', self.width.saturating_sub(text.len())));
        text
    }

    pub(super) fn number(&self, bits: u64, scalar: Scalar) -> Vec<u8> {
        let (mut text, digits, zeros_allowed) = match self.letter.to_ascii_lowercase() {
            b'c' => return self.pad(vec![bits as u8]),
            b'p' => return self.pad(format!("{bits:#x}").into()),
            b'f' | b'e' | b'g' | b'a' => {
                let value = ops::decode(bits, scalar.bits);
                let base = if self.letter.eq_ignore_ascii_case(&b'a') && value.is_finite() {
                    "0x"
                } else {
                    ""
                };
                (
                    format!("{}{base}", self.sign(value.is_sign_negative())),
                    self.float(value.abs()),
                    value.is_finite(),
                )
            }
            _ => {
                let (prefix, digits) = self.integer(bits, scalar.bits.min(self.bits));
                (prefix.to_owned(), digits, self.precision.is_none())
            }
        };
        if zeros_allowed && self.has(b'0') && !self.has(b'-') {
            text.extend(std::iter::repeat_n(
                '0',
                self.width.saturating_sub(text.len() + digits.len()),
            ));
        }
        text += &digits;
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.pad(text.into())
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    /// The sign or base, and the digits.
    fn integer(&self, bits: u64, width: u8) -> (&'static str, String) {
        let (value, signed, least) =
            (bits & ops::mask(width), ops::signed(bits, width), self.precision.unwrap_or(1));
        let digits = match self.letter {
            _ if value == 0 && least == 0 => String::new(),
            b'd' | b'i' => format!("{:0least$}", signed.unsigned_abs()),
            b'u' => format!("{value:0least$}"),
            b'o' => format!("{value:0least$o}"),
            _ => format!("{value:0least$x}"),
        };
        let prefix = match self.letter {
            b'd' | b'i' => self.sign(signed < 0),
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            b'x' | b'X' if self.has(b'#') && value != 0 => "0x",
            _ => "",
        };
        (prefix, digits)
    }

    /// The digits of a float that is not negative.
    fn float(&self, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.to_owned();
        }
        let precision = self.precision.unwrap_or(6);
        let fixed = |precision: usize| (format!("{value:.precision$}"), String::new());
        let (mut digits, exponent) = match self.letter.to_ascii_lowercase() {
            b'f' => fixed(precision),
            b'e' => with_exponent(scientific(value, precision)),
            b'a' => hexadecimal(value, self.precision),
            _ => {
                let decimals = precision.max(1) - 1;
                let (mut digits, exponent) = match scientific(value, decimals) {
                    (_, power) if (-4..=decimals as isize).contains(&power) => {
                        fixed(decimals.saturating_add_signed(-power))
                    }
                    parts => with_exponent(parts),
                };
                if !self.has(b'#') && digits.contains('.') {
                    digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
                }
                (digits, exponent)
            }
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        digits + &exponent
    }
}

fn take<'a>(text: &mut &'a [u8], wanted: fn(u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|&&byte| wanted(byte)).count());
    *text = rest;
    taken
}

fn number(text: &mut &[u8]) -> usize {
    take(text, |byte| byte.is_ascii_digit())
        .iter()
        .fold(0, |value, digit| (value * 10 + usize::from(digit - b'0')).min(LONGEST))
}

/// The digits and the power of ten.
fn scientific(value: f64, precision: usize) -> (String, isize) {
    let text = format!("{value:.precision$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, ""));
    (digits.to_owned(), power.parse().unwrap_or(0))
}

fn with_exponent((digits, power): (String, isize)) -> (String, String) {
    (digits, format!("e{power:+03}"))
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = (value.to_bits() >> 52, value.to_bits() & ops::mask(52));
    let power = if value == 0.0 { 0 } else { biased.max(1).cast_signed() - 1023 };
    let exact = DIGITS - (fraction.trailing_zeros() as usize / 4).min(DIGITS);
    let precision = precision.unwrap_or(exact);
    let kept = precision.min(DIGITS);
    let significand = (u64::from(biased != 0) << 52 | fraction) as f64;
    let rounded = libm::scalbn(significand, -4 * (DIGITS - kept) as i32).round_ties_even() as u64;
    let mut digits =
        format!("{rounded:0length$x}{}", "0".repeat(precision - kept), length = kept + 1);
    if precision > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{power:+}"))
}
