//! The values that one reading takes over successive calls.

use std::fmt;

use level_zero_sys::ze_result_t;

use crate::catalog::{Reading, Unit};
use crate::error::{SensorsError, quoted};

/// What one call gives for a reading. It is made from a number, a `bool` or a text.
///
/// A text is one of the reading's own words, such as `"degraded"`; `"default"`, for what the reading
/// would be without a script; or an error for the call to return, such as `"not-available"`.
#[derive(Clone, Debug, PartialEq)]
pub struct Value(Written);

#[derive(Clone, Debug, PartialEq)]
enum Written {
    Number(Number),
    Text(String),
}

#[allow(missing_docs, reason = "it is no part of the interface")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

/// A [`Value`] that fits its reading. A choice is its index, and flags are their bits.
#[allow(missing_docs, reason = "it is no part of the interface")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Default,
    Number(Number),
    Error(ze_result_t),
}

macro_rules! values_from {
    ($($type:ty => $convert:expr;)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self($convert(value))
            }
        }
    )*};
}

values_from! {
    i32 => whole;
    u32 => whole;
    i64 => whole;
    u64 => whole;
    i128 => whole;
    f64 => |it| Written::Number(Number::Real(it));
    bool => text;
    &str => text;
    String => text;
}

fn whole(number: impl Into<i128>) -> Written {
    Written::Number(Number::Whole(number.into()))
}

fn text(text: impl ToString) -> Written {
    Written::Text(text.to_string())
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Written::Number(Number::Whole(number)) => number.fmt(f),
            Written::Number(Number::Real(number)) => write!(f, "{number:?}"),
            Written::Text(text) => f.write_str(&quoted(text)),
        }
    }
}

#[allow(missing_docs, reason = "it is no part of the interface")]
impl Number {
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Real(number) => number,
        }
    }

    pub fn whole(self) -> i128 {
        match self {
            Self::Whole(number) => number,
            Self::Real(number) => number as i128,
        }
    }
}

impl Step {
    pub(crate) fn new(reading: Reading, value: &Value) -> Result<Self, SensorsError> {
        let unit = reading.unit;
        let step = match &value.0 {
            Written::Number(number) => unit.accept(*number).map(Self::Number),
            Written::Text(text) if text == "default" => Some(Self::Default),
            Written::Text(text) => (unit.meaning(text).map(|it| Self::Number(Number::Whole(it))))
                .or_else(|| error_named(text).map(Self::Error)),
        };
        step.ok_or_else(|| {
            SensorsError::new(format!(
                "`{}` cannot be {value}; expected {unit}, `default`, or an error such as `not-available`",
                reading.name
            ))
        })
    }
}

/// `ZE_RESULT_ERROR_DEVICE_LOST`, or `device-lost` for short.
fn error_named(name: &str) -> Option<ze_result_t> {
    const PREFIX: &str = "ZE_RESULT_ERROR_";
    let upper = name.to_ascii_uppercase().replace('-', "_");
    ze_result_t::from_name(&format!("{PREFIX}{}", upper.trim_start_matches(PREFIX)))
}

impl Unit {
    /// `number` as this unit keeps it, if it is one of its values.
    fn accept(self, number: Number) -> Option<Number> {
        match self {
            Self::Whole(least, most) => (number.real().fract() == 0.0
                && (least..=most).contains(&number.whole()))
            .then(|| Number::Whole(number.whole())),
            Self::Real(least, most) => {
                (least..=most).contains(&number.real()).then(|| Number::Real(number.real()))
            }
            Self::Choice(_) | Self::Flags(_) => None,
        }
    }

    fn meaning(self, text: &str) -> Option<i128> {
        let index = |names: &[&str], word: &str| {
            let word = word.trim().replace('_', "-");
            names.iter().position(|name| name.eq_ignore_ascii_case(&word))
        };
        match self {
            Self::Choice(names) => index(names, text).map(|it| it as i128),
            Self::Flags(_) if text == "none" => Some(0),
            Self::Flags(names) => {
                text.split('+').try_fold(0, |flags, word| Some(flags | 1 << index(names, word)?))
            }
            Self::Whole(..) | Self::Real(..) => None,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(least, most) => write!(f, "a whole number from {least} to {most}"),
            Self::Real(least, most) => write!(f, "a number from {least} to {most}"),
            Self::Choice(names) => write!(f, "one of {}", names.join(", ")),
            Self::Flags(names) => write!(f, "`none`, any of {} joined by `+`", names.join(", ")),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Series {
    /// It is not empty. After its end it starts again, or else stays at the last.
    List { steps: Vec<Step>, is_cyclic: bool },
    /// It stops at the ends of its unit's range.
    Ramp { unit: Unit, from: Number, step: Number },
}

impl Series {
    pub(crate) fn list(steps: Vec<Step>, is_cyclic: bool) -> Result<Self, SensorsError> {
        if steps.is_empty() {
            return Err(SensorsError::new("the list has no value"));
        }
        Ok(Self::List { steps, is_cyclic })
    }

    pub(crate) fn ramp(reading: Reading, from: &Value, step: &Value) -> Result<Self, SensorsError> {
        let Reading { name, unit } = reading;
        let steps = match unit {
            Unit::Whole(least, most) => Unit::Whole(least - most, most - least),
            Unit::Real(least, most) => Unit::Real(least - most, most - least),
            _ => {
                return Err(SensorsError::new(format!("`{name}` is no number, so it cannot step")));
            }
        };
        let number = |what, unit: Unit, value: &Value| {
            let number = if let Written::Number(it) = value.0 { unit.accept(it) } else { None };
            let problem = || format!("the {what} of `{name}` cannot be {value}; expected {unit}");
            number.ok_or_else(|| SensorsError::new(problem()))
        };
        Ok(Self::Ramp {
            unit,
            from: number("start", unit, from)?,
            step: number("step", steps, step)?,
        })
    }

    /// What the call gives that has `earlier` ones before it.
    pub(crate) fn at(&self, earlier: usize) -> Step {
        match *self {
            Self::List { ref steps, is_cyclic: true } => steps[earlier % steps.len()],
            Self::List { ref steps, is_cyclic: false } => steps[earlier.min(steps.len() - 1)],
            Self::Ramp { unit: Unit::Real(least, most), from, step } => {
                let value = from.real() + step.real() * earlier as f64;
                Step::Number(Number::Real(value.clamp(least, most)))
            }
            Self::Ramp { unit: Unit::Whole(least, most), from, step } => {
                let value =
                    step.whole().saturating_mul(earlier as i128).saturating_add(from.whole());
                Step::Number(Number::Whole(value.clamp(least, most)))
            }
            Self::Ramp { from, .. } => Step::Number(from),
        }
    }
}
