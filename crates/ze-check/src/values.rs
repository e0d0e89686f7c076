//! Reads the values of options.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use level_zero_sys::{Function, sysman, ze_result_t};
use ze_report::ObjectKind;
use ze_report::protocol::{Effect, Fault, Trigger};

/// `1.5`, `1.5s`, `200ms` or `2m`.
pub(crate) fn seconds(text: &str) -> Result<Duration> {
    let problem = || anyhow!("expected a time such as 2, 0.5 or 200ms");
    let (number, unit) = split_unit(text);
    let scale = match unit {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        _ => return Err(problem()),
    };
    let number: f64 = number.parse().map_err(|_| problem())?;
    Duration::try_from_secs_f64(number * scale).map_err(|_| problem())
}

/// Bytes, or a number of `K`, `M`, `G` or `T`, which are powers of 1024 however they are spelt.
pub(crate) fn size(text: &str) -> Result<u64> {
    let problem = || anyhow!("expected a size such as 4096, 64K or 1.5GiB");
    let (number, unit) = split_unit(text);
    let unit = unit.to_ascii_lowercase();
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == prefix);
    let scale = 1024_f64.powi(power.ok_or_else(problem)? as i32);
    let bytes = number.parse::<f64>().map_err(|_| problem())? * scale;
    ensure!((0.0..=u64::MAX as f64).contains(&bytes), problem());
    Ok(bytes as u64)
}

fn split_unit(text: &str) -> (&str, &str) {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    (number.trim(), unit)
}

/// `KIND=N`.
pub(crate) fn limit(text: &str) -> Result<(ObjectKind, u64)> {
    let (kind, count) = text.split_once('=').context("expected KIND=N, such as event-pool=8")?;
    Ok((kind.parse()?, count.parse().with_context(|| format!("`{count}` is not a count"))?))
}

/// `N` or `KIND=N`.
pub(crate) fn kept(text: &str) -> Result<(Option<ObjectKind>, u64)> {
    match text.parse() {
        Ok(count) => Ok((None, count)),
        Err(_) => limit(text).map(|(kind, count)| (Some(kind), count)),
    }
}

/// `N`, `NAME` or `NAME:N`.
pub(crate) fn trigger(text: &str) -> Result<Trigger> {
    Ok(match text.split_once(':') {
        Some((name, nth)) => Trigger::Nth(function(name)?, ordinal(nth)?),
        None if text.starts_with(char::is_alphabetic) => Trigger::Every(function(text)?),
        None => Trigger::Fallible(ordinal(text)?),
    })
}

/// A [`trigger`], then perhaps `=RESULT`.
pub(crate) fn failure(text: &str) -> Result<Fault> {
    let (calls, code) = match text.split_once('=') {
        Some((calls, name)) => (calls, Some(error_code(name)?)),
        None => (text, None),
    };
    Ok(Fault { trigger: trigger(calls)?, effect: Effect::Fail(code) })
}

fn ordinal(text: &str) -> Result<u64> {
    match text.parse() {
        Ok(0) => bail!("calls are counted from 1"),
        Ok(nth) => Ok(nth),
        Err(_) => bail!("`{text}` is not the number of a call"),
    }
}

fn function(name: &str) -> Result<String> {
    let is_known =
        Function::from_name(name).is_some() || sysman::Function::from_name(name).is_some();
    ensure!(is_known, "`{name}` is not a core Level Zero function, or one of system management");
    Ok(name.to_owned())
}

/// `ZE_RESULT_ERROR_DEVICE_LOST`, or `device-lost` for short.
fn error_code(name: &str) -> Result<u32> {
    let upper = name.to_ascii_uppercase().replace('-', "_");
    let full = format!("ZE_RESULT_ERROR_{}", upper.trim_start_matches("ZE_RESULT_ERROR_"));
    let code = ze_result_t::from_name(&full);
    Ok(code.with_context(|| format!("`{name}` is not an error, such as out-of-host-memory"))?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_take_units() {
        for (text, bytes) in [("7", 7), ("64k", 65_536), ("2 MB", 2 << 20), ("1.5GiB", 3 << 29)] {
            assert_eq!(size(text).unwrap(), bytes);
        }
        for (text, millis) in [("2", 2000), ("0.5s", 500), ("20ms", 20), ("2m", 120_000)] {
            assert_eq!(seconds(text).unwrap().as_millis(), millis);
        }
        for wrong in ["", "-1", "1x", "nan", "1,5", "99999999999999999999999"] {
            assert!(size(wrong).is_err() && seconds(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_failure_names_calls_and_perhaps_a_result() {
        let fault = |trigger, code| Fault { trigger, effect: Effect::Fail(code) };
        assert_eq!(failure("3").unwrap(), fault(Trigger::Fallible(3), None));
        assert_eq!(failure("zeInit").unwrap(), fault(Trigger::Every("zeInit".into()), None));
        for result in ["out-of-host-memory", "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"] {
            assert_eq!(
                failure(&format!("zeMemAllocHost:2={result}")).unwrap(),
                fault(Trigger::Nth("zeMemAllocHost".into(), 2), Some(0x7000_0002))
            );
        }
        for wrong in ["0", "zeNothing", "zeInit:", "1=success"] {
            assert!(failure(wrong).is_err(), "{wrong}");
        }
    }
}
