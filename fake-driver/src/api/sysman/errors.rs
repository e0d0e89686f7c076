//! The sets of error counters, which the API calls RAS. Only a script makes errors.

use ze_sensors::catalog::ERROR_CATEGORIES;

use super::prelude::*;
use crate::sysman::{ErrorCounter, ErrorSet};

type Category = zes_ras_error_category_exp_t;

fn set<'c>(call: &'c mut Call, part: Part) -> &'c mut ErrorSet {
    &mut part.controls(call).errors[part.member()]
}

fn all_categories() -> impl Iterator<Item = Category> {
    (0..ERROR_CATEGORIES.len() as u32).map(zes_ras_error_category_exp_t)
}

fn index(call: &mut Call, category: Category, result: ze_result_t) -> Outcome<usize> {
    match category.0 as usize {
        index if index < ERROR_CATEGORIES.len() => Ok(index),
        _ => Err(reject(call, result, format!("a category is {category:?}"))),
    }
}

/// Moves every counter of the set on, and gives their counts by category.
fn read(call: &mut Call, part: Part) -> Outcome<[u64; ERROR_CATEGORIES.len()]> {
    let scripted = part.read(call, ERROR_CATEGORIES)?;
    let set = set(call, part);
    set.counters.iter_mut().zip(scripted).for_each(|(counter, value)| counter.latest = value.or(0));
    let counts = set.counters.map(|counter| counter.count());
    let total = counts.into_iter().fold(0, u64::saturating_add);
    let mut limits = set
        .counters
        .iter()
        .map(|it| (it.count(), it.threshold))
        .chain([(total, set.total_threshold)]);
    if !set.has_raised && limits.any(|(count, threshold)| threshold > 0 && count > threshold) {
        set.has_raised = true;
        let events = [
            ZES_EVENT_TYPE_FLAG_RAS_CORRECTABLE_ERRORS,
            ZES_EVENT_TYPE_FLAG_RAS_UNCORRECTABLE_ERRORS,
        ];
        part.raise(call, events[part.member()]);
    }
    Ok(counts)
}

fn clear(set: &mut ErrorSet, categories: std::ops::Range<usize>) {
    set.counters[categories].iter_mut().for_each(|counter| counter.cleared = counter.latest);
    set.has_raised = false;
}

pub(crate) fn zesDeviceEnumRasErrorSets(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_ras_handle_t>,
) -> Outcome {
    list(call, device, Family::Errors, (count, out))
}

pub(crate) fn zesRasGetProperties(
    call: &mut Call,
    errors: zes_ras_handle_t,
    out: Out<zes_ras_properties_t>,
) -> Outcome {
    let type_ = zes_ras_error_type_t(Part::find(call, errors, Family::Errors)?.sensor.member);
    describe(call, out, zes_ras_properties_t { type_, ..Default::default() }).map(drop)
}

/// It has room for the first categories alone.
pub(crate) fn zesRasGetState(
    call: &mut Call,
    errors: zes_ras_handle_t,
    should_clear: ze_bool_t,
    out: Out<zes_ras_state_t>,
) -> Outcome {
    let part = Part::find(call, errors, Family::Errors)?;
    let counts = read(call, part)?;
    let category = std::array::from_fn(|index| counts[index]);
    describe(call, out, zes_ras_state_t { category, ..Default::default() })?;
    if should_clear != 0 {
        clear(set(call, part), 0..counts.len());
    }
    Ok(())
}

pub(crate) fn zesRasGetStateExp(
    call: &mut Call,
    errors: zes_ras_handle_t,
    count: Out<u32>,
    out: Out<zes_ras_state_exp_t>,
) -> Outcome {
    let part = Part::find(call, errors, Family::Errors)?;
    let is_reading = count.input().required(call)? > 0 && !out.is_null();
    let counts = if is_reading { read(call, part)? } else { Default::default() };
    let states = all_categories().zip(counts);
    let states =
        states.map(|(category, errorCounter)| zes_ras_state_exp_t { category, errorCounter });
    out.enumerate(call, count, &Vec::from_iter(states))
}

