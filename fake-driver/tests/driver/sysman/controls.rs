//! The setters, and the events that their thresholds raise.

use std::ptr::null;

use super::*;

#[test]
fn a_power_limit_reads_back_in_every_form_and_holds_down_the_draw() {
    let gpu = Gpu::default();
    let card = parts(gpu.device).power[0];
    let sustained = zes_power_sustained_limit_t { enabled: 1, power: 25_000, interval: 28 };
    set!(zesPowerSetLimits(card, &sustained, null(), null()));
    let mut limits: Vec<zes_power_limit_ext_desc_t> = list!(zesPowerGetLimitsExt(card));
    assert_eq!(Vec::from_iter(limits.iter().map(|it| it.limit)), [25_000, 230_000, 300_000]);
    assert_eq!((limits[0].interval, energy(card).0), (28, 25_000_000));

    limits[2].limit = i32::MAX;
    set!(zesPowerSetLimitsExt(card, &mut 1, &mut limits[2]));
    let peak: zes_power_peak_limit_t = read!(zesPowerGetLimits(card, null_mut(), null_mut()));
    assert_eq!(peak.powerAC, 400_000);
    set!(zesPowerSetLimitsExt2(card, 12_000));
    let (limit, usage): (u32, u32) =
        (read!(zesPowerGetLimitsExt2(card)), read!(zesPowerGetUsage(card, &mut 0)));
    assert_eq!((limit, usage), (12_000, 12_000));
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn a_frequency_stays_in_its_range() {
    let gpu = Gpu::default();
    let domains = parts(gpu.device).frequency;
    for (asked, given) in [
        ((400.0, 610.0), (400.0, 600.0)),
        ((500.0, 0.0), (500.0, 1000.0)),
        ((1.0, 1e9), (300.0, 1000.0)),
        ((-1.0, -1.0), (300.0, 1000.0)),
    ] {
        set!(zesFrequencySetRange(domains[0], &zes_freq_range_t { min: asked.0, max: asked.1 }));
        let range: zes_freq_range_t = read!(zesFrequencyGetRange(domains[0]));
        assert_eq!(((range.min, range.max), frequency_state(domains[0]).actual), (given, given.1));
    }
    let clocks: Vec<f64> = list!(zesFrequencyGetAvailableClocks(domains[0]));
    assert_eq!((clocks.len(), clocks[0], clocks[14]), (15, 300.0, 1000.0));
    set!(zesFrequencySetRange(domains[1], &zes_freq_range_t { min: 400.0, max: 500.0 }));
    assert_eq!((frequency_state(domains[1]).actual, gpu.rules()), (1000.0, [].into()));
}

#[test]
fn the_fan_follows_its_mode() {
    let gpu = scripted("temperature.global.celsius = [20, 85]");
    let Parts { fan, temperature, .. } = parts(gpu.device);
    let percent = |speed| zes_fan_speed_t { speed, units: ZES_FAN_SPEED_UNITS_PERCENT };
    set!(zesFanSetFixedSpeedMode(fan[0], &percent(50)));
    assert_eq!(
        (rpm(fan[0]), read!(zesFanGetState(fan[0], ZES_FAN_SPEED_UNITS_PERCENT))),
        (1500, 50)
    );

    let mut table = zes_fan_speed_table_t { numPoints: 3, ..Default::default() };
    for (point, degrees) in table.table.iter_mut().zip([30, 40, 80]) {
        *point = zes_fan_temp_speed_t { temperature: degrees, speed: percent(degrees as i32) };
    }
    set!(zesFanSetSpeedTableMode(fan[0], &table));
    assert_eq!(rpm(fan[0]), 1200);
    assert_eq!((celsius(temperature[0]), rpm(fan[0])), (20.0, 900));
    assert_eq!((celsius(temperature[0]), rpm(fan[0])), (85.0, 2400));
    let config: zes_fan_config_t = read!(zesFanGetConfig(fan[0]));
    assert_eq!(
        (config.mode, config.speedTable.table[2].temperature),
        (ZES_FAN_SPEED_MODE_TABLE, 80)
    );
    set!(zesFanSetDefaultMode(fan[0]));
    assert_eq!(rpm(fan[0]), 1200);
}

#[test]
fn a_change_of_ecc_waits_for_a_reset() {
    let gpu = Gpu::default();
    let ask = |state| -> zes_device_ecc_properties_t {
        read!(zesDeviceSetEccState(
            gpu.device,
            &zes_device_ecc_desc_t { state, ..Default::default() }
        ))
    };
    let changed = ask(ZES_DEVICE_ECC_STATE_ENABLED);
    assert_eq!(
        (changed.currentState, changed.pendingState, changed.pendingAction),
        (
            ZES_DEVICE_ECC_STATE_DISABLED,
            ZES_DEVICE_ECC_STATE_ENABLED,
            ZES_DEVICE_ACTION_WARM_CARD_RESET
        )
    );
    assert_eq!(ask(ZES_DEVICE_ECC_STATE_DISABLED).pendingAction, ZES_DEVICE_ACTION_NONE);
}

#[test]
fn a_temperature_raises_an_event_as_it_crosses_a_threshold() {
    let gpu = scripted("temperature.gpu.celsius = [60, 80, 90, 101, 50]");
    let sensor = parts(gpu.device).temperature[1];
    let threshold1 =
        zes_temp_threshold_t { enableLowToHigh: 1, enableHighToLow: 0, threshold: 70.0 };
    let threshold2 = zes_temp_threshold_t { enableLowToHigh: 0, enableHighToLow: 1, ..threshold1 };
    let config =
        zes_temp_config_t { enableCritical: 1, threshold1, threshold2, ..Default::default() };
    set!(zesTemperatureSetConfig(sensor, &config));
    let stored: zes_temp_config_t = read!(zesTemperatureGetConfig(sensor));
    assert_eq!((stored.enableCritical, stored.threshold2.threshold), (1, 70.0));
    set!(zesDeviceEventRegister(gpu.device, 0xffff));
    let (up, down) = (ZES_EVENT_TYPE_FLAG_TEMP_THRESHOLD1, ZES_EVENT_TYPE_FLAG_TEMP_THRESHOLD2);
    for expected in [0, up, 0, ZES_EVENT_TYPE_FLAG_TEMP_CRITICAL, down] {
        celsius(sensor);
        assert_eq!(events(&gpu, 0), expected);
    }
}

#[test]
fn an_energy_threshold_wakes_a_listener_once() {
    let gpu = Gpu::default();
    let card = parts(gpu.device).power[0];
    set!(zesDeviceEventRegister(gpu.device, ZES_EVENT_TYPE_FLAG_ENERGY_THRESHOLD_CROSSED));
    set!(zesPowerSetEnergyThreshold(card, 60.0));
    let threshold = || -> zes_energy_threshold_t { read!(zesPowerGetEnergyThreshold(card)) };
    assert_eq!((energy(card).0, events(&gpu, 1), threshold().threshold), (40_000_000, 0, 60.0));
    std::thread::scope(|scope| {
        let listener = scope.spawn(|| events(&gpu, u32::MAX));
        energy(card);
        assert_eq!(listener.join().unwrap(), ZES_EVENT_TYPE_FLAG_ENERGY_THRESHOLD_CROSSED);
    });
    energy(card);
    assert_eq!((events(&gpu, 0), threshold().enable), (0, 0));
}

#[test]
fn error_counters_clear_and_pass_thresholds() {
    let gpu = scripted("errors.correctable.cache = { from = 0, step = 2 }");
    let errors = parts(gpu.device).errors[0];
    let category = ZES_RAS_ERROR_CATEGORY_EXP_CACHE_ERRORS;
    set!(zesRasSetConfigExp(
        errors,
        1,
        &zes_ras_config_exp_t { category, threshold: 3, ..Default::default() }
    ));
    let config: zes_ras_config_t = read!(zesRasGetConfig(errors));
    assert_eq!(config.detailedThresholds.category, [0, 0, 0, 0, 0, 3, 0]);
    set!(zesDeviceEventRegister(gpu.device, ZES_EVENT_TYPE_FLAG_RAS_CORRECTABLE_ERRORS));
    let seen = [false, false, false, true, false, false]
        .map(|should_clear| (cache_errors(errors, should_clear), events(&gpu, 0) != 0));
    assert_eq!(seen, [(0, false), (2, false), (4, true), (6, false), (2, false), (4, true)]);

    set!(zesRasClearStateExp(errors, category));
    let states: Vec<zes_ras_state_exp_t> = list!(zesRasGetStateExp(errors));
    assert_eq!((states.len(), states[5].category, states[5].errorCounter), (13, category, 2));
    let state: zes_ras_state_exp2_t = read!(zesRasGetStateExp2(errors, 1, &category));
    assert_eq!(state.errorCounter, 4);
}