pub(crate) fn zesRasGetStateExp2(
    call: &mut Call,
    errors: zes_ras_handle_t,
    count: u32,
    categories: In<Category>,
    out: Out<zes_ras_state_exp2_t>,
) -> Outcome {
    let (part, out) = (Part::find(call, errors, Family::Errors)?, out.required(call)?);
    let categories = categories.array(call, count as usize)?.into_iter();
    let indices = categories.map(|it| index(call, it, ZE_RESULT_ERROR_INVALID_ARGUMENT));
    let indices = indices.collect::<Outcome<Vec<_>>>()?;
    let counts = read(call, part)?;
    for (state, index) in out.items(count).zip(indices) {
        describe(
            call,
            state,
            zes_ras_state_exp2_t { errorCounter: counts[index], ..Default::default() },
        )?;
    }
    Ok(())
}

pub(crate) fn zesRasGetSupportedCategoriesExp(
    call: &mut Call,
    errors: zes_ras_handle_t,
    count: Out<u32>,
    out: Out<Category>,
) -> Outcome {
    Part::find(call, errors, Family::Errors)?;
    out.enumerate(call, count, &Vec::from_iter(all_categories()))
}

pub(crate) fn zesRasClearStateExp(
    call: &mut Call,
    errors: zes_ras_handle_t,
    category: Category,
) -> Outcome {
    let part = Part::find(call, errors, Family::Errors)?;
    let index = index(call, category, ZE_RESULT_ERROR_INVALID_ENUMERATION)?;
    clear(set(call, part), index..index + 1);
    Ok(())
}

pub(crate) fn zesRasGetConfig(
    call: &mut Call,
    errors: zes_ras_handle_t,
    out: Out<zes_ras_config_t>,
) -> Outcome {
    let (part, mut config) =
        (Part::find(call, errors, Family::Errors)?, out.input().required(call)?);
    let set = set(call, part);
    config.totalThreshold = set.total_threshold;
    config.detailedThresholds.category = std::array::from_fn(|it| set.counters[it].threshold);
    out.answer(call, config)
}

pub(crate) fn zesRasSetConfig(
    call: &mut Call,
    errors: zes_ras_handle_t,
    config: In<zes_ras_config_t>,
) -> Outcome {
    let (part, config) = (Part::find(call, errors, Family::Errors)?, config.required(call)?);
    let set = set(call, part);
    set.total_threshold = config.totalThreshold;
    for (counter, threshold) in set.counters.iter_mut().zip(config.detailedThresholds.category) {
        counter.threshold = threshold;
    }
    Ok(())
}

/// The index of each configuration's category, with its threshold.
fn thresholds(
    call: &mut Call,
    count: u32,
    configs: In<zes_ras_config_exp_t>,
) -> Outcome<Vec<(usize, u64)>> {
    let configs = configs.array(call, count as usize)?.into_iter();
    configs
        .map(|it| Ok((index(call, it.category, ZE_RESULT_ERROR_INVALID_ARGUMENT)?, it.threshold)))
        .collect()
}

pub(crate) fn zesRasGetConfigExp(
    call: &mut Call,
    errors: zes_ras_handle_t,
    count: u32,
    out: Out<zes_ras_config_exp_t>,
) -> Outcome {
    let part = Part::find(call, errors, Family::Errors)?;
    for (config, (index, _)) in out.items(count).zip(thresholds(call, count, out.input())?) {
        let ErrorCounter { threshold, .. } = set(call, part).counters[index];
        let category = zes_ras_error_category_exp_t(index as u32);
        describe(call, config, zes_ras_config_exp_t { category, threshold, ..Default::default() })?;
    }
    Ok(())
}

pub(crate) fn zesRasSetConfigExp(
    call: &mut Call,
    errors: zes_ras_handle_t,
    count: u32,
    configs: In<zes_ras_config_exp_t>,
) -> Outcome {
    let part = Part::find(call, errors, Family::Errors)?;
    for (index, threshold) in thresholds(call, count, configs)? {
        set(call, part).counters[index].threshold = threshold;
    }
    Ok(())
}
